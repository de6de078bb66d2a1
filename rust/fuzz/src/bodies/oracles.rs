//! What must hold for any bytes that are given as a prompt or an error body.

use std::collections::BTreeSet;
use std::sync::Arc;

use holdback_core::{
    Body, Delivery, Expected, Options, Outline, Policy, Reason, Redaction, RequestLine, Session,
    Unit,
};

use crate::dice::Dice;
use crate::json::Json;
use crate::marker::Policies;
use crate::wire::exemptions::{is_among, is_any_id};

/// The keys whose strings a prompt keeps, beside ids and signatures.
const EXEMPT: &str = "role type";
/// The keys whose strings it keeps if they are base64.
const MEDIA: &str = "bytes images file_data url image_url audio_url blob";
const MIN_MEDIA_BYTES: usize = 128;
/// The core's parser takes this depth.
const SAFE_DEPTH: usize = 64;
const LABELS: [&str; 4] = ["█", "\"", "\\", "[\n"];

struct Outcome {
    output: Vec<u8>,
    reason: Option<Reason>,
    has_findings: bool,
}

enum Approver<'a, 'b> {
    /// The session is not gated.
    Unneeded,
    Absent,
    Lenient,
    Redacting(&'a mut Dice<'b>),
}

/// The last who may have redacted a body.
#[derive(Clone, Copy, PartialEq)]
enum Editor {
    Nobody,
    Rules,
    Approver,
}

struct Case<'a> {
    kind: Body,
    policies: &'a Policies,
    body: &'a [u8],
    /// Nothing unless the body is JSON to every reader.
    json: Option<Json>,
}

pub fn check(kind: Body, policies: &Policies, body: &[u8], dice: &mut Dice) {
    let case = Case { kind, policies, body, json: parse(body) };
    case.check_outline();
    let clean = case.run(&policies.lenient, Approver::Unneeded);
    case.check_outcome(&clean, Editor::Nobody);
    case.require(!case.is_plain_json() || clean.is_released(), "JSON was refused", &clean);

    let redacted = case.run(&policies.redacting, Approver::Unneeded);
    case.check_outcome(&redacted, Editor::Rules);
    let may_block = kind == Body::Prompt && redacted.has_findings;
    let is_due = redacted.reason == clean.reason || may_block && redacted.is_blocked();
    case.require(is_due, "a redaction changed the reason", &redacted);

    let blocked = case.run(&policies.blocking, Approver::Unneeded);
    case.check_outcome(&blocked, Editor::Rules);
    case.require(blocked.is_blocked() == redacted.has_findings, "blocking differs", &blocked);

    let waiting = case.run(&policies.redacting, Approver::Absent);
    case.require(waiting.output.is_empty() && !waiting.is_released(), "no commit", &waiting);
    let approved = case.run(&policies.redacting, Approver::Lenient);
    let is_same = (&approved.output, approved.reason) == (&redacted.output, redacted.reason);
    case.require(is_same, "the result changes with a gate", &approved);

    let edited = case.run(&policies.redacting, Approver::Redacting(dice));
    case.check_outcome(&edited, Editor::Approver);
    // A span blocks in a schema's fixed parts, or if it is only the punctuation of JSON in a string.
    let may_block = kind == Body::Prompt || case.may_have_json_in_string();
    let is_due = edited.reason == redacted.reason || may_block && edited.is_blocked();
    case.require(is_due, "an approver's redaction changed the reason", &edited);
}

fn parse(body: &[u8]) -> Option<Json> {
    let text = str::from_utf8(body).ok()?;
    Json::parse_strictly(text.strip_prefix('\u{FEFF}').unwrap_or(text))
}

impl Outcome {
    fn is_released(&self) -> bool {
        self.reason == Some(Reason::Released)
    }

    fn is_blocked(&self) -> bool {
        self.reason == Some(Reason::Blocked)
    }
}

impl Case<'_> {
    #[track_caller]
    fn require(&self, holds: bool, fault: &str, outcome: &Outcome) {
        let kind = if self.kind == Body::Prompt { "prompt" } else { "error" };
        let [body, output] = [self.body, &outcome.output].map(String::from_utf8_lossy);
        assert!(
            holds,
            "{fault}: {kind}, {}\n{body}\n{:?}\n{output}",
            self.policies.name, outcome.reason
        );
    }

    fn run(&self, policy: &Arc<Policy>, mut approver: Approver) -> Outcome {
        let options = Options::new(Arc::clone(policy), Unit::Answer).unwrap();
        let is_gated = !matches!(approver, Approver::Unneeded);
        let mut session =
            Session::new(options.into(), Delivery::Document(self.kind), is_gated, None);
        session.push_bytes(self.body);
        session.finish(None);
        while let Some(unit) = session.next_pending() {
            assert_eq!(session.take_bytes(<[u8]>::len), 0, "a body left before its last commit");
            let redactions = match &mut approver {
                Approver::Unneeded => panic!("a unit waits without a gate"),
                Approver::Absent => continue,
                Approver::Lenient => Vec::new(),
                Approver::Redacting(dice) => spans(unit.text.chars().count(), dice),
            };
            session.commit(unit.number, &redactions).unwrap();
        }
        let output = session.take_bytes(<[u8]>::to_vec);
        let has_findings = session.finding_counts().next().is_some();
        Outcome { output, reason: session.reason(), has_findings }
    }

    fn check_outcome(&self, outcome: &Outcome, editor: Editor) {
        let require = |holds, fault| self.require(holds, fault, outcome);
        require(outcome.reason.is_some_and(|it| it != Reason::ScannerFailed), "no verdict");
        if !outcome.is_released() {
            return require(outcome.output.is_empty(), "a refused body left");
        }
        // What is not UTF-8 leaves as it was read.
        let is_unchanged = outcome.output == String::from_utf8_lossy(self.body).as_bytes();
        let may_change = outcome.has_findings || editor == Editor::Approver;
        require(may_change || is_unchanged, "a clean body was changed");
        if editor == Editor::Nobody {
            return;
        }
        let Some(original) = &self.json else {
            let text = String::from_utf8_lossy(&outcome.output);
            let has_marker = self.kind == Body::Error && self.sees_marker_in(&text, editor);
            return require(!has_marker, "marker in the text");
        };
        let Some(json) = parse(&outcome.output) else { return require(false, "JSON is broken") };
        require(original.has_shape_of(&json, 1), "the shape changed");
        // An approver's edit drops the needless escapes of JSON in a string, unread if literal.
        let may_unveil =
            editor == Editor::Approver && !self.policies.decodes && self.may_have_json_in_string();
        require(may_unveil || !self.has_marker(&json, editor), "marker in an inspected string");
    }

    /// A backslash that an approver writes may spell a marker where there was none.
    fn sees_marker_in(&self, text: &str, editor: Editor) -> bool {
        match editor {
            Editor::Approver => self.policies.sees_marker_in(&text.replace('\\', " ")),
            _ => self.policies.sees_marker_in(text),
        }
    }

    fn has_marker(&self, json: &Json, editor: Editor) -> bool {
        let (sees, mut found) = (|text: &str| self.sees_marker_in(text, editor), false);
        let has_own_metadata = !json.at("metadata").members().is_empty();
        json.walk(&mut Vec::new(), &mut |path, value| {
            let (key, text) = (path.last().map_or("", String::as_str), value.text());
            let is_media =
                is_among(MEDIA, key) && text.len() >= MIN_MEDIA_BYTES && !text.contains(' ');
            let is_exempt = self.kind == Body::Prompt
                && (is_among(EXEMPT, key) || is_any_id(key) || is_media)
                && !(has_own_metadata && path[0] == "metadata");
            found |= sees(key) || sees(&text) && !is_exempt;
        });
        let is_text_part =
            |part: &Json| part.members().len() == 2 && part.at("type").text() == "text";
        for message in json.at("messages").items().iter().filter(|_| self.kind == Body::Prompt) {
            let parts = message.at("content").items();
            if parts
                .iter()
                .all(|part| is_text_part(part) && matches!(part.at("text"), Json::Text(_)))
            {
                found |= sees(&String::from_iter(parts.iter().map(|part| part.at("text").text())));
            }
        }
        found
    }

    fn may_have_json_in_string(&self) -> bool {
        let Some(json) = &self.json else { return self.body.iter().any(|it| b"{[".contains(it)) };
        let mut found = false;
        json.walk(&mut Vec::new(), &mut |path, value| {
            let starts_json = |text: &String| text.trim_ascii_start().starts_with(['{', '[']);
            found |= starts_json(&value.text()) || path.last().is_some_and(starts_json);
        });
        found
    }

    /// Whether it is JSON that is not deep, and in which no key is repeated.
    fn is_plain_json(&self) -> bool {
        let Some(json) = &self.json else { return false };
        let mut is_plain = json.depth() <= SAFE_DEPTH;
        json.walk(&mut Vec::new(), &mut |_, value| {
            let keys = value.members().iter().map(|(key, _)| String::from_utf16_lossy(key));
            is_plain &= BTreeSet::from_iter(keys).len() == value.members().len();
        });
        is_plain
    }

    fn check_outline(&self) {
        let line = RequestLine { method: "POST", path: "/", asks_for_stream: false };
        let outline = Outline::of(None, line, self.body)
            .map(|it| (it.is_json, matches!(it.expected, Expected::Stream)));
        let Some(json) = self.json.as_ref().filter(|_| self.is_plain_json()) else { return };
        let is_zero = matches!(json.at("stream"), Json::Word(word) if word.parse() == Ok(0.0));
        let stream = json.at("stream").is_truthy() && !is_zero;
        assert_eq!(outline, Ok((true, stream)), "another outline: {}", self.body.escape_ascii());
    }
}

/// Ordered, disjoint redactions of a text of so many characters.
fn spans(length: usize, dice: &mut Dice) -> Vec<Redaction> {
    let [gap, longest] = [(); 2].map(|()| dice.pick(&[2, 8, 40, 200]));
    let (mut start, mut all) = (dice.below(gap), Vec::new());
    while start < length {
        let end = length.min(start + 1 + dice.below(longest));
        all.push(Redaction { range: start..end, replacement: dice.pick(&LABELS).into() });
        start = end + dice.below(gap);
    }
    all
}
