//! Sums, means and dot products, rounded once. Mathematics fixes the bits, so any order will do.
//!
//! One pass adds the terms in double-double and bounds its own error. Where the bound cannot decide
//! the rounding, integers take over: one parallel pass for each span of 64 exponents that holds a
//! term, which for ordinary data is one or two.

use super::long_sum::{self, LongSum, Term};
use crate::Point;
use crate::arch::fma;
use crate::math::bits::power_of_two;
use crate::math::double::{two_product, two_sum};
use crate::memory::{In, Source, element};
use crate::outcome::Outcome;
use crate::team::Team;

element! {
    /// `high` and the exact sum of the corrections make the exact total.
    struct Estimate {
        high: f64,
        /// The corrections, added with rounding.
        low: f64,
        /// Their magnitudes, which bound that rounding.
        slack: f64,
    }
}

impl Estimate {
    const NOTHING: Self = Self { high: 0.0, low: 0.0, slack: 0.0 };

    #[inline(always)]
    fn corrected(self, high: f64, correction: f64) -> Self {
        Self { high, low: self.low + correction, slack: self.slack + correction.abs() }
    }

    #[inline(always)]
    fn plus_product(self, x: f64, y: f64) -> Self {
        let (product, product_error) = two_product(x, y);
        let (high, error) = two_sum(self.high, product);
        self.corrected(high, error + product_error)
    }

    #[inline(always)]
    fn plus_cross_product(self, a: Point, b: Point) -> Self {
        self.plus_product(a.x, b.y).plus_product(-b.x, a.y)
    }

    /// The rounded total of so many products, if this decides it.
    #[inline(always)]
    fn of_products(self, count: usize) -> Option<f64> {
        // A product that underflows loses less than 2^-1074.
        decided(self.high, self.low, self.error(count) + power_of_two(-1000))
    }

    #[inline(always)]
    fn merge(self, other: Self) -> Self {
        let (high, error) = two_sum(self.high, other.high);
        Self { high, low: self.low + other.low, slack: self.slack + other.slack }.corrected(high, error)
    }

    /// Twice the worst error of adding the at most `2 * terms` corrections in any order.
    #[inline(always)]
    fn error(self, terms: usize) -> f64 {
        self.slack * ((terms + 2) as f64 * power_of_two(-51))
    }
}

/// `high + low` rounded, if moving it by `error` either way changes nothing.
#[inline(always)]
fn decided(high: f64, low: f64, error: f64) -> Option<f64> {
    let below = high + (low - error);
    (below == high + (low + error) && below.is_finite()).then_some(below)
}

#[inline(always)]
fn estimate(team: &impl Team, terms: impl Source<Item = f64>) -> Estimate {
    team.fold(
        terms,
        Estimate::NOTHING,
        #[inline(always)]
        |total, x| {
            let (high, error) = two_sum(total.high, x);
            total.corrected(high, error)
        },
        Estimate::merge,
    )
}

/// Adds the terms to `total`, without any rounding.
#[inline(never)]
pub fn accumulate(team: &impl Team, total: &mut LongSum, terms: impl Source<Item = Term>) {
    let mut limbs = team.fold(terms, 0, |limbs, term| limbs | term.limb_mask(), |a: u64, b| a | b);
    while limbs != 0 {
        let limb = limbs.trailing_zeros();
        let step = move |partial, term: Term| term.add_to(partial, limb);
        total.add(team.fold(terms.costing(4), [0; 4], step, |a, b| long_sum::add(a, b, false)), limb);
        limbs &= limbs - 1;
    }
}

#[inline(never)]
fn exactly(team: &impl Team, terms: impl Source<Item = Term>, divisor: usize) -> f64 {
    let mut total = LongSum::ZERO;
    accumulate(team, &mut total, terms);
    total.round(divisor as u32)
}

/// The sum of finite terms; infinite if it overflows, and +0 if it is exactly zero.
#[inline(always)]
pub fn sum(team: &impl Team, terms: impl Source<Item = f64>) -> Outcome<f64> {
    let total = estimate(team, terms);
    let quick = decided(total.high, total.low, total.error(terms.len()));
    Ok(quick.unwrap_or_else(|| exactly(team, terms.map(Term::number), 1)))
}

/// [`sum`] of an array, compiled once for all its callers.
#[inline(never)]
pub fn sum_of(team: &impl Team, x: In) -> f64 {
    sum(team, x).unwrap_or(f64::NAN)
}

/// The mean of finite terms, of which there is at least one.
#[inline(always)]
pub fn mean(team: &impl Team, terms: impl Source<Item = f64>) -> Outcome<f64> {
    Ok(quotient(team, terms, terms.len()))
}

/// The sum of finite terms over a divisor from 1 up; infinite if that overflows.
#[inline(always)]
pub fn quotient(team: &impl Team, terms: impl Source<Item = f64>, divisor: usize) -> f64 {
    let total = estimate(team, terms);
    let quick = quick_quotient(total.high, total.low, total.error(terms.len()), divisor as f64);
    quick.unwrap_or_else(|| exactly(team, terms.map(Term::number), divisor))
}

/// A sum within `error` of `high + low`, divided by `count` and rounded, unless that cannot be decided.
#[inline(always)]
pub fn quick_quotient(high: f64, low: f64, error: f64, count: f64) -> Option<f64> {
    let quotient = high / count;
    let rest = (fma(-quotient, count, high) + low) / count;
    // The last term covers underflow, and leaves tiny means and zeros to the integers.
    decided(quotient, rest, error / count + rest.abs() * power_of_two(-50) + power_of_two(-1000))
}

/// The rounded sum of the products, unless one pass cannot decide it.
#[inline(always)]
fn quick_dot(team: &impl Team, pairs: impl Source<Item = (f64, f64)>) -> Option<f64> {
    let total = team.fold(
        pairs,
        Estimate::NOTHING,
        #[inline(always)]
        |total, (x, y)| total.plus_product(x, y),
        Estimate::merge,
    );
    total.of_products(pairs.len())
}

/// The rounded sum of each point's cross product with the next, and of the last with the first, unless one pass cannot
/// decide it. Its magnitude is above 2^-1000. There is at least one point.
#[inline(always)]
pub fn quick_shoelace(team: &impl Team, points: In<Point>) -> Option<f64> {
    let last = points.len().saturating_sub(1);
    let open = team.fold(
        (points.take(last), points.skip(1)),
        Estimate::NOTHING,
        #[inline(always)]
        |total, (a, b)| total.plus_cross_product(a, b),
        Estimate::merge,
    );
    let closed = team.single(move |lane| open.plus_cross_product(points.at(lane, last), points.at(lane, 0)));
    closed.of_products(2 * points.len())
}

/// The sum of the exact products of finite pairs; infinite if it overflows.
#[inline(always)]
pub fn dot(team: &impl Team, pairs: impl Source<Item = (f64, f64)>) -> Outcome<f64> {
    Ok(quick_dot(team, pairs).unwrap_or_else(|| dot_by_integers(team, pairs)))
}

/// [`dot`], for a sum that an estimate has failed to decide.
#[inline(always)]
pub fn dot_by_integers(team: &impl Team, pairs: impl Source<Item = (f64, f64)>) -> f64 {
    exactly(team, pairs.map(|(x, y)| Term::product(x, y)), 1)
}

/// The sum of an array rounded to 53 bits, as a finite double and the exponent that scales it.
#[inline(never)]
pub fn unbounded_sum(team: &impl Team, x: In) -> (f64, i32) {
    match sum_of(team, x) {
        total if total.is_finite() => (total, 0),
        _ => (exactly(team, x.map(Term::number), 1 << 31), 31),
    }
}

/// The dot product of two arrays, in the form of [`unbounded_sum`].
#[inline(never)]
pub fn unbounded_dot(team: &impl Team, x: In, y: In) -> (f64, i32) {
    if let Some(total) = quick_dot(team, (x, y)) {
        return (total, 0);
    }
    let mut total = LongSum::ZERO;
    accumulate(team, &mut total, (x, y).map(|(x, y)| Term::product(x, y)));
    total.round_unbounded()
}

/// Whether the exact products of a few finite pairs have a negative sum. It runs on one thread.
#[inline(never)]
pub fn dot_is_negative(pairs: &[(f64, f64)]) -> bool {
    let mut total = LongSum::ZERO;
    pairs.iter().for_each(|&(x, y)| total.add_term(Term::product(x, y)));
    total.round_unbounded().0 < 0.0
}
