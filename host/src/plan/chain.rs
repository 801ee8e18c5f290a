//! Element-wise steps that run together, one element or one sample at a time.

use std::collections::HashMap;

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

/// A list of links over numbered registers, of which the inputs are the first. A register holds a
/// number, or a boolean as 0 or 1; anything not finite means invalid, and spoils all that follows from it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Chain {
    /// An array gives each element its own value; a scalar or a boolean is shared.
    pub inputs: Vec<Kind>,
    pub links: Vec<Link>,
    pub registers: usize,
    /// Each output's register, and the kind of array that it goes to.
    pub outputs: Vec<(usize, Kind)>,
    /// Whether each element has its own validity, as the samples of a batch do.
    pub per_sample: bool,
}

impl Operation {
    pub(crate) fn element_function(self) -> Option<ElementFunction> {
        if let Form::Elementwise(function) = self.0.form { Some(function) } else { None }
    }
}

impl Step {
    /// The operation, if it is element-wise.
    pub fn elementwise(&self) -> Option<Operation> {
        match self.work {
            Work::Operation(operation) => operation.element_function().map(|_| operation),
            Work::Chain(_) | Work::Custom(_) => None,
        }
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
        outputs: &[(usize, Kind)],
        kind_of: impl Fn(usize) -> Kind,
        per_sample: bool,
    ) -> (Self, Vec<usize>) {
        let mut uses: HashMap<usize, usize> = steps.iter().map(|step| (step.node, 0)).collect();
        let (mut inputs, mut register) = (Vec::new(), HashMap::new());
        for &node in steps.iter().flat_map(|step| &step.operands).chain(outputs.iter().map(|(node, _)| node))
        {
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
        let outputs = outputs.iter().map(|&(node, kind)| (register[&node], kind)).collect();
        (
            Self {
                inputs: inputs.iter().map(|&node| kind_of(node)).collect(),
                links,
                registers,
                outputs,
                per_sample,
            },
            inputs,
        )
    }

    /// Bit k is set if input k, of the first 64, is an array.
    pub fn arrays(&self) -> u64 {
        self.inputs.iter().take(64).enumerate().map(|(k, kind)| u64::from(kind.rank() > 0) << k).sum()
    }

    /// All arrays, the result included, have one shape.
    pub(super) fn plan(&self, operands: &[Sketch]) -> Result<Plan, Reason> {
        let arrays = self.inputs.iter().zip(operands).filter(|(kind, _)| kind.rank() > 0);
        let mut shapes =
            arrays.map(|(_, sketch)| sketch.sizes).filter(|sizes| !sizes.contains(&Size::Unknown));
        let sizes = shapes.next().unwrap_or([Size::Unknown; 2]);
        if shapes.any(|other| other != sizes) {
            return Err(Reason::SizeMismatch);
        }
        let (result, none) = (Sketch { sizes, value: None }, Size::Known(0));
        Ok(Plan {
            result,
            capacity: result.count(self.outputs[0].1),
            bounded: false,
            scratch: none,
            work: none,
        })
    }
}
