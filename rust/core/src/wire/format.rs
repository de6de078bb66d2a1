//! What is known of one provider's format. The files in `formats` each fill one in.

use super::claims::Claims;
use super::failure::Failure;
use super::framing::Framing;
use super::request::{Expected, Request, Route};
use crate::json::Json;
use crate::reason::Result;

pub struct Format {
    pub name: &'static str,
    /// Where it is spoken. The first match wins, and `**` covers prefixes such as a deployment.
    pub routes: &'static [(&'static str, Route)],
    /// Routes without model text. They count only where no format's `routes` match.
    pub passes: &'static [&'static str],
    /// What the client of a request waits for.
    pub(super) expects: fn(&Request) -> Expected,
    pub(super) framing: Framing,
    pub(super) wrapping: Option<Wrapping>,
    /// Claims the fields of one event, or of a whole body.
    pub(super) read: for<'a> fn(&mut Claims<'a>, Json<'a>) -> Result<()>,
    /// Whether an error or a ping may hold a piece of text, and must be read like any event.
    pub(super) has_content: fn(Json) -> bool,
    /// Whether an edit has left an SSE event invalid, so that it must go.
    pub(super) is_void: Option<fn(Json) -> bool>,
    pub(super) splitting: Splitting,
    /// Keys whose strings are ids or signatures, and so exempt. In prompts too, but for plain words.
    pub(super) ids: &'static [&'static str],
    /// Further such keys in prompts. `holder.key` counts only in an object of that name or `type`.
    pub(super) prompt_ids: &'static [&'static str],
    /// The keys of its schema that are not in `known_keys.txt`, separated by spaces.
    pub(super) keys: &'static str,
    pub(super) traits: &'static [Trait],
    /// The SSE name of the event on which the format's official SDK raises.
    pub(super) error_name: &'static str,
    /// That event's payload, for `Failure::fill`.
    pub(super) error: &'static str,
    /// The SSE around that event, for clients that need more to stop.
    pub(super) around_error: fn(&Failure) -> [String; 2],
    /// What the SDK ignores between two events.
    pub(super) keep_alive: &'static str,
}

/// An event's JSON inside the JSON of its frame.
#[derive(Clone, Copy)]
pub(super) struct Wrapping {
    /// The name of the frames that have it.
    pub name: &'static str,
    pub unwrap: fn(outer: &str) -> Result<String>,
    pub rewrap: fn(outer: &str, inner: &str) -> Result<String>,
}

/// What a start has of its event under `split_events`, beside the members that are empty. All else
/// comes once, with the last of the text. A path is keys joined by dots, and enters a list's first item.
pub(super) struct Splitting {
    /// Where an event has a piece that it could as well have in several events.
    pub texts: &'static [&'static str],
    /// What says whose text it is, and so is in every start.
    pub repeated: &'static [&'static str],
    /// The same where an SDK would join the repeats, so that only the first start has it.
    pub once: &'static [&'static str],
    /// What clients expect in every event, with the JSON that says nothing yet.
    pub blanks: &'static [(&'static str, &'static str)],
    /// What lets a client resume after the event, which must then stay whole.
    pub checkpoint: Option<&'static str>,
    pub numbering: Option<Numbering>,
    /// Whether an event can be the stream's first for a client, unlike a gateway's ping.
    pub may_open: fn(Json) -> bool,
}

pub(super) struct Numbering {
    pub key: &'static str,
    /// Whether a client may resume from a number in the stream that has this first event.
    pub resumes: fn(Json) -> bool,
}

impl Splitting {
    pub const NEVER: Self = Self {
        texts: &[],
        repeated: &[],
        once: &[],
        blanks: &[],
        checkpoint: None,
        numbering: None,
        may_open: |_| true,
    };
}

#[derive(PartialEq, Eq)]
pub(super) enum Trait {
    /// Once every choice has finished, the end of the input completes the response.
    EndsWithInput,
    /// A tool call has no end of its own.
    CallsEndWithChoice,
    /// Events repeat earlier text.
    Echoes,
    /// An event with text may repeat the finish reason of the one before.
    FinishesRepeatedly,
    /// The events may also come as the elements of one JSON array.
    StreamsAsArray,
    /// Some SDKs see a provider's error only if it follows its event as bare JSON.
    RepeatsErrorsBare,
    /// Its clients know no error but the format's own, so a gateway's cannot be passed on.
    OwnErrorsOnly,
    /// Each event is a whole message and so an answer of its own, a provider's error included.
    MessagesStandAlone,
    /// An SDK takes the members that it does not know from the first event alone.
    FirstEventIsKept,
}

pub(super) const SSE_COMMENT: &str = ": keep-alive\n\n";
pub(super) const BLANK_LINE: &str = "\n\n";

impl Format {
    /// What most formats have in common. It recognises nothing.
    pub(super) const USUAL: Self = Self {
        name: "",
        routes: &[],
        passes: &[],
        expects: |request| Expected::stream_if(request.stream == Some(true)),
        framing: Framing::Sse,
        wrapping: None,
        read: |_, _| super::claims::recognised(false),
        has_content: |_| true,
        is_void: None,
        splitting: Splitting::NEVER,
        ids: &[],
        prompt_ids: &[],
        keys: "",
        traits: &[],
        error_name: "",
        error: "{$details}",
        around_error: |_| Default::default(),
        keep_alive: SSE_COMMENT,
    };

    pub(super) fn has(&self, wanted: Trait) -> bool {
        self.traits.contains(&wanted)
    }

    /// How the events of this name are wrapped, if they are.
    pub(super) fn wrapping_of(&self, name: &str) -> Option<Wrapping> {
        self.wrapping.filter(|wrapping| wrapping.name == name)
    }
}

/// Whether an object has one of these members.
pub(super) fn has_any(object: Json, keys: &[&str]) -> bool {
    keys.iter().any(|key| object.get(key).exists())
}
