//! The symbols that consumers' kernels call: the dispatcher, and the `math` functions.

#![allow(unsafe_code)]

/// Exports each function as `mathblocks_NAME`, and lists them for the header.
macro_rules! export_math {
    ($($type:ident $c_type:literal: $($name:ident($($operand:ident),+))+;)+) => {
        /// Each exported function's name in `math`, its C type, and its operands.
        pub const MATH_FUNCTIONS: &[(&str, &str, &[&str])] =
            &[$($((stringify!($name), $c_type, &[$(stringify!($operand)),+]),)+)+];

        $($(
            #[cfg(mathblocks_entries)]
            #[unsafe(export_name = concat!("mathblocks_", stringify!($name)))]
            extern "C" fn $name($($operand: $type),+) -> $type {
                crate::math::$name($($operand),+)
            }
        )+)+
    };
}

export_math! {
    f64 "double":
        exp(x) exp2(x) expm1(x) pow(x, y) log(x) log2(x) log10(x) log1p(x)
        sqrt(x) cbrt(x) hypot(x, y) erf(x) erfc(x)
        sin(x) cos(x) tan(x) asin(x) acos(x) atan(x) atan2(y, x)
        sinh(x) cosh(x) tanh(x) asinh(x) acosh(x) atanh(x)
        floor(x) ceil(x) trunc(x) round_ties_even(x) minimum(x, y) maximum(x, y) remainder(x, y);
    f32 "float":
        expf(x) exp2f(x) powf(x, y) logf(x) log2f(x) sqrtf(x);
}

#[cfg(mathblocks_entries)]
pub use dispatcher::run_in_block;

/// All 128 threads of a block call each of these with the same arguments. The slots are as
/// [`Launch`](crate::entry::Launch) describes, and the output's scratch is as planned.
#[cfg(mathblocks_entries)]
mod dispatcher {
    use crate::Slot;
    use crate::arch::Thread;
    use crate::declare::Operation;
    use crate::entry::{Launch, on_device, report};
    use crate::outcome::Stop;

    #[inline(always)]
    pub unsafe fn run_in_block<O: Operation>(inputs: *const *const Slot, output: *mut Slot) {
        let input_count = O::OPERANDS.len();
        let workspace = core::ptr::null_mut();
        // SAFETY: the caller's duty.
        unsafe {
            on_device::<O>(
                Thread,
                Launch { inputs, input_count, output, scratch_words: usize::MAX, workspace },
            )
        }
    }

    /// Stands in for an operation that is unknown, or that the builder left out.
    #[unsafe(no_mangle)]
    #[inline(never)]
    unsafe extern "C" fn mathblocks_operation_absent(_: *const *const Slot, output: *mut Slot) {
        if Thread.index() == 0 {
            // SAFETY: one thread writes, between two barriers.
            unsafe { report(output, Err(Stop::BadCall)) }
        }
    }

    #[unsafe(no_mangle)]
    unsafe extern "C" fn mathblocks_operation_dispatch(
        family: i32,
        opcode: i32,
        inputs: *const *const Slot,
        input_count: i32,
        output: *mut Slot,
    ) {
        // The caller's threads may just have written the operands, and may read the result at once.
        Thread.block_barrier();
        // SAFETY: the caller's duty.
        unsafe {
            if !crate::ops::dispatch((family, opcode, input_count), inputs, output) {
                mathblocks_operation_absent(inputs, output);
            }
        }
        Thread.block_barrier();
    }
}
