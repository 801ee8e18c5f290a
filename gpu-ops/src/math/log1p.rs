//! ln(1 + x): `log` of the exact sum in double-double. A small x is itself the reduced argument.

use super::bits::power_of_two;
use super::double::two_sum;
use super::estimate::Estimate;
use super::log::{self, Reduced};
use super::wide::Wide;

/// The reduced high part of 1 + x, and the low part.
#[inline(always)]
fn reduce(x: f64) -> (Reduced, f64) {
    let (high, low) = two_sum(1.0, x);
    let mut reduced = Reduced::new(high);
    // For these, c is 1 and e is 0.
    let small = x.abs() < power_of_two(-10);
    reduced.z = if small { x } else { reduced.z };
    (reduced, if small { 0.0 } else { low })
}

#[inline(always)]
pub(super) fn first(x: f64) -> Estimate {
    let (reduced, low) = reduce(x);
    reduced.expand_plus(low)
}

pub(super) fn second(x: f64) -> Estimate {
    let (reduced, low) = reduce(x);
    reduced.refine_plus(if x < power_of_two(200) { low } else { 0.0 })
}

pub(super) fn third(x: f64) -> Wide {
    if x.abs() < power_of_two(-30) {
        log::wide_series(x.into())
    } else {
        log::wide(Wide::ONE + x.into(), second(x))
    }
}

/// The first stage, and whether it decides the result.
#[inline(always)]
pub fn fast(x: f64) -> (f64, bool) {
    let (value, decided) = first(x).round();
    (value.copysign(x), decided & (x > -1.0) & (x < power_of_two(1000)))
}

/// The later stages, for any argument.
#[inline(never)]
pub fn slow(x: f64) -> f64 {
    if x.abs() < power_of_two(-54) {
        return x;
    }
    log::special(1.0 + x).unwrap_or_else(|| second(x).round_or(|| third(x)))
}
