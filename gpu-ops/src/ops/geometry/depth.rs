//! How deep a point lies in a sample (Rousseeuw and Ruts, 1996).
//!
//! The sample is sorted by angle about the point. Each of its points then finds, by bisection, how
//! many follow it on its own ray, to the left of that ray and on the opposite ray.

use super::predicates::turn;
use super::sites::{Numbered, numbered};
use crate::Point;
use crate::bisection::partition_point;
use crate::declare::plan::Size;
use crate::declare::prelude::*;
use crate::math::bits::round_bits;

operations! {
    /// Tukey's depth: the least share of the sample in a closed half-plane with the point on its boundary.
    #[operation("geometry.halfspace-depth@1", family = 2, opcode = 11, Exact, "O(n log n)")]
    #[invalid("n = 0, or there is not exactly one point")]
    #[cases(
        "[[0, 0], [2, 0], [2, 2], [0, 2]], [[1, 1]] => 0.5",
        "[[0, 0], [1, 0], [1, 0], [2, 0]], [[1, 0]] => 0.75",
        "[[0, 0], [2, 0], [0, 2]], [[3, 3]] => 0",
        "[], [[0, 0]] => invalid",
    )]
    #[samples(point = Elements(1))]
    #[largest(2100)]
    fn halfspace_depth(sample: PointSet[n](U), point: PointSet[k](U)) -> Scalar {
        requires n > 0 && k == 1;
        scratch sweep_scratch(n);
        |team, _, scratch| {
            let sweep = Sweep::new(team, sample, point, scratch)?;
            let m = sweep.around.len();
            // A line just past a ray has what is left of the ray, and the opposite ray, on one side.
            let smaller_side = move |least: usize, ahead: Ahead| {
                let side = ahead.left + ahead.opposite;
                least.min(side).min(m - side)
            };
            Ok((n - m + team.fold(sweep.rays(), m, smaller_side, usize::min)) as f64 / n as f64)
        }
    }

    /// Liu's depth: the share of all triples of the sample that make a true triangle with the point
    /// in it or on it. Collinear triples count only in the denominator.
    #[operation("geometry.simplicial-depth@1", family = 2, opcode = 18, Exact, "O(n log n)")]
    #[invalid("n < 3, or there is not exactly one point")]
    #[cases(
        "[[0, 0], [4, 0], [4, 4], [0, 4]], [[2, 1]] => 0.5",
        "[[0, 0], [1, 0], [2, 0], [1, 1]], [[1, 0]] => 0.75",
        "[[0, 0], [1, 1]], [[0, 0]] => invalid",
    )]
    #[samples(point = Elements(1))]
    #[largest(2100)]
    fn simplicial_depth(sample: PointSet[n](U), point: PointSet[k](U)) -> Scalar {
        requires n >= 3 && k == 1;
        scratch sweep_scratch(n);
        |team, _, scratch| Ok(simplicial_depth(team, Sweep::new(team, sample, point, scratch)?, n))
    }
}

/// Where a point is from the centre. The upper half holds the angles from 0 up to, but not, pi.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Half {
    Upper,
    Lower,
    Centre,
}

#[inline(always)]
fn half(centre: Point, point: Point) -> Half {
    if point == centre {
        Half::Centre
    } else if point.y > centre.y || point.y == centre.y && point.x > centre.x {
        Half::Upper
    } else {
        Half::Lower
    }
}

#[inline(never)]
fn comes_first(centre: Point, a: Numbered, b: Numbered) -> bool {
    let halves = (half(centre, a.point), half(centre, b.point));
    if halves.0 != halves.1 {
        return halves.0 < halves.1;
    }
    let turn = if a.point == b.point { 0 } else { turn(centre, a.point, b.point) };
    turn > 0 || turn == 0 && a.index < b.index
}

/// The points within half a turn after one point of the sweep.
#[derive(Clone, Copy)]
struct Ahead {
    /// Those on its own ray that the sweep reaches later.
    along: usize,
    left: usize,
    opposite: usize,
    half: Half,
}

/// The sample's points other than the centre, counter-clockwise.
#[derive(Clone, Copy)]
struct Sweep<'a> {
    centre: Point,
    around: In<'a, Numbered>,
}

#[inline(always)]
fn sweep_scratch(n: Size) -> Size {
    words::<Numbered>(n) + sort_scratch::<Numbered>(n)
}

impl<'a> Sweep<'a> {
    #[inline(never)]
    fn new(team: &impl Team, sample: In<Point>, point: In<Point>, mut scratch: Scratch<'a>) -> Outcome<Self> {
        let centre = team.read(point, 0);
        let mut sorted = numbered(team, sample, &mut scratch)?;
        team.sort(&mut sorted, move |_, a, b| comes_first(centre, a, b), scratch)?;
        let sorted = sorted.into_view();
        let apart =
            team.single(|lane| partition_point(0..sorted.len(), |k| sorted.at(lane, k).point != centre));
        Ok(Self { centre, around: sorted.take(apart) })
    }

    #[inline(always)]
    fn rays(self) -> impl Source<Item = Ahead> {
        from_fn(self.around.len(), move |lane, i| self.ahead(lane, i)).costing(512)
    }

    #[inline(never)]
    fn ahead(self, lane: &Lane, i: usize) -> Ahead {
        let m = self.around.len();
        let own = self.around.at(lane, i).point;
        let own_half = half(self.centre, own);
        // 0 along the ray, 1 to its left, 2 opposite and 3 beyond: it ascends for one lap from i.
        let sector = |k: usize| {
            let other = self.around.at(lane, if k < m { k } else { k - m }).point;
            match if other == own { 0 } else { turn(self.centre, own, other) } {
                1 => 1,
                0 if half(self.centre, other) != own_half => 2,
                0 if k < m => 0,
                _ => 3,
            }
        };
        // Rays are mostly empty, which one look settles.
        let ray_end = |start: usize, ray| match start < i + m && sector(start) == ray {
            true => partition_point(start + 1..i + m, |k| sector(k) == ray),
            false => start,
        };
        let along_end = ray_end(i + 1, 0);
        let left_end = partition_point(along_end..i + m, |k| sector(k) == 1);
        let opposite = ray_end(left_end, 2) - left_end;
        Ahead { along: along_end - i - 1, left: left_end - along_end, opposite, half: own_half }
    }
}

fn pairs(n: usize) -> usize {
    n * n.saturating_sub(1) / 2
}

fn triples(n: usize) -> u128 {
    let third = n.saturating_sub(2);
    let (a, b) = if third.is_multiple_of(3) { (pairs(n), third / 3) } else { (pairs(n) / 3, third) };
    a as u128 * b as u128
}

/// A triple fails if it lies in an open half-plane at the centre, or on a line through the centre.
/// Each is charged to one of its points, so no point has more than 2^63.
fn simplicial_depth(team: &impl Team, sweep: Sweep, n: usize) -> f64 {
    let (m, at_centre) = (sweep.around.len(), n - sweep.around.len());
    let failures = sweep.rays().map(move |Ahead { along, left, opposite, half }| {
        let on_line = along + if half == Half::Upper { opposite } else { 0 };
        let count = (pairs(along + left) + along * opposite + at_centre * on_line) as u64;
        (count >> 32, count & 0xffff_ffff)
    });
    let add = |a: (u64, u64), b: (u64, u64)| (a.0 + b.0, a.1 + b.1);
    let (high, low) = team.fold(failures, (0, 0), add, add);
    let with_repeated_centre = triples(at_centre) + pairs(at_centre) as u128 * m as u128;
    let containing = triples(n) - with_repeated_centre - (u128::from(high) << 32) - u128::from(low);
    round_bits(containing, 0) / round_bits(triples(n), 0)
}
