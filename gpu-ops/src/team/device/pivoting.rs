//! Elimination within a group of columns whose rows stay in registers, at one exchange for each pivot.
//!
//! A swap only trades two rows' places. Each step turns a row by one element, so that the current
//! column is always the first, and eight steps bring the elements back to their places.

use super::exchange::{read, write};
use super::{DeviceTeam, WARP, WARPS};
use crate::arch::{fma, unroll_on_device as unroll, unrolled_on_device as unrolled};
use crate::memory::{MatOut, element};
use crate::outcome::{Outcome, Reason};
use crate::team::tuning::{BLOCK_THREADS, MAX_SHARED_WORDS};
use crate::team::{GROUP, Lane};

/// The most rows that a thread of a lone block holds.
const HELD: usize = 8;
/// The most rows that [`eliminate_in_block`] takes.
pub const ROWS_IN_A_BLOCK: usize = HELD * BLOCK_THREADS;
const INFINITE: i64 = f64::INFINITY.to_bits() as i64;

element! {
    /// A row that may become the pivot row.
    pub struct Candidate {
        /// The bits of its magnitude in the current column, or -1 if it is out of the running.
        pub magnitude: i64,
        /// Its place in the high half, and in the low half where its elements can be read.
        location: u32,
    }
}

impl Candidate {
    #[inline(always)]
    pub fn new(element: f64, is_open: bool, place: u32, entry: usize) -> Self {
        let magnitude = if is_open { (element.abs().to_bits() as i64).min(INFINITE) } else { -1 };
        Self { magnitude, location: place << 16 | entry as u32 }
    }

    #[inline(always)]
    pub fn place(self) -> u32 {
        self.location >> 16
    }

    #[inline(always)]
    pub fn entry(self) -> usize {
        self.location as u16 as usize
    }

    /// The larger one, or else the first.
    #[inline(always)]
    pub fn or_better(self, other: Self) -> Self {
        let is_first = (other.magnitude == self.magnitude) & (other.location < self.location);
        let is_better = (other.magnitude > self.magnitude) | is_first;
        Self {
            magnitude: if is_better { other.magnitude } else { self.magnitude },
            location: if is_better { other.location } else { self.location },
        }
    }

    /// The best among each `count` neighbouring threads, a power of two, for all of them.
    #[inline(always)]
    pub fn best_among(mut self, team: &DeviceTeam, count: usize) -> Self {
        unroll::<{ WARP.ilog2() as usize }>(
            #[inline(always)]
            |level| {
                if 1 << level < count {
                    self = self.or_better(team.shuffle(self, team.thread.index() ^ 1 << level));
                }
            },
        );
        self
    }
}

/// A row of a group of columns. A place that is not below the height belongs to no row.
#[derive(Clone, Copy)]
pub struct Row {
    pub place: u32,
    pub elements: [f64; GROUP],
}

impl Row {
    /// Beyond the edges stand ones.
    ///
    /// # Safety
    /// Nobody writes the row meanwhile.
    #[inline(always)]
    pub unsafe fn load(lane: &Lane, panel: &MatOut, place: usize) -> Self {
        let exists = |j: usize| place < panel.rows() && j < panel.columns();
        let elements =
            // SAFETY: within the view.
            unrolled(|j| if exists(j) { unsafe { lane.load(panel.address(place, j)) } } else { 1.0 });
        Self { place: place as u32, elements }
    }

    /// # Safety
    /// Nobody else touches the row at its place meanwhile.
    #[inline(always)]
    pub unsafe fn store(self, lane: &Lane, panel: &MatOut) {
        let place = self.place as usize;
        unroll::<GROUP>(
            #[inline(always)]
            |j| {
                if place < panel.rows() && j < panel.columns() {
                    // SAFETY: within the view.
                    unsafe { lane.store(panel.address(place, j), self.elements[j]) }
                }
            },
        );
    }

    #[inline(always)]
    pub fn candidate(self, k: u32, height: u32, entry: usize) -> Candidate {
        Candidate::new(self.elements[0], (k..height).contains(&self.place), self.place, entry)
    }

    /// Step `k`, with this pivot row.
    #[inline(always)]
    pub fn step(&mut self, k: u32, Self { place: winner, elements: head }: Self) {
        let row = self.elements;
        self.place ^= if (self.place == k) | (self.place == winner) { k ^ winner } else { 0 };
        let below = self.place > k;
        let multiplier = if below { row[0] / head[0] } else { row[0] };
        self.elements = unrolled(
            #[inline(always)]
            |j| match (j + 1) % GROUP {
                0 => multiplier,
                j if below && k + (j as u32) < GROUP as u32 => fma(-multiplier, head[j], row[j]),
                j => row[j],
            },
        );
    }

    /// A step for which the group has no column.
    #[inline(always)]
    pub fn skip_step(&mut self) {
        self.elements = unrolled(|j| self.elements[(j + 1) % GROUP]);
    }
}

element! {
    /// What the steps of a group have chosen.
    pub struct Pivots {
        /// The bits of the magnitude of the first that is zero or not finite, or else of the last.
        magnitude: i64,
        /// The row that each step swapped with its own.
        swaps: [u32; GROUP],
    }
}

impl Pivots {
    pub const NONE: Self = Self { magnitude: 1, swaps: [0; GROUP] };

    #[inline(always)]
    pub fn push(&mut self, winner: Candidate) {
        let has_failed = self.magnitude == 0 || self.magnitude == INFINITE;
        self.magnitude = if has_failed { self.magnitude } else { winner.magnitude };
        self.swaps = unrolled(|j| if j + 1 < GROUP { self.swaps[j + 1] } else { winner.place() });
    }

    /// Step `k`, for which the group has no column.
    #[inline(always)]
    pub fn skip_step(&mut self, k: u32) {
        self.push(Candidate::new(1.0, true, k, 0));
    }

    #[inline(always)]
    pub fn swaps(self) -> Outcome<[u32; GROUP]> {
        match self.magnitude {
            0 => Err(Reason::Singular.into()),
            INFINITE => Err(Reason::NotFinite.into()),
            _ => Ok(self.swaps),
        }
    }
}

/// Replaces up to eight columns with their factors, by partial pivoting. The team is one block.
#[inline(never)]
pub fn eliminate_in_block(team: &DeviceTeam, panel: &mut MatOut) -> Pivots {
    let (thread, lane) = (team.thread, &team.lane());
    let warp = thread.index() / WARP;
    let height = panel.rows() as u32;
    let mut rows: [_; HELD] =
        unrolled(|h| Row { place: (h * BLOCK_THREADS + thread.index()) as u32, elements: [0.0; GROUP] });
    for_held(
        &mut rows,
        height,
        #[inline(always)]
        // SAFETY: nobody writes the panel before the last exchange.
        |row| *row = unsafe { Row::load(lane, panel, row.place as usize) },
    );
    let entry = |warp: usize| thread.exchange_memory().cast::<u64>().wrapping_add(warp * MAX_SHARED_WORDS);
    let mut pivots = Pivots::NONE;
    let width = panel.columns().min(GROUP) as u32;
    for k in 0..width {
        let mut best = rows[0].candidate(k, height, warp);
        for_held(
            &mut rows,
            height,
            #[inline(always)]
            |row| best = best.or_better(row.candidate(k, height, warp)),
        );
        let best = best.best_among(team, WARP);
        // SAFETY: each warp has its own entry, with one writer, and barriers stand between that and the reads.
        let (winner, elements) = unsafe {
            for_held(
                &mut rows,
                height,
                #[inline(always)]
                |row| {
                    if row.place == best.place() {
                        write(entry(warp), (best, row.elements));
                    }
                },
            );
            thread.block_barrier();
            let winner = read::<Candidate>(entry(thread.index() % WARPS)).best_among(team, WARPS);
            read::<(Candidate, _)>(entry(winner.entry()))
        };
        thread.block_barrier();
        pivots.push(winner);
        for_held(
            &mut rows,
            height,
            #[inline(always)]
            |row| row.step(k, Row { place: winner.place(), elements }),
        );
    }
    for k in width..GROUP as u32 {
        pivots.skip_step(k);
        for_held(&mut rows, height, Row::skip_step);
    }
    // SAFETY: each place has one holder.
    for_held(
        &mut rows,
        height,
        #[inline(always)]
        |row| unsafe { row.store(lane, panel) },
    );
    team.barrier();
    pivots
}

/// Passes on those of a thread's rows that a panel of this height has for any thread.
#[inline(always)]
fn for_held(rows: &mut [Row; HELD], height: u32, mut f: impl FnMut(&mut Row)) {
    unroll::<HELD>(
        #[inline(always)]
        |h| {
            if ((h * BLOCK_THREADS) as u32) < height {
                f(&mut rows[h]);
            }
        },
    );
}
