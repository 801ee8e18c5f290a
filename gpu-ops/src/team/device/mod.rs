//! The GPU's team: one 128-thread block, or a grid of them that all run at once.

mod buckets;
mod butterflies;
mod cholesky;
mod exchange;
mod groups;
mod pivoting;
mod product;
mod scan;
mod shallow;
mod sort;

use core::cell::Cell;
use core::ops::Range;

use super::order::{CHUNK, LEAVES, leaf, whole_leaf};
use super::tuning::{BLOCK_THREADS, MAX_BLOCKS};
use super::{Fill, GROUP, Lane, Product, Task, Team, put};
use crate::arch::{Thread, unroll_on_device};
use crate::memory::{Element, In, Mat, MatOut, Out, Pieces, Scratch, Shared, Source};
use crate::outcome::Outcome;

const WARP: usize = 32;
const WARPS: usize = BLOCK_THREADS / WARP;
/// The most items that a thread loads before it computes, in a map or a fold.
const AHEAD: usize = 8;
/// The cost from which an item is a search or a loop, so that a thread had better take one at a time.
const LONG_ITEM: usize = 64;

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

    /// Null for a block.
    #[inline(always)]
    pub fn workspace(&self) -> *mut u64 {
        self.workspace
    }

    /// This block's position in the team, and the number of its blocks.
    #[inline(always)]
    pub fn position(&self) -> (usize, usize) {
        (self.block, self.blocks)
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
    pub(crate) fn lane(&self) -> Lane {
        Lane::new(self.thread.watch())
    }

    /// This block's share of `count` tiles.
    #[inline(always)]
    fn my_tiles(&self, count: usize) -> impl Iterator<Item = usize> + use<> {
        let blocks = self.blocks;
        core::iter::successors(Some(self.block), move |tile| Some(tile + blocks))
            .take_while(move |&tile| tile < count)
    }

    /// Shares out the first `len` items of `source` in tiles. A thread loads its items of a tile,
    /// passes them to `each`, and then calls `after` with their range; they lie a block's width apart.
    #[inline(always)]
    fn stream<S: Source, State>(
        &self,
        (source, len): (S, usize),
        state: &mut State,
        each: impl Fn(&mut State, usize, S::Item),
        after: impl Fn(&mut State, Range<usize>),
    ) {
        let ahead = const { if S::LOADS <= 1 { AHEAD } else { AHEAD / 2 } };
        let (lane, tile) = (&self.lane(), ahead * BLOCK_THREADS);
        let whole = if source.cost() < LONG_ITEM { len - len % tile } else { 0 };
        let mut first = self.block * tile + self.thread.index();
        while first < whole {
            let mut items = [None; AHEAD];
            unroll_on_device::<AHEAD>(
                #[inline(always)]
                |k| {
                    if k < ahead {
                        // SAFETY: callers pass at most the source's length, and the tile is whole.
                        items[k] = Some(unsafe { source.get(lane, first + k * BLOCK_THREADS) });
                    }
                },
            );
            // A kernel that needs many registers has too few threads to hide the memory's latency.
            if S::LOADS == 1 && self.blocks < MAX_BLOCKS * 3 / 4 {
                source.read_ahead(first + self.blocks * tile + self.thread.index() * (ahead - 1));
            }
            unroll_on_device::<AHEAD>(
                #[inline(always)]
                |k| {
                    if let Some(item) = items[k] {
                        each(state, first + k * BLOCK_THREADS, item);
                    }
                },
            );
            after(state, first..first + tile);
            first += self.blocks * tile;
        }
        // The last blocks have had the fewest tiles.
        let mut index = whole + (self.blocks - 1 - self.block) * BLOCK_THREADS + self.thread.index();
        while index < len {
            // SAFETY: below the source's length.
            each(state, index, unsafe { source.get(lane, index) });
            after(state, index..index + 1);
            index += self.threads();
        }
    }

    /// Says that the block will soon read a tile from item `first` on, with `each` items for a thread.
    #[inline(always)]
    fn read_tile_ahead(&self, source: impl Source, first: usize, each: usize) {
        source.read_ahead(first + self.thread.index() * each / 2);
        source.read_ahead(first + (BLOCK_THREADS + self.thread.index()) * each / 2);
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
        let (lane, start) = (&self.lane(), out.address());
        // Whether the tile's results so far are finite, and whether all earlier ones are.
        let mut finite = (true, true);
        self.stream(
            (source, out.len().min(source.len())),
            &mut finite,
            #[inline(always)]
            |finite, index, item| {
                let value = fast(item);
                finite.0 &= !CHECK || value.is_finite();
                // SAFETY: each index within the view goes to one thread.
                unsafe { lane.store(start.add(index), value) };
            },
            // Mending comes after the tile, so that no call stands between the fast results.
            #[inline(always)]
            |finite, indices| {
                if !core::mem::replace(&mut finite.0, true) {
                    core::hint::cold_path();
                    let mut index = indices.start;
                    while index < indices.end {
                        // SAFETY: the thread's own elements, again.
                        unsafe {
                            if !lane.load(start.add(index)).is_finite() {
                                finite.1 &=
                                    put(lane, start.add(index), slow(source.get(lane, index)), Fill::Checked);
                            }
                        }
                        index += BLOCK_THREADS;
                    }
                }
            },
        );
        self.finish(CHECK, finite.1)
    }

    #[inline(always)]
    fn fill_groups<T: Element>(
        &self,
        out: &mut Out<T>,
        mode: Fill,
        group: impl Fn(&Lane, usize) -> [T; GROUP] + Task,
    ) -> bool {
        let (lane, me) = (&self.lane(), self.thread.index() % WARP);
        let (mut first, mut finite) = ((self.rank() - me) * GROUP, true);
        while first < out.len() {
            let mine = first + me * GROUP;
            let values = if mine < out.len() { group(lane, mine / GROUP) } else { [T::ZERO; GROUP] };
            // SAFETY: each warp has its own groups.
            finite &= unsafe { self.store_group(out, mode, mine, values) };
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
            (source, source.len()),
            &mut total,
            #[inline(always)]
            |total, _, item| *total = step(*total, item),
            |_, _| {},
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
        scan::in_one_pass(self, out, mode, source, join, finish, scratch)
    }

    #[inline(always)]
    fn transform<T: Element>(&self, out: &mut Out<T>, f: impl Fn(T) -> T + Task) {
        // SAFETY: a map reads each element once, on the thread that then writes it.
        let old = unsafe { In::from_raw(out.address(), out.len()) };
        self.map(out, old, f);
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

    fn sort_long<T: Element>(
        &self,
        data: &mut Out<T>,
        less: impl Fn(&Lane, T, T) -> bool + Task,
        scratch: Scratch,
    ) -> Outcome<()> {
        if const { size_of::<T>() <= 8 } {
            buckets::sort::<T, 16>(self, data, less, scratch)
        } else if const { size_of::<T>() <= 16 } {
            buckets::sort::<T, 8>(self, data, less, scratch)
        } else {
            buckets::sort::<T, 4>(self, data, less, scratch)
        }
    }

    fn product(&self, out: &mut MatOut, a: Mat, b: Mat, mode: Product) {
        product::product(self, out, a, b, mode);
    }

    #[inline(always)]
    fn narrowed<R: Shared>(&self, section: impl FnOnce(&Self) -> R) -> R {
        // SAFETY: a team of the calling block, all of whose threads come here.
        let block = unsafe { Self::new(self.thread, core::ptr::null_mut()) };
        self.broadcast(if self.block == 0 { section(&block) } else { R::ZERO })
    }

    #[inline(always)]
    fn repeated<R>(&self, section: impl Fn(&Self) -> R) -> R {
        // SAFETY: as above.
        section(&unsafe { Self::new(self.thread, core::ptr::null_mut()) })
    }

    #[inline(always)]
    fn on_gpu(&self) -> Option<&DeviceTeam> {
        Some(self)
    }
}
