//! Weighted graphs, given as lists of edges.

mod adjacency;
mod connectivity;
mod flows;
mod matrices;
mod shortest_paths;
mod totals;
mod vertices;

crate::declare::subjects!(connectivity, flows, matrices, shortest_paths, vertices);
