//! The inverse circular functions, each as the angle of a point: asin x is that of (sqrt(1 - x^2), x).
//!
//! By symmetry the point is (d, n) with 0 <= n <= d. With t the multiple of 1/128 nearest n / d, its
//! angle is atan t + atan z, where z = (n - t d) / (d + t n) and |z| <= 2^-8. The third stage turns
//! the point back by the second stage's angle, and adds the little that is left.

use super::bits::{ROUNDER, exponent, power_of_two, scale};
use super::circular::wide_sine;
use super::double::{Double, ordered_two_sum, two_product};
use super::estimate::{Estimate, ROUNDING};
use super::table::polynomial;
use super::tables::inverse_circular::{ANGLES, RIGHT_ANGLE, TAYLOR};
use super::tables::wide;
use super::wide::Wide;
use crate::arch::fma;

/// The relative error that does not shrink with z. Parts near 2^-51 are rounded in a result above 2^-8.
const FLOOR: f64 = power_of_two(-93);

/// An angle as `whole + atan z`.
#[derive(Clone, Copy)]
struct Reduced {
    /// The high part is zero or above |z|.
    whole: Double,
    z: Double,
}

impl Reduced {
    /// The angle of (x, y), or of (-x, y) if `leftward`, for non-negative coordinates.
    #[inline(always)]
    fn new(y: Double, x: Double, leftward: bool) -> Self {
        let steep = y.high > x.high;
        let pick = |a: Double, b: Double| Double {
            high: if steep { a.high } else { b.high },
            low: if steep { a.low } else { b.low },
        };
        let n = pick(x, y);
        let d = pick(y, x);
        let shifted = n.high / d.high + ROUNDER / 128.0;
        let t = shifted - ROUNDER / 128.0;
        // The high part is exact: t has 7 bits, and as many cancel.
        let numerator = Double { high: fma(-t, d.high, n.high), low: fma(-t, d.low, n.low) };
        let high = fma(t, n.high, d.high);
        let z = numerator.over(Double { high, low: fma(t, n.high, d.high - high) + fma(t, n.low, d.low) });

        let flat_base = if leftward { 2.0 } else { 0.0 };
        let base = Double::from_bits(RIGHT_ANGLE).times_exactly(if steep { 1.0 } else { flat_base });
        let sign = if steep == leftward { 1.0 } else { -1.0 };
        let angle = ANGLES.at(shifted.to_bits());
        let whole = Double { high: fma(sign, angle.high, base.high), low: fma(sign, angle.low, base.low) };
        Self { whole, z: z.times_exactly(sign) }
    }

    #[inline(always)]
    fn expand(self) -> Estimate {
        let Self { whole, z } = self;
        let square = z.high * z.high;
        let cube = square * z.high;
        let series = polynomial(square, [-1.0 / 3.0, 0.2, -1.0 / 7.0, 1.0 / 9.0]);
        let (high, rounding) = ordered_two_sum(whole.high, z.high);
        let low = fma(cube, series, (rounding + whole.low) + fma(-square, z.low, z.low));
        // The cubic term carries 6 roundings, the test's included. Dropping z^4 z.low costs less than 1.
        Estimate { value: Double { high, low }, error: fma(cube.abs(), 7.0 / 3.0 * ROUNDING, high * FLOOR) }
    }

    #[inline(never)]
    fn refine(self) -> Estimate {
        let z = self.z.normalized();
        Estimate::within(self.whole + z * (z * z).polynomial(&TAYLOR), FLOOR)
    }
}

/// The angle of (x, y) within 2^-240 relative, for y >= 0.
#[inline(never)]
fn wide_angle(y: Wide, x: Wide, estimate: Estimate) -> Wide {
    let right_angles = (estimate.value.high * core::f64::consts::FRAC_2_PI + 0.5) as u32 % 4;
    let angle = Wide::from(estimate.value.high);
    let rest = angle - wide::RIGHT_ANGLE * f64::from(right_angles).into();
    let sine = wide_sine(right_angles.into(), rest);
    let cosine = wide_sine(u64::from(right_angles) + 1, rest);
    let z = (y * cosine - x * sine) * (x * cosine + y * sine).reciprocal();
    angle + (z - (z * z * z).divided(3))
}

/// sqrt(1 - x^2), which is NaN for |x| > 1.
#[inline(always)]
fn complement(x: f64) -> Double {
    let (square, square_low) = two_product(x, x);
    let (high, rounding) = ordered_two_sum(1.0, -square);
    Double { high, low: rounding - square_low }.normalized().square_root()
}

fn wide_complement(x: f64) -> Wide {
    (Wide::ONE - Wide::from(x) * x.into()).square_root()
}

pub mod atan2 {
    use super::*;

    #[inline(always)]
    pub(in crate::math) fn first(y: f64, x: f64) -> Estimate {
        Reduced::new(y.into(), x.abs().into(), x.is_sign_negative()).expand()
    }

    pub(in crate::math) fn second(y: f64, x: f64) -> Estimate {
        Reduced::new(y.into(), x.abs().into(), x.is_sign_negative()).refine()
    }

    pub(in crate::math) fn third(y: f64, x: f64) -> Wide {
        wide_angle(y.into(), x.into(), second(y, x))
    }

    /// The first stage, and whether it decides the result.
    #[inline(always)]
    pub fn fast(y: f64, x: f64) -> (f64, bool) {
        // No low part underflows between these bounds. The origin gives NaN.
        let ordinary = |size: f64| (size < power_of_two(450)) & ((size > power_of_two(-450)) | (size == 0.0));
        let (value, decided) = first(y.abs(), x).round();
        (value.copysign(y), decided & ordinary(x.abs()) & ordinary(y.abs()))
    }

    /// The angle where y / x is below 2^-59. Such a quotient is either a midpoint of subnormal
    /// numbers, which the angle is just below, or further from every midpoint than from the angle.
    fn narrow_angle(y: f64, x: f64) -> f64 {
        if y / x > f64::MIN_POSITIVE || y / x == 0.0 {
            return y / x;
        }
        let quotient = Wide::from(y) * Wide::from(x).reciprocal();
        (quotient - quotient.scaled(-120)).round()
    }

    /// The later stages, for any arguments.
    #[inline(never)]
    pub fn slow(y: f64, x: f64) -> f64 {
        if x.is_nan() || y.is_nan() {
            return f64::NAN;
        }
        let (height, width) = match (y.abs(), x.abs()) {
            (f64::INFINITY, f64::INFINITY) => (1.0, 1.0),
            (f64::INFINITY, _) => (1.0, 0.0),
            (0.0, _) | (_, f64::INFINITY) => (0.0, 1.0),
            finite => finite,
        };
        if x.is_sign_positive() && height < width * power_of_two(-60) {
            return narrow_angle(height, width).copysign(y);
        }
        // A coordinate that is raised here is too small to move pi or pi / 2.
        let scaled = |size: f64| scale(size, -exponent(height.max(width))).max(power_of_two(-300));
        let height = scaled(height);
        let x = scaled(width).copysign(x);
        second(height, x).round_or(|| third(height, x)).copysign(y)
    }
}

pub mod atan {
    use super::*;

    /// The first stage, and whether it decides the result.
    #[inline(always)]
    pub fn fast(x: f64) -> (f64, bool) {
        let (value, decided) = atan2::first(x.abs(), 1.0).round();
        (value.copysign(x), decided)
    }

    /// The later stages, for any argument.
    #[inline(always)]
    pub fn slow(x: f64) -> f64 {
        atan2::slow(x, 1.0)
    }
}

pub mod asin {
    use super::*;

    #[inline(always)]
    pub(in crate::math) fn first(x: f64) -> Estimate {
        Reduced::new(x.into(), complement(x), false).expand()
    }

    pub(in crate::math) fn second(x: f64) -> Estimate {
        Reduced::new(x.into(), complement(x), false).refine()
    }

    pub(in crate::math) fn third(x: f64) -> Wide {
        wide_angle(x.into(), wide_complement(x), second(x))
    }

    /// The first stage, and whether it decides the result.
    #[inline(always)]
    pub fn fast(x: f64) -> (f64, bool) {
        let (value, decided) = first(x.abs()).round();
        (value.copysign(x), decided)
    }

    /// The later stages, for any argument.
    #[inline(never)]
    pub fn slow(x: f64) -> f64 {
        if x.abs() <= 1.0 { second(x.abs()).round_or(|| third(x.abs())).copysign(x) } else { f64::NAN }
    }
}

pub mod acos {
    use super::*;

    #[inline(always)]
    pub(in crate::math) fn first(x: f64) -> Estimate {
        Reduced::new(complement(x), x.abs().into(), x < 0.0).expand()
    }

    pub(in crate::math) fn second(x: f64) -> Estimate {
        Reduced::new(complement(x), x.abs().into(), x < 0.0).refine()
    }

    pub(in crate::math) fn third(x: f64) -> Wide {
        wide_angle(wide_complement(x), x.into(), second(x))
    }

    /// The first stage, and whether it decides the result.
    #[inline(always)]
    pub fn fast(x: f64) -> (f64, bool) {
        first(x).round()
    }

    /// The later stages, for any argument.
    #[inline(never)]
    pub fn slow(x: f64) -> f64 {
        if x.abs() <= 1.0 { second(x).round_or(|| third(x)) } else { f64::NAN }
    }
}
