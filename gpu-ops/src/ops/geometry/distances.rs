//! Distances between points, sets, curves and distributions.

use core::f64::consts::PI;

use super::length::{distance, longer, shorter};
use super::nearest::BoxTree;
use crate::Point;
use crate::algorithms::distribution::{confined, distance_of_roots};
use crate::declare::prelude::*;
use crate::math::asin;

operations! {
    /// The distance between the first points of the two sets.
    #[operation("geometry.distance@1", family = 2, opcode = 8, Stable, "O(1)")]
    #[invalid("a set is empty")]
    #[cases(
        "[[1, 1], [9, 9]], [[4, 5]] => 5",
        "[[0, 0]], [[3e-200, 4e-200]] => ~5e-200",
        "[], [[0, 0]] => invalid",
    )]
    fn point_distance(a: PointSet[n](U), b: PointSet[m](U)) -> Scalar(U) {
        requires n > 0 && m > 0;
        |team, _, _| Ok(distance(team.read(a, 0), team.read(b, 0)))
    }

    /// The shortest leash with which two walkers can step through their sequences of points, neither
    /// going back or skipping one.
    #[operation("geometry.discrete-frechet-distance@1", family = 2, opcode = 7, Stable, "O(n m)")]
    #[invalid("a sequence is empty")]
    #[cases(
        "[[0, 0], [4, 0], [8, 0]], [[0, 3], [8, 3]] => 5",
        "[[0, 0], [2, 0]], [[2, 0], [0, 0]] => 2",
        "[[0, 0]], [] => invalid",
    )]
    #[largest(600)]
    fn discrete_frechet_distance(a: PointSet[n](U), b: PointSet[m](U)) -> Scalar(U) {
        requires n > 0 && m > 0;
        scratch n.min(m) + n.min(m).div_ceil(TILE as u32) * (2 * EDGE as i64);
        |team, _, scratch| {
            let (rows, columns) = if n >= m { (a, b) } else { (b, a) };
            frechet_distance(team, rows, columns, scratch)
        }
    }

    /// The length of the geodesic between two distributions in the Fisher metric, from 0 to pi:
    /// 4 asin(h / 2), where h is the distance between the vectors of their square roots.
    #[operation("geometry.fisher-rao-distance@1", family = 2, opcode = 9, Stable, "O(n)")]
    #[invalid("p or q is not a distribution")]
    #[cases(
        "[1, 0], [0.5, 0.5] => ~1.5707963267948966",
        "[0.3, 0.7], [0.3, 0.7] => 0",
        "[0.5, 0.6], [0.5, 0.5] => invalid",
    )]
    #[samples(p = Distribution, q = Distribution)]
    fn fisher_rao_distance(p: Vector[n](U), q: Vector[n](U)) -> Scalar {
        |team, _, _| fisher_rao(team, p, q)
    }

    /// The length of the geodesic between two distributions in the Fisher metric: 4 asin(h / 2), where h is
    /// the distance between the vectors of their square roots. It lies in [0, pi].
    #[operation("geometry.fisher-rao-distance@2", family = 2, opcode = 1009, Stable, "O(n)")]
    #[invalid("p or q is not a distribution")]
    #[cases(
        "[1, 0], [0.5, 0.5] => ~1.5707963267948966",
        "[1, 0], [0, 1] => 3.141592653589793",
        "[0.5, 0.6], [0.5, 0.5] => invalid",
    )]
    #[samples(p = Distribution, q = Distribution)]
    fn fisher_rao_distance_2(p: Vector[n](U), q: Vector[n](U)) -> Scalar {
        |team, _, _| Ok(confined(fisher_rao(team, p, q)?, PI))
    }

    /// The farthest that a point of one set is from all points of the other.
    #[operation(
        "geometry.hausdorff-distance@1", family = 2, opcode = 12, Stable,
        "O((n + m) log^2 (n + m)) for scattered points, O(n m) at worst"
    )]
    #[invalid("a set is empty")]
    #[cases(
        "[[0, 0], [1, 0]], [[0, 0], [4, 4]] => 5",
        "[[1, 2], [3, 4]], [[3, 4], [1, 2]] => 0",
        "[], [[0, 0]] => invalid",
    )]
    #[largest(2100)]
    fn hausdorff_distance(a: PointSet[n](U), b: PointSet[m](U)) -> Scalar(U) {
        requires n > 0 && m > 0;
        scratch BoxTree::scratch(n.max(m));
        work 16 * n.max(m);
        |team, _, mut scratch| {
            let one_way = farthest(team, a, b, 0.0, scratch.lend())?;
            farthest(team, b, a, one_way, scratch)
        }
    }
}

fn fisher_rao(team: &impl Team, p: In, q: In) -> Outcome<f64> {
    Ok(4.0 * asin(distance_of_roots(team, p, q, 0.25)?))
}

/// The greatest distance from a point of `from` to the set `to`, or `known` if that is greater.
#[inline(never)]
fn farthest(
    team: &impl Team,
    from: In<Point>,
    to: In<Point>,
    mut known: f64,
    scratch: Scratch,
) -> Outcome<f64> {
    let tree = BoxTree::of(team, to, scratch)?;
    // A sparse first pass gives a bound at which most searches of the second stop early.
    for spacing in [6, 0] {
        let search = move |lane: &Lane, k: usize| tree.distance(lane, from.at(lane, k << spacing), known);
        known = team.fold(from_fn(from.len() >> spacing, search).costing(256), known, longer, longer);
    }
    Ok(known)
}

/// The side of the square of the table that one thread fills between two barriers.
const TILE: usize = 16;
/// What a tile hands to its right neighbour: its last column, from the row above it on.
const EDGE: usize = TILE + 1;

/// Eiter and Mannila's table, by anti-diagonals of tiles. It only compares, so the tiling changes no bit.
fn frechet_distance(team: &impl Team, a: In<Point>, b: In<Point>, mut scratch: Scratch) -> Outcome<f64> {
    let (down, across) = (a.len().div_ceil(TILE), b.len().div_ceil(TILE));
    let mut last_row = scratch.take::<f64>(b.len())?;
    let mut handed = scratch.take::<f64>(across * EDGE)?;
    let mut handing = scratch.take(across * EDGE)?;
    team.clear(&mut last_row, f64::INFINITY);
    for diagonal in 0..down + across - 1 {
        let first = (diagonal + 1).saturating_sub(down);
        let count = across.min(diagonal + 1) - first;
        let mut rows = last_row.slice(first * TILE, count * TILE);
        let mut edges = handing.slice(first * EDGE, count * EDGE);
        let handed_view = handed.view();
        team.each(
            (rows.chunks(TILE), edges.chunks(EDGE)),
            8 * TILE * TILE,
            move |lane, k, (mut row, mut edge)| {
                let column = first + k;
                let (a, b) = (a.skip((diagonal - column) * TILE).take(TILE), b.skip(column * TILE));
                let beside = |i| match column.checked_sub(1) {
                    Some(left) => handed_view.at(lane, left * EDGE + i),
                    None if diagonal == 0 && i == 0 => 0.0,
                    None => f64::INFINITY,
                };
                edge.set(lane, 0, row.at(lane, row.len() - 1));
                for i in 0..a.len() {
                    let point = a.at(lane, i);
                    let mut corner = beside(i);
                    let mut left = beside(i + 1);
                    for j in 0..row.len() {
                        let above = row.at(lane, j);
                        left = longer(distance(point, b.at(lane, j)), shorter(shorter(corner, above), left));
                        row.set(lane, j, left);
                        corner = above;
                    }
                    edge.set(lane, i + 1, left);
                }
            },
        );
        core::mem::swap(&mut handed, &mut handing);
    }
    Ok(team.read(last_row.view(), b.len() - 1))
}
