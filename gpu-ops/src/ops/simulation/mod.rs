//! Random numbers, and the normal quantile that shapes them.

mod philox;
mod quantile;
mod random;
#[rustfmt::skip]
mod tables;

crate::declare::subjects!(quantile, random);
