//! One-dimensional views.
//!
//! Nothing here panics: a range is cut to fit, a read out of bounds gives zero and a write out of
//! bounds is dropped. The simulated device reports both accesses as faults.

use core::marker::PhantomData;

use super::{Element, Source};
use crate::team::{GROUP, Lane};

/// Elements that nobody writes while this view lives.
#[derive(Clone, Copy)]
pub struct In<'a, T = f64> {
    pub(super) start: *const T,
    len: usize,
    borrow: PhantomData<&'a [T]>,
}

/// Elements that only the holder of this view may write.
pub struct Out<'a, T = f64> {
    pub(super) start: *mut T,
    len: usize,
    borrow: PhantomData<&'a mut [T]>,
}

// SAFETY: the views borrow as `&[T]` and `&mut [T]` do, and elements are `Send` and `Sync`.
unsafe impl<T: Element> Send for In<'_, T> {}
// SAFETY: as above.
unsafe impl<T: Element> Sync for In<'_, T> {}
// SAFETY: as above.
unsafe impl<T: Element> Send for Out<'_, T> {}
// SAFETY: as above.
unsafe impl<T: Element> Sync for Out<'_, T> {}

impl<T: Element> In<'_, T> {
    /// # Safety
    /// `start` addresses `len` elements that the whole team can read, and nobody writes, while the view lives.
    #[inline(always)]
    pub unsafe fn from_raw(start: *const T, len: usize) -> Self {
        Self { start, len, borrow: PhantomData }
    }

    #[inline(always)]
    pub fn at(self, lane: &Lane, index: usize) -> T {
        if index < self.len {
            // SAFETY: just checked.
            unsafe { self.get(lane, index) }
        } else {
            lane.watch().out_of_bounds(index, self.len);
            T::ZERO
        }
    }

    /// The address of the first element, for primitives that check their bounds once.
    #[inline(always)]
    pub fn address(self) -> *const T {
        self.start
    }

    /// The first eight elements, if there are so many, with wide loads.
    #[inline(always)]
    pub fn first_group(self, lane: &Lane) -> Option<[T; GROUP]> {
        // SAFETY: the group starts within the view.
        if self.len >= GROUP { Some(unsafe { self.group(lane, 0) }) } else { None }
    }

    /// The first `count` elements.
    #[inline(always)]
    pub fn take(self, count: usize) -> Self {
        Self { len: count.min(self.len), ..self }
    }

    /// All but the first `count` elements.
    #[inline(always)]
    pub fn skip(self, count: usize) -> Self {
        let count = count.min(self.len);
        Self { start: self.start.wrapping_add(count), len: self.len - count, ..self }
    }
}

impl<T: Element> Source for In<'_, T> {
    type Item = T;
    const LOADS: usize = size_of::<T>().div_ceil(8);

    #[inline(always)]
    fn read_ahead(&self, index: usize) {
        if index < self.len {
            // SAFETY: just checked.
            unsafe { crate::arch::prefetch(self.start.add(index)) }
        }
    }

    #[inline(always)]
    unsafe fn group(&self, lane: &Lane, first: usize) -> [T; GROUP] {
        // SAFETY: a whole group lies within the view; otherwise, the caller's duty.
        unsafe {
            if first + GROUP > self.len {
                core::hint::cold_path();
                return super::source::clamped_group(self, lane, first);
            }
            lane.watch().read(self.start.add(first).cast::<[T; GROUP]>());
            crate::arch::read_group(self.start.add(first))
        }
    }

    #[inline(always)]
    fn len(&self) -> usize {
        self.len
    }

    #[inline(always)]
    unsafe fn get(&self, lane: &Lane, index: usize) -> T {
        // SAFETY: the caller keeps the index within the view.
        unsafe { lane.load(self.start.add(index)) }
    }
}

#[allow(clippy::len_without_is_empty)]
impl<'a, T: Element> Out<'a, T> {
    /// # Safety
    /// `start` addresses `len` elements that the whole team can reach, through this view alone.
    #[inline(always)]
    pub unsafe fn from_raw(start: *mut T, len: usize) -> Self {
        Self { start, len, borrow: PhantomData }
    }

    #[inline(always)]
    pub fn len(&self) -> usize {
        self.len
    }

    /// The address of the first element, for primitives that share out the writing.
    #[inline(always)]
    pub fn address(&self) -> *mut T {
        self.start
    }

    #[inline(always)]
    pub fn view(&self) -> In<'_, T> {
        In { start: self.start, len: self.len, borrow: PhantomData }
    }

    /// Gives up writing for good.
    #[inline(always)]
    pub fn into_view(self) -> In<'a, T> {
        In { start: self.start, len: self.len, borrow: PhantomData }
    }

    /// The same elements for a shorter while, to pass to a method that consumes its view.
    #[inline(always)]
    pub fn reborrow(&mut self) -> Out<'_, T> {
        Out { start: self.start, len: self.len, borrow: PhantomData }
    }

    /// The first `count` elements and the rest.
    #[inline(always)]
    pub fn split(self, count: usize) -> (Self, Self) {
        let count = count.min(self.len);
        let rest = Self { start: self.start.wrapping_add(count), len: self.len - count, ..self };
        (Self { len: count, ..self }, rest)
    }

    /// The first `count` elements.
    #[inline(always)]
    pub fn take(self, count: usize) -> Self {
        self.split(count).0
    }

    /// `count` elements from `first` on.
    #[inline(always)]
    pub fn slice(&mut self, first: usize, count: usize) -> Out<'_, T> {
        self.reborrow().split(first).1.take(count)
    }

    /// The same bytes as elements of another type.
    #[inline(always)]
    pub fn cast<U: Element>(&mut self) -> Out<'_, U> {
        const { assert!(align_of::<U>() <= align_of::<T>()) };
        Out { start: self.start.cast(), len: self.len * size_of::<T>() / size_of::<U>(), borrow: PhantomData }
    }

    #[inline(always)]
    pub fn at(&self, lane: &Lane, index: usize) -> T {
        self.view().at(lane, index)
    }

    /// Writes one element. A closure that many threads share cannot borrow a view mutably, so this
    /// reaches only the piece that a primitive handed to the calling thread.
    #[inline(always)]
    pub fn set(&mut self, lane: &Lane, index: usize, value: T) {
        if index < self.len {
            // SAFETY: within the view, which this thread holds alone.
            unsafe { lane.store(self.start.add(index), value) }
        } else {
            lane.watch().out_of_bounds(index, self.len);
        }
    }

    #[inline(always)]
    pub fn swap(&mut self, lane: &Lane, i: usize, j: usize) {
        let (a, b) = (self.at(lane, i), self.at(lane, j));
        self.set(lane, i, b);
        self.set(lane, j, a);
    }
}
