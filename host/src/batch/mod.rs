//! One program over many samples: what the caller asks for, checked and ready for either worker.

mod aggregate;
mod collector;
mod device_column;
mod evaluation;
mod feed;
mod input;
mod invalid;
mod options;
mod output;

use std::ops::Range;

use bytemuck::Zeroable;
use mathblocks_ops::Slot;
use mathblocks_ops::runtime::screening::{Choice, ColumnSummary, rank};

pub use aggregate::{Aggregate, Statistics};
pub(crate) use aggregate::{Moments, check_edges};
pub(crate) use collector::Collector;
pub(crate) use device_column::ColumnStorage;
pub use device_column::DeviceColumn;
pub(crate) use evaluation::{Backend, Evaluation, MAX_KERNEL_WORK, Repeatable, kernel_of_one_step, work_of};
pub(crate) use feed::Feed;
pub use input::BatchInput;
pub(crate) use input::{Description, Extent};
pub use invalid::InvalidSample;
pub(crate) use options::StudyPart;
pub use options::{BatchOptions, Keep};
pub use output::BatchOutput;
pub(crate) use output::Column;

use crate::plan::Schedule;
use crate::program::Role;
use crate::{Error, ErrorKind, Kind, Program, Reason, Result, Type, Value};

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
    pub counts_invalid: bool,
}

pub(crate) struct Batch<'a> {
    /// The caller's program.
    pub original: Program,
    /// The same nodes, where whatever all samples share is a constant.
    pub program: Program,
    /// Its steps, one for each operation.
    pub schedule: Schedule,
    pub evaluation: Evaluation,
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

/// The scalar or boolean that a word stands for.
pub(crate) fn word_value(ty: &Type, word: f64) -> Value {
    if !word.is_finite() {
        return Value::invalid_like(ty, Reason::NotFinite);
    }
    let slot = Slot { scalar_value: word, boolean_value: word as i32, ..Slot::default() };
    Value::from_slot(ty, &slot, Default::default())
}

/// The position of an output, which must have one of these kinds.
pub(crate) fn find_output(program: &Program, name: &str, kinds: &[Kind]) -> Result<usize> {
    let (position, node) = program.find_output(name)?;
    let ty = program.node(node.index()).ty();
    if !kinds.contains(&ty.kind()) {
        let expected: Vec<_> = kinds.iter().map(|kind| format!("a {kind}")).collect();
        return Err(Error::unfit(format_args!("output `{name}`"), expected.join(" or "), ty));
    }
    Ok(position)
}

/// The given inputs, and the default of each parameter that is not among them.
pub(crate) fn with_defaults<'a>(
    program: &'a Program,
    given: &[(&'a str, BatchInput<'a>)],
) -> Vec<(&'a str, BatchInput<'a>)> {
    let left = program.parameters().filter(|(name, _)| given.iter().all(|(given, _)| given != name));
    let defaults =
        left.map(|(name, parameter)| (name, BatchInput::Shared(parameter.value(parameter.default))));
    given.iter().cloned().chain(defaults).collect()
}

impl<'a> Batch<'a> {
    /// Checks everything, and then has the worker compute what all samples share.
    pub fn new(
        program: &Program,
        given: &'a [(&str, BatchInput<'a>)],
        options: &'a BatchOptions<'a>,
        backend: &dyn Backend,
    ) -> Result<Self> {
        options.check()?;
        let mut inputs = Vec::new();
        let mut samples = options.samples.clone();
        if let Some(Range { start, end }) =
            samples.clone().filter(|range| range.start > range.end || range.end > MAX_INDEX)
        {
            return Err(Error::malformed(format!(
                "the samples {start}..{end} are not a range within 0..{MAX_INDEX}"
            )));
        }
        for (node, input) in program.input_nodes().zip(program.match_inputs(given)?) {
            let name = node.name().unwrap_or_default();
            let ty = node.ty();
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
        for (node, input) in program.input_nodes().zip(&inputs) {
            input.check_bounds(node, &samples)?;
        }
        let selection = options.selection(program)?;
        let aggregated = options.aggregates.iter().map(|(name, edges)| {
            aggregate::check_edges(edges)?;
            find_output(program, name, &[Kind::Scalar, Kind::Boolean])
        });
        let aggregated = aggregated.collect::<Result<_>>()?;

        let original = program.clone();
        let program = hoist(program, &inputs, backend)?;
        let schedule = Schedule::unfused(&program);
        if schedule.steps.len() + program.operations_in_loops() > MAX_STEPS {
            return Err(ErrorKind::TooLarge(format!(
                "a batch takes at most {MAX_STEPS} operations for each sample"
            ))
            .into());
        }
        let evaluation = Evaluation::Steps;
        let batch =
            Self { original, program, schedule, evaluation, inputs, samples, options, selection, aggregated };
        Ok(Self { evaluation: batch.choose_evaluation(given, backend)?, ..batch })
    }

    pub fn len(&self) -> u64 {
        self.samples.end - self.samples.start
    }

    /// What gives a node that no step makes its values.
    pub fn source(&self, node: usize) -> Option<BatchInput<'a>> {
        match self.program.node(node).role() {
            Role::Input(position) => Some(self.inputs[position].clone()),
            Role::Constant(value) => Some(BatchInput::Shared(value.clone())),
            Role::Apply(_) | Role::Loop(_) | Role::LoopResult(_) => None,
        }
    }

    /// Whether a step is one call of an element function for each sample.
    pub fn is_scalar(&self, step: &crate::plan::Step) -> bool {
        step.work.elementwise().is_some() && is_word(self.program.kind(step.node))
    }
}

/// The program with the results of the operations that depend on no column in place of those operations.
fn hoist(program: &Program, inputs: &[&BatchInput], backend: &dyn Backend) -> Result<Program> {
    let varies = program.dependents(|input| !matches!(inputs[input], BatchInput::Shared(_)));
    program.hoisted(&varies, |invariant| {
        let given = program.inputs().zip(inputs).map(|((name, ty), input)| match input {
            BatchInput::Shared(value) => (name, value.clone()),
            _ => (name, Value::invalid_like(&ty, Reason::Given)),
        });
        backend.run(invariant, &given.collect::<Vec<_>>())
    })
}

impl Selection {
    /// Whether a summary of the ranked output shows that there is nothing to choose or to count.
    pub fn rules_out(self, summary: &ColumnSummary) -> bool {
        let best = summary.extremes[usize::from(self.largest_first)];
        !self.counts_invalid && (summary.valid == 0 || rank(best, self.largest_first) >= self.bound)
    }

    /// The descriptor that chooses among `count` samples, where `address` says where an output's words are.
    pub fn descriptor(
        self,
        address: impl Fn(usize) -> u64,
        count: usize,
        group: usize,
        memory: u64,
    ) -> Choice {
        Choice {
            column: address(self.output),
            gate: self.gate.map_or(0, &address),
            count: count as u64,
            largest_first: self.largest_first.into(),
            bound: self.bound,
            limit: self.limit as u64,
            group: group as u64,
            memory,
            counts_invalid: self.counts_invalid.into(),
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
