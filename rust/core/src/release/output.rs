//! Approved text, for a caller that wants text and not the wire format.

use super::unit::UnitKind;

pub struct Item {
    pub kind: UnitKind,
    /// A tool call's name.
    pub name: String,
    pub text: String,
}

#[derive(Default)]
pub(crate) struct Output {
    pub text: String,
    /// If set, units go here one by one, tool calls among them, instead of into `text`.
    pub items: Option<Vec<Item>>,
    /// If set, the text goes here too, with tokens in the places of their values.
    pub unrestored: Option<String>,
}

impl Output {
    pub fn is_empty(&self) -> bool {
        self.text.is_empty() && self.items.as_ref().is_none_or(Vec::is_empty)
    }

    pub fn clear(&mut self) {
        self.text = String::new();
        self.items.iter_mut().for_each(Vec::clear);
        self.unrestored.iter_mut().for_each(String::clear);
    }
}
