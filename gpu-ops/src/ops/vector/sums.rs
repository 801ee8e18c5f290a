//! Sums of vectors.

use crate::algorithms::exact_sum;
use crate::algorithms::running_sum::SUM_PASSES;
use crate::declare::prelude::*;

operations! {
    /// The exact sum, rounded once. An exact zero is +0.
    #[operation("vector.sum@1", family = 10, opcode = 48, Rounded, "O(n)")]
    #[derivative("self(dx)")]
    #[cases(
        "[1, 2, 3.5] => 6.5",
        "[] => 0",
        "[1e308, 1e308, 1e-300, -1e308, -1e308] => 1e-300",
        "[9007199254740992, 1, 5e-324] => 9007199254740994",
        "[1e308, 1e308] => invalid",
    )]
    fn sum(x: Vector[n](U)) -> Scalar(U) { reduce x => exact_sum::sum }

    /// The exact sum divided by n, rounded once.
    #[operation("vector.mean@1", family = 10, opcode = 23, Rounded, "O(n)")]
    #[invalid("n = 0")]
    #[derivative("self(dx)")]
    #[cases("[1, 2, 6] => 3", "[1e308, 1e308] => 1e308", "[1, -1, -5e-324] => -0.0", "[] => invalid")]
    fn mean(x: Vector[n](U)) -> Scalar(U) {
        requires n > 0;
        reduce x => exact_sum::mean
    }

    /// The exact sum of the exact products x_i y_i, rounded once. An exact zero is +0.
    #[operation("vector.dot@1", family = 10, opcode = 10, Rounded, "O(n)")]
    #[derivative("self(dx, y) + self(x, dy)")]
    #[cases(
        "[1, 2, 3], [4, 5, 6] => 32",
        "[1e300, 3, -1e300], [1e300, 0.5, 1e300] => 1.5",
        "[134217729, -18014398777917440], [134217729, 1] => 1",
    )]
    fn dot(x: Vector[n](U), y: Vector[n](V)) -> Scalar(U*V) { reduce (x, y) => exact_sum::dot }

    /// Element i is x_0 + ... + x_i, with an error that is small against |x_0| + ... + |x_i|. It
    /// never decreases over values that are not negative.
    #[operation("vector.cumulative-sum@1", family = 10, opcode = 8, Stable, "O(n)")]
    #[derivative("self(dx)")]
    #[cases(
        "[1, 2, 3, 4] => [1, 3, 6, 10]",
        "[0, 0, 0, 0, 0, 0, 0, -1e308, 1e308, 1e308] => [0, 0, 0, 0, 0, 0, 0, -1e308, 0, 1e308]",
        "[1e308, 1e308, -1e308] => invalid",
    )]
    fn cumulative_sum(x: Vector[n](U)) -> Vector[n](U) {
        scratch scan_scratch::<f64>(n);
        |team, out, scratch| cumulative_sum(team, out, x, scratch)
    }
}

fn cumulative_sum(team: &impl Team, mut out: Out, x: In, mut scratch: Scratch) -> Outcome<Done> {
    for (mode, down, up) in SUM_PASSES {
        let terms = x.map(move |x| x * down);
        if team.scan(&mut out, mode, terms, |a, b| a + b, move |_, _, sum| sum * up, scratch.lend())? {
            return out.finite();
        }
    }
    Err(Reason::NotFinite.into())
}
