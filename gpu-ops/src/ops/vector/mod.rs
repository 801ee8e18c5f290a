//! Operations on vectors and sequences, and transforms.

mod construction;
mod elementwise;
mod order;
mod rolling;
mod sums;

crate::declare::subjects!(construction, elementwise, order, rolling, sums);
