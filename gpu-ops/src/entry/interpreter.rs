//! The chains of a population, run from instructions so that no formula needs compiling.
//!
//! A thread carries four elements through each instruction, which pays for decoding it. A result
//! stays in the thread's registers for the next instruction, and goes to its buffer only if a later
//! one needs it.

use super::{Job, Launch, chain};
use crate::abi::plain_bytes;
use crate::arch::{Thread, unroll, unrolled};
use crate::declare::elementwise::{MAX_ELEMENT_OPERANDS, canonical};
use crate::memory::Shared;
use crate::team::device::DeviceTeam;
use crate::team::tuning::BLOCK_THREADS;

pub(super) const CARRIED: usize = 4;
/// The elements that a block takes at a time, which is also the words of one kept result.
pub const TILE: usize = CARRIED * BLOCK_THREADS;

/// One thread's elements of an operand or a result.
pub type Carried = [f64; CARRIED];

/// An operand is one of these tags, added to an address that is a multiple of 8.
pub mod tag {
    /// The last instruction's result.
    pub const PREVIOUS: u64 = 0;
    /// A kept result, with eight times its number for an address.
    pub const KEPT: u64 = 1;
    /// An array of numbers.
    pub const NUMBERS: u64 = 2;
    /// An array of flags.
    pub const FLAGS: u64 = 3;
    /// One number.
    pub const SCALAR: u64 = 4;
    /// One flag.
    pub const BOOLEAN: u64 = 5;
}

/// One call of an element function.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Instruction {
    /// Tagged addresses.
    pub operands: [u64; MAX_ELEMENT_OPERANDS],
    /// The function's number.
    pub function: u32,
    /// The number under which the result is kept, or `u32::MAX`.
    pub keep: u32,
}

/// One chain.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Formula {
    /// As in a [`Launch`].
    pub inputs: u64,
    /// As in a [`Launch`].
    pub input_count: u64,
    /// Marks the inputs that are arrays.
    pub arrays: u64,
    /// As in a [`Launch`].
    pub output: u64,
    /// The tagged address of the output's payload.
    pub result: u64,
    /// The address of the instructions.
    pub code: u64,
    /// How many there are.
    pub length: u64,
    /// 1 if each element has its own validity, and 0 if an invalid one makes the whole result invalid.
    pub is_valid_by_element: u64,
}

/// The descriptor of the kernel. Each block takes whole formulas; a grid with a workspace takes one together.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Formulas {
    /// The address of the first.
    pub first: u64,
    /// How many there are.
    pub count: u64,
    /// The address of a buffer for each block.
    pub buffers: u64,
    /// A buffer's words: [`TILE`] for each kept result.
    pub buffer_words: u64,
}

plain_bytes!(Instruction: 40, Formula: 64, Formulas: 32);

/// The kernel. `apply` runs the element function of that number, for operands that may be invalid.
///
/// # Safety
/// See [`Job`]. All threads of the grid call this.
#[inline(always)]
pub unsafe fn interpret(
    thread: Thread,
    job: Job<Formulas>,
    apply: impl Fn(u32, [Carried; MAX_ELEMENT_OPERANDS]) -> Carried,
) {
    // SAFETY: the caller's duty. `begin` has checked the count against every array, each element
    // of the result goes to one thread, and a thread touches only its own words of the buffer.
    unsafe {
        let descriptor = *job.descriptor;
        let team = DeviceTeam::new(thread, job.workspace);
        let lane = &team.lane();
        let (block, blocks) = team.position();
        let buffer = (descriptor.buffers as *mut f64)
            .add(thread.block() * descriptor.buffer_words as usize + thread.index());
        let kept = |number: usize, k: usize| buffer.add(number * TILE + k * BLOCK_THREADS);
        let mut next = thread.block() - block;
        while next < descriptor.count as usize {
            let formula = *(descriptor.first as *const Formula).add(next);
            let launch = Launch {
                inputs: formula.inputs as _,
                input_count: formula.input_count as usize,
                output: formula.output as _,
                scratch_words: 0,
                workspace: job.workspace,
            };
            let count = chain::begin(launch, formula.arrays);
            let mut first = block * TILE + thread.index();
            let mut finite = true;
            while first < count && finite {
                let index = |k: usize| (first + k * BLOCK_THREADS).min(count - 1);
                let flag = |address: *const i32| f64::from(lane.load(address) != 0);
                let mut previous = [0.0; CARRIED];
                for position in 0..formula.length as usize {
                    let instruction = *(formula.code as *const Instruction).add(position);
                    let operands = unrolled(
                        #[inline(always)]
                        |place| {
                            let address = (instruction.operands[place] & !7) as usize;
                            match instruction.operands[place] & 7 {
                                tag::PREVIOUS => previous,
                                tag::NUMBERS => {
                                    unrolled(|k| lane.load((address as *const f64).add(index(k))))
                                }
                                tag::KEPT => unrolled(|k| lane.load(kept(address / 8, k))),
                                tag::SCALAR => [lane.load(address as *const f64); CARRIED],
                                tag::FLAGS => unrolled(|k| flag((address as *const i32).add(index(k)))),
                                _ => [flag(address as *const i32); CARRIED],
                            }
                        },
                    );
                    previous = apply(instruction.function, operands);
                    if instruction.keep != u32::MAX {
                        unroll::<CARRIED>(|k| lane.store(kept(instruction.keep as usize, k), previous[k]));
                    }
                }
                finite = previous.is_finite() || formula.is_valid_by_element == 1;
                let address = formula.result & !7;
                let wants_flags = formula.result & 7 == tag::FLAGS;
                unroll::<CARRIED>(
                    #[inline(always)]
                    |k| match first + k * BLOCK_THREADS {
                        index if index >= count => {}
                        index if wants_flags => {
                            lane.store((address as *mut i32).add(index), (previous[k] != 0.0).into())
                        }
                        index => lane.store((address as *mut f64).add(index), canonical(previous[k])),
                    },
                );
                first += blocks * TILE;
            }
            let all_finite = chain::vote(thread, finite);
            if thread.index() == 0 {
                chain::end(thread, launch, formula.arrays, all_finite);
            }
            next += thread.blocks();
        }
    }
}
