//! Whole jobs on a [`Worker`](crate::Worker): a [`Study`] of many samples, and a [`FormulaList`].
//!
//! A study cuts its samples into blocks. Each block goes through the gates, and its survivors are tallied exactly.
//! Tallies join in any order, so devices, shards and interruptions leave no trace. `docs/studies.md` has the rules.

mod checkpoint;
mod formula_list;
mod funnel;
mod pass;
mod quantiles;
mod ranges;
mod report;
mod request;
mod rounds;
mod run;
mod scheduler;
mod source;
mod state;
mod tally;
mod text;

pub use formula_list::{FormulaList, Score, Scores};
pub use report::{GateCount, Histogram, KeptSample, QuantileReport, Report, Statistic, Summary, Tail};
pub use rounds::Replayed;
pub use run::{Progress, Study};
pub use source::Source;
pub use state::State;
