//! Norms, and vectors scaled to a standard size.

use crate::algorithms::exact_sum;
use crate::algorithms::norms::{Norm, norm, scaled_norm};
use crate::algorithms::power_sums::PowerSums;
use crate::arch::sqrt;
use crate::declare::prelude::*;
use crate::math::bits::power_of_two;

operations! {
    /// The exact sum of the magnitudes, rounded once.
    #[operation("vector.l1-norm@1", family = 10, opcode = 17, Rounded, "O(n)")]
    #[derivative("vector.dot(sign(x), dx)")]
    #[cases(
        "[1, -2, 3.5] => 6.5",
        "[9007199254740992, -1, 5e-324] => 9007199254740994",
        "[] => 0",
        "[1e308, -1e308] => invalid",
    )]
    fn l1_norm(x: Vector[n](U)) -> Scalar(U) { reduce x.abs() => exact_sum::sum }

    /// The Euclidean length, accurate at every scale.
    #[operation("vector.l2-norm@1", family = 10, opcode = 18, Stable, "O(n)")]
    #[derivative("vector.dot(divide-or(x, result, 0, 0), dx)")]
    #[cases("[2, -3, 6] => 7", "[3e200, 4e200] => ~5e200", "[3e-200, 4e-200] => ~5e-200", "[] => 0")]
    fn l2_norm(x: Vector[n](U)) -> Scalar(U) { reduce x => length }

    /// x divided by the sum of its magnitudes, which need not be in range.
    #[operation("vector.normalize-l1@1", family = 10, opcode = 28, Stable, "O(n)")]
    #[invalid("there are elements, and all are zero")]
    #[derivative("(dx - result * vector.dot(sign(x), dx)) / vector.l1-norm(x)")]
    #[cases("[1, -3] => [0.25, -0.75]", "[1e308, 1e308] => [0.5, 0.5]", "[] => []", "[0, 0] => invalid")]
    fn normalize_l1(x: Vector[n](U)) -> Vector[n] {
        |team, out, _| normalize(team, out, x, Norm::Taxicab)
    }

    /// x divided by its Euclidean length, which need not be in range.
    #[operation("vector.normalize-l2@1", family = 10, opcode = 29, Stable, "O(n)")]
    #[invalid("there are elements, and all are zero")]
    #[derivative("(dx - result * vector.dot(result, dx)) / vector.l2-norm(x)")]
    #[cases("[3, -4] => [0.6, -0.8]", "[1.5e-323, 2e-323] => [0.6, 0.8]", "[] => []", "[0, 0] => invalid")]
    fn normalize_l2(x: Vector[n](U)) -> Vector[n] {
        |team, out, _| normalize(team, out, x, Norm::Euclidean)
    }

    /// The deviations from the mean, divided by the population standard deviation.
    #[operation("vector.standardize@1", family = 10, opcode = 46, Stable, "O(n)")]
    #[invalid("there are elements, and all are equal")]
    #[derivative(
        "(dx - vector.mean(dx) - result * statistics.population-covariance(result, dx)) \
            / statistics.population-standard-deviation(x)"
    )]
    #[cases(
        "[1, 5, 1, 5] => [-1, 1, -1, 1]",
        "[0, 5e-324] => [-1, 1]",
        "[] => []",
        "[0.1, 0.1, 0.1] => invalid",
    )]
    fn standardize(x: Vector[n](U)) -> Vector[n] {
        |team, out, _| standardize(team, out, x)
    }
}

fn length(team: &impl Team, x: impl Source<Item = f64>) -> Outcome<f64> {
    Ok(norm(team, x, Norm::Euclidean))
}

fn normalize(team: &impl Team, mut out: Out, x: In, norm: Norm) -> Outcome<Done> {
    let (norm, exponent) = scaled_norm(team, x, norm);
    require(norm > 0.0 || x.len() == 0)?;
    let down = power_of_two(-exponent);
    team.map(&mut out, x, move |x| x * down / norm);
    out.finite()
}

fn standardize(team: &impl Team, mut out: Out, x: In) -> Outcome<Done> {
    if x.len() > 0 {
        let PowerSums { centre, squares, .. } = PowerSums::of(team, x);
        require(!centre.constant)?;
        let spread = sqrt(squares / x.len() as f64);
        team.map(&mut out, x, move |x| centre.deviation(x) / spread);
    }
    out.finite()
}
