//! Matrices, polynomials, Markov chains and combinatorics.

mod linear_systems;
mod products;

crate::declare::subjects!(linear_systems, products);
