//! Exact summaries of many samples, and the rules for merging them.

mod json;
mod moments;
mod origin;
mod ranges;
mod statistics;

pub(crate) use moments::Moments;
pub use statistics::Statistics;
pub(crate) use statistics::check_edges;

use super::Batch;
use crate::{Error, ErrorKind, InvalidSample, Result, Unit};
use origin::Origin;

/// The count, sum, sum of squares, extremes and histogram of one output, with no rounding. So a
/// range of samples that is split over pieces, GPUs or machines [merges](Self::merge) to the same
/// bits, in any order. A boolean counts as 0 or 1.
///
/// Each statistic is rounded once, to nearest-even. It is `None` if it overflows, if it needs a sample
/// and has none, or if any sample is invalid: the others are then a biased part of the whole.
/// [`first_invalid`](Self::first_invalid) says why, and [`valid_only`](Self::valid_only) covers the rest.
///
/// `==` compares the units, the counts and the statistics, and not where the samples came from.
#[derive(Clone, Debug)]
pub struct Aggregate {
    unit: Unit,
    valid: Statistics,
    invalid: u64,
    first_invalid: Option<InvalidSample>,
    /// Unknown for one that was pooled, or stored as version 1.
    origin: Option<Origin>,
}

impl Aggregate {
    /// The aggregate of the output at this position, over all samples of a batch.
    pub(super) fn of(
        batch: &Batch,
        output: usize,
        valid: Statistics,
        first_invalid: Option<InvalidSample>,
    ) -> Result<Self> {
        Ok(Self {
            unit: batch.program.node(batch.schedule.outputs[output]).ty().unit(),
            invalid: batch.len() - valid.count,
            origin: Some(Origin::of(batch, output, &valid)?),
            valid,
            first_invalid,
        })
    }

    /// Adds the samples of `other`, which must be further samples of the same output of the same program.
    ///
    /// Shared inputs that the output depends on must be equal, except those that only choose the seed
    /// or the stream of random numbers: each value of those has a range of indices of its own. Pieces
    /// of columns that were run without [`samples`](crate::BatchOptions::samples) are told apart by their data.
    ///
    /// # Errors
    /// If the programs, the outputs, the shared inputs or the histograms' edges differ; if some samples
    /// are in both; or if either was [pooled](Self::pool) or stored as version 1, so that this cannot
    /// be checked. Nothing changes then.
    pub fn merge(&mut self, other: &Self) -> Result<()> {
        let (Some(ours), Some(theirs)) = (&self.origin, &other.origin) else {
            return Err(Error::malformed(
                "an aggregate that was pooled or stored as version 1 does not know its program or its samples, \
                 so merging could count some twice; use `pool` if you know that the two belong together",
            ));
        };
        ours.check_joinable(theirs)?;
        self.add(other)?;
        if let Some(ours) = &mut self.origin {
            ours.ranges.extend(&theirs.ranges);
        }
        Ok(())
    }

    /// Adds the samples of `other`, wherever they came from: for a mixture of several programs or
    /// settings, and for files of version 1. The result no longer knows its origin, so it can be pooled
    /// further but not [merged](Self::merge).
    ///
    /// # Errors
    /// If the units or the histograms' edges differ, or there would be 2^64 samples. Nothing changes then.
    pub fn pool(&mut self, other: &Self) -> Result<()> {
        self.add(other)?;
        self.origin = None;
        Ok(())
    }

    fn add(&mut self, other: &Self) -> Result<()> {
        if self.unit != other.unit {
            return Err(Error::unfit("the other aggregate's unit", self.unit, other.unit));
        }
        if self.valid.edges != other.valid.edges {
            return Err(Error::malformed("the two aggregates' histograms have different edges"));
        }
        if (self.count() + self.invalid).checked_add(other.count() + other.invalid).is_none() {
            return Err(ErrorKind::TooLarge("an aggregate has fewer than 2^64 samples".into()).into());
        }
        self.valid.join(&other.valid);
        self.invalid += other.invalid;
        // Two seeds may fail at one index, and the order of merging must not decide between them.
        let both = self.first_invalid.iter().chain(&other.first_invalid);
        self.first_invalid = both
            .min_by_key(|first| (first.index, first.reason.map(|reason| reason as i32), &first.cause))
            .cloned();
        Ok(())
    }

    /// How many samples are valid.
    pub fn count(&self) -> u64 {
        self.valid.count
    }

    /// How many samples are invalid.
    pub fn invalid_count(&self) -> u64 {
        self.invalid
    }

    /// The invalid sample with the lowest index, and why it is invalid. A file of version 1 does not record it.
    pub fn first_invalid(&self) -> Option<&InvalidSample> {
        self.first_invalid.as_ref()
    }

    /// The statistics of the valid samples alone, whether or not others are invalid.
    pub fn valid_only(&self) -> &Statistics {
        &self.valid
    }

    /// The statistics, if they cover every sample.
    fn complete(&self) -> Option<&Statistics> {
        (self.invalid == 0).then_some(&self.valid)
    }

    /// The sum, with the bits of `vector.sum@1`.
    pub fn sum(&self) -> Option<f64> {
        self.complete()?.sum()
    }

    /// The mean, with the bits of `vector.mean@1`.
    pub fn mean(&self) -> Option<f64> {
        self.complete()?.mean()
    }

    /// The mean squared deviation from the mean: the population's variance.
    pub fn variance(&self) -> Option<f64> {
        self.complete()?.variance()
    }

    /// The least value, where -0 is below +0.
    pub fn minimum(&self) -> Option<f64> {
        self.complete()?.minimum()
    }

    /// The greatest value.
    pub fn maximum(&self) -> Option<f64> {
        self.complete()?.maximum()
    }

    /// The edges and the counts, as [`Statistics::histogram`] gives them. If any sample is invalid, there are no counts.
    pub fn histogram(&self) -> (&[f64], &[u64]) {
        self.complete().map_or((&self.valid.edges, &[]), Statistics::histogram)
    }
}

impl PartialEq for Aggregate {
    fn eq(&self, other: &Self) -> bool {
        self.unit == other.unit && self.invalid == other.invalid && self.valid == other.valid
    }
}
