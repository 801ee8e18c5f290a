//! Correctly rounded elementary functions, with the same bits on every target.
//!
//! Each function returns the exact result rounded once to nearest-even, IEEE 754's result for
//! zeros and infinities, and [`f64::NAN`] or [`f32::NAN`] wherever the result is not a number.
//!
//! ```
//! use mathblocks_ops::math;
//!
//! assert_eq!(math::sin(1e22), -0.8522008497671888);
//! assert_eq!(math::pow(10.0, 23.0), 1e23); // exactly between two doubles
//! ```
//!
//! A function has up to three stages. The first is free of branches, and tests whether its error
//! could change the rounding. The second works in double-double arithmetic, the third in 256 bits.
//! The bounds that each function states are relative.
//!
//! On x86-64, compile a loop over the scalar forms with the `fma` target feature, or each fused
//! multiply-add is a library call. The forms in [`slice`](mod@slice) choose their instructions at run time.
//!
//! # What is proved
//!
//! The bounds come from the error analysis in the source. They are tested against the third stage,
//! but not machine-checked. That the third stage always suffices is not proved here. For one argument
//! it rests on published searches for the hardest cases, and for [`pow`](fn@pow) and
//! [`atan2`](fn@atan2) on a counting argument. The roots and the basic operations need no such assumption.

mod addition;
mod basic;
pub(crate) mod bits;
pub(crate) mod cbrt;
mod circular;
pub(crate) mod double;
pub(crate) mod erf;
pub(crate) mod erfc;
mod estimate;
pub(crate) mod exp;
pub(crate) mod exp2;
pub(crate) mod expm1;
mod functions;
mod hyperbolic;
pub(crate) mod hypot;
mod inverse_circular;
mod inverse_hyperbolic;
pub(crate) mod log;
pub(crate) mod log1p;
mod log_base;
pub(crate) mod philox;
pub(crate) mod pow;
mod single;
#[cfg(not(target_arch = "nvptx64"))]
pub mod slice;
pub(crate) mod table;
pub(crate) mod tables;
#[cfg(test)]
mod tests;
mod wide;

// Inside the crate, each name is both a function and the module with its `fast` and `slow` stages.
pub use basic::{ceil, floor, maximum, minimum, remainder, round_ties_even, sqrt, sqrtf, trunc};
pub(crate) use circular::{cos, sin, tan};
pub use functions::*;
pub(crate) use hyperbolic::{cosh, sinh, tanh};
pub(crate) use inverse_circular::{acos, asin, atan, atan2};
pub(crate) use inverse_hyperbolic::{acosh, asinh, atanh};
pub(crate) use log_base::{log2, log10};
use single::{exp2f, expf, log2f, logf, powf};
