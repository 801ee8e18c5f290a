//! The loops behind the device's basic primitives.

use core::ops::Range;

pub use super::scan::in_one_pass as scan;
use super::{DeviceTeam, WARP, WARPS, buckets, sort};
use crate::arch::unroll_on_device;
use crate::memory::{Element, Out, Scratch, Shared, Source};
use crate::outcome::Outcome;
use crate::team::order::{CHUNK, LEAVES, leaf, whole_leaf};
use crate::team::tuning::{BLOCK_THREADS, LOADS_AHEAD, LONG_ITEM, MAX_BLOCKS};
use crate::team::{Fill, GROUP, Lane, Task, put};

/// Which of a thread's results are all finite.
struct Finite {
    in_tile: bool,
    earlier: bool,
}

/// Shares out the first `len` items of `source` in tiles. A thread loads its items of a tile,
/// passes them to `each`, and then calls `after` with their range; they lie a block's width apart.
#[inline(always)]
fn stream<S: Source, State>(
    team: &DeviceTeam,
    source: S,
    len: usize,
    state: &mut State,
    each: impl Fn(&mut State, usize, S::Item),
    after: impl Fn(&mut State, Range<usize>),
) {
    let ahead = const { if S::LOADS <= 1 { LOADS_AHEAD } else { LOADS_AHEAD / 2 } };
    let lane = &team.lane();
    let tile = ahead * BLOCK_THREADS;
    let whole = if source.cost() < LONG_ITEM { len - len % tile } else { 0 };
    let mut first = team.block * tile + team.thread.index();
    while first < whole {
        let mut items = [None; LOADS_AHEAD];
        unroll_on_device::<LOADS_AHEAD>(
            #[inline(always)]
            |k| {
                if k < ahead {
                    // SAFETY: callers pass at most the source's length, and the tile is whole.
                    items[k] = Some(unsafe { source.get(lane, first + k * BLOCK_THREADS) });
                }
            },
        );
        // A kernel that needs many registers has too few threads to hide the memory's latency.
        if S::LOADS == 1 && team.blocks < MAX_BLOCKS * 3 / 4 {
            source.read_ahead(first + team.blocks * tile + team.thread.index() * (ahead - 1));
        }
        unroll_on_device::<LOADS_AHEAD>(
            #[inline(always)]
            |k| {
                if let Some(item) = items[k] {
                    each(state, first + k * BLOCK_THREADS, item);
                }
            },
        );
        after(state, first..first + tile);
        first += team.blocks * tile;
    }
    // The last blocks have had the fewest tiles.
    let mut index = whole + (team.blocks - 1 - team.block) * BLOCK_THREADS + team.thread.index();
    while index < len {
        // SAFETY: below the source's length.
        each(state, index, unsafe { source.get(lane, index) });
        after(state, index..index + 1);
        index += team.threads();
    }
}

#[inline(always)]
pub fn visit(team: &DeviceTeam, len: usize, f: impl Fn(&Lane, usize) + Task) {
    team.visit_without_barrier(len, f);
    team.barrier();
}

impl DeviceTeam {
    /// Calls `f` once for each item. The caller must bring the team together afterwards.
    #[inline(always)]
    pub(crate) fn visit_without_barrier(&self, len: usize, f: impl Fn(&Lane, usize) + Task) {
        let mut item = self.warp() * WARP + self.thread.index() % WARP;
        while item < len {
            f(&self.lane(), item);
            item += self.threads();
        }
    }
}

#[inline(always)]
pub fn store<S: Source, T: Element, const CHECK: bool>(
    team: &DeviceTeam,
    out: &mut Out<T>,
    source: S,
    fast: impl Fn(S::Item) -> T + Task,
    slow: impl Fn(S::Item) -> T + Task,
) -> bool {
    let lane = &team.lane();
    let start = out.address();
    let mut finite = Finite { in_tile: true, earlier: true };
    stream(
        team,
        source,
        out.len().min(source.len()),
        &mut finite,
        #[inline(always)]
        |finite, index, item| {
            let value = fast(item);
            finite.in_tile &= !CHECK || value.is_finite();
            // SAFETY: each index within the view goes to one thread.
            unsafe { lane.store(start.add(index), value) };
        },
        // Mending comes after the tile, so that no call stands between the fast results.
        #[inline(always)]
        |finite, indices| {
            if !core::mem::replace(&mut finite.in_tile, true) {
                core::hint::cold_path();
                let mut index = indices.start;
                while index < indices.end {
                    // SAFETY: the thread's own elements, again.
                    unsafe {
                        if !lane.load(start.add(index)).is_finite() {
                            finite.earlier &=
                                put(lane, start.add(index), slow(source.get(lane, index)), Fill::Checked);
                        }
                    }
                    index += BLOCK_THREADS;
                }
            }
        },
    );
    team.finish(CHECK, finite.earlier)
}

#[inline(always)]
pub fn fill_groups<T: Element>(
    team: &DeviceTeam,
    out: &mut Out<T>,
    mode: Fill,
    group: impl Fn(&Lane, usize) -> [T; GROUP] + Task,
) -> bool {
    let lane = &team.lane();
    let me = team.thread.index() % WARP;
    let mut first = (team.rank() - me) * GROUP;
    let mut finite = true;
    while first < out.len() {
        let mine = first + me * GROUP;
        let values = if mine < out.len() { group(lane, mine / GROUP) } else { [T::ZERO; GROUP] };
        // SAFETY: each warp has its own groups.
        finite &= unsafe { team.store_group(out, mode, mine, values) };
        first += team.threads() * GROUP;
    }
    team.finish(mode != Fill::Unchecked, finite)
}

#[inline(always)]
pub fn reduce<S: Source<Item: Shared>>(
    team: &DeviceTeam,
    source: S,
    empty: S::Item,
    join: impl Fn(S::Item, S::Item) -> S::Item + Task,
) -> S::Item {
    let lane = &team.lane();
    let len = source.len();
    let me = team.thread.index() % WARP;
    if len == 0 {
        return empty;
    }
    // Each warp takes a power-of-two span of chunks, and each of its threads two leaves of a chunk.
    let chunks = len.div_ceil(CHUNK);
    let span = chunks.div_ceil((team.blocks * WARPS).max(1)).next_power_of_two().max(1);
    let first_chunk = team.rank() / WARP * span;
    let count = span.min(chunks.saturating_sub(first_chunk));
    // A binary counter of finished subtrees, in which thread k holds level k.
    let mut subtree = empty;
    let mut total = empty;
    for done in 0..count {
        let start = (first_chunk + done) * CHUNK;
        let first = start + 2 * me;
        total = empty;
        // SAFETY: each leaf starts within the source, and a whole chunk lies within it.
        unsafe {
            if start + CHUNK <= len {
                let left = whole_leaf(lane, &source, first, &join);
                total = join(left, whole_leaf(lane, &source, first + 1, &join));
            } else {
                for index in first..len.min(first + 2) {
                    let next = leaf(lane, &source, index, &join);
                    total = if index == first { next } else { join(total, next) };
                }
            }
        }
        total = team.warp_tree(total, LEAVES.min(len - start).div_ceil(2), join);
        // The last chunk closes every open subtree, the others only those that they complete.
        let mut levels = if done + 1 == count { done } else { done & !(done + 1) };
        while levels != 0 {
            total = join(team.shuffle(subtree, levels.trailing_zeros() as usize), total);
            levels &= levels - 1;
        }
        if me == done.trailing_ones() as usize {
            subtree = total;
        }
    }
    team.team_tree(total, chunks.div_ceil(span), join)
}

#[inline(always)]
pub fn fold<S: Source, A: Shared>(
    team: &DeviceTeam,
    source: S,
    identity: A,
    step: impl Fn(A, S::Item) -> A + Task,
    merge: impl Fn(A, A) -> A + Task,
) -> A {
    let mut total = identity;
    stream(
        team,
        source,
        source.len(),
        &mut total,
        #[inline(always)]
        |total, _, item| *total = step(*total, item),
        |_, _| {},
    );
    team.team_tree(team.warp_tree(total, WARP, merge), team.blocks * WARPS, merge)
}

pub fn sort_segments<T: Element>(
    team: &DeviceTeam,
    data: &mut Out<T>,
    segment: usize,
    less: impl Fn(&Lane, T, T) -> bool + Task,
    scratch: Scratch,
) -> Outcome<()> {
    if const { size_of::<T>() <= 8 } {
        sort::sort::<T, 16>(team, data, segment, less, scratch)
    } else if const { size_of::<T>() <= 16 } {
        sort::sort::<T, 8>(team, data, segment, less, scratch)
    } else {
        sort::sort::<T, 4>(team, data, segment, less, scratch)
    }
}

pub fn sort_long<T: Element>(
    team: &DeviceTeam,
    data: &mut Out<T>,
    less: impl Fn(&Lane, T, T) -> bool + Task,
    scratch: Scratch,
) -> Outcome<()> {
    if const { size_of::<T>() <= 8 } {
        buckets::sort::<T, 16>(team, data, less, scratch)
    } else if const { size_of::<T>() <= 16 } {
        buckets::sort::<T, 8>(team, data, less, scratch)
    } else {
        buckets::sort::<T, 4>(team, data, less, scratch)
    }
}
