//! The layers of a text that is all there.

use arrayvec::ArrayVec;

use super::compiled::Compiled;
use crate::decoding::{Decoding, Layer, MAX_LAYERS, Structure, has_spelling};
use crate::matching::Text;

/// What a whole text is known to be.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Form {
    Any,
    /// A JSON value, which has no literal reading, whatever the policy decodes.
    Json,
}

impl Form {
    pub fn structure(self) -> Structure {
        if self == Self::Json { Structure::of_value(false) } else { Structure::default() }
    }
}

/// A layer would keep more spellings than its limit.
pub(super) struct TooMany;

/// Makes layers. A block starts at each of the `edges` of their source.
#[derive(Clone, Copy)]
pub(super) struct Decoder<'a> {
    pub compiled: &'a Compiled,
    pub edges: &'a [usize],
    pub max_spellings: usize,
}

/// A part of a text: from `start` to the end of `text`.
#[derive(Clone, Copy)]
pub(super) struct Part<'a> {
    pub text: Text<'a>,
    pub start: usize,
    /// Whether the whole text ends there too.
    pub ends: bool,
    /// Whether an `_` before it may have opened emphasis.
    pub in_emphasis: bool,
}

impl Decoder<'_> {
    /// The text without JSON's own escapes, if it has any.
    pub fn json(self, whole: &str, form: Form) -> Result<Option<Layer>, TooMany> {
        let is_read = match form {
            Form::Json => true,
            Form::Any => self.compiled.decodings.has(Decoding::Escapes),
        };
        let has_escape = is_read && memchr::memchr(b'\\', whole.as_bytes()).is_some();
        if !has_escape || form == Form::Any && self.edges.is_empty() && !may_have_json(whole) {
            return Ok(None);
        }
        let (mut layer, mut structure, mut read_to) = (Layer::default(), form.structure(), 0);
        let mut edges = self.edges.iter().copied().peekable();
        for text in Text::whole(whole).growing(0) {
            while let Some(edge) = edges.next_if(|edge| *edge < text.end()) {
                structure.read(text.up_to(edge), std::mem::replace(&mut read_to, edge));
                structure.start_block();
            }
            structure.read(text, std::mem::replace(&mut read_to, text.end()));
            if read_to == whole.len() {
                structure.finish();
            }
            // Most texts with a fence have no escape in it, and are not worth a copy.
            if layer.read_to() > 0 || structure.has_escape_from(0) {
                layer.reserve(whole.len() - layer.read_to());
                layer.decode_json(text, &structure);
            }
            structure.discard_before(structure.undecided_escape().unwrap_or(read_to));
            self.check(&layer)?;
        }
        Ok(Some(layer).filter(|layer| !layer.replaced().is_empty()))
    }

    /// The other layers of a part, as far as they differ from their sources or are undecided.
    pub fn layers(self, part: Part) -> Result<Vec<Layer>, TooMany> {
        let (names, mut layers) = (self.compiled.decodings.layers(), Vec::<Layer>::new());
        // Those that have nothing to undo in the latest text.
        let mut idle = ArrayVec::<_, MAX_LAYERS>::new();
        for (number, &own) in (1..).zip(&names) {
            let source = layers.last().map_or(part.text, Layer::text);
            let moved = |edge: &usize| layers.iter().fold(*edge, |at, it| it.decoded_at(at));
            let mut edges =
                Vec::from_iter(self.edges.iter().filter(|_| number == names.len()).map(moved));
            let has_work =
                || !idle.contains(&own) && has_spelling(source, part.start, own, part.in_emphasis);
            if edges.is_empty() && !has_work() {
                idle.push(own);
                continue;
            }
            let (mut layer, context) =
                (Layer::new(part.in_emphasis), self.compiled.engine.program.context_bytes);
            layer.reserve(context + source.end() - part.start);
            layer.start(source, source.floor(part.start.saturating_sub(context))..part.start);
            for text in source.growing(part.start) {
                let ends = part.ends && text.end() == source.end();
                edges.drain(..layer.decode(text, own, &edges, ends));
                self.check(&layer)?;
            }
            if layer.replaced().is_empty() && layer.read_to() == source.end() {
                idle.push(own);
            } else {
                idle.clear();
                layers.push(layer);
            }
        }
        Ok(layers)
    }

    fn check(self, layer: &Layer) -> Result<(), TooMany> {
        if layer.replaced().len() <= self.max_spellings { Ok(()) } else { Err(TooMany) }
    }
}

/// False only if no part of the text can be JSON.
fn may_have_json(whole: &str) -> bool {
    let start = whole.trim_start_matches(|c: char| c.is_whitespace() || !c.is_ascii());
    let is_fence = |at: usize| matches!(whole.as_bytes().get(at + 1), Some(b'j' | b'J'));
    start.starts_with(['{', '[']) || memchr::memchr_iter(b'`', whole.as_bytes()).any(is_fence)
}
