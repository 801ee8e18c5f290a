//! The matrix product on the GPU: each block keeps a 64 by 64 tile of chains in registers.

use super::DeviceTeam;
use crate::arch::{fma, unroll, unrolled};
use crate::memory::{Mat, MatOut};
use crate::team::lane::product_chains;
use crate::team::tuning::{BLOCK_THREADS, TILE_BYTES};
use crate::team::{Lane, Product};

const SIDE: usize = 64;
/// Inner indices in a panel.
const DEPTH: usize = 16;
/// One element of padding keeps a column of a panel on different banks.
const PITCH: usize = SIDE + 1;
/// The rows and columns of one thread's chains.
const MINE: (usize, usize) = (8, 4);
const LOADS: usize = SIDE * DEPTH / BLOCK_THREADS;
const _: () = assert!(2 * DEPTH * PITCH * 8 <= TILE_BYTES);

/// Where load `step` of a thread falls in a panel: neighbouring threads read neighbouring addresses.
#[inline(always)]
fn place(from: Mat, thread: usize, step: usize) -> (usize, usize) {
    let index = step * BLOCK_THREADS + thread;
    if from.is_row_major() { (index / SIDE, index % SIDE) } else { (index % DEPTH, index / DEPTH) }
}

/// A thread's share of the panel of `from` that starts at inner index `k`; zero beyond the edges.
#[inline(always)]
fn fetch(lane: &Lane, from: Mat, k: usize, thread: usize) -> [f64; LOADS] {
    unrolled(
        #[inline(always)]
        |step| {
            let (depth, across) = place(from, thread, step);
            if k + depth < from.rows() && across < from.columns() {
                from.at(lane, k + depth, across)
            } else {
                0.0
            }
        },
    )
}

pub fn product(team: &DeviceTeam, out: &mut MatOut, a: Mat, b: Mat, mode: Product) {
    if out.rows().min(out.columns()) < 16 {
        return product_chains(team, out, a, b, mode);
    }
    let (lane, thread, me) = (&team.lane(), team.thread, team.thread.index());
    let a_panel = thread.tile_memory().cast::<f64>();
    let b_panel = a_panel.wrapping_add(DEPTH * PITCH);
    let (row, column) = (|i| me / 16 + 8 * i, |j| me % 16 + 16 * j);
    let (inner, across) = (a.columns(), out.columns().div_ceil(SIDE).max(1));
    let sign = if mode == Product::Subtract { -1.0 } else { 1.0 };
    for index in team.my_tiles(out.rows().div_ceil(SIDE) * across) {
        let (top, left) = (index / across * SIDE, index % across * SIDE);
        let (a, b) = (a.block(top, 0, SIDE, inner).transpose(), b.block(0, left, inner, SIDE));
        let mut tile = out.block(top, left, SIDE, SIDE);
        let (rows, columns) = (tile.rows(), tile.columns());
        let mut chains = [[0.0; MINE.1]; MINE.0];
        each_chain(
            #[inline(always)]
            |i, j| {
                if mode != Product::Assign && row(i) < rows && column(j) < columns {
                    chains[i][j] = tile.at(lane, row(i), column(j));
                }
            },
        );
        let mut next = (fetch(lane, a, 0, me), fetch(lane, b, 0, me));
        for k in (0..inner).step_by(DEPTH) {
            unroll::<LOADS>(
                #[inline(always)]
                |step| {
                    let (in_a, in_b) = (place(a, me, step), place(b, me, step));
                    // SAFETY: each place in the panels has one writer, between two block barriers.
                    unsafe {
                        a_panel.add(in_a.0 * PITCH + in_a.1).write(sign * next.0[step]);
                        b_panel.add(in_b.0 * PITCH + in_b.1).write(next.1[step]);
                    }
                },
            );
            thread.block_barrier();
            next = (fetch(lane, a, k + DEPTH, me), fetch(lane, b, k + DEPTH, me));
            for depth in 0..DEPTH.min(inner - k) {
                // SAFETY: within the panels, which the barrier published.
                let (a, b): ([f64; MINE.0], [f64; MINE.1]) = unsafe {
                    (
                        unrolled(|i| a_panel.add(depth * PITCH + row(i)).read()),
                        unrolled(|j| b_panel.add(depth * PITCH + column(j)).read()),
                    )
                };
                each_chain(
                    #[inline(always)]
                    |i, j| chains[i][j] = fma(a[i], b[j], chains[i][j]),
                );
            }
            thread.block_barrier();
        }
        each_chain(
            #[inline(always)]
            |i, j| {
                if row(i) < rows && column(j) < columns {
                    tile.set(lane, row(i), column(j), chains[i][j]);
                }
            },
        );
    }
    team.barrier();
}

#[inline(always)]
fn each_chain(mut f: impl FnMut(usize, usize)) {
    unroll::<{ MINE.0 }>(
        #[inline(always)]
        |i| {
            unroll::<{ MINE.1 }>(
                #[inline(always)]
                |j| f(i, j),
            )
        },
    );
}
