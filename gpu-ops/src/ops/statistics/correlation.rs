//! How two series move together.

use crate::algorithms::power_sums::Scatter;
use crate::arch::sqrt;
use crate::declare::prelude::*;
use crate::math::bits::scale;
use crate::math::double::Double;

operations! {
    /// The sum of the products of the deviations from the means, over the root of the product of the
    /// sums of their squares. It lies in [-1, 1].
    #[operation("statistics.pearson-correlation@1", family = 8, opcode = 11, Stable, "O(n)")]
    #[invalid("x or y is constant, which includes n < 2")]
    #[cases(
        "[1, 2, 3], [1, 3, 2] => ~0.5",
        "[1e300, 2e300, 3e300], [3e-300, 2e-300, 1e-300] => ~-1",
        "[1, 1.0000000000000002], [5, 7] => ~1",
        "[0.1, 0.1, 0.1], [1, 2, 3] => invalid",
    )]
    fn pearson_correlation(x: Vector[n](U), y: Vector[n](V)) -> Scalar {
        requires n >= 2;
        |team, _, _| pearson(team, x, y)
    }

    /// The Pearson correlation of the first n - lag elements with the last n - lag. Each part has
    /// its own mean and spread.
    #[operation("statistics.autocorrelation@1", family = 8, opcode = 0, Stable, "O(n)")]
    #[invalid("lag is not a whole number from 1 to n - 2, or either part is constant")]
    #[cases("[1, 2, 3, 1, 3, 2], 3 => ~0.5", "[1, -1, 1, -1], 1 => ~-1", "[2, 2, 2, 5], 1 => invalid", "[1, 2, 4], 0 => invalid")]
    #[samples(lag = Width)]
    fn autocorrelation(x: Vector[n](U), lag: Count) -> Scalar {
        requires 1 <= lag && lag + 2 <= n;
        |team, _, _| pearson(team, x.take(n - lag), x.skip(lag))
    }

    /// The mean of the products of the deviations from the means.
    #[operation("statistics.population-covariance@1", family = 8, opcode = 12, Stable, "O(n)")]
    #[invalid("n = 0")]
    #[derivative("self(dx, y) + self(x, dy)")]
    #[cases("[1, 3], [8, 2] => -3", "[1e300, 3e300], [1e-300, 3e-300] => ~1", "[0.1, 0.1, 0.1], [1, 2, 4] => 0", "[], [] => invalid")]
    fn population_covariance(x: Vector[n](U), y: Vector[n](V)) -> Scalar(U*V) {
        requires n >= 1;
        |team, _, _| Ok(covariance(team, x, y, n))
    }

    /// The sum of the products of the deviations from the means, divided by n - 1.
    #[operation("statistics.sample-covariance@1", family = 8, opcode = 20, Stable, "O(n)")]
    #[invalid("n < 2")]
    #[derivative("self(dx, y) + self(x, dy)")]
    #[cases("[1, 2, 3], [2, 6, 4] => 1", "[1e200, -1e200], [1e200, -1e200] => invalid", "[1], [1] => invalid")]
    fn sample_covariance(x: Vector[n](U), y: Vector[n](V)) -> Scalar(U*V) {
        requires n >= 2;
        |team, _, _| Ok(covariance(team, x, y, n - 1))
    }

    /// The slope of the line that predicts y from x with the least squared error.
    #[operation("statistics.linear-slope@1", family = 8, opcode = 9, Stable, "O(n)")]
    #[invalid("x is constant, which includes n < 2")]
    #[cases("[1, 2, 3], [2, 6, 4] => 1", "[1, 2, 4], [0.1, 0.1, 0.1] => 0", "[3, 3], [1, 2] => invalid")]
    fn linear_slope(x: Vector[n](U), y: Vector[n](V)) -> Scalar(V/U) {
        requires n >= 2;
        |team, _, _| {
            let scatter = Scatter::of(team, x, y);
            Ok(scale(scaled_slope(&scatter)?, scatter.y.exponent - scatter.x.exponent))
        }
    }

    /// The value at x = 0 of the line that predicts y from x with the least squared error.
    #[operation("statistics.linear-intercept@1", family = 8, opcode = 7, Stable, "O(n)")]
    #[invalid("x is constant, which includes n < 2")]
    #[cases("[1, 2, 3], [2, 6, 4] => 2", "[1e-300, 2e-300], [3e300, 4e300] => ~2e300", "[3, 3], [1, 2] => invalid")]
    fn linear_intercept(x: Vector[n](U), y: Vector[n](V)) -> Scalar(V) {
        requires n >= 2;
        |team, _, _| {
            let scatter = Scatter::of(team, x, y);
            let intercept = scatter.y.mean() + scatter.x.mean() * Double::from(-scaled_slope(&scatter)?);
            Ok(scale(intercept.high, scatter.y.exponent))
        }
    }

    /// The square of the Pearson correlation: the share of the variance of y that a line in x explains.
    #[operation("statistics.linear-r-squared@1", family = 8, opcode = 8, Stable, "O(n)")]
    #[invalid("x or y is constant, which includes n < 2")]
    #[cases("[1, 2, 3], [2, 6, 4] => ~0.25", "[1e300, 2e300], [2e-300, 1e-300] => ~1", "[1, 2], [5, 5] => invalid")]
    fn linear_r_squared(x: Vector[n](U), y: Vector[n](V)) -> Scalar {
        requires n >= 2;
        |team, _, _| pearson(team, x, y).map(|correlation| correlation * correlation)
    }
}

fn covariance(team: &impl Team, x: In, y: In, divisor: usize) -> f64 {
    let Scatter { x, y, xy, .. } = Scatter::of(team, x, y);
    // Adding +0 keeps the sign of the other series' deviations out of a constant one's zero.
    scale(xy / divisor as f64 + 0.0, x.exponent + y.exponent)
}

fn scaled_slope(scatter: &Scatter) -> Outcome<f64> {
    require(!scatter.x.constant).map(|()| scatter.xy / scatter.xx + 0.0)
}

/// The correlation of two series that are not empty.
pub fn pearson(team: &impl Team, x: In, y: In) -> Outcome<f64> {
    let Scatter { x, y, xx, yy, xy } = Scatter::of(team, x, y);
    require(!x.constant && !y.constant)?;
    Ok((xy / sqrt(xx * yy)).clamp(-1.0, 1.0))
}
