//! Graphs as matrices, and back.

use super::totals::Totals;
use crate::Edge;
use crate::algorithms::compact::{compact, compact_scratch};
use crate::algorithms::eigen::{eigen_scratch, symmetric_eigenvalue};
use crate::algorithms::forest::{component_count, component_scratch};
use crate::declare::plan::Size;
use crate::declare::prelude::*;
use crate::memory::divide;

operations! {
    /// Fiedler's value: the second smallest eigenvalue of the undirected Laplacian, with an error that
    /// is small against that matrix's norm. It is 0 for fewer than two vertices.
    #[operation("graph.algebraic-connectivity@1", family = 3, opcode = 0, Stable, "O(n^3 + m)")]
    #[cases(
        "[3, [[0, 1, 1], [2, 1, 1]]] => ~1",
        "[2, [[0, 1, 2], [1, 0, 1], [1, 1, 1e300]]] => ~6",
        "[1, [[0, 0, 4]]] => 0",
    )]
    #[largest(40)]
    fn algebraic_connectivity(g: Graph[n, m](U)) -> Scalar(U) {
        scratch fiedler_scratch(n);
        work n * n;
        |team, _, scratch| fiedler_value(team, n, g, scratch)
    }

    /// Fiedler's value: the second smallest eigenvalue of the undirected Laplacian, with an error that
    /// is small against that matrix's norm. It is 0 for fewer than two vertices. If no edge between two
    /// vertices has a negative weight, it is never negative, and is exactly 0 unless the edges of
    /// positive weight connect the graph.
    #[operation("graph.algebraic-connectivity@2", family = 3, opcode = 1000, Stable, "O(n^3 + m log n)")]
    #[cases(
        "[3, [[0, 1, 1], [2, 1, 1]]] => ~1",
        "[5, [[0, 1, 0.1], [1, 2, 0.7], [0, 2, 0.3], [2, 3, 0], [3, 4, 0.9], [4, 4, -1]]] => 0",
        "[3, [[0, 1, 1e308], [1, 0, 1e308]]] => 0",
        "[3, [[0, 1, -1], [1, 2, -1]]] => ~-1",
        "[1, [[0, 0, 4]]] => 0",
    )]
    #[samples(g = Between(0.0, 4.0))]
    #[largest(40)]
    fn algebraic_connectivity_2(g: Graph[n, m](U)) -> Scalar(U) {
        scratch fiedler_scratch(n).max(words::<Edge>(m) + component_scratch(n));
        work n * n;
        |team, _, mut scratch| {
            let is_semidefinite = team.all(g, |edge| edge.weight >= 0.0 || edge.from == edge.to);
            if is_semidefinite && positive_components(team, n, g, scratch.lend())? > 1 {
                return Ok(0.0);
            }
            let value = fiedler_value(team, n, g, scratch)?;
            Ok(if is_semidefinite && value <= 0.0 { 0.0 } else { value })
        }
    }

    /// An edge from i to j for each element [i,j] off the diagonal that is not zero, row by row.
    #[operation("graph.from-directed-adjacency@1", family = 3, opcode = 4, Exact, "O(n^2)")]
    #[cases(
        "[[9, 2, 0], [-0.0, 0, -3], [4, 0, 9]] => [3, [[0, 1, 2], [1, 2, -3], [2, 0, 4]]]",
        "[[7]] => [1, []]",
    )]
    #[largest(100)]
    fn from_directed_adjacency(a: Matrix[n, n](U)) -> Graph[n, ..=n * (n - 1)](U) {
        scratch compact_scratch(n * n);
        |team, out, scratch| {
            let edge = move |lane: &Lane, k| {
                let (from, to) = divide(k, n);
                Edge { from: from as u32, to: to as u32, weight: a.at(lane, k) }
            };
            let is_edge = from_fn(n * n, edge).map(|edge| edge.from != edge.to && edge.weight != 0.0);
            compact(team, out, is_edge, edge, scratch)?.finite()
        }
    }

    /// Element [u,v] adds up the weights of the edges from u to v.
    #[operation("graph.to-directed-adjacency@1", family = 3, opcode = 10, Stable, "O(n^2 + m)")]
    #[invalid("n = 0")]
    #[cases("[2, [[0, 1, 2], [1, 1, 3], [0, 1, -0.5]]] => [[0, 1.5], [0, 3]]", "[0, []] => invalid")]
    #[largest(70)]
    fn to_directed_adjacency(g: Graph[n, m](U)) -> Matrix[n, n](U) {
        scratch Totals::scratch(n * n);
        |team, out, scratch| matrix(team, out, n, g, Totals::Directed, scratch)
    }

    /// The directed adjacency matrix plus its transpose, so a loop counts twice.
    #[operation("graph.undirected-adjacency-matrix@1", family = 3, opcode = 12, Stable, "O(n^2 + m)")]
    #[invalid("n = 0")]
    #[cases("[2, [[0, 1, 2], [1, 1, 3], [1, 0, -0.5]]] => [[0, 1.5], [1.5, 6]]", "[0, []] => invalid")]
    #[largest(70)]
    fn undirected_adjacency_matrix(g: Graph[n, m](U)) -> Matrix[n, n](U) {
        scratch Totals::scratch(n * n);
        |team, out, scratch| matrix(team, out, n, g, Totals::Undirected, scratch)
    }

    /// The weighted degrees on the diagonal, less the undirected adjacency matrix. Loops take no part.
    #[operation("graph.undirected-laplacian@1", family = 3, opcode = 13, Stable, "O(n^2 + m)")]
    #[invalid("n = 0")]
    #[cases(
        "[3, [[0, 1, 2], [1, 1, 1e300], [2, 1, 3], [1, 0, 1]]] => [[3, -3, 0], [-3, 6, -3], [0, -3, 3]]",
        "[0, []] => invalid",
    )]
    #[largest(70)]
    fn undirected_laplacian(g: Graph[n, m](U)) -> Matrix[n, n](U) {
        scratch Totals::scratch(n * n);
        |team, out, scratch| matrix(team, out, n, g, Totals::Laplacian, scratch)
    }
}

#[inline(always)]
fn fiedler_scratch(n: Size) -> Size {
    words::<f64>(n * n) + Totals::scratch(n * n).max(eigen_scratch(n))
}

fn fiedler_value(team: &impl Team, n: usize, edges: In<Edge>, mut scratch: Scratch) -> Outcome<f64> {
    if n < 2 {
        return Ok(0.0);
    }
    let mut laplacian = scratch.take(n * n)?;
    matrix(team, laplacian.reborrow(), n, edges, Totals::Laplacian, scratch.lend())?;
    symmetric_eigenvalue(team, laplacian.view(), n, 1, scratch)
}

/// The number of components that the edges of positive weight leave.
fn positive_components(team: &impl Team, n: usize, edges: In<Edge>, mut scratch: Scratch) -> Outcome<usize> {
    let mut links = scratch.take(edges.len())?;
    // The other edges become loops, which join nothing.
    team.map(&mut links, edges, |edge| Edge {
        to: if edge.weight > 0.0 { edge.to } else { edge.from },
        ..edge
    });
    component_count(team, n, links.view(), scratch)
}

#[inline(never)]
fn matrix(
    team: &impl Team,
    mut out: Out,
    n: usize,
    edges: In<Edge>,
    totals: Totals,
    scratch: Scratch,
) -> Outcome<Done> {
    totals.write(team, &mut out, n, edges, scratch)?;
    out.checked(team)
}
