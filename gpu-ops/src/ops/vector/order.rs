//! Sorting vectors, and what follows from their order.

use crate::Flag;
use crate::algorithms::compact::{compact, compact_scratch};
use crate::algorithms::order::{from_key, key, keyed_less};
use crate::declare::prelude::*;

operations! {
    /// The elements in ascending order, with every -0 before every +0.
    #[operation("vector.sort@1", family = 10, opcode = 43, Exact, "O(n log n)")]
    #[cases("[3, 0, -1, -0.0, 3] => [-1, -0.0, 0, 3, 3]", "[] => []")]
    fn sort(x: Vector[n](U)) -> Vector[n](U) {
        scratch sort_scratch::<u64>(n);
        |team, out, scratch| sort(team, out, x, scratch)
    }

    /// The distinct values in the order of their first occurrence. The two zeros are one value.
    #[operation("vector.unique@1", family = 10, opcode = 49, Exact, "O(n log n)")]
    #[cases("[3, 1, 3, 2, 1] => [3, 1, 2]", "[-0.0, 5, 0] => [-0.0, 5]", "[] => []")]
    fn unique(x: Vector[n](U)) -> Vector[..=n](U) {
        scratch words::<(u64, u64)>(n) + sort_scratch::<(u64, u64)>(n).max(words::<Flag>(n) + compact_scratch(n));
        |team, out, scratch| unique(team, out, x, scratch)
    }
}

fn sort(team: &impl Team, mut out: Out, x: In, scratch: Scratch) -> Outcome<Done> {
    let mut keys = out.cast::<u64>();
    team.map(&mut keys, x, key);
    team.sort(&mut keys, |_, a, b| a < b, scratch)?;
    team.update(&mut keys, 1, |_, _, key| from_key(key).to_bits());
    out.finite()
}

fn unique(team: &impl Team, out: Out, x: In, mut scratch: Scratch) -> Outcome<Done> {
    let n = x.len();
    let mut sorted = scratch.take(n)?;
    // Adding +0 turns -0 into +0.
    team.map(&mut sorted, (x, indices(n)), |(x, index)| (key(x + 0.0), index as u64));
    team.sort(&mut sorted, |_, a, b| keyed_less(a, b), scratch.lend())?;
    let sorted = sorted.into_view();
    let mut first = scratch.take::<Flag>(n)?;
    let mark = move |lane: &Lane, rank| {
        let (key, index) = sorted.at(lane, rank);
        Some((index as usize, Flag::from(rank == 0 || sorted.at(lane, rank - 1).0 != key)))
    };
    team.scatter(&mut first, from_fn(n, mark));
    compact(team, out, first.view().map(Flag::get), move |lane, i| x.at(lane, i), scratch)?.finite()
}
