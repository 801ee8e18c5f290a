//! Whole jobs on a [`Worker`](crate::Worker).

mod formula_list;

pub use formula_list::{FormulaList, Score, Scores};
