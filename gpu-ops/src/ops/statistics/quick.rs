//! Logarithms and exponentials for the terms of long sums: within an ulp, with no branch and no table.
//!
//! **Their arithmetic decides released bits.** That is why they borrow no stage from the correctly
//! rounded functions, whose stages are free to change.

use core::f64::consts::{FRAC_1_SQRT_2, LOG2_E};

use super::tables;
use crate::arch::{fma, unroll};
use crate::math::bits::{FRACTION_BITS, ROUNDER, power_of_two, signed_top_field};

const LN_2: f64 = f64::from_bits(tables::LN_2[0]);
const LN_2_LOW: f64 = f64::from_bits(tables::LN_2[1]);

/// ln x for a positive x. Zero gives a finite number, so that `0 * ln(0)` is zero.
#[inline(always)]
pub fn ln(x: f64) -> f64 {
    let (factor, lift) = if x < f64::MIN_POSITIVE { (power_of_two(64), 64.0) } else { (1.0, 0.0) };
    // x = 2^e (1 + f), with 1 + f between the roots of 1/2 and of 2.
    let bits = (x * factor).to_bits();
    let shifted = bits.wrapping_sub(FRAC_1_SQRT_2.to_bits());
    let e = signed_top_field(shifted) - lift;
    let f = f64::from_bits(bits.wrapping_sub(shifted >> FRACTION_BITS << FRACTION_BITS)) - 1.0;
    // ln(1 + f) = 2 atanh(s), and 2 s = f - s f keeps the rounding of s out of the leading term.
    let s = f / (2.0 + f);
    let square = s * s;
    let mut series = 0.0;
    unroll::<10>(
        #[inline(always)]
        |k| series = fma(series, square, 2.0 / (21 - 2 * k) as f64),
    );
    fma(e, LN_2, f + fma(s, fma(series, square, -f), e * LN_2_LOW))
}

/// ln(a / b) for a and b in (0, 2). It is finite if either is zero.
#[inline(always)]
pub fn ln_ratio(a: f64, b: f64) -> f64 {
    let (b, shift) = if b < power_of_two(-1000) && a > power_of_two(-80) {
        (b * power_of_two(128), 128.0 * LN_2)
    } else {
        (b, 0.0)
    };
    let ratio = a / b;
    // Near 1, the rounding of the ratio would be all that is left.
    let correction = if a > power_of_two(-900) { fma(-ratio, b, a) / a } else { 0.0 };
    if b > 0.0 { ln(ratio) + (correction + shift) } else { 0.0 }
}

/// (e^r - 1) / r for |r| < 0.35, where the rest of the series is below 2^-56.
#[inline(always)]
pub fn relative_growth(r: f64) -> f64 {
    let mut factorial = 6_227_020_800.0;
    let mut series = 0.0;
    unroll::<13>(
        #[inline(always)]
        |k| (series, factorial) = (fma(series, r, 1.0 / factorial), factorial / (13 - k) as f64),
    );
    series
}

/// e^x, with gradual underflow and overflow to infinity.
#[inline(always)]
pub fn exp(x: f64) -> f64 {
    let x = x.clamp(-750.0, 750.0);
    let shifted = fma(x, LOG2_E, ROUNDER);
    let k = shifted - ROUNDER;
    let r = fma(-k, LN_2_LOW, fma(-k, LN_2, x));
    // The low bits of the sum hold k. Each half of it makes a normal power of two.
    let (whole, half) = (shifted.to_bits(), shifted.to_bits() >> 1);
    let power = |k: u64| f64::from_bits(k.wrapping_add(1023) << FRACTION_BITS);
    fma(r, relative_growth(r), 1.0) * power(half) * power(whole - half)
}

/// e^(high + low), where `low` is the rounding error of `high`.
#[inline(always)]
pub fn exp_of_sum(high: f64, low: f64) -> f64 {
    let value = exp(high);
    if high > -750.0 { fma(value, low, value) } else { 0.0 }
}
