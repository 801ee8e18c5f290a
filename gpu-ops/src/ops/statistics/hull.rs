//! The lower convex hull of a pooled path, as a tree of bridges (Overmars and van Leeuwen).
//!
//! A node covers an aligned power of two of vertices, and holds the edge that joins the hulls of its
//! halves. One descent into both halves finds that edge, so the work is O(n) in all, and each level
//! is one parallel phase. A slope is a double-double made from the data between its two ends alone.

use super::pooling::{Edge, Path, STRETCH, pooled, pooling_scratch};
use crate::arch::fma;
use crate::bisection::partition_point;
use crate::declare::plan::Size;
use crate::declare::prelude::*;
use crate::math::double::{Double, ordered_two_sum};
use crate::memory::element;

element! {
    struct Bridge {
        from: u32,
        to: u32,
        slope: Double,
        /// The rise of the edges that start at the node's vertices.
        total: Double,
    }
}

/// The vertices from `first` up to `first + 2^level`, as far as there are any.
#[derive(Clone, Copy)]
struct Node {
    first: usize,
    level: u32,
}

impl Node {
    /// The first vertex of the right half, for a node that is not a leaf.
    #[inline(always)]
    fn middle(self) -> usize {
        self.first + (1 << self.level >> 1)
    }
}

/// A path and the levels of its tree that exist so far, from the lowest up.
#[derive(Clone, Copy)]
struct Tree<'a> {
    path: Path<'a>,
    edges: In<'a, Edge>,
    bridges: In<'a, Bridge>,
}

impl Tree<'_> {
    /// How many of the path's steps come before a vertex.
    #[inline(always)]
    fn place(self, lane: &Lane, vertex: usize) -> usize {
        vertex.checked_sub(1).map_or(0, |edge| self.edges.at(lane, edge).end as usize)
    }

    /// The smallest node with the vertices of this one, so that its right half is not empty.
    #[inline(always)]
    fn node(self, first: usize, level: u32) -> Node {
        Node { first, level: level.min(usize::BITS - (self.edges.len() - first).leading_zeros()) }
    }

    #[inline(always)]
    fn half(self, node: Node, right: bool) -> Node {
        self.node(if right { node.middle() } else { node.first }, node.level - 1)
    }

    /// A leaf's bridge has no length.
    #[inline(always)]
    fn bridge(self, lane: &Lane, node: Node) -> Bridge {
        if node.level > 0 {
            let lower_nodes = self.edges.len() - (self.edges.len() >> (node.level - 1));
            return self.bridges.at(lane, lower_nodes + (node.first >> node.level));
        }
        let total =
            if node.first < self.edges.len() { self.edges.at(lane, node.first).rise } else { 0.0.into() };
        Bridge { from: node.first as u32, to: node.first as u32, slope: 0.0.into(), total }
    }

    #[inline(always)]
    fn slope(self, lane: &Lane, from: usize, to: usize) -> Double {
        let (start, end) = (self.place(lane, from), self.place(lane, to));
        let rise = if self.path.holds_steps {
            let widest =
                |first: usize| first.trailing_zeros().min(usize::BITS - 1 - (to - first).leading_zeros());
            let level = widest(from);
            let mut rise = self.bridge(lane, Node { first: from, level }).total;
            let mut first = from + (1 << level);
            while first < to {
                let level = widest(first);
                rise = rise + self.bridge(lane, Node { first, level }).total;
                first += 1 << level;
            }
            rise
        } else {
            self.path.difference(lane, start, end)
        };
        if end - start == 1 {
            return rise;
        }
        let run = (end - start) as f64;
        let high = rise.high / run;
        ordered_two_sum(high, (fma(-high, run, rise.high) + rise.low) / run).into()
    }

    #[inline(always)]
    fn join_halves(self, lane: &Lane, node: Node) -> Bridge {
        let (mut left, mut right) = (self.half(node, false), self.half(node, true));
        let (mut a, mut b) = (self.bridge(lane, left), self.bridge(lane, right));
        let place = |vertex: u32| self.place(lane, vertex as usize) as f64;
        let total = a.total + b.total;
        let border = place(node.middle() as u32) - 0.5;
        let excess = |a: Double, b: Double| (a.high - b.high) + (a.low - b.low);
        loop {
            let slope = self.slope(lane, a.to as usize, b.from as usize);
            if left.level == 0 && right.level == 0 {
                return Bridge { from: a.to, to: b.from, slope, total };
            }
            // How the chain of the two edges and the link between them turns; convex is positive.
            let (left_turn, right_turn) = (excess(slope, a.slope), excess(b.slope, slope));
            let (in_left, to_right) = if left.level > 0 && left_turn < 0.0 {
                (true, false)
            } else if right.level > 0 && right_turn < 0.0 {
                (false, true)
            } else if left.level == 0 || right.level == 0 {
                (left.level > 0, left.level > 0)
            } else {
                let lines_cross_on_the_left =
                    left_turn * (border - place(a.to)) > right_turn * (place(b.from) - border);
                (lines_cross_on_the_left, lines_cross_on_the_left)
            };
            let half = self.half(if in_left { left } else { right }, to_right);
            let bridge = self.bridge(lane, half);
            if in_left { (left, a) = (half, bridge) } else { (right, b) = (half, bridge) }
        }
    }

    /// Goes down as long as the edges from `first` to `last` are all on one side of the bridge.
    #[inline(always)]
    fn descend(self, lane: &Lane, mut at: Descent, first: usize, last: usize) -> Descent {
        while at.node.level > 0 {
            let bridge = self.bridge(lane, at.node);
            let slope = at.confine(bridge.slope.high);
            if last < bridge.from as usize {
                at = Descent { node: self.half(at.node, false), greatest: slope, ..at };
            } else if first >= bridge.to as usize {
                at = Descent { node: self.half(at.node, true), least: slope, ..at };
            } else {
                break;
            }
        }
        at
    }
}

/// A node, and the slopes of the nearest bridges that were passed on either side on the way to it.
#[derive(Clone, Copy)]
struct Descent {
    node: Node,
    least: f64,
    greatest: f64,
}

impl Descent {
    /// Keeps the slopes ascending in their bits, whatever rounding has done to near ties.
    #[inline(always)]
    fn confine(self, slope: f64) -> f64 {
        if slope < self.least {
            self.least
        } else if slope > self.greatest {
            self.greatest
        } else {
            slope
        }
    }
}

/// The scratch of [`lower_hull`] for `n` elements.
#[inline(always)]
pub fn hull_scratch(n: Size) -> Size {
    words::<Edge>(n) + words::<Bridge>(n).max(pooling_scratch(n))
}

/// Writes the hull in the form of the data, steps or heights, and undoes the factor. The data is not empty.
#[inline(never)]
pub fn lower_hull(team: &impl Team, out: &mut Out, path: Path, mut scratch: Scratch) -> Outcome<()> {
    let edges = pooled(team, path, &mut scratch)?;
    let count = edges.len();
    let mut bridges = scratch.take::<Bridge>(count)?;
    let levels = (usize::BITS - count.leading_zeros()).min(31);
    for level in 1..levels + 1 {
        let (lower, rest) = bridges.reborrow().split(count - (count >> (level - 1)));
        let tree = Tree { path, edges, bridges: lower.into_view() };
        team.fill(
            &mut rest.take((count >> (level - 1)) - (count >> level)),
            64 * level as usize,
            #[inline(always)]
            move |lane, k| tree.join_halves(lane, Node { first: k << level, level }),
        );
    }
    let tree = Tree { path, edges, bridges: bridges.view() };
    let root =
        Descent { node: Node { first: 0, level: levels }, least: f64::NEG_INFINITY, greatest: f64::INFINITY };
    team.each(
        out.chunks(STRETCH),
        8 * STRETCH,
        #[inline(always)]
        move |lane, stretch, mut out| {
            let (start, end) = (stretch * STRETCH, stretch * STRETCH + out.len());
            let edge_at = |step| partition_point(0..count, |k| edges.at(lane, k).end as usize <= step);
            let (first, last) = (edge_at(start), edge_at(end - 1));
            // The edges of a stretch share most of their descents from the root.
            let shared = tree.descend(lane, root, first, last);
            for k in first..last + 1 {
                let at = tree.descend(lane, shared, k, k);
                let bridge = tree.bridge(lane, at.node);
                let from = tree.place(lane, bridge.from as usize);
                let slope = at.confine(bridge.slope.high) / path.factor;
                for step in tree.place(lane, k)..if k < last { tree.place(lane, k + 1) } else { end } {
                    let value =
                        if path.holds_steps { slope } else { height(lane, path, (from, bridge.slope), step) };
                    out.set(lane, step - start, value);
                }
            }
        },
    );
    Ok(())
}

/// The height at `vertex` of the line that starts at the vertex `from`. It is the data itself there, and never beyond the data.
#[inline(always)]
fn height(lane: &Lane, path: Path, (from, slope): (usize, Double), vertex: usize) -> f64 {
    let own = path.data.at(lane, vertex);
    let start = Double::from(path.factor * path.data.at(lane, from));
    let line = (start + slope * Double::from(vertex as f64 - from as f64)).high;
    if vertex == from || line >= path.factor * own { own } else { line / path.factor }
}
