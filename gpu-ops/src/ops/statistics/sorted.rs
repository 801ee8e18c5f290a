//! Sorted points and running sums, each compiled once for all its callers.

use crate::Point;
use crate::algorithms::order::{from_key, key};
use crate::algorithms::sorting::sort_pairs;
use crate::declare::plan::Size;
use crate::declare::prelude::*;

/// The scratch of [`sorted_points`], and of whatever needs `later` words after it.
#[inline(always)]
pub fn points_scratch(n: Size, later: Size) -> Size {
    words::<Point>(n) + (words::<(u64, u64)>(n) + sort_scratch::<(u64, u64)>(n)).max(later)
}

/// Carves off the points (x_i, y_i), ascending by x and then by y.
#[inline(never)]
pub fn sorted_points<'a>(
    team: &impl Team,
    x: In,
    y: In,
    scratch: &mut Scratch<'a>,
) -> Outcome<In<'a, Point>> {
    let mut points = scratch.take(x.len())?;
    let mut scratch = scratch.lend();
    let mut keys = scratch.take(x.len())?;
    // Adding +0 makes the two zeros one.
    team.map(&mut keys, (x, y), |(x, y)| (key(x + 0.0), key(y + 0.0)));
    sort_pairs(team, &mut keys, scratch)?;
    team.map(&mut points, keys.view(), |(x, y)| Point { x: from_key(x), y: from_key(y) });
    Ok(points.into_view())
}

/// The order in which [`running_sums`] takes its terms.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Direction {
    Forward,
    Backward,
}

impl Direction {
    /// The index of the term that is taken in place `k` of `len`.
    #[inline(always)]
    pub fn index(self, len: usize, k: usize) -> usize {
        if self == Self::Forward { k } else { len - 1 - k }
    }
}

/// Writes the running sums of `factor * x`, which never fall at a term that is not negative.
/// Takes `scan_scratch::<f64>`.
#[inline(never)]
pub fn running_sums(
    team: &impl Team,
    out: &mut Out,
    x: In,
    factor: f64,
    direction: Direction,
    scratch: Scratch,
) -> Outcome<()> {
    let terms = from_fn(x.len(), move |lane, k| factor * x.at(lane, direction.index(x.len(), k)));
    team.scan(out, Fill::Unchecked, terms, |a, b| a + b, |_, _, sum| sum, scratch).map(drop)
}
