//! The vector forms of scalar arithmetic and comparisons that family 10 lacks.

use crate::declare::prelude::*;
use crate::math;
use crate::ops::scalar::{clamp, cube};

operations! {
    /// -x_i, also for a zero.
    #[operation("vector.negate@1", family = 12, opcode = 4, Exact, "O(n)")]
    #[cases("[2.5, 0, -0.0] => [-2.5, -0.0, 0]", "[] => []")]
    fn negate(x: Vector[n](U)) -> Vector[n](U) { each -x }

    /// The lesser of x_i and y_i, where -0 is below +0.
    #[operation("vector.elementwise-minimum@1", family = 12, opcode = 8, Exact, "O(n)")]
    #[cases("[2, 0, -0.0], [-3, -0.0, 0] => [-3, -0.0, -0.0]", "[], [] => []")]
    fn elementwise_minimum(x: Vector[n](U), y: Vector[n](U)) -> Vector[n](U) { each math::minimum(x, y) }

    /// The greater of x_i and y_i, where +0 is above -0.
    #[operation("vector.elementwise-maximum@1", family = 12, opcode = 9, Exact, "O(n)")]
    #[cases("[2, 0, -0.0], [-3, -0.0, 0] => [2, 0, 0]", "[], [] => []")]
    fn elementwise_maximum(x: Vector[n](U), y: Vector[n](U)) -> Vector[n](U) { each math::maximum(x, y) }

    /// The bound that x_i lies beyond, or else x_i with its own bits.
    #[operation("vector.clamp@1", family = 12, opcode = 10, Exact, "O(n)")]
    #[invalid("some lower_i > upper_i")]
    #[cases("[5, -5, -0.0], [1, 1, 0], [3, 3, 0] => [3, 1, -0.0]", "[2], [3], [1] => invalid")]
    #[samples(lower = Between(-2.0, 0.0), upper = Between(0.0, 2.0))]
    fn clamp(x: Vector[n](U), lower: Vector[n](U), upper: Vector[n](U)) -> Vector[n](U) {
        each clamp(x, lower, upper)
    }

    /// 1 / x_i.
    #[operation("vector.reciprocal@1", family = 12, opcode = 11, Exact, "O(n)")]
    #[invalid("some x_i = 0")]
    #[cases("[-8, 3] => [-0.125, 0.3333333333333333]", "[1, 0] => invalid")]
    fn reciprocal(x: Vector[n](U)) -> Vector[n](U^-1) { each 1.0 / x }

    /// x_i^3, by two multiplications.
    #[operation("vector.cube@1", family = 12, opcode = 13, Stable, "O(n)")]
    #[cases("[-1.5, 3] => [-3.375, 27]", "[1e103] => invalid")]
    fn cube(x: Vector[n](U)) -> Vector[n](U^3) { each cube(x) }

    /// The greatest integer that is not above x_i. A zero has the sign of x_i.
    #[operation("vector.floor@1", family = 12, opcode = 34, Exact, "O(n)")]
    #[cases("[-2.5, 0.75, 3.5, -0.25] => [-3, 0, 3, -1]", "[] => []")]
    fn floor(x: Vector[n](U)) -> Vector[n](U) { each math::floor(x) }

    /// The least integer that is not below x_i. A zero has the sign of x_i.
    #[operation("vector.ceiling@1", family = 12, opcode = 35, Exact, "O(n)")]
    #[cases("[-2.5, 0.75, 3.5, -0.25] => [-2, 1, 4, -0.0]", "[] => []")]
    fn ceiling(x: Vector[n](U)) -> Vector[n](U) { each math::ceil(x) }

    /// The integer nearest x_i, or the even one of two. A zero has the sign of x_i.
    #[operation("vector.round@1", family = 12, opcode = 36, Exact, "O(n)")]
    #[cases("[-2.5, 0.75, 3.5, -0.25] => [-2, 1, 4, -0.0]", "[] => []")]
    fn round(x: Vector[n](U)) -> Vector[n](U) { each math::round_ties_even(x) }

    /// x_i without its fraction. A zero has the sign of x_i.
    #[operation("vector.truncate@1", family = 12, opcode = 37, Exact, "O(n)")]
    #[cases("[-2.5, 0.75, 3.5, -0.25] => [-2, 0, 3, -0.0]", "[] => []")]
    fn truncate(x: Vector[n](U)) -> Vector[n](U) { each math::trunc(x) }

    /// The exact remainder of x_i / y_i, as C's `fmod`. It has the sign of x_i.
    #[operation("vector.modulo@1", family = 12, opcode = 38, Exact, "O(n)")]
    #[invalid("some y_i = 0")]
    #[cases("[-11, -8, 1e22], [4, 4, 7] => [-3, -0.0, 4]", "[1], [0] => invalid")]
    #[samples(y = Positive)]
    fn modulo(x: Vector[n](U), y: Vector[n](U)) -> Vector[n](U) { each math::remainder(x, y) }

    /// Whether x_i differs from y_i. The two zeros are equal.
    #[operation("vector.not-equal@1", family = 12, opcode = 45, Exact, "O(n)")]
    #[cases("[1, -0.0, 5e-324], [2, 0, 0] => [true, false, true]", "[], [] => []")]
    fn not_equal(x: Vector[n](U), y: Vector[n](U)) -> BooleanVector[n] { each x != y }

    /// Whether x_i <= y_i. The two zeros are equal.
    #[operation("vector.less-or-equal@1", family = 12, opcode = 47, Exact, "O(n)")]
    #[cases("[1, 0, 5e-324], [2, -0.0, 0] => [true, true, false]", "[], [] => []")]
    fn less_or_equal(x: Vector[n](U), y: Vector[n](U)) -> BooleanVector[n] { each x <= y }

    /// Whether x_i >= y_i. The two zeros are equal.
    #[operation("vector.greater-or-equal@1", family = 12, opcode = 49, Exact, "O(n)")]
    #[cases("[1, -0.0, 5e-324], [2, 0, 0] => [false, true, true]", "[], [] => []")]
    fn greater_or_equal(x: Vector[n](U), y: Vector[n](U)) -> BooleanVector[n] { each x >= y }
}
