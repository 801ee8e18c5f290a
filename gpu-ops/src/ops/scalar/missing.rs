//! Operations that look at an invalid operand, which for a cell of a series means a missing one.

use crate::declare::prelude::*;

operations! {
    /// x if the condition holds, and else y, whether or not the other one is valid.
    #[operation("scalar.if@1", family = 18, opcode = 0, Exact, "O(1)")]
    #[invalid("the condition or the chosen operand is invalid; the other operand may be")]
    #[derivative("if(condition, dx, dy)")]
    #[cases("true, 1, 2 => 1", "false, 1, -0.0 => -0.0")]
    fn choice(condition: OptionalBoolean, x: OptionalScalar(U), y: OptionalScalar(U)) -> Scalar(U) {
        each choose(condition, x, y); invalid operands are Seen
    }

    /// x, or y where x is invalid.
    #[operation("scalar.coalesce@1", family = 18, opcode = 1, Exact, "O(1)")]
    #[invalid("both operands are invalid; one may be")]
    #[derivative("if(is-missing(x), dy, dx)")]
    #[cases("1, 2 => 1")]
    fn coalesce(x: OptionalScalar(U), y: OptionalScalar(U)) -> Scalar(U) {
        each if x.is_finite() { x } else { y }; invalid operands are Seen
    }

    /// Whether x is invalid. The result never is.
    #[operation("scalar.is-missing@1", family = 18, opcode = 2, Exact, "O(1)")]
    #[cases("1 => false")]
    fn is_missing(x: OptionalScalar(U)) -> Boolean { each !x.is_finite(); invalid operands are Seen }

    /// x, if the condition holds.
    #[operation("scalar.keep-if@1", family = 18, opcode = 3, Exact, "O(1)")]
    #[invalid("the condition is false")]
    #[derivative("dx")]
    #[cases("3, true => 3", "3, false => invalid")]
    fn keep_if(x: Scalar(U), condition: Boolean) -> Scalar(U) { each if condition { x } else { f64::NAN } }

    /// `scalar.if` for booleans.
    #[operation("boolean.if@1", family = 18, opcode = 4, Exact, "O(1)")]
    #[invalid("the condition or the chosen operand is invalid; the other operand may be")]
    #[cases("true, false, true => false", "false, false, true => true")]
    fn boolean_choice(condition: OptionalBoolean, a: OptionalBoolean, b: OptionalBoolean) -> OptionalBoolean {
        each truth(choose(condition, a, b)); invalid operands are Seen
    }

    /// `scalar.coalesce` for booleans.
    #[operation("boolean.coalesce@1", family = 18, opcode = 5, Exact, "O(1)")]
    #[invalid("both operands are invalid; one may be")]
    #[cases("false, true => false")]
    fn boolean_coalesce(a: OptionalBoolean, b: OptionalBoolean) -> OptionalBoolean {
        each truth(if a.is_finite() { a } else { b }); invalid operands are Seen
    }

    /// `scalar.is-missing` for a boolean.
    #[operation("boolean.is-missing@1", family = 18, opcode = 6, Exact, "O(1)")]
    #[cases("false => false")]
    fn boolean_is_missing(a: OptionalBoolean) -> Boolean { each as is_missing }

    /// `scalar.keep-if` for a boolean.
    #[operation("boolean.keep-if@1", family = 18, opcode = 7, Exact, "O(1)")]
    #[invalid("the condition is false")]
    #[cases("false, true => false", "true, false => invalid")]
    fn boolean_keep_if(a: Boolean, condition: Boolean) -> OptionalBoolean {
        each if condition { a.into() } else { f64::NAN }
    }

    /// a and b as in SQL: false if one is false, whether or not the other is valid.
    #[operation("boolean.three-valued-and@1", family = 18, opcode = 8, Exact, "O(1)")]
    #[invalid("an operand is invalid, and neither is false")]
    #[cases("true, true => true", "true, false => false")]
    fn three_valued_and(a: OptionalBoolean, b: OptionalBoolean) -> OptionalBoolean {
        each decided_by(0.0, truth(a), truth(b)); invalid operands are Seen
    }

    /// a or b as in SQL: true if one is true, whether or not the other is valid.
    #[operation("boolean.three-valued-or@1", family = 18, opcode = 9, Exact, "O(1)")]
    #[invalid("an operand is invalid, and neither is true")]
    #[cases("true, false => true", "false, false => false")]
    fn three_valued_or(a: OptionalBoolean, b: OptionalBoolean) -> OptionalBoolean {
        each decided_by(1.0, truth(a), truth(b)); invalid operands are Seen
    }

    /// 1 if a holds, and else +0.
    #[operation("boolean.indicator@1", family = 18, opcode = 10, Exact, "O(1)")]
    #[cases("true => 1", "false => 0")]
    fn indicator(a: Boolean) -> Scalar { each f64::from(a) }
}

/// 0, 1 or NaN. As a truth value, any finite cell but 0 is true.
#[inline(always)]
fn truth(cell: f64) -> f64 {
    if cell.is_finite() { f64::from(cell != 0.0) } else { f64::NAN }
}

#[inline(always)]
fn choose(condition: f64, x: f64, y: f64) -> f64 {
    let chosen = if condition != 0.0 { x } else { y };
    if condition.is_finite() { chosen } else { f64::NAN }
}

/// The truth value `decisive` if either operand is, and else the other one, or NaN if an operand is.
#[inline(always)]
fn decided_by(decisive: f64, a: f64, b: f64) -> f64 {
    if (a == decisive) | (b == decisive) { decisive } else { a * b }
}
