//! Events that are numbered in their order, which each start moves on by one.

use std::borrow::Cow;

use crate::json::{Changes, Document};
use crate::wire::framing::{Framer, Framing, Payload};

/// Each event of `frames`, which are whole.
pub(super) fn events(mut frames: &[u8], framing: Framing) -> impl Iterator<Item = Cow<'_, [u8]>> {
    let mut framer = Framer::new(framing);
    std::iter::from_fn(move || {
        let rest = frames;
        // The last event of a stream may lack its end.
        let event = framer.next(&mut frames, usize::MAX, usize::MAX).ok()?;
        event.or((!rest.is_empty()).then(|| rest.into()))
    })
}

/// What `read` makes of an event's JSON, if it has any.
pub(super) fn with_json<T>(
    frame: &[u8],
    framing: Framing,
    read: impl FnOnce(&Document) -> Option<T>,
) -> Option<T> {
    let Payload::Json(payload) = framing.open(frame, true).ok()?.payload else { return None };
    read(&Document::parse(&payload).ok()?)
}

/// `frames` with `shift` added to each event's number, which is under `key`.
pub(super) fn shifted(frames: &[u8], framing: Framing, key: &str, shift: u64) -> Vec<u8> {
    let mut output = Vec::with_capacity(frames.len() + 8);
    for frame in events(frames, framing) {
        let json = with_json(&frame, framing, |document| {
            let number = document.root().get(key);
            let moved = number.raw().parse::<u64>().ok()?.checked_add(shift)?.to_string();
            // A key that is given twice must keep one value.
            let all = document.root().members().filter(|(name, _)| name.is(key));
            let changes = Changes::from_iter(all.map(|(_, it)| (it.id, Some(moved.clone()))));
            Some(document.spliced(&changes))
        });
        output.extend_from_slice(
            &json.map_or(frame.clone(), |it| framing.reseal(&frame, &it).into()),
        );
    }
    output
}
