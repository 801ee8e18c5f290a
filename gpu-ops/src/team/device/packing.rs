//! [`Packing`] on the GPU. Neighbouring threads take neighbouring cells, and load several before they use any.

use super::{DeviceTeam, WARP};
use crate::arch::{unroll_on_device as unroll, unrolled_on_device as unrolled};
use crate::memory::{BitWord, In, Out, RankedBits, Source};
use crate::team::packing::Packing;
use crate::team::tuning::{BLOCK_THREADS, LOADS_AHEAD};

impl DeviceTeam {
    /// Transposes the square of bits whose rows are the words of the warp's threads.
    #[inline(always)]
    fn transpose_bits(&self, mut row: u32) -> u32 {
        let me = self.thread.index() % WARP;
        unroll::<5>(
            #[inline(always)]
            |level| {
                let distance = 1 << level;
                let left = u32::MAX / ((1 << distance) + 1);
                let other = self.shuffle(row, me ^ distance);
                row = if me & distance == 0 {
                    row & left | (other & left) << distance
                } else {
                    row & !left | (other & !left) >> distance
                };
            },
        );
        row
    }

    /// Calls `store(index, load(index))` for each index below `len`. It may load the last index many times.
    #[inline(always)]
    fn move_cells<T: Copy>(&self, len: usize, load: impl Fn(u32) -> T, store: impl Fn(u32, T)) {
        const TILE: usize = LOADS_AHEAD * BLOCK_THREADS;
        for tile in self.my_tiles(len.div_ceil(TILE)) {
            let index = |k: usize| (tile * TILE + k * BLOCK_THREADS + self.thread.index()) as u32;
            let items: [T; LOADS_AHEAD] = unrolled(
                #[inline(always)]
                |k| load(index(k).min(len as u32 - 1)),
            );
            unroll::<LOADS_AHEAD>(
                #[inline(always)]
                |k| {
                    if index(k) < len as u32 {
                        store(index(k), items[k]);
                    }
                },
            );
        }
        self.barrier();
    }
}

/// Where cell `index` lies among the marked ones, if its word marks it.
#[inline(always)]
fn packed_place(word: BitWord, index: u32) -> Option<usize> {
    let from_here = word.bits >> (index % 32);
    (from_here & 1 == 1).then_some((word.ones - from_here.count_ones()) as usize)
}

impl Packing for DeviceTeam {
    #[inline(never)]
    fn mark_present(&self, bits: &mut Out<u32>, cells: In, is_first: bool) {
        let lane = &self.lane();
        let me = self.thread.index() % WARP;
        let len = cells.len() as u32;
        let mut word = self.rank();
        // A warp makes 32 words at a time. Each thread tests one cell of each.
        while word - me < bits.len() {
            let earlier = if is_first || word >= bits.len() { u32::MAX } else { bits.at(lane, word) };
            let mut column = 0;
            for half in [0, 16] {
                let index = |k: usize| ((word - me + half + k) * WARP + me) as u32;
                let values: [f64; 16] = unrolled(
                    #[inline(always)]
                    // SAFETY: there is a word, and so a last cell.
                    |k| unsafe { cells.get(lane, index(k).min(len - 1) as usize) },
                );
                unroll::<16>(
                    #[inline(always)]
                    |k| column |= u32::from((index(k) < len) & !values[k].is_nan()) << (half + k),
                );
            }
            let present = self.transpose_bits(column);
            if word < bits.len() {
                bits.set(lane, word, present & earlier);
            }
            word += self.threads();
        }
        self.barrier();
    }

    #[inline(never)]
    unsafe fn pack(&self, packed: &mut Out, cells: In, marks: RankedBits) {
        let lane = &self.lane();
        let start = packed.address();
        // SAFETY: the caller's duty; each marked cell has its own place.
        unsafe {
            self.move_cells(
                cells.len(),
                #[inline(always)]
                |index| (marks.0.get(lane, index as usize / 32), cells.get(lane, index as usize)),
                #[inline(always)]
                |index, (word, cell)| {
                    if let Some(place) = packed_place(word, index) {
                        lane.store(start.add(place), cell);
                    }
                },
            );
        }
    }

    #[inline(never)]
    unsafe fn unpack(&self, cells: &mut Out, packed: In, marks: RankedBits) {
        let lane = &self.lane();
        let start = cells.address();
        // SAFETY: the caller's duty; each cell goes to one thread.
        unsafe {
            self.move_cells(
                cells.len(),
                #[inline(always)]
                |index| {
                    let place = packed_place(marks.0.get(lane, index as usize / 32), index);
                    // A load without a branch overlaps with the others.
                    let value = packed.get(lane, place.unwrap_or(0));
                    if place.is_some() { value } else { f64::NAN }
                },
                #[inline(always)]
                |index, cell| lane.store(start.add(index as usize), cell),
            );
        }
    }
}
