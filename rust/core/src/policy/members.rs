//! JSON that a program reads value by value: tool arguments, records and the data in a prompt.
//!
//! The built-in rules read it as the text that it is, since they know where JSON's values end. A
//! user's rule may not, so it reads each key and value alone, and each value after its own key.

use std::ops::Range;

use super::compiled::Compiled;
use super::duplicates::one_each;
use super::layers::Form;
use crate::decoding::{Layer, Structure};
use crate::json::Json;
use crate::matching::{Finding, Text};
use crate::reason::Result;
use crate::rule::ChannelKind;

impl Compiled {
    /// Adds the findings in `value`, by offsets into its own text.
    pub(crate) fn find_in_json(
        &self,
        value: Json,
        kind: ChannelKind,
        found: &mut Vec<Finding>,
    ) -> Result<()> {
        let (mut all, mut is_read_twice) = (Vec::new(), false);
        if self.has_built_in_rules() {
            self.find(value.raw(), (kind, Form::Json), None, &mut all)?;
            all.retain(|it| self.is_built_in(it.rule));
        }
        // A document may be recited as a list of its lines.
        let known = all.len();
        self.find_own_data(
            value.raw(),
            Form::Json,
            |it| it.has_documents() && it.reads(kind),
            &mut all,
        )?;
        is_read_twice |= all.len() > known;
        let (base, mut key) = (value.span().start, None::<Json>);
        for node in value.subtree() {
            let own_key = std::mem::replace(&mut key, node.is_key().then_some(node));
            if node.is_object() || node.is_array() {
                continue;
            }
            let in_value = |it: Finding| it.moved_by(node.span().start - base);
            if self.has_own_rules() {
                let alone = self.find_alone(node, kind)?.into_iter();
                all.extend(alone.filter(|it| !self.is_built_in(it.rule)).map(in_value));
            }
            let Some(key) = own_key else { continue };
            let colon = &value.raw()[key.span().end - base..node.span().start - base];
            // Rules know the usual layouts. To a parser, any other is the same.
            let is_usual = matches!(colon, ":" | ": " | " : ");
            if self.has_own_rules() || !is_usual {
                let key = [key.raw(), if is_usual { colon } else { ": " }].concat();
                let (known, after_key) =
                    (all.len(), self.find_after(&key, node, kind)?.into_iter());
                all.extend(
                    after_key.filter(|it| !is_usual || !self.is_built_in(it.rule)).map(in_value),
                );
                is_read_twice |= all.len() > known;
            }
        }
        found.extend(if is_read_twice { one_each(all) } else { all });
        Ok(())
    }

    /// What is found of `leaf` after a `key` and its colon, by offsets into the leaf's JSON.
    fn find_after(&self, key: &str, leaf: Json, kind: ChannelKind) -> Result<Vec<Finding>> {
        let (object, mut found) = (format!("{{{key}{}}}", leaf.raw()), Vec::new());
        self.find(&object, (kind, Form::Json), None, &mut found)?;
        let (own_start, quote) = (1 + key.len(), usize::from(leaf.is_string()));
        let inside = own_start + quote..object.len() - 1 - quote;
        let clip = |it: Finding| {
            // The opening quote alone is neither the key nor the value's text.
            let has_lone_quote = quote == 1 && it.start == own_start && it.end <= inside.end;
            let (start, end) = (it.start.max(inside.start), it.end.min(inside.end));
            (start < end && !has_lone_quote).then(|| Finding {
                start: start - own_start,
                end: end - own_start,
                ..it
            })
        };
        Ok(found.into_iter().filter_map(clip).collect())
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
