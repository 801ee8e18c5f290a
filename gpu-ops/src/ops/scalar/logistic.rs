//! The logistic function, its inverse and its integral, each to a few ulps over its whole domain.
//!
//! Each is a well-conditioned formula in correctly rounded functions. Their first stages give the
//! same bits as the whole functions wherever they decide.

use crate::declare::prelude::*;
use crate::math::{exp, log, log1p};

operations! {
    /// 1 / (1 + e^-x).
    #[operation("scalar.logistic@1", family = 6, opcode = 39, Stable, "O(1)")]
    #[derivative("result * logistic(-x) * dx")]
    #[cases("0 => 0.5", "1 => ~0.7310585786300049", "-745 => 5e-324", "1e300 => 1")]
    fn logistic(x: Scalar) -> Scalar { each logistic_fast(x) => logistic(x, exp::slow(-x.abs())) }

    /// ln(p / (1 - p)).
    #[operation("scalar.logit@1", family = 6, opcode = 40, Stable, "O(1)")]
    #[invalid("p is outside (0, 1)")]
    #[derivative("dp / (p * (1 - p))")]
    #[cases(
        "0.9 => ~2.1972245773362196",
        "0.5 => 0",
        "0.5000000000000001 => ~4.440892098500626e-16",
        "1 => invalid",
    )]
    #[samples(p = Between(0.0, 1.0))]
    fn logit(p: Scalar) -> Scalar { each logit(p) }

    /// ln(1 + e^x).
    #[operation("scalar.softplus@1", family = 6, opcode = 41, Stable, "O(1)")]
    #[derivative("logistic(x) * dx")]
    #[cases("0 => 0.6931471805599453", "-745 => 5e-324", "1e300 => 1e300")]
    fn softplus(x: Scalar) -> Scalar {
        each softplus_fast(x) => softplus(x, log1p::slow(exp::slow(-x.abs())))
    }

    /// 1 / (1 + e^-x_i).
    #[operation("vector.logistic@1", family = 12, opcode = 39, Stable, "O(n)")]
    #[cases("[0, 2, -3] => ~[0.5, 0.8807970779778824, 0.04742587317756678]", "[] => []")]
    fn logistic_vector(x: Vector[n]) -> Vector[n] { each as logistic }

    /// ln(p_i / (1 - p_i)).
    #[operation("vector.logit@1", family = 12, opcode = 40, Stable, "O(n)")]
    #[invalid("some p_i is outside (0, 1)")]
    #[cases("[0.1, 0.5, 0.75] => ~[-2.197224577336219, 0, 1.0986122886681098]", "[0.5, 1] => invalid")]
    #[samples(p = Between(0.001, 0.999))]
    fn logit_vector(p: Vector[n]) -> Vector[n] { each as logit }

    /// ln(1 + e^x_i).
    #[operation("vector.softplus@1", family = 12, opcode = 41, Stable, "O(n)")]
    #[cases("[0, 2, -3] => ~[0.6931471805599453, 2.1269280110429727, 0.04858735157374206]", "[] => []")]
    fn softplus_vector(x: Vector[n]) -> Vector[n] { each as softplus }
}

/// From `small` = e^-|x|.
#[inline(always)]
fn logistic(x: f64, small: f64) -> f64 {
    (if x < 0.0 { small } else { 1.0 }) / (1.0 + small)
}

#[inline(always)]
fn logistic_fast(x: f64) -> (f64, bool) {
    let (small, decided) = exp::fast(-x.abs());
    (logistic(x, small), decided)
}

/// From `excess` = ln(1 + e^-|x|).
#[inline(always)]
fn softplus(x: f64, excess: f64) -> f64 {
    if x > 0.0 { x + excess } else { excess }
}

#[inline(always)]
fn softplus_fast(x: f64) -> (f64, bool) {
    let (small, first_decided) = exp::fast(-x.abs());
    let (excess, second_decided) = log1p::fast(small);
    (softplus(x, excess), first_decided & second_decided)
}

#[inline(always)]
fn logit(p: f64) -> f64 {
    // From a quarter on, 2 p - 1 is exact.
    if (0.25..1.0).contains(&p) { log1p((2.0 * p - 1.0) / (1.0 - p)) } else { log(p / (1.0 - p)) }
}
