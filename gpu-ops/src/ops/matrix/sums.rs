//! Sums along rows, columns and the diagonal.

use crate::algorithms::line_sums::{column_scratch, column_sums, row_scratch, row_sums};
use crate::declare::prelude::*;

operations! {
    /// Element i is the sum of row i.
    #[operation("matrix.row-sums@1", family = 4, opcode = 18, Stable, "O(m n)")]
    #[derivative("self(da)")]
    #[cases("[[1, 2, 3], [4, 5, 6]] => [6, 15]", "[[1e308, 1e308]] => invalid")]
    fn row_sums(a: Matrix[m, n](U)) -> Vector[m](U) {
        scratch row_scratch(m, n);
        |team, mut out, scratch| {
            row_sums(team, &mut out, a.matrix(m, n), None, scratch)?;
            out.checked(team)
        }
    }

    /// Element j is the sum of column j.
    #[operation("matrix.column-sums@1", family = 4, opcode = 2, Stable, "O(m n)")]
    #[derivative("self(da)")]
    #[cases("[[1, 2, 3], [4, 5, 6]] => [5, 7, 9]", "[[1e308], [1e308]] => invalid")]
    fn column_sums(a: Matrix[m, n](U)) -> Vector[n](U) {
        scratch column_scratch(m, n);
        |team, mut out, scratch| {
            column_sums(team, &mut out, a.matrix(m, n), None, scratch)?;
            out.checked(team)
        }
    }

    /// Element i is the sum over j of a[i,j] x_j.
    #[operation("matrix.multiply-vector@1", family = 4, opcode = 14, Stable, "O(m n)")]
    #[derivative("self(da, x) + self(a, dx)")]
    #[cases("[[1, 2, 3], [4, 5, 6]], [1, 0, -2] => [-5, -8]", "[[1e200]], [1e200] => invalid")]
    fn multiply_vector(a: Matrix[m, n](U), x: Vector[n](V)) -> Vector[m](U*V) {
        scratch row_scratch(m, n);
        |team, mut out, scratch| {
            row_sums(team, &mut out, a.matrix(m, n), Some(x), scratch)?;
            out.checked(team)
        }
    }

    /// The sum of the diagonal.
    #[operation("matrix.trace@1", family = 4, opcode = 24, Stable, "O(n)")]
    #[derivative("self(da)")]
    #[cases("[[1, 2], [3, 4]] => 5", "[[1e308, 0], [0, 1e308]] => invalid")]
    fn trace(a: Matrix[n, n](U)) -> Scalar(U) {
        |team, _, _| Ok(team.reduce(from_fn(n, move |lane, i| a.at(lane, i * (n + 1))), 0.0, |a, b| a + b))
    }
}
