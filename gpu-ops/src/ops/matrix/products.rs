//! Products of matrices.

use crate::algorithms::long_product::{long_product, long_product_scratch};
use crate::declare::prelude::*;
use crate::memory::divide;
use crate::team::Product;

operations! {
    /// Element [i,j] is the sum over k of a[i,k] b[k,j], as one chain of fused multiply-adds in ascending k.
    /// If n exceeds both 1024 and 16 min(m, p), it is a sum of shorter chains.
    #[operation("matrix.multiply@1", family = 4, opcode = 15, Stable, "O(m n p)")]
    #[derivative("self(da, b) + self(a, db)")]
    #[cases("[[1, 2], [3, 4]], [[5, 6, 7], [8, 9, 10]] => [[21, 24, 27], [47, 54, 61]]", "[[1e200]], [[1e200]] => invalid")]
    #[largest(140)]
    fn multiply(a: Matrix[m, n](U), b: Matrix[n, p](V)) -> Matrix[m, p](U*V) {
        scratch long_product_scratch(m, n, p);
        |team, mut out, scratch| {
            long_product(team, &mut out, a.matrix(m, n), b.matrix(n, p), scratch)?;
            out.checked(team)
        }
    }

    /// a b - b a, with the bits of two `matrix.multiply` and one `matrix.subtract`.
    #[operation("matrix.commutator@1", family = 4, opcode = 4, Stable, "O(n^3)")]
    #[derivative("self(da, b) + self(a, db)")]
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
    #[derivative(
        "matrix.multiply(matrix.transpose(a), da) + matrix.transpose(matrix.multiply(matrix.transpose(a), da))"
    )]
    #[cases("[[1, 2], [3, 4], [5, 6]] => [[35, 44], [44, 56]]", "[[1e200]] => invalid")]
    #[largest(140)]
    fn gram(a: Matrix[m, n](U)) -> Matrix[n, n](U^2) {
        scratch long_product_scratch(n, m, n);
        |team, mut out, scratch| {
            long_product(team, &mut out, a.matrix(m, n).transpose(), a.matrix(m, n), scratch)?;
            out.checked(team)
        }
    }

    /// Element [i,j] is x_i y_j.
    #[operation("matrix.outer-product@1", family = 4, opcode = 16, Exact, "O(m n)")]
    #[invalid("m = 0 or n = 0")]
    #[derivative("self(dx, y) + self(x, dy)")]
    #[cases("[1, -2], [3, 0] => [[3, 0], [-6, -0.0]]", "[], [1] => invalid", "[1e200], [1e200] => invalid")]
    fn outer_product(x: Vector[m](U), y: Vector[n](V)) -> Matrix[m, n](U*V) {
        |team, mut out, _| {
            team.fill_matrix(&mut out.matrix(m, n), 1, move |lane, i, j| x.at(lane, i) * y.at(lane, j));
            out.checked(team)
        }
    }

    /// The matrix of the blocks a[i,j] b.
    #[operation("matrix.kronecker-product@1", family = 4, opcode = 13, Exact, "O(m n p q)")]
    #[derivative("self(da, b) + self(a, db)")]
    #[cases("[[1, 2]], [[3, 4], [5, 6]] => [[3, 4, 6, 8], [5, 6, 10, 12]]", "[[1e200]], [[1e200]] => invalid")]
    #[largest(18)]
    fn kronecker_product(a: Matrix[m, n](U), b: Matrix[p, q](V)) -> Matrix[m * p, n * q](U*V) {
        |team, mut out, _| {
            team.fill_matrix(&mut out.matrix(m * p, n * q), 4, move |lane, row, column| {
                let (i, k) = divide(row, p);
                let (j, l) = divide(column, q);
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
