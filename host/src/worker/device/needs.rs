//! How much memory each step gets before anything has run.
//!
//! A step whose operands' sizes are certain gets exactly what it needs. Any other gets a guess from
//! its operands' bounds, and at least what it was seen to need; its kernel checks that this is
//! enough, and the worker plans again if not.

use std::collections::HashMap;

use mathblocks_ops::Slot;
use mathblocks_ops::runtime::{Size, Sketch, Stop};

use crate::plan::{Room, Step, Work};
use crate::program::Role;
use crate::{Kind, Program, Result, Value};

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
    pub const NOTHING: Self = Self {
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
            .map(|(&node, sketch)| sketch.count(program.node(node).ty().kind()));
        let elements = counts.chain([plan.capacity, plan.work]).filter_map(Size::get).max().unwrap_or(0);
        Ok(Self { room, elements, result: plan.result, certain: !plan.bounded })
    }

    /// What `step` needs, if it had this need and ran out of room although its operands were valid.
    pub fn learnt(
        self,
        program: &Program,
        step: &Step,
        operands: &[Slot],
        result: &Slot,
    ) -> Result<Option<Self>> {
        let Some(Stop::Outgrown(count)) = Stop::of(result) else { return Ok(None) };
        if operands.iter().any(|slot| slot.valid == 0) {
            return Ok(None);
        }
        let sketches =
            step.operands.iter().zip(operands).map(|(&node, slot)| Sketch::of(program.kind(node), slot));
        let mut need = self.or(Self::of(program, step, &sketches.collect::<Vec<_>>())?);
        need.room = need.room.grown_to(count).map_err(|error| error.at(program.describe(step.node)))?;
        Ok((need.room != self.room).then_some(need))
    }

    /// The bytes of a valid result of this kind, or 0 if only running can tell.
    pub fn certain_bytes(self, kind: Kind) -> usize {
        if self.certain { 8 * self.room.payload_words(kind) } else { 0 }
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

/// The error for a step that stopped although it has all that it asks for.
pub fn nothing_learnt() -> crate::Error {
    crate::ErrorKind::Internal("a step ran out of the room that it asked for".into()).into()
}

/// What is known of a value before anything has run.
#[derive(Clone, Copy)]
pub struct Estimate {
    pub sketch: Sketch,
    /// Whether the sizes are those of a valid value, and not just bounds.
    pub is_certain: bool,
}

impl Estimate {
    pub fn of(value: &Value) -> Self {
        Self { sketch: value.sketch(), is_certain: value.is_valid() }
    }
}

/// The need of each step, or why it is sure to be too large. `seen` holds what runs have shown, by
/// node. Without `guess`, a step that is uncertain gets no more than that.
pub fn needs(
    program: &Program,
    steps: &[Step],
    inputs: &[Estimate],
    seen: &HashMap<usize, Need>,
    guess: bool,
) -> impl Iterator<Item = Result<Need>> {
    let start = |node: crate::Node| match node.role() {
        Role::Input(position) => inputs[position],
        Role::Constant(value) => Estimate::of(value),
        Role::Apply(_) | Role::Loop(_) | Role::LoopResult(_) => {
            Estimate { sketch: Sketch::UNKNOWN, is_certain: false }
        }
    };
    let mut known: Vec<Estimate> = program.nodes().map(start).collect();
    let plan_step = move |step: &Step| {
        let operands: Vec<_> = step.operands.iter().map(|&node| known[node].sketch).collect();
        let computed_count = |k: usize| match &step.work {
            Work::Operation(operation) => operation.0.operands[k].whole && operands[k].value.is_none(),
            // The groups of `by-group:` are one operand more than the operation has.
            Work::Panel(panel) => {
                panel.operation.0.operands.get(k).is_some_and(|operand| operand.whole)
                    && operands[k].value.is_none()
            }
            Work::Chain(_) | Work::Custom(_) | Work::Loop => false,
        };
        // An operand that an operation makes may yet be invalid, so only the program's own are sure to be too large.
        let sure = step.operands.iter().all(|&node| program.node(node).operation_id().is_none());
        let certain =
            step.operands.iter().enumerate().all(|(k, &node)| known[node].is_certain && !computed_count(k));
        let mut need = match Need::of(program, step, &operands) {
            Err(error) if certain && sure => return Err(error),
            Ok(need) if guess || certain && sure => Need { certain: certain && need.certain, ..need },
            _ => Need { certain: false, ..Need::NOTHING },
        };
        if let Some(&seen) = seen.get(&step.node) {
            need = need.or(seen);
        }
        known[step.node] = Estimate { sketch: need.result, is_certain: need.certain };
        Ok(need)
    };
    steps.iter().map(plan_step)
}
