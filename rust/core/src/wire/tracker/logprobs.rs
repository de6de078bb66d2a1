//! Logprobs and token ids, which spell the text again and may run ahead of it.

use super::reader::EventReader;
use crate::json::Json;
use crate::reason::Result;
use crate::release::{Counting, Halves, Purpose};
use crate::rule::ChannelKind;
use crate::wire::claims::Field;
use crate::wire::pending::Tokens;
use crate::wire::tokens::Spelling;

impl EventReader<'_, '_> {
    /// Chosen tokens are channels of their own, since they can come before their text or without it.
    pub(super) fn tokens(&mut self, node: Json, streamed: bool) -> Result<()> {
        let Spelling { chosen, chosen_bytes, mut others } = Spelling::of(node);
        let streamed = streamed && self.tracker.verdict.is_none();
        let own_kind =
            self.kinds.iter().rfind(|(choice, _)| *choice == self.choice).map(|(_, kind)| *kind);
        let kind = own_kind.unwrap_or(ChannelKind::Text);
        let mut tokens = Tokens {
            node: node.id,
            spelled: Vec::new(),
            next_piece: None,
            is_summary: !streamed || own_kind.is_none(),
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
                others.push(text);
            }
        }
        for text in &others {
            tokens.is_summary |= self.response.inspect(text, kind, Counting::Repeated)?.is_some();
        }
        self.pending.tokens.push(tokens);
        Ok(())
    }
}
