//! What an event does that is like the one before but for its text.
//!
//! The earlier event has opened the channels, ended the pauses and marked the edges. All that is left
//! is to continue the same parts.

use super::reader::{EventReader, Step};
use super::structure::Tracker;
use crate::json::NodeId;
use crate::reason::Result;
use crate::release::{Halves, Response};
use crate::wire::calls::CallId;
use crate::wire::claims::{Claim, Novelty};
use crate::wire::parts::digest;
use crate::wire::pending::{PendingEvent, Tokens, Wait};
use crate::wire::piece::Piece;

/// Whether carrying out `claim` in two events in a row does no more the second time than add text.
pub(super) fn may_repeat(claim: &Claim) -> bool {
    match claim {
        // The text of a hole must not be what the format has made its claims by.
        Claim::Text(text) => {
            matches!(text.novelty, Novelty::New | Novelty::Copy)
                && text.node.is_string()
                && !text.node.is_read()
        }
        Claim::Choice(_) | Claim::Call { id: None, .. } | Claim::Tokens(..) => true,
        _ => false,
    }
}

pub(crate) struct Repeat {
    /// One piece, and its copies.
    steps: Box<[Step]>,
    calls: Vec<(CallId, NodeId)>,
    /// Token ids, each with its `Tokens::is_summary`.
    tokens: Vec<(NodeId, bool)>,
}

impl EventReader<'_, '_> {
    /// What the next event would do, if it differed only in its text and in values that nobody read.
    pub fn repeat(&self) -> Option<Repeat> {
        let (steps, PendingEvent { calls, tokens, .. }) = (self.steps.as_ref()?, &self.pending);
        let (first, copies) = steps.split_first()?;
        let is_alone =
            |step: &Step| steps.iter().filter(|it| it.channel == step.channel).count() == 1;
        let is_repeatable =
            copies.iter().all(|it| it.source == Some(first.channel) && is_alone(it))
                && tokens.iter().all(|it| it.spelled.is_empty() && it.next_piece.is_none());
        is_repeatable.then(|| Repeat {
            steps: steps[..].into(),
            calls: calls.clone(),
            tokens: tokens.iter().map(|it| (it.node, it.is_summary)).collect(),
        })
    }
}

impl Repeat {
    /// How many nodes have the text.
    pub fn texts(&self) -> usize {
        self.steps.len()
    }

    /// Whether this node has the text.
    pub fn has_text_at(&self, node: NodeId) -> bool {
        self.steps.iter().any(|step| step.node == node)
    }

    /// Adds the text to its channels, and says what its event waits for.
    #[inline]
    pub fn carry_out(
        &self,
        text: &str,
        has_echoes: bool,
        tracker: &mut Tracker,
        response: &mut Response,
    ) -> Result<Wait> {
        let mut take = |&Step { node, channel, part, source, call }: &Step| {
            let (part, halves) = (&mut tracker.parts.all[part], Halves::default());
            debug_assert_eq!(part.range.end, response.channel(channel).end());
            let range = part.range.end..part.range.end + text.len();
            part.range.end = range.end;
            if has_echoes {
                part.digest = digest(part.digest, text.as_bytes());
            }
            match source {
                None => response.append(channel, text)?,
                Some(_) => response.append_piece(channel, text, halves, source)?,
            }
            call.into_iter().for_each(|call| tracker.calls.all[call].follow_arguments(text));
            Ok(Piece { node, channel, range, halves })
        };
        let (first, copies) = (take(&self.steps[0])?, &self.steps[1..]);
        if copies.is_empty() && self.calls.is_empty() && self.tokens.is_empty() {
            return Ok(Wait::Piece(first));
        }
        let mut pieces = Vec::with_capacity(1 + 2 * copies.len());
        pieces.push(first.clone());
        for copy in copies {
            pieces.extend([take(copy)?, Piece { node: copy.node, ..first.clone() }]);
        }
        let tokens = |&(node, is_summary)| Tokens {
            node,
            spelled: Vec::new(),
            next_piece: None,
            is_summary,
        };
        let (calls, tokens) = (self.calls.clone(), self.tokens.iter().map(tokens).collect());
        Ok(PendingEvent { pieces, calls, tokens, ..PendingEvent::default() }.into())
    }
}
