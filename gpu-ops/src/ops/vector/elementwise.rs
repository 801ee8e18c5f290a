//! Functions of vectors, element by element.

use crate::declare::prelude::*;
use crate::math::{exp, log};

operations! {
    /// x_i + y_i.
    #[operation("vector.add@1", family = 10, opcode = 2, Exact, "O(n)")]
    #[cases("[1, 2], [0.5, -2] => [1.5, 0]", "[], [] => []", "[1, 1e308], [1, 1e308] => invalid")]
    fn add(x: Vector[n](U), y: Vector[n](U)) -> Vector[n](U) { each x + y }

    /// x_i - y_i.
    #[operation("vector.subtract@1", family = 10, opcode = 47, Exact, "O(n)")]
    #[cases("[1, 2], [0.5, 2] => [0.5, 0]", "[1e308], [-1e308] => invalid")]
    fn subtract(x: Vector[n](U), y: Vector[n](U)) -> Vector[n](U) { each x - y }

    /// x_i * y_i.
    #[operation("vector.multiply@1", family = 10, opcode = 26, Exact, "O(n)")]
    #[cases("[3, -2], [0.5, 0] => [1.5, -0.0]", "[1e200], [1e200] => invalid")]
    fn multiply(x: Vector[n](U), y: Vector[n](V)) -> Vector[n](U*V) { each x * y }

    /// x_i * c.
    #[operation("vector.scale@1", family = 10, opcode = 39, Exact, "O(n)")]
    #[cases("[1, -2], 2.5 => [2.5, -5]", "[1e200], 1e200 => invalid")]
    fn scale(x: Vector[n](U), c: Scalar(V)) -> Vector[n](U*V) { each x * c }

    /// x_i where it is above zero, and +0 elsewhere.
    #[operation("vector.positive-part@1", family = 10, opcode = 31, Exact, "O(n)")]
    #[cases("[2, -3, -0.0, 5e-324] => [2, 0, 0, 5e-324]")]
    fn positive_part(x: Vector[n](U)) -> Vector[n](U) { each if x > 0.0 { x } else { 0.0 } }

    /// e^x_i. Very negative elements give subnormal numbers, then +0.
    #[operation("vector.exponential@1", family = 10, opcode = 12, Rounded, "O(n)")]
    #[cases("[0, 1] => [1, 2.718281828459045]", "[-745, -746] => [5e-324, 0]", "[710] => invalid")]
    #[samples(x = Between(-750.0, 709.0))]
    fn exponential(x: Vector[n]) -> Vector[n] { each exp::fast(x) => exp::slow(x) }

    /// ln x_i.
    #[operation("vector.natural-logarithm@1", family = 10, opcode = 27, Rounded, "O(n)")]
    #[invalid("some x_i <= 0")]
    #[cases("[1, 2, 10] => [0, 0.6931471805599453, 2.302585092994046]", "[1, 0] => invalid", "[-1] => invalid")]
    #[samples(x = Positive)]
    fn natural_logarithm(x: Vector[n]) -> Vector[n] { each log::fast(x) => log::slow(x) }

    /// Whether x_i > y_i.
    #[operation("vector.greater-than@1", family = 10, opcode = 15, Exact, "O(n)")]
    #[cases("[2, 1, 0], [1, 2, -0.0] => [true, false, false]")]
    fn greater_than(x: Vector[n](U), y: Vector[n](U)) -> BooleanVector[n] { each x > y }

    /// when_true_i where condition_i holds, and when_false_i elsewhere.
    #[operation("vector.select@1", family = 10, opcode = 40, Exact, "O(n)")]
    #[cases("[true, false], [1, 2], [3, -0.0] => [1, -0.0]")]
    fn select(condition: BooleanVector[n], when_true: Vector[n](U), when_false: Vector[n](U)) -> Vector[n](U) {
        each if condition { when_true } else { when_false }
    }
}
