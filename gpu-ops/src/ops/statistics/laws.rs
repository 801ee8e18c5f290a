//! The normal and Poisson laws, within a few ulps all the way down their tails.
//!
//! Every tail is e^-D times a factor that varies slowly. An error in D is a relative error in the
//! result, so D is formed in double-double: t^2 / 2 for the normal law, and the deviance
//! k ln(k / rate) + rate - k for Poisson's (Loader, 2000).

use core::f64::consts::{SQRT_2, TAU};

use super::quick::{exp, exp_of_sum};
use super::tables::{ATANH, LN_2, STIRLING_ERRORS, STIRLING_SERIES, TAIL, TAIL_END, TAIL_PIVOT, TEMME};
use crate::algorithms::unbounded::Unbounded;
use crate::arch::{fma, sqrt, unroll};
use crate::declare::kinds::{long_whole, whole};
use crate::declare::prelude::*;
use crate::math::bits::power_of_two;
use crate::math::double::{Double, two_product, two_sum};

operations! {
    /// The chance that a standard normal variable is at most x. The lower tail keeps its relative
    /// accuracy until it underflows.
    #[operation("probability.normal-cdf@1", family = 5, opcode = 23, Stable, "O(1)")]
    #[derivative("0.3989422804014327 * exp(-0.5 * square(clamp(x, -40, 40))) * dx")]
    #[cases("1 => ~0.8413447460685429", "0 => 0.5", "-37 => ~5.725571222524577e-300", "-1e300 => 0")]
    #[samples(x = Between(-40.0, 10.0))]
    fn normal_cdf(x: Scalar) -> Scalar { each normal(x) }

    /// The chance of exactly k events where `rate` are expected.
    #[operation("probability.poisson-pmf@1", family = 5, opcode = 26, Stable, "O(1)")]
    #[invalid("rate < 0, or k is not a whole number from 0 up")]
    #[derivative("(where(k > 0, self(rate, relu(k - 1)), 0) - result) * drate")]
    #[cases("2, 2 => ~0.2706705664732254", "1e9, 1e9 => ~1.2615662609049494e-5", "0, 0 => 1", "1, 0.5 => invalid")]
    #[samples(rate = Between(0.0, 300.0), k = Whole(0, 300))]
    fn poisson_pmf(rate: Scalar, k: Scalar) -> Scalar {
        each poisson(poisson_mass, rate, k)
    }

    /// The chance of exactly k events where `rate` are expected.
    #[operation("probability.poisson-pmf@2", family = 5, opcode = 1026, Stable, "O(1)")]
    #[invalid("rate < 0, or k is not a whole number from 0 to 2^53")]
    #[derivative("(where(k > 0, self(rate, relu(k - 1)), 0) - result) * drate")]
    #[cases(
        "2, 2 => ~0.2706705664732254",
        "1e15, 1000000100000000 => ~8.500367594229786e-11",
        "0, 0 => 1",
        "1, 0.5 => invalid",
        "1e16, 1e16 => invalid",
    )]
    #[samples(rate = Between(0.0, 300.0), k = Whole(0, 300))]
    fn poisson_pmf_2(rate: Scalar, k: Scalar) -> Scalar {
        each long_poisson(poisson_mass, rate, k)
    }

    /// The chance of at most k events where `rate` are expected. The lower tail keeps its relative
    /// accuracy until it underflows.
    #[operation("probability.poisson-cdf@1", family = 5, opcode = 25, Stable, "O(1)")]
    #[invalid("rate < 0, or k is not a whole number from 0 up")]
    #[derivative("-(poisson-pmf(rate, k) * drate)")]
    #[cases("2, 2 => ~0.6766764161830635", "1e9, 1e9 => ~0.5000084104417389", "0, 3 => 1", "-1, 3 => invalid")]
    #[samples(rate = Between(0.0, 300.0), k = Whole(0, 300))]
    fn poisson_cdf(rate: Scalar, k: Scalar) -> Scalar {
        each poisson(poisson_total, rate, k)
    }

    /// The chance of at most k events where `rate` are expected. The lower tail keeps its relative
    /// accuracy until it underflows.
    #[operation("probability.poisson-cdf@2", family = 5, opcode = 1025, Stable, "O(1)")]
    #[invalid("rate < 0, or k is not a whole number from 0 to 2^53")]
    #[derivative("-(poisson-pmf@2(rate, k) * drate)")]
    #[cases(
        "2, 2 => ~0.6766764161830635",
        "9007199254740992, 9007199254740992 => ~0.50000000280236",
        "0, 3e9 => 1",
        "-1, 3 => invalid",
    )]
    #[samples(rate = Between(0.0, 300.0), k = Whole(0, 300))]
    fn poisson_cdf_2(rate: Scalar, k: Scalar) -> Scalar {
        each long_poisson(long_poisson_total, rate, k)
    }

    /// `probability.normal-cdf` of each element.
    #[operation("vector.normal-cdf@1", family = 14, opcode = 23, Stable, "O(n)")]
    #[cases("[1, 0, -2.5] => ~[0.8413447460685429, 0.5, 0.006209665325776135]", "[] => []")]
    #[samples(x = Between(-40.0, 10.0))]
    fn normal_cdf_vector(x: Vector[n]) -> Vector[n] { each as normal_cdf }

    /// `probability.poisson-pmf` of each rate_i and k_i.
    #[operation("vector.poisson-pmf@1", family = 14, opcode = 26, Stable, "O(n)")]
    #[invalid("some rate_i < 0, or some k_i is not a whole number from 0 up")]
    #[cases("[2, 7.5], [2, 4] => ~[0.2706705664732254, 0.07291639645503666]", "[1], [0.5] => invalid")]
    #[samples(rate = Between(0.0, 300.0), k = Whole(0, 300))]
    fn poisson_pmf_vector(rate: Vector[n], k: Vector[n]) -> Vector[n] { each as poisson_pmf }

    /// `probability.poisson-pmf` of each rate_i and k_i.
    #[operation("vector.poisson-pmf@2", family = 14, opcode = 1026, Stable, "O(n)")]
    #[invalid("some rate_i < 0, or some k_i is not a whole number from 0 to 2^53")]
    #[cases(
        "[2, 7.5], [2, 4] => ~[0.2706705664732254, 0.07291639645503666]",
        "[1e12], [1e12] => ~[3.9894228040139945e-07]",
        "[1], [0.5] => invalid",
    )]
    #[samples(rate = Between(0.0, 300.0), k = Whole(0, 300))]
    fn poisson_pmf_vector_2(rate: Vector[n], k: Vector[n]) -> Vector[n] { each as poisson_pmf_2 }

    /// `probability.poisson-cdf` of each rate_i and k_i.
    #[operation("vector.poisson-cdf@1", family = 14, opcode = 25, Stable, "O(n)")]
    #[invalid("some rate_i < 0, or some k_i is not a whole number from 0 up")]
    #[cases("[2, 7.5], [2, 4] => ~[0.6766764161830635, 0.1320618562877206]", "[-1], [3] => invalid")]
    #[samples(rate = Between(0.0, 300.0), k = Whole(0, 300))]
    fn poisson_cdf_vector(rate: Vector[n], k: Vector[n]) -> Vector[n] { each as poisson_cdf }

    /// `probability.poisson-cdf` of each rate_i and k_i.
    #[operation("vector.poisson-cdf@2", family = 14, opcode = 1025, Stable, "O(n)")]
    #[invalid("some rate_i < 0, or some k_i is not a whole number from 0 to 2^53")]
    #[cases(
        "[2, 7.5], [2, 4] => ~[0.6766764161830635, 0.1320618562877206]",
        "[1e12], [1e12] => ~[0.5000002659615203]",
        "[-1], [3] => invalid",
    )]
    #[samples(rate = Between(0.0, 300.0), k = Whole(0, 300))]
    fn poisson_cdf_vector_2(rate: Vector[n], k: Vector[n]) -> Vector[n] { each as poisson_cdf_2 }
}

/// e^(-t^2 / 2) over the normal tail beyond t, for t from 0 to the end of the table.
#[inline(always)]
fn tail_divisor(t: f64) -> f64 {
    let pivot = f64::from_bits(TAIL_PIVOT);
    let u = (t - pivot) / (t + pivot);
    // The even and the odd powers make two chains that run side by side.
    let square = u * u;
    let mut even = 0.0;
    let mut odd = 0.0;
    unroll::<{ TAIL.len() / 2 }>(
        #[inline(always)]
        |k| {
            even = fma(even, square, f64::from_bits(TAIL[TAIL.len() - 2 - 2 * k]));
            odd = fma(odd, square, f64::from_bits(TAIL[TAIL.len() - 1 - 2 * k]));
        },
    );
    fma(t, fma(odd, u, even), 2.0)
}

#[inline(always)]
fn normal(x: f64) -> f64 {
    let t = if x.abs() > f64::from_bits(TAIL_END) { f64::from_bits(TAIL_END) } else { x.abs() };
    let (high, low) = two_product(-0.5 * t, t);
    let tail = exp_of_sum(high, low) / tail_divisor(t);
    if x > 0.0 { 1.0 - tail } else { tail }
}

/// `chance` within the law's domain.
#[inline(always)]
fn poisson(chance: impl Fn(f64, f64) -> f64, rate: f64, k: f64) -> f64 {
    if rate >= 0.0 && k >= 0.0 && whole(k).is_some() { chance(rate, k) } else { f64::NAN }
}

/// As [`poisson`], for counts up to [`LARGEST_COUNT`].
#[inline(always)]
fn long_poisson(chance: impl Fn(f64, f64) -> f64, rate: f64, k: f64) -> f64 {
    if rate >= 0.0 && k >= 0.0 && long_whole(k).is_some() { chance(rate, k) } else { f64::NAN }
}

const LARGEST_COUNT: f64 = power_of_two(53);
/// From this rate on, every count in range has a chance that underflows.
const HOPELESS_RATE: f64 = 2.0 * LARGEST_COUNT;

#[inline(always)]
fn polynomial(coefficients: &[u64], x: f64) -> f64 {
    coefficients.iter().rev().fold(0.0, |value, &coefficient| value * x + f64::from_bits(coefficient))
}

/// k ln(k / rate) + rate - k, for positive arguments.
#[inline(never)]
fn deviance(rate: f64, k: f64) -> Double {
    let (top, bottom) = (Unbounded::from(k), Unbounded::from(rate));
    let extra = i32::from(top.fraction > SQRT_2 * bottom.fraction)
        - i32::from(SQRT_2 * top.fraction < bottom.fraction);
    let near = bottom.fraction * power_of_two(extra);
    let doublings = top.exponent - bottom.exponent + i64::from(extra);
    // ln(a / b) is 2 atanh((a - b) / (a + b)); the difference is exact, and the quotient below 0.172.
    let v = Double::from(top.fraction - near).over(two_sum(top.fraction, near).into());
    let logarithm = Double::from(doublings as f64) * Double::from_bits(LN_2) + v * (v * v).polynomial(&ATANH);
    Double::from(k) * logarithm + two_sum(rate, -k).into()
}

#[inline(never)]
fn poisson_mass(rate: f64, k: f64) -> f64 {
    if k == 0.0 {
        return exp(-rate);
    }
    if rate == 0.0 || rate >= HOPELESS_RATE {
        return 0.0;
    }
    let stirling_error = match STIRLING_ERRORS.get((k as usize).wrapping_sub(1)) {
        Some(&error) => f64::from_bits(error),
        None => polynomial(&STIRLING_SERIES, 1.0 / (k * k)) / k,
    };
    let exponent = deviance(rate, k) + stirling_error.into();
    exp_of_sum(-exponent.high, -exponent.low) / sqrt(TAU * k)
}

/// Sums the smaller tail outwards where its terms soon fall off, and else uses Temme's expansion.
#[inline(never)]
fn poisson_total(rate: f64, k: f64) -> f64 {
    // Outside the expansion's region, at most 110 terms reach 2^-56 of the sum.
    const TERMS: usize = 128;
    let shape = k + 1.0;
    if shape >= 100.0 && rate > 0.6 * shape && rate < 1.55 * shape {
        return uniform_expansion(rate, shape);
    }
    let lower = rate >= shape;
    let first = if lower { k } else { shape };
    let mut count = first;
    let mut term = 1.0;
    let mut rest = Double::from(0.0);
    for _ in 0..TERMS {
        (term, count) = if lower {
            (term * count / rate, count - 1.0)
        } else {
            (term * rate / (count + 1.0), count + 1.0)
        };
        rest = rest + term.into();
        if term < power_of_two(-56) {
            break;
        }
    }
    let tail = poisson_mass(rate, first) * (1.0 + rest.high);
    if lower { tail } else { 1.0 - tail }
}

/// The successor of the largest count is no double, so that count's own chance is added apart.
#[inline(always)]
fn long_poisson_total(rate: f64, k: f64) -> f64 {
    if k < LARGEST_COUNT {
        poisson_total(rate, k)
    } else {
        poisson_total(rate, k - 1.0) + poisson_mass(rate, k)
    }
}

/// The upper incomplete gamma ratio (DLMF 8.12), for a shape from 100 up and |eta| < 1/2.
#[inline(always)]
fn uniform_expansion(rate: f64, shape: f64) -> f64 {
    let exponent = deviance(rate, shape);
    let t = sqrt(2.0 * exponent.high.abs());
    let sign = if rate >= shape { 1.0 } else { -1.0 };
    let eta = sign * t / sqrt(shape);
    let series = TEMME.iter().rev().fold(0.0, |sum, row| sum / shape + polynomial(row, eta));
    let factor = 1.0 / tail_divisor(t) + sign * series / sqrt(TAU * shape);
    let tail =
        if t < f64::from_bits(TAIL_END) { exp_of_sum(-exponent.high, -exponent.low) * factor } else { 0.0 };
    if rate >= shape { tail } else { 1.0 - tail }
}
