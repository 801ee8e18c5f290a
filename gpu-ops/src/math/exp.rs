//! The exponential function, whose stages also serve `exp2`, `pow` and the hyperbolic functions.
//!
//! With k the integer nearest 128 x / ln 2, e^x = 2^(k div 128) * 2^((k mod 128) / 128) * e^r, where
//! |r| <= ln 2 / 256 < 2^-8.5. A table holds the middle factor T in double-double. The first two
//! stages leave out the first factor.

use super::bits::{FRACTION_BITS, ROUNDER, power_of_two, scale};
use super::double::{Double, two_product, two_sum};
use super::estimate::Estimate;
use super::table::polynomial;
use super::tables::exp::{INVERSE_STEP, POWERS, STEP, TAYLOR};
use super::tables::wide::LN_2;
use super::wide::Wide;
use crate::arch::fma;

/// Below this magnitude, e^x is a normal number.
pub(super) const NORMAL_LIMIT: f64 = 708.0;
/// Above this magnitude, e^x rounds to zero or to infinity.
pub(super) const RANGE_LIMIT: f64 = 746.0;

/// An argument as k steps of ln 2 / 128 and a rest.
#[derive(Clone, Copy)]
pub(super) struct Reduced {
    /// The bits of a number that ends in k.
    pub steps: u64,
    /// r, with a low part below 2^-42 that may exceed the high part.
    pub rest: Double,
}

impl Reduced {
    /// For |x| < 746. Passing -0 as the low part costs no instruction.
    #[inline(always)]
    pub fn new(x: Double) -> Self {
        let shifted = fma(x.high, f64::from_bits(INVERSE_STEP), ROUNDER);
        let k = shifted - ROUNDER;
        // The high part is exact: it is a multiple of 2^-61 unless k is zero.
        let high = fma(-k, f64::from_bits(STEP[0]), x.high);
        Self { steps: shifted.to_bits(), rest: Double { high, low: fma(-k, f64::from_bits(STEP[1]), x.low) } }
    }

    #[inline(always)]
    pub fn of(x: f64) -> Self {
        Self::new(Double { high: x, low: -0.0 })
    }

    /// As [`new`](Self::new), with a normalised rest that is within 2^-110.
    #[inline(always)]
    pub fn refined(x: Double) -> Self {
        let Self { steps, rest } = Self::of(x.high);
        let k = f64::from_bits(steps) - ROUNDER;
        let (high, error) = two_product(-k, f64::from_bits(STEP[1]));
        let correction = Double { high, low: fma(-k, f64::from_bits(STEP[2]), error) };
        Self { steps, rest: Double::from(two_sum(rest.high, x.low)) + correction }
    }

    /// T e^r.
    #[inline(always)]
    pub fn expand(self) -> Estimate {
        // Relative to T < 2, in units of 2^-71: rounding r costs 1.5, Taylor's remainder 0.5, dropping
        // T.low * tail 1, and the five roundings at the size of r^2 / 2, the test's included, 1 each.
        const ERROR: f64 = 2.0 * 8.0 * power_of_two(-71);
        let Double { high: r_high, low: r_low } = self.rest;
        let power = POWERS.at(self.steps);
        let r = r_high + r_low;
        let series = polynomial(r, [0.5, 1.0 / 6.0, 1.0 / 24.0, 1.0 / 120.0, 1.0 / 720.0]);
        let tail = fma(r * r, series, r_low);
        let high = fma(power.high, r_high, power.high);
        let rounding = fma(power.high, r_high, power.high - high);
        let low = fma(power.high, tail, rounding + fma(power.low, r_high, power.low));
        Estimate { value: Double { high, low }, error: ERROR }
    }
}

/// `value * 2^(k div 128)`, if that is a normal number: scaling then only adds to the exponent field.
#[inline(always)]
pub(super) fn scaled(value: f64, steps: u64) -> f64 {
    f64::from_bits(value.to_bits().wrapping_add(steps >> 7 << FRACTION_BITS))
}

/// An estimate times a power of two, which may lie outside the range of doubles.
#[derive(Clone, Copy)]
pub(super) struct Scaled {
    pub estimate: Estimate,
    pub exponent: i32,
}

impl Scaled {
    /// The rounded value if it is decided, and otherwise the third stage's.
    #[inline(always)]
    pub fn round_or(self, third: impl FnOnce() -> Wide) -> f64 {
        let Self { estimate: Estimate { value, error }, exponent } = self;
        // For a subnormal result, adding the least normal number makes the sum round at the right bit.
        let least_normal = if exponent <= -1022 { power_of_two(-1022 - exponent) } else { 0.0 };
        let bias = if value.high < least_normal { least_normal } else { 0.0 };
        match (value + bias.into()).round(error + bias * power_of_two(-102)) {
            (rounded, true) => scale(rounded - bias, exponent),
            _ => third().round(),
        }
    }
}

/// e^x within 2^-98 and the error of x, for |x| < 746.
#[inline(never)]
pub(super) fn refined(x: Estimate) -> Scaled {
    let Reduced { steps, rest } = Reduced::refined(x.value);
    let value = POWERS.at(steps) * rest.polynomial(&TAYLOR[..10]);
    Scaled { estimate: Estimate::within(value, power_of_two(-98) + x.error), exponent: steps as i32 >> 7 }
}

/// e^x for |x| < 2^11, with a relative error below 2^-230. e^0 is exact.
#[inline(never)]
pub(super) fn wide(x: Wide) -> Wide {
    const HALVINGS: i32 = 8;
    let k = (x.round() * core::f64::consts::LOG2_E + ROUNDER) - ROUNDER;
    // Below 2^-9.5, the first term left out of the series is under 2^-255.
    let r = (x - Wide::from(k) * LN_2).scaled(-HALVINGS);
    let mut value = (1..21).rev().fold(Wide::ONE, |value, degree| Wide::ONE + (value * r).divided(degree));
    for _ in 0..HALVINGS {
        value = value * value;
    }
    value.scaled(k as i32)
}

/// The power whose logarithm is x, which is NaN or beyond the range.
pub(super) fn out_of_range(x: f64) -> f64 {
    match x {
        ..0.0 => 0.0,
        0.0.. => f64::INFINITY,
        _ => f64::NAN,
    }
}

#[inline(always)]
pub(super) fn first(x: f64) -> Estimate {
    Reduced::of(x).expand()
}

pub(super) fn second(x: f64) -> Scaled {
    refined(Estimate { value: x.into(), error: 0.0 })
}

pub(super) fn third(x: f64) -> Wide {
    wide(x.into())
}

/// The first stage, and whether it decides the result.
#[inline(always)]
pub fn fast(x: f64) -> (f64, bool) {
    let (value, decided) = first(x).round();
    (scaled(value, Reduced::of(x).steps), decided & (x.abs() < NORMAL_LIMIT))
}

/// The later stages, for any argument.
#[inline(never)]
pub fn slow(x: f64) -> f64 {
    if x.abs() < RANGE_LIMIT { second(x).round_or(|| third(x)) } else { out_of_range(x) }
}

/// e^x - 1, within one unit in the last place but not correctly rounded. The incomplete beta's released
/// bits rest on it.
#[inline]
pub(crate) fn rough_expm1(x: f64) -> f64 {
    if x.abs() < power_of_two(-40) {
        return fma(0.5 * x, x, x).copysign(x);
    }
    if x.abs() < NORMAL_LIMIT {
        // Where the difference cancels, T is 1 and the error shrinks with r^2.
        let power = first(x).value.times_exactly(scaled(1.0, Reduced::of(x).steps));
        let (high, rounding) = two_sum(power.high, -1.0);
        return high + (rounding + power.low);
    }
    if x < 0.0 { -1.0 } else { slow(x) }
}
