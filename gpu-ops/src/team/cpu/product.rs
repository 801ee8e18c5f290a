//! The matrix product on the CPU: packed panels feed a tile of chains that stays in registers.

use super::{CpuTeam, LANE};
use crate::arch::{fma, unroll};
use crate::memory::{Mat, MatOut};
use crate::team::lane::product_chains;
use crate::team::{Product, Team};

/// Rows of the register tile.
const ROWS: usize = 6;
/// Inner indices in a panel; the panel of `b` stays in the first-level cache.
const DEPTH: usize = 192;
/// The size of one thread's block; its panels of `a` stay in the second-level cache.
const BLOCK: (usize, usize) = (16 * ROWS, 256);

pub fn product(team: &CpuTeam, out: &mut MatOut, a: Mat, b: Mat, mode: Product) {
    if out.rows() * out.columns() * a.columns() < 1 << 13 || a.columns() == 0 {
        product_chains(team, out, a, b, mode);
    } else if team.isa.name() == "avx512" {
        blocks::<32>(team, out, a, b, mode);
    } else {
        blocks::<8>(team, out, a, b, mode);
    }
}

fn blocks<const WIDTH: usize>(team: &CpuTeam, out: &mut MatOut, a: Mat, b: Mat, mode: Product) {
    let across = out.columns().div_ceil(BLOCK.1);
    let sign = if mode == Product::Subtract { -1.0 } else { 1.0 };
    team.each(
        out.tiles(BLOCK.0, BLOCK.1),
        BLOCK.0 * BLOCK.1 * a.columns() / 8,
        #[inline(always)]
        move |_, index, mut block| {
            let (top, left) = (index / across * BLOCK.0, index % across * BLOCK.1);
            let mut a_panels = [[[0.0; ROWS]; DEPTH]; BLOCK.0 / ROWS];
            let mut b_panel = [[0.0; WIDTH]; DEPTH];
            let a_panels = &mut a_panels[..block.rows().div_ceil(ROWS)];
            for k in (0..a.columns()).step_by(DEPTH) {
                let depth = DEPTH.min(a.columns() - k);
                for (p, panel) in a_panels.iter_mut().enumerate() {
                    pack(panel, a.block(top + p * ROWS, k, ROWS, depth).transpose(), sign);
                }
                for j in (0..block.columns()).step_by(WIDTH) {
                    pack(&mut b_panel, b.block(k, left + j, depth, WIDTH), 1.0);
                    for (p, panel) in a_panels.iter().enumerate() {
                        let fresh = k == 0 && mode == Product::Assign;
                        extend_chains(
                            block.block(p * ROWS, j, ROWS, WIDTH),
                            &panel[..depth],
                            &b_panel,
                            fresh,
                        );
                    }
                }
            }
        },
    );
}

/// Copies `from` into a panel. Columns beyond it keep old values, whose chains are never stored.
#[inline(always)]
fn pack<const WIDTH: usize>(panel: &mut [[f64; WIDTH]; DEPTH], from: Mat, sign: f64) {
    for (k, row) in panel.iter_mut().enumerate().take(from.rows()) {
        if from.columns() == WIDTH && from.is_row_major() {
            *row = core::array::from_fn(|j| sign * from.row(k).at(LANE, j));
        } else {
            for (j, cell) in row.iter_mut().enumerate().take(from.columns()) {
                *cell = sign * from.at(LANE, k, j);
            }
        }
    }
}

#[inline(always)]
fn extend_chains<const WIDTH: usize>(mut tile: MatOut, a: &[[f64; ROWS]], b: &[[f64; WIDTH]], fresh: bool) {
    let whole = tile.rows() == ROWS && tile.columns() == WIDTH;
    let mut staged = [[0.0; WIDTH]; ROWS];
    let (rows, columns) = (tile.rows().min(ROWS), tile.columns().min(WIDTH));
    for (i, row) in staged.iter_mut().enumerate().take(if fresh { 0 } else { rows }) {
        // SAFETY: row i of the tile holds `columns` elements, and this thread holds the tile alone.
        unsafe { copy_row::<WIDTH>(tile.address(i, 0), row.as_mut_ptr(), columns, whole) };
    }
    let mut chains = staged;
    for (a, b) in a.iter().zip(b) {
        unroll::<ROWS>(
            #[inline(always)]
            |i| {
                for j in 0..WIDTH {
                    chains[i][j] = fma(a[i], b[j], chains[i][j]);
                }
            },
        );
    }
    staged = chains;
    for (i, row) in staged.iter().enumerate().take(rows) {
        // SAFETY: as above.
        unsafe { copy_row::<WIDTH>(row.as_ptr(), tile.block(i, 0, 1, WIDTH).address(0, 0), columns, whole) };
    }
}

/// # Safety
/// Both addresses hold `columns` elements, which is `WIDTH` if `whole`, and do not overlap.
#[inline(always)]
unsafe fn copy_row<const WIDTH: usize>(from: *const f64, to: *mut f64, columns: usize, whole: bool) {
    // SAFETY: the caller's duty. A constant length becomes vector moves, not a call.
    unsafe {
        if whole {
            to.cast::<[f64; WIDTH]>().write(from.cast::<[f64; WIDTH]>().read());
        } else {
            to.copy_from_nonoverlapping(from, columns);
        }
    }
}
