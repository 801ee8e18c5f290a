//! Windows whose order of arithmetic follows the ages of their cells. **That order decides released bits.**
//!
//! A window of up to 64 cells takes them one by one, newest first. A wider one of 4 q + r cells, with r below 4,
//! takes four blocks of q cells, newest first, and then its r newest cells. A block is itself such a window, so
//! one pass for each factor of four makes them all. Nothing refers to a row's number, and rows before the
//! start act as holes do.

use super::scaled::{Cell, Scalable, Scaled};
use super::{Windows, cells};
use crate::algorithms::columns::{Ages, Batch, DOWN, Lanes, Rows, Signal, Strip, with_batch_size};
use crate::declare::plan::Size;
use crate::declare::prelude::*;
use crate::memory::{MatOut, Shared};
use crate::outcome::Stop;
use crate::team::Task;

/// The greatest width that takes its cells one by one. **It decides released bits.**
pub const DIRECT: i64 = 64;
/// The blocks of a wider window. **It decides released bits.**
const BLOCKS: usize = 4;

/// A wide frame is taken in strips, which bounds the scratch. They have about so many cells, and a multiple of
/// so many columns.
const STRIP_CELLS: usize = 1 << 20;
const STRIP_COLUMNS: usize = 64;

/// What a statistic needs to know of some cells.
pub trait Summary: Shared {
    type Cell: Cell;
    const EMPTY: Self;

    /// This and a cell of that age. A hole changes no result.
    fn with_cell(self, cell: Self::Cell, age: f64) -> Self;

    /// This and a block that [`as_block`](Self::as_block) made, whose newest cell has that age. An empty block
    /// changes no result.
    fn with_block(self, block: Self, age: f64) -> Self;

    /// The form in which wider windows read it.
    fn as_block(self) -> Self;

    /// The number of present cells.
    fn count(self) -> f64;

    /// No cells, but the origin of this block, whose newest cell has that age.
    fn origin(self, age: f64) -> Self;
}

/// The scratch of [`summaries`] with states of type `A`, and a word for a signal.
#[inline(always)]
pub fn scratch<A: Shared>(rows: Size, columns: Size) -> Size {
    let strip = (rows * STRIP_COLUMNS as i64).max(STRIP_CELLS as i64).min(cells(rows, columns));
    strip * (2 * A::WORDS) as i64 + 1
}

/// Writes `finish(summary, newest cell)` for each window. If the cells are so large or small that their powers
/// could leave the range, it starts again with scaled ones. `degree` is the power of each operand's scale in a result.
#[inline(always)]
pub fn summaries_at_any_scale<T: Team, A: Scalable>(
    team: &T,
    mut out: Out,
    x: impl Source<Item = A::Cell>,
    windows: Windows,
    degree: [i32; 2],
    finish: impl Fn(A, A::Cell) -> f64 + Task,
    mut scratch: Scratch,
) -> Outcome<Done> {
    let extreme = Signal::lowered(team, &mut scratch)?;
    summaries(team, &mut out, x, windows, finish, Some(&extreme), scratch.lend())?;
    if extreme.was_raised(team) {
        scaled_summaries(team, &mut out, x, windows, degree, finish, scratch)?;
    }
    out.finite()
}

/// Out of line, so that its need for registers does not slow the usual passes.
#[inline(never)]
fn scaled_summaries<T: Team, A: Scalable>(
    team: &T,
    out: &mut Out,
    x: impl Source<Item = A::Cell>,
    windows: Windows,
    degree: [i32; 2],
    finish: impl Fn(A, A::Cell) -> f64 + Task,
    scratch: Scratch,
) -> Outcome<()> {
    by_strips::<T, _, 1, 1>(
        team,
        out,
        x,
        windows,
        #[inline(always)]
        move |scaled: Scaled<A>, newest| scaled.finish(newest, degree, finish),
        None,
        scratch,
    )
}

/// Writes `finish(summary, newest cell)` for each window. A cell that is not moderate raises the signal.
#[inline(always)]
pub fn summaries<T: Team, A: Summary>(
    team: &T,
    out: &mut Out,
    x: impl Source<Item = A::Cell>,
    windows: Windows,
    finish: impl Fn(A, A::Cell) -> f64 + Task,
    extreme: Option<&Signal>,
    scratch: Scratch,
) -> Outcome<()> {
    with_batch_size!(T, CELLS = ACROSS else DOWN => with_batch_size!(T, MERGED = ACROSS else 1 => {
        by_strips::<T, A, CELLS, MERGED>(team, out, x, windows, finish, extreme, scratch)
    }))
}

/// The first pass has batches of `CELLS`, and those over blocks have batches of `MERGED`.
#[inline(always)]
fn by_strips<T: Team, A: Summary, const CELLS: usize, const MERGED: usize>(
    team: &T,
    out: &mut Out,
    x: impl Source<Item = A::Cell>,
    windows: Windows,
    finish: impl Fn(A, A::Cell) -> f64 + Task,
    extreme: Option<&Signal>,
    mut scratch: Scratch,
) -> Outcome<()> {
    let frame = windows.frame;
    let width_at = |level: u32| windows.width >> (BLOCKS.ilog2() * level);
    let mut levels = 0;
    while width_at(levels) as i64 > DIRECT {
        levels += 1;
    }
    let fitting = (STRIP_CELLS / STRIP_COLUMNS / frame.rows.max(1)).max(1) * STRIP_COLUMNS;
    let columns = if levels == 0 { frame.columns } else { fitting.min(frame.columns) };
    let rows = if levels == 0 { 0 } else { frame.rows * A::WORDS };
    if rows > u32::MAX as usize {
        return Err(Stop::Fault);
    }
    let mut blocks = scratch.take(rows * columns)?;
    let mut spare = scratch.take(rows * columns)?;
    for strip in frame.parts(columns) {
        let pass = |level| Pass { strip, cells: strip.of(x, A::Cell::HOLE), windows, level, finish };
        let target = if levels == 0 { &mut out.reborrow() } else { &mut blocks.reborrow() };
        pass(levels).over_cells::<T, A, CELLS>(team, target, width_at(levels), extreme);
        for level in (0..levels).rev() {
            let target = if level == 0 { &mut out.reborrow() } else { &mut spare.reborrow() };
            pass(level).over_blocks::<T, A, MERGED>(team, target, width_at(level), blocks.view());
            core::mem::swap(&mut blocks, &mut spare);
        }
    }
    Ok(())
}

/// One pass over a strip. That of level 0 writes results, and any other writes blocks.
#[derive(Clone, Copy)]
struct Pass<S, C, F> {
    strip: Strip,
    cells: Rows<S, C>,
    windows: Windows,
    level: u32,
    finish: F,
}

impl<S: Source<Item = C>, C: Cell, F: Task> Pass<S, C, F> {
    #[inline(always)]
    fn over_cells<T: Team, A: Summary<Cell = C>, const N: usize>(
        self,
        team: &T,
        out: &mut Out,
        width: usize,
        extreme: Option<&Signal>,
    ) where
        F: Fn(A, C) -> f64,
    {
        self.strip.sweep::<T, N>(
            team,
            out,
            (self.level > 0).then_some(A::WORDS),
            (width + 8) * A::WORDS / 4,
            #[inline(always)]
            move |lane, batch, out| {
                self.conclude(lane, batch, out, width, &mut Lanes::filled(A::EMPTY));
                if let Some(signal) = extreme {
                    signal.raise_if(lane, super::scaled::has_extreme_cell(lane, batch, self.cells));
                }
            },
        );
    }

    /// The origin is that of the fullest block, and of the newest among equals. That block holds about a quarter
    /// of the cells or more, so its mean lies within two standard deviations of the window's.
    #[inline(always)]
    fn over_blocks<T: Team, A: Summary<Cell = C>, const N: usize>(
        self,
        team: &T,
        out: &mut Out,
        width: usize,
        blocks: In,
    ) where
        F: Fn(A, C) -> f64,
    {
        let blocks = self.strip.states::<T, A>(blocks, A::EMPTY);
        let ages = Ages { first: width % BLOCKS, step: width / BLOCKS, count: BLOCKS };
        self.strip.sweep::<T, N>(
            team,
            out,
            (self.level > 0).then_some(A::WORDS),
            BLOCKS * A::WORDS,
            #[inline(always)]
            move |lane, batch, out| {
                let mut fullest = Lanes::filled((A::EMPTY, 0.0));
                batch.fold(
                    lane,
                    blocks,
                    ages,
                    &mut fullest,
                    age_as_number,
                    #[inline(always)]
                    |(origin, count): (A, f64), block: A, age| {
                        if block.count() > count {
                            (block.origin(age), block.count())
                        } else {
                            (origin, count)
                        }
                    },
                );
                let mut states = Lanes::filled(A::EMPTY);
                batch.each(
                    #[inline(always)]
                    |l| states.set(l, fullest.get(l).0),
                );
                batch.fold(
                    lane,
                    blocks,
                    ages,
                    &mut states,
                    age_as_number,
                    #[inline(always)]
                    |state: A, block, age| state.with_block(block, age),
                );
                self.conclude(lane, batch, out, ages.first, &mut states);
            },
        );
    }

    /// Adds the `newest` cells, and writes what this level writes.
    #[inline(always)]
    fn conclude<A: Summary<Cell = C>, const N: usize>(
        self,
        lane: &Lane,
        batch: Batch<N>,
        out: &mut MatOut,
        newest: usize,
        states: &mut Lanes<A, N>,
    ) where
        F: Fn(A, C) -> f64,
    {
        batch.fold(
            lane,
            self.cells,
            Ages::below(newest),
            states,
            age_as_number,
            #[inline(always)]
            |state: A, cell, age| state.with_cell(cell, age),
        );
        if self.level > 0 {
            batch.each(
                #[inline(always)]
                |l| states.set(l, states.get(l).as_block()),
            );
            return batch.store(lane, out, states);
        }
        let own = batch.load(lane, self.cells);
        batch.write(
            lane,
            out,
            #[inline(always)]
            |l| self.windows.result(states.get(l).count(), (self.finish)(states.get(l), own.get(l))),
        );
    }
}

#[inline(always)]
fn age_as_number(age: usize) -> f64 {
    f64::from(age as i32)
}
