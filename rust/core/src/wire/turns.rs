//! Who wrote each part of a request, and in which turn. It goes by the names that providers share.

use super::format::has_any;
use crate::json::{Json, NodeId};
use crate::rule::Origin;

/// A request's members that hold its messages, or the one text of its user.
const CONVERSATION: &[&str] =
    &["messages", "contents", "input", "prompt", "inputText", "message", "params"];
/// Those that a provider puts before the messages.
const PREAMBLE: &[&str] = &[
    "system",
    "instructions",
    "systemInstruction",
    "system_instruction",
    "tools",
    "functions",
    "toolConfig",
    "tool_config",
];
/// Those that hold an application's own text for the model, unlike its tools and settings.
const INSTRUCTIONS: &[&str] = &[
    "system",
    "instructions",
    "systemInstruction",
    "system_instruction",
    "systemPrompt",
    "system_prompt",
    "preamble",
    "context",
    "documents",
    "promptVariables",
    "template",
    "chat_template_kwargs",
];
/// Those that hold another request.
const WRAPPERS: &[&str] = &["generateContentRequest", "converse", "request"];
/// A part with one of these is a tool's result, or what a tool has fetched.
const RESULT_KEYS: &[&str] = &[
    "toolResult",
    "functionResponse",
    "function_response",
    "toolResponse",
    "tool_response",
    "codeExecutionResult",
    "code_execution_result",
    "searchResult",
];

#[derive(Clone, Copy)]
pub(super) struct Part {
    pub origin: Origin,
    /// A model's message begins a turn, so a request adds whole turns to the one before it.
    pub turn: usize,
    /// A tool's definition, or any other member that is neither a message nor an instruction.
    pub is_setting: bool,
}

impl Part {
    pub const USER: Self = Self { origin: Origin::User, turn: 0, is_setting: false };

    pub fn place(self) -> (Origin, usize) {
        (self.origin, self.turn)
    }
}

/// The turn of a setting, which is in no conversation and is sent anew each time.
const AFTER_ALL: usize = usize::MAX;

#[derive(Default)]
pub(super) struct Turns {
    /// Each holds from its node to the next.
    parts: Vec<(NodeId, Part)>,
    turn: usize,
    is_model_speaking: bool,
}

impl Turns {
    pub fn of(request: Json) -> Self {
        let mut turns = Self::default();
        if request.is_object() {
            turns.request(request)
        } else {
            turns.conversation(request)
        }
        turns
    }

    pub fn part_of(&self, node: Json) -> Part {
        let own = self.parts[..self.parts.partition_point(|(start, _)| *start <= node.id)].last();
        let part = own.map_or(Part::USER, |(_, part)| *part);
        Part { turn: part.turn.min(self.turn + 1), ..part }
    }

    fn mark(&mut self, node: Json, origin: Origin, turn: usize) {
        self.parts.push((node.id, Part { origin, turn, is_setting: false }));
    }

    fn request(&mut self, request: Json) {
        for (key, value) in request.members() {
            let name = &*key.text();
            let turn = if PREAMBLE.contains(&name) { 0 } else { AFTER_ALL };
            let fills_template = value.get("variables").exists();
            let is_setting = !INSTRUCTIONS.contains(&name) && !fills_template;
            self.parts.push((key.id, Part { origin: Origin::System, turn, is_setting }));
            let holds_request =
                WRAPPERS.contains(&name) || has_any(value, &["messages", "converse"]);
            if holds_request && value.is_object() {
                self.request(value);
            } else if CONVERSATION.contains(&name) && !fills_template {
                self.conversation(value);
            }
        }
    }

    fn conversation(&mut self, messages: Json) {
        match messages.is_array() {
            true => messages.items().for_each(|message| self.message(message)),
            false => self.message(messages),
        }
    }

    fn message(&mut self, message: Json) {
        let origin = author(message);
        if origin == Origin::Model && !self.is_model_speaking {
            self.turn += 1;
        }
        self.is_model_speaking = origin == Origin::Model;
        self.mark_part(message, origin);
        // One message of a UI has all the steps of an agent, each with its tools' results.
        let lists = message.members().filter(|(key, _)| key.is("content") || key.is("parts"));
        for (_, list) in lists.filter(|_| origin != Origin::Tool) {
            for part in list.items().chain(list.is_object().then_some(list)) {
                self.turn += usize::from(part.get("type").is("step-start"));
                self.mark_part(part, if is_result(part) { Origin::Tool } else { origin });
            }
        }
    }

    /// A call's arguments are the model's, even where they stand beside its result.
    fn mark_part(&mut self, part: Json, origin: Origin) {
        self.mark(part, origin, self.turn);
        for (key, _) in part.members().filter(|_| origin == Origin::Tool) {
            let is_call =
                ["input", "rawInput", "args", "arguments"].iter().any(|name| key.is(name));
            self.mark(key, if is_call { Origin::Model } else { origin }, self.turn);
        }
    }
}

fn author(message: Json) -> Origin {
    let kind = message.get("type").text();
    match &*message.get("role").text().to_ascii_lowercase() {
        "user" | "human" => Origin::User,
        "system" | "developer" => Origin::System,
        "tool" | "function" => Origin::Tool,
        "" if is_result(message) => Origin::Tool,
        "" if matches!(&*kind, "" | "text" | "input_text" | "user_input") => Origin::User,
        _ => Origin::Model,
    }
}

fn is_result(part: Json) -> bool {
    let kind = part.get("type").text();
    let is_call_with_result =
        part.get("toolCallId").exists() && has_any(part, &["output", "result", "errorText"]);
    kind.ends_with("result")
        || kind.ends_with("call_output")
        || kind == "mcp_call"
        || is_call_with_result
        || has_any(part, RESULT_KEYS)
}
