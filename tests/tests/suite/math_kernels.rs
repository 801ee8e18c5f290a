//! The `math` module inside a user's own kernel.

#![cfg(feature = "cuda")]
#![allow(unsafe_code)]

use cust::prelude::*;
use mathblocks::math::slice;

const PIECES: usize = 1 << 16;

/// What the kernel's thread `piece` must compute.
fn checksum(function: fn(&[f32], &mut [f32]), piece: usize) -> u64 {
    let arguments: Vec<f32> = (0..1 << 16).map(|low| f32::from_bits((piece as u32) << 16 | low)).collect();
    let mut results = vec![0.0; arguments.len()];
    function(&arguments, &mut results);
    let weighted =
        |(result, low): (&f32, u64)| u64::from(result.to_bits()).wrapping_mul((2 * low + 1).pow(3));
    results.iter().zip(0..).map(weighted).fold(0, u64::wrapping_add)
}

#[test]
#[ignore = "needs a GPU"]
fn f32_functions_agree_with_the_cpu_on_all_arguments() {
    let _context = cust::quick_init().unwrap();
    let module = Module::from_ptx(include_str!(concat!(env!("OUT_DIR"), "/math.ptx")), &[]).unwrap();
    let stream = Stream::new(StreamFlags::NON_BLOCKING, None).unwrap();
    let on_device = DeviceBuffer::from_slice(&[0_u64; PIECES]).unwrap();
    let functions = [slice::expf, slice::exp2f, slice::logf, slice::log2f, slice::sqrtf];
    for (function, number) in functions.into_iter().zip(0_u32..) {
        // SAFETY: the kernel's two arguments, and a thread for each word.
        unsafe { launch!(module.checksums<<<PIECES as u32 / 128, 128, 0, stream>>>(number, on_device.as_device_ptr())) }.unwrap();
        stream.synchronize().unwrap();
        let checksums = &on_device.as_host_vec().unwrap();
        let threads = std::thread::available_parallelism().map_or(1, usize::from);
        std::thread::scope(|scope| {
            for first in 0..threads {
                scope.spawn(move || {
                    for piece in (first..PIECES).step_by(threads) {
                        assert_eq!(
                            checksums[piece],
                            checksum(function, piece),
                            "function {number}, bits {piece:04x}xxxx"
                        );
                    }
                });
            }
        });
    }
}
