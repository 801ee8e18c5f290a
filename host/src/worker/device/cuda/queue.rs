//! An arena with its stream and its pinned buffers, and their reuse: getting and freeing them
//! takes longer than many kernels.

#![allow(unsafe_code)]

use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::Device;
use super::sys::{Function, Graph, Memory, Pinned, Stream};
use crate::Result;
use crate::worker::device::driver::Queue;
use crate::worker::device::launch::KernelLaunch;

/// The pinned buffers that queued uploads may hold before the next one waits for them.
const MAX_STAGED_BUFFERS: usize = 1024;
const MAX_STAGED_BYTES: usize = 1 << 30;
/// The idle arenas that a worker keeps.
const MAX_SPARES: usize = 8;
/// They fill at most one part in so many of the device's memory.
const SPARE_SHARE: u64 = 16;
/// The pinned bytes that each keeps.
const MAX_SPARE_PINNED: usize = 96 << 20;

struct Resources {
    /// First, because dropping it waits for the commands that use the other fields.
    stream: Stream,
    arena: Memory,
    idle: Vec<Pinned>,
    /// Whether other libraries may still have work queued on the arena.
    is_exposed: bool,
}

/// The resources of queues that have ended, oldest first.
#[derive(Default)]
pub struct Spares(Mutex<Vec<Resources>>);

impl Spares {
    fn all(&self) -> MutexGuard<'_, Vec<Resources>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn take(&self, bytes: usize) -> Option<Resources> {
        let mut all = self.all();
        let fitting = bytes..=bytes.saturating_mul(2).max(1 << 16);
        let found = all.iter().rposition(|resources| fitting.contains(&resources.arena.len()));
        found.map(|position| all.remove(position))
    }

    fn give_back(&self, mut resources: Resources, device_bytes: u64) {
        let mut pinned = 0;
        resources.idle.sort_by_key(Pinned::len);
        resources.idle.retain(|buffer| {
            pinned += buffer.len().max(1 << 20);
            pinned <= MAX_SPARE_PINNED
        });
        let mut all = self.all();
        let budget = (device_bytes / SPARE_SHARE) as usize;
        all.extend((resources.arena.len() <= budget).then_some(resources));
        while all.len() > MAX_SPARES
            || all.iter().map(|resources| resources.arena.len()).sum::<usize>() > budget
        {
            all.remove(0);
        }
    }
}

enum Launches {
    Graph(Graph),
    List(Vec<(KernelLaunch, Arc<Function>)>),
}

pub struct CudaQueue {
    /// Present until the queue is dropped, which waits for the stream before any field goes.
    resources: Option<Resources>,
    launches: Launches,
    /// Whether a command may have been queued since the last wait.
    busy: bool,
    /// Pinned buffers that queued copies still use, and the length of each download.
    uploads: Vec<Pinned>,
    downloads: Vec<(Option<Pinned>, usize)>,
    device: Arc<Device>,
}

impl CudaQueue {
    pub fn new(device: &Arc<Device>, bytes: usize) -> Result<Self> {
        let fresh = || {
            let arena = Memory::new(&device.context, bytes).or_else(|_| {
                device.spares.all().clear();
                Memory::new(&device.context, bytes)
            })?;
            Ok(Resources {
                stream: Stream::new(&device.context)?,
                arena,
                idle: Vec::new(),
                is_exposed: false,
            })
        };
        let resources: Result<_> = device.spares.take(bytes).map_or_else(fresh, Ok);
        let mut resources = resources?;
        // Their streams are not known here, and may be gone. Freeing the arena would wait for the device too.
        if std::mem::take(&mut resources.is_exposed) {
            device.context.synchronize()?;
        }
        Ok(Self {
            resources: Some(resources),
            launches: Launches::List(Vec::new()),
            busy: false,
            uploads: Vec::new(),
            downloads: Vec::new(),
            device: device.clone(),
        })
    }

    fn resources(&mut self) -> &mut Resources {
        self.resources.as_mut().expect("only dropping takes them")
    }

    /// The stream and the arena, for a new command.
    fn command(&mut self) -> (&Stream, &Memory) {
        self.busy = true;
        let Resources { stream, arena, .. } = self.resources();
        (stream, arena)
    }

    fn staging(&mut self, bytes: usize) -> Result<Pinned> {
        let idle = &mut self.resources().idle;
        let fitting = (0..idle.len()).filter(|&k| idle[k].len() >= bytes).min_by_key(|&k| idle[k].len());
        // Rounding up keeps copies of growing lengths from leaving a buffer each.
        let rounded = bytes.next_multiple_of((bytes.next_power_of_two() / 8).max(4096));
        fitting.map(|k| idle.swap_remove(k)).map_or_else(|| Pinned::new(&self.device.context, rounded), Ok)
    }

    fn wait(&mut self) -> Result<()> {
        if self.busy {
            self.resources().stream.synchronize()?;
            self.busy = false;
        }
        let done = std::mem::take(&mut self.uploads);
        self.resources().idle.extend(done);
        Ok(())
    }
}

impl Drop for CudaQueue {
    fn drop(&mut self) {
        if self.synchronize(&mut |_| {}).is_ok() {
            self.resources
                .take()
                .into_iter()
                .for_each(|resources| self.device.spares.give_back(resources, self.device.info.memory));
        }
    }
}

impl Queue for CudaQueue {
    fn base(&self) -> u64 {
        self.resources.as_ref().map_or(0, |resources| resources.arena.address())
    }

    fn record(&mut self, kernels: Vec<KernelLaunch>) -> Result<()> {
        let functions =
            kernels.iter().map(|kernel| self.device.kernel(&kernel.task.code())).collect::<Result<_>>()?;
        self.launches = Launches::Graph(Graph::new(&self.device.context, &kernels, functions)?);
        Ok(())
    }

    fn list(&mut self, kernels: Vec<KernelLaunch>) -> Result<()> {
        let loaded =
            |kernel: KernelLaunch| self.device.kernel(&kernel.task.code()).map(|function| (kernel, function));
        self.launches = Launches::List(kernels.into_iter().map(loaded).collect::<Result<_>>()?);
        Ok(())
    }

    fn upload(&mut self, range: Range<usize>, fill: &mut dyn FnMut(&mut [u8])) -> Result<()> {
        if range.is_empty() {
            return Ok(());
        }
        if self.uploads.len() >= MAX_STAGED_BUFFERS
            || self.uploads.iter().map(Pinned::len).sum::<usize>() > MAX_STAGED_BYTES
        {
            self.wait()?;
        }
        let mut staging = self.staging(range.len())?;
        fill(&mut staging.bytes()[..range.len()]);
        let (stream, arena) = self.command();
        // SAFETY: `uploads` keeps the buffer alive and untouched until the stream has been waited for.
        unsafe { stream.upload(arena, range, &staging) }?;
        self.uploads.push(staging);
        Ok(())
    }

    unsafe fn copy_from(&mut self, address: u64, range: Range<usize>) -> Result<()> {
        if range.is_empty() {
            return Ok(());
        }
        let (stream, arena) = self.command();
        // SAFETY: the caller's duty.
        unsafe { stream.copy(arena, range, address) }
    }

    fn expose(&mut self) {
        self.resources().is_exposed = true;
    }

    fn clear(&mut self, range: Range<usize>) -> Result<()> {
        if range.is_empty() {
            return Ok(());
        }
        let (stream, arena) = self.command();
        stream.clear(arena, range)
    }

    fn launch(&mut self) -> Result<()> {
        self.busy = true;
        let Some(Resources { stream, .. }) = &self.resources else { return Ok(()) };
        // SAFETY: `record`'s caller vouches for the launches, and dropping the queue waits for the stream.
        unsafe {
            match &self.launches {
                Launches::Graph(graph) => stream.launch(graph),
                Launches::List(all) => {
                    all.iter().try_for_each(|(kernel, function)| stream.launch_kernel(kernel, function))
                }
            }
        }
    }

    fn download(&mut self, range: Range<usize>) -> Result<()> {
        let staging = (!range.is_empty()).then(|| self.staging(range.len())).transpose()?;
        let (stream, arena) = self.command();
        // SAFETY: `downloads` keeps the buffer alive and untouched until the stream has been waited for.
        staging.iter().try_for_each(|staging| unsafe { stream.download(arena, range.clone(), staging) })?;
        self.downloads.push((staging, range.len()));
        Ok(())
    }

    fn synchronize(&mut self, read: &mut dyn FnMut(&[u8])) -> Result<()> {
        self.wait()?;
        for (mut staging, len) in std::mem::take(&mut self.downloads) {
            read(
                staging
                    .as_mut()
                    .map_or(bytemuck::cast_slice::<u64, u8>(&[]), |staging| &staging.bytes()[..len]),
            );
            self.resources().idle.extend(staging);
        }
        Ok(())
    }
}
