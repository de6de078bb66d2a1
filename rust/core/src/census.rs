//! Counting every finding in a response, also those after a block, for shadow mode.

use crate::reason::Reason;
use crate::session::Session;

/// A session in which no finding blocks or is redacted. Its output is dropped here, so it can
/// approve nothing.
pub struct Census(Session);

impl Census {
    /// `session` is new, and not gated.
    pub fn new(mut session: Session) -> Self {
        session.response.inspector.is_census = true;
        Self(session)
    }

    /// Text comes as WTF-8.
    pub(crate) fn push(&mut self, chunk: &[u8]) {
        if self.0.takes_text() {
            self.0.push_wtf8(chunk)
        } else {
            self.0.push_bytes(chunk)
        }
        self.drop_output();
    }

    pub(crate) fn finish(&mut self, finish_reason: Option<&str>) {
        self.0.finish(finish_reason);
        self.drop_output();
    }

    fn drop_output(&mut self) {
        if self.0.gives_text() { self.0.take_text(|_| ()) } else { self.0.take_bytes(|_| ()) }
    }

    /// Frees what it holds, and keeps the counts so far.
    pub(crate) fn stop(&mut self) {
        self.0.revoke(Reason::Overloaded, false);
    }

    pub(crate) fn is_open(&self) -> bool {
        self.0.reason().is_none()
    }

    pub(crate) fn session(&self) -> &Session {
        &self.0
    }
}
