//! Logprobs and token ids, which spell the text again and may run ahead of it.

use std::borrow::Cow;

use super::reader::EventReader;
use crate::json::Json;
use crate::reason::Result;
use crate::release::{Halves, Purpose};
use crate::rule::ChannelKind;
use crate::wire::claims::{Field, Spelling};
use crate::wire::clean::Reading;
use crate::wire::pending::Tokens;
use crate::wire::unclaimed::is_known_key;

impl EventReader<'_, '_> {
    /// Chosen tokens are channels of their own, since they can come before their text or without it.
    pub(super) fn tokens(&mut self, node: Json, spelling: Spelling) -> Result<()> {
        let mut spelled = Spelled::default();
        spelled.read(
            node,
            if node.is_string() { "token" } else { "" },
            spelling != Spelling::Alternatives,
        );
        let Spelled { chosen, chosen_bytes, mut others } = spelled;
        let streamed = spelling != Spelling::OfEarlierText && self.tracker.verdict.is_none();
        let own_kind =
            self.kinds.iter().rfind(|(choice, _)| *choice == self.choice).map(|(_, kind)| *kind);
        let kind = own_kind.unwrap_or(ChannelKind::Text);
        // Approvers do not read tokens, so any of their redactions may be in ones that run ahead.
        let is_out_of_step = self.response.is_gated()
            && !self.originals.iter().any(|(piece, _)| piece.text() == chosen);
        let mut tokens = Tokens {
            node: node.id,
            spelled: Vec::new(),
            next_piece: None,
            is_summary: !streamed || own_kind.is_none() || is_out_of_step,
        };
        if streamed && own_kind.is_none() {
            let awaited = &mut self.tracker.choices.get(self.choice)?.awaited_piece;
            tokens.next_piece = Some(awaited.get_or_insert_default().clone());
        }
        let spellings = [chosen, String::from_utf8_lossy(&chosen_bytes).into_owned()];
        for (source, text) in spellings.into_iter().enumerate().filter(|(_, text)| !text.is_empty())
        {
            if streamed {
                let named = Field::OTHER.named(("tokens", source, kind));
                let channel = self.channel(Field { kind, purpose: Purpose::Tokens, ..named })?;
                let halves = Halves::default();
                tokens.spelled.push(self.append(node, channel, &text, halves, None)?);
            } else {
                others.push(text.into());
            }
        }
        for text in &others {
            let redacted = self.tracker.clean.inspect(text, Reading::Token(kind), self.response)?;
            tokens.is_summary |= redacted.is_some();
        }
        self.pending.tokens.push(tokens);
        Ok(())
    }
}

/// Keys under which the tokens are alternatives, and not the ones that were chosen.
const ALTERNATIVES: [&str; 2] = ["top_logprobs", "topCandidates"];

/// The text that logprobs spell.
#[derive(Default)]
struct Spelled<'a> {
    /// The chosen tokens, joined.
    chosen: String,
    /// The same from their `bytes`.
    chosen_bytes: Vec<u8>,
    /// Every other string and list of bytes.
    others: Vec<Cow<'a, str>>,
}

impl<'a> Spelled<'a> {
    fn read(&mut self, node: Json<'a>, key: &str, is_chosen: bool) {
        if node.is_string() {
            match key {
                "token" | "tokens" if is_chosen => self.chosen += &node.text(),
                "word" if is_chosen => self.chosen.extend([&*node.text(), " "]),
                _ => self.others.push(node.text()),
            }
        } else if key == "bytes" && node.is_array() && node.items().all(Json::is_number) {
            let bytes: Vec<u8> = node.items().filter_map(|byte| byte.raw().parse().ok()).collect();
            match is_chosen {
                true => self.chosen_bytes.extend(bytes),
                false => self.others.push(String::from_utf8_lossy(&bytes).into_owned().into()),
            }
        } else if node.is_array() || node.is_object() {
            node.items().for_each(|item| self.read(item, key, is_chosen));
            for (name, value) in node.members() {
                let name = name.text();
                let is_word = name == "text" && node.get("type").is("word_info");
                let key = if is_word { "word" } else { &name };
                self.read(value, key, is_chosen && !ALTERNATIVES.contains(&&*name));
                // Legacy completions list each alternative as a key.
                if !is_known_key(&name) {
                    self.others.push(name);
                }
            }
        }
    }
}
