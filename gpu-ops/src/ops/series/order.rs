//! Ranks and quantiles of windows. The order statistics are exact, so the method does not show.

use super::totals::{Present, count};
use super::{MISSING, Windows, aligned, cells, is_present, missing_unless, presence, zero_unless};
use crate::algorithms::columns::{Ages, Batch, DOWN, Lanes, Rows, fills_vectors, with_batch_size};
use crate::algorithms::order::{Quantile, from_key, key};
use crate::algorithms::sliding_order::{sliding_quantile, sliding_quantile_scratch, sliding_rank};
use crate::declare::plan::Size;
use crate::declare::prelude::*;
use crate::memory::{MatOut, REST, divide, element};

/// The greatest width at which each window looks at all its cells.
const DIRECT: usize = 64;
/// Wider windows are found in so many cells at a time, unless one column has more.
const LINE_CELLS: usize = 1 << 22;

operations! {
    /// Cell i is its own rank among the m present cells of i - w + 1 to i, from 1 and with ties sharing their mean,
    /// divided by m. It is missing if that cell is, or if m is below `least`.
    #[operation("series.rolling-percent-rank@1", family = 19, opcode = 8, Rounded, "O(n log w)")]
    #[invalid("w and least are not whole numbers with 1 <= least <= w")]
    #[cases("[3, 1, null, 3, 2], 4, 2 => [null, 0.5, null, 0.8333333333333334, 0.6666666666666666]", "[0, -0.0], 2, 1 => [1, 0.75]")]
    #[samples(w = Window, least = Least)]
    fn rolling_percent_rank(x: Columns[n, c](U), w: Count, least: Count) -> Columns[n, c] {
        requires 1 <= least && least <= w;
        scratch line_scratch(n, c), if w <= DIRECT as i64 => 0;
        |team, out, scratch| percent_rank(team, out, x, Windows::new(n, c, w, least), scratch)
    }

    /// Cell i is the median of the present cells among i - w + 1 to i, or missing if they are fewer than `least`.
    #[operation("series.rolling-median@1", family = 19, opcode = 9, Stable, "O(n log w)")]
    #[invalid("w and least are not whole numbers with 1 <= least <= w")]
    #[cases("[3, 1, 8, null, 2], 3, 2 => [null, 2, 3, 4.5, 5]", "[-1e308, 1e308], 2, 2 => [null, 0]")]
    #[samples(w = Window, least = Least)]
    fn rolling_median(x: Columns[n, c](U), w: Count, least: Count) -> Columns[n, c](U) {
        requires 1 <= least && least <= w;
        scratch line_scratch(n, c), if w <= DIRECT as i64 => 0;
        |team, out, scratch| quantile(team, out, x, Windows::new(n, c, w, least), 0.5, scratch)
    }

    /// Cell i is the quantile p, as in `vector.quantile@1`, of the present cells among i - w + 1 to i, or missing if
    /// they are fewer than `least`.
    #[operation("series.rolling-quantile@1", family = 19, opcode = 10, Stable, "O(n log w)")]
    #[invalid("w and least are not whole numbers with 1 <= least <= w, or p is not in [0, 1]")]
    #[cases("[3, 1, 9, null, 5], 3, 0.25, 1 => [3, 1.5, 2, 3, 6]", "[1], 1, 1.5, 1 => invalid")]
    #[samples(w = Window, p = Between(0.0, 1.0), least = Least)]
    fn rolling_quantile(x: Columns[n, c](U), w: Count, p: Scalar, least: Count) -> Columns[n, c](U) {
        requires 1 <= least && least <= w;
        scratch line_scratch(n, c), if w <= DIRECT as i64 => 0;
        |team, out, scratch| {
            require((0.0..=1.0).contains(&p))?;
            quantile(team, out, x, Windows::new(n, c, w, least), p, scratch)
        }
    }
}

element! {
    /// How a window's cells compare with its newest.
    struct Comparisons {
        newest: f64,
        count: f64,
        /// 2 for each cell below it, and 1 for each equal one.
        score: f64,
    }
}

#[inline(always)]
fn percent_rank<T: Team>(team: &T, mut out: Out, x: In, windows: Windows, scratch: Scratch) -> Outcome<Done> {
    let width = windows.width.min(windows.frame.rows);
    if width > DIRECT {
        by_lines(team, &mut out, x, windows, None, scratch)?;
        return out.finite();
    }
    let cells = windows.frame.of(x, MISSING);
    with_batch_size!(T, N = ACROSS else DOWN => windows.frame.sweep::<T, N>(
        team,
        &mut out,
        None,
        width + 8,
        #[inline(always)]
        move |lane, batch, out| write_ranks(lane, batch, out, cells, Windows { width, ..windows }),
    ));
    out.finite()
}

#[inline(always)]
fn write_ranks<const N: usize>(
    lane: &Lane,
    batch: Batch<N>,
    out: &mut MatOut,
    cells: Rows<In, f64>,
    windows: Windows,
) {
    let start = |newest| Comparisons { newest, count: 0.0, score: 0.0 };
    let mut states = Lanes::filled(start(MISSING));
    batch.read(
        lane,
        cells,
        #[inline(always)]
        |l, cell| states.set(l, start(cell)),
    );
    batch.fold(
        lane,
        cells,
        Ages::below(windows.width),
        &mut states,
        |_| (),
        #[inline(always)]
        |Comparisons { newest, count, score }, cell, ()| {
            let gain = if cell < newest { 2.0 } else { zero_unless(cell == newest, 1.0) };
            Comparisons { newest, count: count + presence(cell), score: score + gain }
        },
    );
    batch.write(
        lane,
        out,
        #[inline(always)]
        |l| {
            let Comparisons { newest, count, score } = states.get(l);
            missing_unless(is_present(newest) & (count >= windows.least), 0.5 * (score + 1.0) / count)
        },
    );
}

#[inline(never)]
fn quantile<T: Team>(
    team: &T,
    mut out: Out,
    x: In,
    windows: Windows,
    p: f64,
    scratch: Scratch,
) -> Outcome<Done> {
    let frame = windows.frame;
    let width = windows.width.min(frame.rows);
    if width > DIRECT {
        by_lines(team, &mut out, x, windows, Some(p), scratch)?;
        return out.finite();
    }
    let cells = frame.of(x, MISSING);
    // A run first fills its window, which then adds a quarter to its work.
    let rows = frame.tile_rows::<T>(4).max(4 * width);
    with_batch_size!(T, N = ACROSS if fills_vectors::<T>(frame.columns), else 1 => frame.each_run::<N>(
        team,
        &mut out,
        rows,
        1,
        2 * width + 8,
        #[inline(always)]
        move |lane, batch, out| write_quantiles(lane, batch, out, cells, Windows { width, ..windows }, p),
    ));
    out.finite()
}

/// The key of a hole, which sorts last.
const HOLE: u64 = u64::MAX;

/// Slides sorted windows down a run. One pass without a branch takes out the cell that leaves and puts in the new one.
#[inline(always)]
fn write_quantiles<const N: usize>(
    lane: &Lane,
    batch: Batch<N>,
    mut out: MatOut,
    cells: Rows<In, f64>,
    windows: Windows,
    p: f64,
) {
    let width = windows.width.min(DIRECT);
    let mut sorted = [[HOLE; N]; DIRECT + 1];
    let mut counts = [0_usize; N];
    let first = (batch.row + 1).saturating_sub(width);
    let read_keys = |row: usize, keys: &mut [u64; N]| {
        Batch::<N> { row, ..batch }.read(
            lane,
            cells,
            #[inline(always)]
            |l, cell| keys[l % N] = if is_present(cell) { key(cell) } else { HOLE },
        );
    };
    for row in first..batch.row + out.rows() {
        cells.read_ahead(row + 4, batch.column);
        let mut leaving = [HOLE; N];
        let mut carried = [HOLE; N];
        read_keys(row, &mut carried);
        if row >= first + width {
            read_keys(row - width, &mut leaving);
        }
        for l in 0..batch.len.min(N) {
            counts[l] = counts[l] + usize::from(carried[l] != HOLE) - usize::from(leaving[l] != HOLE);
        }
        for k in 0..width.min(row + 1 - first) {
            for l in 0..batch.len.min(N) {
                let here = sorted[k][l];
                let next = sorted[k + 1][l];
                let kept = if here < leaving[l] { here } else { next };
                sorted[k][l] = kept.min(carried[l]);
                carried[l] = kept.max(carried[l]);
            }
        }
        if row >= batch.row {
            batch.write(
                lane,
                &mut out.block(row - batch.row, 0, 1, REST),
                #[inline(always)]
                |l| {
                    let count = counts[l % N];
                    let quantile = Quantile::new(count.max(1), p);
                    let at = |rank: usize| from_key(sorted[rank.min(DIRECT)][l % N]);
                    let value = quantile.between(at(quantile.rank), at(quantile.rank + 1));
                    missing_unless(count as f64 >= windows.least, value)
                },
            );
        }
    }
}

/// The scratch of [`by_lines`]. A column and the holes before it are at most twice as long as the column.
#[inline(always)]
fn line_scratch(rows: Size, columns: Size) -> Size {
    let line = (2 * cells(rows, columns)).min(LINE_CELLS as i64).max(2 * rows);
    (2 * line + sliding_quantile_scratch(line)).max(aligned::scratch::<Present>(rows, columns))
}

/// Lays columns end to end, with a window's worth of holes before each, and takes the ranks or the quantile `p`
/// of that line's whole windows. Holes sort last, so only the windows' counts tell them from other cells.
#[inline(always)]
fn by_lines(
    team: &impl Team,
    out: &mut Out,
    x: In,
    windows: Windows,
    p: Option<f64>,
    mut scratch: Scratch,
) -> Outcome<()> {
    let frame = windows.frame;
    let width = windows.width.min(frame.rows);
    let padded = frame.rows + width - 1;
    count(team, out, x, windows, scratch.lend())?;
    let x = x.matrix(frame.rows, frame.columns);
    let mut out = out.matrix(frame.rows, frame.columns);
    for strip in frame.parts(LINE_CELLS / padded.max(1)) {
        let mut scratch = scratch.lend();
        let mut line = scratch.take(strip.columns * padded)?;
        let mut results = scratch.take(line.len() + 1 - width)?;
        team.fill(&mut line, 4, move |lane, place| {
            let (column, row) = divide(place, padded);
            let cell =
                if row + 1 < width { MISSING } else { x.at(lane, row + 1 - width, strip.first + column) };
            missing_unless(is_present(cell), cell)
        });
        let mut out = out.block(0, strip.first, REST, strip.columns);
        if let Some(p) = p {
            let counts = out.view();
            let quantile_of = move |lane: &Lane, window: usize| {
                let (column, row) = divide(window, padded);
                let count = if row < frame.rows { counts.at(lane, row, column) } else { 0.0 };
                Quantile::new((count as usize).max(1), p)
            };
            sliding_quantile(team, &mut results, (line.view(), width), quantile_of, scratch)?;
        } else {
            sliding_rank(team, &mut results, (line.view(), width), scratch)?;
        }
        let results = results.view();
        team.update_matrix(&mut out, move |lane, row, column, count| {
            let result = results.at(lane, column * padded + row);
            match p {
                Some(_) => windows.result(count, result),
                None if is_present(x.at(lane, row, strip.first + column)) => {
                    windows.result(count, result / count)
                }
                None => MISSING,
            }
        });
    }
    Ok(())
}
