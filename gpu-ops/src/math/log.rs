//! The natural logarithm.
//!
//! With x = 2^e * m and m between 0.707 and 1.415, a table gives a 9-bit c near 1 / m, and
//! ln x = e ln 2 - ln c + ln(1 + z), where z = c m - 1 is exact and |z| < 2^-8. Near 1, c is 1, so
//! nothing cancels. The script that makes the table checks each property that is used here.

use super::bits::{FRACTION_BITS, power_of_two};
use super::double::{Double, ordered_two_sum, two_product};
use super::tables::log::{FIRST, LN_2, LOGARITHMS, TAYLOR};
use super::wide::Wide;
use crate::arch::fma;

/// The bits of a table entry that hold c.
const CODE_MASK: u64 = 0x1ff;

/// ln x, correctly rounded.
///
/// The first stage errs by less than 2^-66 relative, and decides all but one argument in 2^12. The
/// second errs by less than 2^-84, the third by less than 2^-175. These bounds come from the error
/// analysis in the source, and are tested but not machine-checked. That the third stage always
/// suffices rests on published searches for the hardest cases, which need under 120 bits.
#[inline(always)]
pub fn log(x: f64) -> f64 {
    match fast(x) {
        (value, true) => value,
        _ => slow(x),
    }
}

/// For a positive normal x: e, then -ln c with a high part that is a multiple of 2^-42, then z.
#[inline(always)]
fn reduce(x: f64) -> (f64, Double, f64) {
    let shifted = x.to_bits().wrapping_sub(FIRST);
    let [high, low] = LOGARITHMS[(shifted >> 44) as usize % LOGARITHMS.len()];
    let m = f64::from_bits(x.to_bits().wrapping_sub(shifted >> FRACTION_BITS << FRACTION_BITS));
    let c = f64::from_bits(0.5_f64.to_bits() | (high & CODE_MASK) << 44);
    // The signed field becomes a double without a conversion, which AVX2 lacks for 64-bit integers.
    let e = f64::from_bits(power_of_two(52).to_bits() | (shifted >> FRACTION_BITS ^ 0x800))
        - (power_of_two(52) + 2048.0);
    (e, Double::from_bits([high & !CODE_MASK, low]), fma(c, m, -1.0))
}

/// The first stage, and whether it decides the result.
#[inline(always)]
pub fn fast(x: f64) -> (f64, bool) {
    // The cubic term is below 2^-16.5 of the result and carries at most 8 roundings, the test's included.
    const ERROR: f64 = power_of_two(-66);
    let (e, table, z) = reduce(x);
    let coefficient = |degree: usize| f64::from_bits(TAYLOR[degree - 1][0]);
    let square = z * z;
    let pair = |degree: usize| fma(coefficient(degree + 1), z, coefficient(degree));
    let series = fma(fma(fma(coefficient(9), square, pair(7)), square, pair(5)), square, pair(3));
    let quadratic = fma(-0.5 * z, z, z);
    let quadratic_low = fma(-0.5 * z, z, z - quadratic);
    let (high, rounding) = ordered_two_sum(fma(e, f64::from_bits(LN_2[0]), table.high), quadratic);
    let low =
        fma(square * z, series, (rounding + quadratic_low) + fma(e, f64::from_bits(LN_2[1]), table.low));
    let (value, decided) = Double { high, low }.round(high.abs() * ERROR);
    (value, decided & (x >= f64::MIN_POSITIVE) & (x < f64::INFINITY))
}

/// The later stages, for any argument.
#[inline(never)]
pub fn slow(x: f64) -> f64 {
    if x == 0.0 {
        return f64::NEG_INFINITY;
    }
    if x < 0.0 || !x.is_finite() {
        return if x > 0.0 { x } else { f64::NAN };
    }
    let lift = if x < f64::MIN_POSITIVE { 54 } else { 0 };
    let (e, table, z) = reduce(x * power_of_two(lift));
    let (e, z) = (e - f64::from(lift), Double::from(z));
    // The table's 96 bits after the point set the error, as a result with c != 1 is above 2^-11.
    let whole = Double::from(fma(e, f64::from_bits(LN_2[0]), table.high))
        + two_product(e, f64::from_bits(LN_2[1])).into();
    let value = whole + table.low.into() + z * z.polynomial(&TAYLOR);
    match value.round(value.high.abs() * power_of_two(-84)) {
        (rounded, true) => rounded,
        _ => wide(Wide::from(x), value).round(),
    }
}

/// ln x with an absolute error below 2^-229, from an estimate within 2^-74.
pub(super) fn wide(x: Wide, estimate: Double) -> Wide {
    let estimate = Wide::from(estimate.high) + Wide::from(estimate.low);
    let t = x * super::exp::wide(-estimate) - Wide::from(1.0);
    estimate + (t - t * t * (Wide::from(0.5) - t.divided(3)))
}
