//! The exact sums and extremes of some numbers, as a study stores and reports them.

use num_bigint::BigInt;
use num_traits::Zero;
use serde::{Deserialize, Serialize};

use super::json::StoredSum;
use super::statistics::{SCALE, Statistics, rounded};
use crate::value::digest::Hasher;
use crate::{Error, Result};

/// [`Statistics`] without a histogram.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(into = "Stored", try_from = "Stored")]
pub(crate) struct Moments(Statistics);

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Stored {
    count: u64,
    sum: StoredSum,
    sum_of_squares: StoredSum,
    extremes: Option<[f64; 2]>,
}

impl From<Moments> for Stored {
    fn from(Moments(Statistics { count, sum, sum_of_squares, extremes, .. }): Moments) -> Self {
        Self { count, sum: StoredSum::of(&sum), sum_of_squares: StoredSum::of(&sum_of_squares), extremes }
    }
}

impl TryFrom<Stored> for Moments {
    type Error = Error;

    fn try_from(Stored { count, sum, sum_of_squares, extremes }: Stored) -> Result<Self> {
        let sums =
            Statistics { sum: sum.read()?, sum_of_squares: sum_of_squares.read()?, ..Statistics::empty(&[]) };
        let moments = Self::of(&Statistics { count, extremes, ..sums });
        if !moments.is_consistent() {
            return Err(Error::malformed("counts, sums and extremes contradict each other"));
        }
        Ok(moments)
    }
}

impl std::ops::Deref for Moments {
    type Target = Statistics;

    fn deref(&self) -> &Statistics {
        &self.0
    }
}

impl Default for Moments {
    fn default() -> Self {
        Self(Statistics::empty(&[]))
    }
}

/// The root of a quotient, rounded once.
fn rounded_root(numerator: BigInt, denominator: BigInt) -> Option<f64> {
    if denominator.is_zero() {
        return None;
    }
    // The whole root then has over 64 bits, and one more says whether anything follows.
    let shift = (denominator.bits() + 130).saturating_sub(numerator.bits()).div_ceil(2);
    let scaled = numerator << (2 * shift);
    let root = (&scaled / &denominator).sqrt();
    let is_exact = &root * &root * denominator == scaled;
    rounded((root << 1) + u8::from(!is_exact), BigInt::from(2) << shift)
}

impl Moments {
    pub fn of(statistics: &Statistics) -> Self {
        let &Statistics { count, ref sum, ref sum_of_squares, extremes, .. } = statistics;
        let [sum, sum_of_squares] = [sum, sum_of_squares].map(BigInt::clone);
        Self(Statistics { count, sum, sum_of_squares, extremes, edges: Vec::new(), histogram: vec![count] })
    }

    pub fn join(&mut self, other: &Self) {
        self.0.join(other);
    }

    pub fn hash(&self, hasher: &mut Hasher) {
        hasher
            .number(self.count())
            .bytes(self.sum.to_signed_bytes_le())
            .bytes(self.sum_of_squares.to_signed_bytes_le());
        self.extremes.iter().flatten().for_each(|extreme| _ = hasher.number(extreme.to_bits()));
    }

    /// The root of the squared deviations over `n - 1` and over `divisor`.
    fn deviation_over(&self, divisor: u64) -> Option<f64> {
        let count = self.count();
        rounded_root(self.spread(), (BigInt::from(count) * count.saturating_sub(1) * divisor) << (2 * SCALE))
    }

    /// The sample's standard deviation, with n - 1.
    pub fn standard_deviation(&self) -> Option<f64> {
        self.deviation_over(1)
    }

    /// That of the mean.
    pub fn standard_error(&self) -> Option<f64> {
        self.deviation_over(self.count())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn roots_are_correctly_rounded() {
        for n in (0..2000_u64).map(|k| k * k * k * 7919 + k) {
            assert_eq!(rounded_root(n.into(), 4.into()), Some((n as f64).sqrt() / 2.0));
        }
        assert_eq!(rounded_root(BigInt::from(9) << 2000, 1.into()), Some(3.0 * 2_f64.powi(1000)));
    }
}
