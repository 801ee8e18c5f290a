//! The vector forms of scalar arithmetic and comparisons that family 10 lacks.

use crate::declare::prelude::*;
use crate::ops::scalar;

operations! {
    /// -x_i, also for a zero.
    #[operation("vector.negate@1", family = 12, opcode = 4, Exact, "O(n)")]
    #[cases("[2.5, 0, -0.0] => [-2.5, -0.0, 0]", "[] => []")]
    fn negate(x: Vector[n](U)) -> Vector[n](U) { each as scalar::arithmetic::negate }

    /// The lesser of x_i and y_i, where -0 is below +0.
    #[operation("vector.elementwise-minimum@1", family = 12, opcode = 8, Exact, "O(n)")]
    #[cases("[2, 0, -0.0], [-3, -0.0, 0] => [-3, -0.0, -0.0]", "[], [] => []")]
    fn elementwise_minimum(x: Vector[n](U), y: Vector[n](U)) -> Vector[n](U) {
        each as scalar::arithmetic::minimum
    }

    /// The greater of x_i and y_i, where +0 is above -0.
    #[operation("vector.elementwise-maximum@1", family = 12, opcode = 9, Exact, "O(n)")]
    #[cases("[2, 0, -0.0], [-3, -0.0, 0] => [2, 0, 0]", "[], [] => []")]
    fn elementwise_maximum(x: Vector[n](U), y: Vector[n](U)) -> Vector[n](U) {
        each as scalar::arithmetic::maximum
    }

    /// The bound that x_i lies beyond, or else x_i with its own bits.
    #[operation("vector.clamp@1", family = 12, opcode = 10, Exact, "O(n)")]
    #[invalid("some lower_i > upper_i")]
    #[cases("[5, -5, -0.0], [1, 1, 0], [3, 3, 0] => [3, 1, -0.0]", "[2], [3], [1] => invalid")]
    #[samples(lower = Between(-2.0, 0.0), upper = Between(0.0, 2.0))]
    fn clamp(x: Vector[n](U), lower: Vector[n](U), upper: Vector[n](U)) -> Vector[n](U) {
        each as scalar::arithmetic::clamp
    }

    /// 1 / x_i.
    #[operation("vector.reciprocal@1", family = 12, opcode = 11, Exact, "O(n)")]
    #[invalid("some x_i = 0")]
    #[cases("[-8, 3] => [-0.125, 0.3333333333333333]", "[1, 0] => invalid")]
    fn reciprocal(x: Vector[n](U)) -> Vector[n](U^-1) { each as scalar::arithmetic::reciprocal }

    /// x_i^3, by two multiplications.
    #[operation("vector.cube@1", family = 12, opcode = 13, Stable, "O(n)")]
    #[cases("[-1.5, 3] => [-3.375, 27]", "[1e103] => invalid")]
    fn cube(x: Vector[n](U)) -> Vector[n](U^3) { each as scalar::arithmetic::cube }

    /// The greatest integer that is not above x_i. A zero has the sign of x_i.
    #[operation("vector.floor@1", family = 12, opcode = 34, Exact, "O(n)")]
    #[cases("[-2.5, 0.75, 3.5, -0.25] => [-3, 0, 3, -1]", "[] => []")]
    fn floor(x: Vector[n](U)) -> Vector[n](U) { each as scalar::arithmetic::floor }

    /// The least integer that is not below x_i. A zero has the sign of x_i.
    #[operation("vector.ceiling@1", family = 12, opcode = 35, Exact, "O(n)")]
    #[cases("[-2.5, 0.75, 3.5, -0.25] => [-2, 1, 4, -0.0]", "[] => []")]
    fn ceiling(x: Vector[n](U)) -> Vector[n](U) { each as scalar::arithmetic::ceiling }

    /// The integer nearest x_i, or the even one of two. A zero has the sign of x_i.
    #[operation("vector.round@1", family = 12, opcode = 36, Exact, "O(n)")]
    #[cases("[-2.5, 0.75, 3.5, -0.25] => [-2, 1, 4, -0.0]", "[] => []")]
    fn round(x: Vector[n](U)) -> Vector[n](U) { each as scalar::arithmetic::round }

    /// x_i without its fraction. A zero has the sign of x_i.
    #[operation("vector.truncate@1", family = 12, opcode = 37, Exact, "O(n)")]
    #[cases("[-2.5, 0.75, 3.5, -0.25] => [-2, 0, 3, -0.0]", "[] => []")]
    fn truncate(x: Vector[n](U)) -> Vector[n](U) { each as scalar::arithmetic::truncate }

    /// The exact remainder of x_i / y_i, as C's `fmod`. It has the sign of x_i.
    #[operation("vector.modulo@1", family = 12, opcode = 38, Exact, "O(n)")]
    #[invalid("some y_i = 0")]
    #[cases("[-11, -8, 1e22], [4, 4, 7] => [-3, -0.0, 4]", "[1], [0] => invalid")]
    #[samples(y = Positive)]
    fn modulo(x: Vector[n](U), y: Vector[n](U)) -> Vector[n](U) { each as scalar::arithmetic::modulo }

    /// Whether x_i differs from y_i. The two zeros are equal.
    #[operation("vector.not-equal@1", family = 12, opcode = 45, Exact, "O(n)")]
    #[cases("[1, -0.0, 5e-324], [2, 0, 0] => [true, false, true]", "[], [] => []")]
    fn not_equal(x: Vector[n](U), y: Vector[n](U)) -> BooleanVector[n] { each as scalar::logic::not_equal }

    /// Whether x_i <= y_i. The two zeros are equal.
    #[operation("vector.less-or-equal@1", family = 12, opcode = 47, Exact, "O(n)")]
    #[cases("[1, 0, 5e-324], [2, -0.0, 0] => [true, true, false]", "[], [] => []")]
    fn less_or_equal(x: Vector[n](U), y: Vector[n](U)) -> BooleanVector[n] {
        each as scalar::logic::less_or_equal
    }

    /// Whether x_i >= y_i. The two zeros are equal.
    #[operation("vector.greater-or-equal@1", family = 12, opcode = 49, Exact, "O(n)")]
    #[cases("[1, -0.0, 5e-324], [2, 0, 0] => [false, true, true]", "[], [] => []")]
    fn greater_or_equal(x: Vector[n](U), y: Vector[n](U)) -> BooleanVector[n] {
        each as scalar::logic::greater_or_equal
    }
}
