//! The first waiting event, read once however many starts leave.

use super::stencil::{MAX_REPEATED_BYTES, Nodes, Stencil};
use crate::json::{Changes, Document, Json, NodeId};
use crate::reason::Result;
use crate::release::{Halves, Response, Version, split_halves};
use crate::rule::ChannelKind;
use crate::wire::format::{Format, Splitting, Wrapping};
use crate::wire::framing::{Framing, Payload};
use crate::wire::pending::{EMPTY_STRING, PendingEvent, agreed};
use crate::wire::piece::Piece;

/// What stands around a start's JSON.
enum Shell {
    Text {
        before: String,
        after: &'static str,
    },
    /// The event's own headers, and perhaps its wrapping without content.
    Binary(Option<(Wrapping, String)>),
}

pub(super) struct Front {
    /// The event's first piece and its copies, of which each is in two channels.
    pieces: Vec<Piece>,
    /// Their text, without halves of surrogate pairs.
    text: String,
    /// How many bytes of each piece's range have left.
    sent: usize,
    pub stencil: Stencil,
    shell: Shell,
}

impl Front {
    /// Nothing if the event must stay whole. `is_wanted` is asked about its JSON.
    pub fn read(
        frame: &[u8],
        (format, framing): (&Format, Framing),
        event: &PendingEvent,
        response: &Response,
        is_wanted: impl FnOnce(Json) -> bool,
    ) -> Option<Self> {
        let first = event.pieces.first()?;
        let channel = response.channel(first.channel);
        let is_prose = channel.kind() != ChannelKind::Other && !channel.is_tool_call();
        let has_mark = frame.starts_with("\u{FEFF}".as_bytes());
        if !is_prose || has_mark || event.is_error || !event.changes.is_empty() {
            return None;
        }
        // A client that resumes from an id would lose the rest, or get the start again.
        let envelope = framing.open(frame, false).ok().filter(|it| !it.has_id)?;
        let Payload::Json(payload) = &envelope.payload else { return None };
        let wrapping = format.wrapping_of(envelope.name);
        let unwrapped = wrapping.map(|it| (it.unwrap)(payload)).transpose().ok()?;
        let document = Document::parse(unwrapped.as_deref().unwrap_or(payload)).ok()?;
        let (root, splitting) = (document.root(), &format.splitting);
        let texts = is_wanted(root).then(|| texts_of(root, splitting, event))??;
        let is_split = |node: NodeId| texts.iter().any(|text| text.id == node);
        let whole_pieces = event.pieces.iter().map(|it| it.node).filter(|it| !is_split(*it));
        let mut undecided = Vec::from_iter(whole_pieces.chain(event.other_nodes()));
        undecided.sort_unstable();
        let nodes = Nodes { splitting, texts: &texts, undecided: &undecided };
        let shell = Shell::new(frame, framing, envelope.name, payload, wrapping)?;
        Some(Self {
            pieces: event.pieces.iter().filter(|it| is_split(it.node)).cloned().collect(),
            text: split_halves(&document.node(first.node).wtf8()).ok()?.0.into(),
            sent: 0,
            stencil: Stencil::new(root, &nodes)?,
            shell,
        })
    }

    pub fn has_begun(&self) -> bool {
        self.sent > 0
    }

    fn len(&self) -> usize {
        self.pieces[0].range.len()
    }

    /// The JSON of a text from where it has been sent to `end`, or with `None` of all its rest.
    fn literal(&self, node: NodeId, end: Option<usize>, at: (Version, &Response)) -> String {
        let (version, response) = at;
        // The range may begin with a character of which the text has only the second half.
        let in_text = |offset: usize| offset.saturating_sub(self.len() - self.text.len());
        let (start, stop) = (self.sent, end.unwrap_or(self.len()));
        let text = &self.text[in_text(start)..in_text(stop)];
        let parts = self.pieces.iter().filter(|it| it.node == node).map(|whole| Piece {
            range: whole.range.start + start..whole.range.start + stop,
            halves: Halves {
                leading_low: whole.halves.leading_low.filter(|_| start == 0),
                trailing_high: whole.halves.trailing_high.filter(|_| end.is_none()),
            },
            ..*whole
        });
        let render = |it: Piece| it.render_text(response.channel(it.channel).edits(version), text);
        let edited = parts.clone().filter(|it| it.is_edited(response)).map(render).reduce(agreed);
        edited.or_else(|| parts.map(render).next()).unwrap_or_else(|| EMPTY_STRING.into())
    }

    /// Where the next start ends, if there is one to send.
    pub fn next_end(&self, format: &Format, response: &Response) -> Option<usize> {
        let end = self.pieces.iter().map(|piece| piece.approved_len(response)).min()?;
        let (lead, outgoing) = (&self.pieces[0], (Version::Outgoing, response));
        let is_all = end == self.len() && lead.halves.trailing_high.is_none();
        let would_void_rest = is_all && format.is_void.is_some();
        let is_empty = || {
            lead.is_edited(response) && self.literal(lead.node, Some(end), outgoing) == EMPTY_STRING
        };
        (end > self.sent && !would_void_rest && !is_empty()).then_some(end)
    }

    /// The start that ends there, as a frame. `frame` is the event's own.
    pub fn start(&self, frame: &[u8], end: usize, at: (Version, &Response)) -> Result<Vec<u8>> {
        let json = self.stencil.fill(!self.has_begun(), |node| self.literal(node, Some(end), at));
        Ok(match &self.shell {
            Shell::Text { before, after } => [before, &*json, after].concat().into(),
            Shell::Binary(None) => Framing::EventStream.reseal(frame, &json),
            Shell::Binary(Some((wrapping, outer))) => {
                Framing::EventStream.reseal(frame, &(wrapping.rewrap)(outer, &json)?)
            }
        })
    }

    pub fn advance(&mut self, end: usize) {
        self.sent = end;
    }

    /// What makes the event its own rest.
    pub fn rest(&self, at: (Version, &Response)) -> Changes {
        let texts = self.pieces.iter().map(|it| (it.node, Some(self.literal(it.node, None, at))));
        texts.chain(self.stencil.once().map(|node| (node, None))).collect()
    }
}

/// The event's first text and its copies, if that is in a place where it may be split.
fn texts_of<'a>(root: Json<'a>, how: &Splitting, event: &PendingEvent) -> Option<Vec<Json<'a>>> {
    let first = event.pieces.first()?;
    let spells_first = |node: &Json| {
        let is_same = |it: &Piece| (it.channel, &it.range) == (first.channel, &first.range);
        node.is_string() && event.pieces.iter().any(|it| it.node == node.id && is_same(it))
    };
    // Text must not pass an earlier item of its list, and a position may stand for an index.
    let step = |node: Json<'a>, key| node.items().next().unwrap_or(node).get(key);
    let places = how.texts.iter().map(|path| path.split('.').fold(root, step));
    let texts = Vec::from_iter(places.filter(spells_first).take(event.pieces.len()));
    texts.iter().any(|text| text.id == first.node).then_some(texts)
}

impl Shell {
    fn new(
        frame: &[u8],
        framing: Framing,
        name: &str,
        payload: &str,
        wrapping: Option<Wrapping>,
    ) -> Option<Self> {
        // Some clients cut a stream wrongly if it mixes two kinds of line end.
        let uses_crlf = frame.ends_with(b"\r\n") || frame.ends_with(b"\r");
        let (line, blank) = if uses_crlf { ("\r\n", "\r\n\r\n") } else { ("\n", "\n\n") };
        let text = |before: String, after| (before.len(), Self::Text { before, after });
        let (length, shell) = match framing {
            Framing::Sse if name.is_empty() => text("data: ".into(), blank),
            Framing::Sse => text(["event: ", name, line, "data: "].concat(), blank),
            Framing::Lines => text(String::new(), line),
            Framing::Array => text(",".into(), ""),
            Framing::EventStream => {
                let empty = |it: Wrapping| (it.rewrap)(payload, "").map(|outer| (it, outer));
                let wrapped = wrapping.map(empty).transpose().ok()?;
                let outer = wrapped.as_ref().map_or(0, |(_, outer)| outer.len());
                (frame.len() - payload.len() + outer, Self::Binary(wrapped))
            }
            Framing::Document => return None,
        };
        (length <= MAX_REPEATED_BYTES).then_some(shell)
    }
}
