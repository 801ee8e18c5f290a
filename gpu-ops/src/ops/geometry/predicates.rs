//! Signs of determinants, true for all finite coordinates.
//!
//! Each test first works in floating point, on differences scaled so that the largest is below 4.
//! With u = 2^-53, a cross product then errs by less than 4u, and the circle determinant by less than
//! 16u, of the sum of its terms' magnitudes (Shewchuk, 1997), plus [`UNDERFLOW`]. What that leaves
//! open, a difference that overflows included, goes to the integers of [`monomials`].

use super::monomials;
use crate::Point;
use crate::algorithms::moments::scale_exponent;
use crate::algorithms::unbounded::Unbounded;
use crate::math::bits::power_of_two;
use crate::math::double::two_sum;

/// More than all the products of one test can lose to underflow.
const UNDERFLOW: f64 = power_of_two(-1000);

/// The numbers on a common scale on which all that are finite are below 4.
#[inline(always)]
fn normalized<const N: usize>(mut numbers: [f64; N]) -> [f64; N] {
    let largest = numbers.iter().fold(0.0, |largest, x| if x.abs() > largest { x.abs() } else { largest });
    let factor = power_of_two(-scale_exponent(largest));
    numbers.iter_mut().for_each(|x| *x *= factor);
    numbers
}

#[inline(always)]
fn sign_beyond(value: f64, error: f64) -> Option<i32> {
    (value.abs() > error + UNDERFLOW).then_some(if value > 0.0 { 1 } else { -1 })
}

/// The points as seen from `origin`, if that takes no rounding. Zeros make the exact sums short.
#[inline(always)]
fn recentred<const N: usize>(points: [Point; N], origin: Point) -> [Point; N] {
    let mut moved = points;
    let mut exact = true;
    for point in &mut moved {
        let ((x, x_error), (y, y_error)) = (two_sum(point.x, -origin.x), two_sum(point.y, -origin.y));
        exact &= (x_error == 0.0) & (y_error == 0.0);
        *point = Point { x, y };
    }
    if exact { moved } else { points }
}

/// (b - a) x (d - c), with its true sign and an error of about two units in the last place.
#[inline(never)]
pub fn cross_product(a: Point, b: Point, c: Point, d: Point) -> Unbounded {
    let [a, b, c, d] = recentred([a, b, c, d], a);
    let first = [b.x, -a.x, -b.y, a.y];
    let second = [d.y, -c.y, d.x, -c.x];
    monomials::sum(8, |k| [first[k / 2 % 4], second[k / 4 % 2 * 2 + k % 2]])
}

/// The sign of (b - a) x (d - c).
#[inline(never)]
pub fn cross(a: Point, b: Point, c: Point, d: Point) -> i32 {
    let [ux, uy, vx, vy] = normalized([b.x - a.x, b.y - a.y, d.x - c.x, d.y - c.y]);
    let (left, right) = (ux * vy, uy * vx);
    sign_beyond(left - right, (left.abs() + right.abs()) * power_of_two(-51))
        .unwrap_or_else(|| cross_product(a, b, c, d).sign())
}

/// 1 if a, b, c run counter-clockwise, -1 if clockwise, 0 if they are collinear.
#[inline(always)]
pub fn turn(a: Point, b: Point, c: Point) -> i32 {
    cross(a, b, a, c)
}

/// The sign of (a - corner) . (b - corner): -1 if the angle at the corner is obtuse.
#[inline(always)]
pub fn angle(corner: Point, a: Point, b: Point) -> i32 {
    let rotated = |point: Point| Point { x: -point.y, y: point.x };
    cross(corner, a, rotated(corner), rotated(b))
}

/// 1 if d is inside the circle through the counter-clockwise a, b, c; 0 on it; -1 outside.
#[inline(never)]
pub fn in_circle(a: Point, b: Point, c: Point, d: Point) -> i32 {
    let [ax, ay, bx, by, cx, cy] =
        normalized([a.x - d.x, a.y - d.y, b.x - d.x, b.y - d.y, c.x - d.x, c.y - d.y]);
    let mut determinant = 0.0;
    let mut magnitude = 0.0;
    for (lift, left, right) in [
        (ax * ax + ay * ay, bx * cy, by * cx),
        (bx * bx + by * by, cx * ay, cy * ax),
        (cx * cx + cy * cy, ax * by, ay * bx),
    ] {
        determinant += lift * (left - right);
        magnitude += lift * (left.abs() + right.abs());
    }
    sign_beyond(determinant, magnitude * power_of_two(-49)).unwrap_or_else(|| exactly_in_circle([a, b, c, d]))
}

/// The determinant with rows (x, y, x^2 + y^2, 1), by Leibniz's formula.
#[inline(never)]
fn exactly_in_circle(points: [Point; 4]) -> i32 {
    // The even permutations of four rows, a hexadecimal digit for each column's row. The first three
    // take the 1 from the last row, and are all that remains when that point is the origin.
    const EVEN: [u16; 12] =
        [0x0123, 0x1203, 0x2013, 0x0231, 0x0312, 0x1032, 0x1320, 0x2130, 0x2301, 0x3021, 0x3102, 0x3210];
    let points = recentred(points, points[3]);
    let permutations = if points[3] == Point::default() { 3 } else { EVEN.len() };
    let term = |k: usize| {
        let row = |column: usize| points[usize::from(EVEN[k / 4 % 12]) >> (12 - 4 * column) & 3];
        let (x, y) = if k & 1 == 0 { (row(0).x, row(1).y) } else { (-row(1).x, row(0).y) };
        let lifted = if k & 2 == 0 { row(2).x } else { row(2).y };
        [x, y, lifted, lifted]
    };
    monomials::sum(4 * permutations, term).sign()
}
