//! Edges sorted by their first vertex. The order is unique, so sums along a row have fixed bits.

use core::ops::Range;

use crate::Edge;
use crate::algorithms::order::{key, keyed_less};
use crate::bisection::partition_point;
use crate::declare::plan::Size;
use crate::declare::prelude::*;
use crate::team::Task;

/// The neighbours that make one total of the next level. **This decides released bits.**
const STRETCH: usize = 64;
/// The most arcs in a row that are added from left to right. **So does this.**
const SHORT_ROW: usize = 4 * STRETCH;

/// For each vertex, its arcs by their other end and then by weight.
#[derive(Clone, Copy)]
pub struct Adjacency<'a> {
    pub arcs: In<'a, Edge>,
    starts: In<'a, u32>,
    /// Whether some row is long enough to be worth sharing among threads.
    has_hubs: bool,
}

impl<'a> Adjacency<'a> {
    /// The scratch for `n` vertices and `arcs` arcs, the arcs' own included, of a caller that takes
    /// `later` words afterwards.
    #[inline(always)]
    pub fn scratch(n: Size, arcs: Size, later: Size) -> Size {
        words::<Edge>(arcs) + words::<u32>(n + 1) + sort_scratch::<Edge>(arcs).max(later)
    }

    /// The scratch of [`sums`](Self::sums).
    #[inline(always)]
    pub fn sums_scratch(arcs: Size) -> Size {
        arcs.div_ceil(STRETCH as u32 - 1)
    }

    /// Sorts `arcs` into the rows of `n` vertices. Arcs from vertex `n` are dropped.
    #[inline(never)]
    pub fn of(
        team: &impl Team,
        n: usize,
        mut arcs: Out<'a, Edge>,
        scratch: &mut Scratch<'a>,
    ) -> Outcome<Self> {
        let rank = |arc: Edge| (u64::from(arc.from) << 32 | u64::from(arc.to), key(arc.weight));
        team.sort(&mut arcs, move |_, a, b| keyed_less(rank(a), rank(b)), scratch.lend())?;
        let arcs = arcs.into_view();
        let mut starts = scratch.take(n + 1)?;
        team.fill(&mut starts, 32, move |lane, v| {
            first_not_below(0..arcs.len(), v as u32, |k| arcs.at(lane, k).from) as u32
        });
        let starts = starts.into_view();
        let has_hubs =
            !team.all((starts, starts.skip(1)), |(start, end)| (end - start) as usize <= SHORT_ROW);
        Ok(Self { arcs: arcs.take(team.read(starts, n) as usize), starts, has_hubs })
    }

    /// Each edge but the loops, from both its ends. Backwards, its weight is multiplied by `backwards`.
    #[inline(never)]
    pub fn both_ways(
        team: &impl Team,
        n: usize,
        edges: In<Edge>,
        backwards: f64,
        scratch: &mut Scratch<'a>,
    ) -> Outcome<Self> {
        let mut arcs = scratch.take(2 * edges.len())?;
        team.fill(&mut arcs, 2, move |lane, k| match edges.at(lane, k / 2) {
            edge if edge.from == edge.to => Edge { from: n as u32, ..edge },
            edge if k % 2 == 0 => edge,
            Edge { from, to, weight } => Edge { from: to, to: from, weight: backwards * weight },
        });
        Self::of(team, n, arcs, scratch)
    }

    /// Where the arcs of `vertex` are.
    #[inline(always)]
    pub fn row(self, lane: &Lane, vertex: usize) -> Range<usize> {
        self.starts.at(lane, vertex) as usize..self.starts.at(lane, vertex + 1) as usize
    }

    /// Sets `out[v]` to `finish(lane, v, sum)`, where the sum is that of `term` over the arcs of v. A
    /// long row takes its middle from the totals of whole stretches of the array, and of those in turn.
    #[inline(always)]
    pub fn sums(
        self,
        team: &impl Team,
        out: &mut Out,
        term: impl Fn(&Lane, Edge) -> f64 + Task,
        finish: impl Fn(&Lane, usize, f64) -> f64 + Task,
        mut scratch: Scratch,
    ) -> Outcome<()> {
        let add = move |lane: &Lane, arcs: Range<usize>| {
            arcs.fold(0.0, |sum, k| sum + term(lane, self.arcs.at(lane, k)))
        };
        let mut stretches = scratch.take(self.arcs.len() / (STRETCH - 1))?;
        if self.has_hubs {
            let mut start = 0;
            let mut count = self.arcs.len() / STRETCH;
            team.fill(&mut stretches.slice(0, count), 2 * STRETCH, move |lane, s| {
                let (first, end) = (s * STRETCH, (s + 1) * STRETCH);
                let is_one_row = self.arcs.at(lane, first).from == self.arcs.at(lane, end - 1).from;
                if is_one_row { add(lane, first..end) } else { 0.0 }
            });
            while count >= STRETCH {
                let (lower, level) = stretches.reborrow().split(start + count);
                let lower = lower.into_view().skip(start);
                (start, count) = (start + count, count / STRETCH);
                team.fill(&mut level.take(count), STRETCH, move |lane, s| {
                    total(lane, lower, s * STRETCH..(s + 1) * STRETCH)
                });
            }
        }
        let stretches = stretches.view();
        let cost = 4 + 2 * self.arcs.len() / out.len().max(1);
        team.fill(out, cost, move |lane, v| {
            let row = self.row(lane, v);
            if row.len() <= SHORT_ROW {
                return finish(lane, v, add(lane, row));
            }
            let (head, mut middle, tail) = divide_at_stretches(row);
            let mut sum = add(lane, head) + add(lane, tail);
            let mut level = stretches;
            let mut count = self.arcs.len() / STRETCH;
            while middle.len() > STRETCH {
                let (head, whole, tail) = divide_at_stretches(middle);
                sum += total(lane, level, head) + total(lane, level, tail);
                (middle, level, count) = (whole, level.skip(count), count / STRETCH);
            }
            finish(lane, v, sum + total(lane, level, middle))
        });
        Ok(())
    }
}

/// The places before the first whole stretch of a long `range`, those stretches, and the places after them.
#[inline(always)]
fn divide_at_stretches(range: Range<usize>) -> (Range<usize>, Range<usize>, Range<usize>) {
    let (first, end) = (range.start.div_ceil(STRETCH), range.end / STRETCH);
    (range.start..first * STRETCH, first..end, end * STRETCH..range.end)
}

#[inline(never)]
fn total(lane: &Lane, terms: In, range: Range<usize>) -> f64 {
    range.fold(0.0, |sum, k| sum + terms.at(lane, k))
}

/// The first place in `range` whose vertex is at least `vertex`, or the range's end. The vertices ascend.
#[inline(always)]
pub fn first_not_below(range: Range<usize>, vertex: u32, vertex_at: impl Fn(usize) -> u32) -> usize {
    partition_point(range, |place| vertex_at(place) < vertex)
}
