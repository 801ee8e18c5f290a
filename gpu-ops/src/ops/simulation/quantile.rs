//! The normal quantile. **Its arithmetic decides released bits**, those of normal samples too.
//!
//! In w = -ln(4 p (1 - p)), the quantile over p - 1/2 is smooth enough for one polynomial to serve all
//! but one p in 8,000, with no branch and no table: Giles's choice of variable for the inverse error
//! function. In the tails, each binade of w has a polynomial for the quantile over sqrt(w).

use super::logarithm::ln_scaled;
use super::tables::{CENTRAL, CENTRAL_PIVOT, TAILS};
use crate::arch::draws::coefficients;
use crate::arch::{fma, sqrt, unroll};
use crate::declare::prelude::*;
use crate::math::bits::{exponent, power_of_two};
use crate::ops::statistics::ln;

operations! {
    /// The x at which `probability.normal-cdf` is p, within 4 ulps down to the least subnormal p. Where
    /// 1 - p is exact, it gives exactly -x.
    #[operation("probability.normal-quantile@1", family = 11, opcode = 3, Stable, "O(1)")]
    #[invalid("p is outside (0, 1)")]
    #[derivative("guarded(dp * (2.5066282746310007 * exp(0.5 * square(result))))")]
    #[cases(
        "0.975 => ~1.9599639845400538",
        "0.5000000000000001 => ~2.782916424671767e-16",
        "1e-5 => ~-4.264890793922825",
        "5e-324 => ~-38.467405617144344",
        "0.9999999999999999 => ~8.209536151601387",
        "0.5 => 0",
        "0 => invalid",
        "1 => invalid",
    )]
    #[samples(p = Between(0.0, 1.0))]
    fn normal_quantile(p: Scalar) -> Scalar { each fast(p) => slow(p) }

    /// `probability.normal-quantile` of each element.
    #[operation("vector.normal-quantile@1", family = 13, opcode = 3, Stable, "O(n)")]
    #[invalid("some p_i is outside (0, 1)")]
    #[cases("[0.1, 0.5, 1e-20] => ~[-1.2815515655446004, 0, -9.262340089798407]", "[0.5, 1.5] => invalid")]
    #[samples(p = Between(1e-9, 0.999999))]
    fn normal_quantile_vector(p: Vector[n]) -> Vector[n] { each as normal_quantile }
}

coefficients!(fn central_coefficient = CENTRAL);

/// The least 4 p (1 - p) of the central polynomial.
const LEAST_CENTRAL: f64 = power_of_two(-12);

/// 4 p (1 - p), rounded once. It is positive exactly within the domain.
#[inline(always)]
fn parabola(p: f64) -> f64 {
    4.0 * fma(-p, p, p)
}

/// The central polynomial, and whether p lies within its reach.
#[inline(always)]
pub fn fast(p: f64) -> (f64, bool) {
    let variance = fma(-p, p, p);
    let u = -f64::from_bits(CENTRAL_PIVOT) - ln_scaled(variance, 2);
    // The even and the odd powers make two chains that run side by side.
    const DEGREE: usize = CENTRAL.len() - 1;
    let square = u * u;
    let mut even = central_coefficient(DEGREE);
    let mut odd = central_coefficient(DEGREE - 1);
    unroll::<{ DEGREE / 2 - 1 }>(
        #[inline(always)]
        |k| {
            even = fma(even, square, central_coefficient(DEGREE - 2 - 2 * k));
            odd = fma(odd, square, central_coefficient(DEGREE - 3 - 2 * k));
        },
    );
    ((p - 0.5) * fma(fma(even, u, odd), u, central_coefficient(0)), variance >= LEAST_CENTRAL / 4.0)
}

/// The quantile of any p, or NaN, with the central polynomial in line.
#[inline(always)]
pub fn quantile(p: f64) -> f64 {
    match fast(p) {
        (x, true) => x,
        (_, false) => slow(p),
    }
}

/// The quantile of any p, or NaN.
#[inline(never)]
pub fn slow(p: f64) -> f64 {
    if parabola(p) >= LEAST_CENTRAL {
        return fast(p).0;
    }
    let w = -ln(parabola(p));
    match TAILS.get((exponent(w) - 3) as usize) {
        Some(row) if parabola(p) > 0.0 => {
            let u = w * power_of_two(-exponent(w)) - 1.5;
            let ratio = row.iter().rev().fold(0.0, |sum, &coefficient| sum * u + f64::from_bits(coefficient));
            (ratio * sqrt(w)).copysign(p - 0.5)
        }
        _ => f64::NAN,
    }
}
