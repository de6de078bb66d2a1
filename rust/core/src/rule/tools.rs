//! Globs on a tool's `name` or `name.argument`.

use std::borrow::Cow;

use glob::Pattern;

/// A place in a tool call.
#[derive(Clone, Copy)]
pub(crate) struct Argument<'a> {
    pub tool: &'a str,
    /// The keys that lead to it, unless the call has no keys to tell by.
    pub path: Option<&'a [Cow<'a, str>]>,
}

#[derive(Clone, Default)]
pub(crate) struct ToolGlobs(Vec<Pattern>);

impl ToolGlobs {
    /// `key` names the list in an error.
    pub fn new(key: &str, globs: &[String]) -> Result<Self, String> {
        let compile = |glob: &String| {
            Pattern::new(glob).map_err(|_| {
                format!(
                    "{key}: '{glob}' is not a glob; write a name, or name.argument, with * or ?"
                )
            })
        };
        globs.iter().map(compile).collect::<Result<_, _>>().map(Self)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether a glob names the tool, the argument, or one that the argument is inside of.
    pub fn name(&self, Argument { tool, path }: Argument) -> bool {
        let mut name = tool.to_owned();
        let is_named = |name: &str| self.0.iter().any(|glob| glob.matches(name));
        !self.is_empty()
            && (is_named(&name)
                || path.unwrap_or_default().iter().any(|key| {
                    name.extend([".", &**key]);
                    is_named(&name)
                }))
    }

    /// As `name`, but a glob also counts if it names a place inside the argument, which may be JSON
    /// in a string. Where there is no path, any argument of the tool counts.
    pub fn may_name(&self, argument: Argument) -> bool {
        let keys = argument.path.unwrap_or_default().iter();
        let own = keys.fold(argument.tool.to_owned(), |name, key| name + "." + key);
        let leads_inside = |glob: &str| {
            let ends = glob.match_indices(['.', '*']).map(|(at, it)| at + usize::from(it == "*"));
            // Before its first dot, or at a `*`, a glob would stand for every path.
            let is_argument =
                |end: &usize| glob[..*end].contains('.') && glob[*end..].starts_with('.');
            let starts = ends.filter(|end| argument.path.is_none() || is_argument(end));
            starts.filter_map(|end| Pattern::new(&glob[..end]).ok()).any(|it| it.matches(&own))
        };
        self.name(argument) || self.0.iter().any(|glob| leads_inside(glob.as_str()))
    }
}
