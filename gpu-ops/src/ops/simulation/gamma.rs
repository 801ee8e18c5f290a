//! Gamma numbers, by Marsaglia and Tsang's method (2000). **Its arithmetic decides released bits.**
//!
//! With d = shape - 1/3, a normal z and t = z / (3 sqrt d), the candidate is d (1 + t)^3. More than 95 in 100
//! are accepted, at any shape.

use super::counter::{ATTEMPTS, Counter};
use super::logarithm::ln;
use super::quantile::quantile;
use crate::arch::{fma, sqrt, unrolled};
use crate::math::table::polynomial;

/// Below this |t|, terms that would cancel are left out. Huge shapes depend on that.
const SMALL: f64 = 1.0 / 16.0;

#[inline(always)]
pub fn is_shape(shape: f64) -> bool {
    shape > 0.0 && shape < f64::INFINITY
}

/// The gamma number `base * e^(-decay / shape)`, in a form that cannot underflow.
pub struct Gamma {
    /// A gamma number of the shape, or below 1 of shape + 1.
    pub base: f64,
    /// An exponential number below shape 1, and else zero.
    pub decay: f64,
}

impl Gamma {
    /// It takes this part of the draw, and the next.
    #[inline(always)]
    pub fn draw(counter: Counter, part: u64, shape: f64) -> Self {
        Self {
            base: by_rejection(counter.part(part), if shape < 1.0 { shape + 1.0 } else { shape }),
            decay: if shape < 1.0 { -ln(counter.part(part + 1).uniforms()[0]) } else { 0.0 },
        }
    }
}

/// For a shape from 1 up.
#[inline(always)]
fn by_rejection(counter: Counter, shape: f64) -> f64 {
    let d = shape - 1.0 / 3.0;
    let slope = 1.0 / (3.0 * sqrt(d));
    for attempt in 0..ATTEMPTS {
        let [u, v] = counter.attempt(attempt).uniforms();
        let z = quantile(u);
        let t = slope * z;
        let is_squeezed = v < fma(-0.0331 * (z * z), z * z, 1.0);
        if t > -1.0 && (is_squeezed || ln(v) < log_acceptance(d, t)) {
            let root = 1.0 + t;
            return if t.abs() < SMALL {
                fma(d, t * fma(t, t + 3.0, 3.0), d)
            } else {
                d * (root * root * root)
            };
        }
    }
    f64::NAN
}

/// 3 d (ln(1 + t) - t + t^2 / 2 - t^3 / 3), which equals the paper's z^2 / 2 + d - d v + d ln v.
#[inline(always)]
fn log_acceptance(d: f64, t: f64) -> f64 {
    let rest = if t.abs() < SMALL {
        let series: [f64; 12] = unrolled(
            #[inline(always)]
            |k| -1.0 / (k + 4) as f64,
        );
        (t * t) * (t * t) * polynomial(-t, series)
    } else {
        ln(1.0 + t) - t * polynomial(t, [1.0, -0.5, 1.0 / 3.0])
    };
    3.0 * (d * rest)
}
