//! x^y as e^(y ln |x|), with a logarithm long enough for the product to lose 10 bits.
//!
//! A result that is a double is far from every midpoint, so the ordinary test decides it. A result
//! that is a midpoint fails every test; the third stage finds it in integers.

use super::bits::{ROUNDER, power_of_two, significand_and_exponent};
use super::double::{Double, two_product};
use super::estimate::Estimate;
use super::exp::{self, Scaled};
use super::log;
use super::wide::Wide;
use crate::arch::{fma, sqrt, trunc};

/// y ln x.
#[inline(always)]
fn logarithm(x: f64, y: f64) -> Double {
    let ln_x = log::Reduced::new(x).expand_further();
    let (high, rounding) = two_product(y, ln_x.high);
    Double { high, low: fma(y, ln_x.low, rounding) }
}

#[inline(always)]
fn exponential(t: Double) -> Estimate {
    let Estimate { value, error } = exp::Reduced::new(t).expand();
    // The value is below 2.
    Estimate { value, error: fma(t.high.abs(), 2.0 * log::FURTHER_ERROR, error) }
}

#[cfg(test)]
pub(super) fn first(x: f64, y: f64) -> Estimate {
    exponential(logarithm(x, y))
}

fn refined(ln_x: Estimate, y: f64) -> Scaled {
    exp::refined(Estimate::within(ln_x.value * y.into(), power_of_two(-102)).widened(ln_x.error * y.abs()))
}

#[cfg(test)]
pub(super) fn second(x: f64, y: f64) -> Scaled {
    refined(log::second(x), y)
}

/// x^y if it is an integer below 2^64 times a power of two, for a positive x and a result in range.
fn exact(x: f64, mut y: f64) -> Option<Wide> {
    let (significand, exponent) = significand_and_exponent(x);
    let zeros = significand.trailing_zeros() % 64;
    let mut odd = significand >> zeros;
    let mut exponent = exponent + zeros as i32;
    // Each bit of y after the point is a square root, which must be exact. Only 1 has more than 10.
    for _ in 0..10 {
        if trunc(y) != y {
            let root = sqrt(odd as f64) as u64;
            if root * root != odd || exponent % 2 != 0 {
                return None;
            }
            (odd, exponent, y) = (root, exponent / 2, 2.0 * y);
        }
    }
    // 3^41 is above 2^64.
    if trunc(y) != y || odd > 1 && !(0.0..=40.0).contains(&y) {
        return None;
    }
    let factors = if odd > 1 { y as u32 } else { 0 };
    let power = (0..factors).try_fold(1_u64, |power, _| power.checked_mul(odd))?;
    Some(Wide::from_limbs((f64::from(exponent) * y) as i32 + 64, [0, 0, 0, power]))
}

/// Exact wherever the result could be a midpoint, of doubles or of floats.
#[inline(never)]
pub(super) fn third(x: f64, y: f64) -> Wide {
    exact(x, y).unwrap_or_else(|| exp::wide(log::third(x) * y.into()))
}

/// The sign bit of x^y, and whether that is a real number. A negative x needs |y| < 2^51.
#[inline(always)]
pub(super) fn sign(x: f64, y: f64) -> (u64, bool) {
    let shifted = y + ROUNDER;
    let whole = (shifted - ROUNDER == y) & (y.abs() < power_of_two(51));
    (x.to_bits() & shifted.to_bits() << 63, whole | (x > 0.0))
}

/// The first stage, and whether it decides the result.
#[inline(always)]
pub fn fast(x: f64, y: f64) -> (f64, bool) {
    let t = logarithm(x.abs(), y);
    let (sign, real) = sign(x, y);
    let (value, decided) = exponential(t).round();
    let magnitude = exp::scaled(value, exp::Reduced::new(t).steps);
    let ordinary = log::is_ordinary(x.abs()) & (t.high.abs() < exp::NORMAL_LIMIT);
    (f64::from_bits(magnitude.to_bits() | sign), decided & real & ordinary)
}

/// The later stages, for any arguments.
#[inline(never)]
pub fn slow(x: f64, y: f64) -> f64 {
    let base = x.abs();
    let whole = trunc(y) == y;
    if y == 0.0 || x == 1.0 {
        return 1.0;
    }
    if x.is_nan() || y.is_nan() || x < 0.0 && x.is_finite() && !whole {
        return f64::NAN;
    }
    let magnitude = if base == 1.0 {
        1.0
    } else if let Some(ln_x) = log::special(base) {
        exp::out_of_range(ln_x * y)
    } else {
        let ln_x = log::second(base);
        match ln_x.value.high * y {
            t if t.abs() < exp::RANGE_LIMIT => refined(ln_x, y).round_or(|| third(base, y)),
            t => exp::out_of_range(t),
        }
    };
    let odd = whole && trunc(0.5 * y) != 0.5 * y;
    if odd { magnitude.copysign(x) } else { magnitude }
}
