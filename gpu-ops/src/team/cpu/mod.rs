//! The CPU's team: serial below a grain of work, forked above, with vectorised inner loops.

mod packing;
mod product;
mod rank;
mod sort;

use core::cell::Cell;
use core::marker::PhantomData;
use core::mem::MaybeUninit;
use core::ops::Range;
use core::slice;

use super::order::{CHUNK, LEAVES, Tree, whole_leaf};
use super::tuning::{CPU_ATOMIC_COST, CPU_CHECKED_TILE, CPU_COSTLY_ITEM, CPU_GRAIN, MAX_SHARED_WORDS};
use super::{Address, Counters, Fill, GROUP, Lane, Product, Tally, Task, Team, put, tally};
use crate::arch::Watch;
use crate::arch::isa::Isa;
use crate::declare::element_function::ElementFunction;
use crate::declare::elementwise::{Elementwise, MAX_ELEMENT_OPERANDS, pad};
use crate::memory::{Element, In, Mat, MatOut, Out, Pieces, Scratch, Shared, Source, Stage, Zip};
use crate::outcome::Outcome;

/// Threads that can run two jobs at once.
pub trait Pool: Sync {
    /// How many there are.
    fn threads(&self) -> usize;
    /// Calls each job once, and returns when both are done.
    fn join(&self, left: &mut (dyn FnMut() + Send), right: &mut (dyn FnMut() + Send));
}

/// The threads and the instruction set that run a body on the CPU.
pub struct CpuTeam<'a> {
    forks: Forks<'a>,
    isa: Isa,
    not_sync: PhantomData<Cell<()>>,
}

const LANE: &Lane = &Lane::new(Watch::NONE);

/// The work on a range of indices. Unlike `dyn Fn` it has no `call_once`, which each loop would have to compile.
trait Part<A>: Sync {
    fn run(&self, range: Range<usize>) -> A;
}

impl<A, F: Fn(Range<usize>) -> A + Sync> Part<A> for F {
    fn run(&self, range: Range<usize>) -> A {
        self(range)
    }
}

#[derive(Clone, Copy)]
struct Forks<'a>(Option<&'a dyn Pool>);

impl Forks<'_> {
    /// Runs `part` on subranges of at most `grain` and joins the results. Every split falls on the
    /// largest power of two, as in the reduction tree.
    fn tree<A: Copy + Send>(
        self,
        range: Range<usize>,
        grain: usize,
        part: &dyn Part<A>,
        join: &(dyn Fn(A, A) -> A + Sync),
    ) -> A {
        if range.len() <= grain.max(1) {
            return part.run(range);
        }
        let middle = range.start + range.len().next_power_of_two() / 2;
        let (mut left, mut right) = (None, None);
        let mut run_left = || left = Some(self.tree(range.start..middle, grain, part, join));
        let mut run_right = || right = Some(self.tree(middle..range.end, grain, part, join));
        match self.0 {
            Some(pool) => pool.join(&mut run_left, &mut run_right),
            None => (run_left(), run_right()).0,
        }
        join(left.expect("the pool runs both jobs"), right.expect("the pool runs both jobs"))
    }

    /// Runs `part` on all of `0..len`, and tells whether every call said true.
    fn all(self, len: usize, cost: usize, part: &dyn Part<bool>) -> bool {
        let grain = if self.0.is_some() { CPU_GRAIN / cost.max(1) } else { usize::MAX };
        len == 0 || self.tree(0..len, grain, part, &|a, b| a & b)
    }
}

/// One value for each leaf of a chunk, stored word by word so that loops over leaves vectorise.
struct Leaves<A> {
    words: [[MaybeUninit<u64>; LEAVES]; MAX_SHARED_WORDS],
    values: PhantomData<A>,
}

impl<A: Shared> Leaves<A> {
    #[inline(always)]
    fn new() -> Self {
        const { assert!(A::WORDS <= MAX_SHARED_WORDS) };
        Self {
            words: [const { [const { MaybeUninit::uninit() }; LEAVES] }; MAX_SHARED_WORDS],
            values: PhantomData,
        }
    }

    #[inline(always)]
    fn set(&mut self, leaf: usize, value: A) {
        let mut row = 0;
        value.map_words(&mut |word| {
            self.words[row][leaf].write(word);
            row += 1;
            word
        });
    }

    /// # Safety
    /// The leaf has been set.
    #[inline(always)]
    unsafe fn get(&self, leaf: usize) -> A {
        let mut row = 0;
        A::ZERO.map_words(&mut |_| {
            row += 1;
            // SAFETY: `set` wrote the same rows.
            unsafe { self.words[row - 1][leaf].assume_init() }
        })
    }

    /// The tree of adjacent pairs over the first `count` leaves.
    ///
    /// # Safety
    /// They have been set, and there is at least one.
    #[inline(always)]
    unsafe fn total(&mut self, mut count: usize, join: &impl Fn(A, A) -> A) -> A {
        // SAFETY: each level reads only what the one before it set.
        unsafe {
            while count > 1 {
                for pair in 0..count.min(LEAVES) / 2 {
                    self.set(pair, join(self.get(2 * pair), self.get(2 * pair + 1)));
                }
                if count % 2 == 1 {
                    self.set(count / 2, self.get(count - 1));
                }
                count = count.div_ceil(2);
            }
            self.get(0)
        }
    }
}

impl<'a> CpuTeam<'a> {
    /// A team that forks onto `pool`, or stays on the calling thread without one.
    pub fn new(pool: Option<&'a dyn Pool>, isa: Isa) -> Self {
        Self { forks: Forks(pool), isa, not_sync: PhantomData }
    }

    /// Shares out `out` in whole multiples of `unit` elements. `part` gets the index of its first element.
    fn parts<T: Element>(
        &self,
        out: &mut Out<T>,
        unit: usize,
        cost: usize,
        part: &(dyn Fn(usize, &mut [T]) -> bool + Sync),
    ) -> bool {
        let start = Address(out.address());
        let len = out.len();
        self.forks.all(len.div_ceil(unit), cost.saturating_mul(unit), &|units: Range<usize>| {
            let (first, end) = (units.start * unit, len.min(units.end * unit));
            // SAFETY: the ranges are disjoint parts of the view, and on the CPU only one copy of it exists.
            part(first, unsafe { slice::from_raw_parts_mut(start.at(first), end - first) })
        })
    }

    /// Runs the loop that an element function has for chains, so that it is not compiled a second time.
    #[inline(never)]
    fn map_columns(
        &self,
        out: &mut Out,
        operands: [In; MAX_ELEMENT_OPERANDS],
        function: &ElementFunction,
    ) -> bool {
        let isa = self.isa;
        let len = Zip(operands).len();
        // SAFETY: no operand is shorter, and nobody writes an `In` while it lives.
        let operands = operands.map(|operand| unsafe { slice::from_raw_parts(operand.address(), len) });
        self.parts(&mut out.slice(0, len), 1, 1, &|mut first, part| {
            let mut finite = true;
            for tile in part.chunks_mut(CPU_CHECKED_TILE) {
                finite &= function.columns(isa, &operands.map(|operand| &operand[first..]), true, tile);
                first += tile.len();
            }
            finite
        })
    }
}

/// Replaces the elements of `tile` that are not finite. Out of line: a call in the loop would stop it vectorising.
#[inline(never)]
fn mend<T: Element>(tile: &mut [T], slow: &dyn Fn(usize) -> T) -> bool {
    let mut finite = true;
    for (k, value) in tile.iter_mut().enumerate().filter(|(_, value)| !value.is_finite()) {
        *value = slow(k);
        finite &= value.is_finite();
    }
    finite
}

// SAFETY: the forks split a range into disjoint parts, and return when all are done.
unsafe impl Team for CpuTeam<'_> {
    #[inline(always)]
    fn single<R: Shared>(&self, section: impl FnOnce(&Lane) -> R + Send) -> R {
        section(LANE)
    }

    #[inline(always)]
    fn read<T: Element>(&self, from: In<T>, index: usize) -> T {
        from.at(LANE, index)
    }

    fn visit(&self, len: usize, cost: usize, f: impl Fn(&Lane, usize) + Task) {
        let isa = self.isa;
        self.forks.all(len, cost, &|range: Range<usize>| {
            isa.run(
                range,
                #[inline(always)]
                move |range| {
                    let f = f;
                    for index in range {
                        f(LANE, index);
                    }
                    true
                },
            )
        });
    }

    fn cells<T: Element, const READ: bool>(
        &self,
        out: &mut MatOut<T>,
        cost: usize,
        f: impl Fn(&Lane, usize, usize, T) -> T + Task,
    ) {
        let isa = self.isa;
        let out = &*out;
        let columns = out.columns();
        self.forks.all(out.rows() * columns, cost, &|cells: Range<usize>| {
            for i in cells.start / columns..cells.end.div_ceil(columns) {
                let first = cells.start.saturating_sub(i * columns);
                let end = columns.min(cells.end - i * columns);
                // SAFETY: the ranges of cells are disjoint parts of the view.
                let row = unsafe { slice::from_raw_parts_mut(out.address(i, first), end - first) };
                isa.run(
                    row,
                    #[inline(always)]
                    move |row| {
                        for (k, cell) in row.iter_mut().enumerate() {
                            *cell = f(LANE, i, first + k, if READ { *cell } else { T::ZERO });
                        }
                    },
                );
            }
            true
        });
    }

    fn store<S: Source, T: Element, const CHECK: bool>(
        &self,
        out: &mut Out<T>,
        source: S,
        fast: impl Fn(S::Item) -> T + Task,
        slow: impl Fn(S::Item) -> T + Task,
    ) -> bool {
        let isa = self.isa;
        self.parts(&mut out.slice(0, source.len()), 1, source.cost(), &|mut first, part| {
            let mut finite = true;
            for tile in part.chunks_mut(if CHECK { CPU_CHECKED_TILE } else { usize::MAX }) {
                // The tile must not reach `mend` from in here: the compiler would then fear that
                // it overlaps the source, and a loop that reads a table would not vectorise.
                let doubtful = isa.run(
                    &mut *tile,
                    #[inline(always)]
                    move |tile| {
                        // A count as wide as the elements vectorises better than a boolean.
                        let mut doubtful = 0_u64;
                        for (k, cell) in tile.iter_mut().enumerate() {
                            // SAFETY: `out` was cut to the source's length.
                            *cell = fast(unsafe { source.get(LANE, first + k) });
                            doubtful += u64::from(CHECK && !cell.is_finite());
                        }
                        doubtful
                    },
                );
                if doubtful != 0 {
                    // SAFETY: as above.
                    finite &= mend(tile, &move |k| slow(unsafe { source.get(LANE, first + k) }));
                }
                first += tile.len();
            }
            finite
        })
    }

    #[inline(always)]
    fn map_elements<E: Elementwise, const N: usize>(&self, out: &mut Out, operands: [In; N]) -> bool {
        self.map_columns(out, pad(operands), const { &ElementFunction::of::<E>() })
    }

    fn fill_groups<T: Element>(
        &self,
        out: &mut Out<T>,
        mode: Fill,
        group: impl Fn(&Lane, usize) -> [T; GROUP] + Task,
    ) -> bool {
        let isa = self.isa;
        self.parts(out, GROUP, 4, &|first, part| {
            isa.run(
                part,
                #[inline(always)]
                move |part| {
                    let mut finite = true;
                    for (g, cells) in part.chunks_mut(GROUP).enumerate() {
                        let values = group(LANE, first / GROUP + g);
                        if cells.len() == GROUP && mode != Fill::Mend {
                            cells.copy_from_slice(&values);
                            finite &= mode == Fill::Unchecked || values.is_finite();
                        } else {
                            for (cell, value) in cells.iter_mut().zip(values) {
                                // SAFETY: a unique reference.
                                finite &= unsafe { put(LANE, cell, value, mode) };
                            }
                        }
                    }
                    finite
                },
            )
        })
    }

    fn reduce<S: Source<Item: Shared>>(
        &self,
        source: S,
        empty: S::Item,
        join: impl Fn(S::Item, S::Item) -> S::Item + Task,
    ) -> S::Item {
        const MAX_CHUNKS: usize = CPU_GRAIN / CHUNK;
        let isa = self.isa;
        let len = source.len();
        let part = |chunks: Range<usize>| {
            isa.run(
                chunks,
                #[inline(always)]
                move |chunks| {
                    let mut tree = Tree::<_, { MAX_CHUNKS.ilog2() as usize + 1 }>::new(empty);
                    let (mut leaves, mut stage) = (Leaves::new(), Stage::new());
                    for chunk in chunks {
                        let first = chunk * CHUNK;
                        let count = LEAVES.min(len - chunk * CHUNK);
                        // SAFETY: the chunk starts within the source, and `count` leaves are set before they join.
                        let total = unsafe {
                            let source = source.staged(first..len.min(first + CHUNK), &mut stage);
                            if first + CHUNK <= len && source.cost() < CPU_COSTLY_ITEM {
                                for l in 0..LEAVES {
                                    leaves.set(l, whole_leaf(LANE, &source, first + l, &join));
                                }
                            } else {
                                for l in 0..count {
                                    leaves.set(l, source.get(LANE, first + l));
                                }
                                for row in (first + LEAVES..len.min(first + CHUNK)).step_by(LEAVES) {
                                    for l in 0..LEAVES.min(len - row) {
                                        leaves.set(l, join(leaves.get(l), source.get(LANE, row + l)));
                                    }
                                }
                            }
                            leaves.total(count, &join)
                        };
                        tree.push(total, &join);
                    }
                    tree.total(&join)
                },
            )
        };
        self.forks.tree(0..len.div_ceil(CHUNK), MAX_CHUNKS / source.cost().max(1), &part, &join)
    }

    fn fold<S: Source, A: Shared>(
        &self,
        source: S,
        identity: A,
        step: impl Fn(A, S::Item) -> A + Task,
        merge: impl Fn(A, A) -> A + Task,
    ) -> A {
        const ROWS: usize = 4;
        let isa = self.isa;
        let part = |items: Range<usize>| {
            isa.run(
                items,
                #[inline(always)]
                // SAFETY: every index stays within `items`, and all leaves are set before they are read.
                move |mut items| unsafe {
                    let mut total = identity;
                    let mut stage = Stage::new();
                    if items.len() >= ROWS * LEAVES {
                        let mut leaves = Leaves::new();
                        (0..LEAVES).for_each(|l| leaves.set(l, identity));
                        while items.len() >= ROWS * LEAVES {
                            let source = source.staged(items.start..items.start + ROWS * LEAVES, &mut stage);
                            for l in 0..LEAVES {
                                let mut leaf = leaves.get(l);
                                for row in 0..ROWS {
                                    leaf = step(leaf, source.get(LANE, items.start + row * LEAVES + l));
                                }
                                leaves.set(l, leaf);
                            }
                            items.start += ROWS * LEAVES;
                        }
                        total = leaves.total(LEAVES, &merge);
                    }
                    let source = source.staged(items.clone(), &mut stage);
                    for index in items {
                        total = step(total, source.get(LANE, index));
                    }
                    total
                },
            )
        };
        self.forks.tree(0..source.len(), CPU_GRAIN / source.cost().max(1), &part, &merge)
    }

    fn segments<P: Pieces>(&self, pieces: P, cost: usize, f: impl Fn(&Self, usize, P::Piece) + Task) {
        let forks = self.forks;
        let isa = self.isa;
        forks.all(pieces.count(), cost, &|range: Range<usize>| {
            // SAFETY: each index below the count is visited once.
            range.for_each(|k| f(&Self::new(forks.0, isa), k, unsafe { pieces.piece(LANE, k) }));
            true
        });
    }

    #[inline(always)]
    fn tally_each(
        &self,
        counters: &mut Out<u64>,
        how: Tally,
        items: usize,
        cost: usize,
        f: impl Fn(&Lane, usize, &Counters) + Task,
    ) {
        let threads = self.forks.0.map_or(1, Pool::threads);
        if items.saturating_mul(cost) > CPU_GRAIN && threads * cost > cost + CPU_ATOMIC_COST {
            return tally::together(self, counters, how, items, cost, f);
        }
        // The choice is made out here, where it is a constant.
        match how {
            Tally::Add => self.isa.run(
                counters,
                #[inline(always)]
                move |counters| tally::alone(LANE, counters, Tally::Add, items, f),
            ),
            Tally::Min => tally::alone(LANE, counters, Tally::Min, items, f),
        }
    }

    fn sort_segments<T: Element>(
        &self,
        data: &mut Out<T>,
        segment: usize,
        less: impl Fn(&Lane, T, T) -> bool + Task,
        mut scratch: Scratch,
    ) -> Outcome<()> {
        sort::sort(self.forks, data, segment, scratch.take(data.len())?, move |a, b| less(LANE, a, b));
        Ok(())
    }

    fn select_ranks(&self, keys: &mut Out<u64>, [a, b]: [usize; 2], _: Scratch) -> Outcome<()> {
        // SAFETY: on the CPU only one copy of the view exists.
        let mut keys = unsafe { slice::from_raw_parts_mut(keys.address(), keys.len()) };
        for rank in [a.max(b), a.min(b)] {
            if rank < keys.len() {
                keys = keys.select_nth_unstable(rank).0;
            }
        }
        Ok(())
    }

    fn rank_in_cache(&self, out: &mut Out, x: In, mut scratch: Scratch) -> Outcome<bool> {
        if x.len() > rank::LONGEST {
            return Ok(false);
        }
        let memory = scratch.take::<u32>(rank::memory_len(x.len()) / 2)?;
        // SAFETY: on the CPU only one copy of each view exists, and nobody writes an `In` while it lives.
        let (ranks, memory, x) = unsafe {
            (
                slice::from_raw_parts_mut(out.address(), out.len()),
                slice::from_raw_parts_mut(memory.address().cast(), 2 * memory.len()),
                slice::from_raw_parts(x.address(), x.len()),
            )
        };
        self.isa.run(
            (ranks, memory),
            #[inline(always)]
            move |(ranks, memory)| rank::rank(ranks, x, memory),
        );
        Ok(true)
    }

    fn product(&self, out: &mut MatOut, a: Mat, b: Mat, mode: Product) {
        product::product(self, out, a, b, mode);
    }
}
