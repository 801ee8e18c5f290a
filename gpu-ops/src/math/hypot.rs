//! The length of the point (x, y).
//!
//! Both are scaled so that the greater lies between 1 and 2, and the root of their squares' sum is taken in
//! double-double. Where that does not decide, squaring a short candidate does, exactly.

use super::bits::{ROUNDER, exponent, power_of_two, scale};
use super::double::{Double, ordered_two_sum, two_product};
use super::estimate::Estimate;
use super::wide::Wide;

const EXPONENT_MASK: u64 = 0x7ff << 52;

/// For a `long` side from 1 to 2, and a `short` one that is no longer.
#[inline(always)]
pub(super) fn first(long: f64, short: f64) -> Estimate {
    let long_square = Double::from(two_product(long, long));
    let short_square = Double::from(two_product(short, short));
    let (high, rounding) = ordered_two_sum(long_square.high, short_square.high);
    let sum = Double { high, low: rounding + (long_square.low + short_square.low) };
    Estimate::within(sum.square_root(), power_of_two(-100))
}

/// The magnitudes, with the greater first. A NaN stays among them.
#[inline(always)]
fn sides(x: f64, y: f64) -> [f64; 2] {
    if x.abs() > y.abs() { [x.abs(), y.abs()] } else { [y.abs(), x.abs()] }
}

/// The first stage, and whether it decides the result.
#[inline(always)]
pub fn fast(x: f64, y: f64) -> (f64, bool) {
    let [long, short] = sides(x, y);
    let unit = long.to_bits() & EXPONENT_MASK;
    let reciprocal = f64::from_bits((2 * 1.0_f64.to_bits()).wrapping_sub(unit));
    let (value, decided) = first(long * reciprocal, short * reciprocal).round();
    let is_ordinary = (f64::MIN_POSITIVE..power_of_two(1023)).contains(&long);
    let is_origin = (x == 0.0) & (y == 0.0);
    (if is_origin { 0.0 } else { value * f64::from_bits(unit) }, decided & is_ordinary | is_origin)
}

/// The exact stage, for any arguments.
#[inline(never)]
pub fn slow(x: f64, y: f64) -> f64 {
    if x.is_infinite() || y.is_infinite() {
        return f64::INFINITY;
    }
    if x.is_nan() || y.is_nan() {
        return f64::NAN;
    }
    let [long, short] = sides(x, y);
    // Such a short side adds less than 2^-61 of the long one.
    if short * power_of_two(30) < long || short == 0.0 {
        return long;
    }
    let shift = if long < 1.0 { exponent(long * power_of_two(54)) - 54 } else { exponent(long) };
    let long = scale(long, -shift);
    let short = scale(short, -shift);
    // Every midpoint is a multiple of 2^-60, so none lies between the root and the nearest such multiple.
    const GRID: f64 = ROUNDER * power_of_two(-60);
    let root = first(long, short).value;
    let candidate = Wide::from(Double { high: root.high, low: (root.low + GRID) - GRID });
    let square = |side: Wide| side * side;
    let excess = (square(long.into()) + square(short.into()) - square(candidate)).round();
    // The excess has the sign of the root less the candidate, and at this size changes nothing else.
    (candidate + (if excess == 0.0 { 0.0 } else { power_of_two(-100).copysign(excess) }).into())
        .scaled(shift)
        .round()
}
