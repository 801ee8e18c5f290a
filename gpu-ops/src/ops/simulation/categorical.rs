//! A random choice by weights.

use super::counter::{CATEGORICAL, Counter};
use super::vectors::consecutive;
use crate::bisection::partition_point;
use crate::declare::prelude::*;
use crate::math::bits::power_of_two;

operations! {
    /// A position from 0 to k - 1, as likely as its share of the weights. With s_j the running sums from left
    /// to right, it is the number of j for which s_j / s_(k-1) <= key / 2^53, where the key is `random.key` of
    /// the law 529. A weight of zero is never chosen.
    #[operation("random.categorical@1", family = 20, opcode = 17, Stable, "O(k)")]
    #[invalid("the seed, the stream or the index is not a whole number from 0 to 2^53, a weight is negative, or their sum is zero or overflows")]
    #[sequential("the running sums")]
    #[cases(
        "42, 1, 7, [1, 2, 3, 4, 5, 6] => 4",
        "42, 1, 7, [0, 5e-324, 0] => 1",
        "42, 1, 7, [2, -1] => invalid",
        "42, 1, 7, [0, 0] => invalid",
        "42, 1, 7, [1e308, 1e308] => invalid",
        "42, 1, 7, [] => invalid",
    )]
    #[samples(seed = Whole(0, i32::MAX), stream = Whole(0, 9), index = Whole(0, i32::MAX), weights = Positive)]
    fn random_categorical(seed: Scalar, stream: Scalar, index: Scalar, weights: Vector[k](U)) -> Scalar {
        scratch words::<f64>(k);
        |team, _, mut scratch| {
            let counter = Counter::new(seed, stream, index);
            require(counter.is_valid)?;
            let sums = running_sums(team, weights, &mut scratch)?;
            Ok(team.single(|lane| choose(lane, sums, counter)))
        }
    }

    /// Element i is `random.categorical` at the index first + i.
    #[operation("random.categorical-vector@1", family = 20, opcode = 117, Stable, "O(k + n log k)")]
    #[invalid("the seed, the stream or an index is not a whole number from 0 to 2^53, n is not one from 0 to 2^31 - 1, a weight is negative, or their sum is zero or overflows")]
    #[sequential("the running sums")]
    #[cases("42, 1, 6, 3, [1, 2, 3, 4, 5, 6] => [3, 4, 4]", "1, 2, 3, 0, [1] => []", "1, 2, 3, 0, [0] => invalid")]
    #[samples(seed = Whole(0, i32::MAX), stream = Whole(0, 9), first = Whole(0, i32::MAX), n = Length, weights = Positive)]
    fn categorical_vector(seed: Scalar, stream: Scalar, first: Scalar, n: Count, weights: Vector[k](U)) -> Vector[n] {
        scratch words::<f64>(k);
        |team, mut out, mut scratch| {
            let indices = consecutive(seed, stream, first, n)?;
            let sums = running_sums(team, weights, &mut scratch)?;
            team.fill(&mut out, 64, |lane, i| {
                choose(lane, sums, Counter::new(seed, stream, indices.nearest(lane, i).unwrap_or(first)))
            });
            out.finite()
        }
    }
}

/// In this order the sums never fall, and a weight of zero repeats the last one exactly.
#[inline(always)]
fn running_sums<'a>(team: &impl Team, weights: In, scratch: &mut Scratch<'a>) -> Outcome<In<'a>> {
    require(team.all(weights, |weight| weight >= 0.0))?;
    let mut sums = scratch.take(weights.len())?;
    let total = team.single(|lane| {
        let mut sum = 0.0;
        for j in 0..weights.len() {
            sum += weights.at(lane, j);
            sums.set(lane, j, sum);
        }
        sum
    });
    require(total > 0.0)?;
    finite(total.is_finite())?;
    Ok(sums.into_view())
}

#[inline(always)]
fn choose(lane: &Lane, sums: In, counter: Counter) -> f64 {
    let u = counter.law(CATEGORICAL).key() * power_of_two(-53);
    let last = sums.len().saturating_sub(1);
    let total = sums.at(lane, last);
    partition_point(0..last, |j| sums.at(lane, j) / total <= u) as f64
}
