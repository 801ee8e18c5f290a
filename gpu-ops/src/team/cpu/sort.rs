//! Sorting on the CPU: one run for each thread, then merges that all threads share.

use core::cmp::Ordering;
use core::ops::Range;
use core::slice;

use super::Forks;
use crate::bisection::merge_split;
use crate::memory::{Element, Out};
use crate::team::tuning::CPU_SORT_RUN;
use crate::team::{Address, Task};

pub fn sort<T: Element>(
    forks: Forks,
    data: &mut Out<T>,
    segment: usize,
    spare: Out<T>,
    less: impl Fn(T, T) -> bool + Task,
) {
    let len = data.len();
    let threads = forks.0.map_or(1, |pool| pool.threads());
    let segment = segment.min(len).max(1);
    let mut passes = 0;
    while segment >> passes > CPU_SORT_RUN && len.div_ceil(segment) << passes < threads {
        passes += 1;
    }
    // A segment that is the whole array need not be a power of two; its runs are still equal.
    let mut run = segment.div_ceil(1 << passes);
    let (mut from, mut to) = (Address(data.address()), Address(spare.address()));
    if passes % 2 == 1 {
        (from, to) = (to, from);
    }
    let original = Address(data.address());
    forks.all(len.div_ceil(run), run.saturating_mul(16), &|runs: Range<usize>| {
        let (first, end) = (runs.start * run, len.min(runs.end * run));
        // SAFETY: the runs are disjoint parts of two arrays of `len` elements that this call borrows.
        let part = unsafe {
            if passes % 2 == 1 {
                from.at(first).copy_from_nonoverlapping(original.at(first), end - first);
            }
            slice::from_raw_parts_mut(from.at(first), end - first)
        };
        for run in part.chunks_mut(run) {
            // The sort only asks whether the answer is `Less`, so the second test compiles away.
            run.sort_unstable_by(|&a, &b| match less(a, b) {
                true => Ordering::Less,
                false if less(b, a) => Ordering::Greater,
                false => Ordering::Equal,
            });
        }
        true
    });
    for _ in 0..passes {
        forks.all(len, 4, &|ranks: Range<usize>| {
            // SAFETY: this pass only reads `from`, and writes disjoint parts of `to`.
            let (source, target) = unsafe {
                (
                    slice::from_raw_parts(from.at(0), len),
                    slice::from_raw_parts_mut(to.at(ranks.start), ranks.len()),
                )
            };
            merge_runs(source, run, ranks.start, target, less);
            true
        });
        (from, to, run) = (to, from, 2 * run);
    }
}

/// Fills `target` with the elements from `rank` on of the pairwise merges of the runs in `source`.
fn merge_runs<T: Copy>(
    source: &[T],
    run: usize,
    mut rank: usize,
    mut target: &mut [T],
    less: impl Fn(T, T) -> bool,
) {
    while !target.is_empty() {
        let first = rank - rank % (2 * run);
        let pair = &source[first..source.len().min(first + 2 * run)];
        let (left, right) = pair.split_at(run.min(pair.len()));
        let mut i = merge_split(left.len(), right.len(), rank - first, |j, i| less(right[j], left[i]));
        let mut j = rank - first - i;
        let (now, later) = target.split_at_mut(target.len().min(first + pair.len() - rank));
        rank += now.len();
        for cell in now {
            let take_right = i >= left.len() || (j < right.len() && less(right[j], left[i]));
            *cell = pair[core::hint::select_unpredictable(take_right, left.len() + j, i)];
            j += usize::from(take_right);
            i += usize::from(!take_right);
        }
        target = later;
    }
}
