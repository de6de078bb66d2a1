//! The readings of a whole text. They find what a stream's do.

use std::collections::BTreeSet;

use arrayvec::ArrayVec;

use super::compiled::Policy;
use super::duplicates::{Duplicates, in_original};
use super::readings::{Input, Readings};
use crate::decoding::{Decoding, Layer, MAX_LAYERS, Structure, has_spelling};
use crate::matching::{Finding, Matcher, Text, Wakes};
use crate::reason::{Reason, Result, require};
use crate::rule::ChannelKind;

/// A text whose layers take more is read as a stream, which forgets what it has passed.
const MAX_LAYER_BYTES: usize = 64 << 20;

/// What a whole text is known to be.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Form {
    Any,
    /// A JSON value, which has no literal reading, whatever the policy decodes.
    Json,
}

/// The layers of a text that differ from their sources.
#[derive(Default)]
struct Layers {
    all: Vec<Layer>,
    /// Whether the first undoes JSON's own escapes.
    has_json: bool,
}

impl Layers {
    /// Fails if they would take more than `limit` bytes beyond the text's own.
    fn of(policy: &Policy, whole: &str, form: Form, edges: &[usize], limit: usize) -> Result<Self> {
        let (mut layers, original) = (Self::default(), Text::whole(whole));
        let add = |layers: &mut Self, decode: &mut dyn FnMut(&mut Layer, Text, bool)| {
            let source = layers.all.last().map_or(original, Layer::text);
            let mut layer = Layer::with_room_for(source);
            for part in source.growing() {
                decode(&mut layer, part, part.end() == source.end());
                require(size_of_val(layer.replaced()) <= limit, Reason::TooLarge)?;
            }
            let differs = !layer.replaced().is_empty();
            layers.all.extend(differs.then_some(layer));
            Ok(differs)
        };
        let reads_json = form == Form::Json || policy.decodings.has(Decoding::Escapes);
        if reads_json
            && memchr::memchr(b'\\', whole.as_bytes()).is_some()
            && (form == Form::Json || may_have_json(whole, edges))
        {
            let mut structure = form.structure();
            let (mut read_to, mut blocks) = (0, edges.iter().copied().peekable());
            layers.has_json = add(&mut layers, &mut |layer, text, ends| {
                while let Some(edge) = blocks.next_if(|edge| *edge < text.end()) {
                    structure.read(text.up_to(edge), std::mem::replace(&mut read_to, edge));
                    structure.start_block();
                }
                structure.read(text, std::mem::replace(&mut read_to, text.end()));
                if ends {
                    structure.finish();
                }
                layer.decode_json(text, &structure);
                structure.discard_before(layer.read_to());
            })?;
        }
        let names = policy.decodings.layers();
        // Those that have nothing to undo in the latest text.
        let mut idle = ArrayVec::<_, MAX_LAYERS>::new();
        for (number, &own) in (1..).zip(&names) {
            let moved = |edge: &usize| layers.all.iter().fold(*edge, |at, it| it.decoded_at(at));
            let mut edges =
                Vec::from_iter(edges.iter().filter(|_| number == names.len()).map(moved));
            let source = layers.all.last().map_or(original, Layer::text);
            if !edges.is_empty() || !idle.contains(&own) && has_spelling(source, 0, own, false) {
                let mut decode = |layer: &mut Layer, text: Text, ends| {
                    edges.drain(..layer.decode(text, own, &edges, ends));
                };
                if add(&mut layers, &mut decode)? {
                    idle.clear();
                    continue;
                }
            }
            idle.push(own);
        }
        Ok(layers)
    }

    /// Adds what `search` finds in each reading, given its number, its text and its layer.
    fn search(
        &self,
        whole: &str,
        found: &mut Vec<Finding>,
        mut search: impl FnMut(usize, Text, Option<&Layer>, &mut Vec<Finding>) -> Result<()>,
    ) -> Result<()> {
        if self.all.is_empty() {
            return search(0, Text::whole(whole), None, found);
        }
        let (layers, mut all) = (ArrayVec::<_, MAX_LAYERS>::from_iter(&self.all), Vec::new());
        search(0, Text::whole(whole), None, &mut all)?;
        for (depth, layer) in (1..).zip(&layers) {
            let known = all.len();
            search(depth, layer.text(), Some(layer), &mut all)?;
            all[known..].iter_mut().for_each(|it| *it = in_original(&layers[..depth], *it));
        }
        Duplicates::join(&layers, all, found);
        Ok(())
    }
}

impl Form {
    pub fn structure(self) -> Structure {
        if self == Self::Json { Structure::of_value(false) } else { Structure::default() }
    }
}

/// False only if no part of the text can be JSON.
fn may_have_json(whole: &str, edges: &[usize]) -> bool {
    let mut fences = memchr::memmem::find_iter(whole.as_bytes(), b"``");
    !edges.is_empty()
        || whole
            .trim_start_matches(|c: char| c.is_whitespace() || !c.is_ascii())
            .starts_with(['{', '['])
        || fences.any(|at| whole[at..].trim_start_matches('`').starts_with(['j', 'J']))
}

impl Policy {
    /// Adds the findings in a whole text, in no order and without `together` rules. `nominated`, if
    /// given, has all the rules that the literal reading can match.
    pub(crate) fn find(
        &self,
        whole: &str,
        (kind, form): (ChannelKind, Form),
        nominated: Option<&[usize]>,
        found: &mut Vec<Finding>,
    ) -> Result<()> {
        let Ok(layers) = Layers::of(self, whole, form, &[], MAX_LAYER_BYTES) else {
            self.find_as_stream(whole, kind, form, found)?;
            return self.find_external(whole, (kind, form), &[], found);
        };
        let mut wakes = Wakes::default();
        layers.search(whole, found, |depth, text, layer, found| {
            let is_raw_json = depth == 0 && layers.has_json;
            if is_raw_json && (form == Form::Json || !self.has_own_rules()) {
                return Ok(());
            }
            let is_followed = depth < layers.all.len() && !is_raw_json;
            match (layer, nominated) {
                (None, Some(rules)) => {
                    Matcher::confirm_only(&self.engine, text, kind, rules, found)?
                }
                (Some(layer), _) if wakes.are_known() => {
                    wakes.move_by(|offset| layer.decoded_at(offset));
                    let changes = layer.replaced().iter().map(|it| it.decoded.clone());
                    Matcher::new(kind).search_near(
                        &self.engine,
                        text,
                        changes,
                        &mut wakes,
                        found,
                    )?;
                }
                _ => {
                    let wakes = is_followed.then_some(&mut wakes);
                    Matcher::new(kind).search(&self.engine, text, wakes, found)?;
                }
            }
            if is_raw_json {
                found.retain(|finding| !self.is_built_in(finding.rule));
            }
            Ok(())
        })?;
        self.find_external_in(&layers, whole, (kind, form), found)
    }

    #[cold]
    fn find_as_stream(
        &self,
        whole: &str,
        kind: ChannelKind,
        form: Form,
        found: &mut Vec<Finding>,
    ) -> Result<()> {
        // A stream decodes no more than the policy says.
        require(form == Form::Any || self.decodings.has(Decoding::Escapes), Reason::TooLarge)?;
        let (mut readings, mut structure, mut read_to) = (Readings::new(kind), form.structure(), 0);
        for text in Text::whole(whole).growing() {
            structure.read(text, std::mem::replace(&mut read_to, text.end()));
            readings.advance(Input { policy: self, text, structure: &structure }, false, found)?;
            structure.discard_before(structure.undecided_escape().unwrap_or(read_to));
        }
        structure.finish();
        readings
            .finish(Input { policy: self, text: Text::whole(whole), structure: &structure }, found)
    }

    /// Adds the findings of the rules that another engine matches. A block starts at each of `edges`.
    pub(crate) fn find_external(
        &self,
        whole: &str,
        (kind, form): (ChannelKind, Form),
        edges: &[usize],
        found: &mut Vec<Finding>,
    ) -> Result<()> {
        if self.whole_text_rule().is_none() {
            return Ok(());
        }
        let layers = Layers::of(self, whole, form, edges, usize::MAX)?;
        self.find_external_in(&layers, whole, (kind, form), found)
    }

    fn find_external_in(
        &self,
        layers: &Layers,
        whole: &str,
        (kind, form): (ChannelKind, Form),
        found: &mut Vec<Finding>,
    ) -> Result<()> {
        if self.whole_text_rule().is_none() {
            return Ok(());
        }
        layers.search(whole, found, |depth, text, _, found| {
            let is_read = depth > 0 || !layers.has_json || form == Form::Any;
            if is_read { self.ask_external(text.from(0), kind, found) } else { Ok(()) }
        })
    }
}

/// Adds to the findings of some `parts` those of their `joined` text that none of the same rule
/// overlaps. So a value that is cut is found, and one that is whole does not grow.
pub(crate) fn add_joined(parts: &mut Vec<Finding>, joined: impl IntoIterator<Item = Finding>) {
    let known = BTreeSet::from_iter(parts.iter().map(|it| (it.rule, it.end, it.start)));
    parts.extend(joined.into_iter().filter(|new| {
        let next = known.range((new.rule, new.start + 1, 0)..).next();
        next.is_none_or(|(rule, _, start)| *rule != new.rule || *start >= new.end)
    }));
}
