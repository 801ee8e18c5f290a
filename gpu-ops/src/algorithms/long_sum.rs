//! A fixed-point number wide enough for any sum of products of doubles.

use crate::math::bits::{round_bits, significand_and_exponent};

/// The lowest bit of a product of two doubles is 2^-2148.
pub const UNIT: i32 = -2148;
/// Positions reach 4090; a product adds 106 bits, 2^31 terms 31 more, and the sign one.
pub const LIMBS: usize = 68;

/// An exact term: a significand of at most 106 bits at a position above the unit.
#[derive(Clone, Copy)]
pub struct Term {
    negative: bool,
    significand: u128,
    position: u32,
}

/// A signed 256-bit sum of terms whose positions share a limb.
pub type Partial = [u64; 4];

impl Term {
    #[inline(always)]
    pub fn number(x: f64) -> Self {
        let (significand, exponent) = significand_and_exponent(x);
        Self {
            negative: x.is_sign_negative(),
            significand: significand.into(),
            position: (exponent - UNIT) as u32,
        }
    }

    #[inline(always)]
    pub fn product(x: f64, y: f64) -> Self {
        let (a, b) = (significand_and_exponent(x), significand_and_exponent(y));
        Self {
            negative: x.is_sign_negative() != y.is_sign_negative(),
            significand: u128::from(a.0) * u128::from(b.0),
            position: (a.1 + b.1 - UNIT) as u32,
        }
    }

    /// A mask with the bit of this term's limb set, unless the term is zero.
    #[inline(always)]
    pub fn limb_mask(self) -> u64 {
        u64::from(self.significand != 0) << (self.position / 64 % 64)
    }

    /// `partial` plus this term if it belongs to `limb`.
    #[inline(always)]
    pub fn add_to(self, partial: Partial, limb: u32) -> Partial {
        let significand = if self.position / 64 == limb { self.significand } else { 0 };
        let shift = self.position % 64;
        let (low, high) = (significand << shift, (significand >> 1 >> (127 - shift)) as u64);
        let sign = u64::from(self.negative).wrapping_neg();
        add(partial, [low as u64 ^ sign, (low >> 64) as u64 ^ sign, high ^ sign, sign], self.negative)
    }
}

#[inline(always)]
pub fn add(a: Partial, b: Partial, mut carry: bool) -> Partial {
    crate::arch::unrolled(
        #[inline(always)]
        |k| {
            let sum;
            (sum, carry) = a[k].carrying_add(b[k], carry);
            sum
        },
    )
}

/// The sum, in two's complement.
pub struct LongSum(pub [u64; LIMBS]);

impl LongSum {
    pub const ZERO: Self = Self([0; LIMBS]);

    pub fn add(&mut self, partial: Partial, limb: u32) {
        let sign = (partial[3] as i64 >> 63) as u64;
        let mut carry = false;
        for (k, word) in self.0.iter_mut().skip(limb as usize).enumerate() {
            (*word, carry) = word.carrying_add(partial.get(k).copied().unwrap_or(sign), carry);
        }
    }

    pub fn add_term(&mut self, term: Term) {
        let limb = term.position / 64;
        self.add(term.add_to([0; 4], limb), limb);
    }

    /// The sum divided by `divisor`, rounded once. An exact zero is +0. The sum is used up.
    pub fn round(&mut self, divisor: u32) -> f64 {
        let (negative, significand, exponent) = self.leading_bits(divisor);
        let magnitude = round_bits(significand, exponent);
        if negative { -magnitude } else { magnitude }
    }

    /// The sum rounded once to 53 bits, as a double and the exponent that scales it. The sum is used up.
    pub fn round_unbounded(&mut self) -> (f64, i32) {
        let (negative, significand, exponent) = self.leading_bits(1);
        let magnitude = round_bits(significand, 0);
        (if negative { -magnitude } else { magnitude }, exponent)
    }

    /// The sign of the sum divided by `divisor`, and its magnitude as [`round_bits`] takes it.
    fn leading_bits(&mut self, divisor: u32) -> (bool, u128, i32) {
        let negative = self.0[LIMBS - 1] >> 63 == 1;
        let mut carry = true;
        for word in self.0.iter_mut().filter(|_| negative) {
            (*word, carry) = (!*word).carrying_add(0, carry);
        }
        let Some(top) = self.0.iter().rposition(|&word| word != 0) else { return (false, 0, 0) };
        // Three limbs hold at least 97 bits of the quotient; the rest only says whether it is exact.
        let divisor = u64::from(divisor.max(1));
        let mut remainder = 0;
        let mut divide = |depth: usize| {
            let word = top.checked_sub(depth).map_or(0, |k| self.0[k]);
            [word >> 32, word & 0xffff_ffff].into_iter().fold(0, |quotient, half| {
                let dividend = remainder << 32 | half;
                remainder = dividend % divisor;
                (quotient << 32) | (dividend / divisor)
            })
        };
        let a = divide(0);
        let b = divide(1);
        let c = divide(2);
        let inexact = remainder != 0 || self.0[..top.saturating_sub(2)].iter().any(|&word| word != 0);
        let (high, low, rest, depth) = if a != 0 { (a, b, c, 1) } else { (b, c, 0, 2) };
        let significand = u128::from(high) << 64 | u128::from(low) | u128::from(inexact || rest != 0);
        (negative, significand, UNIT + 64 * (top as i32 - depth))
    }
}
