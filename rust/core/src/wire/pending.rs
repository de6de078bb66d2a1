//! What an event waits for, and how it is rewritten if it has to be.

use std::borrow::Cow;

use super::calls::{CallId, Calls};
use super::choices::Choices;
use super::format::Format;
use super::framing::{Framing, Payload};
use super::parts::Part;
use super::piece::{NextPiece, Piece};
use crate::growth::{BLOCK_BYTES, allocated, compact};
use crate::json::{Changes, Document, NodeId, ROOT};
use crate::reason::{Reason, Result};
use crate::release::{ChannelId, FinishKind, Halves, Response, Version};

pub(super) const EMPTY_STRING: &str = "\"\"";

/// A copy is in two channels. If their edits give it different JSON, neither is enough.
pub(super) fn agreed(one: String, other: String) -> String {
    if one == other { one } else { EMPTY_STRING.into() }
}

/// The changes that take from an event what has left before it, in each `Version`.
pub(super) struct Rest {
    pub outgoing: Changes,
    pub unrestored: Changes,
}

/// A string that may repeat any of the model's text, and is emptied if that was edited.
pub(super) struct Quote {
    pub node: NodeId,
    pub source: Source,
}

/// Which edits a quote could undo.
#[derive(Clone, Copy)]
pub(super) enum Source {
    Any,
    Channel(ChannelId),
    /// One that lies on both sides of this offset, where the text stood when the quote came.
    Point(ChannelId, usize),
}

impl Quote {
    fn may_reveal(&self, response: &Response) -> bool {
        match self.source {
            Source::Any => response.inspector.edited,
            Source::Channel(id) => !response.channel(id).edits(Version::Unrestored).is_empty(),
            Source::Point(id, offset) => response.channel(id).is_edited_across(offset),
        }
    }
}

/// Logprobs or token ids, which go wherever they could reveal what was edited.
pub(super) struct Tokens {
    pub node: NodeId,
    /// The ranges that they spell in channels of their own.
    pub spelled: Vec<Piece>,
    /// If they came without text, the piece that may hold it.
    pub next_piece: Option<NextPiece>,
    pub is_summary: bool,
}

#[derive(Default)]
pub(super) struct PendingEvent {
    pub pieces: Vec<Piece>,
    pub tokens: Vec<Tokens>,
    pub quotes: Vec<Quote>,
    /// The calls that the event belongs to, each with the node that goes if it is dropped.
    pub calls: Vec<(CallId, NodeId)>,
    /// Changes that are certain already.
    pub changes: Changes,
    /// The choices that the event calls a success.
    pub succeeded: Vec<u32>,
    pub waits_for_verdict: bool,
    /// The provider reports a failure.
    pub is_error: bool,
    /// Set as it leaves, if it was split.
    pub rest: Option<Box<Rest>>,
}

impl PendingEvent {
    pub fn of(piece: Option<Piece>) -> Self {
        Self { pieces: Vec::from_iter(piece), ..Self::default() }
    }

    /// About what it takes of the heap, in its box.
    pub fn heap_bytes(&self) -> usize {
        let spelled = self.tokens.iter().map(|tokens| allocated(&tokens.spelled));
        let changed = self.changes.values().flatten().map(|json| json.capacity() + BLOCK_BYTES);
        // A map takes its entries in nodes of eleven.
        let entries = self.changes.len().next_multiple_of(11) * size_of::<(NodeId, String)>();
        (size_of::<Self>() + BLOCK_BYTES + entries + spelled.chain(changed).sum::<usize>())
            + (allocated(&self.pieces) + allocated(&self.tokens) + allocated(&self.quotes))
            + (allocated(&self.calls) + allocated(&self.succeeded))
    }

    pub fn compact(&mut self) {
        self.tokens.iter_mut().for_each(|tokens| compact(&mut tokens.spelled));
        compact(&mut self.pieces);
        compact(&mut self.tokens);
        compact(&mut self.calls);
    }

    /// Has `node` edited as the `part` that it spells.
    pub fn add_echo(&mut self, node: NodeId, part: &Part) {
        let (halves, range) = (Halves::default(), part.range.clone());
        self.pieces.push(Piece { node, channel: part.channel, range, halves });
        self.quotes.extend(part.differs_from.map(|id| Quote { node, source: Source::Channel(id) }));
        self.waits_for_verdict |= part.differs_from.is_some();
    }

    /// Whether the event is nothing but its pieces.
    pub fn is_plain(&self) -> bool {
        let Self {
            pieces: _,
            tokens,
            quotes,
            calls,
            changes,
            succeeded,
            waits_for_verdict,
            is_error,
            rest: _,
        } = self;
        tokens.is_empty()
            && quotes.is_empty()
            && calls.is_empty()
            && changes.is_empty()
            && succeeded.is_empty()
            && !waits_for_verdict
            && !is_error
    }

    /// Beside its pieces, the nodes that may yet be emptied or dropped.
    pub fn other_nodes(&self) -> impl Iterator<Item = NodeId> {
        let (tokens, quotes) = (self.tokens.iter(), self.quotes.iter());
        let calls = self.calls.iter().map(|(_, node)| *node);
        tokens.map(|it| it.node).chain(quotes.map(|it| it.node)).chain(calls)
    }

    fn all_pieces(&self) -> impl DoubleEndedIterator<Item = &Piece> {
        self.pieces.iter().chain(self.tokens.iter().flat_map(|tokens| &tokens.spelled))
    }

    pub fn has_approved_text(&self, response: &Response) -> bool {
        self.all_pieces().rev().all(|piece| piece.is_ready(response))
    }

    pub fn is_ready(&self, response: &Response, calls: &Calls) -> bool {
        let mut next_pieces = self.tokens.iter().filter_map(|tokens| tokens.next_piece.as_ref());
        // This is asked again at each event, and what keeps an event waiting is at its end.
        !self.waits_for_verdict
            && self.calls.iter().rev().all(|(call, _)| calls.is_decided(*call, response))
            && self.has_approved_text(response)
            && next_pieces.all(|next| next.get().is_some_and(|piece| piece.is_ready(response)))
    }

    fn dropped_nodes(&self, calls: &Calls) -> impl Iterator<Item = NodeId> {
        self.calls.iter().filter(|(call, _)| calls.is_dropped(*call)).map(|(_, node)| *node)
    }

    fn is_edited(&self, response: &Response, calls: &Calls) -> bool {
        !self.changes.is_empty()
            || self.dropped_nodes(calls).next().is_some()
            || self.all_pieces().any(|piece| piece.is_edited(response))
    }

    /// Whether it belongs to a dropped call, or claims a success that was none.
    pub fn is_dropped(&self, calls: &Calls, choices: &Choices) -> bool {
        self.succeeded.iter().any(|choice| choices.kind_of(*choice) != FinishKind::Normal)
            || self.dropped_nodes(calls).any(|node| node == ROOT)
    }

    /// The event as it leaves. It is parsed again only if something in it has to change.
    pub fn written<'a>(
        &self,
        frame: &'a [u8],
        (format, framing): (&Format, Framing),
        version: Version,
        response: &Response,
        calls: &Calls,
    ) -> Result<Cow<'a, [u8]>> {
        let may_reveal = self.quotes.iter().any(|quote| quote.may_reveal(response))
            || response.inspector.edited && self.tokens.iter().any(|tokens| tokens.is_summary);
        let is_changed = may_reveal || self.is_edited(response, calls);
        if !is_changed && self.rest.is_none() {
            return Ok(frame.into());
        }
        let envelope = framing.open(frame, true)?;
        let Payload::Json(payload) = &envelope.payload else { return Err(Reason::InvalidEvent) };
        let rewrite = |json: &str| {
            let document = Document::parse(json)?;
            let changes = is_changed.then(|| self.all_changes(&document, version, response, calls));
            let mut changes = changes.unwrap_or_default();
            match (&self.rest, version) {
                (Some(rest), Version::Outgoing) => changes.extend(rest.outgoing.clone()),
                (Some(rest), Version::Unrestored) => changes.extend(rest.unrestored.clone()),
                (None, _) => {}
            }
            Ok(document.rewritten(&changes))
        };
        let rewritten = match format.wrapping_of(envelope.name) {
            Some(it) => (it.rewrap)(payload, &rewrite(&(it.unwrap)(payload)?)?)?,
            None => rewrite(payload)?,
        };
        if let Some(is_void) = format.is_void
            && is_void(Document::parse(&rewritten)?.root())
        {
            // A comment, with the same line ends: the last of them may be still to come.
            return Ok([b":", &frame[frame.trim_ascii_end().len()..]].concat().into());
        }
        Ok(framing.reseal(frame, &rewritten).into())
    }

    fn all_changes(
        &self,
        document: &Document,
        version: Version,
        response: &Response,
        calls: &Calls,
    ) -> Changes {
        let mut changes = self.changes.clone();
        for piece in self.pieces.iter().filter(|piece| piece.is_edited(response)) {
            let own = piece.render(response.channel(piece.channel).edits(version), document);
            let json = match changes.remove(&piece.node) {
                Some(other) => agreed(own, other.unwrap_or_default()),
                None => own,
            };
            changes.insert(piece.node, Some(json));
        }
        let is_edited = self.is_edited(response, calls);
        for tokens in self.tokens.iter().filter(|tokens| is_edited || tokens.is_summary) {
            let nothing = if document.node(tokens.node).is_array() { "[]" } else { "null" };
            changes.insert(tokens.node, Some(nothing.into()));
        }
        for quote in self.quotes.iter().filter(|quote| quote.may_reveal(response)) {
            changes.insert(quote.node, Some(EMPTY_STRING.into()));
        }
        changes.extend(self.dropped_nodes(calls).map(|node| (node, None)));
        changes
    }
}

/// The common events need no allocation.
pub(super) enum Wait {
    Nothing,
    Piece(Piece),
    Event(Box<PendingEvent>),
}

impl From<PendingEvent> for Wait {
    fn from(mut pending: PendingEvent) -> Self {
        match pending.is_plain() && pending.pieces.len() <= 1 {
            true => pending.pieces.pop().map_or(Self::Nothing, Self::Piece),
            false => Self::Event(Box::new(pending)),
        }
    }
}
