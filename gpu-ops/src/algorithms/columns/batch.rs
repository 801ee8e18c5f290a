//! The cells that one thread takes side by side, and the loops over the rows above them.

#![allow(unsafe_code)]

use super::DOWN;
use super::lanes::{Lanes, MAX_WORDS, each_lane};
use crate::arch::{unroll, unroll_on_device, unrolled, unrolled_on_device};
use crate::memory::{MatOut, Shared, Source};
use crate::team::Lane;

/// The rows that a CPU thread takes between loading its lanes and storing them.
const ROWS_AT_ONCE: usize = 4;

/// A source as the rows of a strip. Item `first + row * pitch + column` belongs to that row and column.
#[derive(Clone, Copy)]
pub struct Rows<S, T> {
    pub source: S,
    pub first: usize,
    pub pitch: usize,
    /// What stands for an item before the first row or after the last.
    pub absent: T,
}

impl<S: Source<Item = T>, T: Copy> Rows<S, T> {
    #[inline(always)]
    fn index(self, row: usize, column: usize) -> usize {
        self.first + row * self.pitch + column
    }

    /// An index before the first row has wrapped around, and is beyond the length too.
    #[inline(always)]
    fn item(self, lane: &Lane, index: usize) -> T {
        // SAFETY: just checked.
        if index < self.source.len() { unsafe { self.source.get(lane, index) } } else { self.absent }
    }

    #[inline(always)]
    pub fn at(self, lane: &Lane, row: usize, column: usize) -> T {
        self.item(lane, self.index(row, column))
    }

    /// Says that this item will be read soon.
    #[inline(always)]
    pub fn read_ahead(self, row: usize, column: usize) {
        self.source.read_ahead(self.index(row, column));
    }
}

/// The ages `first`, `first + step` and so on. A cell's age is the number of rows by which it lies above another.
#[derive(Clone, Copy)]
pub struct Ages {
    pub first: usize,
    pub step: usize,
    pub count: usize,
}

impl Ages {
    #[inline(always)]
    pub fn below(count: usize) -> Self {
        Self { first: 0, step: 1, count }
    }

    #[inline(always)]
    fn at(self, k: usize) -> usize {
        self.first + k * self.step
    }
}

/// Up to N cells of a strip from this row and column on: down the column if N is [`DOWN`], and else along the row.
/// In a [flat](super::Strip::is_flat) strip the row is 0, and the columns run on through all rows.
#[derive(Clone, Copy)]
pub struct Batch<const N: usize> {
    pub row: usize,
    pub column: usize,
    pub len: usize,
}

impl<const N: usize> Batch<N> {
    /// Calls `f` for each lane. Lanes that go [`DOWN`] are also called past the last row.
    #[inline(always)]
    pub fn each(self, f: impl FnMut(usize)) {
        each_lane::<N>(self.len, f);
    }

    /// Calls `f` with each lane and its own item.
    #[inline(always)]
    pub fn read<T: Copy>(
        self,
        lane: &Lane,
        rows: Rows<impl Source<Item = T>, T>,
        mut f: impl FnMut(usize, T),
    ) {
        let index = rows.index(self.row, self.column);
        if const { N <= DOWN } {
            self.each(
                #[inline(always)]
                |l| f(l, rows.item(lane, index + l * rows.pitch)),
            );
        } else {
            for l in 0..self.len.min(N).min(rows.source.len().saturating_sub(index)) {
                // SAFETY: the loop ends with the source.
                f(l, unsafe { rows.source.get(lane, index + l) });
            }
        }
    }

    /// Each lane's own item.
    #[inline(always)]
    pub fn load<T: Shared>(self, lane: &Lane, rows: Rows<impl Source<Item = T>, T>) -> Lanes<T, N> {
        let mut items = Lanes::filled(rows.absent);
        self.read(
            lane,
            rows,
            #[inline(always)]
            |l, item| items.set(l, item),
        );
        items
    }

    /// Steps each lane's state through the items at these ages, in their order. `of_age` makes what all lanes
    /// need to know of an age. A step with the absent item may be left out, so it must not change a result.
    #[inline(always)]
    pub fn fold<A: Shared, T: Copy, P: Copy>(
        self,
        lane: &Lane,
        rows: Rows<impl Source<Item = T>, T>,
        ages: Ages,
        states: &mut Lanes<A, N>,
        of_age: impl Fn(usize) -> P,
        step: impl Fn(A, T, P) -> A,
    ) {
        let index = rows.index(self.row, self.column);
        if const { N == 1 } {
            for k in 0..ages.count {
                let item = rows.item(lane, index.wrapping_sub(ages.at(k) * rows.pitch));
                states.set(0, step(states.get(0), item, of_age(ages.at(k))));
            }
        } else if const { N == DOWN } {
            self.fold_down(lane, rows, ages, states, of_age, step);
        } else {
            self.fold_across(lane, rows, ages, states, of_age, step);
        }
    }

    /// Each item is loaded once for all the lanes that need it, so the ages must be consecutive.
    #[inline(always)]
    fn fold_down<A: Shared, T: Copy, P: Copy>(
        self,
        lane: &Lane,
        rows: Rows<impl Source<Item = T>, T>,
        ages: Ages,
        states: &mut Lanes<A, N>,
        of_age: impl Fn(usize) -> P,
        step: impl Fn(A, T, P) -> A,
    ) {
        unroll_on_device::<DOWN>(
            #[inline(always)]
            |l| rows.read_ahead(self.row + DOWN + l, self.column),
        );
        let mut index = rows.index(self.row, self.column).wrapping_sub(ages.first * rows.pitch);
        // Both arrays run upwards. The lanes' own items come first.
        let mut lower: [T; DOWN] = unrolled_on_device(
            #[inline(always)]
            |k| rows.item(lane, index.wrapping_add((DOWN - 1 - k) * rows.pitch)),
        );
        let mut done = 0;
        while done < ages.count {
            let upper: [T; DOWN] = unrolled_on_device(
                #[inline(always)]
                |_| {
                    index = index.wrapping_sub(rows.pitch);
                    rows.item(lane, index)
                },
            );
            unroll_on_device::<DOWN>(
                #[inline(always)]
                |k| {
                    if done + k < ages.count {
                        let age = of_age(ages.first + done + k);
                        self.each(
                            #[inline(always)]
                            |l| {
                                let item = if k <= l { lower[DOWN - 1 + k - l] } else { upper[k - l - 1] };
                                states.set(l, step(states.get(l), item, age));
                            },
                        );
                    }
                },
            );
            lower = upper;
            done += DOWN;
        }
    }

    #[inline(always)]
    fn fold_across<A: Shared, T: Copy, P: Copy>(
        self,
        lane: &Lane,
        rows: Rows<impl Source<Item = T>, T>,
        ages: Ages,
        states: &mut Lanes<A, N>,
        of_age: impl Fn(usize) -> P,
        step: impl Fn(A, T, P) -> A,
    ) {
        let index = rows.index(self.row, self.column);
        let len = self.len.min(N).min(rows.source.len().saturating_sub(index));
        let mut done = 0;
        while done + ROWS_AT_ONCE <= ages.count && ages.at(done + ROWS_AT_ONCE - 1) * rows.pitch <= index {
            let starts: [usize; ROWS_AT_ONCE] =
                unrolled(|k| index.saturating_sub(ages.at(done + k) * rows.pitch));
            let known: [P; ROWS_AT_ONCE] = unrolled(
                #[inline(always)]
                |k| of_age(ages.at(done + k)),
            );
            for l in 0..len {
                let mut state = states.get(l);
                unroll::<ROWS_AT_ONCE>(
                    #[inline(always)]
                    // SAFETY: the item is no later than the lane's own, which the source has.
                    |k| state = step(state, unsafe { rows.source.get(lane, starts[k] + l) }, known[k]),
                );
                states.set(l, state);
            }
            done += ROWS_AT_ONCE;
        }
        while done < ages.count && ages.at(done) * rows.pitch < index + len {
            let back = ages.at(done) * rows.pitch;
            let known = of_age(ages.at(done));
            for l in back.saturating_sub(index)..len {
                // SAFETY: as above, and the loop starts with the first lane that has such an item.
                let item = unsafe { rows.source.get(lane, index + l - back) };
                states.set(l, step(states.get(l), item, known));
            }
            done += 1;
        }
    }

    /// Writes one number for each lane to `out`, which starts at the batch's first cell.
    #[inline(always)]
    pub fn write(self, lane: &Lane, out: &mut MatOut, value: impl FnMut(usize) -> f64) {
        self.write_word(lane, out, 0, 1, value);
    }

    /// Writes each lane's state, with a row of `out` for each word.
    #[inline(always)]
    pub fn store<A: Shared>(self, lane: &Lane, out: &mut MatOut, states: &Lanes<A, N>) {
        unroll_on_device::<MAX_WORDS>(
            #[inline(always)]
            |word| {
                if word < A::WORDS {
                    self.write_word(
                        lane,
                        out,
                        word,
                        A::WORDS,
                        #[inline(always)]
                        |l| states.word(word, l),
                    );
                }
            },
        );
    }

    #[inline(always)]
    fn write_word(
        self,
        lane: &Lane,
        out: &mut MatOut,
        word: usize,
        words: usize,
        mut value: impl FnMut(usize) -> f64,
    ) {
        if const { N == DOWN } {
            self.each(
                #[inline(always)]
                |l| {
                    let value = value(l);
                    if l < self.len {
                        out.set(lane, l * words + word, 0, value);
                    }
                },
            );
        } else {
            let mut row = out.row(word);
            each_lane::<N>(
                self.len.min(row.len()),
                #[inline(always)]
                |l| row.set(lane, l, value(l)),
            );
        }
    }
}
