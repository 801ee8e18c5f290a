#![no_std]
#![cfg_attr(target_arch = "nvptx64", feature(abi_ptx, stdarch_nvptx))]

/// `max(a x + y, 0)`. The product is rounded before the sum on every target.
pub fn clamped(a: f32, x: f32, y: f32) -> f32 {
    mathblocks_ops::math::maximum((a * x + y).into(), 0.0) as f32
}

/// # Safety
/// `x` and `y` hold `count` elements, and there is a thread for each.
#[cfg(target_arch = "nvptx64")]
#[unsafe(no_mangle)]
pub unsafe extern "ptx-kernel" fn clamp_all(a: f32, x: *const f32, y: *mut f32, count: usize) {
    use core::arch::nvptx::{_block_dim_x, _block_idx_x, _thread_idx_x};
    // SAFETY: the caller's duty, and each thread has its own element.
    unsafe {
        let i = _block_idx_x() as usize * _block_dim_x() as usize + _thread_idx_x() as usize;
        if i < count {
            *y.add(i) = clamped(a, *x.add(i), *y.add(i));
        }
    }
}
