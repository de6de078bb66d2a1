//! A gated session releases nothing until a commit, and then exactly the units that it offered.

use std::collections::BTreeMap;
use std::sync::Arc;

use holdback_core::{Pending, Policy, Reason, Redaction, Unit, UnitKind};

use super::client::Received;
use super::joined::has_early_summary;
use super::readers::Field;
use super::run::Setup;
use crate::dice::ranges;

/// What the censor writes in place of every unit of prose.
const BAR: &str = "█";
/// Its characters, and those of the rules' replacements, which win where they are the whole unit.
const LABELS: [char; 4] = ['█', '<', '#', '>'];

#[derive(Clone, Copy, PartialEq)]
enum Approver {
    Absent,
    Lenient,
    Censor,
}

struct Approved {
    /// The units of each channel, joined.
    channels: BTreeMap<usize, String>,
    output: Vec<u8>,
    reason: Option<Reason>,
}

pub fn check(setup: Setup, policy: &Arc<Policy>, stream: &[u8], cuts: &[usize]) {
    let format = setup.format.name;
    let gated = Setup { is_gated: true, ..setup };
    let text = run(Setup { gives_text: true, ..gated }, policy, stream, cuts, Approver::Absent);
    assert!(text.output.is_empty(), "text was delivered without a commit");
    for approver in [Approver::Absent, Approver::Lenient, Approver::Censor] {
        let Approved { channels, mut output, reason } = run(gated, policy, stream, cuts, approver);
        if reason.is_none() && format == "gemini" && output.trim_ascii_start().starts_with(b"[") {
            output.push(b']');
        }
        let Some(received) = Received::parse(format, setup.expects_body, &output) else {
            assert!(approver == Approver::Absent, "malformed output: {}", output.escape_ascii());
            continue;
        };
        let (texts, copies) = (received.texts(format), received.copies(format));
        let is_prose = |field| match field {
            Field::Answer => setup.unit != Unit::Record,
            other => other != Field::Arguments,
        };
        let prose = texts.iter().filter(|((field, _), _)| is_prose(*field));
        let mut prose = prose.map(|(_, text)| String::from_utf16_lossy(text));
        match approver {
            Approver::Absent => {
                assert!(texts.is_empty() && copies.is_empty(), "text left without a commit");
                assert!(reason != Some(Reason::Released), "the ending left without a commit");
            }
            // In the Responses format a client keeps a channel's parts apart.
            Approver::Lenient if reason == Some(Reason::Released) && !has_summaries(&received) => {
                assert!(
                    prose.all(|text| channels.values().any(|offered| match format {
                        "openai-responses" => offered.contains(text.trim_matches('\u{FFFD}')),
                        // Their steps and blocks share a channel.
                        "ai-sdk" | "ag-ui" | "mcp" => offered.contains(&text),
                        _ => *offered == text,
                    })),
                    "a released text is not one that was offered"
                )
            }
            Approver::Lenient => {}
            Approver::Censor => {
                let copies = copies.values().filter(|_| setup.unit != Unit::Record);
                let mut all = prose.chain(copies.map(|text| String::from_utf16_lossy(text)));
                let may_be_json = channels.values().any(|offered| offered.contains(['{', '[']));
                let is_hidden = |text: String| match text.replace(LABELS, "") {
                    rest if may_be_json => is_punctuation(&rest),
                    rest => rest.is_empty(),
                };
                assert!(
                    all.all(is_hidden),
                    "text escaped its redaction: {}",
                    output.escape_ascii()
                );
            }
        }
    }
}

/// Whether it is only what a redaction leaves of JSON, and of JSON in its strings.
fn is_punctuation(text: &str) -> bool {
    let spaces = ["\\n", "\\r", "\\t"];
    let text = spaces.iter().fold(text.to_owned(), |text, space| text.replace(space, ""));
    text.chars().all(|c| "{}[]:,\"\\ \t\r\n".contains(c))
}

/// The text of a chat `message` that precedes the deltas is in their channel, but not among them.
fn has_summaries(received: &Received) -> bool {
    let mut choices = received.events.iter().flat_map(|(_, event)| event.at("choices").items());
    choices.any(|choice| choice.at("message").is_truthy()) || has_early_summary(received)
}

fn run(
    setup: Setup,
    policy: &Arc<Policy>,
    stream: &[u8],
    cuts: &[usize],
    approver: Approver,
) -> Approved {
    let mut session = setup.session(policy);
    let (mut channels, mut output) = (BTreeMap::<usize, String>::new(), Vec::new());
    for chunk in ranges(cuts).map(Some).chain([None]) {
        match chunk {
            Some(chunk) => session.push_bytes(&stream[chunk]),
            None => session.finish(None),
        }
        while let Some(Pending { number, kind, channel_id, text, repeated, .. }) =
            session.next_pending().filter(|_| approver != Approver::Absent)
        {
            let bar = Redaction { range: 0..text.chars().count(), replacement: BAR.into() };
            let is_barred = approver == Approver::Censor && kind == UnitKind::Prose;
            session.commit(number, is_barred.then_some(bar).as_slice()).unwrap();
            channels.entry(channel_id).or_default().extend([repeated, text]);
        }
        session.take_bytes(|bytes| output.extend(bytes));
        session.take_text(|text| output.extend(text.bytes()));
    }
    Approved { channels, output, reason: session.reason() }
}
