//! The text that logprobs spell.

use crate::json::Json;

/// Keys under which the tokens are alternatives, and not the ones that were chosen.
const ALTERNATIVES: [&str; 2] = ["top_logprobs", "topCandidates"];

#[derive(Default)]
pub(super) struct Spelling {
    /// The chosen tokens, joined.
    pub chosen: String,
    /// The same from their `bytes`.
    pub chosen_bytes: Vec<u8>,
    /// Every other string and list of bytes.
    pub others: Vec<String>,
}

impl Spelling {
    pub fn of(tokens: Json) -> Self {
        let mut spelling = Self::default();
        spelling.read(tokens, "", true);
        spelling
    }

    fn read(&mut self, node: Json, key: &str, is_chosen: bool) {
        if node.is_string() {
            match key {
                "token" | "tokens" if is_chosen => self.chosen += &node.text(),
                _ => self.others.push(node.text().into_owned()),
            }
        } else if key == "bytes" && node.is_array() && node.items().all(Json::is_number) {
            let bytes: Vec<u8> = node.items().filter_map(|byte| byte.raw().parse().ok()).collect();
            match is_chosen {
                true => self.chosen_bytes.extend(bytes),
                false => self.others.push(String::from_utf8_lossy(&bytes).into_owned()),
            }
        } else {
            node.items().for_each(|item| self.read(item, key, is_chosen));
            for (name, value) in node.members() {
                let name = name.text();
                self.read(value, &name, is_chosen && !ALTERNATIVES.contains(&&*name));
                // Legacy completions list each alternative as a key.
                if !super::unclaimed::is_known_key(&name) {
                    self.others.push(name.into_owned());
                }
            }
        }
    }
}
