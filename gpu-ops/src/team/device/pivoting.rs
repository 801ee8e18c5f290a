//! Elimination within a group of columns whose rows stay in registers, at one exchange for each pivot.
//!
//! A swap only trades two rows' places. Each step turns a row by one element, so that the current
//! column is always the first, and eight steps bring the elements back to their places.

use super::exchange::{read, write};
use super::{DeviceTeam, WARP, WARPS};
use crate::arch::{fma, unroll_on_device as unroll, unrolled_on_device as unrolled};
use crate::memory::{MatOut, element};
use crate::outcome::{Outcome, Reason};
use crate::team::GROUP;
use crate::team::tuning::{BLOCK_THREADS, MAX_SHARED_WORDS};

/// The most rows that a thread holds.
const HELD: usize = 8;
const INFINITE: i64 = f64::INFINITY.to_bits() as i64;

element! {
    /// A row that may become the pivot row.
    struct Candidate {
        /// The bits of its magnitude in the current column.
        magnitude: i64,
        /// Its place times 32, plus the warp that holds it.
        location: usize,
    }
}

impl DeviceTeam {
    /// The most rows that [`eliminate_group`](Self::eliminate_group) takes.
    #[inline(always)]
    pub fn rows_held(&self) -> usize {
        HELD * WARP * self.holders().max(WARPS)
    }

    /// The warps that hold rows: all of a lone block, or the first of up to 32 blocks.
    #[inline(always)]
    fn holders(&self) -> usize {
        if self.blocks == 1 { WARPS } else { self.blocks.min(WARP) }
    }

    /// Replaces up to eight columns with their factors, by partial pivoting, and gives the row that
    /// each step swapped with its own.
    #[inline(never)]
    pub fn eliminate_group(&self, panel: &mut MatOut) -> Outcome<[u32; GROUP]> {
        // A block that can hold all rows spares the grid's barriers.
        let alone = panel.rows() <= HELD * BLOCK_THREADS;
        // SAFETY: a team of the calling block, all of whose threads come here.
        let block = unsafe { Self::new(self.thread, core::ptr::null_mut()) };
        let mut outcome = (1, [0; GROUP]);
        if !alone || self.block == 0 {
            outcome = steps(if alone { &block } else { self }, panel);
        }
        match self.broadcast(outcome) {
            (0, _) => Err(Reason::Singular.into()),
            (INFINITE, _) => Err(Reason::NotFinite.into()),
            (_, swaps) => Ok(swaps),
        }
    }
}

#[inline(always)]
fn better(a: Candidate, b: Candidate) -> Candidate {
    let later = (b.magnitude > a.magnitude) | ((b.magnitude == a.magnitude) & (b.location < a.location));
    Candidate {
        magnitude: if later { b.magnitude } else { a.magnitude },
        location: if later { b.location } else { a.location },
    }
}

/// The best among each `count` neighbouring threads, a power of two, for all of them.
#[inline(always)]
fn best_among(team: &DeviceTeam, mut candidate: Candidate, count: usize) -> Candidate {
    unroll::<{ WARP.ilog2() as usize }>(
        #[inline(always)]
        |level| {
            if 1 << level < count {
                candidate = better(candidate, team.shuffle(candidate, team.thread.index() ^ 1 << level));
            }
        },
    );
    candidate
}

/// The bits of the magnitude of the first pivot that is zero or not finite, or else of the last, and
/// the swaps. Only the leader's result counts.
#[inline(always)]
fn steps(team: &DeviceTeam, panel: &mut MatOut) -> (i64, [u32; GROUP]) {
    let lane = &team.lane();
    let holders = team.holders();
    let alone = team.blocks == 1;
    let (warp, me) = (team.thread.index() / WARP, team.thread.index() % WARP);
    let (height, width) = (panel.rows() as u32, panel.columns().min(GROUP));
    let (holder, holds) = if alone { (warp, true) } else { (team.block, warp == 0 && team.block < holders) };
    let (first, stride) = ((holder * WARP + me) as u32, (holders * WARP) as u32);
    let mut rows = [[0.0; GROUP]; HELD];
    let mut places = [u32::MAX; HELD];
    // Beyond the edge stand copies of the last column, and places that are not below the height.
    let present = |h: usize| holds && h as u32 * stride < height && width > 0;
    unroll::<HELD>(
        #[inline(always)]
        |h| {
            if present(h) {
                places[h] = first + h as u32 * stride;
                let start = panel.address(places[h].min(height - 1) as usize, 0);
                // SAFETY: within the view, which nobody writes before the last exchange.
                rows[h] = unrolled(
                    #[inline(always)]
                    |j| unsafe { lane.load(start.add(j.min(width - 1))) },
                );
            }
        },
    );
    let mut largest = 1;
    let mut swaps = [0; GROUP];
    for k in 0..GROUP as u32 {
        let buffer = if alone { team.thread.exchange_memory().cast() } else { team.grid_buffer() };
        let entry = |holder: usize| buffer.wrapping_add(holder * MAX_SHARED_WORDS);
        if holds {
            let mut candidate = Candidate { magnitude: -1, location: k as usize * WARP + holder };
            unroll::<HELD>(
                #[inline(always)]
                |h| {
                    if present(h) {
                        let magnitude = (rows[h][0].abs().to_bits() as i64).min(INFINITE);
                        let open = (k..height).contains(&places[h]);
                        candidate = better(
                            candidate,
                            Candidate {
                                magnitude: if open { magnitude } else { -2 },
                                location: places[h] as usize * WARP + holder,
                            },
                        );
                    }
                },
            );
            let candidate = best_among(team, candidate, WARP);
            // SAFETY: each holder has its own entry, with one writer for the candidate and one for the row.
            // A barrier has passed since it was last read.
            unsafe {
                if me == 0 {
                    write(entry(holder), candidate);
                }
                unroll::<HELD>(
                    #[inline(always)]
                    |h| {
                        if present(h) && places[h] as usize == candidate.location / WARP {
                            write(entry(holder).add(2), rows[h]);
                        }
                    },
                );
            }
        }
        team.barrier();
        let mut winner = k;
        let mut head = [1.0; GROUP];
        if holds && (k as usize) < width {
            // SAFETY: all candidates were written before the barrier, and so was the row of the best.
            let candidate = best_among(
                team,
                unsafe { read(entry((me & (holders.next_power_of_two() - 1)).min(holders - 1))) },
                holders,
            );
            // SAFETY: as above.
            (winner, head) = ((candidate.location / WARP) as u32, unsafe {
                read(entry(candidate.location % WARP).add(2))
            });
            largest = if largest == 0 || largest == INFINITE { largest } else { candidate.magnitude };
        }
        team.thread.block_barrier();
        swaps = unrolled(|j| if j + 1 < GROUP { swaps[j + 1] } else { winner });
        unroll::<HELD>(
            #[inline(always)]
            |h| {
                if present(h) {
                    let row = rows[h];
                    places[h] ^= if (places[h] == k) | (places[h] == winner) { k ^ winner } else { 0 };
                    let below = places[h] > k && (k as usize) < width;
                    let multiplier = if below { row[0] / head[0] } else { row[0] };
                    rows[h] = unrolled(
                        #[inline(always)]
                        |j| match (j + 1) % GROUP {
                            0 => multiplier,
                            j if below && k as usize + j < GROUP => fma(-multiplier, head[j], row[j]),
                            j => row[j],
                        },
                    );
                }
            },
        );
    }
    unroll::<HELD>(
        #[inline(always)]
        |h| {
            if places[h] < height {
                let start = panel.address(places[h] as usize, 0);
                unroll::<GROUP>(
                    #[inline(always)]
                    |j| {
                        if j < width {
                            // SAFETY: each place has one holder.
                            unsafe { lane.store(start.add(j), rows[h][j]) }
                        }
                    },
                );
            }
        },
    );
    (largest, swaps)
}
