//! The regions of a whole text outside which every reading finds the same.
//!
//! A match that decoding changes has a spelling in it or beside it. The factor table looks past
//! Markdown's marks, so a mark matters only if an exact search has come to it. Any other spelling
//! may make a factor, so it has a region of its own, as wide as a factor can reach.

use std::ops::Range;

use super::compiled::Compiled;
use super::layers::{Decoder, Part, TooMany};
use crate::decoding::{Decoding, Layer, has_mark, opens_emphasis, possible_spellings};
use crate::matching::{Finding, Matcher, Text};
use crate::reason::Result;
use crate::rule::ChannelKind;

/// Room for the spelling itself, and for a match that goes on after it.
const SLACK: usize = 40;

/// Stretches of a text, of which those that overlap are joined as they come.
#[derive(Default)]
pub(super) struct Stretches(Vec<Range<usize>>);

impl Stretches {
    /// It must end no earlier than the last one starts.
    pub fn add(&mut self, mut new: Range<usize>) {
        while let Some(last) = self.0.pop_if(|last| last.end >= new.start) {
            new = last.start.min(new.start)..last.end.max(new.end);
        }
        self.0.push(new);
    }
}

/// A region that has been decoded, with its layers.
pub(super) struct Region {
    pub range: Range<usize>,
    pub layers: Vec<Layer>,
}

pub(super) struct Regions<'a> {
    compiled: &'a Compiled,
    text: Text<'a>,
    /// Disjoint stretches that are taken whole or not at all, the last first, and whether each
    /// has to be decoded.
    ahead: Vec<(Range<usize>, bool)>,
}

impl<'a> Regions<'a> {
    /// `searched` is what the exact searches of `text` have looked at, with their context.
    pub fn new(compiled: &'a Compiled, text: Text<'a>, searched: Stretches) -> Self {
        let (program, names) = (&compiled.engine.program, compiled.decodings);
        if names.has_runs() {
            return Self { compiled, text, ahead: vec![(0..text.end(), true)] };
        }
        let back = (program.reach_chars + program.context_bytes).max(SLACK);
        let mut spelled = Stretches::default();
        possible_spellings(text.from(0), names, |at| match spelled.0.last_mut() {
            Some(last) if at <= last.end + back => last.end = at,
            _ => spelled.0.push(at..at),
        });
        let is_marked = |it: &Range<usize>| {
            names.has(Decoding::Markup) && has_mark(text.up_to(it.end), it.start)
        };
        let searched = searched.0.into_iter().map(|it| (is_marked(&it), it));
        let mut all = Vec::from_iter(spelled.0.into_iter().map(|it| (true, it)).chain(searched));
        if !all.iter().any(|(is_decoded, _)| *is_decoded) {
            all.clear();
        }
        for (is_decoded, range) in &mut all {
            // A factor that starts inside a match wakes nothing here, but may in another reading.
            let (alphabet, forward) = (&program.alphabet, program.factor_chars + 1);
            let (back, forward) = if *is_decoded { (back, forward + SLACK) } else { (0, forward) };
            range.start = text.back_over(alphabet, 0..range.start, back);
            range.end = text.forward_over(alphabet, range.end..text.end(), forward);
        }
        all.sort_by_key(|(_, range)| range.start);
        let mut ahead = Vec::<(Range<usize>, bool)>::new();
        for (is_decoded, range) in all {
            match ahead.last_mut().filter(|(last, _)| last.end >= range.start) {
                Some(last) => {
                    *last = (last.0.start..last.0.end.max(range.end), last.1 | is_decoded)
                }
                None => ahead.push((range, is_decoded)),
            }
        }
        ahead.reverse();
        Self { compiled, text, ahead }
    }

    /// Searches the layers of each region. `on_finding` gets them with each finding in the last.
    /// Returns the regions that have findings, or if it `keeps_all`, the others too.
    pub fn search(
        mut self,
        decoder: Decoder,
        kind: ChannelKind,
        keeps_all: bool,
        mut on_finding: impl FnMut(&[Layer], Finding),
    ) -> Result<Result<Vec<Region>, TooMany>> {
        let (mut matchers, mut regions, mut found) = (Vec::new(), Vec::new(), Vec::new());
        let (mut read_to, mut in_emphasis) = (0, false);
        while let Some((mut range, is_decoded)) = self.ahead.pop() {
            if !is_decoded {
                continue;
            }
            in_emphasis = in_emphasis || opens_emphasis(self.text.up_to(range.start), read_to);
            let layers = loop {
                let (text, ends) = (self.text.up_to(range.end), range.end == self.text.end());
                let part = Part { text, start: range.start, ends, in_emphasis };
                let Ok(layers) = decoder.layers(part) else { return Ok(Err(TooMany)) };
                matchers.resize(matchers.len().max(layers.len()), Matcher::new(kind));
                found.clear();
                if self.search_layers(part, &layers, &mut matchers, &mut found)? {
                    break layers;
                }
                range.end = self.widen(&range);
            };
            in_emphasis |= layers.last().is_some_and(Layer::in_emphasis);
            read_to = range.end;
            if keeps_all || !found.is_empty() {
                found.iter().for_each(|(depth, finding)| on_finding(&layers[..*depth], *finding));
                regions.push(Region { range, layers });
            }
        }
        Ok(Ok(regions))
    }

    /// Adds each finding with its depth. Returns false if the text after the part could change them.
    fn search_layers(
        &self,
        part: Part,
        layers: &[Layer],
        matchers: &mut [Matcher],
        all: &mut Vec<(usize, Finding)>,
    ) -> Result<bool> {
        let (engine, mut source, mut found) = (&self.compiled.engine, part.text, Vec::new());
        // Whether there may have been an exact search in the source.
        let mut has_searched = true;
        for ((depth, layer), matcher) in (1..).zip(layers).zip(matchers) {
            let (text, program) = (layer.text(), &engine.program);
            // A factor with a change in it is in no other reading, so it must end inside the part.
            let is_far = |change: usize| {
                let margin = program.factor_chars + 1;
                text.forward_over(&program.alphabet, change..text.end(), margin) < text.end()
            };
            let is_closed =
                || layer.read_to() == source.end() && layer.last_change().is_none_or(is_far);
            if !part.ends && !is_closed() {
                return Ok(false);
            }
            // As in the text itself, marks matter only to an exact search.
            if std::mem::take(&mut has_searched) || layer.last_change().is_some() {
                matcher.restart_at(part.start);
                if !matcher
                    .search(engine, text, part.ends, &mut found, &mut |_| has_searched = true)?
                {
                    return Ok(false);
                }
            }
            all.extend(found.drain(..).map(|finding| (depth, finding)));
            source = text;
        }
        Ok(true)
    }

    /// The end of a region twice as long, with all that it then reaches into.
    fn widen(&mut self, range: &Range<usize>) -> usize {
        let mut end = self.text.ceil(range.end + range.len().max(SLACK));
        while let Some((next, _)) = self.ahead.pop_if(|(next, _)| next.start <= end) {
            end = end.max(next.end);
        }
        end
    }
}
