//! Sums of products of doubles, with the true sign for all finite factors.
//!
//! A product of up to four doubles is an integer of at most 212 bits times a power of two. The terms
//! enter a 320-bit accumulator in order of exponent, 64 exponents at a time, and after each span the
//! lowest word leaves as a signed digit. Everything below a digit adds up to little more than half
//! of its unit, so the highest digit that is not zero decides the sign, and the digits give the sum
//! to about two units in the last place. The width does not depend on the range of the exponents.

use crate::algorithms::unbounded::Unbounded;
use crate::arch::unroll;
use crate::math::bits::{exponent, significand_and_exponent};

const WORDS: usize = 5;

/// The exponent of the product's lowest bit, unless the product is zero.
#[inline(always)]
fn unit_exponent<const DEGREE: usize>(factors: [f64; DEGREE]) -> Option<i32> {
    let vanishes = factors.iter().fold(false, |zero, &x| zero | (x == 0.0));
    (!vanishes).then(|| factors.iter().map(|&x| exponent(x).max(-1022) - 52).sum())
}

/// Adds the product of the signed significands, times 2^`shift`, in two's complement.
#[inline(always)]
fn accumulate<const DEGREE: usize>(total: &mut [u64; WORDS], factors: [f64; DEGREE], shift: i32) {
    let mut product = [1 << (shift & 63), 0, 0, 0, 0];
    let mut negative = false;
    unroll::<DEGREE>(
        #[inline(always)]
        |k| {
            let significand = significand_and_exponent(factors[k]).0;
            let mut carry = 0;
            for word in &mut product {
                (*word, carry) = u64::carrying_mul(*word, significand, carry);
            }
            negative ^= factors[k] < 0.0;
        },
    );
    let mut carry = negative;
    for (sum, word) in total.iter_mut().zip(product) {
        (*sum, carry) = sum.carrying_add(if negative { !word } else { word }, carry);
    }
}

/// The sum over k below `count`, which is at most 64, of the product of `term(k)`.
#[inline(always)]
pub fn sum<const DEGREE: usize>(count: usize, term: impl Fn(usize) -> [f64; DEGREE]) -> Unbounded {
    const { assert!(53 * DEGREE + 64 + 8 <= 64 * WORDS) };
    let units = (0..count).filter_map(|k| unit_exponent(term(k)));
    let (mut base, top) = units.fold((i32::MAX, i32::MIN), |(low, high), e| (low.min(e), high.max(e)));
    let mut total = [0; WORDS];
    let mut sum = Unbounded::NOUGHT;
    while base <= top || total.iter().fold(0, |bits, word| bits | word) != 0 {
        for k in 0..if base <= top { count } else { 0 } {
            let factors = term(k);
            if let Some(unit) = unit_exponent(factors).filter(|unit| (base..base + 64).contains(unit)) {
                accumulate(&mut total, factors, unit - base);
            }
        }
        let digit = total[0] as i64;
        if digit != 0 {
            sum = sum + Unbounded::scaled(digit as f64, base.into());
        }
        total = [total[1], total[2], total[3], total[4], (total[4] as i64 >> 63) as u64];
        let mut carry = digit < 0;
        for word in &mut total {
            (*word, carry) = word.overflowing_add(carry.into());
        }
        base += 64;
    }
    sum
}
