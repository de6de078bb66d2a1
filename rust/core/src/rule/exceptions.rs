//! Where a rule's findings pass after all. Unlike its filter, these judge a whole finding, once all
//! of its readings are joined.

use super::origin::{Origin, Origins};
use super::tools::{Argument, ToolGlobs};
use super::values::Values;

#[derive(Clone, Default)]
pub struct ExceptionsSpec {
    pub allow_values: Vec<String>,
    pub allow_from: Vec<Origin>,
    pub tools: Vec<String>,
    pub except_tools: Vec<String>,
}

pub(crate) struct Exceptions {
    pub values: Values,
    /// The parts of a request whose values may come back in the answer.
    pub origins: Origins,
    tools: ToolGlobs,
    except_tools: ToolGlobs,
}

impl Exceptions {
    pub fn new(spec: &ExceptionsSpec) -> Result<Self, String> {
        Ok(Self {
            values: Values::new(&spec.allow_values),
            origins: Origins::listed(&spec.allow_from),
            tools: ToolGlobs::new("tools", &spec.tools)?,
            except_tools: ToolGlobs::new("except_tools", &spec.except_tools)?,
        })
    }

    pub fn name_tools(&self) -> bool {
        !self.tools.is_empty() || !self.except_tools.is_empty()
    }

    /// In doubt about the argument, the rule applies.
    pub fn spare(&self, argument: Argument) -> bool {
        !self.tools.is_empty() && !self.tools.may_name(argument) || self.except_tools.name(argument)
    }
}
