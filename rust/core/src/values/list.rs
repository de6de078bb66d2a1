//! Keys in order, so that those which start with some bytes stand together.

use super::key::{LeftOut, for_each_key};
use super::lengths::Lengths;

/// A key's first bytes, which decide most comparisons, and its place among all the keys' bytes.
#[derive(Clone, Copy)]
struct Entry {
    head: u64,
    start: u32,
    length: u8,
    is_wide: bool,
}

#[derive(Default)]
pub(super) struct List {
    bytes: Vec<u8>,
    entries: Vec<Entry>,
}

fn head(key: &[u8]) -> u64 {
    let bytes = key.iter().take(8).zip((0..8).rev());
    bytes.fold(0, |head, (byte, place)| head | u64::from(*byte) << (8 * place))
}

impl List {
    /// Nothing if the keys take 4 GiB or more.
    pub fn new(
        values: &[impl AsRef<str>],
        lengths: &mut Lengths,
        left_out: &mut LeftOut,
    ) -> Option<Self> {
        let (mut list, mut entries) = (Self::default(), Vec::with_capacity(values.len()));
        for value in values {
            for_each_key(value.as_ref(), left_out, |key, is_wide| {
                let (start, length) = (list.bytes.len() as u32, key.len() as u8);
                entries.push(Entry { head: head(key), start, length, is_wide });
                list.bytes.extend_from_slice(key);
                lengths.add(key);
            });
        }
        u32::try_from(list.bytes.len()).ok()?;
        let order =
            |a: &Entry, b: &Entry| a.head.cmp(&b.head).then_with(|| list.key(a).cmp(list.key(b)));
        entries.sort_unstable_by(order);
        entries.dedup_by(|a, b| order(a, b).is_eq());
        list.bytes.shrink_to_fit();
        Some(Self { entries, ..list })
    }

    pub fn count(&self) -> u64 {
        self.entries.iter().filter(|entry| !entry.is_wide).count() as u64
    }

    #[inline]
    fn key(&self, entry: &Entry) -> &[u8] {
        &self.bytes[entry.start as usize..][..entry.length.into()]
    }

    /// What follows `start` in each key that begins with it, in order.
    #[inline]
    pub fn endings<'a>(&'a self, start: &'a [u8]) -> impl Iterator<Item = &'a [u8]> {
        let head = head(start);
        let is_before = |it: &Entry| match it.head == head && start.len() > 8 {
            true => self.key(it) < start,
            false => it.head < head,
        };
        let later = &self.entries[self.entries.partition_point(is_before)..];
        later.iter().map_while(move |entry| self.key(entry).strip_prefix(start))
    }
}
