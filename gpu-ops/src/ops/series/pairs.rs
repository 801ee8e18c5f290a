//! Covariance, correlation and least-squares lines of windows. **The arithmetic here decides released bits.**

use super::anchored::{self, DIRECT, Summary, summaries_at_any_scale};
use super::moments::Squares;
use super::scaled::{Scalable, Scaled, times_power};
use super::{Windows, is_present, zero_unless};
use crate::arch::{fma, round_ties_even, sqrt};
use crate::declare::prelude::*;
use crate::memory::element;

operations! {
    /// Cell i is the covariance, with m - 1, over the m places among i - w + 1 to i where both are present. It is
    /// missing if m is 1 or below `least`, and exactly 0 if x or y is the same at all of them.
    #[operation("series.rolling-sample-covariance@1", family = 19, opcode = 16, Stable, "O(n log w)")]
    #[invalid("w and least are not whole numbers with 1 <= least <= w")]
    #[derivative(
        "keep-if(self(dx, y, w, least) + self(x, dy, w, least), series.rolling-sum(lost, w, 1) == 0)"
    )]
    #[cases(
        "[1, 2, 3, null, 5], [2, 4, 9, 1, 9], 3, 1 => [null, 1, 3.5, 2.5, 0]",
        "[1e300, -1e300], [1e-300, -1e-300], 2, 2 => ~[null, 2]",
    )]
    #[samples(w = Window, least = Least)]
    fn rolling_sample_covariance(
        x: Columns[n, c](U), y: Columns[n, c](V), w: Count, least: Count,
    ) -> Columns[n, c](U*V) {
        requires 1 <= least && least <= w;
        scratch anchored::scratch::<Scaled<Products>>(n, c), if w <= DIRECT => 1;
        |team, out, scratch| association(team, out, x, y, Windows::new(n, c, w, least), false, scratch)
    }

    /// Cell i is Pearson's correlation over the m places among i - w + 1 to i where both are present. It is missing
    /// if m is below `least`, or x or y is the same at all of them. It is never beyond 1, and exactly 1 or -1 if m is 2.
    #[operation("series.rolling-correlation@1", family = 19, opcode = 17, Stable, "O(n log w)")]
    #[invalid("w and least are not whole numbers with 1 <= least <= w")]
    #[cases(
        "[1, 2, 3, null, 5], [1, 3, 2, 1, 2], 3, 1 => [null, 1, 0.5, -1, null]",
        "[1e300, 2e300, 3e300], [1e-300, 3e-300, 2e-300], 3, 3 => ~[null, null, 0.5]",
    )]
    #[samples(w = Window, least = Least)]
    fn rolling_correlation(x: Columns[n, c](U), y: Columns[n, c](V), w: Count, least: Count) -> Columns[n, c] {
        requires 1 <= least && least <= w;
        scratch anchored::scratch::<Scaled<Products>>(n, c), if w <= DIRECT => 1;
        |team, out, scratch| association(team, out, x, y, Windows::new(n, c, w, least), true, scratch)
    }

    /// Cell i is the slope of the least-squares line through the m present cells among i - w + 1 to i, at their true
    /// places. It is missing if m is 1 or below `least`, and exactly 0 if they are all equal.
    #[operation("series.rolling-slope@1", family = 19, opcode = 18, Stable, "O(n log w)")]
    #[invalid("w and least are not whole numbers with 1 <= least <= w")]
    #[cases("[1, 3, 2, null, 2], 3, 1 => [null, 2, 0.5, -1, 0]", "[1, null, null, 7], 90, 2 => [null, null, null, 2]")]
    #[samples(w = Window, least = Least)]
    fn rolling_slope(x: Columns[n, c](U), w: Count, least: Count) -> Columns[n, c](U) {
        requires 1 <= least && least <= w;
        scratch anchored::scratch::<Scaled<Trend>>(n, c), if w <= DIRECT => 1;
        |team, out, scratch| line(team, out, x, Windows::new(n, c, w, least), OfLine::Slope, scratch)
    }

    /// Cell i is the share of variance that the line of `series.rolling-slope@1` explains. It is missing if the
    /// present cells are fewer than `least`, or all equal.
    #[operation("series.rolling-r-squared@1", family = 19, opcode = 19, Stable, "O(n log w)")]
    #[invalid("w and least are not whole numbers with 1 <= least <= w")]
    #[cases("[1, 3, 2, null, 2], 3, 1 => [null, 1, 0.25, 1, null]")]
    #[samples(w = Window, least = Least)]
    fn rolling_r_squared(x: Columns[n, c](U), w: Count, least: Count) -> Columns[n, c] {
        requires 1 <= least && least <= w;
        scratch anchored::scratch::<Scaled<Trend>>(n, c), if w <= DIRECT => 1;
        |team, out, scratch| line(team, out, x, Windows::new(n, c, w, least), OfLine::RSquared, scratch)
    }

    /// Cell i minus the line of `series.rolling-slope@1` there. It is missing if that cell is or there is no slope,
    /// and exactly 0 if the present cells are two or all equal.
    #[operation("series.rolling-residual@1", family = 19, opcode = 20, Stable, "O(n log w)")]
    #[invalid("w and least are not whole numbers with 1 <= least <= w")]
    #[cases("[1, 3, 2, null, 2], 3, 1 => ~[null, 0, -0.5, null, 0]")]
    #[samples(w = Window, least = Least)]
    fn rolling_residual(x: Columns[n, c](U), w: Count, least: Count) -> Columns[n, c](U) {
        requires 1 <= least && least <= w;
        scratch anchored::scratch::<Scaled<Trend>>(n, c), if w <= DIRECT => 1;
        |team, out, scratch| line(team, out, x, Windows::new(n, c, w, least), OfLine::Residual, scratch)
    }
}

element! {
    /// The [`Squares`] of two series over the same places, and the sum of the products of their distances.
    struct Products {
        x: Squares,
        y_origin: f64,
        y_first: f64,
        y_second: f64,
        mixed: f64,
    }
}

impl Products {
    #[inline(always)]
    fn new(x: Squares, y: Squares, mixed: f64) -> Self {
        Self { x, y_origin: y.origin, y_first: y.first, y_second: y.second, mixed }
    }

    #[inline(always)]
    fn y(self) -> Squares {
        Squares { count: self.x.count, origin: self.y_origin, first: self.y_first, second: self.y_second }
    }

    /// The sum of products after the distances have grown by these shifts.
    #[inline(always)]
    fn shifted_mixed(self, x_shift: f64, y_shift: f64) -> f64 {
        fma(x_shift, self.y().shifted(y_shift).first, fma(y_shift, self.x.first, self.mixed))
    }

    /// The count times the sum of products of distances from the means. Adding 0 leaves one sign of zero.
    #[inline(always)]
    fn co_scatter(self) -> f64 {
        fma(self.x.count, self.mixed, -(self.x.first * self.y_first)) + 0.0
    }

    /// NaN if either series is flat.
    #[inline(always)]
    fn correlation(self) -> f64 {
        let quotient = self.co_scatter() / sqrt(self.x.scatter() * self.y().scatter());
        let is_perfect = quotient.abs() > zero_unless(self.x.count != 2.0, 1.0);
        if is_perfect { 1.0_f64.copysign(quotient) } else { quotient }
    }
}

impl Summary for Products {
    type Cell = (f64, f64);
    const EMPTY: Self = Self { x: Squares::EMPTY, y_origin: 0.0, y_first: 0.0, y_second: 0.0, mixed: 0.0 };

    #[inline(always)]
    fn with_cell(self, (x, y): (f64, f64), _: f64) -> Self {
        let present = is_present(x) & is_present(y);
        let (x, x_distance) = self.x.with_distance(x, present);
        let (y, y_distance) = self.y().with_distance(y, present);
        Self::new(x, y, fma(x_distance, y_distance, self.mixed))
    }

    #[inline(always)]
    fn with_block(self, block: Self, age: f64) -> Self {
        let mixed = block.shifted_mixed(block.x.origin - self.x.origin, block.y_origin - self.y_origin);
        Self::new(self.x.with_block(block.x, age), self.y().with_block(block.y(), age), self.mixed + mixed)
    }

    #[inline(always)]
    fn as_block(self) -> Self {
        let (x, x_shift) = self.x.centred();
        let (y, y_shift) = self.y().centred();
        Self::new(x, y, self.shifted_mixed(x_shift, y_shift))
    }

    #[inline(always)]
    fn count(self) -> f64 {
        self.x.count
    }

    #[inline(always)]
    fn origin(self, age: f64) -> Self {
        Self::new(self.x.origin(age), self.y().origin(age), 0.0)
    }
}

impl Scalable for Products {
    #[inline(always)]
    fn scaled(self, [x, y]: [i32; 2]) -> Self {
        Self::new(self.x.scaled([x, 0]), self.y().scaled([y, 0]), times_power(self.mixed, x + y))
    }
}

#[inline(never)]
fn association(
    team: &impl Team,
    out: Out,
    x: In,
    y: In,
    windows: Windows,
    correlation: bool,
    scratch: Scratch,
) -> Outcome<Done> {
    summaries_at_any_scale(
        team,
        out,
        (x, y),
        windows,
        [i32::from(!correlation); 2],
        #[inline(always)]
        move |sums: Products, _| {
            let m = sums.x.count;
            if correlation { sums.correlation() } else { sums.co_scatter() / (m * (m - 1.0)) }
        },
        scratch,
    )
}

element! {
    /// The [`Products`] of cells and their places, which count from 0 at the newest cell and so are minus their ages.
    struct Trend {
        sums: Products,
    }
}

impl Trend {
    /// Its sums as a window sees them in which its newest cell has that age.
    #[inline(always)]
    fn aged(self, age: f64) -> Products {
        Products { y_origin: self.sums.y_origin - age, ..self.sums }
    }
}

impl Summary for Trend {
    type Cell = f64;
    const EMPTY: Self = Self { sums: Products::EMPTY };

    #[inline(always)]
    fn with_cell(self, cell: f64, age: f64) -> Self {
        Self { sums: self.sums.with_cell((cell, -age), age) }
    }

    #[inline(always)]
    fn with_block(self, block: Self, age: f64) -> Self {
        Self { sums: self.sums.with_block(block.aged(age), age) }
    }

    /// The origin of the places stays whole, so that adding an age to it is exact.
    #[inline(always)]
    fn as_block(self) -> Self {
        let Self { sums } = self;
        let (x, x_shift) = sums.x.centred();
        let shift = zero_unless(x.count > 0.0, -round_ties_even(sums.y().offset()));
        let places =
            Squares { origin: zero_unless(x.count > 0.0, sums.y_origin - shift), ..sums.y().shifted(shift) };
        Self { sums: Products::new(x, places, sums.shifted_mixed(x_shift, shift)) }
    }

    #[inline(always)]
    fn count(self) -> f64 {
        self.sums.count()
    }

    #[inline(always)]
    fn origin(self, age: f64) -> Self {
        Self { sums: self.aged(age).origin(age) }
    }
}

impl Scalable for Trend {
    #[inline(always)]
    fn scaled(self, [exponent, _]: [i32; 2]) -> Self {
        Self { sums: self.sums.scaled([exponent, 0]) }
    }
}

#[derive(Clone, Copy, PartialEq)]
enum OfLine {
    Slope,
    RSquared,
    Residual,
}

#[inline(never)]
fn line(
    team: &impl Team,
    out: Out,
    x: In,
    windows: Windows,
    wanted: OfLine,
    scratch: Scratch,
) -> Outcome<Done> {
    summaries_at_any_scale(
        team,
        out,
        x,
        windows,
        [i32::from(wanted != OfLine::RSquared), 0],
        #[inline(always)]
        move |Trend { sums }, newest| {
            if wanted == OfLine::RSquared {
                let correlation = sums.correlation();
                return correlation * correlation;
            }
            let slope = sums.co_scatter() / sums.y().scatter();
            if wanted == OfLine::Slope {
                return slope;
            }
            // Both distances from the means are taken m times, which saves two divisions.
            let m = sums.x.count;
            let height = fma(m, newest - sums.x.origin, -sums.x.first);
            let residual = fma(slope, fma(m, sums.y_origin, sums.y_first), height) / m;
            residual * zero_unless(m != 2.0, 1.0) + 0.0
        },
        scratch,
    )
}
