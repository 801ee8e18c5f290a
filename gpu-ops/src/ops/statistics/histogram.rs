//! Counting values into bins.

use crate::algorithms::axes::{Axis, axis_scratch, reduce_axis};
use crate::arch::{ceil, unroll, unrolled};
use crate::declare::plan::Size;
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
        scratch count_scratch(n);
        |team, out, scratch| {
            require(team.all((edges, edges.skip(1)), |(lower, upper)| lower < upper))?;
            count(team, out, x, edges, scratch)
        }
    }

    /// Element b is the number of values that lie above exactly b edges, so a value on an edge
    /// belongs to the bin below it, and the bin between two equal edges is empty.
    #[operation("statistics.histogram@2", family = 8, opcode = 1004, Exact, "O(m + n log m)")]
    #[invalid("an edge is below the one before it")]
    #[cases(
        "[5, 1, 2, 0, 1.5], [1, 2] => [2, 2, 1]",
        "[0, 0, 1, -1, 2], [0, 0, 0, 1] => [3, 0, 0, 1, 1]",
        "[0, 1], [0, -0.0] => [1, 0, 1]",
        "[3, 4], [] => [2]",
        "[], [1, 0] => invalid",
    )]
    #[samples(edges = Ascending)]
    fn histogram_2(x: Vector[n](U), edges: Vector[m](U)) -> Vector[m + 1] {
        scratch count_scratch(n);
        |team, out, scratch| {
            require(team.all((edges, edges.skip(1)), |(lower, upper)| lower <= upper))?;
            count(team, out, x, edges, scratch)
        }
    }
}

/// Up to this many bins, threads would queue at shared counters, so each share of the values has its own.
const FEW_BINS: usize = 1024;
const VALUES_PER_COUNTER: usize = 16;
const LEAST_SHARE: usize = 4096;
/// The values that a thread loads before it counts any.
const AHEAD: usize = 4;

/// The edges, and the bins to a unit of length that they would make if they were evenly spaced.
#[derive(Clone, Copy)]
struct Bins<'a> {
    edges: In<'a>,
    origin: f64,
    density: f64,
}

impl Bins<'_> {
    #[inline(always)]
    fn of(self, lane: &Lane, value: f64) -> usize {
        let Self { edges, origin, density } = self;
        let is_above = |edge| edges.nearest(lane, edge).is_some_and(|edge| edge < value);
        let guess = (ceil((value - origin) * density) as u32 as usize).min(edges.len());
        if ((guess == 0) | is_above(guess.saturating_sub(1))) & ((guess == edges.len()) | !is_above(guess)) {
            return guess;
        }
        // Every value takes the same steps, so there is no branch to mispredict.
        let mut first = 0;
        let mut len = edges.len();
        while len > 1 {
            first += core::hint::select_unpredictable(is_above(first + len / 2), len / 2, 0);
            len -= len / 2;
        }
        first + usize::from(is_above(first))
    }

    /// Sets the counters to the histogram of `x`.
    #[inline(always)]
    fn count(self, team: &impl Team, counters: &mut Out<u64>, x: In) {
        team.clear(counters, 0);
        let stride = x.len().div_ceil(AHEAD);
        team.tally_each(
            counters,
            Tally::Add,
            stride,
            4 * AHEAD,
            #[inline(always)]
            move |lane, i, counters| {
                let values: [f64; AHEAD] = unrolled(|k| x.nearest(lane, i + k * stride).unwrap_or(0.0));
                unroll::<AHEAD>(
                    #[inline(always)]
                    |k| {
                        if i + k * stride < x.len() {
                            counters.join(self.of(lane, values[k]), 1);
                        }
                    },
                );
            },
        );
    }
}

#[inline(always)]
fn count_scratch(n: Size) -> Size {
    let counters = 2 * n.div_ceil(VALUES_PER_COUNTER as u32);
    counters + axis_scratch::<f64>(counters)
}

/// For edges that never descend.
fn count(team: &impl Team, mut out: Out, x: In, edges: In, mut scratch: Scratch) -> Outcome<Done> {
    let len = out.len();
    let last = edges.len().saturating_sub(1);
    let (origin, end) = if last > 0 { (team.read(edges, 0), team.read(edges, last)) } else { (0.0, 1.0) };
    let bins = Bins { edges, origin, density: last as f64 / (end - origin) };
    let share = (VALUES_PER_COUNTER * len).max(LEAST_SHARE);
    if len > FEW_BINS || x.len() <= share {
        let mut counters = out.cast::<u64>();
        bins.count(team, &mut counters, x);
        team.update(&mut counters, 1, |_, _, count| (count as f64).to_bits());
        return out.finite();
    }
    let shares = x.len().div_ceil(share);
    let mut counters = scratch.take::<u64>(shares * len)?;
    team.segments(
        counters.chunks(len),
        4 * share,
        #[inline(always)]
        move |team, piece, mut own| bins.count(team, &mut own, x.skip(piece * share).take(share)),
    );
    let counters = counters.view();
    let axis = Axis { outer: 1, len: shares, inner: len };
    reduce_axis(team, &mut out, axis, move |lane, i, _| counters.at(lane, i) as f64, |a, b| a + b, scratch)?;
    out.finite()
}
