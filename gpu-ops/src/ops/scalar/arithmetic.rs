//! Arithmetic on scalars.

use crate::arch::{fma, sqrt};
use crate::declare::prelude::*;
use crate::math;

operations! {
    /// x + y.
    #[operation("scalar.add@1", family = 6, opcode = 0, Exact, "O(1)")]
    #[derivative("dx + dy")]
    #[cases("1.5, 2.25 => 3.75", "-0.0, -0.0 => -0.0", "1e308, 1e308 => invalid")]
    fn add(x: Scalar(U), y: Scalar(U)) -> Scalar(U) { each x + y; invalid operands are Passed }

    /// x - y.
    #[operation("scalar.subtract@1", family = 6, opcode = 1, Exact, "O(1)")]
    #[derivative("dx - dy")]
    #[cases("1.5, 2.25 => -0.75", "-3, -3 => 0", "1e308, -1e308 => invalid")]
    fn subtract(x: Scalar(U), y: Scalar(U)) -> Scalar(U) { each x - y; invalid operands are Passed }

    /// x * y.
    #[operation("scalar.multiply@1", family = 6, opcode = 2, Exact, "O(1)")]
    #[derivative("dx * y + x * dy")]
    #[cases("6, 4 => 24", "-1e-200, 1e-200 => -0.0", "1e200, 1e200 => invalid")]
    fn multiply(x: Scalar(U), y: Scalar(V)) -> Scalar(U*V) { each x * y; invalid operands are Passed }

    /// x y + z, rounded once.
    #[operation("scalar.multiply-add@1", family = 18, opcode = 11, Rounded, "O(1)")]
    #[derivative("dx * y + x * dy + dz")]
    #[cases("2, 3, 4 => 10", "0.1, 10, -1 => 5.551115123125783e-17", "1e308, 2, -1e308 => 1e308")]
    fn multiply_add(x: Scalar(U), y: Scalar(V), z: Scalar(U*V)) -> Scalar(U*V) {
        each fma(x, y, z); invalid operands are Passed
    }

    /// x / y.
    #[operation("scalar.divide@1", family = 6, opcode = 3, Exact, "O(1)")]
    #[invalid("y = 0")]
    #[derivative("(dx - result * dy) / y")]
    #[cases("3, 8 => 0.375", "1, 0 => invalid", "0, 0 => invalid")]
    fn divide(x: Scalar(U), y: Scalar(V)) -> Scalar(U/V) { each x / y }

    /// The IEEE square root, which keeps the sign of a zero.
    #[operation("scalar.square-root@1", family = 6, opcode = 14, Exact, "O(1)")]
    #[invalid("x < 0")]
    #[derivative("guarded(dx / (2 * result))")]
    #[cases("6.25 => 2.5", "2 => 1.4142135623730951", "-0.0 => -0.0", "-1 => invalid")]
    #[samples(x = Positive)]
    fn square_root(x: Scalar(U)) -> Scalar(U^(1/2)) { each sqrt(x); invalid operands are Passed }

    /// -x, also for a zero.
    #[operation("scalar.negate@1", family = 6, opcode = 4, Exact, "O(1)")]
    #[derivative("-dx")]
    #[cases("2.5 => -2.5", "0 => -0.0", "-0.0 => 0")]
    fn negate(x: Scalar(U)) -> Scalar(U) { each -x; invalid operands are Passed }

    /// |x|.
    #[operation("scalar.absolute@1", family = 6, opcode = 5, Exact, "O(1)")]
    #[derivative("sign(x) * dx")]
    #[cases("-2.5 => 2.5", "-0.0 => 0")]
    fn absolute(x: Scalar(U)) -> Scalar(U) { each x.abs(); invalid operands are Passed }

    /// 1 above zero, -1 below, and +0 for both zeros.
    #[operation("scalar.sign@1", family = 6, opcode = 6, Exact, "O(1)")]
    #[derivative("0")]
    #[cases("-7 => -1", "5e-324 => 1", "-0.0 => 0")]
    fn sign(x: Scalar(U)) -> Scalar { each f64::from(x > 0.0) - f64::from(x < 0.0) }

    /// x if it is above zero, and +0 otherwise.
    #[operation("scalar.positive-part@1", family = 6, opcode = 7, Exact, "O(1)")]
    #[derivative("where(x > 0, dx, 0)")]
    #[cases("3 => 3", "-3 => 0", "-0.0 => 0")]
    fn positive_part(x: Scalar(U)) -> Scalar(U) { each if x > 0.0 { x } else { 0.0 } }

    /// The lesser of x and y, where -0 is below +0.
    #[operation("scalar.minimum@1", family = 6, opcode = 8, Exact, "O(1)")]
    #[derivative("where(x < y, dx, where(x > y, dy, 0.5 * dx + 0.5 * dy))")]
    #[cases("2, -3 => -3", "0, -0.0 => -0.0", "-0.0, 0 => -0.0")]
    fn minimum(x: Scalar(U), y: Scalar(U)) -> Scalar(U) { each math::minimum(x, y) }

    /// The greater of x and y, where +0 is above -0.
    #[operation("scalar.maximum@1", family = 6, opcode = 9, Exact, "O(1)")]
    #[derivative("where(x > y, dx, where(x < y, dy, 0.5 * dx + 0.5 * dy))")]
    #[cases("2, -3 => 2", "0, -0.0 => 0", "-0.0, 0 => 0")]
    fn maximum(x: Scalar(U), y: Scalar(U)) -> Scalar(U) { each math::maximum(x, y) }

    /// The bound that x lies beyond, or else x with its own bits.
    #[operation("scalar.clamp@1", family = 6, opcode = 10, Exact, "O(1)")]
    #[invalid("lower > upper")]
    #[derivative("where(x < lower, dlower, where(x > upper, dupper, dx))")]
    #[cases("5, 1, 3 => 3", "-5, 1, 3 => 1", "-0.0, 0, 0 => -0.0", "2, 3, 1 => invalid")]
    #[samples(lower = Between(-2.0, 0.0), upper = Between(0.0, 2.0))]
    fn clamp(x: Scalar(U), lower: Scalar(U), upper: Scalar(U)) -> Scalar(U) {
        each clamp(x, lower, upper)
    }

    /// 1 / x.
    #[operation("scalar.reciprocal@1", family = 6, opcode = 11, Exact, "O(1)")]
    #[invalid("x = 0")]
    #[derivative("-(dx * result * result)")]
    #[cases("-8 => -0.125", "0 => invalid", "5e-324 => invalid")]
    fn reciprocal(x: Scalar(U)) -> Scalar(U^-1) { each 1.0 / x }

    /// x * x.
    #[operation("scalar.square@1", family = 6, opcode = 12, Exact, "O(1)")]
    #[derivative("2 * (dx * x)")]
    #[cases("-1.5 => 2.25", "-1e-200 => 0", "1e200 => invalid")]
    fn square(x: Scalar(U)) -> Scalar(U^2) { each x * x; invalid operands are Passed }

    /// x^3, by two multiplications.
    #[operation("scalar.cube@1", family = 6, opcode = 13, Stable, "O(1)")]
    #[derivative("3 * (dx * x * x)")]
    #[cases("-1.5 => -3.375", "1e-200 => 0", "1e103 => invalid")]
    fn cube(x: Scalar(U)) -> Scalar(U^3) { each cube(x) }

    /// The greatest integer that is not above x. A zero has the sign of x.
    #[operation("scalar.floor@1", family = 6, opcode = 34, Exact, "O(1)")]
    #[derivative("0")]
    #[cases("-2.5 => -3", "0.75 => 0", "-0.0 => -0.0")]
    fn floor(x: Scalar(U)) -> Scalar(U) { each math::floor(x) }

    /// The least integer that is not below x. A zero has the sign of x.
    #[operation("scalar.ceiling@1", family = 6, opcode = 35, Exact, "O(1)")]
    #[derivative("0")]
    #[cases("2.25 => 3", "-0.75 => -0.0", "1e300 => 1e300")]
    fn ceiling(x: Scalar(U)) -> Scalar(U) { each math::ceil(x) }

    /// The nearest integer, or the even one of two. A zero has the sign of x.
    #[operation("scalar.round@1", family = 6, opcode = 36, Exact, "O(1)")]
    #[derivative("0")]
    #[cases("2.5 => 2", "3.5 => 4", "-0.5 => -0.0", "0.49999999999999994 => 0")]
    fn round(x: Scalar(U)) -> Scalar(U) { each math::round_ties_even(x) }

    /// x without its fraction. A zero has the sign of x.
    #[operation("scalar.truncate@1", family = 6, opcode = 37, Exact, "O(1)")]
    #[derivative("0")]
    #[cases("-2.75 => -2", "2.75 => 2", "-0.25 => -0.0")]
    fn truncate(x: Scalar(U)) -> Scalar(U) { each math::trunc(x) }

    /// The exact remainder of x / y after a quotient that is cut towards zero, as C's `fmod`. It has
    /// the sign of x.
    #[operation("scalar.modulo@1", family = 6, opcode = 38, Exact, "O(1)")]
    #[invalid("y = 0")]
    #[derivative("dx - guarded(dy * round((x - result) / y))")]
    #[cases("-11, 4 => -3", "-8, 4 => -0.0", "1e22, 7 => 4", "1, 0 => invalid")]
    fn modulo(x: Scalar(U), y: Scalar(U)) -> Scalar(U) { each math::remainder(x, y) }
}

#[inline(always)]
fn clamp(x: f64, lower: f64, upper: f64) -> f64 {
    if lower > upper {
        f64::NAN
    } else if x < lower {
        lower
    } else if x > upper {
        upper
    } else {
        x
    }
}

#[inline(always)]
fn cube(x: f64) -> f64 {
    x * x * x
}
