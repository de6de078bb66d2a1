//! How much text is approved at a time.

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::EnumString)]
#[strum(serialize_all = "snake_case")]
pub enum Unit {
    Answer,
    Record,
    Sentence,
    Prefix,
    Immediate,
}

impl Unit {
    pub fn from_name(name: &str, accept_disclosure: bool) -> Result<Self, &'static str> {
        match name.parse() {
            Ok(Self::Immediate) if !accept_disclosure => {
                Err("the immediate unit sends text before \
                it is checked; set accept_disclosure=True to use it")
            }
            unit => unit.or(Err("unit must be answer, record, sentence, prefix or immediate")),
        }
    }
}

/// What a channel's text is. With the `Unit`, it decides where the text is cut.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Purpose {
    /// The answer itself, which is JSON in the `record` unit.
    Answer,
    /// Other running text.
    Prose,
    /// What logprobs spell. It repeats the text, so only the rules see it.
    Tokens,
    /// A tool call's JSON.
    Arguments,
    /// A tool call's code or other free text.
    ToolText,
    /// A JSON value that is no tool call, such as a tool's structured result.
    Data,
    /// The strings of a document that the rules have passed, for an approver to read.
    Passed,
}

impl Purpose {
    pub fn is_tool_call(self) -> bool {
        matches!(self, Self::Arguments | Self::ToolText)
    }
}

/// What a unit is. It fills a word, since copying padding in a `Cut` costs a small delta 3%.
#[repr(usize)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum UnitKind {
    Prose,
    Record,
    /// Whitespace, commas and brackets between records; it leaves with the unit beside it.
    Punctuation,
    ToolCall,
    /// The response's ending.
    End,
}

/// The end of a unit that the rules have passed.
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
