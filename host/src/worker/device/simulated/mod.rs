//! A GPU on the host: the device's own code over a real arena, with every access checked.

#![allow(unsafe_code)]

mod grid;
mod interpret;
mod kernels;
mod shadow;

use std::ops::Range;
use std::sync::Arc;

use mathblocks_ops::Slot;

use super::DeviceInfo;
use super::driver::{Driver, Queue};
use super::launch::{Code, KernelLaunch, StepTask, Task};
use crate::value::buffer::zeroed;
use crate::{Error, ErrorKind, Result};
use kernels::Loaded;
use shadow::{Admission, Arenas, Shadow};

const MEMORY: usize = 1 << 30;
/// What memory holds before it is written: a NaN, and a huge integer.
const POISON: u64 = 0x7ff4_dead_7ff4_dead;

pub struct Simulated {
    info: DeviceInfo,
    arenas: Arc<Arenas>,
}

impl Simulated {
    pub fn new(blocks: usize) -> Self {
        let name = "simulated device".into();
        let info = DeviceInfo {
            ordinal: 0,
            name,
            compute_capability: (7, 5),
            multiprocessors: blocks,
            memory: MEMORY as u64,
        };
        Self { info, arenas: Arc::default() }
    }
}

impl Driver for Simulated {
    fn info(&self) -> &DeviceInfo {
        &self.info
    }

    fn resident_blocks(&self, _: &Code) -> Result<usize> {
        Ok(self.info.multiprocessors)
    }

    fn handover_stream(&self) -> Option<u64> {
        None
    }

    fn admit(&self, addresses: Range<u64>) -> Result<Box<dyn Send + Sync>> {
        Ok(Box::new(Admission::new(addresses.start as usize..addresses.end as usize, self.arenas.clone())))
    }

    fn allocate(&self, bytes: usize, _: Range<usize>) -> Result<Box<dyn Queue>> {
        if bytes > MEMORY {
            return Err(Error::out_of_memory(bytes, MEMORY));
        }
        let mut arena = zeroed(bytes.div_ceil(8))?;
        arena.fill(f64::from_bits(POISON));
        let shadow = Shadow::new(arena.as_mut_ptr() as usize, bytes, self.arenas.clone());
        Ok(Box::new(SimulatedQueue { arena, shadow, kernels: Vec::new(), downloads: Vec::new() }))
    }
}

struct SimulatedQueue {
    arena: Vec<f64>,
    shadow: Shadow,
    kernels: Vec<Loaded>,
    /// Words, so that the bytes are aligned, and their length.
    downloads: Vec<(Vec<f64>, usize)>,
}

impl Queue for SimulatedQueue {
    fn base(&self) -> u64 {
        self.shadow.base() as u64
    }

    fn record(&mut self, kernels: Vec<KernelLaunch>) -> Result<()> {
        self.list(kernels)
    }

    fn list(&mut self, kernels: Vec<KernelLaunch>) -> Result<()> {
        self.kernels = kernels.into_iter().map(Loaded::new).collect();
        Ok(())
    }

    fn upload(&mut self, range: Range<usize>, fill: &mut dyn FnMut(&mut [u8])) -> Result<()> {
        fill(&mut bytemuck::cast_slice_mut(&mut self.arena)[range.clone()]);
        self.shadow.mark_written(range);
        Ok(())
    }

    unsafe fn copy_from(&mut self, address: u64, range: Range<usize>) -> Result<()> {
        // SAFETY: the caller vouches for the source, and this device's memory is the host's.
        self.upload(range, &mut |to| unsafe { to.as_mut_ptr().copy_from(address as *const u8, to.len()) })
    }

    fn expose(&mut self) {}

    fn clear(&mut self, range: Range<usize>) -> Result<()> {
        self.upload(range, &mut |bytes| bytes.fill(0))
    }

    fn launch(&mut self) -> Result<()> {
        crate::threads::check_arithmetic()?;
        let base = self.arena.as_mut_ptr() as usize;
        for kernel in &self.kernels {
            let KernelLaunch { task, blocks, .. } = &kernel.launch;
            if let &Task::Step(StepTask { output, scratch_words: words @ 1.., .. }) = task {
                // SAFETY: the output slot lies in the arena.
                let scratch =
                    (unsafe { (output.get() as *const Slot).read() }.scratch_pointer as usize - base) / 8;
                self.arena[scratch..][..words].fill(f64::from_bits(POISON));
                self.shadow.mark_unwritten(8 * scratch..8 * (scratch + words));
            }
            // SAFETY: the layout that made the launch vouches for its addresses, and the grid runs every thread.
            grid::run(*blocks, &self.shadow, &|thread| unsafe { kernel.run(thread) }).map_err(|fault| {
                let name = match task.code() {
                    Code::Step(work) | Code::Repeat(work) => work.id().into(),
                    code => format!("{code:?}"),
                };
                ErrorKind::Internal(format!("the simulated device found a fault in {name}: {fault}"))
            })?;
        }
        Ok(())
    }

    fn download(&mut self, range: Range<usize>) -> Result<()> {
        self.downloads.push((self.arena[range.start / 8..range.end.div_ceil(8)].to_vec(), range.len()));
        Ok(())
    }

    fn synchronize(&mut self, read: &mut dyn FnMut(&[u8])) -> Result<()> {
        self.downloads.drain(..).for_each(|(words, len)| read(&bytemuck::cast_slice(&words)[..len]));
        Ok(())
    }
}
