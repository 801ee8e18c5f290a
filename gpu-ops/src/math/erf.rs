//! The error function.
//!
//! With |x| = a + h and a the nearest multiple of 1/64, tables give erf a and its slope G, and
//! erf x = erf a + G h (1 + the sum of q_n / (n + 1)!), where q_n = H_n(a) (-h)^n follows Hermite's
//! recurrence. The third stage sums a series of positive terms instead.

use super::bits::{ROUNDER, power_of_two};
use super::double::Double;
use super::estimate::{Estimate, ROUNDING};
use super::exp;
use super::tables::erf::{SLOPES, VALUES};
use super::tables::exp::TAYLOR;
use super::tables::wide::ERF_SLOPE;
use super::wide::Wide;
use crate::arch::{fma, unroll};

/// From here on the result rounds to 1.
const SATURATED: f64 = 6.0;
/// Below this, low parts could underflow, and the linear term is the whole result.
const TINY: f64 = power_of_two(-900);

/// erf a, G, a and h.
#[inline(always)]
fn reduce(x: f64) -> (Double, Double, f64, f64) {
    let shifted = x + ROUNDER / 64.0;
    let a = shifted - ROUNDER / 64.0;
    (VALUES.at(shifted.to_bits()), SLOPES.at(shifted.to_bits()), a, x - a)
}

#[inline(always)]
pub(super) fn first(x: f64) -> Estimate {
    let (value, slope, a, h) = reduce(x);
    let linear = -2.0 * a * h;
    let square = h * h;
    let mut previous = 1.0;
    let mut term = linear;
    let mut later = 0.0;
    unroll::<7>(
        #[inline(always)]
        |k| {
            (previous, term) = (term, fma(linear, term, -2.0 * (k + 1) as f64 * square * previous));
            later = fma(term, f64::from_bits(TAYLOR[k + 3][0]), later);
        },
    );
    let step = slope.high * h;
    let high = fma(slope.high, h, value.high);
    let rounding = fma(slope.high, h, value.high - high);
    let low = fma(step, fma(0.5, linear, later), rounding + fma(slope.low, h, value.low));
    // The term a h carries 6 roundings, the test's included. The later ones are below h^2 / 3 + a h / 30
    // and carry 15. By Cramer's bound on H_n, those left out are below 2^-75 of the result.
    let error = fma(step.abs() * fma(0.5, linear.abs(), square), 7.0 * ROUNDING, high * power_of_two(-75));
    Estimate { value: Double { high, low }, error }
}

pub(super) fn second(x: f64) -> Estimate {
    let (value, slope, a, h) = reduce(x);
    let h = Double::from(h);
    let linear = h * (-2.0 * a).into();
    let square = h * h;
    let mut previous = Double::from(0.0);
    let mut term = Double::from(1.0);
    let mut sum = Double::from(0.0);
    let mut weight = 0.0;
    for &coefficient in &TAYLOR[1..] {
        sum = sum + term * Double::from_bits(coefficient);
        (previous, term) = (term, linear * term + square * previous * weight.into());
        weight -= 2.0;
    }
    Estimate::within(value + slope * h * sum, power_of_two(-95))
}

/// erf x = 2 / sqrt(pi) * e^(-x^2) * the sum of x (2 x^2)^n / (1 * 3 * ... * (2 n + 1)).
pub(super) fn third(x: f64) -> Wide {
    // Enough for 2^-240 up to x = 6.
    let terms = 50 + 25 * (x as u32 + 1).min(6);
    let square = Wide::from(x) * x.into();
    let series =
        (1..terms).rev().fold(Wide::ONE, |sum, n| Wide::ONE + (sum * square.scaled(1)).divided(2 * n + 1));
    ERF_SLOPE * x.into() * exp::wide(-square) * series
}

/// The first stage, and whether it decides the result.
#[inline(always)]
pub fn fast(x: f64) -> (f64, bool) {
    let (value, decided) = first(if x.abs() > SATURATED { SATURATED } else { x.abs() }).round();
    (value.copysign(x), decided & ((x.abs() >= TINY) | (x == 0.0)))
}

/// The later stages, for any argument.
#[inline(never)]
pub fn slow(x: f64) -> f64 {
    match x.abs() {
        ..TINY => (ERF_SLOPE * x.into()).round().copysign(x),
        size @ ..SATURATED => second(size).round_or(|| third(size)).copysign(x),
        SATURATED.. => 1.0_f64.copysign(x),
        _ => f64::NAN,
    }
}
