//! Disjoint pieces of writable memory, one for each thread or sub-team.

use super::{Bounds, Element, Out, from_fn};
use crate::team::{Lane, Team};

/// Memory cut into pieces that do not overlap.
pub trait Pieces: Sync {
    type Piece;

    fn count(&self) -> usize;

    /// # Safety
    /// `index` is below [`count`](Self::count), and only one thread or sub-team asks for it, once.
    unsafe fn piece(&self, lane: &Lane, index: usize) -> Self::Piece;
}

struct Chunks<'a, T> {
    whole: Out<'a, T>,
    size: usize,
}

impl<'a, T: Element> Pieces for Chunks<'a, T> {
    type Piece = Out<'a, T>;

    #[inline(always)]
    fn count(&self) -> usize {
        self.whole.len().div_ceil(self.size.max(1))
    }

    #[inline(always)]
    unsafe fn piece(&self, _: &Lane, index: usize) -> Out<'a, T> {
        let first = index * self.size;
        // SAFETY: the chunks lie within the view and do not overlap, and each is handed out once.
        unsafe { Out::from_raw(self.whole.start.add(first), self.size.min(self.whole.len() - first)) }
    }
}

struct Between<'a, T, B> {
    whole: Out<'a, T>,
    bounds: B,
    count: usize,
}

impl<'a, T: Element, B: Bounds> Pieces for Between<'a, T, B> {
    type Piece = Out<'a, T>;

    #[inline(always)]
    fn count(&self) -> usize {
        self.count
    }

    #[inline(always)]
    unsafe fn piece(&self, lane: &Lane, index: usize) -> Out<'a, T> {
        let (first, end) = (self.bounds.at(lane, index), self.bounds.at(lane, index + 1));
        // SAFETY: `between` checked that the bounds ascend within the view, and they never change.
        unsafe { Out::from_raw(self.whole.start.add(first), end - first) }
    }
}

impl<T: Element> Out<'_, T> {
    /// Pieces of `size` elements; the last may be shorter.
    #[inline(always)]
    pub fn chunks(&mut self, size: usize) -> impl Pieces<Piece = Out<'_, T>> {
        Chunks { whole: self.reborrow(), size: size.max(1) }
    }

    /// Piece k runs from bound k to bound k + 1. There is none unless the bounds ascend within the view.
    #[inline(always)]
    pub fn between(&mut self, team: &impl Team, bounds: impl Bounds) -> impl Pieces<Piece = Out<'_, T>> {
        let len = self.len();
        let count = bounds.count();
        let pairs = from_fn(count, move |lane, k| (bounds.at(lane, k), bounds.at(lane, k + 1)));
        let ascend = team.all(pairs, move |(first, end)| first <= end && end <= len);
        Between { whole: self.reborrow(), bounds, count: if ascend { count } else { 0 } }
    }
}

macro_rules! zip {
    ($(($($name:ident $index:tt),*))*) => {$(
        /// A tuple hands out one piece of each member.
        impl<$($name: Pieces),*> Pieces for ($($name,)*) {
            type Piece = ($($name::Piece,)*);

            #[inline(always)]
            fn count(&self) -> usize {
                usize::MAX $(.min(self.$index.count()))*
            }

            #[inline(always)]
            unsafe fn piece(&self, lane: &Lane, index: usize) -> Self::Piece {
                // SAFETY: the caller's promise holds for each member.
                unsafe { ($(self.$index.piece(lane, index),)*) }
            }
        }
    )*};
}

zip!((A 0, B 1) (A 0, B 1, C 2) (A 0, B 1, C 2, D 3));
