//! Exact summaries of many samples. `docs/guide.md` describes how they are stored.

use mathblocks_ops::math::{maximum, minimum};
use mathblocks_ops::runtime::UNIT;
use mathblocks_ops::runtime::screening::Census;
use num_bigint::BigInt;
use num_rational::BigRational;
use num_traits::{Signed, ToPrimitive, Zero};
use serde::{Deserialize, Serialize};

use crate::{Error, ErrorKind, Result, Unit};

const FORMAT: &str = "mathblocks-aggregate";
const VERSION: u32 = 1;
const MAX_EDGES: usize = 1 << 20;
/// Sums are whole multiples of 2 to the minus this.
const SCALE: usize = UNIT.unsigned_abs() as usize;
/// No sum of 2^64 squares has more bits.
const MAX_BITS: usize = SCALE + 2048 + 64;

/// The count, sum, sum of squares, extremes and histogram of one output, with no rounding. So a
/// range of samples that is split over pieces, GPUs or machines [merges](Self::merge) to the same
/// bits, in any order. A boolean counts as 0 or 1. Each statistic is rounded once, to nearest-even,
/// and is `None` if it overflows or needs a valid sample and has none.
#[derive(Clone, Debug)]
pub struct Aggregate {
    unit: Unit,
    count: u64,
    invalid: u64,
    sums: [BigInt; 2],
    extremes: Option<[f64; 2]>,
    edges: Vec<f64>,
    histogram: Vec<u64>,
}

pub(super) fn check_edges(edges: &[f64]) -> Result<()> {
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
fn rounded(numerator: BigInt, denominator: BigInt) -> Option<f64> {
    if denominator.is_zero() {
        return None;
    }
    BigRational::new_raw(numerator, denominator).to_f64().filter(|quotient| quotient.is_finite())
}

impl Aggregate {
    pub(super) fn empty(unit: Unit, edges: &[f64]) -> Self {
        let histogram = vec![0; edges.len() + 1];
        Self {
            unit,
            count: 0,
            invalid: 0,
            sums: Default::default(),
            extremes: None,
            edges: edges.to_vec(),
            histogram,
        }
    }

    /// Adds a piece.
    pub(super) fn add(&mut self, census: &Census, histogram: &[u64]) {
        let number =
            |limbs: [u64; _]| BigInt::from_signed_bytes_le(limbs.map(u64::to_le_bytes).as_flattened());
        let histogram = if self.edges.is_empty() { &[census.valid] } else { histogram };
        let extremes = (census.valid > 0).then_some(census.extremes);
        self.join([census.valid, census.count - census.valid], &census.sums.map(number), extremes, histogram);
    }

    fn join(
        &mut self,
        [count, invalid]: [u64; 2],
        sums: &[BigInt; 2],
        extremes: Option<[f64; 2]>,
        histogram: &[u64],
    ) {
        (self.count, self.invalid) = (self.count + count, self.invalid + invalid);
        self.sums.iter_mut().zip(sums).for_each(|(total, sum)| *total += sum);
        self.extremes = [self.extremes, extremes]
            .into_iter()
            .flatten()
            .reduce(|a, b| [minimum(a[0], b[0]), maximum(a[1], b[1])]);
        self.histogram.iter_mut().zip(histogram).for_each(|(total, count)| *total += count);
    }

    /// Adds the samples of `other`.
    ///
    /// # Errors
    /// If its unit or its histogram's edges differ, or there would be 2^64 samples. Nothing changes then.
    pub fn merge(&mut self, other: &Self) -> Result<()> {
        if self.unit != other.unit {
            return Err(Error::unfit("the other aggregate's unit", self.unit, other.unit));
        }
        if self.edges != other.edges {
            return Err(Error::malformed("the two aggregates' histograms have different edges"));
        }
        if (self.count + self.invalid).checked_add(other.count + other.invalid).is_none() {
            return Err(ErrorKind::TooLarge("an aggregate has fewer than 2^64 samples".into()).into());
        }
        self.join([other.count, other.invalid], &other.sums, other.extremes, &other.histogram);
        Ok(())
    }

    /// The valid samples, which are all that the statistics cover.
    pub fn count(&self) -> u64 {
        self.count
    }

    /// The invalid samples.
    pub fn invalid_count(&self) -> u64 {
        self.invalid
    }

    /// The sum, with the bits of `vector.sum@1`.
    pub fn sum(&self) -> Option<f64> {
        rounded(self.sums[0].clone(), BigInt::from(1) << SCALE)
    }

    /// The mean, with the bits of `vector.mean@1`.
    pub fn mean(&self) -> Option<f64> {
        rounded(self.sums[0].clone(), BigInt::from(self.count) << SCALE)
    }

    /// The mean squared deviation from the mean: the population's variance.
    pub fn variance(&self) -> Option<f64> {
        rounded(self.spread(), BigInt::from(self.count).pow(2) << (2 * SCALE))
    }

    /// The count times the squared deviations.
    fn spread(&self) -> BigInt {
        ((&self.sums[1] * self.count) << SCALE) - self.sums[0].pow(2)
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

    /// All of it as JSON, which [`from_json`](Self::from_json) reads back.
    pub fn to_json(&self) -> String {
        let Self { unit, count, invalid, sums, extremes, edges, histogram } = self.clone();
        let [sum, sum_of_squares] = sums.map(|sum| {
            let zeros = sum.trailing_zeros().unwrap_or(SCALE as u64);
            ((sum >> zeros).to_string(), zeros as i32 + UNIT)
        });
        let (format, version, unit) = (FORMAT.into(), VERSION, unit.to_texts().into());
        let stored =
            Stored { format, version, unit, count, invalid, sum, sum_of_squares, extremes, edges, histogram };
        serde_json::to_string(&stored).expect("all keys are strings")
    }

    /// Reads a stored aggregate.
    ///
    /// # Errors
    /// If the text is not one, comes from a newer release, or contradicts itself.
    pub fn from_json(text: &str) -> Result<Self> {
        let stored: Stored = crate::stored::read(text, "aggregate", FORMAT, VERSION)?;
        let Stored { unit, count, invalid, extremes, edges, histogram, .. } = stored;
        let number = |(digits, exponent): (String, i32)| {
            let shift = usize::try_from(exponent.checked_sub(UNIT)?)
                .ok()
                .filter(|&shift| shift.max(digits.len()) <= MAX_BITS)?;
            Some(digits.parse::<BigInt>().ok()? << shift)
        };
        let Some((sum, squares)) = number(stored.sum).zip(number(stored.sum_of_squares)) else {
            return Err(Error::malformed(
                "an aggregate's sum is not a whole number times a power of two within range",
            ));
        };
        check_edges(&edges)?;
        let unit = Unit::from_texts(&unit)?;
        let aggregate = Self { unit, count, invalid, sums: [sum, squares], extremes, edges, histogram };
        let counted = aggregate.histogram.iter().try_fold(0, |total: u64, &count| total.checked_add(count));
        let consistent = (counted, aggregate.histogram.len()) == (Some(count), aggregate.edges.len() + 1)
            && count.checked_add(invalid).is_some()
            && extremes.map_or(count == 0 && aggregate.sums[1].is_zero(), |[least, greatest]| {
                count > 0 && least <= greatest
            })
            && !aggregate.spread().is_negative();
        consistent
            .then_some(aggregate)
            .ok_or_else(|| Error::malformed("an aggregate's counts, sums and extremes contradict each other"))
    }
}

impl PartialEq for Aggregate {
    fn eq(&self, other: &Self) -> bool {
        self.to_json() == other.to_json()
    }
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Stored {
    format: String,
    version: u32,
    unit: Vec<String>,
    count: u64,
    invalid: u64,
    /// A whole number in decimal, and the power of two that scales it.
    sum: (String, i32),
    sum_of_squares: (String, i32),
    extremes: Option<[f64; 2]>,
    edges: Vec<f64>,
    histogram: Vec<u64>,
}
