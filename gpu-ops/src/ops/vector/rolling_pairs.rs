//! How two series move together within rolling windows.
//!
//! Each pass scales each series by a power of two, and keeps the windows that it can trust. Ordinary
//! data takes one pass, and which pass keeps a window depends on that window alone.

use core::hint::select_unpredictable;
use core::ops::Range;

use crate::algorithms::moments::Spread;
use crate::algorithms::window::{window_scratch, windows};
use crate::arch::{fma, sqrt};
use crate::declare::prelude::*;
use crate::math::bits::{exponent, power_of_two};
use crate::memory::element;

operations! {
    /// The population covariance of each window of w pairs; exactly 0 where x or y is flat.
    #[operation("sequence.rolling-covariance@1", family = 15, opcode = 10, Stable, "O(n)")]
    #[invalid("w is not a whole number from 1 to n")]
    #[derivative("self(dx, y, w) + self(x, dy, w)")]
    #[cases(
        "[1, 3, 2, 7, 7, 7], [8, 2, 4, 5, 1, 6], 3 => ~[-2, 1.6666666666666667, -1.1111111111111112, 0]",
        "[1000000000000000, 1000000000000001, 1000000000000003], [1, 2, 0], 2 => [0.25, -1]",
        "[1e300, 3e300, 2e300], [1e-300, 3e-300, 7e-300], 2 => ~[1.0000000000000002, -1]",
        "[0.1, 0.1, 0.1], [1e308, -1e308, 4], 3 => [0]",
        "[1e200, 0], [0, 1e200], 2 => invalid",
        "[1], [1], 2 => invalid",
    )]
    #[samples(w = Width)]
    fn rolling_covariance(x: Vector[n](U), y: Vector[n](V), w: Count) -> Vector[n - w + 1](U*V) {
        requires 1 <= w && w <= n;
        scratch window_scratch::<Joint>(n);
        |team, out, scratch| together(team, out, (x, y), w, Measure::Covariance, scratch)
    }

    /// The Pearson correlation of each window of w pairs, within [-1, 1]; exactly 0 where x or y is flat.
    #[operation("sequence.rolling-correlation@1", family = 15, opcode = 11, Stable, "O(n)")]
    #[invalid("w is not a whole number from 1 to n")]
    #[cases(
        "[1, 3, 2, 7, 7, 7], [8, 2, 4, 5, 1, 6], 3 => ~[-0.9819805060619657, 0.6185895741317419, -0.2773500981126146, 0]",
        "[1e308, -1e308, 0, 5e307], [5e-324, 1.5e-323, 2e-323, 0], 3 => ~[-0.6546536707079772, -0.5765566601970551]",
        "[0.1, 0.7, 0.3], [0.1, 0.7, 0.3], 3 => [1]",
        "[0, 0, 1e-300], [1, 2, 2], 2 => [0, 0]",
        "[4, 5], [6, 7], 1 => [0, 0]",
        "[1], [1], 0 => invalid",
    )]
    #[samples(w = Width)]
    fn rolling_correlation(x: Vector[n](U), y: Vector[n](V), w: Count) -> Vector[n - w + 1] {
        requires 1 <= w && w <= n;
        scratch window_scratch::<Joint>(n);
        |team, out, scratch| together(team, out, (x, y), w, Measure::Correlation, scratch)
    }
}

/// Squared deviations between these lost nothing to underflow, and their cross terms did not overflow.
const TRUSTED_SQUARES: Range<f64> = power_of_two(-900)..power_of_two(1000);

element! {
    /// The spreads of two series, and the sum of the products of their deviations.
    struct Joint {
        x: Spread,
        y: Spread,
        cross: f64,
    }
}

impl Joint {
    #[inline(always)]
    fn join(self, other: Self) -> Self {
        // Naming one count for both lets them share a division.
        let y = |joint: Self| Spread { count: joint.x.count, ..joint.y };
        let weight = self.x.count * (other.x.count / (self.x.count + other.x.count));
        Self {
            x: self.x.join(other.x),
            y: y(self).join(y(other)),
            cross: fma(self.x.gap(other.x) * weight, self.y.gap(other.y), self.cross + other.cross),
        }
    }
}

/// One scaled value. If it is so small that its distance from another could square to zero, it leaves
/// a negligible mark in the squares. So the squares are zero only in a flat window.
#[inline(always)]
fn marked(x: f64, scale: f64) -> Spread {
    let is_tiny = (x != 0.0) & ((x * scale).abs() < power_of_two(-300));
    Spread { squares: select_unpredictable(is_tiny, power_of_two(-1000), 0.0), ..Spread::of(x * scale) }
}

#[derive(Clone, Copy)]
enum Measure {
    Covariance,
    Correlation,
}

#[inline(never)]
fn together(
    team: &impl Team,
    mut out: Out,
    (x, y): (In, In),
    w: usize,
    measure: Measure,
    mut scratch: Scratch,
) -> Outcome<Done> {
    const EXPONENTS: [i32; 3] = [0, -600, 800];
    let mut mode = Fill::Checked;
    for x_exponent in EXPONENTS {
        for y_exponent in EXPONENTS {
            let (x_scale, y_scale) = (power_of_two(x_exponent), power_of_two(y_exponent));
            let count = w as f64;
            let half_unscale = power_of_two(-(x_exponent + y_exponent) / 2);
            let pairs = (x, y).map(
                #[inline(always)]
                move |(x, y)| Joint { x: marked(x, x_scale), y: marked(y, y_scale), cross: -0.0 },
            );
            let kept = windows(
                team,
                &mut out,
                mode,
                (pairs, w),
                #[inline(always)]
                |a, b| a.join(b),
                #[inline(always)]
                move |window| finish(window, measure, count, half_unscale),
                scratch.lend(),
            )?;
            if kept {
                return out.finite();
            }
            mode = Fill::Mend;
        }
    }
    Err(Reason::NotFinite.into())
}

/// A window's result, or NaN to ask for other scales. Without branches, the CPU finishes several
/// windows in one instruction.
#[inline(always)]
fn finish(window: Joint, measure: Measure, count: f64, half_unscale: f64) -> f64 {
    let (xx, yy) = (window.x.squares, window.y.squares);
    let trusted = TRUSTED_SQUARES.contains(&xx) & TRUSTED_SQUARES.contains(&yy);
    // One root of the product makes a series' correlation with itself exactly 1. These keep it in range.
    let (a, b) = (power_of_two(-(exponent(xx) >> 1)), power_of_two(-(exponent(yy) >> 1)));
    let wants_correlation = matches!(measure, Measure::Correlation);
    let quotient = select_unpredictable(wants_correlation, window.cross * a * b, window.cross)
        / select_unpredictable(wants_correlation, sqrt((xx * a * a) * (yy * b * b)), count);
    let correlation = select_unpredictable(quotient.abs() > 1.0, 1.0_f64.copysign(quotient), quotient);
    let value = select_unpredictable(wants_correlation, correlation, quotient * half_unscale * half_unscale);
    select_unpredictable((xx == 0.0) | (yy == 0.0), 0.0, select_unpredictable(trusted, value, f64::NAN))
}
