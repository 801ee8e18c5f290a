//! Random numbers, and the normal quantile that shapes them.

mod quantile;
mod random;
#[rustfmt::skip]
mod tables;

crate::declare::subjects!(quantile, random);
