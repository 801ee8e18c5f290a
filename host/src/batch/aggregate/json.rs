//! Aggregates as versioned JSON. `docs/guide.md` describes it.

use mathblocks_ops::runtime::UNIT;
use num_bigint::BigInt;
use serde::{Deserialize, Serialize};

use super::origin::Origin;
use super::ranges::{Numbering, Ranges};
use super::statistics::SCALE;
use super::{Aggregate, Statistics, check_edges};
use crate::{Error, InvalidSample, Reason, Result, Unit, stored};

const FORMAT: &str = "mathblocks-aggregate";
const VERSION: u32 = 2;
/// No sum of 2^64 squares has more bits.
const MAX_BITS: usize = SCALE + 2048 + 64;

/// Version 1 lacks the origin and the first invalid sample.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Stored {
    format: String,
    version: u32,
    program: Option<String>,
    output: Option<String>,
    inputs: Option<String>,
    ranges: Option<Vec<StoredRange>>,
    unit: Vec<String>,
    count: u64,
    invalid: u64,
    first_invalid: Option<StoredSample>,
    sum: StoredSum,
    sum_of_squares: StoredSum,
    extremes: Option<[f64; 2]>,
    edges: Vec<f64>,
    histogram: Vec<u64>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct StoredRange {
    #[serde(skip_serializing_if = "Option::is_none")]
    seeds: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    piece: Option<String>,
    start: u64,
    end: u64,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct StoredSample {
    index: u64,
    reason: Option<i32>,
    cause: String,
}

/// A whole number in decimal, and the power of two that scales it.
#[derive(Serialize, Deserialize)]
pub(super) struct StoredSum(String, i32);

impl StoredSum {
    pub fn of(sum: &BigInt) -> Self {
        let zeros = sum.trailing_zeros().unwrap_or(SCALE as u64);
        Self((sum >> zeros).to_string(), zeros as i32 + UNIT)
    }

    pub fn read(&self) -> Result<BigInt> {
        let Self(digits, exponent) = self;
        let shift = exponent.checked_sub(UNIT).and_then(|shift| usize::try_from(shift).ok());
        let shift = shift.filter(|&shift| shift.max(digits.len()) <= MAX_BITS);
        shift.and_then(|shift| Some(digits.parse::<BigInt>().ok()? << shift)).ok_or_else(|| {
            Error::malformed("an aggregate's sum is not a whole number times a power of two within range")
        })
    }
}

fn check_digest(text: &str) -> Result<()> {
    if text.len() == 64 && text.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f')) {
        return Ok(());
    }
    Err(Error::malformed("a digest in an aggregate is not 64 hexadecimal digits in lower case"))
}

impl Stored {
    fn origin(&self) -> Result<Option<Origin>> {
        match (self.version, &self.program, &self.output, &self.inputs, self.ranges.as_deref()) {
            (1, None, None, None, None) if self.first_invalid.is_none() => Ok(None),
            (2, None, None, None, Some([])) => Ok(None),
            (2, Some(program), Some(output), Some(inputs), Some(ranges)) => {
                check_digest(program)?;
                check_digest(inputs)?;
                let ranges = self.read_ranges(ranges)?;
                Ok(Some(Origin {
                    program: program.clone(),
                    output: output.clone(),
                    inputs: inputs.clone(),
                    ranges,
                }))
            }
            (version, ..) => {
                Err(Error::malformed(format!("the aggregate does not have the fields of version {version}")))
            }
        }
    }

    fn read_ranges(&self, stored: &[StoredRange]) -> Result<Ranges> {
        let mut ranges = Ranges::default();
        let mut covered = 0;
        for StoredRange { seeds, piece, start, end } in stored {
            seeds.iter().chain(piece).try_for_each(|digest| check_digest(digest))?;
            let numbering = Numbering { seeds: seeds.clone(), piece: piece.clone() };
            if start >= end || ranges.check_new(&numbering, &(*start..*end)).is_err() {
                return Err(Error::malformed(format!(
                    "the aggregate's range {start}..{end} is empty or overlaps another"
                )));
            }
            ranges.insert(&numbering, *start..*end);
            covered += u128::from(end - start);
        }
        let counted = u128::from(self.count) + u128::from(self.invalid);
        if covered != counted {
            return Err(Error::malformed(format!(
                "the aggregate counts {counted} samples, and its ranges hold {covered}"
            )));
        }
        Ok(ranges)
    }
}

impl Aggregate {
    /// All of it as JSON, which [`from_json`](Self::from_json) reads back.
    pub fn to_json(&self) -> String {
        let origin = self.origin.as_ref();
        let ranges =
            origin.iter().flat_map(|origin| origin.ranges.iter()).map(|(numbering, range)| StoredRange {
                seeds: numbering.seeds.clone(),
                piece: numbering.piece.clone(),
                start: range.start,
                end: range.end,
            });
        let stored = Stored {
            format: FORMAT.into(),
            version: VERSION,
            program: origin.map(|origin| origin.program.clone()),
            output: origin.map(|origin| origin.output.clone()),
            inputs: origin.map(|origin| origin.inputs.clone()),
            ranges: Some(ranges.collect()),
            unit: self.unit.to_texts().into(),
            count: self.valid.count,
            invalid: self.invalid,
            first_invalid: self.first_invalid.as_ref().map(|first| StoredSample {
                index: first.index,
                reason: first.reason.map(|reason| reason as i32),
                cause: first.cause.clone(),
            }),
            sum: StoredSum::of(&self.valid.sum),
            sum_of_squares: StoredSum::of(&self.valid.sum_of_squares),
            extremes: self.valid.extremes,
            edges: self.valid.edges.clone(),
            histogram: self.valid.histogram.clone(),
        };
        serde_json::to_string(&stored).expect("all keys are strings")
    }

    /// Reads a stored aggregate. One of version 1 has all its statistics but no origin, so it can be
    /// [pooled](Self::pool) and not merged.
    ///
    /// # Errors
    /// If the text is not one, comes from a newer release, or contradicts itself.
    pub fn from_json(text: &str) -> Result<Self> {
        let stored: Stored = stored::read(text, "aggregate", FORMAT, VERSION)?;
        check_edges(&stored.edges)?;
        let valid = Statistics {
            count: stored.count,
            sum: stored.sum.read()?,
            sum_of_squares: stored.sum_of_squares.read()?,
            extremes: stored.extremes,
            histogram: stored.histogram.clone(),
            ..Statistics::empty(&stored.edges)
        };
        if !valid.is_consistent()
            || stored.count.checked_add(stored.invalid).is_none()
            || stored.invalid == 0 && stored.first_invalid.is_some()
        {
            return Err(Error::malformed("an aggregate's counts, sums and extremes contradict each other"));
        }
        let origin = stored.origin()?;
        let first_invalid = stored.first_invalid.map(|StoredSample { index, reason, cause }| InvalidSample {
            index,
            reason: reason.and_then(Reason::from_code),
            cause,
        });
        Ok(Self {
            unit: Unit::from_texts(&stored.unit)?,
            valid,
            invalid: stored.invalid,
            first_invalid,
            origin,
        })
    }
}
