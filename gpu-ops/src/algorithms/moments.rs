//! Means and deviations that neither a large offset nor an extreme scale can spoil.

use crate::arch::fma;
use crate::math::bits::{exponent, power_of_two};
use crate::math::double::{Double, two_sum};
use crate::memory::{In, Source, element};
use crate::team::Team;

/// The least range that holds two others.
#[inline(always)]
pub fn widen(a: (f64, f64), b: (f64, f64)) -> (f64, f64) {
    (if b.0 < a.0 { b.0 } else { a.0 }, if b.1 > a.1 { b.1 } else { a.1 })
}

/// The least and the greatest value; infinities if there is none. A zero's sign is not defined.
#[inline(always)]
pub fn extremes(team: &impl Team, values: impl Source<Item = f64>) -> (f64, f64) {
    let (least, greatest) =
        team.fold(values, (f64::INFINITY, f64::NEG_INFINITY), move |range, x| widen(range, (x, x)), widen);
    // Which zero wins depends on the team, so neither may show.
    (least + 0.0, greatest + 0.0)
}

/// The greatest magnitude, or 0.
#[inline(always)]
pub fn largest_magnitude(team: &impl Team, values: impl Source<Item = f64>) -> f64 {
    let larger = |a: f64, b: f64| if b > a { b } else { a };
    team.fold(values, 0.0, move |largest, x| larger(largest, x.abs()), larger)
}

/// The exponent e for which `magnitude * 2^-e` is near 1, and both `2^e` and `2^-e` are normal.
#[inline(always)]
pub fn scale_exponent(magnitude: f64) -> i32 {
    exponent(magnitude).clamp(-1022, 1022)
}

/// As [`scale_exponent`], but 0 for all but extreme magnitudes. Work that is scaled by it may start
/// before the magnitude is known.
#[inline(always)]
pub fn extreme_exponent(magnitude: f64) -> i32 {
    if exponent(magnitude).abs() <= 512 { 0 } else { scale_exponent(magnitude) }
}

/// The mean of some data, to twice the working precision, on a scale where the data is below 4.
#[derive(Clone, Copy)]
pub struct Centre {
    /// The data is scaled by 2^-`exponent`.
    pub exponent: i32,
    /// Whether no two values differ.
    pub constant: bool,
    high: f64,
    low: f64,
}

impl Centre {
    /// For at least one value.
    pub fn of(team: &impl Team, values: impl Source<Item = f64>) -> Self {
        let guess = Self::guess(extremes(team, values));
        let total = team.reduce(values.map(move |x| guess.deviation(x)), 0.0, |a, b| a + b);
        guess.moved(total / values.len() as f64)
    }

    /// A first guess, from the least and the greatest value. Measured from the end nearest zero,
    /// clustered data adds up without rounding.
    #[inline(always)]
    pub fn guess((least, greatest): (f64, f64)) -> Self {
        let exponent = scale_exponent(if -least > greatest { least } else { greatest });
        let origin = if least > 0.0 {
            least
        } else if greatest < 0.0 {
            greatest
        } else {
            0.0
        };
        Self { exponent, constant: least >= greatest, high: origin * power_of_two(-exponent), low: 0.0 }
    }

    /// The centre, given the mean of the deviations from this one.
    #[inline(always)]
    pub fn moved(self, mean_deviation: f64) -> Self {
        let (high, low) = two_sum(self.high, self.low + mean_deviation);
        Self { high, low, ..self }
    }

    /// The scaled mean.
    #[inline(always)]
    pub fn mean(self) -> Double {
        Double { high: self.high, low: self.low }
    }

    /// The scaled deviation of `x` from the mean.
    #[inline(always)]
    pub fn deviation(self, x: f64) -> f64 {
        (x * power_of_two(-self.exponent) - self.high) - self.low
    }
}

element! {
    /// The count, mean and squared deviations of some values, measured from one of them.
    pub struct Spread {
        pub count: f64,
        pub anchor: f64,
        /// The mean, less the anchor.
        pub offset: f64,
        /// The sum of the squared deviations from the mean.
        pub squares: f64,
    }
}

impl Spread {
    #[inline(always)]
    pub fn of(x: f64) -> Self {
        // Adding -0 changes nothing, so the compiler drops those additions.
        Self { count: 1.0, anchor: x, offset: -0.0, squares: -0.0 }
    }

    /// The other's mean, less this one's.
    #[inline(always)]
    pub fn gap(self, other: Self) -> f64 {
        (other.anchor - self.anchor) + (other.offset - self.offset)
    }

    /// The formula of Chan, Golub and LeVeque. Equal values leave exactly zero.
    #[inline(always)]
    pub fn join(self, other: Self) -> Self {
        let count = self.count + other.count;
        let share = other.count / count;
        let gap = self.gap(other);
        Self {
            count,
            anchor: self.anchor,
            offset: fma(gap, share, self.offset),
            squares: fma(gap * (self.count * share), gap, self.squares + other.squares),
        }
    }
}

/// The greatest magnitude in an array, compiled once for all its callers.
#[inline(never)]
pub fn largest_of(team: &impl Team, x: In) -> f64 {
    largest_magnitude(team, x)
}

/// A power of two for work that is linear in `x`. Scaled by it, the data can grow 2^70 times
/// without overflow, and is otherwise as far from underflow as it can be.
#[inline(always)]
pub fn linear_scale(team: &impl Team, x: In) -> f64 {
    power_of_two((950 - exponent(largest_of(team, x))).min(1000))
}
