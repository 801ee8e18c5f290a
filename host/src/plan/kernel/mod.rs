//! The kernel form: what one element computes. Chains, batches and populations are all lowered to it.
//!
//! A register holds a number, or a boolean as 0 or 1. Anything that is not finite means invalid.

mod builder;

use mathblocks_ops::runtime::{ElementFunction, InvalidOperand, MAX_ELEMENT_OPERANDS, Plan, Size, Sketch};

pub use builder::KernelBuilder;

use crate::{Kind, Operation, Reason};

/// The position of a register.
pub type Register = usize;

/// Loads, then instructions, then stores.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Kernel {
    /// Input k is loaded into register k, which nothing overwrites.
    pub loads: Vec<Port>,
    pub body: Vec<Instruction>,
    /// The register of each output.
    pub stores: Vec<Register>,
    pub registers: usize,
    /// How many running sums each element has.
    pub sums: usize,
    pub end: End,
}

/// What one input of a kernel holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Port {
    /// One number for all elements.
    Scalar,
    /// One boolean for all elements.
    Boolean,
    Numbers,
    Flags,
    /// Each sample's index, counted from the number that stands in place of the slot's payload.
    Index,
    /// A number with these bits, which is part of the code.
    Constant(u64),
    /// Numbers that all elements share, and reach only through [`Instruction::Lookup`].
    Table,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Instruction {
    Call(Call),
    Copy(Assignment),
    Block(Box<Block>),
    /// The number of a table at an index, or NaN if it has none there.
    Lookup {
        target: Register,
        table: Register,
        index: Register,
    },
    /// Adds a term, or its exact product with a factor, to one of the element's running sums.
    Accumulate {
        sum: usize,
        term: Register,
        factor: Option<Register>,
    },
    /// That sum over a divisor, rounded once. The sum is then empty.
    Total {
        target: Register,
        sum: usize,
        divisor: Register,
    },
}

/// One call of an element function. A select is a call too, of a function that [sees](InvalidOperand::Seen)
/// invalid operands.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Call {
    pub operation: Operation,
    /// The last operand repeats to fill the unused places.
    pub operands: [Register; MAX_ELEMENT_OPERANDS],
    /// Never one of the operands.
    pub target: Register,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Assignment {
    pub target: Register,
    pub source: Register,
}

/// A loop or a gate. An element runs the test, and if its condition is then true, the body and the updates.
/// An invalid condition is not true.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Block {
    /// Whether the element then starts again, as in a loop. It passes a gate at most once.
    pub repeats: bool,
    pub test: Vec<Instruction>,
    pub condition: Register,
    pub body: Vec<Instruction>,
    /// These and the values of the last test outlive the block. No source is one of the targets.
    pub updates: Vec<Assignment>,
}

/// What becomes of a kernel's outputs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum End {
    /// The one output is an array of this kind.
    Array(Kind),
    /// Each is a column of a batch, with a number for each sample.
    Samples,
    /// They are the operands of a reduction.
    Reduction(Operation),
}

/// What an invalid element does to an output.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Validity {
    /// It makes the whole output invalid. The inputs hold no such element.
    Whole,
    /// It is stored as NaN, and harms no other.
    ByElement,
}

impl Port {
    pub fn of(kind: Kind) -> Self {
        match kind {
            Kind::Scalar => Self::Scalar,
            Kind::Boolean => Self::Boolean,
            Kind::BooleanVector => Self::Flags,
            _ => Self::Numbers,
        }
    }

    pub fn is_array(self) -> bool {
        matches!(self, Self::Numbers | Self::Flags | Self::Index)
    }
}

impl Call {
    pub fn function(&self) -> &'static ElementFunction {
        self.operation.element_function().expect("kernels call only element-wise operations")
    }
}

fn visit_calls<'a>(instructions: &'a [Instruction], visit: &mut dyn FnMut(&'a Call)) {
    for instruction in instructions {
        match instruction {
            Instruction::Call(call) => visit(call),
            Instruction::Copy(_)
            | Instruction::Lookup { .. }
            | Instruction::Accumulate { .. }
            | Instruction::Total { .. } => {}
            Instruction::Block(block) => {
                visit_calls(&block.test, visit);
                visit_calls(&block.body, visit);
            }
        }
    }
}

impl Kernel {
    /// One element-wise operation on arrays. It has an input for each operand, even where one is repeated.
    pub fn of_call(operation: Operation, operands: impl Iterator<Item = Kind>, result: Kind) -> Self {
        let mut builder = KernelBuilder::default();
        let operands = Vec::from_iter(operands.map(|kind| builder.load(Port::of(kind))));
        let value = builder.call(operation, &operands);
        builder.finish(&[value], End::Array(result))
    }

    pub fn validity(&self) -> Validity {
        match self.end {
            End::Samples => Validity::ByElement,
            End::Array(kind) if kind.has_holes() => Validity::ByElement,
            End::Array(_) | End::Reduction(_) => Validity::Whole,
        }
    }

    /// Passes each call to `visit`, those within blocks too.
    pub fn for_each_call<'a>(&'a self, mut visit: impl FnMut(&'a Call)) {
        visit_calls(&self.body, &mut visit);
    }

    pub fn count_calls(&self, counts: impl Fn(&Call) -> bool) -> usize {
        let mut count = 0;
        self.for_each_call(|call| count += usize::from(counts(call)));
        count
    }

    /// Whether it consists of calls alone.
    pub fn is_straight(&self) -> bool {
        self.body.iter().all(|instruction| matches!(instruction, Instruction::Call(_)))
    }

    /// Whether a function's fast form leaves some results undecided. Such functions take long to compute.
    pub fn has_slow(&self) -> bool {
        self.count_calls(|call| call.function().slow.is_some()) > 0
    }

    /// Whether invalid elements are part of its ordinary work, and not a rare fault.
    pub fn expects_invalid(&self) -> bool {
        matches!(self.end, End::Array(kind) if kind.has_holes())
            || self.count_calls(|call| call.function().invalid_operand == InvalidOperand::Seen) > 0
    }

    /// Whether it has so few calls and inputs that a GPU's threads wait for memory more than they compute.
    pub fn is_short(&self) -> bool {
        self.body.len() <= 8 && self.loads.len() <= 8 && self.is_straight()
    }

    /// Bit k is set if input k, of the first 64, is an array.
    pub fn arrays(&self) -> u64 {
        self.loads.iter().take(64).enumerate().map(|(k, port)| u64::from(port.is_array()) << k).sum()
    }

    /// What each output is stored as.
    pub fn output_port(&self) -> Port {
        if let End::Array(kind) = self.end { Port::of(kind) } else { Port::Numbers }
    }

    /// All arrays have one shape.
    pub(super) fn plan(&self, operands: &[Sketch]) -> Result<Plan, Reason> {
        let arrays = self.loads.iter().zip(operands).filter(|(port, _)| port.is_array());
        let mut shapes =
            arrays.map(|(_, sketch)| sketch.sizes).filter(|sizes| !sizes.contains(&Size::Unknown));
        let sizes = shapes.next().unwrap_or([Size::Unknown; 2]);
        if shapes.any(|other| other != sizes) {
            return Err(Reason::SizeMismatch);
        }
        let result = Sketch { sizes, value: None };
        let kind = match self.end {
            End::Array(kind) => kind,
            End::Samples => Kind::Vector,
            End::Reduction(operation) => return (operation.0.plan)(&[result; 2]),
        };
        let none = Size::Known(0);
        Ok(Plan { result, capacity: result.count(kind), bounded: false, scratch: none, work: none })
    }
}
