//! The matcher's ways through a text against each other, on seeded random input.

mod common;

use std::sync::Arc;

use common::{PATTERNS, Random, seeds, thinning};
use holdback_core::{
    Action, ChannelKind, Delivery, FilterSpec, Kernel, Options, Policy, RuleSpec, Session, Source,
    Unit,
};

/// Runs `test` with each kernel. It returns the blocks that its policies have prefiltered.
fn with_each_kernel(test: fn(Kernel) -> u64) {
    for kernel in Kernel::available() {
        println!("kernel {}", kernel.name);
        match (kernel.name, test(kernel)) {
            ("none", blocks) => assert_eq!(blocks, 0),
            (_, blocks) => {
                assert!(blocks > 100 / thinning() as u64, "only {blocks} blocks were prefiltered")
            }
        }
    }
}

fn forced(kernel: Kernel, mut policy: Arc<Policy>) -> Arc<Policy> {
    Arc::get_mut(&mut policy).unwrap().set_kernel(kernel);
    policy
}

fn session(policy: &Arc<Policy>) -> Session {
    let options = Options::new(Arc::clone(policy), Unit::Prefix).unwrap();
    Session::new(Arc::new(options), Delivery::Text, false, None)
}

fn push_text(session: &mut Session, delta: &str) -> String {
    session.push_text(delta);
    session.take_text(str::to_owned)
}

/// Bulk text goes through the factor table, and single characters through neither.
#[test]
fn bulk_text_releases_what_single_characters_do() {
    with_each_kernel(bulk_text);
}

fn bulk_text(kernel: Kernel) -> u64 {
    let (mut redacted, mut blocks) = (0, 0);
    for seed in seeds(150) {
        let random = &mut Random(seed);
        let policy = forced(kernel, random.policy());
        let [mut bulk, mut single] = [(); 2].map(|()| session(&policy));
        let (mut whole, mut sent) = (String::new(), String::new());
        for _ in 0..6 {
            let most_pieces = [3, 300, 6000][random.below(3)];
            let chunk = match random.below(3) {
                // The prefilter gives way where candidates are dense.
                0 => (0..most_pieces / 20).map(|_| random.text(6) + &" ".repeat(200)).collect(),
                _ => random.text(most_pieces),
            };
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
        blocks += policy.cache_usage().prefiltered_blocks;
    }
    assert!(redacted > 100 / thinning());
    blocks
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

/// The prefilter works where values are rare. Exact searches alone pass over nothing.
#[test]
fn sparse_text_has_the_findings_of_exact_searches() {
    with_each_kernel(sparse_text);
}

fn sparse_text(kernel: Kernel) -> u64 {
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
    let (mut found, mut blocks) = (0, 0);
    for seed in seeds(300) {
        let random = &mut Random(seed);
        let letter = |random: &mut Random| match random.below(60) {
            0 => ['é', 'ж', '-', ' '][random.below(4)],
            _ => char::from(b'a' + random.below(26) as u8),
        };
        let name =
            |random: &mut Random| (0..2 + random.below(20)).map(|_| letter(random)).collect();
        let names: Vec<String> = (0..[1, 40, 900][random.below(3)]).map(|_| name(random)).collect();
        let policy = forced(kernel, random.policy_with(names.clone()));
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
        blocks += policy.cache_usage().prefiltered_blocks;
    }
    assert!(found > 3000 / thinning(), "{found}");
    blocks
}

/// A kernel works on vectors and blocks, so it could lose a value at just one place in either.
#[test]
fn a_value_is_found_at_every_offset() {
    with_each_kernel(every_offset);
}

fn every_offset(kernel: Kernel) -> u64 {
    // More than two of the prefilter's blocks.
    const LENGTH: usize = 8400;
    // So many terms are hashed.
    let terms = (0..300).map(|number| format!("night{number}jar")).collect();
    let sources = [Source::Pattern("CASE-[0-9]{6}".into()), Source::Terms(terms)];
    let rules = sources.map(|source| RuleSpec {
        id: String::new(),
        source,
        action: Action::Flag,
        replacement: String::new(),
        channels: vec![ChannelKind::Text],
        filter: FilterSpec::default(),
        exceptions: Default::default(),
        style: Default::default(),
    });
    let policy = forced(kernel, Policy::new(&rules, 1 << 20, None).unwrap().into());
    for value in ["CASE-123456", "ＣASE-123456", "CAS\u{AD}E-123456", "Night7Jar", "ni𝐠ht7jar"]
    {
        for before in (0..=LENGTH).step_by(thinning()) {
            let text = " ".repeat(before) + value + &" ".repeat(LENGTH - before);
            let found = policy.scan(&text, ChannelKind::Text).unwrap();
            let spans = Vec::from_iter(found.iter().map(|it| (it.start, it.end)));
            assert_eq!(spans, [(before, before + value.len())], "{value}");
        }
    }
    policy.cache_usage().prefiltered_blocks
}

/// Lanes are the slower way through sparse text, so one dense block must not cost it the prefilter.
#[test]
fn the_prefilter_is_left_out_only_while_it_keeps_losing() {
    let prefiltered = |text: String| {
        let rule = RuleSpec {
            id: String::new(),
            source: Source::Pattern("CASE-[0-9]{6}".into()),
            action: Action::Flag,
            replacement: String::new(),
            channels: vec![ChannelKind::Text],
            filter: FilterSpec::default(),
            exceptions: Default::default(),
            style: Default::default(),
        };
        let policy = Policy::new(&[rule], 1 << 20, None).unwrap();
        assert!(!policy.scan(&text, ChannelKind::Text).unwrap().is_empty());
        policy.cache_usage().prefiltered_blocks
    };
    let (dense, sparse) = (format!("{:32}", "CASE-123456").repeat(128), " ".repeat(4096));
    if Kernel::available()[0].name != "none" {
        assert_eq!(prefiltered((dense.clone() + &sparse.repeat(9)).repeat(20)), 200);
        assert!(prefiltered(dense.repeat(200)) < 20);
    }
}

/// While another thread has its cache a stream gets a second, whose rows mean other states.
#[test]
fn a_stream_that_changes_caches_releases_the_same() {
    for seed in seeds(20) {
        let random = &mut Random(seed);
        let (policy, noise) = (random.policy(), random.text(300));
        let deltas = Vec::from_iter((0..5000).map(|_| random.text(2)));
        let mut stream = session(&policy);
        let sent: String = std::thread::scope(|scope| {
            let pushing =
                scope.spawn(|| deltas.iter().map(|it| push_text(&mut stream, it)).collect());
            while !pushing.is_finished() {
                push_text(&mut session(&policy), &noise);
            }
            pushing.join().unwrap()
        });
        stream.finish(Some("stop"));
        let whole = deltas.concat();
        let expected = policy.redact(&whole, ChannelKind::Text).unwrap().unwrap_or(whole);
        assert_eq!(sent + &stream.take_text(str::to_owned), expected, "seed {seed}");
    }
}
