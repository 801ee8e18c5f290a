//! How much memory each step gets before anything has run.
//!
//! A step whose operands' sizes are certain gets exactly what it needs. Any other gets a guess from
//! its operands' bounds, and at least what it was seen to need; its kernel checks that this is
//! enough, and the worker plans again if not.

use std::collections::HashMap;

use mathblocks_ops::runtime::{Size, Sketch};

use crate::plan::{Room, Step, Work};
use crate::program::Role;
use crate::{Program, Result, Value};

/// What one step needs.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Need {
    pub room: Room,
    /// The elements in its widest phase.
    pub elements: usize,
    /// Its result, with a bound in place of a count that the data decides.
    result: Sketch,
    certain: bool,
}

impl Need {
    const NOTHING: Self = Self {
        room: Room { capacity: 0, scratch_words: 0 },
        elements: 0,
        result: Sketch::UNKNOWN,
        certain: true,
    };

    /// What `step` needs for these operands.
    pub fn of(program: &Program, step: &Step, operands: &[Sketch]) -> Result<Self> {
        let Ok(plan) = step.work.plan(operands) else { return Ok(Self::NOTHING) };
        let room = Room::of(&plan).map_err(|error| error.at(program.describe(step.node)))?;
        let counts = step
            .operands
            .iter()
            .zip(operands)
            .map(|(&node, sketch)| sketch.count(program.nodes()[node].ty().kind()));
        let elements = counts.chain([plan.capacity, plan.work]).filter_map(Size::get).max().unwrap_or(0);
        Ok(Self { room, elements, result: plan.result, certain: !plan.bounded })
    }

    /// Enough for both.
    pub fn or(self, other: Self) -> Self {
        let room = Room {
            capacity: self.room.capacity.max(other.room.capacity),
            scratch_words: self.room.scratch_words.max(other.room.scratch_words),
        };
        let result = if self.room.capacity > other.room.capacity { self.result } else { other.result };
        Self {
            room,
            elements: self.elements.max(other.elements),
            result,
            certain: self.certain && other.certain,
        }
    }
}

/// The need of each step. `seen` holds what runs have shown, by node. Without `guess`, a step that
/// is uncertain gets no more than that.
pub fn needs(
    program: &Program,
    inputs: &[Value],
    seen: &HashMap<usize, Need>,
    guess: bool,
) -> Result<Vec<Need>> {
    let start = |node: &crate::Node| match &node.role {
        &Role::Input(position) => (inputs[position].sketch(), inputs[position].is_valid()),
        Role::Constant(value) => (value.sketch(), value.is_valid()),
        Role::Apply(..) => (Sketch::UNKNOWN, false),
    };
    let mut known: Vec<(Sketch, bool)> = program.nodes().iter().map(start).collect();
    let plan_step = |step: &Step| {
        let operands: Vec<_> = step.operands.iter().map(|&node| known[node].0).collect();
        let computed_count = |k: usize| match step.work {
            Work::Operation(operation) => operation.0.operands[k].whole && operands[k].value.is_none(),
            Work::Chain(_) | Work::Custom(_) => false,
        };
        // An operand that an operation makes may yet be invalid, so only the program's own are sure to be too large.
        let sure = step.operands.iter().all(|&node| program.nodes()[node].operation().is_none());
        let certain = step.operands.iter().enumerate().all(|(k, &node)| known[node].1 && !computed_count(k));
        let mut need = match Need::of(program, step, &operands) {
            Err(error) if certain && sure => return Err(error),
            Ok(need) if guess || certain && sure => Need { certain: certain && need.certain, ..need },
            _ => Need { certain: false, ..Need::NOTHING },
        };
        if let Some(&seen) = seen.get(&step.node) {
            need = need.or(seen);
        }
        known[step.node] = (need.result, need.certain);
        Ok(need)
    };
    program.schedule().steps.iter().map(plan_step).collect()
}
