//! Floating-point numbers of 256 bits: the last stage of every function.
//!
//! Operations truncate, so each errs by less than 2^-253 of the magnitudes of its terms.

use core::ops::{Add, Mul, Neg, Sub};

use super::bits::{round_bits, significand_and_exponent};
use super::double::Double;
use crate::arch::{sqrt, unroll, unrolled};

const LIMBS: usize = 4;
type Limbs = [u64; LIMBS];

/// `limbs * 2^(exponent - 256)`, least limb first. The top bit is set, unless all limbs are zero.
#[derive(Clone, Copy)]
pub struct Wide {
    negative: bool,
    exponent: i32,
    limbs: Limbs,
}

#[inline(always)]
fn shift_right(mut limbs: Limbs, bits: u32) -> Limbs {
    for _ in 0..(bits / 64).min(4) {
        limbs = [limbs[1], limbs[2], limbs[3], 0];
    }
    let above = |k: usize| if k + 1 < LIMBS { limbs[k + 1] << 1 << (63 - bits % 64) } else { 0 };
    unrolled(|k| limbs[k] >> (bits % 64) | above(k))
}

impl Wide {
    /// Far below every exponent in use, so that a zero is always the smaller term.
    const ZERO: Self = Self { negative: false, exponent: -(1 << 28), limbs: [0; LIMBS] };

    pub const ONE: Self = Self::constant(1, [0, 0, 0, 1 << 63]);

    /// A positive constant whose top bit is set.
    pub const fn constant(exponent: i32, limbs: Limbs) -> Self {
        Self { negative: false, exponent, limbs }
    }

    #[inline(always)]
    fn normalized(negative: bool, mut exponent: i32, mut limbs: Limbs) -> Self {
        if limbs[0] | limbs[1] | limbs[2] | limbs[3] == 0 {
            return Self::ZERO;
        }
        while limbs[3] == 0 {
            (limbs, exponent) = ([0, limbs[0], limbs[1], limbs[2]], exponent - 64);
        }
        let bits = limbs[3].leading_zeros();
        let below = |k: usize| if k > 0 { limbs[k - 1] >> 1 >> (63 - bits) } else { 0 };
        Self { negative, exponent: exponent - bits as i32, limbs: unrolled(|k| limbs[k] << bits | below(k)) }
    }

    /// `limbs * 2^(exponent - 256)`.
    #[inline(never)]
    pub fn from_limbs(exponent: i32, limbs: Limbs) -> Self {
        Self::normalized(false, exponent, limbs)
    }

    pub fn abs(self) -> Self {
        Self { negative: false, ..self }
    }

    pub fn is_negative(self) -> bool {
        self.negative
    }

    /// This times 2^`exponent`.
    pub fn scaled(self, exponent: i32) -> Self {
        Self { exponent: self.exponent + exponent, ..self }
    }

    /// This divided by a small positive integer, which costs as many bits as the divisor has.
    #[inline(never)]
    pub fn divided(self, divisor: u32) -> Self {
        let divisor = u64::from(divisor.max(1));
        let mut remainder = 0;
        let mut limbs = self.limbs;
        let mut divide = |half: u64| {
            let dividend = remainder << 32 | half;
            remainder = dividend % divisor;
            dividend / divisor
        };
        unroll::<LIMBS>(
            #[inline(always)]
            |k| limbs[3 - k] = divide(limbs[3 - k] >> 32) << 32 | divide(limbs[3 - k] & 0xffff_ffff),
        );
        Self::normalized(self.negative, self.exponent, limbs)
    }

    /// 1 / this, within 2^-250, by Newton's method.
    #[inline(never)]
    pub fn reciprocal(self) -> Self {
        let mut y = Self::from(1.0 / self.scaled(-self.exponent).round()).scaled(-self.exponent);
        for _ in 0..3 {
            y = y + y * (Self::ONE - self * y);
        }
        y
    }

    /// The square root within 2^-249, by Newton's method for its reciprocal.
    #[inline(never)]
    pub fn square_root(self) -> Self {
        if self.limbs[3] == 0 {
            return self;
        }
        let half = self.exponent >> 1;
        let mut y = Self::from(1.0 / sqrt(self.scaled(-2 * half).round())).scaled(-half);
        for _ in 0..3 {
            y = y + y * (Self::ONE - self * y * y).scaled(-1);
        }
        self * y
    }

    /// The nearest double-double.
    pub fn to_double(self) -> Double {
        let high = self.round();
        Double { high, low: (self - high.into()).round() }
    }

    /// The nearest double.
    #[inline(never)]
    pub fn round(self) -> f64 {
        let [a, b, low, high] = self.limbs;
        let significand = u128::from(high) << 64 | u128::from(low) | u128::from(a | b != 0);
        let magnitude = round_bits(significand, self.exponent - 128);
        if self.negative { -magnitude } else { magnitude }
    }
}

impl From<f64> for Wide {
    /// Exact, for a finite number.
    #[inline(never)]
    fn from(x: f64) -> Self {
        let (significand, exponent) = significand_and_exponent(x);
        Self::normalized(x.is_sign_negative(), exponent + 64, [0, 0, 0, significand])
    }
}

impl From<Double> for Wide {
    #[inline(never)]
    fn from(x: Double) -> Self {
        Self::from(x.high) + Self::from(x.low)
    }
}

impl Neg for Wide {
    type Output = Self;

    fn neg(self) -> Self {
        Self { negative: !self.negative, ..self }
    }
}

impl Add for Wide {
    type Output = Self;

    #[inline(never)]
    fn add(self, other: Self) -> Self {
        let magnitude = |x: Self| (x.exponent, x.limbs[3], x.limbs[2], x.limbs[1], x.limbs[0]);
        let (large, small) = if magnitude(self) >= magnitude(other) { (self, other) } else { (other, self) };
        // One spare bit on top takes the carry.
        let a = shift_right(large.limbs, 1);
        let b = shift_right(small.limbs, large.exponent.abs_diff(small.exponent) + 1);
        let mut carry = large.negative != small.negative;
        let flip = u64::from(carry).wrapping_neg();
        let limbs = unrolled(
            #[inline(always)]
            |k| {
                let sum;
                (sum, carry) = a[k].carrying_add(b[k] ^ flip, carry);
                sum
            },
        );
        Self::normalized(large.negative, large.exponent + 1, limbs)
    }
}

impl Sub for Wide {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        self + -other
    }
}

impl Mul for Wide {
    type Output = Self;

    #[inline(never)]
    fn mul(self, other: Self) -> Self {
        // Each row adds one limb's products and drops the lowest limb.
        let mut limbs = [0; LIMBS];
        unroll::<LIMBS>(
            #[inline(always)]
            |row| {
                let mut carry = 0;
                let sums: Limbs = unrolled(
                    #[inline(always)]
                    |k| {
                        let sum;
                        (sum, carry) = self.limbs[k].carrying_mul_add(other.limbs[row], limbs[k], carry);
                        sum
                    },
                );
                limbs = [sums[1], sums[2], sums[3], carry];
            },
        );
        Self::normalized(self.negative != other.negative, self.exponent + other.exponent, limbs)
    }
}
