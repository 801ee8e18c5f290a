//! Majorization, decided on exact partial sums.
//!
//! The terms are cut into signed digits of 32 bits, as many as their exponents span. Sums of
//! digits need no carries, so one integer scan gives each stretch of terms the exact sum before it.

use crate::algorithms::sorting::sorted_copy;
use crate::algorithms::unbounded::Unbounded;
use crate::declare::prelude::*;
use crate::math::bits::{round_bits, significand_and_exponent};
use crate::memory::divide;

operations! {
    /// Whether x and y have the same sum, and for every k the k largest elements of x add up to at
    /// least as much as those of y. Each sum is exact, then rounded once, and cannot overflow.
    #[operation("order.majorizes@1", family = 0, opcode = 11, Exact, "O(n log n)")]
    #[cases(
        "[0, 5, 1], [2, 2, 2] => true",
        "[2, 2, 2], [0, 5, 1] => false",
        "[1e308, 1e308, -1e308, -1e308, 5e-324], [5e-324, 0, 0, 0, 0] => true",
        "[1.5e308, 1e308], [1e308, 1e308] => false",
    )]
    fn majorizes(x: Vector[n](U), y: Vector[n](U)) -> Boolean {
        scratch {
            let digits = n.div_ceil(STRETCH as u32) * MOST_DIGITS as i64;
            words::<Unbounded>(2 * n) + n + sort_scratch::<u64>(n).max(2 * digits + scan_scratch::<i64>(digits))
        };
        |team, _, mut scratch| {
            let mut of_x = scratch.take(n)?;
            let mut of_y = scratch.take(n)?;
            sums_of_largest(team, &mut of_x, x, scratch.lend())?;
            sums_of_largest(team, &mut of_y, y, scratch)?;
            let sums = (of_x.view(), of_y.view(), indices(n));
            Ok(team.all(sums, move |(x, y, k)| !(x.is_below(y) || (k + 1 == n && y.is_below(x)))))
        }
    }
}

const STRETCH: usize = 64;
/// Exponents differ by at most 2045, a significand has 53 bits, and 2^31 terms add 31.
const MOST_DIGITS: usize = 67;

/// Digit `place` of x, with its sign, where the lowest digit counts units of 2^`unit`.
#[inline(always)]
fn digit(x: f64, unit: i32, place: usize) -> i64 {
    let (significand, exponent) = significand_and_exponent(x);
    let bits = match exponent - unit - 32 * place as i32 {
        shift @ 0..32 => significand << shift,
        shift @ -63..0 => significand >> -shift,
        _ => 0,
    };
    let magnitude = i64::from(bits as u32);
    if x < 0.0 { -magnitude } else { magnitude }
}

/// The number with these sums of digits, rounded once.
#[inline(always)]
fn round_digits(digits: &[i64], unit: i32) -> Unbounded {
    let sign = if digits.iter().fold(0, |carry, digit| (carry + digit) >> 32) < 0 { -1 } else { 1 };
    // The last three digits, and in the lowest bit whether any came before them.
    let mut carry = 0;
    let mut window = 0_u128;
    let mut leading = 0;
    let mut top = 0;
    for (place, digit) in digits.iter().enumerate() {
        carry += sign * digit;
        window = u128::from(carry as u32) << 64 | window >> 32 | u128::from(window as u32 != 0);
        if carry as u32 != 0 {
            (leading, top) = (window, place as i64);
        }
        carry >>= 32;
    }
    Unbounded::scaled(sign as f64 * round_bits(leading, 0), i64::from(unit) + 32 * top - 64)
}

/// Sets `out[k]` to the sum of the k + 1 largest elements.
#[inline(never)]
fn sums_of_largest(team: &impl Team, out: &mut Out<Unbounded>, x: In, mut scratch: Scratch) -> Outcome<()> {
    let n = x.len();
    let sorted = sorted_copy(team, x, &mut scratch)?;
    let widen = |a: (i32, i32), b: (i32, i32)| (a.0.min(b.0), a.1.max(b.1));
    let include = move |range, x: f64| {
        let exponent = significand_and_exponent(x).1;
        if x == 0.0 { range } else { widen(range, (exponent, exponent)) }
    };
    let (unit, highest) = team.fold(x, (971, -1074), include, widen);
    let places = ((highest - unit).max(0) as usize + 53 + 31).div_ceil(32).min(MOST_DIGITS);
    let stretches = n.div_ceil(STRETCH);
    let term = move |lane: &Lane, k: usize| sorted.at(lane, n - 1 - k);

    let mut totals = scratch.take(places * stretches)?;
    let mut sums = scratch.take(places * stretches)?;
    team.fill(&mut totals, 4 * STRETCH, move |lane, index| {
        let (place, stretch) = divide(index, stretches);
        (stretch * STRETCH..n.min((stretch + 1) * STRETCH))
            .map(|k| digit(term(lane, k), unit, place))
            .sum::<i64>()
    });
    // The scan runs on from one place into the next, so each place subtracts what it started from.
    team.scan(&mut sums, Fill::Unchecked, totals.view(), i64::wrapping_add, |_, _, sum| sum, scratch)?;
    let sums = sums.view();
    team.each(out.chunks(STRETCH), 8 * places * STRETCH, move |lane, stretch, mut out| {
        let before = |index: usize| if index == 0 { 0 } else { sums.at(lane, index - 1) };
        let mut digits = [0; MOST_DIGITS];
        let digits = &mut digits[..places.min(MOST_DIGITS)];
        for (place, sum) in digits.iter_mut().enumerate() {
            *sum = before(place * stretches + stretch).wrapping_sub(before(place * stretches));
        }
        for k in 0..out.len() {
            let term = term(lane, stretch * STRETCH + k);
            digits.iter_mut().enumerate().for_each(|(place, sum)| *sum += digit(term, unit, place));
            out.set(lane, k, round_digits(digits, unit));
        }
    });
    Ok(())
}
