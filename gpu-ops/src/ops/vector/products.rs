//! Products of vectors. The exponent is carried apart, so no partial product leaves the range.

use core::f64::consts::LN_2;

use crate::algorithms::moments::extremes;
use crate::algorithms::unbounded::Unbounded;
use crate::declare::prelude::*;
use crate::math::{exp, log, maximum, minimum};

operations! {
    /// The product of the elements, with a relative error of at most n 2^-53; 1 if there is none.
    #[operation("vector.product@1", family = 10, opcode = 34, Stable, "O(n)")]
    #[cases(
        "[2, -3, 0.25] => -1.5",
        "[1e300, 1e300, 1e-300, 1e-299] => ~10",
        "[] => 1",
        "[1e200, 1e200] => invalid",
    )]
    #[samples(x = Between(0.9, 1.1))]
    fn product(x: Vector[n](U)) -> Scalar(U^n) { reduce x => product }

    /// Element i is x_0 * ... * x_i. One that underflows does no harm to the later ones.
    #[operation("vector.cumulative-product@1", family = 10, opcode = 7, Stable, "O(n)")]
    #[cases(
        "[2, -3, 0.25] => [2, -6, -1.5]",
        "[5e-324, 0.125, 16] => [5e-324, 0, 1e-323]",
        "[0, 1e300, 1e300] => [0, 0, 0]",
        "[1e200, 1e200, 0] => invalid",
    )]
    #[samples(x = Between(0.9, 1.1))]
    fn cumulative_product(x: Vector[n]) -> Vector[n] {
        scratch scan_scratch::<Unbounded>(n);
        |team, mut out, scratch| {
            let factors = x.map(Unbounded::from);
            let rounded = |_: &Lane, _, product: Unbounded| product.value();
            finite(team.scan(&mut out, Fill::Checked, factors, |a, b| a * b, rounded, scratch)?)?;
            out.finite()
        }
    }

    /// The n-th root of the product, to a few ulps. It lies between the least and the greatest element.
    #[operation("vector.geometric-mean@1", family = 10, opcode = 14, Stable, "O(n)")]
    #[invalid("n = 0, or some x_i <= 0")]
    #[derivative("result * vector.mean(guarded(dx / x))")]
    #[cases("[2, 4, 27] => ~6", "[1e300, 1e300] => 1e300", "[1, 0] => invalid", "[] => invalid")]
    #[samples(x = Positive)]
    fn geometric_mean(x: Vector[n](U)) -> Scalar(U) {
        requires n > 0;
        reduce x => positive_geometric_mean
    }

    /// The n-th root of the product, to a few ulps, so 0 if an element is 0. It lies between the least
    /// and the greatest element.
    #[operation("vector.geometric-mean@2", family = 10, opcode = 1014, Stable, "O(n)")]
    #[invalid("n = 0, or some x_i < 0")]
    #[derivative("result * vector.mean(guarded(dx / x))")]
    #[cases("[2, 4, 27] => ~6", "[1e300, 1e300] => 1e300", "[1, -0.0] => 0", "[0, -1] => invalid", "[] => invalid")]
    #[samples(x = Positive)]
    fn geometric_mean_2(x: Vector[n](U)) -> Scalar(U) {
        requires n > 0;
        reduce x => geometric_mean
    }
}

fn unbounded_product(team: &impl Team, x: impl Source<Item = f64>) -> Unbounded {
    team.reduce(x.map(Unbounded::from), Unbounded::ONE, |a, b| a * b)
}

fn product(team: &impl Team, x: impl Source<Item = f64>) -> Outcome<f64> {
    Ok(unbounded_product(team, x).value())
}

/// The root divides the product's n roundings by n, and needs only one logarithm.
fn geometric_mean(team: &impl Team, x: impl Source<Item = f64>) -> Outcome<f64> {
    let (least, greatest) = extremes(team, x);
    if least <= 0.0 {
        return require(least == 0.0).map(|()| 0.0);
    }
    let product = unbounded_product(team, x);
    let n = (x.len() as i64).max(1);
    let (exponent, rest) = (product.exponent.div_euclid(n), product.exponent.rem_euclid(n));
    let root = exp((rest as f64 * LN_2 + log(product.fraction)) / n as f64);
    Ok(minimum(maximum(Unbounded::scaled(root, exponent).value(), least), greatest))
}

/// The mean is no less than the least element, so it is 0 only if that is.
fn positive_geometric_mean(team: &impl Team, x: impl Source<Item = f64>) -> Outcome<f64> {
    let mean = geometric_mean(team, x)?;
    require(mean > 0.0).map(|()| mean)
}
