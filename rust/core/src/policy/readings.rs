//! A stream's readings: the literal one, and one for each layer of decoding.
//!
//! Each has a searcher. A layer's is forked from the one before it at a spelling, and all are dropped
//! once every match in progress has begun after the last spelling. From there on they would only
//! repeat the literal one. Until a rule's optional context has passed that spelling too, they *rest*:
//! they read nothing unless the literal one wakes a rule.

use arrayvec::ArrayVec;

use super::compiled::Compiled;
use super::duplicates::{Duplicates, in_original, split_escape};
use super::searcher::Searcher;
use crate::decoding::{Decoding, Decodings, Layer, MAX_LAYERS, MAX_UNDERSCORES, Structure};
use crate::decoding::{has_spelling, is_drawn_or_hidden};
use crate::fold::is_invisible;
use crate::matching::{Finding, Text};
use crate::reason::{Reason, Result, require};
use crate::rule::{Action, ChannelKind};

/// Previews may copy the text this many times over, as a rule may read it.
const PREVIEW_MULTIPLE: usize = 64;
const PREVIEW_ALLOWANCE: usize = 1 << 20;
/// Layers that take fewer bytes than this are not worth trimming.
const MIN_TRIMMED: usize = 1024;

/// What a step of the readings is given.
#[derive(Clone, Copy)]
pub(crate) struct Input<'a> {
    pub compiled: &'a Compiled,
    pub text: Text<'a>,
    /// It has read all of the text.
    pub structure: &'a Structure,
    /// Whether a finding may yet be let pass, so that one of a blocking rule need not be the last.
    pub may_pass: bool,
}

/// What follows the text so far.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Sequel {
    More,
    /// More, but a finding that is complete here does not grow.
    Break,
    Nothing,
}

#[derive(Clone)]
struct Stage {
    /// What its layer undoes; with nothing, JSON's own escapes.
    names: Option<Decodings>,
    /// Otherwise its text and findings are those of the stage before it.
    is_forked: bool,
    fork: Option<Box<(Layer, Searcher)>>,
}

impl Stage {
    #[inline]
    fn in_emphasis(&self) -> bool {
        self.fork.as_ref().is_some_and(|fork| fork.0.in_emphasis())
    }

    #[inline]
    fn fork(&self) -> Option<&(Layer, Searcher)> {
        self.fork.as_deref().filter(|_| self.is_forked)
    }
}

#[derive(Clone)]
struct Decoded {
    stages: Vec<Stage>,
    /// Of the rules that hold text back, and of those that do not.
    holding: Duplicates,
    flagging: Duplicates,
    /// The edges of blocks that the last layer has yet to get.
    edges: Vec<usize>,
    /// No finding that is still to be reported starts before this offset.
    open: usize,
    bytes: usize,
}

#[derive(Clone)]
pub(crate) struct Readings {
    literal: Searcher,
    decoded: Option<Box<Decoded>>,
    /// Whether some stage is forked, or something waits in `decoded`.
    is_decoding: bool,
    /// The layers rest while the text ends before this offset.
    rests_until: usize,
    previewed_bytes: usize,
}

impl Readings {
    pub fn new(compiled: &Compiled, kind: ChannelKind, is_no_echo: bool) -> Self {
        let literal = Searcher::new(compiled, kind, is_no_echo);
        Self { literal, decoded: None, is_decoding: false, rests_until: 0, previewed_bytes: 0 }
    }

    /// As `Matcher::advance`. `is_plain` says that the new text has none of the policy's triggers.
    #[inline(always)]
    pub fn advance(
        &mut self,
        on: Input,
        is_plain: bool,
        found: &mut Vec<Finding>,
    ) -> Result<usize> {
        if is_plain && !self.is_decoding {
            return self.literal.advance(on.compiled, on.text, on.may_pass, found);
        }
        let rests = is_plain && on.text.end() < self.rests_until;
        match rests.then(|| self.literal.follow_known(on.compiled, on.text)).flatten() {
            Some(hold) => Ok(hold),
            None => self.step(on, Sequel::More, found),
        }
    }

    /// One block ends and another begins where the text so far ends.
    pub fn add_edge(&mut self, compiled: &Compiled) {
        let decoded = self.decoded.get_or_insert_with(|| Decoded::new(compiled));
        decoded.edges.push(self.literal.scanned());
        (self.is_decoding, self.rests_until) = (true, 0);
    }

    /// Makes final the findings that are complete where the text so far ends.
    pub fn break_off(&mut self, on: Input, found: &mut Vec<Finding>) -> Result<()> {
        self.step(on, Sequel::Break, found).map(drop)
    }

    /// Adds the findings as they stand if the text ends here. `structure` must be finished.
    pub fn finish(&mut self, on: Input, found: &mut Vec<Finding>) -> Result<()> {
        match self.is_decoding || self.literal.scanned() < on.text.end() {
            true => self.step(on, Sequel::Nothing, found).map(drop),
            false => self.literal.finish(on.compiled, on.text, found),
        }
    }

    /// Adds what `finish` would, but leaves the stream open.
    pub fn preview(&mut self, on: Input, found: &mut Vec<Finding>) -> Result<()> {
        if !self.is_decoding {
            return self.literal.preview(on.compiled, on.text, found);
        }
        self.previewed_bytes += self.bytes() + on.structure.bytes();
        let allowed = PREVIEW_MULTIPLE * on.text.end() + PREVIEW_ALLOWANCE;
        require(self.previewed_bytes <= allowed, Reason::TooLarge)?;
        let mut structure = on.structure.clone();
        structure.finish();
        self.clone().finish(Input { structure: &structure, ..on }, found)
    }

    #[inline(never)]
    fn step(&mut self, on: Input, mut sequel: Sequel, found: &mut Vec<Finding>) -> Result<usize> {
        let ends = sequel == Sequel::Nothing;
        let last = self.decoded.as_ref().and_then(|decoded| decoded.stages.last());
        let (from, in_emphasis) = (self.literal.scanned(), last.is_some_and(Stage::in_emphasis));
        if !self.is_decoding && !has_spelling(on.text, from, on.compiled.decodings, in_emphasis) {
            return read(&mut self.literal, on, on.text, sequel, found);
        }
        let decoded = self.decoded.get_or_insert_with(|| Decoded::new(on.compiled));
        decoded.decode(on, &self.literal, ends);
        let known = found.len();
        let mut hold = read(&mut self.literal, on, on.text, sequel, found)?;
        if found.len() > known && decoded.stages[0].names.is_none() && decoded.stages[0].is_forked {
            found.extract_if(known.., |it| on.compiled.is_built_in(it.rule)).for_each(drop);
        }
        let mut open = self.literal.open_from(on.compiled, on.text);
        let mut quiet = Quiet::of(&self.literal, on.text, open);
        let mut layers = ArrayVec::<&Layer, MAX_LAYERS>::new();
        // Every reading has reported what starts before this offset and holds text back.
        let (mut source, mut reported) = (on.text, hold);
        let Decoded { stages, holding, flagging, .. } = &mut **decoded;
        for stage in stages.iter_mut().filter(|stage| stage.is_forked) {
            let Some((layer, searcher)) = stage.fork.as_deref_mut() else { continue };
            let (text, known) = (layer.text(), found.len());
            let undecided = source.bytes_from(layer.read_to());
            if sequel == Sequel::Break && !undecided.is_empty() {
                sequel = Sequel::More; // this reading, and those after it, have not reached the break
            }
            let own_hold = read(searcher, on, text, sequel, found)?;
            let own_open = searcher.open_from(on.compiled, text);
            layers.push(layer);
            found[known..].iter_mut().for_each(|it| *it = in_original(&layers, *it));
            let in_original = |offset| layers.iter().rfold(offset, |at, it| it.source_start(at));
            // Such a tail is read as in the source, or starts no finding: it has none that is new.
            let is_free = own_hold == text.end()
                && layer.replaced().is_empty()
                && stage.names.is_some_and(|names| is_drawn_or_hidden(undecided, names));
            reported = reported.min(in_original(own_hold));
            hold = if is_free { hold } else { hold.min(reported) };
            open = open.min(in_original(own_open));
            quiet.add(Quiet::of(searcher, text, own_open), layer, undecided);
            source = text;
        }
        let mut is_over = ends;
        for finding in found.drain(known..) {
            let rule = on.compiled.rule(finding.rule);
            is_over |= rule.action == Action::Block && !on.may_pass;
            if rule.holds { holding.add(finding) } else { flagging.add(finding) }
        }
        let is_waiting = !holding.is_idle() || !flagging.is_idle();
        if is_waiting {
            let escapes = |offset| split_escape(&layers, offset);
            let bound = |own| if is_over { usize::MAX } else { own };
            hold = hold.min(holding.settle(bound(reported), &escapes, found));
            open = open.min(hold).min(flagging.settle(bound(open), &escapes, found));
        }
        drop(layers);
        let is_idle = holding.is_idle() && flagging.is_idle() && decoded.edges.is_empty();
        let mut forks = decoded.stages.iter().filter_map(Stage::fork);
        let lacking = (is_idle.then(|| quiet.lacking_context(on)).flatten())
            .filter(|_| forks.all(|fork| fork.1.agrees_with(&self.literal)));
        self.is_decoding = lacking != Some(0);
        self.rests_until = lacking.map_or(0, |bytes| on.text.end() - quiet.open + bytes);
        decoded.tidy(self.is_decoding, open, on.compiled.engine.program.context_bytes);
        Ok(hold)
    }

    /// The start of the oldest long match in progress, which pins the text even if none is held.
    #[inline]
    pub fn pinned_from(&self) -> Option<usize> {
        self.literal.pinned_from()
    }

    /// Whether no match is in progress, not even one that holds nothing back.
    pub fn is_at_rest(&self, on: Input) -> bool {
        !self.is_decoding && self.literal.open_from(on.compiled, on.text) == on.text.end()
    }

    /// The offset before which the text is not needed again.
    pub fn retain_from(&self, compiled: &Compiled) -> usize {
        let decoded = self.decoded.as_ref().filter(|_| self.is_decoding);
        let first = decoded.and_then(|it| it.stages.iter().find_map(Stage::fork));
        let context = compiled.engine.program.context_bytes;
        let undecided = first.map_or(usize::MAX, |(it, _)| it.read_to().saturating_sub(context));
        // A finding is judged by its original text, even if that has left.
        let open = decoded.map_or(usize::MAX, |it| it.open);
        self.literal.retain_from(compiled).min(undecided).min(open)
    }

    /// What the layers take.
    #[inline]
    pub fn bytes(&self) -> usize {
        if self.is_decoding { self.decoded.as_ref().map_or(0, |it| it.bytes) } else { 0 }
    }
}

/// One reading's step. Returns its hold point.
#[inline]
fn read(
    searcher: &mut Searcher,
    Input { compiled, may_pass, .. }: Input,
    text: Text,
    sequel: Sequel,
    found: &mut Vec<Finding>,
) -> Result<usize> {
    if sequel == Sequel::Nothing {
        return searcher.finish(compiled, text, found).map(|()| text.end());
    }
    let hold = searcher.advance(compiled, text, may_pass, found)?;
    if sequel == Sequel::Break {
        searcher.break_off(compiled, text, found)?;
    }
    Ok(hold)
}

impl Decoded {
    #[cold]
    fn new(compiled: &Compiled) -> Box<Self> {
        let json = compiled.decodings.has(Decoding::Escapes).then_some(None);
        let names = json.into_iter().chain(compiled.decodings.layers().into_iter().map(Some));
        let stages = names.map(|names| Stage { names, is_forked: false, fork: None }).collect();
        let (holding, flagging, edges) = Default::default();
        Box::new(Self { stages, holding, flagging, edges, open: 0, bytes: 0 })
    }

    /// Takes the new text through the layers. It forks searchers, so none may have read it yet.
    #[inline]
    fn decode(&mut self, on: Input, literal: &Searcher, ends: bool) {
        let (mut source, mut parent, engine) = (on.text, literal, &on.compiled.engine);
        let (mut later, mut edges) = (&mut self.stages[..], Vec::new());
        if !self.edges.is_empty() {
            edges.clone_from(&self.edges);
        }
        while let Some(stage) = later.split_off_first_mut() {
            let (from, own_edges) =
                (parent.scanned(), if later.is_empty() { &*edges } else { &[] });
            if !stage.is_forked {
                stage.is_forked = match stage.names {
                    Some(names) => {
                        !own_edges.is_empty()
                            || has_spelling(source, from, names, stage.in_emphasis())
                    }
                    None => on.structure.has_escape_from(from),
                };
                if !stage.is_forked {
                    continue;
                }
                let fork =
                    stage.fork.get_or_insert_with(|| (Layer::default(), parent.clone()).into());
                // The next layer will go on in this one's text, from where it has come.
                let next = later.iter().find_map(Stage::fork).map_or(from, |(it, _)| it.read_to());
                let start = parent.open_from(on.compiled, source).min(next);
                let start = source.floor(start.saturating_sub(engine.program.context_bytes));
                fork.0.start(source, start..from);
                fork.1.fork_from(parent);
            }
            let Some((layer, searcher)) = stage.fork.as_deref_mut() else { continue };
            match stage.names {
                Some(names) => {
                    drop(self.edges.drain(..layer.decode(source, names, own_edges, ends)))
                }
                None => layer.decode_json(source, on.structure),
            }
            edges.retain(|edge| *edge <= layer.read_to());
            edges.iter_mut().for_each(|edge| *edge = layer.decoded_at(*edge));
            (source, parent) = (layer.text(), searcher);
        }
    }

    /// Frees what no match from `open` on needs; unless it `goes_on`, everything.
    #[inline]
    fn tidy(&mut self, goes_on: bool, mut open: usize, context: usize) {
        (self.open, self.bytes) = (open, self.holding.bytes() + self.flagging.bytes());
        for stage in self.stages.iter_mut().filter(|stage| stage.is_forked) {
            let Some((layer, _)) = stage.fork.as_deref_mut() else { continue };
            let is_large = layer.bytes() >= MIN_TRIMMED;
            open = match is_large {
                true => layer.discard_before(open, context),
                false => layer.start_of(open),
            };
            self.bytes += layer.bytes();
            stage.is_forked = goes_on;
            if is_large && !goes_on {
                layer.free();
            }
        }
    }
}

/// How near the readings are to agreeing, in bytes back from the ends of their texts.
struct Quiet {
    /// To the start of the oldest match in progress.
    open: usize,
    /// To where the last exact search has come.
    searched: usize,
    /// To the last spelling.
    plain: usize,
}

impl Quiet {
    #[inline]
    fn of(searcher: &Searcher, text: Text, open_from: usize) -> Self {
        // A search that is ahead of every open match counts as one at the very end.
        let searched = (text.end() + 1).saturating_sub(searcher.searched_to());
        Self { open: text.end() - open_from, searched, plain: usize::MAX }
    }

    #[inline]
    fn add(&mut self, other: Self, layer: &Layer, undecided: &[u8]) {
        (self.open, self.searched) = (self.open.max(other.open), self.searched.min(other.searched));
        self.plain = self.plain.min(if undecided.is_empty() { layer.plain_tail() } else { 0 });
    }

    /// If every open match is the same in each reading: at least how many bytes later the oldest
    /// must start for the optional context behind it to be so too.
    #[inline]
    fn lacking_context(&self, on: Input) -> Option<usize> {
        let program = &on.compiled.engine.program;
        // What an `_` means depends on what comes before its run.
        let is_in_run =
            self.plain < MAX_UNDERSCORES && on.text.before(on.text.end()).ends_with('_');
        if self.searched <= self.open || self.plain <= self.open || is_in_run {
            return None;
        }
        let (end, context) = (on.text.end() - self.open, self.plain - self.open);
        if context >= program.context_bytes {
            return Some(0);
        }
        let behind = on.text.slice(on.text.floor(end.saturating_sub(context))..end);
        let visible = match behind.is_ascii() {
            true => behind.len(),
            false => behind.chars().filter(|c| !is_invisible(*c)).count(),
        };
        let lacking = (program.lead_in_chars + 1).saturating_sub(visible);
        (visible > 0).then(|| lacking.min(program.context_bytes - context))
    }
}
