//! Double-double arithmetic: a number as the unevaluated sum of two doubles.

use core::ops::{Add, Mul};

use crate::arch::fma;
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

impl Mul for Double {
    type Output = Self;

    #[inline(always)]
    fn mul(self, other: Self) -> Self {
        let (high, error) = two_product(self.high, other.high);
        ordered_two_sum(high, fma(self.high, other.low, fma(self.low, other.high, error))).into()
    }
}
