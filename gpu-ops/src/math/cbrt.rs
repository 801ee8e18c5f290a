//! The cube root.
//!
//! With x = 8^q * m and m from 1 to 8, a polynomial and one cubic step give m^(-1/3) within 2^-47, and
//! one Newton step on an exact residual gives the root. That leaves at most two candidates, and
//! cubing their midpoint exactly chooses between them.

use super::bits::{FRACTION_BITS, FRACTION_MASK, power_of_two};
use super::double::{Double, two_product};
use super::estimate::Estimate;
use super::log::is_ordinary;
use super::table::polynomial;
use super::tables::fitted::INVERSE_CBRT;
use super::wide::Wide;
use crate::arch::fma;

/// For a positive normal x.
#[inline(always)]
pub(super) fn first(x: f64) -> Estimate {
    // The bias is a multiple of 3. The product divides any 11-bit number by 3, and vectorises.
    let field = x.to_bits() >> FRACTION_BITS;
    let thirds = (field * 21846) >> 16;
    let left = field - 3 * thirds;
    let with_exponent =
        |exponent: u64| f64::from_bits(x.to_bits() & FRACTION_MASK | (1023 + exponent) << FRACTION_BITS);
    let m = with_exponent(left);
    let factor = if left == 0 {
        1.0
    } else if left == 1 {
        0.793_700_526
    } else {
        0.629_960_525
    };
    let start = polynomial(with_exponent(0), INVERSE_CBRT) * factor;
    let defect = fma(-m * start, start * start, 1.0);
    let inverse = fma(start * defect, fma(defect, 2.0 / 9.0, 1.0 / 3.0), start);
    let root = m * (inverse * inverse);
    let (square, square_low) = two_product(root, root);
    let residual = fma(-square_low, root, fma(-square, root, m));
    // The root errs by e < 2^-46. Newton's step leaves e^2, and its inexact slope as much again.
    let value = Double { high: root, low: residual * (inverse * inverse * (1.0 / 3.0)) };
    Estimate::within(value.times_exactly(f64::from_bits((thirds + 682) << FRACTION_BITS)), power_of_two(-88))
}

/// The first stage, and whether it decides the result.
#[inline(always)]
pub fn fast(x: f64) -> (f64, bool) {
    let (value, decided) = first(x.abs()).round();
    (value.copysign(x), decided & is_ordinary(x.abs()))
}

/// The exact stage, for any argument.
#[inline(never)]
pub fn slow(x: f64) -> f64 {
    if x == 0.0 || !x.is_finite() {
        return if x.is_nan() { f64::NAN } else { x };
    }
    let lift = if x.abs() < f64::MIN_POSITIVE { 18 } else { 0 };
    let lifted = x.abs() * power_of_two(3 * lift);
    let Double { high, low } = first(lifted).value.normalized();
    let (below, above) = if low < 0.0 { (high.next_down(), high) } else { (high, high.next_up()) };
    let midpoint = (Wide::from(below) + above.into()).scaled(-1);
    let root = if (midpoint * midpoint * midpoint - lifted.into()).is_negative() { above } else { below };
    (root * power_of_two(-lift)).copysign(x)
}
