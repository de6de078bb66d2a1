//! An event's JSON cut down to what a start has, with holes for the text.

use std::ops::Range;

use crate::json::{Json, NodeId};
use crate::wire::format::Splitting;

/// What every start repeats is bounded, so that output stays linear in the input.
pub(super) const MAX_REPEATED_BYTES: usize = 2048;

enum Hole {
    Text(NodeId),
    /// A member that only the first start has.
    Once(NodeId),
}

#[derive(Default)]
pub(super) struct Stencil {
    json: String,
    holes: Vec<(Range<usize>, Hole)>,
    /// Whether a member of the event is missing altogether.
    pub omits: bool,
}

/// The nodes of one event that matter.
pub(super) struct Nodes<'a> {
    pub splitting: &'a Splitting,
    /// The text that is split, and its copies.
    pub texts: &'a [Json<'a>],
    /// In order, every other node that may yet be edited or dropped.
    pub undecided: &'a [NodeId],
}

impl Nodes<'_> {
    fn is_undecided(&self, node: Json) -> bool {
        self.undecided.binary_search(&node.id).is_ok()
    }

    fn has_text_in(&self, node: Json) -> bool {
        self.texts.iter().any(|text| node.span().contains(&text.span().start))
    }
}

impl Stencil {
    /// Nothing if the event must stay whole.
    pub fn new(event: Json, nodes: &Nodes) -> Option<Self> {
        let json = String::with_capacity(event.span().len().min(MAX_REPEATED_BYTES));
        let mut stencil = Self { json, ..Self::default() };
        stencil.add_way(event, &mut String::with_capacity(64), nodes).map(|()| stencil)
    }

    /// Adds a node that is a text or holds one.
    fn add_way(&mut self, node: Json, path: &mut String, nodes: &Nodes) -> Option<()> {
        if nodes.is_undecided(node) {
            return None;
        }
        if node.is_string() {
            self.holes.push((self.json.len()..self.json.len(), Hole::Text(node.id)));
        } else if node.is_array() {
            self.json.push('[');
            self.add_way(node.items().next()?, path, nodes)?;
            self.json.push(']');
        } else {
            self.json.push('{');
            let is_holder = node.members().any(|(_, it)| it.is_string() && nodes.has_text_in(it));
            // Each member has its comma on the side of the text, so that it can be left out.
            let (length, mut commas) = (path.len(), ["", ","]);
            for (key, value) in node.members() {
                path.extend([if length == 0 { "" } else { "." }, &key.text()]);
                if nodes.has_text_in(value) {
                    self.json.extend([commas[0], key.raw(), ":"]);
                    self.add_way(value, path, nodes)?;
                    commas = [",", ""];
                } else {
                    self.add_member([key, value], path, commas, is_holder, nodes)?;
                }
                path.truncate(length);
            }
            self.json.push('}');
        }
        Some(())
    }

    /// Adds what a start has of a member without the text.
    fn add_member(
        &mut self,
        [key, value]: [Json; 2],
        path: &str,
        [before, after]: [&str; 2],
        is_beside_text: bool,
        nodes: &Nodes,
    ) -> Option<()> {
        let Splitting { repeated, once, blanks, checkpoint, .. } = nodes.splitting;
        let is_label = !(value.is_object() || value.is_array() || nodes.is_undecided(value));
        let is_empty = !value.is_truthy() && !value.is_object();
        let is_once = !is_empty && is_label && once.contains(&path);
        let kept = if is_empty && value.is_array() {
            "[]" // its own spelling may have a line break
        } else if is_empty || is_once || is_label && repeated.contains(&path) {
            value.raw()
        } else if let Some((_, blank)) = blanks.iter().find(|(own, _)| *own == path) {
            blank
        } else {
            // A signature or an unknown flag beside the text may be about all of it. And without
            // a member that says whose text it is, in whatever shape, a start would be another's.
            let is_needed = is_label && is_beside_text
                || repeated.contains(&path)
                || once.contains(&path)
                || *checkpoint == Some(path);
            self.omits = true;
            return (!is_needed).then_some(());
        };
        let start = self.json.len();
        if start + key.raw().len() + kept.len() > MAX_REPEATED_BYTES {
            return None;
        }
        self.json.extend([before, key.raw(), ":", kept, after]);
        self.holes.extend(is_once.then_some((start..self.json.len(), Hole::Once(value.id))));
        Some(())
    }

    /// The members that leave with the first start.
    pub fn once(&self) -> impl Iterator<Item = NodeId> {
        self.holes.iter().filter_map(|(_, hole)| match hole {
            Hole::Once(node) => Some(*node),
            Hole::Text(_) => None,
        })
    }

    pub fn fill(&self, is_first: bool, mut literal: impl FnMut(NodeId) -> String) -> String {
        let (mut json, mut copied) = (String::with_capacity(2 * self.json.len()), 0);
        for (place, hole) in &self.holes {
            json += &self.json[copied..place.start];
            copied = place.end;
            match hole {
                Hole::Text(node) => json += &literal(*node),
                Hole::Once(_) if is_first => json += &self.json[place.clone()],
                Hole::Once(_) => {}
            }
        }
        json + &self.json[copied..]
    }
}
