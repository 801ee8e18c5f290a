//! The mean and variance of weighted data.
//!
//! Weights and values may each span the whole range, so the exponents here are unbounded. The mean
//! is a quotient of two exact sums, and errs by under two ulps however they cancel.

use crate::algorithms::exact_sum::unbounded_dot;
use crate::algorithms::unbounded::Unbounded;
use crate::declare::prelude::*;

operations! {
    /// The sum of the products w_i x_i over the sum of the weights, which may have any signs.
    #[operation("statistics.weighted-mean@1", family = 8, opcode = 25, Stable, "O(n)")]
    #[invalid("the exact sum of w is 0, which includes n = 0")]
    #[derivative("self(dx, w) + vector.dot(x - result, dw) / vector.sum(w)")]
    #[cases(
        "[1, 5], [3, 1] => 2",
        "[1e-200, 3e-200, 1e308], [1e-200, 1e-200, 0] => ~2e-200",
        "[1, 2], [2, -1] => 0",
        "[1, 2], [1, -1] => invalid",
    )]
    fn weighted_mean(x: Vector[n](U), w: Vector[n]) -> Scalar(U) {
        |team, _, _| Ok(mean_and_weight(team, x, w)?.0)
    }

    /// The weighted mean of the squared deviations from the weighted mean. Negative weights can
    /// make it negative.
    #[operation("statistics.weighted-population-variance@1", family = 8, opcode = 26, Stable, "O(n)")]
    #[invalid("the exact sum of w is 0, which includes n = 0")]
    #[derivative(
        "2 * statistics.weighted-mean((x - statistics.weighted-mean(x, w)) * dx, w) \
            + vector.dot(square(x - statistics.weighted-mean(x, w)) - result, dw) / vector.sum(w)"
    )]
    #[cases(
        "[1, 5], [3, 1] => 3",
        "[1e300, 2e300], [1e300, 1e-300] => ~1",
        "[1, 2], [2, -1] => -2",
        "[1, 2], [0, 0] => invalid",
    )]
    fn weighted_population_variance(x: Vector[n](U), w: Vector[n]) -> Scalar(U^2) {
        |team, _, _| variance(team, x, w)
    }
}

#[inline(never)]
fn mean_and_weight(team: &impl Team, x: In, w: In) -> Outcome<(f64, Unbounded)> {
    let weight = Unbounded::total(team, w);
    require(weight.fraction != 0.0)?;
    let nothing = (f64::INFINITY, f64::NEG_INFINITY, false);
    let widen = |a: (f64, f64, bool), b: (f64, f64, bool)| {
        (if b.0 < a.0 { b.0 } else { a.0 }, if b.1 > a.1 { b.1 } else { a.1 }, a.2 | b.2)
    };
    let include =
        move |range, (x, w)| if w == 0.0 { range } else { widen(range, (x + 0.0, x + 0.0, w < 0.0)) };
    let (least, greatest, any_negative) = team.fold((x, w), nothing, include, widen);
    let (dot, shift) = unbounded_dot(team, x, w);
    let mean = match (Unbounded::scaled(dot, shift.into()) / weight).value() {
        mean if any_negative && least < greatest => mean,
        // Rounding must not carry an average outside the data.
        mean if mean < least => least,
        mean if mean > greatest => greatest,
        mean => mean,
    };
    finite(mean.is_finite()).map(|()| (mean, weight))
}

fn variance(team: &impl Team, x: In, w: In) -> Outcome<f64> {
    let (mut centre, weight) = mean_and_weight(team, x, w)?;
    let mut variance = Unbounded::NOUGHT;
    // If the centre's rounding is large against the spread, a second round starts from the double
    // nearest the mean. No value is nearer, so the subtraction then loses one bit at most.
    for _ in 0..2 {
        let terms = (x, w).map(
            #[inline(always)]
            move |(x, w)| {
                let deviation = Unbounded::difference(x, centre);
                let weighted = Unbounded::from(w) * deviation;
                (weighted, weighted * deviation)
            },
        );
        let (first, second) = team.reduce(
            terms.costing(16),
            (Unbounded::NOUGHT, Unbounded::NOUGHT),
            #[inline(always)]
            |a, b| (a.0 + b.0, a.1 + b.1),
        );
        let offset = first / weight;
        variance = second / weight - offset * offset;
        let nearest = centre + offset.value();
        if (offset * offset).exponent < variance.exponent || nearest == centre || !nearest.is_finite() {
            break;
        }
        centre = nearest;
    }
    Ok(variance.value())
}
