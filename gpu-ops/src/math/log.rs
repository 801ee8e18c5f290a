//! The natural logarithm, whose stages also serve its relatives, `pow` and the inverse hyperbolic
//! functions.
//!
//! With x = 2^e * m and m between 0.707 and 1.415, a table gives a 9-bit c near 1 / m, and
//! ln x = e ln 2 - ln c + ln(1 + z), where z = c m - 1 is exact and |z| < 2^-8. Near 1, c is 1, so
//! nothing cancels. The script that makes the table checks each property that is used here.

use super::bits::{FRACTION_BITS, power_of_two, signed_top_field};
use super::double::{Double, ordered_two_sum, two_product, two_sum};
use super::estimate::{Estimate, ROUNDING};
use super::table::polynomial;
use super::tables::log::{FIRST, LN_2, LOGARITHMS, TAYLOR};
use super::wide::Wide;
use crate::arch::fma;

/// The bits of a table entry that hold c.
const CODE_MASK: u64 = 0x1ff;

/// The relative error of [`Reduced::expand_further`]. The quartic term is below 2^-24.9 of the result
/// and carries at most 7 roundings.
pub(super) const FURTHER_ERROR: f64 = power_of_two(-75);

/// An argument as 2^e / c * (1 + z).
#[derive(Clone, Copy)]
pub(super) struct Reduced {
    pub e: f64,
    /// -ln c, with a high part that is a multiple of 2^-42.
    table: Double,
    pub z: f64,
    /// c / 2^e, for e below 1023.
    factor: f64,
}

impl Reduced {
    /// For a positive normal x.
    #[inline(always)]
    pub fn new(x: f64) -> Self {
        let shifted = x.to_bits().wrapping_sub(FIRST);
        let entry = LOGARITHMS.at(shifted >> 44);
        let unscaled =
            |x: f64| f64::from_bits(x.to_bits().wrapping_sub(shifted >> FRACTION_BITS << FRACTION_BITS));
        let c = f64::from_bits(0.5_f64.to_bits() | (entry.high.to_bits() & CODE_MASK) << 44);
        Self {
            e: signed_top_field(shifted),
            table: Double { high: f64::from_bits(entry.high.to_bits() & !CODE_MASK), low: entry.low },
            z: fma(c, unscaled(x), -1.0),
            factor: c * unscaled(1.0),
        }
    }

    /// For a positive finite x.
    #[inline(always)]
    pub fn of_any(x: f64) -> Self {
        let lift = if x < f64::MIN_POSITIVE { 54 } else { 0 };
        let reduced = Self::new(x * power_of_two(lift));
        Self { e: reduced.e - f64::from(lift), ..reduced }
    }

    /// e ln 2 - ln c, with an exact high part.
    #[inline(always)]
    fn whole(self) -> Double {
        let ln_2 = Double::from_bits(LN_2);
        Double { high: fma(self.e, ln_2.high, self.table.high), low: fma(self.e, ln_2.low, self.table.low) }
    }

    /// The logarithm plus a `correction` below 2^-50. Passing -0 costs no instruction.
    #[inline(always)]
    fn expand_with(self, correction: f64) -> Estimate {
        let z = self.z;
        let whole = self.whole();
        let square = z * z;
        let pair = |degree: f64| fma(-1.0 / (degree + 1.0), z, 1.0 / degree);
        let cube = square * z;
        let series = polynomial(square, [pair(3.0), pair(5.0), pair(7.0), 1.0 / 9.0]);
        let quadratic = fma(-0.5 * z, z, z);
        let quadratic_low = fma(-0.5 * z, z, z - quadratic);
        let (high, rounding) = ordered_two_sum(whole.high, quadratic);
        let low = fma(cube, series, (rounding + quadratic_low) + (whole.low + correction));
        // The cubic term carries 7 roundings, the test's included, and a change of base adds 2. The
        // other low parts are below 2^-32 of the result, and carry at most 10.
        let error = fma(cube.abs(), 10.0 / 3.0 * ROUNDING, high.abs() * power_of_two(-81));
        Estimate { value: Double { high, low }, error }
    }

    /// The logarithm of the argument plus `low`, which is below 2^-51 of it. Beyond the bound, the
    /// neglected square of that ratio costs 2^-103.
    #[inline(always)]
    pub fn expand_plus(self, low: f64) -> Estimate {
        let z_low = low * self.factor;
        let linear = fma(-z_low, self.z, z_low);
        self.expand_with(fma(linear, self.z * self.z, linear))
    }

    /// The logarithm within [`FURTHER_ERROR`], normalised: the cubic term is in double-double too.
    #[inline(always)]
    pub fn expand_further(self) -> Double {
        let z = self.z;
        let whole = self.whole();
        let third = Double::from_bits(TAYLOR[2]);
        let (square, square_low) = two_product(z, z);
        let pair = |degree: f64| fma(1.0 / (degree + 1.0), z, -1.0 / degree);
        let series = polynomial(square, [pair(4.0), pair(6.0), pair(8.0), -0.1]);
        // ln(1 + z) = z + z^2 w.
        let w = fma(z, third.high, -0.5);
        let w_low = fma(square, series, fma(z, third.low, fma(z, third.high, -0.5 - w)));
        let part = fma(square, w, z);
        let part_low = fma(square, w_low, fma(square_low, w, fma(square, w, z - part)));
        let (high, rounding) = ordered_two_sum(whole.high, part);
        ordered_two_sum(high, part_low + (rounding + whole.low)).into()
    }

    /// The logarithm of the argument plus `low`, in double-double.
    #[inline(never)]
    pub fn refine_plus(self, low: f64) -> Estimate {
        let ln_2 = Double::from_bits(LN_2);
        let z = Double::from(if low == 0.0 { (self.z, 0.0) } else { two_sum(self.z, low * self.factor) });
        let whole = Double::from(self.whole().high) + two_product(self.e, ln_2.low).into();
        let value = whole + self.table.low.into() + z * z.polynomial(&TAYLOR);
        // The table and ln 2 have 96 bits after the point.
        let table_error = if self.table.high == 0.0 { 0.0 } else { power_of_two(-96) };
        Estimate::within(value, power_of_two(-94)).widened(table_error)
    }
}

/// ln(1 + t) for |t| < 2^-30, with a relative error below 2^-240.
#[inline(never)]
pub(super) fn wide_series(t: Wide) -> Wide {
    t * (1..9).rev().fold(Wide::from(0.0), |sum, degree| Wide::ONE.divided(degree) - t * sum)
}

/// ln x with an absolute error below 2^-229, from an estimate within 2^-30.
#[inline(never)]
pub(super) fn wide(x: Wide, estimate: Estimate) -> Wide {
    let estimate = Wide::from(estimate.value.high);
    estimate + wide_series(x * super::exp::wide(-estimate) - Wide::ONE)
}

/// Whether the first stage takes this argument: it is positive and normal.
#[inline(always)]
pub(super) fn is_ordinary(x: f64) -> bool {
    (f64::MIN_POSITIVE..f64::INFINITY).contains(&x)
}

/// The logarithm of an argument that is not positive and finite.
#[inline(always)]
pub(super) fn special(x: f64) -> Option<f64> {
    match x {
        0.0 => Some(f64::NEG_INFINITY),
        f64::INFINITY => Some(x),
        0.0.. => None,
        _ => Some(f64::NAN),
    }
}

#[inline(always)]
pub(super) fn first(x: f64) -> Estimate {
    Reduced::new(x).expand_with(-0.0)
}

#[inline(never)]
pub(super) fn second(x: f64) -> Estimate {
    Reduced::of_any(x).refine_plus(0.0)
}

pub(super) fn third(x: f64) -> Wide {
    wide(x.into(), second(x))
}

/// The first stage, and whether it decides the result.
#[inline(always)]
pub fn fast(x: f64) -> (f64, bool) {
    let (value, decided) = first(x).round();
    (value, decided & is_ordinary(x))
}

/// The later stages, for any argument.
#[inline(never)]
pub fn slow(x: f64) -> f64 {
    special(x).unwrap_or_else(|| second(x).round_or(|| third(x)))
}
