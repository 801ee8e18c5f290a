//! Sequences of a given shape: testing for one, and fitting one.

use super::hull::{hull_scratch, lower_hull};
use super::pooling::Path;
use crate::algorithms::moments::{largest_of, linear_scale};
use crate::algorithms::unbounded::Unbounded;
use crate::declare::prelude::*;

operations! {
    /// The sequence nearest to y, in the sum of squares, that never falls. Its bits never fall either.
    #[operation("order.isotonic-regression@1", family = 0, opcode = 10, Stable, "O(n)")]
    #[invalid("n = 0")]
    #[cases(
        "[1, 5, 2, 2, 7, 6] => [1, 3, 3, 3, 6.5, 6.5]",
        "[-1e300, 3, 1] => [-1e300, 2, 2]",
        "[1.5e308, 1e308] => ~[1.25e308, 1.25e308]",
        "[] => invalid",
    )]
    fn isotonic_regression(y: Vector[n](U)) -> Vector[n](U) {
        requires n >= 1;
        scratch hull_scratch(n);
        // Its values are the slopes of the lower hull of the running sums.
        |team, out, scratch| fit(team, out, y, 1.0, true, scratch)
    }

    /// The highest convex sequence that is nowhere above y.
    #[operation("shape.greatest-convex-minorant@1", family = 0, opcode = 13, Stable, "O(n)")]
    #[invalid("n = 0")]
    #[cases("[4, 5, 0, 9, 9, 3] => [4, 2, 0, 1, 2, 3]", "[-1e308, 1e308, 1e308] => [-1e308, 0, 1e308]", "[7] => [7]", "[] => invalid")]
    fn greatest_convex_minorant(y: Vector[n](U)) -> Vector[n](U) {
        requires n >= 1;
        scratch hull_scratch(n);
        |team, out, scratch| fit(team, out, y, 1.0, false, scratch)
    }

    /// The lowest concave sequence that is nowhere below y.
    #[operation("shape.least-concave-majorant@1", family = 0, opcode = 16, Stable, "O(n)")]
    #[invalid("n = 0")]
    #[cases("[1, 0, 5, 0, 0, 2] => [1, 3, 5, 4, 3, 2]", "[7, -7] => [7, -7]", "[] => invalid")]
    fn least_concave_majorant(y: Vector[n](U)) -> Vector[n](U) {
        requires n >= 1;
        scratch hull_scratch(n);
        |team, out, scratch| fit(team, out, y, -1.0, false, scratch)
    }

    /// Whether no element is negative, and no square x_i^2 is below the product of its two
    /// neighbours. Each product is rounded once, and can neither overflow nor underflow.
    #[operation("shape.is-log-concave@1", family = 0, opcode = 15, Exact, "O(n)")]
    #[cases("[1, 3, 3, 1] => true", "[1e-200, 1e-200, 2e-200] => false", "[-1] => false", "[] => true")]
    #[samples(x = Positive)]
    fn is_log_concave(x: Vector[n](U)) -> Boolean {
        |team, _, _| {
            let product = |a, b| Unbounded::from(a) * Unbounded::from(b);
            let triples = (x, x.skip(1), x.skip(2)).costing(8);
            Ok(team.all(x, |x| x >= 0.0) && team.all(triples, move |(a, b, c)| !product(b, b).is_below(product(a, c))))
        }
    }

    /// Whether nothing negative appears in x, in its differences x_i - x_(i+1), in theirs, and so
    /// on. Each difference is one IEEE subtraction.
    #[operation("shape.is-completely-monotone@1", family = 0, opcode = 14, Exact, "O(n^2)")]
    #[cases("[8, 4, 2, 1] => true", "[6, 3, 1, 0, 0] => true", "[5, 3, 1, 0] => false", "[] => true")]
    #[samples(x = Positive)]
    fn is_completely_monotone(x: Vector[n](U)) -> Boolean {
        scratch 2 * n;
        |team, _, scratch| completely_monotone(team, x, scratch)
    }
}

#[inline(always)]
fn fit(
    team: &impl Team,
    mut out: Out,
    data: In,
    sign: f64,
    holds_steps: bool,
    scratch: Scratch,
) -> Outcome<Done> {
    lower_hull(team, &mut out, Path { data, factor: sign * linear_scale(team, data), holds_steps }, scratch)?;
    out.checked(team)
}

fn completely_monotone(team: &impl Team, x: In, mut scratch: Scratch) -> Outcome<bool> {
    /// How many rows pass between two looks for a row of zeros.
    const PATIENCE: usize = 8;
    if !team.all(x, |x| x >= 0.0) {
        return Ok(false);
    }
    let n = x.len();
    let mut last = scratch.take(n)?;
    let mut next = scratch.take(n)?;
    for order in 1..n {
        let row = if order == 1 { x } else { last.view().take(n + 1 - order) };
        if order % PATIENCE == 2 && largest_of(team, row) == 0.0 {
            break;
        }
        // The store checks that its values are finite, which here spares a second pass.
        let difference = |(a, b): (f64, f64)| if a >= b { a - b } else { f64::NAN };
        if !team.store::<_, _, true>(
            &mut next.slice(0, n - order),
            (row, row.skip(1)),
            difference,
            difference,
        ) {
            return Ok(false);
        }
        core::mem::swap(&mut last, &mut next);
    }
    Ok(true)
}
