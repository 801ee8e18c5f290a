//! What flows along directed edges: rank, and differences of potential.

use super::adjacency::Adjacency;
use super::totals::Totals;
use crate::Edge;
use crate::algorithms::cycle::CycleSearch;
use crate::algorithms::forest::{component_count, component_scratch};
use crate::algorithms::moments::{largest_magnitude, scale_exponent};
use crate::algorithms::norms::{Norm, norm};
use crate::declare::prelude::*;
use crate::math::bits::power_of_two;

operations! {
    /// The potential, 0 at vertex 0, whose rise along each edge fits that edge's weight best in the
    /// sense of least squares.
    #[operation(
        "graph.hodge-potential@1", family = 3, opcode = 5, Stable,
        "O(m log m), and O(n + m) for each of O(n) steps at worst"
    )]
    #[invalid("the graph is empty or not connected")]
    #[cases(
        "[3, [[0, 1, 1], [1, 2, 1], [0, 2, 5]]] => ~[0, 2, 4]",
        "[2, [[1, 0, 3e-200], [1, 1, 1e300], [0, 1, 1e-200]]] => ~[0, -1e-200]",
        "[1, []] => [0]",
        "[3, [[0, 1, 1], [1, 0, 1]]] => invalid",
    )]
    #[largest(40)]
    fn hodge_potential(g: Graph[n, m](U)) -> Vector[n](U) {
        requires n > 0;
        scratch Adjacency::scratch(n, 2 * m, 3 * n + Adjacency::sums_scratch(2 * m)).max(component_scratch(n));
        |team, out, mut scratch| {
            require(component_count(team, n, g, scratch.lend())? == 1)?;
            let graph = Adjacency::both_ways(team, n, g, -1.0, &mut scratch)?;
            potential(team, out, graph, scratch)
        }
    }

    /// The Euclidean norm, over the edges, of the potential's rise along the edge less its weight.
    #[operation("graph.hodge-residual-norm@1", family = 3, opcode = 6, Stable, "O(m)")]
    #[cases(
        "[2, [[0, 1, 4], [1, 1, 4]]], [1, 2] => 5",
        "[1, [[0, 0, 3e200], [0, 0, 4e200]]], [7] => ~5e200",
        "[0, []], [] => 0",
    )]
    fn hodge_residual_norm(g: Graph[n, m](U), phi: Vector[n](U)) -> Scalar(U) {
        |team, _, _| {
            let residuals = from_fn(m, move |lane, k| {
                let edge = g.at(lane, k);
                rise(lane, phi, edge) - edge.weight
            });
            Ok(norm(team, residuals, Norm::Euclidean))
        }
    }

    /// The distribution of a walker who starts anywhere, after exactly `steps` steps. With probability
    /// `damping` it leaves by an edge chosen in proportion to weight; otherwise, or if no weight
    /// leaves its vertex, it jumps to any vertex.
    #[operation("graph.page-rank@1", family = 3, opcode = 9, Stable, "O(m log m + steps (n + m))")]
    #[invalid("a weight is negative, damping is outside [0, 1], or steps is not a whole number from 1 to 10000")]
    #[cases(
        "[2, [[0, 1, 3], [0, 0, 1], [1, 0, 2]]], 0.5, 1 => [0.5625, 0.4375]",
        "[2, [[0, 1, 1], [1, 0, 0]]], 1, 2 => [0.375, 0.625]",
        "[0, []], 0.5, 3 => []",
        "[1, []], 1.5, 1 => invalid",
    )]
    #[samples(g = Between(0.0, 4.0), damping = Between(0.0, 1.0))]
    #[largest(2100)]
    fn page_rank(g: Graph[n, m], damping: Scalar, steps: Count) -> Vector[n] {
        requires (1..=10_000).contains(&steps);
        scratch n + Adjacency::scratch(n, m, Totals::scratch(n) + Adjacency::sums_scratch(m));
        |team, out, scratch| page_rank(team, out, g, damping, steps, scratch)
    }
}

#[inline(always)]
fn rise(lane: &Lane, potential: In, arc: Edge) -> f64 {
    potential.at(lane, arc.to as usize) - potential.at(lane, arc.from as usize)
}

/// The factor by which one run of conjugate gradients shrinks the squared residual.
const REDUCTION: f64 = power_of_two(-72);
/// A squared residual that is nothing beside weights near 1, and on which no step can underflow.
const NEGLIGIBLE: f64 = power_of_two(-600);

/// Conjugate gradients on the Laplacian with vertex 0 held fixed, preconditioned by the degrees. A
/// second run starts from the true residual of the first, and so removes the drift of its recurrence.
fn potential(team: &impl Team, mut phi: Out, graph: Adjacency, mut scratch: Scratch) -> Outcome<Done> {
    let n = phi.len();
    let exponent = scale_exponent(largest_magnitude(team, graph.arcs.map(|arc| arc.weight)));
    let mut residual = scratch.take(n)?;
    let mut direction = scratch.take(n)?;
    let mut image = scratch.take(n)?;
    let degree = move |lane: &Lane, v| graph.row(lane, v).len().max(1) as f64;
    team.clear(&mut phi, 0.0);
    for _ in 0..2 {
        misfit(team, &mut residual, graph, phi.view(), power_of_two(-exponent), scratch.lend())?;
        team.clear(&mut direction, 0.0);
        let mut target = 0.0;
        let mut previous = f64::INFINITY;
        for step in 0.. {
            let r = residual.view();
            let size = weighted_sum(team, r, from_fn(n, move |lane, v| r.at(lane, v) / degree(lane, v)));
            if step == 0 {
                target = size * REDUCTION + NEGLIGIBLE;
            }
            if size <= target {
                break;
            }
            // Exact arithmetic would need n steps at most.
            if step > 20 * n + 1000 {
                return Err(Reason::NoConvergence.into());
            }
            let memory = size / previous;
            team.update(&mut direction, 4, move |lane, v, old| {
                r.at(lane, v) / degree(lane, v) + memory * old
            });
            // Without weights, the misfit of the direction is minus the Laplacian times it.
            misfit(team, &mut image, graph, direction.view(), 0.0, scratch.lend())?;
            let (direction, image) = (direction.view(), image.view());
            let length = -size / weighted_sum(team, direction, image);
            team.each((phi.chunks(1), residual.chunks(1)), 4, move |lane, v, (mut phi, mut residual)| {
                phi.set(lane, 0, phi.at(lane, 0) + length * direction.at(lane, v));
                residual.set(lane, 0, residual.at(lane, 0) + length * image.at(lane, v));
            });
            previous = size;
        }
    }
    team.update(&mut phi, 1, move |_, _, phi| phi * power_of_two(exponent));
    phi.checked(team)
}

#[inline(always)]
fn weighted_sum(team: &impl Team, x: In, weights: impl Source<Item = f64>) -> f64 {
    team.reduce((x, weights).map(|(x, weight)| x * weight), 0.0, |a, b| a + b)
}

/// For each vertex but 0, the sum over its arcs of the rise of `phi` less `factor` times the weight.
#[inline(never)]
fn misfit(
    team: &impl Team,
    out: &mut Out,
    graph: Adjacency,
    phi: In,
    factor: f64,
    scratch: Scratch,
) -> Outcome<()> {
    let term = move |lane: &Lane, arc: Edge| rise(lane, phi, arc) - factor * arc.weight;
    graph.sums(team, out, term, |_, v, sum| if v == 0 { 0.0 } else { sum }, scratch)
}

fn page_rank(
    team: &impl Team,
    mut out: Out,
    edges: In<Edge>,
    damping: f64,
    steps: usize,
    mut scratch: Scratch,
) -> Outcome<Done> {
    require((0.0..=1.0).contains(&damping) && team.all(edges, |edge| edge.weight >= 0.0))?;
    let n = out.len();
    let mut leaving = scratch.take(n)?;
    let mut arcs = scratch.take(edges.len())?;
    Totals::Leaving.write(team, &mut leaving, n, edges, scratch.lend())?;
    let leaving = leaving.view();
    finite(team.all(leaving, f64::is_finite))?;
    // Each vertex gathers from the edges that enter it.
    team.fill(&mut arcs, 4, move |lane, k| {
        let Edge { from, to, weight } = edges.at(lane, k);
        Edge {
            from: to,
            to: from,
            weight: if weight > 0.0 { weight / leaving.at(lane, from as usize) } else { 0.0 },
        }
    });
    let graph = Adjacency::of(team, n, arcs, &mut scratch)?;
    let mut spare = scratch.take(n)?;
    // The last step must write to `out`.
    let (mut ranks, mut next) = if steps.is_multiple_of(2) {
        (out.reborrow(), spare.reborrow())
    } else {
        (spare.reborrow(), out.reborrow())
    };
    team.clear(&mut ranks, 1.0 / n as f64);
    let mut search = CycleSearch::new(scratch.take(n)?);
    let mut left = steps;
    while left > 0 {
        let old = ranks.view();
        let stranded = weighted_sum(team, old, leaving.map(|weight| f64::from(weight == 0.0)));
        let jump = ((1.0 - damping) + damping * stranded) / n as f64;
        let inflow = move |lane: &Lane, arc: Edge| arc.weight * old.at(lane, arc.to as usize);
        graph.sums(team, &mut next, inflow, move |_, _, sum| jump + damping * sum, scratch.lend())?;
        core::mem::swap(&mut ranks, &mut next);
        left = search.steps_needed(team, ranks.view(), left - 1);
    }
    out.finite()
}
