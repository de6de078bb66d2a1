//! Plain text through a session.

use std::collections::BTreeMap;
use std::sync::Arc;

use holdback_core::{Delivery, Options, Reason, Session};

use crate::dice::ranges;

pub struct Streamed {
    pub sent: String,
    /// How much had been sent after each chunk.
    pub progress: Vec<usize>,
    pub reason: Reason,
    /// How many findings there were, by the id of their rule.
    pub counts: BTreeMap<String, u64>,
}

pub fn stream(options: &Arc<Options>, text: &str, cuts: &[usize]) -> Streamed {
    let mut session = Session::new(Arc::clone(options), Delivery::Text, false, None);
    let (mut sent, mut progress) = (String::new(), Vec::new());
    for delta in ranges(cuts).map(|chunk| &text[chunk]) {
        session.push_text(delta);
        session.take_text(|released| sent += released);
        progress.push(sent.len());
    }
    session.finish(Some("stop"));
    session.take_text(|released| sent += released);
    let reason = session.reason().expect("the text ended without a reason");
    let counts = session.finding_counts().map(|(id, count)| (id.into(), count)).collect();
    Streamed { sent, progress, reason, counts }
}
