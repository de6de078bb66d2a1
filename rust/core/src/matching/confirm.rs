//! One rule's exact search, run only where a table wakes it.

use std::borrow::Cow;

use super::automata::{
    AnchoredDfa, Dfa, Goal, Match, Moves, NO_AGE, Probe, Reached, Symbol, Thread, UNSET,
};
use super::compile::{Alphabet, CompiledRule, Context, EDGE, Program};
use super::sweep::sweep;
use super::text::{Position, Text};
use crate::fold::{fold, is_invisible};
use crate::reason::{Reason, Result, require};

/// A rule may read its input this many times over, or twice its longest match if that is more.
const RESCAN_MULTIPLE: usize = 64;
const RESCAN_ALLOWANCE: usize = 1 << 20;

/// Trying start after start is quadratic in this length, so longer matches go thread by thread.
const MAX_PROBE: usize = 128;
/// Unless no earlier probe has gone far over the same text.
const MAX_FIRST_PROBE: usize = 4096;
/// Over fewer bytes, trying each start of a rule without context costs less than a sweep.
const MIN_SWEPT: usize = 24;

/// A rule's match, as byte offsets into the original text.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Finding {
    pub start: usize,
    pub end: usize,
    /// The rule's position in its policy.
    pub rule: usize,
}

impl Finding {
    /// The same, in a text that has so many bytes more before it.
    pub(crate) fn moved_by(self, bytes: usize) -> Self {
        Self { start: self.start + bytes, end: self.end + bytes, ..self }
    }
}

/// What the exact searches of all streams share.
#[derive(Default)]
pub(super) struct Memory {
    pub relaxed: Dfa,
    pub anchored: AnchoredDfa,
    moves: Moves,
    matches: Vec<Reached>,
}

impl Memory {
    pub fn new(cache_bytes: usize) -> Self {
        let (relaxed, anchored) = (Dfa::new(cache_bytes / 2), AnchoredDfa::new(cache_bytes / 2));
        Self { relaxed, anchored, ..Self::default() }
    }
}

/// What a search needs besides its own state.
pub(super) struct Search<'a> {
    pub program: &'a Program,
    pub memory: &'a mut Memory,
    pub text: Text<'a>,
    pub found: &'a mut Vec<Finding>,
    /// The text before this offset may have been released.
    pub promised: usize,
}

/// Everything that starts before `position` is reported, discarded, or among `threads` and `best`.
#[derive(Clone, Default)]
pub(super) struct Confirmer {
    pub rule: u32,
    position: Position,
    context: Context,
    threads: Vec<Thread>,
    /// The best match so far; it stands once no thread of higher priority is left.
    best: Option<Match>,
    /// Whether `best` is known to have no shorter rival.
    is_shortest: bool,
    /// A sweep has read this far, and has left the starts before it for the exact search.
    swept_to: usize,
    /// How far ahead of `position` a probe has looked, as an offset.
    probed_to: usize,
    pub steps: usize,
}

impl Confirmer {
    pub fn new(rule: u32) -> Self {
        Self { rule, ..Self::default() }
    }

    pub fn is_idle(&self) -> bool {
        self.threads.is_empty()
    }

    pub fn offset(&self) -> usize {
        self.position.offset()
    }

    /// It has seen no character that starts after this offset.
    pub fn read_to(&self) -> usize {
        self.offset().max(self.probed_to).max(self.swept_to)
    }

    /// Whether this search, and not a table, knows about a match that starts at `offset`.
    pub fn covers(&self, offset: usize) -> bool {
        self.position > Position::at(offset) || !self.is_idle()
    }

    /// The earliest offset at which a match in progress starts.
    pub fn earliest_match(&self) -> Option<usize> {
        self.threads.first().map(|oldest| oldest.start.offset())
    }

    /// The earliest offset at which a finding that holds text back may still start.
    pub fn earliest_finding(&self, program: &Program) -> Option<usize> {
        let rule = &program.rules[self.rule as usize];
        let live = self.threads.iter().chain(self.best.as_ref().map(|best| &best.thread));
        let earliest = live.map(|thread| thread.finding_start(rule)).min();
        earliest.filter(|start| *start != UNSET && rule.role.holds).map(Position::offset)
    }

    /// Skips to `offset`, before which the tables saw nothing of interest.
    pub fn skip_to(&mut self, search: &Search, offset: usize) {
        if !self.covers(offset) {
            self.restart(search, Position::at(offset));
        }
    }

    /// The same rule with nothing in progress, and the work that it has done so far.
    pub fn emptied(&self) -> Self {
        Self { steps: self.steps, ..Self::new(self.rule) }
    }

    fn restart(&mut self, search: &Search, position: Position) {
        self.position = position;
        self.context = search.text.context(&search.program.alphabet, position);
    }

    /// Searches at least up to `until`, and on until no thread is left or the text runs out.
    pub fn run(&mut self, search: &mut Search, until: usize, text_ends: bool) -> Result<()> {
        let (program, text) = (search.program, search.text);
        let rule = &program.rules[self.rule as usize];
        let mut until = Position::at(until).max(self.rewind(search));
        loop {
            if self.is_idle() {
                if let Some(best) = self.best.take() {
                    self.check_rescanning(rule)?;
                    // No thread was started after the match, so that stretch is searched again.
                    until = until.max(self.position);
                    self.probed_to = self.read_to();
                    let resume =
                        settle(search, self.rule, best, std::mem::take(&mut self.is_shortest))?;
                    self.restart(search, resume);
                }
                self.pass_dead_starts(search, until.offset())?;
                if self.position >= until {
                    return Ok(());
                }
            }
            let (class, end) = match text.symbol(&program.alphabet, self.position) {
                Some(symbol) => symbol,
                None if text_ends && !self.is_idle() => (EDGE, self.position),
                None => return Ok(()),
            };
            let entry = rule.entry_on(class).filter(|_| self.best.is_none());
            if !self.is_idle() || entry.is_some() && !self.decide_start(search, text_ends) {
                let symbol = Symbol { context: self.context, class, start: self.position, end };
                let best = search.memory.moves.step(program, &mut self.threads, entry, symbol);
                self.best = best.or(self.best);
                self.steps += 1;
                debug_assert!(self.threads.is_sorted_by_key(|thread| thread.start));
            }
            self.context = self.context.after(&program.alphabet, class);
            self.position = end;
        }
    }

    /// With much new text, young threads are dropped and their starts searched again, by table.
    /// Otherwise a rule that is never without a thread would never get back to one. Returns the
    /// position that the search must then reach.
    fn rewind(&mut self, search: &Search) -> Position {
        let (reached, offset) = (self.position, self.offset());
        if let Some(&Thread { start, .. }) = self.threads.first()
            && self.best.is_none()
            && offset - start.offset() <= MAX_PROBE
            && search.text.end() - offset >= 2 * MAX_PROBE
        {
            self.threads.clear();
            self.restart(search, start);
            self.swept_to = 0;
            return reached;
        }
        Position::default()
    }

    #[inline]
    fn pass_dead_starts(&mut self, search: &mut Search, until: usize) -> Result<()> {
        let (program, text, from) = (search.program, search.text, self.offset());
        // A rule without context has few starts before its factor, and few states.
        let is_costly =
            program.rules[self.rule as usize].takes_context || from + MIN_SWEPT <= until;
        if !is_costly {
            self.swept_to = self.swept_to.max(until);
        } else if (self.swept_to..until).contains(&from) && self.position == Position::at(from) {
            let doubtful =
                sweep(program, &mut search.memory.relaxed, text, self.rule, from..until)?;
            self.restart(search, Position::at(doubtful.start));
            self.swept_to = doubtful.end;
        }
        let until = until.min(self.swept_to);
        let Some(bytes) = text.bytes_around(self.position, until) else { return Ok(()) };
        let passed = search.memory.anchored.dead_starts(program, self.rule, bytes);
        if passed > 0 {
            self.position = self.position.plus_bytes(passed);
            let last = program.alphabet.class(bytes[passed].into());
            self.context = self.context.after(&program.alphabet, last);
        }
        Ok(())
    }

    /// Finds by table the best match at this position, or that there is none. False if it cannot.
    #[inline]
    fn decide_start(&mut self, search: &mut Search, text_ends: bool) -> bool {
        let Search { program, text, memory: Memory { anchored, matches, .. }, .. } = search;
        let is_first = self.probed_to < self.offset() + MAX_PROBE;
        let Self { rule, context, position: start, .. } = *self;
        let max_symbols = if is_first { MAX_FIRST_PROBE } else { MAX_PROBE };
        let probe =
            Probe { text: *text, rule, goal: Goal::Best, context, start, max_symbols, text_ends };
        let Some(last_read) = probe.run(program, anchored, matches) else { return false };
        self.probed_to = self.probed_to.max(last_read);
        self.best = matches.last().map(|best| probe.locate(program, best));
        self.is_shortest = matches!(&matches[..], [only] if only.ends_before_last_symbol());
        true
    }

    fn check_rescanning(&self, rule: &CompiledRule) -> Result<()> {
        let multiple =
            rule.max_len.map_or(RESCAN_MULTIPLE, |length| RESCAN_MULTIPLE.max(2 * length));
        let allowed = multiple.saturating_mul(self.offset()).saturating_add(RESCAN_ALLOWANCE);
        require(self.steps <= allowed, Reason::TooLarge)
    }
}

/// Reports a match unless its rule's filter turns it down. Returns where the search resumes.
fn settle(search: &mut Search, index: u32, best: Match, is_shortest: bool) -> Result<Position> {
    let (text, rule) = (search.text, &search.program.rules[index as usize]);
    let filter = &rule.role.filter;
    let valid = match !filter.validates() || is_valid(text, &search.program.alphabet, rule, &best) {
        true => Some(best),
        false if is_shortest => None,
        false => longest_valid_shorter(search, index, best)?,
    };
    let Some(found) = valid else {
        return Ok(text.forward(&search.program.alphabet, best.thread.start, 1));
    };
    let value = value_of(text, &found);
    debug_assert!(!value.is_empty() && found.value().1 > best.thread.start, "the search moves on");
    let whole = || whole_match(text, &search.program.alphabet, rule, &found);
    if !filter.discards(text.slice(value.clone()), whole) {
        debug_assert!(!rule.role.holds || value.start >= search.promised, "a hold point was late");
        search.found.push(Finding { start: value.start, end: value.end, rule: rule.role.rule });
    }
    Ok(found.value().1)
}

fn is_valid(text: Text, alphabet: &Alphabet, rule: &CompiledRule, found: &Match) -> bool {
    let value = fold(text.slice(value_of(text, found)));
    rule.role.filter.is_valid(&value, || whole_match(text, alphabet, rule, found))
}

/// Among the other matches at the same start that end earlier, the longest that is valid.
fn longest_valid_shorter(search: &mut Search, rule: u32, longer: Match) -> Result<Option<Match>> {
    let Search { program, text, memory, .. } = search;
    let start = longer.thread.start;
    let context = text.context(&program.alphabet, start);
    let text = text.up_to(text.round_up(longer.end));
    // Only a flood of invisible characters makes a bounded match longer than an age can count.
    let max_symbols = usize::from(NO_AGE) - 1;
    require(text.end() - start.offset() < max_symbols, Reason::TooLarge)?;
    let probe =
        Probe { text, rule, goal: Goal::All, context, start, max_symbols, text_ends: false };
    probe.run(program, &mut memory.anchored, &mut memory.matches);
    let mut matches = memory.matches.iter().rev().map(|reached| probe.locate(program, reached));
    Ok(matches.find(|found| {
        found.end < longer.end
            && is_valid(text, &program.alphabet, &program.rules[rule as usize], found)
    }))
}

/// A match, folded, with the optional context that the automaton leaves out.
fn whole_match<'a>(
    text: Text<'a>,
    alphabet: &Alphabet,
    rule: &CompiledRule,
    found: &Match,
) -> Cow<'a, str> {
    let start = rule.lead_in.iter().rfold(found.thread.start.offset(), |start, &(set, max)| {
        let before = text.before(start).chars().rev().take(max as usize);
        let is_context = |c: &char| alphabet.contains(set, alphabet.class(*c)) || is_invisible(*c);
        let context = before.take_while(is_context);
        start - context.map(char::len_utf8).sum::<usize>()
    });
    fold(text.slice(start..text.round_up(found.end)))
}

/// A match's finding, without invisible characters at its ends unless they are all there is.
fn value_of(text: Text, found: &Match) -> std::ops::Range<usize> {
    let (start, end) = found.value();
    let range = start.offset()..text.round_up(end);
    let value = text.slice(range.clone());
    let from_first = value.trim_start_matches(is_invisible);
    let start = range.end - from_first.len();
    match from_first.trim_end_matches(is_invisible).len() {
        0 => range,
        length => start..start + length,
    }
}
