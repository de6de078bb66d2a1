//! A line of values between commas, a document's line, and an answer in which `$` stands for the
//! document and `#` for a value. A stream gives what the whole does, and an index what the list does.

#![no_main]

use std::sync::{Arc, LazyLock};

use holdback_core::{
    ChannelKind, Decoding, Decodings, Delivery, DocumentsSpec, IndexWriter, Options, Policy,
    Reading, Session, Source, Unit, ValueSet,
};
use holdback_fuzz::rules::redacting;

const KEY: [u8; 16] = [0; _];

static BASE: LazyLock<Policy> = LazyLock::new(|| {
    use Decoding::*;
    let decodings = Decodings::of(&[Escapes, Percent, Entities, Markup, Ansi, Digits]);
    Policy::with_reading(&[], Reading { decodings, built_in_rules: 0 }, 1 << 20, None).unwrap()
});

fn policy(values: ValueSet, document: &str) -> Arc<Policy> {
    let documents = DocumentsSpec { texts: vec![document.into()], from: Vec::new(), min_chars: 7 };
    let rules =
        [redacting(0, Source::Values(values.into())), redacting(1, Source::Documents(documents))];
    Arc::new(BASE.extended(&rules, None, &[""; 0]).unwrap())
}

fn streamed(policy: &Arc<Policy>, answer: &str, step: usize) -> Option<String> {
    let options = Arc::new(Options::new(Arc::clone(policy), Unit::Prefix).unwrap());
    let mut session = Session::new(options, Delivery::Text, false, None);
    for piece in Vec::from_iter(answer.chars()).chunks(step) {
        session.push_text(&String::from_iter(piece));
    }
    session.finish(Some("stop"));
    (!session.is_withheld()).then(|| session.take_text(str::to_owned))
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let input = String::from_utf8_lossy(input);
    let [values, document, answer] = Vec::from_iter(input.splitn(3, '\n'))[..] else { return };
    let values = Vec::from_iter(values.split(','));
    let answer = answer.replacen('$', document, 2).replacen('#', values[0], 2);

    let mut writer = IndexWriter::new(&KEY, [1; _]).unwrap();
    values.iter().for_each(|value| writer.add(value).unwrap());
    let indexed = policy(ValueSet::open(Box::new(writer.finish().0), &KEY).unwrap(), document);
    let listed = policy(ValueSet::listed(&values).unwrap(), document);

    // Too many candidates at once withhold a text, and an index may have more than a list.
    let Ok(whole) = indexed.redact(&answer, ChannelKind::Text) else { return };
    assert_eq!(listed.redact(&answer, ChannelKind::Text).as_ref(), Ok(&whole));
    let whole = whole.unwrap_or_else(|| answer.clone());
    for (policy, step) in [(&listed, 1), (&indexed, 1), (&indexed, 5)] {
        assert_eq!(streamed(policy, &answer, step).as_ref(), Some(&whole), "{step}");
    }
});
