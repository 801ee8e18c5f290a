//! Sample sort: two rounds deal a long array into buckets that mostly fit a block's tile.
//!
//! Splitters come from a sorted sample. Bucket k takes what lies above splitter k - 1, up to splitter
//! k. An element that equals two splitters goes between them, where nothing needs sorting, so ties
//! never crowd a bucket. The order within a bucket depends on timing, but the sorted result is unique.

use core::ops::Range;

use super::sort::merge_sort;
use super::{DeviceTeam, WARP, WARPS};
use crate::arch::{atomic, unroll_on_device};
use crate::bisection::partition_point;
use crate::memory::{Element, In, Out, Scratch, Source, from_fn};
use crate::outcome::Outcome;
use crate::team::tuning::{BLOCK_THREADS, LONG_SORT, TILE_BYTES};
use crate::team::{Lane, Task, Team, sample_place};

/// The most ways in which a round splits a part: two for each thread.
const WAYS: usize = 2 * BLOCK_THREADS;
/// Samples for each bucket. With a mean of 11/16 of a tile, about one bucket in 100 outgrows it.
const SAMPLES: usize = 32;
/// Where the tile's 4-byte counters start, after the elements, and where the warps' totals do.
const COUNTERS: u32 = 4096;
const OFFSETS: u32 = COUNTERS + WAYS as u32;
const WARP_TOTALS: u32 = OFFSETS + WAYS as u32;

struct Buckets<'a, T, const ITEMS: usize> {
    splitters: Out<'a, T>,
    /// Where each bucket ends.
    ends: Out<'a, u64>,
    /// For the merge sorts.
    splits: Out<'a, u32>,
}

/// One round of dealing. It splits each part into `1 << depth` ways of `1 << shift` buckets.
#[derive(Clone, Copy)]
struct Round<'a, T> {
    from: In<'a, T>,
    /// Where each part ends. Without any, the whole array is one part.
    parts: In<'a, u64>,
    splitters: In<'a, T>,
    depth: u32,
    shift: u32,
}

pub fn sort<T: Element, const ITEMS: usize>(
    team: &DeviceTeam,
    data: &mut Out<T>,
    less: impl Fn(&Lane, T, T) -> bool + Task,
    mut scratch: Scratch,
) -> Outcome<()> {
    if team.blocks > 1 && data.len() >= team.blocks * LONG_SORT {
        let mut scratch = scratch.lend();
        let mut spare = scratch.take(data.len())?;
        let buckets = Buckets::<T, ITEMS>::new(team, data, &mut spare, less, scratch)?;
        if buckets.sort_each(team, data, &mut spare, less) {
            return Ok(());
        }
    }
    super::sort::sort::<T, ITEMS>(team, data, usize::MAX, less, scratch)
}

/// Part `k` of `len` elements, given the ends of the parts.
#[inline(always)]
fn extent(lane: &Lane, ends: In<u64>, k: usize, len: usize) -> Range<usize> {
    let end = |k| if k < ends.len() { ends.at(lane, k) as usize } else { len };
    k.checked_sub(1).map_or(0, end)..end(k)
}

impl<'a, T: Element, const ITEMS: usize> Buckets<'a, T, ITEMS> {
    const TILE: usize = BLOCK_THREADS * ITEMS;

    /// Deals `data` into buckets, by way of `spare`.
    #[inline(always)]
    fn new(
        team: &DeviceTeam,
        data: &mut Out<T>,
        spare: &mut Out<T>,
        less: impl Fn(&Lane, T, T) -> bool + Task,
        mut scratch: Scratch<'a>,
    ) -> Outcome<Self> {
        let len = data.len();
        let count = (len / (Self::TILE * 11 / 16)).clamp(4, WAYS * WAYS);
        let bits = (count - 1).max(1).ilog2() + 1;
        let mut splitters = scratch.take::<T>(count - 1)?;
        let mut ends = scratch.take(count)?;
        let mut parts = scratch.take(((count - 1) >> (bits / 2)) + 1)?;
        let mut splits = scratch.take(len / Self::TILE + count + 1)?;

        let size = count * SAMPLES;
        let unsorted = data.view();
        let (mut sample, rest) = spare.reborrow().split(size);
        team.fill(&mut sample, 1, move |lane, k| unsorted.at(lane, sample_place(k, size, len)));
        merge_sort::<T, ITEMS>(team, sample.reborrow(), usize::MAX, less, rest.take(size), splits.reborrow());
        let sample = sample.into_view();
        team.fill(&mut splitters, 1, move |lane, k| sample.at(lane, (k + 1) * SAMPLES));

        let (depth, shift) = (bits - bits / 2, bits / 2);
        let coarse = Round {
            from: data.view(),
            parts: ends.view().take(0),
            splitters: splitters.view(),
            depth,
            shift,
        };
        coarse.run::<ITEMS>(team, spare.reborrow(), parts.reborrow(), less);
        let fine = Round {
            from: spare.view(),
            parts: parts.view(),
            splitters: splitters.view(),
            depth: shift,
            shift: 0,
        };
        fine.run::<ITEMS>(team, data.reborrow(), ends.reborrow(), less);
        Ok(Self { splitters, ends, splits })
    }

    /// Sorts each bucket on one block, unless the sample has misled so badly that one would hold up the grid.
    #[inline(always)]
    fn sort_each(
        self,
        team: &DeviceTeam,
        data: &mut Out<T>,
        spare: &mut Out<T>,
        less: impl Fn(&Lane, T, T) -> bool + Task,
    ) -> bool {
        let Self { splitters, ends, mut splits } = self;
        let lane = &team.lane();
        let len = data.len();
        let splitters = splitters.view();
        let ends = ends.view();
        let unsorted = move |lane: &Lane, k: usize| {
            let inner = 0 < k && k < splitters.len();
            let tied = inner && !less(lane, splitters.at(lane, k - 1), splitters.at(lane, k));
            let Range { start, end } = extent(lane, ends, k, len);
            (start, if tied { 0 } else { end - start })
        };
        let limit = 4 * len / team.blocks.max(1);
        if !team.all(from_fn(ends.len(), unsorted), move |(_, count)| count <= limit) {
            return false;
        }
        // SAFETY: all threads of the block come here.
        let block = unsafe { DeviceTeam::new(team.thread, core::ptr::null_mut()) };
        for k in team.my_tiles(ends.len()) {
            let (start, count) = unsorted(lane, k);
            let next = extent(lane, ends, k + team.blocks, len);
            team.read_tile_ahead(data.view().take(next.end), next.start, ITEMS);
            let splits = splits.slice(start / Self::TILE + k, usize::MAX);
            merge_sort::<T, ITEMS>(
                &block,
                data.slice(start, count),
                usize::MAX,
                less,
                spare.slice(start, count),
                splits,
            );
        }
        team.barrier();
        true
    }
}

impl<T: Element> Round<'_, T> {
    /// Deals the elements into `to`, and writes where each way `ends`. A first pass counts.
    #[inline(never)]
    fn run<const ITEMS: usize>(
        self,
        team: &DeviceTeam,
        mut to: Out<T>,
        mut ends: Out<u64>,
        less: impl Fn(&Lane, T, T) -> bool + Task,
    ) {
        const { assert!(2 * WAYS * size_of::<T>() <= 4 * COUNTERS as usize) };
        const { assert!(4 * (WARP_TOTALS as usize + WARPS) <= TILE_BYTES) };
        let lane = &team.lane();
        let thread = team.thread;
        let len = self.from.len();
        let share = len.div_ceil(team.blocks.max(1)).next_multiple_of(WARP);
        let mine = team.block * share..len.min((team.block + 1) * share);
        team.fill(&mut ends, 1, |_, _| 0);
        let mut counting = true;
        loop {
            let mut part =
                partition_point(0..self.parts.len(), |k| self.parts.at(lane, k) as usize <= mine.start);
            let mut first = mine.start;
            while first < mine.end {
                let end = mine.end.min(extent(lane, self.parts, part, len).end);
                if first < end {
                    let tile = first..end.min(first + BLOCK_THREADS * ITEMS);
                    first = tile.end;
                    team.read_tile_ahead(self.from, first, ITEMS);
                    let cursors = ends.slice(part << self.depth, 1 << self.depth);
                    self.deal::<ITEMS>(team, part, tile, cursors, (!counting).then_some(&mut to), less);
                } else {
                    part += 1;
                }
            }
            team.barrier();
            if !counting {
                return;
            }
            // The counts become starts, which dealing then moves to the ends.
            for part in team.my_tiles(self.parts.len().max(1)) {
                let mut ways = ends.slice(part << self.depth, 1 << self.depth);
                let way = 2 * thread.index();
                let counts =
                    [way, way + 1].map(|way| if way < ways.len() { ways.at(lane, way) as u32 } else { 0 });
                let start =
                    extent(lane, self.parts, part, len).start + before(team, counts[0] + counts[1]) as usize;
                for (way, start) in [(way, start), (way + 1, start + counts[0] as usize)] {
                    if way < ways.len() {
                        ways.set(lane, way, start as u64);
                    }
                }
                thread.block_barrier();
            }
            team.barrier();
            counting = false;
        }
    }

    /// Adds the number of a tile's elements that go each way to `cursors`, and writes them there in `to`.
    #[inline(always)]
    fn deal<const ITEMS: usize>(
        self,
        team: &DeviceTeam,
        part: usize,
        tile: Range<usize>,
        cursors: Out<u64>,
        to: Option<&mut Out<T>>,
        less: impl Fn(&Lane, T, T) -> bool,
    ) {
        let lane = &team.lane();
        let thread = team.thread;
        let me = team.thread.index() as u32;
        let count = tile.len() as u32;
        let ways = 1_u32 << self.depth;
        let splitters = self.splitters;
        let place = |k: usize| (k * BLOCK_THREADS) as u32 + me;
        // The splitter that ends a way. Ways beyond the last bucket end with the last splitter.
        let bound = |way: u32| (((part << self.depth) + way as usize + 1) << self.shift) - 1;
        let splitter = |index: usize| splitters.at(lane, index.min(splitters.len() - 1));
        let last = cursors.len() as u32 - 1;
        let movable = last - u32::from(last > 0 && bound(last - 1) + 1 >= splitters.len());
        let mut values = [T::ZERO; ITEMS];
        let mut marks = [1_u32; ITEMS];
        // SAFETY: the tile lies within the view. Shared memory holds a search tree and its successors,
        // then the places in `to`, then the elements; barriers stand between all writes and reads.
        // The cursors, which only atomic accesses reach, give each element its own place.
        unsafe {
            unroll_on_device::<ITEMS>(
                #[inline(always)]
                |k| values[k] = self.from.get(lane, tile.start + place(k).min(count - 1) as usize),
            );
            let mut bounds = [[T::ZERO; 2]; 2];
            unroll_on_device::<2>(
                #[inline(always)]
                |k| {
                    let node = place(k).min(ways - 1).max(1);
                    let way = ((2 * node + 1) << (self.depth - 1 - node.ilog2())) - ways - 1;
                    bounds[k] = [splitter(bound(way)), splitter(bound(place(k)) + 1)];
                },
            );
            unroll_on_device::<2>(|k| {
                thread.tile_write(place(k), bounds[k][0]);
                thread.tile_write(WAYS as u32 + place(k), bounds[k][1]);
                thread.tile_write(COUNTERS + place(k), 0_u32);
            });
            thread.block_barrier();
            let mut others = [T::ZERO; ITEMS];
            for _ in 0..self.depth {
                unroll_on_device::<ITEMS>(|k| others[k] = thread.tile_read(marks[k]));
                unroll_on_device::<ITEMS>(
                    #[inline(always)]
                    |k| marks[k] = 2 * marks[k] + u32::from(less(lane, others[k], values[k])),
                );
            }
            unroll_on_device::<ITEMS>(|k| {
                marks[k] = last.min(marks[k] - ways);
                others[k] = thread.tile_read(WAYS as u32 + marks[k]);
            });
            unroll_on_device::<ITEMS>(
                #[inline(always)]
                |k| marks[k] += u32::from(!less(lane, values[k], others[k]) & (marks[k] < movable)),
            );
            // A mark becomes the element's way, and above that its rank there. Absent elements count
            // in a place that is not yet in use, which spares a branch.
            unroll_on_device::<ITEMS>(|k| {
                let counter = if place(k) < count { COUNTERS + marks[k] } else { OFFSETS };
                marks[k] |= thread.tile_add(counter, 1) << WAYS.ilog2();
            });
            thread.block_barrier();
            let counts: [u32; 2] = thread.tile_read(COUNTERS / 2 + me);
            let mut targets = [0; 2];
            unroll_on_device::<2>(
                #[inline(always)]
                |k| {
                    if counts[k] > 0 {
                        let cursor = cursors.address().add(2 * me as usize + k);
                        lane.watch().atomic(cursor);
                        targets[k] = atomic::add_global(cursor, counts[k].into()) as u32;
                    }
                },
            );
            let Some(to) = to else { return thread.block_barrier() };
            let start = before(team, counts[0] + counts[1]);
            thread.tile_write(COUNTERS / 2 + me, [start, start + counts[0]]);
            thread.tile_write(OFFSETS / 2 + me, targets);
            thread.block_barrier();
            // Sorted by way in the tile, neighbouring threads store neighbouring elements.
            let mut targets = [0_u32; ITEMS];
            unroll_on_device::<ITEMS>(
                #[inline(always)]
                |k| {
                    let (way, rank) = (marks[k] % WAYS as u32, marks[k] / WAYS as u32);
                    marks[k] = thread.tile_read::<u32>(COUNTERS + way) + rank;
                    targets[k] = thread.tile_read::<u32>(OFFSETS + way).wrapping_add(rank);
                },
            );
            each_present::<ITEMS>(me, count, |k| thread.tile_write(marks[k], targets[k]));
            thread.block_barrier();
            unroll_on_device::<ITEMS>(|k| targets[k] = thread.tile_read(place(k)));
            thread.block_barrier();
            each_present::<ITEMS>(me, count, |k| thread.tile_write(marks[k], values[k]));
            thread.block_barrier();
            unroll_on_device::<ITEMS>(|k| values[k] = thread.tile_read(place(k)));
            each_present::<ITEMS>(me, count, |k| {
                lane.store(to.address().add(targets[k] as usize), values[k])
            });
            thread.block_barrier();
        }
    }
}

/// Calls `step` for those of thread `me`'s items that lie among a tile's first `count`.
#[inline(always)]
fn each_present<const ITEMS: usize>(me: u32, count: u32, mut step: impl FnMut(usize)) {
    unroll_on_device::<ITEMS>(
        #[inline(always)]
        |k| {
            if (k * BLOCK_THREADS) as u32 + me < count {
                step(k);
            }
        },
    );
}

/// The sum of the `amount` of the block's earlier threads. A block barrier; another must precede the next call.
#[inline(always)]
fn before(team: &DeviceTeam, amount: u32) -> u32 {
    let thread = team.thread;
    let me = team.thread.index() % WARP;
    let warp = team.thread.index() / WARP;
    let mut sum = amount;
    for distance in [1, 2, 4, 8, 16] {
        let earlier = team.shuffle(sum, me.wrapping_sub(distance));
        sum += if me >= distance { earlier } else { 0 };
    }
    // SAFETY: each warp has its own place, and the barrier stands between the writes and the reads.
    unsafe {
        if me == WARP - 1 {
            thread.tile_write(WARP_TOTALS + warp as u32, sum);
        }
        thread.block_barrier();
        (0..warp as u32).fold(sum - amount, |sum, warp| sum + thread.tile_read::<u32>(WARP_TOTALS + warp))
    }
}
