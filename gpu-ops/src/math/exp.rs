//! The exponential function.
//!
//! With k the integer nearest 128 x / ln 2, e^x = 2^(k div 128) * 2^((k mod 128) / 128) * e^r, where
//! |r| <= ln 2 / 256 < 2^-8.5. A table holds the middle factor T in double-double.

use super::bits::{FRACTION_BITS, power_of_two, scale};
use super::double::{Double, two_product};
use super::tables::exp::{INVERSE_STEP, POWERS, STEP, TAYLOR};
use super::tables::wide::LN_2;
use super::wide::Wide;
use crate::arch::fma;

/// Adding this leaves the nearest integer in the low bits of the sum.
const ROUNDER: f64 = 1.5 * power_of_two(52);

/// e^x, correctly rounded.
///
/// The first stage errs by less than 2^-67 relative, and decides all but one argument in 2^13. The
/// second errs by less than 2^-98, the third by less than 2^-230. These bounds come from the error
/// analysis in the source, and are tested but not machine-checked. That the third stage always
/// suffices rests on published searches for the hardest cases, which need under 160 bits.
#[inline(always)]
pub fn exp(x: f64) -> f64 {
    match fast(x) {
        (value, true) => value,
        _ => slow(x),
    }
}

/// k as a double, the bits of a number that ends in k, and `x - k * STEP[0]`, which is exact.
#[inline(always)]
fn reduce(x: f64) -> (f64, u64, f64) {
    let shifted = fma(x, f64::from_bits(INVERSE_STEP), ROUNDER);
    let k = shifted - ROUNDER;
    (k, shifted.to_bits(), fma(-k, f64::from_bits(STEP[0]), x))
}

/// The first stage, and whether it decides the result.
#[inline(always)]
pub fn fast(x: f64) -> (f64, bool) {
    // Relative to T < 2, in units of 2^-71: rounding r costs 1.5, Taylor's remainder 0.5, dropping
    // T.low * tail 1, and the six roundings at the size of r^2 / 2, the test's included, 1 each.
    const ERROR: f64 = 2.0 * 9.0 * power_of_two(-71);
    let coefficient = |degree: usize| f64::from_bits(TAYLOR[degree][0]);
    let (k, bits, r_high) = reduce(x);
    let r_low = -k * f64::from_bits(STEP[1]);
    let r = r_high + r_low;
    let series =
        fma(fma(fma(fma(coefficient(6), r, coefficient(5)), r, coefficient(4)), r, coefficient(3)), r, 0.5);
    let tail = fma(r * r, series, r_low);
    let power = Double::from_bits(POWERS[bits as usize % POWERS.len()]);
    let high = fma(power.high, r_high, power.high);
    let rounding = fma(power.high, r_high, power.high - high);
    let low = fma(power.high, tail, rounding + fma(power.low, r_high, power.low));
    let (value, decided) = Double { high, low }.round(ERROR);
    // Below 708 the result is normal, so scaling only adds to the exponent field.
    (f64::from_bits(value.to_bits().wrapping_add(bits >> 7 << FRACTION_BITS)), decided & (x.abs() < 708.0))
}

/// The later stages, for any argument.
#[inline(never)]
pub fn slow(x: f64) -> f64 {
    if x.is_nan() {
        return f64::NAN;
    }
    if x.abs() > 746.0 {
        return if x > 0.0 { f64::INFINITY } else { 0.0 };
    }
    let (k, bits, r_high) = reduce(x);
    let (middle, error) = two_product(-k, f64::from_bits(STEP[1]));
    let r = Double::from(r_high) + Double { high: middle, low: fma(-k, f64::from_bits(STEP[2]), error) };
    let value = Double::from_bits(POWERS[bits as usize % POWERS.len()]) * r.polynomial(&TAYLOR);
    let exponent = k as i32 >> 7;
    // For a subnormal result, adding the least normal number makes the sum round at the right bit.
    let least_normal = if exponent <= -1022 { power_of_two(-1022 - exponent) } else { 0.0 };
    let bias = if value.high < least_normal { least_normal } else { 0.0 };
    let biased = value + Double::from(bias);
    match biased.round(biased.high * power_of_two(-98)) {
        (rounded, true) => scale(rounded - bias, exponent),
        _ => wide(Wide::from(x)).round(),
    }
}

/// e^x for |x| < 2^11, with a relative error below 2^-230.
pub(super) fn wide(x: Wide) -> Wide {
    const HALVINGS: i32 = 8;
    let k = (x.round() * core::f64::consts::LOG2_E + ROUNDER) - ROUNDER;
    // Below 2^-9.5, the first term left out of the series is under 2^-255.
    let r = (x - Wide::from(k) * LN_2).scaled(-HALVINGS);
    let one = Wide::from(1.0);
    let mut value = (1..=20).rev().fold(one, |value, degree| one + (value * r).divided(degree));
    for _ in 0..HALVINGS {
        value = value * value;
    }
    value.scaled(k as i32)
}
