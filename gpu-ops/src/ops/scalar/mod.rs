//! Operations on scalars, booleans and complex numbers.

mod arithmetic;

crate::declare::subjects!(arithmetic);
