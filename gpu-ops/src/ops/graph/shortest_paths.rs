//! Shortest paths from one vertex.
//!
//! A rounded sum never falls when a term rises, so the distances are the one least fixed point of
//! relaxation, whatever its order. All edges are first relaxed at once for O(log n) rounds, which
//! settles most graphs. Dijkstra's method finishes those whose shortest paths have more edges.

use super::adjacency::Adjacency;
use crate::Edge;
use crate::declare::prelude::*;
use crate::team::Tally;

operations! {
    /// For each vertex, the least total weight of a path to it from the source, along edges in either direction.
    #[operation(
        "graph.undirected-shortest-paths@1", family = 3, opcode = 14, Stable,
        "O((n + m) log (n + m))"
    )]
    #[invalid("a weight is negative, the source is not a vertex, or some vertex cannot be reached")]
    #[sequential("Dijkstra's method, if some shortest path has more than about 4 log2 n edges")]
    #[cases(
        "[4, [[0, 1, 7], [2, 0, 1], [1, 2, 2], [3, 1, 0]]], 0 => [0, 3, 1, 3]",
        "[1, []], 0 => [0]",
        "[3, [[0, 1, 1]]], 0 => invalid",
        "[2, [[0, 1, 1], [1, 1, -1]]], 0 => invalid",
    )]
    #[samples(g = Positive, source = Index)]
    #[largest(2100)]
    fn undirected_shortest_paths(g: Graph[n, m](U), source: Count) -> Vector[n](U) {
        requires source < n;
        scratch Adjacency::scratch(n, 2 * m, 2 * words::<u32>(n)).max(n);
        |team, mut out, mut scratch| {
            require(m + 1 >= n && team.all(g, |edge| edge.weight >= 0.0))?;
            team.map(&mut out, indices(n), move |v| if v == source { 0.0 } else { f64::INFINITY });
            if !relax(team, &mut out, g, scratch.lend())? {
                dijkstra(team, &mut out, g, scratch)?;
            }
            out.checked(team)
        }
    }
}

/// Runs the rounds of Bellman and Ford, and tells whether they settled.
fn relax(team: &impl Team, distances: &mut Out, edges: In<Edge>, mut scratch: Scratch) -> Outcome<bool> {
    let mut earlier = scratch.take(distances.len())?;
    for _ in 0..4 * (distances.len() | 1).ilog2() + 8 {
        team.map(&mut earlier, distances.view(), |distance| distance);
        let earlier = earlier.view();
        let offers = from_fn(edges.len(), move |lane, k| {
            let Edge { from, to, weight } = edges.at(lane, k);
            let (a, b) = (earlier.at(lane, from as usize), earlier.at(lane, to as usize));
            let (near, far, end) = if a < b { (a, b, to) } else { (b, a, from) };
            // Distances are not negative, so their bits are in the same order.
            (near + weight < far).then_some((end as usize, (near + weight).to_bits()))
        });
        team.tally(&mut distances.cast(), Tally::Min, offers);
        if team.all((earlier, distances.view()), |(before, after)| before == after) {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Lowers upper bounds, which are the lengths of actual paths or infinite, to the distances.
fn dijkstra(team: &impl Team, distances: &mut Out, edges: In<Edge>, mut scratch: Scratch) -> Outcome<()> {
    let n = distances.len();
    let graph = Adjacency::both_ways(team, n, edges, 1.0, &mut scratch)?;
    let vertices = scratch.take(n)?;
    let mut places = scratch.take(n)?;
    team.clear(&mut places, ABSENT);
    let mut heap = Heap { distances: distances.reborrow(), vertices, places, len: 0 };
    team.single(move |lane| {
        for v in 0..n {
            heap.offer(lane, v, heap.distances.at(lane, v));
        }
        while let Some((v, distance)) = heap.pop(lane) {
            for arc in graph.row(lane, v).map(|k| graph.arcs.at(lane, k)) {
                if distance + arc.weight < heap.distances.at(lane, arc.to as usize) {
                    heap.offer(lane, arc.to as usize, distance + arc.weight);
                }
            }
        }
    });
    Ok(())
}

const ABSENT: u32 = u32::MAX;

/// A binary heap of vertices, nearest first, that knows where each is.
struct Heap<'a> {
    distances: Out<'a>,
    vertices: Out<'a, u32>,
    places: Out<'a, u32>,
    len: usize,
}

impl Heap<'_> {
    #[inline(always)]
    fn entry(&self, lane: &Lane, place: usize) -> (usize, f64) {
        let vertex = self.vertices.at(lane, place) as usize;
        (vertex, self.distances.at(lane, vertex))
    }

    #[inline(always)]
    fn put(&mut self, lane: &Lane, place: usize, vertex: usize) {
        self.vertices.set(lane, place, vertex as u32);
        self.places.set(lane, vertex, place as u32);
    }

    /// Enters a vertex, or moves it up, at a distance that is no greater than before.
    fn offer(&mut self, lane: &Lane, vertex: usize, distance: f64) {
        if distance == f64::INFINITY {
            return;
        }
        self.distances.set(lane, vertex, distance);
        let mut place = self.places.at(lane, vertex) as usize;
        if place == ABSENT as usize {
            (place, self.len) = (self.len, self.len + 1);
        }
        while place > 0 {
            let (parent, parent_distance) = self.entry(lane, (place - 1) / 2);
            if parent_distance <= distance {
                break;
            }
            self.put(lane, place, parent);
            place = (place - 1) / 2;
        }
        self.put(lane, place, vertex);
    }

    /// The nearest vertex, whose distance is final: it is never offered again.
    fn pop(&mut self, lane: &Lane) -> Option<(usize, f64)> {
        self.len = self.len.checked_sub(1)?;
        let (nearest, (sinking, distance)) = (self.entry(lane, 0), self.entry(lane, self.len));
        let mut place = 0;
        while 2 * place + 1 < self.len {
            let left = 2 * place + 1;
            let child = left
                + usize::from(left + 1 < self.len && self.entry(lane, left + 1).1 < self.entry(lane, left).1);
            let (vertex, child_distance) = self.entry(lane, child);
            if distance <= child_distance {
                break;
            }
            self.put(lane, place, vertex);
            place = child;
        }
        self.put(lane, place, sinking);
        Some(nearest)
    }
}
