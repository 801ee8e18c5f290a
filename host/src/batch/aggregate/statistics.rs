//! The exact sums, extremes and histogram of valid samples.

use mathblocks_ops::math::{maximum, minimum};
use mathblocks_ops::runtime::screening::ColumnSummary;
use mathblocks_ops::runtime::{LIMB_BITS, UNIT, unit_of_span};
use num_bigint::BigInt;
use num_rational::BigRational;
use num_traits::{Signed, ToPrimitive, Zero};

use crate::{Error, ErrorKind, Result};

const MAX_EDGES: usize = 1 << 20;
/// Sums are whole multiples of 2 to the minus this.
pub(super) const SCALE: usize = UNIT.unsigned_abs() as usize;

/// The statistics of an aggregate's valid samples, from [`Aggregate::valid_only`](crate::Aggregate::valid_only).
/// Each is rounded once, to nearest-even, and is `None` if it overflows or needs a sample and has none.
#[derive(Clone, Debug)]
pub struct Statistics {
    pub(super) count: u64,
    pub(super) sum: BigInt,
    pub(super) sum_of_squares: BigInt,
    pub(super) extremes: Option<[f64; 2]>,
    pub(super) edges: Vec<f64>,
    pub(super) histogram: Vec<u64>,
}

pub(crate) fn check_edges(edges: &[f64]) -> Result<()> {
    if edges.len() > MAX_EDGES {
        return Err(ErrorKind::TooLarge(format!("a histogram has at most {MAX_EDGES} edges")).into());
    }
    match (0..edges.len()).find(|&k| !edges[k].is_finite() || k > 0 && edges[k - 1] >= edges[k]) {
        Some(k) => Err(Error::malformed(format!(
            "a histogram's edges must be finite and ascend, and edge {k} is {}",
            edges[k]
        ))),
        None => Ok(()),
    }
}

/// The quotient, rounded once.
pub(super) fn rounded(numerator: BigInt, denominator: BigInt) -> Option<f64> {
    if denominator.is_zero() {
        return None;
    }
    BigRational::new_raw(numerator, denominator).to_f64().filter(|quotient| quotient.is_finite())
}

fn from_limbs(words: &[impl Copy + Into<BigInt>]) -> BigInt {
    words.iter().rev().fold(BigInt::ZERO, |higher, &word| (higher << LIMB_BITS) + word.into())
}

impl Statistics {
    pub(crate) fn empty(edges: &[f64]) -> Self {
        Self {
            count: 0,
            sum: BigInt::ZERO,
            sum_of_squares: BigInt::ZERO,
            extremes: None,
            // The two zeros make the same edge, and must not let the order of merging show.
            edges: edges.iter().map(|edge| edge + 0.0).collect(),
            histogram: vec![0; edges.len() + 1],
        }
    }

    /// Adds a piece of a batch.
    pub(crate) fn add(&mut self, summary: &ColumnSummary, histogram: &[u64]) {
        let mut sums = [BigInt::ZERO, BigInt::ZERO];
        for span in 0..summary.spans as usize {
            let unit = unit_of_span(summary.top as i32, span);
            let words = summary.sums[span];
            for (power, total) in [(1, from_limbs(&words.sum)), (2, from_limbs(&words.squares))] {
                // The lowest span may reach below the least double, where it holds only zeros.
                let margin = 2 * i64::BITS;
                let shift = (power * unit - UNIT + margin as i32) as usize;
                sums[power as usize - 1] += (total << shift) >> margin;
            }
        }
        let histogram = if self.edges.is_empty() { &[summary.valid] } else { histogram };
        let extremes = (summary.valid > 0).then_some(summary.extremes);
        self.include(summary.valid, sums.each_ref(), extremes, histogram);
    }

    /// Adds samples that were counted between the same edges.
    pub(super) fn join(&mut self, other: &Self) {
        self.include(other.count, [&other.sum, &other.sum_of_squares], other.extremes, &other.histogram);
    }

    fn include(&mut self, count: u64, sums: [&BigInt; 2], extremes: Option<[f64; 2]>, histogram: &[u64]) {
        self.count += count;
        self.sum += sums[0];
        self.sum_of_squares += sums[1];
        self.extremes = [self.extremes, extremes]
            .into_iter()
            .flatten()
            .reduce(|a, b| [minimum(a[0], b[0]), maximum(a[1], b[1])]);
        self.histogram.iter_mut().zip(histogram).for_each(|(total, count)| *total += count);
    }

    /// Whether some samples could have these counts, sums and extremes.
    pub(super) fn is_consistent(&self) -> bool {
        let counted = self.histogram.iter().try_fold(0, |total: u64, &count| total.checked_add(count));
        let extremes_fit = match self.extremes {
            Some([least, greatest]) => self.mean().is_some_and(|mean| least <= mean && mean <= greatest),
            None => self.count == 0 && self.sum_of_squares.is_zero(),
        };
        counted == Some(self.count)
            && self.histogram.len() == self.edges.len() + 1
            && extremes_fit
            && !self.spread().is_negative()
    }

    /// The count times the squared deviations.
    pub(super) fn spread(&self) -> BigInt {
        ((&self.sum_of_squares * self.count) << SCALE) - self.sum.pow(2)
    }

    /// How many samples they cover.
    pub fn count(&self) -> u64 {
        self.count
    }

    /// The sum, with the bits of `vector.sum@1`.
    pub fn sum(&self) -> Option<f64> {
        rounded(self.sum.clone(), BigInt::from(1) << SCALE)
    }

    /// The mean, with the bits of `vector.mean@1`.
    pub fn mean(&self) -> Option<f64> {
        rounded(self.sum.clone(), BigInt::from(self.count) << SCALE)
    }

    /// The mean squared deviation from the mean: the population's variance.
    pub fn variance(&self) -> Option<f64> {
        rounded(self.spread(), BigInt::from(self.count).pow(2) << (2 * SCALE))
    }

    /// The least value, where -0 is below +0.
    pub fn minimum(&self) -> Option<f64> {
        self.extremes.map(|extremes| extremes[0])
    }

    /// The greatest value.
    pub fn maximum(&self) -> Option<f64> {
        self.extremes.map(|extremes| extremes[1])
    }

    /// The histogram's edges, and one count more: count k is for the values from edge k - 1 up to
    /// but excluding edge k, so the first and the last are for those outside the edges.
    pub fn histogram(&self) -> (&[f64], &[u64]) {
        (&self.edges, &self.histogram)
    }
}

impl PartialEq for Statistics {
    fn eq(&self, other: &Self) -> bool {
        let extreme_bits = |statistics: &Self| statistics.extremes.map(|extremes| extremes.map(f64::to_bits));
        self.sum == other.sum
            && self.sum_of_squares == other.sum_of_squares
            && extreme_bits(self) == extreme_bits(other)
            && self.histogram() == other.histogram()
    }
}
