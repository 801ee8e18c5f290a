//! Neighbouring columns of a frame, and how a team shares them out.

use super::{Batch, DOWN, Planes, Rows};
use crate::memory::{In, MatOut, Out, REST, Shared, Source, divide};
use crate::team::{Lane, Task, Team};

/// A CPU thread's tile. Its rows are long enough to prefetch, and the rows above stay in the second-level cache.
const CPU_TILE_ROWS: usize = 32;
const CPU_TILE_COLUMNS: usize = 512;
/// Rows that are shorter than this would leave many of a CPU's lanes idle.
const FLAT_COLUMNS: usize = 256;
/// A GPU thread takes so many rows in turn, and finds the rows above in its first-level cache.
const DEVICE_TILE_ROWS: usize = 16;
/// Smaller frames need a thread for each batch, and in narrower ones a warp's loads would lie far apart.
const DEVICE_TILED_CELLS: usize = 1 << 19;
const DEVICE_TILED_COLUMNS: usize = 32;

/// All rows of `columns` columns from `first` on, in a frame that has `pitch` columns.
#[derive(Clone, Copy)]
pub struct Strip {
    pub rows: usize,
    pub first: usize,
    pub columns: usize,
    pub pitch: usize,
}

impl Strip {
    #[inline(always)]
    pub fn whole(rows: usize, columns: usize) -> Self {
        Self { rows, first: 0, columns, pitch: columns }
    }

    /// The strips of at most `columns` columns that make up this one.
    #[inline(always)]
    pub fn parts(self, columns: usize) -> impl Iterator<Item = Self> {
        let most = columns.max(1);
        (0..self.columns.div_ceil(most)).map(move |k| Self {
            first: self.first + k * most,
            columns: most.min(self.columns - k * most),
            ..self
        })
    }

    #[inline(always)]
    pub fn cells(self) -> usize {
        self.rows * self.columns
    }

    /// Whether [`sweep`](Self::sweep) takes all cells as one row. The cell above is still `pitch` cells back.
    #[inline(always)]
    pub fn is_flat<T: Team>(self) -> bool {
        T::TUNING.vectorises_columns && self.columns == self.pitch && self.pitch < FLAT_COLUMNS
    }

    /// Its part of a source that has an item for each cell of the frame.
    #[inline(always)]
    pub fn of<S: Source>(self, source: S, absent: S::Item) -> Rows<S, S::Item> {
        Rows { source, first: self.first, pitch: self.pitch, absent }
    }

    /// The states that [`sweep`](Self::sweep) has left in `words`.
    #[inline(always)]
    pub fn states<T: Team, A: Shared>(self, words: In<'_>, absent: A) -> Rows<Planes<'_, A>, A> {
        let words = words.take(self.cells() * A::WORDS);
        if self.is_flat::<T>() {
            Rows { source: Planes::new(words, self.cells()), first: 0, pitch: self.columns, absent }
        } else {
            Rows {
                source: Planes::new(words, self.columns),
                first: 0,
                pitch: self.columns * A::WORDS,
                absent,
            }
        }
    }

    /// The rows of a tile: a multiple of `unit`, which is at most 8.
    #[inline(always)]
    pub fn tile_rows<T: Team>(self, unit: usize) -> usize {
        let wanted = if T::TUNING.vectorises_columns {
            CPU_TILE_ROWS * (CPU_TILE_COLUMNS / self.columns.max(1)).max(1)
        } else if self.columns >= DEVICE_TILED_COLUMNS && self.cells() >= DEVICE_TILED_CELLS {
            DEVICE_TILE_ROWS
        } else {
            unit
        };
        unit * divide(wanted, unit).0
    }

    /// Calls `f` for each batch of cells, with the part of `out` that starts there. `out` is the whole frame,
    /// unless `words` gives a number of words for each cell: then it holds such states for this strip alone.
    #[inline(always)]
    pub fn sweep<T: Team, const N: usize>(
        self,
        team: &T,
        out: &mut Out,
        words: Option<usize>,
        cost: usize,
        f: impl Fn(&Lane, Batch<N>, &mut MatOut) + Task,
    ) {
        let down = if N == DOWN { DOWN } else { 1 };
        let mut tile = Tile { rows: self.tile_rows::<T>(down), columns: 1, words: words.unwrap_or(1) };
        let mut view = if words.is_some() { Self::whole(self.rows, self.columns) } else { self };
        if self.is_flat::<T>() {
            view = Self::whole(1, self.cells());
            tile.columns = CPU_TILE_ROWS * CPU_TILE_COLUMNS;
            tile.rows = 1;
        } else if T::TUNING.vectorises_columns {
            tile.columns = CPU_TILE_COLUMNS;
        }
        view.each_tile(
            team,
            out,
            tile,
            cost,
            #[inline(always)]
            move |lane, place, mut out| {
                let mut row = 0;
                while row < place.rows {
                    let mut column = 0;
                    while column < place.columns {
                        let len = N.min(if N == DOWN { place.rows - row } else { place.columns - column });
                        let batch = Batch { row: place.row + row, column: place.column + column, len };
                        f(lane, batch, &mut out.block(row * tile.words, column, REST, REST));
                        column += N / down;
                    }
                    row += down;
                }
            },
        );
    }

    /// Calls `f` for each run of `rows` rows in each N columns, with the batch of its first row and its part of `out`.
    /// `out` is the whole frame, with `words` rows for each of the strip's.
    #[inline(always)]
    pub fn each_run<const N: usize>(
        self,
        team: &impl Team,
        out: &mut Out,
        rows: usize,
        words: usize,
        cost: usize,
        f: impl Fn(&Lane, Batch<N>, MatOut) + Task,
    ) {
        const { assert!(N != DOWN) };
        self.each_tile(
            team,
            out,
            Tile { rows, columns: N, words },
            cost,
            #[inline(always)]
            move |lane, place, out| {
                f(lane, Batch { row: place.row, column: place.column, len: place.columns }, out)
            },
        );
    }

    /// As [`each_run`](Self::each_run) with one word, but many batches wide if N is above 1. A CPU reads memory
    /// faster when it goes along the rows of such a band.
    #[inline(always)]
    pub fn each_band<const N: usize>(
        self,
        team: &impl Team,
        out: &mut Out,
        rows: usize,
        cost: usize,
        f: impl Fn(&Lane, Place, MatOut) + Task,
    ) {
        let columns = if N == 1 { 1 } else { CPU_TILE_COLUMNS };
        self.each_tile(team, out, Tile { rows, columns, words: 1 }, cost, f);
    }

    #[inline(always)]
    fn each_tile(
        self,
        team: &impl Team,
        out: &mut Out,
        tile: Tile,
        cost: usize,
        f: impl Fn(&Lane, Place, MatOut) + Task,
    ) {
        let mut frame = out.matrix(self.rows * tile.words, self.pitch);
        let mut strip = frame.block(0, self.first, REST, self.columns);
        let tiles_across = self.columns.div_ceil(tile.columns.max(1));
        team.each(
            strip.tiles(tile.rows * tile.words, tile.columns),
            cost.saturating_mul(tile.rows.min(self.rows) * tile.columns.min(self.columns)),
            #[inline(always)]
            move |lane, k, out| {
                let (down, along) = divide(k, tiles_across);
                let row = down * tile.rows;
                let rows = tile.rows.min(self.rows - row);
                let columns = if tile.columns == 1 { 1 } else { out.columns() };
                f(lane, Place { row, column: along * tile.columns, rows, columns }, out);
            },
        );
    }
}

/// The cells that one thread takes in turn, and the words that it writes for each.
#[derive(Clone, Copy)]
struct Tile {
    rows: usize,
    columns: usize,
    words: usize,
}

/// Where a tile starts in its strip, and how far it reaches.
#[derive(Clone, Copy)]
pub struct Place {
    pub row: usize,
    pub column: usize,
    pub rows: usize,
    pub columns: usize,
}
