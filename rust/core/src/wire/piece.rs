//! The link between a value in an event and the text of a channel.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use crate::json::{self, Document, NodeId};
use crate::release::{ChannelId, Edits, Halves, Response, Version};

/// A value in an event that spells a range of a channel.
#[derive(Clone)]
pub(super) struct Piece {
    pub node: NodeId,
    pub channel: ChannelId,
    pub range: Range<usize>,
    pub halves: Halves,
}

impl Piece {
    /// The range, and the character of which the piece has the first half.
    #[inline]
    fn reach(&self) -> Range<usize> {
        self.range.start..self.range.end + usize::from(self.halves.trailing_high.is_some())
    }

    #[inline]
    pub fn is_ready(&self, response: &Response) -> bool {
        response.channel(self.channel).allows(self.reach().end)
    }

    #[inline]
    pub fn is_edited(&self, response: &Response) -> bool {
        response.channel(self.channel).edits(Version::Outgoing).touch(self.reach())
    }

    /// How many bytes of its range are approved.
    #[inline]
    pub fn approved_len(&self, response: &Response) -> usize {
        let approved = response.channel(self.channel).approved();
        approved.clamp(self.range.start, self.range.end) - self.range.start
    }

    /// The value's outgoing JSON.
    pub fn render(&self, edits: &Edits, document: &Document) -> String {
        let node = document.node(self.node);
        if !node.is_string() {
            let mut text = String::new();
            edits.render(self.range.start, node.raw(), &mut text);
            return if text.is_empty() { "{}".into() } else { text };
        }
        let bytes = node.wtf8();
        self.render_text(edits, crate::release::split_halves(&bytes).map_or("", |(whole, _)| whole))
    }

    /// The same for a string that has `whole` between its halves. A half stays if its character does.
    pub fn render_text(&self, edits: &Edits, whole: &str) -> String {
        let mut text = String::new();
        let whole_start = self.range.end - whole.len();
        let is_kept = |at: usize| !edits.touch(at..at + 1);
        let escape =
            |half: Option<u16>| half.map(|half| format!("\\u{half:04x}")).unwrap_or_default();
        let low = escape(self.halves.leading_low.filter(|_| is_kept(self.range.start)));
        let high = escape(self.halves.trailing_high.filter(|_| is_kept(self.range.end)));
        if self.halves.leading_low.is_some() && low.is_empty() {
            edits.render(self.range.start, "\u{10000}", &mut text);
        }
        edits.render(whole_start, whole, &mut text);
        let literal = json::quote(&text);
        format!("\"{low}{}{high}\"", &literal[1..literal.len() - 1])
    }
}

/// A choice's next piece, once it has come.
pub(super) type NextPiece = Arc<OnceLock<Piece>>;
