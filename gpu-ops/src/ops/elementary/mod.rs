//! Correctly rounded functions of scalars and vectors. The methods are in [`crate::math`].

mod circular;
mod exponential;
mod hyperbolic;
mod vectors;

crate::declare::subjects!(circular, exponential, hyperbolic, vectors);
