//! Matrices, polynomials, Markov chains and combinatorics.

mod linear_systems;
mod products;
mod properties;
mod ranged;
mod spectra;
mod sums;

crate::declare::subjects!(linear_systems, products, properties, spectra, sums);
