//! The regularized incomplete beta function, in a bounded number of steps.
//!
//! The lower tail is x^a y^b / B(a, b), with y = 1 - x, over a continued fraction; the upper tail is
//! the lower one of the mirrored problem. The fraction is that of DiDonato and Morris (1992), whose
//! terms use the distance from the mean and so survive a huge shape. It has two weak regions:
//!
//! - within two deviations of the mean of two large shapes it is slow, so it is taken at that
//!   distance, and the Taylor series of the density is integrated from there;
//! - for a below 1 the tail may be near 1, so its complement comes from the logarithm of a power series.

use super::gamma::{LARGE, beta_rest, exp, log, log_factorial, log_rising_excess, log1p};
use super::tables::HALF_LN_TAU;
use crate::arch::{fma, sqrt};
use crate::math::bits::power_of_two;
use crate::math::double::{two_product, two_sum};
use crate::math::exp::rough_expm1;
use crate::math::minimum;

/// Above this in both shapes, the density is near enough to a normal one for its Taylor series.
const NEARLY_NORMAL: f64 = 100.0;
/// The deviations from the mean at which the continued fraction takes over.
const CENTRE: f64 = 2.0;
/// Several times what the fraction or the power series needs anywhere.
const MAX_TERMS: u32 = 600;
const NEGLIGIBLE: f64 = power_of_two(-57);

/// One end of the interval: a shape, and the distance of the point from that end.
#[derive(Clone, Copy)]
struct End {
    shape: f64,
    distance: f64,
}

/// The integral from `near` to the point.
#[derive(Clone, Copy)]
struct Tail {
    near: End,
    far: End,
    /// a y - b x: how far the point lies below the mean, times a + b.
    gap: f64,
}

/// NaN outside the domain.
#[inline(never)]
pub fn regularized_beta(x: f64, a: f64, b: f64) -> f64 {
    if !((0.0..=1.0).contains(&x) && a > 0.0 && b > 0.0) {
        return f64::NAN;
    }
    if x == 0.0 || x == 1.0 {
        return x.abs();
    }
    let (y, y_error) = two_sum(1.0, -x);
    let (product, product_error) = two_product(b, x);
    let gap = fma(a, y, -product) + (a * y_error - product_error);
    let (lower, upper) = (End { shape: a, distance: x }, End { shape: b, distance: y });
    let mirrored = Tail { near: upper, far: lower, gap: -gap };
    let probability = if gap >= x - y {
        Tail { near: lower, far: upper, gap }.integral()
    } else if b < 1.0 {
        mirrored.complement_by_series()
    } else {
        1.0 - mirrored.integral()
    };
    probability.clamp(0.0, 1.0) + 0.0
}

/// e - ln(1 + e), given 1 + e too.
fn log_deficit(e: f64, one_plus_e: f64) -> f64 {
    if e.abs() > 0.5 {
        return e - log(one_plus_e);
    }
    // ln(1 + e) = 2 artanh r.
    let r = e / (2.0 + e);
    let series = (0..18).rev().fold(0.0, |sum, k| sum * (r * r) + 1.0 / f64::from(2 * k + 3));
    r * (e - 2.0 * r * r * series)
}

/// ln(x^a / (a B(a, b))) for an a that is not large, with an error in proportion to a.
#[inline(never)]
fn log_leading(End { shape: a, distance: x }: End, mut b: f64) -> f64 {
    let mut steps = 0.0;
    while b < LARGE {
        steps += if a / b < f64::INFINITY { log1p(a / b) } else { log(a) - log(b) };
        b += 1.0;
    }
    let log_product = if x * b < f64::MIN_POSITIVE { log(x) + log(b) } else { log(x * b) };
    a * log_product + log_rising_excess(a, b) - steps - log_factorial(a)
}

impl Tail {
    /// a b / (a + b), the variance of the gap.
    fn variance(self) -> f64 {
        let (a, b) = (self.near.shape, self.far.shape);
        if a < b { a / (1.0 + a / b) } else { b / (1.0 + b / a) }
    }

    #[inline(never)]
    fn integral(self) -> f64 {
        let a = self.near.shape;
        let b = self.far.shape;
        let deviation = sqrt(self.variance());
        if minimum(a, b) < NEARLY_NORMAL || self.gap >= CENTRE * deviation {
            return self.by_fraction();
        }
        let alpha = deviation / a;
        let beta = deviation / b;
        let anchor = Self {
            near: End { shape: a, distance: (1.0 - CENTRE * alpha) / (1.0 + b / a) },
            far: End { shape: b, distance: (1.0 + CENTRE * beta) / (1.0 + a / b) },
            gap: CENTRE * deviation,
        };
        // At u deviations the density is in proportion to (1 - alpha u)^(a - 1) (1 + beta u)^(b - 1),
        // whose differential equation gives each coefficient from the two before it.
        let u = self.gap / deviation;
        let mut area = 0.0;
        let mut earlier = 0.0;
        let mut coefficient = 1.0;
        let mut powers = (CENTRE, u);
        for n in (1..64).map(f64::from) {
            area += coefficient * (powers.0 - powers.1) / n;
            (earlier, coefficient) =
                (coefficient, (alpha - beta) * coefficient + (alpha * beta - 1.0 / n) * earlier);
            powers = (powers.0 * CENTRE, powers.1 * u);
        }
        anchor.by_fraction() + area * exp(-beta_rest(a, b) - f64::from_bits(HALF_LN_TAU))
    }

    /// x^a y^b (a + 1) / (a B(a, b)), as a logarithm and a factor.
    fn kernel(self) -> (f64, f64) {
        let End { shape: a, distance: x } = self.near;
        let End { shape: b, distance: y } = self.far;
        if minimum(a, b) >= LARGE {
            let deficit = a * log_deficit(-self.gap / a, x * (1.0 + b / a))
                + b * log_deficit(self.gap / b, y * (1.0 + a / b));
            let logarithm = -deficit - (beta_rest(a, b) + f64::from_bits(HALF_LN_TAU));
            return (logarithm, sqrt(self.variance()) * (1.0 + 1.0 / a));
        }
        let (small, large) = if a < b { (self.near, self.far) } else { (self.far, self.near) };
        // Only the lesser of the two distances is sure to be exact.
        let log_distance = if small.distance < 0.5 { log1p(-small.distance) } else { log(large.distance) };
        (log_leading(small, large.shape) + large.shape * log_distance, small.shape + small.shape / a)
    }

    /// Steed's forward evaluation. Each level is divided by `unit`, so that huge shapes stay in range.
    #[inline(never)]
    fn by_fraction(self) -> f64 {
        let End { shape: a, distance: x } = self.near;
        let End { shape: b, distance: y } = self.far;
        let unit = self.gap + 2.0;
        let mut total = (self.gap + 1.0) / unit;
        let mut term = 0.0;
        let mut reciprocal = 0.0;
        for m in (1..MAX_TERMS).map(f64::from) {
            let (earlier, later) = (a + (2.0 * m - 1.0), a + (2.0 * m + 1.0));
            let shared = (b - m) * x / earlier * m;
            let rising = if m == 1.0 { 1.0 } else { (a + (m - 1.0)) / earlier };
            let numerator = rising * (shared / unit) * ((a + (m - 1.0)) * x / unit + b * x / unit);
            let denominator =
                (m + shared) / unit + (a + m) / later * ((self.gap + 1.0 + m * (1.0 + y)) / unit);
            let next = 1.0 / (denominator + numerator * reciprocal);
            term = numerator * next * if m == 1.0 { 1.0 } else { -reciprocal * term };
            (total, reciprocal) = (total + term, next);
            if term.abs() <= NEGLIGIBLE * total {
                let (logarithm, factor) = self.kernel();
                return exp(logarithm) * (factor / unit / total);
            }
        }
        f64::NAN
    }

    /// One less the integral, for a < 1. Then x < 2 / 3 and b x < 2, so the series converges fast.
    fn complement_by_series(self) -> f64 {
        let End { shape: a, distance: x } = self.near;
        let b = self.far.shape;
        let mut sum = 0.0;
        let mut term = 1.0;
        for n in (1..MAX_TERMS).map(f64::from) {
            term *= (n - b) * x / n;
            sum += term / (a + n);
            if term.abs() <= NEGLIGIBLE {
                break;
            }
        }
        -rough_expm1(log_leading(self.near, b) + log1p(a * sum))
    }
}
