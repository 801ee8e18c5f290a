//! Counts, sums and means of windows.

use super::aligned::{self, Total, WITHOUT_PYRAMID, totals};
use super::{MISSING, Windows, is_present, missing_unless, presence, zero_unless};
use crate::algorithms::columns::Signal;
use crate::algorithms::long_sum::{LongSum, Term};
use crate::arch::fma;
use crate::declare::prelude::*;
use crate::math::bits::power_of_two;
use crate::math::double::two_sum;
use crate::memory::{MatOut, element};

operations! {
    /// Cell i is the number of present cells among i - w + 1 to i. It is never missing.
    #[operation("series.rolling-count@1", family = 19, opcode = 0, Exact, "O(n log w)")]
    #[invalid("w is not a whole number from 1 up")]
    #[derivative("0")]
    #[cases("[1, null, 3, 4, null, null], 2 => [1, 1, 1, 2, 1, 0]", "[5, 6], 9 => [1, 2]", "[1], 0 => invalid")]
    #[samples(w = Window)]
    fn rolling_count(x: Columns[n, c](U), w: Count) -> Columns[n, c] {
        requires 1 <= w;
        scratch aligned::scratch::<Present>(n, c), if w <= WITHOUT_PYRAMID => 0;
        |team, mut out, scratch| {
            count(team, &mut out, x, Windows::new(n, c, w, 0), scratch)?;
            out.finite()
        }
    }

    /// Cell i is the sum of the present cells among i - w + 1 to i, or missing if they are fewer than `least`.
    /// An exact zero is +0.
    #[operation("series.rolling-sum@1", family = 19, opcode = 1, Rounded, "O(n log w)")]
    #[invalid("w and least are not whole numbers with 1 <= least <= w")]
    #[derivative("keep-if(self(dx, w, least), series.rolling-sum(lost, w, 1) == 0)")]
    #[cases(
        "[1, 2, null, 4, 5], 3, 2 => [null, 3, 3, 6, 9]",
        "[1e300, 1, -1e300, 1e-300], 3, 3 => [null, null, 1, -1e300]",
        "[1e308, 1e308, -1e308], 3, 1 => [1e308, null, 1e308]",
        "[1], 2, 3 => invalid",
    )]
    #[samples(w = Window, least = Least)]
    fn rolling_sum(x: Columns[n, c](U), w: Count, least: Count) -> Columns[n, c](U) {
        requires 1 <= least && least <= w;
        scratch aligned::scratch::<Sum>(n, c), if w <= WITHOUT_PYRAMID => 1;
        |team, out, scratch| sum(team, out, x, Windows::new(n, c, w, least), false, scratch)
    }

    /// Cell i is the mean of the present cells among i - w + 1 to i, or missing if they are fewer than `least`.
    #[operation("series.rolling-mean@1", family = 19, opcode = 2, Rounded, "O(n log w)")]
    #[invalid("w and least are not whole numbers with 1 <= least <= w")]
    #[derivative("keep-if(self(dx, w, least), series.rolling-sum(lost, w, 1) == 0)")]
    #[cases(
        "[1, 2, null, 4, 5], 3, 2 => [null, 1.5, 1.5, 3, 4.5]",
        "[0.1, 0.1, 0.1], 3, 1 => [0.1, 0.1, 0.1]",
        "[1e308, 1e308], 2, 2 => [null, 1e308]",
        "[1], 2, 0 => invalid",
    )]
    #[samples(w = Window, least = Least)]
    fn rolling_mean(x: Columns[n, c](U), w: Count, least: Count) -> Columns[n, c](U) {
        requires 1 <= least && least <= w;
        scratch aligned::scratch::<Sum>(n, c), if w <= WITHOUT_PYRAMID => 1;
        |team, out, scratch| sum(team, out, x, Windows::new(n, c, w, least), true, scratch)
    }
}

element! {
    pub struct Present {
        count: f64,
    }
}

impl Total for Present {
    const EMPTY: Self = Self { count: 0.0 };

    #[inline(always)]
    fn with_cell(self, cell: f64, _: f64) -> Self {
        Self { count: self.count + presence(cell) }
    }

    #[inline(always)]
    fn merged(self, other: Self) -> Self {
        Self { count: self.count + other.count }
    }
}

/// Writes the number of present cells in each window.
#[inline(never)]
pub fn count(team: &impl Team, out: &mut Out, x: In, windows: Windows, scratch: Scratch) -> Outcome<()> {
    totals(team, out, x, windows, |present: Present, _| present.count, None, scratch)
}

element! {
    /// The exact sum is within twice `slack` of `high + low`. For most data the slack is 0, which settles
    /// the ties that sums of a few doubles so often are.
    struct Sum {
        high: f64,
        low: f64,
        /// The magnitudes of what the additions to `low` have lost, added with rounding.
        slack: f64,
        count: f64,
    }
}

/// The result of a window whose estimate cannot decide the rounding.
const UNDECIDED: f64 = f64::INFINITY;

impl Sum {
    #[inline(always)]
    fn plus_low(self, term: f64) -> Self {
        let (low, lost) = two_sum(self.low, term);
        Self { low, slack: self.slack + lost.abs(), ..self }
    }

    #[inline(always)]
    fn plus(self, term: f64) -> Self {
        let (high, error) = two_sum(self.high, term);
        Self { high, ..self }.plus_low(error)
    }

    /// `high + low` rounded, if neither the slack nor one rounding of an inexact `low` could change that.
    /// An overflow on the way has left a NaN, which fails the comparison.
    #[inline(always)]
    fn rounded(self) -> f64 {
        let error = zero_unless(self.slack != 0.0, 2.0 * self.slack + self.low.abs() * power_of_two(-50));
        let below = self.high + (self.low - error);
        let decided = (below == self.high + (self.low + error)) & (below.abs() < f64::INFINITY);
        if decided { below } else { UNDECIDED }
    }

    /// The mean is q + t / m, where q is a rounded quotient and t the remainder. Rounding t / m is harmless if t
    /// is exact: a point b at which the result changes is a few half units of q, so b and m b are doubles,
    /// and the rounded quotient is below, at or above b just as t is to m b.
    #[inline(always)]
    fn mean(self) -> f64 {
        let (high, low) = two_sum(self.high, self.low);
        let quotient = high / self.count;
        let rest = Self { high: quotient, low, ..self }.plus_low(fma(-quotient, self.count, high));
        let mean = Self { low: rest.low / self.count, ..rest }.rounded();
        // The argument fails where b is subnormal.
        if (high.abs() >= power_of_two(-900)) | ((high == 0.0) & (self.slack == 0.0)) {
            mean
        } else {
            UNDECIDED
        }
    }
}

impl Total for Sum {
    const EMPTY: Self = Self { high: 0.0, low: 0.0, slack: 0.0, count: 0.0 };

    #[inline(always)]
    fn with_cell(self, cell: f64, _: f64) -> Self {
        Self { count: self.count + presence(cell), ..self }.plus(zero_unless(is_present(cell), cell))
    }

    #[inline(always)]
    fn merged(self, other: Self) -> Self {
        let both = Self { count: self.count + other.count, slack: self.slack + other.slack, ..self };
        both.plus(other.high).plus_low(other.low)
    }
}

#[inline(never)]
fn sum(
    team: &impl Team,
    mut out: Out,
    x: In,
    windows: Windows,
    is_mean: bool,
    mut scratch: Scratch,
) -> Outcome<Done> {
    let undecided = Signal::lowered(team, &mut scratch)?;
    totals(
        team,
        &mut out,
        x,
        windows,
        #[inline(always)]
        move |sum: Sum, _| {
            missing_unless(sum.count >= windows.least, if is_mean { sum.mean() } else { sum.rounded() })
        },
        Some(&undecided),
        scratch,
    )?;
    if undecided.was_raised(team) {
        // A run is as long as a window, so that filling its first window adds no more than a constant factor.
        windows.frame.each_run::<1>(team, &mut out, windows.width.max(64), 1, 16, move |lane, start, out| {
            decide_exactly(lane, out, x.skip(start.column), start.row, windows, is_mean);
        });
    }
    out.finite()
}

/// Replaces each undecided result in a run of one column, by sliding an exact sum from one to the next.
#[inline(never)]
fn decide_exactly(
    lane: &Lane,
    mut out: MatOut,
    column: In,
    first_row: usize,
    windows: Windows,
    is_mean: bool,
) {
    let mut total = LongSum::ZERO;
    let mut count = 0_i32;
    let mut held = 0..0;
    for k in 0..out.rows() {
        if out.at(lane, k, 0) != UNDECIDED {
            continue;
        }
        let wanted = (first_row + k + 1).saturating_sub(windows.width)..first_row + k + 1;
        let leaving = held.start..held.end.min(wanted.start);
        let entering = held.end.max(wanted.start)..wanted.end;
        for (rows, sign) in [(leaving, -1), (entering, 1)] {
            for row in rows {
                let cell = column.at(lane, row * windows.frame.pitch);
                if is_present(cell) {
                    total.add_term(Term::number(cell * f64::from(sign)));
                    count += sign;
                }
            }
        }
        held = wanted;
        let result = LongSum(total.0).round(if is_mean { count as u32 } else { 1 });
        out.set(lane, k, 0, if result.abs() < f64::INFINITY { result } else { MISSING });
    }
}
