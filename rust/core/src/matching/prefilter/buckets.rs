//! Sharing fingerprints out among a few buckets. A bucket admits, at each place, whatever any of
//! its members does there. The guesses about text here decide speed only.

use super::fingerprint::{Bytes, Fingerprint, PLACES};

/// In English prose, in thousandths.
const LETTER_SHARES: [u8; 26] = [
    62, 11, 24, 30, 95, 16, 16, 34, 58, 2, 6, 34, 20, 55, 57, 18, 1, 50, 53, 68, 23, 8, 13, 3, 14,
    1,
];

fn share_of_byte(byte: u8) -> f32 {
    match byte {
        b'a'..=b'z' => f32::from(LETTER_SHARES[usize::from(byte - b'a')]) / 1000.0,
        b' ' => 0.16,
        // Digits and dashes are rare, but come in runs.
        b'0'..=b'9' | b'.' | b',' | b'\n' => 0.02,
        b'-' => 0.1,
        b'*' => 0.02,
        _ => 0.002,
    }
}

fn share_of(bytes: Bytes) -> f32 {
    bytes.ascii_members().map(share_of_byte).sum::<f32>() + if bytes.beyond { 0.2 } else { 0.0 }
}

/// A bucket, with the share of text that each of its places admits.
struct Bucket {
    bytes: Fingerprint,
    shares: [f32; PLACES],
}

impl Bucket {
    fn of(bytes: Fingerprint) -> Self {
        Self { bytes, shares: bytes.map(share_of) }
    }

    fn passing(&self) -> f32 {
        self.shares.iter().map(|share| share.min(1.0)).product()
    }

    fn admits(&self, other: &Self) -> bool {
        self.bytes.iter().zip(&other.bytes).all(|(own, new)| own.or(*new) == *own)
    }

    fn with(&self, other: &Self) -> Self {
        let shares = std::array::from_fn(|at| {
            let (own, new) = (self.bytes[at], other.bytes[at]);
            match own.or(new) {
                both if both == own => self.shares[at],
                both if both == new => other.shares[at],
                _ => self.shares[at] + other.shares[at] - share_of(own.and(new)),
            }
        });
        Self { bytes: joined(self.bytes, other.bytes), shares }
    }
}

fn joined(first: Fingerprint, second: Fingerprint) -> Fingerprint {
    std::array::from_fn(|at| first[at].or(second[at]))
}

/// At most `most` buckets. A new one is opened if that keeps `worth`, a share of all text, out.
pub fn share_out(fingerprints: &[Fingerprint], most: usize, worth: f32) -> Vec<Fingerprint> {
    let mut members = Vec::from_iter(fingerprints.iter().copied().map(Bucket::of));
    // Those that let most through pick first, so that the others can keep clear of them.
    members.sort_by_cached_key(|member| std::cmp::Reverse(member.passing().to_bits()));
    let mut buckets = Vec::<Bucket>::new();
    for member in members {
        if buckets.iter().any(|bucket| bucket.admits(&member)) {
            continue;
        }
        let growths =
            buckets.iter().map(|bucket| bucket.with(&member).passing() - bucket.passing());
        match growths.enumerate().min_by(|a, b| a.1.total_cmp(&b.1)) {
            Some((best, growth)) if growth - member.passing() < worth || buckets.len() == most => {
                buckets[best] = buckets[best].with(&member);
            }
            _ => buckets.push(member),
        }
    }
    buckets.into_iter().map(|bucket| bucket.bytes).collect()
}

/// For so many that they would fill every bucket, however well they were shared out.
pub fn deal_out(fingerprints: &[Fingerprint], count: usize) -> Vec<Fingerprint> {
    let neighbours = fingerprints.chunks(fingerprints.len().div_ceil(count).max(1));
    neighbours.filter_map(|chunk| chunk.iter().copied().reduce(joined)).collect()
}
