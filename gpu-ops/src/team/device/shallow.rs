//! A matrix product with eight inner indices, whose time goes into reading and writing its target.
//! Neighbouring threads take neighbouring columns, and nothing passes through shared memory.

use super::{DeviceTeam, WARP, WARPS};
use crate::arch::{fma, unroll_on_device as unroll, unrolled_on_device as unrolled};
use crate::memory::{Mat, MatOut};
use crate::team::{GROUP, Product};

/// The rows of a thread's chains, and their columns, which lie a warp's width apart.
const ROWS: usize = 8;
const COLUMNS: usize = 4;

/// `a` and `b` cover `out`, and have eight inner indices.
#[inline(always)]
pub fn shallow_product(team: &DeviceTeam, out: &mut MatOut, a: Mat, b: Mat, mode: Product) {
    // SAFETY: all blocks take part, and a barrier follows.
    unsafe { in_blocks_from(team, 0, out, [a, b], mode) };
    team.barrier();
}

/// The same in the team's blocks from `first_block` on, and without a barrier.
///
/// # Safety
/// Just those blocks call this, and nobody else touches `out` before the next barrier.
#[inline(never)]
pub unsafe fn in_blocks_from(
    team: &DeviceTeam,
    first_block: usize,
    out: &MatOut,
    [a, b]: [Mat; 2],
    mode: Product,
) {
    let height = out.rows();
    let width = out.columns();
    let out = out.view();
    let across = width.div_ceil(COLUMNS * WARP).max(1);
    let sign = u64::from(mode == Product::Subtract) << 63;
    let lane = &team.lane();
    let blocks = team.blocks - first_block;
    let mut tile = team.warp_from_block(first_block);
    while tile < height.div_ceil(ROWS) * across {
        let (top, left) = (tile / across * ROWS, tile % across * COLUMNS * WARP + team.thread.index() % WARP);
        tile += blocks * WARPS;
        if left >= width {
            continue;
        }
        // Beyond an edge, a thread repeats its last row or column.
        let rows: [usize; ROWS] = unrolled(|i| (top + i).min(height - 1));
        let columns: [usize; COLUMNS] = unrolled(|j| j.min((width - 1 - left) / WARP) * WARP);
        // SAFETY: all addresses lie within the views, and those in `out` belong to this thread.
        unsafe {
            let line =
                |start: *const f64| -> [f64; COLUMNS] { unrolled(|j| lane.load(start.add(columns[j]))) };
            let mut chains = [[0.0; COLUMNS]; ROWS];
            if mode == Product::Subtract {
                chains = unrolled(
                    #[inline(always)]
                    |i| line(out.address(rows[i], left)),
                );
            }
            let factors: [_; GROUP] = unrolled(
                #[inline(always)]
                |k| line(b.address(k, left)).map(|b| f64::from_bits(b.to_bits() ^ sign)),
            );
            unroll::<ROWS>(
                #[inline(always)]
                |i| {
                    unroll::<GROUP>(
                        #[inline(always)]
                        |k| {
                            let weight = lane.load(a.address(rows[i], k));
                            chains[i] = unrolled(
                                #[inline(always)]
                                |j| fma(weight, factors[k][j], chains[i][j]),
                            );
                        },
                    )
                },
            );
            unroll::<ROWS>(
                #[inline(always)]
                |i| {
                    let start = out.address(rows[i], left).cast_mut();
                    unroll::<COLUMNS>(
                        #[inline(always)]
                        |j| lane.store(start.add(columns[j]), chains[i][j]),
                    );
                },
            );
        }
    }
}
