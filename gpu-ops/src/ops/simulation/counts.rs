//! Poisson and binomial counts. **Their arithmetic decides released bits.**
//!
//! Below a mean of 10, one uniform number is inverted term by term. From there on, the method is Hörmann's
//! transformed rejection (1993): PTRS and BTRS. A count is kept as its offset from the mean, and its chance is
//! formed from that offset as Loader does (2000), so nothing cancels at any mean.

use core::f64::consts::TAU;

use super::counter::{ATTEMPTS, Counter};
use super::law_tables::{POISSON_HAT_RAISE, POISSON_SQUEEZE_CUT, STIRLING_ERRORS};
use super::logarithm::{atanh_rest, ln};
use crate::arch::{floor, fma, sqrt};
use crate::math::log1p;
use crate::math::table::polynomial;
use crate::ops::statistics::exp;

/// The least mean for which the hats hold.
const REJECTION_MEAN: f64 = 10.0;
/// Below that mean, greater counts are rarer than 10^-30.
const LONGEST_SEARCH: f64 = 64.0;

/// For a finite mean from 0 up.
#[inline(always)]
pub fn poisson(counter: Counter, mean: f64) -> f64 {
    if mean < REJECTION_MEAN {
        return by_inversion(
            counter,
            mean,
            LONGEST_SEARCH,
            #[inline(always)]
            || -mean,
            #[inline(always)]
            |count| mean / count,
        );
    }
    let b = fma(2.53, sqrt(mean), 0.931);
    let whole = floor(mean);
    let fraction = mean - whole;
    let hat = Hat {
        a: fma(0.02483, b, -0.059),
        b,
        centre: fraction + 0.43,
        // The published hat dips 0.6% below the law at some means, and its squeeze rises as far above.
        height: (1.1239 + 1.1328 / (b - 3.4)) * POISSON_HAT_RAISE,
        squeeze: (0.9277 - 3.6224 / (b - 2.0)) * POISSON_SQUEEZE_CUT,
        least: -whole,
        most: f64::INFINITY,
    };
    whole
        + hat.offset(
            counter,
            #[inline(always)]
            |offset| log_poisson(whole + offset, mean, offset - fraction),
        )
}

/// For whole trials from 0 to 2^53, and a p from 0 to 1/2.
#[inline(always)]
pub fn binomial(counter: Counter, trials: f64, p: f64) -> f64 {
    let mean = trials * p;
    if mean < REJECTION_MEAN {
        let odds = p / (1.0 - p);
        return by_inversion(
            counter,
            mean,
            if trials < LONGEST_SEARCH { trials } else { LONGEST_SEARCH },
            #[inline(always)]
            || trials * log1p(-p),
            #[inline(always)]
            |count| odds * (trials - (count - 1.0)) / count,
        );
    }
    let deviation = sqrt(mean * (1.0 - p));
    let b = fma(2.53, deviation, 1.15);
    let whole = floor(mean);
    let fraction = fma(trials, p, -whole);
    let rest = trials - whole;
    let hat = Hat {
        a: fma(0.01, p, fma(0.0248, b, -0.0873)),
        b,
        centre: fraction + 0.5,
        height: (2.83 + 5.1 / b) * deviation,
        squeeze: 0.92 - 4.2 / b,
        least: -whole,
        most: rest,
    };
    // But for a constant, the chance is that of the successes and of the failures as two Poisson counts.
    #[inline(always)]
    fn log_chance(whole: f64, rest: f64, fraction: f64, offset: f64) -> f64 {
        log_poisson(whole + offset, whole + fraction, offset - fraction)
            + log_poisson(rest - offset, rest - fraction, fraction - offset)
    }
    let at_mode = log_chance(whole, rest, fraction, floor(fraction + p));
    whole
        + hat.offset(
            counter,
            #[inline(always)]
            |offset| log_chance(whole, rest, fraction, offset) - at_mode,
        )
}

/// The first count at which the summed chances pass a uniform number. `ratio` is a count's chance over its
/// predecessor's.
#[inline(always)]
fn by_inversion(
    counter: Counter,
    mean: f64,
    most: f64,
    log_chance_of_zero: impl Fn() -> f64,
    ratio: impl Fn(f64) -> f64,
) -> f64 {
    let mut u = counter.uniforms()[0];
    // The chance of zero is at least this, so rare events seldom need the exponential.
    if u < 1.0 - mean {
        return 0.0;
    }
    let mut chance = exp(log_chance_of_zero());
    let mut count = 0.0;
    while u >= chance {
        if count >= most {
            // Rounding has left a few parts in 10^16 over, and they go to the middle of the law.
            return floor(mean);
        }
        u -= chance;
        count += 1.0;
        chance *= ratio(count);
    }
    count
}

/// The offset (2 a / (1/2 - |u|) + b) u + centre, rounded down, of a uniform u between -1/2 and 1/2.
struct Hat {
    a: f64,
    b: f64,
    centre: f64,
    /// The hat is this times the density of the offsets.
    height: f64,
    /// For |u| up to 0.43, the law is above this share of the hat.
    squeeze: f64,
    least: f64,
    most: f64,
}

impl Hat {
    /// The first offset that is accepted, as 7 in 10 are at the least.
    #[inline(always)]
    fn offset(self, counter: Counter, log_chance: impl Fn(f64) -> f64) -> f64 {
        for attempt in 0..ATTEMPTS {
            let [u, v] = counter.attempt(attempt).uniforms();
            let centred = u - 0.5;
            let margin = 0.5 - centred.abs();
            let stretch = self.a / margin;
            let offset = floor(fma(fma(2.0, stretch, self.b), centred, self.centre));
            if offset < self.least || offset > self.most {
                continue;
            }
            let is_squeezed = margin >= 0.07 && v <= self.squeeze;
            if is_squeezed || ln(v * self.height / (stretch / margin + self.b)) <= log_chance(offset) {
                return offset;
            }
        }
        f64::NAN
    }
}

/// The logarithm of a Poisson count's chance, where the count exceeds a mean of 10 or more by `excess`.
#[inline(always)]
fn log_poisson(count: f64, mean: f64, excess: f64) -> f64 {
    if count == 0.0 {
        return -mean;
    }
    // The halves keep the sum finite, and ln(count / mean) is 2 atanh(s).
    let s = 0.5 * excess / (0.5 * count + 0.5 * mean);
    let deviance = if s.abs() < 0.17 {
        fma(count * s, s * s * atanh_rest(s * s), excess * s)
    } else {
        fma(count, ln(count / mean), -excess)
    };
    -(deviance + stirling_error(count) + 0.5 * (ln(count) + ln(TAU)))
}

/// ln k! less Stirling's formula, for a whole k from 1 up.
#[inline(always)]
fn stirling_error(k: f64) -> f64 {
    const SERIES: [f64; 5] = [1.0 / 12.0, -1.0 / 360.0, 1.0 / 1260.0, -1.0 / 1680.0, 1.0 / 1188.0];
    match STIRLING_ERRORS.get((k as usize).wrapping_sub(1)) {
        Some(&error) => f64::from_bits(error),
        None => {
            let reciprocal = 1.0 / k;
            reciprocal * polynomial(reciprocal * reciprocal, SERIES)
        }
    }
}
