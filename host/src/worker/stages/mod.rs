//! Programs with loops or gates, in stages. The host drives each loop, and the worker computes everything else: the
//! loop's operands, its steps, and what follows from its results.

mod collected;
mod gates;
mod looping;

use std::ops::Range;

use foldhash::HashMap;

use crate::batch::{Backend, Batch, Repeatable};
use crate::program::Role;
use crate::{BatchInput, BatchOptions, Program, Result, Value};
pub use gates::Outcome;
use looping::LoopStage;

/// A node's values for some samples.
#[derive(Clone)]
enum Column {
    Shared(Value),
    Each(Vec<Value>),
}

impl Column {
    /// A lone sample shares its value, so that it needs no batch.
    fn of(mut values: Vec<Value>) -> Self {
        if values.len() == 1 { Self::Shared(values.remove(0)) } else { Self::Each(values) }
    }

    fn at(&self, sample: usize) -> &Value {
        match self {
            Self::Shared(value) => value,
            Self::Each(values) => &values[sample],
        }
    }

    fn select(&self, samples: &[usize]) -> Self {
        match self {
            Self::Shared(_) => self.clone(),
            Self::Each(values) => Self::of(samples.iter().map(|&sample| values[sample].clone()).collect()),
        }
    }

    fn as_input(&self) -> BatchInput<'_> {
        match self {
            Self::Shared(value) => BatchInput::Shared(value.clone()),
            Self::Each(values) => BatchInput::Values(values),
        }
    }
}

/// The outputs of a program for each sample of some columns, of which at least one is not shared.
fn run_batch(
    backend: &dyn Backend,
    program: &Program,
    inputs: &[&Column],
    options: &BatchOptions,
) -> Result<Vec<Vec<Value>>> {
    let given =
        Vec::from_iter(program.inputs().zip(inputs).map(|((name, _), column)| (name, column.as_input())));
    let mut output = backend.run_batch_with(program, &given, options)?;
    Ok((0..program.outputs().len()).map(|position| output.take_values(position)).collect())
}

/// A part of a program that has no loop.
struct Slice<'a> {
    program: Program,
    /// The node behind each of its inputs.
    inputs: Vec<usize>,
    alone: Repeatable<'a>,
}

impl<'a> Slice<'a> {
    fn new(backend: &'a dyn Backend, whole: &Program, outputs: &[usize]) -> Self {
        let (program, inputs) =
            whole.slice(outputs, |node| matches!(whole.node(node).role(), Role::LoopResult(_)));
        Self { alone: backend.repeatable(program.clone()), program, inputs }
    }

    fn run(&mut self, backend: &dyn Backend, known: &HashMap<usize, Column>) -> Result<Vec<Column>> {
        let program = &self.program;
        let inputs = Vec::from_iter(self.inputs.iter().map(|node| &known[node]));
        if inputs.iter().all(|column| matches!(column, Column::Shared(_))) {
            let values = (self.alone)(&Vec::from_iter(inputs.iter().map(|column| column.at(0))))?;
            return Ok(values.into_iter().map(Column::Shared).collect());
        }
        // What all samples share must stay shared, or a batch would copy it for each.
        let varies = program.dependents(|position| matches!(inputs[position], Column::Each(_)));
        let outputs = Vec::from_iter(program.outputs().map(|(_, id)| id.index()));
        let mut results = HashMap::default();
        for is_varying in [false, true] {
            let nodes = Vec::from_iter(outputs.iter().copied().filter(|&node| varies[node] == is_varying));
            if nodes.is_empty() {
                continue;
            }
            // The inputs of a slice are its first nodes.
            let (part, positions) = program.slice(&nodes, |_| false);
            let own = Vec::from_iter(positions.into_iter().map(|position| inputs[position]));
            let columns: Vec<_> = if is_varying {
                run_batch(backend, &part, &own, &BatchOptions::new())?.into_iter().map(Column::Each).collect()
            } else {
                let values =
                    backend.repeatable(part)(&Vec::from_iter(own.iter().map(|column| column.at(0))))?;
                values.into_iter().map(Column::Shared).collect()
            };
            results.extend(nodes.into_iter().zip(columns));
        }
        Ok(outputs.iter().map(|node| results[node].clone()).collect())
    }
}

/// The stages that compute some nodes of a program.
struct Stages<'a> {
    backend: &'a dyn Backend,
    program: Program,
    /// Each loop in order, after the slice that gives its operands.
    loops: Vec<(Slice<'a>, LoopStage<'a>)>,
    last: Slice<'a>,
}

impl<'a> Stages<'a> {
    fn new(backend: &'a dyn Backend, program: &Program, outputs: &[usize]) -> Self {
        let needed =
            Vec::from_iter(program.needed(outputs, |_| false).into_iter().map(|node| program.node(node)));
        let mut wanted = HashMap::<usize, Vec<_>>::default();
        for node in &needed {
            if let Role::LoopResult(result) = node.role() {
                wanted.entry(node.operand(0).index()).or_default().push((node.index(), result));
            }
        }
        let stage = |node: &crate::Node| {
            let Role::Loop(definition) = node.role() else { return None };
            let operands = Vec::from_iter(node.operands().map(|operand| operand.index()));
            let stage = LoopStage::new(
                backend,
                definition,
                wanted.remove(&node.index())?,
                program.describe(node.index()),
            );
            Some((Slice::new(backend, program, &operands), stage))
        };
        let loops = needed.iter().filter_map(stage).collect();
        Self { backend, program: program.clone(), loops, last: Slice::new(backend, program, outputs) }
    }

    /// The outputs for `count` samples of the program's inputs, within loops of `outer_steps` steps in all.
    fn run(&mut self, inputs: &[Column], count: usize, outer_steps: f64) -> Result<Vec<Column>> {
        let nodes = self.program.input_nodes().map(|node| node.index());
        let mut known = HashMap::from_iter(nodes.zip(inputs.iter().cloned()));
        for (operands, stage) in &mut self.loops {
            let operands = operands.run(self.backend, &known)?;
            known.extend(stage.run(&operands, count, outer_steps)?);
        }
        self.last.run(self.backend, &known)
    }
}

/// The outputs for a fit value of each input, in order.
pub fn run(backend: &dyn Backend, program: &Program, inputs: &[&Value]) -> Result<Vec<Value>> {
    let inputs = Vec::from_iter(inputs.iter().map(|&value| Column::Shared(value.clone())));
    Ok(gates::run(backend, program, &inputs, 1)?.remove(0).outputs)
}

/// The outputs of each of these samples of a batch.
pub fn run_samples(backend: &dyn Backend, batch: &Batch, positions: Range<usize>) -> Result<Vec<Outcome>> {
    let program = &batch.program;
    let count = positions.len();
    let column = |((_, ty), input): ((&str, _), &&BatchInput)| match input {
        BatchInput::Shared(value) => Ok(Column::Shared(value.clone())),
        _ => input.values(&ty, positions.clone(), batch.samples.start).map(Column::of),
    };
    let inputs = program.inputs().zip(&batch.inputs).map(column).collect::<Result<Vec<_>>>()?;
    match gates::run(backend, program, &inputs, count) {
        Ok(outcomes) => Ok(outcomes),
        Err(error) if count == 1 => Err(error.in_sample(batch.samples.start + positions.start as u64)),
        // Fewer samples may fit the memory, and else this finds the sample at fault.
        Err(_) => {
            let middle = positions.start + count / 2;
            let mut outputs = run_samples(backend, batch, positions.start..middle)?;
            outputs.extend(run_samples(backend, batch, middle..positions.end)?);
            Ok(outputs)
        }
    }
}
