//! How far apart two distributions are, and the projective distance of two positive vectors.

use core::f64::consts::LN_2;

use super::quick::{ln, ln_ratio};
use crate::algorithms::distribution::{confined, distance_of_roots, is_surely_one, require_distributions};
use crate::algorithms::unbounded::Unbounded;
use crate::arch::{fma, sqrt};
use crate::declare::prelude::*;
use crate::math::bits::power_of_two;
use crate::math::log1p;
use crate::memory::{Shared, element};

operations! {
    /// The sum of -p_i ln q_i where p_i > 0, in nats.
    #[operation("information.cross-entropy@1", family = 5, opcode = 7, Stable, "O(n)")]
    #[invalid("p or q is not a distribution, or q_i = 0 where p_i > 0")]
    #[cases("[1, 0, 0], [0.25, 0.75, 0] => ~1.3862943611198906", "[1, 0], [5e-324, 1] => ~744.4400719213812", "[0.5, 0.5], [1, 0] => invalid")]
    #[samples(p = Distribution, q = Distribution)]
    fn cross_entropy(p: Vector[n], q: Vector[n]) -> Scalar {
        |team, _, _| cross_entropy(team, p, q)
    }

    /// The sum of -p_i ln q_i where p_i > 0, in nats. It is never negative.
    #[operation("information.cross-entropy@2", family = 5, opcode = 1007, Stable, "O(n)")]
    #[invalid("p or q is not a distribution, or q_i = 0 where p_i > 0")]
    #[cases(
        "[1, 0, 0], [0.25, 0.75, 0] => ~1.3862943611198906",
        "[1], [1.0000000000000002] => 0",
        "[0.5, 0.5], [1, 0] => invalid",
    )]
    #[samples(p = Distribution, q = Distribution)]
    fn cross_entropy_2(p: Vector[n], q: Vector[n]) -> Scalar {
        |team, _, _| Ok(confined(cross_entropy(team, p, q)?, f64::INFINITY))
    }

    /// The sum of p_i ln(p_i / q_i) where p_i > 0, in nats.
    #[operation("information.kullback-leibler@1", family = 5, opcode = 11, Stable, "O(n)")]
    #[invalid("p or q is not a distribution, or q_i = 0 where p_i > 0")]
    #[cases(
        "[0.5, 0.5, 0], [0.25, 0.25, 0.5] => ~0.6931471805599453",
        "[1, 0], [5e-324, 1] => ~744.4400719213812",
        "[0.3, 0.7], [0.3, 0.7] => 0",
        "[0.5, 0.5], [1, 0] => invalid",
    )]
    #[samples(p = Distribution, q = Distribution)]
    fn kullback_leibler(p: Vector[n], q: Vector[n]) -> Scalar {
        |team, _, _| kullback_leibler(team, p, q)
    }

    /// The sum of p_i ln(p_i / q_i) where p_i > 0, in nats. It is never negative.
    #[operation("information.kullback-leibler@2", family = 5, opcode = 1011, Stable, "O(n)")]
    #[invalid("p or q is not a distribution, or q_i = 0 where p_i > 0")]
    #[cases(
        "[0.5, 0.5, 0], [0.25, 0.25, 0.5] => ~0.6931471805599453",
        "[0.3, 0.7], [0.30000000000000004, 0.7] => 0",
        "[0.5, 0.5], [1, 0] => invalid",
    )]
    #[samples(p = Distribution, q = Distribution)]
    fn kullback_leibler_2(p: Vector[n], q: Vector[n]) -> Scalar {
        |team, _, _| Ok(confined(kullback_leibler(team, p, q)?, f64::INFINITY))
    }

    /// The mean of the Kullback-Leibler divergences of p and of q from their average, in nats. It
    /// is never negative.
    #[operation("information.jensen-shannon@1", family = 5, opcode = 10, Stable, "O(n)")]
    #[invalid("p or q is not a distribution")]
    #[cases("[0.5, 0.5, 0], [0, 0.5, 0.5] => ~0.34657359027997264", "[0.3, 0, 0.7], [0.3, 0, 0.7] => 0", "[1], [0.9] => invalid")]
    #[samples(p = Distribution, q = Distribution)]
    fn jensen_shannon(p: Vector[n], q: Vector[n]) -> Scalar {
        |team, _, _| jensen_shannon(team, p, q)
    }

    /// The mean of the Kullback-Leibler divergences of p and of q from their average, in nats. It lies in
    /// [0, ln 2].
    #[operation("information.jensen-shannon@2", family = 5, opcode = 1010, Stable, "O(n)")]
    #[invalid("p or q is not a distribution")]
    #[cases(
        "[0.5, 0.5, 0], [0, 0.5, 0.5] => ~0.34657359027997264",
        "[1.00000000001, 0], [0, 1] => 0.6931471805599453",
        "[1], [0.9] => invalid",
    )]
    #[samples(p = Distribution, q = Distribution)]
    fn jensen_shannon_2(p: Vector[n], q: Vector[n]) -> Scalar {
        |team, _, _| Ok(confined(jensen_shannon(team, p, q)?, LN_2))
    }

    /// The sum of the roots of the products p_i q_i.
    #[operation("information.bhattacharyya-coefficient@1", family = 5, opcode = 4, Stable, "O(n)")]
    #[invalid("p or q is not a distribution")]
    #[cases("[0.36, 0.64], [0.64, 0.36] => ~0.96", "[1, 1e-200, 0], [0, 1e-200, 1] => ~1e-200", "[], [] => invalid")]
    #[samples(p = Distribution, q = Distribution)]
    fn bhattacharyya_coefficient(p: Vector[n], q: Vector[n]) -> Scalar {
        |team, _, _| bhattacharyya(team, p, q)
    }

    /// The sum of the roots of the products p_i q_i. It lies in [0, 1].
    #[operation("information.bhattacharyya-coefficient@2", family = 5, opcode = 1004, Stable, "O(n)")]
    #[invalid("p or q is not a distribution")]
    #[cases(
        "[0.36, 0.64], [0.64, 0.36] => ~0.96",
        "[0.5, 0.50000000001], [0.5, 0.5] => 1",
        "[], [] => invalid",
    )]
    #[samples(p = Distribution, q = Distribution)]
    fn bhattacharyya_coefficient_2(p: Vector[n], q: Vector[n]) -> Scalar {
        |team, _, _| Ok(confined(bhattacharyya(team, p, q)?, 1.0))
    }

    /// The Euclidean distance between the roots of p and the roots of q, over the root of 2. It
    /// keeps its relative accuracy when they are close.
    #[operation("information.hellinger-distance@1", family = 5, opcode = 9, Stable, "O(n)")]
    #[invalid("p or q is not a distribution")]
    #[cases("[0.36, 0.64], [0.64, 0.36] => ~0.2", "[1, 0, 0], [0, 1, 0] => 1", "[2, -1], [0.5, 0.5] => invalid")]
    #[samples(p = Distribution, q = Distribution)]
    fn hellinger_distance(p: Vector[n], q: Vector[n]) -> Scalar {
        |team, _, _| distance_of_roots(team, p, q, 0.5)
    }

    /// The Euclidean distance between the roots of p and the roots of q, over the root of 2. It lies in [0,
    /// 1], and keeps its relative accuracy when they are close.
    #[operation("information.hellinger-distance@2", family = 5, opcode = 1009, Stable, "O(n)")]
    #[invalid("p or q is not a distribution")]
    #[cases(
        "[0.36, 0.64], [0.64, 0.36] => ~0.2",
        "[1.00000000001, 0], [0, 1] => 1",
        "[2, -1], [0.5, 0.5] => invalid",
    )]
    #[samples(p = Distribution, q = Distribution)]
    fn hellinger_distance_2(p: Vector[n], q: Vector[n]) -> Scalar {
        |team, _, _| Ok(confined(distance_of_roots(team, p, q, 0.5)?, 1.0))
    }

    /// Half the sum of |p_i - q_i|: the most by which the chance of any event differs.
    #[operation("information.total-variation-distance@1", family = 5, opcode = 15, Stable, "O(n)")]
    #[invalid("p or q is not a distribution")]
    #[cases("[0.5, 0.5, 0], [0.25, 0.25, 0.5] => 0.5", "[1], [1] => 0", "[1], [1.001] => invalid")]
    #[samples(p = Distribution, q = Distribution)]
    fn total_variation_distance(p: Vector[n], q: Vector[n]) -> Scalar {
        |team, _, _| total_variation(team, p, q)
    }

    /// Half the sum of |p_i - q_i|: the most by which the chance of any event differs. It lies in [0, 1].
    #[operation("information.total-variation-distance@2", family = 5, opcode = 1015, Stable, "O(n)")]
    #[invalid("p or q is not a distribution")]
    #[cases(
        "[0.5, 0.5, 0], [0.25, 0.25, 0.5] => 0.5",
        "[1.00000000001, 0], [0, 1] => 1",
        "[1], [1.001] => invalid",
    )]
    #[samples(p = Distribution, q = Distribution)]
    fn total_variation_distance_2(p: Vector[n], q: Vector[n]) -> Scalar {
        |team, _, _| Ok(confined(total_variation(team, p, q)?, 1.0))
    }

    /// The logarithm of the greatest ratio x_i / y_i over the least.
    #[operation("projective.hilbert-distance@1", family = 0, opcode = 12, Stable, "O(n)")]
    #[invalid("n = 0, or an element of x or y is not above 0")]
    #[cases(
        "[1, 4, 3], [1, 1, 2] => ~1.3862943611198906",
        "[1e300, 1e-300], [1e-300, 1e300] => ~2763.1021115928547",
        "[1, 1.0000000000000002], [3, 3] => ~2.220446049250313e-16",
        "[1, 0], [1, 1] => invalid",
    )]
    #[samples(x = Positive, y = Positive)]
    fn hilbert_distance(x: Vector[n](U), y: Vector[n](U)) -> Scalar {
        requires n >= 1;
        |team, _, _| hilbert(team, x, y)
    }
}

/// Adding +0 keeps a sum of zeros positive.
#[inline(always)]
fn sum(team: &impl Team, terms: impl Source<Item = f64>) -> f64 {
    team.reduce(terms, 0.0, |a, b| a + b) + 0.0
}

/// Requires two distributions, of which q allows all that p does.
#[inline(never)]
fn require_support(team: &impl Team, p: In, q: In) -> Outcome<()> {
    require_distributions(team, p, q)?;
    require(team.all((p, q), |(p, q)| (p == 0.0) | (q > 0.0)))
}

fn cross_entropy(team: &impl Team, p: In, q: In) -> Outcome<f64> {
    require_support(team, p, q)?;
    Ok(cross_entropy_of(team, p, q))
}

fn jensen_shannon(team: &impl Team, p: In, q: In) -> Outcome<f64> {
    require_distributions(team, p, q)?;
    let terms = (p, q).map(
        #[inline(always)]
        |(p, q)| mixture_term(p, q),
    );
    Ok(0.5 * sum(team, terms.costing(32)))
}

fn bhattacharyya(team: &impl Team, p: In, q: In) -> Outcome<f64> {
    require_distributions(team, p, q)?;
    Ok(sum(team, (p, q).map(|(p, q)| if p == q { p } else { sqrt(p) * sqrt(q) }).costing(8)))
}

fn total_variation(team: &impl Team, p: In, q: In) -> Outcome<f64> {
    require_distributions(team, p, q)?;
    Ok(0.5 * sum(team, (p, q).map(|(p, q)| (p - q).abs())))
}

/// The pass that adds the terms also settles, for nearly all operands, that they are valid.
fn kullback_leibler(team: &impl Team, p: In, q: In) -> Outcome<f64> {
    let terms = (p, q).map(
        #[inline(always)]
        |(p, q)| {
            let allowed = (p > 0.0) & (q > 0.0) | (p == 0.0) & (q >= 0.0);
            (p * ln_ratio(p, q), if allowed { p } else { f64::INFINITY }, q)
        },
    );
    let (divergence, p_total, q_total) =
        team.reduce(terms.costing(16), (0.0, 0.0, 0.0), |a, b| (a.0 + b.0, a.1 + b.1, a.2 + b.2));
    if !(is_surely_one(p_total) && is_surely_one(q_total)) {
        require_support(team, p, q)?;
    }
    Ok(divergence + 0.0)
}

/// The sum of -p_i ln q_i, where q_i is zero only if p_i is.
#[inline(never)]
pub fn cross_entropy_of(team: &impl Team, p: In, q: In) -> f64 {
    let terms = (p, q).map(
        #[inline(always)]
        |(p, q)| -p * ln(q),
    );
    sum(team, terms.costing(16))
}

/// p ln(p / r) + q ln(q / r), where r is the mean of p and q.
#[inline(always)]
fn mixture_term(p: f64, q: f64) -> f64 {
    let total = p + q;
    let gap = (p - q) / total;
    let square = gap * gap;
    // The two logarithms cancel for a small gap g, where they make (p + q) sum g^2k / (2k (2k - 1)).
    let tail = fma(fma(fma(1.0 / 90.0, square, 1.0 / 56.0), square, 1.0 / 30.0), square, 1.0 / 12.0);
    let near = total * square * fma(tail, square, 0.5);
    let far = p * ln(2.0 * p / total) + q * ln(2.0 * q / total);
    if p == q {
        0.0
    } else if square < power_of_two(-10) {
        near
    } else {
        far
    }
}

element! {
    /// A positive ratio to twice the working precision. The fields are in the order of their significance.
    #[derive(PartialEq, PartialOrd)]
    struct Ratio {
        exponent: i64,
        /// In [1, 2).
        fraction: f64,
        /// What rounding took from the fraction.
        error: f64,
    }
}

#[inline(always)]
fn ratio(x: f64, y: f64) -> Ratio {
    let (x, y) = (Unbounded::from(x), Unbounded::from(y));
    let short = x.fraction < y.fraction;
    let dividend = if short { 2.0 * x.fraction } else { x.fraction };
    let high = dividend / y.fraction;
    Ratio {
        exponent: x.exponent - y.exponent - i64::from(short),
        fraction: high,
        error: fma(-high, y.fraction, dividend) / y.fraction,
    }
}

fn hilbert(team: &impl Team, x: In, y: In) -> Outcome<f64> {
    require(team.all((x, y), |(x, y)| (x > 0.0) & (y > 0.0)))?;
    let widen = |a: (Ratio, Ratio), b: (Ratio, Ratio)| {
        (if b.0 < a.0 { b.0 } else { a.0 }, if b.1 > a.1 { b.1 } else { a.1 })
    };
    let (least, greatest) = team.fold(
        (x, y).costing(16),
        (Ratio { exponent: i64::MAX, ..Ratio::ZERO }, Ratio { exponent: i64::MIN, ..Ratio::ZERO }),
        #[inline(always)]
        move |range, (x, y)| widen(range, (ratio(x, y), ratio(x, y))),
        widen,
    );
    // Up to two doublings stay with the fractions, so that the two parts cannot cancel.
    let doublings = greatest.exponent - least.exponent;
    let kept = doublings.clamp(0, 2);
    let factor = power_of_two(kept as i32);
    let excess = ((greatest.fraction * factor - least.fraction) + (greatest.error * factor - least.error))
        / least.fraction;
    Ok(fma((doublings - kept) as f64, LN_2, log1p(excess)))
}
