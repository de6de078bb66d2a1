//! Which strings of each format's events a client joins.

mod agents;
mod models;

use crate::json::Json;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Field {
    Answer,
    Reasoning,
    Arguments,
    /// A tool's text, which is prose in every unit.
    Result,
}

/// What a client of the agent formats shows as one text.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Joining {
    #[default]
    AllParts,
    EachPart,
}

pub type Add<'a> = &'a mut dyn FnMut(Field, &str, &Json);

/// Gives `add` each piece in turn, with its field and its place.
pub fn read(format: &str, events: &[(String, Json)], is_body: bool, joining: Joining, add: Add) {
    let mut agent = agents::Reader::new(joining);
    for (name, event) in events {
        let kind = if *event.at("type") == Json::Null { name } else { &event.at("type").text() };
        match format {
            "anthropic" => models::read_anthropic(kind, event, is_body, add),
            "bedrock-invoke" => models::read_bedrock_invoke(event, is_body, add),
            "gemini-interactions" => agent.read_interactions(event, is_body, add),
            "mcp" => agent.read_mcp(event, add),
            _ if is_body => {}
            "openai-chat" => models::read_openai_chat(event, add),
            "openai-responses" => models::read_openai_responses(kind, event, add),
            "gemini" => models::read_gemini(event, add),
            "ollama" => models::read_ollama(event, add),
            "bedrock" => models::read_bedrock(name, event, add),
            "ai-sdk" => agent.read_ai_sdk(event, add),
            "ag-ui" => agent.read_ag_ui(event, add),
            other => panic!("no client reads {other}"),
        }
    }
}

pub fn index(node: &Json, default: usize) -> String {
    if let Json::Word(number) = node { number.clone() } else { default.to_string() }
}
