//! Approved text, for a caller that wants text and not the wire format.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum UnitKind {
    Prose,
    Record,
    /// Whitespace, commas and brackets between records; it needs no approval of its own.
    Punctuation,
    ToolCall,
    /// The response's ending.
    End,
}

/// The end of a unit that the rules have approved.
#[derive(Clone, Copy)]
pub(super) struct Cut {
    pub end: usize,
    pub kind: UnitKind,
    /// Where a record starts, which may be after punctuation.
    pub content_start: Option<usize>,
    pub sentences: usize,
}

impl Cut {
    #[inline]
    pub fn new(end: usize, kind: UnitKind) -> Self {
        let sentences = usize::from(matches!(kind, UnitKind::Record | UnitKind::ToolCall));
        Self { end, kind, content_start: None, sentences }
    }
}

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
}

impl Output {
    /// Whether text that is approved now is all that the caller has to be given.
    #[inline]
    pub fn is_idle(&self) -> bool {
        self.text.is_empty() && self.items.is_none()
    }

    pub fn is_empty(&self) -> bool {
        self.text.is_empty() && self.items.as_ref().is_none_or(Vec::is_empty)
    }

    pub fn clear(&mut self) {
        self.text = String::new();
        self.items.iter_mut().for_each(Vec::clear);
    }
}
