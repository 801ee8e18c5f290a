//! Euclidean lengths, to two units in the last place at any scale.

use crate::Point;
use crate::algorithms::moments::scale_exponent;
use crate::algorithms::unbounded::Unbounded;
use crate::arch::sqrt;
use crate::math::bits::power_of_two;
use crate::math::maximum;

/// |a - b|; infinite if it overflows.
#[inline(always)]
pub fn distance(a: Point, b: Point) -> f64 {
    let (x, y) = (a.x - b.x, a.y - b.y);
    let square = x * x + y * y;
    let in_range = (power_of_two(-900)..f64::INFINITY).contains(&square);
    if in_range || a == b { sqrt(square) } else { extreme_distance(a, b) }
}

#[inline(never)]
fn extreme_distance(a: Point, b: Point) -> f64 {
    scaled_distance(a, b).value()
}

/// |a - b|, even where it is beyond the range of doubles.
pub fn scaled_distance(a: Point, b: Point) -> Unbounded {
    let (mut x, mut y) = (a.x - b.x, a.y - b.y);
    let halved = !(x.is_finite() && y.is_finite());
    if halved {
        (x, y) = (0.5 * a.x - 0.5 * b.x, 0.5 * a.y - 0.5 * b.y);
    }
    let exponent = scale_exponent(maximum(x.abs(), y.abs()));
    let (x, y) = (x * power_of_two(-exponent), y * power_of_two(-exponent));
    Unbounded::scaled(sqrt(x * x + y * y), (exponent + i32::from(halved)).into())
}

/// The greater of two lengths, which are never NaN or -0.
#[inline(always)]
pub fn longer(a: f64, b: f64) -> f64 {
    if b > a { b } else { a }
}

/// The lesser of two lengths.
#[inline(always)]
pub fn shorter(a: f64, b: f64) -> f64 {
    if b < a { b } else { a }
}
