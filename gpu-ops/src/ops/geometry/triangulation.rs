//! A Delaunay triangulation, by the divide and conquer of Guibas and Stolfi (1985), from the bottom up.
//!
//! Each level joins neighbouring strips of the sorted sites, one thread for each seam. A planar graph
//! on k sites has fewer than 3k edges, so a strip never needs more than its own part of the array.
//! The predicates are exact for all finite points, which is what bounds every loop.

use super::predicates::{in_circle, turn};
use crate::Point;
use crate::declare::plan::Size;
use crate::declare::prelude::*;
use crate::memory::{Multiples, element};
use crate::outcome::Stop;

/// No half-edge, and the origin of one that is not in use.
pub const NONE: u32 = u32::MAX;
/// The half-edges that the array has for each site.
pub const SLOTS_PER_SITE: usize = 6;

element! {
    /// One direction of an edge. Half-edge `e ^ 1` is the other.
    pub struct HalfEdge {
        pub origin: u32,
        /// The next half-edge from the same origin, counter-clockwise. It also links the free edges.
        pub next: u32,
        /// The next clockwise.
        pub previous: u32,
    }
}

element! {
    /// A triangulated range of sites.
    struct Strip {
        /// The counter-clockwise hull edge that leaves the first site.
        first: u32,
        /// The clockwise hull edge that leaves the last site.
        last: u32,
        /// The two ends of the list of free edges, which is never empty.
        free: u32,
        last_free: u32,
    }
}

/// The scratch of [`triangulate`] for `n` sites.
#[inline(always)]
pub fn triangulation_scratch(n: Size) -> Size {
    words::<HalfEdge>(n * SLOTS_PER_SITE as i64) + words::<Strip>(n.div_ceil(2))
}

/// The half-edges of a Delaunay triangulation of distinct sites in lexicographic order, among unused
/// ones. Collinear sites make a path.
#[inline(never)]
pub fn triangulate<'a>(
    team: &impl Team,
    sites: In<Point>,
    scratch: &mut Scratch<'a>,
) -> Outcome<In<'a, HalfEdge>> {
    // The smallest strips have two sites, and the last has three if one is left over.
    let (n, smallest) = (sites.len(), sites.len() / 2);
    let mut edges = scratch.take::<HalfEdge>(if n > 1 { n * SLOTS_PER_SITE } else { 0 })?;
    if edges.len() >= NONE as usize {
        return Err(Stop::Outgrown(edges.len()));
    }
    let mut strips = scratch.take::<Strip>(smallest)?;
    let mut width = 1;
    while width < 2 * smallest {
        let step = SLOTS_PER_SITE * 2 * width;
        let bounds = Multiples { step, count: smallest.div_ceil(width.max(1)), end: SLOTS_PER_SITE * n };
        let parts = edges.between(team, bounds);
        team.each(
            (parts, strips.chunks(width)),
            512 * width.min(128),
            move |lane, k, (edges, mut strips)| {
                let mut mesh = Mesh { lane, sites, edges, offset: k * step, free: NONE };
                if width == 1 {
                    strips.set(lane, 0, mesh.seed());
                } else if strips.len() > width / 2 {
                    let joined = mesh.join(strips.at(lane, 0), strips.at(lane, width / 2));
                    strips.set(lane, 0, joined);
                }
            },
        );
        width *= 2;
    }
    Ok(edges.into_view())
}

/// One thread's part of the half-edges, which starts at `offset`.
struct Mesh<'a> {
    lane: &'a Lane,
    sites: In<'a, Point>,
    edges: Out<'a, HalfEdge>,
    offset: usize,
    free: u32,
}

impl Mesh<'_> {
    #[inline(always)]
    fn get(&self, e: u32) -> HalfEdge {
        self.edges.at(self.lane, e as usize - self.offset)
    }

    #[inline(always)]
    fn set(&mut self, e: u32, half: HalfEdge) {
        self.edges.set(self.lane, e as usize - self.offset, half);
    }

    #[inline(always)]
    fn origin(&self, e: u32) -> Point {
        self.sites.at(self.lane, self.get(e).origin as usize)
    }

    #[inline(always)]
    fn target(&self, e: u32) -> Point {
        self.origin(e ^ 1)
    }

    /// Makes `after` follow `before` around their origin.
    #[inline(always)]
    fn link(&mut self, before: u32, after: u32) {
        self.set(before, HalfEdge { next: after, ..self.get(before) });
        self.set(after, HalfEdge { previous: before, ..self.get(after) });
    }

    /// Makes `e` leave the origin of `before`, just counter-clockwise of it.
    #[inline(always)]
    fn insert(&mut self, e: u32, before: u32) {
        let HalfEdge { origin, next, .. } = self.get(before);
        self.set(e, HalfEdge { origin, next, previous: before });
        self.link(before, e);
        self.link(e, next);
    }

    #[inline(always)]
    fn allocate(&mut self) -> u32 {
        let e = self.free;
        self.free = self.get(e).next;
        e
    }

    /// A new edge from the target of `a` to the origin of `b`, with all three on one left face.
    fn connect(&mut self, a: u32, b: u32) -> u32 {
        let e = self.allocate();
        self.insert(e, self.get(a ^ 1).previous);
        self.insert(e ^ 1, b);
        e
    }

    fn release(&mut self, e: u32) {
        for half in [e, e ^ 1] {
            self.set(half, HalfEdge { origin: NONE, next: self.free, previous: NONE });
        }
        self.free = e;
    }

    fn remove(&mut self, e: u32) {
        for half in [e, e ^ 1] {
            let HalfEdge { next, previous, .. } = self.get(half);
            self.link(previous, next);
        }
        self.release(e);
    }

    /// Triangulates two or three sites.
    fn seed(&mut self) -> Strip {
        let site = (self.offset / SLOTS_PER_SITE) as u32;
        let count = self.edges.len() / SLOTS_PER_SITE;
        let last_free = self.offset as u32;
        for edge in 0..self.edges.len() as u32 / 2 {
            self.release(last_free + 2 * edge);
        }
        let alone = |e, origin| HalfEdge { origin, next: e, previous: e };
        let a = self.allocate();
        self.set(a, alone(a, site));
        self.set(a ^ 1, alone(a ^ 1, site + 1));
        let (mut first, mut last) = (a, a ^ 1);
        if count == 3 {
            let b = self.allocate();
            self.insert(b, a ^ 1);
            self.set(b ^ 1, alone(b ^ 1, site + 2));
            let turn = turn(self.origin(a), self.origin(b), self.target(b));
            let closing = if turn == 0 { NONE } else { self.connect(b, a) };
            (first, last) = if turn < 0 { (closing ^ 1, closing) } else { (a, b ^ 1) };
        }
        Strip { first, last, free: self.free, last_free }
    }

    /// Stitches two neighbouring strips together, from their lower common tangent upwards.
    #[inline(never)]
    fn join(&mut self, left: Strip, right: Strip) -> Strip {
        self.set(left.last_free, HalfEdge { origin: NONE, next: right.free, previous: NONE });
        self.free = left.free;
        let mut l = left.last;
        let mut r = right.first;
        loop {
            if turn(self.origin(l), self.target(l), self.origin(r)) > 0 {
                l = self.get(l ^ 1).previous;
            } else if turn(self.origin(r), self.target(r), self.origin(l)) < 0 {
                r = self.get(r ^ 1).next;
            } else {
                break;
            }
        }
        // The base runs from the right strip to the left.
        let mut base = self.connect(r ^ 1, l);
        let first = if self.get(l).origin == self.get(left.first).origin { base ^ 1 } else { left.first };
        let last = if self.get(r).origin == self.get(right.last).origin { base } else { right.last };
        loop {
            base = match (self.candidate(base, true), self.candidate(base, false)) {
                (None, None) => return Strip { first, last, free: self.free, last_free: right.last_free },
                (Some(l), Some(r))
                    if in_circle(self.target(l), self.origin(l), self.origin(r), self.target(r)) > 0 =>
                {
                    self.connect(r, base ^ 1)
                }
                (None, Some(r)) => self.connect(r, base ^ 1),
                (Some(l), _) => self.connect(base ^ 1, l ^ 1),
            };
        }
    }

    /// The edge from one end of the base to the first site that a circle rising through both ends
    /// meets on that side. The edges that it passes over are Delaunay no more, and are removed.
    fn candidate(&mut self, base: u32, on_left: bool) -> Option<u32> {
        let (left, right) = (self.target(base), self.origin(base));
        let start = base ^ u32::from(on_left);
        let rotate = |mesh: &Self, e| if on_left { mesh.get(e).next } else { mesh.get(e).previous };
        let mut e = rotate(self, start);
        if turn(left, right, self.target(e)) <= 0 {
            return None;
        }
        loop {
            let following = rotate(self, e);
            if following == start || in_circle(left, right, self.target(e), self.target(following)) <= 0 {
                return Some(e);
            }
            self.remove(e);
            e = following;
        }
    }
}
