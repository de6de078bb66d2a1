//! What must hold with `split_events`: the same texts, only sooner.

use holdback_core::{Reason, Unit};

use super::approval;
use super::oracles::Case;
use super::run::Setup;

/// An event is split only at the end of a chunk, so no chunk should have two.
const CHUNK_BYTES: usize = 19;

impl Case<'_> {
    pub fn check_splitting(self) {
        let end = self.stream.len();
        let cuts = Vec::from_iter((CHUNK_BYTES..end).step_by(CHUNK_BYTES).chain([end]));
        let (whole, format) = (self.setup, self.setup.format.name);
        let setup = Setup { split_events: true, ..whole };
        let case = Case { setup, cuts, ..self };
        let run = case.run(setup);
        assert!(run == case.run(Setup { takes_short_cuts: false, ..setup }), "a short cut differs");
        let received = case.receive(&run);
        if setup.unit != Unit::Immediate {
            case.check_marker_is_absent(&received);
        }
        case.check_joined_texts(&run, &received);
        case.check_error_is_seen(&run, &received);
        approval::check(setup, case.policy, case.stream, &case.cuts);

        let unsplit = case.run(whole);
        assert_eq!(run.reason, unsplit.reason, "the reason changes with splitting");
        let (ours, theirs) = (received.texts(format), case.receive(&unsplit).texts(format));
        let has_it =
            |(key, text): (_, &Vec<u16>)| ours.get(key).is_some_and(|it| it.starts_with(text));
        assert!(theirs.iter().all(has_it), "splitting lost text");
        assert!(run.reason != Reason::Released || ours == theirs, "splitting added text");

        let clean = setup.run(&case.policies.lenient, case.stream, &case.cuts);
        if let Some(sent) = case.sent.as_ref().filter(|_| clean.reason == Reason::Released) {
            let received = case.receive(&clean);
            assert!(received.texts(format) == sent.texts(format), "a clean text was changed");
            assert!(received.copies(format) == sent.copies(format), "a clean copy was changed");
        }
    }
}
