//! Functions of matrices, element by element.

use crate::declare::prelude::*;
use crate::ops::scalar;

operations! {
    /// a[i,j] + b[i,j].
    #[operation("matrix.add@1", family = 4, opcode = 0, Exact, "O(m n)")]
    #[cases("[[1, 2], [3, 4]], [[0.5, -2], [1, 1]] => [[1.5, 0], [4, 5]]", "[[1e308]], [[1e308]] => invalid")]
    fn add(a: Matrix[m, n](U), b: Matrix[m, n](U)) -> Matrix[m, n](U) { each as scalar::arithmetic::add }

    /// a[i,j] - b[i,j].
    #[operation("matrix.subtract@1", family = 4, opcode = 22, Exact, "O(m n)")]
    #[cases("[[1, -0.0]], [[0.5, 0]] => [[0.5, -0.0]]", "[[1e308]], [[-1e308]] => invalid")]
    fn subtract(a: Matrix[m, n](U), b: Matrix[m, n](U)) -> Matrix[m, n](U) {
        each as scalar::arithmetic::subtract
    }

    /// a[i,j] * b[i,j].
    #[operation("matrix.hadamard-product@1", family = 4, opcode = 10, Exact, "O(m n)")]
    #[cases("[[3], [-2]], [[0.5], [0]] => [[1.5], [-0.0]]", "[[1e200]], [[1e200]] => invalid")]
    fn hadamard_product(a: Matrix[m, n](U), b: Matrix[m, n](V)) -> Matrix[m, n](U*V) {
        each as scalar::arithmetic::multiply
    }

    /// a[i,j] * s.
    #[operation("matrix.scale@1", family = 4, opcode = 20, Exact, "O(m n)")]
    #[cases("[[1, -2], [0, 4]], -2.5 => [[-2.5, 5], [-0.0, -10]]", "[[1e200]], 1e200 => invalid")]
    fn scale(a: Matrix[m, n](U), s: Scalar(V)) -> Matrix[m, n](U*V) { each as scalar::arithmetic::multiply }
}
