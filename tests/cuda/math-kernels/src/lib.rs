//! Checksums of the one-argument `f32` functions over all their arguments.

#![no_std]
#![feature(abi_ptx, stdarch_nvptx)]

use core::arch::nvptx::{_block_dim_x, _block_idx_x, _thread_idx_x};

use mathblocks_ops::math;

/// Thread t sums the results for the 2^16 arguments whose bits start with t, each times its own
/// odd number, so that any one wrong result shows.
///
/// # Safety
/// There are 2^16 threads, and `checksums` has a word for each.
#[unsafe(no_mangle)]
pub unsafe extern "ptx-kernel" fn checksums(function: u32, checksums: *mut u64) {
    // SAFETY: reads special registers.
    let thread = unsafe { (_block_idx_x() * _block_dim_x() + _thread_idx_x()) as u32 };
    let mut sum = 0_u64;
    for low in 0..1 << 16 {
        let x = f32::from_bits(thread << 16 | low);
        let result = match function {
            0 => math::expf(x),
            1 => math::exp2f(x),
            2 => math::logf(x),
            3 => math::log2f(x),
            _ => math::sqrtf(x),
        };
        sum = sum
            .wrapping_add(u64::from(result.to_bits()).wrapping_mul(u64::from(2 * low + 1).wrapping_pow(3)));
    }
    // SAFETY: the caller's duty.
    unsafe { checksums.add(thread as usize).write(sum) };
}
