//! The formats of model APIs, in which each event says where its text belongs.

use super::{Add, Field, index};
use crate::json::Json;

pub fn read_openai_chat(event: &Json, add: Add) {
    for (position, choice) in event.at("choices").items().iter().enumerate() {
        let (place, delta) = (index(choice.at("index"), position), choice.at("delta"));
        add(Field::Reasoning, &place, delta.at("reasoning_content"));
        read_content(delta.at("content"), Field::Answer, &place, add);
        if [delta, choice.at("message")] == [&Json::Null; 2] {
            add(Field::Answer, &place, choice.at("text"));
        }
        for (position, call) in delta.at("tool_calls").items().iter().enumerate() {
            let number = index(call.at("index"), position).replace("-1", &position.to_string());
            add(Field::Arguments, &format!("{place}/{number}"), call.at("function.arguments"));
        }
    }
}

fn read_content(content: &Json, field: Field, place: &str, add: Add) {
    add(field, place, content);
    for part in content.items() {
        add(field, place, part.at("text"));
        read_content(part.at("thinking"), Field::Reasoning, place, add);
    }
}

pub fn read_openai_responses(kind: &str, event: &Json, add: Add) {
    let field = match kind {
        "response.output_text.delta" => Field::Answer,
        "response.reasoning_text.delta" => Field::Reasoning,
        "response.function_call_arguments.delta" => Field::Arguments,
        _ => return,
    };
    let keys = ["output_index", "content_index", "summary_index", "command_index"];
    add(field, &keys.map(|key| index(event.at(key), 0)).join("/"), event.at("delta"));
}

pub fn read_anthropic(kind: &str, event: &Json, is_body: bool, add: Add) {
    let blocks = match kind {
        "message" if is_body => event.at("content").items(),
        _ if is_body => return,
        "message_start" => event.at("message.content").items(),
        "content_block_start" => std::slice::from_ref(event.at("content_block")),
        "content_block_delta" => {
            add(Field::Arguments, &index(event.at("index"), 0), event.at("delta.partial_json"));
            std::slice::from_ref(event.at("delta"))
        }
        _ => return,
    };
    for block in blocks {
        add(Field::Reasoning, "0", block.at("thinking"));
        add(Field::Answer, "0", block.at("text"));
    }
}

pub fn read_gemini(event: &Json, add: Add) {
    for (position, candidate) in event.at("candidates").items().iter().enumerate() {
        for part in candidate.at("content.parts").items() {
            let field =
                if part.at("thought").is_truthy() { Field::Reasoning } else { Field::Answer };
            add(field, &index(candidate.at("index"), position), part.at("text"));
        }
    }
}

pub fn read_ollama(event: &Json, add: Add) {
    add(Field::Reasoning, "0", event.at("thinking"));
    add(Field::Reasoning, "0", event.at("message.thinking"));
    add(Field::Answer, "0", event.at("response"));
    add(Field::Answer, "0", event.at("message.content"));
}

pub fn read_bedrock(name: &str, event: &Json, add: Add) {
    let block = match name {
        "contentBlockStart" => event.at("start"),
        "contentBlockDelta" => event.at("delta"),
        _ => return,
    };
    read_bedrock_text(block, add);
    add(Field::Arguments, &index(event.at("contentBlockIndex"), 0), block.at("toolUse.input"));
}

fn read_bedrock_text(block: &Json, add: Add) {
    add(Field::Reasoning, "0", block.at("reasoningContent.text"));
    add(Field::Reasoning, "0", block.at("reasoningContent.reasoningText.text"));
    for holder in block.at("citationsContent.content").items().iter().chain([block]) {
        add(Field::Answer, "0", holder.at("text"));
    }
}

/// Claude's events have a type. Nova's are those of Converse, each under its name.
pub fn read_bedrock_invoke(event: &Json, is_body: bool, add: Add) {
    if *event.at("type") != Json::Null {
        read_anthropic(&event.at("type").text(), event, is_body, add);
    } else if is_body {
        event.at("output.message.content").items().iter().for_each(|it| read_bedrock_text(it, add));
    } else {
        for (name, inner) in event.members() {
            read_bedrock(&String::from_utf16_lossy(name), inner, add);
        }
    }
}
