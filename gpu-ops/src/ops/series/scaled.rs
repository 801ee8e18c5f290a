//! Windows of cells so large or so small that their powers would leave the range.
//!
//! Magnitudes fall into classes of 384 binary orders, and a window is computed in the unit of its largest cell's
//! class. The moderate class, from 2^-192 to 2^192, has the unit 1. So a window of moderate cells and zeros gets
//! the same bits with and without scaling, and it does not show which other windows asked for it.

use super::anchored::Summary;
use super::{MISSING, is_present};
use crate::algorithms::columns::{Batch, Rows};
use crate::declare::prelude::*;
use crate::math::bits::{exponent, power_of_two};
use crate::memory::Shared;

/// Half the binary orders of a class. **It decides released bits.**
const REACH: i32 = 192;
/// The class of zero, of holes and of the smallest numbers.
pub const LOWEST_CLASS: i32 = -6 * REACH;

/// Whether this is a hole, zero or of the moderate class.
#[inline(always)]
pub fn is_moderate(x: f64) -> bool {
    !((x.abs() >= power_of_two(REACH)) | ((x.abs() < power_of_two(-REACH)) & (x != 0.0)))
}

/// The exponent of the unit in which `x` is moderate.
#[inline(always)]
pub fn class_of(x: f64) -> i32 {
    let above_lowest = (exponent(x) + REACH - LOWEST_CLASS) as u32 / (2 * REACH) as u32;
    LOWEST_CLASS + if is_present(x) { 2 * REACH * above_lowest as i32 } else { 0 }
}

/// `x` times 2 to an even power, which may be beyond the range of one factor.
#[inline(always)]
pub fn times_power(x: f64, exponent: i32) -> f64 {
    let half = power_of_two((exponent / 2).clamp(-1022, 1022));
    x * half * half
}

/// What one place of the operands holds: a number, or one of each of two series.
pub trait Cell: Shared {
    const HOLE: Self;

    fn is_moderate(self) -> bool;

    /// The class of each operand.
    fn classes(self) -> [i32; 2];

    /// Each operand times 2 to its power.
    fn scaled(self, exponents: [i32; 2]) -> Self;
}

impl Cell for f64 {
    const HOLE: Self = MISSING;

    #[inline(always)]
    fn is_moderate(self) -> bool {
        is_moderate(self)
    }

    #[inline(always)]
    fn classes(self) -> [i32; 2] {
        [class_of(self), LOWEST_CLASS]
    }

    #[inline(always)]
    fn scaled(self, [exponent, _]: [i32; 2]) -> Self {
        times_power(self, exponent)
    }
}

impl Cell for (f64, f64) {
    const HOLE: Self = (MISSING, MISSING);

    #[inline(always)]
    fn is_moderate(self) -> bool {
        is_moderate(self.0) & is_moderate(self.1)
    }

    #[inline(always)]
    fn classes(self) -> [i32; 2] {
        let (x, y) = self;
        if is_present(x) & is_present(y) { [class_of(x), class_of(y)] } else { [LOWEST_CLASS; 2] }
    }

    #[inline(always)]
    fn scaled(self, exponents: [i32; 2]) -> Self {
        (times_power(self.0, exponents[0]), times_power(self.1, exponents[1]))
    }
}

/// Whether one of the batch's own cells is not moderate.
#[inline(always)]
pub fn has_extreme_cell<C: Cell, const N: usize>(
    lane: &Lane,
    batch: Batch<N>,
    cells: Rows<impl Source<Item = C>, C>,
) -> bool {
    // A count as wide as the cells vectorises better than a boolean.
    let mut extremes = 0_u64;
    batch.read(
        lane,
        cells,
        #[inline(always)]
        |_, cell| extremes += u64::from(!cell.is_moderate()),
    );
    extremes > 0
}

/// A summary that can change its units.
pub trait Scalable: Summary {
    /// The summary of the same cells, with each operand times 2 to its power.
    fn scaled(self, exponents: [i32; 2]) -> Self;
}

/// A summary of cells in the units of these classes.
#[derive(Clone, Copy)]
pub struct Scaled<A> {
    summary: A,
    classes: [i32; 2],
}

impl<A: Scalable> Scaled<A> {
    /// The same in units that are at least those of `classes`.
    #[inline(always)]
    fn covering(self, classes: [i32; 2]) -> Self {
        let [x, y] = self.classes;
        if classes[0] <= x && classes[1] <= y {
            return self;
        }
        let classes = [x.max(classes[0]), y.max(classes[1])];
        Self { summary: self.summary.scaled([x - classes[0], y - classes[1]]), classes }
    }

    #[inline(always)]
    fn in_own_units(self, cell: A::Cell) -> A::Cell {
        cell.scaled([-self.classes[0], -self.classes[1]])
    }

    /// The result in the operands' units, which it holds to the powers `degree`.
    #[inline(always)]
    pub fn finish(self, newest: A::Cell, degree: [i32; 2], finish: impl Fn(A, A::Cell) -> f64) -> f64 {
        let exponent = degree[0] * self.classes[0] + degree[1] * self.classes[1];
        times_power(finish(self.summary, self.in_own_units(newest)), exponent)
    }
}

impl<A: Shared> Shared for Scaled<A> {
    const ZERO: Self = Self { summary: A::ZERO, classes: [0; 2] };
    const WORDS: usize = A::WORDS + 2;

    #[inline(always)]
    fn map_words(self, f: &mut impl FnMut(u64) -> u64) -> Self {
        Self { summary: self.summary.map_words(f), classes: self.classes.map_words(f) }
    }

    #[inline(always)]
    fn is_finite(self) -> bool {
        self.summary.is_finite()
    }
}

impl<A: Scalable> Summary for Scaled<A> {
    type Cell = A::Cell;
    const EMPTY: Self = Self { summary: A::EMPTY, classes: [LOWEST_CLASS; 2] };

    #[inline(always)]
    fn with_cell(self, cell: A::Cell, age: f64) -> Self {
        let wide = self.covering(cell.classes());
        Self { summary: wide.summary.with_cell(wide.in_own_units(cell), age), ..wide }
    }

    #[inline(always)]
    fn with_block(self, block: Self, age: f64) -> Self {
        let wide = self.covering(block.classes);
        Self { summary: wide.summary.with_block(block.covering(wide.classes).summary, age), ..wide }
    }

    #[inline(always)]
    fn as_block(self) -> Self {
        Self { summary: self.summary.as_block(), ..self }
    }

    #[inline(always)]
    fn count(self) -> f64 {
        self.summary.count()
    }

    #[inline(always)]
    fn origin(self, age: f64) -> Self {
        Self { summary: self.summary.origin(age), ..self }
    }
}
