//! What must hold for the options about endings, and for holdback's own error.

use holdback_core::{Reason, Truncation};

use super::client::Received;
use super::oracles::Case;
use super::run::{ATTEMPT_ID, Run, Setup, has_error_event};
use crate::json::Json;

impl Case<'_> {
    /// Neither option changes a response that ends well, or makes a success of a bad ending.
    pub fn check_ending_options(&self, run: &Run) {
        let (release_truncated, lenient_endings) = (Truncation::Withhold, false);
        let strict = self.run(Setup { release_truncated, lenient_endings, ..self.setup });
        let is_released = run.reason == Reason::Released;
        match strict.reason {
            Reason::Released => assert!(*run == strict, "an option changed a complete response"),
            // An array, a body or a last line may be whole only at the end of the input.
            Reason::Incomplete if is_released && self.setup.lenient_endings => assert!(
                run.steps.iter().rev().nth(1).is_some_and(|(.., reason)| reason.is_some())
                    || self.setup.format.name == "ollama"
                    || self.sent.as_ref().is_some_and(|sent| sent.is_body),
                "the end of the input counted as a completion signal"
            ),
            Reason::InvalidTail if self.setup.lenient_endings => {}
            reason => assert!(!is_released, "an option released what was {reason:?}"),
        }
    }

    /// A failure ends in what the format's clients raise on.
    pub fn check_error_is_seen(&self, run: &Run, received: &Received) {
        if !has_error_event(&run.output) {
            return;
        }
        let (_, last) = received.events.last().expect("the error is no event");
        let is_seen = match self.setup.format.name {
            "gemini" if !received.is_body && !run.output.trim_ascii_end().ends_with(b"]") => {
                received.bare.last() == Some(last)
            }
            "openai-responses" if !received.is_body => last.at("type").text() == "response.failed",
            "gemini-interactions" => last.at("event_type").text() == "error",
            "ai-sdk" => last.at("type").text() == "error" && last.members().len() == 2,
            "ag-ui" => last.at("type").text() == "RUN_ERROR",
            "mcp" => last.at("jsonrpc").text() == "2.0" && last.at("error.code").is_truthy(),
            _ => is_own_error(last),
        };
        assert!(is_seen, "a client would miss the error: {}", run.output.escape_ascii());
    }
}

fn is_own_error(event: &Json) -> bool {
    event.to_string().contains(ATTEMPT_ID)
}

/// The provider's events, without those in which holdback fails.
pub fn before_error(mut events: Vec<(String, Json)>) -> Vec<(String, Json)> {
    if let Some(first) = events.iter().position(|(_, event)| is_own_error(event)) {
        events.truncate(first);
        // It keeps Gemini's SDK from resuming.
        let finish = r#"{"candidates":[{"finishReason":"OTHER","index":0}]}"#;
        events.pop_if(|(_, event)| event.to_string() == finish);
    }
    events
}
