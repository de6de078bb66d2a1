//! Rules whose documents come with each request.

use std::sync::Arc;

use super::extended::Policy;
use crate::reason::{Reason, Result};
use crate::rule::Origin;

impl Policy {
    /// The id of a rule with `documents_from` that has been given no request. Until it has, the
    /// policy approves no text.
    pub fn awaits_request(&self) -> Option<&str> {
        self.awaiting.map(|rule| self.rule(rule).id.as_str())
    }

    pub(crate) fn protects_requests(&self) -> bool {
        self.numbered_parts().any(|part| !part.from_requests.is_empty())
    }

    /// For text that answers no request, such as a prompt. Rules keep their other documents.
    pub fn without_request(&self) -> Self {
        let mut policy = self.clone();
        (policy.requested, policy.awaiting) = (Vec::new(), None);
        policy
    }

    /// For the answer to a request that has these texts.
    pub(crate) fn protecting(&self, documents: &[(Origin, String)]) -> Result<Self> {
        let mut policy = self.without_request();
        for part in self.numbered_parts() {
            for compiled in part.for_request(documents) {
                policy.requested.push(Arc::new(compiled.or(Err(Reason::TooLarge))?));
            }
        }
        Ok(policy)
    }
}
