//! Convex hulls.
//!
//! Each thread runs Andrew's monotone chain over a stretch of the sorted points. Neighbouring chains
//! are then joined in pairs: one thread finds their bridge by bisection, and all copy what survives.

use super::length::{distance, longer};
use super::predicates::{cross, turn};
use super::sites::Sites;
use crate::Point;
use crate::bisection::partition_point;
use crate::declare::plan::Size;
use crate::declare::prelude::*;
use crate::memory::element;

operations! {
    /// The corners of the convex hull, counter-clockwise from the least by x and then y. A point
    /// within a side is no corner, and of equal points the first is taken.
    #[operation("geometry.convex-hull@1", family = 2, opcode = 4, Exact, "O(n log n)")]
    #[invalid("n = 0")]
    #[cases(
        "[[2, 2], [1, 1], [0, 2], [1, 0], [2, 0], [0, 0]] => [[0, 0], [2, 0], [2, 2], [0, 2]]",
        "[[3, 3], [-0.0, 0], [1, 1], [0, 0]] => [[-0.0, 0], [3, 3]]",
        "[[1e308, 1e308], [5e-324, 0], [-1e308, -1e308]] => [[-1e308, -1e308], [5e-324, 0], [1e308, 1e308]]",
        "[] => invalid",
    )]
    fn convex_hull(points: PointSet[n](U)) -> PointSet[..=n](U) {
        requires n > 0;
        scratch hull_scratch(n);
        |team, out, scratch| hull(team, out, points, scratch)?.finite()
    }

    /// The greatest distance between two points of the set.
    #[operation("geometry.diameter@1", family = 2, opcode = 6, Stable, "O(n log n)")]
    #[invalid("n = 0")]
    #[cases("[[0, 0], [3, 0], [1, 1], [3, 4], [0, 4]] => 5", "[[7, 7], [7, 7]] => 0", "[] => invalid")]
    fn diameter(points: PointSet[n](U)) -> Scalar(U) {
        requires n > 0;
        scratch words::<Point>(n) + hull_scratch(n);
        |team, _, mut scratch| {
            let corners = hull(team, scratch.take(n)?, points, scratch)?.into_view();
            let spans = from_fn(corners.len(), move |lane, side| antipodal_distance(lane, corners, side));
            Ok(team.fold(spans.costing(256), 0.0, longer, longer))
        }
    }
}

/// The points from which one thread makes a first chain.
const STRETCH: usize = 32;

element! {
    /// A chain made of the start of one chain and the end of the next.
    struct Splice {
        len: usize,
        /// The points that it keeps of the first.
        kept: usize,
        /// The points that it skips of the second.
        skipped: usize,
    }
}

#[inline(always)]
fn hull_scratch(n: Size) -> Size {
    Sites::scratch(
        n,
        2 * words::<Point>(2 * n + STRETCH as i64) + 2 * words::<Splice>(n.div_ceil(STRETCH as u32)),
    )
}

#[inline(never)]
fn hull<'a>(
    team: &impl Team,
    mut out: Out<'a, Point>,
    points: In<Point>,
    mut scratch: Scratch,
) -> Outcome<Out<'a, Point>> {
    let sites = Sites::of(team, points, &mut scratch)?.points;
    let mut count = 0;
    for upper in [false, true] {
        let chain = convex_chain(team, sites, upper, scratch.lend())?;
        // Each chain ends where the other starts.
        let len = if sites.len() == 1 && !upper { 1 } else { chain.len() - 1 };
        team.map(&mut out.slice(count, len), chain, |corner| corner);
        count += len;
    }
    Ok(out.take(count))
}

/// The lower hull from the first site to the last, or the upper hull from the last to the first.
#[inline(never)]
fn convex_chain<'a>(
    team: &impl Team,
    sites: In<Point>,
    upper: bool,
    mut scratch: Scratch<'a>,
) -> Outcome<In<'a, Point>> {
    let n = sites.len();
    // Chain k starts at k * pitch. The pitch is that of the longest, so the work shrinks with the chains.
    let mut count = n.div_ceil(STRETCH);
    let mut pitch = STRETCH;
    let mut chains = scratch.take(2 * n + STRETCH)?;
    let mut joined = scratch.take(2 * n + STRETCH)?;
    let mut splices = scratch.take::<Splice>(count)?;
    let mut next = scratch.take::<Splice>(count)?;
    team.each(
        (chains.chunks(STRETCH), splices.chunks(1)),
        32 * STRETCH,
        move |lane, k, (mut chain, mut splice)| {
            let mut len = 0;
            for i in k * STRETCH..n.min((k + 1) * STRETCH) {
                let point = sites.at(lane, if upper { n - 1 - i } else { i });
                while len >= 2 && turn(chain.at(lane, len - 2), chain.at(lane, len - 1), point) <= 0 {
                    len -= 1;
                }
                chain.set(lane, len, point);
                len += 1;
            }
            splice.set(lane, 0, Splice { len, kept: len, skipped: 0 });
        },
    );
    while count > 1 {
        let old = chains.view();
        let lens = splices.view().take(count);
        let pairs = count.div_ceil(2);
        team.fill(&mut next.slice(0, pairs), 256, move |lane, pair| {
            let chain = |k: usize| old.skip(k * pitch).take(if k < count { lens.at(lane, k).len } else { 0 });
            bridge(lane, chain(2 * pair), chain(2 * pair + 1))
        });
        let new = next.view().take(pairs);
        let longest = team.fold(new, 1, |longest, splice| splice.len.max(longest), usize::max);
        team.fill_matrix(&mut joined.matrix(pairs, longest), 4, move |lane, pair, i| {
            let Splice { len, kept, skipped } = new.at(lane, pair);
            let place = if i < kept { i } else { pitch + skipped + i - kept };
            if i < len { old.at(lane, 2 * pair * pitch + place) } else { Point::default() }
        });
        core::mem::swap(&mut chains, &mut joined);
        core::mem::swap(&mut splices, &mut next);
        (count, pitch) = (pairs, longest);
    }
    Ok(chains.into_view().take(team.read(splices.view(), 0).len))
}

/// How two convex chains, of which the second may be empty, make one.
fn bridge(lane: &Lane, first: In<Point>, second: In<Point>) -> Splice {
    let Some(last) = second.len().checked_sub(1) else {
        return Splice { len: first.len(), kept: first.len(), skipped: 0 };
    };
    let tangent =
        |from| partition_point(0..last, |j| turn(from, second.at(lane, j), second.at(lane, j + 1)) <= 0);
    let kept = partition_point(1..first.len(), |i| {
        let corner = first.at(lane, i);
        turn(first.at(lane, i - 1), corner, second.at(lane, tangent(corner))) > 0
    });
    let skipped = tangent(first.at(lane, kept - 1));
    Splice { len: kept + second.len() - skipped, kept, skipped }
}

/// The greatest distance from the ends of a side to the corners that a parallel caliper touches.
#[inline(never)]
fn antipodal_distance(lane: &Lane, corners: In<Point>, side: usize) -> f64 {
    let corner = |k: usize| corners.at(lane, (side + k) % corners.len().max(1));
    let (a, b) = (corner(0), corner(1));
    let far = partition_point(1..corners.len(), |k| cross(a, b, corner(k), corner(k + 1)) > 0);
    let reach = |c| longer(distance(a, c), distance(b, c));
    longer(reach(corner(far)), reach(corner(far + 1)))
}
