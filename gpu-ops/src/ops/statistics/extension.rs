//! The greatest and the least Lipschitz function through given data.
//!
//! Each datum is the tip of a cone. Of two cones on one side of a query, the same one is lower
//! wherever the query is, so a scan from each side finds the only two that matter. Cones are
//! compared at a tip, by differences of locations, which a large offset cannot spoil.

use super::sorted::{Direction, points_scratch, sorted_points};
use crate::Point;
use crate::arch::fma;
use crate::bisection::partition_point;
use crate::declare::plan::Size;
use crate::declare::prelude::*;

operations! {
    /// Element j is the least of y_i + bound |queries_j - x_i|.
    #[operation("extension.mcshane@1", family = 0, opcode = 4, Stable, "O((n + m) log n)")]
    #[invalid("n = 0, or bound < 0")]
    #[cases(
        "[4, 0, 1], [1, 0, 9], [-1, 1, 3, 4], 2 => [2, 2, 3, 1]",
        "[-1e308], [0], [1e308], 0.25 => [5e307]",
        "[1], [1], [], -1 => invalid",
    )]
    #[samples(bound = Positive)]
    fn mcshane(x: Vector[n](U), y: Vector[n](V), queries: Vector[m](U), bound: Scalar(V/U)) -> Vector[m](V) {
        requires n >= 1;
        scratch envelope_scratch(n);
        |team, out, scratch| envelope(team, out, (x, y), queries, bound, 1.0, scratch)
    }

    /// Element j is the greatest of y_i - bound |queries_j - x_i|.
    #[operation("extension.whitney@1", family = 0, opcode = 5, Stable, "O((n + m) log n)")]
    #[invalid("n = 0, or bound < 0")]
    #[cases(
        "[4, 0, 1], [5, 0, 9], [-1, 1, 3, 4], 2 => [5, 9, 5, 5]",
        "[-1e308, 0], [3, 2], [1e308], 0 => [3]",
        "[], [], [1], 1 => invalid",
    )]
    #[samples(bound = Positive)]
    fn whitney(x: Vector[n](U), y: Vector[n](V), queries: Vector[m](U), bound: Scalar(V/U)) -> Vector[m](V) {
        requires n >= 1;
        scratch envelope_scratch(n);
        |team, out, scratch| envelope(team, out, (x, y), queries, bound, -1.0, scratch)
    }
}

#[inline(always)]
fn envelope_scratch(n: Size) -> Size {
    points_scratch(n, words::<Point>(2 * n) + scan_scratch::<Point>(n))
}

/// The height at `x` of the cone that rises from `tip`; infinite if it overflows.
#[inline(always)]
fn cone(tip: Point, bound: f64, x: f64) -> f64 {
    let distance = (x - tip.x).abs();
    // A bound that doubling would take out of range overflows over such a distance anyway.
    let (bound, distance) =
        if distance.is_finite() { (bound, distance) } else { (2.0 * bound, (0.5 * x - 0.5 * tip.x).abs()) };
    fma(bound, distance, tip.y)
}

/// `sign` times the lower envelope of the cones from the tips (x_i, `sign` y_i).
#[inline(never)]
fn envelope(
    team: &impl Team,
    mut out: Out,
    (x, y): (In, In),
    queries: In,
    bound: f64,
    sign: f64,
    mut scratch: Scratch,
) -> Outcome<Done> {
    require(bound >= 0.0)?;
    let n = x.len();
    let points = sorted_points(team, x, y, &mut scratch)?;
    let mut lowest = scratch.take::<Point>(2 * n)?;
    for (side, direction) in [Direction::Forward, Direction::Backward].into_iter().enumerate() {
        let tips = from_fn(n, move |lane, k| {
            let point = points.at(lane, direction.index(n, k));
            Point { y: sign * point.y, ..point }
        });
        team.scan(
            &mut lowest.slice(side * n, n),
            Fill::Unchecked,
            tips,
            #[inline(always)]
            move |far, near| if cone(far, bound, near.x) < near.y { far } else { near },
            |_, _, tip| tip,
            scratch.lend(),
        )?;
    }
    let lowest = lowest.view();
    team.fill(
        &mut out,
        32,
        #[inline(always)]
        move |lane, j| {
            let query = queries.at(lane, j);
            let left = partition_point(0..n, |i| points.at(lane, i).x <= query);
            let from_left =
                if left > 0 { cone(lowest.at(lane, left - 1), bound, query) } else { f64::INFINITY };
            let from_right =
                if left < n { cone(lowest.at(lane, 2 * n - 1 - left), bound, query) } else { f64::INFINITY };
            sign * if from_right < from_left { from_right } else { from_left }
        },
    );
    out.checked(team)
}
