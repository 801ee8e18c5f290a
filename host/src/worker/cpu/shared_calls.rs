//! Calls such as `sin(x)`, which many tapes of a generation make on the same data. Each is computed once.

use std::cmp::Reverse;

use foldhash::HashMap;
use mathblocks_ops::runtime::tape::{Instruction, tag};
use mathblocks_ops::runtime::{ElementFunction, Isa};

use super::CpuWorker;
use super::tapes::{Column, TILE};
use crate::plan::tape::TapeSet;
use crate::value::buffer::zeroed;
use crate::{Operation, Result};

/// In place of a function: the instruction takes the shared result whose position is its first operand.
pub const SHARED: u16 = u16::MAX;
/// A rarer call saves less than its column costs.
const MIN_USES: usize = 4;
const MAX_CALLS: usize = 256;
const MAX_BYTES: usize = 64 << 20;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Operand {
    Column(u16),
    /// The bits of a number that is not fitted.
    Number(u64),
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Call {
    function: u16,
    operands: [Operand; 4],
}

fn element_function(number: u16) -> &'static ElementFunction {
    Operation::from_number(number).element_function().expect("a tape calls only these")
}

impl Call {
    /// The instruction's call, if it is costly and reads a column and nothing that differs between tapes.
    fn of(instruction: &Instruction, constants: &[f64], parameters: usize) -> Option<Self> {
        element_function(instruction.function).slow?;
        let mut operands = [Operand::Number(0); 4];
        for (operand, encoded) in operands.iter_mut().zip(instruction.operands) {
            let position = encoded / tag::COUNT;
            match encoded % tag::COUNT {
                tag::UNUSED => {}
                tag::COLUMN => *operand = Operand::Column(position),
                tag::CONSTANT if usize::from(position) >= parameters => {
                    *operand = Operand::Number(constants[usize::from(position)].to_bits());
                }
                _ => return None,
            }
        }
        let reads_column = operands.iter().any(|operand| matches!(operand, Operand::Column(_)));
        reads_column.then_some(Self { function: instruction.function, operands })
    }

    /// Writes its result for each row, and tells whether all are sure to be valid.
    fn compute(self, isa: Isa, columns: &[Column], results: &mut [f64]) -> bool {
        let numbers = self.operands.map(|operand| match operand {
            Operand::Number(bits) => [f64::from_bits(bits); TILE],
            Operand::Column(_) => [0.0; TILE],
        });
        let mut are_valid = true;
        for (tile, results) in results.chunks_mut(TILE).enumerate() {
            let operands: [Column; 4] = std::array::from_fn(|k| match self.operands[k] {
                Operand::Column(position) => {
                    let (cells, is_valid) = columns[usize::from(position)];
                    (&cells[tile * TILE..], is_valid)
                }
                Operand::Number(_) => (&numbers[k][..], true),
            });
            let cells = operands.map(|(cells, _)| &cells[..results.len()]);
            let has_no_holes = operands.iter().all(|&(_, is_valid)| is_valid);
            are_valid &= element_function(self.function).columns(isa, &cells, has_no_holes, results);
        }
        are_valid
    }
}

/// The calls of a set that could be shared, each with the position of its instruction.
fn calls_of(set: &TapeSet) -> Vec<(usize, Call)> {
    let mut calls = Vec::new();
    for tape in &set.tapes {
        let constants = &set.constants[tape.constants as usize..];
        for position in tape.sections[0] as usize..tape.sections[2] as usize {
            let call = Call::of(&set.code[position], constants, tape.parameters.into());
            calls.extend(call.map(|call| (position, call)));
        }
    }
    calls
}

impl CpuWorker {
    /// Computes the most frequent calls within so many bytes, and marks their instructions as [`SHARED`]. It gives
    /// each one's results, and whether all of those are sure to be valid.
    pub(super) fn share_calls(
        &self,
        columns: &[Column],
        rows: usize,
        sets: &mut [&mut TapeSet],
        bytes: usize,
    ) -> Result<Vec<(Vec<f64>, bool)>> {
        // On fewer rows, looking for a call takes as long as making it.
        if rows < TILE {
            return Ok(Vec::new());
        }
        let mut found = vec![Vec::new(); sets.len()];
        self.for_each(sets.iter().zip(&mut found), |(set, calls)| *calls = calls_of(set));
        let mut uses = HashMap::<Call, Vec<(usize, usize)>>::default();
        for (set, calls) in found.into_iter().enumerate() {
            calls
                .into_iter()
                .for_each(|(position, call)| uses.entry(call).or_default().push((set, position)));
        }
        let mut frequent = Vec::from_iter(uses.into_iter().filter(|(_, uses)| uses.len() >= MIN_USES));
        frequent.sort_unstable_by_key(|(_, uses)| (Reverse(uses.len()), uses[0]));
        frequent.truncate(MAX_CALLS.min(bytes.min(MAX_BYTES) / (8 * rows)));

        let mut results = frequent.iter().map(|_| Ok((zeroed(rows)?, false))).collect::<Result<Vec<_>>>()?;
        self.for_each(frequent.iter().zip(&mut results), |((call, _), (cells, is_valid))| {
            *is_valid = call.compute(self.isa, columns, cells);
        });
        for (shared, (_, uses)) in (0..).zip(frequent) {
            for (set, position) in uses {
                let instruction = &mut sets[set].code[position];
                instruction.function = SHARED;
                instruction.operands[0] = shared;
            }
        }
        Ok(results)
    }
}
