//! The exact sums, the extremes and the histogram of a column.

use super::{Descriptor, entry_points, first_marked};
use crate::abi::plain_bytes;
use crate::algorithms::order::{from_key, key};
use crate::algorithms::span_sums::{self, MAX_SPANS, SPAN, unit_of_span};
use crate::arch::{Thread, unrolled};
use crate::bisection::partition_point;
use crate::entry::Job;
use crate::math::bits::significand_and_exponent;
use crate::memory::{In, Out, Source, from_fn};
use crate::team::device::DeviceTeam;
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
    /// Receives the sum of each span's numbers, in two's complement.
    pub sums: [[u64; 3]; MAX_SPANS],
    /// Receives the sum of their squares.
    pub squares: [[u64; 4]; MAX_SPANS],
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
            // The count, the least and the greatest key, and the least magnitude but zero, less one.
            let join = |a: [u64; 4], b: [u64; 4]| {
                [a[0].wrapping_add(b[0]), a[1].min(b[1]), a[2].max(b[2]), a[3].min(b[3])]
            };
            let none = [0, u64::MAX, 0, u64::MAX];
            let alone = column.map(move |word| {
                let magnitude = word.abs().to_bits().wrapping_sub(1);
                if word.is_finite() { [1, key(word), key(word), magnitude] } else { none }
            });
            let [valid, least, greatest, smallest] = team.fold(alone, none, join, join);
            let is_invalid = column.map(|word| !word.is_finite());
            let first_invalid = if valid < column.len() as u64 { first_marked(team, is_invalid) } else { 0 };
            let extremes = [from_key(least), from_key(greatest)];
            let exponent = |x| significand_and_exponent(x).1;
            let top = exponent(extremes[0]).max(exponent(extremes[1]));
            let bottom = exponent(f64::from_bits(smallest.wrapping_add(1)));
            let spans = if smallest == u64::MAX { 0 } else { (top - bottom) as usize / SPAN as usize + 1 };
            for span in 0..spans {
                let unit = unit_of_span(top, span);
                let (sum, squares) = team.fold(
                    column.costing(4),
                    span_sums::NOTHING,
                    #[inline(always)]
                    move |sums, x| span_sums::include(sums, x, unit),
                    span_sums::join,
                );
                team.visit(1, 1, move |_, _| {
                    let descriptor = address as *mut Self;
                    (*descriptor).sums[span % MAX_SPANS] = sum;
                    (*descriptor).squares[span % MAX_SPANS] = squares;
                });
            }
            team.visit(1, 1, move |_, _| {
                let descriptor = address as *mut Self;
                (*descriptor).valid = valid;
                (*descriptor).first_invalid = first_invalid;
                (*descriptor).extremes = extremes;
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

plain_bytes!(ColumnSummary: 2160);
