//! One stream's progress through both stages.

use super::Finding;
use super::alphabet::COLUMNS;
use super::confirm::{Confirmer, Search};
use super::dfa::{Dfa, Row, Summary, UNKNOWN, Wake};
use super::lanes::{Lanes, MIN_BLOCK};
use super::program::{Cache, Program};
use super::step::Context;
use super::text::{Position, Text};
use crate::policy::ChannelKind;
use crate::reason::Result;

/// The caller keeps the text, from `retain_from` on, and shows it again as it grows.
#[derive(Clone)]
pub(crate) struct Matcher {
    kind: ChannelKind,
    /// The first stage's state after `scanned`; it means something in one `generation` only.
    row: Row,
    generation: u64,
    summary: Summary,
    scanned: usize,
    /// One for each rule that was ever woken, by rule.
    confirmers: Vec<Confirmer>,
    /// No confirmer covers an offset from here on.
    confirmed_to: usize,
}

impl Matcher {
    pub fn new(kind: ChannelKind) -> Self {
        Self {
            kind,
            row: UNKNOWN,
            generation: 0,
            summary: Summary::default(),
            scanned: 0,
            confirmers: Vec::new(),
            confirmed_to: 0,
        }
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
        let Cache { dfa, scratch, lanes } = &mut *program.cache();
        let search = &mut Search { program, scratch, text, findings };
        self.scan(dfa, lanes, search)?;
        if self.confirmed_to <= self.oldest_possible_start() {
            return Ok(text.back(&program.alphabet, self.scanned, self.summary.hold.into()));
        }
        self.hold_with_confirmers(dfa, search)
    }

    /// Reads the new text and adds the findings as they stand if the text ends there.
    pub fn finish(
        &mut self,
        program: &Program,
        text: Text,
        findings: &mut Vec<Finding>,
    ) -> Result<()> {
        let Cache { dfa, scratch, lanes } = &mut *program.cache();
        let search = &mut Search { program, scratch, text, findings };
        self.scan(dfa, lanes, search)?;
        if self.summary.matches_at_end {
            for own in dfa.threads(self.row).chunk_by(|a, b| a.rule == b.rule) {
                self.wake(search, Wake { rule: own[0].rule, age: own[0].age })?;
            }
        }
        self.confirmers.iter_mut().try_for_each(|confirmer| confirmer.run(search, 0, true))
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
        for previewed in &preview.confirmers {
            self.confirmer(previewed.rule).steps = previewed.steps;
        }
        Ok(())
    }

    /// Searches a whole text for the chosen rules with the second stage alone.
    pub fn confirm_only(
        program: &Program,
        text: Text,
        chosen: impl Fn(&super::Role) -> bool,
        findings: &mut Vec<Finding>,
    ) -> Result<()> {
        let search = &mut Search { program, scratch: &mut program.cache().scratch, text, findings };
        let mut rules = (0..).zip(&program.rules).filter(|(_, rule)| chosen(&rule.role));
        rules.try_for_each(|(index, _)| Confirmer::new(index).run(search, text.end(), true))
    }

    /// The offset before which the text is not needed again.
    pub fn retain_from(&self, program: &Program) -> usize {
        let confirming = self.confirmers.iter().filter_map(Confirmer::earliest_match);
        confirming
            .fold(self.oldest_possible_start(), usize::min)
            .saturating_sub(program.context_bytes)
    }

    /// The start of the oldest long match in progress, which pins the text even if none is held.
    #[inline]
    pub fn pinned_from(&self) -> Option<usize> {
        let any_busy = self.confirmed_to == usize::MAX;
        any_busy
            .then(|| self.confirmers.iter().filter_map(Confirmer::earliest_match).min())
            .flatten()
    }

    #[inline]
    fn oldest_possible_start(&self) -> usize {
        self.scanned.saturating_sub(4 * usize::from(self.summary.age))
    }

    #[inline]
    fn scan(&mut self, dfa: &mut Dfa, lanes: &mut Lanes, search: &mut Search) -> Result<()> {
        if self.generation != dfa.generation {
            self.rewind(dfa, search);
        }
        let end = search.text.end();
        while end - self.scanned >= MIN_BLOCK {
            self.scan_block(dfa, lanes, search)?;
        }
        while self.scanned < end {
            self.walk_ascii(dfa.table(), search.text.from(self.scanned).as_bytes());
            if self.scanned < end {
                self.step_char(dfa, search)?;
            }
        }
        self.generation = dfa.generation;
        self.summary = dfa.summary(self.row);
        Ok(())
    }

    /// Goes back to the oldest thread's start, to rebuild the state in a table that lacks it.
    #[cold]
    fn rewind(&mut self, dfa: &mut Dfa, search: &Search) {
        let alphabet = &search.program.alphabet;
        self.scanned = search.text.back(alphabet, self.scanned, self.summary.age.into());
        let context = search.text.context(alphabet, Position::at(self.scanned));
        self.row = dfa.blank(search.program, self.kind, context);
    }

    /// Follows known transitions over ASCII.
    #[inline]
    fn walk_ascii(&mut self, table: &[Row], bytes: &[u8]) {
        let mut row = self.row;
        let mut taken = 0;
        for byte in bytes.iter().take_while(|byte| byte.is_ascii()) {
            match table[row as usize * COLUMNS + *byte as usize] {
                UNKNOWN => break,
                next => row = next,
            }
            taken += 1;
        }
        self.row = row;
        self.scanned += taken;
    }

    /// Takes one character, whatever it is and whatever it wakes.
    #[inline]
    fn step_char(&mut self, dfa: &mut Dfa, search: &mut Search) -> Result<()> {
        let Some(c) = search.text.from(self.scanned).chars().next() else { return Ok(()) };
        let alphabet = &search.program.alphabet;
        self.scanned += c.len_utf8();
        match dfa.table()
            [self.row as usize * COLUMNS + alphabet.info(alphabet.class(c)).column as usize]
        {
            UNKNOWN => self.step_slowly(dfa, search, c),
            next => {
                self.row = next;
                Ok(())
            }
        }
    }

    #[inline(never)]
    fn step_slowly(&mut self, dfa: &mut Dfa, search: &mut Search, c: char) -> Result<()> {
        let program = search.program;
        let mut wakes = Vec::new();
        for class in program.alphabet.symbols(c) {
            wakes.iter_mut().for_each(|earlier: &mut Wake| earlier.age += 1);
            self.row = dfa.step(program, search.scratch, self.row, class, &mut wakes);
        }
        wakes.into_iter().try_for_each(|wake| self.wake(search, wake))
    }

    fn scan_block(&mut self, dfa: &mut Dfa, lanes: &mut Lanes, search: &mut Search) -> Result<()> {
        let (program, start) = (search.program, self.scanned);
        let alphabet = &program.alphabet;
        let text = search.text.from(start);
        let generation = dfa.generation;
        // Building the guess must not roll the table over while `self.row` points into it.
        let after_space = Context::default().after(alphabet, alphabet.class(' '));
        let guess = dfa.known_blank(program, self.kind, after_space).unwrap_or(self.row);
        let length = lanes.speculate(dfa, alphabet, guess, text);
        loop {
            self.step_char(dfa, search)?;
            let at = self.scanned - start;
            if at >= length {
                return Ok(());
            }
            if let Some((mut reached, row)) =
                lanes.skip(at, self.row).filter(|_| generation == dfa.generation)
            {
                while !text.is_char_boundary(reached) {
                    reached += 1;
                }
                (self.scanned, self.row) = (start + reached, row);
                if reached >= length {
                    return Ok(());
                }
            }
        }
    }

    fn confirmer(&mut self, rule: u32) -> &mut Confirmer {
        let at = self.confirmers.partition_point(|confirmer| confirmer.rule < rule);
        if self.confirmers.get(at).is_none_or(|confirmer| confirmer.rule != rule) {
            self.confirmers.insert(at, Confirmer::new(rule));
        }
        &mut self.confirmers[at]
    }

    /// Runs a rule over the threads that the first stage has just given up.
    fn wake(&mut self, search: &mut Search, wake: Wake) -> Result<()> {
        let until = self.scanned;
        let from = search.text.back(&search.program.alphabet, until, wake.age.into());
        self.confirmed_to = usize::MAX;
        let confirmer = self.confirmer(wake.rule);
        confirmer.run(search, 0, false)?;
        confirmer.skip_to(search, from);
        confirmer.run(search, until, false)
    }

    /// The hold point while the first stage may have threads that a confirmer knows better.
    #[inline(never)]
    fn hold_with_confirmers(&mut self, dfa: &Dfa, search: &mut Search) -> Result<usize> {
        let (program, text, end) = (search.program, search.text, self.scanned);
        let back = |symbols: u8| text.back(&program.alphabet, end, symbols.into());
        self.confirmers.iter_mut().try_for_each(|confirmer| confirmer.run(search, 0, false))?;
        let mut hold = end;
        for own in dfa.threads(self.row).chunk_by(|a, b| a.rule == b.rule) {
            let found =
                self.confirmers.binary_search_by_key(&own[0].rule, |confirmer| confirmer.rule);
            match found
                .ok()
                .map(|at| &mut self.confirmers[at])
                .filter(|c| c.covers(back(own[0].age)))
            {
                Some(confirmer) => confirmer.run(search, end, false)?,
                None => {
                    hold =
                        own.iter().map(|thread| back(thread.hold(program))).fold(hold, usize::min)
                }
            }
        }
        self.confirmed_to = 0;
        for confirmer in &self.confirmers {
            hold = confirmer.earliest_finding(program).map_or(hold, |start| start.min(hold));
            let covered = if confirmer.is_idle() { confirmer.offset() + 1 } else { usize::MAX };
            self.confirmed_to = self.confirmed_to.max(covered);
        }
        Ok(hold)
    }
}
