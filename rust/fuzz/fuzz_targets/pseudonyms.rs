//! A user's line and an answer, in which `$` stands for a token: a stream gives what the whole does.

#![no_main]

use std::sync::{Arc, LazyLock};

use holdback_core::{
    Action, ChannelKind, Decoding, Decodings, Delivery, Mask, Options, Origin, Policy,
    PseudonymSpec, Reading, Session, Source, Unit, Vault,
};
use holdback_fuzz::rules::redacting;

static POLICY: LazyLock<Arc<Policy>> = LazyLock::new(|| {
    let patterns =
        ["<(?P<value>[^<>]{1,20})>", "[0-9]{4}(?: ?[0-9]{4})", "stop[0-9]", "#[a-z_]{3,9}"];
    let mut rules = Vec::from_iter(
        patterns
            .iter()
            .enumerate()
            .map(|(number, it)| redacting(number, Source::Pattern((*it).into()))),
    );
    let restore_from = vec![Origin::User];
    rules[0].style.pseudonym = Some(PseudonymSpec { restore_to: Vec::new(), restore_from });
    rules[1].style.mask = Some(Mask { keep_first: 0, keep_last: 4, char: '*' });
    rules[2].action = Action::Block;
    let decodings = Decodings::of(&[Decoding::Escapes, Decoding::Percent, Decoding::Markup]);
    let policy =
        Policy::with_reading(&rules, Reading { decodings, built_in_rules: 0 }, 1 << 20, None);
    Arc::new(policy.unwrap().extended(&[], None, &["1234 5678"]).unwrap())
});

fn streamed(answer: &str, unit: Unit, vault: &Arc<Vault>) -> Option<String> {
    let options = Arc::new(Options::new(Arc::clone(&POLICY), unit).unwrap());
    let mut session =
        Session::with_vault(options, Delivery::Text, false, None, Some(Arc::clone(vault)));
    answer.split_inclusive(|_| true).for_each(|piece| session.push_text(piece));
    session.finish(Some("stop"));
    (!session.is_withheld()).then(|| session.take_text(str::to_owned))
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let input = String::from_utf8_lossy(input);
    let (said, answer) = input.split_once('\n').unwrap_or(("<Annabel>", &input));
    let vault = Arc::new(Vault::new(&[0; Vault::MIN_KEY_BYTES], b"").unwrap());
    let Ok(Some(sent)) = POLICY.redact_into(said, ChannelKind::Text, Arc::clone(&vault)) else {
        return;
    };
    let token = sent.find("[value_").and_then(|at| sent[at + 1..].split(']').next());
    let answer = answer.replace('$', token.unwrap_or_default());
    let whole = POLICY.restore(&answer, ChannelKind::Text, Arc::clone(&vault));
    let whole = whole.ok().map(|edited| edited.unwrap_or_else(|| answer.clone()));
    for unit in [Unit::Prefix, Unit::Sentence, Unit::Answer] {
        assert_eq!(streamed(&answer, unit, &vault), whole, "{unit:?}");
    }
});
