//! One stream's progress through the tables and its rules' exact searches.

use std::ops::Range;

use super::confirm::{Confirmer, Search};
use super::dfa::{Ages, Dfa, Row, UNKNOWN};
use super::engine::{Cache, Engine};
use super::successor::Mode;
use super::text::Text;
use super::walk::{Bulk, Wake, Walk, walk_ascii};
use super::{Finding, Role};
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
    generation: u64,
    ages: Ages,
    scanned: usize,
    /// The text from here to `scanned` is known to be ASCII, so its symbols are its bytes.
    ascii_from: usize,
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
        let (ages, confirmers) = Default::default();
        Self { kind, row: UNKNOWN, generation: 0, ages, scanned: 0, ascii_from: 0, confirmers }
    }

    /// Reads the new text and adds the findings that have settled, in no order. Returns the offset
    /// before which no further finding of a rule that holds text back can start.
    #[inline(always)]
    pub fn advance(
        &mut self,
        engine: &Engine,
        text: Text,
        findings: &mut Vec<Finding>,
    ) -> Result<usize> {
        let delta = text.from(self.scanned);
        match self.advance_if_clean(engine, delta) {
            Some(held) => Ok(self.hold_point(engine, text, held)),
            None => self.advance_slowly(engine, text, findings),
        }
    }

    #[inline(never)]
    fn advance_slowly(
        &mut self,
        engine: &Engine,
        text: Text,
        findings: &mut Vec<Finding>,
    ) -> Result<usize> {
        let program = &engine.program;
        let Cache { stream, scouts, bulk, exact } = &mut *engine.cache();
        let search = &mut Search { program, memory: exact, text, findings };
        if self.generation != stream.generation || text.end() - self.scanned >= MIN_BULK_BYTES {
            self.catch_up(stream, scouts, bulk, search)?;
        }
        let mut walk = Walk { program, dfa: stream, text, row: self.row, at: self.scanned };
        walk.run(&mut |wake| {
            self.confirmers.wake(
                search,
                wake.rule,
                text.back(&program.alphabet, wake.at, wake.age),
                wake.at,
            )
        })?;
        (self.row, self.scanned, self.ascii_from) = (walk.row, walk.at, walk.at);
        (self.generation, self.ages) = (stream.generation, stream.ages(self.row));
        if self.confirmers.reach <= self.oldest_possible_start() {
            return Ok(text.back(&program.alphabet, self.scanned, self.ages.hold.into()));
        }
        self.hold_with_confirmers(stream, search)
    }

    /// The short cut for a small delta that the table knows and that wakes nothing. Reads it, as
    /// `advance` would, and returns how many symbols are held; or changes nothing.
    #[inline(always)]
    pub fn advance_if_clean(&mut self, engine: &Engine, delta: &str) -> Option<usize> {
        if self.confirmers.reach > self.oldest_possible_start() || delta.len() >= MIN_BULK_BYTES {
            return None;
        }
        let stream = &engine.cache().stream;
        let mut row = (self.generation == stream.generation).then_some(self.row)?;
        let taken;
        (row, taken) = walk_ascii(stream.table(), row, delta.as_bytes());
        if taken < delta.len() {
            for c in delta[taken..].chars() {
                row = Some(stream.next(row, engine.program.alphabet.column(c)))
                    .filter(|next| *next != UNKNOWN)?;
            }
            self.ascii_from = self.scanned + delta.len();
        }
        (self.row, self.ages) = (row, stream.ages(row));
        self.scanned += delta.len();
        Some(self.ages.hold.into())
    }

    /// Starts the stream table afresh, at the earliest place where a thread of its may have begun:
    /// in the tail of bulk text, which scouts read, or else at its oldest thread's start.
    #[inline(never)]
    fn catch_up(
        &mut self,
        stream: &mut Dfa,
        scouts: &mut Dfa,
        bulk: &mut Bulk,
        search: &mut Search,
    ) -> Result<()> {
        let (program, text) = (search.program, search.text);
        let mut start = text.back(&program.alphabet, self.scanned, self.ages.oldest.into());
        if text.end() - self.scanned >= MIN_BULK_BYTES {
            self.scout(scouts, bulk, search, start)?;
            let scouted = start..text.end();
            start =
                text.back_visible(&program.alphabet, scouted.clone(), program.tail_chars, |_| true);
            let applies =
                |rule: &&u32| program.rules[**rule as usize].role.channels.contains(self.kind);
            for &rule in program.far_reaching.iter().filter(applies) {
                self.confirmers.wake_scouted(search, rule, scouted.clone(), start)?;
            }
        }
        let mode = Mode::Stream(program.same_rules_as[self.kind as usize]);
        (self.row, self.scanned) = (Walk::new(program, stream, mode, text, start).row, start);
        Ok(())
    }

    /// Wakes each rule whose scout occurs from `start` on. Returns the scout table's last state.
    fn scout(
        &mut self,
        scouts: &mut Dfa,
        bulk: &mut Bulk,
        search: &mut Search,
        start: usize,
    ) -> Result<Row> {
        let mode = Mode::Scout(search.program.same_rules_as[self.kind as usize]);
        let mut walk = Walk::new(search.program, scouts, mode, search.text, start);
        walk.run_in_bulk(bulk, &mut |Wake { rule, at, .. }| {
            self.confirmers.wake_scouted(search, rule, start..at, at)
        })?;
        Ok(walk.row)
    }

    /// Reads the new text and adds the findings as they stand if the text ends there.
    pub fn finish(
        &mut self,
        engine: &Engine,
        text: Text,
        findings: &mut Vec<Finding>,
    ) -> Result<()> {
        let program = &engine.program;
        let Cache { scouts, bulk, exact, .. } = &mut *engine.cache();
        let search = &mut Search { program, memory: exact, text, findings };
        let start = text.back(&program.alphabet, self.scanned, self.ages.oldest.into());
        let row = self.scout(scouts, bulk, search, start)?;
        for rule in scouts.rules_matching_at_end(program, row) {
            self.confirmers.wake_scouted(search, rule, start..text.end(), text.end())?;
        }
        self.confirmers.all.iter_mut().try_for_each(|confirmer| confirmer.run(search, 0, true))
    }

    /// Adds what `finish` would, but leaves the stream open. The work counts as rescanning.
    pub fn preview_finish(
        &mut self,
        engine: &Engine,
        text: Text,
        findings: &mut Vec<Finding>,
    ) -> Result<()> {
        let mut preview = self.clone();
        preview.finish(engine, text, findings)?;
        for previewed in &preview.confirmers.all {
            self.confirmers.of(previewed.rule).steps = previewed.steps;
        }
        Ok(())
    }

    /// Searches a whole text for the chosen rules with exact searches alone.
    pub fn confirm_only(
        engine: &Engine,
        text: Text,
        chosen: impl Fn(&Role) -> bool,
        findings: &mut Vec<Finding>,
    ) -> Result<()> {
        let program = &engine.program;
        let search = &mut Search { program, memory: &mut engine.cache().exact, text, findings };
        let mut rules = (0..).zip(&program.rules).filter(|(_, rule)| chosen(&rule.role));
        rules.try_for_each(|(index, _)| Confirmer::new(index).run(search, text.end(), true))
    }

    /// Where the held `symbols` start, after `advance_if_clean`.
    #[inline]
    pub fn hold_point(&self, engine: &Engine, text: Text, symbols: usize) -> usize {
        match self.ascii_from + symbols <= self.scanned {
            true => self.scanned - symbols,
            false => text.back(&engine.program.alphabet, self.scanned, symbols),
        }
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
        let any_busy = self.confirmers.reach == usize::MAX;
        any_busy
            .then(|| self.confirmers.all.iter().filter_map(Confirmer::earliest_match).min())
            .flatten()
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
            let found = confirmers.binary_search_by_key(&own[0].rule, |confirmer| confirmer.rule);
            match found
                .ok()
                .map(|at| &mut confirmers[at])
                .filter(|confirmer| confirmer.covers(back(own[0].start)))
            {
                Some(confirmer) => confirmer.run(search, end, false)?,
                None => {
                    hold =
                        own.iter().map(|thread| back(thread.hold(program))).fold(hold, usize::min)
                }
            }
        }
        let covered = |confirmer: &Confirmer| {
            if confirmer.is_idle() { confirmer.offset() + 1 } else { usize::MAX }
        };
        *reach = confirmers.iter().map(covered).max().unwrap_or(0);
        Ok(confirmers
            .iter()
            .filter_map(|confirmer| confirmer.earliest_finding(program))
            .fold(hold, usize::min))
    }
}

impl Confirmers {
    fn position(&self, rule: u32) -> std::result::Result<usize, usize> {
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

    /// Searches the starts before `until` whose scout could end with `scouted`.
    fn wake_scouted(
        &mut self,
        search: &mut Search,
        index: u32,
        scouted: Range<usize>,
        until: usize,
    ) -> Result<()> {
        let rule = &search.program.rules[index as usize];
        let searched_to = self.position(index).map_or(0, |at| self.all[at].offset());
        if searched_to >= until {
            return Ok(());
        }
        let unsearched = scouted.start.max(searched_to)..scouted.end;
        let is_contained = |class| rule.contains[usize::from(class)];
        let from = search.text.back_visible(
            &search.program.alphabet,
            unsearched,
            rule.scout_reach,
            is_contained,
        );
        if from < until { self.wake(search, index, from, until) } else { Ok(()) }
    }
}
