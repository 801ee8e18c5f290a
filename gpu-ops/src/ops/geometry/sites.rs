//! Sorting points, and grouping those that are equal.

use core::ops::Range;

use crate::Point;
use crate::algorithms::compact::{compact, compact_scratch};
use crate::bisection::partition_point;
use crate::declare::plan::Size;
use crate::declare::prelude::*;
use crate::memory::element;

element! {
    /// A point and its position in the operand.
    pub struct Numbered {
        pub point: Point,
        pub index: usize,
    }
}

/// The points with their positions, in scratch.
#[inline(never)]
pub fn numbered<'a>(
    team: &impl Team,
    points: In<Point>,
    scratch: &mut Scratch<'a>,
) -> Outcome<Out<'a, Numbered>> {
    let mut numbered = scratch.take(points.len())?;
    team.map(&mut numbered, (points, indices(points.len())), |(point, index)| Numbered { point, index });
    Ok(numbered)
}

/// Sorts each stretch of `segment` points by x, then y, then position; or by y first if `vertical`.
#[inline(never)]
pub fn sort_along(
    team: &impl Team,
    points: &mut Out<Numbered>,
    segment: usize,
    vertical: bool,
    scratch: Scratch,
) -> Outcome<()> {
    let axes = move |Point { x, y }| if vertical { (y, x) } else { (x, y) };
    let less = move |_: &Lane, a: Numbered, b: Numbered| {
        let (p, q) = (axes(a.point), axes(b.point));
        (p.0 < q.0) | (p.0 == q.0) & ((p.1 < q.1) | (p.1 == q.1) & (a.index < b.index))
    };
    team.sort_segments(points, segment, less, scratch)
}

/// The distinct locations of a point set, in lexicographic order.
#[derive(Clone, Copy)]
pub struct Sites<'a> {
    /// Each location, as its first copy in the operand has it.
    pub points: In<'a, Point>,
    /// All the points, by location and then by position.
    pub sorted: In<'a, Numbered>,
    starts: In<'a, u32>,
}

impl<'a> Sites<'a> {
    /// The scratch of [`of`](Self::of) for `n` points, and of a caller that takes `later` words after it.
    #[inline(always)]
    pub fn scratch(n: Size, later: Size) -> Size {
        let kept = words::<Numbered>(n) + words::<u32>(n) + words::<Point>(n);
        kept + sort_scratch::<Numbered>(n).max(compact_scratch(n)).max(later)
    }

    #[inline(never)]
    pub fn of(team: &impl Team, points: In<Point>, scratch: &mut Scratch<'a>) -> Outcome<Self> {
        let n = points.len();
        let mut sorted = numbered(team, points, scratch)?;
        sort_along(team, &mut sorted, n.next_power_of_two(), false, scratch.lend())?;
        let sorted = sorted.into_view();
        let is_first =
            from_fn(n, move |lane, k| k == 0 || sorted.at(lane, k - 1).point != sorted.at(lane, k).point);
        let starts = compact(team, scratch.take(n)?, is_first, |_, k| k as u32, scratch.lend())?.into_view();
        let mut points = scratch.take(starts.len())?;
        team.fill(&mut points, 2, move |lane, site| sorted.at(lane, starts.at(lane, site) as usize).point);
        Ok(Self { points: points.into_view(), sorted, starts })
    }

    /// The location of the point at this place in [`sorted`](Self::sorted).
    #[inline(always)]
    pub fn containing(self, lane: &Lane, rank: usize) -> usize {
        // It is behind the rank by at most the number of repeats.
        let least = rank.saturating_sub(self.sorted.len() - self.starts.len());
        partition_point(least + 1..self.starts.len().min(rank + 1), |site| {
            self.starts.at(lane, site) as usize <= rank
        }) - 1
    }

    /// Where the points at one location are in [`sorted`](Self::sorted).
    #[inline(always)]
    pub fn copies(self, lane: &Lane, site: usize) -> Range<usize> {
        let is_last = site + 1 == self.starts.len();
        let end = if is_last { self.sorted.len() } else { self.starts.at(lane, site + 1) as usize };
        self.starts.at(lane, site) as usize..end
    }
}
