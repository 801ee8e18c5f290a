//! Rolling windows. Output i belongs to x_i ... x_(i+w-1), and nothing else leaves a trace in it.

use core::hint::select_unpredictable;

use super::construction::copy;
use crate::algorithms::moments::Spread;
use crate::algorithms::order::{Quantile, from_key, key};
use crate::algorithms::running_sum::SUM_PASSES;
use crate::algorithms::sliding_order::{sliding_quantile, sliding_quantile_scratch};
use crate::algorithms::window::{window_scratch, windows};
use crate::arch::sqrt;
use crate::declare::prelude::*;
use crate::math::bits::power_of_two;
use crate::team::GROUP;

operations! {
    /// The mean of each window of w elements; in range even where the sum is not.
    #[operation("sequence.rolling-mean@1", family = 7, opcode = 4, Stable, "O(n)")]
    #[invalid("w is not a whole number from 1 to n")]
    #[derivative("self(dx, w)")]
    #[cases(
        "[1, 3, 5, 11], 2 => [2, 4, 8]",
        "[1e300, 1, 3, 0, 0], 2 => [5e299, 2, 1.5, 0]",
        "[1e308, 1e308], 2 => [1e308]",
        "[1, 2], 3 => invalid",
    )]
    #[samples(w = Width)]
    fn rolling_mean(x: Vector[n](U), w: Count) -> Vector[n - w + 1](U) {
        requires 1 <= w && w <= n;
        scratch window_scratch::<f64>(n);
        |team, out, scratch| sum(team, out, Fill::Checked, (x, w), w as f64, scratch)
    }

    /// The mean of each window of w elements; in range even where the sum is not, and exactly their
    /// value where they are equal.
    #[operation("sequence.rolling-mean@2", family = 7, opcode = 1004, Stable, "O(n)")]
    #[invalid("w is not a whole number from 1 to n")]
    #[derivative("self(dx, w)")]
    #[cases(
        "[1, 3, 5, 11], 2 => [2, 4, 8]",
        "[0.1, 0.1, 0.1, 0.1, 2.8], 3 => [0.1, 0.1, 1]",
        "[1e300, 1, 3, 0, 0], 2 => [5e299, 2, 1.5, 0]",
        "[1e308, 1e308, 1e308], 3 => [1e308]",
        "[1, 2], 3 => invalid",
    )]
    #[samples(w = Width)]
    fn rolling_mean_2(x: Vector[n](U), w: Count) -> Vector[n - w + 1](U) {
        requires 1 <= w && w <= n;
        scratch window_scratch::<f64>(n);
        |team, out, scratch| mean(team, out, x, w, scratch)
    }

    /// The population standard deviation of each window of w elements; exactly 0 where they are equal.
    #[operation("sequence.rolling-standard-deviation@1", family = 7, opcode = 8, Stable, "O(n)")]
    #[invalid("w is not a whole number from 1 to n")]
    #[derivative("divide-or(sequence.rolling-covariance(x, dx, w), result, 0, 0)")]
    #[cases(
        "[2, 4, 4, 4, 5, 5, 7, 9], 8 => ~[2]",
        "[1e200, 0.1, 0.1, 0.1], 2 => ~[5e199, 0, 0]",
        "[1e-200, 3e-200, 1, 3], 2 => ~[1e-200, 0.5, 1]",
    )]
    #[samples(w = Width)]
    fn rolling_standard_deviation(x: Vector[n](U), w: Count) -> Vector[n - w + 1](U) {
        requires 1 <= w && w <= n;
        scratch window_scratch::<Spread>(n);
        |team, out, scratch| spread(team, out, x, w, Measure::Deviation, scratch)
    }

    /// The p-quantile of each window of w elements, interpolated between its exact order statistics
    /// at position p (w - 1).
    #[operation("sequence.rolling-quantile@1", family = 7, opcode = 7, Stable, "O(n log w)")]
    #[invalid("w is not a whole number from 1 to n, or p is outside [0, 1]")]
    #[cases(
        "[5, 1, 3, 9, 7], 3, 0.25 => [2, 2, 5]",
        "[0, -0.0, 2], 2, 0 => [-0.0, -0.0]",
        "[-1e308, 1e308], 2, 0.5 => [0]",
        "[1], 1, 1.5 => invalid",
    )]
    #[samples(w = Width, p = Between(0.0, 1.0))]
    fn rolling_quantile(x: Vector[n](U), w: Count, p: Scalar) -> Vector[n - w + 1](U) {
        requires 1 <= w && w <= n;
        scratch sliding_quantile_scratch(n);
        |team, out, scratch| quantile(team, out, x, w, p, scratch)
    }

    /// The middle element of each window of w elements in sorted order, or the mean of the middle two.
    #[operation("sequence.rolling-median@1", family = 7, opcode = 5, Stable, "O(n log w)")]
    #[invalid("w is not a whole number from 1 to n")]
    #[cases(
        "[5, 1, 3, 9, 7], 3 => [3, 3, 7]",
        "[5, 1, 3, 9], 2 => [3, 2, 6]",
        "[-0.0], 1 => [-0.0]",
        "[1], 0 => invalid",
    )]
    #[samples(w = Width)]
    fn rolling_median(x: Vector[n](U), w: Count) -> Vector[n - w + 1](U) {
        requires 1 <= w && w <= n;
        scratch sliding_quantile_scratch(n);
        |team, out, scratch| quantile(team, out, x, w, 0.5, scratch)
    }

    /// The least element of each window of w elements, where -0 is below +0.
    #[operation("sequence.rolling-minimum@1", family = 7, opcode = 6, Exact, "O(n)")]
    #[invalid("w is not a whole number from 1 to n")]
    #[cases("[5, 1, 3, 9, 7], 2 => [1, 1, 3, 7]", "[0, -0.0, 0], 2 => [-0.0, -0.0]", "[1], 2 => invalid")]
    #[samples(w = Width)]
    fn rolling_minimum(x: Vector[n](U), w: Count) -> Vector[n - w + 1](U) {
        requires 1 <= w && w <= n;
        scratch window_scratch::<f64>(n);
        |team, out, scratch| extreme(team, out, x, w, false, scratch)
    }

    /// The greatest element of each window of w elements, where +0 is above -0.
    #[operation("sequence.rolling-maximum@1", family = 7, opcode = 3, Exact, "O(n)")]
    #[invalid("w is not a whole number from 1 to n")]
    #[cases("[5, 1, 3, 9, 7], 2 => [5, 3, 9, 9]", "[-0.0, 0, -0.0], 2 => [0, 0]", "[1], 2 => invalid")]
    #[samples(w = Width)]
    fn rolling_maximum(x: Vector[n](U), w: Count) -> Vector[n - w + 1](U) {
        requires 1 <= w && w <= n;
        scratch window_scratch::<f64>(n);
        |team, out, scratch| extreme(team, out, x, w, true, scratch)
    }

    /// The sum of each window of w elements.
    #[operation("sequence.rolling-sum@1", family = 7, opcode = 9, Stable, "O(n)")]
    #[invalid("w is not a whole number from 1 to n")]
    #[derivative("self(dx, w)")]
    #[cases(
        "[1, 3, 5, 11], 2 => [4, 8, 16]",
        "[1e300, 1, 3, 0, 0], 2 => [1e300, 4, 3, 0]",
        "[1e308, 1e308, -1e308], 3 => [1e308]",
        "[1e308, 1e308], 2 => invalid",
    )]
    #[samples(w = Width)]
    fn rolling_sum(x: Vector[n](U), w: Count) -> Vector[n - w + 1](U) {
        requires 1 <= w && w <= n;
        scratch window_scratch::<f64>(n);
        |team, out, scratch| sum(team, out, Fill::Checked, (x, w), 1.0, scratch)
    }

    /// The population variance of each window of w elements; exactly 0 where they are equal.
    #[operation("sequence.rolling-variance@1", family = 7, opcode = 10, Stable, "O(n)")]
    #[invalid("w is not a whole number from 1 to n")]
    #[derivative("2 * sequence.rolling-covariance(x, dx, w)")]
    #[cases(
        "[1, 3, 9, 9], 2 => [1, 9, 0]",
        "[1e15, 1000000000000001, 1000000000000003], 2 => [0.25, 1]",
        "[1e200, 0], 2 => invalid",
    )]
    #[samples(w = Width)]
    fn rolling_variance(x: Vector[n](U), w: Count) -> Vector[n - w + 1](U^2) {
        requires 1 <= w && w <= n;
        scratch window_scratch::<Spread>(n);
        |team, out, scratch| spread(team, out, x, w, Measure::Variance, scratch)
    }
}

/// Flat windows take their value, and sums fill in the others.
fn mean(team: &impl Team, mut out: Out, x: In, w: usize, mut scratch: Scratch) -> Outcome<Done> {
    // The mean of one or two equal values is exact as it is.
    if w <= 2 || !may_have_flat_window(team, x, w) {
        return sum(team, out, Fill::Checked, (x, w), w as f64, scratch);
    }
    let common = |a: f64, b: f64| if a.to_bits() == b.to_bits() { a } else { f64::NAN };
    if windows(team, &mut out, Fill::Checked, (x, w), common, |value| value, scratch.lend())? {
        return out.finite();
    }
    sum(team, out, Fill::Mend, (x, w), w as f64, scratch)
}

/// A quick test that is true if a window is flat, and seldom otherwise. Each window holds a whole probe
/// of up to eight neighbours, so one of the probes must be flat too.
fn may_have_flat_window(team: &impl Team, x: In, w: usize) -> bool {
    let len = (w / 2 + 1).min(GROUP);
    let spacing = (w + 1 - len).max(1);
    let probes = from_fn(
        (x.len() - len) / spacing + 1,
        #[inline(always)]
        move |lane, k| {
            let probe = x.skip(k * spacing);
            (1..len).all(|j| probe.at(lane, j) == probe.at(lane, 0))
        },
    );
    !team.all(probes.costing(4), |is_flat| !is_flat)
}

/// The sum of each window, over `divisor`, for the elements that `wanted` selects.
#[inline(never)]
fn sum(
    team: &impl Team,
    mut out: Out,
    wanted: Fill,
    (x, w): (In, usize),
    divisor: f64,
    mut scratch: Scratch,
) -> Outcome<Done> {
    for (mode, down, up) in SUM_PASSES {
        // Rounding may carry a mean of the largest numbers past them.
        let limit = if mode == Fill::Mend && divisor > 1.0 { f64::MAX } else { f64::INFINITY };
        let mean = move |sum: f64| match sum / divisor * up {
            mean if mean.abs() > limit => limit.copysign(mean),
            mean => mean,
        };
        let mode = if wanted == Fill::Mend { wanted } else { mode };
        if windows(team, &mut out, mode, (x.map(move |x| x * down), w), |a, b| a + b, mean, scratch.lend())? {
            return out.finite();
        }
    }
    Err(Reason::NotFinite.into())
}

#[derive(Clone, Copy)]
enum Measure {
    Variance,
    Deviation,
}

#[inline(never)]
fn spread(
    team: &impl Team,
    mut out: Out,
    x: In,
    w: usize,
    measure: Measure,
    mut scratch: Scratch,
) -> Outcome<Done> {
    // Each pass scales the data by a power of two, and keeps the windows whose squares are far from
    // both ends of the range. Tiny squares around a large anchor mean that the window is flat.
    const PASSES: [(Fill, i32, f64); 3] =
        [(Fill::Checked, 0, power_of_two(-900)), (Fill::Mend, 600, 0.0), (Fill::Mend, -600, 0.0)];
    let share = 1.0 / w as f64;
    for (mode, exponent, least_squares) in PASSES {
        let (scale, unscale) = (power_of_two(exponent), power_of_two(-exponent));
        let kept = windows(
            team,
            &mut out,
            mode,
            (x.map(move |x| Spread::of(x * scale)), w),
            #[inline(always)]
            |a, b| a.join(b),
            #[inline(always)]
            move |window| {
                let trusted = (window.squares >= least_squares) | (window.anchor.abs() > power_of_two(-300));
                let variance = window.squares.abs() * share;
                // Without branches, the CPU finishes several windows in one instruction.
                let wants_root = matches!(measure, Measure::Deviation);
                let scaled = select_unpredictable(wants_root, sqrt(variance), variance * unscale);
                select_unpredictable(trusted, scaled * unscale, f64::NAN)
            },
            scratch.lend(),
        )?;
        if kept {
            return out.finite();
        }
    }
    Err(Reason::NotFinite.into())
}

#[inline(never)]
fn quantile(team: &impl Team, mut out: Out, x: In, w: usize, p: f64, scratch: Scratch) -> Outcome<Done> {
    require((0.0..=1.0).contains(&p))?;
    if w == 1 {
        return copy(team, out, x);
    }
    if p == 0.0 || p == 1.0 {
        return extreme(team, out, x, w, p == 1.0, scratch);
    }
    let quantile = Quantile::new(w, p);
    sliding_quantile(team, &mut out, (x, w), move |_, _| quantile, scratch)?;
    out.finite()
}

/// The least or `greatest` element of each window.
#[inline(never)]
fn extreme(
    team: &impl Team,
    mut out: Out,
    x: In,
    w: usize,
    greatest: bool,
    scratch: Scratch,
) -> Outcome<Done> {
    let flip = if greatest { u64::MAX } else { 0 };
    let keys = x.map(move |x| key(x) ^ flip);
    let element = move |least| from_key(least ^ flip);
    windows(team, &mut out, Fill::Unchecked, (keys, w), u64::min, element, scratch)?;
    out.finite()
}
