//! Fitting: moving a program's [parameters](crate::Parameter) until the sum of the squares of its output `residual` is least.
//!
//! The worker computes the residuals, their derivatives and the exact sums of their products. The host takes each
//! Levenberg-Marquardt step from those sums alone, so every device gives the same bits. `docs/fitting.md` has the rules.

mod curves;
mod report;
mod run;
mod standard_errors;
mod starts;
mod sums;

pub use curves::Curves;
#[doc(inline)]
pub use mathblocks_ops::fitting::Stopped;
pub use report::{Attempt, Estimate, Fitted};
pub use run::Fit;
