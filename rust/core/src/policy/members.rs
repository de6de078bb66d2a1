//! JSON that a program reads value by value: tool arguments, records and the data in a prompt.
//!
//! The built-in rules read it as the text that it is, since they know where JSON's values end. A
//! user's rule may not, so it reads each key and value alone, and each value after its own key.

use std::ops::Range;

use super::compiled::Policy;
use super::duplicates::Duplicates;
use super::whole::Form;
use crate::decoding::{Layer, Structure};
use crate::json::Json;
use crate::matching::{Finding, Text};
use crate::reason::Result;
use crate::rule::ChannelKind;

impl Policy {
    /// Adds the findings in `value`, by offsets into its own text.
    pub(crate) fn find_in_json(
        &self,
        value: Json,
        kind: ChannelKind,
        found: &mut Vec<Finding>,
    ) -> Result<()> {
        if self.has_built_in_rules() {
            let known = found.len();
            self.find(value.raw(), (kind, Form::Json), None, found)?;
            found.extract_if(known.., |it| !self.is_built_in(it.rule)).for_each(drop);
        }
        self.find_in_members(value, kind, found)
    }

    /// The same for the policy's own rules only.
    fn find_in_members(
        &self,
        value: Json,
        kind: ChannelKind,
        found: &mut Vec<Finding>,
    ) -> Result<()> {
        if !self.has_own_rules() {
            return Ok(());
        }
        let (base, mut key) = (value.span().start, None::<Json>);
        for node in value.subtree() {
            let own_key = std::mem::replace(&mut key, node.is_key().then_some(node));
            if node.is_object() || node.is_array() {
                continue;
            }
            let (mut alone, mut after_key) = (self.find_alone(node, kind)?, Vec::new());
            if let Some(key) = own_key {
                let member = &value.raw()[key.span().start - base..node.span().end - base];
                let inside = shifted(inside(node), key.span().start, 0);
                self.find(&format!("{{{member}}}"), (kind, Form::Json), None, &mut after_key)?;
                // The brace before the member is one byte.
                let clip = |it: &Finding| {
                    let (start, end) = (it.start.max(inside.start + 1), it.end.min(inside.end + 1));
                    let moved = |at: usize| at - 1 + key.span().start - node.span().start;
                    (start < end).then(|| Finding { start: moved(start), end: moved(end), ..*it })
                };
                // The opening quote alone is neither the key nor the value's text.
                let has_lone_quote = |it: &&Finding| {
                    node.is_string() && it.start == inside.start && it.end <= inside.end + 1
                };
                let kept = after_key.iter().filter(|it| !has_lone_quote(it));
                after_key = kept.filter_map(clip).collect();
            }
            let known = found.len();
            if after_key.is_empty() {
                found.append(&mut alone);
            } else {
                Duplicates::join(&[], [alone, after_key].concat(), found);
            }
            found.extract_if(known.., |it| self.is_built_in(it.rule)).for_each(drop);
            for finding in &mut found[known..] {
                Range { start: finding.start, end: finding.end } =
                    shifted(finding.start..finding.end, base, node.span().start);
            }
        }
        Ok(())
    }

    /// The findings in a string's text or a number's digits, by offsets into its JSON.
    fn find_alone(&self, leaf: Json, kind: ChannelKind) -> Result<Vec<Finding>> {
        let mut found = Vec::new();
        self.find(&leaf.text(), (kind, Form::Any), None, &mut found)?;
        if leaf.is_string() && !found.is_empty() {
            let (literal, mut structure) = (Text::whole(leaf.raw()), Structure::of_value(true));
            let mut layer = Layer::default();
            structure.read(literal, 0);
            layer.decode_json(literal, &structure);
            for finding in &mut found {
                Range { start: finding.start, end: finding.end } =
                    layer.source_of(finding.start + 1..finding.end + 1);
            }
        }
        Ok(found)
    }
}

/// A value's span without its quotes.
fn inside(leaf: Json) -> Range<usize> {
    let quote = usize::from(leaf.is_string());
    leaf.span().start + quote..leaf.span().end - quote
}

fn shifted(range: Range<usize>, back: usize, forward: usize) -> Range<usize> {
    range.start + forward - back..range.end + forward - back
}
