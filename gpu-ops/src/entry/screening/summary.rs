//! The exact sums, the extremes and the histogram of a column.

use super::{Descriptor, entry_points, first_marked};
use crate::abi::plain_bytes;
use crate::algorithms::order::{from_key, key};
use crate::algorithms::span_sums::{LONGEST_RUN, MAX_SPANS, Run, SpanSums, unit_of_span};
use crate::arch::{Thread, unroll_on_device, unrolled, unrolled_on_device};
use crate::bisection::partition_point;
use crate::entry::Job;
use crate::math::bits::{FRACTION_BITS, significand_and_exponent};
use crate::memory::{In, Out, Shared, Source, element, from_fn};
use crate::team::device::DeviceTeam;
use crate::team::tuning::BLOCK_THREADS;
use crate::team::{Tally, Team};

/// Sums up the valid samples of a column, without rounding.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct ColumnSummary {
    /// The address of the numbers.
    pub column: u64,
    /// How many there are: fewer than 2^31.
    pub count: u64,
    /// The address of the histogram's ascending edges.
    pub edges: u64,
    /// How many there are. Without any, there is no histogram.
    pub edge_count: u64,
    /// The address of [`words`](Self::words) words. They then start with a count for each gap between edges, and both ends.
    pub memory: u64,
    /// Receives the number of valid samples.
    pub valid: u64,
    /// Receives the position of the first invalid sample, if there is one.
    pub first_invalid: u64,
    /// Receives the least and the greatest, where -0 is below +0.
    pub extremes: [f64; 2],
    /// Receives the exponent from which the spans of `sums` count down.
    pub top: i64,
    /// Receives how many spans there are.
    pub spans: u64,
    /// Receives the sums of each span.
    pub sums: [SpanSums; MAX_SPANS],
}

impl ColumnSummary {
    /// Threads count in this many histograms, so that few wait for the same counter.
    #[inline(always)]
    fn copies(count: usize, edges: usize) -> usize {
        ((count / 16).min(1 << 21) / (edges + 1).max(1)).clamp(1, 256)
    }

    /// The memory for at most `count` samples and so many edges.
    #[inline(always)]
    pub fn words(count: usize, edges: usize) -> usize {
        (1 + Self::copies(count, edges)) * (edges + 1)
    }
}

impl Descriptor for ColumnSummary {
    entry_points!();

    #[inline(always)]
    unsafe fn carry_out(descriptor: *mut Self, team: &impl Team) {
        // SAFETY: the caller's duty; one thread writes the answers, which nobody reads.
        unsafe {
            let column = In::from_raw((*descriptor).column as *const f64, (*descriptor).count as usize);
            let edges = In::from_raw((*descriptor).edges as *const f64, (*descriptor).edge_count as usize);
            let memory =
                Out::from_raw((*descriptor).memory as *mut u64, Self::words(column.len(), edges.len()));
            let address = descriptor as usize;
            // The first pass also finds the extremes, which tell whether the guess was good and how many passes follow.
            let mut top = team.repeated(|team| guess_top(team, column));
            let mut spans = 0;
            let range = loop {
                let unit = unit_of_span(top, spans);
                let (range, sums) = one_pass(team, column, unit);
                let Some([lowest, highest]) = range.exponents() else { break range };
                if spans == 0 && !(unit..=top).contains(&highest) {
                    top = highest;
                    continue;
                }
                team.visit(1, 1, move |_, _| (*(address as *mut Self)).sums[spans % MAX_SPANS] = sums);
                spans += 1;
                if unit <= lowest {
                    break range;
                }
            };
            let valid = u64::from(range.valid);
            let is_invalid = column.map(|word| !word.is_finite());
            let first_invalid = if valid < column.len() as u64 { first_marked(team, is_invalid) } else { 0 };
            team.visit(1, 1, move |_, _| {
                let descriptor = address as *mut Self;
                (*descriptor).valid = valid;
                (*descriptor).first_invalid = first_invalid;
                (*descriptor).extremes = range.extremes();
                (*descriptor).top = top.into();
                (*descriptor).spans = spans as u64;
            });
            match edges.len() {
                0 => {}
                1..=FEW_EDGES => short_histogram(team, column, edges, valid as u32, memory),
                _ => histogram(team, column, edges, memory),
            }
        }
    }
}

element! {
    /// How many numbers are valid, and how far they reach.
    struct Range {
        valid: u32,
        /// The least exponent field of any but zero.
        lowest: u32,
        /// The keys of the extremes.
        least: u64,
        greatest: u64,
    }
}

impl Range {
    const EMPTY: Self = Self { valid: 0, lowest: 0x7ff, least: u64::MAX, greatest: 0 };

    #[inline(always)]
    fn of(x: f64) -> Self {
        let field = (x.to_bits() >> FRACTION_BITS) as u32 & 0x7ff;
        let is_valid = field != 0x7ff;
        Self {
            valid: is_valid.into(),
            lowest: if x == 0.0 { Self::EMPTY.lowest } else { field },
            least: if is_valid { key(x) } else { Self::EMPTY.least },
            greatest: if is_valid { key(x) } else { Self::EMPTY.greatest },
        }
    }

    #[inline(always)]
    fn join(self, other: Self) -> Self {
        Self {
            valid: self.valid.wrapping_add(other.valid),
            lowest: self.lowest.min(other.lowest),
            least: self.least.min(other.least),
            greatest: self.greatest.max(other.greatest),
        }
    }

    #[inline(always)]
    fn extremes(self) -> [f64; 2] {
        [from_key(self.least), from_key(self.greatest)]
    }

    /// The lowest and the highest exponent of a significand's last bit, unless all numbers are zero.
    #[inline(always)]
    fn exponents(self) -> Option<[i32; 2]> {
        let exponent = |x| significand_and_exponent(x).1;
        let [least, greatest] = self.extremes();
        let lowest = exponent(f64::from_bits(u64::from(self.lowest) << FRACTION_BITS));
        (self.lowest != Self::EMPTY.lowest).then(|| [lowest, exponent(least).max(exponent(greatest))])
    }
}

/// The range of a column, and the sums of the span with this unit.
#[inline(always)]
fn one_pass<T: Team>(team: &T, column: In, unit: i32) -> (Range, SpanSums) {
    /// A GPU thread loads a run at once.
    const LOADED: usize = 16;
    let (length, side_by_side) =
        if T::TUNING.sums_neighbours { (LONGEST_RUN, 1) } else { (LOADED, BLOCK_THREADS) };
    let count = column.len().div_ceil(length * side_by_side) * side_by_side;
    let runs = from_fn(
        count,
        #[inline(always)]
        move |lane, number| {
            let (mut range, mut run) = (Range::EMPTY, Run::EMPTY);
            if T::TUNING.sums_neighbours {
                let numbers = column.skip(number * LONGEST_RUN).take(LONGEST_RUN);
                for x in (0..numbers.len()).map(|k| numbers.at(lane, k)) {
                    range = range.join(Range::of(x));
                    run.include(x, unit);
                }
            } else {
                // A block's loads lie at fixed distances, which spares their addresses.
                let rest =
                    column.skip(number / BLOCK_THREADS * BLOCK_THREADS * LOADED + number % BLOCK_THREADS);
                let at = |index| if index < rest.len() { rest.at(lane, index) } else { f64::NAN };
                let numbers: [f64; LOADED] = unrolled_on_device(|k| at(k * BLOCK_THREADS));
                unroll_on_device::<LOADED>(
                    #[inline(always)]
                    |k| {
                        range = range.join(Range::of(numbers[k]));
                        run.include(numbers[k], unit);
                    },
                );
            }
            (range, run.sums())
        },
    );
    let join = |a: (Range, SpanSums), b: (Range, SpanSums)| (a.0.join(b.0), a.1.join(b.1));
    team.fold(runs.costing(4 * length), (Range::EMPTY, SpanSums::ZERO), join, join)
}

/// An exponent somewhat above those of a few evenly spaced numbers, and no higher than a finite number's.
#[inline(always)]
fn guess_top(team: &impl Team, column: In) -> i32 {
    const SAMPLES: usize = 128;
    const MARGIN: i32 = 8;
    let exponent = |x: f64| significand_and_exponent(x).1;
    let samples = from_fn(SAMPLES.min(column.len()), move |lane, k| {
        let x = column.at(lane, (column.len() - 1) * (k + 1) / SAMPLES);
        if x.is_finite() && x != 0.0 { exponent(x) } else { i32::MIN }
    });
    let highest = team.fold(samples, i32::MIN, i32::max, i32::max);
    (if highest == i32::MIN { exponent(1.0) } else { highest } + MARGIN).min(exponent(f64::MAX))
}

/// So many counters fit a thread's registers, where threads need not wait for each other.
const FEW_EDGES: usize = 8;

#[inline(always)]
fn short_histogram(team: &impl Team, column: In, edges: In, valid: u32, memory: Out<u64>) {
    let bins = edges.len() + 1;
    let edges: [f64; FEW_EDGES] =
        team.single(move |lane| unrolled(|k| if k < edges.len() { edges.at(lane, k) } else { f64::NAN }));
    let at_least = team.fold(
        column.costing(FEW_EDGES),
        [0_u32; FEW_EDGES],
        #[inline(always)]
        move |counts, word| {
            unrolled(|k| counts[k].wrapping_add(u32::from((word >= edges[k]) & word.is_finite())))
        },
        |a, b| unrolled(|k| a[k].wrapping_add(b[k])),
    );
    team.fill(&mut memory.take(bins), 1, move |_, bin| {
        let reaching = |edge: usize| at_least.get(edge).copied().unwrap_or(0);
        u64::from(bin.checked_sub(1).map_or(valid, reaching).wrapping_sub(reaching(bin)))
    });
}

/// Guesses a number's bin without a search. Edges are mostly spaced evenly: as numbers, or for quantiles as keys.
#[derive(Clone, Copy)]
struct Spacing {
    is_by_key: bool,
    first: f64,
    bins_per_unit: f64,
}

impl Spacing {
    /// For at least two edges.
    #[inline(always)]
    fn of(team: &impl Team, edges: In) -> Self {
        let last = edges.len().saturating_sub(1);
        let [first, inner, end] =
            team.single(move |lane| [edges.at(lane, 0), edges.at(lane, last / 3), edges.at(lane, last)]);
        let spacing = |is_by_key| {
            let unscaled = Self { is_by_key, first, bins_per_unit: 1.0 };
            Self { bins_per_unit: last as f64 / unscaled.distance(end), ..unscaled }
        };
        if spacing(false).guess(inner).abs_diff(last / 3) <= 1 { spacing(false) } else { spacing(true) }
    }

    #[inline(always)]
    fn distance(self, word: f64) -> f64 {
        if self.is_by_key {
            (key(word) >> 1).wrapping_sub(key(self.first) >> 1) as i64 as f64
        } else {
            word - self.first
        }
    }

    #[inline(always)]
    fn guess(self, word: f64) -> usize {
        (self.distance(word) * self.bins_per_unit + 1.0) as u32 as usize
    }
}

#[inline(always)]
fn histogram(team: &impl Team, column: In, edges: In, memory: Out<u64>) {
    let bins = edges.len() + 1;
    let copies = ColumnSummary::copies(column.len(), edges.len());
    let (mut counts, mut partial) = memory.split(bins);
    team.clear(&mut partial, 0);
    let spacing = Spacing::of(team, edges);
    let marks = from_fn(column.len(), move |lane, index| {
        let word = column.at(lane, index);
        if !word.is_finite() {
            return None;
        }
        let is_reached = |edge| edges.at(lane, edge) <= word;
        let guess = spacing.guess(word).min(edges.len());
        let is_right = (guess == 0 || is_reached(guess - 1)) && (guess == edges.len() || !is_reached(guess));
        let bin = if is_right { guess } else { partition_point(0..edges.len(), is_reached) };
        // Neighbours on a GPU are in one warp, and neighbours on a CPU in one thread.
        let copy = (index / 4096 + index % 8) as u32 % (copies as u32).max(1);
        Some((copy as usize * bins + bin, 1))
    });
    team.tally(&mut partial, Tally::Add, marks);
    let partial = partial.view();
    team.fill(&mut counts, copies, move |lane, bin| {
        (0..copies).fold(0, |count: u64, copy| count.wrapping_add(partial.at(lane, copy * bins + bin)))
    });
}

plain_bytes!(ColumnSummary: 3640);
