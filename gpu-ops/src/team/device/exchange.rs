//! Barriers, and values passed within a warp, a block and the grid.
//!
//! What every body calls is inlined only for the GPU. For the simulator that would only cost build time.

use super::{DeviceTeam, WARP, WARPS};
use crate::arch::{Thread, atomic};
use crate::memory::Shared;
use crate::team::Task;
use crate::team::tuning::MAX_SHARED_WORDS;

/// # Safety
/// `place` has room for the value's words, and no other thread touches them meanwhile.
#[inline(always)]
pub(super) unsafe fn write<A: Shared>(mut place: *mut u64, value: A) {
    const { assert!(A::WORDS <= MAX_SHARED_WORDS) };
    value.map_words(&mut |word| {
        // SAFETY: the caller's duty.
        unsafe { place.write(word) };
        place = place.wrapping_add(1);
        word
    });
}

/// # Safety
/// A value was written at `place` before the last barrier.
#[inline(always)]
pub(super) unsafe fn read<A: Shared>(mut place: *const u64) -> A {
    A::ZERO.map_words(&mut |_| {
        // SAFETY: the caller's duty.
        let word = unsafe { place.read() };
        place = place.wrapping_add(1);
        word
    })
}

/// Waits until one thread of each block has come. The arrivals add up to 2^63, so the top bit of
/// `word` flips with the last one, and the word is ready for the next barrier.
///
/// # Safety
/// `word` is the grid's barrier word.
#[inline(never)]
unsafe fn meet_other_blocks(thread: Thread, word: *mut u64) {
    let share = if thread.block() == 0 { (1 << 63) - (thread.blocks() as u64 - 1) } else { 1 };
    // SAFETY: only atomic accesses ever reach the word.
    unsafe {
        // The last block to come has nothing to wait for, and the others wait for it.
        let before = atomic::add_in_order(word, share);
        let mut now = before.wrapping_add(share);
        while (now ^ before) >> 63 == 0 {
            thread.pause();
            now = atomic::acquire(word);
        }
    }
}

impl DeviceTeam {
    /// Waits for the whole team, and makes its writes visible.
    #[cfg_attr(target_arch = "nvptx64", inline(always))]
    #[cfg_attr(not(target_arch = "nvptx64"), inline(never))]
    pub fn barrier(&self) {
        self.thread.block_barrier();
        if self.blocks > 1 {
            if self.thread.index() == 0 {
                // SAFETY: the workspace starts with the barrier word.
                unsafe { meet_other_blocks(self.thread, self.workspace) };
            }
            self.thread.block_barrier();
            self.thread.passed_grid_barrier();
        }
    }

    /// The `value` of the warp's thread `from`.
    #[inline(always)]
    pub(super) fn shuffle<A: Shared>(&self, value: A, from: usize) -> A {
        value.map_words(&mut |word| self.thread.shuffle(word, from))
    }

    /// The grid's next exchange buffer, with room for a value of each block.
    #[inline(always)]
    pub(super) fn grid_buffer(&self) -> *mut u64 {
        self.grid_buffer_number(self.odd_exchange.replace(!self.odd_exchange.get()).into())
    }

    /// One of the grid's two exchange buffers.
    #[inline(always)]
    pub(super) fn grid_buffer_number(&self, number: usize) -> *mut u64 {
        self.workspace.wrapping_add((1 + number * self.blocks) * MAX_SHARED_WORDS)
    }

    /// The leader's `value`, for all threads. A barrier.
    #[cfg_attr(target_arch = "nvptx64", inline(always))]
    #[cfg_attr(not(target_arch = "nvptx64"), inline(never))]
    pub(super) fn broadcast<A: Shared>(&self, value: A) -> A {
        let place = if self.blocks > 1 { self.grid_buffer() } else { self.thread.exchange_memory().cast() };
        // SAFETY: one thread writes, and barriers stand between that, the reads and the next use.
        unsafe {
            if self.leads() {
                write(place, value);
            }
            self.barrier();
            let value = read(place);
            self.thread.block_barrier();
            value
        }
    }

    /// Whether `ok` holds for all threads. A barrier.
    #[inline(never)]
    pub fn everyone(&self, ok: bool) -> bool {
        let both = |a, b| a & b;
        self.team_tree(self.warp_tree(ok, WARP, both), self.blocks * WARPS, both)
    }

    /// The tree of adjacent pairs over the values of the warp's first `present` threads.
    #[inline(always)]
    pub(super) fn warp_tree<A: Shared>(&self, mut value: A, present: usize, join: impl Fn(A, A) -> A) -> A {
        let me = self.thread.index() % WARP;
        let mut distance = 1;
        while distance < present {
            let right = self.shuffle(value, me + distance);
            if me + distance < present {
                value = join(value, right);
            }
            distance *= 2;
        }
        self.shuffle(value, 0)
    }

    /// The tree over the values of the block's first `present` warps. A block barrier.
    #[inline(always)]
    fn block_tree<A: Shared>(&self, value: A, present: usize, join: impl Fn(A, A) -> A) -> A {
        let index = self.thread.index();
        let places = self.thread.exchange_memory().cast::<u64>();
        // SAFETY: each warp has its own place, and barriers stand between the writes, the reads and the next use.
        let value = unsafe {
            if index.is_multiple_of(WARP) {
                write(places.add(index / WARP * A::WORDS), value);
            }
            self.thread.block_barrier();
            read(places.add(index % WARPS * A::WORDS))
        };
        self.thread.block_barrier();
        self.warp_tree(value, present.min(WARPS), join)
    }

    /// The tree over the values of the team's first `present` warps, for all threads. A barrier.
    pub(super) fn team_tree<A: Shared>(
        &self,
        value: A,
        present: usize,
        join: impl Fn(A, A) -> A + Task,
    ) -> A {
        let value = self.block_tree(value, present.saturating_sub(self.block * WARPS), join);
        if self.blocks == 1 {
            return value;
        }
        let index = self.thread.index();
        let buffer = self.grid_buffer();
        let blocks = present.div_ceil(WARPS);
        if index == 0 {
            // SAFETY: the block's own place, last read before the previous grid barrier.
            unsafe { write(buffer.add(self.block * A::WORDS), value) };
        }
        self.barrier();
        // Every block joins all blocks' values: each warp a quarter, in rounds of 32.
        let span = (blocks.next_power_of_two() / WARPS).max(WARP);
        let me = index % WARP;
        let first = index / WARP * span;
        let count = span.min(blocks.saturating_sub(first));
        let mut mine = value;
        for round in 0..count.div_ceil(WARP) {
            let block = first + (round * WARP + me).min(count - 1);
            // SAFETY: that block wrote its place before the barrier.
            let theirs = unsafe { read(buffer.add(block * A::WORDS)) };
            let total = self.warp_tree(theirs, WARP.min(count - round * WARP), join);
            if me == round {
                mine = total;
            }
        }
        self.block_tree(
            self.warp_tree(mine, count.div_ceil(WARP), join),
            (blocks + span - 1) >> span.trailing_zeros(),
            join,
        )
    }
}
