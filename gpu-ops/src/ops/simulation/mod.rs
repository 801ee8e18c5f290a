//! Random numbers, and the normal quantile that shapes them.

mod quantile;
mod random;
mod stream;
#[rustfmt::skip]
mod tables;

crate::declare::subjects!(stream, quantile, random);
