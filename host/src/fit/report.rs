//! What a fit found, as numbers, as JSON and as a table.

use std::cmp::Ordering;
use std::fmt;

use mathblocks_ops::fitting::Stopped;
use serde::{Serialize, Serializer};

use crate::Program;
use crate::program::diagnosis::{number_text, printable};

/// Losses that differ by less than this share count as one minimum in the table.
const SAME_LOSS: f64 = 1e-9;

/// A parameter after a fit.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Estimate {
    /// Its name.
    #[serde(skip)]
    pub name: String,
    /// Its fitted value.
    pub value: f64,
    /// There is none if it is held or at a bound, if the data cannot tell it from others, or if no degree of freedom is left.
    pub standard_error: Option<f64>,
    /// Whether the fit had to leave it alone.
    #[serde(rename = "held", skip_serializing_if = "std::ops::Not::not")]
    pub is_held: bool,
    /// Whether it was free to move, and ended at one of its bounds.
    #[serde(rename = "at_bound", skip_serializing_if = "std::ops::Not::not")]
    pub is_at_bound: bool,
}

/// The fit from one start. Its lists leave out the parameters that are held.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Attempt {
    /// Where it began.
    pub start: Vec<f64>,
    /// Where it ended.
    pub values: Vec<f64>,
    /// The sum of the squared residuals there, unless that is invalid.
    pub loss: Option<f64>,
    /// Its steps, with the rejected ones.
    pub steps: u32,
    /// Why it ended.
    #[serde(serialize_with = "by_name")]
    pub stopped: Stopped,
    /// How many residuals are present at its end.
    pub residuals: usize,
}

impl Attempt {
    /// The better one comes first: a valid one, then the one with more residuals, then that with the lower loss.
    pub(super) fn order(&self, other: &Self) -> Ordering {
        let rank = |attempt: &Self| {
            let loss = attempt.loss.filter(|_| attempt.stopped != Stopped::InvalidStart)?;
            // A loss is never negative, so its bits are in its order.
            Some((attempt.residuals, std::cmp::Reverse(loss.to_bits())))
        };
        rank(other).cmp(&rank(self))
    }
}

/// The result of a [`Fit`](super::Fit), from its best start. It prints as a table, whose layout may change, and
/// serialises as `mathblocks fit --json` prints it.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Fitted {
    /// All the program's parameters, in order.
    #[serde(serialize_with = "by_names")]
    pub parameters: Vec<Estimate>,
    /// The sum of the squared residuals, unless that is invalid.
    pub loss: Option<f64>,
    /// The steps, with the rejected ones.
    pub steps: u32,
    /// Why it ended.
    #[serde(serialize_with = "by_name")]
    pub stopped: Stopped,
    /// If every start is invalid, why the first is.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cause: Option<String>,
    /// How many residuals are present.
    pub residuals: usize,
    /// Those, less the number of parameters that the data determines.
    pub degrees_of_freedom: usize,
    /// The fit from the given start, and then from each restart.
    pub attempts: Vec<Attempt>,
    /// The position among them of this result.
    pub best: usize,
    /// The program, with the fitted values as its defaults.
    #[serde(skip)]
    pub program: Program,
    /// The version of the rule for the steps, which fixes the bits.
    pub version: u32,
}

fn by_name<S: Serializer>(stopped: &Stopped, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(stopped.name())
}

fn by_names<S: Serializer>(estimates: &[Estimate], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_map(estimates.iter().map(|estimate| (&estimate.name, estimate)))
}

impl Fitted {
    /// The parameter with this name.
    pub fn parameter(&self, name: &str) -> Option<&Estimate> {
        self.parameters.iter().find(|estimate| estimate.name == name)
    }

    /// Why it ended, in words.
    pub fn reason(&self) -> String {
        let steps = self.steps;
        match (self.stopped, &self.cause) {
            (_, Some(cause)) => format!("the start is invalid: {cause}"),
            (Stopped::Converged, _) => format!("converged after {steps} step(s)"),
            (Stopped::StepLimit, _) => format!("not converged within the limit of {steps} step(s)"),
            _ => format!(
                "stalled after {steps} step(s): no step lowers the loss, as at a kink or the edge of a domain"
            ),
        }
    }
}

/// In so many digits.
fn rounded(number: f64, digits: usize) -> String {
    let short = format!("{number:.*e}", digits - 1).parse().ok().filter(|short: &f64| short.is_finite());
    number_text(short.unwrap_or(number))
}

impl fmt::Display for Fitted {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let row = |estimate: &Estimate| {
            let error = match estimate.standard_error {
                Some(error) => rounded(error, 3),
                None if estimate.is_held => "held".into(),
                None if estimate.is_at_bound => "at a bound".into(),
                None if self.cause.is_some() || self.degrees_of_freedom == 0 => "-".into(),
                None => "not determined by the data".into(),
            };
            [printable(&estimate.name), rounded(estimate.value, 10), error]
        };
        let titles = ["parameter", "value", "standard error"].map(String::from);
        let rows = Vec::from_iter([titles].into_iter().chain(self.parameters.iter().map(row)));
        let [names, values] =
            [0, 1].map(|k| rows.iter().map(|row| row[k].chars().count().min(60)).max().unwrap_or(0));
        for [name, value, error] in &rows {
            writeln!(f, "{name:names$}  {value:values$}  {error}")?;
        }
        writeln!(f)?;
        if let Some(loss) = self.loss {
            writeln!(f, "loss     {}, the sum of {} squared residual(s)", rounded(loss, 10), self.residuals)?;
            let is_as_good = |attempt: &&Attempt| {
                attempt.residuals == self.residuals
                    && attempt.loss.is_some_and(|own| own <= loss * (1.0 + SAME_LOSS))
            };
            if self.attempts.len() > 1 {
                let count = self.attempts.iter().filter(is_as_good).count();
                writeln!(f, "starts   {count} of {} reached this loss", self.attempts.len())?;
            }
        }
        write!(f, "stopped  {}", self.reason())
    }
}
