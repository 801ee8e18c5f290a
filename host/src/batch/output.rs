//! What a batch returns.

use std::ops::Range;

use super::{Aggregate, InvalidSample, word_value};
use crate::{DeviceColumn, Kind, Program, Type, Value};

/// One output for some samples.
#[derive(Clone, Debug)]
pub(crate) enum Column {
    /// Numbers, or booleans as 0 and 1. NaN marks an invalid sample.
    Words(Vec<f64>),
    Values(Vec<Value>),
    OnDevice(DeviceColumn),
}

impl Column {
    /// The rows at these positions.
    pub fn select(&self, rows: impl Iterator<Item = usize>) -> Self {
        match self {
            Self::Words(words) => Self::Words(rows.map(|row| words[row]).collect()),
            Self::Values(values) => Self::Values(rows.map(|row| values[row].clone()).collect()),
            Self::OnDevice(_) => unreachable!("a batch that stays on the device keeps all samples"),
        }
    }

    pub fn words(&self) -> &[f64] {
        if let Self::Words(words) = self { words } else { &[] }
    }

    pub(super) fn bytes(&self) -> usize {
        let Self::Values(values) = self else { return 8 * self.words().len() };
        values.iter().map(|value| size_of::<Value>() + value.payload().len()).sum()
    }
}

/// The outputs of the samples that a batch kept, one *row* for each, and its aggregates.
#[derive(Clone, Debug)]
pub struct BatchOutput {
    pub(super) program: Program,
    /// The rows' indices: a range, followed by a list. One of the two is empty.
    pub(super) indices: (Range<u64>, Vec<u64>),
    pub(super) columns: Vec<Column>,
    pub(super) aggregates: Vec<(Box<str>, Aggregate)>,
    pub(super) undecided: u64,
    pub(super) first_undecided: Option<InvalidSample>,
    pub(super) failed_gates: Vec<(u64, usize)>,
}

impl BatchOutput {
    /// The number of rows.
    pub fn samples(&self) -> usize {
        (self.indices.0.end - self.indices.0.start) as usize + self.indices.1.len()
    }

    /// The index of each row's sample.
    pub fn indices(&self) -> impl Iterator<Item = u64> {
        self.indices.0.clone().chain(self.indices.1.iter().copied())
    }

    /// How many samples could be neither kept nor rejected: their gate is invalid, or they pass it and
    /// the output that ranks them is invalid. They are in no row.
    pub fn undecided_count(&self) -> u64 {
        self.undecided
    }

    /// The first of the [undecided](Self::undecided_count) samples, and why it is invalid.
    pub fn first_undecided(&self) -> Option<&InvalidSample> {
        self.first_undecided.as_ref()
    }

    /// If all samples are kept: the index of each that failed one of the program's [gates](Program::gates), in
    /// order, with that gate's position. Their outputs are invalid.
    pub fn failed_gates(&self) -> &[(u64, usize)] {
        &self.failed_gates
    }

    /// A scalar output for all rows. [`f64::NAN`] marks those for which it is invalid.
    pub fn scalars(&self, output: &str) -> Option<&[f64]> {
        match self.find(output)? {
            (ty, Column::Words(words)) if ty.kind() == Kind::Scalar => Some(words),
            _ => None,
        }
    }

    /// A boolean output for all rows, with `None` for those for which it is invalid.
    pub fn booleans(&self, output: &str) -> Option<impl Iterator<Item = Option<bool>>> {
        match self.find(output)? {
            (ty, Column::Words(words)) if ty.kind() == Kind::Boolean => {
                Some(words.iter().map(|&word| (!word.is_nan()).then_some(word != 0.0)))
            }
            _ => None,
        }
    }

    /// Takes out a scalar output for all rows, or a boolean one as 0 and 1, with [`f64::NAN`] where it is invalid.
    /// The output then has no rows.
    pub fn take_numbers(&mut self, output: &str) -> Option<Vec<f64>> {
        let (position, _) = self.program.find_output(output).ok()?;
        if let Column::Words(words) = &mut self.columns[position] {
            Some(std::mem::take(words))
        } else {
            None
        }
    }

    /// An output for one row, equal to what the program gives for that sample alone.
    pub fn value(&self, output: &str, row: usize) -> Option<Value> {
        match self.find(output)? {
            (ty, Column::Words(words)) => Some(word_value(&ty, *words.get(row)?)),
            (_, Column::Values(values)) => values.get(row).cloned(),
            (_, Column::OnDevice(_)) => None,
        }
    }

    /// An output that [`Keep::OnDevice`](crate::Keep::OnDevice) left there.
    pub fn column(&self, output: &str) -> Option<&DeviceColumn> {
        if let (_, Column::OnDevice(column)) = self.find(output)? { Some(column) } else { None }
    }

    /// An aggregate that the options asked for.
    pub fn aggregate(&self, output: &str) -> Option<&Aggregate> {
        self.aggregates.iter().find(|(name, _)| **name == *output).map(|(_, aggregate)| aggregate)
    }

    /// The numbers of the scalar or boolean output at this position.
    pub(crate) fn words(&self, output: usize) -> &[f64] {
        self.columns[output].words()
    }

    /// All rows of the output at this position, unless they stayed on a device.
    pub(crate) fn take_values(&mut self, output: usize) -> Vec<Value> {
        let (_, id) = self.program.outputs().nth(output).expect("the caller made the program");
        let ty = self.program.node(id.index()).ty();
        match std::mem::replace(&mut self.columns[output], Column::Values(Vec::new())) {
            Column::Words(words) => words.into_iter().map(|word| word_value(&ty, word)).collect(),
            Column::Values(values) => values,
            Column::OnDevice(_) => Vec::new(),
        }
    }

    /// Replaces each column of words with the one that `upload` makes of it.
    pub(crate) fn leave_on_device(
        &mut self,
        mut upload: impl FnMut(usize, &[f64]) -> crate::Result<DeviceColumn>,
    ) -> crate::Result<()> {
        for (output, column) in self.columns.iter_mut().enumerate() {
            *column = Column::OnDevice(upload(output, column.words())?);
        }
        Ok(())
    }

    fn find(&self, output: &str) -> Option<(Type, &Column)> {
        let ((_, id), column) =
            self.program.outputs().zip(&self.columns).find(|((name, _), _)| *name == output)?;
        Some((self.program.node(id.index()).ty(), column))
    }
}
