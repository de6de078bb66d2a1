//! One stream's progress through the tables and its rules' exact searches.

use std::ops::Range;

use super::automata::{Ages, Dfa, Generation, Mode, Row, UNKNOWN};
use super::compile::EDGE;
use super::confirm::{Confirmer, Finding, Search};
use super::engine::{Bulk, Cache, Engine};
use super::text::Text;
use super::walk::{Wake, Walk};
use crate::reason::Result;
use crate::rule::ChannelKind;

/// Less new text than this is not worth a second pass over its tail.
const MIN_BULK_BYTES: usize = 256;

/// The caller keeps the text, from `retain_from` on, and shows it again as it grows.
#[derive(Clone)]
pub(crate) struct Matcher {
    kind: ChannelKind,
    /// The stream table's state after `scanned`; it means something in one `generation` only.
    row: Row,
    generation: Generation,
    ages: Ages,
    scanned: usize,
    /// The text from here to `scanned` is known to be ASCII, so its symbols are its bytes.
    ascii_from: usize,
    /// The furthest hold point that was returned, in builds that check their invariants.
    promised: usize,
    confirmers: Confirmers,
}

/// One for each rule that was ever woken, by rule.
#[derive(Clone, Default)]
struct Confirmers {
    all: Vec<Confirmer>,
    /// None of them covers an offset from here on.
    reach: usize,
}

impl Matcher {
    pub fn new(kind: ChannelKind) -> Self {
        let (ages, scanned, ascii_from, promised, confirmers) = Default::default();
        let (row, generation) = (UNKNOWN, Generation::NONE);
        Self { kind, row, generation, ages, scanned, ascii_from, promised, confirmers }
    }

    /// Reads the new text and adds the findings that have settled, in no order. Returns the offset
    /// before which no further finding of a rule that holds text back can start.
    #[inline(always)]
    pub fn advance(
        &mut self,
        engine: &Engine,
        text: Text,
        found: &mut Vec<Finding>,
    ) -> Result<usize> {
        let hold = match self.follow_known(engine, &text) {
            Some(hold) => hold,
            None => self.walk(engine, text, found)?,
        };
        debug_assert!(self.scanned == text.end() && hold <= text.end());
        if cfg!(debug_assertions) {
            self.promised = self.promised.max(hold);
        }
        Ok(hold)
    }

    /// `advance` for a program without rules.
    #[inline]
    pub fn skip(&mut self, text: Text) {
        self.scanned = text.end();
    }

    /// `advance` for a small delta that the table knows and that wakes nothing. For any other it
    /// changes nothing.
    #[inline(always)]
    pub fn follow_known(&mut self, engine: &Engine, text: &Text) -> Option<usize> {
        let (alphabet, delta) = (&engine.program.alphabet, text.bytes_from(self.scanned));
        if self.confirmers.reach > self.oldest_possible_start() || delta.len() >= MIN_BULK_BYTES {
            return None;
        }
        debug_assert!(self.confirmers.all.iter().all(Confirmer::is_idle));
        let cache = engine.caches.idle().next()?;
        let stream = Some(&cache.as_ref()?.stream).filter(|it| it.generation == self.generation)?;
        let (mut row, taken) = stream.walk_ascii(self.row, delta);
        if taken < delta.len() {
            for c in text.from(self.scanned + taken).chars() {
                row = Some(stream.next(row, alphabet.column(c))).filter(|next| *next != UNKNOWN)?;
            }
            self.ascii_from = text.end();
        }
        (self.row, self.ages, self.scanned) = (row, stream.ages(row), text.end());
        let held = usize::from(self.ages.hold);
        match self.ascii_from + held <= self.scanned {
            true => Some(self.scanned - held),
            false => Some(text.back(alphabet, self.scanned, held)),
        }
    }

    /// `advance` for any text: it fills the table, and searches the rules that wake.
    #[cold]
    #[inline(never)]
    fn walk(&mut self, engine: &Engine, text: Text, found: &mut Vec<Finding>) -> Result<usize> {
        let program = &engine.program;
        engine.with_cache(|Cache { stream, bulk, exact }| {
            let search =
                &mut Search { program, memory: exact, text, found, promised: self.promised };
            let mode = Mode::Stream(program.same_rules_as[self.kind as usize]);
            if self.generation != stream.generation || text.end() - self.scanned >= MIN_BULK_BYTES {
                self.scanned = self.catch_up(engine, bulk, search)?;
                self.row = stream.blank(program, mode, text, self.scanned);
            }
            debug_assert!(stream.mode(self.row) == mode);
            let on_wake = |Wake { rule, age, at }| {
                self.confirmers.wake(search, rule, text.back(&program.alphabet, at, age), at)
            };
            let mut walk =
                Walk { program, dfa: stream, text, row: self.row, at: self.scanned, on_wake };
            walk.run()?;
            (self.row, self.scanned, self.ascii_from) = (walk.row, walk.at, walk.at);
            (self.generation, self.ages) = (stream.generation, stream.ages(self.row));
            if self.confirmers.reach <= self.oldest_possible_start() {
                return Ok(text.back(&program.alphabet, self.scanned, self.ages.hold.into()));
            }
            self.hold_with_confirmers(stream, search)
        })
    }

    /// Where to start the stream table afresh: the earliest place where a thread of its may have
    /// begun. Of bulk text that is just the tail, once the factor table has read it all.
    #[inline(never)]
    fn catch_up(&mut self, engine: &Engine, bulk: &mut Bulk, search: &mut Search) -> Result<usize> {
        let (program, text) = (search.program, search.text);
        let start = text.back(&program.alphabet, self.scanned, self.ages.oldest.into());
        if text.end() - self.scanned < MIN_BULK_BYTES {
            return Ok(start);
        }
        self.find_factors(engine, bulk, search, start, false, &mut |_| {})?;
        let tail =
            text.back_visible(&program.alphabet, start..text.end(), program.tail_chars, |_| true);
        let applies =
            |rule: &&u32| program.rules[**rule as usize].role.channels.contains(self.kind);
        for &rule in program.far_reaching.iter().filter(applies) {
            self.confirmers.wake_by_factor(search, rule, start..text.end(), tail)?;
        }
        Ok(tail)
    }

    /// Wakes each rule whose factor occurs from `start` on.
    fn find_factors(
        &mut self,
        engine: &Engine,
        bulk: &mut Bulk,
        search: &mut Search,
        start: usize,
        text_ends: bool,
        on_search: &mut dyn FnMut(Range<usize>),
    ) -> Result<()> {
        let (program, text, dfa) = (search.program, search.text, &mut bulk.factors);
        let mode = Mode::Factor(program.same_rules_as[self.kind as usize]);
        let row = dfa.blank(program, mode, text, start);
        let on_wake = |Wake { rule, at, .. }| {
            let searched = self.confirmers.wake_by_factor(search, rule, start..at, at)?;
            searched.into_iter().for_each(&mut *on_search);
            Ok(())
        };
        let mut walk = Walk { program, dfa, text, row, at: start, on_wake };
        walk.run_in_bulk(&engine.prefilter, &mut bulk.skips)?;
        if text_ends { walk.step_symbol(EDGE, 0) } else { Ok(()) }
    }

    /// Reads the new text and adds the findings as they stand if the text ends there.
    pub fn finish(&mut self, engine: &Engine, text: Text, found: &mut Vec<Finding>) -> Result<()> {
        self.search(engine, text, true, found, &mut |_| {}).map(drop)
    }

    /// Reads the new text in bulk, and nothing after it. `on_search` gets each stretch that an exact
    /// search has looked at. Returns whether no match is left in progress, as none is if it `ends`.
    pub fn search(
        &mut self,
        engine: &Engine,
        text: Text,
        ends: bool,
        found: &mut Vec<Finding>,
        on_search: &mut dyn FnMut(Range<usize>),
    ) -> Result<bool> {
        let program = &engine.program;
        engine.with_cache(|Cache { bulk, exact, .. }| {
            let search =
                &mut Search { program, memory: exact, text, found, promised: self.promised };
            let start = text.back(&program.alphabet, self.scanned, self.ages.oldest.into());
            self.find_factors(engine, bulk, search, start, ends, on_search)?;
            self.confirmers
                .all
                .iter_mut()
                .try_for_each(|confirmer| confirmer.run(search, 0, ends))?;
            Ok(self.confirmers.all.iter().all(Confirmer::is_idle))
        })
    }

    /// Forgets all but its count of rescanning, to `search` another text from `offset` on.
    pub fn restart_at(&mut self, offset: usize) {
        let mut confirmers = std::mem::take(&mut self.confirmers);
        confirmers.all.iter_mut().for_each(|own| *own = own.emptied());
        *self = Self { confirmers, scanned: offset, ..Self::new(self.kind) };
    }

    /// Adds what `finish` would, as final: each of those rules goes on after its last finding.
    pub fn break_off(
        &mut self,
        engine: &Engine,
        text: Text,
        found: &mut Vec<Finding>,
    ) -> Result<()> {
        let (program, mut complete) = (&engine.program, Vec::new());
        self.preview(engine, text, &mut complete)?;
        complete.sort_unstable_by_key(|finding| (finding.rule, finding.end));
        found.extend(&complete);
        engine.with_cache(|Cache { exact, .. }| {
            let search = &mut Search { program, memory: exact, text, found, promised: 0 };
            for last in complete.chunk_by(|a, b| a.rule == b.rule).filter_map(<[_]>::last) {
                let Some(index) = program.index_of(last.rule) else { continue };
                let confirmer = self.confirmers.of(index);
                *confirmer = confirmer.emptied();
                self.confirmers.wake(search, index, last.end, text.end())?;
            }
            Ok(())
        })
    }

    /// Takes the state of `parent`, but keeps its own count of rescanning.
    #[inline]
    pub fn fork_from(&mut self, parent: &Self) {
        let mut confirmers = std::mem::take(&mut self.confirmers);
        confirmers.all.iter_mut().for_each(|own| *own = own.emptied());
        confirmers.reach = parent.confirmers.reach;
        let oldest = parent.oldest_possible_start();
        for other in parent.confirmers.all.iter().filter(|other| other.covers(oldest)) {
            let own = confirmers.of(other.rule);
            let steps = own.steps.max(other.steps);
            own.clone_from(other);
            own.steps = steps;
        }
        *self = Self { confirmers, ..*parent };
    }

    #[inline]
    pub fn scanned(&self) -> usize {
        self.scanned
    }

    /// The offset before which no further match, of any rule, can start.
    #[inline]
    pub fn open_from(&self, engine: &Engine, text: Text) -> usize {
        let oldest = text.back(&engine.program.alphabet, self.scanned, self.ages.oldest.into());
        self.pinned_from().map_or(oldest, |pinned| pinned.min(oldest))
    }

    /// No exact search has come as far as this offset.
    #[inline]
    pub fn searched_to(&self) -> usize {
        self.confirmers.reach
    }

    /// Adds what `finish` would, but leaves the stream open. The work counts as rescanning.
    pub fn preview(&mut self, engine: &Engine, text: Text, found: &mut Vec<Finding>) -> Result<()> {
        let mut preview = self.clone();
        preview.finish(engine, text, found)?;
        for previewed in &preview.confirmers.all {
            self.confirmers.of(previewed.rule).steps = previewed.steps;
        }
        Ok(())
    }

    /// Searches a whole text for the chosen rules, which are distinct, with exact searches alone.
    pub fn confirm_only(
        engine: &Engine,
        text: Text,
        kind: ChannelKind,
        chosen: &[usize],
        found: &mut Vec<Finding>,
    ) -> Result<()> {
        debug_assert!((0..chosen.len()).all(|at| !chosen[..at].contains(&chosen[at])));
        let program = &engine.program;
        engine.with_cache(|cache| {
            let search =
                &mut Search { program, memory: &mut cache.exact, text, found, promised: 0 };
            let indices = chosen.iter().filter_map(|rule| program.index_of(*rule));
            let mut applying =
                indices.filter(|it| program.rules[*it as usize].role.channels.contains(kind));
            applying.try_for_each(|index| Confirmer::new(index).run(search, text.end(), true))
        })
    }

    /// The offset before which the text is not needed again.
    pub fn retain_from(&self, engine: &Engine) -> usize {
        let oldest = self.oldest_possible_start();
        self.pinned_from()
            .map_or(oldest, |pinned| pinned.min(oldest))
            .saturating_sub(engine.program.context_bytes)
    }

    /// The start of the oldest long match in progress, which pins the text even if none is held.
    #[inline]
    pub fn pinned_from(&self) -> Option<usize> {
        let maybe_busy = (self.confirmers.reach == usize::MAX).then_some(&self.confirmers.all)?;
        maybe_busy.iter().filter_map(Confirmer::earliest_match).min()
    }

    #[inline]
    fn oldest_possible_start(&self) -> usize {
        self.scanned.saturating_sub(4 * usize::from(self.ages.oldest))
    }

    /// The hold point while the stream table may have threads that a confirmer knows better.
    #[inline(never)]
    fn hold_with_confirmers(&mut self, stream: &Dfa, search: &mut Search) -> Result<usize> {
        let (program, text, end) = (search.program, search.text, self.scanned);
        let back = |symbols: u16| text.back(&program.alphabet, end, symbols.into());
        let Confirmers { all: confirmers, reach } = &mut self.confirmers;
        confirmers.iter_mut().try_for_each(|confirmer| confirmer.run(search, 0, false))?;
        let mut hold = end;
        for own in stream.threads(self.row).chunk_by(|a, b| a.rule == b.rule) {
            let at = confirmers.binary_search_by_key(&own[0].rule, |confirmer| confirmer.rule);
            match at.ok().filter(|at| confirmers[*at].covers(back(own[0].start))) {
                Some(at) => confirmers[at].run(search, end, false)?,
                None => hold = own.iter().map(|it| back(it.hold(program))).fold(hold, usize::min),
            }
        }
        let covered = |confirmer: &Confirmer| {
            if confirmer.is_idle() { confirmer.offset() + 1 } else { usize::MAX }
        };
        *reach = confirmers.iter().map(covered).max().unwrap_or(0);
        let starts = confirmers.iter().filter_map(|confirmer| confirmer.earliest_finding(program));
        Ok(starts.fold(hold, usize::min))
    }
}

impl Confirmers {
    fn position(&self, rule: u32) -> Result<usize, usize> {
        self.all.binary_search_by_key(&rule, |confirmer| confirmer.rule)
    }

    fn of(&mut self, rule: u32) -> &mut Confirmer {
        let at = self.position(rule).unwrap_or_else(|at| {
            self.all.insert(at, Confirmer::new(rule));
            at
        });
        &mut self.all[at]
    }

    /// Searches a rule over the starts in `from..until`, before which it has no unseen match.
    #[inline(never)]
    fn wake(&mut self, search: &mut Search, rule: u32, from: usize, until: usize) -> Result<()> {
        self.reach = usize::MAX;
        let confirmer = self.of(rule);
        confirmer.run(search, 0, false)?;
        confirmer.skip_to(search, from);
        confirmer.run(search, until, false)
    }

    /// Searches the starts before `until` whose factor could end where `read` does. Returns the
    /// stretch that it has looked at.
    fn wake_by_factor(
        &mut self,
        search: &mut Search,
        index: u32,
        read: Range<usize>,
        until: usize,
    ) -> Result<Option<Range<usize>>> {
        let (alphabet, rule) = (&search.program.alphabet, &search.program.rules[index as usize]);
        let searched_to = self.position(index).map_or(0, |at| self.all[at].offset());
        if searched_to >= until {
            return Ok(None);
        }
        let unsearched = read.start.max(searched_to)..read.end;
        let is_contained = |class| rule.contains[usize::from(class)];
        let from = search.text.back_visible(alphabet, unsearched, rule.factor_reach, is_contained);
        if from >= until {
            return Ok(None);
        }
        self.wake(search, index, from, until)?;
        Ok(Some(from..self.of(index).read_to()))
    }
}
