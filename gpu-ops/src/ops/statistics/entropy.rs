//! How uncertain one distribution is.

use core::f64::consts::LN_2;

use super::divergence::cross_entropy_of;
use super::quick::{exp, ln, relative_growth};
use crate::algorithms::distribution::{confined, require_distribution};
use crate::algorithms::exact_sum::sum_of;
use crate::algorithms::moments::largest_of;
use crate::declare::prelude::*;
use crate::math::double::{Double, two_product};
use crate::math::{log, log1p, log2};

operations! {
    /// The sum of -p_i ln p_i, in nats. A zero adds nothing.
    #[operation("information.shannon-entropy@1", family = 5, opcode = 14, Stable, "O(n)")]
    #[invalid("p is not a distribution")]
    #[cases("[0.25, 0.25, 0.25, 0.25] => ~1.3862943611198906", "[0, 1] => 0", "[0.5, 0.6] => invalid")]
    #[samples(p = Distribution)]
    fn shannon_entropy(p: Vector[n]) -> Scalar {
        |team, _, _| shannon(team, p)
    }

    /// The sum of -p_i ln p_i, in nats. A zero adds nothing. It lies in [0, ln n].
    #[operation("information.shannon-entropy@2", family = 5, opcode = 1014, Stable, "O(n)")]
    #[invalid("p is not a distribution")]
    #[cases(
        "[0.5, 0.25, 0.25] => ~1.0397207708399179",
        "[0.2, 0.2, 0.2, 0.2, 0.2] => 1.6094379124341003",
        "[0, 1.0000000000000002] => 0",
        "[0.5, 0.6] => invalid",
    )]
    #[samples(p = Distribution)]
    fn shannon_entropy_2(p: Vector[n]) -> Scalar {
        |team, _, _| Ok(confined(shannon(team, p)?, log(n as f64)))
    }

    /// The Shannon entropy in bits.
    #[operation("information.binary-shannon-entropy@1", family = 5, opcode = 5, Stable, "O(n)")]
    #[invalid("p is not a distribution")]
    #[cases("[0.5, 0.25, 0, 0.25] => ~1.5", "[0.5, 0.5] => 1", "[1.5, -0.5] => invalid")]
    #[samples(p = Distribution)]
    fn binary_shannon_entropy(p: Vector[n]) -> Scalar {
        |team, _, _| Ok(shannon(team, p)? / LN_2)
    }

    /// The Shannon entropy in bits. It lies in [0, log2 n].
    #[operation("information.binary-shannon-entropy@2", family = 5, opcode = 1005, Stable, "O(n)")]
    #[invalid("p is not a distribution")]
    #[cases(
        "[0.5, 0.25, 0, 0.25] => ~1.5",
        "[0.5, 0.49999999999] => 1",
        "[0, 1.0000000000000002] => 0",
        "[1.5, -0.5] => invalid",
    )]
    #[samples(p = Distribution)]
    fn binary_shannon_entropy_2(p: Vector[n]) -> Scalar {
        |team, _, _| Ok(confined(shannon(team, p)? / LN_2, log2(n as f64)))
    }

    /// One less the sum of the squares: the chance that two draws differ.
    #[operation("information.gini-impurity@1", family = 5, opcode = 8, Stable, "O(n)")]
    #[invalid("p is not a distribution")]
    #[cases("[0.5, 0.25, 0.25] => 0.625", "[1] => 0", "[] => invalid")]
    #[samples(p = Distribution)]
    fn gini_impurity(p: Vector[n]) -> Scalar {
        |team, _, _| impurity(team, p)
    }

    /// One less the sum of the squares: the chance that two draws differ. It lies in [0, 1 - 1 / n].
    #[operation("information.gini-impurity@2", family = 5, opcode = 1008, Stable, "O(n)")]
    #[invalid("p is not a distribution")]
    #[cases(
        "[0.5, 0.25, 0.25] => 0.625",
        "[0.5, 0.49999999999] => 0.5",
        "[0, 1.0000000000000002] => 0",
        "[] => invalid",
    )]
    #[samples(p = Distribution)]
    fn gini_impurity_2(p: Vector[n]) -> Scalar {
        |team, _, _| Ok(confined(impurity(team, p)?, (n as f64 - 1.0) / n as f64))
    }

    /// The logarithm of the mean of p_i^(a-1) under p, divided by 1 - a, in nats. Order 1 gives its
    /// limit, the Shannon entropy, and orders near 1 lose no accuracy.
    #[operation("information.renyi-entropy@1", family = 5, opcode = 13, Stable, "O(n)")]
    #[invalid("p is not a distribution, or a <= 0")]
    #[cases(
        "[0.5, 0.25, 0.25], 2 => ~0.9808292530117262",
        "[0.5, 0, 0.5], 1.000000000001 => ~0.6931471805599453",
        "[0.5, 0.25, 0.25], 1e300 => ~0.6931471805599453",
        "[1], 0 => invalid",
    )]
    #[samples(p = Distribution, a = Between(0.0, 4.0))]
    fn renyi_entropy(p: Vector[n], a: Scalar) -> Scalar {
        |team, _, _| renyi(team, p, a)
    }

    /// The logarithm of the mean of p_i^(a-1) under p, divided by 1 - a, in nats. It lies in [0, ln n].
    /// Order 1 gives its limit, the Shannon entropy, and orders near 1 lose no accuracy.
    #[operation("information.renyi-entropy@2", family = 5, opcode = 1013, Stable, "O(n)")]
    #[invalid("p is not a distribution, or a <= 0")]
    #[cases(
        "[0.5, 0.25, 0.25], 2 => ~0.9808292530117262",
        "[0.5, 0.49999999999], 3 => 0.6931471805599453",
        "[0, 1.0000000000000002], 2 => 0",
        "[1], 0 => invalid",
    )]
    #[samples(p = Distribution, a = Between(0.0, 4.0))]
    fn renyi_entropy_2(p: Vector[n], a: Scalar) -> Scalar {
        |team, _, _| Ok(confined(renyi(team, p, a)?, log(n as f64)))
    }

    /// The sum of p_i - p_i^a, divided by a - 1. Order 1 gives its limit, the Shannon entropy, and
    /// orders near 1 lose no accuracy.
    #[operation("information.tsallis-entropy@1", family = 5, opcode = 16, Stable, "O(n)")]
    #[invalid("p is not a distribution, or a <= 0")]
    #[cases(
        "[0.5, 0.25, 0.25], 2 => ~0.625",
        "[0.25, 0.25, 0, 0.25, 0.25], 0.5 => ~2",
        "[0.5, 0.5], 1.0000000000000002 => ~0.6931471805599453",
        "[1], -1 => invalid",
    )]
    #[samples(p = Distribution, a = Between(0.0, 4.0))]
    fn tsallis_entropy(p: Vector[n], a: Scalar) -> Scalar {
        |team, _, _| tsallis(team, p, a)
    }

    /// The sum of p_i - p_i^a, divided by a - 1. It is never negative. Order 1 gives its limit, the Shannon
    /// entropy, and orders near 1 lose no accuracy.
    #[operation("information.tsallis-entropy@2", family = 5, opcode = 1016, Stable, "O(n)")]
    #[invalid("p is not a distribution, or a <= 0")]
    #[cases(
        "[0.5, 0.25, 0.25], 2 => ~0.625",
        "[0, 1.0000000000000002], 2 => 0",
        "[1.00000000001], 1e300 => 0",
        "[1], -1 => invalid",
    )]
    #[samples(p = Distribution, a = Between(0.0, 4.0))]
    fn tsallis_entropy_2(p: Vector[n], a: Scalar) -> Scalar {
        |team, _, _| Ok(confined(tsallis(team, p, a)?, f64::INFINITY))
    }
}

fn shannon(team: &impl Team, p: In) -> Outcome<f64> {
    require_distribution(team, p)?;
    Ok(cross_entropy_of(team, p, p))
}

fn impurity(team: &impl Team, p: In) -> Outcome<f64> {
    require_distribution(team, p)?;
    let squares = p.map(
        #[inline(always)]
        |p| Double::from(two_product(p, p)),
    );
    let total = team.reduce(squares, Double::from(0.0), |a, b| a + b);
    Ok((1.0 - total.high) - total.low)
}

/// The sum of p_i^a - p_i. No term cancels, and all have one sign unless an entry is above 1.
#[inline(never)]
fn power_excess(team: &impl Team, p: In, a: f64) -> f64 {
    let terms = p.map(
        #[inline(always)]
        move |p| {
            let logarithm = ln(p);
            let t = (a - 1.0) * logarithm;
            let excess = if t.abs() < 0.35 { p * t * relative_growth(t) } else { exp(a * logarithm) - p };
            if p > 0.0 { excess } else { 0.0 }
        },
    );
    team.reduce(terms.costing(32), 0.0, |a, b| a + b)
}

fn tsallis(team: &impl Team, p: In, a: f64) -> Outcome<f64> {
    require(a > 0.0)?;
    require_distribution(team, p)?;
    if a == 1.0 {
        return Ok(cross_entropy_of(team, p, p));
    }
    Ok(match power_excess(team, p, a) {
        excess if excess.is_finite() => (0.0 - excess) / (a - 1.0),
        // An entry just above 1 has a huge power, which the division may bring back into range.
        _ => -exp(a * ln(largest_of(team, p)) - ln(a - 1.0)),
    })
}

fn renyi(team: &impl Team, p: In, a: f64) -> Outcome<f64> {
    require(a > 0.0)?;
    require_distribution(team, p)?;
    if a == 1.0 {
        return Ok(cross_entropy_of(team, p, p));
    }
    let total = sum_of(team, p);
    let excess = power_excess(team, p, a) / total;
    if excess > -0.5 && excess.is_finite() {
        return Ok(log1p(excess) / (1.0 - a) + 0.0);
    }
    // Here a > 1. Taken relative to the largest entry, the powers that matter cannot underflow.
    let largest = largest_of(team, p);
    let terms = p.map(
        #[inline(always)]
        move |p| p * exp((a - 1.0) * ln(p / largest)),
    );
    Ok(ln(team.reduce(terms.costing(32), 0.0, |a, b| a + b) / total) / (1.0 - a) - ln(largest))
}
