//! Templates against parsing, on seeded random input: the same bytes and units after each chunk.

mod common;

use std::sync::Arc;

use common::Random;
use holdback_core::{Delivery, Format, Options, Policy, Reason, Session, Unit};

/// A session with its short cut and one without.
fn pair(policy: Arc<Policy>, unit: Unit, delivery: Delivery, is_gated: bool) -> [Session; 2] {
    let options = Arc::new(Options::new(policy, unit).unwrap());
    let mut pair = [(); 2].map(|()| Session::new(Arc::clone(&options), delivery, is_gated, None));
    pair[1].disable_short_cuts();
    pair
}

/// `TEXT`, `PAD`, `COPY` and `N` vary from event to event.
const STREAMS: &[(&str, &str, &str)] = &[
    (
        "openai-chat",
        "data: {\"created\":N,\"choices\":[{\"index\":0,\"delta\":{\"content\":TEXT}}],\"obfuscation\":\"PAD\"}\n\n",
        "data: {\"choices\":[{\"index\":0,\"delta\":{},\"finish_reason\":\"stop\"}]}\n\ndata: [DONE]\n\n",
    ),
    (
        "openai-chat",
        "data: {\"choices\":[{\"delta\":{COPY\"reasoning\":TEXT}}]}\n\n",
        "data: {\"choices\":[{\"delta\":{},\"finish_reason\":\"stop\"}]}\n\n",
    ),
    (
        "openai-responses",
        "data: {\"type\":\"response.output_text.delta\",\"sequence_number\":N,\"delta\":TEXT}\r\n\r\n",
        "data: {\"type\":\"response.completed\"}\r\n\r\n",
    ),
    (
        "anthropic",
        "event: content_block_delta\ndata: {\"index\":0,\"delta\":{\"text\":TEXT}PAD}\n\n",
        "data: {\"type\":\"message_delta\",\"delta\":{\"stop_reason\":\"end_turn\"}}\n\ndata: {\"type\":\"message_stop\"}\n\n",
    ),
    (
        "gemini",
        "data: {\"candidates\":[{\"content\":{\"parts\":[{\"text\":TEXT}]}}],\"usageMetadata\":{\"totalTokenCount\":N}}\n\n",
        "data: {\"candidates\":[{\"finishReason\":\"STOP\"}]}\n\n",
    ),
    (
        "ollama",
        "{\"created_at\":\"PAD\",\"response\":TEXT,\"done\":false}\n",
        "{\"done\":true,\"done_reason\":\"stop\"}\n",
    ),
];

#[test]
fn familiar_events_mean_what_parsed_ones_do_even_when_damaged() {
    compare_streams(Random::policy, Random::text);
}

#[test]
fn familiar_events_mean_what_parsed_ones_do_under_decoding() {
    compare_streams(Random::decoding_policy, Random::spelled_text);
}

fn compare_streams(policy: fn(&mut Random) -> Arc<Policy>, text: fn(&mut Random, usize) -> String) {
    let policies = Vec::from_iter((0..8).map(|seed| policy(&mut Random(seed))));
    let (mut released, mut failed) = (0, 0);
    for seed in 0..3000 {
        let random = &mut Random(seed);
        let (name, event, ending) = STREAMS[random.below(STREAMS.len())];
        let mut stream = Vec::new();
        for _ in 0..12 {
            let event = event
                .replace("COPY", ["", "", "\"reasoning_content\":TEXT,"][random.below(3)])
                .replace('N', &random.below(200).to_string())
                .replace("PAD", &" ".repeat(random.below(12)));
            stream.extend(
                event.replace("TEXT", &serde_json::to_string(&text(random, 3)).unwrap()).bytes(),
            );
        }
        for _ in 0..random.below(3) {
            let damage: [&[u8]; 10] =
                [b"\"", b"\\", b"\n", b"\r", b"0", b"\xFF", b"\\ud83d", b"\",\"x\":\"", b".5", b""];
            let at = random.below(stream.len());
            stream.splice(
                at..at + random.below(2),
                damage[random.below(damage.len())].iter().copied(),
            );
        }
        stream.extend(ending.bytes());
        let format = Format::all().find(|format| format.name == name).unwrap();
        let (unit, is_gated) = ([Unit::Prefix, Unit::Sentence][random.below(2)], seed % 3 == 0);
        let delivery = Delivery::Wire { format, body: false };
        let policy = Arc::clone(&policies[seed as usize % policies.len()]);
        let [mut quick, mut plain] = pair(policy, unit, delivery, is_gated);
        for chunk in stream.chunks([1, 37, 500][random.below(3)]).map(Some).chain([None]) {
            let [ours, expected] = [&mut quick, &mut plain].map(|session| {
                match chunk {
                    Some(chunk) => session.push_bytes(chunk),
                    None => session.finish(None),
                }
                let mut offered = Vec::new();
                while let Some(unit) = session.next_pending() {
                    session.commit(unit.number, &[]).unwrap();
                    offered.push(unit.text);
                }
                assert_ne!(session.reason(), Some(Reason::ScannerFailed), "a panic, seed {seed}");
                (
                    session.take_bytes(<[u8]>::to_vec),
                    offered,
                    session.held_bytes(),
                    session.reason(),
                )
            });
            assert_eq!(ours, expected, "seed {seed}");
        }
        *(if quick.reason() == Some(Reason::Released) { &mut released } else { &mut failed }) += 1;
    }
    assert!(released > 500 && failed > 500, "{released} released, {failed} failed");
}
