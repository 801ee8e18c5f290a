//! The CUDA worker's device: kernels cut from the embedded PTX, and loaded when a program needs them.

mod glue;
mod queue;
mod source;
mod sys;

use std::collections::{BTreeMap, HashMap, HashSet};
use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use mathblocks_ops::runtime::MAX_BLOCKS;

pub use sys::devices;

use super::DeviceInfo;
use super::driver::{Code, Driver, Queue};
use crate::plan::{Chain, Work};
use crate::{Operation, Result};
use queue::{CudaQueue, Spares};
use sys::{Context, Function};

/// Generated kernels beyond this many are unloaded once no graph uses them.
const MAX_CACHED_KERNELS: usize = 4096;

pub struct Cuda(Arc<Device>);

/// What a worker and its queues share.
struct Device {
    info: DeviceInfo,
    context: Context,
    loaded: Mutex<HashMap<Code, Arc<Function>>>,
    /// The element functions that populations have used, by their numbers.
    interpreted: Mutex<BTreeMap<u32, Operation>>,
    spares: Spares,
}

impl Device {
    fn loaded(&self) -> MutexGuard<'_, HashMap<Code, Arc<Function>>> {
        self.loaded.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The code itself; or an interpreter that also has all functions so far, so that populations soon need no new one.
    fn widened(&self, code: &Code) -> Code {
        let Code::Interpreter(wanted) = code else { return code.clone() };
        let mut functions = self.interpreted.lock().unwrap_or_else(PoisonError::into_inner);
        functions.extend(wanted.iter().map(|&operation| (operation.number(), operation)));
        Code::Interpreter(functions.values().copied().collect())
    }

    fn kernel(&self, code: &Code) -> Result<Arc<Function>> {
        let code = self.widened(code);
        if let Some(function) = self.loaded().get(&code) {
            return Ok(function.clone());
        }
        // Compiling takes a while, so other threads may use the cache meanwhile.
        let (name, ptx) = source::of(&code)?;
        let ptx = source::specialize(&ptx, &code, self.info.compute_capability);
        let function = Arc::new(Function::load(&self.context, &ptx, &name)?);
        let mut loaded = self.loaded();
        if loaded.len() >= MAX_CACHED_KERNELS {
            loaded.retain(|code, _| !matches!(code, Code::Step(Work::Chain(_)) | Code::Interpreter(_)));
        }
        Ok(loaded.entry(code).or_insert(function).clone())
    }
}

impl Cuda {
    pub fn open(info: DeviceInfo) -> Result<Self> {
        let (context, spares) = (Context::open(info.ordinal)?, Spares::default());
        Ok(Self(Arc::new(Device {
            info,
            context,
            loaded: Mutex::default(),
            interpreted: Mutex::default(),
            spares,
        })))
    }
}

impl Driver for Cuda {
    fn info(&self) -> &DeviceInfo {
        &self.0.info
    }

    fn prepare(&self, codes: &mut dyn Iterator<Item = Code>) -> Result<()> {
        let missing: HashSet<Code> = codes
            .map(|code| self.0.widened(&code))
            .filter(|code| !self.0.loaded().contains_key(code))
            .collect();
        if missing.len() < 2 {
            return Ok(());
        }
        // A kernel that fails here fails again when it is needed, and is reported then.
        crate::threads::for_each(missing.iter(), |code| drop(self.0.kernel(code)));
        Ok(())
    }

    fn resident_blocks(&self, code: &Code) -> Result<usize> {
        Ok((self.0.kernel(code)?.blocks_per_multiprocessor() * self.0.info.multiprocessors)
            .clamp(1, MAX_BLOCKS))
    }

    fn streaming_blocks(&self, chain: &Chain, elements: usize) -> usize {
        // Short-lived blocks keep the memory's accesses close together, and leave no long tail.
        // Where there is much to compute, a block's start costs more than that gains.
        let is_light = chain.links.len() <= 8 && !chain.has_slow();
        let share = (elements / (64 * self.0.info.multiprocessors).max(1)).next_power_of_two();
        elements.div_ceil(share.clamp(1024, if is_light { 1024 } else { 4096 })).max(1)
    }

    fn allocate(&self, bytes: usize, results: Range<usize>) -> Result<Box<dyn Queue>> {
        let mut queue = CudaQueue::new(&self.0, bytes)?;
        queue.clear(results)?;
        Ok(Box::new(queue))
    }
}
