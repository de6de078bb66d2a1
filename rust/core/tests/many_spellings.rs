//! A whole text with too many spellings to keep is read as a stream, and finds the same.

mod common;

use common::{DEFAULT_DECODINGS, Random};
use holdback_core::{Action, ChannelKind, FilterSpec, Finding, Policy, Reading, RuleSpec, Source};

/// More than one layer of a whole text keeps.
const SPELLINGS: usize = 2_500_000;
const SPELLINGS_A_PIECE: usize = 2000;
const VALUES: &[&str] = &[
    "jo@x.io",
    "jo%40x.io",
    "jo%2540x.io",
    "jo&amp;#64;x.io",
    "\\njo@x.io",
    "\n@x.io",
    "CASE-**12**3456",
    "CASE-12<b>34</b>5٦",
    "CASE\\-123456",
    "CASE-12%20",
];

/// Each pattern is there twice, as the policy's own and built in.
fn policy() -> Policy {
    let patterns = [r"\b[a-z]{1,40}@[a-z]+\.io", "CASE-[0-9]{6}"].repeat(2);
    let rule = |(number, pattern): (usize, &str)| RuleSpec {
        id: number.to_string(),
        source: Source::Pattern(pattern.into()),
        action: if number == 1 { Action::Flag } else { Action::Redact },
        replacement: "<>".into(),
        channels: ChannelKind::ALL.into(),
        filter: FilterSpec::default(),
        exceptions: Default::default(),
        style: Default::default(),
    };
    let rules = Vec::from_iter(patterns.into_iter().enumerate().map(rule));
    let reading = Reading { decodings: DEFAULT_DECODINGS, built_in_rules: 2 };
    Policy::with_reading(&rules, reading, Policy::DEFAULT_CACHE_BYTES, None).unwrap()
}

#[test]
fn millions_of_spellings_give_the_findings_of_their_pieces() {
    let (policy, random) = (policy(), &mut Random(1));
    let in_json: fn(String) -> String = |text| serde_json::to_string(&[text]).unwrap();
    for (filler, write) in [("\t", in_json), ("%20", |text| text)] {
        let (mut whole, mut expected) = (String::new(), Vec::new());
        for _ in 0..SPELLINGS / SPELLINGS_A_PIECE {
            let (before, value) =
                (random.below(SPELLINGS_A_PIECE), VALUES[random.below(VALUES.len())]);
            let text = filler.repeat(before) + value + &filler.repeat(SPELLINGS_A_PIECE - before);
            let (piece, start) = (write(text) + "\n", whole.len());
            let moved =
                |it: Finding| Finding { start: start + it.start, end: start + it.end, ..it };
            expected.extend(policy.scan(&piece, ChannelKind::Text).unwrap().into_iter().map(moved));
            whole += &piece;
        }
        let found = policy.scan(&whole, ChannelKind::Text).unwrap();
        let shared = found.iter().zip(&expected).take_while(|(a, b)| a == b).count();
        assert_eq!(found.get(shared), expected.get(shared), "among {filler:?}");
        assert!(shared > 1000, "only {shared} findings among {filler:?}");
    }
}
