//! The two statistics that visit every cell of each window, newest first. **The arithmetic here decides released bits.**

use super::scaled::{LOWEST_CLASS, class_of, has_extreme_cell, is_moderate, times_power};
use super::{MISSING, Windows, cells, is_present, presence, zero_unless};
use crate::algorithms::columns::{Ages, Batch, DOWN, Lanes, Rows, Signal, with_batch_size};
use crate::arch::fma;
use crate::declare::prelude::*;
use crate::math::double::two_sum;
use crate::memory::{MatOut, element};

operations! {
    /// Cell i is the mean distance of the present cells among i - w + 1 to i from their mean. It is missing if they
    /// are fewer than `least`, and exactly 0 if they are all equal.
    #[operation("series.rolling-mean-deviation@1", family = 19, opcode = 15, Stable, "O(n w)")]
    #[invalid("w and least are not whole numbers with 1 <= least <= w")]
    #[cases(
        "[1, 3, 8, null, 8], 3, 1 => ~[0, 1, 2.6666666666666665, 2.5, 0]",
        "[0.1, 0.1, 0.1], 3, 3 => [null, null, 0]",
        "[1.5e308, 1.5e308, -1.5e308], 2, 2 => [null, 0, 1.5e308]",
    )]
    #[samples(w = Window, least = Least)]
    #[largest(1100)]
    fn rolling_mean_deviation(x: Columns[n, c](U), w: Count, least: Count) -> Columns[n, c](U) {
        requires 1 <= least && least <= w;
        scratch Size::Known(1);
        work cells(n, c) * w.min(n).div_ceil(64);
        |team, out, scratch| at_any_scale(team, out, x, Windows::new(n, c, w, least), MeanDeviation, false, scratch)
    }

    /// Cell i is the weighted mean of the present cells among i - w + 1 to i, or missing if they are fewer than
    /// `least`. The first weight goes with the oldest cell, and those of holes are left out. It never lies outside the
    /// cells, so equal ones give their value.
    #[operation("series.rolling-weighted-mean@1", family = 19, opcode = 21, Stable, "O(n w)")]
    #[invalid("a weight is not positive, or least is not a whole number from 1 to w")]
    #[derivative("keep-if(self(dx, weights, least), self(lost, weights, least) == 0)")]
    #[cases(
        "[4, 8, null, 2], [1, 3], 1 => [4, 7, 8, 2]",
        "[0.1, 0.1, 0.1], [1, 2, 3], 3 => [null, null, 0.1]",
        "[1e308, 1.5e308], [1e300, 1e300], 2 => ~[null, 1.25e308]",
        "[1], [1, 0], 1 => invalid",
    )]
    #[samples(weights = Positive, least = Least)]
    #[largest(1100)]
    fn rolling_weighted_mean(x: Columns[n, c](U), weights: Vector[w](V), least: Count) -> Columns[n, c](U) {
        requires 1 <= least && least <= w;
        scratch Size::Known(1);
        work cells(n, c) * w.min(n).div_ceil(64);
        |team, out, scratch| {
            let tests = weights.map(|weight| (weight > 0.0, is_moderate(weight)));
            let both = |a: (bool, bool), b: (bool, bool)| (a.0 & b.0, a.1 & b.1);
            let (positive, moderate) = team.fold(tests, (true, true), both, both);
            require(positive)?;
            at_any_scale(team, out, x, Windows::new(n, c, w, least), WeightedMean { weights }, !moderate, scratch)
        }
    }
}

/// The cells of a batch's windows.
#[derive(Clone, Copy)]
struct Visit<'a, const N: usize> {
    batch: Batch<N>,
    cells: Rows<In<'a>, f64>,
    windows: Windows,
}

impl<const N: usize> Visit<'_, N> {
    /// Only a lone window is scaled, since its class is its own.
    const IS_SCALED: bool = N == 1;

    #[inline(always)]
    fn ages(self) -> Ages {
        Ages::below(self.windows.width.min(self.windows.frame.rows))
    }

    /// The highest class of `number(age, cell)` over the present cells, or 0 if the window is not scaled.
    #[inline(always)]
    fn class(self, lane: &Lane, number: impl Fn(usize, f64) -> f64) -> i32 {
        if const { !Self::IS_SCALED } {
            return 0;
        }
        let mut highest = Lanes::filled(LOWEST_CLASS);
        let step = |class: i32, cell, age| {
            if is_present(cell) { class.max(class_of(number(age, cell))) } else { class }
        };
        self.batch.fold(lane, self.cells, self.ages(), &mut highest, |age| age, step);
        highest.get(0)
    }
}

trait Average: Copy + Sync {
    fn write<const N: usize>(self, lane: &Lane, visit: Visit<N>, out: &mut MatOut);
}

/// Takes the cells as they are, and then each window in the unit of its class if a cell or a weight is extreme.
#[inline(always)]
fn at_any_scale<T: Team>(
    team: &T,
    mut out: Out,
    x: In,
    windows: Windows,
    average: impl Average,
    has_extreme_weight: bool,
    mut scratch: Scratch,
) -> Outcome<Done> {
    let frame = windows.frame;
    let cells = frame.of(x, MISSING);
    let cost = windows.width.min(frame.rows) + 8;
    let signal = Signal::lowered(team, &mut scratch)?;
    let extreme = &signal;
    with_batch_size!(T, N = ACROSS else DOWN => frame.sweep::<T, N>(
        team,
        &mut out,
        None,
        cost,
        #[inline(always)]
        move |lane, batch, out| {
            average.write(lane, Visit { batch, cells, windows }, out);
            extreme.raise_if(lane, has_extreme_cell(lane, batch, cells));
        },
    ));
    if signal.was_raised(team) || has_extreme_weight {
        frame.sweep::<T, 1>(
            team,
            &mut out,
            None,
            8 * cost,
            #[inline(always)]
            move |lane, batch, out| average.write(lane, Visit { batch, cells, windows }, out),
        );
    }
    out.finite()
}

#[derive(Clone, Copy)]
struct MeanDeviation;

element! {
    /// At first the sum `high + low` of `count` cells, and then their mean and the `total` distance from it.
    struct Distances {
        count: f64,
        high: f64,
        low: f64,
        total: f64,
    }
}

impl Average for MeanDeviation {
    /// The mean has two parts, so that the distances from it are accurate however far the cells lie from zero.
    #[inline(always)]
    fn write<const N: usize>(self, lane: &Lane, visit: Visit<N>, out: &mut MatOut) {
        let Visit { batch, cells, windows } = visit;
        let class = visit.class(lane, |_, cell| cell);
        let mut states = Lanes::filled(Distances { count: 0.0, high: 0.0, low: 0.0, total: 0.0 });
        batch.fold(
            lane,
            cells,
            visit.ages(),
            &mut states,
            |_| (),
            #[inline(always)]
            |sum, cell, ()| {
                let (high, error) =
                    two_sum(sum.high, zero_unless(is_present(cell), times_power(cell, -class)));
                Distances { count: sum.count + presence(cell), high, low: sum.low + error, ..sum }
            },
        );
        batch.each(
            #[inline(always)]
            |l| {
                let sum = states.get(l);
                let high = (sum.high + sum.low) / sum.count;
                let low = (fma(-high, sum.count, sum.high) + sum.low) / sum.count;
                states.set(l, Distances { high, low, ..sum });
            },
        );
        batch.fold(
            lane,
            cells,
            visit.ages(),
            &mut states,
            |_| (),
            #[inline(always)]
            |mean, cell, ()| {
                let distance = (times_power(cell, -class) - mean.high) - mean.low;
                Distances { total: mean.total + zero_unless(is_present(cell), distance.abs()), ..mean }
            },
        );
        batch.write(
            lane,
            out,
            #[inline(always)]
            |l| {
                let Distances { count, total, .. } = states.get(l);
                windows.result(count, times_power(total / count, class))
            },
        );
    }
}

#[derive(Clone, Copy)]
struct WeightedMean<'a> {
    weights: In<'a>,
}

element! {
    struct WeightedSum {
        count: f64,
        total: f64,
        weight: f64,
        lowest: f64,
        highest: f64,
    }
}

impl Average for WeightedMean<'_> {
    #[inline(always)]
    fn write<const N: usize>(self, lane: &Lane, visit: Visit<N>, out: &mut MatOut) {
        let Visit { batch, cells, windows } = visit;
        let weight_at = |age: usize| self.weights.at(lane, windows.width - 1 - age);
        let class = visit.class(lane, |_, cell| cell);
        let weight_class = visit.class(lane, |age, _| weight_at(age));
        let nothing = WeightedSum {
            count: 0.0,
            total: 0.0,
            weight: 0.0,
            lowest: f64::INFINITY,
            highest: f64::NEG_INFINITY,
        };
        let mut states = Lanes::filled(nothing);
        batch.fold(
            lane,
            cells,
            visit.ages(),
            &mut states,
            #[inline(always)]
            |age| {
                // The weight of a hole may overflow in the window's unit, and must still give a product of 0.
                let weight = times_power(weight_at(age), -weight_class);
                zero_unless(!Visit::<N>::IS_SCALED || weight < f64::INFINITY, weight)
            },
            #[inline(always)]
            |sum, cell, weight| WeightedSum {
                count: sum.count + presence(cell),
                total: fma(weight, zero_unless(is_present(cell), times_power(cell, -class)), sum.total),
                weight: fma(weight, presence(cell), sum.weight),
                lowest: if cell < sum.lowest { cell } else { sum.lowest },
                highest: if cell > sum.highest { cell } else { sum.highest },
            },
        );
        batch.write(
            lane,
            out,
            #[inline(always)]
            |l| {
                let sum = states.get(l);
                let mean = times_power(sum.total / sum.weight, class) + 0.0;
                let mean = if mean <= sum.lowest { sum.lowest } else { mean };
                windows.result(sum.count, if mean >= sum.highest { sum.highest } else { mean })
            },
        );
    }
}
