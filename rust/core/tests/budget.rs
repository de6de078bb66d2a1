//! The limiter's arithmetic, alone and under threads.

use std::sync::Arc;

use holdback_core::{Account, Budget, Quota, Reason};

const QUOTA: Quota = Quota { max_streams: 2, max_buffered_bytes: 100, max_held_bytes: 60 };

fn load(budget: &Budget) -> (usize, usize) {
    (budget.open_streams(), budget.buffered_bytes())
}

#[test]
fn exactly_at_a_limit_passes_and_a_refusal_takes_nothing() {
    let budget = Arc::new(Budget::default());
    let [mut a, mut b, mut c] = [(); 3].map(|()| Account::new(Arc::clone(&budget), QUOTA));
    assert_eq!([a.admit(), b.admit(), c.admit()], [Ok(()), Ok(()), Err(Reason::Overloaded)]);
    assert_eq!([a.add(60), a.add(1)], [Ok(()), Err(Reason::TooLarge)]);
    assert_eq!([b.add(41), b.add(40)], [Err(Reason::Overloaded), Ok(())]);
    assert_eq!(c.add(usize::MAX), Err(Reason::TooLarge));
    assert_eq!(load(&budget), (2, 100));
    b.remove(10);
    drop((a, c));
    assert_eq!(load(&budget), (1, 30));
    b.clear();
    drop(b);
    assert_eq!(load(&budget), (0, 0));
}

#[test]
fn threads_never_pass_a_limit_together() {
    let budget = Arc::new(Budget::default());
    std::thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| {
                for _ in 0..100_000 {
                    let mut account = Account::new(Arc::clone(&budget), QUOTA);
                    let _ = (account.admit(), account.add(40));
                    let (streams, bytes) = load(&budget);
                    assert!(streams <= 2 && bytes <= 80);
                }
            });
        }
    });
    assert_eq!(load(&budget), (0, 0));
}
