//! The hyperbolic functions.
//!
//! |x| is reduced as for `exp`, to a + r. Its table gives e^a and e^-a, and so sinh a and cosh a, with
//! an absolute error near 2^-105 where they cancel. The addition formula does the rest.
//! The first stage of tanh needs only one power. With E = e^2a and t = tanh r, it is
//! ((E - 1) + (E + 1) t) / ((E + 1) + (E - 1) t).

use super::addition::Tangent;
use super::bits::{FRACTION_BITS, ROUNDER, power_of_two};
use super::double::{Double, ordered_two_sum};
use super::estimate::Estimate;
use super::exp::{self, Reduced, Scaled};
use super::table::polynomial;
use super::tables::exp::{INVERSE_STEP, POWERS, STEP};
use super::wide::Wide;
use crate::arch::fma;

/// Below this, the odd functions round to x and cosh to 1.
const TINY: f64 = power_of_two(-27);
/// Above this, e^-x is below 2^-115 of e^x.
const ONE_SIDED: f64 = 40.0;
/// Below this, the table's terms stay in range.
const MODERATE: f64 = 700.0;
/// Above this, tanh rounds to 1.
const SATURATED: f64 = 20.0;

#[inline(always)]
fn sine(steps: u64) -> Tangent {
    let half_power = |steps: u64| POWERS.at(steps).times_exactly(exp::scaled(0.5, steps));
    let rising = half_power(steps);
    let falling = half_power(steps.wrapping_neg());
    let plus = |term: Double| {
        let (high, rounding) = ordered_two_sum(rising.high, term.high);
        Double { high, low: rounding + (rising.low + term.low) }.normalized()
    };
    Tangent { value: plus(-falling), slope: plus(falling), curvature: 1.0 }
}

/// sinh x, or cosh x if `even`.
#[inline(never)]
fn refined(x: f64, even: bool) -> Scaled {
    if x > ONE_SIDED {
        let power = exp::second(x);
        return Scaled { exponent: power.exponent - 1, ..power };
    }
    let Reduced { steps, rest } = Reduced::refined(x.into());
    Scaled { estimate: if even { sine(steps).derivative() } else { sine(steps) }.refine(rest), exponent: 0 }
}

pub mod sinh {
    use super::*;

    #[inline(always)]
    pub(in crate::math) fn first(x: f64) -> Estimate {
        let Reduced { steps, rest } = Reduced::of(x);
        sine(steps).expand(rest)
    }

    pub(in crate::math) fn second(x: f64) -> Scaled {
        refined(x, false)
    }

    #[inline(never)]
    pub(in crate::math) fn third(x: f64) -> Wide {
        (exp::third(x) - exp::third(-x)).scaled(-1)
    }

    /// The first stage, and whether it decides the result.
    #[inline(always)]
    pub fn fast(x: f64) -> (f64, bool) {
        let (value, decided) = first(x.abs()).round();
        (value.copysign(x), decided & (x.abs() < MODERATE))
    }

    /// The later stages, for any argument.
    #[inline(never)]
    pub fn slow(x: f64) -> f64 {
        match x.abs() {
            ..TINY => x,
            size @ ..exp::RANGE_LIMIT => second(size).round_or(|| third(size)).copysign(x),
            exp::RANGE_LIMIT.. => f64::INFINITY.copysign(x),
            _ => f64::NAN,
        }
    }
}

pub mod cosh {
    use super::*;

    #[inline(always)]
    pub(in crate::math) fn first(x: f64) -> Estimate {
        let Reduced { steps, rest } = Reduced::of(x);
        sine(steps).derivative().expand(rest)
    }

    pub(in crate::math) fn second(x: f64) -> Scaled {
        refined(x, true)
    }

    #[inline(never)]
    pub(in crate::math) fn third(x: f64) -> Wide {
        (exp::third(x) + exp::third(-x)).scaled(-1)
    }

    /// The first stage, and whether it decides the result.
    #[inline(always)]
    pub fn fast(x: f64) -> (f64, bool) {
        let (value, decided) = first(x.abs()).round();
        (value, decided & (x.abs() < MODERATE))
    }

    /// The later stages, for any argument.
    #[inline(never)]
    pub fn slow(x: f64) -> f64 {
        match x.abs() {
            ..TINY => 1.0,
            size @ ..exp::RANGE_LIMIT => second(size).round_or(|| third(size)),
            size => exp::out_of_range(size),
        }
    }
}

pub mod tanh {
    use super::*;

    /// 1 / x within 2^-38, for an x near 1. A division would take longer, and on a GPU it has a branch.
    #[inline(always)]
    fn rough_reciprocal(x: f64) -> f64 {
        // Negating the bits negates the logarithm, and this offset leaves an error of 5.1%. Each step cubes that.
        const OFFSET: u64 = 0x7fde_6238 << 32;
        let refined = |guess: f64| {
            let error = fma(-x, guess, 1.0);
            fma(guess, fma(error, error, error), guess)
        };
        refined(refined(f64::from_bits(OFFSET.wrapping_sub(x.to_bits() >> 32 << 32))))
    }

    #[inline(always)]
    pub(in crate::math) fn first(x: f64) -> Estimate {
        // The tail is below 2^-20.6 of the result. Fifteen roundings at that size cost 2^-69.7 of it, and the
        // reciprocal and the terms left out less than 2^-74.
        const ERROR: f64 = power_of_two(-69);
        // The reduction of 2x, halved.
        let shifted = fma(x, 2.0 * f64::from_bits(INVERSE_STEP), ROUNDER);
        let (steps, k) = (shifted.to_bits(), shifted - ROUNDER);
        let r_high = fma(-k, 0.5 * f64::from_bits(STEP[0]), x);
        let r_low = -k * (0.5 * f64::from_bits(STEP[1]));
        let r = r_high + r_low;
        let tail = fma(r * r * r, polynomial(r * r, [-1.0 / 3.0, 2.0 / 15.0, -17.0 / 315.0]), r_low);

        // Both sides of the fraction are divided by E's power of two.
        let power = POWERS.at(steps);
        let one = f64::from_bits(1.0_f64.to_bits().wrapping_sub(steps >> 7 << FRACTION_BITS));
        let plus = |term: f64| {
            let (high, rounding) = ordered_two_sum(power.high, term);
            Double { high, low: rounding + power.low }
        };
        let side = |base: Double, slope: Double| {
            let high = fma(slope.high, r_high, base.high);
            let rounding = fma(slope.high, r_high, base.high - high);
            Double { high, low: fma(slope.high, tail, rounding + fma(slope.low, r_high, base.low)) }
        };
        let (above, below) = (side(plus(-one), plus(one)), side(plus(one), plus(-one)));

        let reciprocal = rough_reciprocal(below.high + below.low);
        let high = (above.high + above.low) * reciprocal;
        let rest = fma(-high, below.high, above.high) + fma(-high, below.low, above.low);
        Estimate::within(Double { high, low: rest * reciprocal }, ERROR)
    }

    pub(in crate::math) fn second(x: f64) -> Estimate {
        sinh::second(x).estimate.over(cosh::second(x).estimate)
    }

    pub(in crate::math) fn third(x: f64) -> Wide {
        sinh::third(x) * cosh::third(x).reciprocal()
    }

    /// The first stage, and whether it decides the result.
    #[inline(always)]
    pub fn fast(x: f64) -> (f64, bool) {
        let (value, decided) = first(if x.abs() > SATURATED { SATURATED } else { x.abs() }).round();
        (value.copysign(x), decided)
    }

    /// The later stages, for any argument.
    #[inline(never)]
    pub fn slow(x: f64) -> f64 {
        match x.abs() {
            ..TINY => x,
            size @ ..SATURATED => second(size).round_or(|| third(size)).copysign(x),
            SATURATED.. => 1.0_f64.copysign(x),
            _ => f64::NAN,
        }
    }
}
