//! Tapes on the CPU. Each thread takes whole tapes, and a tile of rows through each instruction at a time.

use std::ops::Range;
use std::sync::{Mutex, PoisonError};

use mathblocks_ops::runtime::tape::{self, Instruction, Machine, NOWHERE, REGISTERS, tag};
use mathblocks_ops::runtime::{CpuTeam, Isa};
use rayon::prelude::*;

use super::CpuWorker;
use super::shared_calls::SHARED;
use super::tile::all_finite;
use crate::plan::tape::TapeSet;
use crate::value::buffer::zeroed;
use crate::worker::Columns;
use crate::{Error, Operation, Result};

/// So many rows of a usual tape's columns, registers and constants fit the first-level cache.
pub(super) const TILE: usize = 256;

/// Cells, and whether they are sure to have no holes.
pub(super) type Column<'a> = (&'a [f64], bool);

#[repr(align(64))]
struct Tile([f64; TILE]);

/// A result. Its tile changes places with others, so that nothing is copied.
struct Register {
    tile: Box<Tile>,
    is_valid: bool,
}

impl Register {
    fn new() -> Self {
        Self { tile: Box::new(Tile([0.0; TILE])), is_valid: true }
    }
}

/// What one thread needs, apart from the memory for whole columns.
struct Registers {
    /// Those that tapes name, and then one for a result that only the next instruction reads.
    kept: Vec<Register>,
    target: Register,
    constants: Vec<Tile>,
}

struct Interpreter<'a> {
    code: &'a [Instruction],
    columns: &'a [Column<'a>],
    /// The results of the calls that tapes share.
    shared: &'a [(Vec<f64>, bool)],
    pitch: usize,
    isa: Isa,
    registers: &'a mut Registers,
}

impl Machine for Interpreter<'_> {
    fn run(
        &mut self,
        section: Range<usize>,
        rows: usize,
        total: f64,
        numbers: &[f64],
        results: &mut [f64],
    ) -> Option<f64> {
        let Registers { kept, target, constants } = self.registers;
        constants.resize_with(constants.len().max(numbers.len()), || Tile([0.0; TILE]));
        constants.iter_mut().zip(numbers).for_each(|(tile, &number)| tile.0[..rows.min(TILE)].fill(number));
        let mut previous = REGISTERS;
        kept[previous].tile.0[0] = total;
        kept[previous].is_valid = false;
        for first in (0..rows).step_by(TILE) {
            let len = TILE.min(rows - first);
            for instruction in &self.code[section.clone()] {
                let cells = &mut target.tile.0[..len];
                target.is_valid = if instruction.function == SHARED {
                    let (shared, is_valid) = &self.shared[usize::from(instruction.operands[0])];
                    cells.copy_from_slice(&shared[first..][..len]);
                    *is_valid
                } else {
                    let mut operands = [&[][..]; 4];
                    let mut are_valid = true;
                    let mut read = &[][..];
                    for (operand, encoded) in operands.iter_mut().zip(instruction.operands) {
                        let position = usize::from(encoded / tag::COUNT);
                        let register =
                            |position: usize| (&kept[position].tile.0[..], kept[position].is_valid);
                        let is_valid;
                        (read, is_valid) = match encoded % tag::COUNT {
                            tag::PREVIOUS => register(previous),
                            tag::REGISTER => register(position),
                            tag::COLUMN => (&self.columns[position].0[first..], self.columns[position].1),
                            tag::CONSTANT => (&constants[position].0[..], true),
                            _ => (read, true),
                        };
                        *operand = &read[..len];
                        are_valid &= is_valid;
                    }
                    let function = Operation::from_number(instruction.function).element_function()?;
                    function.columns(self.isa, &operands, are_valid, cells)
                };
                if instruction.is_required == 1 && !target.is_valid && !all_finite(cells) {
                    return None;
                }
                if instruction.store != NOWHERE {
                    results[usize::from(instruction.store) * self.pitch + first..][..len]
                        .copy_from_slice(cells);
                }
                previous = usize::from(instruction.keep).min(REGISTERS);
                std::mem::swap(target, &mut kept[previous]);
            }
        }
        Some(kept[previous].tile.0[0])
    }
}

impl CpuWorker {
    pub(in crate::worker) fn for_each<T: Send>(
        &self,
        items: impl Iterator<Item = T>,
        work: impl Fn(T) + Sync,
    ) {
        let items = Vec::from_iter(items);
        match self.threads.as_ref().filter(|_| items.len() > 1) {
            Some(threads) => threads.enter(|| items.into_par_iter().with_max_len(1).for_each(&work)),
            None => items.into_iter().for_each(work),
        }
    }

    pub(in crate::worker) fn run_tapes(
        &self,
        columns: &Columns,
        sets: &mut [&mut TapeSet],
        max_steps: u32,
    ) -> Result<()> {
        super::check_arithmetic()?;
        let rows = columns.rows;
        let words = tape::memory_words(rows, sets.iter().map(|set| set.most_parameters()).max().unwrap_or(0));
        let threads = self.threads().min(sets.len()).min(self.memory_limit / (8 * words));
        if threads == 0 {
            return Err(Error::out_of_memory(8 * words, self.memory_limit));
        }
        let cells = |column: usize| (columns.cells(column), !columns.values[column].kind().has_holes());
        let columns = &Vec::from_iter((0..columns.values.len()).map(cells));
        let memories = (0..threads).map(|_| zeroed(words)).collect::<Result<Vec<_>>>()?;
        let shared = &self.share_calls(columns, rows, sets, self.memory_limit - threads * 8 * words)?;
        let waiting = Mutex::new(sets.iter_mut());
        self.for_each(memories.into_iter(), |mut memory| {
            let team = CpuTeam::new(None, self.isa);
            let kept = (0..=REGISTERS).map(|_| Register::new()).collect();
            let registers = &mut Registers { kept, target: Register::new(), constants: Vec::new() };
            let next = || waiting.lock().unwrap_or_else(PoisonError::into_inner).next();
            for set in std::iter::from_fn(next) {
                for position in 0..set.tapes.len() {
                    let own = set.constants_of(position);
                    let pitch = tape::pitch(rows);
                    let machine = &mut Interpreter {
                        code: &set.code,
                        columns,
                        shared,
                        pitch,
                        isa: self.isa,
                        registers,
                    };
                    let tape = set.tapes[position];
                    let constants = &mut set.constants[own];
                    set.losses.push(tape::on_cpu(
                        &team,
                        tape,
                        rows,
                        max_steps,
                        constants,
                        &mut memory,
                        machine,
                    ));
                }
            }
        });
        Ok(())
    }
}
