//! Random numbers, and the normal quantile that shapes them.

mod counter;
mod logarithm;
mod quantile;
mod random;
mod stream;
#[rustfmt::skip]
mod tables;
mod vectors;

crate::declare::subjects!(stream, quantile, random);
