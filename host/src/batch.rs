//! One scalar program over many samples.

use crate::plan::{Chain, Schedule};
use crate::program::Role;
use crate::value::types::representable;
use crate::{Error, ErrorKind, Flag, Kind, Program, Result, Value};

/// The most operations in a program that runs as a batch.
const MAX_STEPS: usize = 10_000;

/// What a batch gives one input of a program.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum BatchInput<'a> {
    /// One value for all samples.
    Shared(Value),
    /// A number for each sample, in the input's unit. One that is not finite is an invalid value.
    Scalars(&'a [f64]),
    /// A boolean for each sample.
    Booleans(&'a [bool]),
}

/// The outputs of a program for each sample of a batch.
#[derive(Clone, Debug)]
pub struct BatchOutput {
    program: Program,
    /// For each output, numbers or booleans as 0 and 1. NaN marks an invalid sample.
    columns: Vec<Vec<f64>>,
}

impl BatchOutput {
    pub(crate) fn new(program: &Program, columns: Vec<Vec<f64>>) -> Self {
        Self { program: program.clone(), columns }
    }

    /// The number of samples.
    pub fn samples(&self) -> usize {
        self.columns[0].len()
    }

    /// A scalar output for all samples. [`f64::NAN`] marks those for which it is invalid.
    pub fn scalars(&self, output: &str) -> Option<&[f64]> {
        self.find(output).filter(|(ty, _)| ty.kind() == Kind::Scalar).map(|(_, column)| column)
    }

    /// An output for one sample, equal to what the program gives for that sample alone.
    pub fn value(&self, output: &str, sample: usize) -> Option<Value> {
        let (ty, column) = self.find(output)?;
        let word = *column.get(sample)?;
        let slot =
            mathblocks_ops::Slot { scalar_value: word, boolean_value: word as i32, ..Default::default() };
        Some(match word.is_nan() {
            true => Value::invalid_like(&ty, crate::Reason::NotFinite),
            false => Value::from_slot(&ty, &slot, Default::default()),
        })
    }

    fn find(&self, output: &str) -> Option<(crate::Type, &[f64])> {
        let ((_, id), column) =
            self.program.outputs().zip(&self.columns).find(|((name, _), _)| *name == output)?;
        Some((self.program.nodes()[id.index()].ty(), column))
    }
}

/// The data behind one input of a chain.
#[derive(Clone, Copy)]
pub(crate) enum Feed<'a> {
    /// A register's value for all elements.
    Shared(f64),
    Numbers(&'a [f64]),
    Flags(&'a [Flag]),
    Booleans(&'a [bool]),
}

impl<'a> Feed<'a> {
    pub fn of(value: &'a Value) -> Self {
        let array = value.as_reals().map(Self::Numbers).or_else(|| value.as_flags().map(Self::Flags));
        array.unwrap_or(Self::Shared(value.word()))
    }

    fn kind_and_len(self) -> (Kind, Option<usize>) {
        match self {
            Self::Shared(_) => (Kind::Scalar, None),
            Self::Numbers(column) => (Kind::Vector, Some(column.len())),
            Self::Flags(column) => (Kind::BooleanVector, Some(column.len())),
            Self::Booleans(column) => (Kind::BooleanVector, Some(column.len())),
        }
    }
}

/// A checked batch, ready for either worker.
pub(crate) struct Batch<'a> {
    pub chain: Chain,
    pub feeds: Vec<Feed<'a>>,
    pub samples: usize,
}

impl<'a> Batch<'a> {
    pub fn new(program: &'a Program, given: &'a [(&str, BatchInput<'a>)]) -> Result<Self> {
        let Schedule { steps, outputs, .. } = Schedule::unfused(program);
        let is_lone = |node: usize| matches!(program.nodes()[node].ty().kind(), Kind::Scalar | Kind::Boolean);
        let unfit_step = steps.iter().find(|step| step.elementwise().is_none() || !is_lone(step.node));
        if let Some(node) =
            unfit_step.map(|step| step.node).or(outputs.iter().copied().find(|&node| !is_lone(node)))
        {
            let message = "a batch takes only element-wise operations on scalars and booleans";
            return Err(Error::from(ErrorKind::Unsupported(message.into())).at(program.describe(node)));
        }
        if steps.len() > MAX_STEPS {
            return Err(ErrorKind::TooLarge(format!("a batch takes at most {MAX_STEPS} operations")).into());
        }

        let (mut inputs, mut samples) = (Vec::new(), None);
        for ((name, ty), input) in program.inputs().zip(program.match_inputs(given)?) {
            let unfit =
                |found: &dyn std::fmt::Display| Error::unfit(format_args!("input `{name}`"), ty, found);
            let feed = match input.ok_or_else(|| ErrorKind::MissingInput(name.into()))? {
                BatchInput::Shared(value) if ty.admits(&value.ty()) => Feed::Shared(value.word()),
                BatchInput::Shared(value) => return Err(unfit(&value.ty())),
                BatchInput::Scalars(column) if ty.kind() == Kind::Scalar => Feed::Numbers(column),
                BatchInput::Booleans(column) if ty.kind() == Kind::Boolean => Feed::Booleans(column),
                BatchInput::Scalars(_) => return Err(unfit(&"a column of scalars")),
                BatchInput::Booleans(_) => return Err(unfit(&"a column of booleans")),
            };
            if let (Some(len), Some(expected)) = (feed.kind_and_len().1, samples)
                && len != expected
            {
                return Err(Error::unfit(
                    format_args!("input `{name}`"),
                    format_args!("{expected} samples"),
                    len,
                ));
            }
            samples = samples.or(feed.kind_and_len().1);
            inputs.push(feed);
        }
        let samples =
            samples.ok_or_else(|| Error::malformed("a batch needs at least one column of samples"))?;
        representable(samples)?;

        let feed = |node: usize| match &program.nodes()[node].role {
            &Role::Input(position) => inputs[position],
            Role::Constant(value) => Feed::Shared(value.word()),
            Role::Apply(..) => unreachable!("every step is in the chain"),
        };
        let outputs: Vec<_> = outputs.into_iter().map(|node| (node, Kind::Vector)).collect();
        let (chain, nodes) = Chain::new(&steps, &outputs, |node| feed(node).kind_and_len().0, true);
        Ok(Self { chain, feeds: nodes.into_iter().map(feed).collect(), samples })
    }
}

/// An element of a batch's output: every invalid one is the same NaN.
#[inline(always)]
pub(crate) fn canonical(word: f64) -> f64 {
    if word.abs() < f64::INFINITY { word } else { f64::NAN }
}
