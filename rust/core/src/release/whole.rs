//! Inspecting what is all there: a string or a JSON value.

use super::edits::{Edits, Merger, Redaction};
use super::inspector::{Inspector, Work};
use super::shape;
use crate::json::{self, Document, Json};
use crate::matching::Finding;
use crate::policy::{Form, Policy, add_joined};
use crate::reason::{Result, contain_panic};
use crate::rule::ChannelKind;

/// Each method gives the redacted form of its input, or nothing if that passes as it is.
pub(crate) struct Whole<'a> {
    pub(super) policy: &'a Policy,
    pub(super) inspector: &'a mut Inspector,
    pub(super) kind: ChannelKind,
    /// The findings are counted where the text first appears.
    pub(super) is_repeat: bool,
}

impl Whole<'_> {
    pub fn again(self) -> Self {
        Self { is_repeat: true, ..self }
    }

    /// Text, read as an answer is.
    pub fn text(&mut self, text: &str) -> Result<Option<String>> {
        let mut found = Vec::new();
        self.policy.find(text, (self.kind, Form::Any), None, &mut found)?;
        Ok(redacted(text, &self.judge(found)?))
    }

    /// A string of a document. If it holds JSON, that is also read value by value.
    pub fn string(&mut self, text: &str) -> Result<Option<String>> {
        let found = self.find_in_string(text)?;
        Ok(redacted(text, &self.judge(found)?))
    }

    /// The new JSON of each key and scalar in `value` that is redacted.
    pub fn json<'a>(&mut self, value: Json<'a>) -> Result<Vec<(Json<'a>, String)>> {
        self.json_from(value, 0)
    }

    /// The JSON of a string or a number, which has `key` for its context.
    pub fn member(&mut self, key: &str, value: &str) -> Result<Option<String>> {
        let object = format!("{{{}: {value}}}", json::quote(key));
        let document = Document::parse_loosely(&object, usize::MAX)?;
        let mut redacted = self.json_from(document.root(), object.len() - 1 - value.len())?;
        Ok(redacted.pop().map(|(_, json)| json))
    }

    /// What lies before offset `from` of the value is only context.
    fn json_from<'a>(&mut self, value: Json<'a>, from: usize) -> Result<Vec<(Json<'a>, String)>> {
        let mut found = Vec::new();
        self.policy.find_in_json(value, self.kind, &mut found)?;
        found.retain(|finding| finding.end > from);
        let edits = shape::whole(value.raw(), Form::Json.structure(), &self.judge(found)?);
        let redact = |leaf: Json<'a>| {
            let (start, mut json) = (leaf.span().start - value.span().start, String::new());
            let is_leaf = !leaf.is_object() && !leaf.is_array();
            (is_leaf && edits.touch(start..start + leaf.raw().len())).then(|| {
                edits.render(start, leaf.raw(), &mut json);
                (leaf, json)
            })
        };
        Ok(value.subtree().take_while(|_| !edits.is_empty()).filter_map(redact).collect())
    }

    pub(super) fn find_in_string(&self, text: &str) -> Result<Vec<Finding>> {
        let (mut found, mut in_values) = (Vec::new(), Vec::new());
        self.policy.find(text, (self.kind, Form::Any), None, &mut found)?;
        if self.policy.reads_values_apart()
            && let Some(document) = json::as_document(text)
        {
            self.policy.find_in_json(document.root(), self.kind, &mut in_values)?;
            let mut all = Vec::from_iter(
                in_values.into_iter().map(|it| it.moved_by(document.root().span().start)),
            );
            add_joined(&mut all, found);
            return Ok(all);
        }
        Ok(found)
    }

    /// Counts the findings, blocks, or merges them into redactions.
    pub(super) fn judge(&mut self, found: Vec<Finding>) -> Result<Vec<Redaction>> {
        debug_assert!(self.inspector.found.is_empty());
        let mut redactions = Vec::new();
        if !found.is_empty() {
            self.inspector.found = found;
            let (copied, mut merger) =
                (&(0..if self.is_repeat { usize::MAX } else { 0 }), Merger::default());
            let (policy, kind, edits) = (self.policy, self.kind, &mut Edits::default());
            let mut work = Work {
                policy,
                inspector: self.inspector,
                kind,
                copied,
                edits,
                open_to_approvers: usize::MAX,
            };
            work.judge(&mut merger)?;
            work.settle(&mut merger, usize::MAX, &mut redactions);
        }
        Ok(redactions)
    }
}

/// `text` with ordered, disjoint `redactions` made, if there are any.
pub(crate) fn redacted(text: &str, redactions: &[Redaction]) -> Option<String> {
    (!redactions.is_empty())
        .then(|| shape::whole(text, Form::Any.structure(), redactions).applied_to(text))
}

impl Policy {
    /// The approved form of a whole text, or nothing if that is the text itself.
    pub fn redact(&self, text: &str, kind: ChannelKind) -> Result<Option<String>> {
        let inspector = &mut Inspector::default();
        contain_panic(|| Whole { policy: self, inspector, kind, is_repeat: false }.text(text))
    }
}

impl Work<'_> {
    pub fn whole(&mut self) -> Whole<'_> {
        Whole { policy: self.policy, inspector: self.inspector, kind: self.kind, is_repeat: false }
    }
}
