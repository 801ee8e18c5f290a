//! Triangles and segments. Each result is a ratio of lengths and of determinants that are evaluated
//! in integers, so it is good to a few units in the last place however thin the figure is.

use super::length::{distance, scaled_distance};
use super::predicates::{angle, cross_product};
use crate::Point;
use crate::algorithms::unbounded::Unbounded;
use crate::declare::prelude::*;

operations! {
    /// The three weights, with sum 1, that combine the corners into the point. Outside the triangle
    /// some are negative.
    #[operation("geometry.barycentric-coordinates@1", family = 2, opcode = 0, Stable, "O(1)")]
    #[invalid("there is not exactly one point and three corners, or the corners are collinear")]
    #[cases(
        "[[1, 2]], [[0, 0], [4, 0], [0, 4]] => [0.25, 0.25, 0.5]",
        "[[1e308, 1e308]], [[-1e308, -1e308], [1e308, -1e308], [-1e308, 1e308]] => ~[-1, 1, 1]",
        "[[1, 2]], [[0, 0], [1, 1], [3, 3]] => invalid",
    )]
    #[samples(point = Elements(1), triangle = Elements(3))]
    fn barycentric_coordinates(point: PointSet[k](U), triangle: PointSet[t](U)) -> Vector[3] {
        requires k == 1 && t == 3;
        |team, mut out, _| {
            let q = team.read(point, 0);
            let [a, b, c] = corners(team, triangle);
            let whole = twice_the_area(a, b, c);
            require(whole.sign() != 0)?;
            team.fill(&mut out, 256, move |lane, i| {
                (twice_the_area(q, triangle.at(lane, (i + 1) % 3), triangle.at(lane, (i + 2) % 3)) / whole).value()
            });
            out.checked(team)
        }
    }

    /// The radius of the circle that passes through three corners.
    #[operation("geometry.circumradius@1", family = 2, opcode = 2, Stable, "O(1)")]
    #[invalid("there are not exactly three corners, or they are collinear")]
    #[cases(
        "[[0, 0], [6, 0], [0, 8]] => ~5",
        "[[-1e308, 0], [1e308, 0], [0, 1e308]] => ~1e308",
        "[[1, 2], [1, 2], [3, 5]] => invalid",
    )]
    #[samples(triangle = Elements(3))]
    fn circumradius(triangle: PointSet[t](U)) -> Scalar(U) {
        requires t == 3;
        |team, _, _| circumradius(corners(team, triangle))
    }

    /// The distance from the point to a segment, ends included. The ends may be equal.
    #[operation("geometry.point-to-segment-distance@1", family = 2, opcode = 15, Stable, "O(1)")]
    #[invalid("there is not exactly one point and two ends")]
    #[cases(
        "[[1, 3]], [[0, 0], [4, 0]] => 3",
        "[[7, 4]], [[0, 0], [4, 0]] => 5",
        "[[0, 1e-300]], [[-1e308, 0], [1e308, 0]] => ~1e-300",
        "[[0, 0]], [[1, 1]] => invalid",
    )]
    #[samples(point = Elements(1), segment = Elements(2))]
    fn point_to_segment_distance(point: PointSet[k](U), segment: PointSet[t](U)) -> Scalar(U) {
        requires k == 1 && t == 2;
        |team, _, _| {
            Ok(team.single(|lane| to_segment(point.at(lane, 0), segment.at(lane, 0), segment.at(lane, 1))))
        }
    }
}

fn corners(team: &impl Team, triangle: In<Point>) -> [Point; 3] {
    [team.read(triangle, 0), team.read(triangle, 1), team.read(triangle, 2)]
}

fn twice_the_area(a: Point, b: Point, c: Point) -> Unbounded {
    cross_product(a, b, a, c)
}

fn circumradius([a, b, c]: [Point; 3]) -> Outcome<f64> {
    let area = twice_the_area(a, b, c);
    require(area.sign() != 0)?;
    let sides = scaled_distance(a, b) * scaled_distance(b, c) * scaled_distance(c, a);
    Ok((sides / area.shifted(1)).value().abs())
}

fn to_segment(q: Point, a: Point, b: Point) -> f64 {
    if angle(a, b, q) <= 0 {
        distance(q, a)
    } else if angle(b, a, q) <= 0 {
        distance(q, b)
    } else {
        (twice_the_area(a, b, q) / scaled_distance(a, b)).value().abs()
    }
}
