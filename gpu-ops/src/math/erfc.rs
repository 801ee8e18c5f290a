//! The complementary error function.
//!
//! For x >= 0 it is e^(-x^2) g(x), where g varies slowly. With x = a + h and a + 2 the nearest number of 8 bits,
//! a table gives g(a). Since g' = 2 x g - 2 / sqrt(pi), the later Taylor coefficients follow
//! (n + 1) c_(n+1) = 2 a c_n + 2 c_(n-1). For a negative x, the result is 2 - erfc |x|.

use super::bits::{exponent, power_of_two};
use super::double::{Double, ordered_two_sum, two_product};
use super::erf;
use super::estimate::{Estimate, ROUNDING};
use super::exp::{self, Reduced, Scaled};
use super::tables::erfc::{SCALED_VALUES, SLOPE_AT_ZERO};
use super::tables::wide::ERF_SLOPE;
use super::wide::Wide;
use crate::arch::{fma, unroll};

/// Below this, the result rounds to 2.
const SATURATED: f64 = -6.0;
/// Below this, the result is a normal number.
const NORMAL_LIMIT: f64 = 26.5;
/// From here on, it rounds to zero.
const RANGE_LIMIT: f64 = 27.3;
/// The bits of x + 2 that do not select an entry.
const DROPPED_BITS: u32 = 45;

/// The start of g's Taylor series about the nearest point of the table.
struct Series {
    a: f64,
    /// At most 2^-8 of a + 2.
    h: f64,
    value: Double,
    /// Its sum cancels up to 11 bits.
    slope: Double,
}

impl Series {
    #[inline(always)]
    fn at(x: f64) -> Self {
        let field = (x + 2.0).to_bits().wrapping_add(1 << (DROPPED_BITS - 1)) >> DROPPED_BITS;
        let a = f64::from_bits(field << DROPPED_BITS) - 2.0;
        let value = SCALED_VALUES.at(field.wrapping_sub(2.0_f64.to_bits() >> DROPPED_BITS));
        let at_zero = Double::from_bits(SLOPE_AT_ZERO);
        let (product, product_error) = two_product(2.0 * a, value.high);
        let (high, rounding) = ordered_two_sum(at_zero.high, product);
        let low = fma(2.0 * a, value.low, rounding + (product_error + at_zero.low));
        Self { a, h: x - a, value, slope: Double { high, low }.normalized() }
    }
}

/// -x^2, exactly unless it underflows.
#[inline(always)]
fn exponent_of(x: f64) -> Double {
    two_product(-x, x).into()
}

/// For x from 0 to the range's limit. It leaves out the power of two of e^(-x^2).
#[inline(always)]
pub(super) fn first(x: f64) -> Estimate {
    let Series { a, h, value, slope } = Series::at(x);
    // Each `term` is c_n h^(n - 2). The first cancels too, so it takes the low parts.
    let quadratic = fma(a, slope.high, value.high) + fma(a, slope.low, value.low);
    let mut previous = quadratic;
    let mut term = fma(a, quadratic, slope.high) * (2.0 / 3.0 * h);
    let mut later = term;
    unroll::<6>(
        #[inline(always)]
        |k| {
            let next = fma(a * h, term, h * h * previous) * (2.0 / (k + 4) as f64);
            previous = term;
            term = next;
            later += next;
        },
    );
    let high = fma(slope.high, h, value.high);
    let rounding = fma(slope.high, h, value.high - high);
    let curve = quadratic + later;
    let factor =
        Double { high, low: fma(h * h, curve, rounding + fma(slope.low, h, value.low)) }.normalized();
    // The quadratic term carries 5 roundings, and the recurrence magnifies two of them at most fivefold as a h
    // grows to 1.7. The terms left out are below 2^-75.
    let magnified = fma(8.0, (a * h).abs(), 5.5) * ROUNDING;
    let factor_error = fma(h * h * quadratic, magnified, high * power_of_two(-73));
    let power = Reduced::new(exponent_of(x)).expand();
    let power_value = power.value.normalized();
    Estimate {
        value: power_value * factor,
        error: fma(power_value.high, factor_error, power.error * factor.high),
    }
}

/// For x from 0 to the range's limit. The estimate lies between 1 and 2.
pub(super) fn second(x: f64) -> Scaled {
    let Series { a, h, value, slope } = Series::at(x);
    let linear = Double::from(two_product(2.0 * a, h));
    let square = Double::from(two_product(2.0 * h, h));
    let mut previous = value;
    let mut term = slope * h.into();
    let mut later = term;
    for degree in 2..15 {
        let next = (linear * term + square * previous).over(f64::from(degree).into());
        previous = term;
        term = next;
        later = later + next;
    }
    let power = exp::refined(Estimate { value: exponent_of(x), error: 0.0 });
    let product = power.estimate.value * (value + later);
    let shift = exponent(product.high);
    Scaled {
        estimate: Estimate::within(product.times_exactly(power_of_two(-shift)), power_of_two(-94)),
        exponent: power.exponent + shift,
    }
}

/// For x from 0 up: 1 - erf x, or from 5 on Laplace's continued fraction x + (1/2) / (x + (2/2) / (x + ...)).
pub(super) fn third(x: f64) -> Wide {
    // Enough for 2^-200 at x = 5.
    const DEPTH: u32 = 160;
    if x < 5.0 {
        return Wide::ONE - erf::third(x);
    }
    let x = Wide::from(x);
    let mut numerator = x;
    let mut denominator = Wide::ONE;
    for n in (1..DEPTH).rev() {
        let next = x * numerator + denominator * (0.5 * f64::from(n)).into();
        denominator = numerator;
        numerator = next;
    }
    ERF_SLOPE.scaled(-1) * exp::wide(-(x * x)) * denominator * numerator.reciprocal()
}

/// 2 less `unit` times the tail, where the unit is a power of two.
#[inline(always)]
fn reflected(tail: Estimate, unit: f64) -> Estimate {
    let (high, rounding) = ordered_two_sum(2.0, -unit * tail.value.high);
    Estimate {
        value: Double { high, low: fma(-unit, tail.value.low, rounding) },
        error: fma(unit, tail.error, power_of_two(-103)),
    }
}

/// The first stage, and whether it decides the result.
#[inline(always)]
pub fn fast(x: f64) -> (f64, bool) {
    let size = if x < SATURATED { -SATURATED } else { x.abs() };
    let tail = first(size);
    let steps = Reduced::new(exponent_of(size)).steps;
    let (value, decided) = if x < 0.0 { reflected(tail, exp::scaled(1.0, steps)) } else { tail }.round();
    let value = if x < 0.0 { value } else { exp::scaled(value, steps) };
    let is_zero = x >= RANGE_LIMIT;
    (if is_zero { 0.0 } else { value }, decided & (x < NORMAL_LIMIT) | is_zero)
}

/// The later stages, for any argument.
#[inline(never)]
pub fn slow(x: f64) -> f64 {
    match x {
        _ if x.abs() < power_of_two(-56) => 1.0,
        ..SATURATED => 2.0,
        SATURATED..0.0 => {
            let tail = second(-x);
            reflected(tail.estimate, power_of_two(tail.exponent)).round_or(|| Wide::ONE.scaled(1) - third(-x))
        }
        0.0..RANGE_LIMIT => second(x).round_or(|| third(x)),
        RANGE_LIMIT.. => 0.0,
        _ => f64::NAN,
    }
}
