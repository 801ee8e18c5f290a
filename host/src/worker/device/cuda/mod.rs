//! The CUDA worker's device: kernels cut from the embedded PTX, and loaded when a program needs them.

mod cache;
mod print;
mod queue;
mod source;
mod sys;

use std::collections::{BTreeMap, HashMap, HashSet};
use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use mathblocks_ops::runtime::{BLOCK_THREADS, MAX_BLOCKS};

pub use source::OPERATIONS_PTX;
pub use sys::devices;

use super::DeviceInfo;
use super::driver::{Driver, Queue};
use super::launch::Code;
use crate::plan::Work;
use crate::plan::kernel::Kernel;
use crate::{ErrorKind, Operation, Result};
use cache::KernelCache;
use queue::{CudaQueue, Spares};
use source::Source;
use sys::{Context, Function, Stream};

/// Generated kernels beyond this many are unloaded once no graph uses them.
const MAX_LOADED_KERNELS: usize = 4096;

/// Element functions by their numbers.
type Functions = Mutex<BTreeMap<u16, Operation>>;

pub struct Cuda(Arc<Device>);

/// What a worker and its queues share.
struct Device {
    info: DeviceInfo,
    context: Context,
    cache: Option<KernelCache>,
    loaded: Mutex<HashMap<Code, Arc<Function>>>,
    /// The element functions that populations have used, and those that tapes have.
    in_chains: Functions,
    on_tapes: Functions,
    spares: Spares,
    /// It gets no command of ours. Other libraries make it wait for the arrays that they lend.
    handover: Stream,
}

/// An error if the feature `cuda-if-possible` has left the PTX out.
pub fn check_built() -> Result<()> {
    if !OPERATIONS_PTX.is_empty() {
        return Ok(());
    }
    let message = "this build has no code for the GPU, since Rust's own source was missing when it was made: \
                   run `rustup component add rust-src`, and install MathBlocks again, with pip's \
                   `--force-reinstall --no-cache-dir` if it is the Python package";
    Err(ErrorKind::Unsupported(message.into()).into())
}

/// A kernel that is compiled as a whole program runs up to 1.5 times as fast as relocatable code. But CUDA 13.0 then gives
/// wrong bits for a chain of `vector.regularized-incomplete-beta`, whose threads diverge in deep calls. So that is only for
/// the fixed kernels, each of which is checked on a GPU, and never for those that a program puts together.
fn may_be_compiled_whole(code: &Code) -> bool {
    matches!(code, Code::Step(Work::Operation(_)) | Code::Choice | Code::Gathering | Code::ColumnSummary)
}

impl Device {
    fn loaded(&self) -> MutexGuard<'_, HashMap<Code, Arc<Function>>> {
        self.loaded.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The code itself; or an interpreter that also has all functions so far, so that populations soon need no new one.
    fn widened(&self, code: &Code) -> Code {
        let widen = |used: &Functions, wanted: &[Operation]| {
            let mut functions = used.lock().unwrap_or_else(PoisonError::into_inner);
            functions.extend(wanted.iter().map(|&operation| (operation.number(), operation)));
            functions.values().copied().collect()
        };
        match code {
            Code::Interpreter(wanted) => Code::Interpreter(widen(&self.in_chains, wanted)),
            Code::Tapes(wanted) => Code::Tapes(widen(&self.on_tapes, wanted)),
            _ => code.clone(),
        }
    }

    /// Loads a kernel from the cache on disk, or else compiles it and leaves it there.
    #[allow(unsafe_code)]
    fn load(&self, code: &Code) -> Result<Function> {
        let capability = self.info.compute_capability;
        let Source { name, ptx } = Source::of(code, capability)?;
        if may_be_compiled_whole(code) {
            return Function::of_ptx(&self.context, &ptx, &name);
        }
        let key = cache::key(&ptx, &format!("{} {capability:?}", self.context.driver_version()?));
        // SAFETY: each image is the compiler's, and the cache has checked that one from disk is whole.
        let load = |image: &[u8]| unsafe { Function::of_image(&self.context, image, &name) };
        if let Some(Ok(function)) =
            self.cache.as_ref().and_then(|cache| cache.get(&key)).map(|image| load(&image))
        {
            return Ok(function);
        }
        let image = self.context.compile(&ptx)?;
        self.cache.iter().for_each(|cache| cache.put(&key, &image));
        load(&image)
    }

    fn kernel(&self, code: &Code) -> Result<Arc<Function>> {
        let code = self.widened(code);
        if let Some(function) = self.loaded().get(&code) {
            return Ok(function.clone());
        }
        // Compiling takes a while, so other threads may take loaded kernels meanwhile.
        let function = Arc::new(self.load(&code)?);
        let mut loaded = self.loaded();
        if loaded.len() >= MAX_LOADED_KERNELS {
            loaded.retain(|code, _| {
                !matches!(code, Code::Step(Work::Chain(_)) | Code::Interpreter(_) | Code::Tapes(_))
            });
        }
        Ok(loaded.entry(code).or_insert(function).clone())
    }
}

impl Cuda {
    pub fn open(info: DeviceInfo) -> Result<Self> {
        let cache = KernelCache::from_environment()?;
        let context = Context::open(info.ordinal)?;
        Ok(Self(Arc::new(Device {
            cache,
            handover: Stream::new(&context)?,
            context,
            info,
            loaded: Mutex::default(),
            in_chains: Mutex::default(),
            on_tapes: Mutex::default(),
            spares: Spares::default(),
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

    fn handover_stream(&self) -> Option<u64> {
        Some(self.0.handover.handle())
    }

    fn admit(&self, _: Range<u64>) -> Result<Box<dyn Send + Sync>> {
        self.0.handover.synchronize()?;
        Ok(Box::new(()))
    }

    fn streaming_blocks(&self, kernel: &Kernel, elements: usize) -> usize {
        if !kernel.is_straight() {
            return elements.div_ceil(BLOCK_THREADS).max(1);
        }
        // Short-lived blocks keep the memory's accesses close together, and leave no long tail.
        // Where there is much to compute, a block's start costs more than that gains.
        let is_light = kernel.body.len() <= 8 && !kernel.has_slow();
        let share = (elements / (64 * self.0.info.multiprocessors).max(1)).next_power_of_two();
        elements.div_ceil(share.clamp(1024, if is_light { 1024 } else { 4096 })).max(1)
    }

    fn allocate(&self, bytes: usize, results: Range<usize>) -> Result<Box<dyn Queue>> {
        let mut queue = CudaQueue::new(&self.0, bytes)?;
        queue.clear(results)?;
        Ok(Box::new(queue))
    }
}
