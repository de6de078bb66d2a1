//! The words in which holdback ends a response that it does not release.

use crate::json;
use crate::reason::Reason;

const MESSAGE: &str = "The response could not be released.";

pub(super) struct Failure<'a> {
    pub reason: Reason,
    pub attempt_id: Option<&'a str>,
    pub retract: bool,
    /// The JSON of the id of the request that the response answers.
    pub request_id: Option<&'a str>,
    /// The client may have a token with which it would resume.
    pub is_resumable: bool,
}

impl Failure<'_> {
    /// Replaces `$message`, `$reason`, `$id`, and `$details`: the members that every error has.
    pub fn fill(&self, template: &str) -> String {
        let (code, retract) = (self.reason.code(), self.retract);
        let attempt_id = self.attempt_id.map_or("null".into(), json::quote);
        let details = format!(
            r#""message":"{MESSAGE}","reason":"{code}","attempt_id":{attempt_id},"retract":{retract}"#
        );
        let fill = |part: &str| {
            part.replace("$message", MESSAGE).replace("$reason", code).replace("$details", &details)
        };
        Vec::from_iter(template.split("$id").map(fill)).join(self.request_id.unwrap_or("null"))
    }

    /// Whether the same request might well succeed.
    pub fn is_fault(&self) -> bool {
        use Reason::*;
        !matches!(self.reason, Blocked | Unauthorized | NonText | TooLarge | Refused | Truncated)
    }
}
