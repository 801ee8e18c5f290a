//! The hyperbolic functions.
//!
//! |x| is reduced as for `exp`, to a + r. Its table gives e^a and e^-a, and so sinh a and cosh a, with
//! an absolute error near 2^-105 where they cancel. The addition formula does the rest.
//! The first stage of tanh needs only one power: it is m / (m + 2), where m = e^2x - 1.

use super::addition::Tangent;
use super::bits::power_of_two;
use super::double::{Double, ordered_two_sum, two_sum};
use super::estimate::Estimate;
use super::exp::{self, Reduced, Scaled};
use super::expm1;
use super::tables::exp::POWERS;
use super::wide::Wide;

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

    #[inline(always)]
    pub(in crate::math) fn first(x: f64) -> Estimate {
        // The quotient inherits no more than the error of m.
        const ERROR: f64 = power_of_two(-68);
        // T - 1 rounds only beyond 2^53, where that moves the quotient by 2^-104. Adding -0 costs nothing.
        let m = expm1::expand(
            2.0 * x,
            #[inline(always)]
            |power| Double { high: power - 1.0, low: -0.0 },
        )
        .normalized();
        let (high, rounding) = two_sum(m.high, 2.0);
        Estimate::within(m.over(Double { high, low: rounding + m.low }), ERROR)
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
