//! Skipping the text in which no required factor can begin, with tables that need no warming.
//!
//! Each factor has [`fingerprint`]s. A vector kernel finds the [`marks`], every position that may
//! have one, and [`recheck`] takes a closer look at those. Both err only by keeping too much.

// Other processors have no kernel.
#![cfg_attr(not(any(target_arch = "x86_64", target_arch = "aarch64")), allow(dead_code))]

#[cfg(target_arch = "x86_64")]
#[allow(unsafe_code)]
mod avx2;
mod buckets;
mod fingerprint;
mod literals;
mod marks;
#[cfg(all(target_arch = "aarch64", target_feature = "neon", target_endian = "little"))]
#[allow(unsafe_code)]
mod neon;
mod recheck;
mod shifts;

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

use fingerprint::Fingerprints;
pub use marks::{BLOCK, Workspace};
use marks::{Marker, NewMarker};
use recheck::{Recheck, read};

use super::compile::Program;

/// With fewer bytes than these to a stop, walking them all is faster.
const BYTES_A_STOP: usize = 24;
/// What the second check of a mark costs, and a stop, in bytes that lanes walk in the same time.
const MARK_COST: usize = 9;
const STOP_COST: usize = 120;

/// A way to mark positions that this processor has. With `none`, there is no prefilter.
#[derive(Clone, Copy)]
pub struct Kernel {
    pub name: &'static str,
    new_marker: Option<NewMarker>,
}

impl Kernel {
    /// The best first.
    pub fn available() -> Vec<Self> {
        let mut kernels = Vec::new();
        #[cfg(target_arch = "x86_64")]
        kernels.extend(avx2::kernel().map(|new| Self { name: "avx2", new_marker: Some(new) }));
        #[cfg(all(target_arch = "aarch64", target_feature = "neon", target_endian = "little"))]
        kernels.extend([Self { name: "neon", new_marker: Some(neon::new_marker) }]);
        kernels.extend([Self { name: "none", new_marker: None }]);
        kernels
    }
}

pub struct Prefilter {
    kernel: Kernel,
    /// Built by `prepare`, or else on first use.
    tables: OnceLock<(Marker, Recheck)>,
    is_claimed: AtomicBool,
}

impl Prefilter {
    pub fn new(kernel: Kernel) -> Self {
        Self { kernel, tables: OnceLock::new(), is_claimed: AtomicBool::new(false) }
    }

    pub fn prepare(&self, program: &Program) {
        if self.tables.get().is_none() && !program.rules.is_empty() {
            self.build(program);
        }
    }

    /// The first caller builds them, which can take seconds. The others do without meanwhile.
    #[cold]
    fn build(&self, program: &Program) -> Option<&(Marker, Recheck)> {
        let is_first = |_: &_| !self.is_claimed.swap(true, Ordering::Relaxed);
        let new_marker = self.kernel.new_marker.filter(is_first)?;
        Some(self.tables.get_or_init(|| {
            let fingerprints = Fingerprints::of(program);
            let odd = marks::odd_tables(&fingerprints.odd_after, &program.alphabet);
            let (recheck, outlines) = Recheck::new(fingerprints, &program.nfa);
            (new_marker(&outlines, odd), recheck)
        }))
    }

    /// The positions in `1..length` at which a factor spelled in ASCII may begin, or which may have
    /// another's first odd character or Markdown mark. Nothing if the caller had better walk them all.
    /// `excess_cost` is kept at how much longer all this has lately taken than lanes would have.
    pub fn stops<'a>(
        &self,
        program: &Program,
        text: &str,
        length: usize,
        space: &'a mut Option<Box<Workspace>>,
        excess_cost: &mut usize,
    ) -> Option<&'a [u16]> {
        let (marker, recheck) = self.tables.get().or_else(|| self.build(program))?;
        let space = space.get_or_insert_with(Workspace::new);
        let (spelled, odd) = space.mark(marker, text.as_bytes(), length)?;
        let is_missed = |at: usize| {
            recheck.is_in_bucket(read(&space.block, at - 1))
                && space.spelled[..spelled].binary_search(&(at as u16)).is_err()
        };
        debug_assert!(!(1..length).any(is_missed), "the kernel marks all that a bucket admits");
        let marks = spelled + odd;
        let spelled = recheck.keep_spelled(&space.block, &mut space.spelled[..spelled]);
        let mut odd = recheck.keep_odd(&program.alphabet, text, &mut space.odd[..odd]);
        if program.alphabet.has_marks {
            odd = space.add_markdown(odd, length)?;
        }
        // A long list of terms has so many states that lanes never repay building them.
        if !recheck.has_many_terms() {
            *excess_cost += MARK_COST * marks + STOP_COST * (spelled + odd);
            *excess_cost = excess_cost.saturating_sub(length);
        }
        (spelled + odd <= 4 + length / BYTES_A_STOP).then(|| space.merge(spelled, odd))
    }
}
