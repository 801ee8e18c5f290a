//! Taking doubles apart and putting them together.

pub const FRACTION_BITS: u32 = 52;
pub const FRACTION_MASK: u64 = (1 << FRACTION_BITS) - 1;

/// Adding this to a number below 2^51 leaves the nearest integer in the low bits of the sum.
pub const ROUNDER: f64 = 1.5 * power_of_two(52);

/// 2^`exponent`, for an exponent from -1022 to 1023.
#[inline(always)]
pub const fn power_of_two(exponent: i32) -> f64 {
    f64::from_bits(((exponent + 1023) as u64) << FRACTION_BITS)
}

/// The exponent field, without its bias: floor(log2 |x|) for a normal x, and -1023 below.
#[inline(always)]
pub const fn exponent(x: f64) -> i32 {
    (x.to_bits() >> FRACTION_BITS & 0x7ff) as i32 - 1023
}

/// The integers with |x| = significand * 2^exponent, for a finite x.
#[inline(always)]
pub fn significand_and_exponent(x: f64) -> (u64, i32) {
    let hidden = u64::from(exponent(x) > -1023) << FRACTION_BITS;
    (x.to_bits() & FRACTION_MASK | hidden, exponent(x).max(-1022) - 52)
}

/// `significand * 2^exponent`, rounded once, with gradual underflow and overflow to infinity. A
/// significand of more than 54 bits may use its lowest bit to say that something follows.
pub fn round_bits(significand: u128, exponent: i32) -> f64 {
    let top = exponent + 127 - significand.leading_zeros() as i32;
    if significand == 0 || top < -1075 {
        return 0.0;
    }
    if top > 1023 {
        return f64::INFINITY;
    }
    let aligned = significand << significand.leading_zeros();
    let kept_bits = 53 - (-1022 - top).max(0) as u32;
    let kept = (aligned >> 1 >> (127 - kept_bits)) as u64;
    let dropped = aligned << kept_bits;
    let up = dropped > 1 << 127 || dropped == 1 << 127 && kept & 1 == 1;
    // The hidden bit, and a carry out of the fraction, each add one to the exponent field.
    f64::from_bits((((top.max(-1022) + 1022) as u64) << FRACTION_BITS) + kept + u64::from(up))
}

/// `x * 2^exponent`, rounded once, for any exponent.
#[inline]
pub fn scale(x: f64, exponent: i32) -> f64 {
    if (-1022..=1023).contains(&exponent) || !x.is_finite() {
        return x * power_of_two(exponent.clamp(-1022, 1023));
    }
    let (significand, own) = significand_and_exponent(x);
    round_bits(significand.into(), own + exponent.clamp(-4096, 4096)).copysign(x)
}

/// `x`, negated if `sign` has its sign bit set.
#[inline(always)]
pub const fn times_sign(x: f64, sign: f64) -> f64 {
    f64::from_bits(x.to_bits() ^ sign.to_bits() & 1 << 63)
}

/// The top 12 bits of a word as a signed number. AVX2 has no conversion from 64-bit integers.
#[inline(always)]
pub const fn signed_top_field(word: u64) -> f64 {
    f64::from_bits(power_of_two(52).to_bits() | (word >> FRACTION_BITS ^ 0x800)) - (power_of_two(52) + 2048.0)
}
