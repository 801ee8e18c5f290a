//! e^x - 1.
//!
//! x is reduced as for `exp`, and the result is (T - 1) + T (e^r - 1). Where T is 1 the first term vanishes,
//! and elsewhere the result is above 2^-8.6 of T, which bounds what cancels.

use super::bits::power_of_two;
use super::double::{Double, ordered_two_sum, two_product, two_sum};
use super::estimate::Estimate;
use super::exp::{self, NORMAL_LIMIT, Reduced};
use super::table::polynomial;
use super::tables::exp::{POWERS, TAYLOR};
use super::wide::Wide;
use crate::arch::fma;

/// Below this, the result rounds to -1.
const SATURATED: f64 = -40.0;
/// Below this magnitude, it rounds to x.
const TINY: f64 = power_of_two(-54);

/// T, with its power of two.
#[inline(always)]
fn power(steps: u64) -> Double {
    POWERS.at(steps).times_exactly(exp::scaled(1.0, steps))
}

/// The result within 2^-68, for |x| < 708.
#[inline(always)]
fn expand(x: f64) -> Double {
    // The cubic term is below 2^-19.6 of r, and T r hardly exceeds the result. A dozen roundings at that
    // size cost 2^-69 of it, and the terms left out 2^-70.
    let Reduced { steps, rest: Double { high: r, low: r_low } } = Reduced::of(x);
    let (half_square, square_error) = two_product(r, 0.5 * r);
    let series = polynomial(r, [1.0 / 3.0, 1.0 / 12.0, 1.0 / 60.0, 1.0 / 360.0, 1.0 / 2520.0]);
    let (growth, rounding) = ordered_two_sum(r, half_square);
    let tail = fma(r * half_square, series, rounding + square_error + fma(r_low, growth, r_low));

    let power = power(steps);
    let whole = Double::from(two_sum(power.high, -1.0));
    let (product, product_error) = two_product(power.high, growth);
    let (high, rounding) = ordered_two_sum(whole.high, product);
    let small_terms = rounding + product_error + fma(power.low, growth, power.low) + whole.low;
    Double { high, low: fma(power.high, tail, small_terms) }
}

#[inline(always)]
pub(super) fn first(x: f64) -> Estimate {
    Estimate::within(expand(x), power_of_two(-67))
}

pub(super) fn second(x: f64) -> Estimate {
    let Reduced { steps, rest } = Reduced::refined(x.into());
    let growth = rest * rest.polynomial(&TAYLOR[1..]);
    Estimate::within(power(steps) - 1.0.into() + power(steps) * growth, power_of_two(-91))
}

pub(super) fn third(x: f64) -> Wide {
    if x.abs() >= power_of_two(-30) {
        return exp::third(x) - Wide::ONE;
    }
    let x = Wide::from(x);
    x * (2..10).rev().fold(Wide::ONE, |sum, degree| Wide::ONE + (sum * x).divided(degree))
}

/// The first stage, and whether it decides the result.
#[inline(always)]
pub fn fast(x: f64) -> (f64, bool) {
    let (value, decided) = first(if x < SATURATED { SATURATED } else { x }).round();
    (value.copysign(x), decided & (x < NORMAL_LIMIT))
}

/// The later stages, for any argument.
#[inline(never)]
pub fn slow(x: f64) -> f64 {
    match x {
        _ if x.abs() < TINY => x,
        ..SATURATED => -1.0,
        SATURATED..NORMAL_LIMIT => second(x).round_or(|| third(x)),
        // The 1 is far below what the last stage of `exp` resolves.
        _ => exp::slow(x),
    }
}
