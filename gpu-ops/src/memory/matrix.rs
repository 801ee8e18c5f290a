//! Two-dimensional views, with the same rules as the one-dimensional ones.

use core::marker::PhantomData;

use super::{Element, In, Out, Pieces, Source};
use crate::team::Lane;

/// As many rows or columns as there are.
pub const REST: usize = usize::MAX;

/// The quotient and remainder of numbers that fit in 32 bits, which is far cheaper on a GPU.
#[inline(always)]
pub fn divide(index: usize, by: usize) -> (usize, usize) {
    let index = index as u32;
    let by = (by as u32).max(1);
    ((index / by) as usize, (index % by) as usize)
}

/// A matrix, a block of one or its transpose, that nobody writes while this view lives.
#[derive(Clone, Copy)]
pub struct Mat<'a, T = f64> {
    start: *const T,
    rows: usize,
    columns: usize,
    row_stride: usize,
    column_stride: usize,
    borrow: PhantomData<&'a [T]>,
}

/// A row-major matrix, or a block of one, that only the holder of this view may write.
pub struct MatOut<'a, T = f64> {
    start: *mut T,
    rows: usize,
    columns: usize,
    stride: usize,
    borrow: PhantomData<&'a mut [T]>,
}

// SAFETY: the views borrow as `&[T]` and `&mut [T]` do, and elements are `Send` and `Sync`.
unsafe impl<T: Element> Send for Mat<'_, T> {}
// SAFETY: as above.
unsafe impl<T: Element> Sync for Mat<'_, T> {}
// SAFETY: as above.
unsafe impl<T: Element> Send for MatOut<'_, T> {}
// SAFETY: as above.
unsafe impl<T: Element> Sync for MatOut<'_, T> {}

/// `rows`, or none if `len` elements do not fill them.
#[inline(always)]
fn filled_rows(len: usize, rows: usize, columns: usize) -> usize {
    if (rows | columns) >> 32 == 0 && rows * columns <= len { rows } else { 0 }
}

impl<'a, T: Element> In<'a, T> {
    /// The elements as a row-major matrix.
    #[inline(always)]
    pub fn matrix(self, rows: usize, columns: usize) -> Mat<'a, T> {
        let rows = filled_rows(self.len(), rows, columns);
        Mat { start: self.start, rows, columns, row_stride: columns, column_stride: 1, borrow: PhantomData }
    }
}

impl<T: Element> Out<'_, T> {
    /// The elements as a row-major matrix.
    #[inline(always)]
    pub fn matrix(&mut self, rows: usize, columns: usize) -> MatOut<'_, T> {
        let rows = filled_rows(self.len(), rows, columns);
        MatOut { start: self.start, rows, columns, stride: columns, borrow: PhantomData }
    }
}

impl<'a, T: Element> Mat<'a, T> {
    #[inline(always)]
    pub fn rows(self) -> usize {
        self.rows
    }

    #[inline(always)]
    pub fn columns(self) -> usize {
        self.columns
    }

    #[inline(always)]
    pub fn at(self, lane: &Lane, row: usize, column: usize) -> T {
        if row < self.rows && column < self.columns {
            // SAFETY: just checked.
            unsafe { lane.load(self.start.add(row * self.row_stride + column * self.column_stride)) }
        } else {
            lane.watch().out_of_bounds(row * self.columns + column, self.rows * self.columns);
            T::ZERO
        }
    }

    /// The address of an element, for primitives that check their bounds once.
    #[inline(always)]
    pub fn address(self, row: usize, column: usize) -> *const T {
        self.start.wrapping_add(row * self.row_stride + column * self.column_stride)
    }

    #[inline(always)]
    pub fn transpose(self) -> Self {
        Self {
            rows: self.columns,
            columns: self.rows,
            row_stride: self.column_stride,
            column_stride: self.row_stride,
            ..self
        }
    }

    /// Up to `rows` by `columns` elements from (`row`, `column`) on.
    #[inline(always)]
    pub fn block(self, row: usize, column: usize, rows: usize, columns: usize) -> Self {
        let (row, column) = (row.min(self.rows), column.min(self.columns));
        Self {
            start: self.start.wrapping_add(row * self.row_stride + column * self.column_stride),
            rows: rows.min(self.rows - row),
            columns: columns.min(self.columns - column),
            ..self
        }
    }

    /// Whether the elements of a row are neighbours in memory.
    #[inline(always)]
    pub fn is_row_major(self) -> bool {
        self.column_stride == 1
    }

    /// A row of a row-major matrix; nothing for a transpose, whose rows are [`column`](Self::column)s.
    #[inline(always)]
    pub fn row(self, row: usize) -> In<'a, T> {
        let len = if row < self.rows && self.is_row_major() { self.columns } else { 0 };
        // SAFETY: the row exists and is contiguous, or the view is empty.
        unsafe { In::from_raw(self.start.wrapping_add(row.wrapping_mul(self.row_stride)), len) }
    }

    #[inline(always)]
    pub fn column(self, column: usize) -> impl Source<Item = T> {
        super::from_fn(self.rows, move |lane, row| self.at(lane, row, column))
    }
}

impl<T: Element> MatOut<'_, T> {
    #[inline(always)]
    pub fn rows(&self) -> usize {
        self.rows
    }

    #[inline(always)]
    pub fn columns(&self) -> usize {
        self.columns
    }

    /// The address of an element, for primitives that share out the writing.
    #[inline(always)]
    pub fn address(&self, row: usize, column: usize) -> *mut T {
        self.start.wrapping_add(row * self.stride + column)
    }

    #[inline(always)]
    pub fn view(&self) -> Mat<'_, T> {
        let Self { start, rows, columns, stride, .. } = *self;
        Mat { start, rows, columns, row_stride: stride, column_stride: 1, borrow: PhantomData }
    }

    /// The first `count` rows and the rest.
    #[inline(always)]
    pub fn split_rows(&mut self, count: usize) -> (MatOut<'_, T>, MatOut<'_, T>) {
        let count = count.min(self.rows);
        (
            Self { rows: count, ..*self },
            Self { start: self.address(count, 0), rows: self.rows - count, ..*self },
        )
    }

    /// The first `count` columns and the rest.
    #[inline(always)]
    pub fn split_columns(&mut self, count: usize) -> (MatOut<'_, T>, MatOut<'_, T>) {
        let count = count.min(self.columns);
        let rest = Self { start: self.address(0, count), columns: self.columns - count, ..*self };
        (Self { columns: count, ..*self }, rest)
    }

    /// Up to `rows` by `columns` elements from (`row`, `column`) on.
    #[inline(always)]
    pub fn block(&mut self, row: usize, column: usize, rows: usize, columns: usize) -> MatOut<'_, T> {
        let Mat { start, rows, columns, .. } = self.view().block(row, column, rows, columns);
        MatOut { start: start.cast_mut(), rows, columns, ..*self }
    }

    #[inline(always)]
    pub fn row(&mut self, row: usize) -> Out<'_, T> {
        let row = self.view().row(row);
        // SAFETY: a part of this view, which stays borrowed.
        unsafe { Out::from_raw(row.start.cast_mut(), row.len()) }
    }

    #[inline(always)]
    pub fn at(&self, lane: &Lane, row: usize, column: usize) -> T {
        self.view().at(lane, row, column)
    }

    /// Writes one element of a piece that the calling thread holds alone.
    #[inline(always)]
    pub fn set(&mut self, lane: &Lane, row: usize, column: usize, value: T) {
        self.row(row).set(lane, column, value);
    }

    /// Pieces of `rows` by `columns` elements, row by row; those at the edges may be smaller.
    #[inline(always)]
    pub fn tiles(&mut self, rows: usize, columns: usize) -> impl Pieces<Piece = MatOut<'_, T>> {
        Tiles::<T, true> { whole: Self { ..*self }, height: rows.max(1), width: columns.max(1) }
    }

    /// Tiles of one column, for a wide matrix. With no test for a narrow one, the compiler can fold their divisions.
    #[inline(always)]
    pub fn strips(&mut self, rows: usize) -> impl Pieces<Piece = MatOut<'_, T>> {
        Tiles::<T, false> { whole: Self { ..*self }, height: rows.max(1), width: 1 }
    }
}

struct Tiles<'a, T, const MAY_BE_NARROW: bool> {
    whole: MatOut<'a, T>,
    height: usize,
    width: usize,
}

impl<'a, T: Element, const MAY_BE_NARROW: bool> Pieces for Tiles<'a, T, MAY_BE_NARROW> {
    type Piece = MatOut<'a, T>;

    #[inline(always)]
    fn count(&self) -> usize {
        self.whole.rows.div_ceil(self.height.max(1)) * self.whole.columns.div_ceil(self.width.max(1))
    }

    #[inline(always)]
    unsafe fn piece(&self, _: &Lane, index: usize) -> MatOut<'a, T> {
        let across = self.whole.columns.div_ceil(self.width.max(1)).max(1);
        let (down, along) = if MAY_BE_NARROW && self.whole.columns <= self.width {
            (index, 0)
        } else {
            (index / across, index % across)
        };
        let tile = self.whole.view().block(down * self.height, along * self.width, self.height, self.width);
        MatOut { start: tile.start.cast_mut(), rows: tile.rows, columns: tile.columns, ..self.whole }
    }
}
