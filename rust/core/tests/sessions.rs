//! What ends a session for good.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use holdback_core::{
    Action, ChannelKind, CommitError, Delivery, FilterSpec, Format, Options, Policy, Reason,
    RuleSpec, Session, Source, Unit,
};

/// Its one rule panics the first time that it is matched, and then finds nothing.
fn panicking_once() -> Arc<Policy> {
    let rule = RuleSpec {
        id: "broken".into(),
        source: Source::External,
        action: Action::Flag,
        replacement: String::new(),
        channels: ChannelKind::ALL.into(),
        filter: FilterSpec::default(),
        exceptions: Default::default(),
        style: Default::default(),
    };
    let has_panicked = AtomicBool::new(false);
    let engine = move |_: usize, _: &str| {
        assert!(has_panicked.swap(true, Relaxed), "a bug");
        Ok(Vec::new())
    };
    Arc::new(Policy::new(&[rule], Policy::DEFAULT_CACHE_BYTES, Some(Box::new(engine))).unwrap())
}

fn session(delivery: Delivery, is_gated: bool) -> Session {
    Session::new(
        Options::new(panicking_once(), Unit::Answer).unwrap().into(),
        delivery,
        is_gated,
        None,
    )
}

#[test]
fn nothing_follows_a_panic_in_plain_text() {
    for is_gated in [false, true] {
        let mut session = session(Delivery::Text, is_gated);
        session.push_text("unchecked");
        for _ in 0..2 {
            session.finish(Some("stop"));
            session.push_text(" and more");
            assert_eq!((session.reason(), session.held_bytes()), (Some(Reason::ScannerFailed), 0));
            assert!(session.next_pending().is_none());
            assert_eq!(session.commit(0, &[]), Err(CommitError::Revoked));
            assert_eq!(session.take_text(str::len), 0);
        }
    }
}

#[test]
fn a_panic_on_the_wire_ends_in_the_error_event() {
    let format = Format::all().find(|format| format.name == "ollama").unwrap();
    let mut session = session(Delivery::Wire { format, body: false }, false);
    session.push_bytes(b"{\"response\":\"unchecked\",\"note\":\"whole\",\"done\":false}\n");
    session.push_bytes(b"{\"done\":true,\"done_reason\":\"stop\"}\n");
    session.finish(None);
    let sent =
        session.take_bytes(|bytes| serde_json::from_slice::<serde_json::Value>(bytes).unwrap());
    assert_eq!(sent["reason"], "scanner_failed");
}

#[test]
fn a_panic_in_a_whole_text_approves_nothing() {
    assert_eq!(panicking_once().redact("text", ChannelKind::Text), Err(Reason::ScannerFailed));
}
