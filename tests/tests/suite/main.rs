//! Tests across the crates. Those that need a GPU are ignored unless asked for.

mod geometry;
mod matrix;
mod operations;
mod scalar;
mod statistics;
mod vector;
