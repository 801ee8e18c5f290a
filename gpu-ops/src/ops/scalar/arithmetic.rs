//! Arithmetic on scalars.

use crate::arch::sqrt;
use crate::declare::prelude::*;

operations! {
    /// x + y.
    #[operation("scalar.add@1", family = 6, opcode = 0, Exact, "O(1)")]
    #[cases("1.5, 2.25 => 3.75", "-0.0, -0.0 => -0.0", "1e308, 1e308 => invalid")]
    fn add(x: Scalar(U), y: Scalar(U)) -> Scalar(U) { each x + y }

    /// x - y.
    #[operation("scalar.subtract@1", family = 6, opcode = 1, Exact, "O(1)")]
    #[cases("1.5, 2.25 => -0.75", "-3, -3 => 0", "1e308, -1e308 => invalid")]
    fn subtract(x: Scalar(U), y: Scalar(U)) -> Scalar(U) { each x - y }

    /// x * y.
    #[operation("scalar.multiply@1", family = 6, opcode = 2, Exact, "O(1)")]
    #[cases("6, 4 => 24", "-1e-200, 1e-200 => -0.0", "1e200, 1e200 => invalid")]
    fn multiply(x: Scalar(U), y: Scalar(V)) -> Scalar(U*V) { each x * y }

    /// x / y.
    #[operation("scalar.divide@1", family = 6, opcode = 3, Exact, "O(1)")]
    #[invalid("y = 0")]
    #[cases("3, 8 => 0.375", "1, 0 => invalid", "0, 0 => invalid")]
    fn divide(x: Scalar(U), y: Scalar(V)) -> Scalar(U/V) { each x / y }

    /// The IEEE square root, which keeps the sign of a zero.
    #[operation("scalar.square-root@1", family = 6, opcode = 14, Exact, "O(1)")]
    #[invalid("x < 0")]
    #[cases("6.25 => 2.5", "2 => 1.4142135623730951", "-0.0 => -0.0", "-1 => invalid")]
    #[samples(x = Positive)]
    fn square_root(x: Scalar(U)) -> Scalar(U^(1/2)) { each sqrt(x) }
}
