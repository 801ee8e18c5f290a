//! Functions of vectors, element by element.

use crate::declare::prelude::*;
use crate::ops::{elementary, scalar};

operations! {
    /// x_i + y_i.
    #[operation("vector.add@1", family = 10, opcode = 2, Exact, "O(n)")]
    #[cases("[1, 2], [0.5, -2] => [1.5, 0]", "[], [] => []", "[1, 1e308], [1, 1e308] => invalid")]
    fn add(x: Vector[n](U), y: Vector[n](U)) -> Vector[n](U) { each as scalar::arithmetic::add }

    /// x_i - y_i.
    #[operation("vector.subtract@1", family = 10, opcode = 47, Exact, "O(n)")]
    #[cases("[1, 2], [0.5, 2] => [0.5, 0]", "[1e308], [-1e308] => invalid")]
    fn subtract(x: Vector[n](U), y: Vector[n](U)) -> Vector[n](U) { each as scalar::arithmetic::subtract }

    /// x_i * y_i.
    #[operation("vector.multiply@1", family = 10, opcode = 26, Exact, "O(n)")]
    #[cases("[3, -2], [0.5, 0] => [1.5, -0.0]", "[1e200], [1e200] => invalid")]
    fn multiply(x: Vector[n](U), y: Vector[n](V)) -> Vector[n](U*V) { each as scalar::arithmetic::multiply }

    /// x_i * c.
    #[operation("vector.scale@1", family = 10, opcode = 39, Exact, "O(n)")]
    #[cases("[1, -2], 2.5 => [2.5, -5]", "[1e200], 1e200 => invalid")]
    fn scale(x: Vector[n](U), c: Scalar(V)) -> Vector[n](U*V) { each as scalar::arithmetic::multiply }

    /// x_i where it is above zero, and +0 elsewhere.
    #[operation("vector.positive-part@1", family = 10, opcode = 31, Exact, "O(n)")]
    #[cases("[2, -3, -0.0, 5e-324] => [2, 0, 0, 5e-324]")]
    fn positive_part(x: Vector[n](U)) -> Vector[n](U) { each as scalar::arithmetic::positive_part }

    /// e^x_i. Very negative elements give subnormal numbers, then +0.
    #[operation("vector.exponential@1", family = 10, opcode = 12, Rounded, "O(n)")]
    #[cases("[0, 1] => [1, 2.718281828459045]", "[-745, -746] => [5e-324, 0]", "[710] => invalid")]
    #[samples(x = Between(-750.0, 709.0))]
    fn exponential(x: Vector[n]) -> Vector[n] { each as elementary::exponential::exponential }

    /// ln x_i.
    #[operation("vector.natural-logarithm@1", family = 10, opcode = 27, Rounded, "O(n)")]
    #[invalid("some x_i <= 0")]
    #[cases("[1, 2, 10] => [0, 0.6931471805599453, 2.302585092994046]", "[1, 0] => invalid", "[-1] => invalid")]
    #[samples(x = Positive)]
    fn natural_logarithm(x: Vector[n]) -> Vector[n] { each as elementary::exponential::natural_logarithm }

    /// Whether x_i > y_i.
    #[operation("vector.greater-than@1", family = 10, opcode = 15, Exact, "O(n)")]
    #[cases("[2, 1, 0], [1, 2, -0.0] => [true, false, false]")]
    fn greater_than(x: Vector[n](U), y: Vector[n](U)) -> BooleanVector[n] {
        each as scalar::logic::greater_than
    }

    /// when_true_i where condition_i holds, and when_false_i elsewhere.
    #[operation("vector.select@1", family = 10, opcode = 40, Exact, "O(n)")]
    #[cases("[true, false], [1, 2], [3, -0.0] => [1, -0.0]")]
    fn select(condition: BooleanVector[n], when_true: Vector[n](U), when_false: Vector[n](U)) -> Vector[n](U) {
        each as scalar::logic::select
    }

    /// Whether x_i < y_i.
    #[operation("vector.less-than@1", family = 10, opcode = 20, Exact, "O(n)")]
    #[cases("[2, 1, -0.0], [1, 2, 0] => [false, true, false]", "[], [] => []")]
    fn less_than(x: Vector[n](U), y: Vector[n](U)) -> BooleanVector[n] { each as scalar::logic::less_than }

    /// Whether x_i = y_i. The two zeros are equal.
    #[operation("vector.equal@1", family = 10, opcode = 11, Exact, "O(n)")]
    #[cases("[2, 5e-324, -0.0], [2, 0, 0] => [true, false, true]", "[], [] => []")]
    fn equal(x: Vector[n](U), y: Vector[n](U)) -> BooleanVector[n] { each as scalar::logic::equal }

    /// |x_i|.
    #[operation("vector.absolute@1", family = 10, opcode = 0, Exact, "O(n)")]
    #[cases("[-2, 3, -0.0] => [2, 3, 0]", "[] => []")]
    fn absolute(x: Vector[n](U)) -> Vector[n](U) { each as scalar::arithmetic::absolute }

    /// 1 where x_i is above zero, -1 where it is below, and +0 for both zeros.
    #[operation("vector.sign@1", family = 10, opcode = 41, Exact, "O(n)")]
    #[cases("[-2, 5e-324, -0.0] => [-1, 1, 0]", "[] => []")]
    fn sign(x: Vector[n](U)) -> Vector[n] { each as scalar::arithmetic::sign }

    /// x_i + c.
    #[operation("vector.add-scalar@1", family = 10, opcode = 1, Exact, "O(n)")]
    #[cases("[1, -2], 2 => [3, 0]", "[1e308], 1e308 => invalid")]
    fn add_scalar(x: Vector[n](U), c: Scalar(U)) -> Vector[n](U) { each as scalar::arithmetic::add }

    /// x_i / y_i.
    #[operation("vector.divide@1", family = 10, opcode = 9, Exact, "O(n)")]
    #[invalid("some y_i = 0")]
    #[cases("[3, 0], [4, -1] => [0.75, -0.0]", "[1, 0], [1, 0] => invalid")]
    fn divide(x: Vector[n](U), y: Vector[n](V)) -> Vector[n](U/V) { each as scalar::arithmetic::divide }

    /// x_i * x_i.
    #[operation("vector.square@1", family = 10, opcode = 45, Exact, "O(n)")]
    #[cases("[-3, 0.5, -0.0] => [9, 0.25, 0]", "[1e200] => invalid")]
    fn square(x: Vector[n](U)) -> Vector[n](U^2) { each as scalar::arithmetic::square }

    /// sin x_i, in radians. A huge element is reduced exactly.
    #[operation("vector.sine@1", family = 12, opcode = 21, Rounded, "O(n)")]
    #[cases("[2, -0.0] => [0.9092974268256817, -0.0]", "[1e300] => [-0.8178819121159085]")]
    fn sine(x: Vector[n]) -> Vector[n] { each as elementary::circular::sine }

    /// The IEEE square root of x_i, which keeps the sign of a zero.
    #[operation("vector.square-root@1", family = 10, opcode = 44, Exact, "O(n)")]
    #[invalid("some x_i < 0")]
    #[cases("[9, 2, -0.0] => [3, 1.4142135623730951, -0.0]", "[1, -1] => invalid")]
    #[samples(x = Positive)]
    fn square_root(x: Vector[n](U)) -> Vector[n](U^(1/2)) { each as scalar::arithmetic::square_root }

    /// x_i^p, as IEEE 754 defines `pow`: anything to the power 0 is 1, and an odd p keeps the sign of x_i.
    #[operation("vector.power@1", family = 10, opcode = 32, Rounded, "O(n)")]
    #[invalid("some x_i < 0 and p is not whole, or some x_i = 0 and p < 0")]
    #[cases(
        "[2, -3, -0.0], 3 => [8, -27, -0.0]",
        "[2, 6.25], 0.5 => [1.4142135623730951, 2.5]",
        "[0], -1 => invalid",
        "[-8], 0.5 => invalid",
    )]
    #[samples(x = Positive, p = Between(-1.0, 1.0))]
    fn power(x: Vector[n], p: Scalar) -> Vector[n] { each as elementary::exponential::power }

    /// As many copies of c as `like` has elements. Inside a fused chain it takes no memory.
    #[operation("vector.fill-like@1", family = 16, opcode = 0, Exact, "O(n)")]
    #[derivative("dc", flat(like))]
    #[cases("[7, 8, 9], 1.5 => [1.5, 1.5, 1.5]", "[7], -0.0 => [-0.0]", "[], 1 => []")]
    fn fill_like(like: Vector[n](U), c: Scalar(V)) -> Vector[n](V) { each c }
}
