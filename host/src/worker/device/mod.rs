//! The worker for GPUs, real and simulated. Both run the same plans over the same arena.

mod allocator;
mod arena;
mod array;
mod batch;
#[cfg(feature = "cuda")]
mod cuda;
mod driver;
mod graph;
mod in_place;
#[cfg(test)]
mod kernel_tests;
mod launch;
mod memory;
mod needs;
mod population;
mod resident;
mod simulated;
mod tapes;
mod thread_code;

use std::sync::Arc;

pub use array::DeviceArray;
#[cfg(feature = "cuda")]
pub(crate) use cuda::OPERATIONS_PTX;
pub use driver::Counters;
pub use in_place::{Placed, ResidentInPlace};
pub(super) use memory::Memory;
pub use population::ResidentPopulation;
pub use resident::Resident;
pub(super) use tapes::TapeLaunches;

use crate::batch::{Backend, Repeatable};
use crate::plan::{Step, Work};
use crate::{BatchInput, BatchOptions, BatchOutput, CpuOptions, Error, Outputs, Program, Result, Value};
use driver::{Driver, Queue};

/// What a GPU says about itself.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct DeviceInfo {
    /// Its number, for [`DeviceWorker::cuda`].
    pub ordinal: usize,
    /// Its product name.
    pub name: String,
    /// The major and minor version. MathBlocks needs 7.5 or more.
    pub compute_capability: (u32, u32),
    /// How many multiprocessors it has.
    pub multiprocessors: usize,
    /// Its memory, in bytes.
    pub memory: u64,
}

/// Runs programs on a GPU, or on a simulation of one. A clone shares the device and its loaded kernels.
///
/// ```
/// use mathblocks::{DeviceWorker, Program, Type, Value};
///
/// let mut builder = Program::builder();
/// let x = builder.input("x", Type::vector())?;
/// let total = builder.apply("vector.sum@1", &[x])?;
/// let program = builder.output("total", total)?.build()?;
///
/// let worker = DeviceWorker::simulated(); // or DeviceWorker::cuda(0)?
/// let resident = worker.compile(&program, &[("x", Value::vector(vec![1.0, 2.0])?)])?;
/// assert_eq!(resident.execute()?["total"].as_scalar(), Some(3.0));
/// let outputs = resident.run(&[("x", Value::vector(vec![3.0, 4.0])?)])?;
/// assert_eq!(outputs["total"].as_scalar(), Some(7.0));
/// # Ok::<(), mathblocks::Error>(())
/// ```
#[derive(Clone)]
pub struct DeviceWorker {
    driver: Arc<dyn Driver>,
    memory_limit: usize,
}

#[cfg(not(feature = "cuda"))]
fn without_cuda() -> Error {
    crate::ErrorKind::Unsupported("this build has no CUDA worker: build it with `--features cuda`".into())
        .into()
}

/// An error for the first of these steps that is the user's own.
fn refuse_custom(program: &Program, steps: &[Step]) -> Result<()> {
    steps.iter().find(|step| matches!(step.work, Work::Custom(_))).map_or(Ok(()), |step| {
        let message = format!("`{}` is an operation of your own, which runs only on the CPU", step.work.id());
        Err(Error::from(crate::ErrorKind::Unsupported(message)).at(program.describe(step.node)))
    })
}

impl DeviceWorker {
    /// The machine's NVIDIA GPUs.
    ///
    /// # Errors
    /// If the build lacks the `cuda` feature, or the driver is missing or fails.
    pub fn cuda_devices() -> Result<Vec<DeviceInfo>> {
        #[cfg(feature = "cuda")]
        return cuda::check_built().and_then(|()| cuda::devices());
        #[cfg(not(feature = "cuda"))]
        Err(without_cuda())
    }

    /// A worker on the GPU with this ordinal.
    ///
    /// # Errors
    /// If the build lacks the `cuda` feature, there is no such GPU, or its compute capability is below 7.5.
    pub fn cuda(ordinal: usize) -> Result<Self> {
        let devices = Self::cuda_devices()?;
        let info = driver::choose(devices, ordinal)?;
        #[cfg(feature = "cuda")]
        return Ok(Self { driver: Arc::new(cuda::Cuda::open(info)?), memory_limit: usize::MAX });
        #[cfg(not(feature = "cuda"))]
        Err(without_cuda().at(info.name))
    }

    /// A worker that runs the device's code on the host, thread by thread in shuffled order, and
    /// fails on a race, a read of unwritten memory or an access out of bounds. It is for tests: it
    /// is slow, and has 3 blocks and 1 GiB of memory.
    pub fn simulated() -> Self {
        Self::simulated_with_blocks(3)
    }

    /// As [`simulated`](Self::simulated), with grids of up to this many blocks, from 1 to 64.
    pub fn simulated_with_blocks(blocks: usize) -> Self {
        Self { driver: Arc::new(simulated::Simulated::new(blocks.clamp(1, 64))), memory_limit: usize::MAX }
    }

    /// This worker, with at most so many bytes of device memory for one program, batch or population.
    /// A population's results on the host are held to the same limit.
    #[must_use]
    pub fn with_memory_limit(self, bytes: usize) -> Self {
        Self { memory_limit: bytes, ..self }
    }

    /// The device.
    pub fn info(&self) -> &DeviceInfo {
        self.driver.info()
    }

    /// Makes a program resident: plans it for these inputs, loads its kernels, and uploads the inputs.
    ///
    /// # Errors
    /// If an input is missing, unknown or unfit, or the program is too large to represent or to hold,
    /// or it has an operation from the user's own [`Catalog`](crate::Catalog).
    pub fn compile(&self, program: &Program, inputs: &[(&str, Value)]) -> Result<Resident> {
        refuse_custom(program, &program.schedule().steps)?;
        Resident::new(self, program, program.bind_owned(inputs, &[])?)
    }

    /// Compiles a program and executes it once.
    ///
    /// # Errors
    /// As for [`compile`](Self::compile) and [`Resident::execute`].
    pub fn run(&self, program: &Program, inputs: &[(&str, Value)]) -> Result<Outputs> {
        self.compile(program, inputs)?.execute()
    }

    /// An arena of `bytes`, of which the `results` will be downloaded.
    fn allocate(&self, bytes: usize, results: std::ops::Range<usize>) -> Result<Box<dyn Queue>> {
        if bytes > self.memory_limit {
            return Err(Error::out_of_memory(bytes, self.memory_limit));
        }
        self.driver.allocate(bytes, results)
    }
}

impl Backend for DeviceWorker {
    fn run(&self, program: &Program, inputs: &[(&str, Value)]) -> Result<Outputs> {
        self.run(program, inputs)
    }

    fn run_batch_with(
        &self,
        program: &Program,
        inputs: &[(&str, BatchInput)],
        options: &BatchOptions,
    ) -> Result<BatchOutput> {
        self.run_batch_with(program, inputs, options)
    }

    /// The program stays resident, and only the inputs that have changed are uploaded.
    fn repeatable(&self, program: Program) -> Repeatable<'_> {
        let mut resident: Option<Resident> = None;
        let mut current: Vec<Value> = Vec::new();
        Box::new(move |inputs| {
            let values = Vec::from_iter(inputs.iter().map(|&value| value.clone()));
            let earlier = std::mem::replace(&mut current, values);
            let given = program.outputs().map(|(_, id)| program.given(id.index(), &current).cloned());
            if let Some(outputs) = given.collect() {
                return Ok(outputs);
            }
            let is_changed =
                |&(k, _): &(usize, _)| earlier.get(k).is_none_or(|old| !old.is_clone_of(&current[k]));
            let changes = program
                .inputs()
                .enumerate()
                .filter(is_changed)
                .map(|(k, (name, _))| (name, current[k].clone()));
            let changes = Vec::from_iter(changes);
            let outputs = match &resident {
                Some(resident) => resident.run(&changes),
                None => resident.insert(self.compile(&program, &changes)?).execute(),
            };
            Ok(outputs?.iter().map(|(_, value)| value.clone()).collect())
        })
    }

    fn host_memory(&self) -> usize {
        if self.memory_limit == usize::MAX { CpuOptions::DEFAULT_MEMORY_LIMIT } else { self.memory_limit }
    }
}

impl std::fmt::Debug for DeviceWorker {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("DeviceWorker").field(self.info()).finish()
    }
}
