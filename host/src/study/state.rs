//! All that is known of a study so far, and its stored form.

use std::ops::Range;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::quantiles::Replay;
use super::request::Request;
use super::tally::{Measure, Tally};
use crate::{Error, Result, Type, stored};

const FORMAT: &str = "mathblocks-study";
const VERSION: u32 = 1;

/// The exact counts and sums of some of a study's samples: what a checkpoint holds, and what a shard gives.
#[derive(Clone, Debug)]
pub struct State(pub(super) Contents);

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Contents {
    pub program: String,
    pub inputs: String,
    pub names: Names,
    pub request: Request,
    /// Those of the whole study, and not of one shard.
    pub samples: Range<u64>,
    pub tally: Tally,
    /// Present once the first pass is complete, and quantiles are being sought.
    pub replay: Option<Replay>,
}

/// What a report needs to know of the program and its inputs.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Names {
    pub gates: Vec<String>,
    pub copied: Vec<String>,
    /// The inputs that vary.
    pub inputs: Vec<String>,
    pub outputs: Vec<(String, Type)>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Stored<'a> {
    format: &'a str,
    version: u32,
    /// Of the text of `state`.
    checksum: String,
    #[serde(borrow)]
    state: &'a RawValue,
}

fn checksum(state: &RawValue) -> String {
    blake3::hash(state.get().as_bytes()).to_hex().to_string()
}

impl Contents {
    /// An error unless the other has the same program, inputs and questions.
    pub fn check_same_study(&self, other: &Self) -> Result<()> {
        let [ours, theirs] = [self, other].map(|contents| &contents.names);
        let difference = if self.program != other.program || ours.outputs != theirs.outputs {
            "another program"
        } else if self.inputs != other.inputs || ours.inputs != theirs.inputs || ours.copied != theirs.copied
        {
            "other inputs"
        } else if self.request != other.request {
            "other quantiles, histograms, groups or kept samples"
        } else {
            return Ok(());
        };
        Err(Error::malformed(format!("it belongs to a study with {difference}")))
    }

    pub fn output_position(&self, name: &str) -> Option<usize> {
        self.names.outputs.iter().position(|(output, _)| output == name)
    }

    /// The first pass's counts for the quantiles of an output.
    pub fn first_counts(&self, output: &str) -> &Measure {
        let position = self.request.quantile_outputs().iter().take_while(|name| **name != output).count();
        self.tally.all.measure(self.names.outputs.len() + position)
    }

    /// How many samples spoil an output: those for which it is invalid, and those with an invalid gate.
    pub fn invalid(&self, output: usize) -> u64 {
        self.tally.all.count - self.tally.all.measure(output).valid + self.tally.undecided()
    }

    fn is_consistent(&self) -> bool {
        let Self { names, tally, samples, request, .. } = self;
        let row_fits = |row: &super::tally::Row| {
            [row.copied.len(), row.inputs.len(), row.outputs.len()]
                == [names.copied.len(), names.inputs.len(), names.outputs.len()]
        };
        [tally].into_iter().chain(self.replay.iter().map(|replay| &replay.tally)).all(Tally::is_consistent)
            && tally.done.iter().all(|done| samples.start <= done.start && done.end <= samples.end)
            && tally.gates.len() <= names.gates.len()
            && tally.kept.iter().all(row_fits)
            && request.histograms.iter().all(|bins| bins.check().is_ok())
            && request.quantiles.iter().all(|(_, p)| (0.0..=1.0).contains(p))
    }
}

impl State {
    /// Adds the samples of another state of the same study. The order of merging leaves no trace.
    ///
    /// # Errors
    /// If the programs, the inputs or the questions differ, or some samples are in both. Nothing changes then.
    pub fn merge(&mut self, other: Self) -> Result<()> {
        let (ours, theirs) = (&mut self.0, other.0);
        ours.check_same_study(&theirs)?;
        let is_unchanged = theirs.tally.done.count() == 0;
        ours.tally.join(theirs.tally, ours.request.rankings.first())?;
        ours.samples = ours.samples.start.min(theirs.samples.start)..ours.samples.end.max(theirs.samples.end);
        ours.replay = ours.replay.take().filter(|_| is_unchanged);
        Ok(())
    }

    /// The samples of the study that it lacks.
    pub fn gaps(&self) -> Vec<Range<u64>> {
        self.0.tally.done.gaps(&self.0.samples)
    }

    /// The name of the first input that varies, which is the index if the study has one, and all the study's samples.
    pub fn samples(&self) -> (&str, Range<u64>) {
        (self.0.names.inputs.first().map_or("", String::as_str), self.0.samples.clone())
    }

    /// Whether the study keeps its best samples.
    pub fn keeps_samples(&self) -> bool {
        !self.0.request.rankings.is_empty()
    }

    /// The columns of a file that go with the kept samples.
    pub fn copied(&self) -> &[String] {
        &self.0.names.copied
    }

    /// All of it as JSON with a checksum, which [`from_json`](Self::from_json) reads back.
    pub fn to_json(&self) -> String {
        let state = serde_json::value::to_raw_value(&self.0).expect("all keys are strings or integers");
        let stored = Stored { format: FORMAT, version: VERSION, checksum: checksum(&state), state: &state };
        serde_json::to_string(&stored).expect("all keys are strings") + "\n"
    }

    /// Reads a stored state.
    ///
    /// # Errors
    /// If the text is not one, comes from a newer release, or has been cut short or changed.
    pub fn from_json(text: &str) -> Result<Self> {
        let damaged =
            |cause: &dyn std::fmt::Display| Error::malformed(format!("the checkpoint is damaged: {cause}"));
        match serde_json::from_str::<serde::de::IgnoredAny>(text) {
            Err(error) if error.is_eof() => return Err(damaged(&"it is truncated")),
            _ => stored::read::<serde::de::IgnoredAny>(text, "checkpoint", FORMAT, VERSION)?,
        };
        let stored: Stored = serde_json::from_str(text).map_err(|error| damaged(&error))?;
        if stored.checksum != checksum(stored.state) {
            return Err(damaged(&"it has been changed, since its checksum does not match"));
        }
        let contents: Contents = serde_json::from_str(stored.state.get()).map_err(|error| damaged(&error))?;
        if !contents.is_consistent() {
            return Err(damaged(&"its counts contradict each other"));
        }
        Ok(Self(contents))
    }
}
