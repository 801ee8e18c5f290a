//! Two passes of a transform in one: sixteen threads trade their values through shared memory.

use super::DeviceTeam;
use crate::Complex;
use crate::arch::{unroll_on_device as unroll, unrolled_on_device as unrolled};
use crate::memory::MatOut;
use crate::team::butterflies::SECOND;
use crate::team::tuning::{BLOCK_THREADS, TILE_BYTES};
use crate::team::{Lane, Task};

/// The columns that a block takes at a time. They fill a cache line.
const COLUMNS: usize = BLOCK_THREADS / SECOND;
/// The padding puts the butterflies of the second pass on different banks.
const PITCH: usize = BLOCK_THREADS + COLUMNS;
const _: () = assert!(SECOND * PITCH * 8 <= TILE_BYTES);

impl DeviceTeam {
    /// [`Team::two_passes`](crate::team::Team::two_passes), with a thread for each butterfly.
    #[inline(always)]
    pub(super) fn two_passes_through_tile<const FIRST: usize>(
        &self,
        out: &mut MatOut<Complex>,
        first: impl Fn(&Lane, usize, usize) -> [Complex; FIRST] + Task,
        second: impl Fn(&Lane, usize, usize, [Complex; SECOND]) -> [Complex; SECOND] + Task,
    ) {
        const { assert!(FIRST <= SECOND) };
        let lane = &self.lane();
        let thread = self.thread;
        let me = self.thread.index();
        let member = me / COLUMNS;
        let columns = if out.rows() == FIRST * SECOND { out.columns() } else { 0 };
        for tile in self.my_tiles(columns.div_ceil(COLUMNS)) {
            let column = tile * COLUMNS + me % COLUMNS;
            let made = first(lane, column.min(columns - 1), member);
            // The tile has room for one part of the numbers at a time.
            let mut parts = [[0.0; SECOND]; 2];
            // SAFETY: each place lies within the tile and has one writer, and barriers stand between
            // the writes and the reads.
            unroll::<2>(
                #[inline(always)]
                |part| unsafe {
                    thread.block_barrier();
                    unroll::<FIRST>(
                        #[inline(always)]
                        |k| thread.tile_write(me as u32 + (k * PITCH) as u32, [made[k].re, made[k].im][part]),
                    );
                    thread.block_barrier();
                    let start = (member % FIRST * PITCH + me % COLUMNS) as u32;
                    unroll::<SECOND>(
                        #[inline(always)]
                        |r| parts[part][r] = thread.tile_read(start + (r * COLUMNS) as u32),
                    );
                },
            );
            if member < FIRST && column < columns {
                let values = unrolled(|r| Complex { re: parts[0][r], im: parts[1][r] });
                out.set_spaced(lane, (member, column), FIRST, second(lane, column, member, values));
            }
        }
        self.barrier();
    }
}
