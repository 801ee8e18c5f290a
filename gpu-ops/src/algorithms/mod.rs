//! Parallel building blocks, written once on top of the team's primitives.

pub mod compact;
pub mod exact_sum;
mod long_sum;
pub mod moments;
pub mod order;
pub mod scan;
pub mod sliding_order;
pub mod window;
