//! ln Gamma and the beta function.
//!
//! Small arguments are stepped to within 1/2 of 2, where a Taylor series holds; large ones take
//! Stirling's series. In a quotient of gammas, the large terms of that series are cancelled by hand.

use core::f64::consts::PI;

use super::tables::{HALF_LN_TAU, STIRLING, TAYLOR};
use crate::arch::{fma, unroll};
use crate::math::bits::power_of_two;
use crate::math::double::two_sum;
use crate::math::{self, round_ties_even};
use crate::ops::statistics::ln;

/// From here on, Stirling's series is good to 2^-58.
pub const LARGE: f64 = 10.0;

/// Below this, Gamma(x) is 1 / x, and x is nothing beside any other double's distance from a pole but 0.
const TINY: f64 = power_of_two(-120);

// One copy of each, since they are called from many places.
#[inline(never)]
pub fn exp(x: f64) -> f64 {
    math::exp(x)
}

#[inline(never)]
pub fn log(x: f64) -> f64 {
    math::log(x)
}

#[inline(never)]
pub fn log1p(x: f64) -> f64 {
    math::log1p(x)
}

/// |sin(pi t)|, for t within about 1/2 of zero.
#[inline(never)]
fn sine(t: f64) -> f64 {
    math::sin(PI * t.abs())
}

fn polynomial(coefficients: &[u64], x: f64) -> f64 {
    coefficients.iter().rev().fold(0.0, |value, &coefficient| value * x + f64::from_bits(coefficient))
}

/// ln Gamma(2 + t), for |t| <= 1/2.
fn near_two(t: f64) -> f64 {
    t * polynomial(&TAYLOR, t)
}

/// ln Gamma(x) - (x - 1/2) ln x + x - ln(2 pi) / 2, for a large x.
fn stirling_rest(x: f64) -> f64 {
    polynomial(&STIRLING, 1.0 / (x * x)) / x
}

/// What Stirling's formula leaves of ln B(a, b), for large a and b.
pub fn beta_rest(a: f64, b: f64) -> f64 {
    stirling_rest(a) + stirling_rest(b) - stirling_rest(a + b)
}

/// The signed distance of `high + low` from an integer near it, and whether Gamma is positive there
/// if the argument is negative.
fn between_poles(high: f64, low: f64) -> (f64, bool) {
    let pole = round_ties_even(high);
    let t = (high - pole) + low;
    let even = round_ties_even(0.5 * pole) == 0.5 * pole;
    (t, t != 0.0 && even == (t > 0.0))
}

fn has_logarithm(x: f64) -> bool {
    x > 0.0 || between_poles(x, 0.0).1
}

fn is_pole(x: f64) -> bool {
    x <= 0.0 && x == round_ties_even(x)
}

/// A polynomial as two chains of `fma` in x^2, which overlap.
#[inline(always)]
fn fused_polynomial(coefficients: &[u64], x: f64) -> f64 {
    let square = x * x;
    let mut chains = [0.0; 2];
    unroll::<16>(
        #[inline(always)]
        |k| {
            for (parity, chain) in chains.iter_mut().enumerate() {
                if let Some(&coefficient) = coefficients.get(2 * (15 - k) + parity) {
                    *chain = fma(*chain, square, f64::from_bits(coefficient));
                }
            }
        },
    );
    fma(chains[1], x, chains[0])
}

/// ln Gamma(x), and whether x is positive, as it must be. Both series share one logarithm, with no branch.
#[inline(always)]
pub fn positive_log_gamma(x: f64) -> (f64, bool) {
    let nearest = round_ties_even(x);
    let t = x - nearest;
    // The steps between x and 2 + t.
    let mut product = if nearest < 2.0 { x } else { 1.0 } * if nearest < 1.0 { x + 1.0 } else { 1.0 };
    unroll::<{ LARGE as usize - 2 }>(
        #[inline(always)]
        |k| product *= if (k + 2) as f64 + 0.5 < nearest { t + (k + 2) as f64 } else { 1.0 },
    );
    let logarithm = ln(if x < LARGE { product } else { x });
    let inverse = 1.0 / x;
    let small = fma(t, fused_polynomial(&TAYLOR, t), if nearest < 2.0 { 0.0 - logarithm } else { logarithm });
    let rest =
        fma(inverse, fused_polynomial(&STIRLING, inverse * inverse), f64::from_bits(HALF_LN_TAU) - 0.5);
    let large = fma(x - 0.5, logarithm - 1.0, rest);
    (if x < LARGE { small } else { large }, x > 0.0)
}

/// NaN unless Gamma(x) is positive.
#[inline(never)]
pub fn log_gamma(x: f64) -> f64 {
    if has_logarithm(x) { log_abs_gamma(x) } else { f64::NAN }
}

/// ln |Gamma(x)|, or NaN at a pole.
#[inline(never)]
pub fn log_abs_gamma(x: f64) -> f64 {
    let nearest = round_ties_even(x);
    let t = x - nearest;
    if is_pole(x) {
        f64::NAN
    } else if -2.0 * LARGE < x && x < 0.0 {
        // Up to here the result has zeros, near which the terms of the reflection would cancel.
        near_two(t) - log((nearest as i32..2).fold(1.0, |product, k| product * (t + f64::from(k))).abs())
    } else {
        let mirrored = positive_log_gamma(x.abs()).0;
        if x > 0.0 { mirrored } else { log(PI / (-x * sine(t))) - mirrored }
    }
}

/// ln Gamma(1 + a), with a small relative error however small a is.
pub fn log_factorial(a: f64) -> f64 {
    if a < 0.5 { near_two(a) - log1p(a) } else { log_gamma(1.0 + a) }
}

/// ln(Gamma(b + a) / (Gamma(b) b^a)) for a large b and an a that is not, with an error in proportion to a.
#[inline(never)]
pub fn log_rising_excess(a: f64, b: f64) -> f64 {
    let share = a / b;
    let ratio = b / (a + b);
    let slope = if share > 0.0 { log1p(share) / share } else { 1.0 };
    // Term k of Stirling's series falls by the factor ratio^m, and 1 - ratio^m has 1 - ratio as a factor.
    let mut fall = 0.0;
    let mut geometric = 1.0;
    let mut power = 1.0 / b;
    for coefficient in STIRLING {
        fall += f64::from_bits(coefficient) * power * geometric;
        (geometric, power) = (1.0 + ratio + ratio * ratio * geometric, power / (b * b));
    }
    a * (slope * (1.0 + (a - 0.5) / b) - 1.0 - fall / (a + b))
}

/// ln B(a, b), for positive a and b.
#[inline(never)]
fn log_beta(a: f64, b: f64) -> f64 {
    let (a, b) = if a < b { (a, b) } else { (b, a) };
    if a >= LARGE {
        let share = a / b;
        let powers = (a - 0.5) * log(share / (1.0 + share)) - b * log1p(share);
        powers + (f64::from_bits(HALF_LN_TAU) - 0.5 * log(b) + beta_rest(a, b))
    } else if b >= LARGE {
        log_gamma(a) - a * log(b) - log_rising_excess(a, b)
    } else {
        log_gamma(a) + (log_gamma(b) - log_gamma(a + b))
    }
}

/// NaN unless Gamma is positive at a and b, and not negative at a + b.
#[inline(always)]
pub fn positive_beta(a: f64, b: f64) -> f64 {
    let value = if has_logarithm(a) && has_logarithm(b) { beta(a, b) } else { f64::NAN };
    // A result that underflows still has its sign.
    if value.is_sign_negative() { f64::NAN } else { value }
}

/// NaN at a pole of a or b. The reflection formula turns each negative argument into a positive one.
#[inline(never)]
pub fn beta(a: f64, b: f64) -> f64 {
    let (a, b) = if a < b { (a, b) } else { (b, a) };
    if is_pole(a) || is_pole(b) {
        return f64::NAN;
    }
    if a > 0.0 {
        return exp(log_beta(a, b));
    }
    let (sum, error) = two_sum(a, b);
    let sine_of = |x| sine(between_poles(x, 0.0).0);
    // Here a product of an argument and its sine could underflow.
    if a > -TINY || -TINY < b && b < 0.0 {
        return if -a < b { sum / b / a } else { sum / a / b + 0.0 };
    }
    let (t, positive_at_sum) = between_poles(sum, error);
    let logarithm = if sum > 0.0 {
        log(PI / (-a * sine_of(a))) - log_beta(-a, sum)
    } else if t == 0.0 {
        return 0.0;
    } else if b > 0.0 {
        log(sine(t) / sine_of(a)) + log_beta(b, 1.0 - sum)
    } else {
        log(PI * -sum * sine(t) / (a * sine_of(a) * b * sine_of(b))) - log_beta(-a, -b)
    };
    let is_positive = (has_logarithm(a) == has_logarithm(b)) == (sum > 0.0 || positive_at_sum);
    exp(logarithm) * if is_positive { 1.0 } else { -1.0 }
}
