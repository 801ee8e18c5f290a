//! One interface to the CPU, a GPU and the simulated device.

pub mod cpu;
pub mod device;
mod stages;
mod tapes;

use std::fmt;
use std::str::FromStr;

pub(crate) use tapes::Columns;

use crate::{
    BatchInput, BatchOptions, BatchOutput, CpuOptions, CpuWorker, DeviceWorker, Error, Outputs, Population,
    Program, Result, Value,
};

/// Where to run. It is parsed from `cpu`, `cuda`, `cuda:N` or `simulated`, and prints so.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Device {
    /// The host's cores.
    Cpu,
    /// The NVIDIA GPU with this ordinal.
    Cuda(usize),
    /// The GPU's code, checked on the host. See [`DeviceWorker::simulated`].
    Simulated,
}

impl FromStr for Device {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match text.trim().to_lowercase().as_str() {
            "cpu" => Some(Self::Cpu),
            "cuda" => Some(Self::Cuda(0)),
            "simulated" => Some(Self::Simulated),
            other => other.strip_prefix("cuda:").and_then(|ordinal| ordinal.parse().ok()).map(Self::Cuda),
        }
        .ok_or_else(|| {
            Error::malformed(format!(
                "there is no device {text:?}; choose from cpu, cuda, cuda:N and simulated"
            ))
        })
    }
}

impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Cpu => f.write_str("cpu"),
            Self::Cuda(ordinal) => write!(f, "cuda:{ordinal}"),
            Self::Simulated => f.write_str("simulated"),
        }
    }
}

impl Device {
    /// Starts a worker here. A device takes only the memory limit from `options`, and only if one was set.
    ///
    /// # Errors
    /// If this build or machine lacks the device, or an option is out of range. Nothing falls back to the CPU.
    pub fn open(self, options: CpuOptions) -> Result<Worker> {
        let device = match self {
            Self::Cpu => return options.build().map(Worker::Cpu),
            Self::Cuda(ordinal) => DeviceWorker::cuda(ordinal)?,
            Self::Simulated => DeviceWorker::simulated(),
        };
        Ok(Worker::Device(options.memory_limit.into_iter().fold(device, DeviceWorker::with_memory_limit)))
    }
}

/// Runs programs, batches and populations on any [`Device`], with the same bits. Any number of threads may
/// share one, also those of your own rayon pool. It prints as its hardware.
///
/// ```
/// use mathblocks::{Program, Value, Worker};
///
/// let program = Program::from_text("input x: vector; output total = sum(x)")?;
/// for device in ["cpu", "simulated"] {
///     let outputs = Worker::open(device)?.run(&program, &[("x", Value::vector(vec![1.0, 2.0])?)])?;
///     assert_eq!(outputs["total"].as_scalar(), Some(3.0));
/// }
/// # Ok::<(), mathblocks::Error>(())
/// ```
///
/// # Errors
/// Each method fails as its namesake of [`CpuWorker`] or [`DeviceWorker`] does.
#[derive(Clone, Debug)]
pub enum Worker {
    /// The CPU, which can also [diagnose](CpuWorker::diagnose) a result.
    Cpu(CpuWorker),
    /// A real or simulated GPU, which can also keep programs and columns resident.
    Device(DeviceWorker),
}

impl Worker {
    /// A worker on `cpu`, `cuda`, `cuda:N` or `simulated`. [`Device::open`] takes options.
    pub fn open(device: &str) -> Result<Self> {
        device.parse::<Device>()?.open(CpuOptions::default())
    }

    /// Runs a program on a value for each of its inputs.
    pub fn run(&self, program: &Program, inputs: &[(&str, Value)]) -> Result<Outputs> {
        match self {
            Self::Cpu(worker) => worker.run(program, inputs),
            Self::Device(worker) => worker.run(program, inputs),
        }
    }

    /// Runs a program for each sample, and keeps all of them.
    pub fn run_batch(&self, program: &Program, inputs: &[(&str, BatchInput)]) -> Result<BatchOutput> {
        self.run_batch_with(program, inputs, &BatchOptions::new())
    }

    /// Runs a program for each sample, and keeps and sums up what `options` asks for.
    pub fn run_batch_with(
        &self,
        program: &Program,
        inputs: &[(&str, BatchInput)],
        options: &BatchOptions,
    ) -> Result<BatchOutput> {
        match self {
            Self::Cpu(worker) => worker.run_batch_with(program, inputs, options),
            Self::Device(worker) => worker.run_batch_with(program, inputs, options),
        }
    }

    /// Runs each formula on those of the inputs that it has.
    pub fn run_population(
        &self,
        population: &Population,
        inputs: &[(&str, Value)],
    ) -> Result<Vec<Result<Outputs>>> {
        match self {
            Self::Cpu(worker) => worker.run_population(population, inputs),
            Self::Device(worker) => worker.run_population(population, inputs),
        }
    }
}

impl fmt::Display for Worker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Cpu(worker) => {
                write!(f, "CPU ({}, {} thread(s))", worker.instruction_set(), worker.threads())
            }
            Self::Device(worker) => f.write_str(&worker.info().name),
        }
    }
}
