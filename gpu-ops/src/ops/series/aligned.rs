//! Windows whose result does not depend on the order of their cells, in O(n log w) work with a small factor.
//!
//! Eight neighbouring windows share all but seven of their cells. That core is added up once, and each window
//! joins to it the older cells that it still has and the newer ones that it has gained. A long core is put
//! together from a pyramid, whose levels hold the totals of aligned runs of 8, 64, 512 and more rows.

use core::ops::Range;

use super::{MISSING, Windows, cells};
use crate::algorithms::columns::{
    Batch, Lanes, Place, Planes, Rows, Signal, Strip, fills_vectors, with_batch_size,
};
use crate::arch::{unroll_on_device, unrolled_on_device};
use crate::declare::plan::Size;
use crate::declare::prelude::*;
use crate::memory::{MatOut, REST, Shared};
use crate::team::{GROUP, Task};

/// The greatest width that needs no pyramid.
pub const WITHOUT_PYRAMID: i64 = 32;

/// What some cells add up to, in any order.
pub trait Total: Shared {
    const EMPTY: Self;

    /// This and a cell, which may be a hole, from that row.
    fn with_cell(self, cell: f64, row: f64) -> Self;

    fn merged(self, other: Self) -> Self;
}

/// The scratch of [`totals`], with a word for a signal.
#[inline(always)]
pub fn scratch<A: Total>(rows: Size, columns: Size) -> Size {
    cells(rows.div_ceil(7), columns) * A::WORDS as i64 + 1
}

/// Writes `finish(total, row)` for the window that ends at each cell. An infinite result raises the signal.
#[inline(always)]
pub fn totals<T: Team, A: Total>(
    team: &T,
    out: &mut Out,
    x: impl Source<Item = f64>,
    windows: Windows,
    finish: impl Fn(A, f64) -> f64 + Task,
    signal: Option<&Signal>,
    mut scratch: Scratch,
) -> Outcome<()> {
    let frame = windows.frame;
    let cells = frame.of(x, MISSING);
    let width = windows.width.min(frame.rows).max(1);
    let levels = if width as i64 <= WITHOUT_PYRAMID { 0 } else { (width - GROUP).max(1).ilog2() / 3 };
    let rows = if levels == 0 { 0 } else { frame.rows.div_ceil(7) };
    let mut words = scratch.take(rows * frame.columns * A::WORDS)?;
    with_batch_size!(T, N = ACROSS if fills_vectors::<T>(frame.columns), else 1 => {
        build_pyramid::<T, A, N>(team, &mut words, frame, cells, levels);
        let pyramid = Pyramid { cells, totals: stored(words.view(), frame), rows: frame.rows, levels };
        let group = width.min(GROUP);
        frame.each_band::<N>(
            team,
            out,
            frame.tile_rows::<T>(group),
            8 * A::WORDS,
            #[inline(always)]
            move |lane, band, out| {
                let has_infinity = pyramid.write_windows::<N>(lane, band, out, width, finish);
                if let Some(signal) = signal {
                    signal.raise_if(lane, has_infinity);
                }
            },
        );
    });
    Ok(())
}

#[inline(always)]
fn stored<A: Total>(words: In<'_>, frame: Strip) -> Rows<Planes<'_, A>, A> {
    let source = Planes::new(words, frame.columns);
    Rows { source, first: 0, pitch: frame.columns * A::WORDS, absent: A::EMPTY }
}

/// Writes the levels one after another.
#[inline(always)]
fn build_pyramid<T: Team, A: Total, const N: usize>(
    team: &T,
    words: &mut Out,
    frame: Strip,
    cells: Rows<impl Source<Item = f64>, f64>,
    levels: u32,
) {
    let mut lower_start = 0;
    let mut start = 0;
    for level in 1..=levels {
        let strip = Strip::whole(frame.rows >> (3 * level), frame.columns);
        let (lower, mut target) = words.reborrow().split(start * frame.columns * A::WORDS);
        let lower = stored::<A>(lower.into_view(), frame);
        strip.each_run::<N>(
            team,
            &mut target,
            1,
            A::WORDS,
            GROUP * A::WORDS,
            #[inline(always)]
            move |lane, batch, mut out| {
                let mut totals = Lanes::filled(A::EMPTY);
                let first = lower_start + GROUP * batch.row;
                if level == 1 {
                    add_cells(lane, batch, cells, first..first + GROUP, &mut totals);
                } else {
                    add_totals(lane, batch, lower, first..first + GROUP, &mut totals);
                }
                batch.store(lane, &mut out, &totals);
            },
        );
        lower_start = start;
        start += strip.rows;
    }
}

#[inline(always)]
fn add_row<A: Total, const N: usize>(
    lane: &Lane,
    batch: Batch<N>,
    cells: Rows<impl Source<Item = f64>, f64>,
    totals: &mut Lanes<A, N>,
) {
    let row = f64::from(batch.row as i32);
    batch.read(
        lane,
        cells,
        #[inline(always)]
        |l, cell| totals.set(l, totals.get(l).with_cell(cell, row)),
    );
}

/// Up to [`GROUP`] rows that a batch adds in turn. A thread with one column loads them all at the start, so that it
/// waits for the memory once.
struct RowGroup<S, F, const N: usize> {
    batch: Batch<N>,
    cells: Rows<S, f64>,
    /// The row with this position in the group, if there is one.
    row_at: F,
    loaded: [f64; GROUP],
}

impl<S: Source<Item = f64>, F: Fn(usize) -> Option<usize>, const N: usize> RowGroup<S, F, N> {
    #[inline(always)]
    fn load(lane: &Lane, batch: Batch<N>, cells: Rows<S, f64>, row_at: F) -> Self {
        let loaded = if const { N == 1 } {
            unrolled_on_device(
                #[inline(always)]
                |k| row_at(k).map_or(MISSING, |row| cells.at(lane, row, batch.column)),
            )
        } else {
            [MISSING; GROUP]
        };
        Self { batch, cells, row_at, loaded }
    }

    #[inline(always)]
    fn add<A: Total>(&self, lane: &Lane, k: usize, totals: &mut Lanes<A, N>) {
        let Some(row) = (self.row_at)(k) else { return };
        if const { N == 1 } {
            totals.set(0, totals.get(0).with_cell(self.loaded[k % GROUP], f64::from(row as i32)));
        } else {
            add_row(lane, Batch { row, ..self.batch }, self.cells, totals);
        }
    }
}

#[inline(always)]
fn add_cells<A: Total, const N: usize>(
    lane: &Lane,
    batch: Batch<N>,
    cells: Rows<impl Source<Item = f64>, f64>,
    rows: Range<usize>,
    totals: &mut Lanes<A, N>,
) {
    if const { N > 1 } {
        for row in rows {
            add_row(lane, Batch { row, ..batch }, cells, totals);
        }
        return;
    }
    let mut first = rows.start;
    while first < rows.end {
        let group = RowGroup::load(lane, batch, cells, |k| Some(first + k).filter(|&row| row < rows.end));
        unroll_on_device::<GROUP>(
            #[inline(always)]
            |k| group.add(lane, k, totals),
        );
        first += GROUP;
    }
}

#[inline(always)]
fn add_totals<A: Total, const N: usize>(
    lane: &Lane,
    batch: Batch<N>,
    stored: Rows<Planes<A>, A>,
    rows: Range<usize>,
    totals: &mut Lanes<A, N>,
) {
    for row in rows {
        Batch::<N> { row, ..batch }.read(
            lane,
            stored,
            #[inline(always)]
            |l, other| totals.set(l, totals.get(l).merged(other)),
        );
    }
}

/// The cells, and above them the levels of totals.
#[derive(Clone, Copy)]
struct Pyramid<'a, S, A> {
    cells: Rows<S, f64>,
    totals: Rows<Planes<'a, A>, A>,
    rows: usize,
    levels: u32,
}

impl<S: Source<Item = f64>, A: Total> Pyramid<'_, S, A> {
    /// Adds these rows. Each level gives the ends that do not fill an entry of the next.
    #[inline(always)]
    fn add<const N: usize>(
        self,
        lane: &Lane,
        batch: Batch<N>,
        mut rows: Range<usize>,
        totals: &mut Lanes<A, N>,
    ) {
        let mut start = 0;
        for level in 0..self.levels + 1 {
            let inner_start =
                if level < self.levels { rows.start.next_multiple_of(GROUP).min(rows.end) } else { rows.end };
            let inner_end = (rows.end - rows.end % GROUP).max(inner_start);
            if level == 0 {
                add_cells(lane, batch, self.cells, rows.start..inner_start, totals);
                add_cells(lane, batch, self.cells, inner_end..rows.end, totals);
            } else {
                add_totals(lane, batch, self.totals, start + rows.start..start + inner_start, totals);
                add_totals(lane, batch, self.totals, start + inner_end..start + rows.end, totals);
                start += self.rows >> (3 * level);
            }
            rows = inner_start / GROUP..inner_end / GROUP;
        }
    }

    /// Writes the windows that end in a band, and tells whether a result is infinite.
    #[inline(always)]
    fn write_windows<const N: usize>(
        self,
        lane: &Lane,
        band: Place,
        mut out: MatOut,
        width: usize,
        finish: impl Fn(A, f64) -> f64 + Copy,
    ) -> bool {
        let mut older = [Lanes::<A, N>::filled(A::EMPTY); GROUP];
        let mut has_infinity = false;
        let mut row = 0;
        while row < band.rows {
            let group = width.min(GROUP).min(band.rows - row);
            let mut column = 0;
            while column < band.columns {
                let len = N.min(band.columns - column);
                let first = Batch { row: band.row + row, column: band.column + column, len };
                self.add_older(lane, first, group, width, &mut older);
                let out = out.block(row, column, group, REST);
                has_infinity |= self.write_group(lane, first, group, out, &older, finish);
                column += N;
            }
            row += group;
        }
        has_infinity
    }

    /// For each of the `group` windows from `first` on, adds up its cells as far as the row of `first`.
    #[inline(always)]
    fn add_older<const N: usize>(
        self,
        lane: &Lane,
        first: Batch<N>,
        group: usize,
        width: usize,
        older: &mut [Lanes<A, N>; GROUP],
    ) {
        for k in 0..group {
            self.cells.read_ahead(first.row + group + k, first.column);
        }
        let mut running = Lanes::filled(A::EMPTY);
        let oldest_row = |k: usize| (first.row + k + 1).checked_sub(width).filter(|_| k + 1 < group);
        let oldest = RowGroup::load(lane, first, self.cells, oldest_row);
        self.add(lane, first, (first.row + group).saturating_sub(width)..first.row + 1, &mut running);
        unroll_on_device::<GROUP>(
            #[inline(always)]
            |back| {
                let k = GROUP - 1 - back;
                oldest.add(lane, k, &mut running);
                if k < group {
                    first.each(
                        #[inline(always)]
                        |l| older[k].set(l, running.get(l)),
                    );
                }
            },
        );
    }

    /// Joins each window's newer cells to the `older` ones, and tells whether a result is infinite.
    #[inline(always)]
    fn write_group<const N: usize>(
        self,
        lane: &Lane,
        first: Batch<N>,
        group: usize,
        mut out: MatOut,
        older: &[Lanes<A, N>; GROUP],
        finish: impl Fn(A, f64) -> f64,
    ) -> bool {
        let mut newer = Lanes::filled(A::EMPTY);
        let mut infinities = 0_u64;
        let newest = RowGroup::load(lane, first, self.cells, |k| (k > 0 && k < group).then(|| first.row + k));
        unroll_on_device::<GROUP>(
            #[inline(always)]
            |k| {
                if k < group {
                    let batch = Batch::<N> { row: first.row + k, ..first };
                    newest.add(lane, k, &mut newer);
                    let row = f64::from(batch.row as i32);
                    batch.write(
                        lane,
                        &mut out.block(k, 0, 1, REST),
                        #[inline(always)]
                        |l| {
                            let result = finish(older[k].get(l).merged(newer.get(l)), row);
                            infinities += u64::from(result == f64::INFINITY);
                            result
                        },
                    );
                }
            },
        );
        infinities > 0
    }
}
