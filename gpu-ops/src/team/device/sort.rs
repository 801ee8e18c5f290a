//! Sorting on the GPU: a merge sort whose every step passes through a tile of shared memory.
//!
//! Each block first sorts whole tiles. Each later pass doubles the runs: one thread for each tile
//! of the output finds where its elements come from, then the blocks load, merge and store.

use core::marker::PhantomData;

use super::DeviceTeam;
use crate::arch::{Thread, unroll_on_device as unroll, unrolled_on_device as unrolled};
use crate::bisection::merge_split;
use crate::memory::{Element, In, Out, Scratch};
use crate::outcome::Outcome;
use crate::team::tuning::{BLOCK_THREADS, TILE_BYTES};
use crate::team::{Lane, Task, Team};

/// `ITEMS` elements for each thread of a block, in shared memory.
struct Tile<T, const ITEMS: usize> {
    thread: Thread,
    elements: PhantomData<T>,
}

impl<T: Element, const ITEMS: usize> Tile<T, ITEMS> {
    const LEN: usize = BLOCK_THREADS * ITEMS;

    /// One element of padding after each thread's items spreads the threads over the banks.
    #[inline(always)]
    fn place(index: usize) -> u32 {
        let index = index as u32 % Self::LEN as u32;
        index + index / ITEMS as u32
    }

    #[inline(always)]
    fn get(&self, index: usize) -> T {
        // SAFETY: `place` stays within the tile, and a block barrier separates other threads' writes.
        unsafe { self.thread.tile_read(Self::place(index)) }
    }

    #[inline(always)]
    fn set(&self, index: usize, value: T) {
        // SAFETY: as above; between two barriers each element has one writer.
        unsafe { self.thread.tile_write(Self::place(index), value) }
    }

    /// Sets the first `len` elements, at least one, to `element(index)`.
    #[inline(always)]
    fn load(&self, len: usize, element: impl Fn(usize) -> T) {
        let place = |k| k * BLOCK_THREADS + self.thread.index();
        let values: [T; ITEMS] = unrolled(
            #[inline(always)]
            |k| element(place(k).min(len - 1)),
        );
        unroll::<ITEMS>(
            #[inline(always)]
            |k| self.set(place(k), values[k]),
        );
        self.thread.block_barrier();
    }

    /// Copies the first `len` elements to `to`, from `first` on.
    #[inline(always)]
    fn store(&self, lane: &Lane, to: &mut Out<T>, first: usize, len: usize) {
        let me = self.thread.index();
        let mut to = to.slice(first, len);
        let values: [T; ITEMS] = unrolled(|k| self.get(k * BLOCK_THREADS + me));
        unroll::<ITEMS>(
            #[inline(always)]
            |k| {
                if k * BLOCK_THREADS + me < to.len() {
                    to.set(lane, k * BLOCK_THREADS + me, values[k]);
                }
            },
        );
        self.thread.block_barrier();
    }

    /// Merges the runs `first..middle` and `middle..end`. Each thread makes its own `ITEMS`
    /// elements, and names the pair of runs that they belong to.
    #[inline(always)]
    fn merge(&self, first: usize, middle: usize, end: usize, less: impl Fn(T, T) -> bool) {
        let mine = self.thread.index() * ITEMS;
        let mut values = [T::ZERO; ITEMS];
        if mine < end {
            let right_is_less = |j, i| less(self.get(middle + j), self.get(first + i));
            let taken = merge_split(middle - first, end - middle, mine - first, right_is_less);
            let (mut i, mut j) = ((first + taken) as u32, (middle + mine - first - taken) as u32);
            let (mut left, mut right) = (self.get(i as usize), self.get(j as usize));
            values = unrolled(
                #[inline(always)]
                |_| {
                    let take_right = j < end as u32 && (i >= middle as u32 || less(right, left));
                    let value = if take_right { right } else { left };
                    (i, j) = (i + u32::from(!take_right), j + u32::from(take_right));
                    let next = self.get(if take_right { j } else { i } as usize);
                    (left, right) = if take_right { (left, next) } else { (next, right) };
                    value
                },
            );
        }
        self.thread.block_barrier();
        unroll::<ITEMS>(
            #[inline(always)]
            |k| self.set(mine + k, values[k]),
        );
        self.thread.block_barrier();
    }

    /// Sorts each `segment` of the first `len` elements.
    #[inline(always)]
    fn sort(&self, len: usize, segment: usize, less: impl Fn(T, T) -> bool + Copy) {
        let mine = self.thread.index() * ITEMS;
        if mine < len {
            // Odd-even transposition in registers. Bit k says whether items k and k + 1 may swap.
            let count = ITEMS.min(len - mine);
            let within = segment.min(ITEMS) - 1;
            let mut joined = (1_u32 << (count - 1)) - 1;
            if within + 1 < ITEMS {
                (0..ITEMS).filter(|k| k & within == within).for_each(|last| joined &= !(1 << last));
            }
            let mut values: [T; ITEMS] = unrolled(|k| self.get(mine + k));
            for _ in 0..count.min(segment).div_ceil(2) {
                unroll::<ITEMS>(
                    #[inline(always)]
                    |step| {
                        let k = 2 * step % ITEMS + 2 * step / ITEMS;
                        if k + 1 < ITEMS {
                            let (a, b) = (values[k], values[k + 1]);
                            let swap = (joined >> k & 1 == 1) & less(b, a);
                            (values[k], values[k + 1]) = if swap { (b, a) } else { (a, b) };
                        }
                    },
                );
            }
            unroll::<ITEMS>(|k| self.set(mine + k, values[k]));
        }
        self.thread.block_barrier();
        let mut run = ITEMS;
        while run < segment.min(len) {
            let first = mine & !(2 * run - 1);
            self.merge(first, len.min(first + run), len.min(first + 2 * run), less);
            run *= 2;
        }
    }
}

pub fn sort<T: Element, const ITEMS: usize>(
    team: &DeviceTeam,
    data: &mut Out<T>,
    segment: usize,
    less: impl Fn(&Lane, T, T) -> bool + Task,
    mut scratch: Scratch,
) -> Outcome<()> {
    let spare = scratch.take(data.len())?;
    let splits = scratch.take(data.len().div_ceil(Tile::<T, ITEMS>::LEN))?;
    merge_sort::<T, ITEMS>(team, data.reborrow(), segment, less, spare, splits);
    Ok(())
}

/// Sorts each `segment` of `data`. `spare` is as long, and `splits` has a place for each tile.
#[inline(never)]
pub fn merge_sort<T: Element, const ITEMS: usize>(
    team: &DeviceTeam,
    mut data: Out<T>,
    segment: usize,
    less: impl Fn(&Lane, T, T) -> bool + Task,
    mut spare: Out<T>,
    splits: Out<u32>,
) {
    const { assert!(size_of::<T>() <= 32 && BLOCK_THREADS * 5 * 32 <= TILE_BYTES) };
    let lane = &team.lane();
    let len = data.len();
    let tile_len = Tile::<T, ITEMS>::LEN;
    let tile = Tile::<T, ITEMS> { thread: team.thread, elements: PhantomData };
    let tiles = len.div_ceil(tile_len);
    let segment = segment.min(len.next_power_of_two()).max(1);
    let original = data.address();
    let mut splits = splits.take(tiles);
    let (mut from, mut to) = (data.reborrow(), spare.reborrow());
    // The last pass must end in `data`.
    if (segment / tile_len).max(1).ilog2() % 2 == 1 {
        (from, to) = (to, from);
    }
    // SAFETY: a block reads a tile of `data` before it writes that tile, and touches no other.
    let unsorted = unsafe { In::from_raw(original, len) };
    for first in team.my_tiles(tiles).map(|index| index * tile_len) {
        let count = tile_len.min(len - first);
        tile.load(count, |index| unsorted.at(lane, first + index));
        tile.sort(count, segment, |a, b| less(lane, a, b));
        tile.store(lane, &mut from, first, count);
    }
    team.barrier();

    let mut run = tile_len;
    while run < segment {
        let source = from.view();
        let pair = move |index: usize| {
            let first = (index * tile_len) & !(2 * run - 1);
            (first, len.min(first + run), len.min(first + 2 * run))
        };
        team.fill(&mut splits, 1, move |lane, index| {
            let (first, middle, end) = pair(index);
            let right_is_less = |j, i| less(lane, source.at(lane, middle + j), source.at(lane, first + i));
            merge_split(middle - first, end - middle, index * tile_len - first, right_is_less) as u32
        });
        for index in team.my_tiles(tiles) {
            let (first, middle, end) = pair(index);
            let start = index * tile_len;
            let count = tile_len.min(end - start);
            let skipped = splits.at(lane, index) as usize;
            let upto =
                if start + count == end { middle - first } else { splits.at(lane, index + 1) as usize };
            let left = first + skipped;
            let right = middle + start - first - skipped;
            let lefts = upto - skipped;
            tile.load(count, |k| source.at(lane, if k < lefts { left + k } else { right + k - lefts }));
            tile.merge(0, lefts.min(count), count, |a, b| less(lane, a, b));
            tile.store(lane, &mut to, start, count);
        }
        team.barrier();
        (from, to, run) = (to, from, 2 * run);
    }
}
