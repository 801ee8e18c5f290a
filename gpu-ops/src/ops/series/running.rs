//! Shifts, and the recurrences that run down a whole column.

use super::{MISSING, frame, is_present, missing_unless};
use crate::algorithms::columns::{Batch, Lanes, Rows, Strip, fills_vectors, with_batch_size};
use crate::arch::{fma, unroll_on_device, unrolled_on_device};
use crate::declare::kinds::whole;
use crate::declare::prelude::*;
use crate::math::{maximum, minimum};
use crate::memory::{MatOut, REST};
use crate::team::Task;

/// The cells that a thread with one column loads together, and how many rows further down it prefetches.
const LOADED_ROWS: usize = 16;
const PREFETCHED_ROWS: usize = 64;

operations! {
    /// Cell i is cell i - k, or missing if there is none. A negative k looks ahead.
    #[operation("series.shift@1", family = 19, opcode = 22, Exact, "O(n)")]
    #[invalid("k is not a whole number")]
    #[derivative("self(dx, k)")]
    #[cases(
        "[1, null, 3, 4], 1 => [null, 1, null, 3]",
        "[1, 2, 3], -2 => [3, null, null]",
        "[1], 5 => [null]",
        "[1], 0.5 => invalid",
    )]
    #[samples(k = Whole(-9, 9))]
    fn shift(x: Columns[n, c](U), k: Scalar) -> Columns[n, c](U) {
        |team, mut out, _| {
            let k = whole(k).ok_or(Reason::NotWhole)?;
            let lost = (k.unsigned_abs() as usize).min(n) * frame(n, c).columns;
            let kept = x.len() - lost;
            team.clear(&mut out.slice(if k > 0 { 0 } else { kept }, lost), MISSING);
            let source = if k > 0 { x.take(kept) } else { x.skip(lost) };
            team.map(&mut out.slice(if k > 0 { lost } else { 0 }, kept), source, |cell| cell);
            out.finite()
        }
    }

    /// s starts as the first present cell, and each later one x makes it fma(alpha, x - s, s). A hole or an overflow
    /// gives a missing cell and leaves s.
    #[operation("series.exponential-moving-average@1", family = 19, opcode = 24, Exact, "O(n)")]
    #[invalid("alpha is not in (0, 1]")]
    #[sequential("each series")]
    #[derivative("keep-if(self(dx, alpha), self(lost, alpha) == 0)")]
    #[cases(
        "[null, 4, 8, null, 2], 0.5 => [null, 4, 6, null, 4]",
        "[1e308, -1e308, 0], 0.5 => [1e308, null, 5e307]",
        "[1], 0 => invalid",
    )]
    #[samples(alpha = Between(0.01, 1.0))]
    fn exponential_moving_average(x: Columns[n, c](U), alpha: Scalar) -> Columns[n, c](U) {
        |team, out, _| {
            require(0.0 < alpha && alpha <= 1.0)?;
            recur(team, out, x, frame(n, c), #[inline(always)] move |s, x| fma(alpha, x - s, s))
        }
    }

    /// Cell i is the sum of the present cells up to i, added from left to right. A hole or an overflow gives a
    /// missing cell and leaves the sum.
    #[operation("series.running-sum@1", family = 19, opcode = 25, Exact, "O(n)")]
    #[sequential("each series")]
    #[derivative("keep-if(self(dx), self(lost) == 0)")]
    #[cases("[null, 1, 2, null, 4] => [null, 1, 3, null, 7]", "[1e308, 1e308, -1e308] => [1e308, null, 0]")]
    fn running_sum(x: Columns[n, c](U)) -> Columns[n, c](U) {
        |team, out, _| recur(team, out, x, frame(n, c), |s, x| s + x)
    }

    /// Cell i is the least present cell up to i, or missing if cell i is. -0 is below +0.
    #[operation("series.running-minimum@1", family = 19, opcode = 26, Exact, "O(n)")]
    #[sequential("each series")]
    #[cases("[null, 3, 5, null, 0, -0.0, 0] => [null, 3, 3, null, 0, -0.0, -0.0]")]
    fn running_minimum(x: Columns[n, c](U)) -> Columns[n, c](U) {
        |team, out, _| recur(team, out, x, frame(n, c), minimum)
    }

    /// Cell i is the greatest present cell up to i, or missing if cell i is. +0 is above -0.
    #[operation("series.running-maximum@1", family = 19, opcode = 27, Exact, "O(n)")]
    #[sequential("each series")]
    #[cases("[null, -3, -5, null, -0.0, 0, -0.0] => [null, -3, -3, null, -0.0, 0, 0]")]
    fn running_maximum(x: Columns[n, c](U)) -> Columns[n, c](U) {
        |team, out, _| recur(team, out, x, frame(n, c), maximum)
    }
}

/// Runs `next(state, cell)` down each column. It must give NaN for a hole.
#[inline(always)]
fn recur<T: Team>(
    team: &T,
    mut out: Out,
    x: In,
    frame: Strip,
    next: impl Fn(f64, f64) -> f64 + Task,
) -> Outcome<Done> {
    let cells = frame.of(x, MISSING);
    with_batch_size!(T, N = ACROSS if fills_vectors::<T>(frame.columns), else 1 => frame.each_run::<N>(
        team,
        &mut out,
        frame.rows,
        1,
        2,
        #[inline(always)]
        move |lane, batch, out| {
            if const { N == 1 } {
                down_one_column(lane, batch.column, out, cells, next);
            } else {
                down_many_columns(lane, batch, out, cells, next);
            }
        },
    ));
    out.finite()
}

/// Takes one cell into a state, which is missing before the first present cell, and gives the result there.
#[inline(always)]
fn advance(state: &mut f64, cell: f64, next: impl Fn(f64, f64) -> f64) -> f64 {
    let following = next(*state, cell);
    let candidate = if is_present(*state) { following } else { cell };
    let is_finite = candidate.abs() < f64::INFINITY;
    *state = if is_finite { candidate } else { *state };
    missing_unless(is_finite, candidate)
}

#[inline(always)]
fn down_many_columns<const N: usize>(
    lane: &Lane,
    batch: Batch<N>,
    mut out: MatOut,
    cells: Rows<In, f64>,
    next: impl Fn(f64, f64) -> f64 + Copy,
) {
    let mut states = Lanes::<f64, N>::filled(MISSING);
    for row in 0..out.rows() {
        let own = Batch::<N> { row, ..batch }.load(lane, cells);
        batch.write(
            lane,
            &mut out.block(row, 0, 1, REST),
            #[inline(always)]
            |l| {
                let mut state = states.get(l);
                let result = advance(&mut state, own.get(l), next);
                states.set(l, state);
                result
            },
        );
    }
}

/// A frame has too few columns for a GPU to hide the latency of memory, so each thread reads far ahead.
#[inline(always)]
fn down_one_column(
    lane: &Lane,
    column: usize,
    mut out: MatOut,
    cells: Rows<In, f64>,
    next: impl Fn(f64, f64) -> f64 + Copy,
) {
    let mut state = MISSING;
    let mut first = 0;
    while first < out.rows() {
        let loaded: [f64; LOADED_ROWS] = unrolled_on_device(
            #[inline(always)]
            |k| {
                cells.read_ahead(first + k + PREFETCHED_ROWS, column);
                cells.at(lane, first + k, column)
            },
        );
        unroll_on_device::<LOADED_ROWS>(
            #[inline(always)]
            |k| {
                let result = advance(&mut state, loaded[k], next);
                if first + k < out.rows() {
                    out.set(lane, first + k, 0, result);
                }
            },
        );
        first += LOADED_ROWS;
    }
}
