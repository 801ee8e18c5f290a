//! What a device must do, whether it is real or simulated.

use std::ops::Range;
use std::sync::Arc;

use mathblocks_ops::runtime::WORK_PER_BLOCK;

use super::DeviceInfo;
use crate::plan::{Chain, End, Work};
use crate::{ErrorKind, Operation, Result};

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

/// What a kernel does, which also says what its arguments are.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Code {
    /// One step, from a `LaunchWith` its [`extra`](Work::extra) word.
    Step(Work),
    /// A `Job` of `Repetitions` of an operation or a panel.
    Repeat(Work),
    /// A `Job` of `Formulas` that use these element functions, which are sorted by their numbers.
    Interpreter(Arc<[Operation]>),
    Choice,
    Gathering,
    Census,
}

impl Code {
    /// Its chain, if it is a generated loop, whose blocks never wait for each other.
    pub fn streamed_chain(&self) -> Option<&Chain> {
        let Self::Step(Work::Chain(chain)) = self else { return None };
        (!matches!(chain.end, End::Reduction(_))).then_some(chain)
    }
}

impl Work {
    /// The word that follows its launch.
    pub(super) fn extra(&self) -> u64 {
        match self {
            Self::Chain(chain) => chain.arrays(),
            Self::Panel(panel) => panel.pattern.0,
            Self::Operation(_) | Self::Custom(_) => 0,
        }
    }
}

impl Operation {
    /// How an interpreter's instructions name it.
    pub(super) fn number(self) -> u32 {
        (self.family() << 16 | self.opcode()) as u32
    }
}

/// One node of a graph.
pub struct Kernel {
    pub code: Code,
    pub blocks: usize,
    /// Its parameter, word by word, with device addresses.
    pub arguments: [u64; 6],
    /// Whether its blocks meet at barriers, for which all must be resident at once.
    #[cfg_attr(not(feature = "cuda"), expect(dead_code))]
    pub cooperative: bool,
    /// The earlier nodes that it waits for.
    pub after: Vec<usize>,
}

impl Kernel {
    /// A step on the slots that `table` addresses. A grid needs a `workspace`, unless its blocks never meet.
    pub fn step(
        work: &Work,
        blocks: usize,
        table: (u64, usize),
        output: u64,
        scratch_words: usize,
        workspace: u64,
    ) -> Self {
        let workspace = if blocks > 1 { workspace } else { 0 };
        let arguments = [table.0, table.1 as u64, output, scratch_words as u64, workspace, work.extra()];
        let code = Code::Step(work.clone());
        Self {
            cooperative: workspace != 0 && code.streamed_chain().is_none(),
            code,
            blocks,
            arguments,
            after: Vec::new(),
        }
    }

    /// A job with the order at this address.
    pub fn job(code: Code, blocks: usize, order: u64, workspace: u64) -> Self {
        let workspace = if blocks > 1 { workspace } else { 0 };
        let cooperative = workspace != 0 && !matches!(code, Code::Interpreter(_));
        Self { code, blocks, arguments: [order, workspace, 0, 0, 0, 0], cooperative, after: Vec::new() }
    }

    /// Makes each wait for the one before it, so that all can share their working memory.
    pub fn in_turn(mut kernels: Vec<Self>) -> Vec<Self> {
        kernels.iter_mut().enumerate().skip(1).for_each(|(k, kernel)| kernel.after = vec![k - 1]);
        kernels
    }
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

    /// The grid for so many elements, of a [generated loop](Code::streamed_chain).
    fn streaming_blocks(&self, _: &Chain, elements: usize) -> usize {
        elements.div_ceil(WORK_PER_BLOCK).clamp(1, self.info().multiprocessors)
    }

    /// Loads a kernel, and tells its grid for so many elements.
    fn blocks(&self, code: &Code, elements: usize) -> Result<usize> {
        let resident = self.resident_blocks(code)?;
        let cooperating = elements.div_ceil(WORK_PER_BLOCK).clamp(1, resident);
        Ok(code.streamed_chain().map_or(cooperating, |chain| self.streaming_blocks(chain, elements)))
    }
}

/// An arena, and commands on it that run in order and need not end before `synchronize`.
pub trait Queue: Send {
    /// The arena's device address.
    fn base(&self) -> u64;

    /// Sets the graph. Its launches keep the promises of `Launch` and `Job`, within live arenas.
    fn record(&mut self, kernels: Vec<Kernel>) -> Result<()>;

    /// As [`record`](Self::record), for kernels that run in turn and only a few times, so that a graph would not pay.
    fn list(&mut self, kernels: Vec<Kernel>) -> Result<()> {
        self.record(Kernel::in_turn(kernels))
    }

    /// Copies what `fill` writes to this part of the arena.
    fn upload(&mut self, range: Range<usize>, fill: &mut dyn FnMut(&mut [u8])) -> Result<()>;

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
