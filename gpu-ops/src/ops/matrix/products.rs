//! Products of matrices.

use crate::declare::prelude::*;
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
}
