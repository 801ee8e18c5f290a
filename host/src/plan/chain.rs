//! Element-wise steps that run together, one element or one sample at a time.

use foldhash::{HashMap, HashMapExt};
use mathblocks_ops::runtime::reduction::ChainEnd;
use mathblocks_ops::runtime::{ElementFunction, Form, MAX_ELEMENT_OPERANDS, Plan, Size, Sketch};

use super::{Step, Work};
use crate::{Kind, Operation, Reason};

/// One call of an element function, from registers to a register.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Link {
    pub operation: Operation,
    /// The last operand repeats to fill the unused places.
    pub operands: [usize; MAX_ELEMENT_OPERANDS],
    /// Never one of the operands.
    pub target: usize,
}

/// What one input of a chain holds.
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
        !matches!(self, Self::Scalar | Self::Boolean)
    }
}

/// What becomes of a chain's outputs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum End {
    /// The one output is an array of this kind, which is invalid if any element is.
    Array(Kind),
    /// Each is a column of numbers, in which each sample has its own validity.
    Samples,
    /// They are the operands of a reduction.
    Reduction(Operation),
}

/// A list of links over numbered registers, of which the inputs are the first. A register holds a
/// number, or a boolean as 0 or 1; anything not finite means invalid, and spoils all that follows from it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Chain {
    pub inputs: Vec<Port>,
    pub links: Vec<Link>,
    pub registers: usize,
    /// Each output's register.
    pub outputs: Vec<usize>,
    pub end: End,
}

impl Operation {
    pub(crate) fn element_function(self) -> Option<ElementFunction> {
        if let Form::Elementwise(function) = self.0.form { Some(function) } else { None }
    }

    pub(crate) fn chain_end(self) -> Option<ChainEnd> {
        let Form::Reduction(end) = self.0.form else { return None };
        self.0.operands.iter().all(|operand| operand.kind.rank() == 1).then_some(end)
    }
}

impl Step {
    /// The operation whose element function does this step's work, if there is one.
    pub fn elementwise(&self) -> Option<Operation> {
        match &self.work {
            Work::Operation(operation) => Some(*operation),
            Work::Panel(panel) => panel.cuts_every_array().then_some(panel.operation),
            Work::Chain(_) | Work::Custom(_) => None,
        }
        .filter(|operation| operation.element_function().is_some())
    }
}

impl Link {
    pub fn function(&self) -> ElementFunction {
        self.operation.element_function().expect("only element-wise operations are linked")
    }
}

impl Chain {
    /// Links `steps`, which are all element-wise, and returns the nodes that are the chain's inputs too.
    pub fn new(
        steps: &[Step],
        outputs: &[usize],
        port_of: impl Fn(usize) -> Port,
        end: End,
    ) -> (Self, Vec<usize>) {
        let mut uses: HashMap<usize, usize> = steps.iter().map(|step| (step.node, 0)).collect();
        let (mut inputs, mut register) = (Vec::new(), HashMap::with_capacity(2 * steps.len()));
        for &node in steps.iter().flat_map(|step| &step.operands).chain(outputs) {
            match uses.get_mut(&node) {
                Some(count) => *count += 1,
                None if register.contains_key(&node) => {}
                None => {
                    register.insert(node, inputs.len());
                    inputs.push(node);
                }
            }
        }
        let (mut registers, mut free, mut links) = (inputs.len(), Vec::new(), Vec::new());
        for step in steps {
            let operands = std::array::from_fn(|k| register[&step.operands[k.min(step.operands.len() - 1)]]);
            let target = free.pop().unwrap_or(registers);
            registers = registers.max(target + 1);
            register.insert(step.node, target);
            for operand in &step.operands {
                let Some(count) = uses.get_mut(operand) else { continue };
                *count -= 1;
                if *count == 0 {
                    free.push(register[operand]);
                }
            }
            links.push(Link { operation: step.elementwise().expect("the caller checked"), operands, target });
        }
        let outputs = outputs.iter().map(|node| register[node]).collect();
        (
            Self {
                inputs: inputs.iter().map(|&node| port_of(node)).collect(),
                links,
                registers,
                outputs,
                end,
            },
            inputs,
        )
    }

    /// Bit k is set if input k, of the first 64, is an array.
    pub fn arrays(&self) -> u64 {
        self.inputs.iter().take(64).enumerate().map(|(k, port)| u64::from(port.is_array()) << k).sum()
    }

    /// Whether a link's fast form leaves some results undecided. Such functions take long to compute.
    #[cfg(feature = "cuda")]
    pub fn has_slow(&self) -> bool {
        self.links.iter().any(|link| link.function().has_slow)
    }

    /// Whether it has so few links and inputs that a GPU's threads wait for memory more than they compute.
    #[cfg(feature = "cuda")]
    pub fn is_short(&self) -> bool {
        self.links.len() <= 8 && self.inputs.len() <= 8
    }

    /// What each output is stored as.
    pub fn output_port(&self) -> Port {
        if let End::Array(kind) = self.end { Port::of(kind) } else { Port::Numbers }
    }

    /// All arrays have one shape.
    pub(super) fn plan(&self, operands: &[Sketch]) -> Result<Plan, Reason> {
        let arrays = self.inputs.iter().zip(operands).filter(|(port, _)| port.is_array());
        let mut shapes =
            arrays.map(|(_, sketch)| sketch.sizes).filter(|sizes| !sizes.contains(&Size::Unknown));
        let sizes = shapes.next().unwrap_or([Size::Unknown; 2]);
        if shapes.any(|other| other != sizes) {
            return Err(Reason::SizeMismatch);
        }
        let (result, none) = (Sketch { sizes, value: None }, Size::Known(0));
        let kind = match self.end {
            End::Array(kind) => kind,
            End::Samples => Kind::Vector,
            End::Reduction(operation) => return (operation.0.plan)(&[result; 2]),
        };
        Ok(Plan { result, capacity: result.count(kind), bounded: false, scratch: none, work: none })
    }
}
