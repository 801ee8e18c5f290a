//! How far a path strays: running sums, and falls from a peak.

use super::summary::{summarise, summary_scratch};
use crate::algorithms::moments::largest_magnitude;
use crate::declare::prelude::*;
use crate::memory::element;

operations! {
    /// Element k is the sum of x_i - reference up to i = k. The differences are taken first.
    #[operation("path.cumulative-deviation@1", family = 7, opcode = 13, Stable, "O(n)")]
    #[cases("[3, 1, 5], 2 => [1, 0, 3]", "[], 1 => []", "[1e308], -1e308 => invalid")]
    fn cumulative_deviation(x: Vector[n](U), reference: Scalar(U)) -> Vector[n](U) {
        scratch scan_scratch::<f64>(n);
        |team, mut out, scratch| {
            let deviations = x.map(move |x| x - reference);
            finite(team.scan(&mut out, Fill::Checked, deviations, |a, b| a + b, |_, _, sum| sum, scratch)?)?;
            out.finite()
        }
    }

    /// The running sum that starts at 0 and is set back to 0 whenever it would fall below. What came
    /// before such a fall costs no accuracy after it.
    #[operation("path.reflected-cumulative-sum@1", family = 7, opcode = 24, Stable, "O(n)")]
    #[invalid("n = 0")]
    #[cases("[2, -1, -5, 3, 1] => [2, 1, 0, 3, 4]", "[-1e308, -1e308, 1, 2] => [0, 0, 1, 3]", "[] => invalid")]
    fn reflected_cumulative_sum(x: Vector[n](U)) -> Vector[n](U) {
        requires n > 0;
        scratch scan_scratch::<(f64, f64)>(n);
        |team, mut out, scratch| {
            // A stretch is its sum, and where it ends if it starts from 0.
            let steps = x.map(|x| (x, higher(0.0, x)));
            let join = |a: (f64, f64), b: (f64, f64)| (a.0 + b.0, higher(b.1, a.1 + b.0));
            finite(team.scan(&mut out, Fill::Checked, steps, join, |_, _, stretch| stretch.1, scratch)?)?;
            out.finite()
        }
    }

    /// The largest rounded x_i - x_j with i <= j: the maximum drawdown. It is +0 if x never falls.
    #[operation("path.maximum-decline@1", family = 7, opcode = 19, Exact, "O(n)")]
    #[invalid("n = 0")]
    #[cases("[1, 5, 2, 7, 3, 9] => 4", "[-1e308, -0.0, 0, 1e308] => 0", "[1e308, -1e308] => invalid", "[] => invalid")]
    fn maximum_decline(x: Vector[n](U)) -> Scalar(U) {
        requires n > 0;
        scratch summary_scratch::<Span>(n);
        |team, _, scratch| {
            let spans = x.map(|x| Span { high: x, low: x, fall: 0.0 });
            Ok(summarise(team, spans, Span::NOTHING, Span::join, scratch)?.fall)
        }
    }

    /// The largest fall from the running maximum as a fraction of it, where that maximum is above 0;
    /// 0 if it never is.
    #[operation("path.maximum-relative-decline@1", family = 7, opcode = 20, Stable, "O(n)")]
    #[invalid("n = 0, or x falls from a running maximum of 0")]
    #[cases("[4, 1, 16, 8] => 0.75", "[1e308, -1e308] => 2", "[-1, -2] => 0", "[0, -1, 5] => invalid")]
    fn maximum_relative_decline(x: Vector[n](U)) -> Scalar {
        requires n > 0;
        scratch words::<f64>(n) + scan_scratch::<f64>(n);
        |team, _, scratch| largest_relative_fall(team, x, scratch)
    }

    /// The largest fall from the running maximum as a fraction of it. It exceeds 1 if x falls below 0.
    #[operation("path.maximum-relative-decline@2", family = 7, opcode = 1020, Stable, "O(n)")]
    #[invalid("n = 0, or x_0 <= 0")]
    #[cases("[4, 1, 16, 8] => 0.75", "[1e308, -1e308] => 2", "[-1, -2] => invalid", "[0, 1] => invalid")]
    #[samples(x = Positive)]
    fn maximum_relative_decline_2(x: Vector[n](U)) -> Scalar {
        requires n > 0;
        scratch words::<f64>(n) + scan_scratch::<f64>(n);
        |team, _, scratch| {
            require(team.read(x, 0) > 0.0)?;
            largest_relative_fall(team, x, scratch)
        }
    }
}

/// `b` if it is above `a`, and else `a`.
#[inline(always)]
fn higher(a: f64, b: f64) -> f64 {
    if b > a { b } else { a }
}

fn largest_relative_fall(team: &impl Team, x: In, mut scratch: Scratch) -> Outcome<f64> {
    let mut falls = scratch.take(x.len())?;
    let fall = move |lane: &Lane, j, peak| relative_fall(peak, x.at(lane, j));
    finite(team.scan(&mut falls, Fill::Checked, x, higher, fall, scratch)?)?;
    Ok(largest_magnitude(team, falls.view()))
}

/// Not finite for a fall from zero.
#[inline(always)]
fn relative_fall(peak: f64, x: f64) -> f64 {
    // Halves are exact where the difference could overflow.
    let scale = if peak > 1.0 { 0.5 } else { 1.0 };
    if peak < 0.0 || x == peak { 0.0 } else { (peak * scale - x * scale) / (peak * scale) }
}

element! {
    /// The extremes of a stretch and its largest fall. Rounding is monotone, so joins are exact.
    struct Span {
        high: f64,
        low: f64,
        fall: f64,
    }
}

impl Span {
    const NOTHING: Self = Self { high: f64::NEG_INFINITY, low: f64::INFINITY, fall: 0.0 };

    #[inline(always)]
    fn join(self, next: Self) -> Self {
        Self {
            high: higher(self.high, next.high),
            low: if next.low < self.low { next.low } else { self.low },
            fall: higher(self.fall, higher(next.fall, self.high - next.low)),
        }
    }
}
