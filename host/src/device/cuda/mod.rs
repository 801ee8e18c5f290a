//! The CUDA worker's device: kernels cut from the embedded PTX, and loaded when a program needs them.

mod glue;
mod sys;

use std::collections::HashMap;
use std::ops::Range;
use std::sync::{Arc, LazyLock, Mutex, PoisonError};

use mathblocks_builder::Module;
use mathblocks_ops::runtime::MAX_BLOCKS;

pub use sys::devices;

use super::DeviceInfo;
use super::driver::{Driver, Kernel, Queue};
use crate::plan::Work;
use crate::{ErrorKind, Result};
use sys::{Context, Function, Graph, Memory, Pinned, Stream};

static OPERATIONS: LazyLock<Module> = LazyLock::new(|| Module::parse(crate::consumer::OPERATIONS_PTX));

/// Generated kernels beyond this many are unloaded once no graph uses them.
const MAX_CACHED_KERNELS: usize = 4096;
/// Pinned memory that queued uploads may hold before the next one waits for them.
const MAX_STAGED: (usize, usize) = (1024, 1 << 30);

pub struct Cuda {
    info: DeviceInfo,
    kernels: Arc<Kernels>,
}

struct Kernels {
    context: Context,
    compute_capability: (u32, u32),
    loaded: Mutex<HashMap<Work, Arc<Function>>>,
}

/// The name of a kernel, and a module that holds it and all that it reaches.
fn kernel_source(work: &Work) -> Result<(String, String)> {
    let (name, ptx) = match work {
        Work::Operation(operation) => {
            let name = format!("mathblocks_kernel_{}_{}", operation.family(), operation.opcode());
            (name.clone(), OPERATIONS.extract(&[&name]))
        }
        Work::Custom(_) => unreachable!("the worker refuses it"),
        Work::Chain(chain) => {
            let (callees, kernel) = glue::chain_kernel(chain);
            let callees: Vec<_> = callees.iter().map(String::as_str).collect();
            (glue::KERNEL.into(), OPERATIONS.extract_with(&[], &callees, &kernel))
        }
    };
    Ok((name, ptx.map_err(|error| ErrorKind::Internal(error.to_string()))?))
}

/// Fits a module's one kernel to the device.
fn specialize(ptx: &str, compute_capability: (u32, u32)) -> String {
    /// Marks the lines for the matrix unit, whose bits have been checked on this architecture only.
    const MATRIX_UNIT: &str = "//sm_90 ";
    if !ptx.contains(MATRIX_UNIT) {
        // Four blocks on a multiprocessor hide more latency than the spills cost. A product's tile needs every register.
        let body = ptx.find(".entry").and_then(|entry| Some(entry + ptx[entry..].find("\n{")?)).unwrap_or(0);
        format!("{}\n.maxnreg 128{}", &ptx[..body], &ptx[body..])
    } else if compute_capability == (9, 0) {
        ptx.replacen(".version 7.0", ".version 7.8", 1)
            .replacen(".target sm_75", ".target sm_90", 1)
            .replace(MATRIX_UNIT, "")
    } else {
        ptx.into()
    }
}

impl Kernels {
    fn get(&self, work: &Work) -> Result<Arc<Function>> {
        let cache = || self.loaded.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(function) = cache().get(work) {
            return Ok(function.clone());
        }
        let (name, ptx) = kernel_source(work)?;
        let ptx = specialize(&ptx, self.compute_capability);
        // Compiling takes a while, so other threads may use the cache meanwhile.
        let function = Arc::new(Function::load(&self.context, &ptx, &name)?);
        let mut cache = cache();
        if cache.len() >= MAX_CACHED_KERNELS {
            cache.retain(|work, _| matches!(work, Work::Operation(_)));
        }
        Ok(cache.entry(work.clone()).or_insert(function).clone())
    }
}

impl Cuda {
    pub fn open(info: DeviceInfo) -> Result<Self> {
        Ok(Self {
            kernels: Arc::new(Kernels {
                context: Context::open(info.ordinal)?,
                compute_capability: info.compute_capability,
                loaded: Mutex::default(),
            }),
            info,
        })
    }
}

impl Driver for Cuda {
    fn info(&self) -> &DeviceInfo {
        &self.info
    }

    fn resident_blocks(&self, work: &Work) -> Result<usize> {
        Ok((self.kernels.get(work)?.blocks_per_multiprocessor() * self.info.multiprocessors)
            .clamp(1, MAX_BLOCKS))
    }

    fn allocate(&self, bytes: usize, results: Range<usize>) -> Result<Box<dyn Queue>> {
        let context = &self.kernels.context;
        let (stream, arena) = (Stream::new(context)?, Memory::new(context, bytes)?);
        stream.clear(&arena, results)?;
        let (uploads, downloads, spare) = Default::default();
        Ok(Box::new(CudaQueue {
            stream,
            graph: None,
            arena,
            uploads,
            downloads,
            spare,
            kernels: self.kernels.clone(),
        }))
    }
}

struct CudaQueue {
    /// First, because dropping it waits for the commands that use the other fields.
    stream: Stream,
    graph: Option<Graph>,
    arena: Memory,
    /// Pinned buffers that queued copies still use, and the length of each download.
    uploads: Vec<Pinned>,
    downloads: Vec<(Pinned, usize)>,
    spare: Vec<Pinned>,
    kernels: Arc<Kernels>,
}

impl CudaQueue {
    fn staging(&mut self, bytes: usize) -> Result<Pinned> {
        let fitting = (0..self.spare.len())
            .filter(|&k| self.spare[k].len() >= bytes)
            .min_by_key(|&k| self.spare[k].len());
        fitting.map_or_else(|| Pinned::new(&self.kernels.context, bytes), |k| Ok(self.spare.swap_remove(k)))
    }

    fn wait(&mut self) -> Result<()> {
        self.stream.synchronize()?;
        self.spare.append(&mut self.uploads);
        Ok(())
    }
}

#[allow(unsafe_code)]
impl Queue for CudaQueue {
    fn base(&self) -> u64 {
        self.arena.address()
    }

    fn record(&mut self, kernels: Vec<Kernel>) -> Result<()> {
        let functions = kernels.iter().map(|kernel| self.kernels.get(&kernel.work)).collect::<Result<_>>()?;
        self.graph = Some(Graph::new(&self.kernels.context, &kernels, functions)?);
        Ok(())
    }

    fn upload(&mut self, range: Range<usize>, fill: &mut dyn FnMut(&mut [u8])) -> Result<()> {
        if self.uploads.len() >= MAX_STAGED.0
            || self.uploads.iter().map(Pinned::len).sum::<usize>() > MAX_STAGED.1
        {
            self.wait()?;
        }
        let mut staging = self.staging(range.len())?;
        fill(&mut staging.bytes()[..range.len()]);
        // SAFETY: `uploads` keeps the buffer alive and untouched until the stream has been waited for.
        unsafe { self.stream.upload(&self.arena, range, &staging) }?;
        self.uploads.push(staging);
        Ok(())
    }

    fn launch(&mut self) -> Result<()> {
        // SAFETY: `record`'s caller vouches for the launches, and the arena outlives the stream.
        self.graph.as_ref().map_or(Ok(()), |graph| unsafe { self.stream.launch(graph) })
    }

    fn download(&mut self, range: Range<usize>) -> Result<()> {
        let staging = self.staging(range.len())?;
        // SAFETY: `downloads` keeps the buffer alive and untouched until the stream has been waited for.
        unsafe { self.stream.download(&self.arena, range.clone(), &staging) }?;
        self.downloads.push((staging, range.len()));
        Ok(())
    }

    fn synchronize(&mut self, read: &mut dyn FnMut(&[u8])) -> Result<()> {
        self.wait()?;
        for (mut staging, len) in self.downloads.drain(..) {
            read(&staging.bytes()[..len]);
            self.spare.push(staging);
        }
        Ok(())
    }
}
