//! The logarithm inside draws. **Its arithmetic decides released bits.**
//!
//! It is within an ulp and has no branch. Draws never take it of a subnormal number, which spares a tenth
//! of its instructions.

use core::f64::consts::FRAC_1_SQRT_2;

use crate::arch::fma;
use crate::math::bits::{FRACTION_BITS, signed_top_field};
use crate::math::double::Double;
use crate::math::table::polynomial;
use crate::math::tables::exp::LN_2;

/// (2 atanh(s) - 2 s) / s^3 in powers of s^2. For |s| < 0.172, the rest is below 2^-54 of it.
pub const ATANH_REST: [f64; 10] = [
    2.0 / 3.0,
    2.0 / 5.0,
    2.0 / 7.0,
    2.0 / 9.0,
    2.0 / 11.0,
    2.0 / 13.0,
    2.0 / 15.0,
    2.0 / 17.0,
    2.0 / 19.0,
    2.0 / 21.0,
];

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
    fma(e, ln_2.high, f + fma(s, fma(polynomial(square, ATANH_REST), square, -f), e * ln_2.low))
}

/// ln x for a positive normal x.
#[inline(always)]
pub fn ln(x: f64) -> f64 {
    ln_scaled(x, 0)
}
