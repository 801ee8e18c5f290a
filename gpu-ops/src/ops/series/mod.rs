//! Series with holes, along time. Each body takes one series, or all columns of a frame at once.
//!
//! A window's bits depend on its cells alone. Three kinds of method keep that promise:
//!
//! | results | method |
//! | --- | --- |
//! | `exact` and `rounded` ones, which any order gives | [`aligned`] shares work between neighbouring windows, and [`order`] sorts |
//! | `stable` moments, fits and products | [`anchored`] cuts each window into blocks by the ages of its cells |
//! | the mean deviation and the weighted mean | [`averages`] visits every cell of each window |

mod aligned;
mod anchored;
mod averages;
mod extremes;
mod moments;
mod order;
mod pairs;
mod product;
mod running;
mod scaled;
mod totals;

crate::declare::subjects!(averages, extremes, moments, order, pairs, product, running, totals);

use crate::algorithms::columns::Strip;
use crate::declare::plan::Size;

/// The only NaN that a result may hold.
const MISSING: f64 = f64::NAN;

/// The windows of `width` rows that end at each cell of a frame.
#[derive(Clone, Copy)]
struct Windows {
    frame: Strip,
    width: usize,
    /// The present cells that a window needs for a result.
    least: f64,
}

impl Windows {
    #[inline(always)]
    fn new(rows: usize, columns: usize, width: usize, least: usize) -> Self {
        Self { frame: frame(rows, columns), width, least: least as f64 }
    }

    /// The cell for a window of `count` present cells with this `value`.
    #[inline(always)]
    fn result(self, count: f64, value: f64) -> f64 {
        missing_unless((count >= self.least) & (value.abs() < f64::INFINITY), value)
    }
}

/// The shape of an operand that is declared as `Columns[rows, columns]`.
#[inline(always)]
fn frame(rows: usize, columns: usize) -> Strip {
    Strip::whole(rows, columns.max(1))
}

/// The cells of such an operand, for a plan.
#[inline(always)]
fn cells(rows: Size, columns: Size) -> Size {
    rows * columns.max(1)
}

#[inline(always)]
fn is_present(cell: f64) -> bool {
    !cell.is_nan()
}

/// 1 for a present cell, and 0 for a hole.
#[inline(always)]
fn presence(cell: f64) -> f64 {
    zero_unless(is_present(cell), 1.0)
}

#[inline(always)]
fn zero_unless(condition: bool, value: f64) -> f64 {
    if condition { value } else { 0.0 }
}

/// It chooses among integers, since in floating point the compiler could treat one NaN as being as good as another.
#[inline(always)]
fn missing_unless(condition: bool, value: f64) -> f64 {
    f64::from_bits(if condition { value.to_bits() } else { MISSING.to_bits() })
}
