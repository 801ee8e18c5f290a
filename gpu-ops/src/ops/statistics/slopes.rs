//! Exact counts of the pairs of points that tie, or whose slope is below a given one.
//!
//! Two points in the order of x change places in the order of y - t x exactly when their slope is
//! below t. So a merge sort counts those pairs.

use super::merging::{Merge, merge_sort};
use crate::Point;
use crate::algorithms::exact_sum::dot_is_negative;
use crate::arch::fma;
use crate::bisection::partition_point_near_end;
use crate::declare::prelude::*;
use crate::math::bits::power_of_two;
use crate::math::double::two_sum;

/// Whether y - slope x is less at `b` than at `a`, in exact arithmetic.
#[inline(always)]
fn is_lower(b: Point, a: Point, slope: f64) -> bool {
    if slope == 0.0 {
        return b.y < a.y;
    }
    let ((run, run_low), (rise, rise_low)) = (two_sum(b.x, -a.x), two_sum(b.y, -a.y));
    // Rounding is monotone, so two rounded values that differ are in the order of the exact ones.
    let main = fma(-slope, run, rise);
    let rest = fma(slope, run_low, -rise_low);
    let cannot_underflow = |run: f64| run == 0.0 || (slope * run).abs() > power_of_two(-960);
    if main != rest && (run_low + rise_low).is_finite() {
        main < rest
    } else if main == 0.0 && rest == 0.0 && cannot_underflow(run) && cannot_underflow(run_low) {
        false
    } else {
        dot_is_negative(&[(b.y, 1.0), (a.y, -1.0), (b.x, -slope), (a.x, slope)])
    }
}

/// For `points` ascending by x and then by y: the points ascending by y - `slope` x, and the number
/// of pairs with different x and a lesser slope. Takes `merge_scratch::<Point>`.
#[inline(never)]
pub fn count_below<'a>(
    team: &impl Team,
    points: In<'a, Point>,
    slope: f64,
    scratch: Scratch<'a>,
) -> Outcome<(In<'a, Point>, u64)> {
    merge_sort(
        team,
        points,
        #[inline(always)]
        move |later, earlier| is_lower(later, earlier, slope),
        |_, point, merge: Merge<Point>| {
            (point, if merge.from_right { merge.left.len() - merge.left_taken } else { 0 } as u64)
        },
        scratch,
    )
}

/// The coordinates in which two points must agree to tie.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Tie {
    X,
    Y,
    Both,
}

/// The number of pairs that do not tie, among points in which those that tie are neighbours.
#[inline(never)]
pub fn untied_pairs(team: &impl Team, points: In<Point>, tie: Tie) -> u64 {
    let untied_before = from_fn(points.len(), move |lane, i| {
        let point = points.at(lane, i);
        partition_point_near_end(0, i, |earlier| {
            let other = points.at(lane, earlier);
            (tie != Tie::Y && other.x != point.x) || (tie != Tie::X && other.y != point.y)
        }) as u64
    });
    team.fold(untied_before.costing(8), 0, |a, b| a + b, |a, b| a + b)
}
