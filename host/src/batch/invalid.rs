//! Finding out why a sample of a batch is invalid.

use std::fmt;

use super::Batch;
use crate::{Culprit, Diagnosis, ErrorKind, Program, Reason, Result, Value};

/// A sample that has no result, and why. It prints on one line.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct InvalidSample {
    /// Its index.
    pub index: u64,
    /// Why it is invalid, unless its replay on the CPU failed.
    pub reason: Option<Reason>,
    /// Its [`Diagnosis`] in words, or the error that ended its replay.
    pub cause: String,
}

impl fmt::Display for InvalidSample {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "sample {}: {}", self.index, self.cause)
    }
}

/// Diagnoses a node of a program, for a value of each input in order.
pub(crate) type Replay<'a> = &'a dyn Fn(&Program, &[&Value], usize) -> Result<Option<Diagnosis>>;

impl Batch<'_> {
    /// The sample at this position, for which one of these outputs is invalid.
    pub(super) fn invalid_sample(&self, position: u64, outputs: &[usize], replay: Replay) -> InvalidSample {
        let index = self.samples.start + position;
        match self.diagnose(position as usize, outputs, replay) {
            Ok(found) => InvalidSample { index, reason: Some(found.reason), cause: found.to_string() },
            // The batch has its results, and they should not be lost for want of an explanation.
            Err(error) => InvalidSample { index, reason: None, cause: format!("its replay failed: {error}") },
        }
    }

    fn diagnose(&self, position: usize, outputs: &[usize], replay: Replay) -> Result<Diagnosis> {
        let mut values = Vec::new();
        for ((_, ty), input) in self.program.inputs().zip(&self.inputs) {
            values.extend(input.values(&ty, position..position + 1, self.samples.start)?);
        }
        let values = Vec::from_iter(&values);
        for &output in outputs {
            match replay(&self.program, &values, self.schedule.outputs[output])? {
                // What all samples share is a constant here, and only the caller's program knows its cause.
                Some(found) if found.culprit == Culprit::Constant && found.loop_indices.is_empty() => {
                    return Ok(replay(&self.original, &values, found.node)?.unwrap_or(found));
                }
                Some(found) => return Ok(found),
                None => {}
            }
        }
        Err(ErrorKind::Internal("the sample is valid when it runs alone".into()).into())
    }
}
