//! The choices of a response, and the verdict that their finish reasons add up to.

use super::piece::NextPiece;
use crate::reason::{Reason, Result, require};
use crate::release::{ChannelId, Finish, FinishKind};

const MAX_CHOICES: usize = 128;

#[derive(Default)]
pub(super) struct Choice {
    pub number: u32,
    pub finish: Option<Finish>,
    /// Its finish if nothing follows.
    pub pause: Option<Finish>,
    /// An event had both text and a normal finish, and goes if that proves untrue.
    pub has_text_in_success: bool,
    /// Text followed such an event, and would meet the text before it.
    pub has_text_after_success: bool,
    pub channels: Vec<ChannelId>,
    /// The channels that have had text since they were last left.
    pub unsettled: Vec<ChannelId>,
    /// The channels whose next part does not continue their text.
    pub divided: Vec<ChannelId>,
    /// Present while tokens that came without text wait for it.
    pub awaited_piece: Option<NextPiece>,
}

impl Choice {
    fn ending(&self) -> Option<Finish> {
        self.finish.or(self.pause)
    }
}

#[derive(Default)]
pub(super) struct Choices {
    pub all: Vec<Choice>,
    /// The provider reported an error for the whole response.
    pub has_failed: bool,
    /// The provider may give one finish reason, under choice 0, as soon as any choice ends.
    pub may_finish_once: bool,
}

impl Choices {
    pub fn get(&mut self, number: u32) -> Result<&mut Choice> {
        let at =
            self.all.iter().position(|choice| choice.number == number).unwrap_or(self.all.len());
        if at == self.all.len() {
            require(at < MAX_CHOICES, Reason::TooLarge)?;
            self.all.push(Choice { number, ..Choice::default() });
        }
        Ok(&mut self.all[at])
    }

    /// A later finish reason replaces an earlier one unless it is better.
    pub fn finish(&mut self, number: u32, finish: Finish) -> Result<()> {
        let choice = self.get(number)?;
        choice.finish = choice.finish.filter(|earlier| earlier.kind > finish.kind).or(Some(finish));
        Ok(())
    }

    /// The finish reason of choice 0, if there are other choices and none of them has one.
    pub fn lone_finish(&self) -> Option<Finish> {
        let mut finished = self.all.iter().filter(|choice| choice.finish.is_some());
        let first = finished.next().filter(|choice| choice.number == 0)?;
        first.finish.filter(|_| self.all.len() > 1 && finished.next().is_none())
    }

    /// Takes each choice that has given no finish reason to have ended normally.
    pub fn finish_unstated(&mut self) -> Result<()> {
        if self.all.is_empty() {
            self.get(0)?;
        }
        for choice in &mut self.all {
            choice.finish = choice.ending().or(Some(Finish::UNSTATED));
        }
        Ok(())
    }

    pub fn kind_of(&self, number: u32) -> FinishKind {
        let finish =
            self.all.iter().find(|choice| choice.number == number).and_then(Choice::ending);
        if self.has_failed { FinishKind::Failed } else { finish.unwrap_or(Finish::UNKNOWN).kind }
    }

    pub fn worst_kind(&self) -> FinishKind {
        let worst = self.all.iter().map(|it| it.ending().unwrap_or(Finish::UNKNOWN).kind).max();
        if self.has_failed { FinishKind::Failed } else { worst.unwrap_or(FinishKind::Unknown) }
    }

    pub fn worst_finish(&self) -> Option<Finish> {
        self.all.iter().filter_map(Choice::ending).max_by_key(|finish| finish.kind)
    }
}
