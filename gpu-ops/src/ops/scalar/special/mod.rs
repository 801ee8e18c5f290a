//! The gamma and beta functions. Their error bounds are tested against mpmath, not proved.

mod gamma;
mod incomplete;
#[rustfmt::skip]
mod tables;

use crate::declare::prelude::*;

operations! {
    /// ln Gamma(x) where Gamma(x) is positive; exactly 0 at 1 and 2. The error is below 2e-14 of the
    /// result plus 4e-15, or plus 2e-14 for a negative x.
    #[operation("special.log-gamma@1", family = 5, opcode = 29, Stable, "O(1)")]
    #[invalid("x is a pole, or Gamma(x) < 0")]
    #[cases(
        "0.5 => ~0.5723649429247001",
        "1 => 0",
        "-1.5 => ~0.860047015376481",
        "-0.5 => invalid",
        "-2 => invalid",
    )]
    #[samples(x = Positive)]
    fn log_gamma(x: Scalar) -> Scalar { each gamma::positive_log_gamma(x) => gamma::log_gamma(x) }

    /// ln |Gamma(x)|, as C's `lgamma`; exactly 0 at 1 and 2. The error is below 2e-14 of the result
    /// plus 4e-15, or plus 2e-14 for a negative x.
    #[operation("special.log-gamma@2", family = 5, opcode = 1029, Stable, "O(1)")]
    #[invalid("x is 0 or a negative whole number")]
    #[cases(
        "0.5 => ~0.5723649429247001",
        "1 => 0",
        "-0.5 => ~1.2655121234846454",
        "-100.25 => ~-363.4009232278215",
        "-2 => invalid",
    )]
    #[samples(x = Between(-30.1, 100.0))]
    fn log_gamma_2(x: Scalar) -> Scalar { each gamma::positive_log_gamma(x) => gamma::log_abs_gamma(x) }

    /// Gamma(a) Gamma(b) / Gamma(a + b), which is 0 where the exact a + b is a pole. The relative error
    /// is below 1e-13 + 2e-15 (|ln B| + c), where c is the condition number.
    #[operation("special.beta@1", family = 5, opcode = 28, Stable, "O(1)")]
    #[invalid("a or b is a pole, or Gamma is negative at a, b or a + b")]
    #[cases(
        "3, 4 => ~0.016666666666666666",
        "1e200, 1 => ~1e-200",
        "-1.5, 0.5 => 0",
        "-1.5, 1 => invalid",
        "0, 1 => invalid",
    )]
    #[samples(a = Positive, b = Positive)]
    fn beta(a: Scalar, b: Scalar) -> Scalar { each gamma::positive_beta(a, b) }

    /// Gamma(a) Gamma(b) / Gamma(a + b) with its sign, which is 0 where the exact a + b is a pole. The
    /// relative error is below 1e-13 + 2e-15 (|ln |B|| + c), where c is the condition number.
    #[operation("special.beta@2", family = 5, opcode = 1028, Stable, "O(1)")]
    #[invalid("a or b is 0 or a negative whole number")]
    #[cases(
        "3, 4 => ~0.016666666666666666",
        "-1.5, 1 => ~-0.6666666666666666",
        "-0.25, -0.5 => ~-3.594420704206777",
        "-1e-200, 3 => ~-1e200",
        "-0.5, 0.5 => 0",
        "-1, 0.5 => invalid",
    )]
    #[samples(a = Between(-10.1, 50.0), b = Between(-10.1, 50.0))]
    fn beta_2(a: Scalar, b: Scalar) -> Scalar { each gamma::beta(a, b) }

    /// The probability that a beta variable with the shapes a and b is at most x. The relative error is
    /// below 1e-13 + 2e-15 (|ln I| + c), where c is the condition number.
    #[operation("special.regularized-incomplete-beta@1", family = 5, opcode = 30, Stable, "O(1)")]
    #[invalid("x is outside [0, 1], a <= 0, or b <= 0")]
    #[derivative(
        "guarded(dx * coalesce( \
            exp(guarded((a - 1) * log(x)) + guarded((b - 1) * log1p(-x)) + (lgamma(a + b) - lgamma(a) - lgamma(b))), \
            guarded(pow(x, a - 1) * pow(1 - x, b - 1) / beta(a, b))))"
    )]
    #[cases(
        "0.25, 2, 3 => ~0.26171875",
        "0.5, 1e20, 1e20 => ~0.5",
        "1e-200, 1, 1e200 => ~0.6321205588285577",
        "1, 2, 0 => invalid",
    )]
    #[samples(x = Between(0.0, 1.0), a = Positive, b = Positive)]
    fn regularized_incomplete_beta(x: Scalar, a: Scalar, b: Scalar) -> Scalar {
        each incomplete::regularized_beta(x, a, b)
    }

    /// `special.log-gamma` of each element.
    #[operation("vector.log-gamma@1", family = 14, opcode = 29, Stable, "O(n)")]
    #[invalid("some x_i is a pole, or Gamma(x_i) < 0")]
    #[cases("[0.5, 1, -1.5] => ~[0.5723649429247001, 0, 0.860047015376481]", "[1, -2] => invalid")]
    #[samples(x = Positive)]
    fn log_gamma_vector(x: Vector[n]) -> Vector[n] { each as log_gamma }

    /// `special.log-gamma` of each element.
    #[operation("vector.log-gamma@2", family = 14, opcode = 1029, Stable, "O(n)")]
    #[invalid("some x_i is 0 or a negative whole number")]
    #[cases("[0.5, 1, -0.5] => ~[0.5723649429247001, 0, 1.2655121234846454]", "[1, -2] => invalid")]
    #[samples(x = Between(-1.1, 100.0))]
    fn log_gamma_vector_2(x: Vector[n]) -> Vector[n] { each as log_gamma_2 }

    /// `special.beta` of each a_i and b_i.
    #[operation("vector.beta@1", family = 14, opcode = 28, Stable, "O(n)")]
    #[invalid("some a_i and b_i have no result")]
    #[cases("[3, 0.5], [4, 0.5] => ~[0.016666666666666666, 3.141592653589793]", "[0], [1] => invalid")]
    #[samples(a = Between(0.01, 50.0), b = Between(0.01, 50.0))]
    fn beta_vector(a: Vector[n], b: Vector[n]) -> Vector[n] { each as beta }

    /// `special.beta` of each a_i and b_i.
    #[operation("vector.beta@2", family = 14, opcode = 1028, Stable, "O(n)")]
    #[invalid("some a_i or b_i is 0 or a negative whole number")]
    #[cases("[3, -0.5], [4, 1] => ~[0.016666666666666666, -2]", "[0], [1] => invalid")]
    #[samples(a = Between(-10.1, 50.0), b = Between(-10.1, 50.0))]
    fn beta_vector_2(a: Vector[n], b: Vector[n]) -> Vector[n] { each as beta_2 }

    /// `special.regularized-incomplete-beta` of each x_i, a_i and b_i.
    #[operation("vector.regularized-incomplete-beta@1", family = 14, opcode = 30, Stable, "O(n)")]
    #[invalid("some x_i is outside [0, 1], a_i <= 0, or b_i <= 0")]
    #[cases(
        "[0.25, 0.7], [2, 0.5], [3, 1.5] => ~[0.26171875, 0.9227257100124544]",
        "[1], [2], [0] => invalid",
    )]
    #[samples(x = Between(0.0, 1.0), a = Positive, b = Positive)]
    fn regularized_incomplete_beta_vector(x: Vector[n], a: Vector[n], b: Vector[n]) -> Vector[n] {
        each as regularized_incomplete_beta
    }
}
