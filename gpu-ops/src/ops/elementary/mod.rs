//! Correctly rounded functions of scalars. The methods are in [`crate::math`].

mod circular;
mod exponential;
mod hyperbolic;

crate::declare::subjects!(circular, exponential, hyperbolic);
