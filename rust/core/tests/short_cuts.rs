//! Every short cut against the plain path, on seeded random input: the same bytes after each chunk.

use std::sync::Arc;

use holdback_core::{
    Action, ChannelKind, Delivery, FilterSpec, Format, Options, Policy, Reason, RuleSpec, Session,
    Source, Unit,
};

const PIECES: &[&str] = &[
    "a", "b", "ab", " ", " ", "the ", "CASE-", "12", "3456", "7", "key=", "\n", "\"", "\\", ".",
    "é", "ﬁ", "中", "１", "\u{200B}", "😀", "night", "jar", "BEGIN", "END", "@", "x.io",
];
const PATTERNS: &[&str] = &[
    "CASE-[0-9]{6}",
    r"\b[a-z]{1,40}@[a-z]+\.io",
    r"key=(?P<value>\S{3,})",
    r"BEGIN[\s\S]{0,300}?END",
    "(ab)*7",
    r"\b\d{5}\b",
    "fi中",
    r"(?:[a-z]{2,9} ){3}12",
    r"(?m)^b+$",
];

struct Random(u64);

impl Random {
    fn below(&mut self, limit: usize) -> usize {
        self.0 = self.0.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (self.0 >> 33) as usize % limit
    }

    fn text(&mut self, most_pieces: usize) -> String {
        (0..=self.below(most_pieces)).map(|_| PIECES[self.below(PIECES.len())]).collect()
    }

    fn policy(&mut self) -> Arc<Policy> {
        self.policy_with(Vec::new())
    }

    fn policy_with(&mut self, mut terms: Vec<String>) -> Arc<Policy> {
        terms.extend(["nightjar".into(), "the ab".into()]);
        let patterns = PATTERNS.iter().map(|pattern| Source::Pattern((*pattern).into()));
        let sources = patterns.chain([Source::Terms(terms)]);
        let rules: Vec<RuleSpec> = (sources.enumerate().filter(|_| self.below(2) == 0))
            .map(|(number, source)| RuleSpec {
                id: number.to_string(),
                source,
                action: if number == 5 { Action::Flag } else { Action::Redact },
                replacement: format!("<{number}>"),
                channels: ChannelKind::ALL.into(),
                filter: FilterSpec::default(),
            })
            .collect();
        Arc::new(Policy::new(&rules, [8 << 10, 32 << 20][self.below(2)], None).unwrap())
    }
}

/// A session with its short cuts and one without.
fn pair(policy: &Arc<Policy>, delivery: Delivery) -> (Session, Session) {
    let options = Arc::new(Options::new(Arc::clone(policy), Unit::Prefix).unwrap());
    let [quick, mut plain] =
        [(); 2].map(|()| Session::new(Arc::clone(&options), delivery, false, None));
    plain.disable_short_cuts();
    (quick, plain)
}

fn push_text(session: &mut Session, delta: &str, short_cuts_taken: &mut usize) -> String {
    if let Some((released, is_whole)) = session.relay_if_clean(delta) {
        assert!(!is_whole || released == delta);
        *short_cuts_taken += 1;
        return released.into();
    }
    session.push_text(delta);
    session.take_text(str::to_owned)
}

#[test]
fn clean_deltas_release_what_the_plain_path_does() {
    let (mut quick_taken, mut plain_taken) = (0, 0);
    for seed in 0..150 {
        let random = &mut Random(seed);
        let (mut quick, mut plain) = pair(&random.policy(), Delivery::Text);
        for _ in 0..600 {
            let delta = random.text(2);
            let released = push_text(&mut quick, &delta, &mut quick_taken);
            assert_eq!(released, push_text(&mut plain, &delta, &mut plain_taken), "seed {seed}");
            assert_eq!(quick.held_bytes(), plain.held_bytes(), "seed {seed}");
        }
    }
    assert!(quick_taken > 10_000 && plain_taken == 0);
}

/// Bulk text goes through scouts and lanes, and single characters through neither.
#[test]
fn bulk_text_releases_what_single_characters_do() {
    let mut redacted = 0;
    for seed in 0..150 {
        let random = &mut Random(seed);
        let policy = random.policy();
        let (mut bulk, mut single) = pair(&policy, Delivery::Text);
        let (mut whole, mut sent) = (String::new(), String::new());
        for _ in 0..6 {
            let most_pieces = [3, 300, 6000][random.below(3)];
            let chunk = random.text(most_pieces);
            let by_character =
                chunk.chars().map(|c| push_text(&mut single, c.encode_utf8(&mut [0; 4]), &mut 0));
            let released = push_text(&mut bulk, &chunk, &mut 0);
            assert_eq!(released, by_character.collect::<String>(), "seed {seed}");
            (whole, sent) = (whole + &chunk, sent + &released);
        }
        bulk.finish(Some("stop"));
        let expected = policy.redact(&whole, ChannelKind::Text).unwrap();
        redacted += usize::from(expected.is_some());
        assert_eq!(sent + &bulk.take_text(str::to_owned), expected.unwrap_or(whole), "seed {seed}");
    }
    assert!(redacted > 100);
}

/// One of `values`, in a spelling that folds to the plain one or that breaks it.
fn disguised(random: &mut Random, values: &[impl AsRef<str>]) -> String {
    let mut text = String::new();
    for c in values[random.below(values.len())].as_ref().chars() {
        match (random.below(40), c) {
            (0, _) => text.extend([c, ['\u{200B}', '\u{AD}', '\u{E0041}'][random.below(3)]]),
            (1, '!'..='~') => text.extend(char::from_u32(c as u32 + 0xFEE0)),
            (2, _) => text.extend(c.to_uppercase()),
            (3, _) => text.push(['é', '中', 'ﬁ', 'x', '\u{212A}'][random.below(5)]),
            (..12, '-') => text.push('\u{2011}'),
            (..12, ' ') => text.push('\u{202F}'),
            _ => text.push(c),
        }
    }
    text + [" ", " ", ""][random.below(3)]
}

/// The sieve works where values are rare. Exact searches alone pass over nothing.
#[test]
fn sparse_text_has_the_findings_of_exact_searches() {
    const FILLER: &[&str] = &["so ", "we ", "go on, ", "slowly. ", "Why? ", "—", "中", "é ", "\n"];
    const VALUES: &[&str] = &[
        "CASE-123456",
        "ab@x.io",
        "key=secret",
        "BEGIN it END",
        "abab7",
        "12345",
        "fi中",
        "\nbb\n",
        "nightjar",
        "the ab",
        "one two six 12",
    ];
    let mut found = 0;
    for seed in 0..300 {
        let random = &mut Random(seed);
        let letter = |random: &mut Random| match random.below(60) {
            0 => ['é', 'ж', '-', ' '][random.below(4)],
            _ => char::from(b'a' + random.below(26) as u8),
        };
        let name =
            |random: &mut Random| (0..2 + random.below(20)).map(|_| letter(random)).collect();
        let names: Vec<String> = (0..[1, 40, 900][random.below(3)]).map(|_| name(random)).collect();
        let policy = random.policy_with(names.clone());
        let mut text = String::new();
        while text.len() < 20_000 {
            text += &match random.below(120) {
                0 => disguised(random, VALUES),
                1 => disguised(random, &names),
                _ => FILLER[random.below(FILLER.len())].into(),
            };
        }
        let every_rule = Vec::from_iter(0..=PATTERNS.len());
        let expected = policy.scan_only(&text, ChannelKind::Text, &every_rule).unwrap();
        assert_eq!(policy.scan(&text, ChannelKind::Text).unwrap(), expected, "seed {seed}");
        found += expected.len();
    }
    assert!(found > 3000, "{found}");
}

/// `TEXT`, `PAD` and `N` vary from event to event.
const STREAMS: &[(&str, &str, &str)] = &[
    (
        "openai-chat",
        "data: {\"created\":N,\"choices\":[{\"index\":0,\"delta\":{\"content\":TEXT}}],\"obfuscation\":\"PAD\"}\n\n",
        "data: {\"choices\":[{\"index\":0,\"delta\":{},\"finish_reason\":\"stop\"}]}\n\ndata: [DONE]\n\n",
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
    let (mut released, mut failed) = (0, 0);
    for seed in 0..3000 {
        let random = &mut Random(seed);
        let (name, event, ending) = STREAMS[random.below(STREAMS.len())];
        let mut stream = Vec::new();
        for _ in 0..12 {
            let event = event
                .replace('N', &random.below(200).to_string())
                .replace("PAD", &" ".repeat(random.below(12)));
            stream.extend(
                event.replace("TEXT", &serde_json::to_string(&random.text(3)).unwrap()).bytes(),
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
        let (mut quick, mut plain) =
            pair(&Random(seed % 4).policy(), Delivery::Wire { format, body: false });
        for chunk in stream.chunks([1, 37, 500][random.below(3)]).map(Some).chain([None]) {
            let [ours, expected] = [&mut quick, &mut plain].map(|session| {
                match chunk {
                    Some(chunk) => session.push_bytes(chunk),
                    None => session.finish(None),
                }
                (session.take_bytes(<[u8]>::to_vec), session.reason())
            });
            assert_eq!(ours, expected, "seed {seed}");
        }
        *(if quick.reason() == Some(Reason::Released) { &mut released } else { &mut failed }) += 1;
    }
    assert!(released > 500 && failed > 500, "{released} released, {failed} failed");
}
