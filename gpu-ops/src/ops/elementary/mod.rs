//! Correctly rounded functions of scalars and vectors. The methods are in [`crate::math`].

pub(super) mod circular;
pub(super) mod exponential;
mod hyperbolic;
mod vectors;

crate::declare::subjects!(circular, exponential, hyperbolic, vectors);
