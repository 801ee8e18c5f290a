//! 2^x. The nearest multiple of 1/128 comes off exactly, and the rest times ln 2 goes to `exp`.

use super::bits::{ROUNDER, power_of_two};
use super::double::{Double, two_product};
use super::estimate::Estimate;
use super::exp::{self, Reduced, Scaled};
use super::tables::{self, exp::LN_2};
use super::wide::Wide;
use crate::arch::fma;

#[inline(always)]
fn reduce(x: f64) -> Reduced {
    let shifted = x + ROUNDER / 128.0;
    let ln_2 = Double::from_bits(LN_2);
    let fraction = x - (shifted - ROUNDER / 128.0);
    let (high, rounding) = two_product(fraction, ln_2.high);
    Reduced { steps: shifted.to_bits(), rest: Double { high, low: fma(fraction, ln_2.low, rounding) } }
}

#[inline(always)]
pub(super) fn first(x: f64) -> Estimate {
    reduce(x).expand()
}

pub(super) fn second(x: f64) -> Scaled {
    exp::refined(Estimate::within(Double::from(x) * Double::from_bits(LN_2), power_of_two(-102)))
}

/// Exact for an integer.
pub(super) fn third(x: f64) -> Wide {
    let whole = x as i32;
    exp::wide(Wide::from(x - f64::from(whole)) * tables::wide::LN_2).scaled(whole)
}

/// The first stage, and whether it decides the result.
#[inline(always)]
pub fn fast(x: f64) -> (f64, bool) {
    let (value, decided) = first(x).round();
    (exp::scaled(value, reduce(x).steps), decided & (x.abs() < 1022.0))
}

/// The later stages, for any argument.
#[inline(never)]
pub fn slow(x: f64) -> f64 {
    if x.abs() < 1075.0 { second(x).round_or(|| third(x)) } else { exp::out_of_range(x) }
}
