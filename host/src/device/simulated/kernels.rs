//! The kernels of the simulated device: the real ones' own code, linked by closures.

use mathblocks_ops::Slot;
use mathblocks_ops::runtime::screening::{Census, Choice, Gathering, Order};
use mathblocks_ops::runtime::{Access, BLOCK_THREADS, Job, Launch, LaunchWith, Simulator, Thread};
use mathblocks_ops::runtime::{chain, interpreter, panel, repeat};

use crate::device::driver::Code;
use crate::plan::{Chain, End, Port, Work};

/// Lets the device's code hold a simulated thread in closures that it requires to be `Sync`.
#[derive(Clone, Copy)]
struct Own<'a>(&'a dyn Simulator);

// SAFETY: a simulated team never forks, so this stays on its host thread.
unsafe impl Sync for Own<'_> {}

impl Own<'_> {
    fn thread(self) -> Thread {
        // SAFETY: the simulator outlives the kernel, within which the thread is used.
        unsafe { Thread::new(self.0) }
    }

    /// The address of element `index` of a slot's payload, with the access noted.
    fn element<T>(self, access: Access, slot: &Slot, index: usize) -> *mut T {
        let address = slot.data_pointer as usize + index * size_of::<T>();
        self.0.touch(access, address, size_of::<T>());
        address as *mut T
    }
}

/// One thread of a kernel.
///
/// # Safety
/// The arguments suit the code, and all threads of the grid call this.
pub unsafe fn run(code: &Code, simulator: &dyn Simulator, arguments: [u64; 6]) {
    fn job<T>([order, workspace, ..]: [u64; 6]) -> Job<T> {
        Job { order: order as _, workspace: workspace as _ }
    }
    let (own, thread) = (Own(simulator), Own(simulator).thread());
    // SAFETY: the caller's duty.
    unsafe {
        match code {
            Code::Step(work) => {
                let [inputs, input_count, output, scratch_words, workspace, extra] = arguments;
                let (input_count, scratch_words) = (input_count as usize, scratch_words as usize);
                let launch = Launch {
                    inputs: inputs as _,
                    input_count,
                    output: output as _,
                    scratch_words,
                    workspace: workspace as _,
                };
                step(work, own, LaunchWith(launch, extra));
            }
            Code::Repeat(work) => repeat::repeat(thread, job(arguments), |launch| step(work, own, launch)),
            Code::Interpreter(operations) => {
                interpreter::interpret(thread, job(arguments), |number, operands| {
                    let operation = operations.iter().find(|operation| operation.number() == number);
                    let function = operation
                        .and_then(|operation| operation.element_function())
                        .expect("a linked function");
                    std::array::from_fn(|k| (function.one)(operands.map(|operand| operand[k])))
                })
            }
            Code::Choice => Choice::on_device(thread, job(arguments)),
            Code::Gathering => Gathering::on_device(thread, job(arguments)),
            Code::Census => Census::on_device(thread, job(arguments)),
        }
    }
}

/// # Safety
/// As for [`run`].
unsafe fn step(work: &Work, own: Own, launch: LaunchWith) {
    // SAFETY: the caller's duty.
    unsafe {
        match work {
            Work::Operation(operation) => (operation.0.device)(own.thread(), launch.0),
            Work::Panel(lines) => panel::on_device(own.thread(), launch, move |line| {
                (lines.operation.0.device)(own.thread(), line)
            }),
            Work::Chain(chain) => generated(chain, own, launch),
            Work::Custom(_) => unreachable!("the worker refuses it"),
        }
    }
}

/// The registers after a chain has run on one element.
///
/// # Safety
/// `inputs` addresses the chain's slots, whose arrays have that element.
unsafe fn registers(chain: &Chain, own: Own, inputs: usize, index: usize) -> Vec<f64> {
    let mut registers = vec![0.0; chain.registers];
    for (k, port) in chain.inputs.iter().enumerate() {
        // SAFETY: the caller's duty.
        registers[k] = unsafe {
            let slot = &**(inputs as *const *const Slot).add(k);
            match port {
                Port::Scalar => slot.scalar_value,
                Port::Boolean => (slot.boolean_value != 0).into(),
                Port::Flags => (*own.element::<i32>(Access::Read, slot, index) != 0).into(),
                Port::Numbers => *own.element(Access::Read, slot, index),
                Port::Index => (slot.data_pointer + index as u64) as f64,
            }
        };
    }
    for link in &chain.links {
        registers[link.target] = (link.function().one)(link.operands.map(|register| registers[register]));
    }
    registers
}

/// The loads, calls and stores that the CUDA worker generates for a chain.
///
/// # Safety
/// As for [`run`].
unsafe fn generated(chain: &Chain, own: Own, with_arrays @ LaunchWith(launch, arrays): LaunchWith) {
    let ((thread, block, blocks), inputs, mut all_finite) = (own.0.position(), launch.inputs as usize, true);
    // SAFETY: the caller's duty; the count has been checked against every array.
    unsafe {
        let count = match chain.end {
            End::Samples => (*launch.output).count as usize,
            End::Array(_) => chain::begin(launch, arrays),
            End::Reduction(operation) => {
                let terms = move |index| {
                    let registers = registers(chain, own, inputs, index);
                    [chain.outputs[0], chain.outputs[chain.outputs.len() - 1]]
                        .map(|register| registers[register])
                };
                return (operation.chain_end().expect("a reduction").device)(
                    own.thread(),
                    with_arrays,
                    &terms,
                );
            }
        };
        for index in (block * BLOCK_THREADS + thread..count).step_by(blocks * BLOCK_THREADS) {
            let registers = registers(chain, own, inputs, index);
            for (k, &register) in chain.outputs.iter().enumerate() {
                let (slot, word) = (&*launch.output.add(k), registers[register]);
                all_finite &= word.is_finite();
                match chain.output_port() {
                    Port::Flags => *own.element::<i32>(Access::Write, slot, index) = (word != 0.0).into(),
                    _ => *own.element(Access::Write, slot, index) = word,
                }
            }
        }
        if chain.end != End::Samples {
            chain::end(own.thread(), launch, arrays, all_finite);
        }
    }
}
