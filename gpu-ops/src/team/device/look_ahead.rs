//! A grid's elimination within a group of columns, while the last group still updates the rest of the matrix.
//!
//! The first blocks are the *holders*, whose threads hold a row each. For each pivot, a holder posts its best row and
//! reads those of all others. Every half of a number travels with the step's number, so that nobody needs a fence or
//! a barrier of the grid.

use super::pivoting::{Candidate, Pivots, Row};
use super::{DeviceTeam, WARP, WARPS, shallow};
use crate::arch::{Thread, atomic, fma, unroll_on_device as unroll, unrolled_on_device as unrolled};
use crate::memory::{MatOut, REST, Shared};
use crate::team::tuning::{BLOCK_THREADS, MAX_SHARED_WORDS, RIGHT_LOOKING_ORDER, TILE_BYTES};
use crate::team::{GROUP, Product};

/// The place that a holder posts if it has no row left.
const NOWHERE: u32 = u16::MAX as u32;
const MAX_HOLDERS: usize = RIGHT_LOOKING_ORDER / BLOCK_THREADS;
const _: () = assert!(RIGHT_LOOKING_ORDER + GROUP < NOWHERE as usize && 2 * GROUP == MAX_SHARED_WORDS);

/// Whether the grid has enough blocks for a matrix of this order.
#[inline(always)]
pub fn fits(team: &DeviceTeam, order: usize) -> bool {
    order.div_ceil(BLOCK_THREADS) <= (team.blocks / 2).min(MAX_HOLDERS)
}

/// Where a holder posts its row in step `k`. The first place of each of the grid's buffers is left to broadcasts.
#[inline(always)]
fn posting(team: &DeviceTeam, k: usize, holder: usize) -> *mut u64 {
    team.grid_buffer_number(k % 2).wrapping_add((1 + holder) * MAX_SHARED_WORDS)
}

/// Removes what could be taken for a posted row.
#[inline(always)]
pub fn clear_postings(team: &DeviceTeam) {
    team.barrier();
    let index = team.thread.index();
    if team.block < team.blocks / 2 && index < 2 * MAX_SHARED_WORDS {
        let word = posting(team, index / MAX_SHARED_WORDS, team.block).wrapping_add(index % MAX_SHARED_WORDS);
        // SAFETY: within the workspace, whose last exchange has been read.
        unsafe { atomic::store(word, 0_u64) };
    }
    team.barrier();
}

/// Subtracts the product of the group before column `first`, if there is one, and replaces the next `width` columns
/// with their factors.
///
/// # Safety
/// The order [`fits`], and no exchange but a broadcast has followed [`clear_postings`]. If the pivots are usable, only
/// the top `width` rows of those columns are touched before the next barrier.
#[inline(never)]
pub unsafe fn update_and_eliminate(
    team: &DeviceTeam,
    system: &mut MatOut,
    first: usize,
    width: usize,
) -> Pivots {
    let depth = first.min(GROUP);
    let mut rest = system.block(first - depth, first - depth, REST, REST);
    let (above, mut below) = rest.split_rows(depth);
    let (lower, mut open) = below.split_columns(depth);
    let (panel, right) = open.split_columns(width);
    let (lower, upper) = (lower.view(), above.view().block(0, depth, depth, REST));
    let holders = panel.rows().div_ceil(BLOCK_THREADS);
    let lane = &team.lane();
    if team.block >= holders {
        if depth > 0 {
            let factors = [lower, upper.block(0, width, depth, REST)];
            // SAFETY: the holders keep to the panel, and a barrier follows.
            unsafe { shallow::in_blocks_from(team, holders, &right, factors, Product::Subtract) };
        }
        return team.broadcast(Pivots::NONE);
    }
    // SAFETY: before the broadcast only the top rows are written, by the block that has read them.
    let mut row = unsafe { Row::load(lane, &panel, team.rank()) };
    if depth > 0 && team.rank() < panel.rows() {
        unroll::<GROUP>(
            #[inline(always)]
            |k| {
                let weight = lower.at(lane, team.rank(), k);
                row.elements = unrolled(
                    #[inline(always)]
                    |j| fma(-weight, upper.at(lane, k, j.min(width - 1)), row.elements[j]),
                );
            },
        );
    }
    // A copy of the team stays in registers.
    let holder = &DeviceTeam { odd_exchange: team.odd_exchange.clone(), ..*team };
    let entries = Entries(team.thread);
    let mut pivots = Pivots::NONE;
    for k in 0..width as u32 {
        let own = row.candidate(k, panel.rows() as u32, holder.thread.index() / WARP);
        let winner = choose(holder, holders as u32, first as u32 + k, own, row);
        // SAFETY: the entry stays until the next step's first barrier, and each element of the top row has one writer.
        let elements = unsafe {
            if holder.rank() < width {
                let element = entries.element(winner.entry(), (GROUP + holder.rank() - k as usize) % GROUP);
                lane.store(panel.address(k as usize, holder.rank()), element);
            }
            unrolled(|j| entries.element(winner.entry(), j))
        };
        pivots.push(winner);
        row.step(k, Row { place: winner.place(), elements });
    }
    for k in width as u32..GROUP as u32 {
        pivots.skip_step(k);
        row.skip_step();
    }
    let pivots = team.broadcast(pivots);
    if pivots.swaps().is_ok() && row.place as usize >= width {
        // SAFETY: each place has one holder, and the caller's duty.
        unsafe { row.store(lane, &panel) };
    }
    pivots
}

/// Rows in the block's tile: one for each of its warps, and then one for each holder.
struct Entries(Thread);

impl Entries {
    /// A candidate, a row, and a word that keeps neighbours on different banks.
    const WORDS: usize = 2 + GROUP + 1;

    #[inline(always)]
    fn word(entry: usize, offset: usize) -> u32 {
        const { assert!((WARPS + MAX_HOLDERS) * Self::WORDS * 8 <= TILE_BYTES) };
        (entry * Self::WORDS + offset) as u32
    }

    /// # Safety
    /// It was set before the last block barrier.
    #[inline(always)]
    unsafe fn candidate(&self, entry: usize) -> Candidate {
        let mut offsets = 0..;
        // SAFETY: the caller's duty.
        Candidate::ZERO
            .map_words(&mut |_| unsafe { self.0.tile_read(Self::word(entry, offsets.next().unwrap_or(0))) })
    }

    /// # Safety
    /// As for [`candidate`](Self::candidate).
    #[inline(always)]
    unsafe fn element(&self, entry: usize, j: usize) -> f64 {
        // SAFETY: the caller's duty.
        unsafe { self.0.tile_read(Self::word(entry, 2 + j)) }
    }

    /// # Safety
    /// No other thread touches it between the block barriers around this.
    #[inline(always)]
    unsafe fn set_candidate(&self, candidate: Candidate) {
        let mut offset = 0;
        candidate.map_words(&mut |word| {
            // SAFETY: the caller's duty.
            unsafe { self.0.tile_write(Self::word(candidate.entry(), offset), word) };
            offset += 1;
            word
        });
    }

    /// # Safety
    /// As for [`set_candidate`](Self::set_candidate).
    #[inline(always)]
    unsafe fn set_element(&self, entry: usize, j: usize, element: f64) {
        // SAFETY: the caller's duty.
        unsafe { self.0.tile_write(Self::word(entry, 2 + j), element) }
    }
}

/// The pivot of a column, from each thread's `own` candidate.
#[inline(always)]
fn choose(team: &DeviceTeam, holders: u32, column: u32, own: Candidate, row: Row) -> Candidate {
    let (thread, me) = (team.thread, team.thread.index());
    let entries = Entries(thread);
    let (holders, column, mark) = (holders as usize, column as usize, u64::from(column + 1));
    // SAFETY: the warps' entries are read between the two barriers and the holders' after them, so each is written
    // while the other is read. Only atomic accesses reach the postings, and no holder is more than a step ahead.
    unsafe {
        if own.best_among(team, WARP).place() == row.place {
            entries.set_candidate(own);
            unroll::<GROUP>(|j| entries.set_element(own.entry(), j, row.elements[j]));
        }
        thread.block_barrier();
        if me < 2 * GROUP {
            let mut best = entries.candidate(0);
            unroll::<{ WARPS - 1 }>(|warp| best = best.or_better(entries.candidate(warp + 1)));
            let place = if best.magnitude < 0 { NOWHERE } else { best.place() };
            let half = (entries.element(best.entry(), me / 2).to_bits() >> (me % 2 * 32)) as u32;
            let word = mark << 48 | u64::from(place) << 32 | u64::from(half);
            atomic::store(posting(team, column, team.block).add(me), word);
        }
        let (mut holder, j) = (me / GROUP, me % GROUP);
        while holder < holders {
            let words = posting(team, column, holder).add(2 * j);
            let (low, high) = (atomic::load(words), atomic::load(words.add(1)));
            if (low >> 48 != mark) | (high >> 48 != mark) {
                thread.pause();
                continue;
            }
            let (element, place) =
                (f64::from_bits(high << 32 | u64::from(low as u32)), u32::from((low >> 32) as u16));
            entries.set_element(WARPS + holder, j, element);
            if j == 0 {
                entries.set_candidate(Candidate::new(element, place != NOWHERE, place, WARPS + holder));
            }
            holder += BLOCK_THREADS / GROUP;
        }
        thread.block_barrier();
        let count = holders.next_power_of_two().min(WARP);
        let of_holder = |holder: usize| entries.candidate(WARPS + holder.min(holders - 1));
        let holder = me & (count - 1);
        of_holder(holder).or_better(of_holder(holder + WARP)).best_among(team, count)
    }
}
