//! The passes over a piece of a batch. Scalar steps form chains, with a thread for each sample; any
//! other step is a pass of its own, with a block for each.

use foldhash::HashSet;

use crate::BatchInput;
use crate::batch::{Batch, Evaluation, is_word};
use crate::plan::kernel::{End, Port};
use crate::plan::sample::{Input, SampleKernel};
use crate::plan::{Chain, ChainBuilder, Step, Work};
use crate::worker::device::launch::Code;

/// A value for each sample, which passes read or write.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Variable {
    /// The values of this node.
    Node(usize),
    /// The values of this input or constant, written out as a word for each sample.
    Copy(usize),
    /// What all samples share at this input of the kernel for a whole sample.
    Shared(usize),
}

impl Variable {
    pub fn node(self) -> usize {
        let (Self::Node(node) | Self::Copy(node)) = self else {
            unreachable!("no pass writes a shared value")
        };
        node
    }
}

pub struct Pass {
    pub code: Code,
    /// The position in the schedule of the step that it repeats, unless it is a chain.
    pub repeated: Option<usize>,
    pub operands: Vec<Variable>,
    pub results: Vec<Variable>,
}

#[derive(Default)]
pub struct Passes {
    /// In the order in which they run.
    pub list: Vec<Pass>,
    /// What holds each of the program's outputs.
    pub outputs: Vec<Variable>,
    /// The nodes that have a copy.
    copied: HashSet<usize>,
}

impl Passes {
    pub fn new(batch: &Batch) -> Self {
        match &batch.evaluation {
            Evaluation::Kernel(kernel) => Self::of_kernel(batch, kernel),
            Evaluation::Steps | Evaluation::Stages => Self::of_steps(batch),
        }
    }

    fn of_kernel(batch: &Batch, sample: &SampleKernel) -> Self {
        let result = |&node: &usize| {
            if batch.source(node).is_some() { Variable::Copy(node) } else { Variable::Node(node) }
        };
        let outputs = Vec::from_iter(batch.schedule.outputs.iter().map(result));
        // Outputs with one node have one column.
        let mut kernel = sample.kernel.clone();
        let mut seen = HashSet::default();
        let distinct = outputs
            .iter()
            .copied()
            .zip(sample.kernel.stores.iter().copied())
            .filter(|&(output, _)| seen.insert(output));
        let results;
        (results, kernel.stores) = distinct.unzip();
        let operand = |(position, input): (usize, &Input)| match *input {
            Input::Column(node) => Variable::Node(node),
            Input::Shared(_) => Variable::Shared(position),
        };
        let operands = sample.inputs.iter().enumerate().map(operand).collect();
        let pass = Pass { code: Code::Step(Work::Chain(kernel.into())), repeated: None, operands, results };
        Self { list: vec![pass], outputs, copied: HashSet::default() }
    }

    fn of_steps(batch: &Batch) -> Self {
        let steps = &batch.schedule.steps;
        // Scalar steps have even phases and the others odd ones, each as early as its operands allow.
        let mut phases = vec![0_usize; batch.schedule.uses.len()];
        let mut leaves_its_phase = vec![false; phases.len()];
        batch.schedule.outputs.iter().for_each(|&node| leaves_its_phase[node] = true);
        for step in steps {
            let ready = step.operands.iter().map(|&node| phases[node]).max().unwrap_or(0);
            phases[step.node] = if batch.is_scalar(step) { ready.next_multiple_of(2) } else { ready | 1 };
            for &node in &step.operands {
                leaves_its_phase[node] |= phases[node] != phases[step.node];
            }
        }
        let mut order = Vec::from_iter(0..steps.len());
        order.sort_by_key(|&position| phases[steps[position].node]);

        let mut passes = Self::default();
        for phase in order.chunk_by(|&a, &b| phases[steps[a].node] == phases[steps[b].node]) {
            if batch.is_scalar(&steps[phase[0]]) {
                let steps = Vec::from_iter(phase.iter().map(|&position| steps[position].clone()));
                let stored = steps.iter().map(|step| step.node).filter(|&node| leaves_its_phase[node]);
                passes.add_chain(batch, &steps, stored.map(Variable::Node).collect());
            } else {
                phase.iter().for_each(|&position| passes.add_repetition(batch, position));
            }
        }
        for &node in &batch.schedule.outputs {
            let is_given_word = is_word(batch.program.kind(node)) && batch.source(node).is_some();
            let output = if is_given_word { passes.copy(batch, node) } else { Variable::Node(node) };
            passes.outputs.push(output);
        }
        passes
    }

    /// The kernels that are worth loading side by side.
    pub fn codes(&self, batch: &Batch) -> impl Iterator<Item = Code> {
        let choice = batch.selection.map(|_| Code::Choice);
        let aggregation = (!batch.aggregated.is_empty()).then_some(Code::ColumnSummary);
        self.list.iter().map(|pass| pass.code.clone()).chain(choice).chain(aggregation)
    }

    fn add_chain(&mut self, batch: &Batch, steps: &[Step], results: Vec<Variable>) {
        let port = |node| match batch.source(node) {
            Some(BatchInput::Shared(_)) => Port::Scalar,
            Some(BatchInput::Index) => Port::Index,
            _ => Port::Numbers,
        };
        let mut builder = ChainBuilder::new(port);
        steps.iter().for_each(|step| builder.add_step(step));
        let Chain { kernel, inputs } =
            builder.finish(results.iter().map(|result| result.node()), End::Samples);
        let operands = inputs.into_iter().map(Variable::Node).collect();
        self.list.push(Pass {
            code: Code::Step(Work::Chain(kernel.into())),
            repeated: None,
            operands,
            results,
        });
    }

    fn add_repetition(&mut self, batch: &Batch, position: usize) {
        let step = &batch.schedule.steps[position];
        // Only a chain can count, so any other step reads the index from memory.
        let operand = |&node: &usize| match batch.source(node) {
            Some(BatchInput::Index) => self.copy(batch, node),
            _ => Variable::Node(node),
        };
        let operands = step.operands.iter().map(operand).collect();
        let results = vec![Variable::Node(step.node)];
        self.list.push(Pass {
            code: Code::Repeat(step.work.clone()),
            repeated: Some(position),
            operands,
            results,
        });
    }

    /// The copy of an input or a constant, with a pass that writes it if there is none yet.
    fn copy(&mut self, batch: &Batch, node: usize) -> Variable {
        if self.copied.insert(node) {
            self.add_chain(batch, &[], vec![Variable::Copy(node)]);
        }
        Variable::Copy(node)
    }
}
