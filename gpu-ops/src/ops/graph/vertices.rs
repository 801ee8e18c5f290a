//! Counts and sums over each vertex's neighbourhood.

use core::ops::Range;

use super::adjacency::{Adjacency, first_not_below};
use super::totals::Totals;
use crate::Edge;
use crate::declare::prelude::*;
use crate::team::Tally;

operations! {
    /// How many ends of edges each vertex has. A loop has two.
    #[operation("graph.degree@1", family = 3, opcode = 3, Exact, "O(n + m)")]
    #[cases("[4, [[0, 1, 5], [1, 0, 0], [2, 2, -1], [2, 1, 1]]] => [2, 3, 3, 0]", "[0, []] => []")]
    fn degree(g: Graph[n, m](U)) -> Vector[n] {
        |team, mut out, _| {
            let mut degrees = out.cast::<u64>();
            count_ends(team, &mut degrees, g);
            team.update(&mut degrees, 1, |_, _, degree| (degree as f64).to_bits());
            out.finite()
        }
    }

    /// For each vertex, the weights of the ends of edges at it, added up. A loop has two ends.
    #[operation("graph.weighted-degree@1", family = 3, opcode = 15, Stable, "O(n + m)")]
    #[cases(
        "[4, [[0, 1, 5], [1, 0, 0.5], [2, 2, -1], [2, 1, 1]]] => [5.5, 6.5, -1, 0]",
        "[4, [[0, 1, 1e308], [2, 3, 5e-324]]] => [1e308, 1e308, 5e-324, 5e-324]",
        "[1, [[0, 0, 1e308]]] => invalid",
    )]
    fn weighted_degree(g: Graph[n, m](U)) -> Vector[n](U) {
        scratch Totals::scratch(n);
        |team, mut out, scratch| {
            Totals::Ends.write(team, &mut out, n, g, scratch)?;
            out.checked(team)
        }
    }

    /// How many sets of three vertices are all neighbours, in either direction and however often.
    #[operation("graph.triangle-count@1", family = 3, opcode = 11, Exact, "O(n log m + m^1.5)")]
    #[cases(
        "[4, [[0, 1, 1], [2, 1, 1], [0, 2, 1], [3, 0, 1], [3, 2, 0]]] => 2",
        "[3, [[0, 1, 1], [1, 0, 2], [1, 1, 1], [1, 2, 1], [2, 0, 1], [2, 0, 1]]] => 1",
        "[0, []] => 0",
    )]
    #[largest(2100)]
    fn triangle_count(g: Graph[n, m](U)) -> Scalar {
        scratch words::<u64>(n) + Adjacency::scratch(n, m, 0.into());
        work n;
        |team, _, scratch| triangle_count(team, n, g, scratch)
    }
}

#[inline(never)]
fn count_ends(team: &impl Team, degrees: &mut Out<u64>, edges: In<Edge>) {
    team.clear(degrees, 0);
    let ends = from_fn(2 * edges.len(), move |lane, k| {
        let edge = edges.at(lane, k / 2);
        Some((if k % 2 == 0 { edge.from } else { edge.to } as usize, 1))
    });
    team.tally(degrees, Tally::Add, ends);
}

/// Each edge points to its end of higher degree, which leaves no vertex more than sqrt(2m) distinct
/// arcs. A triangle is then found once, from the arc between its two lower corners.
fn triangle_count(team: &impl Team, n: usize, edges: In<Edge>, mut scratch: Scratch) -> Outcome<f64> {
    let mut degrees = scratch.take(n)?;
    let mut arcs = scratch.take(edges.len())?;
    count_ends(team, &mut degrees, edges);
    let degrees = degrees.view();
    team.fill(&mut arcs, 4, move |lane, k| {
        let Edge { from, to, .. } = edges.at(lane, k);
        let rank = |v: u32| (degrees.at(lane, v as usize), v);
        let (from, to) = if rank(from) < rank(to) { (from, to) } else { (to, from) };
        Edge { from: if from == to { n as u32 } else { from }, to, weight: 0.0 }
    });
    let graph = Adjacency::of(team, n, arcs, &mut scratch)?;
    let closed = from_fn(graph.arcs.len(), move |lane, k| triangles_on(lane, graph, k));
    Ok(team.fold(closed.costing(64), 0, |a, b| a + b, |a: u64, b| a + b) as f64)
}

/// The vertices to which both ends of arc `k` have an arc; none if the arc is a repeat.
#[inline(never)]
fn triangles_on(lane: &Lane, graph: Adjacency, k: usize) -> u64 {
    let arc = graph.arcs.at(lane, k);
    if k > 0 && graph.arcs.at(lane, k - 1) == arc {
        return 0;
    }
    let head = |k| graph.arcs.at(lane, k).to;
    // Repeats are passed over by bisection, so that they cost no more than their logarithm.
    let advance = |row: &mut Range<usize>, passed: u32| {
        row.start += 1;
        if row.start < row.end && head(row.start) == passed {
            row.start = first_not_below(row.clone(), passed + 1, head);
        }
    };
    let (mut first, mut second) = (graph.row(lane, arc.from as usize), graph.row(lane, arc.to as usize));
    let mut count = 0;
    while !first.is_empty() && !second.is_empty() {
        let (u, v) = (head(first.start), head(second.start));
        count += u64::from(u == v);
        if u <= v { advance(&mut first, u) } else { advance(&mut second, v) }
    }
    count
}
