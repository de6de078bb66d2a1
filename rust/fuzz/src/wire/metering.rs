//! A session with a meter and a census, as shadow mode runs it.

use std::collections::BTreeMap;
use std::sync::Arc;

use holdback_core::{Account, Budget, Census, Meter, Quota, Reason};

use super::oracles::Case;
use super::run::Run;
use crate::dice::ranges;

impl Case<'_> {
    /// Counting on past a block changes neither the output nor the reason, and loses no finding.
    pub(super) fn check_census(&self, plain: &Run) {
        let budget = Arc::new(Budget::default());
        let quota = Quota { max_streams: 1, max_buffered_bytes: 1 << 30, max_held_bytes: 1 << 30 };
        let mut meter = Meter::new(Account::new(Arc::clone(&budget), quota), false);
        meter.account.admit().unwrap();
        meter.census = Some(Box::new(Census::new(self.setup.session(self.policy))));
        let mut session = self.setup.session(self.policy);
        let (mut output, mut ending) = (Vec::<u8>::new(), None);
        for chunk in ranges(&self.cuts).map(|range| Some(&self.stream[range])).chain([None]) {
            if let Some(chunk) = chunk {
                session.push_bytes(chunk);
                meter.count(&session, chunk);
            } else {
                meter.is_input_over = true;
                session.finish(None);
                meter.finish_counting(&session, None);
            }
            session.take_bytes(|bytes| output.extend(bytes));
            ending = meter.step(&mut session).ending;
        }
        assert!(output == plain.output && ending == Some(plain.reason), "a census had an effect");

        let mut totals = BTreeMap::<_, u64>::new();
        for count in meter.counts(&session) {
            *totals.entry(count.rule).or_default() += count.findings;
        }
        for (rule, own) in session.finding_counts() {
            let may_be_more = plain.reason == Reason::Blocked && totals[rule] > own;
            assert!(totals[rule] == own || may_be_more, "the counts differ");
        }
        drop(meter);
        assert_eq!((budget.open_streams(), budget.buffered_bytes()), (0, 0));
    }
}
