//! The exact sum and sum of squares of many numbers, in one pass for each span of exponents.

use crate::arch::unrolled;
use crate::math::bits::significand_and_exponent;

/// The exponents of a span. Ordinary data needs one, and 2^31 squares of its numbers still fit 256 bits.
pub const SPAN: u32 = 56;
/// So many spans cover all doubles.
pub const MAX_SPANS: usize = 2046_usize.div_ceil(SPAN as usize);

/// The sum in three words of two's complement, and the sum of squares in four. The low words come first.
pub type SpanSums = ([u64; 3], [u64; 4]);

pub const NOTHING: SpanSums = ([0; 3], [0; 4]);

/// The exponent of the unit of a span's sum. The spans count down from the exponent `top`.
#[inline(always)]
pub fn unit_of_span(top: i32, span: usize) -> i32 {
    top + 1 - (span as i32 + 1) * SPAN as i32
}

#[inline(always)]
fn add<const N: usize>(a: [u64; N], b: [u64; N], mut carry: bool) -> [u64; N] {
    unrolled(
        #[inline(always)]
        |k| {
            let sum;
            (sum, carry) = a[k].carrying_add(b[k], carry);
            sum
        },
    )
}

#[inline(always)]
pub fn join(a: SpanSums, b: SpanSums) -> SpanSums {
    (add(a.0, b.0, false), add(a.1, b.1, false))
}

/// Adds `x` if it belongs to the span with this unit. What is not finite lies above every span.
#[inline(always)]
pub fn include(sums: SpanSums, x: f64, unit: i32) -> SpanSums {
    let (significand, exponent) = significand_and_exponent(x);
    let shift = (exponent - unit) as u32;
    let significand = if shift < SPAN { significand } else { 0 };
    let low = significand << (shift % 64);
    let high = significand >> 1 >> (63 - shift % 64);

    let product = |a: u64, b: u64| u128::from(a) * u128::from(b);
    let bottom = product(low, low);
    let middle = product(low, high << 1) + (bottom >> 64);
    let top = product(high, high) + (middle >> 64);
    let square = [bottom as u64, middle as u64, top as u64, (top >> 64) as u64];
    let sign = u64::from(x.is_sign_negative()).wrapping_neg();
    (add(sums.0, [low ^ sign, high ^ sign, sign], x.is_sign_negative()), add(sums.1, square, false))
}
