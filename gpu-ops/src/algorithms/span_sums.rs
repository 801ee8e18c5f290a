//! The exact sum and sum of squares of many numbers, in one pass for each span of exponents.
//!
//! A number is cut into limbs so short that their products add up without a carry. So no step waits for another, and
//! a CPU can use its vectors.

use crate::arch::{multiply_add, unroll, unrolled};
use crate::math::bits::significand_and_exponent;
use crate::memory::{Shared, element};

/// The bits of a limb.
pub const LIMB_BITS: u32 = 28;
const LIMB_MASK: u64 = (1 << LIMB_BITS) - 1;
const LIMBS: usize = 4;
/// The exponents of a span. Ordinary data needs one.
pub const SPAN: u32 = 2 * LIMB_BITS;
/// So many spans cover all doubles.
pub const MAX_SPANS: usize = 2046_usize.div_ceil(SPAN as usize);
/// The most numbers in a [`Run`]: four products of limbs for each still fit a word.
pub const LONGEST_RUN: usize = 1 << (62 - 2 * LIMB_BITS);

element! {
    /// The sums of up to 2^31 numbers. Word k counts units of 2^(k [`LIMB_BITS`]).
    #[derive(Debug)]
    #[repr(C)]
    pub struct SpanSums {
        /// Of the numbers.
        pub sum: [i64; LIMBS],
        /// Of their squares.
        pub squares: [u64; 2 * LIMBS],
    }
}

impl SpanSums {
    #[inline(always)]
    pub(crate) fn join(self, other: Self) -> Self {
        Self {
            sum: unrolled(|k| self.sum[k].wrapping_add(other.sum[k])),
            squares: unrolled(|k| self.squares[k].wrapping_add(other.squares[k])),
        }
    }
}

/// The exponent of the unit of a span's sum. The spans count down from the exponent `top`.
#[inline(always)]
pub fn unit_of_span(top: i32, span: usize) -> i32 {
    top + 1 - (span as i32 + 1) * SPAN as i32
}

/// The sums of a few numbers, whose words may be nearly full.
#[derive(Clone, Copy)]
pub struct Run(SpanSums);

impl Run {
    pub const EMPTY: Self = Self(SpanSums::ZERO);

    /// Adds `x` if it belongs to the span with this unit. What is not finite lies above every span.
    #[inline(always)]
    pub fn include(&mut self, x: f64, unit: i32) {
        let (significand, exponent) = significand_and_exponent(x);
        let shift = (exponent - unit) as u32;
        let significand = if shift < SPAN { significand } else { 0 };
        let halves = [significand.wrapping_shl(shift), significand.wrapping_shr(SPAN.wrapping_sub(shift))];
        let limbs: [i32; LIMBS] =
            unrolled(|k| (halves[k / 2] >> (k as u32 % 2 * LIMB_BITS) & LIMB_MASK) as i32);
        let sign = (x.to_bits() as i64 >> 63) as i32 | 1;
        let Self(SpanSums { sum, squares }) = self;
        unroll::<LIMBS>(
            #[inline(always)]
            |i| {
                sum[i] = multiply_add(limbs[i], sign, sum[i]);
                unroll::<LIMBS>(
                    #[inline(always)]
                    |j| {
                        if j <= i {
                            let factor = if j < i { 2 * limbs[j] } else { limbs[j] };
                            squares[i + j] = multiply_add(limbs[i], factor, squares[i + j] as i64) as u64;
                        }
                    },
                );
            },
        );
    }

    /// Each word passes its upper bits on, which leaves room for all other runs.
    #[inline(always)]
    pub fn sums(self) -> SpanSums {
        let Self(SpanSums { sum, squares }) = self;
        let carry = |k: usize| if k > 0 { squares[k - 1] >> LIMB_BITS } else { 0 };
        SpanSums { sum, squares: unrolled(|k| (squares[k] & LIMB_MASK) + carry(k)) }
    }
}
