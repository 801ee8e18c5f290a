//! What a device must do, whether it is real or simulated.

use std::ops::Range;

use mathblocks_ops::runtime::WORK_PER_BLOCK;

use super::DeviceInfo;
use super::launch::{Code, KernelLaunch};
use crate::plan::kernel::Kernel;
use crate::{ErrorKind, Result};

const LEAST_CAPABILITY: (u32, u32) = (7, 5);

/// What a [`Resident`](super::Resident) program or population has asked of its device so far.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Counters {
    /// Arenas allocated and graphs built: one, and another whenever the data outgrew the plan.
    pub plans: u64,
    /// The kernels in the current graph.
    pub kernels: u64,
    /// The most kernels in it that depend on each other in a row.
    pub graph_depth: u64,
    /// The most blocks that one of them uses.
    pub widest_grid: u64,
    /// The size of the current arena.
    pub arena_bytes: u64,
    /// Copies to the device.
    pub uploads: u64,
    /// Launches of the graph.
    pub launches: u64,
    /// Waits for the device.
    pub synchronizations: u64,
    /// Copies from the device.
    pub downloads: u64,
    /// The bytes in them.
    pub downloaded_bytes: u64,
}

pub trait Driver: Send + Sync {
    fn info(&self) -> &DeviceInfo;

    /// Loads these kernels side by side, which is quicker than as each is needed.
    fn prepare(&self, _codes: &mut dyn Iterator<Item = Code>) -> Result<()> {
        Ok(())
    }

    /// Loads a kernel, and tells how many of its blocks can be resident at once.
    fn resident_blocks(&self, code: &Code) -> Result<usize>;

    /// An arena with a queue of its own. The `results` may be downloaded without having been written.
    fn allocate(&self, bytes: usize, results: Range<usize>) -> Result<Box<dyn Queue>>;

    /// The handle of a stream that other libraries make wait for their work.
    fn handover_stream(&self) -> Option<u64>;

    /// Waits for that stream. Kernels may then read these addresses of another library, while the result lives.
    fn admit(&self, addresses: Range<u64>) -> Result<Box<dyn Send + Sync>>;

    /// The grid for so many elements, of a [generated loop](Code::streamed).
    fn streaming_blocks(&self, _: &Kernel, elements: usize) -> usize {
        elements.div_ceil(WORK_PER_BLOCK).clamp(1, self.info().multiprocessors)
    }

    /// Loads a kernel, and tells its grid for so many elements.
    fn blocks(&self, code: &Code, elements: usize) -> Result<usize> {
        let resident = self.resident_blocks(code)?;
        let cooperating = elements.div_ceil(WORK_PER_BLOCK).clamp(1, resident);
        Ok(code.streamed().map_or(cooperating, |kernel| self.streaming_blocks(kernel, elements)))
    }
}

/// An arena, and commands on it that run in order and need not end before `synchronize`.
pub trait Queue: Send {
    /// The arena's device address.
    fn base(&self) -> u64;

    /// Sets the graph. Its launches keep the promises of `Launch` and `Job`, within live arenas.
    fn record(&mut self, kernels: Vec<KernelLaunch>) -> Result<()>;

    /// As [`record`](Self::record), for kernels that run in turn and only a few times, so that a graph would not pay.
    fn list(&mut self, kernels: Vec<KernelLaunch>) -> Result<()>;

    /// Copies what `fill` writes to this part of the arena.
    fn upload(&mut self, range: Range<usize>, fill: &mut dyn FnMut(&mut [u8])) -> Result<()>;

    /// Fills this part of the arena from elsewhere on the device.
    ///
    /// # Safety
    /// As many bytes at `address` stay alive until the queue is waited for.
    #[allow(unsafe_code)]
    unsafe fn copy_from(&mut self, address: u64, range: Range<usize>) -> Result<()>;

    /// Notes that other libraries may queue work on the arena, which must end before it is used again.
    fn expose(&mut self);

    /// Sets this part of the arena to zero.
    fn clear(&mut self, range: Range<usize>) -> Result<()>;

    fn launch(&mut self) -> Result<()>;

    fn download(&mut self, range: Range<usize>) -> Result<()>;

    /// Waits for all commands, and passes each download to `read`, in order.
    fn synchronize(&mut self, read: &mut dyn FnMut(&[u8])) -> Result<()>;
}

/// The device with this ordinal, if MathBlocks can use it.
pub fn choose(devices: Vec<DeviceInfo>, ordinal: usize) -> Result<DeviceInfo> {
    let count = devices.len();
    let missing =
        || ErrorKind::Device(format!("there is no CUDA device {ordinal}: this machine has {count}"));
    let info = devices.into_iter().nth(ordinal).ok_or_else(missing)?;
    if info.compute_capability < LEAST_CAPABILITY {
        let (major, minor) = info.compute_capability;
        let message =
            format!("{} has compute capability {major}.{minor}, and MathBlocks needs 7.5", info.name);
        return Err(ErrorKind::Unsupported(message).into());
    }
    Ok(info)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn card(compute_capability: (u32, u32)) -> DeviceInfo {
        DeviceInfo { ordinal: 0, name: "Card".into(), compute_capability, multiprocessors: 1, memory: 1 }
    }

    #[test]
    fn a_missing_or_old_device_is_refused_by_name() {
        assert!(choose(vec![card((7, 5))], 0).is_ok());
        assert_eq!(
            choose(vec![], 0).unwrap_err().to_string(),
            "there is no CUDA device 0: this machine has 0"
        );
        let old = choose(vec![card((7, 0))], 0).unwrap_err();
        assert_eq!(old.to_string(), "Card has compute capability 7.0, and MathBlocks needs 7.5");
    }
}
