//! [`Packing`] on the GPU.
//!
//! A warp takes 32 words of marks at a time. Each thread holds one of the words, and one cell of every word,
//! so that neighbouring threads touch neighbouring cells. All loads come before their uses, and so overlap.

use super::{DeviceTeam, WARP, WARPS};
use crate::arch::{unroll_on_device as unroll, unrolled_on_device as unrolled};
use crate::memory::{BitWord, In, Out, Pieces, RankedBits, Scratch, Source};
use crate::outcome::Outcome;
use crate::team::packing::{Marks, Packing, mark_then_pack};
use crate::team::tuning::BLOCK_THREADS;
use crate::team::{Task, Team};

/// A thread's cell of each of its warp's words.
type Column = [[f64; 16]; 2];

#[inline(always)]
fn for_each_word(mut step: impl FnMut(usize)) {
    unroll::<2>(
        #[inline(always)]
        |half| {
            unroll::<16>(
                #[inline(always)]
                |k| step(16 * half + k),
            );
        },
    );
}

#[inline(always)]
fn column(mut cell: impl FnMut(usize) -> f64) -> Column {
    unrolled(
        #[inline(always)]
        |half| {
            unrolled(
                #[inline(always)]
                |k| cell(16 * half + k),
            )
        },
    )
}

#[inline(never)]
fn out_of_line(work: impl FnOnce()) {
    work();
}

impl DeviceTeam {
    /// The word that this thread holds in each turn of its warp.
    #[inline(always)]
    fn my_words(&self, count: usize) -> impl Iterator<Item = usize> + use<> {
        let threads = self.threads();
        core::iter::successors(Some(self.rank()), move |word| Some(word + threads))
            .take_while(move |&word| word - word % WARP < count)
    }

    /// The first cell of the thread that holds `word`, and how many cells it has among `len`.
    #[inline(always)]
    fn column_of(word: usize, len: usize) -> (usize, u32) {
        let first = (word - word % WARP) * WARP + word % WARP;
        (first, len.saturating_sub(first).div_ceil(WARP) as u32)
    }

    /// The cells of the thread that holds `word`. Beyond the end they are missing.
    #[inline(always)]
    fn load_column(&self, cells: In, word: usize) -> Column {
        let (first, count) = Self::column_of(word, cells.len());
        column(
            #[inline(always)]
            |k| {
                if (k as u32) < count {
                    // SAFETY: the thread has so many cells.
                    unsafe { cells.get(&self.lane(), first + k * WARP) }
                } else {
                    f64::NAN
                }
            },
        )
    }

    /// The marks that these cells leave of the thread's word.
    #[inline(always)]
    fn marks_left(&self, marks: &Marks, word: usize, cells: &Column) -> u32 {
        let me = word % WARP;
        let is_marked = !marks.is_blank && word < marks.bits.len();
        let earlier = if is_marked { marks.bits.at(&self.lane(), word) } else { u32::MAX };
        let mut bits = 0;
        for_each_word(
            #[inline(always)]
            |k| bits |= u32::from(!cells[k / 16][k % 16].is_nan()) << k,
        );
        // The warp transposes its square of bits.
        unroll::<5>(
            #[inline(always)]
            |level| {
                let distance = 1 << level;
                let left = u32::MAX / ((1 << distance) + 1);
                let other = self.shuffle(bits, me ^ distance);
                bits = if me & distance == 0 {
                    bits & left | (other & left) << distance
                } else {
                    bits & !left | (other & !left) >> distance
                };
            },
        );
        bits & earlier
    }

    /// Where the thread's cell of the warp's word `k` lies among the marked cells, if it is one.
    #[inline(always)]
    fn packed_place(&self, mine: BitWord, k: usize) -> Option<usize> {
        let word = self.thread.shuffle(u64::from(mine.ones) << 32 | u64::from(mine.bits), k);
        let from_here = word as u32 >> (self.thread.index() % WARP);
        let place = (word >> 32) as u32 - from_here.count_ones();
        (from_here & 1 == 1).then_some(place as usize)
    }

    #[inline(always)]
    fn load_word(&self, marks: RankedBits, word: usize) -> BitWord {
        if word < marks.0.len() { marks.0.at(&self.lane(), word) } else { BitWord { bits: 0, ones: 0 } }
    }

    /// # Safety
    /// The warp's words count their bits truly, and `packed` has an element for each.
    #[inline(always)]
    unsafe fn store_marked(&self, packed: &mut Out, mine: BitWord, cells: &Column) {
        for_each_word(
            #[inline(always)]
            |k| {
                if let Some(place) = self.packed_place(mine, k) {
                    // SAFETY: the caller's duty; each marked cell has its own place.
                    unsafe { self.lane().store(packed.address().add(place), cells[k / 16][k % 16]) };
                }
            },
        );
    }

    /// The sum of `mine` over the block's threads up to this one, and over all. A block barrier.
    #[inline(always)]
    pub(super) fn running_count(&self, mine: u32) -> (u32, u32) {
        let me = self.thread.index();
        let mut through = mine;
        unroll::<5>(
            #[inline(always)]
            |level| {
                let earlier = self.shuffle(through, me.wrapping_sub(1 << level));
                through += if me % WARP >= 1 << level { earlier } else { 0 };
            },
        );
        let totals = self.thread.exchange_memory().cast::<[u32; WARPS]>();
        // SAFETY: each warp has its own place, and barriers stand between the writes, the reads and the next use.
        let totals = unsafe {
            if me % WARP == WARP - 1 {
                totals.cast::<u32>().add(me / WARP).write(through);
            }
            self.thread.block_barrier();
            totals.read()
        };
        self.thread.block_barrier();
        let mut total = 0;
        unroll::<WARPS>(
            #[inline(always)]
            |warp| {
                through += if warp < me / WARP { totals[warp] } else { 0 };
                total += totals[warp];
            },
        );
        (through, total)
    }
}

impl Packing for DeviceTeam {
    #[inline(always)]
    fn mark_present(&self, marks: &mut Marks, cells: In) {
        for word in self.my_words(marks.bits.len()) {
            let bits = self.marks_left(marks, word, &self.load_column(cells, word));
            if word < marks.bits.len() {
                marks.bits.set(&self.lane(), word, bits);
            }
        }
        marks.is_blank = false;
        self.barrier();
    }

    /// A block reads each cell once, and keeps it in a register until its place is known.
    #[inline(always)]
    unsafe fn mark_and_pack(
        &self,
        marks: &mut Marks,
        table: &mut Out<BitWord>,
        packed: &mut Out,
        cells: In,
        scratch: Scratch,
    ) -> Outcome<usize> {
        if self.blocks > 1 {
            let mut marks = Marks { bits: marks.bits.reborrow(), ..*marks };
            // SAFETY: the caller's duty.
            return self.aside(|team| unsafe {
                mark_then_pack(
                    team,
                    &mut marks,
                    &mut table.reborrow(),
                    &mut packed.reborrow(),
                    cells,
                    scratch,
                )
            });
        }
        let mut count = 0;
        for turn in 0..table.len().div_ceil(BLOCK_THREADS) {
            let word = turn * BLOCK_THREADS + self.thread.index();
            let column = self.load_column(cells, word);
            let bits = self.marks_left(marks, word, &column);
            let (through, total) = self.running_count(bits.count_ones());
            let mine = BitWord { bits, ones: count + through };
            if word < table.len() {
                table.set(&self.lane(), word, mine);
            }
            // SAFETY: the caller's duty, and the words have just been counted.
            unsafe { self.store_marked(packed, mine, &column) };
            count += total;
        }
        self.thread.block_barrier();
        Ok(count as usize)
    }

    #[inline(always)]
    unsafe fn pack(&self, packed: &mut Out, cells: In, marks: RankedBits) {
        for word in self.my_words(marks.0.len()) {
            // SAFETY: the caller's duty.
            unsafe { self.store_marked(packed, self.load_word(marks, word), &self.load_column(cells, word)) };
        }
        self.barrier();
    }

    #[inline(always)]
    unsafe fn unpack(&self, cells: &mut Out, packed: In, marks: RankedBits) {
        let lane = &self.lane();
        for word in self.my_words(marks.0.len()) {
            let mine = self.load_word(marks, word);
            let values = column(
                #[inline(always)]
                // SAFETY: the caller's duty.
                |k| self.packed_place(mine, k).map_or(f64::NAN, |place| unsafe { packed.get(lane, place) }),
            );
            let (first, count) = Self::column_of(word, cells.len());
            for_each_word(
                #[inline(always)]
                |k| {
                    if (k as u32) < count {
                        // SAFETY: one of the thread's own cells.
                        unsafe { lane.store(cells.address().add(first + k * WARP), values[k / 16][k % 16]) };
                    }
                },
            );
        }
        self.barrier();
    }

    #[inline(always)]
    fn share<P: Pieces>(&self, pieces: P, cost: usize, f: impl Fn(&Self, usize, P::Piece) + Task) {
        if pieces.count() == 1 && self.blocks > 1 {
            // SAFETY: there is such a piece, and it goes to one team.
            let piece = unsafe { pieces.piece(&self.lane(), 0) };
            return self.aside(|team| out_of_line(|| f(team, 0, piece)));
        }
        // The blocks' own copy of the work knows that it needs no barrier of the grid.
        self.segments(pieces, cost, f);
    }

    #[inline(always)]
    fn aside<R>(&self, work: impl FnOnce(&Self) -> R) -> R {
        let copy = Self { odd_exchange: self.odd_exchange.clone(), ..*self };
        let result = work(&copy);
        self.odd_exchange.set(copy.odd_exchange.get());
        result
    }
}
