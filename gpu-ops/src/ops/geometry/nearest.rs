//! Nearest points, from a tree of bounding boxes.
//!
//! The points are sorted into four strips along one axis, each strip into four along the other, and
//! so on. Node k of a complete binary tree over that order has the children 2k and 2k + 1.

use super::length::{distance, longer, shorter};
use super::sites::{Numbered, numbered, sort_along};
use crate::Point;
use crate::declare::plan::Size;
use crate::declare::prelude::*;
use crate::memory::element;

const LEAF: usize = 8;
/// Strips of at most this many points are not sorted again.
const SMALLEST_STRIP: usize = 2 * LEAF;

element! {
    struct Bounds {
        low: Point,
        high: Point,
    }
}

impl Bounds {
    const EMPTY: Self = Self {
        low: Point { x: f64::INFINITY, y: f64::INFINITY },
        high: Point { x: f64::NEG_INFINITY, y: f64::NEG_INFINITY },
    };

    fn union(self, Self { low, high }: Self) -> Self {
        Self {
            low: Point { x: shorter(self.low.x, low.x), y: shorter(self.low.y, low.y) },
            high: Point { x: longer(self.high.x, high.x), y: longer(self.high.y, high.y) },
        }
    }

    #[inline(always)]
    fn distance(self, to: Point) -> f64 {
        let x = shorter(longer(to.x, self.low.x), self.high.x);
        let y = shorter(longer(to.y, self.low.y), self.high.y);
        if self.low.x <= self.high.x { distance(to, Point { x, y }) } else { f64::INFINITY }
    }
}

#[derive(Clone, Copy)]
pub struct BoxTree<'a> {
    points: In<'a, Numbered>,
    nodes: In<'a, Bounds>,
}

impl<'a> BoxTree<'a> {
    /// The scratch of [`of`](Self::of) for `n` points.
    #[inline(always)]
    pub fn scratch(n: Size) -> Size {
        words::<Numbered>(n) + sort_scratch::<Numbered>(n).max(words::<Bounds>(4 * n.div_ceil(LEAF as u32)))
    }

    /// For at least one point.
    pub fn of(team: &impl Team, points: In<Point>, mut scratch: Scratch<'a>) -> Outcome<Self> {
        let leaves = points.len().div_ceil(LEAF).next_power_of_two();
        let mut points = numbered(team, points, &mut scratch)?;
        let mut strip = leaves * LEAF;
        let mut vertical = false;
        while strip > SMALLEST_STRIP {
            sort_along(team, &mut points, strip, vertical, scratch.lend())?;
            (strip, vertical) = (strip / 4, !vertical);
        }
        let points = points.into_view();
        let mut nodes = scratch.take::<Bounds>(2 * leaves)?;
        let mut width = leaves;
        while width > 0 {
            let (mut upper, children) = nodes.reborrow().split(2 * width);
            let children = children.view();
            team.fill(&mut upper.slice(width, width), LEAF, move |lane, k| {
                if width < leaves {
                    return children.at(lane, 2 * k).union(children.at(lane, 2 * k + 1));
                }
                let members = (k * LEAF..points.len().min((k + 1) * LEAF)).map(|i| points.at(lane, i).point);
                members.fold(Bounds::EMPTY, |bounds, point| bounds.union(Bounds { low: point, high: point }))
            });
            width /= 2;
        }
        Ok(Self { points, nodes: nodes.into_view() })
    }

    /// The distance to the nearest point, or to any that is found within `enough`.
    #[inline(never)]
    pub fn distance(self, lane: &Lane, to: Point, enough: f64) -> f64 {
        let leaves = self.nodes.len() / 2;
        let gap = |node: usize| self.nodes.at(lane, node).distance(to);
        // Bit k of `pending` says that the sibling of the ancestor k levels up is still to be seen.
        let mut best = f64::INFINITY;
        let mut node = 1;
        let mut pending = 0_usize;
        let mut node_gap = 0.0;
        loop {
            if node_gap < best && node < leaves {
                let (left, right) = (gap(2 * node), gap(2 * node + 1));
                (node, pending) = (2 * node + usize::from(right < left), 2 * pending + 1);
                node_gap = shorter(left, right);
                continue;
            }
            if node_gap < best {
                let members = self.points.skip((node - leaves) * LEAF).take(LEAF);
                for i in 0..members.len() {
                    best = shorter(best, distance(to, members.at(lane, i).point));
                }
            }
            if pending == 0 || best <= enough {
                return best;
            }
            let levels = pending.trailing_zeros();
            (node, pending) = (node >> levels ^ 1, pending >> levels ^ 1);
            node_gap = gap(node);
        }
    }
}
