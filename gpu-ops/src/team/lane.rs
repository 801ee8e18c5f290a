//! One thread inside a primitive, which is also a team of one.

use super::order::{CHUNK, LEAVES, Tree, leaf};
use super::{Counters, Fill, GROUP, Product, Tally, Task, Team, put, tally};
use crate::arch::{Watch, fma, unrolled};
use crate::memory::{Element, In, Mat, MatOut, Out, Pieces, Scratch, Shared, Source};
use crate::outcome::Outcome;

/// The right to touch memory. It exists only inside a primitive, where no other thread writes
/// what this one may read.
pub struct Lane(Watch);

impl Lane {
    #[inline(always)]
    pub(super) const fn new(watch: Watch) -> Self {
        Self(watch)
    }

    #[inline(always)]
    pub fn watch(&self) -> Watch {
        self.0
    }

    /// This lane, for code that only the simulated device runs. The compiler then knows that every access
    /// is watched, and emits no test for it.
    #[cfg(not(target_arch = "nvptx64"))]
    #[inline(always)]
    pub(super) fn simulated(&self) -> Self {
        assert!(self.0.is_watching());
        Self(self.0)
    }

    /// # Safety
    /// `address` is live, and no other thread writes it meanwhile.
    #[inline(always)]
    pub unsafe fn load<T: Copy>(&self, address: *const T) -> T {
        self.0.read(address);
        // SAFETY: the caller's duty.
        unsafe { address.read() }
    }

    /// # Safety
    /// `address` is live, and no other thread touches it meanwhile.
    #[inline(always)]
    pub unsafe fn store<T: Copy>(&self, address: *mut T, value: T) {
        self.0.write(address);
        // SAFETY: the caller's duty.
        unsafe { address.write(value) }
    }

    /// Heapsort: no recursion and no scratch.
    pub fn heapsort<T: Element>(&self, mut heap: Out<T>, less: impl Fn(&Lane, T, T) -> bool) {
        let (mut unbuilt, mut len) = (heap.len() / 2, heap.len());
        while len > 1 {
            if unbuilt > 0 {
                unbuilt -= 1;
            } else {
                len -= 1;
                heap.swap(self, 0, len);
            }
            let mut parent = unbuilt;
            let sinking = heap.at(self, unbuilt);
            while 2 * parent + 1 < len {
                let left = 2 * parent + 1;
                let right_is_larger =
                    left + 1 < len && less(self, heap.at(self, left), heap.at(self, left + 1));
                let child = left + usize::from(right_is_larger);
                let larger = heap.at(self, child);
                if !less(self, sinking, larger) {
                    break;
                }
                heap.set(self, parent, larger);
                parent = child;
            }
            heap.set(self, parent, sinking);
        }
    }
}

/// One element of a matrix product: the chain that every team's tiles must reproduce.
#[inline(always)]
pub(super) fn product_chains(team: &impl Team, out: &mut MatOut, a: Mat, b: Mat, mode: Product) {
    let sign = if mode == Product::Subtract { -1.0 } else { 1.0 };
    if mode == Product::Assign {
        team.fill_matrix(out, 1, |_, _, _| 0.0);
    }
    team.cells::<f64, true>(
        out,
        a.columns(),
        #[inline(always)]
        move |lane, i, j, mut total| {
            // A group's loads wait for the memory together.
            let whole = a.columns() - a.columns() % GROUP;
            for first in (0..whole).step_by(GROUP) {
                let terms: [_; GROUP] = unrolled(
                    #[inline(always)]
                    |k| (a.at(lane, i, first + k), b.at(lane, first + k, j)),
                );
                for (a, b) in terms {
                    total = fma(sign * a, b, total);
                }
            }
            for k in whole..a.columns() {
                total = fma(sign * a.at(lane, i, k), b.at(lane, k, j), total);
            }
            total
        },
    );
}

// SAFETY: each primitive is a plain loop over its indices.
unsafe impl Team for Lane {
    #[inline(always)]
    fn single<R: Shared>(&self, section: impl FnOnce(&Lane) -> R + Send) -> R {
        section(self)
    }

    #[inline(always)]
    fn read<T: Element>(&self, from: In<T>, index: usize) -> T {
        from.at(self, index)
    }

    #[inline(always)]
    fn visit(&self, len: usize, _: usize, f: impl Fn(&Lane, usize) + Task) {
        for index in 0..len {
            f(self, index);
        }
    }

    #[inline(always)]
    fn cells<T: Element, const READ: bool>(
        &self,
        out: &mut MatOut<T>,
        _: usize,
        f: impl Fn(&Lane, usize, usize, T) -> T + Task,
    ) {
        for i in 0..out.rows() {
            for j in 0..out.columns() {
                let old = if READ { out.at(self, i, j) } else { T::ZERO };
                out.set(self, i, j, f(self, i, j, old));
            }
        }
    }

    #[inline(always)]
    fn store<S: Source, T: Element, const CHECK: bool>(
        &self,
        out: &mut Out<T>,
        source: S,
        fast: impl Fn(S::Item) -> T + Task,
        slow: impl Fn(S::Item) -> T + Task,
    ) -> bool {
        let mut finite = true;
        for index in 0..out.len().min(source.len()) {
            // SAFETY: below the length.
            let item = unsafe { source.get(self, index) };
            let mut value = fast(item);
            if CHECK && !value.is_finite() {
                value = slow(item);
                finite &= value.is_finite();
            }
            out.set(self, index, value);
        }
        finite
    }

    #[inline(always)]
    fn fill_groups<T: Element>(
        &self,
        out: &mut Out<T>,
        mode: Fill,
        group: impl Fn(&Lane, usize) -> [T; GROUP] + Task,
    ) -> bool {
        let mut finite = true;
        for g in 0..out.len().div_ceil(GROUP) {
            for (index, value) in (g * GROUP..out.len()).zip(group(self, g)) {
                // SAFETY: within the view, which this thread holds alone.
                finite &= unsafe { put(self, out.address().add(index), value, mode) };
            }
        }
        finite
    }

    #[inline(always)]
    fn reduce<S: Source<Item: Shared>>(
        &self,
        source: S,
        empty: S::Item,
        join: impl Fn(S::Item, S::Item) -> S::Item + Task,
    ) -> S::Item {
        // 2^31 items make 2^28 leaves.
        let mut tree = Tree::<_, 29>::new(empty);
        let mut first = 0;
        while first < source.len() {
            // SAFETY: just checked.
            tree.push(unsafe { leaf(self, &source, first, &join) }, &join);
            first += if first % CHUNK == LEAVES - 1 { CHUNK - LEAVES + 1 } else { 1 };
        }
        tree.total(&join)
    }

    #[inline(always)]
    fn fold<S: Source, A: Shared>(
        &self,
        source: S,
        identity: A,
        step: impl Fn(A, S::Item) -> A + Task,
        _: impl Fn(A, A) -> A + Task,
    ) -> A {
        let mut total = identity;
        for index in 0..source.len() {
            // SAFETY: below the length.
            total = step(total, unsafe { source.get(self, index) });
        }
        total
    }

    #[inline(always)]
    fn segments<P: Pieces>(&self, pieces: P, cost: usize, f: impl Fn(&Self, usize, P::Piece) + Task) {
        self.each(pieces, cost, f);
    }

    #[inline(always)]
    fn tally_each(
        &self,
        counters: &mut Out<u64>,
        how: Tally,
        items: usize,
        _: usize,
        f: impl Fn(&Lane, usize, &Counters) + Task,
    ) {
        tally::alone(self, counters, how, items, f);
    }

    fn sort_segments<T: Element>(
        &self,
        data: &mut Out<T>,
        segment: usize,
        less: impl Fn(&Lane, T, T) -> bool + Task,
        _: Scratch,
    ) -> Outcome<()> {
        self.each(data.chunks(segment), segment, move |lane, _, piece| lane.heapsort(piece, less));
        Ok(())
    }

    #[inline(always)]
    fn product(&self, out: &mut MatOut, a: Mat, b: Mat, mode: Product) {
        product_chains(self, out, a, b, mode);
    }
}
