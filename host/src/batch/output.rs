//! What a batch returns, and how it is put together from pieces.

use std::ops::Range;

use mathblocks_ops::Slot;
use mathblocks_ops::runtime::screening::{Census, rank};

use super::{Aggregate, Batch, Keep, Selection, is_word};
use crate::{DeviceColumn, Error, Kind, Program, Reason, Result, Type, Value};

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

    fn bytes(&self) -> usize {
        let Self::Values(values) = self else { return 8 * self.words().len() };
        values.iter().map(|value| size_of::<Value>() + value.payload().len()).sum()
    }
}

/// The outputs of the samples that a batch kept, one *row* for each, and its aggregates.
#[derive(Clone, Debug)]
pub struct BatchOutput {
    program: Program,
    /// The rows' indices: a range, followed by a list. One of the two is empty.
    indices: (Range<u64>, Vec<u64>),
    columns: Vec<Column>,
    aggregates: Vec<(Box<str>, Aggregate)>,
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

    /// An output for one row, equal to what the program gives for that sample alone.
    pub fn value(&self, output: &str, row: usize) -> Option<Value> {
        match self.find(output)? {
            (ty, Column::Words(words)) => Some(match *words.get(row)? {
                word if word.is_nan() => Value::invalid_like(&ty, Reason::NotFinite),
                word => {
                    let slot = Slot { scalar_value: word, boolean_value: word as i32, ..Slot::default() };
                    Value::from_slot(&ty, &slot, Default::default())
                }
            }),
            (_, Column::Values(values)) => values.get(row).cloned(),
            (_, Column::OnDevice(_)) => None,
        }
    }

    /// An output that [`Keep::OnDevice`] left there.
    pub fn column(&self, output: &str) -> Option<&DeviceColumn> {
        if let (_, Column::OnDevice(column)) = self.find(output)? { Some(column) } else { None }
    }

    /// An aggregate that the options asked for.
    pub fn aggregate(&self, output: &str) -> Option<&Aggregate> {
        self.aggregates.iter().find(|(name, _)| **name == *output).map(|(_, aggregate)| aggregate)
    }

    fn find(&self, output: &str) -> Option<(Type, &Column)> {
        let ((_, id), column) =
            self.program.outputs().zip(&self.columns).find(|((name, _), _)| *name == output)?;
        Some((self.program.nodes()[id.index()].ty(), column))
    }
}

/// Takes the pieces of a batch in order.
pub(crate) struct Collector<'a> {
    batch: &'a Batch<'a>,
    output: BatchOutput,
    /// With the bound that the rows so far have set.
    pub selection: Option<Selection>,
    /// The size of the rows, and its limit.
    bytes: (usize, usize),
}

impl<'a> Collector<'a> {
    /// For rows that may take up to `memory_limit` bytes.
    pub fn new(batch: &'a Batch<'a>, memory_limit: usize) -> Result<Self> {
        let Batch { program, schedule, options, .. } = batch;
        let all =
            if matches!(options.keep, Keep::All | Keep::OnDevice) { batch.samples.clone() } else { 0..0 };
        let rows =
            if options.keep == Keep::All { usize::try_from(batch.len()).unwrap_or(usize::MAX) } else { 0 };
        let bytes = rows.saturating_mul(8).saturating_mul(schedule.outputs.len());
        if bytes > memory_limit {
            return Err(Error::out_of_memory(bytes, memory_limit));
        }
        let column = |&node: &usize| match is_word(program.kind(node)) {
            true => crate::value::buffer::zeroed(rows).map(Column::Words),
            false => Ok(Column::Values(Vec::new())),
        };
        let aggregate = |(&(name, edges), &output): (&(&str, &[f64]), &usize)| {
            (name.into(), Aggregate::empty(program.nodes()[schedule.outputs[output]].ty().unit(), edges))
        };
        let output = BatchOutput {
            program: program.clone(),
            indices: (all, Vec::new()),
            columns: schedule.outputs.iter().map(column).collect::<Result<_>>()?,
            aggregates: options.aggregates.iter().zip(&batch.aggregated).map(aggregate).collect(),
        };
        Ok(Self { batch, output, selection: batch.selection, bytes: (bytes, memory_limit) })
    }

    /// The columns. If all samples are kept, those of words have a place for each from the start.
    pub fn columns(&mut self) -> &mut [Column] {
        &mut self.output.columns
    }

    /// Adds rows to one output's column.
    pub fn append(&mut self, output: usize, rows: Column) -> Result<()> {
        self.bytes.0 += rows.bytes();
        if self.bytes.0 > self.bytes.1 {
            return Err(Error::out_of_memory(self.bytes.0, self.bytes.1));
        }
        match (&mut self.output.columns[output], rows) {
            (Column::Words(all), Column::Words(more)) => all.extend(more),
            (Column::Values(all), Column::Values(more)) => all.extend(more),
            (column, rows) => *column = rows,
        }
        Ok(())
    }

    /// Names the samples whose rows were just appended.
    pub fn chosen(&mut self, indices: impl Iterator<Item = u64>) {
        self.output.indices.1.extend(indices);
        // Sorting only when the rows have doubled keeps its cost in proportion.
        if let Some(selection) =
            self.selection.filter(|selection| self.output.samples() >= selection.limit.max(1))
            && (selection.bound == u64::MAX || self.output.samples() / 2 >= selection.limit)
        {
            self.keep_best(selection);
        }
    }

    fn keep_best(&mut self, selection: Selection) {
        let BatchOutput { indices: (_, indices), columns, .. } = &mut self.output;
        let ranks = columns[selection.output].words().iter().map(|&word| rank(word, selection.largest_first));
        let mut order: Vec<_> = ranks.zip(indices.iter().copied()).zip(0..).collect();
        order.sort_unstable();
        order.truncate(selection.limit);
        *indices = order.iter().map(|&((_, index), _)| index).collect();
        columns.iter_mut().for_each(|column| *column = column.select(order.iter().map(|&(_, row)| row)));
        self.bytes.0 = columns.iter().map(Column::bytes).sum();
        // Later samples lose a tie.
        self.selection =
            Some(Selection { bound: order.last().map_or(0, |&((rank, _), _)| rank), ..selection });
    }

    /// Adds a piece to aggregate number `k`.
    pub fn count(&mut self, k: usize, census: &Census, histogram: &[u64]) {
        self.output.aggregates[k].1.add(census, histogram);
    }

    /// Says that so many samples are done.
    pub fn report(&self, done: u64) {
        self.batch.options.progress.iter().for_each(|report| report(done, self.batch.len()));
    }

    pub fn finish(mut self) -> BatchOutput {
        self.selection
            .filter(|selection| selection.limit < usize::MAX)
            .inspect(|&selection| self.keep_best(selection));
        self.output
    }
}
