//! Replacements in a channel's text.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};
use std::ops::Range;
use std::sync::Arc;

use crate::matching::Finding;
use crate::policy::Policy;

#[derive(Clone)]
pub(crate) struct Edit {
    pub start: usize,
    pub end: usize,
    pub text: Arc<str>,
}

/// Disjoint, by their ends.
#[derive(Default)]
pub(crate) struct Edits(BTreeMap<usize, Edit>);

impl Edits {
    pub fn push(&mut self, edit: Edit) {
        self.0.insert(edit.end, edit);
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The map's nodes may be half empty.
    #[inline]
    pub fn bytes(&self) -> usize {
        2 * self.0.len() * size_of::<(usize, Edit)>()
    }

    pub fn touching(&self, range: Range<usize>) -> impl Iterator<Item = &Edit> {
        let later = self.0.range(range.start + 1..).map(|(_, edit)| edit);
        later.take_while(move |edit| edit.start < range.end)
    }

    #[inline]
    pub fn touch(&self, range: Range<usize>) -> bool {
        !self.is_empty() && self.touching(range).next().is_some()
    }

    /// The edit that a cut at `offset` would split.
    pub fn across(&self, offset: usize) -> Option<&Edit> {
        self.touching(offset..offset).next()
    }

    /// Appends `original`, which starts at `start`, as edited. A replacement goes where its edit
    /// starts, so the pieces of a text render to the pieces of its result.
    #[inline]
    pub fn render(&self, start: usize, original: &str, output: &mut String) {
        let mut rest = original;
        let end = start + original.len();
        for edit in self.touching(start..end) {
            if edit.start >= start {
                output.push_str(rest.get(..edit.start - (end - rest.len())).unwrap_or(""));
                output.push_str(&edit.text);
            }
            rest = original.get(edit.end - start..).unwrap_or("");
        }
        output.push_str(rest);
    }

    /// Swaps the edits that touch `range` for `edits`.
    pub fn replace(&mut self, range: Range<usize>, edits: Vec<Edit>) {
        for end in Vec::from_iter(self.touching(range).map(|edit| edit.end)) {
            self.0.remove(&end);
        }
        edits.into_iter().for_each(|edit| self.push(edit));
    }

    /// Forgets the edits that end by `offset`.
    #[inline]
    pub fn discard_before(&mut self, offset: usize) {
        while let Some(spent) = self.0.first_entry().filter(|first| *first.key() <= offset) {
            spent.remove();
        }
    }
}

/// Merges findings into edits: overlapping ones join under the label of the one that starts
/// first, then the longest, then the first rule.
#[derive(Default)]
pub(crate) struct Merger {
    waiting: BinaryHeap<Reverse<(usize, Reverse<usize>, usize)>>,
    /// A group that a later finding may still join.
    open: Option<Finding>,
}

impl Merger {
    pub fn add(&mut self, finding: Finding) {
        self.waiting.push(Reverse((finding.start, Reverse(finding.end), finding.rule)));
    }

    #[inline]
    pub fn bytes(&self) -> usize {
        self.waiting.len() * size_of::<Finding>()
    }

    #[inline]
    pub fn is_idle(&self) -> bool {
        self.waiting.is_empty() && self.open.is_none()
    }

    /// Given that no further finding starts before `hold`, completes what edits it can. Returns
    /// the offset up to which the text and its edits are final.
    #[inline]
    pub fn settle(&mut self, hold: usize, policy: &Policy, edits: &mut Edits) -> usize {
        if self.is_idle() { hold } else { self.merge(hold, policy, edits) }
    }

    fn merge(&mut self, hold: usize, policy: &Policy, edits: &mut Edits) -> usize {
        let mut complete = |group: Finding| {
            let text = Arc::clone(&policy.rules[group.rule].replacement);
            edits.push(Edit { start: group.start, end: group.end, text });
        };
        while let Some(&Reverse((start, Reverse(end), rule))) =
            self.waiting.peek().filter(|next| next.0.0 < hold)
        {
            self.waiting.pop();
            match &mut self.open {
                Some(group) if start < group.end => group.end = group.end.max(end),
                open => {
                    open.replace(Finding { start, end, rule }).into_iter().for_each(&mut complete)
                }
            }
        }
        self.open.take_if(|group| group.end <= hold).into_iter().for_each(complete);
        self.open.map_or(hold, |group| group.start)
    }
}
