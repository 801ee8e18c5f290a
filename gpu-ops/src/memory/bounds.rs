//! Where an array is cut into pieces of unequal length.

use super::{In, Source};
use crate::team::Lane;

/// The places at which [`Out::between`](super::Out::between) cuts an array.
///
/// # Safety
/// For one value and its copies, each method gives the same answer whenever it is called with the same
/// index. The bounds are checked once and read again later, so one that moved could make pieces overlap.
/// A closure cannot promise this, since it may read an atomic.
pub unsafe trait Bounds: Copy + Sync {
    /// The number of pieces.
    fn count(self) -> usize;

    /// Where piece `index` starts. For the index after the last, where the last piece ends.
    fn at(self, lane: &Lane, index: usize) -> usize;
}

/// Where each piece ends, as a scan of their lengths gives it. The first piece starts at 0.
#[derive(Clone, Copy)]
pub struct Ends<'a, T>(pub In<'a, T>);

macro_rules! ends {
    ($($integer:ty)*) => {$(
        // SAFETY: nobody writes the elements of an `In` while it lives.
        unsafe impl Bounds for Ends<'_, $integer> {
            #[inline(always)]
            fn count(self) -> usize {
                self.0.len()
            }

            #[inline(always)]
            fn at(self, lane: &Lane, index: usize) -> usize {
                index.checked_sub(1).map_or(0, |previous| self.0.at(lane, previous) as usize)
            }
        }
    )*};
}

ends!(u32 usize);

/// `count` pieces that start at the multiples of `step`. The last one reaches to `end`.
#[derive(Clone, Copy)]
pub struct Multiples {
    pub step: usize,
    pub count: usize,
    pub end: usize,
}

// SAFETY: the answers depend only on the fields.
unsafe impl Bounds for Multiples {
    #[inline(always)]
    fn count(self) -> usize {
        self.count
    }

    #[inline(always)]
    fn at(self, _: &Lane, index: usize) -> usize {
        if index < self.count { index * self.step } else { self.end }
    }
}
