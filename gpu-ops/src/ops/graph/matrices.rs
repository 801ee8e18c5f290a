//! Graphs as matrices, and back.

use super::totals::Totals;
use crate::Edge;
use crate::algorithms::axes::divide;
use crate::algorithms::compact::{compact, compact_scratch};
use crate::algorithms::eigen::{eigen_scratch, symmetric_eigenvalue};
use crate::declare::prelude::*;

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
        scratch words::<f64>(n * n) + Totals::scratch(n * n).max(eigen_scratch(n));
        work n * n;
        |team, _, mut scratch| {
            if n < 2 {
                return Ok(0.0);
            }
            let mut laplacian = scratch.take(n * n)?;
            matrix(team, laplacian.reborrow(), n, g, Totals::Laplacian, scratch.lend())?;
            symmetric_eigenvalue(team, laplacian.view(), n, 1, scratch)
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
