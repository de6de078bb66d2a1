//! Inspects a channel's text as its unit demands, and cuts what has passed into units.

use super::detect::Detectors;
use super::edits::Edits;
use super::inspector::Work;
use super::options::Options;
use super::readers::Edge;
use super::records::{self, Records};
use super::sentences::Sentences;
use super::tokens::Tokens;
use super::unit::{Cut, Purpose, Unit, UnitKind};
use crate::decoding::Structure;
use crate::matching::Window;
use crate::reason::Result;
use crate::rule::ChannelKind;

enum Cutting {
    Immediate,
    Prefix,
    Sentence,
    /// One unit of this kind, once the text has ended.
    Whole(UnitKind),
    /// A call's free text, which is read once it has ended, as the tool's name matters.
    ToolText,
    Records(Box<Records>),
    /// One JSON value, which is a unit of this kind.
    Json(UnitKind),
    /// One string of a call's arguments, with its key.
    Value(Box<str>),
    /// One unit that needs no rules.
    Passed,
}

pub(super) struct Cutter {
    cutting: Cutting,
    detectors: Detectors,
    /// To cut at, or to count for an approver.
    sentences: Option<Box<Sentences>>,
    /// What is settled before this offset is due, without waiting for its unit to fill.
    due_to: usize,
}

/// The `due_to` of a text that has ended.
const ALL: usize = usize::MAX;

impl Cutter {
    pub fn new(
        options: &Options,
        kind: ChannelKind,
        purpose: Purpose,
        is_gated: bool,
        has_vault: bool,
    ) -> Self {
        let cutting = match (purpose, options.unit) {
            (Purpose::Arguments, _) => Cutting::Json(UnitKind::ToolCall),
            (Purpose::Data, _) => Cutting::Json(UnitKind::Record),
            (Purpose::ToolText, _) if has_vault || options.policy.names_tools() => {
                Cutting::ToolText
            }
            (Purpose::ToolText, _) => Cutting::Whole(UnitKind::ToolCall),
            (Purpose::Passed, _) => Cutting::Passed,
            (_, Unit::Answer) => Cutting::Whole(UnitKind::Prose),
            (_, Unit::Immediate) => Cutting::Immediate,
            (Purpose::Tokens, _) | (_, Unit::Prefix) => Cutting::Prefix,
            (Purpose::Answer, Unit::Record) => Cutting::Records(Box::default()),
            (_, Unit::Record | Unit::Sentence) => Cutting::Sentence,
        };
        let is_json = matches!(cutting, Cutting::Records(_) | Cutting::Json(_) | Cutting::Passed);
        let counts = is_gated && !is_json && matches!(purpose, Purpose::Answer | Purpose::Prose);
        let reads_sentences = counts || matches!(cutting, Cutting::Sentence);
        let detectors =
            (!is_json).then(|| Detectors::new(&options.policy, kind, purpose, has_vault));
        Self {
            detectors: detectors.unwrap_or_default(),
            sentences: reads_sentences.then(|| Sentences::new(options.max_sentence_chars).into()),
            cutting,
            due_to: 0,
        }
    }

    /// Whether a unit is just the text that has settled, and nothing in it has to be counted.
    #[inline]
    pub fn cuts_where_settled(&self) -> bool {
        matches!(self.cutting, Cutting::Prefix) && self.sentences.is_none()
    }

    /// Reads new running text, and returns how far it is settled.
    #[inline(always)]
    pub fn settle(&mut self, text: &Window, work: &mut Work) -> Result<usize> {
        self.detectors.advance(text, work).map(|()| self.detectors.settled())
    }

    /// Reads the new text.
    pub fn advance(&mut self, text: &Window, work: &mut Work, options: &Options) -> Result<()> {
        if let Some(sentences) = &mut self.sentences {
            sentences.read(text, options.sentence_boundary.as_deref())?;
        }
        match &mut self.cutting {
            Cutting::Json(_) | Cutting::Value(_) | Cutting::ToolText | Cutting::Passed => Ok(()),
            Cutting::Records(records) => records.read(text, work),
            _ => self.settle(text, work).map(drop),
        }
    }

    /// The text, which has not begun, is the value of `key` in a call's arguments.
    pub fn set_key(&mut self, key: &str) {
        (self.cutting, self.detectors) = (Cutting::Value(key.into()), Detectors::default());
    }

    pub fn add_edge(&mut self, text: &Window, work: &mut Work, edge: Edge) -> Result<()> {
        self.detectors.add_edge(text, work, edge)
    }

    /// Where the text that is not approved yet is JSON.
    pub fn structure(&self) -> &Structure {
        self.detectors.structure()
    }

    /// Those of a running text, if the response has a vault.
    pub fn tokens(&self) -> Option<&Tokens> {
        self.detectors.tokens()
    }

    /// Has a unit end at `offset`, if none does.
    pub fn hurry_to(&mut self, offset: usize) {
        self.due_to = self.due_to.max(offset);
    }

    /// Settles what waits, as if the text ended. It may go on.
    pub fn leave(&mut self, text: &Window, work: &mut Work) -> Result<()> {
        match self.cutting {
            Cutting::Prefix | Cutting::Sentence => {
                self.hurry_to(text.end());
                self.detectors.finish(text, work, false)
            }
            Cutting::Immediate => self.detectors.decide(text, work),
            _ => Ok(()),
        }
    }

    /// The text is complete.
    pub fn finish(&mut self, text: &Window, work: &mut Work) -> Result<()> {
        match &mut self.cutting {
            Cutting::Json(_) => records::inspect_arguments(text.view().from(0), work)?,
            Cutting::Value(key) => records::inspect_value(key, text.view().from(0), work)?,
            Cutting::Passed => {}
            Cutting::Records(records) => records.finish(text, work)?,
            Cutting::ToolText => {
                self.detectors.advance(text, work)?;
                self.detectors.finish(text, work, true)?;
            }
            _ => self.detectors.finish(text, work, true)?,
        }
        self.due_to = ALL;
        Ok(())
    }

    /// Whether text leaves before it is inspected.
    pub fn is_immediate(&self) -> bool {
        matches!(self.cutting, Cutting::Immediate)
    }

    pub fn cuts_records(&self) -> bool {
        matches!(self.cutting, Cutting::Records(_))
    }

    pub fn is_at_rest(&self, text: &Window) -> bool {
        self.detectors.is_at_rest(text)
    }

    /// The text stops short. With `keep_settled`, its unfinished unit is due as far as it is settled.
    pub fn stop(&mut self, keep_settled: bool) {
        self.due_to = if keep_settled { ALL } else { 0 };
    }

    /// The unit that starts at `start`, if it is complete and has passed the rules.
    pub fn next(&mut self, start: usize, text: &Window, edits: &Edits) -> Option<Cut> {
        let end = match &mut self.cutting {
            Cutting::Immediate => self.detectors.decided(text),
            Cutting::Sentence => self.sentence_end(start, text, edits)?,
            Cutting::Records(records) => return records.cuts.pop_front(),
            // The one unit is due once, when the text has ended.
            Cutting::Whole(_)
            | Cutting::Json(_)
            | Cutting::Value(_)
            | Cutting::ToolText
            | Cutting::Passed
                if std::mem::take(&mut self.due_to) != ALL =>
            {
                return None;
            }
            Cutting::Prefix | Cutting::Whole(UnitKind::Prose) => self.detectors.settled(),
            Cutting::Passed => text.end(),
            // A call without arguments is a unit too.
            Cutting::Json(kind) => return Some(Cut::new(text.end(), *kind)),
            Cutting::Whole(_) | Cutting::Value(_) | Cutting::ToolText => {
                return Some(Cut::new(text.end(), UnitKind::ToolCall));
            }
        };
        let sentences = self.sentences.as_mut().map_or(0, |sentences| sentences.take_to(end));
        (end > start).then(|| Cut { sentences, ..Cut::new(end, UnitKind::Prose) })
    }

    fn sentence_end(&mut self, start: usize, text: &Window, edits: &Edits) -> Option<usize> {
        let settled = self.detectors.settled();
        let sentences = self.sentences.as_mut().filter(|_| start < settled)?;
        let is_spent = |end: &mut usize| *end <= start || edits.cut_at(*end) != *end;
        while sentences.ends.pop_front_if(is_spent).is_some() {}
        let end = match (sentences.forced_end(text, start), sentences.ends.front()) {
            (Some(forced), _) => forced,
            (None, Some(&end)) if end <= settled => end,
            _ if self.due_to > start => self.due_to,
            _ => return None,
        };
        // An approver's redaction may need all of an escape or a number.
        let mut end = self.structure().split_by(end).map_or(end, |split| split.end).min(settled);
        loop {
            let after_edit = edits.cut_at(end);
            end = self.tokens().map_or(after_edit, |tokens| tokens.split_by(after_edit).end);
            if end == after_edit {
                return Some(end);
            }
        }
    }

    /// The start of the oldest long match in progress, and the bytes of bookkeeping.
    #[inline(always)]
    pub fn load(&self) -> (usize, usize) {
        let (pinned, bytes) =
            (self.detectors.pinned_from().unwrap_or(ALL), self.detectors.waiting_bytes());
        let Some(sentences) = &self.sentences else { return (pinned, bytes) };
        (sentences.pinned_from().map_or(pinned, |own| own.min(pinned)), bytes + sentences.bytes())
    }

    /// The offset before which no detector needs the text again.
    #[cold]
    pub fn retain_from(&self, options: &Options) -> usize {
        let boundary = options.sentence_boundary.as_deref();
        let for_sentences = self.sentences.as_ref().map_or(ALL, |it| it.retain_from(boundary));
        self.detectors.retain_from().min(for_sentences)
    }
}
