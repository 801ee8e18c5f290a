//! Choosing how the samples of a batch are computed.

use super::{Batch, BatchInput, BatchOptions, BatchOutput, Keep, is_word};
use crate::plan::kernel::Port;
use crate::plan::sample::{self, Request, SampleKernel, Source, Unfit};
use crate::program::Role;
use crate::program::loops::step_count;
use crate::{Outputs, Program, Result, Value};

/// The most work for one sample in one kernel, in additions. A GPU's thread takes about a third of a second for it.
pub const MAX_KERNEL_WORK: f64 = (1 << 25) as f64;
/// From this much work in all, code that holds the program's literals repays its compiling.
const SPECIALISED_WORK: f64 = (1 << 30) as f64;
/// Where vectors have more elements than this for each sample of the batch, it is better to share out the elements.
const ELEMENTS_PER_SAMPLE: f64 = 8.0;

/// Runs a program without loops again and again, on a value for each of its inputs in order.
pub type Repeatable<'a> = Box<dyn FnMut(&[&Value]) -> Result<Vec<Value>> + 'a>;

/// A worker, as the code that only arranges its runs sees it.
pub trait Backend {
    fn run(&self, program: &Program, inputs: &[(&str, Value)]) -> Result<Outputs>;

    fn run_batch_with(
        &self,
        program: &Program,
        inputs: &[(&str, BatchInput)],
        options: &BatchOptions,
    ) -> Result<BatchOutput>;

    fn repeatable(&self, program: Program) -> Repeatable<'_>;

    /// The most bytes of results on the host.
    fn host_memory(&self) -> usize;
}

pub enum Evaluation {
    /// One kernel computes a whole sample.
    Kernel(SampleKernel),
    /// Each step of the schedule runs for all samples.
    Steps,
    /// The host drives the loops, and has the worker compute their bodies.
    Stages,
}

/// What gives an input or a constant its values in a kernel.
fn source(program: &Program, inputs: &[&BatchInput], node: usize, is_literal: bool) -> Option<Source> {
    let input = match program.node(node).role() {
        Role::Input(position) => inputs[position],
        _ => return Some(Source::Shared { value: program.node(node).constant()?.clone(), is_literal }),
    };
    match input {
        BatchInput::Shared(value) => Some(Source::Shared { value: value.clone(), is_literal: false }),
        BatchInput::Index => Some(Source::Column(Port::Index)),
        _ => is_word(program.kind(node)).then_some(Source::Column(Port::Numbers)),
    }
}

/// Each of a program's loops, with so many steps.
fn all_loops(program: &Program, steps: f64) -> Vec<(usize, f64)> {
    program
        .nodes()
        .filter(|node| matches!(node.role(), Role::Loop(_)))
        .map(|node| (node.index(), steps))
        .collect()
}

/// The kernel for one step of a program that is one loop, if its results fit a kernel.
pub fn kernel_of_one_step(program: &Program, inputs: &[&BatchInput]) -> Option<SampleKernel> {
    let source = &|node| source(program, inputs, node, true);
    let outputs = Vec::from_iter(program.outputs().map(|(_, id)| id.index()));
    sample::lower(
        program,
        &outputs,
        &Request { source, measured: &all_loops(program, 1.0), inlines_literals: false },
    )
    .ok()
}

/// A bound on the work of these nodes for one sample, if one kernel is sure to compute them.
pub fn work_of(program: &Program, inputs: &[&BatchInput], nodes: &[usize]) -> Option<f64> {
    let source = &|node| source(program, inputs, node, true);
    let kernel =
        sample::lower(program, nodes, &Request { source, measured: &[], inlines_literals: false }).ok()?;
    Some(kernel.work).filter(|&work| work <= MAX_KERNEL_WORK)
}

impl Batch<'_> {
    pub(super) fn choose_evaluation(
        &self,
        given: &[(&str, BatchInput)],
        backend: &dyn Backend,
    ) -> Result<Evaluation> {
        let program = &self.program;
        if program.gates().len() > 0 {
            return Ok(Evaluation::Stages);
        }
        let has_loops = self.schedule.steps.iter().any(|step| step.work == crate::plan::Work::Loop);
        let otherwise = if has_loops { Evaluation::Stages } else { Evaluation::Steps };
        if !self.schedule.outputs.iter().all(|&node| is_word(program.kind(node))) {
            return Ok(otherwise);
        }
        let has_input = self.original.dependents(|_| true);
        let source = &|node: usize| source(program, &self.inputs, node, !has_input[node]);
        let lower = |measured: &[_], inlines_literals| {
            sample::lower(program, &self.schedule.outputs, &Request { source, measured, inlines_literals })
        };
        let mut measured = self.options.most_steps.map(|steps| all_loops(program, steps)).unwrap_or_default();
        let kernel = loop {
            match lower(&measured, false) {
                Ok(kernel) => break kernel,
                Err(Unfit::Unbounded(node)) => measured.push((node, self.most_steps(node, given, backend)?)),
                Err(Unfit::Other) => return Ok(otherwise),
            }
        };
        let samples = self.len() as f64;
        let is_too_long = kernel.work > MAX_KERNEL_WORK && self.options.most_steps.is_none();
        if is_too_long || !has_loops && kernel.steps > ELEMENTS_PER_SAMPLE * samples {
            return Ok(otherwise);
        }
        let in_all = self.options.study.map_or(samples, |study| study.samples as f64);
        let specialised = (kernel.work * in_all >= SPECIALISED_WORK).then(|| lower(&measured, true).ok());
        Ok(Evaluation::Kernel(specialised.flatten().unwrap_or(kernel)))
    }

    /// The most steps that any sample asks of a loop. A batch of its bounds alone finds that out.
    fn most_steps(&self, node: usize, given: &[(&str, BatchInput)], backend: &dyn Backend) -> Result<f64> {
        let options = BatchOptions::new().samples(self.samples.clone()).keep(Keep::Largest("steps", 1));
        let longest = backend.run_batch_with(&self.program.steps_of(node), given, &options)?;
        let Some((index, &steps)) =
            longest.indices().zip(longest.scalars("steps").unwrap_or_default()).next()
        else {
            return Ok(0.0);
        };
        step_count(0.0, steps, 1.0)
            .map_err(|error| error.at(self.program.describe(node)).in_sample(index))?;
        Ok(steps)
    }
}
