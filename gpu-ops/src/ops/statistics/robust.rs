//! Estimates of location, spread and slope that outliers cannot drag along.

use super::median_search::{BEYOND, Split, median};
use super::merging::merge_scratch;
use super::slopes::{Tie, count_below, untied_pairs};
use super::sorted::{points_scratch, sorted_points};
use crate::Point;
use crate::algorithms::select::{quantile, select_scratch};
use crate::algorithms::sorting::{sort_numbers, sorted_copy};
use crate::algorithms::unbounded::Unbounded;
use crate::arch::sqrt;
use crate::bisection::{partition_point, partition_point_near_end};
use crate::declare::prelude::*;

operations! {
    /// The upper quartile less the lower one.
    #[operation("statistics.interquartile-range@1", family = 8, opcode = 5, Stable, "O(n)")]
    #[invalid("n = 0")]
    #[cases("[9, 1, 1000, 4, 2] => 7", "[-1e308, 1e308] => ~1e308", "[3] => 0", "[] => invalid")]
    fn interquartile_range(x: Vector[n](U)) -> Scalar(U) {
        requires n >= 1;
        scratch select_scratch(n);
        |team, _, mut scratch| Ok(quantile(team, x, 0.75, scratch.lend())? - quantile(team, x, 0.25, scratch)?)
    }

    /// The median of the distances from the median, with no scale factor.
    #[operation("statistics.median-absolute-deviation@1", family = 8, opcode = 10, Stable, "O(n)")]
    #[invalid("n = 0")]
    #[cases("[9, 1, 1000, 4, 2] => 3", "[-1.5e308, 1e308, 1.5e308] => ~5e307", "[] => invalid")]
    fn median_absolute_deviation(x: Vector[n](U)) -> Scalar(U) {
        requires n >= 1;
        scratch n + select_scratch(n);
        |team, _, mut scratch| {
            let mut distances = scratch.take(n)?;
            let centre = quantile(team, x, 0.5, scratch.lend())?;
            // Fewer than half of the distances can overflow, so their size does not matter.
            team.map(&mut distances, x, move |x| (x - centre).abs().clamp(0.0, f64::MAX));
            quantile(team, distances.view(), 0.5, scratch)
        }
    }

    /// Hodges and Lehmann's estimate: the median of the means (x_i + x_j) / 2 for i <= j.
    #[operation("statistics.pseudomedian@1", family = 8, opcode = 17, Stable, "O(n log n)")]
    #[invalid("n = 0")]
    #[cases("[10, 0, 2] => 3.5", "[1e308, 1.5e308] => ~1.25e308", "[-4] => -4", "[] => invalid")]
    fn pseudomedian(x: Vector[n](U)) -> Scalar(U) {
        requires n >= 1;
        scratch n + sort_scratch::<u64>(n);
        |team, _, scratch| median_of_means(team, x, scratch)
    }

    /// The median of the slopes between all pairs of points that differ in x.
    #[operation("statistics.theil-sen-slope@1", family = 8, opcode = 24, Stable, "O(n log n)")]
    #[invalid("x is constant, which includes n < 2")]
    #[cases(
        "[0, 1, 2, 3, 4], [1, 3, 500, 7, 9] => 2",
        "[0, 0, 1], [0, 1, 4] => 3.5",
        "[-1e308, 1e308], [1e308, -1e308] => -1",
        "[2, 2], [1, 3] => invalid",
    )]
    #[largest(9000)]
    fn theil_sen_slope(x: Vector[n](U), y: Vector[n](V)) -> Scalar(V/U) {
        requires n >= 2;
        scratch points_scratch(n, merge_scratch::<Point>(n).max(n + sort_scratch::<u64>(n)));
        |team, _, scratch| median_of_slopes(team, x, y, scratch)
    }
}

/// The means of sorted values ascend along rows and columns, so those below a value form a staircase.
fn median_of_means(team: &impl Team, x: In, mut scratch: Scratch) -> Outcome<f64> {
    const ROWS: usize = 16;
    let n = x.len();
    let sorted = sorted_copy(team, x, &mut scratch)?;
    let join = |a: (u64, f64, f64), b: (u64, f64, f64)| {
        (a.0 + b.0, if b.1 > a.1 { b.1 } else { a.1 }, if b.2 < a.2 { b.2 } else { a.2 })
    };
    let nothing = (0, f64::NEG_INFINITY, f64::INFINITY);
    let quartiles = [team.read(sorted, n / 4), team.read(sorted, 3 * n / 4)];
    median(n as u64 * (n as u64 + 1) / 2, quartiles, |value| {
        let bands = from_fn(n.div_ceil(ROWS), move |lane, band| {
            let mut total = nothing;
            let mut end = n;
            for i in band * ROWS..n.min((band + 1) * ROWS) {
                let own = sorted.at(lane, i);
                let mean = |j| own.midpoint(sorted.at(lane, j));
                end = partition_point_near_end(i, end.max(i), |j| mean(j) < value);
                let previous = if end > i { mean(end - 1) } else { nothing.1 };
                total =
                    join(total, ((end - i) as u64, previous, if end < n { mean(end) } else { nothing.2 }));
            }
            total
        });
        let (count, previous, next) = team.fold(bands.costing(16 * ROWS), nothing, join, join);
        Ok(Split { count, previous: Unbounded::from(previous), next: Unbounded::from(next) })
    })
}

#[inline(always)]
fn slope(a: Point, b: Point) -> Unbounded {
    Unbounded::difference(b.y, a.y) / Unbounded::difference(b.x, a.x)
}

/// Two slopes that very likely enclose the median, from one pair for each point.
fn sample_slopes(team: &impl Team, points: In<Point>, mut scratch: Scratch) -> Outcome<[f64; 2]> {
    const GOLDEN_RATIO: u32 = 0x9e37_79b9;
    let n = points.len();
    let mut slopes = scratch.take(n)?;
    let sample = from_fn(n, move |lane, i| {
        let partner = (u64::from((i as u32 + 1).wrapping_mul(GOLDEN_RATIO)) * n as u64) >> 32;
        let (a, b) = (points.at(lane, i), points.at(lane, partner as usize));
        if a.x == b.x { f64::INFINITY } else { slope(a, b).value() }
    });
    sort_numbers(team, &mut slopes, sample.costing(16), scratch)?;
    let slopes = slopes.view();
    Ok(team.single(move |lane| {
        let count = partition_point(0..n, |i| slopes.at(lane, i) < f64::INFINITY);
        let margin = (1.5 * sqrt(count as f64)) as usize;
        [(count / 2).saturating_sub(margin), (count / 2 + margin).min(count.saturating_sub(1))]
            .map(|rank| slopes.at(lane, rank))
    }))
}

fn median_of_slopes(team: &impl Team, x: In, y: In, mut scratch: Scratch) -> Outcome<f64> {
    let points = sorted_points(team, x, y, &mut scratch)?;
    let pairs = untied_pairs(team, points, Tie::X);
    require(pairs > 0)?;
    let join = |a: (Unbounded, Unbounded), b: (Unbounded, Unbounded)| {
        (if a.0.is_below(b.0) { b.0 } else { a.0 }, if b.1.is_below(a.1) { b.1 } else { a.1 })
    };
    median(pairs, sample_slopes(team, points, scratch.lend())?, |value| {
        let (order, count) = count_below(team, points, value, scratch.lend())?;
        // As the slope turns either way, the first two points to change places are neighbours.
        let neighbours = (order, order.skip(1)).map(|(a, b)| {
            let slope = slope(a, b);
            (if a.x > b.x { slope } else { -BEYOND }, if a.x < b.x { slope } else { BEYOND })
        });
        let (previous, next) = team.fold(neighbours.costing(16), (-BEYOND, BEYOND), join, join);
        Ok(Split { count, previous, next })
    })
}
