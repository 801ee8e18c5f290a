//! Random numbers of each law, and Sobol's points.

mod categorical;
mod continuous;
mod counter;
mod counts;
mod directions;
mod discrete;
mod gamma;
#[rustfmt::skip]
mod joe_kuo;
#[rustfmt::skip]
mod law_tables;
mod logarithm;
mod quantile;
mod random;
mod sobol;
mod stream;
#[rustfmt::skip]
mod tables;
mod vectors;

crate::declare::subjects!(categorical, continuous, discrete, quantile, random, sobol, stream);
