//! A GPU on the host: the device's own code over a real arena, with every access checked.

#![allow(unsafe_code)]

mod grid;
mod kernels;
mod shadow;

use std::ops::Range;
use std::sync::Arc;

use mathblocks_ops::Slot;
use mathblocks_ops::runtime::Simulator;

use super::DeviceInfo;
use super::driver::{Code, Driver, Kernel, Queue};
use crate::value::buffer::zeroed;
use crate::{Error, ErrorKind, Result};
use shadow::{Arenas, Shadow};

const MEMORY: usize = 1 << 30;
/// What memory holds before it is written: a NaN, and a huge integer.
const POISON: u64 = 0x7ff4_dead_7ff4_dead;

pub struct Simulated(DeviceInfo, Arc<Arenas>);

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
        Self(info, Arc::default())
    }
}

impl Driver for Simulated {
    fn info(&self) -> &DeviceInfo {
        &self.0
    }

    fn resident_blocks(&self, _: &Code) -> Result<usize> {
        Ok(self.0.multiprocessors)
    }

    fn allocate(&self, bytes: usize, _: Range<usize>) -> Result<Box<dyn Queue>> {
        if bytes > MEMORY {
            return Err(Error::out_of_memory(bytes, MEMORY));
        }
        let mut arena = zeroed(bytes.div_ceil(8))?;
        arena.fill(f64::from_bits(POISON));
        let shadow = Shadow::new(arena.as_mut_ptr() as usize, bytes, self.1.clone());
        Ok(Box::new(SimulatedQueue { arena, shadow, kernels: Vec::new(), downloads: Vec::new() }))
    }
}

struct SimulatedQueue {
    arena: Vec<f64>,
    shadow: Shadow,
    kernels: Vec<Kernel>,
    /// Words, so that the bytes are aligned, and their length.
    downloads: Vec<(Vec<f64>, usize)>,
}

impl Queue for SimulatedQueue {
    fn base(&self) -> u64 {
        self.shadow.base() as u64
    }

    fn record(&mut self, kernels: Vec<Kernel>) -> Result<()> {
        self.kernels = kernels;
        Ok(())
    }

    fn upload(&mut self, range: Range<usize>, fill: &mut dyn FnMut(&mut [u8])) -> Result<()> {
        fill(&mut bytemuck::cast_slice_mut(&mut self.arena)[range.clone()]);
        self.shadow.mark_written(range);
        Ok(())
    }

    fn clear(&mut self, range: Range<usize>) -> Result<()> {
        self.upload(range, &mut |bytes| bytes.fill(0))
    }

    fn launch(&mut self) -> Result<()> {
        crate::cpu::check_arithmetic()?;
        let base = self.arena.as_mut_ptr() as usize;
        for Kernel { code, blocks, arguments, .. } in &self.kernels {
            if let (Code::Step(_), &[_, _, output, words @ 1..=u64::MAX, ..]) = (code, arguments) {
                // SAFETY: the output slot lies in the arena.
                let scratch = (unsafe { (output as *const Slot).read() }.scratch_pointer as usize - base) / 8;
                self.arena[scratch..][..words as usize].fill(f64::from_bits(POISON));
                self.shadow.mark_unwritten(8 * scratch..8 * (scratch + words as usize));
            }
            // SAFETY: `record`'s caller vouches for the arguments, and the grid runs every thread.
            let kernel = |simulator: &dyn Simulator| unsafe { kernels::run(code, simulator, *arguments) };
            grid::run(*blocks, &self.shadow, &kernel).map_err(|fault| {
                let name = if let Code::Step(work) | Code::Repeat(work) = code {
                    work.id().into()
                } else {
                    format!("{code:?}")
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
