//! Operations on scalars, booleans and complex numbers.

pub(super) mod arithmetic;
mod complex;
pub(super) mod logic;
mod logistic;
mod protected;
mod special;

crate::declare::subjects!(arithmetic, complex, logic, logistic, protected, special);
