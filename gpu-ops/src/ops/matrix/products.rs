//! Products of matrices.

use super::sums::column_sums;
use crate::declare::plan::Size;
use crate::declare::prelude::*;
use crate::memory::Mat;
use crate::team::Product;

operations! {
    /// Element [i,j] is the sum over k of a[i,k] b[k,j], as one chain of fused multiply-adds in ascending k.
    #[operation("matrix.multiply@1", family = 4, opcode = 15, Stable, "O(m n p)")]
    #[cases("[[1, 2], [3, 4]], [[5, 6, 7], [8, 9, 10]] => [[21, 24, 27], [47, 54, 61]]", "[[1e200]], [[1e200]] => invalid")]
    #[largest(140)]
    fn multiply(a: Matrix[m, n](U), b: Matrix[n, p](V)) -> Matrix[m, p](U*V) {
        |team, mut out, _| {
            team.product(&mut out.matrix(m, p), a.matrix(m, n), b.matrix(n, p), Product::Assign);
            out.checked(team)
        }
    }

    /// a b - b a, with the bits of two `matrix.multiply` and one `matrix.subtract`.
    #[operation("matrix.commutator@1", family = 4, opcode = 4, Stable, "O(n^3)")]
    #[cases(
        "[[0, 1], [0, 0]], [[0, 0], [1, 0]] => [[1, 0], [0, -1]]",
        "[[0.1, 0.2], [0.3, 0.7]], [[0.1, 0.2], [0.3, 0.7]] => [[0, 0], [0, 0]]",
        "[[0, 1e200], [0, 0]], [[0, 0], [1e200, 0]] => invalid",
    )]
    #[largest(70)]
    fn commutator(a: Matrix[n, n](U), b: Matrix[n, n](V)) -> Matrix[n, n](U*V) {
        scratch words::<f64>(n * n);
        |team, mut out, mut scratch| {
            let mut reversed = scratch.take(n * n)?;
            multiply(team, &mut out, a, b, n);
            multiply(team, &mut reversed, b, a, n);
            let reversed = reversed.view();
            team.update(&mut out, 1, move |lane, k, old| old - reversed.at(lane, k));
            out.checked(team)
        }
    }

    /// Element [i,j] is the dot product of columns i and j. The result is exactly symmetric.
    #[operation("matrix.gram@1", family = 4, opcode = 9, Stable, "O(m n^2)")]
    #[cases("[[1, 2], [3, 4], [5, 6]] => [[35, 44], [44, 56]]", "[[1e200]] => invalid")]
    #[largest(140)]
    fn gram(a: Matrix[m, n](U)) -> Matrix[n, n](U^2) {
        scratch gram_scratch(m, n);
        |team, mut out, scratch| {
            gram(team, &mut out, a.matrix(m, n), scratch)?;
            out.checked(team)
        }
    }

    /// Element [i,j] is x_i y_j.
    #[operation("matrix.outer-product@1", family = 4, opcode = 16, Exact, "O(m n)")]
    #[invalid("m = 0 or n = 0")]
    #[cases("[1, -2], [3, 0] => [[3, 0], [-6, -0.0]]", "[], [1] => invalid", "[1e200], [1e200] => invalid")]
    fn outer_product(x: Vector[m](U), y: Vector[n](V)) -> Matrix[m, n](U*V) {
        |team, mut out, _| {
            team.fill_matrix(&mut out.matrix(m, n), 1, move |lane, i, j| x.at(lane, i) * y.at(lane, j));
            out.checked(team)
        }
    }

    /// The matrix of the blocks a[i,j] b.
    #[operation("matrix.kronecker-product@1", family = 4, opcode = 13, Exact, "O(m n p q)")]
    #[cases("[[1, 2]], [[3, 4], [5, 6]] => [[3, 4, 6, 8], [5, 6, 10, 12]]", "[[1e200]], [[1e200]] => invalid")]
    #[largest(18)]
    fn kronecker_product(a: Matrix[m, n](U), b: Matrix[p, q](V)) -> Matrix[m * p, n * q](U*V) {
        |team, mut out, _| {
            // Sizes fit in 32 bits, where division is quicker.
            let split = |index: usize, by: usize| {
                let (index, by) = (index as u32, (by as u32).max(1));
                ((index / by) as usize, (index % by) as usize)
            };
            team.fill_matrix(&mut out.matrix(m * p, n * q), 4, move |lane, row, column| {
                let ((i, k), (j, l)) = (split(row, p), split(column, q));
                a.at(lane, i * n + j) * b.at(lane, k * q + l)
            });
            out.checked(team)
        }
    }
}

/// Writes the product of two matrices of order `n`.
#[inline(never)]
pub fn multiply(team: &impl Team, out: &mut Out, a: In, b: In, n: usize) {
    team.product(&mut out.matrix(n, n), a.matrix(n, n), b.matrix(n, n), Product::Assign);
}

/// A tall matrix has too few pairs of columns to keep a GPU busy. So it is cut into slabs of at least
/// this many rows, whose Gram matrices are added. **This decides released bits.**
const SLAB_ROWS: usize = 256;
/// The most elements in the slabs' Gram matrices together. **So does this.**
const SLAB_ELEMENTS: usize = 1 << 20;

/// The scratch of [`gram`].
#[inline(always)]
pub fn gram_scratch(rows: Size, columns: Size) -> Size {
    let further_slabs = (rows - SLAB_ROWS as i64).div_ceil(SLAB_ROWS as u32);
    words::<f64>(2 * (2 * further_slabs * columns * columns).min(SLAB_ELEMENTS as i64))
}

/// Writes a' a.
#[inline(never)]
pub fn gram(team: &impl Team, out: &mut Out, a: Mat, mut scratch: Scratch) -> Outcome<()> {
    let (m, n) = (a.rows(), a.columns());
    let height = m.div_ceil((SLAB_ELEMENTS / (n * n).max(1)).max(1)).max(SLAB_ROWS);
    let slabs = m.div_ceil(height);
    if slabs == 1 {
        team.product(&mut out.matrix(n, n), a.transpose(), a, Product::Assign);
        return Ok(());
    }
    let mut parts = scratch.take(slabs * n * n)?;
    team.segments(parts.chunks(n * n), height * n * n, move |team, k, mut part| {
        let slab = a.block(k * height, 0, height, n);
        team.product(&mut part.matrix(n, n), slab.transpose(), slab, Product::Assign);
    });
    column_sums(team, out, parts.view().matrix(slabs, n * n), None, scratch)
}
