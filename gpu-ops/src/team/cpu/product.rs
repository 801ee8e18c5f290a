//! The matrix product on the CPU: packed panels feed a tile of chains that stays in registers.
//!
//! A thread packs a block of `b` into its second-level cache, and runs a few rows of `a` at a time
//! across it. So `a`, `b` and the target are all read along their rows.

use core::hint::black_box;
use core::mem::MaybeUninit;

use super::{CpuTeam, LANE};
use crate::arch::{fma, unroll, unrolled};
use crate::memory::{Mat, MatOut, Source};
use crate::team::lane::product_chains;
use crate::team::{Product, Team};

/// Rows of the register tile.
const ROWS: usize = 6;
/// Inner indices in a panel.
const DEPTH: usize = 256;
/// Columns in one thread's block.
const COLUMNS: usize = 128;
/// The fewest rows that repay packing a block of `b` for another thread.
const MIN_ROWS: usize = 8 * ROWS;
/// Multiplications below which packing does not pay at all.
const MIN_WORK: usize = 256;

/// Keeps vector loads within cache lines.
#[repr(align(64))]
struct Aligned<T>(T);

pub fn product(team: &CpuTeam, out: &mut MatOut, a: Mat, b: Mat, mode: Product) {
    let a = a.block(0, 0, out.rows(), b.rows());
    if out.rows() * out.columns() * a.columns() < MIN_WORK {
        product_chains(team, out, a, b, mode);
    } else if team.isa.name() == "avx512" && out.columns() > 16 {
        blocks::<32, { COLUMNS / 32 }>(team, out, a, b, mode);
    } else {
        blocks::<8, { COLUMNS / 8 }>(team, out, a, b, mode);
    }
}

fn blocks<const WIDTH: usize, const PANELS: usize>(
    team: &CpuTeam,
    out: &mut MatOut,
    a: Mat,
    b: Mat,
    mode: Product,
) {
    let across = out.columns().div_ceil(COLUMNS);
    let wanted = team.forks.0.map_or(1, |pool| 4 * pool.threads());
    let height = out.rows().div_ceil(wanted.div_ceil(across)).max(MIN_ROWS).next_multiple_of(ROWS);
    let sign = if mode == Product::Subtract { -1.0 } else { 1.0 };
    let cost = height.min(out.rows()) * COLUMNS.min(out.columns()) * a.columns() / 8;
    team.each(
        out.tiles(height, COLUMNS),
        cost,
        #[inline(always)]
        move |_, index, mut block| {
            let (top, left) = (index / across * height, index % across * COLUMNS);
            let mut a_rows = Aligned([[MaybeUninit::uninit(); DEPTH]; ROWS]);
            let mut b_panels = Aligned([const { [const { MaybeUninit::uninit() }; DEPTH] }; PANELS]);
            let b_panels = &mut b_panels.0[..block.columns().div_ceil(WIDTH)];
            for k in (0..a.columns()).step_by(DEPTH) {
                let depth = DEPTH.min(a.columns() - k);
                let fresh = k == 0 && mode == Product::Assign;
                pack_panels::<WIDTH>(b_panels, b.block(k, left, depth, COLUMNS));
                for i in (0..block.rows()).step_by(ROWS) {
                    pack_rows(&mut a_rows.0, a.block(top + i, k, ROWS, depth), depth, sign);
                    for (p, panel) in b_panels.iter().enumerate() {
                        let tile = block.block(i, p * WIDTH, ROWS, WIDTH);
                        // SAFETY: `b` has at least as many rows as `a` has columns, so both are packed to `depth`.
                        unsafe { extend_chains(tile, &a_rows.0, &panel[..depth], fresh) };
                    }
                }
            }
        },
    );
}

/// Sets as many rows of each panel as `from` has. Columns beyond it are zero.
#[inline(always)]
fn pack_panels<const WIDTH: usize>(panels: &mut [[MaybeUninit<[f64; WIDTH]>; DEPTH]], from: Mat) {
    for k in 0..from.rows().min(DEPTH) {
        for (p, panel) in panels.iter_mut().enumerate() {
            let row = from.row(k).skip(p * WIDTH);
            let mut packed = [0.0; WIDTH];
            if row.len() >= WIDTH {
                for (j, cell) in packed.iter_mut().enumerate() {
                    *cell = row.at(LANE, j);
                }
            } else {
                for (j, cell) in (p * WIDTH..from.columns()).zip(&mut packed) {
                    *cell = from.at(LANE, k, j);
                }
            }
            panel[k].write(packed);
        }
    }
}

/// Sets the first `depth` elements of each row. Rows beyond `from` are zero.
#[inline(always)]
fn pack_rows(rows: &mut [[MaybeUninit<f64>; DEPTH]; ROWS], from: Mat, depth: usize, sign: f64) {
    for (i, packed) in rows.iter_mut().enumerate() {
        let packed = &mut packed[..depth];
        let row = from.row(i);
        if row.len() >= depth {
            for (k, cell) in packed.iter_mut().enumerate() {
                // SAFETY: just checked.
                cell.write(sign * unsafe { row.get(LANE, k) });
            }
        } else if i < from.rows() {
            for (k, cell) in packed.iter_mut().enumerate() {
                cell.write(sign * from.at(LANE, i, k));
            }
        } else {
            packed.fill(MaybeUninit::new(0.0));
        }
    }
}

/// # Safety
/// All of `b` is set, and as many elements of each row of `a`.
#[inline(always)]
unsafe fn extend_chains<const WIDTH: usize>(
    tile: MatOut,
    a: &[[MaybeUninit<f64>; DEPTH]; ROWS],
    b: &[MaybeUninit<[f64; WIDTH]>],
    fresh: bool,
) {
    let (rows, columns) = (tile.rows().min(ROWS), tile.columns().min(WIDTH));
    let whole = rows == ROWS && columns == WIDTH;
    // A tile at an edge goes through a whole one.
    let mut staged = MaybeUninit::<[[f64; WIDTH]; ROWS]>::uninit();
    if !whole {
        staged.write([[0.0; WIDTH]; ROWS]);
    }
    let staged = staged.as_mut_ptr().cast::<f64>();
    let to: [*mut f64; ROWS] =
        unrolled(|i| if whole { tile.address(i, 0) } else { staged.wrapping_add(i * WIDTH) });
    let from =
        unrolled::<_, ROWS>(|i| if fresh { const { &[0.0; WIDTH] }.as_ptr() } else { to[i].cast_const() });
    // Hiding where they lead keeps the compiler from splitting the vectors along these cases.
    let (from, to) = black_box((from, to));
    // SAFETY: this thread holds the tile alone, each address has `WIDTH` elements, and the panels are set.
    unsafe {
        for (i, row) in to.iter().enumerate().take(if whole || fresh { 0 } else { rows }) {
            row.copy_from_nonoverlapping(tile.address(i, 0), columns);
        }
        let mut chains = [[0.0; WIDTH]; ROWS];
        each_chain::<WIDTH>(
            #[inline(always)]
            |i, j| chains[i][j] = from[i].add(j).read(),
        );
        for (k, b) in b.iter().enumerate().take(DEPTH) {
            each_chain::<WIDTH>(
                #[inline(always)]
                |i, j| chains[i][j] = fma(a[i][k].assume_init(), b.assume_init_ref()[j], chains[i][j]),
            );
        }
        each_chain::<WIDTH>(
            #[inline(always)]
            |i, j| to[i].add(j).write(chains[i][j]),
        );
        for (i, &row) in to.iter().enumerate().take(if whole { 0 } else { rows }) {
            tile.address(i, 0).copy_from_nonoverlapping(row, columns);
        }
    }
}

#[inline(always)]
fn each_chain<const WIDTH: usize>(mut f: impl FnMut(usize, usize)) {
    unroll::<ROWS>(
        #[inline(always)]
        |i| {
            for j in 0..WIDTH {
                f(i, j);
            }
        },
    );
}
