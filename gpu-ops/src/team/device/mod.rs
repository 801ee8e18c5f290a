//! The GPU's team: one 128-thread block, or a grid of them that all run at once.

mod exchange;
mod product;
mod sort;

use core::cell::Cell;

use super::order::{CHUNK, LEAVES, leaf, whole_leaf};
use super::tuning::{BLOCK_THREADS, TILE_BYTES};
use super::{Fill, GROUP, Lane, Product, Task, Team, put};
use crate::arch::{Thread, unroll, unrolled};
use crate::memory::{Element, In, Mat, MatOut, Out, Pieces, Scratch, Shared, Source};
use crate::outcome::Outcome;

const WARP: usize = 32;
const WARPS: usize = BLOCK_THREADS / WARP;
/// Loads that each thread has in flight in a map or a fold.
const IN_FLIGHT: usize = 4;

/// One thread's handle on its team.
pub struct DeviceTeam {
    thread: Thread,
    block: usize,
    blocks: usize,
    /// The grid's barrier word and exchange buffers.
    workspace: *mut u64,
    /// Which exchange buffer is next. With two, an exchange needs only one grid barrier.
    odd_exchange: Cell<bool>,
}

impl DeviceTeam {
    /// The whole grid, or with a null `workspace` the calling block.
    ///
    /// # Safety
    /// All threads of the team do the same. For a grid, all its blocks are resident at once, and
    /// `workspace` holds `workspace_words` words, zeroed before its first launch, that no other
    /// running launch uses.
    #[inline(always)]
    pub unsafe fn new(thread: Thread, workspace: *mut u64) -> Self {
        let (block, blocks) = if workspace.is_null() { (0, 1) } else { (thread.block(), thread.blocks()) };
        Self { thread, block, blocks, workspace, odd_exchange: Cell::new(false) }
    }

    /// Whether this is the one thread that writes for the team.
    #[inline(always)]
    pub fn leads(&self) -> bool {
        self.rank() == 0
    }

    #[inline(always)]
    fn rank(&self) -> usize {
        self.block * BLOCK_THREADS + self.thread.index()
    }

    #[inline(always)]
    fn threads(&self) -> usize {
        self.blocks * BLOCK_THREADS
    }

    #[inline(always)]
    fn lane(&self) -> Lane {
        Lane::new(self.thread.watch())
    }

    /// This block's share of `count` tiles.
    #[inline(always)]
    fn my_tiles(&self, count: usize) -> impl Iterator<Item = usize> + use<> {
        let blocks = self.blocks;
        core::iter::successors(Some(self.block), move |tile| Some(tile + blocks))
            .take_while(move |&tile| tile < count)
    }

    /// Calls `f(index, item)` for this thread's share of `source`, loading several items ahead.
    #[inline(always)]
    fn stream<S: Source>(&self, source: S, len: usize, mut f: impl FnMut(usize, S::Item)) {
        let lane = &self.lane();
        let mut first = self.block * BLOCK_THREADS * IN_FLIGHT + self.thread.index();
        while first < len {
            let items: [_; IN_FLIGHT] = unrolled(
                #[inline(always)]
                // SAFETY: callers pass at most the source's length, and the index is clamped to it.
                |k| unsafe { source.get(lane, (first + k * BLOCK_THREADS).min(len - 1)) },
            );
            unroll::<IN_FLIGHT>(
                #[inline(always)]
                |k| {
                    if first + k * BLOCK_THREADS < len {
                        f(first + k * BLOCK_THREADS, items[k]);
                    }
                },
            );
            first += self.threads() * IN_FLIGHT;
        }
    }

    /// Ends a primitive that writes, and tells whether `ok` holds for all threads if `check`.
    #[inline(always)]
    fn finish(&self, check: bool, ok: bool) -> bool {
        if check {
            self.everyone(ok)
        } else {
            self.barrier();
            true
        }
    }
}

impl Team for DeviceTeam {
    #[inline(always)]
    fn single<R: Shared>(&self, section: impl FnOnce(&Lane) -> R + Send) -> R {
        self.broadcast(if self.leads() { section(&self.lane()) } else { R::ZERO })
    }

    #[inline(always)]
    fn read<T: Element>(&self, from: In<T>, index: usize) -> T {
        let value = from.at(&self.lane(), index);
        self.barrier();
        value
    }

    #[inline(always)]
    fn visit(&self, len: usize, _: usize, f: impl Fn(&Lane, usize) + Task) {
        // Neighbouring warps go to different blocks, so that a few long items still use every multiprocessor.
        let index = self.thread.index();
        let mut item = (index / WARP * self.blocks + self.block) * WARP + index % WARP;
        while item < len {
            f(&self.lane(), item);
            item += self.threads();
        }
        self.barrier();
    }

    #[inline(always)]
    fn cells<T: Element, const READ: bool>(
        &self,
        out: &mut MatOut<T>,
        cost: usize,
        f: impl Fn(&Lane, usize, usize, T) -> T + Task,
    ) {
        let (out, columns) = (&*out, out.columns().max(1));
        self.visit(
            out.rows() * out.columns(),
            cost,
            #[inline(always)]
            move |lane, cell| {
                let (i, j) = (cell / columns, cell % columns);
                // SAFETY: each cell of the view is visited once.
                unsafe {
                    let old = if READ { lane.load(out.address(i, j)) } else { T::ZERO };
                    lane.store(out.address(i, j), f(lane, i, j, old));
                }
            },
        );
    }

    #[inline(always)]
    fn store<S: Source, T: Element, const CHECK: bool>(
        &self,
        out: &mut Out<T>,
        source: S,
        fast: impl Fn(S::Item) -> T + Task,
        slow: impl Fn(S::Item) -> T + Task,
    ) -> bool {
        let (start, mut finite) = (out.address(), true);
        self.stream(
            source,
            out.len().min(source.len()),
            #[inline(always)]
            |index, item| {
                let mut value = fast(item);
                if CHECK && !value.is_finite() {
                    core::hint::cold_path();
                    value = slow(item);
                    finite &= value.is_finite();
                }
                // SAFETY: each index within the view goes to one thread.
                unsafe { self.lane().store(start.add(index), value) };
            },
        );
        self.finish(CHECK, finite)
    }

    #[inline(always)]
    fn fill_groups<T: Element>(
        &self,
        out: &mut Out<T>,
        mode: Fill,
        group: impl Fn(&Lane, usize) -> [T; GROUP] + Task,
    ) -> bool {
        // A warp turns its groups in shared memory, so that neighbouring threads store neighbouring
        // elements. One element of padding keeps the groups on different banks.
        const PITCH: usize = GROUP + 1;
        let turned = const { BLOCK_THREADS * PITCH * size_of::<T>() <= TILE_BYTES };
        let (lane, thread, me) = (&self.lane(), self.thread, self.thread.index() % WARP);
        let tile = thread.tile_memory().cast::<T>().wrapping_add((thread.index() - me) * PITCH);
        let (mut first, mut finite) = ((self.rank() - me) * GROUP, true);
        while first < out.len() {
            let mine = first + me * GROUP;
            let values = if mine < out.len() { group(lane, mine / GROUP) } else { [T::ZERO; GROUP] };
            if turned {
                // SAFETY: the warp's part of the tile fits, and each thread writes its own group.
                unsafe { tile.add(me * PITCH).cast::<[T; GROUP]>().write(values) };
                thread.warp_barrier();
            }
            unroll::<GROUP>(
                #[inline(always)]
                |k| {
                    let place = if turned { k * WARP + me } else { me * GROUP + k };
                    if first + place < out.len() {
                        // SAFETY: the barrier published the tile, and each element of the view goes to one thread.
                        finite &= unsafe {
                            let value =
                                if turned { tile.add(place + place / GROUP).read() } else { values[k] };
                            put(lane, out.address().add(first + place), value, mode)
                        };
                    }
                },
            );
            thread.warp_barrier();
            first += self.threads() * GROUP;
        }
        self.finish(mode != Fill::Unchecked, finite)
    }

    #[inline(always)]
    fn reduce<S: Source<Item: Shared>>(
        &self,
        source: S,
        empty: S::Item,
        join: impl Fn(S::Item, S::Item) -> S::Item + Task,
    ) -> S::Item {
        let (lane, len, me) = (&self.lane(), source.len(), self.thread.index() % WARP);
        if len == 0 {
            return empty;
        }
        // Each warp takes a power-of-two span of chunks, and each of its threads two leaves of a chunk.
        let chunks = len.div_ceil(CHUNK);
        let span = chunks.div_ceil((self.blocks * WARPS).max(1)).next_power_of_two().max(1);
        let first_chunk = self.rank() / WARP * span;
        let count = span.min(chunks.saturating_sub(first_chunk));
        // A binary counter of finished subtrees, in which thread k holds level k.
        let (mut subtree, mut total) = (empty, empty);
        for done in 0..count {
            let start = (first_chunk + done) * CHUNK;
            let first = start + 2 * me;
            total = empty;
            // SAFETY: each leaf starts within the source, and a whole chunk lies within it.
            unsafe {
                if start + CHUNK <= len {
                    let left = whole_leaf(lane, &source, first, &join);
                    total = join(left, whole_leaf(lane, &source, first + 1, &join));
                } else {
                    for index in first..len.min(first + 2) {
                        let next = leaf(lane, &source, index, &join);
                        total = if index == first { next } else { join(total, next) };
                    }
                }
            }
            total = self.warp_tree(total, LEAVES.min(len - start).div_ceil(2), join);
            // The last chunk closes every open subtree, the others only those that they complete.
            let mut levels = if done + 1 == count { done } else { done & !(done + 1) };
            while levels != 0 {
                total = join(self.shuffle(subtree, levels.trailing_zeros() as usize), total);
                levels &= levels - 1;
            }
            if me == done.trailing_ones() as usize {
                subtree = total;
            }
        }
        self.team_tree(total, chunks.div_ceil(span), join)
    }

    #[inline(always)]
    fn fold<S: Source, A: Shared>(
        &self,
        source: S,
        identity: A,
        step: impl Fn(A, S::Item) -> A + Task,
        merge: impl Fn(A, A) -> A + Task,
    ) -> A {
        let mut total = identity;
        self.stream(
            source,
            source.len(),
            #[inline(always)]
            |_, item| total = step(total, item),
        );
        self.team_tree(self.warp_tree(total, WARP, merge), self.blocks * WARPS, merge)
    }

    #[inline(always)]
    fn segments<P: Pieces>(&self, pieces: P, _: usize, f: impl Fn(&Self, usize, P::Piece) + Task) {
        for index in self.my_tiles(pieces.count()) {
            // SAFETY: all threads of the block come here, and each piece goes to one block.
            unsafe {
                f(&Self::new(self.thread, core::ptr::null_mut()), index, pieces.piece(&self.lane(), index))
            };
        }
        self.barrier();
    }

    fn sort_segments<T: Element>(
        &self,
        data: &mut Out<T>,
        segment: usize,
        less: impl Fn(&Lane, T, T) -> bool + Task,
        scratch: Scratch,
    ) -> Outcome<()> {
        if const { size_of::<T>() <= 8 } {
            sort::sort::<T, 16>(self, data, segment, less, scratch)
        } else if const { size_of::<T>() <= 16 } {
            sort::sort::<T, 8>(self, data, segment, less, scratch)
        } else {
            sort::sort::<T, 4>(self, data, segment, less, scratch)
        }
    }

    fn product(&self, out: &mut MatOut, a: Mat, b: Mat, mode: Product) {
        product::product(self, out, a, b, mode);
    }
}
