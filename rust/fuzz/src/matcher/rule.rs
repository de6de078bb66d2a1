//! A generated rule, in the reference's terms and in the core's.

use holdback_core::{RuleSpec, Source};

use super::letters::{ACCENT, in_both_cases};
use super::pattern::{Look, Node, Set};

pub struct Rule {
    pub spec: RuleSpec,
    /// `None` for a `together` rule.
    pub pattern: Option<Node>,
    /// False if the reference does not say what the rule finds among invisible characters.
    pub knows_invisible: bool,
}

/// Whole words in any letter case, composed or decomposed, the longest first.
pub fn terms_as_pattern(terms: &[String]) -> Node {
    let letter = |c| Node::Set(Set::Among(in_both_cases(c)));
    let spell = |c| match c {
        'é' | 'É' => {
            Node::Either(vec![letter(c), Node::Sequence(vec![letter('e'), letter(ACCENT)])])
        }
        _ => letter(c),
    };
    let mut terms = terms.to_vec();
    terms.sort_by_key(|term| std::cmp::Reverse(term.to_lowercase().replace('é', "e'").len()));
    let spellings = terms.iter().map(|term| Node::Sequence(term.chars().map(spell).collect()));
    let edge = Node::Look(Look::OutsideWord);
    Node::Sequence(vec![edge.clone(), Node::Either(spellings.collect()), edge])
}

impl std::fmt::Debug for Rule {
    fn fmt(&self, output: &mut std::fmt::Formatter) -> std::fmt::Result {
        let RuleSpec { source, action, channels, filter, .. } = &self.spec;
        match source {
            Source::Pattern(pattern) => write!(output, "{pattern}"),
            Source::Terms(terms) => write!(output, "terms {terms:?}"),
            Source::Together(members) => write!(output, "together {members:?}"),
            Source::External => write!(output, "external"),
            Source::Values(_) | Source::Documents(_) => write!(output, "own data"),
        }?;
        write!(output, " {action:?} {channels:?} {:?} {:?}", filter.allow, filter.validate)
    }
}
