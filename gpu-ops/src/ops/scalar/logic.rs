//! Comparisons of scalars, and the logic of booleans.

use crate::declare::prelude::*;

operations! {
    /// Whether x = y. The two zeros are equal.
    #[operation("scalar.equal@1", family = 6, opcode = 44, Exact, "O(1)")]
    #[cases("1, 2 => false", "-0.0, 0 => true", "5e-324, 0 => false")]
    fn equal(x: Scalar(U), y: Scalar(U)) -> Boolean { each x == y }

    /// Whether x differs from y. The two zeros are equal.
    #[operation("scalar.not-equal@1", family = 6, opcode = 45, Exact, "O(1)")]
    #[cases("1, 2 => true", "-0.0, 0 => false", "5e-324, 0 => true")]
    fn not_equal(x: Scalar(U), y: Scalar(U)) -> Boolean { each x != y }

    /// Whether x < y. The two zeros are equal.
    #[operation("scalar.less-than@1", family = 6, opcode = 46, Exact, "O(1)")]
    #[cases("1, 2 => true", "-0.0, 0 => false", "5e-324, 0 => false")]
    fn less_than(x: Scalar(U), y: Scalar(U)) -> Boolean { each x < y }

    /// Whether x <= y. The two zeros are equal.
    #[operation("scalar.less-or-equal@1", family = 6, opcode = 47, Exact, "O(1)")]
    #[cases("1, 2 => true", "-0.0, 0 => true", "5e-324, 0 => false")]
    fn less_or_equal(x: Scalar(U), y: Scalar(U)) -> Boolean { each x <= y }

    /// Whether x > y. The two zeros are equal.
    #[operation("scalar.greater-than@1", family = 6, opcode = 48, Exact, "O(1)")]
    #[cases("1, 2 => false", "-0.0, 0 => false", "5e-324, 0 => true")]
    fn greater_than(x: Scalar(U), y: Scalar(U)) -> Boolean { each x > y }

    /// Whether x >= y. The two zeros are equal.
    #[operation("scalar.greater-or-equal@1", family = 6, opcode = 49, Exact, "O(1)")]
    #[cases("1, 2 => false", "-0.0, 0 => true", "5e-324, 0 => true")]
    fn greater_or_equal(x: Scalar(U), y: Scalar(U)) -> Boolean { each x >= y }

    /// Whether both hold.
    #[operation("boolean.and@1", family = 6, opcode = 50, Exact, "O(1)")]
    #[cases("true, true => true", "true, false => false", "false, true => false")]
    fn and(a: Boolean, b: Boolean) -> Boolean { each a & b }

    /// Whether at least one holds.
    #[operation("boolean.or@1", family = 6, opcode = 51, Exact, "O(1)")]
    #[cases("true, false => true", "true, true => true", "false, false => false")]
    fn or(a: Boolean, b: Boolean) -> Boolean { each a | b }

    /// Whether exactly one holds.
    #[operation("boolean.xor@1", family = 6, opcode = 52, Exact, "O(1)")]
    #[cases("false, true => true", "true, true => false", "false, false => false")]
    fn xor(a: Boolean, b: Boolean) -> Boolean { each a ^ b }

    /// Whether a does not hold.
    #[operation("boolean.not@1", family = 6, opcode = 53, Exact, "O(1)")]
    #[cases("true => false", "false => true")]
    fn not(a: Boolean) -> Boolean { each !a }

    /// x if the condition holds, and y otherwise. Both must be valid.
    #[operation("scalar.select@1", family = 6, opcode = 54, Exact, "O(1)")]
    #[derivative("where(condition, dx, dy)")]
    #[cases("true, 1, 2 => 1", "false, 1, -0.0 => -0.0")]
    fn select(condition: Boolean, x: Scalar(U), y: Scalar(U)) -> Scalar(U) {
        each if condition { x } else { y }
    }
}
