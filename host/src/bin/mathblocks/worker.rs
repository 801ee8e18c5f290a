//! Choosing where to run.

use std::str::FromStr;

use clap::Args;
use mathblocks::{
    BatchInput, BatchOutput, CpuOptions, CpuWorker, DeviceWorker, Outputs, Population, Program, Result, Value,
};

#[derive(Clone, Copy)]
enum Device {
    Cpu,
    Cuda(usize),
    Simulated,
}

impl FromStr for Device {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text.to_lowercase().as_str() {
            "cpu" => Some(Self::Cpu),
            "cuda" => Some(Self::Cuda(0)),
            "simulated" => Some(Self::Simulated),
            other => other.strip_prefix("cuda:").and_then(|ordinal| ordinal.parse().ok()).map(Self::Cuda),
        }
        .ok_or("choose from cpu, cuda, cuda:N and simulated")
    }
}

#[derive(Args)]
#[command(next_help_heading = "Device")]
pub struct WorkerOptions {
    /// cpu, cuda, cuda:N, or simulated (the GPU's code, checked on the host)
    #[arg(long, default_value = "cpu")]
    device: Device,
    /// CPU threads [default: one for each core]
    #[arg(long, value_name = "N")]
    threads: Option<usize>,
    /// The most memory for results and scratch, and for the numbers of one file, in MiB
    #[arg(long, value_name = "MIB", default_value_t = CpuOptions::DEFAULT_MEMORY_LIMIT >> 20)]
    memory_limit: usize,
}

pub enum Worker {
    Cpu(CpuWorker),
    Device(DeviceWorker),
}

impl WorkerOptions {
    /// In bytes.
    pub fn memory_limit(&self) -> usize {
        self.memory_limit.saturating_mul(1 << 20)
    }

    pub fn threads(&self) -> usize {
        self.threads.unwrap_or_else(|| std::thread::available_parallelism().map_or(1, Into::into))
    }

    pub fn cpu_options(&self) -> CpuOptions {
        CpuOptions::default().memory_limit(self.memory_limit()).threads(self.threads())
    }

    /// Holds the reading of files, which uses rayon's global pool, to `--threads`.
    pub fn limit_reading_threads(&self) -> Result<(), rayon::ThreadPoolBuildError> {
        self.threads
            .map_or(Ok(()), |threads| rayon::ThreadPoolBuilder::new().num_threads(threads).build_global())
    }

    pub fn start(&self) -> Result<Worker> {
        self.start_on(self.device)
    }

    /// The CPU, and the chosen device or else the first GPU.
    pub fn start_both(&self) -> Result<[Worker; 2]> {
        let other = if matches!(self.device, Device::Cpu) { Device::Cuda(0) } else { self.device };
        Ok([self.start_on(Device::Cpu)?, self.start_on(other)?])
    }

    fn start_on(&self, device: Device) -> Result<Worker> {
        let limit = self.memory_limit();
        Ok(match device {
            Device::Cpu => Worker::Cpu(self.cpu_options().build()?),
            Device::Cuda(ordinal) => Worker::Device(DeviceWorker::cuda(ordinal)?.with_memory_limit(limit)),
            Device::Simulated => Worker::Device(DeviceWorker::simulated().with_memory_limit(limit)),
        })
    }
}

impl Worker {
    pub fn name(&self) -> String {
        match self {
            Self::Cpu(worker) => format!("the CPU ({})", worker.instruction_set()),
            Self::Device(worker) => format!("the {}", worker.info().name),
        }
    }

    pub fn run(&self, program: &Program, inputs: &[(&str, Value)]) -> Result<Outputs> {
        match self {
            Self::Cpu(worker) => worker.run(program, inputs),
            Self::Device(worker) => worker.run(program, inputs),
        }
    }

    pub fn run_batch(&self, program: &Program, inputs: &[(&str, BatchInput)]) -> Result<BatchOutput> {
        match self {
            Self::Cpu(worker) => worker.run_batch(program, inputs),
            Self::Device(worker) => worker.run_batch(program, inputs),
        }
    }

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
