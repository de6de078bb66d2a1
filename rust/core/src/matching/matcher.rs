//! One stream's progress through the tables and its rules' exact searches.

use super::confirm::{Confirmer, Search};
use super::dfa::{Ages, Dfa, Row, UNKNOWN};
use super::lanes::Lanes;
use super::program::{Cache, Program};
use super::successor::Mode;
use super::text::Text;
use super::walk::{Wake, Walk};
use super::{Finding, Role};
use crate::policy::ChannelKind;
use crate::reason::Result;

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
        Self { kind, row: UNKNOWN, generation: 0, ages, scanned: 0, confirmers }
    }

    /// Reads the new text and adds the findings that have settled, in no order. Returns the offset
    /// before which no further finding of a rule that holds text back can start.
    #[inline]
    pub fn advance(
        &mut self,
        program: &Program,
        text: Text,
        findings: &mut Vec<Finding>,
    ) -> Result<usize> {
        let Cache { stream, scouts, lanes, exact } = &mut *program.cache();
        let search = &mut Search { program, memory: exact, text, findings };
        if self.generation != stream.generation || text.end() - self.scanned >= MIN_BULK_BYTES {
            self.catch_up(stream, scouts, lanes, search)?;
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
        (self.row, self.scanned) = (walk.row, walk.at);
        (self.generation, self.ages) = (stream.generation, stream.ages(self.row));
        if self.confirmers.reach <= self.oldest_possible_start() {
            return Ok(text.back(&program.alphabet, self.scanned, self.ages.hold.into()));
        }
        self.hold_with_confirmers(stream, search)
    }

    /// Starts the stream table afresh, at the earliest place where a thread of its may have begun:
    /// in the tail of bulk text, which scouts read, or else at its oldest thread's start.
    #[inline(never)]
    fn catch_up(
        &mut self,
        stream: &mut Dfa,
        scouts: &mut Dfa,
        lanes: &mut Lanes,
        search: &mut Search,
    ) -> Result<()> {
        let (program, text) = (search.program, search.text);
        let mut start = text.back(&program.alphabet, self.scanned, self.ages.oldest.into());
        if text.end() - self.scanned >= MIN_BULK_BYTES {
            self.scout(scouts, lanes, search, start)?;
            start = text.back_visible(&program.alphabet, start..text.end(), program.scout_reach);
        }
        let mode = Mode::Stream(program.same_rules_as[self.kind as usize]);
        (self.row, self.scanned) = (Walk::new(program, stream, mode, text, start).row, start);
        Ok(())
    }

    /// Wakes each rule whose scout occurs from `start` on. Returns the scout table's last state.
    fn scout(
        &mut self,
        scouts: &mut Dfa,
        lanes: &mut Lanes,
        search: &mut Search,
        start: usize,
    ) -> Result<Row> {
        let mode = Mode::Scout(search.program.same_rules_as[self.kind as usize]);
        let mut walk = Walk::new(search.program, scouts, mode, search.text, start);
        walk.run_in_lanes(lanes, &mut |Wake { rule, at, .. }| {
            self.confirmers.wake_scouted(search, rule, start..at)
        })?;
        Ok(walk.row)
    }

    /// Reads the new text and adds the findings as they stand if the text ends there.
    pub fn finish(
        &mut self,
        program: &Program,
        text: Text,
        findings: &mut Vec<Finding>,
    ) -> Result<()> {
        let Cache { scouts, lanes, exact, .. } = &mut *program.cache();
        let search = &mut Search { program, memory: exact, text, findings };
        let start = text.back(&program.alphabet, self.scanned, self.ages.oldest.into());
        let row = self.scout(scouts, lanes, search, start)?;
        for rule in scouts.rules_matching_at_end(program, row) {
            self.confirmers.wake_scouted(search, rule, start..text.end())?;
        }
        self.confirmers.all.iter_mut().try_for_each(|confirmer| confirmer.run(search, 0, true))
    }

    /// Adds what `finish` would, but leaves the stream open. The work counts as rescanning.
    pub fn preview_finish(
        &mut self,
        program: &Program,
        text: Text,
        findings: &mut Vec<Finding>,
    ) -> Result<()> {
        let mut preview = self.clone();
        preview.finish(program, text, findings)?;
        for previewed in &preview.confirmers.all {
            self.confirmers.of(previewed.rule).steps = previewed.steps;
        }
        Ok(())
    }

    /// Searches a whole text for the chosen rules with exact searches alone.
    pub fn confirm_only(
        program: &Program,
        text: Text,
        chosen: impl Fn(&Role) -> bool,
        findings: &mut Vec<Finding>,
    ) -> Result<()> {
        let search = &mut Search { program, memory: &mut program.cache().exact, text, findings };
        let mut rules = (0..).zip(&program.rules).filter(|(_, rule)| chosen(&rule.role));
        rules.try_for_each(|(index, _)| Confirmer::new(index).run(search, text.end(), true))
    }

    /// The offset before which the text is not needed again.
    pub fn retain_from(&self, program: &Program) -> usize {
        let oldest = self.oldest_possible_start();
        self.pinned_from()
            .map_or(oldest, |pinned| pinned.min(oldest))
            .saturating_sub(program.context_bytes)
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
    fn of(&mut self, rule: u32) -> &mut Confirmer {
        let at = self.all.partition_point(|confirmer| confirmer.rule < rule);
        if self.all.get(at).is_none_or(|confirmer| confirmer.rule != rule) {
            self.all.insert(at, Confirmer::new(rule));
        }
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

    /// The rule's scout ends with `scouted`.
    fn wake_scouted(
        &mut self,
        search: &mut Search,
        rule: u32,
        scouted: std::ops::Range<usize>,
    ) -> Result<()> {
        let (until, searched_to) = (scouted.end, self.of(rule).offset());
        if searched_to >= until {
            return Ok(());
        }
        let reach = search.program.rules[rule as usize].scout_reach;
        let from = search.text.back_visible(
            &search.program.alphabet,
            scouted.start.max(searched_to)..until,
            reach,
        );
        self.wake(search, rule, from, until)
    }
}
