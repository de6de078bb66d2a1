//! A whole text is decoded only in regions, and finds what a stream does, which has none.

mod common;

use std::collections::BTreeMap;
use std::sync::Arc;

use common::{DEFAULT_DECODINGS, Random, seeds, thinning};
use holdback_core::{
    Action, ChannelKind, Delivery, FilterSpec, Kernel, Options, Policy, Reading, RuleSpec, Session,
    Source, Unit,
};

/// Each with a text that it matches. Their factors lie at the start, in the middle and at the end.
const RULES: &[(&str, &str)] = &[
    ("CASE-[0-9]{6}", "CASE-123456"),
    (r"\b[a-z_]{1,40}@[a-z]+\.io", "first_and_second_name@host.io"),
    (r"(?<![a-z])key=(?P<value>\S{3,})", "key=abc_def"),
    (r"(?<=[#])TAG[0-9]\b", "#TAG7"),
    (
        r"BEGIN[^!]{0,900}?END",
        "BEGIN 0 1 2 3 4 5 6 7 8 9 0 1 2 3 4 5 6 7 8 9 0 1 2 3 4 5 6 7 8 9 END",
    ),
    ("[0-9]{3}", "123456789012345678901234567890123456789012345678901234567890"),
    (r"\bzwölf中\b", "zwölf中"),
];
const INSERTS: &[&str] = &[
    "*",
    "**",
    "_",
    "__",
    "`",
    "~~",
    "\\",
    "<b>",
    "&lt;i>",
    "<a href='x y z'&gt;",
    "\x1B[1m",
    "\\033[0m",
    "\u{200B}",
    "%2A",
    "\\n",
    "\\1",
    "x",
];
const FILLERS: &[&str] = &[" 9, 8; ", ". Plain words, and more of them. ", "、普通の文。", "\n"];

fn policy(random: &mut Random, kernel: Kernel) -> Arc<Policy> {
    let patterns = RULES.iter().map(|(pattern, _)| Source::Pattern((*pattern).into()));
    let sources = patterns.chain([Source::Terms(vec!["Ada Quill".into(), "a_b".into()])]);
    let rules =
        (sources.enumerate().filter(|_| random.below(3) > 0)).map(|(number, source)| RuleSpec {
            id: number.to_string(),
            source,
            action: Action::Redact,
            replacement: format!("<{number}>"),
            channels: ChannelKind::ALL.into(),
            filter: FilterSpec::default(),
            exceptions: Default::default(),
            style: Default::default(),
        });
    let reading = Reading { decodings: DEFAULT_DECODINGS, built_in_rules: 0 };
    let mut policy = Policy::with_reading(&Vec::from_iter(rules), reading, 32 << 20, None).unwrap();
    policy.set_kernel(kernel);
    Arc::new(policy)
}

/// A value with a few spellings in it and around it.
fn disguised(random: &mut Random) -> String {
    let values = Vec::from_iter(RULES.iter().map(|(_, value)| *value).chain(["Ada Quill", "a_b"]));
    let value = values[random.below(values.len())];
    // Now and then a full-width character, which the prefilter takes another way.
    let wide = |c: char| char::from_u32(c as u32 + 0xFEE0).filter(|_| c.is_ascii_graphic());
    let mut spelled = |c: char| wide(c).filter(|_| random.below(12) == 0).unwrap_or(c).to_string();
    let mut parts = Vec::from_iter(value.chars().map(&mut spelled));
    for _ in 0..random.below(4) {
        let at = [0, parts.len(), random.below(parts.len())][random.below(3)];
        match parts.get(at).filter(|part| part.len() == 1 && random.below(3) == 0) {
            Some(part) => {
                parts[at] = format!("%{}{:X}", "25".repeat(random.below(3)), part.as_bytes()[0])
            }
            None => parts.insert(at, INSERTS[random.below(INSERTS.len())].into()),
        }
    }
    parts.concat()
}

#[test]
fn sparse_spellings_in_long_texts() {
    for kernel in Kernel::available() {
        let (mut findings, mut blocks) = (0, 0);
        for seed in seeds(400) {
            let random = &mut Random(seed);
            let (policy, mut text) = (policy(random, kernel), String::new());
            for _ in 0..random.below(40) {
                let count = [0, 1, random.below(12), random.below(60)][random.below(4)];
                text += &(FILLERS[random.below(FILLERS.len())].repeat(count) + &disguised(random));
            }
            let options = Options::new(Arc::clone(&policy), Unit::Prefix).unwrap();
            let mut stream = Session::new(Arc::new(options), Delivery::Text, false, None);
            text.split_inclusive(|_| random.below(8) == 0)
                .for_each(|delta| stream.push_text(delta));
            stream.finish(Some("stop"));
            let whole = policy.redact(&text, ChannelKind::Text).unwrap();
            assert_eq!(stream.take_text(str::to_owned), whole.unwrap_or(text.clone()), "{seed}");

            let mut counts = BTreeMap::<usize, u64>::new();
            for finding in policy.scan(&text, ChannelKind::Text).unwrap() {
                *counts.entry(finding.rule).or_default() += 1;
                findings += 1;
            }
            assert!(
                stream.finding_counts().map(|(_, count)| count).eq(counts.into_values()),
                "{seed}"
            );
            blocks += policy.cache_usage().prefiltered_blocks;
        }
        assert!(findings > 5000 / thinning(), "only {findings} findings");
        assert_eq!(
            blocks > 100 / thinning() as u64,
            kernel.name != "none",
            "{blocks} blocks were prefiltered"
        );
    }
}
