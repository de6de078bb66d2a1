//! Skipping the text in which no scout can begin, with tables that never have to be warmed.
//!
//! Each scout has [`fingerprint`]s. Vector instructions find the [`marks`], every position that may
//! have one, and [`recheck`] takes a closer look at those. Both may keep too much, never too little.

// Only x86-64 has kernels.
#![cfg_attr(not(target_arch = "x86_64"), allow(dead_code))]

#[cfg(target_arch = "x86_64")]
mod avx2;
#[cfg(target_arch = "x86_64")]
mod avx512;
mod buckets;
mod fingerprint;
mod literals;
mod marks;
mod recheck;

use fingerprint::Fingerprints;
pub(super) use fingerprint::{MAX_ODD_CHARS, SYMBOLS};
pub(super) use marks::BLOCK;
use marks::{MakeKernel, Marker, Workspace};
use recheck::Recheck;

use super::program::Program;

/// With fewer bytes than these to a stop, walking them all is faster.
const BYTES_A_STOP: usize = 24;

pub(super) struct Sieve {
    marker: Marker,
    recheck: Recheck,
}

/// A sieve's working memory.
#[derive(Default)]
pub(super) struct Stops(Option<Box<Workspace>>);

fn best_kernel() -> Option<MakeKernel> {
    #[cfg(target_arch = "x86_64")]
    if avx512::is_available() {
        return Some(avx512::kernel);
    } else if avx2::is_available() {
        return Some(avx2::kernel);
    }
    None
}

impl Sieve {
    /// There is none on a processor that lacks the instructions.
    pub fn new(program: &Program) -> Option<Self> {
        let kernel = best_kernel()?;
        let fingerprints = Fingerprints::of(program);
        let odd = marks::odd_tables(&fingerprints.odd_after, &program.alphabet);
        let (recheck, outlines) = Recheck::new(fingerprints, &program.nfa);
        Some(Self { marker: Marker(kernel(&outlines, odd)), recheck })
    }

    /// The positions in `1..length` at which a scout spelled in ASCII may begin, or which may have
    /// another's first odd character. Nothing if they are too many to be worth it.
    pub fn sift<'a>(
        &self,
        program: &Program,
        text: &str,
        length: usize,
        stops: &'a mut Stops,
    ) -> Option<&'a [u16]> {
        let workspace = stops.0.get_or_insert_with(Workspace::new);
        let (block, spelled, odd) = self.marker.mark(text.as_bytes(), length, workspace)?;
        let spelled_count = self.recheck.keep_spelled(block, spelled);
        let odd_count = self.recheck.keep_odd(&program.alphabet, text, odd);
        let is_worth_it = spelled_count + odd_count <= 4 + length / BYTES_A_STOP;
        is_worth_it.then(|| workspace.merge(spelled_count, odd_count))
    }
}
