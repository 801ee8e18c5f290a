//! Counters that the items of a primitive join amounts to, in any order.

use super::{Address, Lane, Task, Team};
use crate::arch::atomic;
use crate::memory::Out;

/// How [`Team::tally`] joins an amount to a counter.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Tally {
    /// A wrapping sum.
    Add,
    Min,
}

/// One thread's access to the counters of [`Team::tally_each`].
pub struct Counters<'a> {
    lane: &'a Lane,
    start: *mut u64,
    len: usize,
    how: Tally,
    /// Whether other threads reach them too.
    shared: bool,
}

impl Counters<'_> {
    /// Joins `amount` to counter `index`.
    #[inline(always)]
    pub fn join(&self, index: usize, amount: u64) {
        let Self { lane, start, len, how, shared } = *self;
        if index >= len {
            return lane.watch().out_of_bounds(index, len);
        }
        // SAFETY: within the view, which only atomic accesses or only this thread reach meanwhile.
        unsafe {
            let address = start.add(index);
            if shared {
                lane.watch().atomic(address);
                match how {
                    Tally::Add => atomic::add(address, amount),
                    Tally::Min => atomic::min(address, amount),
                };
            } else {
                let old = lane.load(address);
                lane.store(
                    address,
                    if how == Tally::Add { old.wrapping_add(amount) } else { old.min(amount) },
                );
            }
        }
    }
}

/// Shares out the items among a team, with atomic instructions.
#[inline(always)]
pub(super) fn together(
    team: &impl Team,
    counters: &mut Out<u64>,
    how: Tally,
    items: usize,
    cost: usize,
    f: impl Fn(&Lane, usize, &Counters) + Task,
) {
    let start = Address(counters.address());
    let len = counters.len();
    team.visit(
        items,
        cost + 8,
        #[inline(always)]
        move |lane, i| f(lane, i, &Counters { lane, start: start.at(0), len, how, shared: true }),
    );
}

/// Takes all items on the calling thread, with plain loads and stores.
#[inline(always)]
pub(super) fn alone(
    lane: &Lane,
    counters: &mut Out<u64>,
    how: Tally,
    items: usize,
    f: impl Fn(&Lane, usize, &Counters),
) {
    let counters = Counters { lane, start: counters.address(), len: counters.len(), how, shared: false };
    for i in 0..items {
        f(lane, i, &counters);
    }
}
