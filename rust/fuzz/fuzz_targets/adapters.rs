//! Every format. An input is a line of settings and a stream.
#![no_main]

use holdback_fuzz::dice::Dice;
use holdback_fuzz::wire::{Setup, event_stream, mutator, oracles};
use libfuzzer_sys::{fuzz_mutator, fuzz_target, fuzzer_mutate};

fuzz_target!(|input: &[u8]| {
    let (mut dice, stream) = Dice::from_first_line(input);
    let setup = Setup::new(&mut dice);
    match setup.format.name {
        format if event_stream::is_framing_of(format) => {
            oracles::check(setup, &event_stream::from_lines(format, stream), &mut dice)
        }
        _ => oracles::check(setup, stream, &mut dice),
    }
});

fuzz_mutator!(|input: &mut [u8], size: usize, max_size: usize, seed: u32| {
    match seed % 8 {
        0 => {}
        // The first setting is the format, which must go on fitting the stream.
        1 if size > 12 => {
            let mut dice = Dice::seeded(seed.into());
            input[1 + dice.below(11)] = b'0' + dice.below(64) as u8;
            return size.min(max_size);
        }
        _ => {
            if let Some(new) = mutator::mutate(&input[..size], seed).filter(|m| m.len() <= max_size)
            {
                input[..new.len()].copy_from_slice(&new);
                return new.len();
            }
        }
    }
    fuzzer_mutate(input, size, max_size)
});
