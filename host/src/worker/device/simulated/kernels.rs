//! The kernels of the simulated device: the real ones' own code, linked by closures.

use mathblocks_ops::runtime::panel::{Mode, holes};
use mathblocks_ops::runtime::screening::{Choice, ColumnSummary, Descriptor, Gathering};
use mathblocks_ops::runtime::{LaunchWith, Thread, interpreter, panel, repeat, tape};

use super::grid::GridThread;
use super::interpret::Runnable;
use crate::plan::Work;
use crate::plan::kernel::End;
use crate::worker::device::launch::{KernelLaunch, Task};
use crate::worker::device::thread_code::ThreadCode;

/// A launch, with the generated part of its kernel.
pub struct Loaded {
    pub launch: KernelLaunch,
    generated: Option<Runnable>,
}

/// Lets the device's code hold a simulated thread in closures that it requires to be `Sync`.
#[derive(Clone, Copy)]
struct SyncThread<'a>(&'a GridThread<'a>);

// SAFETY: a simulated team never forks, so this stays on its host thread.
unsafe impl Sync for SyncThread<'_> {}

impl<'a> SyncThread<'a> {
    fn simulated(self) -> &'a GridThread<'a> {
        self.0
    }

    fn thread(self) -> Thread {
        // SAFETY: the simulator outlives the kernel, within which the thread is used.
        unsafe { Thread::new(self.0) }
    }
}

impl Loaded {
    pub fn new(launch: KernelLaunch) -> Self {
        Self { generated: ThreadCode::of(&launch.task.code()).map(Runnable::new), launch }
    }

    fn generated(&self) -> &Runnable {
        self.generated.as_ref().expect("this kernel has generated code")
    }

    /// One thread of the kernel.
    ///
    /// # Safety
    /// The launch's addresses hold what their types say, and all threads of the grid call this.
    pub unsafe fn run(&self, simulated: &GridThread) {
        let launch = &self.launch;
        let own = SyncThread(simulated);
        let thread = own.thread();
        // SAFETY: the caller's duty.
        unsafe {
            match launch.task {
                Task::Step(ref step) => self.step(&step.work, own, launch.step_parameter(step)),
                Task::Repeat(ref work, descriptor) => {
                    repeat::repeat(thread, launch.job_parameter(descriptor), |call| {
                        self.step(work, own, call)
                    });
                }
                Task::Interpret(_, descriptor) => {
                    interpreter::interpret(thread, launch.job_parameter(descriptor), |number, operands| {
                        self.generated().run(simulated, &[number.into()], operands.as_flattened(), None)
                    });
                }
                Task::RunTapes(_, descriptor) => {
                    tape::on_device(thread, launch.job_parameter(descriptor), |number, operands| {
                        self.generated().run(simulated, &[number.into()], operands.as_flattened(), None)
                    });
                }
                Task::Choose(descriptor) => Choice::on_device(thread, launch.job_parameter(descriptor)),
                Task::Gather(descriptor) => Gathering::on_device(thread, launch.job_parameter(descriptor)),
                Task::Summarise(descriptor) => {
                    ColumnSummary::on_device(thread, launch.job_parameter(descriptor))
                }
            }
        }
    }

    /// # Safety
    /// As for [`run`](Self::run).
    unsafe fn step(&self, work: &Work, own: SyncThread, launch: LaunchWith) {
        let inputs = launch.0.inputs as u64;
        // SAFETY: the caller's duty.
        unsafe {
            match work {
                Work::Operation(operation) => (operation.0.device)(own.thread(), launch.0),
                Work::Panel(lines) => {
                    let task = move |line| (lines.operation.0.device)(own.thread(), line);
                    match lines.pattern.mode() {
                        Mode::Plain => panel::on_device(own.thread(), launch, task),
                        Mode::Series | Mode::Present => holes::on_device::<false>(own.thread(), launch, task),
                        Mode::Groups => holes::on_device::<true>(own.thread(), launch, task),
                    }
                }
                Work::Chain(kernel) => match (kernel.end, self.generated()) {
                    (End::Reduction(operation), code) => {
                        let terms =
                            move |index| code.run(own.simulated(), &[inputs, index as u64], &[], None);
                        (operation.chain_end().expect("a reduction").device)(own.thread(), launch, &terms);
                    }
                    (_, code) => {
                        [] = code.run(own.simulated(), &[inputs, launch.0.output as u64], &[], Some(launch))
                    }
                },
                Work::Custom(_) | Work::Loop => unreachable!("the worker refuses it"),
            }
        }
    }
}
