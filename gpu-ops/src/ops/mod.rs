//! Every operation, in modules named for their subjects.

mod elementary;
mod matrix;
mod path;
mod scalar;
mod statistics;
mod vector;

crate::declare::subjects!(elementary, matrix, path, scalar, statistics, vector);
