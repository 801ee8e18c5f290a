//! Variance, skewness and kurtosis of windows. **The arithmetic here decides released bits.**

use super::anchored::{self, DIRECT, Summary, summaries_at_any_scale};
use super::scaled::{Scalable, Scaled, times_power};
use super::{Windows, is_present, zero_unless};
use crate::arch::{fma, sqrt};
use crate::declare::prelude::*;
use crate::memory::element;

operations! {
    /// Cell i is the variance, with m - 1, of the m present cells among i - w + 1 to i. It is missing if m is 1
    /// or below `least`, and exactly 0 if they are all equal.
    #[operation("series.rolling-sample-variance@1", family = 19, opcode = 11, Stable, "O(n log w)")]
    #[invalid("w and least are not whole numbers with 1 <= least <= w")]
    #[derivative(
        "keep-if(2 * series.rolling-sample-covariance(x, dx, w, least), series.rolling-sum(lost, w, 1) == 0)"
    )]
    #[cases(
        "[1, 3, null, 7, 7], 3, 1 => [null, 2, 2, 8, 0]",
        "[1000000001, 1000000002, 1000000003], 100, 3 => [null, null, 1]",
        "[1e200, -1e200], 2, 1 => [null, null]",
    )]
    #[samples(w = Window, least = Least)]
    fn rolling_sample_variance(x: Columns[n, c](U), w: Count, least: Count) -> Columns[n, c](U^2) {
        requires 1 <= least && least <= w;
        scratch anchored::scratch::<Scaled<Squares>>(n, c), if w <= DIRECT => 1;
        |team, out, scratch| spread(team, out, x, Windows::new(n, c, w, least), false, scratch)
    }

    /// Cell i is the standard deviation, with m - 1, of the m present cells among i - w + 1 to i. It is missing if
    /// m is 1 or below `least`, and exactly 0 if they are all equal.
    #[operation("series.rolling-sample-standard-deviation@1", family = 19, opcode = 12, Stable, "O(n log w)")]
    #[invalid("w and least are not whole numbers with 1 <= least <= w")]
    #[derivative(
        "keep-if(divide-or(series.rolling-sample-covariance(x, dx, w, least), result, 0, 0), \
            series.rolling-sum(lost, w, 1) == 0)"
    )]
    #[cases(
        "[1, 3, 5, null, 5], 3, 2 => ~[null, 1.4142135623730951, 2, 1.4142135623730951, 0]",
        "[-1e300, 0, 1e300], 3, 3 => ~[null, null, 1e300]",
        "[-1e-300, 1e-300, 0], 3, 3 => ~[null, null, 1e-300]",
    )]
    #[samples(w = Window, least = Least)]
    fn rolling_sample_standard_deviation(x: Columns[n, c](U), w: Count, least: Count) -> Columns[n, c](U) {
        requires 1 <= least && least <= w;
        scratch anchored::scratch::<Scaled<Squares>>(n, c), if w <= DIRECT => 1;
        |team, out, scratch| spread(team, out, x, Windows::new(n, c, w, least), true, scratch)
    }

    /// Cell i is the adjusted skewness G1 of the m present cells among i - w + 1 to i. It is missing if m is below
    /// 3 or `least`, or if they are all equal.
    #[operation("series.rolling-sample-skewness@1", family = 19, opcode = 13, Stable, "O(n log w)")]
    #[invalid("w and least are not whole numbers with 1 <= least <= w")]
    #[cases("[0, 0, 0, 4, null], 4, 1 => ~[null, null, null, 2, 1.7320508075688772]")]
    #[samples(w = Window, least = Least)]
    fn rolling_sample_skewness(x: Columns[n, c](U), w: Count, least: Count) -> Columns[n, c] {
        requires 1 <= least && least <= w;
        scratch anchored::scratch::<Scaled<Powers>>(n, c), if w <= DIRECT => 1;
        |team, out, scratch| shape(team, out, x, Windows::new(n, c, w, least.max(3)), false, scratch)
    }

    /// Cell i is the adjusted excess kurtosis G2 of the m present cells among i - w + 1 to i. It is missing if m is
    /// below 4 or `least`, or if they are all equal.
    #[operation("series.rolling-sample-excess-kurtosis@1", family = 19, opcode = 14, Stable, "O(n log w)")]
    #[invalid("w and least are not whole numbers with 1 <= least <= w")]
    #[cases("[0, 0, 0, 4, 4, null], 4, 1 => ~[null, null, null, 4, -6, null]")]
    #[samples(w = Window, least = Least)]
    fn rolling_sample_excess_kurtosis(x: Columns[n, c](U), w: Count, least: Count) -> Columns[n, c] {
        requires 1 <= least && least <= w;
        scratch anchored::scratch::<Scaled<Powers>>(n, c), if w <= DIRECT => 1;
        |team, out, scratch| shape(team, out, x, Windows::new(n, c, w, least.max(4)), true, scratch)
    }
}

element! {
    /// The sums of some cells' distances from an origin, and of their squares. The origin is the first cell
    /// that was added, so equal cells give exact zeros.
    pub struct Squares {
        pub count: f64,
        pub origin: f64,
        pub first: f64,
        pub second: f64,
    }
}

impl Squares {
    /// This with a cell that may not be `present`, and the cell's distance.
    #[inline(always)]
    pub fn with_distance(self, cell: f64, present: bool) -> (Self, f64) {
        let origin = if self.count == 0.0 { cell } else { self.origin };
        let distance = zero_unless(present, cell - origin);
        let count = self.count + zero_unless(present, 1.0);
        let second = fma(distance, distance, self.second);
        (Self { count, origin, first: self.first + distance, second }, distance)
    }

    /// The sums after each distance has grown by `shift`. The origin is left to the caller.
    #[inline(always)]
    pub fn shifted(self, shift: f64) -> Self {
        let first = fma(self.count, shift, self.first);
        Self { first, second: fma(shift, self.first + first, self.second), ..self }
    }

    /// This and the sums of other cells about the same origin.
    #[inline(always)]
    pub fn plus(self, other: Self) -> Self {
        Self {
            count: self.count + other.count,
            origin: self.origin,
            first: self.first + other.first,
            second: self.second + other.second,
        }
    }

    /// The mean's distance from the origin.
    #[inline(always)]
    pub fn offset(self) -> f64 {
        self.first / self.count
    }

    /// The same about the rounded mean, and how far that has moved each distance. No cells have the origin 0.
    #[inline(always)]
    pub fn centred(self) -> (Self, f64) {
        let origin = zero_unless(self.count > 0.0, self.origin + self.offset());
        let shift = zero_unless(self.count > 0.0, self.origin - origin);
        (Self { origin, ..self.shifted(shift) }, shift)
    }

    /// The count times the sum of squared distances from the mean.
    #[inline(always)]
    pub fn scatter(self) -> f64 {
        fma(self.count, self.second, -(self.first * self.first))
    }
}

impl Summary for Squares {
    type Cell = f64;
    const EMPTY: Self = Self { count: 0.0, origin: 0.0, first: 0.0, second: 0.0 };

    #[inline(always)]
    fn with_cell(self, cell: f64, _: f64) -> Self {
        self.with_distance(cell, is_present(cell)).0
    }

    #[inline(always)]
    fn with_block(self, block: Self, _: f64) -> Self {
        self.plus(block.shifted(block.origin - self.origin))
    }

    #[inline(always)]
    fn as_block(self) -> Self {
        self.centred().0
    }

    #[inline(always)]
    fn count(self) -> f64 {
        self.count
    }

    #[inline(always)]
    fn origin(self, _: f64) -> Self {
        Self { origin: self.origin, ..Self::EMPTY }
    }
}

impl Scalable for Squares {
    #[inline(always)]
    fn scaled(self, [exponent, _]: [i32; 2]) -> Self {
        Self {
            count: self.count,
            origin: times_power(self.origin, exponent),
            first: times_power(self.first, exponent),
            second: times_power(self.second, 2 * exponent),
        }
    }
}

/// A single cell gives 0 / 0, which is missing.
#[inline(never)]
fn spread(
    team: &impl Team,
    out: Out,
    x: In,
    windows: Windows,
    root: bool,
    scratch: Scratch,
) -> Outcome<Done> {
    summaries_at_any_scale(
        team,
        out,
        x,
        windows,
        [if root { 1 } else { 2 }, 0],
        #[inline(always)]
        move |sums: Squares, _| {
            let variance = sums.scatter() / (sums.count * (sums.count - 1.0));
            if root { sqrt(variance) } else { variance }
        },
        scratch,
    )
}

element! {
    /// [`Squares`], and the sums of the third and fourth powers.
    struct Powers {
        low: Squares,
        third: f64,
        fourth: f64,
    }
}

impl Powers {
    /// The binomial theorem, in Horner's form.
    #[inline(always)]
    fn shifted(self, shift: f64) -> Self {
        let Squares { count, first, second, .. } = self.low;
        let third = fma(shift, fma(shift, count, 3.0 * first), 3.0 * second);
        let fourth = fma(shift, fma(shift, fma(shift, count, 4.0 * first), 6.0 * second), 4.0 * self.third);
        Self {
            low: self.low.shifted(shift),
            third: fma(shift, third, self.third),
            fourth: fma(shift, fourth, self.fourth),
        }
    }
}

impl Summary for Powers {
    type Cell = f64;
    const EMPTY: Self = Self { low: Squares::EMPTY, third: 0.0, fourth: 0.0 };

    #[inline(always)]
    fn with_cell(self, cell: f64, _: f64) -> Self {
        let (low, distance) = self.low.with_distance(cell, is_present(cell));
        let square = distance * distance;
        Self { low, third: fma(square, distance, self.third), fourth: fma(square, square, self.fourth) }
    }

    #[inline(always)]
    fn with_block(self, block: Self, _: f64) -> Self {
        let block = block.shifted(block.low.origin - self.low.origin);
        Self {
            low: self.low.plus(block.low),
            third: self.third + block.third,
            fourth: self.fourth + block.fourth,
        }
    }

    #[inline(always)]
    fn as_block(self) -> Self {
        let (low, shift) = self.low.centred();
        Self { low, ..self.shifted(shift) }
    }

    #[inline(always)]
    fn count(self) -> f64 {
        self.low.count
    }

    #[inline(always)]
    fn origin(self, age: f64) -> Self {
        Self { low: self.low.origin(age), ..Self::EMPTY }
    }
}

impl Scalable for Powers {
    #[inline(always)]
    fn scaled(self, exponents: [i32; 2]) -> Self {
        Self {
            low: self.low.scaled(exponents),
            third: times_power(self.third, 3 * exponents[0]),
            fourth: times_power(self.fourth, 4 * exponents[0]),
        }
    }
}

/// A flat window gives 0 / 0, which is missing. Adding 0 leaves one sign of zero.
#[inline(never)]
fn shape(
    team: &impl Team,
    out: Out,
    x: In,
    windows: Windows,
    kurtosis: bool,
    scratch: Scratch,
) -> Outcome<Done> {
    summaries_at_any_scale(
        team,
        out,
        x,
        windows,
        [0, 0],
        #[inline(always)]
        move |sums: Powers, _| {
            let central = sums.shifted(-sums.low.offset());
            let m = sums.low.count;
            let second = central.low.second;
            if kurtosis {
                let square = second * second;
                let excess = fma(m * (m + 1.0), central.fourth, -3.0 * (m - 1.0) * square);
                (m - 1.0) * excess / ((m - 2.0) * (m - 3.0) * square) + 0.0
            } else {
                m * central.third * sqrt((m - 1.0) * second) / ((m - 2.0) * second * second) + 0.0
            }
        },
        scratch,
    )
}
