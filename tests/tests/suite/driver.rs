//! The CUDA worker as a long-lived guest in a process. Run these one at a time.

#![cfg(all(feature = "cuda", target_os = "linux"))]
#![allow(unsafe_code)]

use cust::prelude::*;
use cust::sys::{self, CUresult::CUDA_SUCCESS};
use mathblocks::{BatchInput, DeviceWorker, Population, Program};
use mathblocks_tests::{scalar, vector};

/// The resident bytes of this process, and the free bytes of the device.
fn memory() -> (usize, usize) {
    let statm = std::fs::read_to_string("/proc/self/statm").unwrap();
    (
        4096 * statm.split(' ').nth(1).unwrap().parse::<usize>().unwrap(),
        cust::memory::mem_get_info().unwrap().0,
    )
}

fn scaled_total() -> Program {
    Program::from_text("input x: vector\ninput c: scalar\noutput y = sum(vector.sort(x * c))").unwrap()
}

#[test]
#[ignore = "needs a GPU"]
fn memory_does_not_grow_over_many_executions() {
    let _context = cust::quick_init().unwrap();
    let worker = DeviceWorker::cuda(0).unwrap();
    let program = scaled_total();
    let inputs = [("x", vector([1.0; 100])), ("c", scalar(1.0))];
    let resident = worker.compile(&program, &inputs).unwrap();
    let population = Population::new(std::slice::from_ref(&program)).unwrap();
    let columns = [("x", BatchInput::Shared(inputs[0].1.clone())), ("c", BatchInput::Scalars(&[1.0; 50]))];
    let execute = |count: u32| {
        for c in 0..count {
            assert_eq!(resident.run(&[("c", scalar(c.into()))]).unwrap()["y"], scalar(100.0 * f64::from(c)));
            if c % 50 == 0 {
                assert_eq!(
                    worker.run_population(&population, &inputs).unwrap(),
                    [worker.run(&program, &inputs)]
                );
                assert_eq!(worker.run_batch(&program, &columns).unwrap().scalars("y").unwrap(), [100.0; 50]);
            }
        }
        memory()
    };
    let before = execute(5000);
    let after = execute(100_000);
    println!("host and free device bytes: {before:?}, then {after:?}");
    // A leak of 16 bytes for each execution would show.
    assert!(after.0 < before.0 + (1 << 20) && after.1 >= before.1);
}

#[test]
#[ignore = "needs a GPU"]
fn another_library_may_capture_a_stream_meanwhile() {
    let _context = cust::quick_init().unwrap();
    let stream = Stream::new(StreamFlags::NON_BLOCKING, None).unwrap();
    let worker = DeviceWorker::cuda(0).unwrap();
    let mut graph = std::ptr::null_mut();
    // SAFETY: a live stream in the current context.
    let begun = unsafe {
        sys::cuStreamBeginCapture_v2(
            stream.as_inner(),
            sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_GLOBAL,
        )
    };
    let outputs = worker.run(&scaled_total(), &[("x", vector([1.0; 5000])), ("c", scalar(2.0))]);
    // SAFETY: ends that capture, and frees its graph.
    let ended =
        unsafe { [sys::cuStreamEndCapture(stream.as_inner(), &raw mut graph), sys::cuGraphDestroy(graph)] };
    assert_eq!((begun, ended), (CUDA_SUCCESS, [CUDA_SUCCESS; 2]));
    assert_eq!(outputs.unwrap()["y"], scalar(10_000.0));
}
