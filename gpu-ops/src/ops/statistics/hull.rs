//! The lower convex hull of a path with unit steps, as a tree of bridges (Overmars and van Leeuwen).
//!
//! A node covers an aligned power of two of vertices, and holds the edge that joins the hulls of its
//! halves. One descent into both halves finds that edge, so the work is O(n) in all, and each level
//! is one parallel phase. A slope is a double-double made from the data between its two ends alone.

use crate::arch::fma;
use crate::declare::prelude::*;
use crate::math::double::{Double, ordered_two_sum, two_sum};
use crate::memory::element;

/// The outputs of one thread, which share most of their descents from the root.
const STRETCH: usize = 32;

element! {
    pub struct Bridge {
        from: u32,
        to: u32,
        slope: Double,
        /// The sum of the steps that start at the node's vertices, if the path is given by steps.
        total: Double,
    }
}

/// The path: `factor` times the data, as the heights of its vertices or as its steps.
#[derive(Clone, Copy)]
pub struct Path<'a> {
    pub data: In<'a>,
    pub factor: f64,
    pub holds_steps: bool,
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
    steps: usize,
    bridges: In<'a, Bridge>,
}

impl Tree<'_> {
    /// The smallest node with the vertices of this one, so that its right half is not empty.
    #[inline(always)]
    fn node(self, first: usize, level: u32) -> Node {
        Node { first, level: level.min(usize::BITS - (self.steps - first).leading_zeros()) }
    }

    #[inline(always)]
    fn half(self, node: Node, right: bool) -> Node {
        self.node(if right { node.middle() } else { node.first }, node.level - 1)
    }

    /// A leaf's bridge has no length.
    #[inline(always)]
    fn bridge(self, lane: &Lane, node: Node) -> Bridge {
        if node.level > 0 {
            let lower_nodes = self.steps - (self.steps >> (node.level - 1));
            return self.bridges.at(lane, lower_nodes + (node.first >> node.level));
        }
        let has_step = self.path.holds_steps && node.first < self.steps;
        let step = if has_step { self.path.factor * self.path.data.at(lane, node.first) } else { 0.0 };
        Bridge { from: node.first as u32, to: node.first as u32, slope: 0.0.into(), total: step.into() }
    }

    #[inline(always)]
    fn slope(self, lane: &Lane, from: usize, to: usize) -> Double {
        let Path { data, factor, holds_steps } = self.path;
        let rise = if holds_steps {
            if to - from == 1 {
                return (0.0 + factor * data.at(lane, from)).into();
            }
            let widest =
                |first: usize| first.trailing_zeros().min(usize::BITS - 1 - (to - first).leading_zeros());
            let level = widest(from);
            let (mut rise, mut first) =
                (self.bridge(lane, Node { first: from, level }).total, from + (1 << level));
            while first < to {
                let level = widest(first);
                rise = rise + self.bridge(lane, Node { first, level }).total;
                first += 1 << level;
            }
            rise
        } else {
            two_sum(factor * data.at(lane, to), -factor * data.at(lane, from)).into()
        };
        let run = (to - from) as f64;
        let high = rise.high / run;
        ordered_two_sum(high, (fma(-high, run, rise.high) + rise.low) / run).into()
    }

    #[inline(always)]
    fn join_halves(self, lane: &Lane, node: Node) -> Bridge {
        let (mut left, mut right) = (self.half(node, false), self.half(node, true));
        let (mut a, mut b) = (self.bridge(lane, left), self.bridge(lane, right));
        let (total, border) = (a.total + b.total, node.middle() as f64 - 0.5);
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
                    left_turn * (border - f64::from(a.to)) > right_turn * (f64::from(b.from) - border);
                (lines_cross_on_the_left, lines_cross_on_the_left)
            };
            let half = self.half(if in_left { left } else { right }, to_right);
            let bridge = self.bridge(lane, half);
            if in_left { (left, a) = (half, bridge) } else { (right, b) = (half, bridge) }
        }
    }

    /// Goes down as long as the steps from `first` to `last` are all on one side of the bridge.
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

/// Writes the hull in the form of the data, steps or heights, and undoes the factor. The data is
/// not empty. Takes a [`Bridge`] for each step.
#[inline(never)]
pub fn lower_hull(team: &impl Team, out: &mut Out, path: Path, mut scratch: Scratch) -> Outcome<()> {
    let steps = path.data.len() - usize::from(!path.holds_steps);
    let mut bridges = scratch.take::<Bridge>(steps)?;
    let levels = (usize::BITS - steps.leading_zeros()).min(31);
    for level in 1..levels + 1 {
        let (lower, rest) = bridges.reborrow().split(steps - (steps >> (level - 1)));
        let tree = Tree { path, steps, bridges: lower.into_view() };
        team.fill(
            &mut rest.take((steps >> (level - 1)) - (steps >> level)),
            64 * level as usize,
            #[inline(always)]
            move |lane, k| tree.join_halves(lane, Node { first: k << level, level }),
        );
    }
    let tree = Tree { path, steps, bridges: bridges.view() };
    let root =
        Descent { node: Node { first: 0, level: levels }, least: f64::NEG_INFINITY, greatest: f64::INFINITY };
    team.each(
        out.chunks(STRETCH),
        32 * STRETCH,
        #[inline(always)]
        move |lane, stretch, mut out| {
            let first = stretch * STRETCH;
            let shared = tree.descend(lane, root, first, first + out.len() - 1);
            for k in 0..out.len() {
                let at = tree.descend(lane, shared, first + k, first + k);
                let edge = tree.bridge(lane, at.node);
                let value = if path.holds_steps {
                    at.confine(edge.slope.high) / path.factor
                } else {
                    height(lane, path, edge, first + k)
                };
                out.set(lane, k, value);
            }
        },
    );
    Ok(())
}

/// The height of `edge` at `vertex`. It is the data itself at the edge's start, and never beyond the data.
#[inline(always)]
fn height(lane: &Lane, path: Path, edge: Bridge, vertex: usize) -> f64 {
    let (own, from) = (path.data.at(lane, vertex), edge.from as usize);
    let start = Double::from(path.factor * path.data.at(lane, from));
    let line = (start + edge.slope * Double::from(vertex as f64 - from as f64)).high;
    if vertex == from || line >= path.factor * own { own } else { line / path.factor }
}
