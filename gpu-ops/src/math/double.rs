//! Double-double arithmetic: a number as the unevaluated sum of two doubles.

use core::ops::{Add, Mul, Neg, Sub};

use crate::arch::{fma, sqrt};
use crate::memory::element;

/// The rounded sum and its exact error (Knuth).
#[inline(always)]
pub fn two_sum(a: f64, b: f64) -> (f64, f64) {
    let sum = a + b;
    let from_b = sum - a;
    (sum, (a - (sum - from_b)) + (b - from_b))
}

/// As [`two_sum`], if `a` is zero or its exponent is at least that of `b` (Dekker).
#[inline(always)]
pub fn ordered_two_sum(a: f64, b: f64) -> (f64, f64) {
    let sum = a + b;
    (sum, b - (sum - a))
}

/// The rounded product and its error, which is exact unless it underflows.
#[inline(always)]
pub fn two_product(a: f64, b: f64) -> (f64, f64) {
    let product = a * b;
    (product, fma(a, b, -product))
}

element! {
    /// `high + low`. An operation errs by less than 2^-102 of the magnitudes of its terms.
    pub struct Double {
        pub high: f64,
        pub low: f64,
    }
}

impl Double {
    #[inline(always)]
    pub const fn from_bits([high, low]: [u64; 2]) -> Self {
        Self { high: f64::from_bits(high), low: f64::from_bits(low) }
    }

    /// The same number with the least low part, if that was no larger than the high part.
    #[inline(always)]
    pub fn normalized(self) -> Self {
        ordered_two_sum(self.high, self.low).into()
    }

    /// This times zero, or a power of two of either sign.
    #[inline(always)]
    pub fn times_exactly(self, factor: f64) -> Self {
        Self { high: self.high * factor, low: self.low * factor }
    }

    /// The quotient within 2^-101, with a low part of up to 2^-51. The divisor's reciprocal must be normal.
    #[inline(always)]
    pub fn over(self, divisor: Self) -> Self {
        let reciprocal = 1.0 / divisor.high;
        let high = self.high * reciprocal;
        let rest = fma(-high, divisor.high, self.high) + fma(-high, divisor.low, self.low);
        Self { high, low: rest * reciprocal }
    }

    /// The square root within 2^-103, of zero or of a number above 2^-900.
    #[inline(always)]
    pub fn square_root(self) -> Self {
        let high = sqrt(self.high);
        Self { high, low: (fma(-high, high, self.high) + self.low) / fma(2.0, high, f64::MIN_POSITIVE) }
    }

    /// The polynomial with these coefficients, in ascending order, at this point.
    #[inline(always)]
    pub fn polynomial(self, coefficients: &[[u64; 2]]) -> Self {
        let mut value = Self::from(0.0);
        for &coefficient in coefficients.iter().rev() {
            value = value * self + Self::from_bits(coefficient);
        }
        value
    }

    /// The rounded value, and whether everything within `error` of it rounds the same way.
    #[inline(always)]
    pub fn round(self, error: f64) -> (f64, bool) {
        let below = self.high + (self.low - error);
        (below, below == self.high + (self.low + error))
    }
}

impl From<f64> for Double {
    #[inline(always)]
    fn from(high: f64) -> Self {
        Self { high, low: 0.0 }
    }
}

impl From<(f64, f64)> for Double {
    #[inline(always)]
    fn from((high, low): (f64, f64)) -> Self {
        Self { high, low }
    }
}

impl Add for Double {
    type Output = Self;

    #[inline(always)]
    fn add(self, other: Self) -> Self {
        let (high, error) = two_sum(self.high, other.high);
        ordered_two_sum(high, error + (self.low + other.low)).into()
    }
}

impl Neg for Double {
    type Output = Self;

    #[inline(always)]
    fn neg(self) -> Self {
        Self { high: -self.high, low: -self.low }
    }
}

impl Sub for Double {
    type Output = Self;

    #[inline(always)]
    fn sub(self, other: Self) -> Self {
        self + -other
    }
}

impl Mul for Double {
    type Output = Self;

    #[inline(always)]
    fn mul(self, other: Self) -> Self {
        let (high, error) = two_product(self.high, other.high);
        ordered_two_sum(high, fma(self.high, other.low, fma(self.low, other.high, error))).into()
    }
}
