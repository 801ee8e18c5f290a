//! Tests across the crates. Those that need a GPU are ignored unless asked for.

mod algorithms;
mod batches;
mod chains;
mod consumer;
mod dispatcher;
mod driver;
mod formulas;
mod fuzzing;
mod geometry;
mod math_kernels;
mod matrix;
mod matrix_corrections;
mod operations;
mod orders;
mod panels;
mod populations;
mod programs;
mod random_programs;
mod scalar;
mod series;
mod simulation;
mod statistics;
mod values;
mod vector;
mod vector_forms;
mod workers;
