//! Counting values into bins.

use crate::algorithms::axes::{Axis, axis_scratch, sum_axis};
use crate::bisection::partition_point;
use crate::declare::prelude::*;
use crate::team::Tally;

operations! {
    /// Element b is the number of values that lie above exactly b edges, so a value on an edge
    /// belongs to the bin below it.
    #[operation("statistics.histogram@1", family = 8, opcode = 4, Exact, "O(m + n log m)")]
    #[invalid("the edges do not strictly ascend")]
    #[cases("[5, 1, 2, 0, 1.5], [1, 2] => [2, 2, 1]", "[], [0] => [0, 0]", "[3, 4], [] => [2]", "[], [-0.0, 0] => invalid")]
    #[samples(edges = Ascending)]
    fn histogram(x: Vector[n](U), edges: Vector[m](U)) -> Vector[m + 1] {
        scratch {
            let counters = n.div_ceil(VALUES_PER_COUNTER as u32) + FEW_BINS as i64;
            counters + axis_scratch::<f64>(counters)
        };
        |team, out, scratch| count(team, out, x, edges, scratch)
    }
}

/// Up to this many bins, threads would queue at shared counters, so each keeps its own.
const FEW_BINS: usize = 512;
const VALUES_PER_COUNTER: usize = 8;

fn count(team: &impl Team, mut out: Out, x: In, edges: In, mut scratch: Scratch) -> Outcome<Done> {
    require(team.all((edges, edges.skip(1)), |(lower, upper)| lower < upper))?;
    let bins = out.len();
    let bin = move |lane: &Lane, i| {
        let value = x.at(lane, i);
        partition_point(0..edges.len(), |edge| edges.at(lane, edge) < value)
    };
    if bins > FEW_BINS {
        let mut counters = out.cast::<u64>();
        team.clear(&mut counters, 0);
        team.tally(
            &mut counters,
            Tally::Add,
            from_fn(x.len(), move |lane, i| Some((bin(lane, i), 1))).costing(32),
        );
        team.update(&mut counters, 1, |_, _, count| (count as f64).to_bits());
        return out.finite();
    }
    let share = (VALUES_PER_COUNTER * bins).max(64);
    let shares = x.len().div_ceil(share).max(1);
    let mut counters = scratch.take(shares * bins)?;
    team.each(counters.chunks(bins), 16 * share, move |lane, piece, mut own| {
        lane.clear(&mut own, 0.0);
        for i in piece * share..x.len().min((piece + 1) * share) {
            let bin = bin(lane, i);
            own.set(lane, bin, own.at(lane, bin) + 1.0);
        }
    });
    sum_axis(team, &mut out, Axis { outer: 1, len: shares, inner: bins }, counters.view(), scratch)?;
    out.finite()
}
