//! Numbers that neither overflow nor underflow. Each operation rounds once, to 53 bits.

use core::ops::{Add, Div, Mul, Neg, Sub};

use crate::algorithms::exact_sum::unbounded_sum;
use crate::arch::sqrt;
use crate::math::bits::{FRACTION_MASK, exponent, power_of_two};
use crate::memory::{In, element};
use crate::team::Team;

element! {
    /// `fraction * 2^exponent`. The fraction is zero, or its magnitude is in [1, 2).
    pub struct Unbounded {
        pub fraction: f64,
        pub exponent: i64,
    }
}

impl Unbounded {
    /// Zero has an exponent below all others, so that it needs no case of its own in a sum.
    pub const NOUGHT: Self = Self { fraction: 0.0, exponent: -(1 << 60) };

    pub const ONE: Self = Self { fraction: 1.0, exponent: 0 };

    /// `x * 2^shift`, for an x that is normal or zero.
    #[inline(always)]
    fn normal(x: f64, shift: i64) -> Self {
        let fraction = f64::from_bits(x.to_bits() & (1 << 63 | FRACTION_MASK) | 1.0_f64.to_bits());
        if x == 0.0 { Self::NOUGHT } else { Self { fraction, exponent: shift + i64::from(exponent(x)) } }
    }

    /// `x * 2^shift`, for a finite x.
    #[inline(always)]
    pub fn scaled(x: f64, shift: i64) -> Self {
        let lift = if x.abs() < f64::MIN_POSITIVE { 64 } else { 0 };
        Self::normal(x * power_of_two(lift), shift - i64::from(lift))
    }

    /// `a - b`.
    #[inline(always)]
    pub fn difference(a: f64, b: f64) -> Self {
        let fits = (a - b).is_finite();
        Self::scaled(if fits { a - b } else { 0.5 * a - 0.5 * b }, i64::from(!fits))
    }

    /// The exact sum of an array, rounded once.
    #[inline(always)]
    pub fn total(team: &impl Team, x: In) -> Self {
        let (total, shift) = unbounded_sum(team, x);
        Self::scaled(total, shift.into())
    }

    /// The nearest double, which may be infinite.
    #[inline(always)]
    pub fn value(self) -> f64 {
        // The first product is exact, so only the second rounds.
        let exponent = self.exponent.clamp(-1100, 1100) as i32;
        self.fraction * power_of_two(exponent / 2) * power_of_two(exponent - exponent / 2)
    }

    /// This times 2^`shift`.
    #[inline(always)]
    pub fn shifted(self, shift: i64) -> Self {
        Self { exponent: self.exponent + shift, ..self }
    }

    /// -1, 0 or 1.
    #[inline(always)]
    pub fn sign(self) -> i32 {
        i32::from(self.fraction > 0.0) - i32::from(self.fraction < 0.0)
    }

    #[inline(always)]
    pub fn abs(self) -> Self {
        Self { fraction: self.fraction.abs(), ..self }
    }

    /// The square root of the magnitude.
    #[inline(always)]
    pub fn root(self) -> Self {
        Self::normal(sqrt(self.fraction.abs() * power_of_two(self.exponent as i32 & 1)), self.exponent >> 1)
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

    #[inline(always)]
    pub fn is_below(self, other: Self) -> bool {
        let top = self.exponent.max(other.exponent);
        self.aligned(top) < other.aligned(top)
    }

    /// The fraction that goes with the larger exponent `top`, or a stand-in too small to matter.
    #[inline(always)]
    fn aligned(self, top: i64) -> f64 {
        self.fraction * power_of_two((self.exponent - top).max(-128) as i32)
    }
}

/// For a finite number.
impl From<f64> for Unbounded {
    #[inline(always)]
    fn from(x: f64) -> Self {
        Self::scaled(x, 0)
    }
}

impl Neg for Unbounded {
    type Output = Self;

    #[inline(always)]
    fn neg(self) -> Self {
        Self { fraction: -self.fraction, ..self }
    }
}

impl Add for Unbounded {
    type Output = Self;

    #[inline(always)]
    fn add(self, other: Self) -> Self {
        let top = self.exponent.max(other.exponent);
        Self::normal(self.aligned(top) + other.aligned(top), top)
    }
}

impl Sub for Unbounded {
    type Output = Self;

    #[inline(always)]
    fn sub(self, other: Self) -> Self {
        self + -other
    }
}

impl Mul for Unbounded {
    type Output = Self;

    #[inline(always)]
    fn mul(self, other: Self) -> Self {
        Self::normal(self.fraction * other.fraction, self.exponent + other.exponent)
    }
}

/// The divisor must not be zero.
impl Div for Unbounded {
    type Output = Self;

    #[inline(always)]
    fn div(self, other: Self) -> Self {
        Self::normal(self.fraction / other.fraction, self.exponent - other.exponent)
    }
}
