//! Choosing where to run.

use std::str::FromStr;

use clap::Args;
use mathblocks::{CpuOptions, CpuWorker, DeviceWorker, Outputs, Program, Result, Value};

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
pub struct WorkerOptions {
    /// cpu, cuda, cuda:N, or simulated (the GPU's code, checked on the host)
    #[arg(long, default_value = "cpu")]
    device: Device,
    /// CPU threads [default: one for each core]
    #[arg(long, value_name = "N")]
    threads: Option<usize>,
    /// The most memory for results and scratch, in MiB
    #[arg(long, value_name = "MIB", default_value_t = CpuOptions::DEFAULT_MEMORY_LIMIT >> 20)]
    memory_limit: usize,
}

pub enum Worker {
    Cpu(CpuWorker),
    Device(DeviceWorker),
}

impl WorkerOptions {
    pub fn start(&self) -> Result<Worker> {
        let limit = self.memory_limit.saturating_mul(1 << 20);
        let cpu = CpuOptions::default().memory_limit(limit);
        Ok(match self.device {
            Device::Cpu => Worker::Cpu(self.threads.into_iter().fold(cpu, CpuOptions::threads).build()?),
            Device::Cuda(ordinal) => Worker::Device(DeviceWorker::cuda(ordinal)?.with_memory_limit(limit)),
            Device::Simulated => Worker::Device(DeviceWorker::simulated().with_memory_limit(limit)),
        })
    }
}

impl Worker {
    pub fn run(&self, program: &Program, inputs: &[(&str, Value)]) -> Result<Outputs> {
        match self {
            Self::Cpu(worker) => worker.run(program, inputs),
            Self::Device(worker) => worker.run(program, inputs),
        }
    }
}
