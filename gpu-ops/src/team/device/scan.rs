//! A scan that reads its items once.
//!
//! A block takes a tile, which is a whole group of the third level, and keeps its items in registers.
//! It posts the tile's total, and waits for those of the earlier siblings at each higher level. The
//! tile that ends a higher group posts that group's total too, before it waits for anything above.

use core::marker::PhantomData;

use super::DeviceTeam;
use crate::arch::{Thread, atomic, unroll_on_device, unrolled_on_device as unrolled};
use crate::memory::{Element, Out, Scratch, Source, load_group};
use crate::outcome::Outcome;
use crate::team::scan::{LEVELS, RADIX, carry, prefixes};
use crate::team::tuning::{BLOCK_THREADS, TILE_BYTES};
use crate::team::{Fill, GROUP, Lane, Task, Team};

/// The lowest groups in a tile: two for each thread.
const GROUPS: usize = RADIX * RADIX;
const TILE: usize = GROUPS * GROUP;
/// The levels above a tile.
const UPPER: usize = LEVELS - 2;

/// Rows of sibling totals in shared memory: `RADIX` for the lowest level, then one for each other.
struct Rows<A>(Thread, PhantomData<A>);

impl<A: Element> Rows<A> {
    /// One element of padding keeps the rows on different banks.
    #[inline(always)]
    fn place(row: usize, member: usize) -> u32 {
        const { assert!((RADIX + LEVELS) * (RADIX + 1) * size_of::<A>() <= TILE_BYTES && size_of::<A>() <= 48) };
        (row * (RADIX + 1) + member % RADIX) as u32
    }

    #[inline(always)]
    fn get(&self, row: usize, member: usize) -> A {
        // SAFETY: the rows fit the tile, and a barrier separates other threads' writes.
        unsafe { self.0.tile_read(Self::place(row, member)) }
    }

    #[inline(always)]
    fn set(&self, row: usize, member: usize, value: A) {
        // SAFETY: as above; between two barriers each element has one writer.
        unsafe { self.0.tile_write(Self::place(row, member), value) }
    }

    /// Replaces the first `count` totals of a row with their prefixes, and returns the last.
    #[inline(always)]
    fn accumulate(&self, row: usize, count: usize, join: impl Fn(A, A) -> A) -> A {
        const AHEAD: usize = 5;
        let mut prefix = self.get(row, 0);
        let mut first = 1;
        while first < count {
            let totals: [A; AHEAD] = unrolled(|k| self.get(row, first + k));
            unroll_on_device::<AHEAD>(
                #[inline(always)]
                |k| {
                    if first + k < count {
                        prefix = join(prefix, totals[k]);
                        self.set(row, first + k, prefix);
                    }
                },
            );
            first += AHEAD;
        }
        prefix
    }
}

/// The totals that blocks pass on. Each half of a word travels with its own mark of arrival, so
/// that neither side needs a fence. Adding it to zero reaches busy readers sooner than a store.
struct TileTotals<'a, A> {
    words: Out<'a, u64>,
    tiles: usize,
    values: PhantomData<A>,
}

impl<A: Element> TileTotals<'_, A> {
    const ARRIVED: u64 = 1 << 32;

    /// Level k starts `2 * tiles >> k` places before the end, and has at most `tiles >> 4 k` members.
    #[inline(always)]
    fn place(&self, level: usize, member: usize) -> *mut u64 {
        let place = 2 * self.tiles - ((2 * self.tiles) >> level) + member;
        self.words.address().wrapping_add(place * 2 * A::WORDS)
    }

    /// # Safety
    /// The member lies within the items, and is posted only once.
    #[inline(always)]
    unsafe fn post(&self, thread: Thread, level: usize, member: usize, total: A) {
        let mut place = self.place(level, member);
        total.map_words(&mut |word| {
            for half in [word % Self::ARRIVED, word / Self::ARRIVED] {
                thread.watch().atomic(place);
                // SAFETY: the caller's duty; only atomic accesses reach these words.
                unsafe { atomic::add(place, Self::ARRIVED | half) };
                place = place.wrapping_add(1);
            }
            word
        });
    }

    /// # Safety
    /// The member lies before the calling block's tile.
    #[inline(always)]
    unsafe fn wait(&self, thread: Thread, level: usize, member: usize) -> A {
        loop {
            let mut place = self.place(level, member);
            let mut arrived = Self::ARRIVED;
            let total = A::ZERO.map_words(&mut |_| {
                thread.watch().atomic(place.cast::<[u64; 2]>());
                // SAFETY: the caller's duty; only atomic accesses reach these words.
                let (low, high) = unsafe { (atomic::load(place), atomic::load(place.add(1))) };
                (place, arrived) = (place.wrapping_add(2), arrived & low & high);
                (low % Self::ARRIVED) | high << 32
            });
            if arrived != 0 {
                return total;
            }
            thread.pause();
        }
    }

    /// Posts the `total` of a tile, which its block's first thread holds, and fills the rows of the
    /// upper levels with the prefixes of the earlier siblings.
    #[inline(always)]
    fn exchange(&self, rows: &Rows<A>, tile: usize, mut total: A, join: impl Fn(A, A) -> A + Copy) {
        let thread = rows.0;
        let me = rows.0.index();
        let member = |level: usize| tile >> (4 * level);
        let ended = (tile.trailing_ones() as usize / 4).min(UPPER - 1);
        for lowest in 0..ended + 1 {
            let levels = if lowest < ended { 1 } else { UPPER - lowest };
            if me == 0 {
                // SAFETY: only the last tile of a member comes here.
                unsafe { self.post(thread, lowest, member(lowest), total) };
            }
            thread.warp_barrier();
            let level = lowest + me / RADIX;
            let sibling = me % RADIX;
            if me / RADIX < levels && sibling < member(level) % RADIX {
                // SAFETY: an earlier sibling.
                let theirs = unsafe { self.wait(thread, level, member(level) / RADIX * RADIX + sibling) };
                rows.set(RADIX + 1 + level, sibling, theirs);
            }
            thread.block_barrier();
            if me < levels {
                let earlier = rows.accumulate(RADIX + 1 + lowest + me, member(lowest + me) % RADIX, join);
                if lowest < ended {
                    total = join(earlier, total);
                }
            }
        }
    }
}

#[inline(always)]
pub fn in_one_pass<A: Element, T: Element>(
    team: &DeviceTeam,
    out: &mut Out<T>,
    mode: Fill,
    source: impl Source<Item = A>,
    join: impl Fn(A, A) -> A + Task,
    finish: impl Fn(&Lane, usize, A) -> T + Task,
    mut scratch: Scratch,
) -> Outcome<bool> {
    const { assert!(GROUPS == 2 * BLOCK_THREADS) };
    let lane = &team.lane();
    let thread = team.thread;
    let me = team.thread.index();
    let len = out.len().min(source.len());
    let mut out = out.slice(0, len);
    let tiles = len.div_ceil(TILE);
    let rows = Rows::<A>(thread, PhantomData);
    let words = scratch.take(if tiles > 1 { 4 * tiles * A::WORDS } else { 0 })?;
    let mut totals = TileTotals { words, tiles, values: PhantomData };
    if tiles > 1 {
        team.fill(&mut totals.words, 1, |_, _| 0);
    }
    let mut finite = true;
    for tile in team.my_tiles(tiles) {
        let first = tile * GROUPS;
        let count = GROUPS.min((len - tile * TILE).div_ceil(GROUP));
        let mut groups: [[A; GROUP]; 2] = unrolled(
            #[inline(always)]
            |half| load_group(lane, source, (first + (half * BLOCK_THREADS + me).min(count - 1)) * GROUP),
        );
        team.read_tile_ahead(source, (tile + team.blocks) * TILE, 2 * GROUP);
        groups = [prefixes(groups[0], join), prefixes(groups[1], join)];
        // The previous tile's stores have passed through the same memory.
        thread.block_barrier();
        rows.set(me / RADIX, me, groups[0][GROUP - 1]);
        rows.set((BLOCK_THREADS + me) / RADIX, me, groups[1][GROUP - 1]);
        thread.block_barrier();
        if me * RADIX < count {
            rows.set(RADIX, me, rows.accumulate(me, RADIX.min(count - me * RADIX), join));
        }
        thread.warp_barrier();
        let total = if me == 0 { rows.accumulate(RADIX, count.div_ceil(RADIX), join) } else { A::ZERO };
        if tiles > 1 {
            totals.exchange(&rows, tile, total, join);
        }
        thread.block_barrier();
        groups = unrolled(
            #[inline(always)]
            |half| {
                let g = (half * BLOCK_THREADS + me).min(count - 1);
                let row = |level| if level == 0 { g / RADIX } else { RADIX - 1 + level };
                carry(groups[half], first + g, |level, member| rows.get(row(level), member - 1), join)
            },
        );
        thread.block_barrier();
        let mut g = me;
        while g - me < count {
            let mine = (first + g) * GROUP;
            let values = unrolled(
                #[inline(always)]
                |k| if g < count { finish(lane, (mine + k).min(len - 1), groups[0][k]) } else { T::ZERO },
            );
            // SAFETY: each warp has its own groups, and the rows are no longer read.
            finite &= unsafe { team.store_group(&mut out, mode, mine, values) };
            (groups[0], g) = (groups[1], g + BLOCK_THREADS);
        }
    }
    Ok(team.finish(mode != Fill::Unchecked, finite))
}
