//! A GPU on the host: the device's own code over a real arena, with every access checked.

#![allow(unsafe_code)]

mod grid;
mod shadow;

use std::ops::Range;

use mathblocks_ops::Slot;
use mathblocks_ops::runtime::{Access, BLOCK_THREADS, Launch, Simulator, Thread, chain_begin, chain_end};

use super::DeviceInfo;
use super::driver::{Driver, Kernel, Queue};
use crate::plan::{Chain, Work};
use crate::value::buffer::zeroed;
use crate::{Error, ErrorKind, Kind, Result};
use shadow::Shadow;

const MEMORY: usize = 1 << 30;
/// What memory holds before it is written: a NaN, and a huge integer.
const POISON: u64 = 0x7ff4_dead_7ff4_dead;

pub struct Simulated(DeviceInfo);

impl Simulated {
    pub fn new(blocks: usize) -> Self {
        let name = "simulated device".into();
        Self(DeviceInfo {
            ordinal: 0,
            name,
            compute_capability: (7, 5),
            multiprocessors: blocks,
            memory: MEMORY as u64,
        })
    }
}

impl Driver for Simulated {
    fn info(&self) -> &DeviceInfo {
        &self.0
    }

    fn resident_blocks(&self, _: &Work) -> Result<usize> {
        Ok(self.0.multiprocessors)
    }

    fn allocate(&self, bytes: usize, _: Range<usize>) -> Result<Box<dyn Queue>> {
        if bytes > MEMORY {
            return Err(Error::out_of_memory(bytes, MEMORY));
        }
        let mut arena = zeroed(bytes.div_ceil(8))?;
        arena.fill(f64::from_bits(POISON));
        let shadow = Shadow::new(arena.as_mut_ptr() as usize, bytes);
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

    fn launch(&mut self) -> Result<()> {
        let base = self.arena.as_mut_ptr() as usize;
        for Kernel {
            work, blocks, launch: [inputs, input_count, output, scratch_words, workspace], ..
        } in &self.kernels
        {
            let launch = Launch {
                inputs: *inputs as _,
                input_count: *input_count as usize,
                output: *output as _,
                scratch_words: *scratch_words as usize,
                workspace: *workspace as _,
            };
            // SAFETY: the layout put the output slot in the arena.
            let scratch = (unsafe { launch.output.read() }.scratch_pointer as usize).saturating_sub(base) / 8;
            self.arena[scratch..][..launch.scratch_words].fill(f64::from_bits(POISON));
            self.shadow.mark_unwritten(8 * scratch..8 * (scratch + launch.scratch_words));
            // SAFETY: `record`'s caller vouches for the launch, and each simulator outlives its thread.
            let kernel = |simulator: &dyn Simulator| unsafe {
                match work {
                    Work::Operation(operation) => (operation.0.device)(Thread::new(simulator), launch),
                    Work::Chain(chain) => chain_kernel(chain, simulator, launch),
                    Work::Custom(_) => unreachable!("the worker refuses it"),
                }
            };
            grid::run(*blocks, &self.shadow, &kernel).map_err(|fault| {
                let name = work.id();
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

/// The loads, calls and stores that the CUDA worker generates for a chain.
///
/// # Safety
/// The launch suits the chain, and all threads of the grid call this.
unsafe fn chain_kernel(chain: &Chain, simulator: &dyn Simulator, launch: Launch) {
    let (index, block, blocks) = simulator.position();
    let element = |access, slot: &Slot, kind: Kind, i: usize| {
        let address = slot.data_pointer as usize + i * kind.element_bytes();
        simulator.touch(access, address, kind.element_bytes());
        address
    };
    let (mut registers, mut all_finite) = (vec![0.0; chain.registers], true);
    // SAFETY: the caller's duty; `chain_begin` or the batch has checked the count against every array.
    unsafe {
        let count = if chain.per_sample {
            (*launch.output).count as usize
        } else {
            chain_begin(launch, chain.arrays())
        };
        for i in (block * BLOCK_THREADS + index..count).step_by(blocks * BLOCK_THREADS) {
            for (k, &kind) in chain.inputs.iter().enumerate() {
                let slot = &**launch.inputs.add(k);
                registers[k] = match kind {
                    Kind::Scalar => slot.scalar_value,
                    Kind::Boolean => (slot.boolean_value != 0).into(),
                    Kind::BooleanVector => {
                        (*(element(Access::Read, slot, kind, i) as *const i32) != 0).into()
                    }
                    _ => *(element(Access::Read, slot, kind, i) as *const f64),
                };
            }
            for link in &chain.links {
                registers[link.target] =
                    (link.function().one)(link.operands.map(|register| registers[register]));
            }
            for (k, &(register, kind)) in chain.outputs.iter().enumerate() {
                let (address, word) =
                    (element(Access::Write, &*launch.output.add(k), kind, i), registers[register]);
                all_finite &= word.is_finite();
                match kind {
                    Kind::BooleanVector => *(address as *mut i32) = (word != 0.0).into(),
                    _ => *(address as *mut f64) = word,
                }
            }
        }
        if !chain.per_sample {
            chain_end(Thread::new(simulator), launch, chain.arrays(), all_finite);
        }
    }
}
