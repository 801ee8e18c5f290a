//! The GPU's team: one 128-thread block, or a grid of them that all run at once.

mod buckets;
mod butterflies;
mod cholesky;
mod compact;
#[cfg(not(target_arch = "nvptx64"))]
mod erased;
mod exchange;
mod groups;
mod line_sums;
mod look_ahead;
mod loops;
mod lu;
mod packing;
mod pivoting;
mod product;
mod rank;
mod scan;
mod search;
mod shallow;
mod sort;
mod transpose;

use core::cell::Cell;

// A GPU compiles each loop for each closure. The simulator runs the same loops, compiled once.
#[cfg(not(target_arch = "nvptx64"))]
use erased as compiled;
#[cfg(target_arch = "nvptx64")]
use loops as compiled;

use super::line_sums::{DOWN, deal_groups};
use super::search::CountUpTo;
use super::tuning::{BLOCK_THREADS, Tuning};
use super::{Fill, GROUP, Lane, Product, Task, Team};
use crate::Complex;
use crate::arch::Thread;
use crate::memory::{Element, In, Mat, MatOut, Out, Pieces, RankedBits, Scratch, Shared, Source};
use crate::outcome::Outcome;

const WARP: usize = 32;
const WARPS: usize = BLOCK_THREADS / WARP;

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

    /// This warp's position. Neighbours are in different blocks, so that a few long items use every multiprocessor.
    #[inline(always)]
    fn warp(&self) -> usize {
        self.warp_from_block(0)
    }

    /// The same among the warps of the blocks from `first` on.
    #[inline(always)]
    fn warp_from_block(&self, first: usize) -> usize {
        self.thread.index() / WARP * (self.blocks - first) + self.block - first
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

// SAFETY: the loops give each index to one thread, and end with a barrier.
unsafe impl Team for DeviceTeam {
    const TUNING: Tuning = Tuning::DEVICE;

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
        compiled::visit(self, len, f);
    }

    #[inline(always)]
    fn cells<T: Element, const READ: bool>(
        &self,
        out: &mut MatOut<T>,
        cost: usize,
        f: impl Fn(&Lane, usize, usize, T) -> T + Task,
    ) {
        let out = &*out;
        let columns = out.columns().max(1);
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
        compiled::store::<S, T, CHECK>(self, out, source, fast, slow)
    }

    #[inline(always)]
    fn fill_groups<T: Element>(
        &self,
        out: &mut Out<T>,
        mode: Fill,
        group: impl Fn(&Lane, usize) -> [T; GROUP] + Task,
    ) -> bool {
        compiled::fill_groups(self, out, mode, group)
    }

    #[inline(always)]
    fn reduce<S: Source<Item: Shared>>(
        &self,
        source: S,
        empty: S::Item,
        join: impl Fn(S::Item, S::Item) -> S::Item + Task,
    ) -> S::Item {
        compiled::reduce(self, source, empty, join)
    }

    #[inline(always)]
    fn fold<S: Source, A: Shared>(
        &self,
        source: S,
        identity: A,
        step: impl Fn(A, S::Item) -> A + Task,
        merge: impl Fn(A, A) -> A + Task,
    ) -> A {
        compiled::fold(self, source, identity, step, merge)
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
        compiled::scan(self, out, mode, source, join, finish, scratch)
    }

    #[inline(always)]
    fn transform<T: Element>(&self, out: &mut Out<T>, f: impl Fn(T) -> T + Task) {
        // SAFETY: a map reads each element once, on the thread that then writes it.
        let old = unsafe { In::from_raw(out.address(), out.len()) };
        self.map(out, old, f);
    }

    #[inline(always)]
    fn sort_segments<T: Element>(
        &self,
        data: &mut Out<T>,
        segment: usize,
        less: impl Fn(&Lane, T, T) -> bool + Task,
        scratch: Scratch,
    ) -> Outcome<()> {
        compiled::sort_segments(self, data, segment, less, scratch)
    }

    #[inline(always)]
    fn sort_long<T: Element>(
        &self,
        data: &mut Out<T>,
        less: impl Fn(&Lane, T, T) -> bool + Task,
        scratch: Scratch,
    ) -> Outcome<()> {
        compiled::sort_long(self, data, less, scratch)
    }

    #[inline(always)]
    fn rank_in_cache(&self, out: &mut Out, x: In, _: Scratch) -> Outcome<bool> {
        if !(1..=rank::LONGEST).contains(&x.len()) {
            return Ok(false);
        }
        let is_done = self.block != 0 || rank::rank(self.thread, out.reborrow(), x);
        Ok(if self.blocks > 1 { self.broadcast(is_done) } else { is_done })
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
    fn gather_marked<T: Element>(
        &self,
        out: &mut Out<T>,
        marks: RankedBits,
        len: usize,
        value: impl Fn(&Lane, usize) -> T + Task,
    ) {
        compact::gather_marked(self, out, marks, len, value);
    }

    #[inline(always)]
    fn search_ranks(
        &self,
        out: &mut Out,
        count: impl CountUpTo,
        value: impl Fn(u64) -> f64 + Task,
        scratch: Scratch,
    ) -> Outcome<()> {
        search::multisect(self, out, count, value, scratch)
    }

    #[inline(always)]
    fn transpose(&self, out: &mut MatOut, a: Mat) {
        transpose::transpose(self, out, a);
    }

    #[inline(always)]
    fn subtract_symmetrised<const CLEARED: usize>(&self, work: &mut MatOut, half: Mat) {
        transpose::subtract_symmetrised::<CLEARED>(self, work, half);
    }

    #[inline(never)]
    fn shorten_rows(&self, sums: &mut Out, parts: usize, terms: Mat, weights: Option<In>) {
        deal_groups(self, sums, parts, terms, weights);
    }

    #[inline(never)]
    fn shorten_columns(&self, sums: &mut MatOut, terms: Mat, weights: Option<In>) {
        line_sums::shorten_columns(self, sums, terms, weights);
    }

    #[inline(always)]
    fn sum_columns_at_once(&self, sums: &mut Out, terms: Mat, weights: Option<In>) -> bool {
        let gains = self.blocks > 1 && (DOWN.pow(2) + 1..=DOWN.pow(3)).contains(&terms.rows());
        if gains {
            line_sums::three_rounds(self, sums, terms, weights);
        }
        gains
    }

    #[inline(never)]
    fn factor_lu(&self, system: &mut MatOut) -> Outcome<bool> {
        lu::factor(self, system)
    }

    #[inline(always)]
    fn solve_triangle(&self, diagonal: Mat, rows: &mut MatOut, upper: bool) {
        lu::substitute_columns(self, diagonal, rows, upper);
    }

    #[inline(always)]
    fn factor_cholesky_rows(&self, rows: &mut MatOut) -> bool {
        cholesky::factor_beside_corner(self, rows);
        true
    }

    #[inline(always)]
    fn finish_cholesky(&self, a: &mut MatOut) -> bool {
        cholesky::factor_corners(self, a)
    }

    #[inline(always)]
    fn two_passes<const FIRST: usize>(
        &self,
        out: &mut MatOut<Complex>,
        first: impl Fn(&Lane, usize, usize) -> [Complex; FIRST] + Task,
        second: impl Fn(&Lane, usize, usize, [Complex; 16]) -> [Complex; 16] + Task,
    ) {
        self.two_passes_through_tile(out, first, second);
    }
}
