//! Values that are stored word by word, so that neighbours load together.

#![allow(unsafe_code)]

use core::marker::PhantomData;
use core::mem::MaybeUninit;

use super::DOWN;
use crate::arch::unroll_on_device;
use crate::memory::{In, Shared, Source};
use crate::team::Lane;

/// The most words of one value.
pub(super) const MAX_WORDS: usize = 11;

/// Calls `f` for each of the first `len` of N lanes. A few lanes live in registers, and all of those are called.
#[inline(always)]
pub(super) fn each_lane<const N: usize>(len: usize, mut f: impl FnMut(usize)) {
    if const { N == 1 } {
        f(0);
    } else if const { N == DOWN } {
        unroll_on_device::<DOWN>(f);
    } else {
        for l in 0..len.min(N) {
            f(l);
        }
    }
}

/// A thread's own value for each cell of a batch.
#[cfg_attr(not(target_arch = "nvptx64"), repr(align(64)))]
#[derive(Clone, Copy)]
pub struct Lanes<A, const N: usize> {
    /// The first `A::WORDS` rows are always set.
    words: [[MaybeUninit<u64>; N]; MAX_WORDS],
    values: PhantomData<A>,
}

impl<A: Shared, const N: usize> Lanes<A, N> {
    #[inline(always)]
    pub fn filled(value: A) -> Self {
        const { assert!(A::WORDS <= MAX_WORDS && N.is_power_of_two()) };
        let words = [const { [const { MaybeUninit::uninit() }; N] }; MAX_WORDS];
        let mut lanes = Self { words, values: PhantomData };
        lanes.fill(value);
        lanes
    }

    #[inline(always)]
    pub fn fill(&mut self, value: A) {
        each_lane::<N>(
            N,
            #[inline(always)]
            |l| self.set(l, value),
        );
    }

    #[inline(always)]
    pub fn get(&self, l: usize) -> A {
        let mut row = 0;
        A::ZERO.map_words(&mut |_| {
            row += 1;
            // SAFETY: `filled` has set every lane of the rows that a value visits.
            unsafe { self.words[(row - 1) % MAX_WORDS][l % N].assume_init() }
        })
    }

    /// One word of a lane's value, as the number with those bits.
    #[inline(always)]
    pub(super) fn word(&self, row: usize, l: usize) -> f64 {
        // SAFETY: `filled` has set every lane of these rows.
        f64::from_bits(unsafe { self.words[row.min(A::WORDS - 1)][l % N].assume_init() })
    }

    #[inline(always)]
    pub fn set(&mut self, l: usize, value: A) {
        let mut row = 0;
        value.map_words(&mut |word| {
            self.words[row % MAX_WORDS][l % N].write(word);
            row += 1;
            word
        });
    }
}

/// Values in a team's memory whose words lie `pitch` apart, as [`Batch::store`](super::Batch::store) leaves them.
#[derive(Clone, Copy)]
pub struct Planes<'a, A> {
    words: In<'a>,
    pitch: usize,
    values: PhantomData<A>,
}

impl<'a, A: Shared> Planes<'a, A> {
    #[inline(always)]
    pub fn new(words: In<'a>, pitch: usize) -> Self {
        Self { words, pitch: pitch.min(words.len()), values: PhantomData }
    }
}

impl<A: Shared> Source for Planes<'_, A> {
    type Item = A;

    #[inline(always)]
    fn len(&self) -> usize {
        self.words.len().saturating_sub((A::WORDS - 1) * self.pitch)
    }

    #[inline(always)]
    unsafe fn get(&self, lane: &Lane, mut index: usize) -> A {
        A::ZERO.map_words(&mut |_| {
            // SAFETY: the length leaves room for the last word.
            let word = unsafe { self.words.get(lane, index) };
            index += self.pitch;
            word.to_bits()
        })
    }
}
