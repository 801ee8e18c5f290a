//! Linear interpolation in a table.

use crate::bisection::partition_point;
use crate::declare::prelude::*;

operations! {
    /// Element i is the value at x_i of the broken line through the points (knots_j, values_j), as NumPy's
    /// `interp`. Beyond the ends it is the first or the last value, and at a repeated knot the later one.
    #[operation("vector.interpolate@1", family = 21, opcode = 1, Stable, "O(n log m + m)")]
    #[invalid("m = 0, or a knot is below the one before it")]
    #[derivative("self(x, knots, dvalues)")]
    #[cases(
        "[0, 1.5, 2, 2.75, 9], [1, 2, 3], [30, 20, 0] => [30, 25, 20, 5, 0]",
        "[0.5, 1, 1.5], [0, 1, 1, 2], [0, 2, 10, 20] => [1, 10, 15]",
        "[0], [-1e308, 1e308], [1e308, -1e308] => [0]",
        "[1e-300], [0, 2e-300], [0, 2e300] => [1e300]",
        "[1e300], [0, 2e300], [0, 2e-300] => [1e-300]",
        "[-1, 5], [2], [7] => [7, 7]",
        "[], [1], [1] => []",
        "[1], [], [] => invalid",
        "[1], [2, 1], [0, 0] => invalid",
    )]
    #[samples(knots = Ascending)]
    fn interpolate(x: Vector[n](U), knots: Vector[m](U), values: Vector[m](V)) -> Vector[n](V) {
        requires m > 0;
        |team, mut out, _| {
            require(team.all((knots.take(m - 1), knots.skip(1)), |(earlier, later)| earlier <= later))?;
            team.fill(&mut out, 32, move |lane, i| value_at(lane, x.at(lane, i), knots, values));
            out.checked(team)
        }
    }
}

#[inline(always)]
fn value_at(lane: &Lane, x: f64, knots: In, values: In) -> f64 {
    let next = partition_point(0..knots.len(), |j| knots.at(lane, j) <= x);
    let left = knots.at(lane, next.saturating_sub(1));
    let first = values.at(lane, next.saturating_sub(1));
    if next == 0 || next == knots.len() || x == left {
        return first;
    }
    let right = knots.at(lane, next);
    let second = values.at(lane, next);
    let slope = (second - first) / (right - left);
    let value = slope * (x - left) + first;
    if value.is_finite() && slope.abs() >= f64::MIN_POSITIVE {
        return value;
    }
    // The slope has left the range, or is 0. Halves keep the differences within it.
    let half = if (right - left).is_finite() { 1.0 } else { 0.5 };
    let share = (half * x - half * left) / (half * right - half * left);
    if (second - first).is_finite() {
        share * (second - first) + first
    } else {
        (1.0 - share) * first + share * second
    }
}
