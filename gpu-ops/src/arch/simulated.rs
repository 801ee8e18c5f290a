//! A GPU thread on the host, so that the device's code paths run without a GPU.

use crate::Complex;
use crate::team::tuning::{EXCHANGE_BYTES, TILE_BYTES};

/// How memory was touched.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    /// A load.
    Read,
    /// A store.
    Write,
    /// An update that commutes with others of its kind.
    Atomic,
}

/// One simulated thread's view of the machine.
pub trait Simulator {
    /// The thread's index in its block, the block's index, and the number of blocks.
    fn position(&self) -> (usize, usize, usize);
    /// The block's `EXCHANGE_BYTES` and then `TILE_BYTES` of shared memory, aligned to 8 bytes.
    fn shared_memory(&self) -> *mut u8;
    /// Waits for the whole block.
    fn block_barrier(&self);
    /// Waits for the whole warp, and returns the `word` of its thread `from`.
    fn shuffle(&self, word: u64, from: usize) -> u64;
    /// Lets other blocks run.
    fn pause(&self);
    /// Notes that the thread has left a grid barrier.
    fn passed_grid_barrier(&self);
    /// Notes an access to global memory.
    fn touch(&self, access: Access, address: usize, bytes: usize);
    /// Notes an access that a view refused.
    fn out_of_bounds(&self, index: usize, len: usize);
}

/// The calling thread of a simulated 128-thread block.
#[derive(Clone, Copy)]
pub struct Thread(&'static dyn Simulator);

impl Thread {
    /// Wraps a simulator.
    ///
    /// # Safety
    /// The simulator outlives every use of the result, and keeps the promises of its methods.
    pub unsafe fn new(simulator: &dyn Simulator) -> Self {
        // SAFETY: only the lifetime changes, which the caller vouches for.
        Self(unsafe { core::mem::transmute::<&dyn Simulator, &'static dyn Simulator>(simulator) })
    }

    pub(crate) fn index(self) -> usize {
        self.0.position().0
    }

    pub(crate) fn block(self) -> usize {
        self.0.position().1
    }

    pub(crate) fn blocks(self) -> usize {
        self.0.position().2
    }

    pub(crate) fn exchange_memory(self) -> *mut u8 {
        self.0.shared_memory()
    }

    fn tile_address<T>(self, index: u32) -> *mut T {
        assert!((index as usize + 1) * size_of::<T>() <= TILE_BYTES, "an access beyond the tile");
        self.0.shared_memory().wrapping_add(EXCHANGE_BYTES).cast::<T>().wrapping_add(index as usize)
    }

    /// # Safety
    /// Any bits are a `T`.
    pub(crate) unsafe fn tile_read<T: Copy>(self, index: u32) -> T {
        // SAFETY: within the simulator's memory.
        unsafe { self.tile_address::<T>(index).read() }
    }

    /// # Safety
    /// None here; the real one has duties.
    pub(crate) unsafe fn tile_write<T: Copy>(self, index: u32, value: T) {
        // SAFETY: within the simulator's memory.
        unsafe { self.tile_address::<T>(index).write(value) }
    }

    /// # Safety
    /// None here; the real one has duties.
    pub(crate) unsafe fn tile_add(self, index: u32, amount: u32) -> u32 {
        // SAFETY: within the simulator's memory, and its threads take turns.
        unsafe { self.tile_address::<u32>(index).replace(self.tile_read::<u32>(index).wrapping_add(amount)) }
    }

    pub(crate) fn block_barrier(self) {
        self.0.block_barrier();
    }

    /// # Safety
    /// None here.
    pub(crate) unsafe fn aligned_block_barrier(self) {
        self.block_barrier();
    }

    pub(crate) fn warp_barrier(self) {
        self.0.shuffle(0, 0);
    }

    pub(crate) fn shuffle(self, word: u64, from: usize) -> u64 {
        self.0.shuffle(word, from % 32)
    }

    pub(crate) fn has_matrix_unit(self) -> bool {
        true
    }

    /// What the matrix unit does, with the same layout.
    pub(crate) fn multiply_tile(self, a: [f64; 2], b: f64, mut chains: [f64; 4]) -> [f64; 4] {
        let (g, t) = (self.index() % 32 / 4, self.index() % 4);
        let from = |value: f64, thread| f64::from_bits(self.shuffle(value.to_bits(), thread));
        for k in 0..4 {
            let (a, b) = (a.map(|a| from(a, 4 * g + k)), [0, 1].map(|j| from(b, 4 * (2 * t + j) + k)));
            chains = core::array::from_fn(|c| super::fma(a[c / 2], b[c % 2], chains[c]));
        }
        chains
    }

    pub(crate) fn pause(self) {
        self.0.pause();
    }

    pub(crate) fn passed_grid_barrier(self) {
        self.0.passed_grid_barrier();
    }

    pub(crate) fn watch(self) -> Watch {
        Watch(Some(self))
    }
}

/// Reports memory accesses to the simulator. On the CPU it is empty, and compiles away.
#[derive(Clone, Copy)]
pub struct Watch(Option<Thread>);

// SAFETY: a simulated team never forks, so a watch that holds a simulator stays on its host thread.
unsafe impl Sync for Watch {}

impl Watch {
    pub const NONE: Self = Self(None);

    #[inline(always)]
    pub fn is_watching(self) -> bool {
        self.0.is_some()
    }

    #[inline(always)]
    fn touch<T>(self, access: Access, address: *const T) {
        if let Some(thread) = self.0 {
            core::hint::cold_path();
            thread.0.touch(access, address as usize, size_of::<T>());
        }
    }

    #[inline(always)]
    pub fn read<T>(self, address: *const T) {
        self.touch(Access::Read, address);
    }

    #[inline(always)]
    pub fn write<T>(self, address: *const T) {
        self.touch(Access::Write, address);
    }

    #[inline(always)]
    pub fn atomic<T>(self, address: *const T) {
        self.touch(Access::Atomic, address);
    }

    #[inline(always)]
    pub fn out_of_bounds(self, index: usize, len: usize) {
        if let Some(thread) = self.0 {
            thread.0.out_of_bounds(index, len);
        }
    }
}

/// Relaxed atomic accesses. Each needs an aligned, live address.
pub mod atomic {
    use core::sync::atomic::Ordering::Relaxed;
    use core::sync::atomic::{AtomicU32, AtomicU64};

    pub use add as add_global;
    // Simulated threads take turns, so each sees all earlier writes.
    pub use {add as add_in_order, load as acquire};

    #[inline(always)]
    pub unsafe fn add(address: *mut u64, operand: u64) -> u64 {
        // SAFETY: the caller's duty.
        unsafe { AtomicU64::from_ptr(address) }.fetch_add(operand, Relaxed)
    }

    #[inline(always)]
    pub unsafe fn min(address: *mut u64, operand: u64) -> u64 {
        // SAFETY: the caller's duty.
        unsafe { AtomicU64::from_ptr(address) }.fetch_min(operand, Relaxed)
    }

    #[inline(always)]
    pub unsafe fn load(address: *mut u64) -> u64 {
        // SAFETY: the caller's duty.
        unsafe { AtomicU64::from_ptr(address) }.load(Relaxed)
    }

    /// Stores a value of 4 or 8 bytes that is aligned to its size.
    #[inline(always)]
    pub unsafe fn store<T: bytemuck::Pod>(address: *mut T, value: T) {
        // SAFETY: the caller's duty.
        unsafe {
            if size_of::<T>() == 4 {
                AtomicU32::from_ptr(address.cast()).store(bytemuck::cast(value), Relaxed);
            } else {
                AtomicU64::from_ptr(address.cast()).store(bytemuck::cast(value), Relaxed);
            }
        }
    }
}

/// # Safety
/// As for `ptr::read`.
#[inline(always)]
pub unsafe fn read_group<T: Copy>(from: *const T) -> [T; 8] {
    // SAFETY: the caller's duty.
    unsafe { from.cast::<[T; 8]>().read() }
}

/// # Safety
/// As for `ptr::write`.
#[inline(always)]
pub unsafe fn write_group<T: Copy>(to: *mut T, group: [T; 8]) {
    // SAFETY: the caller's duty.
    unsafe { to.cast::<[T; 8]>().write(group) }
}

/// # Safety
/// As for `ptr::read`.
#[inline(always)]
pub unsafe fn read_pairs<const N: usize>(
    _: bool,
    mut next: impl FnMut(usize) -> *const Complex,
) -> [Complex; N] {
    // SAFETY: the caller's duty.
    super::unrolled(
        #[inline(always)]
        |k| unsafe { next(k).read() },
    )
}

/// # Safety
/// As for `ptr::write`.
#[inline(always)]
pub unsafe fn write_pairs<const N: usize>(
    _: bool,
    mut next: impl FnMut() -> *mut Complex,
    values: [Complex; N],
) {
    // SAFETY: the caller's duty.
    super::unroll::<N>(
        #[inline(always)]
        |k| unsafe { next().write(values[k]) },
    );
}

#[inline(always)]
pub fn afresh(word: usize) -> usize {
    word
}

/// # Safety
/// None here: this is only a hint.
#[inline(always)]
pub unsafe fn prefetch<T>(_address: *const T) {
    // SAFETY: every x86-64 processor has the instruction, and it never faults.
    #[cfg(target_arch = "x86_64")]
    unsafe {
        core::arch::x86_64::_mm_prefetch::<{ core::arch::x86_64::_MM_HINT_T1 }>(_address.cast())
    }
}

/// A plain loop: unrolling for the simulation would only cost build time.
#[inline(always)]
pub fn unroll_on_device<const N: usize>(mut step: impl FnMut(usize)) {
    for k in 0..core::hint::black_box(N) {
        step(k);
    }
}

/// A plain loop, for the same reason.
#[inline(always)]
pub fn unrolled_on_device<T: Copy, const N: usize>(mut make: impl FnMut(usize) -> T) -> [T; N] {
    let mut items = [const { core::mem::MaybeUninit::uninit() }; N];
    unroll_on_device::<N>(|k| _ = items[k].write(make(k)));
    // SAFETY: the loop has written every item.
    items.map(|item| unsafe { item.assume_init() })
}
