//! Every operation, in modules named for their subjects.

mod matrix;
mod scalar;
mod statistics;
mod vector;

crate::declare::subjects!(matrix, scalar, statistics, vector);
