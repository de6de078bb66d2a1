//! A body that has no wire format: a prompt, a user's text, or a provider's error.
//!
//! The rules read each of its values where it stands. An approver gets them as one text for each
//! kind of channel, so that a body costs a scanner one call.

use std::borrow::Cow;

use super::prompt::{self, Item, Role};
use super::request::{BOM, parse};
use super::turns::Part;
use super::values;
use crate::json::{self, Changes, Document, Json};
use crate::reason::{Reason, Result, require};
use crate::release::{
    ChannelId, Mode, Purpose, Redaction, Response, SEPARATOR, Version, readable, redact_spans,
    redacted,
};
use crate::rule::ChannelKind;

#[derive(Clone, Copy, PartialEq, Eq, strum::EnumString)]
#[strum(serialize_all = "snake_case")]
pub enum Body {
    Prompt,
    /// What a user has written.
    Text,
    /// JSON, in which nothing is exempt, or text.
    Error,
}

impl Body {
    fn items<'a>(self, root: Json<'a>, response: &Response) -> Vec<Item<'a>> {
        match self {
            Self::Prompt => prompt::items(root, matches!(response.inspector.mode, Mode::Making(_))),
            Self::Text | Self::Error => {
                vec![Item {
                    node: root,
                    kind: ChannelKind::Text,
                    role: Role::Data,
                    part: Part::USER,
                }]
            }
        }
    }
}

/// An error that is not JSON, as a JSON string.
fn as_string(body: &[u8]) -> Result<String> {
    let text = String::from_utf8_lossy(body);
    let starts_event = |line: &&str| {
        let data =
            line.strip_prefix("data:").map_or(*line, |it| it.strip_prefix(' ').unwrap_or(it));
        data.strip_prefix('{').is_some_and(|rest| rest.trim_ascii_start().starts_with('"'))
    };
    // Each event of a stream may hold part of a value, and NUL marks an encoding that would hide it.
    let events = text.trim_start_matches(BOM).split(['\r', '\n']).filter(starts_event);
    require(events.count() < 2 && !text.contains('\0'), Reason::InvalidEvent)?;
    Ok(json::quote(&text))
}

pub(crate) struct Checked {
    body: Body,
    /// As the rules leave it.
    json: String,
    /// Whether that is a string which stands for a body of text.
    is_text: bool,
    /// What approvers read.
    channels: Vec<(ChannelKind, ChannelId)>,
    is_approved: bool,
}

impl Checked {
    pub fn new(body: Body) -> Self {
        Self { body, json: String::new(), is_text: false, channels: Vec::new(), is_approved: false }
    }

    /// Applies the rules, and offers what they leave to the approver. Media are not `text_bytes`.
    pub fn inspect(
        &mut self,
        body: &[u8],
        response: &mut Response,
        text_bytes: &mut usize,
    ) -> Result<()> {
        if self.body == Body::Text && !std::mem::replace(&mut self.is_text, true) {
            let text = simdutf8::basic::from_utf8(body).or(Err(Reason::InvalidEvent))?;
            return self.inspect(json::quote(text).as_bytes(), response, text_bytes);
        }
        let Some(document) = parse(body)? else {
            require(self.body == Body::Error && !self.is_text, Reason::InvalidEvent)?;
            self.is_text = true;
            return self.inspect(as_string(body)?.as_bytes(), response, text_bytes);
        };
        let items = self.body.items(document.root(), response);
        let size = items.iter().map(|item| item.node.raw().len()).sum();
        require(size <= response.options.limits.max_total_bytes, Reason::TooLarge)?;
        response.check_held(size)?;
        *text_bytes = size;
        let changes = values::redact(&items, &response.options.policy, &mut response.inspector)?;
        self.json = match changes.is_empty() {
            true => simdutf8::basic::from_utf8(body).or(Err(Reason::InvalidEvent))?.into(),
            false => document.spliced(&changes),
        };
        if response.is_gated() { self.offer(response) } else { Ok(()) }
    }

    fn document(&self) -> Result<Document<'_>> {
        Document::parse_loosely(self.json.trim_start_matches(BOM), usize::MAX)
    }

    fn offer(&mut self, response: &mut Response) -> Result<()> {
        let (document, mut channels) = (self.document()?, Vec::new());
        let items = self.body.items(document.root(), response);
        for kind in [ChannelKind::Text, ChannelKind::Reasoning] {
            let texts = Vec::from_iter(leaves(&items, kind).map(|(leaf, _)| shown(leaf)));
            if !texts.is_empty() {
                let channel = response.open(kind, Purpose::Passed, false)?;
                response.append(channel, &texts.join(SEPARATOR))?;
                response.close(channel, "")?;
                channels.push((kind, channel));
            }
        }
        self.channels = channels;
        Ok(())
    }

    /// Makes the approver's redactions, and lets the body go.
    pub fn flush(&mut self, response: &mut Response) -> Result<()> {
        debug_assert!(response.is_end_approved());
        let edits = |channel: ChannelId| response.channel(channel).edits(Version::Unrestored);
        if self.channels.iter().any(|(_, channel)| !edits(*channel).is_empty()) {
            let (document, mut changes) = (self.document()?, Changes::new());
            let items = self.body.items(document.root(), response);
            let spans = Vec::from_iter(self.channels.iter().map(|&(kind, channel)| {
                (kind, Vec::from_iter(edits(channel).touching(0..usize::MAX).cloned()))
            }));
            for (kind, all) in spans {
                redact_leaves(
                    leaves(&items, kind),
                    &all,
                    &mut response.inspector.mode,
                    &mut changes,
                )?;
            }
            self.json = document.spliced(&changes);
            self.replace_known(response)?;
        }
        if self.is_text {
            self.json = self.document()?.root().text().into_owned();
        }
        self.is_approved = true;
        Ok(())
    }

    /// A value that an approver has made a token of goes wherever else it stands, too.
    fn replace_known(&mut self, response: &mut Response) -> Result<()> {
        let Mode::Making(making) = &mut response.inspector.mode else { return Ok(()) };
        making.skips_rules = true;
        let (document, mut changes) = (self.document()?, Changes::new());
        let (items, policy) =
            (self.body.items(document.root(), response), &response.options.policy);
        values::replace_known(&items, policy, &mut response.inspector, &mut changes)?;
        self.json = document.spliced(&changes);
        Ok(())
    }

    pub fn take_output(&mut self) -> String {
        if self.is_approved { std::mem::take(&mut self.json) } else { String::new() }
    }

    pub fn abandon(&mut self) {
        self.json = String::new();
    }
}

/// The strings and numbers of one kind, each with the item that it is in.
fn leaves<'a>(
    items: &'a [Item<'a>],
    kind: ChannelKind,
) -> impl Iterator<Item = (Json<'a>, &'a Item<'a>)> {
    items.iter().filter(move |item| item.kind == kind).flat_map(|item| {
        let leaves = item.node.subtree().filter(|node| node.is_string() || node.is_number());
        leaves.map(move |leaf| (leaf, item))
    })
}

/// A leaf as an approver sees it: JSON in it as a tool call is shown.
fn shown(leaf: Json) -> Cow<str> {
    let text = leaf.text();
    if json::as_document(&text).is_some() { readable(&text).into() } else { text }
}

/// Makes `all` the redactions of the leaves' joined text, each where it stands.
fn redact_leaves<'a>(
    leaves: impl Iterator<Item = (Json<'a>, &'a Item<'a>)>,
    all: &[Redaction],
    mode: &mut Mode,
    changes: &mut Changes,
) -> Result<()> {
    let mut start = 0;
    for (leaf, item) in leaves {
        let text = shown(leaf);
        let own = Redaction::within(all, start..start + text.len());
        start += text.len() + SEPARATOR.len();
        if !own.is_empty() {
            require(!matches!(item.role, Role::Fixed), Reason::Blocked)?;
            if let Mode::Making(making) = mode {
                making.place = item.part.place();
                own.iter()
                    .try_for_each(|it| making.note(&it.replacement, &text[it.range.clone()]))?;
            }
            let edited = match json::as_document(&text).is_some() {
                true => redact_spans(&text, &own)?,
                false => redacted(&text, &own).unwrap_or_default(),
            };
            changes.insert(leaf.id, Some(json::quote(&edited)));
        }
    }
    Ok(())
}
