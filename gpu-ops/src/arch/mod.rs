//! The only code that knows its target: a few exact instructions, and the threads of a GPU.

#![allow(unsafe_code)]

#[cfg(not(target_arch = "nvptx64"))]
mod compress;
pub mod draws;
#[cfg(not(target_arch = "nvptx64"))]
pub mod isa;
#[cfg(mathblocks_entries)]
pub mod linked;
#[cfg(target_arch = "nvptx64")]
mod nvptx;
#[cfg(not(target_arch = "nvptx64"))]
pub mod simulated;

#[cfg(target_arch = "nvptx64")]
use core::f64::math as float;
#[cfg(not(target_arch = "nvptx64"))]
use core::primitive::f64 as float;
#[cfg(target_arch = "nvptx64")]
pub use nvptx::{
    Thread, Watch, afresh, atomic, prefetch, read_group, read_pairs, unroll_on_device, write_group,
    write_pairs,
};
#[cfg(not(target_arch = "nvptx64"))]
pub use simulated::{
    Thread, Watch, afresh, atomic, prefetch, read_group, read_pairs, unroll_on_device, unrolled_on_device,
    write_group, write_pairs,
};
#[cfg(target_arch = "nvptx64")]
pub use unrolled as unrolled_on_device;

/// `a * b + c`, rounded once.
#[inline(always)]
pub fn fma(a: f64, b: f64, c: f64) -> f64 {
    float::mul_add(a, b, c)
}

/// `a * b + c` modulo 2^64. For a GPU, LLVM would multiply in 64 bits, which takes three instructions.
#[inline(always)]
pub fn multiply_add(a: i32, b: i32, mut c: i64) -> i64 {
    #[cfg(target_arch = "nvptx64")]
    // SAFETY: only touches registers.
    unsafe {
        core::arch::asm!("mad.wide.s32 {0}, {1}, {2}, {0};",
            inout(reg64) c, in(reg32) a, in(reg32) b, options(pure, nomem, nostack));
    }
    #[cfg(not(target_arch = "nvptx64"))]
    {
        c = c.wrapping_add(i64::from(a) * i64::from(b));
    }
    c
}

/// The IEEE square root.
#[inline(always)]
pub fn sqrt(x: f64) -> f64 {
    float::sqrt(x)
}

/// Rounds down to an integer.
#[inline(always)]
pub fn floor(x: f64) -> f64 {
    float::floor(x)
}

/// Rounds up to an integer.
#[inline(always)]
pub fn ceil(x: f64) -> f64 {
    float::ceil(x)
}

/// Rounds towards zero to an integer.
#[inline(always)]
pub fn trunc(x: f64) -> f64 {
    float::trunc(x)
}

/// Rounds to the nearest integer, a tie to the even one.
#[inline(always)]
pub fn round_ties_even(x: f64) -> f64 {
    float::round_ties_even(x)
}

/// Calls `step(0)` to `step(N - 1)` with no loop, so that arrays indexed by the argument stay in
/// registers. Mark the closure `#[inline(always)]`.
#[inline(always)]
pub fn unroll<const N: usize>(mut step: impl FnMut(usize)) {
    const { assert!(N <= 16) };
    macro_rules! steps {
        ($($k:literal)*) => {$(if const { $k < N } { step($k) })*};
    }
    steps!(0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15);
}

/// `[make(0), ..., make(N - 1)]`, with no loop. Mark the closure `#[inline(always)]`.
#[inline(always)]
pub fn unrolled<T: Copy, const N: usize>(mut make: impl FnMut(usize) -> T) -> [T; N] {
    let mut items = [make(0); N];
    unroll::<N>(
        #[inline(always)]
        |k| {
            if k > 0 {
                items[k] = make(k);
            }
        },
    );
    items
}
