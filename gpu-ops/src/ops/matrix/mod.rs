//! Matrices, polynomials, Markov chains and combinatorics.

mod cholesky;
mod combinatorics;
mod construction;
mod cubic;
mod determinants;
mod elementwise;
mod least_squares;
mod linear_systems;
mod markov;
mod perron;
mod polynomials;
mod powers;
mod products;
mod properties;
mod spectra;
mod sums;
mod symmetry;
mod total_positivity;
mod tropical;

crate::declare::subjects!(
    cholesky,
    combinatorics,
    construction,
    cubic,
    determinants,
    elementwise,
    least_squares,
    linear_systems,
    markov,
    perron,
    polynomials,
    powers,
    products,
    properties,
    spectra,
    sums,
    total_positivity,
    tropical,
);
