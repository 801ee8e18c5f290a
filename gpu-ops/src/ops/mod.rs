//! Every operation, in modules named for their subjects.

mod elementary;
mod geometry;
mod graph;
mod matrix;
mod path;
mod scalar;
mod series;
mod simulation;
mod statistics;
mod transport;
mod vector;

crate::declare::subjects!(
    elementary, geometry, graph, matrix, path, scalar, series, simulation, statistics, transport, vector
);
