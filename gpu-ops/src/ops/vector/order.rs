//! Sorting vectors, and what follows from their order.

use crate::Flag;
use crate::algorithms::compact::{compact, compact_scratch};
use crate::algorithms::order::{from_key, key};
use crate::algorithms::select::{self, ranks_scratch, select_scratch, sorted_with_positions};
use crate::algorithms::sorting::sort_numbers;
use crate::declare::prelude::*;

operations! {
    /// The elements in ascending order, with every -0 before every +0.
    #[operation("vector.sort@1", family = 10, opcode = 43, Exact, "O(n log n)")]
    #[cases("[3, 0, -1, -0.0, 3] => [-1, -0.0, 0, 3, 3]", "[] => []")]
    fn sort(x: Vector[n](U)) -> Vector[n](U) {
        scratch sort_scratch::<u64>(n);
        |team, mut out, scratch| {
            sort_numbers(team, &mut out, x, scratch)?;
            out.finite()
        }
    }

    /// The distinct values in the order of their first occurrence. The two zeros are one value.
    #[operation("vector.unique@1", family = 10, opcode = 49, Exact, "O(n log n)")]
    #[cases("[3, 1, 3, 2, 1] => [3, 1, 2]", "[-0.0, 5, 0] => [-0.0, 5]", "[] => []")]
    fn unique(x: Vector[n](U)) -> Vector[..=n](U) {
        scratch words::<(u64, u64)>(n) + sort_scratch::<(u64, u64)>(n).max(words::<Flag>(n) + compact_scratch(n));
        |team, out, scratch| unique(team, out, x, scratch)
    }

    /// The rank of each element, counted from 1. Equal elements share the mean of their ranks.
    #[operation("vector.rank@1", family = 10, opcode = 36, Exact, "O(n log n)")]
    #[cases("[30, 10, 20] => [3, 1, 2]", "[5, 0, 5, -0.0, 5] => [4, 1.5, 4, 1.5, 4]", "[] => []")]
    fn rank(x: Vector[n](U)) -> Vector[n] {
        scratch ranks_scratch(n);
        |team, mut out, scratch| {
            select::ranks(team, &mut out, x, scratch)?;
            out.finite()
        }
    }

    /// The middle element in sorted order, or the mean of the middle two.
    #[operation("vector.median@1", family = 10, opcode = 24, Stable, "O(n)")]
    #[invalid("n = 0")]
    #[cases("[9, 1, 4] => 4", "[8, 1, 2, 5] => 3.5", "[5e-324, 5e-324] => 5e-324", "[] => invalid")]
    fn median(x: Vector[n](U)) -> Scalar(U) {
        scratch select_scratch(n);
        |team, _, scratch| select::quantile(team, x, 0.5, scratch)
    }

    /// The p-quantile, interpolated between the exact order statistics at position p (n - 1).
    #[operation("vector.quantile@1", family = 10, opcode = 35, Stable, "O(n)")]
    #[invalid("n = 0, or p is outside [0, 1]")]
    #[cases("[8, 0, 4], 0.25 => 2", "[0, -0.0], 0 => -0.0", "[-1e308, 1e308], 0.5 => 0", "[1], 1.5 => invalid")]
    #[samples(p = Between(0.0, 1.0))]
    fn quantile(x: Vector[n](U), p: Scalar) -> Scalar(U) {
        scratch select_scratch(n);
        |team, _, scratch| select::quantile(team, x, p, scratch)
    }

    /// The least element, where -0 is below +0.
    #[operation("vector.minimum@1", family = 10, opcode = 25, Exact, "O(n)")]
    #[invalid("n = 0")]
    #[derivative("vector.sum(where(x == result, dx, 0)) / vector.sum(indicator(x == result))")]
    #[cases("[2, -7, 3] => -7", "[0, -0.0, 0] => -0.0", "[] => invalid")]
    fn minimum(x: Vector[n](U)) -> Scalar(U) {
        requires n > 0;
        reduce x => least
    }

    /// The greatest element, where +0 is above -0.
    #[operation("vector.maximum@1", family = 10, opcode = 22, Exact, "O(n)")]
    #[invalid("n = 0")]
    #[derivative("vector.sum(where(x == result, dx, 0)) / vector.sum(indicator(x == result))")]
    #[cases("[2, -7, 3] => 3", "[-0.0, 0, -1] => 0", "[] => invalid")]
    fn maximum(x: Vector[n](U)) -> Scalar(U) {
        requires n > 0;
        reduce x => greatest
    }

    /// The first index of the least value. The two zeros are equal.
    #[operation("vector.arg-minimum@1", family = 10, opcode = 5, Exact, "O(n)")]
    #[invalid("n = 0")]
    #[cases("[2, -7, 3, -7] => 1", "[1, 0, -0.0] => 1", "[] => invalid")]
    fn arg_minimum(x: Vector[n](U)) -> Scalar {
        requires n > 0;
        reduce x => first_least
    }

    /// The first index of the greatest value. The two zeros are equal.
    #[operation("vector.arg-maximum@1", family = 10, opcode = 4, Exact, "O(n)")]
    #[invalid("n = 0")]
    #[cases("[2, -7, 3, 3] => 2", "[-1, -0.0, 0] => 1", "[] => invalid")]
    fn arg_maximum(x: Vector[n](U)) -> Scalar {
        requires n > 0;
        reduce -x => first_least
    }
}

fn unique(team: &impl Team, out: Out, x: In, mut scratch: Scratch) -> Outcome<Done> {
    let n = x.len();
    let sorted = sorted_with_positions(team, x, &mut scratch)?;
    let mut first = scratch.take::<Flag>(n)?;
    let mark = move |lane: &Lane, rank| {
        let (key, index) = sorted.at(lane, rank);
        Some((index as usize, Flag::from(rank == 0 || sorted.at(lane, rank - 1).0 != key)))
    };
    team.scatter(&mut first, from_fn(n, mark));
    compact(team, out, first.view().map(Flag::get), move |lane, i| x.at(lane, i), scratch)?.finite()
}

fn least(team: &impl Team, x: impl Source<Item = f64>) -> Outcome<f64> {
    Ok(from_key(team.fold(x.map(key), u64::MAX, u64::min, u64::min)))
}

fn greatest(team: &impl Team, x: impl Source<Item = f64>) -> Outcome<f64> {
    Ok(-least(team, x.map(|x| -x))?)
}

fn first_least(team: &impl Team, x: impl Source<Item = f64>) -> Outcome<f64> {
    let earlier =
        |a: (f64, usize), b: (f64, usize)| if (b.0 < a.0) | (b.0 == a.0) & (b.1 < a.1) { b } else { a };
    Ok(team.fold((x, indices(x.len())), (f64::INFINITY, 0), earlier, earlier).1 as f64)
}
