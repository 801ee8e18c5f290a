//! The order of arithmetic that all teams share. **Changing it changes released bits.**
//!
//! A reduction cuts its items into chunks of 512. In each chunk, leaf `l` of 64 folds the items
//! `l`, `l + 64`, ... from left to right. All leaves that hold an item then join in a binary tree
//! of adjacent pairs, in which a node without a right neighbour moves up unchanged. Any aligned
//! power-of-two range of chunks is a subtree, so teams are free to choose their tiles.

use super::Lane;
use crate::memory::Source;

pub const CHUNK: usize = 512;
pub const LEAVES: usize = 64;

/// The leaf that starts at item `first`, in a chunk that is whole.
///
/// # Safety
/// The chunk lies within `source`.
#[inline(always)]
pub unsafe fn whole_leaf<S: Source>(
    lane: &Lane,
    source: &S,
    first: usize,
    join: &impl Fn(S::Item, S::Item) -> S::Item,
) -> S::Item {
    // SAFETY: the caller's duty.
    unsafe {
        let mut total = source.get(lane, first);
        for row in 1..CHUNK / LEAVES {
            total = join(total, source.get(lane, first + row * LEAVES));
        }
        total
    }
}

/// The leaf that starts at item `first`, in any chunk.
///
/// # Safety
/// `first` is below the length of `source`.
#[inline(always)]
pub unsafe fn leaf<S: Source>(
    lane: &Lane,
    source: &S,
    first: usize,
    join: &impl Fn(S::Item, S::Item) -> S::Item,
) -> S::Item {
    let end = source.len().min(first + CHUNK);
    // SAFETY: every index is `first` or below `end`.
    unsafe {
        let mut total = source.get(lane, first);
        let mut index = first + LEAVES;
        while index < end {
            total = join(total, source.get(lane, index));
            index += LEAVES;
        }
        total
    }
}

/// The tree over nodes that arrive from left to right: a binary counter of finished subtrees.
pub struct Tree<A, const LEVELS: usize> {
    subtrees: [A; LEVELS],
    count: usize,
}

impl<A: Copy, const LEVELS: usize> Tree<A, LEVELS> {
    /// A tree for fewer than `2^LEVELS` nodes, whose total is `empty` until one arrives.
    #[inline(always)]
    pub fn new(empty: A) -> Self {
        Self { subtrees: [empty; LEVELS], count: 0 }
    }

    #[inline(always)]
    pub fn push(&mut self, mut node: A, join: &impl Fn(A, A) -> A) {
        let level = (self.count.trailing_ones() as usize).min(LEVELS - 1);
        for &left in &self.subtrees[..level] {
            node = join(left, node);
        }
        self.subtrees[level] = node;
        self.count += 1;
    }

    #[inline(always)]
    pub fn total(&self, join: &impl Fn(A, A) -> A) -> A {
        let lowest = |levels: usize| self.subtrees[(levels.trailing_zeros() as usize).min(LEVELS - 1)];
        let mut total = lowest(self.count);
        let mut levels = self.count & self.count.wrapping_sub(1);
        while levels != 0 {
            total = join(lowest(levels), total);
            levels &= levels - 1;
        }
        total
    }
}
