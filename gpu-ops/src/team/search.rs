//! Bisection on a count, for many ranks at once: the portable form of [`Team::search_ranks`].

use super::tuning::SEARCHES_PER_THREAD;
use super::{Lane, Task, Team};
use crate::arch::unrolled;
use crate::memory::Out;

/// A count of the things that do not exceed a key. It never falls as the key grows.
pub trait CountUpTo: Task {
    /// The work for one key, in additions.
    fn cost(self) -> usize;

    /// The counts for several keys, computed side by side.
    fn counts<const N: usize>(self, lane: &Lane, keys: [u64; N]) -> [usize; N];
}

/// For each rank from `first` on, the greatest key whose count does not exceed it.
#[inline(always)]
pub fn bisect<const N: usize>(lane: &Lane, count: impl CountUpTo, first: usize) -> [u64; N] {
    let mut keys = [0_u64; N];
    for bit in (0..64).rev() {
        let counts: [usize; N] = count.counts(lane, unrolled(|k| keys[k] | 1 << bit));
        keys = unrolled(|k| keys[k] | u64::from(counts[k] <= first + k) << bit);
    }
    keys
}

#[inline(always)]
pub fn search_ranks(
    team: &impl Team,
    out: &mut Out,
    count: impl CountUpTo,
    value: impl Fn(u64) -> f64 + Task,
) {
    team.each(
        out.chunks(SEARCHES_PER_THREAD),
        64 * SEARCHES_PER_THREAD * count.cost(),
        #[inline(always)]
        move |lane, g, mut piece| {
            let keys = bisect::<SEARCHES_PER_THREAD>(lane, count, g * SEARCHES_PER_THREAD);
            (0..piece.len()).zip(keys).for_each(|(k, key)| piece.set(lane, k, value(key)));
        },
    );
}
