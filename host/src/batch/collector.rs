//! Putting a batch's output together from pieces.

use mathblocks_ops::runtime::screening::{Choice, ColumnSummary, rank};

use super::invalid::Replay;
use super::{Aggregate, Batch, BatchOutput, Column, Keep, Selection, Statistics, is_word};
use crate::{Error, Result};

/// An aggregate over the pieces so far.
struct PartialAggregate {
    valid: Statistics,
    /// The position of the first invalid sample.
    first_invalid: Option<u64>,
}

/// Takes the pieces of a batch in order.
pub(crate) struct Collector<'a> {
    batch: &'a Batch<'a>,
    output: BatchOutput,
    aggregates: Vec<PartialAggregate>,
    /// The position of the first sample that the selection could not decide.
    first_undecided: Option<u64>,
    /// With the bound that the rows so far have set.
    pub selection: Option<Selection>,
    /// The size of the rows, and its limit.
    bytes: (usize, usize),
}

impl<'a> Collector<'a> {
    /// For rows that may take up to `memory_limit` bytes.
    pub fn new(batch: &'a Batch<'a>, memory_limit: usize) -> Result<Self> {
        let Batch { program, schedule, options, .. } = batch;
        let memory_limit = options.study.map_or(memory_limit, |study| study.row_bytes.min(memory_limit));
        let all =
            if matches!(options.kept(), Keep::All | Keep::OnDevice) { batch.samples.clone() } else { 0..0 };
        let rows =
            if options.kept() == Keep::All { usize::try_from(batch.len()).unwrap_or(usize::MAX) } else { 0 };
        let bytes = rows.saturating_mul(8).saturating_mul(schedule.outputs.len());
        if bytes > memory_limit {
            return Err(Error::out_of_memory(bytes, memory_limit));
        }
        let column = |&node: &usize| match is_word(program.kind(node)) {
            true => crate::value::buffer::zeroed(rows).map(Column::Words),
            false => Ok(Column::Values(Vec::new())),
        };
        let aggregates = options.aggregates.iter();
        let aggregates = aggregates
            .map(|(_, edges)| PartialAggregate { valid: Statistics::empty(edges), first_invalid: None });
        let output = BatchOutput {
            program: program.clone(),
            indices: (all, Vec::new()),
            columns: schedule.outputs.iter().map(column).collect::<Result<_>>()?,
            aggregates: Vec::new(),
            undecided: 0,
            first_undecided: None,
            failed_gates: Vec::new(),
        };
        Ok(Self {
            batch,
            output,
            aggregates: aggregates.collect(),
            first_undecided: None,
            selection: batch.selection,
            bytes: (bytes, memory_limit),
        })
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

    /// Adds the piece that starts at position `first` to aggregate number `k`.
    pub fn count(&mut self, k: usize, first: u64, summary: &ColumnSummary, histogram: &[u64]) {
        let aggregate = &mut self.aggregates[k];
        aggregate.valid.add(summary, histogram);
        if summary.valid < summary.count {
            aggregate.first_invalid.get_or_insert(first + summary.first_invalid);
        }
    }

    /// Counts the samples that a choice could not decide, in the piece that starts at position `first`.
    pub fn count_undecided(&mut self, first: u64, choice: &Choice) {
        self.output.undecided += choice.invalid;
        if choice.invalid > 0 {
            self.first_undecided.get_or_insert(first + choice.first_invalid);
        }
    }

    /// Notes that the sample at this position has failed a gate.
    pub fn failed(&mut self, position: u64, gate: usize) {
        if self.batch.options.kept() == Keep::All {
            self.output.failed_gates.push((self.batch.samples.start + position, gate));
        }
    }

    /// Says that so many samples are done, and lets the caller stop the batch.
    pub fn report(&self, done: u64) -> Result<()> {
        self.batch.options.progress.iter().for_each(|report| report(done, self.batch.len()));
        crate::interrupt::check()
    }

    /// Sorts the best rows, and replays the first invalid samples to say why they are invalid.
    pub fn finish(mut self, replay: Replay) -> Result<BatchOutput> {
        let batch = self.batch;
        let to_explain = |position: Option<u64>| position.filter(|_| batch.options.study.is_none());
        if let Some(selection) = self.selection {
            if selection.limit < usize::MAX {
                self.keep_best(selection);
            }
            let outputs = Vec::from_iter(selection.gate.into_iter().chain([selection.output]));
            self.output.first_undecided = to_explain(self.first_undecided)
                .map(|position| batch.invalid_sample(position, &outputs, replay));
        }
        for (k, PartialAggregate { valid, first_invalid }) in self.aggregates.into_iter().enumerate() {
            let output = batch.aggregated[k];
            let first_invalid =
                to_explain(first_invalid).map(|position| batch.invalid_sample(position, &[output], replay));
            let aggregate = Aggregate::of(batch, output, valid, first_invalid)?;
            self.output.aggregates.push((batch.options.aggregates[k].0.into(), aggregate));
        }
        Ok(self.output)
    }
}
