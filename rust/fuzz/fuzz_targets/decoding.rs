//! Decoding and JSON-aware redaction. An input is a line of dice for the rules, and a text.
#![no_main]

use holdback_core::Policy;
use holdback_fuzz::decoding::{generate, oracles};
use holdback_fuzz::dice::Dice;

/// Building a policy costs more than a text does.
const TEXTS_A_POLICY: usize = 8;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let (mut dice, text) = Dice::from_first_line(input);
    let rules = generate::rules(&mut dice);
    let cache_bytes = dice.pick(&[Policy::DEFAULT_CACHE_BYTES, 1 << 20, 8 << 10]);
    let Some(subject) = oracles::Subject::new(rules, cache_bytes) else { return };
    subject.check(&String::from_utf8_lossy(text), &mut dice);
    // Each input has generated texts of its own.
    let dice = &mut Dice::seeded(crc32fast::hash(input).into());
    for _ in 0..TEXTS_A_POLICY {
        subject.check(&subject.text(dice), dice);
    }
    oracles::check_value_is_hidden(&subject, TEXTS_A_POLICY / 2, dice);
});
