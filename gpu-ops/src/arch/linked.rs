//! Marks in the PTX that the CUDA worker replaces with generated code, because `ptxas` inlines no
//! call. Each lists its registers, the results first.

use core::arch::asm;

/// One element of each of a reduction's operands, from the chain whose slots `inputs` addresses.
///
/// # Safety
/// The chain's arrays have that element.
#[inline(always)]
pub unsafe fn terms(inputs: usize, index: usize) -> [f64; 2] {
    let (left, right);
    // SAFETY: the caller's duty; it reads only what nobody writes during the launch.
    unsafe {
        asm!("//link_terms {} {} {} {}", out(reg64) left, out(reg64) right, in(reg64) inputs, in(reg64) index, options(nomem, nostack));
    }
    [left, right]
}

/// The element function of that number, for four elements of each operand.
#[inline(always)]
pub fn elements(number: u32, [a, b, c, d]: [[f64; 4]; 4]) -> [f64; 4] {
    let mut results = [0.0; 4];
    // SAFETY: element functions touch no memory but their tables.
    unsafe {
        asm!("//link_elements {} {} {} {} {} {} {} {} {} {} {} {} {} {} {} {} {} {} {} {} {}",
            out(reg64) results[0], out(reg64) results[1], out(reg64) results[2], out(reg64) results[3], in(reg32) number,
            in(reg64) a[0], in(reg64) a[1], in(reg64) a[2], in(reg64) a[3],
            in(reg64) b[0], in(reg64) b[1], in(reg64) b[2], in(reg64) b[3],
            in(reg64) c[0], in(reg64) c[1], in(reg64) c[2], in(reg64) c[3],
            in(reg64) d[0], in(reg64) d[1], in(reg64) d[2], in(reg64) d[3], options(nomem, nostack));
    }
    results
}
