//! The formats of agents and their tools, in which a piece's place depends on earlier events.

use std::collections::{BTreeMap, BTreeSet};

use super::{Add, Field, Joining, index};
use crate::json::Json;

#[derive(Default)]
pub struct Reader {
    joining: Joining,
    /// Each step is an answer of its own, and the AI SDK forgets its ids at the end of one.
    step: usize,
    /// The step in which each part began.
    steps: BTreeMap<(Field, String), usize>,
    /// The ids that an AG-UI chunk without one continues.
    message: String,
    call: String,
    /// The parts of an interaction that have text, and so do not open again.
    begun: BTreeSet<(Field, String)>,
    /// An MCP client takes the first response.
    is_answered: bool,
}

impl Reader {
    pub fn new(joining: Joining) -> Self {
        Self { joining, ..Self::default() }
    }

    fn place(&mut self, field: Field, part: &str, piece: &Json) -> String {
        if field == Field::Arguments || self.joining == Joining::EachPart {
            return part.into();
        }
        if *piece == Json::Null {
            return self.step.to_string();
        }
        self.steps.entry((field, part.into())).or_insert(self.step).to_string()
    }

    pub fn read_ai_sdk(&mut self, chunk: &Json, add: Add) {
        let (field, id, piece) = match &*chunk.at("type").text() {
            "text-delta" => (Field::Answer, "id", "delta"),
            "reasoning-delta" => (Field::Reasoning, "id", "delta"),
            "tool-input-start" | "tool-input-delta" => {
                (Field::Arguments, "toolCallId", "inputTextDelta")
            }
            "finish-step" => return self.step += 1,
            _ => return,
        };
        let part = format!("{}/{}", self.step, chunk.at(id).text());
        add(field, &self.place(field, &part, chunk.at(piece)), chunk.at(piece));
    }

    pub fn read_ag_ui(&mut self, event: &Json, add: Add) {
        let (field, current, id) = match &*event.at("type").text() {
            "TEXT_MESSAGE_CONTENT" | "TEXT_MESSAGE_CHUNK" => {
                (Field::Answer, &mut self.message, "messageId")
            }
            "REASONING_MESSAGE_CONTENT" | "REASONING_MESSAGE_CHUNK" => {
                (Field::Reasoning, &mut self.message, "messageId")
            }
            "THINKING_TEXT_MESSAGE_CONTENT" => {
                self.message.clear();
                let piece = event.at("delta");
                return add(Field::Reasoning, &self.place(Field::Reasoning, "", piece), piece);
            }
            "TOOL_CALL_RESULT" => return self.step += 1,
            "TOOL_CALL_START" | "TOOL_CALL_ARGS" | "TOOL_CALL_CHUNK" => {
                (Field::Arguments, &mut self.call, "toolCallId")
            }
            _ => return,
        };
        if *event.at(id) != Json::Null {
            *current = format!("#{}", event.at(id).text());
        }
        let part = current.clone();
        add(field, &self.place(field, &part, event.at("delta")), event.at("delta"));
    }

    pub fn read_interactions(&mut self, event: &Json, is_body: bool, add: Add) {
        let at = index(event.at("index"), 0);
        match &*event.at("event_type").text() {
            _ if is_body => self.open_steps(event, add),
            "step.start" => self.open_step(event.at("step"), &at, add),
            "step.delta" => {
                let pieces = [
                    (Field::Answer, "delta.text"),
                    (Field::Reasoning, "delta.content.text"),
                    (Field::Arguments, "delta.arguments"),
                ];
                for (field, path) in pieces {
                    self.write(field, format!("{at}/0"), event.at(path), add);
                }
            }
            _ => {}
        }
    }

    fn open_steps(&mut self, interaction: &Json, add: Add) {
        for (at, step) in interaction.at("steps").items().iter().enumerate() {
            self.open_step(step, &at.to_string(), add);
        }
    }

    /// A delta continues the last content of its step, so they are counted from the end.
    fn open_step(&mut self, step: &Json, at: &str, add: Add) {
        let mut pieces = Vec::new();
        for (field, list) in [(Field::Reasoning, "summary"), (Field::Answer, "content")] {
            let from_end = step.at(list).items().iter().rev().enumerate().rev();
            pieces.extend(from_end.map(|(number, content)| (field, number, content.at("text"))));
        }
        if step.at("type").text().ends_with("_input") {
            pieces.clear();
        }
        pieces.push((Field::Arguments, 0, step.at("arguments")));
        for (field, number, piece) in pieces {
            let part = format!("{at}/{number}");
            if !self.begun.contains(&(field, part.clone())) {
                self.write(field, part, piece, add);
            }
        }
    }

    /// Arguments that come as a value are whole, and no piece.
    fn write(&mut self, field: Field, part: String, piece: &Json, add: Add) {
        if !piece.units().is_empty() {
            add(field, &self.place(field, &part, piece), piece);
            self.begun.insert((field, part));
        }
    }

    pub fn read_mcp(&mut self, message: &Json, add: Add) {
        let is_response = ["result", "error"].iter().any(|key| *message.at(key) != Json::Null);
        if !is_response || std::mem::replace(&mut self.is_answered, true) {
            return;
        }
        read_result(message.at("result"), "0", add);
        // A task that has finished holds its tool's result.
        read_result(message.at("result.result"), "task", add);
    }
}

fn read_result(result: &Json, place: &str, add: Add) {
    let in_prompt = result.at("messages").items().iter().flat_map(blocks);
    // A client shows each block by itself.
    for (at, block) in
        blocks(result).chain(result.at("contents").items()).chain(in_prompt).enumerate()
    {
        add(Field::Result, &format!("{place}/{at}"), block.at("text"));
        add(Field::Result, &format!("{place}/{at}/resource"), block.at("resource.text"));
    }
    match result.at("structuredContent") {
        data @ (Json::List(_) | Json::Object(_)) => add(Field::Arguments, place, data),
        text => add(Field::Result, place, text),
    }
}
/// Content is one block, or a list of them.
fn blocks(holder: &Json) -> impl Iterator<Item = &Json> {
    holder.at("content").items().iter().chain([holder.at("content")])
}
