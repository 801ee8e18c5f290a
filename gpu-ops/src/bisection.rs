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

/// As [`partition_point`], in a time that grows with the logarithm of the answer's distance from `high`.
#[inline(always)]
pub fn partition_point_near_end(low: usize, mut high: usize, test: impl Fn(usize) -> bool) -> usize {
    let mut step = 1;
    while low + step <= high && !test(high - step) {
        (high, step) = (high - step, 2 * step);
    }
    partition_point(low.max((high + 1).saturating_sub(step))..high, test)
}

/// How many of the first `rank` elements of the merge of two sorted runs come from the left run.
/// `right_is_less(j, i)` compares element j of the right run with element i of the left.
#[inline(always)]
pub fn merge_split(
    left: usize,
    right: usize,
    rank: usize,
    right_is_less: impl Fn(usize, usize) -> bool,
) -> usize {
    partition_point(rank.saturating_sub(right)..rank.min(left), |i| !right_is_less(rank - 1 - i, i))
}
