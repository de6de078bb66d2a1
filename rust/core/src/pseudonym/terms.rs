//! What a rule or a scanner says about its tokens.

use super::token::kind_of;
use crate::rule::{Origins, PseudonymSpec, ToolGlobs};

#[derive(Clone)]
pub struct Terms {
    /// The id of the rule, or the scanner's name.
    pub(super) author: String,
    pub(super) kind: String,
    pub(super) restore_to: ToolGlobs,
    pub(super) restore_from: Origins,
}

impl Terms {
    pub fn new(author: &str, spec: &PseudonymSpec) -> Result<Self, String> {
        Ok(Self {
            author: author.into(),
            kind: kind_of(author),
            restore_to: ToolGlobs::new("restore_to", &spec.restore_to)?,
            restore_from: Origins::listed(&spec.restore_from),
        })
    }

    /// The same, for values that a scanner has given this label, such as `[REDACTED:person]`.
    pub(crate) fn labelled(&self, label: &str) -> Self {
        Self { kind: kind_of(label), ..self.clone() }
    }
}
