//! Batches on the CPU, in pieces that stay in the caches. A program that is one kernel runs over tiles of
//! samples, and any other runs once for each sample.

#![allow(unsafe_code)]

use std::ops::Range;

use bytemuck::Zeroable;
use mathblocks_ops::runtime::screening::{Choice, ColumnSummary, Descriptor};
use rayon::prelude::*;

use super::CpuWorker;
use super::tile::{Sink, TILE};
use crate::batch::{Backend, Batch, Collector, Column, Evaluation, Feed, Selection, is_word};
use crate::plan::sample::{Input, SampleKernel};
use crate::worker::stages;
use crate::{BatchInput, BatchOptions, BatchOutput, ErrorKind, Keep, Program, Result, Statistics, Value};

/// The samples of a piece for each thread, if they run in one kernel.
const FUSED_SAMPLES: usize = 1 << 16;
/// The same, if each has a run of its own.
const SEPARATE_SAMPLES: usize = 1 << 8;
/// The samples of a piece that runs in stages, which are enough to fill a GPU.
const STAGED_SAMPLES: usize = 1 << 16;
/// The work of a piece for each thread, in additions, so that progress is reported several times a second.
const PIECE_WORK: f64 = (1 << 28) as f64;

impl CpuWorker {
    /// Runs a program for each sample of some columns, and returns all outputs.
    ///
    /// # Errors
    /// As for [`run_batch_with`](Self::run_batch_with).
    pub fn run_batch(&self, program: &Program, inputs: &[(&str, BatchInput)]) -> Result<BatchOutput> {
        self.run_batch_with(program, inputs, &BatchOptions::new())
    }

    /// Runs a program for each sample, with the bits that each would get alone. What depends on no
    /// column is computed once. Programs of scalars and booleans are the fastest by far.
    ///
    /// # Errors
    /// If an input is missing, unknown, unfit or of another length, the options name no fit output
    /// or contradict each other, a sample runs more than 10,000 operations, or a sample or the kept
    /// rows are too large to hold.
    pub fn run_batch_with(
        &self,
        program: &Program,
        inputs: &[(&str, BatchInput)],
        options: &BatchOptions,
    ) -> Result<BatchOutput> {
        if options.kept() == Keep::OnDevice
            || inputs.iter().any(|(_, input)| matches!(input, BatchInput::Resident(_)))
        {
            return Err(ErrorKind::Unsupported("only a device worker has columns on a device".into()).into());
        }
        super::check_arithmetic()?;
        let inputs = crate::batch::with_defaults(program, inputs);
        self.compute_batch(&Batch::new(program, &inputs, options, self)?, self)
    }

    /// Computes a batch piece by piece, and keeps what it asks for. If it runs in stages, `backend` computes those.
    pub(in crate::worker) fn compute_batch(
        &self,
        batch: &Batch,
        backend: &dyn Backend,
    ) -> Result<BatchOutput> {
        let options = batch.options;
        let mut collector = Collector::new(batch, self.memory_limit)?;
        let in_place = matches!(options.kept(), Keep::All | Keep::OnDevice);
        let largest_piece = match &batch.evaluation {
            Evaluation::Kernel(kernel) => {
                self.threads() * ((PIECE_WORK / kernel.work) as usize).clamp(TILE, FUSED_SAMPLES)
            }
            Evaluation::Steps => self.threads() * SEPARATE_SAMPLES,
            Evaluation::Stages => STAGED_SAMPLES,
        };
        // A piece's arrays are all held at once, and only running shows their size.
        let has_arrays = batch.schedule.outputs.iter().any(|&node| !is_word(batch.program.kind(node)));
        let mut piece = if has_arrays { self.threads() } else { largest_piece };
        let mut own = collector.columns().iter().map(|column| column.select(0..0)).collect::<Vec<_>>();
        let mut memory = Vec::new();
        let mut first = 0;
        while first < batch.len() {
            let samples = first as usize..batch.len().min(first + piece as u64) as usize;
            let (columns, rows) = if in_place {
                (collector.columns(), samples.clone())
            } else {
                (&mut own[..], 0..samples.len())
            };
            let mut failed = Vec::new();
            let mut words: Vec<_> = columns.iter_mut().filter_map(|column| rows_of(column, &rows)).collect();
            if let Evaluation::Kernel(kernel) = &batch.evaluation {
                self.run_kernel(
                    &kernel.kernel,
                    &feeds(batch, kernel),
                    words.into_iter().map(Sink::Numbers).collect(),
                    samples.clone(),
                );
            } else {
                let results = match batch.evaluation {
                    Evaluation::Stages => {
                        let outcomes = (first..).zip(stages::run_samples(backend, batch, samples.clone())?);
                        let outputs = |(position, outcome): (u64, stages::Outcome)| {
                            failed.extend(outcome.failed_gate.map(|gate| (position, gate)));
                            outcome.outputs
                        };
                        outcomes.map(outputs).collect()
                    }
                    _ => self.run_samples(batch, samples.clone())?,
                };
                let mut words = words.iter_mut();
                let mut arrays = Vec::new();
                for (output, &node) in batch.schedule.outputs.iter().enumerate() {
                    let values = results.iter().map(|outputs| &outputs[output]);
                    match is_word(batch.program.kind(node)).then(|| words.next()).flatten() {
                        Some(words) => {
                            words.iter_mut().zip(values).for_each(|(word, value)| *word = value.word())
                        }
                        None => arrays.push((output, Column::Values(values.cloned().collect()))),
                    }
                }
                if has_arrays {
                    let bytes = |outputs: &Vec<Value>| outputs.iter().map(Value::held_bytes).sum::<usize>();
                    let fitting = self.memory_limit / 4 / results.iter().map(bytes).fold(1, usize::max);
                    piece = fitting.clamp(1, largest_piece.min(8 * piece));
                }
                for (output, column) in arrays {
                    if in_place { collector.append(output, column)? } else { own[output] = column }
                }
            }
            failed.into_iter().for_each(|(position, gate)| collector.failed(position, gate));
            let mut selection = collector.selection;
            for (k, (&output, (_, edges))) in batch.aggregated.iter().zip(&options.aggregates).enumerate() {
                let column = if in_place { &collector.columns()[output] } else { &own[output] };
                let summary = self.summary(&column.words()[rows.clone()], edges, &mut memory);
                collector.count(k, first, &summary, &memory[..=edges.len()]);
                selection.take_if(|selection| selection.output == output && selection.rules_out(&summary));
            }
            if let Some(selection) = selection {
                let choice = self.choose(&own, rows.len(), selection, &mut memory);
                collector.count_undecided(first, &choice);
                let chosen = memory.chunks(2).take(choice.chosen as usize).map(|ranked| ranked[1] as usize);
                for (output, column) in own.iter().enumerate() {
                    collector.append(output, column.select(chosen.clone()))?;
                }
                collector.chosen(chosen.map(|row| batch.samples.start + first + row as u64));
            }
            first = samples.end as u64;
            collector.report(first)?;
        }
        collector.finish(&|program, inputs, node| self.diagnose_node(program, inputs, node))
    }

    /// The outputs of each sample, from a run of its own.
    fn run_samples(&self, batch: &Batch, positions: Range<usize>) -> Result<Vec<Vec<Value>>> {
        let program = &batch.program;
        let first = batch.samples.start;
        let alone = self.alone();
        let run = |worker: &Self, position: usize| {
            let inputs =
                program.inputs().zip(&batch.inputs).map(|((_, ty), input)| input.value(&ty, position, first));
            worker
                .run_bound(program, &Vec::from_iter(&Vec::from_iter(inputs)), self.memory_limit)
                .map_err(|error| error.in_sample(first + position as u64))
        };
        match self.threads.as_ref().filter(|_| positions.len() >= self.threads()) {
            Some(threads) => {
                let all: Vec<_> =
                    threads.enter(|| positions.into_par_iter().map(|k| run(&alone, k)).collect());
                all.into_iter().collect()
            }
            None => positions.map(|position| run(self, position)).collect(),
        }
    }

    /// The statistics of the finite ones among fewer than 2^31 numbers.
    pub(crate) fn statistics(&self, numbers: &[f64], edges: &[f64]) -> Statistics {
        let mut memory = Vec::new();
        let summary = self.summary(numbers, edges, &mut memory);
        let mut statistics = Statistics::empty(edges);
        statistics.add(&summary, &memory[..=edges.len()]);
        statistics
    }

    /// The summary of a piece. `memory` then starts with its histogram.
    fn summary(&self, column: &[f64], edges: &[f64], memory: &mut Vec<u64>) -> ColumnSummary {
        memory.resize(memory.len().max(ColumnSummary::words(column.len(), edges.len())), 0);
        let mut summary = ColumnSummary {
            column: column.as_ptr() as u64,
            count: column.len() as u64,
            edges: edges.as_ptr() as u64,
            edge_count: edges.len() as u64,
            memory: memory.as_mut_ptr() as u64,
            ..ColumnSummary::zeroed()
        };
        // SAFETY: the descriptor addresses borrowed slices of the lengths that it states.
        unsafe { summary.on_cpu(&self.team()) };
        summary
    }

    /// Chooses among the first `rows` of a piece's columns. `memory` then starts with those that may be kept.
    fn choose(&self, columns: &[Column], rows: usize, selection: Selection, memory: &mut Vec<u64>) -> Choice {
        memory.resize(memory.len().max(Choice::words(rows, selection.limit, 1)), 0);
        let address = |output: usize| columns[output].words()[..rows].as_ptr() as u64;
        let mut choice = selection.descriptor(address, rows, 1, memory.as_mut_ptr() as u64);
        // SAFETY: as above.
        unsafe { choice.on_cpu(&self.team()) };
        choice
    }
}

/// These rows of a column of words, which grows to have them.
fn rows_of<'a>(column: &'a mut Column, rows: &Range<usize>) -> Option<&'a mut [f64]> {
    let Column::Words(words) = column else { return None };
    words.resize(words.len().max(rows.end), 0.0);
    Some(&mut words[rows.clone()])
}

/// What gives each input of a batch's kernel its values.
fn feeds<'a>(batch: &Batch<'a>, kernel: &'a SampleKernel) -> Vec<Feed<'a>> {
    let feed = |input: &'a Input| match input {
        Input::Shared(value) => value.as_cells().map_or(Feed::Shared(value.word()), Feed::Table),
        &Input::Column(node) => batch
            .source(node)
            .and_then(|column| column.feed(batch.samples.start))
            .expect("a column of words on the host"),
    };
    kernel.inputs.iter().map(feed).collect()
}
