//! One program over many samples: what the caller asks for, checked and ready for either worker.

mod aggregate;
mod collector;
mod input;
mod invalid;
mod options;
mod output;

use std::ops::Range;

use bytemuck::Zeroable;
use mathblocks_ops::Slot;
use mathblocks_ops::runtime::screening::Choice;

pub use aggregate::{Aggregate, Statistics};
pub(crate) use collector::Collector;
pub use input::BatchInput;
pub use invalid::InvalidSample;
pub use options::{BatchOptions, Keep};
pub use output::BatchOutput;
pub(crate) use output::Column;

use crate::plan::Schedule;
use crate::program::Role;
use crate::{Error, ErrorKind, Kind, Outputs, Program, Reason, Result, Type, Value};

/// The most operations that a batch runs for each sample.
const MAX_STEPS: usize = 10_000;
/// Beyond this, an index would not be a whole double.
const MAX_INDEX: u64 = 1 << 53;

/// The samples to keep: the `limit` best of those that pass the gate and rank before `bound` in one output.
#[derive(Clone, Copy)]
pub(crate) struct Selection {
    pub output: usize,
    /// The boolean output that must be true as well.
    pub gate: Option<usize>,
    pub largest_first: bool,
    pub bound: u64,
    /// `usize::MAX` keeps them all, in the order of their indices.
    pub limit: usize,
}

pub(crate) struct Batch<'a> {
    /// The caller's program.
    pub original: Program,
    /// The same nodes, where whatever all samples share is a constant.
    pub program: Program,
    /// Its steps, one for each operation.
    pub schedule: Schedule,
    /// By position.
    pub inputs: Vec<&'a BatchInput<'a>>,
    pub samples: Range<u64>,
    pub options: &'a BatchOptions<'a>,
    pub selection: Option<Selection>,
    /// The output of each aggregate.
    pub aggregated: Vec<usize>,
}

/// Whether a value of this kind travels as one word: a number, or a boolean as 0 or 1.
pub(crate) fn is_word(kind: Kind) -> bool {
    kind.element_bytes() == 0
}

/// An element of a batch's output: every invalid one is the same NaN.
#[inline(always)]
pub(crate) fn canonical(word: f64) -> f64 {
    if word.abs() < f64::INFINITY { word } else { f64::NAN }
}

/// The scalar or boolean that a word stands for.
pub(crate) fn word_value(ty: &Type, word: f64) -> Value {
    if !word.is_finite() {
        return Value::invalid_like(ty, Reason::NotFinite);
    }
    let slot = Slot { scalar_value: word, boolean_value: word as i32, ..Slot::default() };
    Value::from_slot(ty, &slot, Default::default())
}

/// The position of an output, which must have one of these kinds.
fn find_output(program: &Program, name: &str, kinds: &[Kind]) -> Result<usize> {
    let (position, node) = program.find_output(name)?;
    let ty = program.nodes()[node.index()].ty();
    if !kinds.contains(&ty.kind()) {
        let expected: Vec<_> = kinds.iter().map(|kind| format!("a {kind}")).collect();
        return Err(Error::unfit(format_args!("output `{name}`"), expected.join(" or "), ty));
    }
    Ok(position)
}

impl<'a> Batch<'a> {
    /// Checks everything, and then has `run` compute what all samples share.
    pub fn new(
        program: &Program,
        given: &'a [(&str, BatchInput<'a>)],
        options: &'a BatchOptions<'a>,
        run: impl FnOnce(&Program, &[(&str, Value)]) -> Result<Outputs>,
    ) -> Result<Self> {
        options.check()?;
        let (mut inputs, mut samples) = (Vec::new(), options.samples.clone());
        if let Some(Range { start, end }) =
            samples.clone().filter(|range| range.start > range.end || range.end > MAX_INDEX)
        {
            return Err(Error::malformed(format!(
                "the samples {start}..{end} are not a range within 0..{MAX_INDEX}"
            )));
        }
        for ((name, ty), input) in program.inputs().zip(program.match_inputs(given)?) {
            let input = input.ok_or_else(|| ErrorKind::MissingInput(name.into()))?;
            let subject = format!("input `{name}`");
            if let Some(len) = input.check(&ty, &subject)? {
                let expected = samples.get_or_insert(0..len as u64);
                if expected.end - expected.start != len as u64 {
                    return Err(Error::unfit(
                        subject,
                        format_args!("{} samples", expected.end - expected.start),
                        len,
                    ));
                }
            }
            inputs.push(input);
        }
        let samples = samples
            .ok_or_else(|| Error::malformed("a batch needs a column of samples, or a range of them"))?;
        let selection = options.selection(program)?;
        let aggregated = options.aggregates.iter().map(|(name, edges)| {
            aggregate::check_edges(edges)?;
            find_output(program, name, &[Kind::Scalar, Kind::Boolean])
        });
        let aggregated = aggregated.collect::<Result<_>>()?;

        let original = program.clone();
        let program = hoist(program, &inputs, run)?;
        let schedule = Schedule::unfused(&program);
        if schedule.steps.len() > MAX_STEPS {
            return Err(ErrorKind::TooLarge(format!(
                "a batch takes at most {MAX_STEPS} operations for each sample"
            ))
            .into());
        }
        Ok(Self { original, program, schedule, inputs, samples, options, selection, aggregated })
    }

    pub fn len(&self) -> u64 {
        self.samples.end - self.samples.start
    }

    /// What gives a node that no step makes its values.
    pub fn source(&self, node: usize) -> Option<BatchInput<'a>> {
        match &self.program.nodes()[node].role {
            &Role::Input(position) => Some(self.inputs[position].clone()),
            Role::Constant(value) => Some(BatchInput::Shared((**value).clone())),
            Role::Apply(..) => None,
        }
    }

    /// Whether a step is one call of an element function for each sample.
    pub fn is_scalar(&self, step: &crate::plan::Step) -> bool {
        step.elementwise().is_some() && is_word(self.program.kind(step.node))
    }
}

/// Whether each node depends on a column or on the index.
fn varying_nodes(program: &Program, inputs: &[&BatchInput]) -> Vec<bool> {
    let mut varies = Vec::with_capacity(program.nodes().len());
    for node in program.nodes() {
        let is_column =
            matches!(node.role, Role::Input(position) if !matches!(inputs[position], BatchInput::Shared(_)));
        varies.push(is_column || node.operands().iter().any(|id| varies[id.index()]));
    }
    varies
}

/// The program with the results of the operations that depend on no column in place of those operations.
fn hoist(
    program: &Program,
    inputs: &[&BatchInput],
    run: impl FnOnce(&Program, &[(&str, Value)]) -> Result<Outputs>,
) -> Result<Program> {
    let nodes = program.nodes();
    let varies = varying_nodes(program, inputs);
    let mut needed = vec![false; nodes.len()];
    program.outputs().for_each(|(_, id)| needed[id.index()] = true);
    for index in (0..nodes.len()).rev() {
        if needed[index] && varies[index] {
            nodes[index].operands().iter().for_each(|id| needed[id.index()] = true);
        }
    }
    let shared: Vec<_> =
        (0..nodes.len()).filter(|&k| needed[k] && !varies[k] && nodes[k].operation_id().is_some()).collect();
    if shared.is_empty() {
        return Ok(program.clone());
    }
    let given = program.inputs().zip(inputs).map(|((name, ty), input)| match input {
        BatchInput::Shared(value) => (name, value.clone()),
        _ => (name, Value::invalid_like(&ty, Reason::Given)),
    });
    let results = run(&program.altered(std::iter::empty(), &shared), &given.collect::<Vec<_>>())?;
    Ok(program.altered(shared.iter().copied().zip(results.iter().map(|(_, value)| value.clone())), &[]))
}

impl Selection {
    /// The order that chooses among `count` samples, where `address` says where an output's words are.
    pub fn order(self, address: impl Fn(usize) -> u64, count: usize, memory: u64) -> Choice {
        Choice {
            column: address(self.output),
            gate: self.gate.map_or(0, &address),
            count: count as u64,
            largest_first: self.largest_first.into(),
            bound: self.bound,
            limit: self.limit as u64,
            memory,
            ..Choice::zeroed()
        }
    }
}

impl Error {
    pub(crate) fn in_sample(self, index: u64) -> Self {
        let place = self.place().map_or_else(String::new, |place| format!(", {place}"));
        self.at(format_args!("sample {index}{place}"))
    }
}
