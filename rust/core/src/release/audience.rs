//! Who gets each place of a text: the reader, or an argument of a tool.

use std::borrow::Cow;
use std::ops::Range;

use crate::json::Json;
use crate::matching::Finding;
use crate::policy::Policy;
use crate::pseudonym::Entry;
use crate::rule::Argument;

/// A path is matched again for each finding, so a longer one counts as unknown.
const MAX_PATH_BYTES: usize = 1024;

#[derive(Clone, Copy)]
pub(crate) enum Target<'a> {
    /// Reasoning, an event's other strings, or a call without a name. It gets no value back.
    Unknown,
    Reader,
    /// A call, or the argument of it that these keys lead to.
    Tool {
        name: &'a str,
        keys: &'a [String],
    },
}

impl<'a> Target<'a> {
    #[inline]
    pub fn tool(name: &'a str, keys: &'a [String]) -> Self {
        if name.is_empty() { Self::Unknown } else { Self::Tool { name, keys } }
    }
}

/// Whom a channel's text is for.
#[derive(Default)]
pub(super) struct Addressee {
    pub is_reader: bool,
    /// A call's name, once it has ended.
    pub tool: String,
    /// Those that lead to the text in the call's arguments, if it is one of them.
    pub keys: Box<[String]>,
}

impl Addressee {
    pub fn target(&self) -> Target<'_> {
        if self.is_reader { Target::Reader } else { Target::tool(&self.tool, &self.keys) }
    }
}

struct Member<'a> {
    key: Json<'a>,
    value: Range<usize>,
    /// The member that it is inside of.
    parent: Option<usize>,
}

pub(super) struct Audience<'a> {
    target: Target<'a>,
    /// The text, if it is a call's JSON.
    arguments: Option<Json<'a>>,
    members: std::cell::OnceCell<Vec<Member<'a>>>,
}

impl<'a> Audience<'a> {
    pub fn of_text(target: Target<'a>) -> Self {
        Self { target, arguments: None, members: Default::default() }
    }

    pub fn of_json(target: Target<'a>, value: Json<'a>) -> Self {
        Self { arguments: Some(value), ..Self::of_text(target) }
    }

    pub fn may_get(&self, entry: &Entry, range: Range<usize>) -> bool {
        match self.target {
            Target::Reader => entry.may_reach_reader(),
            _ => self.ask(range, |argument| entry.may_reach(argument)),
        }
    }

    /// Drops the findings of rules that are not for the tool or the argument that they are in.
    pub fn drop_spared(&self, policy: &Policy, found: &mut Vec<Finding>) {
        found.retain(|it| {
            let exceptions = &policy.rule(it.rule).exceptions;
            !(exceptions.name_tools()
                && self.ask(it.start..it.end, |argument| exceptions.spare(argument)))
        });
    }

    /// False unless `range` is in a call, and its place there passes the `test`.
    fn ask(&self, range: Range<usize>, test: impl FnOnce(Argument) -> bool) -> bool {
        let Target::Tool { name, keys } = self.target else { return false };
        let inner = self.keys_around(range);
        let sizes =
            keys.iter().map(|key| key.len() + 1).chain(inner.iter().map(|key| key.raw().len() - 1));
        let is_known = (1..=MAX_PATH_BYTES).contains(&sizes.take(MAX_PATH_BYTES + 1).sum());
        let path = is_known.then(|| {
            let outer = keys.iter().map(|key| Cow::from(&**key));
            Vec::from_iter(outer.chain(inner.iter().rev().map(|key| key.text())))
        });
        test(Argument { tool: name, path: path.as_deref() })
    }

    /// The keys of the values that hold all of `range`, from the inside out.
    fn keys_around(&self, range: Range<usize>) -> Vec<Json<'a>> {
        let members =
            self.members.get_or_init(|| self.arguments.map(members_of).unwrap_or_default());
        let last = members.partition_point(|it| it.value.start <= range.start).checked_sub(1);
        let outwards = std::iter::successors(last, |at| members[*at].parent).map(|at| &members[at]);
        outwards.filter(|it| range.end <= it.value.end).map(|it| it.key).collect()
    }
}

/// In order, by offsets into the value's own text.
fn members_of(value: Json) -> Vec<Member> {
    let (base, mut members) = (value.span().start, Vec::<Member>::new());
    for (key, own) in value.subtree().zip(value.subtree().skip(1)).filter(|(key, _)| key.is_key()) {
        let value = own.span().start - base..own.span().end - base;
        let mut outwards =
            std::iter::successors(members.len().checked_sub(1), |at| members[*at].parent);
        let parent = outwards.find(|at| value.end <= members[*at].value.end);
        members.push(Member { key, value, parent });
    }
    members
}
