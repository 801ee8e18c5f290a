//! Kernels that are built by hand, on the CPU and on a device.

use mathblocks_ops::Slot;

use super::DeviceWorker;
use super::arena::Descriptors;
use super::launch::{KernelLaunch, StepTask, Task};
use crate::batch::Feed;
use crate::plan::Work;
use crate::plan::kernel::{Assignment, End, Kernel, KernelBuilder, Port, Register};
use crate::worker::cpu::tile::Sink;
use crate::{CpuWorker, Operation};

const SAMPLES: usize = 1500;

fn call(builder: &mut KernelBuilder, name: &str, operands: &[Register]) -> Register {
    builder.call(Operation::find(&format!("scalar.{name}@1")).unwrap(), operands)
}

fn block(
    builder: &mut KernelBuilder,
    repeats: bool,
    test: impl FnOnce(&mut KernelBuilder) -> Register,
    body: impl FnOnce(&mut KernelBuilder) -> Vec<Assignment>,
) {
    builder.open_block();
    let condition = test(builder);
    let test = builder.test(condition);
    let updates = body(builder);
    builder.close_block(test, updates, repeats);
}

/// The steps in which Collatz's rule takes the index to 1. Its loop holds two gates. The other inputs are 0, 1, 2 and 3.
pub fn collatz_steps() -> Kernel {
    let mut builder = KernelBuilder::default();
    let index = builder.load(Port::Index);
    let [zero, one, two, three] = [(); 4].map(|()| builder.load(Port::Scalar));
    let number = builder.variable(index);
    let steps = builder.variable(zero);
    let body = |builder: &mut KernelBuilder| {
        let next = builder.variable(number);
        let rest = call(builder, "modulo", &[number, two]);
        let halve = |builder: &mut _| {
            vec![Assignment { target: next, source: call(builder, "divide", &[number, two]) }]
        };
        block(builder, false, |builder| call(builder, "equal", &[rest, zero]), halve);
        let raise = |builder: &mut KernelBuilder| {
            let tripled = call(builder, "multiply", &[number, three]);
            vec![Assignment { target: next, source: call(builder, "add", &[tripled, one]) }]
        };
        block(builder, false, |builder| call(builder, "equal", &[rest, one]), raise);
        let more = call(builder, "add", &[steps, one]);
        vec![Assignment { target: number, source: next }, Assignment { target: steps, source: more }]
    };
    block(&mut builder, true, |builder| call(builder, "greater-than", &[number, one]), body);
    builder.finish(&[steps], End::Samples)
}

/// Euclid's algorithm on the index and the other input, in which one variable takes the old value of the other.
fn greatest_common_divisor() -> Kernel {
    let mut builder = KernelBuilder::default();
    let [index, other, zero] = [Port::Index, Port::Scalar, Port::Scalar].map(|port| builder.load(port));
    let [larger, smaller] = [index, other].map(|start| builder.variable(start));
    let body = |builder: &mut KernelBuilder| {
        let rest = call(builder, "modulo", &[larger, smaller]);
        vec![Assignment { target: smaller, source: rest }, Assignment { target: larger, source: smaller }]
    };
    block(&mut builder, true, |builder| call(builder, "greater-than", &[smaller, zero]), body);
    builder.finish(&[larger], End::Samples)
}

fn on_cpu(kernel: &Kernel, scalars: &[f64]) -> Vec<f64> {
    let feeds = Vec::from_iter([Feed::Index(0)].into_iter().chain(scalars.iter().copied().map(Feed::Shared)));
    let mut results = vec![0.0; SAMPLES];
    CpuWorker::new().unwrap().run_kernel(kernel, &feeds, vec![Sink::Numbers(&mut results)], 0..SAMPLES);
    results
}

fn on_device(worker: &DeviceWorker, kernel: &Kernel, scalars: &[f64]) -> Vec<f64> {
    let payload = 0..8 * SAMPLES;
    let mut queue = worker.allocate(payload.end + 1024, payload.clone()).unwrap();
    let mut descriptors = Descriptors::at(queue.base() + payload.end as u64);
    let slots = [0.0]
        .iter()
        .chain(scalars)
        .map(|&scalar_value| descriptors.add([Slot { scalar_value, ..Slot::default() }]));
    let slots = Vec::from_iter(slots);
    let operands = descriptors.add_table(slots.into_iter());
    let output =
        descriptors.add([Slot { data_pointer: queue.base(), count: SAMPLES as i32, ..Slot::default() }]);
    let place = payload.end..payload.end + descriptors.bytes.len();
    queue.upload(place, &mut |bytes| bytes.copy_from_slice(&descriptors.bytes)).unwrap();
    let step = StepTask { work: Work::Chain(kernel.clone().into()), operands, output, scratch_words: 0 };
    queue.list(vec![KernelLaunch::new(Task::Step(step), 3, None)]).unwrap();
    queue.launch().unwrap();
    queue.download(payload).unwrap();
    let mut results = Vec::new();
    queue.synchronize(&mut |bytes| results = bytemuck::pod_collect_to_vec(bytes)).unwrap();
    results
}

fn check_loops(run: impl Fn(&Kernel, &[f64]) -> Vec<f64>) {
    let steps = |start: usize| {
        let next = |&number: &usize| Some(if number % 2 == 0 { number / 2 } else { 3 * number + 1 });
        std::iter::successors(Some(start), next).take_while(|&number| number > 1).count() as f64
    };
    assert_eq!(run(&collatz_steps(), &[0.0, 1.0, 2.0, 3.0]), Vec::from_iter((0..SAMPLES).map(steps)));
    let divisor =
        |index: usize| (1..=360).rfind(|k| 360 % k == 0 && index.is_multiple_of(*k)).unwrap() as f64;
    assert_eq!(run(&greatest_common_divisor(), &[360.0, 0.0]), Vec::from_iter((0..SAMPLES).map(divisor)));
    // An invalid condition is not true, so no element enters the loop.
    assert_eq!(
        run(&greatest_common_divisor(), &[360.0, f64::NAN]),
        Vec::from_iter((0..SAMPLES).map(|k| k as f64))
    );
}

#[test]
fn loops_and_gates_run_on_the_cpu_and_the_simulated_device() {
    check_loops(on_cpu);
    check_loops(|kernel, scalars| on_device(&DeviceWorker::simulated(), kernel, scalars));
}

#[test]
#[cfg(feature = "cuda")]
#[ignore = "needs a GPU"]
fn loops_and_gates_run_on_a_gpu() {
    let worker = DeviceWorker::cuda(0).unwrap();
    check_loops(|kernel, scalars| on_device(&worker, kernel, scalars));
}
