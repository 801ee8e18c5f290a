//! Operations on scalars, booleans and complex numbers.

mod arithmetic;
mod complex;
mod logic;
mod logistic;
mod protected;
mod special;

pub(super) use arithmetic::{clamp, cube};

crate::declare::subjects!(arithmetic, complex, logic, logistic, protected, special);
