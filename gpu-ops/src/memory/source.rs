//! Sequences that a primitive reads: views, tuples of them, and items computed on demand.

use core::mem::MaybeUninit;
use core::ops::Range;

use super::Shared;
use crate::arch::{unroll, unrolled};
use crate::team::{GROUP, Lane};

/// Room on a CPU thread's stack for items that are cheaper to compute many at a time.
#[repr(C, align(64))]
pub struct Stage {
    pub words: MaybeUninit<[[f64; Stage::ITEMS]; 2]>,
    /// The items that it holds.
    pub items: Range<usize>,
}

impl Stage {
    pub const ITEMS: usize = 512;

    #[inline(always)]
    pub fn new() -> Self {
        Self { words: MaybeUninit::uninit(), items: 0..0 }
    }
}

/// A sequence whose items can be fetched in any order, any number of times.
pub trait Source: Copy + Sync {
    type Item: Copy;
    /// Roughly how many loads an item takes. It only decides how far ahead a GPU thread reads.
    const LOADS: usize = 2;

    fn len(&self) -> usize;

    /// # Safety
    /// `index` is below [`len`](Self::len).
    unsafe fn get(&self, lane: &Lane, index: usize) -> Self::Item;

    /// The items from `first` on. Past the end, the last item repeats.
    ///
    /// # Safety
    /// There is at least one item.
    #[inline(always)]
    unsafe fn group(&self, lane: &Lane, first: usize) -> [Self::Item; GROUP] {
        // SAFETY: the caller's duty.
        unsafe { clamped_group(self, lane, first) }
    }

    /// This source, readied for some of its items.
    ///
    /// # Safety
    /// There are at most [`Stage::ITEMS`] of them, all within the source. Only they are fetched from
    /// the result, and only until the stage is used again; a stage serves one source.
    #[inline(always)]
    unsafe fn staged(&self, _items: Range<usize>, _stage: &mut Stage) -> Self {
        *self
    }

    /// Says that the items around `index` will be read soon.
    #[inline(always)]
    fn read_ahead(&self, _index: usize) {}

    /// The work for one item, in units of a load and an addition. It only decides how items are shared out.
    #[inline(always)]
    fn cost(&self) -> usize {
        1
    }

    /// The item at `index`, or the last one past the end. `None` only if there is no item.
    #[inline(always)]
    fn nearest(&self, lane: &Lane, index: usize) -> Option<Self::Item> {
        // SAFETY: the index is clamped to a sequence that is not empty.
        if self.len() == 0 { None } else { Some(unsafe { self.get(lane, index.min(self.len() - 1)) }) }
    }

    /// The items from `first` on, with the last one repeated past the end. `None` only if there is no item.
    #[inline(always)]
    fn nearest_group(&self, lane: &Lane, first: usize) -> Option<[Self::Item; GROUP]> {
        // SAFETY: just checked.
        if self.len() == 0 { None } else { Some(unsafe { self.group(lane, first) }) }
    }

    /// Each item passed through `f`.
    #[inline(always)]
    fn map<T: Copy>(self, f: impl Fn(Self::Item) -> T + Copy + Sync) -> impl Source<Item = T> {
        Map { source: self, f }
    }

    /// The same items, with a [`cost`](Self::cost).
    #[inline(always)]
    fn costing(self, cost: usize) -> impl Source<Item = Self::Item> {
        Costing { source: self, cost }
    }
}

/// # Safety
/// The source has at least one item.
#[inline(always)]
pub(super) unsafe fn clamped_group<S: Source>(source: &S, lane: &Lane, first: usize) -> [S::Item; GROUP] {
    unrolled(
        #[inline(always)]
        // SAFETY: the index is clamped to a sequence that is not empty.
        |k| unsafe { source.get(lane, (first + k).min(source.len() - 1)) },
    )
}

/// Eight items from `first` on. Past the end, the last item repeats.
#[inline(always)]
pub fn load_group<A: Shared>(lane: &Lane, source: impl Source<Item = A>, first: usize) -> [A; GROUP] {
    source.nearest_group(lane, first).unwrap_or([A::ZERO; GROUP])
}

/// The items `f(lane, 0)` to `f(lane, len - 1)`.
#[inline(always)]
pub fn from_fn<T: Copy>(len: usize, f: impl Fn(&Lane, usize) -> T + Copy + Sync) -> impl Source<Item = T> {
    FromFn { len, item: f }
}

/// The items 0 to `len - 1`.
#[inline(always)]
pub fn indices(len: usize) -> impl Source<Item = usize> {
    from_fn(len, |_, index| index)
}

/// One item without end, to zip with others.
#[derive(Clone, Copy)]
pub struct Repeat<T>(pub T);

impl<T: Copy + Sync> Source for Repeat<T> {
    type Item = T;
    const LOADS: usize = 0;

    #[inline(always)]
    fn len(&self) -> usize {
        usize::MAX
    }

    #[inline(always)]
    unsafe fn get(&self, _: &Lane, _: usize) -> T {
        self.0
    }
}

#[derive(Clone, Copy)]
struct FromFn<F> {
    len: usize,
    item: F,
}

impl<T: Copy, F: Fn(&Lane, usize) -> T + Copy + Sync> Source for FromFn<F> {
    type Item = T;

    #[inline(always)]
    fn len(&self) -> usize {
        self.len
    }

    #[inline(always)]
    unsafe fn get(&self, lane: &Lane, index: usize) -> T {
        (self.item)(lane, index)
    }
}

#[derive(Clone, Copy)]
struct Map<S, F> {
    source: S,
    f: F,
}

impl<S: Source, T: Copy, F: Fn(S::Item) -> T + Copy + Sync> Source for Map<S, F> {
    type Item = T;
    const LOADS: usize = S::LOADS;

    #[inline(always)]
    unsafe fn staged(&self, items: Range<usize>, stage: &mut Stage) -> Self {
        // SAFETY: the caller's duty.
        Self { source: unsafe { self.source.staged(items, stage) }, f: self.f }
    }

    #[inline(always)]
    fn read_ahead(&self, index: usize) {
        self.source.read_ahead(index);
    }

    #[inline(always)]
    unsafe fn group(&self, lane: &Lane, first: usize) -> [T; GROUP] {
        // SAFETY: the lengths are equal.
        let items = unsafe { self.source.group(lane, first) };
        unrolled(
            #[inline(always)]
            |k| (self.f)(items[k]),
        )
    }

    #[inline(always)]
    fn len(&self) -> usize {
        self.source.len()
    }

    #[inline(always)]
    fn cost(&self) -> usize {
        self.source.cost()
    }

    #[inline(always)]
    unsafe fn get(&self, lane: &Lane, index: usize) -> T {
        // SAFETY: the lengths are equal.
        (self.f)(unsafe { self.source.get(lane, index) })
    }
}

#[derive(Clone, Copy)]
struct Costing<S> {
    source: S,
    cost: usize,
}

impl<S: Source> Source for Costing<S> {
    type Item = S::Item;

    #[inline(always)]
    unsafe fn staged(&self, items: Range<usize>, stage: &mut Stage) -> Self {
        // SAFETY: the caller's duty.
        Self { source: unsafe { self.source.staged(items, stage) }, cost: self.cost }
    }

    #[inline(always)]
    fn len(&self) -> usize {
        self.source.len()
    }

    #[inline(always)]
    fn cost(&self) -> usize {
        self.cost
    }

    #[inline(always)]
    unsafe fn get(&self, lane: &Lane, index: usize) -> S::Item {
        // SAFETY: the lengths are equal.
        unsafe { self.source.get(lane, index) }
    }
}

macro_rules! zip {
    ($(($($name:ident $index:tt),*))*) => {$(
        /// A tuple zips its members, up to the shortest.
        impl<$($name: Source),*> Source for ($($name,)*) {
            type Item = ($($name::Item,)*);
            const LOADS: usize = 0 $(+ $name::LOADS)*;

            #[inline(always)]
            unsafe fn staged(&self, items: Range<usize>, stage: &mut Stage) -> Self {
                // SAFETY: the caller's duty; only a reduction's one chain uses the stage.
                unsafe { ($(self.$index.staged(items.clone(), stage),)*) }
            }

            #[inline(always)]
            fn read_ahead(&self, index: usize) {
                $(self.$index.read_ahead(index);)*
            }

            #[inline(always)]
            fn len(&self) -> usize {
                usize::MAX $(.min(self.$index.len()))*
            }

            #[inline(always)]
            fn cost(&self) -> usize {
                1 $(.max(self.$index.cost()))*
            }

            #[inline(always)]
            unsafe fn get(&self, lane: &Lane, index: usize) -> Self::Item {
                // SAFETY: no member is shorter than the tuple.
                unsafe { ($(self.$index.get(lane, index),)*) }
            }
        }
    )*};
}

zip!((A 0) (A 0, B 1) (A 0, B 1, C 2) (A 0, B 1, C 2, D 3));

/// Zips sources of one type, as a tuple zips those of several.
#[derive(Clone, Copy)]
pub struct Zip<S, const N: usize>(pub [S; N]);

impl<S: Source, const N: usize> Source for Zip<S, N> {
    type Item = [S::Item; N];
    const LOADS: usize = N * S::LOADS;

    #[inline(always)]
    fn read_ahead(&self, index: usize) {
        unroll::<N>(
            #[inline(always)]
            |k| self.0[k].read_ahead(index),
        );
    }

    #[inline(always)]
    fn len(&self) -> usize {
        let mut len = usize::MAX;
        unroll::<N>(
            #[inline(always)]
            |k| len = len.min(self.0[k].len()),
        );
        len
    }

    #[inline(always)]
    unsafe fn get(&self, lane: &Lane, index: usize) -> Self::Item {
        unrolled(
            #[inline(always)]
            // SAFETY: no member is shorter than the whole.
            |k| unsafe { self.0[k].get(lane, index) },
        )
    }
}
