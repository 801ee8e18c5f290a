//! Operations on scalars, booleans and complex numbers.

mod arithmetic;
mod complex;
mod logic;
mod logistic;
mod special;

crate::declare::subjects!(arithmetic, complex, logic, logistic, special);
