//! Numbers that neither overflow nor underflow. Each operation rounds once, to 53 bits.

use core::ops::{Add, Div, Mul, Neg, Sub};

use crate::algorithms::exact_sum::unbounded_sum;
use crate::algorithms::moments::largest_magnitude;
use crate::math::bits::{FRACTION_MASK, exponent, power_of_two, scale};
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

    /// `x * 2^shift`, for a finite x.
    #[inline(always)]
    pub fn scaled(x: f64, shift: i64) -> Self {
        let lift = if x.abs() < f64::MIN_POSITIVE { 64 } else { 0 };
        let normal = x * power_of_two(lift);
        let fraction = f64::from_bits(normal.to_bits() & (1 << 63 | FRACTION_MASK) | 1.0_f64.to_bits());
        if x == 0.0 {
            Self::NOUGHT
        } else {
            Self { fraction, exponent: shift + i64::from(exponent(normal) - lift) }
        }
    }

    #[inline(always)]
    pub fn of(x: f64) -> Self {
        Self::scaled(x, 0)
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
        scale(self.fraction, self.exponent.clamp(-4096, 4096) as i32)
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
        Self::scaled(self.aligned(top) + other.aligned(top), top)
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
        Self::scaled(self.fraction * other.fraction, self.exponent + other.exponent)
    }
}

/// The divisor must not be zero.
impl Div for Unbounded {
    type Output = Self;

    #[inline(always)]
    fn div(self, other: Self) -> Self {
        Self::scaled(self.fraction / other.fraction, self.exponent - other.exponent)
    }
}

/// The greatest magnitude in an array, compiled once for all its callers.
#[inline(never)]
pub fn largest_of(team: &impl Team, x: In) -> f64 {
    largest_magnitude(team, x)
}

/// A power of two for work that is linear in `x`. Scaled by it, the data can grow 2^70 times
/// without overflow, and is otherwise as far from underflow as it can be.
#[inline(always)]
pub fn linear_scale(team: &impl Team, x: In) -> f64 {
    power_of_two((950 - exponent(largest_of(team, x))).min(1000))
}
