//! `SseDecoder` against the WHATWG rules. An input is a line of settings and a stream.
#![no_main]

use holdback_core::{Limits, SseDecoder, SseEvent};
use holdback_fuzz::dice::{Dice, ranges};
use holdback_fuzz::wire::sse::{self, Event};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let (mut dice, stream) = Dice::from_first_line(input);
    let (mut decoder, mut events, mut state) = (SseDecoder::new(Limits::default()), vec![], Ok(()));
    for chunk in ranges(&dice.cuts(stream.len(), |_| true)) {
        let pushed = decoder.push(&stream[chunk], |SseEvent { event, data, id, retry }| {
            events.push(Event { name: event.into(), data: data.into(), id: id.into(), retry })
        });
        assert!(state.is_ok() || pushed == state, "an error was forgotten");
        state = pushed;
    }
    let valid = stream.utf8_chunks().next().map_or("", |chunk| chunk.valid());
    assert!(decoder.finish().is_ok() || valid.len() < stream.len(), "valid text was refused");
    let (mut expected, _) = sse::parse(valid);
    for unnamed in expected.iter_mut().filter(|event| event.name.is_empty()) {
        unnamed.name = "message".into();
    }
    assert_eq!(events, expected);
});
