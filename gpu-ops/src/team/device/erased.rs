//! The device's [`loops`] for the simulator, with their closures behind `dyn`.
//!
//! A loop is then compiled once for each type of element, not once for each of its hundreds of callers, and
//! a closure once, not once for each place in an unrolled loop. The threads, barriers and accesses that the
//! simulator checks stay those of the GPU.

use super::{DeviceTeam, loops};
use crate::memory::{Element, Out, Scratch, Shared, Source, from_fn};
use crate::outcome::Outcome;
use crate::team::{Fill, GROUP, Lane, Task};

/// A closure behind a pointer. Unlike `dyn Fn` it has no `call_once`, which would hold a second copy.
trait Call<A, R>: Sync {
    fn call(&self, lane: &Lane, argument: A) -> R;
}

impl<A, R, F: Fn(&Lane, A) -> R + Sync> Call<A, R> for F {
    fn call(&self, lane: &Lane, argument: A) -> R {
        self(&lane.simulated(), argument)
    }
}

/// The indices of a source, with the figures by which a loop chooses its tiles for it.
#[derive(Clone, Copy)]
struct Indices<const LOADS: usize> {
    len: usize,
    cost: usize,
}

impl<const LOADS: usize> Indices<LOADS> {
    #[inline(always)]
    fn of(source: impl Source) -> Self {
        Self { len: source.len(), cost: source.cost() }
    }
}

impl<const LOADS: usize> Source for Indices<LOADS> {
    type Item = usize;
    const LOADS: usize = LOADS;

    fn len(&self) -> usize {
        self.len
    }

    fn cost(&self) -> usize {
        self.cost
    }

    unsafe fn get(&self, _: &Lane, index: usize) -> usize {
        index
    }
}

#[inline(always)]
pub fn visit(team: &DeviceTeam, len: usize, f: impl Fn(&Lane, usize) + Task) {
    #[inline(never)]
    fn shared(team: &DeviceTeam, len: usize, f: &dyn Call<usize, ()>) {
        loops::visit(team, len, |lane, index| f.call(lane, index));
    }
    shared(team, len, &f);
}

#[inline(always)]
pub fn store<S: Source, T: Element, const CHECK: bool>(
    team: &DeviceTeam,
    out: &mut Out<T>,
    source: S,
    fast: impl Fn(S::Item) -> T + Task,
    slow: impl Fn(S::Item) -> T + Task,
) -> bool {
    #[inline(never)]
    fn shared<T: Element, const CHECK: bool, const LOADS: usize>(
        team: &DeviceTeam,
        out: &mut Out<T>,
        indices: Indices<LOADS>,
        fast: &dyn Call<usize, T>,
        slow: &dyn Call<usize, T>,
    ) -> bool {
        let lane = &team.lane();
        loops::store::<_, T, CHECK>(team, out, indices, |i| fast.call(lane, i), |i| slow.call(lane, i))
    }
    // SAFETY: the loop passes only indices of the source.
    let fast = move |lane: &Lane, index| fast(unsafe { source.get(lane, index) });
    // SAFETY: as above.
    let slow = move |lane: &Lane, index| slow(unsafe { source.get(lane, index) });
    let slow: &dyn Call<usize, T> = if const { CHECK } { &slow } else { &fast };
    if const { S::LOADS <= 1 } {
        shared::<T, CHECK, 1>(team, out, Indices::of(source), &fast, slow)
    } else {
        shared::<T, CHECK, 2>(team, out, Indices::of(source), &fast, slow)
    }
}

#[inline(always)]
pub fn fill_groups<T: Element>(
    team: &DeviceTeam,
    out: &mut Out<T>,
    mode: Fill,
    group: impl Fn(&Lane, usize) -> [T; GROUP] + Task,
) -> bool {
    #[inline(never)]
    fn shared<T: Element>(
        team: &DeviceTeam,
        out: &mut Out<T>,
        mode: Fill,
        group: &dyn Call<usize, [T; GROUP]>,
    ) -> bool {
        loops::fill_groups(team, out, mode, |lane, g| group.call(lane, g))
    }
    shared(team, out, mode, &group)
}

#[inline(always)]
pub fn reduce<S: Source<Item: Shared>>(
    team: &DeviceTeam,
    source: S,
    empty: S::Item,
    join: impl Fn(S::Item, S::Item) -> S::Item + Task,
) -> S::Item {
    #[inline(never)]
    fn shared<A: Shared>(
        team: &DeviceTeam,
        len: usize,
        item: &dyn Call<usize, A>,
        empty: A,
        join: &dyn Call<(A, A), A>,
    ) -> A {
        let lane = &team.lane();
        loops::reduce(team, from_fn(len, |lane, i| item.call(lane, i)), empty, |a, b| join.call(lane, (a, b)))
    }
    // SAFETY: the loop passes only indices below the length.
    let item = move |lane: &Lane, index| unsafe { source.get(lane, index) };
    shared(team, source.len(), &item, empty, &move |_: &Lane, (a, b)| join(a, b))
}

#[inline(always)]
pub fn fold<S: Source, A: Shared>(
    team: &DeviceTeam,
    source: S,
    identity: A,
    step: impl Fn(A, S::Item) -> A + Task,
    merge: impl Fn(A, A) -> A + Task,
) -> A {
    #[inline(never)]
    fn shared<A: Shared, const LOADS: usize>(
        team: &DeviceTeam,
        indices: Indices<LOADS>,
        identity: A,
        step: &dyn Call<(A, usize), A>,
        merge: &dyn Call<(A, A), A>,
    ) -> A {
        let lane = &team.lane();
        loops::fold(
            team,
            indices,
            identity,
            |total, i| step.call(lane, (total, i)),
            |a, b| merge.call(lane, (a, b)),
        )
    }
    // SAFETY: the loop passes only indices of the source.
    let step = move |lane: &Lane, (total, index)| step(total, unsafe { source.get(lane, index) });
    let merge = move |_: &Lane, (a, b)| merge(a, b);
    if const { S::LOADS <= 1 } {
        shared::<A, 1>(team, Indices::of(source), identity, &step, &merge)
    } else {
        shared::<A, 2>(team, Indices::of(source), identity, &step, &merge)
    }
}

#[inline(always)]
pub fn scan<A: Element, T: Element>(
    team: &DeviceTeam,
    out: &mut Out<T>,
    mode: Fill,
    source: impl Source<Item = A>,
    join: impl Fn(A, A) -> A + Task,
    finish: impl Fn(&Lane, usize, A) -> T + Task,
    scratch: Scratch,
) -> Outcome<bool> {
    #[inline(never)]
    fn shared<A: Element, T: Element>(
        team: &DeviceTeam,
        out: &mut Out<T>,
        mode: Fill,
        item: &dyn Call<usize, A>,
        join: &dyn Call<(A, A), A>,
        finish: &dyn Call<(usize, A), T>,
        scratch: Scratch,
    ) -> Outcome<bool> {
        let lane = &team.lane();
        let items = from_fn(out.len(), |lane, i| item.call(lane, i));
        let join = |a, b| join.call(lane, (a, b));
        loops::scan(team, out, mode, items, join, |lane, i, total| finish.call(lane, (i, total)), scratch)
    }
    // SAFETY: the loop passes only indices of `out`, which is cut to the source's length.
    let item = move |lane: &Lane, index| unsafe { source.get(lane, index) };
    let join = move |_: &Lane, (a, b)| join(a, b);
    let finish = move |lane: &Lane, (index, total)| finish(lane, index, total);
    shared(team, &mut out.slice(0, source.len()), mode, &item, &join, &finish, scratch)
}

#[inline(always)]
pub fn sort_segments<T: Element>(
    team: &DeviceTeam,
    data: &mut Out<T>,
    segment: usize,
    less: impl Fn(&Lane, T, T) -> bool + Task,
    scratch: Scratch,
) -> Outcome<()> {
    loops::sort_segments(team, data, segment, order(&move |lane: &Lane, (a, b)| less(lane, a, b)), scratch)
}

#[inline(always)]
pub fn sort_long<T: Element>(
    team: &DeviceTeam,
    data: &mut Out<T>,
    less: impl Fn(&Lane, T, T) -> bool + Task,
    scratch: Scratch,
) -> Outcome<()> {
    loops::sort_long(team, data, order(&move |lane: &Lane, (a, b)| less(lane, a, b)), scratch)
}

/// One type of closure for all orders of `T`, so that both sorts share their merges.
fn order<T>(less: &dyn Call<(T, T), bool>) -> impl Fn(&Lane, T, T) -> bool + Task {
    move |lane, a, b| less.call(lane, (a, b))
}
