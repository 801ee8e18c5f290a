//! Parallel building blocks, written once on top of the team's primitives.

pub mod bisection;
pub mod cholesky;
pub mod compact;
mod complex;
pub mod distribution;
pub mod eigen;
pub mod exact_sum;
pub mod forest;
pub mod groups;
mod long_sum;
pub mod lu;
pub mod moments;
pub mod order;
pub mod scan;
pub mod select;
pub mod sliding_order;
pub mod unbounded;
pub mod window;
