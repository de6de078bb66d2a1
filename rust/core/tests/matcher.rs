//! The matcher's ways through a text against each other, on seeded random input.

mod common;

use std::sync::Arc;

use common::{PATTERNS, Random};
use holdback_core::{ChannelKind, Delivery, Options, Policy, Session, Unit};

fn session(policy: &Arc<Policy>) -> Session {
    let options = Options::new(Arc::clone(policy), Unit::Prefix).unwrap();
    Session::new(Arc::new(options), Delivery::Text, false, None)
}

fn push_text(session: &mut Session, delta: &str) -> String {
    session.push_text(delta);
    session.take_text(str::to_owned)
}

/// Bulk text goes through scouts and lanes, and single characters through neither.
#[test]
fn bulk_text_releases_what_single_characters_do() {
    let mut redacted = 0;
    for seed in 0..150 {
        let random = &mut Random(seed);
        let policy = random.policy();
        let [mut bulk, mut single] = [(); 2].map(|()| session(&policy));
        let (mut whole, mut sent) = (String::new(), String::new());
        for _ in 0..6 {
            let most_pieces = [3, 300, 6000][random.below(3)];
            let chunk = random.text(most_pieces);
            let by_character =
                chunk.chars().map(|c| push_text(&mut single, c.encode_utf8(&mut [0; 4])));
            let released = push_text(&mut bulk, &chunk);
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
