//! Exact quantiles of every window, in O(n log w) work that is parallel at any width.
//!
//! The series is cut into overlapping segments, so that each window lies within one. A segment is
//! sorted, and a wavelet tree over its ranks then finds any order statistic of any range in
//! log(segment) steps. The ranks are a permutation of a power-of-two range, so every node of the
//! tree is an aligned range in which exactly half the bits are set.

use super::compact::{BitWord, RankedBits};
use super::order::{Quantile, from_key, key, keyed_less};
use crate::declare::plan::Size;
use crate::memory::{In, Out, Scratch, Source, from_fn, words};
use crate::outcome::Outcome;
use crate::team::{Lane, Team, sort_scratch};

/// The scratch of [`sliding_quantile`] over `n` values, at any width.
#[inline(always)]
pub fn sliding_quantile_scratch(n: Size) -> Size {
    let padded = (5 * n).div_ceil(2) + 32;
    let tree =
        2 * words::<u32>(padded) + 31 * words::<BitWord>(padded.div_ceil(32)) + RankedBits::scratch(padded);
    words::<(u64, u64)>(padded) + sort_scratch::<(u64, u64)>(padded).max(tree)
}

/// Writes the `quantile` of each window of `width` values to `out`.
pub fn sliding_quantile(
    team: &impl Team,
    out: &mut Out,
    (x, width): (In, usize),
    quantile: Quantile,
    mut scratch: Scratch,
) -> Outcome<()> {
    let (whole, half) = (x.len().next_power_of_two().max(32), width.next_power_of_two().max(16));
    // Segment s starts at s * stride, and serves the windows that start before the next one does.
    let (segment, stride) = if 2 * half >= x.len() { (whole, whole) } else { (2 * half, half) };
    let (padded, levels) = (out.len().div_ceil(stride.max(1)) * segment, segment.trailing_zeros() as usize);
    let (within, stride_bits) = (segment - 1, stride.trailing_zeros());

    let mut sorted = scratch.take::<(u64, u64)>(padded)?;
    team.fill(&mut sorted, 1, move |lane, place| {
        let index = (place >> levels) * stride + (place & within);
        (if index < x.len() { key(x.at(lane, index)) } else { u64::MAX }, place as u64)
    });
    team.sort_segments(&mut sorted, segment, |_, a, b| keyed_less(a, b), scratch.lend())?;
    let sorted = sorted.into_view();

    let (mut ranks, mut next) = (scratch.take::<u32>(padded)?, scratch.take::<u32>(padded)?);
    let rank_of_place =
        move |lane: &Lane, rank| Some((sorted.at(lane, rank).1 as usize, (rank & within) as u32));
    team.scatter(&mut ranks, from_fn(padded, rank_of_place));
    let level_words = padded / 32;
    let mut tree = scratch.take::<BitWord>(levels * level_words)?;
    for level in (0..levels).rev() {
        let (current, mut table) = (ranks.view(), tree.slice(level * level_words, level_words));
        RankedBits::build(team, &mut table, current.map(move |rank| rank >> level & 1 == 1), scratch.lend())?;
        let bits = RankedBits(table.view());
        let descend = move |lane: &Lane, place: usize| {
            let (node, ones) = (place & !((2 << level) - 1), bits.ones_before(lane, place));
            let child = child_place(node, level, bits.get(lane, place), place, ones);
            Some((child, current.at(lane, place)))
        };
        if level > 0 {
            team.scatter(&mut next, from_fn(padded, descend));
            (ranks, next) = (next, ranks);
        }
    }

    let tree = tree.into_view();
    let statistic = move |lane: &Lane, window: usize, mut rank: usize| {
        let mut node = (window >> stride_bits) << levels;
        let mut first = node + (window & (stride - 1));
        let mut end = first + width;
        for level in (0..levels).rev() {
            let bits = RankedBits(tree.skip(level * level_words));
            let (ones_first, ones_end) = (bits.ones_before(lane, first), bits.ones_before(lane, end));
            let zeros = (end - first) - (ones_end - ones_first);
            let high = rank >= zeros;
            first = child_place(node, level, high, first, ones_first);
            end = child_place(node, level, high, end, ones_end);
            (node, rank) = if high { (node + (1 << level), rank - zeros) } else { (node, rank) };
        }
        from_key(sorted.at(lane, node).0)
    };
    team.fill(out, 8 * levels, move |lane, window| {
        let low = statistic(lane, window, quantile.rank);
        if quantile.fraction == 0.0 {
            low
        } else {
            quantile.between(low, statistic(lane, window, quantile.rank + 1))
        }
    });
    Ok(())
}

/// Where `place` of the `node` at `level` falls in its low or `high` child, given the `ones` before it.
#[inline(always)]
fn child_place(node: usize, level: usize, high: bool, place: usize, ones: usize) -> usize {
    let ones_in_node = ones - node / 2;
    if high { node + (1 << level) + ones_in_node } else { place - ones_in_node }
}
