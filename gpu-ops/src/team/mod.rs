//! Teams: the threads that run a body together.
//!
//! On a GPU every thread runs the body, and each primitive ends with a barrier. On the CPU one
//! thread runs it, and the primitives fork. A primitive returns the same value to every thread, so
//! control flow stays uniform. Its closures must be `Sync` and a team is not, so primitives cannot
//! nest by mistake; the [`Lane`] that a closure receives is itself a team of one.
//!
//! Mark a closure `#[inline(always)]` if it is hot and large or uses `fma`, and make it `move`.

#![allow(unsafe_code)]

mod butterflies;
mod cholesky;
mod compact;
#[cfg(not(target_arch = "nvptx64"))]
pub mod cpu;
pub mod device;
pub mod groups;
mod lane;
pub mod line_sums;
pub mod lu;
mod order;
pub mod packing;
mod scan;
pub mod search;
mod tally;
mod transpose;
pub mod tuning;

pub use lane::Lane;
#[cfg(not(target_arch = "nvptx64"))]
pub use scan::RADIX as SCAN_RADIX;
pub use tally::{Counters, Tally};

use search::CountUpTo;
use tuning::Tuning;

use crate::Complex;
use crate::arch::atomic;
use crate::declare::elementwise::{Elementwise, pad};
use crate::declare::kinds::Done;
use crate::declare::plan::Size;
use crate::memory::{
    Element, In, Mat, MatOut, Out, Pieces, RankedBits, Repeat, Scratch, Shared, Source, Zip, words,
};
use crate::outcome::{Outcome, Reason};

/// The elements that one thread makes in [`Team::fill_groups`].
pub const GROUP: usize = 8;

/// Which elements [`Team::fill_groups`] writes, and whether it checks them.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Fill {
    /// All; the answer is always true.
    Unchecked,
    /// All; the answer is whether they are finite.
    Checked,
    /// Only those that are not finite; the answer is whether all are finite now.
    Mend,
}

/// What a matrix product does with the old value of its target.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Product {
    /// Each chain starts from +0.
    Assign,
    /// Each chain starts from the old value, and the products are subtracted.
    Subtract,
}

/// The scratch of [`Team::scan`] over `n` items of type `A`.
#[inline(always)]
pub fn scan_scratch<A: Element>(n: Size) -> Size {
    words::<A>(n.div_ceil(7))
}

/// The scratch of [`Team::sort`] for `n` elements.
#[inline(always)]
pub fn sort_scratch<T: Element>(n: Size) -> Size {
    // A grid has at least two blocks, and its buckets take a word for every 48 elements at most.
    let buckets = n.map(|n| Some(if n < 2 * tuning::LONG_SORT as i64 { 0 } else { n / 48 }));
    words::<T>(n) + words::<u32>(n.div_ceil(512)).max(buckets)
}

/// Where sample `k` of `size` lies among `len` items: one place in each of `size` equal stretches,
/// scrambled so that no period can line up with it.
#[inline(always)]
pub fn sample_place(k: usize, size: usize, len: usize) -> usize {
    let scrambled = (k as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    let jitter = ((scrambled ^ scrambled >> 29).wrapping_mul(0xbf58_476d_1ce4_e5b9) >> 32) as usize;
    (k * len + ((jitter * len) >> 32)) / size.max(1)
}

/// A closure that all threads of a team may call.
pub trait Task: Copy + Sync {}
impl<F: Copy + Sync> Task for F {}

/// The primitives. Each team implements the first ones. The others have a portable default that is built
/// on those, and a team overrides one where it can share out the same arithmetic better.
///
/// # Safety
/// Each method calls its closures for exactly the indices and items that it says, and returns what it says.
/// The disjointness of `Pieces` rests on that.
pub unsafe trait Team: Sized {
    /// The sizes and choices that suit this team.
    const TUNING: Tuning = Tuning::PORTABLE;

    /// Runs `section` on one thread, and gives all threads its result.
    fn single<R: Shared>(&self, section: impl FnOnce(&Lane) -> R + Send) -> R;

    /// One element, for all threads.
    fn read<T: Element>(&self, from: In<T>, index: usize) -> T;

    /// Calls `f` once for each index below `len`, each call costing about `cost` additions.
    fn visit(&self, len: usize, cost: usize, f: impl Fn(&Lane, usize) + Task);

    /// Sets each element of `out` to `f(lane, row, column, old)`; `old` is zero unless `READ`.
    fn cells<T: Element, const READ: bool>(
        &self,
        out: &mut MatOut<T>,
        cost: usize,
        f: impl Fn(&Lane, usize, usize, T) -> T + Task,
    );

    /// Sets `out[i] = fast(source[i])`. If `CHECK`, replaces each result that is not finite with
    /// `slow(source[i])`, and tells whether all are finite then.
    fn store<S: Source, T: Element, const CHECK: bool>(
        &self,
        out: &mut Out<T>,
        source: S,
        fast: impl Fn(S::Item) -> T + Task,
        slow: impl Fn(S::Item) -> T + Task,
    ) -> bool;

    /// Sets elements `GROUP * g` onwards of `out` to `group(lane, g)`, as far as `out` reaches.
    fn fill_groups<T: Element>(
        &self,
        out: &mut Out<T>,
        mode: Fill,
        group: impl Fn(&Lane, usize) -> [T; GROUP] + Task,
    ) -> bool;

    /// Joins all items in the one order that `order` defines, or gives `empty`. That order is not
    /// the items' own, so `join` must commute up to rounding.
    fn reduce<S: Source<Item: Shared>>(
        &self,
        source: S,
        empty: S::Item,
        join: impl Fn(S::Item, S::Item) -> S::Item + Task,
    ) -> S::Item;

    /// Steps through the items and merges the partial results **in any order**. Use it only where
    /// the order cannot show in an operation's result: counts, extremes, integer sums.
    fn fold<S: Source, A: Shared>(
        &self,
        source: S,
        identity: A,
        step: impl Fn(A, S::Item) -> A + Task,
        merge: impl Fn(A, A) -> A + Task,
    ) -> A;

    /// Hands each piece, which costs about `cost` additions, to a sub-team: a block on the GPU.
    fn segments<P: Pieces>(&self, pieces: P, cost: usize, f: impl Fn(&Self, usize, P::Piece) + Task);

    /// Sorts each stretch of `segment` elements, a power of two, on its own. `less` must be a total
    /// order in which only identical elements tie, so that the result is unique. Elements have at
    /// most 32 bytes. Takes `sort_scratch`.
    fn sort_segments<T: Element>(
        &self,
        data: &mut Out<T>,
        segment: usize,
        less: impl Fn(&Lane, T, T) -> bool + Task,
        scratch: Scratch,
    ) -> Outcome<()>;

    /// Writes `a * b` to `out`. Each element is one chain of `fma` in ascending inner index.
    fn product(&self, out: &mut MatOut, a: Mat, b: Mat, mode: Product);

    /// Runs a little work on one sub-team, whose barriers are cheap, and gives all threads its result.
    #[inline(always)]
    fn narrowed<R: Shared>(&self, section: impl FnOnce(&Self) -> R) -> R {
        section(self)
    }

    /// Runs a little work that writes nothing on every sub-team, which spares the whole team's barrier.
    #[inline(always)]
    fn repeated<R>(&self, section: impl Fn(&Self) -> R) -> R {
        section(self)
    }

    /// Writes `finish(lane, i, source[0] join ... join source[i])` to `out[i]`, in the one order that
    /// `scan` defines. `mode` and the answer are those of [`fill_groups`](Self::fill_groups).
    /// `join` must be associative up to rounding. Takes `scan_scratch`.
    #[inline(always)]
    fn scan<A: Element, T: Element>(
        &self,
        out: &mut Out<T>,
        mode: Fill,
        source: impl Source<Item = A>,
        join: impl Fn(A, A) -> A + Task,
        finish: impl Fn(&Lane, usize, A) -> T + Task,
        scratch: Scratch,
    ) -> Outcome<bool> {
        scan::by_levels(self, out, mode, source, join, finish, scratch)
    }

    /// Sorts all of `data`, as [`sort_segments`](Self::sort_segments) does.
    #[inline(always)]
    fn sort<T: Element>(
        &self,
        data: &mut Out<T>,
        less: impl Fn(&Lane, T, T) -> bool + Task,
        scratch: Scratch,
    ) -> Outcome<()> {
        self.sort_segments(data, data.len().next_power_of_two(), less, scratch)
    }

    /// As [`sort`](Self::sort). On a GPU it is faster for millions of elements, and slower to compile.
    #[inline(always)]
    fn sort_long<T: Element>(
        &self,
        data: &mut Out<T>,
        less: impl Fn(&Lane, T, T) -> bool + Task,
        scratch: Scratch,
    ) -> Outcome<()> {
        self.sort(data, less, scratch)
    }

    /// Puts the keys at two ranks where a sort would, and leaves the others in any order. A rank past
    /// the end is ignored. Takes `sort_scratch`.
    #[inline(always)]
    fn select_ranks(&self, keys: &mut Out<u64>, _ranks: [usize; 2], scratch: Scratch) -> Outcome<()> {
        self.sort(keys, |_, a, b| a < b, scratch)
    }

    /// Writes the rank of each finite number, counted from 1, where equal ones share the mean of their ranks.
    /// It says false and writes nothing unless the team has a faster way than a sort, as it may for numbers
    /// that fit its nearest memory. Takes two words of scratch for each.
    #[inline(always)]
    fn rank_in_cache(&self, _out: &mut Out, _x: In, _scratch: Scratch) -> Outcome<bool> {
        Ok(false)
    }

    /// Applies an element function to arrays of numbers, with the answer of [`store`](Self::store).
    #[inline(always)]
    fn map_elements<E: Elementwise, const N: usize>(&self, out: &mut Out, operands: [In; N]) -> bool {
        self.store::<_, _, true>(
            out,
            Zip(operands).map(pad),
            #[inline(always)]
            |words| E::fast(words),
            |words| E::slow(words),
        )
    }

    /// Writes `value(lane, i)` for each set bit `i` among the first `len` of `marks`, in order. They fill `out`.
    #[inline(always)]
    fn gather_marked<T: Element>(
        &self,
        out: &mut Out<T>,
        marks: RankedBits,
        len: usize,
        value: impl Fn(&Lane, usize) -> T + Task,
    ) {
        compact::gather_marked(self, out, marks, len, value);
    }

    /// Sets `out[rank]` to `value` of the greatest key whose count does not exceed `rank`. Takes 9 words
    /// of scratch for each element.
    #[inline(always)]
    fn search_ranks(
        &self,
        out: &mut Out,
        count: impl CountUpTo,
        value: impl Fn(u64) -> f64 + Task,
        _scratch: Scratch,
    ) -> Outcome<()> {
        search::search_ranks(self, out, count, value);
        Ok(())
    }

    /// Writes the transpose of a row-major matrix.
    #[inline(always)]
    fn transpose(&self, out: &mut MatOut, a: Mat) {
        transpose::transpose(self, out, a);
    }

    /// Sets the first `CLEARED` columns of `work` to zero, and subtracts the sum of `half` and its transpose
    /// from the square that follows them.
    #[inline(always)]
    fn subtract_symmetrised<const CLEARED: usize>(&self, work: &mut MatOut, half: Mat) {
        transpose::subtract_symmetrised::<CLEARED>(self, work, half);
    }

    /// Turns each row of `terms` into `parts` weighted sums. The row's groups of eight are dealt to its sums
    /// in turn. Each sum has a chain of `fma` for each place in a group, and the chains join in a tree.
    #[inline(never)]
    fn shorten_rows(&self, sums: &mut Out, parts: usize, terms: Mat, weights: Option<In>) {
        line_sums::shorten_rows(self, sums, parts, terms, weights);
    }

    /// Turns each `line_sums::DOWN` rows of `terms` into one row of weighted sums, each a chain of `fma`.
    #[inline(never)]
    fn shorten_columns(&self, sums: &mut MatOut, terms: Mat, weights: Option<In>) {
        line_sums::shorten_columns(self, sums, terms, weights);
    }

    /// Does all rounds of [`shorten_columns`](Self::shorten_columns) that leave one row. It says false and writes
    /// nothing unless the team gains by that.
    #[inline(always)]
    fn sum_columns_at_once(&self, _sums: &mut Out, _terms: Mat, _weights: Option<In>) -> bool {
        false
    }

    /// Replaces the upper triangle of the leading square with the U of `lu`, and tells whether an odd number
    /// of rows were swapped. Any further columns take the same row operations. The lower triangle is spoiled.
    #[inline(never)]
    fn factor_lu(&self, system: &mut MatOut) -> Outcome<bool> {
        lu::factor_in_doubling_blocks(self, system)
    }

    /// Solves for up to eight `rows` in place, with the upper triangle of `diagonal`, or else with its lower
    /// triangle and ones on the diagonal.
    #[inline(always)]
    fn solve_triangle(&self, diagonal: Mat, rows: &mut MatOut, upper: bool) {
        lu::substitute_tiles(self, diagonal, rows, upper);
    }

    /// Replaces a few `rows`, from the diagonal on, with their part of a Cholesky factor, or says false
    /// at a pivot that is not positive. A team may leave their leading square, and the test of its pivots, to
    /// [`finish_cholesky`](Self::finish_cholesky).
    #[inline(always)]
    fn factor_cholesky_rows(&self, rows: &mut MatOut) -> bool {
        cholesky::factor_rows(self, rows)
    }

    /// Does what [`factor_cholesky_rows`](Self::factor_cholesky_rows) left undone in all of `a`, with the same answer.
    #[inline(always)]
    fn finish_cholesky(&self, _a: &mut MatOut) -> bool {
        true
    }

    /// Two passes of a transform in one. For each column of `out`, which has 16 `FIRST` rows, calls
    /// `first(lane, column, r)` for each r below 16. Then `second(lane, column, k, values)` gets element k of
    /// all these results, and gives rows k, k + `FIRST` and so on.
    #[inline(always)]
    fn two_passes<const FIRST: usize>(
        &self,
        out: &mut MatOut<Complex>,
        first: impl Fn(&Lane, usize, usize) -> [Complex; FIRST] + Task,
        second: impl Fn(&Lane, usize, usize, [Complex; 16]) -> [Complex; 16] + Task,
    ) {
        butterflies::two_passes(self, out, first, second);
    }

    /// Sets `out[i] = f(source[i])`. The fastest way to write an array.
    #[inline(always)]
    fn map<S: Source, T: Element>(&self, out: &mut Out<T>, source: S, f: impl Fn(S::Item) -> T + Task) {
        self.store::<S, T, false>(out, source, f, f);
    }

    /// Writes a body's result as [`map`](Self::map) does, checking on the way that it is finite.
    #[inline(always)]
    fn emit<S: Source, T: Element>(
        &self,
        mut out: Out<T>,
        source: S,
        f: impl Fn(S::Item) -> T + Task,
    ) -> Outcome<Done> {
        let never_finite = |_| T::ZERO.map_words(&mut |_| u64::MAX);
        let finite = self.store::<S, T, true>(&mut out, source, f, never_finite);
        if finite { out.finite() } else { Err(Reason::NotFinite.into()) }
    }

    /// Sets `out[i] = f(lane, i)`.
    #[inline(always)]
    fn fill<T: Element>(&self, out: &mut Out<T>, cost: usize, f: impl Fn(&Lane, usize) -> T + Task) {
        self.each(
            out.chunks(1),
            cost,
            #[inline(always)]
            move |lane, i, mut cell| cell.set(lane, 0, f(lane, i)),
        );
    }

    /// Sets `out[i] = f(lane, i, out[i])`.
    #[inline(always)]
    fn update<T: Element>(&self, out: &mut Out<T>, cost: usize, f: impl Fn(&Lane, usize, T) -> T + Task) {
        let start = Address(out.address());
        self.visit(
            out.len(),
            cost,
            #[inline(always)]
            // SAFETY: each index within the view is visited once.
            move |lane, i| unsafe { lane.store(start.at(i), f(lane, i, lane.load(start.at(i)))) },
        );
    }

    /// Sets `out[i] = f(out[i])`, for a short `f`.
    #[inline(always)]
    fn transform<T: Element>(&self, out: &mut Out<T>, f: impl Fn(T) -> T + Task) {
        self.update(out, 1, move |_, _, old| f(old));
    }

    /// Sets each element of a matrix to `f(lane, row, column)`.
    #[inline(always)]
    fn fill_matrix<T: Element>(
        &self,
        out: &mut MatOut<T>,
        cost: usize,
        f: impl Fn(&Lane, usize, usize) -> T + Task,
    ) {
        self.cells::<T, false>(
            out,
            cost,
            #[inline(always)]
            move |lane, i, j, _| f(lane, i, j),
        );
    }

    /// Sets each element of a matrix to `f(lane, row, column, old)`.
    #[inline(always)]
    fn update_matrix<T: Element>(&self, out: &mut MatOut<T>, f: impl Fn(&Lane, usize, usize, T) -> T + Task) {
        self.cells::<T, true>(out, 1, f);
    }

    /// Hands each piece, which costs about `cost` additions, to one thread.
    #[inline(always)]
    fn each<P: Pieces>(&self, pieces: P, cost: usize, f: impl Fn(&Lane, usize, P::Piece) + Task) {
        let pieces = &pieces;
        self.visit(
            pieces.count(),
            cost,
            #[inline(always)]
            // SAFETY: each index below the count is visited once.
            move |lane, k| f(lane, k, unsafe { pieces.piece(lane, k) }),
        );
    }

    /// For each `Some((index, value))` of `source`, sets `out[index] = value`. Values have 4 or 8
    /// bytes, and the indices must differ: the simulated device reports a clash.
    #[inline(always)]
    fn scatter<T: Element + bytemuck::Pod>(
        &self,
        out: &mut Out<T>,
        source: impl Source<Item = Option<(usize, T)>>,
    ) {
        const { assert!(matches!(size_of::<T>(), 4 | 8) && align_of::<T>() == size_of::<T>()) };
        let start = Address(out.address());
        let len = out.len();
        self.visit(
            source.len(),
            source.cost(),
            #[inline(always)]
            // SAFETY: `visit` stays below the length.
            move |lane, i| match unsafe { source.get(lane, i) } {
                Some((index, value)) if index < len => {
                    lane.watch().write(start.at(index));
                    // SAFETY: within the view, which nobody reads meanwhile; even a clash is no data race.
                    unsafe { atomic::store(start.at(index), value) }
                }
                Some((index, _)) => lane.watch().out_of_bounds(index, len),
                None => {}
            },
        );
    }

    /// For each `Some((index, amount))` of `source`, joins the amount to `counters[index]`.
    #[inline(always)]
    fn tally(&self, counters: &mut Out<u64>, how: Tally, source: impl Source<Item = Option<(usize, u64)>>) {
        self.tally_each(
            counters,
            how,
            source.len(),
            source.cost(),
            #[inline(always)]
            move |lane, i, counters| {
                // SAFETY: `tally_each` stays below the length.
                if let Some((index, amount)) = unsafe { source.get(lane, i) } {
                    counters.join(index, amount);
                }
            },
        );
    }

    /// Calls `f` for each of `len` items, which cost about `cost` additions each and may join
    /// any number of amounts to the counters.
    #[inline(always)]
    fn tally_each(
        &self,
        counters: &mut Out<u64>,
        how: Tally,
        len: usize,
        cost: usize,
        f: impl Fn(&Lane, usize, &Counters) + Task,
    ) {
        tally::together(self, counters, how, len, cost, f);
    }

    /// Sets every element of `out` to `value`.
    #[inline(always)]
    fn clear<T: Element>(&self, out: &mut Out<T>, value: T) {
        self.map(out, Repeat(value), |value| value);
    }

    /// Whether every item passes `test`.
    #[inline(always)]
    fn all<S: Source>(&self, source: S, test: impl Fn(S::Item) -> bool + Task) -> bool {
        self.fold(source, true, move |all, item| all & test(item), |a, b| a & b)
    }
}

/// The start of an array whose elements a primitive shares out among threads.
#[derive(Clone, Copy)]
struct Address<T>(*mut T);

// SAFETY: only an address; each use says why its element belongs to the calling thread.
unsafe impl<T> Sync for Address<T> {}

impl<T> Address<T> {
    #[inline(always)]
    fn at(&self, index: usize) -> *mut T {
        self.0.wrapping_add(index)
    }
}

/// The store step that all teams share: writes `value` as `mode` says, and tells whether the
/// element is acceptable now.
///
/// # Safety
/// The calling thread alone may touch the element at `address`.
#[inline(always)]
unsafe fn put<T: Element>(lane: &Lane, address: *mut T, value: T, mode: Fill) -> bool {
    // SAFETY: the caller's duty.
    unsafe {
        if mode == Fill::Mend && lane.load(address).is_finite() {
            return true;
        }
        lane.store(address, value);
    }
    mode == Fill::Unchecked || value.is_finite()
}
