//! A GPU thread. `simulated.rs` offers the same interface on the host.
//!
//! The comments `//sm_90` and `//registers` in the assembly are hints, which the builder's `KernelPtx` follows.

use core::arch::{asm, global_asm};
use core::mem::MaybeUninit;

use crate::Complex;
use crate::team::tuning::{EXCHANGE_BYTES, TILE_BYTES};

// Two arrays, so that a kernel without tiles reserves next to no shared memory.
global_asm!(".shared .align 16 .b8 mathblocks_exchange[{}];", const EXCHANGE_BYTES);
global_asm!(".shared .align 16 .b8 mathblocks_tile[{}];", const TILE_BYTES);

macro_rules! read_register {
    ($type:ty, $class:ident, $instruction:literal) => {{
        let value: $type;
        // SAFETY: reads a special register or takes an address, and touches no memory.
        unsafe { asm!($instruction, out($class) value, options(pure, nomem, nostack)) };
        value
    }};
}

/// Passes `access` the shared address and the offset of each word of tile element `index`, and whether words have 8 bytes.
#[inline(always)]
fn tile_words<T>(index: u32, mut access: impl FnMut(u32, usize, bool)) {
    let start = read_register!(u32, reg32, "mov.u32 {}, mathblocks_tile;") + index * size_of::<T>() as u32;
    let word = if align_of::<T>() == 8 { 8 } else { 4 };
    super::unroll::<8>(
        #[inline(always)]
        |k| {
            if k * word < size_of::<T>() {
                access(start + (k * word) as u32, k * word, word == 8);
            }
        },
    );
}

/// The calling thread of a 128-thread block.
#[derive(Clone, Copy)]
pub struct Thread;

impl Thread {
    #[inline(always)]
    pub fn index(self) -> usize {
        // A consumer's block may have two or three dimensions.
        let x = read_register!(u32, reg32, "mov.u32 {}, %tid.x;");
        let y = read_register!(u32, reg32, "mov.u32 {}, %tid.y;");
        let z = read_register!(u32, reg32, "mov.u32 {}, %tid.z;");
        let width = read_register!(u32, reg32, "mov.u32 {}, %ntid.x;");
        let height = read_register!(u32, reg32, "mov.u32 {}, %ntid.y;");
        (((z * height + y) * width + x) & 127) as usize
    }

    #[inline(always)]
    pub fn block(self) -> usize {
        read_register!(u32, reg32, "mov.u32 {}, %ctaid.x;") as usize
    }

    #[inline(always)]
    pub fn blocks(self) -> usize {
        read_register!(u32, reg32, "mov.u32 {}, %nctaid.x;") as usize
    }

    #[inline(always)]
    pub fn exchange_memory(self) -> *mut u8 {
        read_register!(*mut u8, reg64, "cvta.shared.u64 {}, mathblocks_exchange;")
    }

    /// Element `index` of the block's tile. Naming the address space spares 64-bit address arithmetic.
    ///
    /// # Safety
    /// The element lies within the tile, and no other thread writes it between the barriers around this.
    #[inline(always)]
    pub unsafe fn tile_read<T: Copy>(self, index: u32) -> T {
        let mut value = MaybeUninit::<T>::uninit();
        tile_words::<T>(index, |address, offset, wide| {
            // SAFETY: the caller's duty; the words cover the value, and may hold padding.
            unsafe {
                let to = value.as_mut_ptr().byte_add(offset);
                if wide {
                    asm!("ld.shared.b64 {}, [{}];", out(reg64) *to.cast::<MaybeUninit<u64>>(), in(reg32) address, options(nostack, readonly));
                } else {
                    asm!("ld.shared.b32 {}, [{}];", out(reg32) *to.cast::<MaybeUninit<u32>>(), in(reg32) address, options(nostack, readonly));
                }
            }
        });
        // SAFETY: a value of this type was written there, or any bits are one.
        unsafe { value.assume_init() }
    }

    /// # Safety
    /// The element lies within the tile, and no other thread touches it between the barriers around this.
    #[inline(always)]
    pub unsafe fn tile_write<T: Copy>(self, index: u32, value: T) {
        tile_words::<T>(index, |address, offset, wide| {
            // SAFETY: the caller's duty; the words cover the value, and may hold padding.
            unsafe {
                let from = (&raw const value).byte_add(offset);
                if wide {
                    asm!("st.shared.b64 [{}], {};", in(reg32) address, in(reg64) *from.cast::<MaybeUninit<u64>>(), options(nostack));
                } else {
                    asm!("st.shared.b32 [{}], {};", in(reg32) address, in(reg32) *from.cast::<MaybeUninit<u32>>(), options(nostack));
                }
            }
        });
    }

    /// Adds `amount` to the tile's 4-byte element `index`, and returns its old value.
    ///
    /// # Safety
    /// The element lies within the tile, and only such calls touch it between the barriers around this.
    #[inline(always)]
    pub unsafe fn tile_add(self, index: u32, amount: u32) -> u32 {
        let mut old = 0;
        // SAFETY: the caller's duty.
        tile_words::<u32>(index, |address, _, _| unsafe {
            asm!("atom.shared.add.u32 {}, [{}], {};", out(reg32) old, in(reg32) address, in(reg32) amount, options(nostack));
        });
        old
    }

    #[inline(always)]
    pub fn block_barrier(self) {
        // SAFETY: only waits. Unlike `bar.sync`, this form survives being copied into both arms of a branch.
        unsafe { asm!("barrier.sync 0;", options(nostack)) }
    }

    /// A block's barrier that also joins a warp that has split, as one may at an atomic access.
    ///
    /// # Safety
    /// All threads of the block reach one copy of the instruction. Only the PTX shows whether LLVM has made others.
    #[inline(always)]
    pub unsafe fn aligned_block_barrier(self) {
        // SAFETY: the caller's duty.
        unsafe { asm!("barrier.sync.aligned 0;", options(nostack)) }
    }

    #[inline(always)]
    pub fn warp_barrier(self) {
        // SAFETY: only waits.
        unsafe { asm!("bar.warp.sync 0xffffffff;", options(nostack)) }
    }

    /// The `word` of the warp's thread `from`, taken modulo 32. The whole warp calls this.
    #[inline(always)]
    pub fn shuffle(self, word: u64, from: usize) -> u64 {
        let half = |mut half: u32| {
            // SAFETY: moves registers within the warp.
            unsafe {
                asm!("shfl.sync.idx.b32 {0}, {0}, {1}, 31, 0xffffffff;",
                    inout(reg32) half, in(reg32) from as u32, options(nostack));
            }
            u64::from(half)
        };
        half(word as u32) | half((word >> 32) as u32) << 32
    }

    /// Whether [`multiply_tile`](Self::multiply_tile) exists. It does on compute capability 9.0, whose matrix
    /// unit gives the bits of the `fma` chain. On any device, a product's tile needs every register.
    #[inline(always)]
    pub fn has_matrix_unit(self) -> bool {
        read_register!(u32, reg32, "mov.u32 {0}, 0;\n//sm_90 mov.u32 {0}, 1;\n//registers 255") != 0
    }

    /// Extends the warp's 16 by 8 chains by 4 inner indices. Thread `4 g + t` holds the chains of
    /// rows g and g + 8 in columns 2 t and 2 t + 1, `a` at those rows and inner index t, and `b` at
    /// inner index t and column g.
    #[inline(always)]
    pub fn multiply_tile(self, a: [f64; 2], b: f64, mut chains: [f64; 4]) -> [f64; 4] {
        // SAFETY: only touches registers.
        unsafe {
            asm!("//sm_90 mma.sync.aligned.m16n8k4.row.col.f64.f64.f64.f64 {{{0}, {1}, {2}, {3}}}, {{{4}, {5}}}, {{{6}}}, {{{0}, {1}, {2}, {3}}};",
                inout(reg64) chains[0], inout(reg64) chains[1], inout(reg64) chains[2], inout(reg64) chains[3],
                in(reg64) a[0], in(reg64) a[1], in(reg64) b, options(nomem, nostack));
        }
        chains
    }

    #[inline(always)]
    pub fn pause(self) {}

    #[inline(always)]
    pub fn passed_grid_barrier(self) {}

    #[inline(always)]
    pub fn watch(self) -> Watch {
        Watch
    }
}

/// Observes memory accesses in a simulation, and does nothing here.
#[derive(Clone, Copy)]
pub struct Watch;

impl Watch {
    pub const NONE: Self = Self;

    #[inline(always)]
    pub fn read<T>(self, _: *const T) {}

    #[inline(always)]
    pub fn write<T>(self, _: *const T) {}

    #[inline(always)]
    pub fn atomic<T>(self, _: *const T) {}

    #[inline(always)]
    pub fn out_of_bounds(self, _index: usize, _len: usize) {}
}

/// Atomic accesses, which are relaxed unless they say otherwise. Each needs an aligned, live address.
pub mod atomic {
    use super::asm;

    macro_rules! read_modify_write {
        ($($name:ident $instruction:literal)*) => {$(
            #[inline(always)]
            pub unsafe fn $name(address: *mut u64, operand: u64) -> u64 {
                let old;
                // SAFETY: the caller's duty.
                unsafe {
                    asm!(concat!("atom.relaxed.gpu.", $instruction, " {}, [{}], {};"),
                        out(reg64) old, in(reg64) address, in(reg64) operand, options(nostack));
                }
                old
            }
        )*};
    }

    read_modify_write!(add "add.u64" min "min.u64");

    /// As [`add`]. Whoever sees the sum also sees the block's earlier accesses, and the later ones come after it.
    #[inline(always)]
    pub unsafe fn add_in_order(address: *mut u64, operand: u64) -> u64 {
        let old;
        // SAFETY: the caller's duty.
        unsafe {
            asm!("atom.acq_rel.gpu.add.u64 {}, [{}], {};",
                out(reg64) old, in(reg64) address, in(reg64) operand, options(nostack));
        }
        old
    }

    /// As [`add`], for an address in global memory. The thread waits only when it needs the result.
    #[inline(always)]
    pub unsafe fn add_global(address: *mut u64, operand: u64) -> u64 {
        let old;
        // SAFETY: the caller's duty.
        unsafe {
            asm!("cvta.to.global.u64 {1}, {1};", "atom.relaxed.gpu.global.add.u64 {0}, [{1}], {2};",
                out(reg64) old, inout(reg64) address => _, in(reg64) operand, options(nostack));
        }
        old
    }

    #[inline(always)]
    pub unsafe fn load(address: *mut u64) -> u64 {
        let word;
        // SAFETY: the caller's duty.
        unsafe { asm!("ld.relaxed.gpu.u64 {}, [{}];", out(reg64) word, in(reg64) address, options(nostack)) };
        word
    }

    /// As [`load`], and the thread's later accesses come after it. That costs less than a fence.
    #[inline(always)]
    pub unsafe fn acquire(address: *mut u64) -> u64 {
        let word;
        // SAFETY: the caller's duty.
        unsafe { asm!("ld.acquire.gpu.u64 {}, [{}];", out(reg64) word, in(reg64) address, options(nostack)) };
        word
    }

    /// Stores a value of 4 or 8 bytes that is aligned to its size. Plain stores to one word would be a
    /// data race by the PTX memory model, even if all wrote the same value.
    #[inline(always)]
    pub unsafe fn store<T: bytemuck::Pod>(address: *mut T, value: T) {
        // SAFETY: the caller's duty.
        unsafe {
            if size_of::<T>() == 4 {
                asm!("st.relaxed.gpu.b32 [{}], {};",
                    in(reg64) address, in(reg32) bytemuck::cast::<T, u32>(value), options(nostack));
            } else {
                asm!("st.relaxed.gpu.b64 [{}], {};",
                    in(reg64) address, in(reg64) bytemuck::cast::<T, u64>(value), options(nostack));
            }
        }
    }
}

#[repr(C, align(16))]
struct Aligned<T>(T);

/// Reads eight neighbours with 16-byte loads, which cost a multiprocessor no more than narrow ones.
///
/// # Safety
/// As for `ptr::read`.
#[inline(always)]
pub unsafe fn read_group<T: Copy>(from: *const T) -> [T; 8] {
    // SAFETY: the caller's duty; each wide read follows a test of its alignment.
    unsafe {
        if size_of::<T>() % 2 == 0 && from as usize % 16 == 0 {
            // The compiler would merge this branch with the last, and keep the lesser alignment.
            asm!("", options(nostack));
            let group = from.cast::<Aligned<[T; 8]>>().read().0;
            asm!("", options(nostack));
            group
        } else if size_of::<T>() == 8 && from as usize % 16 == 8 {
            let [b, c, d, e, f, g] = from.add(1).cast::<Aligned<[T; 6]>>().read().0;
            [from.read(), b, c, d, e, f, g, from.add(7).read()]
        } else {
            from.cast::<[T; 8]>().read()
        }
    }
}

/// Writes eight neighbours, with 16-byte stores where they are aligned.
///
/// # Safety
/// As for `ptr::write`.
#[inline(always)]
pub unsafe fn write_group<T: Copy>(to: *mut T, group: [T; 8]) {
    // SAFETY: the caller's duty, and the test of alignment.
    unsafe {
        if size_of::<T>() % 2 == 0 && to as usize % 16 == 0 {
            asm!("", options(nostack));
            to.cast::<Aligned<[T; 8]>>().write(Aligned(group));
            asm!("", options(nostack));
        } else {
            to.cast::<[T; 8]>().write(group);
        }
    }
}

/// Reads the numbers at the addresses that `next` gives, each with one load if their array is `aligned`
/// to 16 bytes.
///
/// # Safety
/// As for `ptr::read`, and `aligned` is true to fact.
#[inline(always)]
pub unsafe fn read_pairs<const N: usize>(
    aligned: bool,
    mut next: impl FnMut(usize) -> *const Complex,
) -> [Complex; N] {
    // SAFETY: the caller's duty.
    unsafe {
        if aligned {
            asm!("", options(nostack));
            let values = super::unrolled(
                #[inline(always)]
                |k| next(k).cast::<Aligned<Complex>>().read().0,
            );
            asm!("", options(nostack));
            values
        } else {
            super::unrolled(
                #[inline(always)]
                |k| next(k).read(),
            )
        }
    }
}

/// Writes numbers as [`read_pairs`] reads them.
///
/// # Safety
/// As for `ptr::write`, and `aligned` is true to fact.
#[inline(always)]
pub unsafe fn write_pairs<const N: usize>(
    aligned: bool,
    mut next: impl FnMut() -> *mut Complex,
    values: [Complex; N],
) {
    if N >= 16 {
        // A thread that holds so many numbers would spill them under the usual limit.
        // SAFETY: only a comment.
        unsafe { asm!("//registers 168", options(nomem, nostack)) };
    }
    // SAFETY: the caller's duty.
    unsafe {
        if aligned {
            asm!("", options(nostack));
            super::unroll::<N>(
                #[inline(always)]
                |k| next().cast::<Aligned<Complex>>().write(Aligned(values[k])),
            );
            asm!("", options(nostack));
        } else {
            super::unroll::<N>(
                #[inline(always)]
                |k| next().write(values[k]),
            );
        }
    }
}

/// `word`, as a new value each time. The compiler would else keep all its multiples through a loop, on the stack.
#[inline(always)]
pub fn afresh(mut word: usize) -> usize {
    // SAFETY: does nothing.
    unsafe { asm!("mov.b64 {0}, {0};", inout(reg64) word, options(nomem, nostack)) };
    word
}

/// Asks for the memory at `address` in the second-level cache.
///
/// # Safety
/// The address is live.
#[inline(always)]
pub unsafe fn prefetch<T>(address: *const T) {
    // SAFETY: the caller's duty; nothing is loaded into a register.
    unsafe { asm!("prefetch.L2 [{}];", in(reg64) address, options(nostack, readonly)) }
}

/// As [`unroll`](super::unroll), for code that only GPU threads run.
#[inline(always)]
pub fn unroll_on_device<const N: usize>(step: impl FnMut(usize)) {
    super::unroll::<N>(step);
}
