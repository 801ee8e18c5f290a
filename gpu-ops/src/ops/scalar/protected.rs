//! Arithmetic that gives a fallback near its pole, so that one element does not spoil a formula.

use crate::declare::prelude::*;
use crate::math::log;

operations! {
    /// x / y, or the fallback where |y| <= threshold.
    #[operation("scalar.divide-or@1", family = 11, opcode = 1, Exact, "O(1)")]
    #[invalid("y = 0 and the threshold is negative")]
    #[derivative("if(abs(y) <= threshold, dfallback, (dx - result * dy) / y)", flat(threshold))]
    #[cases("3, -8, 0.5, 1 => -0.375", "3, -0.5, 0.5, 1 => 1", "0, 0, 0, -0.0 => -0.0", "1e300, 1e-9, 0, 1 => invalid", "1, 0, -1, 1 => invalid")]
    #[samples(threshold = Between(0.0, 2.0))]
    fn divide_or(x: Scalar(U), y: Scalar(V), threshold: Scalar(V), fallback: Scalar(U/V)) -> Scalar(U/V) {
        each quotient(x, y, threshold, fallback)
    }

    /// x_i / y_i, or the fallback where |y_i| <= threshold.
    #[operation("vector.divide-or@1", family = 13, opcode = 1, Exact, "O(n)")]
    #[invalid("some y_i = 0 and the threshold is negative")]
    #[cases("[3, 3, 0], [-8, -0.5, 0], 0.5, 1 => [-0.375, 1, 1]", "[], [], 0, 1 => []", "[1e300], [1e-9], 0, 1 => invalid")]
    #[samples(threshold = Between(0.0, 2.0))]
    fn divide_or_vector(
        x: Vector[n](U), y: Vector[n](V), threshold: Scalar(V), fallback: Scalar(U/V),
    ) -> Vector[n](U/V) { each as divide_or }

    /// ln |x|, or the fallback where |x| <= threshold.
    #[operation("scalar.logarithm-or@1", family = 11, opcode = 2, Rounded, "O(1)")]
    #[invalid("x = 0 and the threshold is negative")]
    #[derivative("if(abs(x) <= threshold, dfallback, dx / x)", flat(threshold))]
    #[cases("-5, 0.5, 7 => 1.6094379124341003", "-0.5, 0.5, 7 => 7", "0, 0, -0.0 => -0.0", "5e-324, 0, 7 => -744.4400719213812", "0, -1, 7 => invalid")]
    #[samples(threshold = Between(0.0, 2.0))]
    fn logarithm_or(x: Scalar, threshold: Scalar, fallback: Scalar) -> Scalar {
        each logarithm_fast(x, threshold, fallback) => logarithm_slow(x, threshold, fallback)
    }

    /// ln |x_i|, or the fallback where |x_i| <= threshold.
    #[operation("vector.logarithm-or@1", family = 13, opcode = 2, Rounded, "O(n)")]
    #[invalid("some x_i = 0 and the threshold is negative")]
    #[cases("[-5, 1, 0.5, 0], 0.5, 7 => [1.6094379124341003, 0, 7, 7]", "[], 0, 1 => []", "[0], -1, 7 => invalid")]
    #[samples(threshold = Between(0.0, 2.0))]
    fn logarithm_or_vector(x: Vector[n], threshold: Scalar, fallback: Scalar) -> Vector[n] {
        each as logarithm_or
    }
}

#[inline(always)]
fn quotient(x: f64, y: f64, threshold: f64, fallback: f64) -> f64 {
    if y.abs() <= threshold { fallback } else { x / y }
}

#[inline(always)]
fn logarithm_fast(x: f64, threshold: f64, fallback: f64) -> (f64, bool) {
    let (value, decided) = log::fast(x.abs());
    let protected = x.abs() <= threshold;
    (if protected { fallback } else { value }, decided | protected)
}

#[inline(always)]
fn logarithm_slow(x: f64, threshold: f64, fallback: f64) -> f64 {
    if x.abs() <= threshold { fallback } else { log::slow(x.abs()) }
}
