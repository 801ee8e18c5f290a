//! Every operation, in modules named for their subjects.

mod elementary;
mod matrix;
mod scalar;
mod statistics;
mod vector;

crate::declare::subjects!(elementary, matrix, scalar, statistics, vector);
