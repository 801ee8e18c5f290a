//! Sums over the steps of a path.

use crate::declare::prelude::*;
use crate::math::pow;

operations! {
    /// The sum of the magnitudes of the steps.
    #[operation("path.total-variation@1", family = 7, opcode = 29, Stable, "O(n)")]
    #[invalid("n = 0")]
    #[cases("[1, 4, 2, 2] => 5", "[7] => 0", "[] => invalid")]
    fn total_variation(x: Vector[n](U)) -> Scalar(U) {
        requires n > 0;
        |team, _, _| sum(team, steps(x))
    }

    /// The sum of the squares of the steps.
    #[operation("path.quadratic-variation@1", family = 7, opcode = 22, Stable, "O(n)")]
    #[invalid("n = 0")]
    #[cases("[1, 4, 2, 2] => 13", "[1e300] => 0", "[0, 1e200] => invalid", "[] => invalid")]
    fn quadratic_variation(x: Vector[n](U)) -> Scalar(U^2) {
        requires n > 0;
        |team, _, _| sum(team, steps(x).map(|step| step * step))
    }

    /// The sum of the magnitudes of the steps, each to the power `order`.
    #[operation("path.power-variation@1", family = 7, opcode = 21, Stable, "O(n)")]
    #[invalid("n = 0, or order <= 0")]
    #[cases("[1, 4, 2, 2], 3 => 35", "[0, 9, 5], 0.5 => 5", "[1], 2 => 0", "[1, 2], 0 => invalid")]
    #[samples(order = Between(0.0, 4.0))]
    fn power_variation(x: Vector[n], order: Scalar) -> Scalar {
        requires n > 0;
        scratch words::<f64>(n);
        |team, _, scratch| power_variation(team, x, order, scratch)
    }
}

#[inline(always)]
fn steps(x: In) -> impl Source<Item = f64> {
    (x.skip(1), x).map(|(later, earlier)| (later - earlier).abs())
}

#[inline(always)]
fn sum(team: &impl Team, terms: impl Source<Item = f64>) -> Outcome<f64> {
    Ok(team.reduce(terms, 0.0, |a, b| a + b))
}

/// The powers are stored first, because only that pass mends a fast stage without losing its vectors.
fn power_variation(team: &impl Team, x: In, order: f64, mut scratch: Scratch) -> Outcome<f64> {
    require(order > 0.0)?;
    let mut powers = scratch.take(x.len() - 1)?;
    finite(team.store::<_, _, true>(
        &mut powers,
        steps(x).costing(16),
        #[inline(always)]
        move |step| match pow::fast(step, order) {
            (power, true) => power,
            (_, false) => f64::NAN,
        },
        move |step| pow::slow(step, order),
    ))?;
    sum(team, powers.view())
}
