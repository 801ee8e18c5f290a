//! The threads of a simulated grid: coroutines that take turns in a shuffled order.

use std::cell::{Cell, RefCell, UnsafeCell};

use corosensei::stack::DefaultStack;
use corosensei::{Coroutine, CoroutineResult, Yielder};
use mathblocks_ops::runtime::{Access, BLOCK_THREADS, EXCHANGE_BYTES, Simulator, TILE_BYTES};

use super::POISON;
use super::shadow::{Moment, Shadow};

const WARP: usize = 32;
const STACK_BYTES: usize = 256 << 10;
/// Turns that every running thread may spend waiting at the grid barrier before that is a deadlock.
const PATIENCE: usize = 4;

thread_local! {
    /// Mapping a stack costs more than most kernels.
    static STACKS: RefCell<Vec<DefaultStack>> = const { RefCell::new(Vec::new()) };
}

/// Why a thread gives up its turn.
#[derive(Clone, Copy)]
enum Wait {
    Block,
    Warp,
    OtherBlocks,
}

type SharedMemory = UnsafeCell<[u64; (EXCHANGE_BYTES + TILE_BYTES) / 8]>;

struct Grid<'a> {
    shadow: &'a Shadow,
    shared: Vec<SharedMemory>,
    /// The word that each thread offers in its even and odd shuffles.
    offered: Vec<[Cell<u64>; 2]>,
    first_phase: u32,
    fault: RefCell<Option<String>>,
}

pub struct GridThread<'a> {
    grid: &'a Grid<'a>,
    yielder: &'a Yielder<(), Wait>,
    now: Cell<Moment>,
    odd_shuffle: Cell<bool>,
}

impl GridThread<'_> {
    fn rank(&self) -> usize {
        self.now.get().thread as usize
    }

    /// Makes the launch fail, unless an earlier fault has.
    pub fn report(&self, fault: std::fmt::Arguments) {
        let barriers = self.now.get().block_phase;
        let describe = || format!("{fault}, in thread {} after {barriers} barriers", self.rank());
        self.grid.fault.borrow_mut().get_or_insert_with(describe);
    }
}

impl Simulator for GridThread<'_> {
    fn position(&self) -> (usize, usize, usize) {
        (self.rank() % BLOCK_THREADS, self.rank() / BLOCK_THREADS, self.grid.shared.len())
    }

    fn shared_memory(&self) -> *mut u8 {
        self.grid.shared[self.rank() / BLOCK_THREADS].get().cast()
    }

    fn block_barrier(&self) {
        self.yielder.suspend(Wait::Block);
        self.now.update(|now| Moment { block_phase: now.block_phase + 1, ..now });
    }

    fn shuffle(&self, word: u64, from: usize) -> u64 {
        let side = usize::from(self.odd_shuffle.replace(!self.odd_shuffle.get()));
        self.grid.offered[self.rank()][side].set(word);
        self.yielder.suspend(Wait::Warp);
        self.grid.offered[self.rank() / WARP * WARP + from][side].get()
    }

    fn pause(&self) {
        self.yielder.suspend(Wait::OtherBlocks);
    }

    fn passed_grid_barrier(&self) {
        self.now.update(|now| Moment { grid_phase: now.grid_phase + 1, ..now });
        self.grid.shadow.phase.update(|phase| phase.max(self.now.get().grid_phase));
    }

    fn touch(&self, access: Access, address: usize, bytes: usize) {
        if let Err(fault) = self.grid.shadow.touch(self.now.get(), access, address, bytes) {
            self.report(format_args!(
                "{fault} ({access:?} at offset {})",
                address.wrapping_sub(self.grid.shadow.base())
            ));
        }
    }

    fn out_of_bounds(&self, index: usize, len: usize) {
        self.report(format_args!("index {index} in a view of {len}"));
    }
}

/// Runs `kernel` on every thread of `blocks` blocks, and describes the first fault.
pub fn run(blocks: usize, shadow: &Shadow, kernel: &dyn Fn(&GridThread)) -> Result<(), String> {
    shadow.phase.update(|phase| phase + 1);
    let count = blocks * BLOCK_THREADS;
    let grid = &Grid {
        shadow,
        shared: (0..blocks).map(|_| UnsafeCell::new([POISON; _])).collect(),
        offered: vec![Default::default(); count],
        first_phase: shadow.phase.get(),
        fault: RefCell::new(None),
    };
    let mut threads = Vec::with_capacity(count);
    for thread in 0..count as u32 {
        let stack = STACKS.with_borrow_mut(Vec::pop).map_or_else(|| DefaultStack::new(STACK_BYTES), Ok);
        let stack = stack.map_err(|error| format!("no stack for a thread: {error}"))?;
        let body = move |yielder: &Yielder<(), Wait>, ()| {
            let now = Cell::new(Moment { thread, grid_phase: grid.first_phase, block_phase: 0 });
            kernel(&GridThread { grid, yielder, now, odd_shuffle: Cell::new(false) });
        };
        // SAFETY: the coroutines are finished or dropped before `grid` and `kernel` go out of scope.
        threads.push(unsafe { Coroutine::with_stack_unchecked(stack, body) });
    }

    let mut runnable: Vec<usize> = (0..count).collect();
    let mut at_block = vec![0; blocks];
    let mut at_warp = vec![0; count / WARP];
    let mut spinning = Vec::new();
    let mut idle_rounds = 0;
    let mut random = u64::from(grid.first_phase);
    while idle_rounds < PATIENCE {
        if runnable.is_empty() {
            runnable.append(&mut spinning);
            idle_rounds += 1;
            continue;
        }
        random = random.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        // Choosing among the newest keeps a block ahead of the others, and its stacks in the cache.
        let choices = runnable.len().min(BLOCK_THREADS + WARP);
        let rank =
            runnable.swap_remove(runnable.len() - 1 - (((random >> 32) * choices as u64) >> 32) as usize);
        let (arrived, size) = match threads[rank].resume(()) {
            CoroutineResult::Yield(Wait::Block) => (&mut at_block[rank / BLOCK_THREADS], BLOCK_THREADS),
            CoroutineResult::Yield(Wait::Warp) => (&mut at_warp[rank / WARP], WARP),
            CoroutineResult::Yield(Wait::OtherBlocks) => {
                spinning.push(rank);
                continue;
            }
            CoroutineResult::Return(()) => continue,
        };
        idle_rounds = 0;
        *arrived = (*arrived + 1) % size;
        if *arrived == 0 {
            runnable.extend(rank / size * size..(rank / size + 1) * size);
        }
    }
    let stuck = threads.iter().position(|thread| !thread.done());
    STACKS.with_borrow_mut(|stacks| {
        stacks.extend(threads.into_iter().filter(Coroutine::done).map(Coroutine::into_stack))
    });
    let deadlock = stuck.map(|rank| format!("thread {rank} waits at a barrier that others never reach"));
    grid.fault.take().or(deadlock).map_or(Ok(()), Err)
}
