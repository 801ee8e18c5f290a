//! What the first and second stages hand to the rounding test.

use super::bits::power_of_two;
use super::double::{Double, two_product};
use super::wide::Wide;
use crate::arch::fma;

/// The most that one rounding changes a number, relative to it.
pub const ROUNDING: f64 = power_of_two(-53);

/// A value, and a bound on its absolute error that covers the test's own rounding of the low part.
///
/// A first stage leaves its small terms in the low part, which may reach 2^-13 of the high part.
#[derive(Clone, Copy)]
pub struct Estimate {
    pub value: Double,
    pub error: f64,
}

impl Estimate {
    /// A value with a bound on its relative error.
    #[inline(always)]
    pub fn within(value: Double, relative_error: f64) -> Self {
        Self { value, error: value.high.abs() * relative_error }
    }

    /// This with a further absolute error.
    #[inline(always)]
    pub fn widened(self, error: f64) -> Self {
        Self { error: self.error + error, ..self }
    }

    /// The rounded value, and whether the error cannot change it. A NaN is never decided.
    #[inline(always)]
    pub fn round(self) -> (f64, bool) {
        self.value.round(self.error)
    }

    /// The rounded value if it is decided, and otherwise the third stage's.
    #[inline(always)]
    pub fn round_or(self, third: impl FnOnce() -> Wide) -> f64 {
        match self.round() {
            (value, true) => value,
            _ => third().round(),
        }
    }

    /// This times a positive constant. The bound must have room for two more roundings of the low
    /// part, and for 2^-103 of the value.
    #[inline(always)]
    pub fn times(self, factor: Double) -> Self {
        let (high, rounding) = two_product(self.value.high, factor.high);
        let low = fma(self.value.low, factor.high, fma(self.value.high, factor.low, rounding));
        Self { value: Double { high, low }, error: self.error * factor.high }
    }

    /// The quotient. Its bound is of first order, which suffices wherever it is small enough to decide.
    #[inline(always)]
    pub fn over(self, divisor: Self) -> Self {
        let denominator = divisor.value.normalized();
        let value = self.value.normalized().over(denominator);
        let size = value.high.abs();
        let reciprocal = (1.0 / denominator.high).abs();
        let inherited = fma(size, divisor.error, self.error) * reciprocal;
        Self { value, error: fma(size, power_of_two(-100), inherited) }
    }
}
