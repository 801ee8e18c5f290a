//! A GPU thread. `simulated.rs` offers the same interface on the host.

use core::arch::{asm, global_asm};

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

    #[inline(always)]
    pub fn tile_memory(self) -> *mut u8 {
        read_register!(*mut u8, reg64, "cvta.shared.u64 {}, mathblocks_tile;")
    }

    #[inline(always)]
    pub fn block_barrier(self) {
        // SAFETY: only waits. Unlike `bar.sync`, this form survives being copied into both arms of a branch.
        unsafe { asm!("barrier.sync 0;", options(nostack)) }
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

    /// Orders this block's earlier accesses before, and its later ones after, what others can see.
    #[inline(always)]
    pub fn fence(self) {
        // SAFETY: only orders memory accesses.
        unsafe { asm!("fence.acq_rel.gpu;", options(nostack)) }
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

/// Relaxed atomic accesses. Each needs an aligned, live address.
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

    #[inline(always)]
    pub unsafe fn load(address: *mut u64) -> u64 {
        let word;
        // SAFETY: the caller's duty.
        unsafe { asm!("ld.relaxed.gpu.u64 {}, [{}];", out(reg64) word, in(reg64) address, options(nostack)) };
        word
    }

    /// Stores a value of 4 or 8 bytes, which the hardware never tears.
    #[inline(always)]
    pub unsafe fn store<T: bytemuck::Pod>(address: *mut T, value: T) {
        // SAFETY: the caller's duty.
        unsafe { address.write(value) }
    }
}
