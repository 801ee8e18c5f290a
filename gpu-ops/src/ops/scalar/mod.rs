//! Operations on scalars, booleans and complex numbers.

mod arithmetic;
mod logic;

crate::declare::subjects!(arithmetic, logic);
