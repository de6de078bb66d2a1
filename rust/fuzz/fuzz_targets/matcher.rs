//! The matcher against the reference. The input is dice for the rules, texts, cuts and cache size.
#![no_main]

use std::sync::Arc;

use holdback_core::Policy;
use holdback_fuzz::dice::Dice;
use holdback_fuzz::matcher::{generate, oracles};

/// Building a policy costs more than a text does, and later texts meet a warm cache.
const TEXTS_A_POLICY: usize = 8;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let dice = &mut Dice::new(input);
    let cache_bytes = dice.pick(&[Policy::DEFAULT_CACHE_BYTES, 1 << 20, 64 << 10, 8 << 10, 0]);
    let rules = generate::rules(dice);
    let specs = Vec::from_iter(rules.iter().map(|rule| rule.spec.clone()));
    let policy = match Policy::new(&specs, cache_bytes, None) {
        Ok(policy) => Arc::new(policy),
        Err(error) if error.contains("matches its replacement") => return,
        Err(error) => panic!("{error}: {rules:#?}"),
    };
    for _ in 0..TEXTS_A_POLICY {
        oracles::check(&rules, &policy, &generate::text(&rules, dice), dice);
    }
});
