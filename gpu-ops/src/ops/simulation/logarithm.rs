//! The logarithm inside draws. **Its arithmetic decides released bits.**
//!
//! It is within an ulp and has no branch. Draws never take it of a subnormal number, which spares some
//! of the instructions of the general one.

use core::f64::consts::FRAC_1_SQRT_2;

use super::law_tables::ATANH_REST;
use crate::arch::draws::coefficients;
use crate::arch::{fma, unrolled};
use crate::math::bits::{FRACTION_BITS, signed_top_field};
use crate::math::double::Double;
use crate::math::table::polynomial;
use crate::math::tables::exp::LN_2;

coefficients!(fn atanh_coefficient = ATANH_REST);

/// (2 atanh(s) - 2 s) / s^3, from the square of s. For |s| < 0.172, the terms left out are below 2^-53 of it.
#[inline(always)]
pub fn atanh_rest(square: f64) -> f64 {
    polynomial::<{ ATANH_REST.len() }>(square, unrolled(atanh_coefficient))
}

/// ln(2^`doublings` x), where x and that product are positive normal numbers.
#[inline(always)]
pub fn ln_scaled(x: f64, doublings: u64) -> f64 {
    // The product is 2^e (1 + f), with 1 + f between the roots of 1/2 and of 2.
    let bits = x.to_bits().wrapping_add(doublings << FRACTION_BITS);
    let shifted = bits.wrapping_sub(FRAC_1_SQRT_2.to_bits());
    let e = signed_top_field(shifted);
    let f = f64::from_bits(bits.wrapping_sub(shifted >> FRACTION_BITS << FRACTION_BITS)) - 1.0;
    // ln(1 + f) = 2 atanh(s), and 2 s = f - s f keeps the rounding of s out of the leading term.
    let s = f / (2.0 + f);
    let square = s * s;
    let ln_2 = Double::from_bits(LN_2);
    fma(e, ln_2.high, f + fma(s, fma(atanh_rest(square), square, -f), e * ln_2.low))
}

/// ln x for a positive normal x.
#[inline(always)]
pub fn ln(x: f64) -> f64 {
    ln_scaled(x, 0)
}
