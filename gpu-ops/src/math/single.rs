//! Functions of floats.
//!
//! The first stage is a polynomial in plain doubles, with no table. Behind it stands the correctly
//! rounded double. Rounding that again is wrong only if it is a midpoint of two floats, and there the
//! third stage says on which side the exact result lies.

use core::f64::consts::{FRAC_1_SQRT_2, LN_2, LOG2_E};

use super::bits::{FRACTION_BITS, ROUNDER, power_of_two, signed_top_field};
use super::table::polynomial;
use super::tables::fitted::{EXP2, LOG2};
use super::wide::Wide;
use crate::math;

/// The fit costs 2^-39.5, and an exponent of up to 150 that errs by 2^-49 of itself costs 2^-42.3.
const POWER_ERROR: f64 = power_of_two(-39);
/// The fit costs 2^-51, and 7 roundings less than 2^-50.
const LOGARITHM_ERROR: f64 = power_of_two(-49);

/// 2^t, held at a size where it still rounds to zero or infinity as a float.
#[inline(always)]
fn power(t: f64) -> f64 {
    let t = if t > 200.0 { 200.0 } else { t };
    let t = if t < -200.0 { -200.0 } else { t };
    let shifted = t + ROUNDER;
    let whole = f64::from_bits(1.0_f64.to_bits().wrapping_add(shifted.to_bits() << FRACTION_BITS));
    polynomial(t - (shifted - ROUNDER), EXP2) * whole
}

/// log2 x = e + log2((1 + s) / (1 - s)), for a positive finite x.
#[inline(always)]
fn logarithm(x: f32) -> f64 {
    let bits = f64::from(x).to_bits();
    let shifted = bits.wrapping_sub(FRAC_1_SQRT_2.to_bits());
    let m = f64::from_bits(bits.wrapping_sub(shifted >> FRACTION_BITS << FRACTION_BITS));
    let s = (m - 1.0) / (m + 1.0);
    crate::arch::fma(s, polynomial(s * s, LOG2), signed_top_field(shifted))
}

#[inline(always)]
fn is_ordinary(x: f32) -> bool {
    (x > 0.0) & (x < f32::INFINITY)
}

/// The nearest float, and whether the relative error cannot change it.
#[inline(always)]
fn round(value: f64, error: f64) -> (f32, bool) {
    let inner = (value * (1.0 - error)) as f32;
    (inner, inner == (value * (1.0 + error)) as f32)
}

/// The float nearest a number, given the double nearest it and a way to get its magnitude in full.
#[inline(always)]
fn narrow(nearest: f64, magnitude: impl FnOnce() -> Wide) -> f32 {
    if nearest.is_nan() {
        return f32::NAN;
    }
    let size = nearest.abs();
    let (below, above) = (size.next_down(), size.next_up());
    if below as f32 == above as f32 {
        return nearest as f32;
    }
    let excess = (magnitude() - size.into()).round();
    // Rounding to odd keeps the side: a midpoint of floats is an even double.
    let inexact_even = excess != 0.0 && size.to_bits() & 1 == 0;
    let neighbour = if excess < 0.0 { below } else { above };
    (if inexact_even { neighbour } else { size }).copysign(nearest) as f32
}

macro_rules! functions {
    ($($name:ident($($x:ident),+) = $double:ident: $fast:expr, $magnitude:expr;)*) => {$(
        pub mod $name {
            use super::*;

            /// The first stage, and whether it decides the result.
            #[inline(always)]
            pub fn fast($($x: f32),+) -> (f32, bool) {
                $fast
            }

            /// The later stages, for any argument.
            #[inline(never)]
            pub fn slow($($x: f32),+) -> f32 {
                $(let $x = f64::from($x);)+
                narrow(math::$double::slow($($x),+), || $magnitude)
            }
        }
    )*};
}

#[inline(always)]
fn fast_logarithm(x: f32, factor: f64) -> (f32, bool) {
    let (value, decided) = round(logarithm(x) * factor, LOGARITHM_ERROR);
    (value, decided & is_ordinary(x))
}

#[inline(always)]
fn fast_power(x: f32, y: f32) -> (f32, bool) {
    let (sign, real) = math::pow::sign(x.into(), y.into());
    let (value, decided) = round(power(logarithm(x.abs()) * f64::from(y)), POWER_ERROR);
    (f32::from_bits(value.to_bits() | (sign >> 32) as u32), decided & real & is_ordinary(x.abs()))
}

functions! {
    expf(x) = exp: round(power(f64::from(x) * LOG2_E), POWER_ERROR), math::exp::third(x);
    exp2f(x) = exp2: round(power(x.into()), POWER_ERROR), math::exp2::third(x);
    logf(x) = log: fast_logarithm(x, LN_2), math::log::third(x).abs();
    log2f(x) = log2: fast_logarithm(x, 1.0), math::log2::third(x).abs();
    powf(x, y) = pow: fast_power(x, y), math::pow::third(x.abs(), y);
}
