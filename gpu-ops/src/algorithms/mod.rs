//! Parallel building blocks, written once on top of the team's primitives.

pub mod axes;
pub mod cholesky;
pub mod columns;
pub mod compact;
mod complex;
pub mod cycle;
pub mod distribution;
pub mod eigen;
pub mod equilibration;
pub mod exact_sum;
pub mod forest;
pub mod line_sums;
pub mod long_product;
pub mod long_sum;
pub mod moments;
pub mod norms;
pub mod order;
pub mod power_sums;
pub mod running_sum;
pub mod select;
pub mod sliding_order;
pub mod sorting;
pub mod span_sums;
pub mod stationary;
pub mod unbounded;
pub mod window;
