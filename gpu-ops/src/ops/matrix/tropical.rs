//! Matrix products in which an extreme takes the place of the sum, and a sum that of the product.

use crate::arch::{unroll, unrolled};
use crate::declare::prelude::*;
use crate::memory::Mat;
use crate::team::GROUP;
use crate::team::groups::{read_group, write_group};

operations! {
    /// Element [i,j] is the greatest of the rounded sums a[i,k] + b[k,j], with -0 below +0.
    #[operation("tropical.max-plus-multiply@1", family = 9, opcode = 9, Exact, "O(m n p)")]
    #[cases(
        "[[1, 5], [3, 2]], [[0, 7], [4, 1]] => [[9, 8], [6, 10]]",
        "[[-0.0, 0, -1e308]], [[-0.0, -0.0], [0, -1], [-1e308, 0]] => [[0, -0.0]]",
        "[[1e308, 0]], [[1e308], [0]] => invalid",
    )]
    #[largest(90)]
    fn max_plus_multiply(a: Matrix[m, n](U), b: Matrix[n, p](U)) -> Matrix[m, p](U) {
        |team, out, _| product::<true>(team, out, a.matrix(m, n), b.matrix(n, p))
    }

    /// Element [i,j] is the least of the rounded sums a[i,k] + b[k,j], with -0 below +0.
    #[operation("tropical.min-plus-multiply@1", family = 9, opcode = 10, Exact, "O(m n p)")]
    #[cases(
        "[[1, 5], [3, 2]], [[0, 7], [4, 1]] => [[1, 6], [3, 3]]",
        "[[0, -0.0, 1e308]], [[0, 0], [-0.0, 1], [1e308, 0]] => [[-0.0, 0]]",
        "[[-1e308, 0]], [[-1e308], [0]] => invalid",
    )]
    #[largest(90)]
    fn min_plus_multiply(a: Matrix[m, n](U), b: Matrix[n, p](U)) -> Matrix[m, p](U) {
        |team, out, _| product::<false>(team, out, a.matrix(m, n), b.matrix(n, p))
    }
}

/// The rows of one thread's tile.
const ROWS: usize = 4;

/// The greater or the lesser of two numbers. A greatest one is negative only if both are, and a
/// least one if either is, which orders the zeros without a branch.
#[inline(always)]
fn extreme<const GREATEST: bool>(a: f64, b: f64) -> f64 {
    const SIGN: u64 = 1 << 63;
    f64::from_bits(match GREATEST {
        true => (if a > b { a } else { b }).to_bits() & (a.to_bits() | !SIGN),
        false => (if a < b { a } else { b }).to_bits() | (a.to_bits() & SIGN),
    })
}

fn product<const GREATEST: bool>(team: &impl Team, mut out: Out, a: Mat, b: Mat) -> Outcome<Done> {
    let across = b.columns().div_ceil(GROUP).max(1);
    team.each(
        out.matrix(a.rows(), b.columns()).tiles(ROWS, GROUP),
        ROWS * GROUP * a.columns() / 2,
        #[inline(always)]
        move |lane, index, mut tile| {
            let (top, left) = (index / across * ROWS, index % across * GROUP);
            let rows: [In; ROWS] = unrolled(|i| a.row((top + i).min(a.rows() - 1)));
            let mut best = [[if GREATEST { f64::NEG_INFINITY } else { f64::INFINITY }; GROUP]; ROWS];
            for k in 0..a.columns() {
                let group = read_group(lane, b.row(k).skip(left));
                unroll::<ROWS>(
                    #[inline(always)]
                    |i| {
                        let term = rows[i].at(lane, k);
                        best[i] = unrolled(
                            #[inline(always)]
                            |j| extreme::<GREATEST>(best[i][j], term + group[j]),
                        );
                    },
                );
            }
            unroll::<ROWS>(
                #[inline(always)]
                |i| write_group(lane, tile.row(i), best[i]),
            );
        },
    );
    out.checked(team)
}
