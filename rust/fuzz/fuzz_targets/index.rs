//! Reading an index: any bytes are refused without a panic, and so is a real one with any change.

#![no_main]

use std::sync::LazyLock;

use holdback_core::{IndexWriter, ValueSet};

const KEY: [u8; 16] = [0; _];

static FILE: LazyLock<Vec<u8>> = LazyLock::new(|| {
    let mut writer = IndexWriter::new(&KEY, [1; _]).unwrap();
    (0..8).for_each(|number| writer.add(&format!("account {number}")).unwrap());
    writer.finish().0
});

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let opens = |file: &[u8]| ValueSet::open(Box::new(file.to_vec()), &KEY).is_ok();
    assert!(!opens(input) || input == *FILE);

    // A place in the file, whether it ends after the change, and the bytes to put there.
    let [place, cuts, new @ ..] = input else { return };
    let start = usize::from(*place).min(FILE.len());
    let rest = FILE.get(start + new.len()..).filter(|_| cuts % 2 == 0).unwrap_or_default();
    let changed = [&FILE[..start], new, rest].concat();
    assert_eq!(opens(&changed), changed == *FILE);
});
