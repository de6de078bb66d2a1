//! Why a response ended.

use std::panic::{AssertUnwindSafe, catch_unwind};

/// A reason code. It is also the core's error type, so an error cannot carry text.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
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

pub type Result<T> = std::result::Result<T, Reason>;

const CODES: [(Reason, &str); 15] = [
    (Reason::Released, "released"),
    (Reason::Blocked, "blocked"),
    (Reason::Incomplete, "incomplete"),
    (Reason::Truncated, "truncated"),
    (Reason::Refused, "refused"),
    (Reason::UpstreamError, "upstream_error"),
    (Reason::InvalidEvent, "invalid_event"),
    (Reason::InvalidTail, "invalid_tail"),
    (Reason::NonText, "non_text"),
    (Reason::TooLarge, "too_large"),
    (Reason::Timeout, "timeout"),
    (Reason::ScannerFailed, "scanner_failed"),
    (Reason::Unauthorized, "unauthorized"),
    (Reason::Overloaded, "overloaded"),
    (Reason::Cancelled, "cancelled"),
];

impl Reason {
    pub fn code(self) -> &'static str {
        CODES[self as usize].1
    }

    pub fn from_code(code: &str) -> Option<Self> {
        CODES.iter().find(|(_, known)| *known == code).map(|(reason, _)| *reason)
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
