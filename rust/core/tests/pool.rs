//! The pool of caches, with numbers in their place.

#[path = "../src/matching/pool.rs"]
mod pool;

use std::panic::{AssertUnwindSafe, catch_unwind};

use pool::Pool;

fn idle(pool: &Pool<usize>) -> Vec<usize> {
    pool.idle().filter_map(|slot| slot.as_deref().copied()).collect()
}

#[test]
fn every_thread_gets_the_same_warm_value() {
    let pool = Pool::new();
    for _ in 0..20 {
        std::thread::scope(|scope| _ = scope.spawn(|| pool.lend(|| 0, |uses| *uses += 1)));
    }
    assert_eq!(idle(&pool), [20]);
}

#[test]
fn any_number_are_lent_at_once_and_eight_are_kept() {
    fn borrow(pool: &Pool<usize>, count: usize) {
        if count > 0 {
            pool.lend(|| count, |_| borrow(pool, count - 1));
        }
    }
    let pool = Pool::new();
    borrow(&pool, 20);
    assert_eq!(idle(&pool), [1, 2, 3, 4, 5, 6, 7, 8]);
}

/// As in the child of a fork that came while another thread had a glance.
#[test]
fn a_slot_that_stays_locked_is_passed_over() {
    let pool = Pool::new();
    pool.lend(|| 1, |_| ());
    std::mem::forget(pool.idle().next());
    pool.lend(|| 2, |_| ());
    assert_eq!(pool.lend(|| 3, |value| *value), 2);
}

#[test]
fn a_value_that_a_panic_interrupts_is_dropped() {
    let pool = Pool::new();
    pool.lend(|| 1, |_| ());
    assert!(
        catch_unwind(AssertUnwindSafe(|| pool.lend(|| 2, |_| panic!("half changed")))).is_err()
    );
    assert_eq!(pool.lend(|| 3, |value| *value), 3);
    assert_eq!(idle(&pool), [3]);
}
