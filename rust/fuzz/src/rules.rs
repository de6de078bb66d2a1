//! Rules with the settings that a target does not vary.

use holdback_core::{Action, ChannelKind, FilterSpec, RuleSpec, Source};

/// A rule that redacts in every channel.
pub fn redacting(number: usize, source: Source) -> RuleSpec {
    RuleSpec {
        id: number.to_string(),
        source,
        action: Action::Redact,
        replacement: format!("<{}>", "#".repeat(number + 1)),
        channels: ChannelKind::ALL.into(),
        filter: FilterSpec::default(),
        exceptions: Default::default(),
        style: Default::default(),
    }
}
