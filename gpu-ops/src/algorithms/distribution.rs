//! What counts as a probability distribution, and how far apart two are.

use super::exact_sum::sum_of;
use crate::arch::sqrt;
use crate::math::bits::power_of_two;
use crate::memory::{In, Source};
use crate::outcome::{Outcome, Reason};
use crate::team::Team;

/// How far the rounded total of a distribution may lie from 1. [`Reason::NotDistribution`] quotes it.
pub const TOTAL_TOLERANCE: f64 = 1e-10;

/// Makes the result invalid unless `p` has no negative entry and a total within the tolerance of 1.
#[inline(never)]
pub fn require_distribution(team: &impl Team, p: In) -> Outcome<()> {
    let total = team.reduce(p.map(|p| if p >= 0.0 { p } else { f64::INFINITY }), 0.0, |a, b| a + b);
    let holds = is_surely_one(total) || total < 2.0 && (sum_of(team, p) - 1.0).abs() <= TOTAL_TOLERANCE;
    if holds { Ok(()) } else { Err(Reason::NotDistribution.into()) }
}

/// Whether terms that are not negative, and that `reduce` adds up to `total`, have an exact sum
/// within the tolerance of 1. No term passes through more than 40 roundings.
#[inline(always)]
pub fn is_surely_one(total: f64) -> bool {
    (total - 1.0).abs() <= TOTAL_TOLERANCE - power_of_two(-46)
}

/// As [`require_distribution`], for two.
#[inline(always)]
pub fn require_distributions(team: &impl Team, p: In, q: In) -> Outcome<()> {
    require_distribution(team, p)?;
    require_distribution(team, q)
}

/// The root of `weight` times the sum of (sqrt p_i - sqrt q_i)^2 for two distributions, with a small relative error.
#[inline(never)]
pub fn distance_of_roots(team: &impl Team, p: In, q: In, weight: f64) -> Outcome<f64> {
    require_distributions(team, p, q)?;
    // The quotient does not cancel, and the factor keeps its square from underflowing.
    let gaps =
        (p, q).map(|(p, q)| if p == q { 0.0 } else { (p - q) * power_of_two(400) / (sqrt(p) + sqrt(q)) });
    let squares = team.reduce(gaps.map(|gap| gap * gap).costing(8), 0.0, |a, b| a + b);
    Ok(sqrt(weight * squares) * power_of_two(-400))
}

/// A measure of distributions, held to its range from 0 to `greatest`. Rounding can carry it outside, and
/// so can a total that is not exactly 1.
#[inline(always)]
pub fn confined(measure: f64, greatest: f64) -> f64 {
    if measure < 0.0 {
        0.0
    } else if measure > greatest {
        greatest
    } else {
        measure
    }
}
