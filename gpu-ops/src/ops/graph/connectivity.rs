//! What holds a graph together: components, forests and cuts.

use crate::algorithms::forest::{component_count, component_scratch, minimum_forest, minimum_forest_scratch};
use crate::declare::prelude::*;
use crate::math::minimum;
use crate::{Edge, Flag};

operations! {
    /// The weight of the edges between the subset and the rest, over the smaller of the two sides'
    /// total weighted degrees.
    #[operation("graph.conductance@1", family = 3, opcode = 1, Stable, "O(n + m)")]
    #[invalid("a weight is negative, or the degrees of one side add up to 0")]
    #[cases(
        "[4, [[0, 1, 3], [1, 2, 2], [2, 3, 5]]], [true, true, false, false] => 0.25",
        "[2, [[0, 0, 1.5], [0, 1, 1], [1, 1, 9]]], [true, false] => 0.25",
        "[3, [[0, 1, 1]]], [false, false, true] => invalid",
    )]
    #[samples(g = Positive)]
    fn conductance(g: Graph[n, m](U), subset: BooleanVector[n]) -> Scalar {
        |team, _, _| conductance(team, g, subset)
    }

    /// How many connected components there are, whatever the directions and weights.
    #[operation(
        "graph.connected-component-count@1", family = 3, opcode = 2, Exact,
        "O(n + m) for each of at most log n rounds"
    )]
    #[cases("[5, [[3, 0, 0], [1, 1, 2], [4, 3, -1]]] => 3", "[0, []] => 0")]
    fn connected_component_count(g: Graph[n, m](U)) -> Scalar {
        scratch component_scratch(n);
        work n;
        |team, _, scratch| Ok(component_count(team, n, g, scratch)? as f64)
    }

    /// Whether there is exactly one connected component. A graph without vertices has none.
    #[operation(
        "graph.is-connected@1", family = 3, opcode = 7, Exact,
        "O(n + m) for each of at most log n rounds"
    )]
    #[cases(
        "[3, [[2, 0, 0], [2, 1, 1]]] => true",
        "[3, [[0, 1, 1], [1, 0, 1]]] => false",
        "[0, []] => false",
    )]
    fn is_connected(g: Graph[n, m](U)) -> Boolean {
        scratch component_scratch(n);
        |team, _, scratch| Ok(m + 1 >= n && component_count(team, n, g, scratch)? == 1)
    }

    /// The edges, in order of weight, `from`, `to` and position, that join vertices which no earlier
    /// edges connect. They are copied unchanged.
    #[operation("graph.minimum-spanning-forest@1", family = 3, opcode = 8, Exact, "O((n + m) log (n + m))")]
    #[cases(
        "[4, [[0, 1, 5], [2, 1, 2], [0, 2, 2], [3, 3, -1]]] => [4, [[0, 2, 2], [2, 1, 2]]]",
        "[2, [[1, 0, -0.0], [0, 1, 0], [0, 1, -0.0]]] => [2, [[0, 1, 0]]]",
        "[0, []] => [0, []]",
    )]
    fn minimum_spanning_forest(g: Graph[n, m](U)) -> Graph[n, ..=n.min(m)](U) {
        scratch minimum_forest_scratch(n, m);
        work n;
        |team, out, scratch| minimum_forest(team, out, n, g, scratch)?.finite()
    }
}

fn conductance(team: &impl Team, edges: In<Edge>, subset: In<Flag>) -> Outcome<f64> {
    require(team.all(edges, |edge| edge.weight >= 0.0))?;
    // The weight of the edges with no end, one end and both ends in the subset.
    let weights = from_fn(edges.len(), move |lane, k| {
        let Edge { from, to, weight } = edges.at(lane, k);
        let ends = [from, to].map(|end| u32::from(subset.at(lane, end as usize).get()));
        let with = |count| if ends[0] + ends[1] == count { weight } else { 0.0 };
        (with(0), with(1), with(2))
    });
    let (outside, cut, inside) =
        team.reduce(weights, (0.0, 0.0, 0.0), |a, b| (a.0 + b.0, a.1 + b.1, a.2 + b.2));
    let volume = cut + 2.0 * minimum(inside, outside);
    require(volume > 0.0)?;
    finite(volume.is_finite())?;
    Ok(cut / volume)
}
