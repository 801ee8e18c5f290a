//! Cholesky's method, in the doubling blocks of [`lu`](super::lu).
//!
//! Every element takes its updates as one chain of `fma` in pivot order, and then one division, so the
//! factor has the bits of the plain algorithm. Nothing here scales the data.

use super::groups::{add_multiple, read_group, write_group};
use super::lu::REST;
use crate::arch::{sqrt, unroll, unrolled};
use crate::memory::{Mat, MatOut, from_fn};
use crate::team::{GROUP, Lane, Product, Team};

/// An update takes this many rows at a time, so that it skips most of the lower triangle.
const STRIP: usize = 256;
/// A GPU needs more rows to be busy.
const GPU_STRIP: usize = 2048;

/// Replaces the upper triangle of a symmetric matrix with the R for which it is R^T R, and tells
/// whether all pivots were positive. The lower triangle is spoiled.
#[inline(never)]
pub fn factor(team: &impl Team, a: &mut MatOut) -> bool {
    let (n, height) = (a.rows(), if team.on_gpu().is_some() { GPU_STRIP } else { STRIP });
    for first in (0..n).step_by(GROUP) {
        let end = n.min(first + GROUP);
        let mut rows = a.block(first, first, GROUP, REST);
        if let Some(gpu) = team.on_gpu() {
            gpu.factor_beside_corner(&mut rows);
        } else {
            let (mut corner, mut beside) = rows.split_columns(GROUP);
            if !team.single(|lane| factor_corner(lane, &mut corner)) {
                return false;
            }
            substitute(team, corner.view(), &mut beside);
        }
        if end == n {
            break;
        }
        let span = end & end.wrapping_neg();
        let (done, mut open) = a.split_rows(end);
        for top in (0..span.min(n - end)).step_by(height) {
            let mut strip = open.block(top, end + top, height.min(span - top), REST);
            let above = done.view().block(end - span, end + top, span, REST);
            let weights = above.block(0, 0, span, strip.rows()).transpose();
            team.product(&mut strip, weights, above, Product::Subtract);
        }
    }
    team.on_gpu().is_none_or(|gpu| factor_corners(gpu, a))
}

/// No step reads an earlier corner, so a GPU factors them last, side by side.
#[inline(never)]
fn factor_corners(team: &impl Team, a: &mut MatOut) -> bool {
    let n = a.rows();
    team.each(
        a.tiles(GROUP, n),
        GROUP * GROUP,
        #[inline(always)]
        |lane, g, mut rows| _ = factor_corner(lane, &mut rows.block(0, g * GROUP, GROUP, GROUP)),
    );
    let a = a.view();
    team.all(from_fn(n, move |lane, i| a.at(lane, i, i)), |root| root > 0.0)
}

/// The plain algorithm on up to eight rows, in registers.
#[inline(always)]
fn factor_corner(lane: &Lane, corner: &mut MatOut) -> bool {
    let (mut rows, mut positive) = ([[0.0; GROUP]; GROUP], true);
    unroll::<GROUP>(
        #[inline(always)]
        |k| {
            if k < corner.rows() {
                let mut chains = read_group(lane, corner.view().row(k));
                unroll::<GROUP>(
                    #[inline(always)]
                    |i| {
                        if i < k {
                            chains = add_multiple(chains, -rows[i][k], rows[i]);
                        }
                    },
                );
                positive &= chains[k] > 0.0;
                let root = sqrt(chains[k]);
                rows[k] = unrolled(
                    #[inline(always)]
                    |j| if j > k { chains[j] / root } else { root },
                );
                write_group(lane, corner.row(k), rows[k]);
            }
        },
    );
    positive
}

/// Solves with the transpose of a factored corner.
#[inline(always)]
fn substitute(team: &impl Team, corner: Mat, beside: &mut MatOut) {
    team.each(
        beside.tiles(GROUP, GROUP),
        GROUP * GROUP,
        #[inline(always)]
        move |lane, _, mut tile| {
            for k in 0..GROUP {
                let mut chains = read_group(lane, tile.view().row(k));
                for i in 0..k {
                    chains =
                        add_multiple(chains, -corner.at(lane, i, k), read_group(lane, tile.view().row(i)));
                }
                let root = corner.at(lane, k, k);
                write_group(lane, tile.row(k), unrolled(|j| chains[j] / root));
            }
        },
    );
}
