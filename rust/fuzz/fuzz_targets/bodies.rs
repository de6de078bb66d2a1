//! Prompts and error bodies. An input is a line of settings and a body.
#![no_main]

use holdback_core::Body;
use holdback_fuzz::bodies::{generate, oracles};
use holdback_fuzz::dice::Dice;
use holdback_fuzz::marker::Policies;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let (mut dice, body) = Dice::from_first_line(input);
    let kind = dice.pick(&[Body::Prompt, Body::Error]);
    let generated = generate::body(&mut Dice::seeded(crc32fast::hash(input).into()));
    for policies in [Policies::literal(), Policies::decoding(&mut dice)] {
        oracles::check(kind, policies, body, &mut dice);
        oracles::check(kind, policies, generated.as_bytes(), &mut dice);
    }
});
