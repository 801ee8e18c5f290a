//! The inverse hyperbolic functions: logarithms of x + sqrt(x^2 + 1), x + sqrt(x^2 - 1) and
//! (1 + x) / (1 - x), formed in double-double.
//!
//! That adds an absolute error, which is harmless because a result below 2^-27 is x itself.

use super::bits::power_of_two;
use super::double::{Double, ordered_two_sum, two_product, two_sum};
use super::estimate::Estimate;
use super::log::{self, Reduced};
use super::wide::Wide;

/// Below this, the odd functions round to x.
const TINY: f64 = power_of_two(-27);
/// Below this, x^2 stays in range. Above, the sum is 2 x within 2^-1000.
const MODERATE: f64 = power_of_two(500);
const ARGUMENT_ERROR: f64 = power_of_two(-100);

#[inline(always)]
fn expand(argument: Double) -> Estimate {
    Reduced::new(argument.high).expand_plus(argument.low).widened(ARGUMENT_ERROR)
}

fn refine(argument: Double) -> Estimate {
    Reduced::new(argument.high).refine_plus(argument.low).widened(ARGUMENT_ERROR)
}

/// x + sqrt(x^2 + `offset`).
#[inline(always)]
fn root_sum(x: f64, offset: f64) -> Double {
    let (square, square_low) = two_product(x, x);
    let (high, rounding) = two_sum(square, offset);
    let root = Double { high, low: rounding + square_low }.normalized().square_root();
    let (high, rounding) =
        if offset > 0.0 { ordered_two_sum(root.high, x) } else { ordered_two_sum(x, root.high) };
    Double { high, low: rounding + root.low }
}

#[inline(never)]
fn refine_root_sum(x: f64, offset: f64) -> Estimate {
    if x < MODERATE {
        return refine(root_sum(x, offset));
    }
    let mut doubled = Reduced::new(x);
    doubled.e += 1.0;
    doubled.refine_plus(0.0)
}

#[inline(never)]
fn wide_root_sum(x: f64, offset: f64) -> Wide {
    let wide_x = Wide::from(x);
    log::wide(wide_x + (wide_x * wide_x + offset.into()).square_root(), refine_root_sum(x, offset))
}

pub mod asinh {
    use super::*;

    #[inline(always)]
    pub(in crate::math) fn first(x: f64) -> Estimate {
        expand(root_sum(x, 1.0))
    }

    pub(in crate::math) fn second(x: f64) -> Estimate {
        refine_root_sum(x, 1.0)
    }

    pub(in crate::math) fn third(x: f64) -> Wide {
        wide_root_sum(x, 1.0)
    }

    /// The first stage, and whether it decides the result.
    #[inline(always)]
    pub fn fast(x: f64) -> (f64, bool) {
        let (value, decided) = first(x.abs()).round();
        let tiny = x.abs() < TINY;
        (if tiny { x } else { value.copysign(x) }, tiny | decided & (x.abs() < MODERATE))
    }

    /// The later stages, for any argument.
    #[inline(never)]
    pub fn slow(x: f64) -> f64 {
        match x.abs() {
            ..TINY | f64::INFINITY => x,
            size @ TINY.. => second(size).round_or(|| third(size)).copysign(x),
            _ => f64::NAN,
        }
    }
}

pub mod acosh {
    use super::*;

    #[inline(always)]
    pub(in crate::math) fn first(x: f64) -> Estimate {
        expand(root_sum(x, -1.0))
    }

    pub(in crate::math) fn second(x: f64) -> Estimate {
        refine_root_sum(x, -1.0)
    }

    pub(in crate::math) fn third(x: f64) -> Wide {
        wide_root_sum(x, -1.0)
    }

    /// The first stage, and whether it decides the result.
    #[inline(always)]
    pub fn fast(x: f64) -> (f64, bool) {
        let (value, decided) = first(x).round();
        (value, decided & (x > 1.0) & (x < MODERATE))
    }

    /// The later stages, for any argument.
    #[inline(never)]
    pub fn slow(x: f64) -> f64 {
        match x {
            1.0 => 0.0,
            f64::INFINITY => x,
            1.0.. => second(x).round_or(|| third(x)),
            _ => f64::NAN,
        }
    }
}

pub mod atanh {
    use super::*;

    #[inline(always)]
    fn ratio(x: f64) -> Double {
        Double::from(ordered_two_sum(1.0, x)).over(ordered_two_sum(1.0, -x).into())
    }

    #[inline(always)]
    fn halved(estimate: Estimate) -> Estimate {
        Estimate { value: estimate.value.times_exactly(0.5), error: 0.5 * estimate.error }
    }

    #[inline(always)]
    pub(in crate::math) fn first(x: f64) -> Estimate {
        halved(expand(ratio(x)))
    }

    pub(in crate::math) fn second(x: f64) -> Estimate {
        halved(refine(ratio(x)))
    }

    pub(in crate::math) fn third(x: f64) -> Wide {
        log::wide((Wide::ONE + x.into()) * (Wide::ONE - x.into()).reciprocal(), refine(ratio(x))).scaled(-1)
    }

    /// The first stage, and whether it decides the result.
    #[inline(always)]
    pub fn fast(x: f64) -> (f64, bool) {
        let (value, decided) = first(x.abs()).round();
        let tiny = x.abs() < TINY;
        (if tiny { x } else { value.copysign(x) }, tiny | decided & (x.abs() < 1.0))
    }

    /// The later stages, for any argument.
    #[inline(never)]
    pub fn slow(x: f64) -> f64 {
        match x.abs() {
            ..TINY => x,
            size @ ..1.0 => second(size).round_or(|| third(size)).copysign(x),
            1.0 => f64::INFINITY.copysign(x),
            _ => f64::NAN,
        }
    }
}
