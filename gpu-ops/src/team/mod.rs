//! Teams: the threads that run a body together.
//!
//! On a GPU every thread runs the body, and each primitive ends with a barrier. On the CPU one
//! thread runs it, and the primitives fork. A primitive returns the same value to every thread, so
//! control flow stays uniform. Its closures must be `Sync` and a team is not, so primitives cannot
//! nest by mistake; the [`Lane`] that a closure receives is itself a team of one.
//!
//! Mark a closure `#[inline(always)]` if it is hot and large or uses `fma`, and make it `move`.

#![allow(unsafe_code)]

#[cfg(not(target_arch = "nvptx64"))]
pub mod cpu;
pub mod device;
mod lane;
mod order;
mod scan;
mod tally;
pub mod tuning;

pub use lane::Lane;
pub use tally::{Counters, Tally};

use crate::arch::atomic;
use crate::memory::{Element, In, Mat, MatOut, Out, Pieces, Repeat, Scratch, Shared, Source, words};
use crate::outcome::{Outcome, Reason};
use crate::{declare::kinds::Done, declare::plan::Size};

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

/// The primitives. The first ones differ between targets; those with a body are built on them.
pub trait Team: Sized {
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

    /// Joins all items in the one order that [`order`] defines, or gives `empty`. That order is not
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
    /// most 32 bytes. Takes [`sort_scratch`].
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

    /// This team, if its threads are a GPU's: many, each slow, and with costly barriers. An algorithm
    /// may then share out the same arithmetic in another way.
    #[inline(always)]
    fn on_gpu(&self) -> Option<&device::DeviceTeam> {
        None
    }

    /// Writes `finish(lane, i, source[0] join ... join source[i])` to `out[i]`, in the one order that
    /// [`scan`] defines. `mode` and the answer are those of [`fill_groups`](Self::fill_groups).
    /// `join` must be associative up to rounding. Takes [`scan_scratch`].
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
    /// the end is ignored. Takes [`sort_scratch`].
    #[inline(always)]
    fn settle(&self, keys: &mut Out<u64>, _ranks: [usize; 2], scratch: Scratch) -> Outcome<()> {
        self.sort(keys, |_, a, b| a < b, scratch)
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
        let (start, len) = (Address(out.address()), out.len());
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
            (source.len(), source.cost()),
            #[inline(always)]
            move |lane, i, counters| {
                // SAFETY: `tally_each` stays below the length.
                if let Some((index, amount)) = unsafe { source.get(lane, i) } {
                    counters.join(index, amount);
                }
            },
        );
    }

    /// Calls `f` for each of `work.0` items, which cost about `work.1` additions each and may join
    /// any number of amounts to the counters.
    #[inline(always)]
    fn tally_each(
        &self,
        counters: &mut Out<u64>,
        how: Tally,
        work: (usize, usize),
        f: impl Fn(&Lane, usize, &Counters) + Task,
    ) {
        tally::together(self, counters, how, work, f);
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
