//! Operations on scalars, booleans and complex numbers.

pub(super) mod arithmetic;
mod complex;
pub(super) mod logic;
mod logistic;
mod missing;
mod protected;
mod special;

crate::declare::subjects!(missing, arithmetic, complex, logic, logistic, protected, special);
