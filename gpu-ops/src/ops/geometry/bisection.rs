//! Binary search over indices.

use core::ops::Range;

/// The first index that fails `before`, or the range's end. All that pass must precede all that fail.
#[inline(always)]
pub fn partition_point(range: Range<usize>, before: impl Fn(usize) -> bool) -> usize {
    let Range { mut start, mut end } = range;
    while start < end {
        let middle = start + (end - start) / 2;
        if before(middle) { start = middle + 1 } else { end = middle }
    }
    start
}
