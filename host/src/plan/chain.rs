//! Lowering a chain of element-wise nodes to a kernel.

use foldhash::HashMap;
use mathblocks_ops::runtime::reduction::ChainEnd;
use mathblocks_ops::runtime::{ElementFunction, Form, MAX_ELEMENT_OPERANDS};
use smallvec::SmallVec;

use super::kernel::{End, Kernel, KernelBuilder, Port, Register};
use super::{Operands, Step, Work};
use crate::Operation;

impl Operation {
    pub(crate) fn element_function(self) -> Option<&'static ElementFunction> {
        if let Form::Elementwise(function) = &self.0.form { Some(function) } else { None }
    }

    pub(crate) fn chain_end(self) -> Option<ChainEnd> {
        let Form::Reduction(end) = self.0.form else { return None };
        self.0.operands.iter().all(|operand| operand.kind.rank() == 1).then_some(end)
    }
}

impl Work {
    /// The operation whose element function does this work, if there is one.
    pub fn elementwise(&self) -> Option<Operation> {
        match self {
            Self::Operation(operation) => Some(*operation),
            Self::Panel(panel) => panel.cuts_every_array().then_some(panel.operation),
            Self::Chain(_) | Self::Custom(_) | Self::Loop => None,
        }
        .filter(|operation| operation.element_function().is_some())
    }
}

/// A kernel, and the node behind each of its inputs.
pub struct Chain {
    pub kernel: Kernel,
    pub inputs: Operands,
}

/// Takes the nodes of a chain in order. An operand that is not among them becomes an input.
pub struct ChainBuilder<F> {
    kernel: KernelBuilder,
    values: HashMap<usize, Register>,
    inputs: Operands,
    port_of: F,
}

impl<F: Fn(usize) -> Port> ChainBuilder<F> {
    /// `port_of` says how a node is loaded.
    pub fn new(port_of: F) -> Self {
        Self {
            kernel: KernelBuilder::default(),
            values: HashMap::default(),
            inputs: Operands::new(),
            port_of,
        }
    }

    fn values(
        &mut self,
        nodes: impl IntoIterator<Item = usize>,
    ) -> SmallVec<[Register; MAX_ELEMENT_OPERANDS]> {
        let value = |node| {
            *self.values.entry(node).or_insert_with(|| {
                self.inputs.push(node);
                self.kernel.load((self.port_of)(node))
            })
        };
        nodes.into_iter().map(value).collect()
    }

    pub fn add(&mut self, node: usize, operation: Operation, operands: impl IntoIterator<Item = usize>) {
        let operands = self.values(operands);
        self.values.insert(node, self.kernel.call(operation, &operands));
    }

    /// Adds a step that is [element-wise](Work::elementwise).
    pub fn add_step(&mut self, step: &Step) {
        let operation = step.work.elementwise().expect("the caller has checked");
        self.add(step.node, operation, step.operands.iter().copied());
    }

    /// The chain that stores these nodes. The builder is then ready for another.
    pub fn finish(&mut self, outputs: impl IntoIterator<Item = usize>, end: End) -> Chain {
        let stores = self.values(outputs);
        self.values.clear();
        Chain { kernel: self.kernel.finish(&stores, end), inputs: std::mem::take(&mut self.inputs) }
    }
}
