//! Exact quantiles and ranks in every window, in O(n log w) work that is parallel at any width.
//!
//! The series is cut into overlapping segments, so that each window lies within one, and each
//! segment is sorted. What remains is to find order statistics in ranges of a permutation:
//!
//! - at moderate widths, each thread slides a set of ranks, one bit each, over a run of windows;
//! - at larger ones, a wavelet tree finds any of them in log(segment) steps. A segment's length is a
//!   power of two, so every node of the tree is an aligned range in which half the bits are set.

use super::order::{Quantile, key, keyed_less};
use crate::declare::plan::Size;
use crate::memory::{BitWord, In, Out, RankedBits, Scratch, Source, from_fn, words};
use crate::outcome::Outcome;
use crate::team::{Lane, Task, Team, sort_scratch};

/// The greatest width for sets of ranks. A step may have to cross a sixteenth as many empty words.
const MODERATE: usize = 4096;

/// The scratch of [`sliding_quantile`] and [`sliding_rank`] over `n` values, at any width.
#[inline(always)]
pub fn sliding_quantile_scratch(n: Size) -> Size {
    let padded = (5 * n).div_ceil(2) + 64;
    let tree =
        2 * words::<u32>(padded) + 31 * words::<BitWord>(padded.div_ceil(32)) + RankedBits::scratch(padded);
    padded + sort_scratch::<u64>(padded).max(tree)
}

/// Segment s holds the 2^`levels` values from `s * stride` on, and serves the `stride` windows that start there.
///
/// A value travels as one word, which sorts twice as fast as two: the leading bits of its key, then
/// the last bits of its index.
#[derive(Clone, Copy)]
struct Segments<'a> {
    x: In<'a>,
    width: usize,
    levels: u32,
    stride: usize,
}

/// The windows over which one set of ranks slides; enough to repay filling it.
#[inline(always)]
fn run_length(segment: usize) -> usize {
    (segment / 8).max(16)
}

impl<'a> Segments<'a> {
    fn new(x: In<'a>, width: usize) -> Self {
        let wanted = width.next_power_of_two().max(16) * if width <= MODERATE { 4 } else { 2 };
        let len = wanted.min(x.len().next_power_of_two().max(64));
        let stride = if len >= x.len() { len } else { (len + 1 - width) & !(run_length(len) - 1) };
        Self { x, width, levels: len.trailing_zeros(), stride }
    }

    #[inline(always)]
    fn len(self) -> usize {
        1 << self.levels
    }

    /// The key at an index; the padding comes last.
    #[inline(always)]
    fn key(self, lane: &Lane, index: usize) -> u64 {
        if index < self.x.len() { key(self.x.at(lane, index)) } else { u64::MAX }
    }

    /// The index that `word` stands for in the segment of `place`.
    #[inline(always)]
    fn index(self, place: usize, word: u64) -> usize {
        let first = (place >> self.levels) * self.stride;
        first + ((word as usize).wrapping_sub(first) & (self.len() - 1))
    }

    #[inline(always)]
    fn value(self, lane: &Lane, sorted: In<u64>, place: usize) -> f64 {
        self.x.at(lane, self.index(place, sorted.at(lane, place)))
    }

    /// The first place of the segment that serves `window`, and the place of the window's first value.
    #[inline(always)]
    fn locate(self, window: usize) -> (usize, usize) {
        let segment = (window as u32 / (self.stride as u32).max(1)) as usize;
        (segment << self.levels, (segment << self.levels) + window - segment * self.stride)
    }

    /// Writes the words, with the bits of `index_mask` taken from the index.
    fn pack(self, team: &impl Team, words: &mut Out<u64>, index_mask: u64) {
        team.fill(words, 2, move |lane, place| {
            let index = (place >> self.levels) * self.stride + (place & (self.len() - 1));
            self.key(lane, index) & !index_mask | index as u64 & index_mask
        });
    }

    /// Whether only the keys' lost bits show that `word`, at `place`, belongs before its neighbour `earlier`.
    #[inline(always)]
    fn is_late(self, lane: &Lane, place: usize, earlier: u64, word: u64) -> bool {
        let key = |word| self.key(lane, self.index(place, word));
        (earlier ^ word) >> self.levels == 0 && place & (self.len() - 1) != 0 && key(word) < key(earlier)
    }

    /// Sorts the words as integers, which is right except among values that share their leading bits.
    /// Short stretches of those are mended by insertion, and long ones by a sort that looks up keys.
    fn sort(self, team: &impl Team, words: &mut Out<u64>, mut scratch: Scratch) -> Outcome<()> {
        const STRETCH: usize = 32;
        self.pack(team, words, self.len() as u64 - 1);
        team.sort_segments(words, self.len(), |_, a, b| a < b, scratch.lend())?;
        for mending in [Some(0), Some(STRETCH / 2), None] {
            let neighbours = from_fn(words.len() - 1, {
                let words = words.view();
                move |lane, k| self.is_late(lane, k + 1, words.at(lane, k), words.at(lane, k + 1))
            });
            if team.all(neighbours, |late| !late) {
                return Ok(());
            }
            let Some(skipped) = mending else { break };
            team.each(
                words.slice(skipped, usize::MAX).chunks(STRETCH),
                STRETCH,
                move |lane, k, mut piece| {
                    for mut i in 1..piece.len() {
                        let first = skipped + k * STRETCH;
                        while i > 0 && self.is_late(lane, first + i, piece.at(lane, i - 1), piece.at(lane, i))
                        {
                            piece.swap(lane, i - 1, i);
                            i -= 1;
                        }
                    }
                },
            );
        }
        let index_mask = (self.x.len() + self.len()).next_power_of_two() as u64 - 1;
        self.pack(team, words, index_mask);
        let whole = move |lane: &Lane, word| (self.key(lane, (word & index_mask) as usize), word);
        let less = move |lane: &Lane, a: u64, b: u64| {
            if a ^ b > index_mask { a < b } else { keyed_less(whole(lane, a), whole(lane, b)) }
        };
        team.sort_segments(words, self.len(), less, scratch)
    }
}

/// The sorted words of each segment, and the rank within its segment of the value at each place.
fn ranked<'a>(
    team: &impl Team,
    segments: Segments,
    scratch: &mut Scratch<'a>,
) -> Outcome<(In<'a, u64>, Out<'a, u32>)> {
    let padded = (segments.x.len() + 1 - segments.width).div_ceil(segments.stride.max(1)) << segments.levels;
    let mut sorted = scratch.take(padded)?;
    segments.sort(team, &mut sorted, scratch.lend())?;
    let sorted = sorted.into_view();
    let mut ranks = scratch.take::<u32>(padded)?;
    let rank_of_place = move |lane: &Lane, place: usize| {
        let segment = place >> segments.levels;
        let rank = place & (segments.len() - 1);
        let offset = segments.index(place, sorted.at(lane, place)) - segment * segments.stride;
        Some((place - rank + offset, rank as u32))
    };
    team.scatter(&mut ranks, from_fn(padded, rank_of_place));
    Ok((sorted, ranks))
}

/// Writes a quantile of each window of `width` values to `out`. Its rank may change from one window to the
/// next, and each step that it moves costs as much as a window.
pub fn sliding_quantile(
    team: &impl Team,
    out: &mut Out,
    (x, width): (In, usize),
    quantile_of: impl Fn(&Lane, usize) -> Quantile + Task,
    mut scratch: Scratch,
) -> Outcome<()> {
    let segments = Segments::new(x, width);
    let (sorted, ranks) = ranked(team, segments, &mut scratch)?;
    if width <= MODERATE {
        slide(team, out, (segments, sorted), ranks.view(), quantile_of, scratch)
    } else {
        descend(team, out, (segments, sorted), ranks, quantile_of, scratch)
    }
}

/// The ranks of a window's values, a bit for each.
struct RankSet<'a>(Out<'a, u64>);

impl RankSet<'_> {
    #[inline(always)]
    fn toggle(&mut self, lane: &Lane, rank: usize) {
        self.0.set(lane, rank / 64, self.0.at(lane, rank / 64) ^ 1 << (rank % 64));
    }

    /// The least member from `rank` on, which must exist.
    #[inline(always)]
    fn at_or_after(&self, lane: &Lane, rank: usize) -> usize {
        let mut word = rank / 64;
        let mut bits = self.0.at(lane, rank / 64) & u64::MAX << (rank % 64);
        while bits == 0 && word + 1 < self.0.len() {
            word += 1;
            bits = self.0.at(lane, word);
        }
        64 * word + bits.trailing_zeros() as usize
    }

    /// The greatest member below `rank`, which must exist.
    #[inline(always)]
    fn before(&self, lane: &Lane, rank: usize) -> usize {
        let mut word = rank / 64;
        let mut bits = self.0.at(lane, rank / 64) & !(u64::MAX << (rank % 64));
        while bits == 0 && word > 0 {
            word -= 1;
            bits = self.0.at(lane, word);
        }
        64 * word + (bits | 1).ilog2() as usize
    }

    /// The member that has `below` members before it.
    #[inline(always)]
    fn nth(&self, lane: &Lane, mut below: usize) -> usize {
        let mut word = 0;
        while word + 1 < self.0.len() && self.0.at(lane, word).count_ones() as usize <= below {
            below -= self.0.at(lane, word).count_ones() as usize;
            word += 1;
        }
        let bits = (0..below).fold(self.0.at(lane, word), |bits, _| bits & bits.wrapping_sub(1));
        64 * word + bits.trailing_zeros() as usize
    }
}

/// From one window to the next, an order statistic moves by at most one member.
fn slide(
    team: &impl Team,
    out: &mut Out,
    (segments, sorted): (Segments, In<u64>),
    ranks: In<u32>,
    quantile_of: impl Fn(&Lane, usize) -> Quantile + Task,
    mut scratch: Scratch,
) -> Outcome<()> {
    let run = run_length(segments.len());
    let set_words = segments.len() / 64;
    let width = segments.width;
    let mut sets = scratch.take::<u64>(out.len().div_ceil(run) * set_words)?;
    team.each(
        (out.chunks(run), sets.chunks(set_words)),
        16 * run,
        #[inline(always)]
        move |lane, piece, (mut out, mut set)| {
            let (start, first) = segments.locate(piece * run);
            let rank_at = |offset| ranks.at(lane, first + offset) as usize;
            for word in 0..set.len() {
                set.set(lane, word, 0);
            }
            let mut set = RankSet(set);
            for offset in 0..width {
                set.toggle(lane, rank_at(offset));
            }
            let mut chosen_rank = quantile_of(lane, piece * run).rank;
            let mut chosen = set.nth(lane, chosen_rank);
            for window in 0..out.len() {
                if window > 0 {
                    let (leaving, entering) = (rank_at(window - 1), rank_at(window - 1 + width));
                    set.toggle(lane, leaving);
                    set.toggle(lane, entering);
                    chosen = if (entering < chosen) & (leaving >= chosen) {
                        set.before(lane, chosen)
                    } else {
                        set.at_or_after(lane, chosen + usize::from((leaving < chosen) & (entering > chosen)))
                    };
                }
                let quantile = quantile_of(lane, piece * run + window);
                for _ in chosen_rank..quantile.rank {
                    chosen = set.at_or_after(lane, chosen + 1);
                }
                for _ in quantile.rank..chosen_rank {
                    chosen = set.before(lane, chosen);
                }
                chosen_rank = quantile.rank;
                let mut value = segments.value(lane, sorted, start + chosen);
                if quantile.fraction > 0.0 {
                    value = quantile.between(
                        value,
                        segments.value(lane, sorted, start + set.at_or_after(lane, chosen + 1)),
                    );
                }
                out.set(lane, window, value);
            }
        },
    );
    Ok(())
}

/// The wavelet tree over the ranks: for each level, a bit for each place.
fn wavelet_tree<'a>(
    team: &impl Team,
    mut ranks: Out<'a, u32>,
    levels: usize,
    mut scratch: Scratch<'a>,
) -> Outcome<In<'a, BitWord>> {
    let padded = ranks.len();
    let mut next = scratch.take::<u32>(padded)?;
    let level_words = padded / 32;
    let mut tree = scratch.take::<BitWord>(levels * level_words)?;
    for level in (0..levels).rev() {
        let current = ranks.view();
        let mut table = tree.slice(level * level_words, level_words);
        RankedBits::build(team, &mut table, current.map(move |rank| rank >> level & 1 == 1), scratch.lend())?;
        let bits = RankedBits(table.view());
        let partition = move |lane: &Lane, place: usize| {
            let node = place & !((2 << level) - 1);
            let ones = bits.ones_before(lane, place);
            let child = child_place(node, level, bits.get(lane, place), place, ones);
            Some((child, current.at(lane, place)))
        };
        if level > 0 {
            team.scatter(&mut next, from_fn(padded, partition));
            (ranks, next) = (next, ranks);
        }
    }
    Ok(tree.into_view())
}

/// Walks down the wavelet tree for each window.
fn descend<'a>(
    team: &impl Team,
    out: &mut Out,
    (segments, sorted): (Segments, In<u64>),
    ranks: Out<'a, u32>,
    quantile_of: impl Fn(&Lane, usize) -> Quantile + Task,
    scratch: Scratch<'a>,
) -> Outcome<()> {
    let levels = segments.levels as usize;
    let level_words = ranks.len() / 32;
    let tree = wavelet_tree(team, ranks, levels, scratch)?;
    let statistic = move |lane: &Lane, window: usize, mut rank: usize| {
        let (mut node, mut first) = segments.locate(window);
        let mut end = first + segments.width;
        for level in (0..levels).rev() {
            let bits = RankedBits(tree.skip(level * level_words));
            let (ones_first, ones_end) = (bits.ones_before(lane, first), bits.ones_before(lane, end));
            let zeros = (end - first) - (ones_end - ones_first);
            let high = rank >= zeros;
            first = child_place(node, level, high, first, ones_first);
            end = child_place(node, level, high, end, ones_end);
            (node, rank) = if high { (node + (1 << level), rank - zeros) } else { (node, rank) };
        }
        segments.value(lane, sorted, node)
    };
    team.fill(out, 8 * levels, move |lane, window| {
        let quantile = quantile_of(lane, window);
        let low = statistic(lane, window, quantile.rank);
        if quantile.fraction == 0.0 {
            low
        } else {
            quantile.between(low, statistic(lane, window, quantile.rank + 1))
        }
    });
    Ok(())
}

/// Writes the rank of the last value of each window to `out`, from 1, with the mean rank for ties.
pub fn sliding_rank(
    team: &impl Team,
    out: &mut Out,
    (x, width): (In, usize),
    mut scratch: Scratch,
) -> Outcome<()> {
    let segments = Segments::new(x, width);
    let (sorted, ranks) = ranked(team, segments, &mut scratch)?;
    let levels = segments.levels as usize;
    let level_words = ranks.len() / 32;
    let tree = wavelet_tree(team, ranks, levels, scratch)?;
    let key_at = move |lane: &Lane, place| segments.key(lane, segments.index(place, sorted.at(lane, place)));
    // The walk is also a binary search of the sorted segment, and gives the place where that ends.
    let count_below = move |lane: &Lane, window: usize, bound: u64| {
        let is_below = |place| key_at(lane, place) < bound;
        let (mut node, mut first) = segments.locate(window);
        let mut end = first + width;
        let mut count = 0;
        for level in (0..levels).rev() {
            let bits = RankedBits(tree.skip(level * level_words));
            let (ones_first, ones_end) = (bits.ones_before(lane, first), bits.ones_before(lane, end));
            let high = is_below(node + (1 << level) - 1);
            let zeros = (end - first) - (ones_end - ones_first);
            first = child_place(node, level, high, first, ones_first);
            end = child_place(node, level, high, end, ones_end);
            (node, count) = if high { (node + (1 << level), count + zeros) } else { (node, count) };
        }
        (if is_below(node) { count + end - first } else { count }, node)
    };
    team.fill(out, 16 * levels, move |lane, window| {
        let last = x.at(lane, window + width - 1);
        let (least, greatest) = if last == 0.0 { (-0.0, 0.0) } else { (last, last) };
        let (below, place) = count_below(lane, window, key(least));
        // A value that is alone in its segment needs no second walk.
        let has_tie = (place + 1) & (segments.len() - 1) != 0 && key_at(lane, place + 1) <= key(greatest);
        let up_to = if has_tie { count_below(lane, window, key(greatest) + 1).0 } else { below + 1 };
        0.5 * (below + up_to + 1) as f64
    });
    Ok(())
}

/// Where `place` of the `node` at `level` falls in its low or `high` child, given the `ones` before it.
#[inline(always)]
fn child_place(node: usize, level: usize, high: bool, place: usize, ones: usize) -> usize {
    let ones_in_node = ones - node / 2;
    if high { node + (1 << level) + ones_in_node } else { place - ones_in_node }
}
