//! Disjoint pieces of writable memory, one for each thread or sub-team.

use super::{Element, Out, Source, from_fn};
use crate::team::{Lane, Team};

/// Memory cut into pieces that do not overlap.
pub trait Pieces: Sync {
    type Piece;

    fn count(&self) -> usize;

    /// # Safety
    /// `index` is below [`count`](Self::count), and only one thread or sub-team asks for it, once.
    unsafe fn piece(&self, lane: &Lane, index: usize) -> Self::Piece;
}

struct Chunks<'a, T>(Out<'a, T>, usize);

impl<'a, T: Element> Pieces for Chunks<'a, T> {
    type Piece = Out<'a, T>;

    #[inline(always)]
    fn count(&self) -> usize {
        self.0.len().div_ceil(self.1.max(1))
    }

    #[inline(always)]
    unsafe fn piece(&self, _: &Lane, index: usize) -> Out<'a, T> {
        let first = index * self.1;
        // SAFETY: the chunks lie within the view and do not overlap, and each is handed out once.
        unsafe { Out::from_raw(self.0.start.add(first), self.1.min(self.0.len() - first)) }
    }
}

struct Between<'a, T, S>(Out<'a, T>, S, usize);

impl<'a, T: Element, S: Source<Item = usize>> Pieces for Between<'a, T, S> {
    type Piece = Out<'a, T>;

    #[inline(always)]
    fn count(&self) -> usize {
        self.2
    }

    #[inline(always)]
    unsafe fn piece(&self, lane: &Lane, index: usize) -> Out<'a, T> {
        // SAFETY: there is a bound more than there are pieces, and `between` checked that they ascend within the view.
        unsafe {
            let (first, end) = (self.1.get(lane, index), self.1.get(lane, index + 1));
            Out::from_raw(self.0.start.add(first), end - first)
        }
    }
}

impl<T: Element> Out<'_, T> {
    /// Pieces of `size` elements; the last may be shorter.
    #[inline(always)]
    pub fn chunks(&mut self, size: usize) -> impl Pieces<Piece = Out<'_, T>> {
        Chunks(self.reborrow(), size.max(1))
    }

    /// Piece k runs from `bounds[k]` to `bounds[k + 1]`. There is none unless the bounds ascend within the view.
    #[inline(always)]
    pub fn between(
        &mut self,
        team: &impl Team,
        bounds: impl Source<Item = usize>,
    ) -> impl Pieces<Piece = Out<'_, T>> {
        let (len, count) = (self.len(), bounds.len().saturating_sub(1));
        let pairs = from_fn(count, move |lane, k| (bounds.nearest(lane, k), bounds.nearest(lane, k + 1)));
        let ascend = team.all(pairs, move |(first, end)| first <= end && end <= Some(len));
        Between(self.reborrow(), bounds, if ascend { count } else { 0 })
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
