//! What a worker runs: the steps that a program's outputs need, with element-wise chains fused.

mod chain;
mod fusion;
mod panel;

use std::sync::Arc;

use foldhash::{HashMap, HashMapExt};
use mathblocks_ops::Slot;
use mathblocks_ops::runtime::panel::Crew;
use mathblocks_ops::runtime::{Plan, Size, Sketch, Stop};

pub use chain::{Chain, End, Port};
pub use fusion::Chains;
pub use panel::Panel;

use crate::custom::Custom;
use crate::program::Role;
use crate::value::types::{MAX_SIZE, representable};
use crate::{Error, ErrorKind, Kind, Operation, Program, Reason, Result};

/// One pass over memory, or one kernel.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Work {
    Operation(Operation),
    Chain(Arc<Chain>),
    Panel(Arc<Panel>),
    /// The user's own, which only the CPU runs.
    Custom(Custom),
}

/// Work that gives one node its value. Nodes are known by their index.
#[derive(Clone, Debug)]
pub struct Step {
    pub node: usize,
    pub work: Work,
    pub operands: Box<[usize]>,
}

#[derive(Debug)]
pub struct Schedule {
    /// Each after those that it needs.
    pub steps: Vec<Step>,
    /// The node that holds each output.
    pub outputs: Vec<usize>,
    /// For each node, how many operands and outputs refer to it.
    pub uses: Vec<u32>,
}

impl Schedule {
    pub fn new(program: &Program, how: Chains) -> Self {
        let Self { steps, outputs, .. } = Self::unfused(program);
        Self::counted(program, fusion::fuse(program, steps, &outputs, how), outputs)
    }

    /// One step for each distinct operation that an output needs.
    pub fn unfused(program: &Program) -> Self {
        let nodes = program.nodes();
        let mut needed = vec![false; nodes.len()];
        program.outputs().for_each(|(_, id)| needed[id.index()] = true);
        for (index, node) in nodes.iter().enumerate().rev() {
            if needed[index] {
                node.operands().iter().for_each(|id| needed[id.index()] = true);
            }
        }
        // The first node that has the same value as each.
        let mut first: Vec<usize> = (0..nodes.len()).collect();
        let (mut steps, mut applications) = (Vec::new(), HashMap::with_capacity(nodes.len() / 2));
        let (mut constants, mut inputs) = (HashMap::new(), HashMap::new());
        for (index, node) in nodes.iter().enumerate().filter(|&(index, _)| needed[index]) {
            match &node.role {
                // Only the programs of a population have several nodes for one input.
                Role::Input(position) => first[index] = *inputs.entry(position).or_insert(index),
                Role::Constant(value) => {
                    let bits = (value.ty(), value.invalid_reason(), value.lone_bits(), value.payload());
                    first[index] = *constants.entry(bits).or_insert(index);
                }
                Role::Apply(work, operands) => {
                    let operands: Box<[usize]> = operands.iter().map(|id| first[id.index()]).collect();
                    first[index] = *applications.entry((work, operands.clone())).or_insert(index);
                    if first[index] == index {
                        steps.push(Step { node: index, work: work.clone(), operands });
                    }
                }
            }
        }
        Self::counted(program, steps, program.outputs().map(|(_, id)| first[id.index()]).collect())
    }

    /// For each node, the position of the step that makes it.
    pub fn makers(&self) -> Vec<Option<usize>> {
        let mut makers = vec![None; self.uses.len()];
        self.steps.iter().enumerate().for_each(|(position, step)| makers[step.node] = Some(position));
        makers
    }

    fn counted(program: &Program, steps: Vec<Step>, outputs: Vec<usize>) -> Self {
        let mut uses = vec![0; program.nodes().len()];
        steps.iter().flat_map(|step| &step.operands).chain(&outputs).for_each(|&node| uses[node] += 1);
        Self { steps, outputs, uses }
    }
}

impl Work {
    /// What this needs for such operands, or why they have no result.
    pub fn plan(&self, operands: &[Sketch]) -> Result<Plan, Reason> {
        match self {
            Self::Operation(operation) => (operation.0.plan)(operands),
            Self::Chain(chain) => chain.plan(operands),
            Self::Panel(panel) => panel.plan(operands, Crew::DEVICE),
            // It finds its own memory, and devices refuse it.
            Self::Custom(_) => Err(Reason::Given),
        }
    }

    /// How messages and stored programs name it.
    pub fn id(&self) -> &str {
        match self {
            Self::Operation(operation) => operation.id(),
            Self::Chain(_) => "a chain",
            Self::Panel(panel) => &panel.id,
            Self::Custom(custom) => custom.id(),
        }
    }
}

/// The memory that a step gets.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Room {
    /// Elements of the result.
    pub capacity: usize,
    pub scratch_words: usize,
}

impl Room {
    /// The room for `plan`. A size that is still open gets none.
    pub fn of(plan: &Plan) -> Result<Self> {
        let number = |size: Size, what: &str, limit: usize| match size {
            Size::Unknown => Ok(0),
            _ => size.get().filter(|&size| size <= limit).ok_or_else(|| {
                let size = size.get().map_or("over 2^63".into(), |size| size.to_string());
                Error::from(ErrorKind::TooLarge(format!("{what} would be {size}, and the limit is {limit}")))
            }),
        };
        number(plan.result.sizes[0], "a size of the result", MAX_SIZE)?;
        Ok(Self {
            capacity: number(plan.capacity, "the result's element count", MAX_SIZE)?,
            scratch_words: number(plan.scratch, "the count of scratch words", usize::MAX >> 8)?,
        })
    }

    /// This room, with the capacity that a body asked for.
    pub fn grown_to(self, capacity: usize) -> Result<Self> {
        Ok(Self { capacity: self.capacity.max(representable(capacity)? as usize), ..self })
    }

    pub fn payload_words(self, kind: Kind) -> usize {
        (self.capacity * kind.element_bytes()).div_ceil(8)
    }
}

/// What an output slot says: nothing for a valid value, or why the data has no result.
pub fn invalid_reason(slot: &Slot) -> Result<Option<Reason>> {
    match Stop::of(slot) {
        None => Ok(None),
        Some(Stop::Invalid(reason)) => Ok(Some(reason)),
        Some(stop) => Err(broken_plan(stop)),
    }
}

/// The error for a stop that is not about the data.
pub fn broken_plan(stop: Stop) -> Error {
    ErrorKind::Internal(format!("an operation broke its plan ({stop:?})")).into()
}
