//! What a study asks about its samples, beyond the summary.

use serde::{Deserialize, Serialize};

use crate::batch::{check_edges, find_output};
use crate::{Error, ErrorKind, Kind, Program, Result};

const MAX_KEPT: usize = 1_000_000;
const MAX_QUANTILES: usize = 100;
const MAX_BINS: usize = 1_000_000;

/// Outputs are named. Its lists are sorted, so the order of asking leaves no trace.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Request {
    pub by: Option<String>,
    pub quantiles: Vec<(String, f64)>,
    pub histograms: Vec<Bins>,
    pub rankings: Vec<Ranking>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Bins {
    pub output: String,
    pub low: f64,
    pub high: f64,
    pub count: usize,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Ranking {
    pub output: String,
    pub count: usize,
    pub largest_first: bool,
}

impl Bins {
    /// Evenly spaced. With whole ends, each edge is rounded once, so that 0.3 lies on the edge 0.3.
    pub fn edges(&self) -> Vec<f64> {
        let bins = self.count as f64;
        let inner = (1..self.count).map(|k| k as f64).map(|k| {
            let edge = (self.low * (bins - k) + self.high * k) / bins;
            if edge.is_finite() { edge } else { self.low / bins * (bins - k) + self.high / bins * k }
        });
        [self.low].into_iter().chain(inner).chain([self.high]).map(|edge| edge + 0.0).collect()
    }

    pub fn check(&self) -> Result<()> {
        let Self { output, low, high, count } = self;
        if !(1..=MAX_BINS).contains(count) {
            return Err(Error::malformed(format!("a histogram has 1 to {MAX_BINS} bins, and not {count}")));
        }
        check_edges(&self.edges()).map_err(|_| {
            Error::malformed(format!("`{output}` cannot be cut into {count} bins from {low} up to {high}"))
        })
    }
}

impl Request {
    /// In its sorted form, unless it does not fit the program.
    pub fn checked(mut self, program: &Program) -> Result<Self> {
        self.by
            .iter()
            .try_for_each(|name| find_output(program, name, &[Kind::Scalar, Kind::Boolean]).map(drop))?;
        for (name, p) in &mut self.quantiles {
            find_output(program, name, &[Kind::Scalar])?;
            if !(0.0..=1.0).contains(p) {
                return Err(Error::malformed(format!(
                    "a quantile's probability is from 0 to 1, and not {p}"
                )));
            }
            *p += 0.0;
        }
        self.quantiles.sort_by(|a, b| a.0.cmp(&b.0).then(a.1.total_cmp(&b.1)));
        self.quantiles.dedup();
        if self.quantiles.len() > MAX_QUANTILES {
            return Err(ErrorKind::TooLarge(format!("a study has at most {MAX_QUANTILES} quantiles")).into());
        }
        for bins in &self.histograms {
            find_output(program, &bins.output, &[Kind::Scalar, Kind::Boolean])?;
            bins.check()?;
        }
        self.histograms.sort_by(|a, b| a.output.cmp(&b.output));
        if let Some([_, second]) = self.histograms.array_windows().find(|[a, b]| a.output == b.output) {
            return Err(Error::malformed(format!(
                "the output `{}` can have only one histogram",
                second.output
            )));
        }
        match &self.rankings[..] {
            [] => {}
            [only] if only.count <= MAX_KEPT => _ = find_output(program, &only.output, &[Kind::Scalar])?,
            [_] => {
                return Err(ErrorKind::TooLarge(format!("a study keeps at most {MAX_KEPT} samples")).into());
            }
            _ => {
                return Err(Error::malformed(
                    "a study keeps either the largest or the smallest of one output",
                ));
            }
        }
        Ok(self)
    }

    /// The outputs that have quantiles, each once.
    pub fn quantile_outputs(&self) -> Vec<&str> {
        let mut names = Vec::from_iter(self.quantiles.iter().map(|(name, _)| &**name));
        names.dedup();
        names
    }
}
