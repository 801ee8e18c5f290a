//! What a worker runs: the steps that a program's outputs need, with element-wise chains fused.

mod chain;
mod columns;
mod fusion;
pub mod kernel;
mod panel;
pub mod population;
pub mod sample;
pub mod tape;

use std::sync::Arc;

use mathblocks_ops::Slot;
use mathblocks_ops::runtime::panel::LineBuffers;
use mathblocks_ops::runtime::{Plan, Size, Sketch, Stop};
use smallvec::SmallVec;

pub use chain::{Chain, ChainBuilder};
pub use fusion::Chains;
use kernel::Kernel;

pub(crate) use crate::catalog::Panel;
use crate::catalog::{Callee, Custom, Prefix};
use crate::program::{Role, Sharing};
use crate::value::types::{MAX_SIZE, representable};
use crate::{Error, ErrorKind, Kind, Node, Operation, Program, Reason, Result};

/// One pass over memory, or one kernel.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Work {
    Operation(Operation),
    Chain(Arc<Kernel>),
    Panel(Arc<Panel>),
    /// The user's own, which only the CPU runs.
    Custom(Custom),
    /// A loop or one of its results. A program that has these runs in stages, or is lowered to one kernel.
    Loop,
}

/// Work that gives one node its value. Nodes are known by their index.
#[derive(Clone, Debug)]
pub struct Step {
    pub node: usize,
    pub work: Work,
    pub operands: Operands,
}

/// The nodes that a step reads.
pub type Operands = SmallVec<[usize; 4]>;

impl Step {
    /// The step of a node alone, unless it is an input or a constant.
    fn of(node: Node, sharing: &Sharing) -> Option<Self> {
        Some(Self { node: node.index(), work: Work::of(node)?, operands: sharing.operands(node).collect() })
    }
}

/// The steps of a program, in an order in which they can run.
#[derive(Debug)]
pub struct Schedule {
    /// Each after those that it needs.
    pub steps: Vec<Step>,
    /// The node that holds each output.
    pub outputs: Vec<usize>,
    /// For each node, how many operands and outputs refer to it.
    pub uses: Vec<u32>,
}

impl Program {
    /// The schedule with compiled chains. It is made on first use, and clones of the program share it.
    pub(crate) fn schedule(&self) -> &Schedule {
        self.cached_plan(|| Schedule::new(self, Chains::Compiled))
    }
}

/// The node that holds each output.
fn output_nodes(program: &Program, sharing: &Sharing) -> Vec<usize> {
    program.outputs().map(|(_, id)| sharing.representative(id.index())).collect()
}

impl Schedule {
    pub fn new(program: &Program, how: Chains) -> Self {
        let sharing = Sharing::of(program);
        let outputs = output_nodes(program, &sharing);
        Self::counted(program, fusion::fused_steps(program, &sharing, &outputs, how), outputs)
    }

    /// One step for each distinct operation that an output needs.
    pub fn unfused(program: &Program) -> Self {
        let sharing = Sharing::of(program);
        let kept = program.nodes().filter(|node| sharing.is_kept(node.index()));
        let steps = kept.filter_map(|node| Step::of(node, &sharing)).collect();
        Self::counted(program, steps, output_nodes(program, &sharing))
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
    /// The work of a node, unless it is an input or a constant.
    fn of(node: Node) -> Option<Self> {
        if let Role::Loop(_) | Role::LoopResult(_) = node.role() {
            return Some(Self::Loop);
        }
        Some(match node.callee()? {
            Callee::BuiltIn { prefix: Prefix::NONE, operation } => Self::Operation(operation),
            Callee::BuiltIn { prefix: Prefix::EACH_CELL, operation } => {
                Self::Chain(Kernel::of_call(operation, node.operand_kinds(), node.kind()).into())
            }
            Callee::BuiltIn { prefix, operation }
                if columns::runs_directly(prefix, operation, node.operand_kinds()) =>
            {
                Self::Operation(operation)
            }
            Callee::BuiltIn { prefix, operation } => {
                Self::Panel(Panel::new(prefix, operation, node.operand_kinds()).into())
            }
            Callee::Custom(custom) => Self::Custom(custom.clone()),
        })
    }

    /// What this needs for such operands, or why they have no result.
    pub fn plan(&self, operands: &[Sketch]) -> Result<Plan, Reason> {
        match self {
            Self::Operation(operation) => (operation.0.plan)(operands),
            Self::Chain(kernel) => kernel.plan(operands),
            Self::Panel(panel) => panel.plan(operands, LineBuffers::DEVICE),
            // The user's body allocates for itself, and devices refuse it.
            Self::Custom(_) | Self::Loop => Err(Reason::Given),
        }
    }

    /// How messages and stored programs name it.
    pub fn id(&self) -> &str {
        match self {
            Self::Operation(operation) => operation.id(),
            Self::Chain(_) => "a chain",
            Self::Loop => "a loop",
            Self::Panel(panel) => panel.id(),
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
