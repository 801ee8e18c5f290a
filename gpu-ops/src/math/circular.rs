//! The sine, cosine and tangent.
//!
//! With k the integer nearest 256 |x| / pi, a table gives the sine and cosine of k pi / 256, and the
//! addition formula does the rest. Below 2^36 the steps come off in floating point (Cody and Waite).
//! Above, and in the third stage, x is multiplied in integers by just those bits of 1 / (2 pi) that
//! matter (Payne and Hanek). No double is within 2^-62 of a multiple of pi / 2, except zero.

use super::addition::Tangent;
use super::bits::{ROUNDER, power_of_two, significand_and_exponent, times_sign};
use super::double::{Double, two_product};
use super::estimate::Estimate;
use super::tables::circular::{INVERSE_STEP, SINES, STEP, TURNS_PER_RADIAN};
use super::tables::wide::RIGHT_ANGLE;
use super::wide::Wide;
use crate::arch::{fma, unrolled};

/// The steps in a right angle.
const QUARTER: u64 = 128;
const MODERATE: f64 = power_of_two(36);
/// Below this, the sine and tangent round to x and the cosine to 1.
const TINY: f64 = power_of_two(-27);

/// A non-negative argument as k steps and a rest.
#[derive(Clone, Copy)]
struct Reduced {
    /// A number that ends in k.
    steps: u64,
    rest: Double,
    /// What the rest adds to the absolute error.
    error: f64,
}

impl Reduced {
    /// For a moderate x. The high part of the rest is exact; the low part is below 2^-54 x.
    #[inline(always)]
    fn new(x: f64) -> Self {
        let shifted = fma(x, f64::from_bits(INVERSE_STEP), ROUNDER);
        let k = shifted - ROUNDER;
        let rest = Double { high: fma(-k, f64::from_bits(STEP[0]), x), low: -k * f64::from_bits(STEP[1]) };
        Self { steps: shifted.to_bits(), rest, error: x * power_of_two(-103) }
    }

    /// For any finite x, with a normalised rest.
    #[inline(never)]
    fn refined(x: f64) -> Self {
        if x >= MODERATE {
            let (steps, fraction) = count_steps(x);
            let step = Double::from_bits([STEP[0], STEP[1]]);
            return Self { steps, rest: fraction.to_double() * step, error: 0.0 };
        }
        let Self { steps, rest, .. } = Self::new(x);
        let k = f64::from_bits(steps) - ROUNDER;
        let product = Double::from(two_product(-k, f64::from_bits(STEP[1])));
        let rest = Double::from(rest.high) + product + (-k * f64::from_bits(STEP[2])).into();
        Self { steps, rest, error: x * power_of_two(-155) }
    }

    #[inline(always)]
    fn sine(self) -> Tangent {
        // One quadrant serves all four, so that a warp's lookups touch few cache lines.
        let (within, steps) = (self.steps % QUARTER, self.steps);
        let index = if steps & QUARTER == 0 { within } else { QUARTER - within };
        let signed = |index: u64, steps: u64| {
            let entry = SINES.at(index);
            let sign = steps >> 8 << 63;
            Double::from_bits([entry.high.to_bits() ^ sign, entry.low.to_bits() ^ sign])
        };
        Tangent {
            value: signed(index, steps),
            slope: signed(QUARTER - index, steps.wrapping_add(QUARTER)),
            curvature: -1.0,
        }
    }

    #[inline(always)]
    fn expand(self, tangent: Tangent) -> Estimate {
        tangent.expand(self.rest).widened(self.error)
    }

    fn refine(self, tangent: Tangent) -> Estimate {
        tangent.refine(self.rest).widened(self.error)
    }
}

/// k modulo 512, and the fraction of a step that is left, within 2^-255. For a finite x >= 2^-76.
#[inline(never)]
fn count_steps(x: f64) -> (u64, Wide) {
    let (significand, exponent) = significand_and_exponent(x);
    // Earlier bits give whole turns.
    let start = (exponent + 128).max(0) as usize;
    let word = |k: usize| TURNS_PER_RADIAN.get(start / 64 + k).copied().unwrap_or(0);
    let mut carry = 0;
    let turn: [u64; 5] = unrolled(
        #[inline(always)]
        |k| {
            let limb = word(4 - k) << (start % 64) | word(5 - k) >> 1 >> (63 - start % 64);
            let product;
            (product, carry) = limb.carrying_mul(significand, carry);
            product
        },
    );
    // The top 9 bits count steps. From half a step on, the rest is measured back from the next.
    let next = turn[4] >> 54 & 1;
    let fraction =
        Wide::from_limbs(0, unrolled(|k| (turn[k + 1] << 9 | turn[k] >> 55) ^ next.wrapping_neg()));
    ((turn[4] >> 55) + next, if next == 1 { -fraction } else { fraction })
}

/// sin(`right_angles` pi / 2 + `rest`) within 2^-248 relative, for |rest| < 0.8.
#[inline(never)]
pub(super) fn wide_sine(right_angles: u64, rest: Wide) -> Wide {
    let square = rest * rest;
    let odd = u32::from(right_angles & 1 == 0);
    let term = |sum: Wide, k: u32| Wide::ONE - (sum * square).divided((2 * k + odd) * (2 * k + odd - 1));
    let series = (1..28).rev().fold(Wide::ONE, term);
    let magnitude = if odd == 1 { series * rest } else { series };
    if right_angles & 2 == 0 { magnitude } else { -magnitude }
}

/// sin(x + `right_angles` pi / 2) within 2^-195 relative.
#[inline(never)]
fn shifted_sine(x: f64, right_angles: u64) -> Wide {
    let (steps, fraction) = count_steps(x);
    let nearest = (steps + QUARTER / 2) / QUARTER;
    let steps_left = f64::from(steps as i32 - (nearest * QUARTER) as i32);
    wide_sine(nearest + right_angles, (Wide::from(steps_left) + fraction) * RIGHT_ANGLE.scaled(-7))
}

/// The later stages of an odd function that is x near zero.
#[inline(always)]
fn finish_odd(x: f64, magnitude: impl FnOnce(f64) -> f64) -> f64 {
    match x.abs() {
        ..TINY => x,
        size @ ..f64::INFINITY => times_sign(magnitude(size), x),
        _ => f64::NAN,
    }
}

pub mod sin {
    use super::*;

    #[inline(always)]
    pub(in crate::math) fn first(x: f64) -> Estimate {
        let reduced = Reduced::new(x);
        reduced.expand(reduced.sine())
    }

    pub(in crate::math) fn second(x: f64) -> Estimate {
        let reduced = Reduced::refined(x);
        reduced.refine(reduced.sine())
    }

    pub(in crate::math) fn third(x: f64) -> Wide {
        shifted_sine(x, 0)
    }

    /// The first stage, and whether it decides the result.
    #[inline(always)]
    pub fn fast(x: f64) -> (f64, bool) {
        let (value, decided) = first(x.abs()).round();
        (times_sign(value, x), decided & (x.abs() < MODERATE))
    }

    /// The later stages, for any argument.
    #[inline(never)]
    pub fn slow(x: f64) -> f64 {
        finish_odd(x, |x| second(x).round_or(|| third(x)))
    }
}

pub mod cos {
    use super::*;

    #[inline(always)]
    pub(in crate::math) fn first(x: f64) -> Estimate {
        let reduced = Reduced::new(x);
        reduced.expand(reduced.sine().derivative())
    }

    pub(in crate::math) fn second(x: f64) -> Estimate {
        let reduced = Reduced::refined(x);
        reduced.refine(reduced.sine().derivative())
    }

    pub(in crate::math) fn third(x: f64) -> Wide {
        shifted_sine(x, 1)
    }

    /// The first stage, and whether it decides the result.
    #[inline(always)]
    pub fn fast(x: f64) -> (f64, bool) {
        let (value, decided) = first(x.abs()).round();
        (value, decided & (x.abs() < MODERATE))
    }

    /// The later stages, for any argument.
    #[inline(never)]
    pub fn slow(x: f64) -> f64 {
        match x.abs() {
            ..TINY => 1.0,
            x @ ..f64::INFINITY => second(x).round_or(|| third(x)),
            _ => f64::NAN,
        }
    }
}

pub mod tan {
    use super::*;

    #[inline(always)]
    pub(in crate::math) fn first(x: f64) -> Estimate {
        sin::first(x).over(cos::first(x))
    }

    pub(in crate::math) fn second(x: f64) -> Estimate {
        let reduced = Reduced::refined(x);
        reduced.refine(reduced.sine()).over(reduced.refine(reduced.sine().derivative()))
    }

    pub(in crate::math) fn third(x: f64) -> Wide {
        sin::third(x) * cos::third(x).reciprocal()
    }

    /// The first stage, and whether it decides the result.
    #[inline(always)]
    pub fn fast(x: f64) -> (f64, bool) {
        let (value, decided) = first(x.abs()).round();
        (times_sign(value, x), decided & (x.abs() < MODERATE))
    }

    /// The later stages, for any argument.
    #[inline(never)]
    pub fn slow(x: f64) -> f64 {
        finish_odd(x, |x| second(x).round_or(|| third(x)))
    }
}
