//! The library's generator of operands, which can also draw from a test's own random numbers.

use mathblocks::verify::RandomBits;
pub use mathblocks::verify::operands::{Data, bearable, operands};

/// Lets this crate implement the library's trait for `fastrand`'s type.
pub enum Fastrand {}

impl RandomBits<Fastrand> for fastrand::Rng {
    fn bits(&mut self) -> u64 {
        self.u64(..)
    }
}
