//! The moments of one series.
//!
//! Deviations are taken from a mean of twice the working precision, on a scale where the data is
//! near 1. So neither an offset nor the size of the data costs accuracy, and constant data gives 0.

use crate::algorithms::moments::{Centre, largest_of};
use crate::algorithms::norms::{Norm, norm};
use crate::algorithms::power_sums::{PowerSums, centre_of};
use crate::algorithms::unbounded::Unbounded;
use crate::arch::sqrt;
use crate::declare::prelude::*;
use crate::math::bits::{exponent, power_of_two, scale};
use crate::math::double::Double;

operations! {
    /// The mean of the squared deviations from the mean.
    #[operation("statistics.population-variance@1", family = 8, opcode = 16, Stable, "O(n)")]
    #[invalid("n = 0")]
    #[derivative("2 * statistics.population-covariance(x, dx)")]
    #[cases("[1, 2, 3, 6] => 3.5", "[0.1, 0.1, 0.1] => 0", "[1e154, -1e154, 1e154, -1e154] => ~1e308", "[] => invalid")]
    fn population_variance(x: Vector[n](U)) -> Scalar(U^2) {
        requires n >= 1;
        |team, _, _| Ok(variance(team, x, n))
    }

    /// The sum of the squared deviations from the mean, divided by n - 1.
    #[operation("statistics.sample-variance@1", family = 8, opcode = 22, Stable, "O(n)")]
    #[invalid("n < 2")]
    #[derivative("2 * statistics.sample-covariance(x, dx)")]
    #[cases("[1, 3, 5] => 4", "[1000000000000001, 1000000000000002] => 0.5", "[7] => invalid")]
    fn sample_variance(x: Vector[n](U)) -> Scalar(U^2) {
        requires n >= 2;
        |team, _, _| Ok(variance(team, x, n - 1))
    }

    /// The root of the population variance, even where that is out of range.
    #[operation("statistics.population-standard-deviation@1", family = 8, opcode = 15, Stable, "O(n)")]
    #[invalid("n = 0")]
    #[derivative("divide-or(statistics.population-covariance(x, dx), result, 0, 0)")]
    #[cases("[1, 1, 7, 7] => 3", "[1e-200, 3e-200] => ~1e-200", "[] => invalid")]
    fn population_standard_deviation(x: Vector[n](U)) -> Scalar(U) {
        requires n >= 1;
        |team, _, _| Ok(deviation(team, x, n))
    }

    /// The root of the sample variance, even where that is out of range.
    #[operation("statistics.sample-standard-deviation@1", family = 8, opcode = 21, Stable, "O(n)")]
    #[invalid("n < 2")]
    #[derivative("divide-or(statistics.sample-covariance(x, dx), result, 0, 0)")]
    #[cases("[1, 3, 5] => 2", "[-1e300, 0, 1e300] => ~1e300", "[7] => invalid")]
    fn sample_standard_deviation(x: Vector[n](U)) -> Scalar(U) {
        requires n >= 2;
        |team, _, _| Ok(deviation(team, x, n - 1))
    }

    /// The root of the mean of the squares.
    #[operation("statistics.root-mean-square@1", family = 8, opcode = 19, Stable, "O(n)")]
    #[invalid("n = 0")]
    #[derivative("vector.mean(divide-or(x, result, 0, 0) * dx)")]
    #[cases("[1, -7] => 5", "[1e300, 7e300] => ~5e300", "[] => invalid")]
    fn root_mean_square(x: Vector[n](U)) -> Scalar(U) {
        requires n >= 1;
        |team, _, _| Ok(norm(team, x, Norm::RootMeanSquare))
    }

    /// The third central moment over the cube of the population standard deviation.
    #[operation("statistics.population-skewness@1", family = 8, opcode = 14, Stable, "O(n)")]
    #[invalid("x is constant, which includes n < 2")]
    #[cases("[0, 0, 0, 0, 5] => ~1.5", "[0, 0, 0, 0, -5e-200] => ~-1.5", "[0.1, 0.1, 0.1] => invalid")]
    fn population_skewness(x: Vector[n](U)) -> Scalar {
        requires n >= 2;
        |team, _, _| {
            let sums = PowerSums::of(team, x);
            require(!sums.centre.constant)?;
            Ok(sums.cubes / (sums.squares * sqrt(sums.squares / n as f64)))
        }
    }

    /// The fourth central moment over the square of the second, less 3.
    #[operation("statistics.population-excess-kurtosis@1", family = 8, opcode = 13, Stable, "O(n)")]
    #[invalid("x is constant, which includes n < 2")]
    #[cases("[0, 0, 0, 0, 5] => ~0.25", "[1e300, -1e300] => ~-2", "[4, 4] => invalid")]
    fn population_excess_kurtosis(x: Vector[n](U)) -> Scalar {
        requires n >= 2;
        |team, _, _| {
            let sums = PowerSums::of(team, x);
            require(!sums.centre.constant)?;
            Ok(n as f64 * sums.fourths / (sums.squares * sums.squares) - 3.0)
        }
    }

    /// The mean of the k-th powers of the deviations from the mean. Order 0 gives 1, and order 1 gives 0.
    #[operation("statistics.central-moment@1", family = 8, opcode = 1, Stable, "O(n log k)")]
    #[invalid("n = 0, or k is not a whole number from 0 up")]
    #[cases("[0, 0, 3], 3 => 2", "[9, 11], 2000000000 => 1", "[5], 0 => 1", "[1, 2], 1.5 => invalid")]
    #[samples(k = Whole(0, 24))]
    fn central_moment(x: Vector[n], k: Count) -> Scalar {
        requires n >= 1;
        |team, _, _| Ok(if k == 1 { 0.0 } else { moment(team, x, centre_of(team, x), k as u32) })
    }

    /// The mean of the k-th powers. Order 0 gives 1.
    #[operation("statistics.raw-moment@1", family = 8, opcode = 18, Stable, "O(n log k)")]
    #[invalid("n = 0, or k is not a whole number from 0 up")]
    #[cases("[1, -2, 4], 3 => 19", "[2, 0], 1024 => 8.98846567431158e307", "[0], 0 => 1", "[1], -1 => invalid")]
    #[samples(k = Whole(0, 24))]
    fn raw_moment(x: Vector[n], k: Count) -> Scalar {
        requires n >= 1;
        |team, _, _| Ok(match k {
            1 => (Unbounded::total(team, x) / Unbounded::from(n as f64)).value(),
            _ => moment(team, x, zero_centre(team, x), k as u32),
        })
    }
}

/// Zero, as a centre on the scale of `x`.
#[inline(always)]
fn zero_centre(team: &impl Team, x: In) -> Centre {
    Centre::guess((0.0, largest_of(team, x)))
}

fn variance(team: &impl Team, x: In, divisor: usize) -> f64 {
    let sums = PowerSums::of(team, x);
    scale(sums.squares / divisor as f64, 2 * sums.centre.exponent)
}

fn deviation(team: &impl Team, x: In, divisor: usize) -> f64 {
    let sums = PowerSums::of(team, x);
    scale(sqrt(sums.squares / divisor as f64), sums.centre.exponent)
}

/// Below this order, the power of the largest scaled deviation is a normal number, a few ulps off.
const HIGH_ORDER: u32 = 16;

#[inline(never)]
fn moment(team: &impl Team, x: In, centre: Centre, order: u32) -> f64 {
    let total = if order < HIGH_ORDER {
        Unbounded::from(team.reduce(x.map(move |x| low_power(centre.deviation(x), order)), 0.0, |a, b| a + b))
    } else {
        let powers = x.map(move |x| high_power(centre.deviation(x), order));
        team.reduce(powers.costing(256), Unbounded::NOUGHT, |a, b| a + b)
    };
    let unit = Unbounded::scaled(1.0, i64::from(centre.exponent) * i64::from(order));
    (total / Unbounded::from(x.len() as f64) * unit).value()
}

#[inline(always)]
fn low_power(base: f64, order: u32) -> f64 {
    let factor = |bit: u32, power: f64| if order & bit == 0 { 1.0 } else { power };
    let square = base * base;
    let fourth = square * square;
    (factor(1, base) * factor(2, square)) * (factor(4, fourth) * factor(8, fourth * fourth))
}

/// Squares and multiplies in double-double, which leaves one rounding for any order.
#[inline(never)]
fn high_power(base: f64, order: u32) -> Unbounded {
    if base == 0.0 {
        return Unbounded::NOUGHT;
    }
    let base = Unbounded::from(base);
    let mut power = Double::from(1.0);
    let mut shift = 0;
    for bit in (0..u32::BITS - order.leading_zeros()).rev() {
        power = power * power;
        if order >> bit & 1 == 1 {
            power = power * Double::from(base.fraction);
        }
        let excess = exponent(power.high);
        let factor = power_of_two(-excess);
        (power, shift) = ((power.high * factor, power.low * factor).into(), 2 * shift + i64::from(excess));
    }
    Unbounded::scaled(power.high, shift + base.exponent * i64::from(order))
}
