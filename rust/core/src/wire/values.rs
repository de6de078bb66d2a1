//! The rules' work on a document's items: redactions, tokens, and what an answer may repeat.

use std::borrow::Cow;
use std::collections::HashSet;
use std::hash::{DefaultHasher, Hash, Hasher};

use super::documents;
use super::prompt::{self, Item, Role};
use super::request::parse;
use super::unclaimed::inspect_data;
use crate::json::{self, Changes, Json};
use crate::policy::{Form, Policy};
use crate::reason::{Reason, Result, contain_panic, require};
use crate::release::{Inspector, Mode, Whole};
use crate::rule::{ChannelKind, Origin};

/// Each item alone, or the parts of one text together.
fn runs<'a>(items: &'a [Item<'a>]) -> impl Iterator<Item = &'a [Item<'a>]> {
    items.chunk_by(|_, next| matches!(next.role, Role::NextPart))
}

/// In the order of their turns, so that a later turn cannot change what an earlier one becomes.
fn runs_by_turn<'a>(items: &'a [Item<'a>]) -> Vec<&'a [Item<'a>]> {
    let mut runs = Vec::from_iter(runs(items));
    runs.sort_by_key(|run| run[0].part.turn);
    runs
}

pub(super) fn redact(
    items: &[Item],
    policy: &Policy,
    inspector: &mut Inspector,
) -> Result<Changes> {
    let (mut changes, runs) = (Changes::new(), runs_by_turn(items));
    if let Mode::Making(making) = &mut inspector.mode {
        making.history = history(&runs);
    }
    for run in runs {
        if let Mode::Making(making) = &mut inspector.mode {
            making.place = run[0].part.place();
        }
        inspect(run, Whole::new(policy, inspector, run[0].kind), &mut changes)?;
    }
    replace_known(items, policy, inspector, &mut changes).map(|()| changes)
}

/// Inspects again each run that has one of the vault's values, now that all of those are known.
pub(super) fn replace_known(
    items: &[Item],
    policy: &Policy,
    inspector: &mut Inspector,
    changes: &mut Changes,
) -> Result<()> {
    let Mode::Making(making) = &mut inspector.mode else { return Ok(()) };
    if !making.learn()? {
        return Ok(());
    }
    // The provider checks these, so a chance likeness to a value must not change them.
    let declaring = items
        .iter()
        .filter(|it| matches!(it.part.place(), (Origin::System, 0) | (Origin::Model, _)));
    let tools = HashSet::<Cow<str>>::from_iter(declaring.filter_map(as_tool_name));
    let is_providers = |item: &Item| {
        item.kind == ChannelKind::Reasoning
            || as_tool_name(item).is_some_and(|name| tools.contains(&*name))
    };
    for run in runs_by_turn(items).into_iter().filter(|run| !is_providers(&run[0])) {
        let Mode::Making(making) = &mut inspector.mode else { break };
        making.place = run[0].part.place();
        let (text, form) = match run[0].node.is_string() {
            true => (run.iter().map(|part| part.node.text()).collect::<String>(), Form::Any),
            false => (run[0].node.raw().into(), Form::Json),
        };
        if !making.find_known(policy, &text, form)?.is_empty() {
            inspect(run, Whole::new(policy, inspector, run[0].kind).again(), changes)?;
        }
    }
    Ok(())
}

/// The item's text, if it stands where a tool's name does, and could be one.
fn as_tool_name<'a>(item: &Item<'a>) -> Option<Cow<'a, str>> {
    let is_key = |key: Json| ["name", "toolName"].iter().any(|name| key.is(name));
    let is_name = |text: &str| {
        text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-.".contains(&byte))
    };
    matches!(item.role, Role::Member(key) if is_key(key))
        .then(|| item.node.text())
        .filter(|it| is_name(it))
}

/// For each turn, a digest of the conversation up to its end.
fn history(runs: &[&[Item]]) -> Vec<u64> {
    let (mut hasher, mut digests) = (DefaultHasher::new(), Vec::new());
    for Item { node, part, .. } in runs.iter().copied().flatten() {
        if node.is_string() {
            node.text().hash(&mut hasher)
        } else {
            node.raw().hash(&mut hasher)
        }
        digests.truncate(part.turn);
        digests.resize(part.turn + 1, hasher.finish());
    }
    digests
}

fn inspect(run: &[Item], mut whole: Whole, changes: &mut Changes) -> Result<()> {
    let (Item { node, role, .. }, rest) = run.split_first().ok_or(Reason::InvalidEvent)?;
    match role {
        _ if !rest.is_empty() => {
            let texts = Vec::from_iter(run.iter().map(|part| part.node.text()));
            let edited = run.iter().zip(whole.parts(&texts)?);
            changes.extend(
                edited.filter_map(|(it, text)| Some((it.node.id, Some(json::quote(&text?))))),
            );
        }
        Role::Member(key) => {
            changes
                .extend(whole.member(&key.text(), node.raw())?.map(|json| (node.id, Some(json))));
        }
        Role::Fixed => require(whole.json(*node)?.is_empty(), Reason::Blocked)?,
        Role::Text | Role::NextPart | Role::Data => inspect_data(*node, whole, changes)?,
    }
    Ok(())
}

impl Policy {
    /// This policy for the answer to a request, whose texts its rules may protect and whose values
    /// they may let come back. `sent` is the request as it went out, if it was edited.
    pub fn answering(&self, request: &[u8], sent: Option<&[u8]>) -> Result<Self> {
        contain_panic(|| {
            let Some(document) = parse(if request.is_empty() { b"{}" } else { request })? else {
                // What is not JSON here may still be a prompt to its provider.
                return require(!self.protects_requests(), Reason::InvalidEvent)
                    .map(|()| self.clone());
            };
            let policy = self.without_request().allowing_values_of(document.root())?;
            if !self.protects_requests() {
                return Ok(policy);
            }
            let sent = sent.map(|it| parse(it)?.ok_or(Reason::InvalidEvent)).transpose()?;
            let requests = Vec::from_iter([&document].into_iter().chain(&sent).map(|it| it.root()));
            policy.protecting(&documents::of_requests(&requests))
        })
    }

    fn allowing_values_of(&self, request: Json) -> Result<Self> {
        let (items, mut found) = (prompt::items(request, true), Vec::new());
        for run in runs(&items).filter(|run| self.allows_from(run[0].part.origin)) {
            let inspector = &mut Inspector::new(Mode::Listing(Vec::new()));
            inspect(run, Whole::new(self, inspector, ChannelKind::Text), &mut Changes::new())?;
            if let Mode::Listing(listed) = &mut inspector.mode {
                found.extend(
                    listed.drain(..).map(|(rule, value)| (rule, value, run[0].part.origin)),
                );
            }
        }
        Ok(self.allowing_requested(found.into_iter()))
    }
}
