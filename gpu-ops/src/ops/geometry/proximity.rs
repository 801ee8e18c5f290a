//! Graphs that join nearby points, all read from one Delaunay triangulation.
//!
//! Triangles with the same circumcircle merge into a cell, and the edges between them are chords.
//! Cells do not depend on how the triangulation broke its ties. Two sites are Delaunay neighbours when
//! they share a cell, and every Gabriel edge and every edge of a shortest tree joins such neighbours.

use core::ops::Range;

use super::length::distance;
use super::predicates::{angle, in_circle, turn};
use super::sites::Sites;
use super::triangulation::{HalfEdge, NONE, SLOTS_PER_SITE, triangulate, triangulation_scratch};
use crate::algorithms::forest::{minimum_forest, minimum_forest_scratch};
use crate::bisection::partition_point;
use crate::declare::plan::Size;
use crate::declare::prelude::*;
use crate::memory::Ends;
use crate::outcome::Stop;
use crate::team::Tally;
use crate::{Edge, Point};

operations! {
    /// The sides of all triangles whose circumcircle has no point inside, weighted by length and
    /// sorted by their ends, the lower first. Points on one empty circle are all joined, and equal
    /// points have the same neighbours but no edge between them. Collinear points make a path in
    /// lexicographic order, equal ones by position.
    #[operation("geometry.delaunay-graph@1", family = 2, opcode = 5, Stable, "O((n + edges) log n)")]
    #[invalid("n < 2")]
    #[sequential("each seam between two strips of the triangulation, and each point's list of edges")]
    #[cases(
        "[[0, 0], [3, 0], [3, 4], [0, 4]] => [4, [[0, 1, 3], [0, 2, 5], [0, 3, 4], [1, 2, 4], [1, 3, 5], [2, 3, 3]]]",
        "[[0, 0], [3, 0], [0, 4], [0, 0]] => [4, [[0, 1, 3], [0, 2, 4], [1, 2, 5], [1, 3, 3], [2, 3, 4]]]",
        "[[2, 0], [0, 0], [2, 0], [5, 0]] => [4, [[0, 1, 2], [0, 2, 0], [2, 3, 3]]]",
        "[[1, 1]] => invalid",
    )]
    #[largest(300)]
    fn delaunay_graph(points: PointSet[n](U)) -> Graph[n, ..=3 * n](U) {
        requires n >= 2;
        scratch graph_scratch(n);
        |team, out, scratch| proximity_graph(team, out, points, Rule::Delaunay, scratch)
    }

    /// The pairs of points that are the diameter of a circle with no point strictly inside, weighted
    /// by length and sorted by their ends, the lower first. Equal points are joined.
    #[operation(
        "geometry.gabriel-graph@1", family = 2, opcode = 10, Stable,
        "O((n + edges of the Delaunay graph) log n)"
    )]
    #[invalid("n < 2")]
    #[sequential("each seam between two strips of the triangulation, and each point's list of edges")]
    #[cases(
        "[[0, 0], [8, 0], [4, 3]] => [3, [[0, 2, 5], [1, 2, 5]]]",
        "[[0, 0], [3, 0], [3, 4], [0, 4]] => [4, [[0, 1, 3], [0, 2, 5], [0, 3, 4], [1, 2, 4], [1, 3, 5], [2, 3, 3]]]",
        "[[2, 0], [0, 0], [2, 0]] => [3, [[0, 1, 2], [0, 2, 0], [1, 2, 2]]]",
        "[[1, 1]] => invalid",
    )]
    #[largest(300)]
    fn gabriel_graph(points: PointSet[n](U)) -> Graph[n, ..=3 * n](U) {
        requires n >= 2;
        scratch graph_scratch(n);
        |team, out, scratch| proximity_graph(team, out, points, Rule::Gabriel, scratch)
    }

    /// The distances, ascending, at which clusters merge as ever more distant points are joined: the
    /// lengths of the edges of a shortest spanning tree.
    #[operation("topology.zero-dimensional-persistence@1", family = 2, opcode = 21, Stable, "O(n log n)")]
    #[invalid("n = 0")]
    #[sequential("each seam between two strips of the triangulation")]
    #[cases(
        "[[0, 0], [3, 4], [0, 1], [3, 5], [0, 0]] => ~[0, 1, 1, 4.242640687119285]",
        "[[1, 1]] => []",
        "[] => invalid",
    )]
    #[largest(1100)]
    fn zero_dimensional_persistence(points: PointSet[n](U)) -> Vector[n - 1](U) {
        scratch Sites::scratch(n, triangulation_scratch(n) + words::<Edge>(4 * n) + minimum_forest_scratch(n, 3 * n));
        |team, out, scratch| persistence(team, out, points, scratch)
    }
}

fn persistence(team: &impl Team, mut out: Out, points: In<Point>, mut scratch: Scratch) -> Outcome<Done> {
    let sites = Sites::of(team, points, &mut scratch)?.points;
    let halves = triangulate(team, sites, &mut scratch)?;
    let mut edges = scratch.take(halves.len() / 2)?;
    team.fill(&mut edges, 16, move |lane, e| {
        let (from, to) = (halves.at(lane, 2 * e).origin, halves.at(lane, 2 * e + 1).origin);
        if from == NONE {
            // A loop, which no forest keeps.
            return Edge::default();
        }
        Edge { from, to, weight: distance(sites.at(lane, from as usize), sites.at(lane, to as usize)) }
    });
    let tree = minimum_forest(team, scratch.take(sites.len())?, sites.len(), edges.view(), scratch)?;
    let tree = tree.view();
    let repeats = points.len() - sites.len();
    team.fill(&mut out, 1, move |lane, k| k.checked_sub(repeats).map_or(0.0, |k| tree.at(lane, k).weight));
    out.checked(team)
}

#[derive(Clone, Copy, PartialEq)]
enum Rule {
    Delaunay,
    Gabriel,
    /// The Delaunay graph of collinear points.
    Path,
}

/// What lies to the left of a half-edge.
const OUTSIDE: u32 = 0;
const CELL: u32 = 1;
/// The same cell as on its right.
const CHORD: u32 = 2;

#[inline(always)]
fn graph_scratch(n: Size) -> Size {
    let tables = words::<u32>(n * SLOTS_PER_SITE as i64) + words::<u32>(n) + 3 * words::<u64>(n);
    Sites::scratch(n, triangulation_scratch(n) + tables + scan_scratch::<usize>(n))
}

#[derive(Clone, Copy)]
struct Triangulation<'a> {
    points: In<'a, Point>,
    halves: In<'a, HalfEdge>,
}

impl Triangulation<'_> {
    #[inline(always)]
    fn half(self, lane: &Lane, e: u32) -> HalfEdge {
        self.halves.at(lane, e as usize)
    }

    #[inline(always)]
    fn origin(self, lane: &Lane, e: u32) -> Point {
        self.points.at(lane, self.half(lane, e).origin as usize)
    }

    /// The third corner of the triangle to the left of `e`, if there is one.
    #[inline(never)]
    fn apex(self, lane: &Lane, e: u32) -> Option<Point> {
        let apex = self.origin(lane, self.half(lane, e).next ^ 1);
        (turn(self.origin(lane, e), self.origin(lane, e ^ 1), apex) > 0).then_some(apex)
    }

    /// [`OUTSIDE`], [`CELL`] or [`CHORD`] for the half-edges `e` and `e ^ 1`.
    fn faces(self, lane: &Lane, e: u32) -> [u32; 2] {
        if self.half(lane, e).origin == NONE {
            return [OUTSIDE; 2];
        }
        match (self.apex(lane, e), self.apex(lane, e ^ 1)) {
            (Some(c), Some(d)) if in_circle(self.origin(lane, e), self.origin(lane, e ^ 1), c, d) == 0 => {
                [CHORD; 2]
            }
            (left, right) => [left, right].map(|apex| if apex.is_some() { CELL } else { OUTSIDE }),
        }
    }
}

/// Everything that a point needs to list its edges.
#[derive(Clone, Copy)]
struct Neighbours<'a> {
    rule: Rule,
    sites: Sites<'a>,
    mesh: Triangulation<'a>,
    faces: In<'a, u32>,
    /// A half-edge that leaves each site.
    exits: In<'a, u64>,
    /// Each point's place among the sorted points.
    ranks: In<'a, u32>,
}

impl Neighbours<'_> {
    /// The side that follows `e` around the cell on its left.
    fn next_side(&self, lane: &Lane, e: u32) -> u32 {
        let mut side = self.mesh.half(lane, e ^ 1).previous;
        while self.faces.at(lane, side as usize) == CHORD {
            side = self.mesh.half(lane, side).previous;
        }
        side
    }

    /// Calls `found` with each site that the rule joins to the origin of `e` along that side of a
    /// cell, or across the cell on its left.
    #[inline(always)]
    fn sites_from(&self, lane: &Lane, e: u32, mut found: impl FnMut(usize)) {
        let mesh = self.mesh;
        let face = self.faces.at(lane, e as usize);
        let (own, along) = (mesh.origin(lane, e), mesh.origin(lane, e ^ 1));
        let blocks = |e| mesh.apex(lane, e).is_some_and(|apex| angle(apex, own, along) < 0);
        if self.rule == Rule::Delaunay || !(blocks(e) || blocks(e ^ 1)) {
            found(mesh.half(lane, e ^ 1).origin as usize);
        }
        if face == OUTSIDE {
            return;
        }
        let mut side = self.next_side(lane, self.next_side(lane, e));
        while mesh.origin(lane, side ^ 1) != own {
            // A chord is a Gabriel edge only as a diameter, which every other corner sees at a right angle.
            if self.rule == Rule::Delaunay || angle(along, own, mesh.origin(lane, side)) == 0 {
                found(mesh.half(lane, side).origin as usize);
            }
            side = self.next_side(lane, side);
        }
    }

    /// Counts the neighbours of point `i` that have higher numbers, and writes them to the `list`, if any.
    #[inline(never)]
    fn list(&self, lane: &Lane, i: usize, mut list: Option<Out<Edge>>) -> usize {
        let sites = self.sites;
        let rank = self.ranks.at(lane, i) as usize;
        let mut count = 0;
        let point = sites.sorted.at(lane, rank).point;
        let mut join = |ranks: Range<usize>| {
            let later = partition_point(ranks.clone(), |k| sites.sorted.at(lane, k).index <= i)..ranks.end;
            if let Some(list) = &mut list {
                for k in later.clone() {
                    let other = sites.sorted.at(lane, k);
                    let edge =
                        Edge { from: i as u32, to: other.index as u32, weight: distance(point, other.point) };
                    list.set(lane, count + k - later.start, edge);
                }
            }
            count += later.len();
        };
        if self.rule == Rule::Path {
            join(rank.saturating_sub(1)..rank);
            join(rank + 1..sites.sorted.len().min(rank + 2));
            return count;
        }
        let site = sites.containing(lane, rank);
        if self.rule == Rule::Gabriel {
            join(sites.copies(lane, site));
        }
        let first = self.exits.at(lane, site) as u32;
        let mut e = first;
        while e != NONE {
            if self.faces.at(lane, e as usize) != CHORD {
                self.sites_from(lane, e, |other| join(sites.copies(lane, other)));
            }
            let next = self.mesh.half(lane, e).next;
            e = if next == first { NONE } else { next };
        }
        count
    }
}

#[inline(never)]
fn proximity_graph(
    team: &impl Team,
    out: Out<Edge>,
    points: In<Point>,
    rule: Rule,
    mut scratch: Scratch,
) -> Outcome<Done> {
    let n = points.len();
    let sites = Sites::of(team, points, &mut scratch)?;
    let halves = triangulate(team, sites.points, &mut scratch)?;
    let mesh = Triangulation { points: sites.points, halves };

    let mut faces = scratch.take::<u32>(halves.len())?;
    team.each(faces.chunks(2), 128, move |lane, edge, mut faces| {
        let [left, right] = mesh.faces(lane, 2 * edge as u32);
        faces.set(lane, 0, left);
        faces.set(lane, 1, right);
    });
    let is_path = rule == Rule::Delaunay && team.all(faces.view(), |face| face == OUTSIDE);
    let mut exits = scratch.take(sites.points.len())?;
    let mut ranks = scratch.take(n)?;
    team.clear(&mut exits, u64::from(NONE));
    let exit =
        |(half, e): (HalfEdge, usize)| (half.origin != NONE).then_some((half.origin as usize, e as u64));
    team.tally(&mut exits, Tally::Min, (halves, indices(halves.len())).map(exit));
    team.scatter(
        &mut ranks,
        (sites.sorted, indices(n)).map(|(point, rank)| Some((point.index, rank as u32))),
    );

    let rule = if is_path { Rule::Path } else { rule };
    let neighbours =
        Neighbours { rule, sites, mesh, faces: faces.view(), exits: exits.view(), ranks: ranks.view() };
    write_edges(team, out, &neighbours, scratch)
}

fn write_edges(
    team: &impl Team,
    out: Out<Edge>,
    neighbours: &Neighbours,
    mut scratch: Scratch,
) -> Outcome<Done> {
    let n = neighbours.ranks.len();
    let mut counts = scratch.take::<usize>(n)?;
    let mut ends = scratch.take::<usize>(n)?;
    team.fill(&mut counts, 512, move |lane, i| neighbours.list(lane, i, None));
    team.scan(&mut ends, Fill::Unchecked, counts.view(), usize::wrapping_add, |_, _, end| end, scratch)?;
    let ends = ends.view();
    let total = team.read(ends, n - 1);
    if total > out.len() {
        return Err(Stop::Outgrown(total));
    }
    let mut out = out.take(total);
    let lists = out.between(team, Ends(ends));
    team.each(lists, 512, move |lane, i, mut list| {
        neighbours.list(lane, i, Some(list.reborrow()));
        lane.heapsort(list, |_, a, b| a.to < b.to);
    });
    out.checked(team)
}
