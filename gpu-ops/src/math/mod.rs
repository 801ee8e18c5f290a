//! Correctly rounded elementary functions, with the same bits on every target.
//!
//! Each function returns the exact result rounded once to nearest-even, IEEE 754's result for
//! zeros and infinities, and [`f64::NAN`] wherever the result is not a number.
//!
//! A function has up to three stages. The first is free of branches, and tests whether its error
//! could change the rounding. The second works in double-double arithmetic, the third in 256 bits.

mod basic;
pub(crate) mod bits;
pub(crate) mod double;
pub(crate) mod exp;
pub(crate) mod log;
mod tables;
mod wide;

pub use basic::{ceil, floor, maximum, minimum, remainder, round_ties_even, sqrt, trunc};
pub use exp::exp;
pub use log::log;
