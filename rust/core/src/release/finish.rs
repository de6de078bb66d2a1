//! What a provider's finish reason means.

use crate::reason::Reason;

/// From best to worst: when a response has several, the worst wins.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum FinishKind {
    Normal,
    /// A snapshot of a response that is still being written.
    Ongoing,
    Truncated,
    Unknown,
    Refused,
    Failed,
}

impl FinishKind {
    pub fn reason(self) -> Reason {
        match self {
            Self::Normal => Reason::Released,
            Self::Ongoing | Self::Truncated => Reason::Truncated,
            Self::Unknown => Reason::Incomplete,
            Self::Refused => Reason::Refused,
            Self::Failed => Reason::UpstreamError,
        }
    }
}

/// A finish reason. Its name is one of ours, so that it can go into an audit record.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Finish {
    pub name: &'static str,
    pub kind: FinishKind,
}

impl Finish {
    /// Looks `name` up in lists of names separated by spaces.
    pub fn among(known: &[(FinishKind, &'static str)], name: &str) -> Option<Self> {
        known.iter().find_map(|&(kind, names)| {
            names.split(' ').find(|known| *known == name).map(|name| Self { name, kind })
        })
    }

    pub const UNKNOWN: Self = Self { name: "unknown", kind: FinishKind::Unknown };
    pub const IN_PROGRESS: Self = Self { name: "in_progress", kind: FinishKind::Ongoing };
    /// A normal ending for which the provider gives no reason.
    pub const UNSTATED: Self = Self { name: "unstated", kind: FinishKind::Normal };
}
