//! How unevenly a total is shared.

use super::sorted::{Direction, running_sums};
use crate::algorithms::moments::linear_scale;
use crate::algorithms::sorting::sorted_copy;
use crate::algorithms::unbounded::Unbounded;
use crate::declare::prelude::*;

operations! {
    /// Half the mean absolute difference of all n^2 pairs, over the mean.
    #[operation("inequality.gini-coefficient@1", family = 0, opcode = 6, Stable, "O(n log n)")]
    #[invalid("the exact sum is 0, which includes n = 0")]
    #[cases("[0, 8, 0, 0] => 0.75", "[1e308, 1e308] => 0", "[-3, -1] => -0.25", "[1, -1] => invalid")]
    fn gini_coefficient(x: Vector[n](U)) -> Scalar {
        scratch n + sort_scratch::<u64>(n);
        |team, _, scratch| gini(team, x, scratch)
    }

    /// Element k is the share of the total that the k smallest values hold. It starts at 0 and ends
    /// at 1, and never falls if no value is negative.
    #[operation("inequality.lorenz-curve@1", family = 0, opcode = 7, Stable, "O(n log n)")]
    #[invalid("the exact sum is 0, which includes n = 0")]
    #[cases("[5, 1, 2] => [0, 0.125, 0.375, 1]", "[1e308, 1e308] => [0, 0.5, 1]", "[3, -1] => [0, -0.5, 1]", "[] => invalid")]
    fn lorenz_curve(x: Vector[n](U)) -> Vector[n + 1] {
        scratch n + sort_scratch::<u64>(n).max(scan_scratch::<f64>(n));
        |team, out, scratch| lorenz(team, out, x, scratch)
    }
}

/// The gap above the k smallest values lies between k (n - k) pairs, so no term is negative.
fn gini(team: &impl Team, x: In, mut scratch: Scratch) -> Outcome<f64> {
    let n = x.len();
    let total = Unbounded::total(team, x);
    require(total.fraction != 0.0)?;
    let sorted = sorted_copy(team, x, &mut scratch)?;
    let terms = (sorted.skip(1), sorted, indices(n)).map(move |(upper, lower, k)| {
        Unbounded::difference(upper, lower) * Unbounded::from((k + 1) as f64 * (n - 1 - k) as f64)
    });
    let differences = team.reduce(terms.costing(8), Unbounded::NOUGHT, |a, b| a + b);
    Ok((differences / (total * Unbounded::from(n as f64))).value())
}

fn lorenz(team: &impl Team, mut out: Out, x: In, mut scratch: Scratch) -> Outcome<Done> {
    let n = x.len();
    let total = Unbounded::total(team, x);
    require(total.fraction != 0.0)?;
    let factor = linear_scale(team, x);
    let sorted = sorted_copy(team, x, &mut scratch)?;
    running_sums(team, &mut out.slice(1, n), sorted, factor, Direction::Forward, scratch)?;
    let total = total * Unbounded::from(factor);
    // The largest value is far more than the error of the sums, so the step to 1 goes upwards too.
    team.update(&mut out.slice(1, n), 8, move |_, k, sum| {
        if k + 1 == n { 1.0 } else { (Unbounded::from(sum) / total).value() }
    });
    team.single(|lane| out.set(lane, 0, 0.0));
    out.checked(team)
}
