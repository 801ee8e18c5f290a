//! Choosing where to run.

use crate::table::ReadOptions;
use crate::{CpuOptions, Device, ErrorKind, Result, Worker};
use clap::Args;

#[derive(Args)]
#[command(next_help_heading = "Device")]
pub struct WorkerOptions {
    /// cpu, cuda, cuda:N, or simulated (the GPU's code, checked on the host). A study takes several, with commas between them
    #[arg(long, default_value = "cpu", value_delimiter = ',')]
    device: Vec<Device>,
    /// CPU threads [default: one for each core]
    #[arg(long, value_name = "N")]
    threads: Option<usize>,
    /// The most memory for results and scratch, and for the numbers of one file, in MiB
    #[arg(long, value_name = "MIB", default_value_t = CpuOptions::DEFAULT_MEMORY_LIMIT >> 20)]
    memory_limit: usize,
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

    /// The default rules for files, within these threads and this memory.
    pub fn read_options(&self) -> ReadOptions {
        ReadOptions { memory_limit: self.memory_limit(), threads: self.threads, ..ReadOptions::default() }
    }

    fn only_device(&self) -> Result<Device> {
        match self.device[..] {
            [device] => Ok(device),
            _ => {
                Err(ErrorKind::Unsupported("only a study without `--check` shares several devices".into())
                    .into())
            }
        }
    }

    pub fn start(&self) -> Result<Worker> {
        self.only_device()?.open(self.cpu_options())
    }

    pub fn start_all(&self) -> Result<Vec<Worker>> {
        self.device.iter().map(|device| device.open(self.cpu_options())).collect()
    }

    /// The CPU, and the chosen device or else the first GPU.
    pub fn start_both(&self) -> Result<[Worker; 2]> {
        let other =
            Some(self.only_device()?).filter(|&device| device != Device::Cpu).unwrap_or(Device::Cuda(0));
        Ok([Device::Cpu.open(self.cpu_options())?, other.open(self.cpu_options())?])
    }
}
