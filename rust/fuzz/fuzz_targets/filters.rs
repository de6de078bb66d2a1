//! Every validator, the host list and the entropy test, on any value.
#![no_main]

use std::sync::LazyLock;

use holdback_core::{ChannelKind, ExternalMatch, FilterSpec, Policy, Source, validator_names};
use holdback_fuzz::matcher::reference::luhn;
use holdback_fuzz::rules::redacting;

const HOSTS_RULE: usize = 0;
const ENTROPY_RULE: usize = 1;
const LUHN_RULE: usize = 2;

/// Each rule matches the whole text, so that its filter alone decides.
static POLICY: LazyLock<Policy> = LazyLock::new(|| {
    let allowed_hosts = Some(vec!["a.example".into(), "*.b.example:80".into()]);
    let validated = |name: &str| FilterSpec { validate: Some(name.into()), ..Default::default() };
    let filters = [
        FilterSpec { allowed_hosts, ..Default::default() },
        FilterSpec { min_entropy: Some(0.001), ..Default::default() },
        validated("luhn"),
    ];
    let mut rules = Vec::new();
    for filter in filters.into_iter().chain(validator_names().into_iter().map(validated)) {
        rules.push(holdback_core::RuleSpec { filter, ..redacting(rules.len(), Source::External) });
    }
    let whole_text = |_, text: &str| {
        let length = text.chars().count();
        Ok(vec![ExternalMatch { whole: 0..length, value: 0..length }])
    };
    Policy::new(&rules, 1 << 20, Some(Box::new(whole_text))).unwrap()
});

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let value = String::from_utf8_lossy(input);
    let findings = POLICY.scan(&value, ChannelKind::Text).unwrap();
    let is_found = |rule| findings.iter().any(|found| found.rule == rule);
    if value.is_ascii() && !value.is_empty() {
        assert_eq!(is_found(LUHN_RULE), luhn(&value));
        assert_eq!(is_found(ENTROPY_RULE), input.iter().any(|byte| *byte != input[0]));
        assert!(is_found(HOSTS_RULE) || leads_to_listed_host(&value), "a link was let through");
    }
});

/// As a browser reads a link's target, which in Markdown ends at a space or a closing bracket.
fn leads_to_listed_host(link: &str) -> bool {
    let link = link.trim_ascii().trim_start_matches('<').to_lowercase().replace('\\', "/");
    let scheme = link.split_once("//").filter(|(before, _)| !before.contains(['.', '/']));
    let authority = scheme.map_or(&*link, |(_, rest)| rest).split(['/', '?', '#']).next();
    let host = authority.and_then(|all| all.rsplit('@').next()?.split([':', ' ', '>']).next());
    let host = host.unwrap_or("").trim_end_matches('.');
    host == "a.example" || host.ends_with(".b.example")
}
