//! Tapes on a GPU. A block takes one tape at a time, and a thread carries four rows through each instruction.

use core::mem::MaybeUninit;
use core::ops::Range;

use super::score::Work;
use super::{Instruction, NOWHERE, REGISTERS, Tape, pitch, tag};
use crate::abi::plain_bytes;
use crate::arch::{Thread, atomic, unroll, unrolled};
use crate::declare::elementwise::MAX_ELEMENT_OPERANDS;
use crate::entry::Job;
use crate::entry::interpreter::{CARRIED, Carried, TILE};
use crate::memory::Shared;
use crate::team::device::DeviceTeam;
use crate::team::tuning::BLOCK_THREADS;
use crate::team::{Lane, Team};

/// The descriptor of the kernel. A grid with a workspace takes each tape together.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Tapes {
    /// The address of the first.
    pub first: u64,
    /// How many there are.
    pub count: u64,
    /// The address of a word that counts those which have been taken, from 0.
    pub taken: u64,
    /// The address of all instructions. Each register is written before it is read, and each position exists.
    pub code: u64,
    /// The address of all constants.
    pub constants: u64,
    /// The address of a loss for each.
    pub losses: u64,
    /// The address of the columns, which lie a [`pitch`] apart.
    pub columns: u64,
    /// How many rows they have: at least one.
    pub rows: u64,
    /// The address of each team's memory.
    pub memory: u64,
    /// Its size, which is at least the [`memory_words`](super::memory_words) of every tape.
    pub memory_words: u64,
    /// The most steps of a fit.
    pub max_steps: u64,
}

plain_bytes!(Tapes: 88);

/// What one thread reads and writes for a section. The columns start at its own first row.
#[derive(Clone, Copy)]
struct Section {
    code: *const Instruction,
    length: u32,
    constants: *const f64,
    columns: *const f64,
    results: *mut f64,
    pitch: u32,
    /// The rows from one of its tiles to the next.
    stride: u32,
    tiles: u32,
}

/// The kernel. `apply` runs the element function of that number, for operands that may be invalid.
///
/// # Safety
/// See [`Job`]. All threads of the grid call this.
#[inline(always)]
pub unsafe fn on_device(
    thread: Thread,
    job: Job<Tapes>,
    apply: impl Fn(u32, [Carried; MAX_ELEMENT_OPERANDS]) -> Carried + Copy,
) {
    // SAFETY: the caller's duty. The counter gives each tape, with its constants and its loss, to one team.
    unsafe {
        let tapes = *job.descriptor;
        let team = &DeviceTeam::new(thread, job.workspace);
        let (block, blocks) = team.position();
        let memory = (tapes.memory as *mut f64).add((thread.block() - block) * tapes.memory_words as usize);
        loop {
            let next = team.single(move |lane| {
                lane.watch().atomic(tapes.taken as *const u64);
                atomic::add(tapes.taken as *mut u64, 1)
            });
            if next >= tapes.count {
                return;
            }
            let tape = *(tapes.first as *const Tape).add(next as usize);
            let constants = (tapes.constants as *mut f64).add(tape.constants as usize);
            let work = Work {
                tape,
                rows: tapes.rows as usize,
                max_steps: tapes.max_steps as u32,
                constants: constants as usize,
                memory: memory as usize,
                leads: team.leads(),
            };
            let loss = work.score(
                team,
                #[inline(always)]
                |instructions: Range<usize>, rows, previous| {
                    let first = block * TILE + thread.index();
                    let section = Section {
                        code: (tapes.code as *const Instruction).add(instructions.start),
                        length: instructions.len() as u32,
                        constants,
                        columns: (tapes.columns as *const f64).wrapping_add(first),
                        results: memory.wrapping_add(first),
                        pitch: pitch(work.rows) as u32,
                        stride: (blocks * TILE) as u32,
                        tiles: rows.div_ceil(TILE).saturating_sub(block).div_ceil(blocks.max(1)) as u32,
                    };
                    let (is_valid, last) = run(&team.lane(), &section, previous, apply);
                    team.everyone(is_valid).then_some(last)
                },
            );
            if team.leads() {
                team.lane().store((tapes.losses as *mut f64).add(next as usize), loss);
            }
        }
    }
}

/// A kept result. The alignment lets it move in wide accesses.
#[derive(Clone, Copy)]
#[repr(align(16))]
struct Register(MaybeUninit<Carried>);

impl Section {
    #[inline(always)]
    fn column(&self, position: u16) -> usize {
        (u64::from(position) * u64::from(self.pitch)) as usize
    }

    /// # Safety
    /// The operand exists, and has been written.
    #[inline(always)]
    unsafe fn read(
        &self,
        lane: &Lane,
        operand: u16,
        registers: &[Register; REGISTERS],
        previous: Carried,
    ) -> Carried {
        let position = operand / tag::COUNT;
        // SAFETY: the caller's duty; every column is padded to whole tiles.
        unsafe {
            match operand % tag::COUNT {
                tag::COLUMN => {
                    let column = self.columns.add(self.column(position));
                    unrolled(|k| lane.load(column.add(k * BLOCK_THREADS)))
                }
                tag::REGISTER => registers[usize::from(position) % REGISTERS].0.assume_init(),
                tag::CONSTANT => [lane.load(self.constants.add(position.into())); CARRIED],
                _ => previous,
            }
        }
    }
}

/// Runs a section on the thread's rows. It tells whether all required results were valid, and gives one of the last.
///
/// # Safety
/// The section is as [`Tapes`] describes, and no other thread touches these rows of the results.
#[inline(never)]
unsafe fn run(
    lane: &Lane,
    section: &Section,
    previous: f64,
    apply: impl Fn(u32, [Carried; MAX_ELEMENT_OPERANDS]) -> Carried,
) -> (bool, f64) {
    let mut section = *section;
    let mut registers = [Register(MaybeUninit::uninit()); REGISTERS];
    let mut previous = [previous; CARRIED];
    for _ in 0..section.tiles {
        let mut is_valid = true;
        for position in 0..section.length {
            // SAFETY: the caller's duty.
            unsafe {
                let Instruction { operands: [a, b, c, d], function, keep, store, is_required } =
                    *section.code.add(position as usize);
                let mut operands = [[0.0; CARRIED]; MAX_ELEMENT_OPERANDS];
                operands[0] = section.read(lane, a, &registers, previous);
                if b != tag::UNUSED {
                    operands[1] = section.read(lane, b, &registers, previous);
                }
                if c != tag::UNUSED {
                    operands[2] = section.read(lane, c, &registers, previous);
                    operands[3] = section.read(lane, d, &registers, previous);
                }
                previous = apply(function.into(), operands);
                if keep != NOWHERE {
                    registers[usize::from(keep) % REGISTERS].0.write(previous);
                }
                if store != NOWHERE {
                    let column = section.results.add(section.column(store));
                    unroll::<CARRIED>(|k| lane.store(column.add(k * BLOCK_THREADS), previous[k]));
                }
                if is_required == 1 {
                    is_valid &= previous.is_finite();
                }
            }
        }
        if !is_valid {
            return (false, f64::NAN);
        }
        section.columns = section.columns.wrapping_add(section.stride as usize);
        section.results = section.results.wrapping_add(section.stride as usize);
    }
    (true, previous[0])
}
