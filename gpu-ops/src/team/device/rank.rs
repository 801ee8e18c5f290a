//! [`Team::rank_in_cache`] on the GPU: one block, with the numbers' codes in registers and shared memory.
//!
//! A sorted sample cuts the numbers into intervals of like counts. A number's *code* is its interval, and
//! its place within that on a linear scale, so it never decreases with the number. One counting pass
//! sorts the codes into buckets of a few, and each is then compared with the others of its bucket. Only
//! those that share a code read their numbers again. The sample never shows in a result.

use super::DeviceTeam;
use crate::arch::{Thread, unroll_on_device as unroll, unrolled_on_device as unrolled};
use crate::memory::{In, Out, Source};
use crate::team::tuning::{BLOCK_THREADS, TILE_BYTES};
use crate::team::{Lane, sample_place};

/// An *entry* is a code with the number's position in these low bits.
const POSITION_BITS: u32 = 12;
const POSITION: u32 = (1 << POSITION_BITS) - 1;
/// The most numbers.
pub const LONGEST: usize = 1 << POSITION_BITS;
/// The buckets of an interval. The first holds only the numbers that equal its start, however many they are.
/// The lowest interval has no such bucket, since it takes all smaller numbers too.
const BUCKETS: u32 = 16;
/// The codes of a bucket.
const CODES: u32 = 512;
/// A sample that leaves more unequal numbers in one bucket has misled, and a sort is faster.
const FULLEST: u32 = 256;
/// The entries that a thread works on at a time.
const BATCH: usize = 8;
const ROUNDS: usize = LONGEST / BLOCK_THREADS / BATCH;

// The tile holds the entries, and after them a 16-bit counter for each bucket. Until the entries arrive,
// their room holds four tables of doubles, which start at these indices, and one of words.
const COUNTERS: u32 = LONGEST as u32;
const SAMPLE: u32 = 0;
/// The starts of the intervals as a search tree, level by level, so that a level spreads over the banks.
const TREE: u32 = 256;
const STARTS: u32 = 512;
const SLOPES: u32 = 768;
/// For each place in the sorted sample, how many equal numbers have taken it or those after it.
const TIES: u32 = 2048;
const INTERVALS: u32 = BLOCK_THREADS as u32;
const _: () = assert!((4 * COUNTERS + 2 * BUCKETS * INTERVALS) as usize <= TILE_BYTES);

/// One thread's access to the tile. Its users put a block barrier between a write and other threads' accesses.
#[derive(Clone, Copy)]
struct Tile(Thread);

impl Tile {
    #[inline(always)]
    fn get<T: bytemuck::Pod>(self, index: u32) -> T {
        // SAFETY: the layout above fits the tile, and barriers separate the phases.
        unsafe { self.0.tile_read(index) }
    }

    #[inline(always)]
    fn set<T: bytemuck::Pod>(self, index: u32, value: T) {
        // SAFETY: as above; within a phase each element has one writer.
        unsafe { self.0.tile_write(index, value) }
    }

    /// Adds one to a bucket's counter, and returns its old value.
    #[inline(always)]
    fn count(self, bucket: u32) -> u32 {
        let shift = 16 * (bucket % 2);
        // SAFETY: as above; within a phase that counts, nothing else touches the counters.
        unsafe { self.0.tile_add(COUNTERS + bucket / 2, 1 << shift) >> shift & 0xffff }
    }

    #[inline(always)]
    fn counter(self, bucket: u32) -> u32 {
        self.get::<u32>(COUNTERS + bucket / 2) >> (16 * (bucket % 2)) & 0xffff
    }
}

#[inline(always)]
fn bucket_of(entry: u32) -> u32 {
    (entry >> POSITION_BITS) / CODES
}

/// A thread's words: one for each index that is its own plus a multiple of the block's width.
struct Held {
    words: [[u32; BATCH]; ROUNDS],
    me: u32,
    len: u32,
}

impl Held {
    /// Replaces each batch that starts below the length with `step(indices, words)`. The batches take turns
    /// at the front, since an array stays in registers only if its indices are constants.
    #[inline(always)]
    fn update(&mut self, mut step: impl FnMut([u32; BATCH], [u32; BATCH]) -> [u32; BATCH]) {
        for first in (0..LONGEST as u32).step_by(BATCH * BLOCK_THREADS) {
            let [mut front, second, third, fourth] = self.words;
            if first < self.len {
                front = step(unrolled(|k| first + (k * BLOCK_THREADS) as u32 + self.me), front);
            }
            self.words = [second, third, fourth, front];
        }
    }

    /// As [`update`](Self::update), for one word at a time, and only below the length.
    #[inline(always)]
    fn update_each(&mut self, mut step: impl FnMut(u32, u32) -> u32) {
        let len = self.len;
        self.update(
            #[inline(always)]
            |indices, words| {
                unrolled(
                    #[inline(always)]
                    |k| if indices[k] < len { step(indices[k], words[k]) } else { 0 },
                )
            },
        );
    }
}

/// Writes the ranks of 1 to [`LONGEST`] numbers, unless the sample misleads. The whole block calls this.
#[inline(never)]
pub fn rank(thread: Thread, mut out: Out, x: In) -> bool {
    // SAFETY: a team of the calling block. Made here, it stays in registers.
    let team = &unsafe { DeviceTeam::new(thread, core::ptr::null_mut()) };
    let lane = &team.lane();
    let tile = Tile(team.thread);
    let me = team.thread.index() as u32;
    let len = x.len() as u32;
    if x.len() <= BLOCK_THREADS {
        let mine = x.at(lane, me.min(len - 1) as usize);
        let halves = compare_all(tile, mine, len, |other| u32::from(other < mine) + u32::from(other <= mine));
        if me < len {
            out.set(lane, me as usize, f64::from(halves + 1) * 0.5);
        }
        team.barrier();
        return true;
    }
    team.read_tile_ahead(x, 0, LONGEST / BLOCK_THREADS);
    choose_intervals(team, x);
    let mut held = Held { words: [[0; BATCH]; ROUNDS], me, len };
    held.update(
        #[inline(always)]
        |positions, _| count_entries(tile, lane, x, positions),
    );
    team.barrier();
    if !find_bucket_starts(team) {
        return false;
    }
    // Afterwards each counter holds its bucket's end. Entries are read in fours, so the last four are filled up.
    held.update_each(
        #[inline(always)]
        |_, entry| {
            tile.set(tile.count(bucket_of(entry)), entry);
            0
        },
    );
    if len + me < len.next_multiple_of(4) {
        tile.set(len + me, u32::MAX);
    }
    team.barrier();
    // Neighbouring threads take neighbouring entries, whose buckets are the same or of like size.
    held.update_each(
        #[inline(always)]
        |place, _| {
            let entry = tile.get(place);
            doubled_rank(tile, lane, x, entry) << POSITION_BITS | entry & POSITION
        },
    );
    team.barrier();
    // The ranks pass through the tile, so that memory is written in order.
    held.update_each(
        #[inline(always)]
        |_, ranked| {
            tile.set(ranked & POSITION, ranked >> POSITION_BITS);
            0
        },
    );
    team.barrier();
    held.update_each(
        #[inline(always)]
        |position, _| {
            out.set(lane, position as usize, f64::from(tile.get::<u32>(position)) * 0.5);
            0
        },
    );
    team.barrier();
    true
}

/// Shows the block each thread's number, and adds up `score(number)` for the first `count` threads.
#[inline(always)]
fn compare_all(tile: Tile, mine: f64, count: u32, score: impl Fn(f64) -> u32) -> u32 {
    let me = tile.0.index() as u32;
    tile.set(SAMPLE + me, if me < count { mine } else { f64::INFINITY });
    tile.0.block_barrier();
    let mut total = 0;
    for first in (0..count).step_by(BATCH) {
        unroll::<BATCH>(
            #[inline(always)]
            |k| total += score(tile.get(SAMPLE + first + k as u32)),
        );
    }
    total
}

/// Fills the tables of the intervals, and clears the counters.
#[inline(always)]
fn choose_intervals(team: &DeviceTeam, x: In) {
    let tile = Tile(team.thread);
    let me = team.thread.index() as u32;
    let mine = x.at(&team.lane(), sample_place(me as usize, BLOCK_THREADS, x.len()));
    tile.set(TIES + me, 0_u32);
    let below = compare_all(tile, mine, INTERVALS, |other| u32::from(other < mine));
    // SAFETY: within the tile, and a barrier has come since these were cleared.
    let interval = below + unsafe { team.thread.tile_add(TIES + below, 1) };
    tile.set(STARTS + interval, mine);
    if interval > 0 {
        tile.set(TREE + ((INTERVALS + interval) >> (interval.trailing_zeros() + 1)), mine);
    }
    unroll::<{ BUCKETS as usize / 2 }>(|k| tile.set(COUNTERS + k as u32 * INTERVALS + me, 0_u32));
    team.barrier();
    // The outer intervals reach beyond the sample, by the width of its nearest quarter. The few numbers that
    // lie further out share a code.
    let beyond = |inner: u32| mine + (mine - tile.get::<f64>(STARTS + inner));
    let start = if interval == 0 { beyond(INTERVALS / 4) } else { mine };
    let is_last = interval == INTERVALS - 1;
    let end = if is_last { beyond(INTERVALS * 3 / 4) } else { tile.get(STARTS + interval + 1) };
    if interval == 0 {
        tile.set(STARTS, start);
    }
    tile.set(SLOPES + interval, f64::from((BUCKETS - 1) * CODES) / (end - start));
    team.barrier();
}

/// The entries of the numbers at these positions. Each that exists is counted in its bucket.
#[inline(always)]
fn count_entries(tile: Tile, lane: &Lane, x: In, positions: [u32; BATCH]) -> [u32; BATCH] {
    let len = x.len() as u32;
    // SAFETY: at most the last position.
    let numbers: [f64; BATCH] = unrolled(|k| unsafe { x.get(lane, positions[k].min(len - 1) as usize) });
    let mut nodes = [1; BATCH];
    unroll::<{ INTERVALS.ilog2() as usize }>(
        #[inline(always)]
        |_| {
            nodes = unrolled(
                #[inline(always)]
                |k| 2 * nodes[k] + u32::from(numbers[k] >= tile.get(TREE + nodes[k])),
            );
        },
    );
    let entries: [u32; BATCH] = unrolled(
        #[inline(always)]
        |k| {
            let interval = nodes[k] - INTERVALS;
            let start: f64 = tile.get(STARTS + interval);
            // Each step keeps the order, even if the width overflows: a NaN becomes 0 like all the others.
            let steps = ((numbers[k] - start) * tile.get::<f64>(SLOPES + interval)) as u32;
            // The greatest code is left to the filling.
            let within = if numbers[k] <= start { 0 } else { CODES + steps.min((BUCKETS - 1) * CODES - 2) };
            (interval * BUCKETS * CODES + within) << POSITION_BITS | positions[k]
        },
    );
    unroll::<BATCH>(
        #[inline(always)]
        |k| {
            if positions[k] < len {
                tile.count(bucket_of(entries[k]));
            }
        },
    );
    entries
}

/// Replaces each count with the sum of those before it, and tells whether no bucket is too full.
#[inline(always)]
fn find_bucket_starts(team: &DeviceTeam) -> bool {
    const PAIRS: usize = BUCKETS as usize / 2;
    let tile = Tile(team.thread);
    let me = team.thread.index();
    let first = COUNTERS + (me * PAIRS) as u32;
    let pairs: [u32; PAIRS] = unrolled(|k| tile.get(first + k as u32));
    let mut mine = 0;
    let mut fullest = 0;
    unroll::<PAIRS>(|k| {
        mine += (pairs[k] & 0xffff) + (pairs[k] >> 16);
        fullest = fullest.max(pairs[k] >> 16).max(if k == 0 && me > 0 { 0 } else { pairs[k] & 0xffff });
    });
    // The threads that have too full a bucket are counted along, above the 16 bits of the sum.
    let (through, total) = team.running_count(mine | u32::from(fullest > FULLEST) << 16);
    let mut start = (through & 0xffff) - mine;
    unroll::<PAIRS>(|k| {
        let second = start + (pairs[k] & 0xffff);
        tile.set(first + k as u32, start | second << 16);
        start = second + (pairs[k] >> 16);
    });
    team.barrier();
    total >> 16 == 0
}

/// Twice the rank of an entry's number: one more than the counts of the numbers below it and up to it.
#[inline(always)]
fn doubled_rank(tile: Tile, lane: &Lane, x: In, entry: u32) -> u32 {
    let bucket = bucket_of(entry);
    let start = if bucket == 0 { 0 } else { tile.counter(bucket - 1) };
    let end = tile.counter(bucket);
    if bucket.is_multiple_of(BUCKETS) && bucket > 0 {
        return start + end + 1;
    }
    // The entries of other buckets that are read along fall on the right side.
    let mut four = start / 4;
    let mut below = 4 * four;
    let mut through = below;
    loop {
        let others: [u32; 4] = bytemuck::cast(tile.get::<[u64; 2]>(four));
        unroll::<4>(|k| {
            below += u32::from(others[k] < entry & !POSITION);
            through += u32::from(others[k] <= entry | POSITION);
        });
        four += 1;
        if 4 * four >= end {
            break;
        }
    }
    if through == below + 1 {
        return below + through + 1;
    }
    // SAFETY: the entries of a bucket hold positions of numbers.
    let number = |entry: u32| unsafe { x.get(lane, (entry & POSITION) as usize) };
    let mine = number(entry);
    let mut doubled = 2 * below + 1;
    for place in start..end {
        let other: u32 = tile.get(place);
        if other ^ entry <= POSITION {
            let other = number(other);
            doubled += u32::from(other < mine) + u32::from(other <= mine);
        }
    }
    doubled
}
