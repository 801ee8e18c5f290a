//! Turning weights, or their logarithms, into distributions.

use super::quick::exp_of_sum;
use crate::algorithms::exact_sum::unbounded_sum;
use crate::algorithms::moments::extremes;
use crate::declare::prelude::*;
use crate::math::bits::power_of_two;
use crate::math::double::two_sum;
use crate::math::log1p;

operations! {
    /// Each weight divided by the sum of all.
    #[operation("probability.normalize@1", family = 5, opcode = 24, Stable, "O(n)")]
    #[invalid("a weight is negative, or none is positive")]
    #[cases("[1, 0, 3] => [0.25, 0, 0.75]", "[1e308, 1e308] => [0.5, 0.5]", "[0, 0] => invalid", "[2, -1] => invalid")]
    #[samples(w = Positive)]
    fn normalize(w: Vector[n](U)) -> Vector[n] {
        |team, out, _| {
            require(team.all(w, |w| w >= 0.0))?;
            let (total, shift) = unbounded_sum(team, w);
            require(total > 0.0)?;
            team.emit(out, w, move |w| w * power_of_two(-shift) / total)
        }
    }

    /// e^x_i divided by the sum of all these powers. Each element is within a few ulps of its own value.
    #[operation("probability.softmax@1", family = 5, opcode = 27, Stable, "O(n)")]
    #[invalid("n = 0")]
    #[cases("[0, 1] => ~[0.2689414213699951, 0.7310585786300049]", "[1e308, -1e308, 1e308] => [0.5, 0, 0.5]", "[] => invalid")]
    fn softmax(x: Vector[n]) -> Vector[n] {
        requires n >= 1;
        |team, out, _| {
            let (greatest, others) = relative_total(team, x);
            team.emit(out, x.costing(16), #[inline(always)] move |x| relative_power(x, greatest) / (1.0 + others))
        }
    }

    /// The logarithm of the sum of the powers e^x_i, none of which has to be in range.
    #[operation("probability.log-sum-exp@1", family = 5, opcode = 22, Stable, "O(n)")]
    #[invalid("n = 0")]
    #[cases("[1000, 1000] => ~1000.6931471805599", "[-100, 0] => ~3.720075976020836e-44", "[] => invalid")]
    fn log_sum_exp(x: Vector[n]) -> Scalar {
        requires n >= 1;
        |team, _, _| {
            let (greatest, others) = relative_total(team, x);
            Ok(greatest + log1p(others))
        }
    }
}

/// e^(x - greatest). The rounding of the difference, worth up to 512 ulps of the power, is made good.
#[inline(always)]
fn relative_power(x: f64, greatest: f64) -> f64 {
    let (high, low) = two_sum(x, -greatest);
    exp_of_sum(high, low)
}

/// The greatest element, and the sum of the relative powers of the other n - 1.
#[inline(never)]
fn relative_total(team: &impl Team, x: In) -> (f64, f64) {
    let greatest = extremes(team, x).1;
    let terms = x.map(
        #[inline(always)]
        move |x| {
            let power = relative_power(x, greatest);
            if x == greatest { (1.0, 0.0) } else { (0.0, power) }
        },
    );
    let (ties, lesser) = team.reduce(terms.costing(16), (0.0, 0.0), |a, b| (a.0 + b.0, a.1 + b.1));
    (greatest, (ties - 1.0) + lesser)
}
