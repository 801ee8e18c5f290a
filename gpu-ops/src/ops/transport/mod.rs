//! Optimal transport: assignments, couplings and distances between distributions.

mod assignment;
mod line;
mod sinkhorn;

crate::declare::subjects!(assignment, line, sinkhorn);
