//! The bytes that a call releases.

use std::cell::Cell;

use super::format::Format;
use super::framing::Framing;

const MAX_SPARE_BYTES: usize = 64 * 1024;

thread_local! {
    /// An outbox is empty between calls, so all of a thread's streams can use one warm buffer.
    static SPARE: Cell<Vec<u8>> = const { Cell::new(Vec::new()) };
}

pub(super) struct Outbox {
    pub format: &'static Format,
    /// The framing of the output. It is the input's, once the first bytes have shown that.
    pub framing: Framing,
    bytes: Vec<u8>,
    /// If set, each frame goes here too, with tokens in the places of their values.
    pub unrestored: Option<Vec<u8>>,
    anything_sent: bool,
    pub text_sent: bool,
}

impl Outbox {
    pub fn new(format: &'static Format, framing: Framing) -> Self {
        Self {
            format,
            framing,
            bytes: Vec::new(),
            unrestored: None,
            anything_sent: false,
            text_sent: false,
        }
    }

    #[inline]
    pub fn send(&mut self, frame: &[u8]) {
        self.send_restored(frame, frame);
    }

    #[inline]
    pub fn send_restored(&mut self, frame: &[u8], unrestored: &[u8]) {
        if let Some(copy) = &mut self.unrestored {
            copy.extend_from_slice(unrestored);
        }
        if self.bytes.capacity() == 0 {
            self.bytes = SPARE.try_with(Cell::take).unwrap_or_default();
        }
        self.bytes.extend_from_slice(frame);
        if !std::mem::replace(&mut self.anything_sent, true) && self.framing == Framing::Array {
            self.unrestored.iter_mut().chain([&mut self.bytes]).for_each(open_array);
        }
    }

    /// Whether events have left, and none had text.
    pub fn has_sent_no_text(&self) -> bool {
        self.anything_sent && !self.text_sent
    }

    #[inline]
    pub fn take<T>(&mut self, receive: impl FnOnce(&[u8]) -> T) -> T {
        let mut bytes = std::mem::take(&mut self.bytes);
        let received = receive(&bytes);
        if (1..=MAX_SPARE_BYTES).contains(&bytes.capacity()) {
            bytes.clear();
            _ = SPARE.try_with(|spare| spare.set(bytes));
        }
        received
    }
}

/// Whichever element of an array leaves first must open it.
fn open_array(bytes: &mut Vec<u8>) {
    match bytes.iter().position(|byte| b"[,]".contains(byte)) {
        Some(at) if bytes[at] == b']' => bytes.insert(at, b'['),
        Some(at) => bytes[at] = b'[',
        None => {}
    }
}
