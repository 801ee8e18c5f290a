//! What the workers promise about copies, launches, memory and threads.

use mathblocks::{
    Counters, CpuOptions, DeviceWorker, ErrorKind, Kind, NamedBuilder, Program, Reason, Resident, Type, Value,
};
use mathblocks_tests::{TestWorker, Worker, scalar, vector};

/// Declares each test twice: on the simulated device, and on a GPU.
macro_rules! on_both_devices {
    ($($test:ident),+ $(,)?) => {
        mod simulated {
            $(#[test]
            fn $test() {
                super::$test(&mathblocks::DeviceWorker::simulated());
            })+
        }

        mod gpu {
            $(#[test]
            #[ignore = "needs a GPU"]
            fn $test() {
                super::$test(&mathblocks::DeviceWorker::cuda(0).unwrap());
            })+
        }
    };
}

pub(crate) use on_both_devices;

on_both_devices!(
    an_execution_is_one_launch_one_wait_and_one_download_of_outputs,
    queued_executions_share_one_wait,
    independent_branches_stay_independent,
    a_computed_size_makes_the_worker_plan_again,
    a_refusal_leaves_the_worker_usable,
    threads_share_a_resident_program,
    invalid_values_flow_downstream,
    dead_buffers_are_reused,
);

fn ramp(length: usize) -> Value {
    vector((1..=length).map(|k| k as f64))
}

/// The sum and the mean of `c x`, sorted.
fn totals() -> Program {
    NamedBuilder::new()
        .input("x", Type::vector())
        .input("c", Type::scalar())
        .apply("scaled", "vector.scale@1", &["x", "c"])
        .apply("sorted", "vector.sort@1", &["scaled"])
        .apply("sum", "vector.sum@1", &["sorted"])
        .apply("mean", "vector.mean@1", &["scaled"])
        .output("sum", "sum")
        .output("mean", "mean")
        .build()
        .unwrap()
}

/// The mean of the distinct prefix sums of `root^2` copies of `x`: sizes that only a run can tell.
fn repeated() -> Program {
    NamedBuilder::new()
        .input("x", Type::scalar())
        .input("root", Type::scalar())
        .apply("count", "scalar.multiply@1", &["root", "root"])
        .apply("copies", "vector.repeat@1", &["x", "count"])
        .apply("sums", "vector.cumulative-sum@1", &["copies"])
        .apply("distinct", "vector.unique@1", &["sums"])
        .apply("mean", "vector.mean@1", &["distinct"])
        .output("mean", "mean")
        .build()
        .unwrap()
}

/// Uploads, launches, synchronisations and downloads since `before`.
fn since(before: Counters, resident: &Resident) -> [u64; 4] {
    let counts = |c: Counters| [c.uploads, c.launches, c.synchronizations, c.downloads];
    std::array::from_fn(|k| counts(resident.counters())[k] - counts(before)[k])
}

fn an_execution_is_one_launch_one_wait_and_one_download_of_outputs(worker: &DeviceWorker) {
    let resident = worker.compile(&totals(), &[("x", ramp(3000)), ("c", scalar(1.0))]).unwrap();
    let compiled = resident.counters();
    assert_eq!(resident.execute().unwrap()["sum"], scalar(4_501_500.0));
    assert_eq!(since(compiled, &resident), [0, 1, 1, 1]);
    assert!(resident.counters().downloaded_bytes <= 128);
    resident.update(&[("c", scalar(2.0)), ("x", ramp(100))]).unwrap();
    assert_eq!(since(compiled, &resident), [1, 1, 1, 1]);
    assert_eq!(resident.run(&[("c", scalar(4.0))]).unwrap()["mean"], scalar(202.0));
    assert_eq!((since(compiled, &resident), resident.counters().plans), ([2, 2, 2, 2], 1));
}

fn queued_executions_share_one_wait(worker: &DeviceWorker) {
    let resident = worker.compile(&totals(), &[("x", ramp(4)), ("c", scalar(0.0))]).unwrap();
    let compiled = resident.counters();
    let sums = |updates: &[&[(&str, Value)]]| {
        Vec::from_iter(
            resident.run_queued(updates).unwrap().iter().map(|outputs| outputs["sum"].as_scalar().unwrap()),
        )
    };
    assert_eq!(sums(&[&[("c", scalar(1.0))], &[("c", scalar(2.0))], &[("x", ramp(2))]]), [10.0, 20.0, 6.0]);
    assert_eq!(since(compiled, &resident), [3, 3, 1, 3]);
    (0..5).for_each(|_| resident.launch().unwrap());
    assert_eq!(resident.outputs().unwrap()["sum"], scalar(6.0));
    assert_eq!(since(compiled, &resident), [3, 8, 2, 4]);
    // The second set needs a larger arena.
    assert_eq!(
        sums(&[&[("c", scalar(1.0))], &[("x", ramp(100))], &[("c", scalar(2.0))]]),
        [3.0, 5050.0, 10100.0]
    );
}

fn independent_branches_stay_independent(worker: &DeviceWorker) {
    let counters = worker.compile(&totals(), &[("x", ramp(5000)), ("c", scalar(1.0))]).unwrap().counters();
    assert_eq!((counters.kernels, counters.graph_depth, counters.widest_grid), (4, 3, 3));
}

fn a_computed_size_makes_the_worker_plan_again(worker: &DeviceWorker) {
    let resident = worker.compile(&repeated(), &[("x", scalar(2.0)), ("root", scalar(3.0))]).unwrap();
    assert_eq!(resident.execute().unwrap()["mean"], scalar(10.0));
    let settled = resident.counters().plans;
    assert_eq!(resident.run(&[("root", scalar(2.0))]).unwrap()["mean"], scalar(5.0));
    assert_eq!(resident.counters().plans, settled);
    assert_eq!(resident.run(&[("root", scalar(60.0))]).unwrap()["mean"], scalar(3601.0));
    assert!(resident.counters().plans > settled);
    assert_eq!(
        resident.run(&[("root", scalar(1.5))]).unwrap()["mean"].invalid_reason(),
        Some(Reason::NotWhole)
    );
}

fn a_refusal_leaves_the_worker_usable(worker: &DeviceWorker) {
    // At two billion elements, its outputs would take more memory than any device has.
    let mut builder = NamedBuilder::new();
    builder.input("n", Type::scalar()).constant("one", scalar(1.0)).apply(
        "x",
        "vector.repeat@1",
        &["one", "n"],
    );
    for k in 0..20 {
        let name = k.to_string();
        builder
            .constant(&format!("c{k}"), scalar(k.into()))
            .apply(&name, "vector.scale@1", &["x", &format!("c{k}")])
            .output(&name, &name);
    }
    let program = builder.build().unwrap();
    let resident = worker.compile(&program, &[("n", scalar(2.0))]).unwrap();
    assert!(matches!(resident.run(&[("n", scalar(2e9))]).unwrap_err().kind(), ErrorKind::OutOfMemory { .. }));
    assert_eq!(resident.run(&[("n", scalar(3.0))]).unwrap()["7"], vector([7.0; 3]));

    let limited = worker.clone().with_memory_limit(1 << 16);
    let resident = limited.compile(&totals(), &[("x", ramp(4)), ("c", scalar(1.0))]).unwrap();
    assert!(matches!(
        resident.update(&[("x", ramp(10_000))]).unwrap_err().kind(),
        ErrorKind::OutOfMemory { .. }
    ));
    assert_eq!(resident.execute().unwrap()["sum"], scalar(10.0));
}

fn threads_share_a_resident_program(worker: &DeviceWorker) {
    let resident = &worker.compile(&totals(), &[("x", ramp(100)), ("c", scalar(0.0))]).unwrap();
    std::thread::scope(|scope| {
        for c in (0..16).map(f64::from) {
            scope.spawn(move || {
                (0..if worker.info().multiprocessors > 3 { 200 } else { 3 }).for_each(|_| {
                    assert_eq!(resident.run(&[("c", scalar(c))]).unwrap()["sum"], scalar(5050.0 * c))
                });
                let own = worker.run(&totals(), &[("x", ramp(3000)), ("c", scalar(c))]).unwrap();
                assert_eq!(own["sum"], scalar(4_501_500.0 * c));
            });
        }
    });
}

fn invalid_values_flow_downstream(worker: &DeviceWorker) {
    let open_lengths = NamedBuilder::new()
        .input("x", Type::vector())
        .input("y", Type::vector())
        .apply("dot", "vector.dot@1", &["x", "y"])
        .apply("root", "scalar.square-root@1", &["dot"])
        .output("root", "root")
        .output("x", "x")
        .build()
        .unwrap();
    for worker in [Worker::reference(), Worker::Device(worker.clone())] {
        let run = |y| worker.run(&open_lengths, &[("x", ramp(2)), ("y", y)]).unwrap();
        assert_eq!(run(ramp(3))["root"].invalid_reason(), Some(Reason::SizeMismatch));
        assert_eq!(run(Value::invalid(Kind::Vector))["root"].invalid_reason(), Some(Reason::Given));
        assert_eq!(run(ramp(3))["x"], ramp(2));
    }
}

/// 40 sorts in a row, each of which needs a result and as much scratch.
fn many_sorts() -> Program {
    let mut builder = Program::builder();
    let x = builder.input("x", Type::vector()).unwrap();
    let sorted = (0..40).fold(x, |x, _| builder.apply("vector.sort@1", &[x]).unwrap());
    builder.output("sorted", sorted).unwrap().build().unwrap()
}

fn dead_buffers_are_reused(worker: &DeviceWorker) {
    let resident = worker.compile(&many_sorts(), &[("x", ramp(3000))]).unwrap();
    assert!(resident.counters().arena_bytes < 8 * 24_000);
    assert_eq!(resident.execute().unwrap()["sorted"], ramp(3000));
}

#[test]
fn the_cpu_frees_dead_buffers_and_refuses_beyond_its_limit() {
    let worker = CpuOptions::default().threads(2).memory_limit(4 * 80_000).build().unwrap();
    let refused = worker.run(&many_sorts(), &[("x", ramp(30_000))]).unwrap_err();
    assert!(matches!(refused.kind(), ErrorKind::OutOfMemory { .. }) && refused.place().is_some());
    assert_eq!(worker.run(&many_sorts(), &[("x", ramp(10_000))]).unwrap()["sorted"], ramp(10_000));
}

#[test]
fn threads_share_a_cpu_worker() {
    let worker = &CpuOptions::default().threads(3).build().unwrap();
    let program = &totals();
    std::thread::scope(|scope| {
        for c in (0..8).map(f64::from) {
            scope.spawn(move || {
                let outputs = worker.run(program, &[("x", ramp(100_000)), ("c", scalar(c))]).unwrap();
                assert_eq!(
                    (&outputs["sum"], &outputs["mean"]),
                    (&scalar(5_000_050_000.0 * c), &scalar(50_000.5 * c))
                );
            });
        }
    });
}

#[test]
fn a_size_that_slots_cannot_hold_is_an_error_before_any_launch() {
    let column = Value::matrix(50_000, 1, vec![1.0; 50_000]);
    let row = Value::matrix(1, 50_000, vec![1.0; 50_000]);
    let operands = [column.unwrap(), row.unwrap()];
    for worker in [Worker::reference(), Worker::simulated()] {
        let error = worker.apply("matrix.multiply@1", &operands).unwrap_err();
        assert!(
            matches!(error.kind(), ErrorKind::TooLarge(_)) && error.to_string().contains("2500000000"),
            "{error}"
        );
    }
}

#[test]
fn bad_cpu_options_are_refused() {
    assert!(CpuOptions::default().threads(0).build().unwrap_err().to_string().contains("from 1 to"));
    assert!(
        CpuOptions::default()
            .instruction_set("mmx")
            .build()
            .unwrap_err()
            .to_string()
            .contains("baseline, avx2")
    );
}

#[test]
#[ignore = "needs a GPU"]
fn gpus_are_listed_and_a_missing_one_is_refused() {
    let devices = DeviceWorker::cuda_devices().unwrap();
    assert!(devices[0].multiprocessors > 0 && devices[0].memory > 1 << 30 && !devices[0].name.is_empty());
    assert!(DeviceWorker::cuda(devices.len()).unwrap_err().to_string().contains("there is no CUDA device"));
}

#[test]
#[cfg(target_arch = "x86_64")]
#[allow(unsafe_code)]
fn another_floating_point_mode_is_refused() {
    const DEFAULT: u32 = 0x1f80;
    // SAFETY: only this thread's mode changes, and it does no arithmetic but the worker's own check.
    let set = |mode: u32| unsafe { std::arch::asm!("ldmxcsr [{}]", in(reg) &raw const mode) };
    let worker = Worker::reference();
    let program = totals();
    let inputs = [("x", ramp(3)), ("c", scalar(1.0))];
    // Flush to zero, subnormals as zero, and rounding down, up and towards zero.
    for change in [0x8000, 0x40, 0x2000, 0x4000, 0x6000] {
        set(DEFAULT | change);
        let outcome = worker.run(&program, &inputs);
        set(DEFAULT);
        assert!(outcome.unwrap_err().to_string().contains("-ffast-math"), "{change:#x}");
    }
    assert!(worker.run(&program, &inputs).is_ok());
}
