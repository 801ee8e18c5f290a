//! Points in their given order: paths and polygons.

use super::length::distance;
use super::predicates::turn;
use crate::Point;
use crate::algorithms::exact_sum;
use crate::declare::prelude::*;

operations! {
    /// The mean of the points, each coordinate rounded once. It is not the centre of a polygon's area.
    #[operation("geometry.centroid@1", family = 2, opcode = 1, Stable, "O(n)")]
    #[invalid("n = 0")]
    #[cases(
        "[[0, 0], [3, 0], [0, 6]] => [[1, 2]]",
        "[[1e308, 1], [1e308, 2]] => [[1e308, 1.5]]",
        "[] => invalid",
    )]
    fn centroid(points: PointSet[n](U)) -> PointSet[1](U) {
        requires n > 0;
        |team, mut out, _| {
            let mean =
                |vertical| exact_sum::mean(team, points.map(move |p| if vertical { p.y } else { p.x }));
            team.clear(&mut out, Point { x: mean(false)?, y: mean(true)? });
            out.finite()
        }
    }

    /// Whether the point is on a side of the closed polygon, or inside it by the even-odd rule. The
    /// polygon may cross itself. Nothing is rounded.
    #[operation("geometry.contains-point@1", family = 2, opcode = 3, Exact, "O(n)")]
    #[invalid("there are fewer than three corners, or not exactly one point")]
    #[cases(
        "[[0, 0], [4, 0], [0, 4]], [[1, 1]] => true",
        "[[0, 0], [4, 0], [0, 4]], [[1, 3]] => true",
        "[[0, 0], [4, 0], [0, 4]], [[1, 3.0000000000000004]] => false",
        "[[0, 0], [4, 0]], [[1, 0]] => invalid",
    )]
    #[samples(point = Elements(1))]
    fn contains_point(polygon: PointSet[n](U), point: PointSet[k](U)) -> Boolean {
        requires n >= 3 && k == 1;
        |team, _, _| {
            let q = team.read(point, 0);
            let join = |a: (bool, bool), b: (bool, bool)| (a.0 | b.0, a.1 ^ b.1);
            let meetings = sides(polygon, n).map(move |(a, b)| meeting(a, b, q));
            let (touches, is_inside) = team.fold(meetings, (false, false), join, join);
            Ok(touches | is_inside)
        }
    }

    /// The length of the path that visits the points in order.
    #[operation("geometry.path-length@1", family = 2, opcode = 13, Stable, "O(n)")]
    #[invalid("n = 0")]
    #[cases(
        "[[0, 0], [3, 4], [3, 0]] => 9",
        "[[0, 0], [3e200, 4e200]] => ~5e200",
        "[[1, 2]] => 0",
        "[] => invalid",
    )]
    fn path_length(points: PointSet[n](U)) -> Scalar(U) {
        requires n > 0;
        |team, _, _| Ok(length(team, points, n - 1))
    }

    /// The length of the path that visits the points in order and returns to the first.
    #[operation("geometry.perimeter@1", family = 2, opcode = 14, Stable, "O(n)")]
    #[invalid("n = 0")]
    #[cases("[[0, 0], [3, 4], [3, 0]] => 12", "[[0, 0], [3e-200, 4e-200]] => ~1e-199", "[] => invalid")]
    fn perimeter(points: PointSet[n](U)) -> Scalar(U) {
        requires n > 0;
        |team, _, _| Ok(length(team, points, n))
    }

    /// The magnitude of the signed area, in which loops of opposite sense cancel.
    #[operation("geometry.polygon-area@1", family = 2, opcode = 16, Stable, "O(n)")]
    #[invalid("n = 0")]
    #[cases("[[0, 0], [0, 3], [4, 0]] => 6", "[[0, 0], [2, 2], [2, 0], [0, 2]] => 0", "[] => invalid")]
    fn polygon_area(points: PointSet[n](U)) -> Scalar(U^2) {
        requires n > 0;
        |team, _, _| Ok(signed_area(team, points).abs())
    }

    /// The area of the closed polygon, positive if it runs counter-clockwise. The shoelace sum is
    /// exact and rounded once, so an offset costs no accuracy.
    #[operation("geometry.signed-polygon-area@1", family = 2, opcode = 17, Stable, "O(n)")]
    #[invalid("n = 0")]
    #[cases(
        "[[0, 0], [0, 3], [4, 0]] => -6",
        "[[1e15, 1e15], [1000000000000001, 1e15], [1e15, 1000000000000001]] => 0.5",
        "[[-1e308, 0], [1e308, 0], [0, 1]] => 1e308",
        "[] => invalid",
    )]
    fn signed_polygon_area(points: PointSet[n](U)) -> Scalar(U^2) {
        requires n > 0;
        |team, _, _| Ok(signed_area(team, points))
    }
}

/// The ends of side `i` of the closed polygon.
#[inline(always)]
fn side(lane: &Lane, corners: In<Point>, i: usize) -> (Point, Point) {
    (corners.at(lane, i), corners.at(lane, if i + 1 < corners.len() { i + 1 } else { 0 }))
}

#[inline(always)]
fn sides(corners: In<Point>, count: usize) -> impl Source<Item = (Point, Point)> {
    from_fn(count, move |lane, i| side(lane, corners, i)).costing(4)
}

/// Whether q is on the side from a to b, and whether the side crosses a ray that runs to the right
/// from just above q.
#[inline(always)]
fn meeting(a: Point, b: Point, q: Point) -> (bool, bool) {
    let spans = |a: f64, b: f64, q: f64| (a <= q || b <= q) && (q <= a || q <= b);
    if !spans(a.y, b.y, q.y) {
        return (false, false);
    }
    let turn = turn(a, b, q);
    let rises = b.y > q.y;
    (turn == 0 && spans(a.x, b.x, q.x), (a.y > q.y) != rises && (turn > 0) == rises)
}

#[inline(never)]
fn length(team: &impl Team, points: In<Point>, count: usize) -> f64 {
    team.reduce(sides(points, count).map(|(a, b)| distance(a, b)), 0.0, |a, b| a + b)
}

#[inline(never)]
fn signed_area(team: &impl Team, corners: In<Point>) -> f64 {
    if let Some(doubled) = exact_sum::quick_shoelace(team, corners) {
        return 0.5 * doubled;
    }
    let halved_products = from_fn(2 * corners.len(), move |lane, k| {
        let (a, b) = side(lane, corners, k / 2);
        let (x, y) = if k % 2 == 0 { (a.x, b.y) } else { (-b.x, a.y) };
        // Halving the larger factor is exact unless the product is below 2^-2000.
        if x.abs() > y.abs() { (0.5 * x, y) } else { (x, 0.5 * y) }
    });
    exact_sum::dot_by_integers(team, halved_products)
}
