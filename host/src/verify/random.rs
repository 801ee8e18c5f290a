//! Random numbers that are the same on every platform and in every release.

/// A source of uniform 64-bit words. `Origin` lets another crate implement it for a third one's type.
pub trait RandomBits<Origin = ()> {
    /// The next word.
    fn bits(&mut self) -> u64;

    /// A number from 0 up to 1.
    fn fraction(&mut self) -> f64 {
        (self.bits() >> 11) as f64 / (1_u64 << 53) as f64
    }

    /// A whole number from 0 up to `bound`.
    fn below(&mut self, bound: usize) -> usize {
        ((u128::from(self.bits()) * bound as u128) >> 64) as usize
    }
}

/// The SplitMix64 generator, with its state.
pub struct SplitMix(pub u64);

impl RandomBits for SplitMix {
    fn bits(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ (self.0 >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        mixed ^ (mixed >> 31)
    }
}
