//! A sequence of bits with a running count, as compaction and wavelet trees need it.

use super::{Bounds, In, element};
use crate::team::Lane;

element! {
    /// 32 bits of a sequence, and how many are set up to the last of them.
    pub struct BitWord {
        pub bits: u32,
        pub ones: u32,
    }
}

/// A sequence of bits that counts its set bits in constant time.
#[derive(Clone, Copy)]
pub struct RankedBits<'a>(pub In<'a, BitWord>);

impl RankedBits<'_> {
    /// Whether bit `index` is set.
    #[inline(always)]
    pub fn get(self, lane: &Lane, index: usize) -> bool {
        self.0.at(lane, index / 32).bits >> (index % 32) & 1 == 1
    }

    /// How many bits before `index` are set. The index may be the length.
    #[inline(always)]
    pub fn ones_before(self, lane: &Lane, index: usize) -> usize {
        let Some(last) = index.checked_sub(1) else { return 0 };
        let word = self.0.at(lane, last / 32);
        (word.ones - (word.bits >> (last % 32) >> 1).count_ones()) as usize
    }

    /// Pieces with a place for each set bit: one piece for each `step` of the first `len` bits.
    #[inline(always)]
    pub fn places(self, len: usize, step: usize) -> impl Bounds {
        Places { bits: self, len, step }
    }
}

#[derive(Clone, Copy)]
struct Places<'a> {
    bits: RankedBits<'a>,
    len: usize,
    step: usize,
}

// SAFETY: the answers depend only on the fields and on memory that nobody writes while it is borrowed.
unsafe impl Bounds for Places<'_> {
    #[inline(always)]
    fn count(self) -> usize {
        self.len.div_ceil(self.step)
    }

    #[inline(always)]
    fn at(self, lane: &Lane, index: usize) -> usize {
        self.bits.ones_before(lane, self.len.min(index * self.step))
    }
}
