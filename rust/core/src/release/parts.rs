//! Inspecting the parts of a message: strings that their reader joins.

use super::audience::Target;
use super::edits::Redaction;
use super::shape;
use super::whole::{Searched, Whole, redacted};
use crate::decoding::Syntax;
use crate::json;
use crate::matching::{Finding, Text};
use crate::policy::{Form, add_joined};
use crate::reason::Result;

/// An invisible character, which a rule reads both as absent and as a boundary.
const EDGE: &str = "\u{200B}";

impl Whole<'_> {
    /// The redacted form of each part, or nothing if it passes. A value that is cut is redacted in
    /// each. One that is complete in a part does not grow, as the next most often starts a sentence.
    pub fn parts(&mut self, parts: &[impl AsRef<str>]) -> Result<Vec<Option<String>>> {
        let (mut joined, mut placed) = (String::new(), Vec::new());
        for part in parts.iter().map(AsRef::as_ref) {
            placed.push((joined.len(), part));
            joined += part;
        }
        let cuts = Vec::from_iter(placed.iter().map(|(start, _)| *start));
        let is_json = json::as_document(&joined).is_some();
        // Without a target nothing is restored, so this is the only text that is searched.
        let searched = Searched { cuts: &cuts, ..Searched::prose(&joined, Target::Unknown) };
        let all =
            self.inspect(&searched, |it, joined| it.find_in_parts(joined, &placed, is_json))?;
        let edits = is_json.then(|| shape::whole(&joined, Form::Any, &all));
        let redact = |(start, part): (usize, &str)| match &edits {
            Some(edits) => edits.touch(start..start + part.len()).then(|| {
                let mut text = String::new();
                edits.render(start, part, &mut text);
                text
            }),
            None => redacted(part, &Redaction::within(&all, start..start + part.len())),
        };
        Ok(placed.into_iter().map(redact).collect())
    }

    /// `placed` has each part, with its start in the `joined` text.
    fn find_in_parts(
        &self,
        joined: &str,
        placed: &[(usize, &str)],
        is_json: bool,
    ) -> Result<Vec<Finding>> {
        let mut found = Vec::new();
        for &(start, part) in placed {
            found.extend(self.find_in_string(part)?.into_iter().map(|it| it.moved_by(start)));
        }
        let mut together = self.find_in_string(joined)?;
        if !is_json {
            let edges = placed.iter().map(|(start, _)| *start);
            add_joined(&mut together, self.find_with_edges(joined, edges)?);
        }
        together.sort_unstable_by_key(|it| it.start);
        let before = |offset| together.partition_point(|it| it.start < offset);
        let added = placed.iter().flat_map(|&(start, part)| {
            self.unsettled(start, part, &together[before(start)..before(start + part.len())])
        });
        add_joined(&mut found, added);
        Ok(found)
    }

    /// The findings if those `edges` that are inside a word may be boundaries; none if none is.
    fn find_with_edges(
        &self,
        joined: &str,
        edges: impl Iterator<Item = usize>,
    ) -> Result<Vec<Finding>> {
        let is_word = |c: char| c.is_alphanumeric() || c == '_';
        let (mut text, mut marks, mut copied) = (String::new(), Vec::new(), 0);
        for edge in edges {
            if joined[copied..edge].ends_with(is_word) && joined[edge..].starts_with(is_word) {
                text += &joined[std::mem::replace(&mut copied, edge)..edge];
                marks.push(text.len());
                text += EDGE;
            }
        }
        if marks.is_empty() {
            return Ok(Vec::new());
        }
        let in_joined = |at: usize| at - EDGE.len() * marks.partition_point(|mark| *mark < at);
        let found = self.find_in_string(&(text + &joined[copied..]))?.into_iter();
        let moved =
            found.map(|it| Finding { start: in_joined(it.start), end: in_joined(it.end), ..it });
        Ok(moved.filter(|it| it.start < it.end).collect())
    }

    /// Of the joined text's findings that begin in the `part` at `start`, those on which the part
    /// alone does not have the last word. It has that on a listed link, and on JSON's closed values.
    fn unsettled(&self, start: usize, part: &str, findings: &[Finding]) -> Vec<Finding> {
        if findings.is_empty() {
            return Vec::new();
        }
        let mut structure = Form::Any.structure();
        structure.read(Text::whole(part), 0);
        let is_settled = |it: &Finding| {
            let own = it.start - start..it.end - start;
            if own.end > part.len() {
                return self.policy.rule(it.rule).hosts.allow(&part[own.start..]);
            }
            structure.zones(own).all(|(extent, zone)| {
                extent.end < part.len() && (zone.depth > 0 || zone.syntax != Syntax::Text)
            })
        };
        findings.iter().filter(|it| !is_settled(it)).copied().collect()
    }
}
