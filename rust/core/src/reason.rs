//! Why a response ended.

use std::panic::{AssertUnwindSafe, catch_unwind};

use strum::{EnumString, IntoStaticStr};

/// A reason code. It is also the core's error type, so an error cannot carry text.
#[derive(Clone, Copy, Debug, PartialEq, Eq, EnumString, IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Reason {
    Released,
    Blocked,
    Incomplete,
    Truncated,
    Refused,
    UpstreamError,
    InvalidEvent,
    InvalidTail,
    NonText,
    TooLarge,
    Timeout,
    ScannerFailed,
    Unauthorized,
    Overloaded,
    Cancelled,
}

pub type Result<T, E = Reason> = std::result::Result<T, E>;

impl Reason {
    pub fn code(self) -> &'static str {
        self.into()
    }
}

/// Turns a panic into a failure. The caller must not go on with what `work` was changing.
#[inline(always)]
pub(crate) fn contain_panic<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or(Err(Reason::ScannerFailed))
}

/// Fails with `reason` unless `condition` holds.
#[inline]
pub(crate) fn require(condition: bool, reason: Reason) -> Result<()> {
    #[cold]
    fn fail(reason: Reason) -> Result<()> {
        Err(reason)
    }
    if condition { Ok(()) } else { fail(reason) }
}
