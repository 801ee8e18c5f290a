//! An operation's planned working memory.

use super::{Element, Out};
use crate::declare::plan::Size;
use crate::outcome::{Outcome, Stop};

/// The scratch that `count` elements take, in the 8-byte words that plans count.
#[inline(always)]
pub fn words<T: Element>(count: impl Into<Size>) -> Size {
    (count.into() * size_of::<T>() as i64).div_ceil(8)
}

/// Memory with no defined content, from which a body carves its arrays.
pub struct Scratch<'a>(Out<'a, u64>);

impl<'a> Scratch<'a> {
    #[inline(always)]
    pub fn new(words: Out<'a, u64>) -> Self {
        Self(words)
    }

    /// Carves off `count` elements, which a plan counts as [`words::<T>(count)`](words).
    #[inline(always)]
    pub fn take<T: Element>(&mut self, count: usize) -> Outcome<Out<'a, T>> {
        const { assert!(align_of::<T>() <= 8) };
        let words = count.saturating_mul(size_of::<T>()).div_ceil(8);
        let start = self.0.start;
        let left = self.0.len().checked_sub(words).ok_or(Stop::Fault)?;
        // SAFETY: the two views are disjoint parts of the old one, and any bits are an element.
        unsafe {
            self.0 = Out::from_raw(start.add(words), left);
            Ok(Out::from_raw(start.cast(), count))
        }
    }

    /// All that is left.
    #[inline(always)]
    pub fn rest(self) -> Out<'a, u64> {
        self.0
    }

    /// What is left, for a while: arrays carved from the loan are free again when it ends.
    #[inline(always)]
    pub fn lend(&mut self) -> Scratch<'_> {
        Scratch(self.0.reborrow())
    }
}
