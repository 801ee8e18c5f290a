//! Numbers with the precision of a double and no limit to their range.
//!
//! Each operation rounds as a double's does, and never overflows or underflows.

use core::ops::{Add, Div, Mul, Neg, Sub};

use crate::arch::sqrt;
use crate::math::bits::{FRACTION_BITS, exponent, power_of_two, scale};
use crate::memory::element;

element! {
    /// `fraction * 2^exponent`.
    pub struct Ranged {
        /// Zero, or of a magnitude in [1, 2).
        pub fraction: f64,
        /// For zero, lower than for any other number.
        pub exponent: i64,
    }
}

impl Ranged {
    pub const NOUGHT: Self = Self { fraction: 0.0, exponent: -1 << 60 };
    pub const ONE: Self = Self { fraction: 1.0, exponent: 0 };

    /// `x * 2^shift`, for an `x` that is normal or zero.
    #[inline(always)]
    fn new(x: f64, shift: i64) -> Self {
        let fraction = f64::from_bits(x.to_bits() & !(0x7ff << FRACTION_BITS) | 1_f64.to_bits());
        if x == 0.0 { Self::NOUGHT } else { Self { fraction, exponent: shift + i64::from(exponent(x)) } }
    }

    /// This over 2^`top`, for a sum. Far below the other term, its exact size cannot matter.
    #[inline(always)]
    fn aligned(self, top: i64) -> f64 {
        self.fraction * power_of_two((self.exponent - top).max(-100) as i32)
    }

    /// This times 2^`shift`.
    #[inline(always)]
    pub fn shifted(self, shift: i64) -> Self {
        Self { exponent: self.exponent + shift, ..self }
    }

    /// The nearest double, or an infinity.
    #[inline(always)]
    pub fn value(self) -> f64 {
        scale(self.fraction, self.exponent.clamp(-4096, 4096) as i32)
    }

    #[inline(always)]
    pub fn abs(self) -> Self {
        Self { fraction: self.fraction.abs(), ..self }
    }

    /// The square root of the magnitude.
    #[inline(always)]
    pub fn root(self) -> Self {
        Self::new(sqrt(self.fraction.abs() * power_of_two(self.exponent as i32 & 1)), self.exponent >> 1)
    }

    /// By repeated squaring, with a relative error of about `power` 2^-53 at most.
    pub fn power(mut self, mut power: usize) -> Self {
        let mut result = Self::ONE;
        while power > 0 {
            if power % 2 == 1 {
                result = result * self;
            }
            (self, power) = (self * self, power / 2);
        }
        result
    }
}

/// For a finite number.
impl From<f64> for Ranged {
    #[inline(always)]
    fn from(x: f64) -> Self {
        let shift = if x.abs() < f64::MIN_POSITIVE { 64 } else { 0 };
        Self::new(x * power_of_two(shift), (-shift).into())
    }
}

impl Neg for Ranged {
    type Output = Self;

    #[inline(always)]
    fn neg(self) -> Self {
        Self { fraction: -self.fraction, ..self }
    }
}

impl Add for Ranged {
    type Output = Self;

    #[inline(always)]
    fn add(self, other: Self) -> Self {
        let top = self.exponent.max(other.exponent);
        Self::new(self.aligned(top) + other.aligned(top), top)
    }
}

impl Sub for Ranged {
    type Output = Self;

    #[inline(always)]
    fn sub(self, other: Self) -> Self {
        self + -other
    }
}

impl Mul for Ranged {
    type Output = Self;

    #[inline(always)]
    fn mul(self, other: Self) -> Self {
        Self::new(self.fraction * other.fraction, self.exponent + other.exponent)
    }
}

/// By a number that is not zero.
impl Div for Ranged {
    type Output = Self;

    #[inline(always)]
    fn div(self, other: Self) -> Self {
        Self::new(self.fraction / other.fraction, self.exponent - other.exponent)
    }
}
