//! Every framing under damage to its bytes. An input is a line of settings and a stream.
#![no_main]

use holdback_core::Limits;
use holdback_fuzz::dice::Dice;
use holdback_fuzz::wire::{Setup, event_stream, oracles};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let (mut dice, stream) = Dice::from_first_line(input);
    let setup = Setup::new(&mut dice);
    let stream = match setup.format.name {
        format if event_stream::is_framing_of(format) => {
            damaged(event_stream::from_lines(format, stream), &mut dice)
        }
        _ => stream.into(),
    };
    oracles::check(setup, &stream, &mut dice);
    let [max_event_bytes, max_total_bytes, max_held_bytes] =
        [(); 3].map(|()| if dice.one_in(2) { dice.below(stream.len() + 1) } else { 1 << 20 });
    let limits = Limits { max_event_bytes, max_total_bytes, max_held_bytes };
    oracles::check_under_limits(Setup { limits, ..setup }, &stream, &mut dice);
});

/// Reaches lengths and header types too. Most damage is then hidden from the checksums.
fn damaged(mut stream: Vec<u8>, dice: &mut Dice) -> Vec<u8> {
    for _ in 0..dice.below(3).min(stream.len()) {
        let reach = dice.pick(&[stream.len(), stream.len().min(64)]);
        stream[dice.below(reach)] ^= 1 << dice.below(8);
    }
    if !dice.one_in(4) && !stream.starts_with(b"{") {
        event_stream::repair_checksums(&mut stream);
    }
    stream
}
