//! Batches on a device. Pieces take turns in a few arenas with queues of their own, so that one
//! piece's copies overlap another's work.

mod column;
mod kernels;
mod lane;
mod plan;

use std::collections::{HashMap, VecDeque};

pub use column::DeviceColumn;

use super::rooms::Need;
use super::{DeviceWorker, refuse_custom};
use crate::batch::{Batch, Collector, Column, is_word};
use crate::{BatchInput, BatchOptions, BatchOutput, CpuOptions, Error, Keep, Program, Result};
use lane::Lane;
use plan::Plan;

/// One being filled, one at work, and one being emptied.
const LANES: usize = 3;
/// More memory for one piece would not make it faster.
const LANE_BYTES: usize = 1 << 30;
/// The first piece's upload and the last one's download overlap nothing, so pieces that are copied stay small.
const COPIED_BYTES: usize = 32 << 20;
const MAX_PIECE: usize = 1 << 28;

impl DeviceWorker {
    /// As [`CpuWorker::run_batch`](crate::CpuWorker::run_batch).
    ///
    /// # Errors
    /// As for [`run_batch_with`](Self::run_batch_with).
    pub fn run_batch(&self, program: &Program, inputs: &[(&str, BatchInput)]) -> Result<BatchOutput> {
        self.run_batch_with(program, inputs, &BatchOptions::new())
    }

    /// As [`CpuWorker::run_batch_with`](crate::CpuWorker::run_batch_with), with the same bits. A
    /// sample gets a GPU thread for its scalar operations, and a block for each of the others. Any
    /// number of samples stream through in pieces; only what the options ask for comes back.
    ///
    /// # Errors
    /// As there, with 8 GiB for the kept rows; or if a column is on another worker's device, or the
    /// program has an operation of the user's own.
    pub fn run_batch_with(
        &self,
        program: &Program,
        inputs: &[(&str, BatchInput)],
        options: &BatchOptions,
    ) -> Result<BatchOutput> {
        for (name, input) in inputs {
            if matches!(input, BatchInput::Resident(column) if !column.belongs_to(self)) {
                return Err(Error::unfit(
                    format_args!("input `{name}`"),
                    "a column of this worker",
                    "another worker's",
                ));
            }
        }
        let batch = &Batch::new(program, inputs, options, |program, inputs| self.run(program, inputs))?;
        refuse_custom(&batch.program, &batch.schedule.steps)?;
        let mut collector = Collector::new(batch, CpuOptions::DEFAULT_MEMORY_LIMIT)?;
        let staying = if options.kept() == Keep::OnDevice { self.output_columns(batch)? } else { Vec::new() };
        let mut stream =
            Stream { worker: self, batch, staying: &staying, seen: HashMap::new(), guess: true, done: 0 };
        while stream.done < batch.len() {
            stream.run(&mut collector)?;
        }
        for (output, column) in staying.into_iter().enumerate() {
            collector.append(output, Column::OnDevice(column))?;
        }
        collector.finish(&|program, inputs, node| {
            CpuOptions::default().threads(1).build()?.diagnose_node(program, inputs, node)
        })
    }

    /// A column for each output. Outputs with the same node share theirs.
    fn output_columns(&self, batch: &Batch) -> Result<Vec<DeviceColumn>> {
        let mut columns: Vec<DeviceColumn> = Vec::new();
        for ((name, _), &node) in batch.program.outputs().zip(&batch.schedule.outputs) {
            let ty = batch.program.nodes()[node].ty();
            if !is_word(ty.kind()) {
                return Err(Error::unfit(
                    format_args!("output `{name}`"),
                    "a scalar or a boolean, to stay on the device",
                    ty,
                ));
            }
            let earlier = batch.schedule.outputs.iter().zip(&columns).find(|(other, _)| **other == node);
            let len = usize::try_from(batch.len()).unwrap_or(usize::MAX);
            columns.push(
                earlier
                    .map_or_else(|| DeviceColumn::blank(self, ty, len), |(_, column)| Ok(column.clone()))?,
            );
        }
        Ok(columns)
    }
}

/// A batch on its way through the device.
struct Stream<'a> {
    worker: &'a DeviceWorker,
    batch: &'a Batch<'a>,
    /// The outputs' columns, if they stay on the device.
    staying: &'a [DeviceColumn],
    /// What steps were seen to need, by node.
    seen: HashMap<usize, Need>,
    /// Whether steps get more room than they were seen to need.
    guess: bool,
    done: u64,
}

impl Stream<'_> {
    /// The largest pieces that fit, and their arenas.
    fn load(&mut self) -> Result<(Plan, Vec<Lane>)> {
        let Self { worker, batch, .. } = *self;
        let left = usize::try_from(batch.len() - self.done).unwrap_or(usize::MAX);
        let budget = LANE_BYTES.min(worker.memory_limit / LANES).min(worker.info().memory as usize / 8);
        let (mut piece, mut needs) = (left.min(MAX_PIECE), plan::needs(batch, &self.seen, self.guess)?);
        loop {
            let plan = Plan::new(&*worker.driver, batch, &needs, self.staying, piece)?;
            if piece == 1 || plan.bytes <= budget && plan.copied_bytes <= COPIED_BYTES {
                let count = left.div_ceil(piece).min(LANES).min(worker.memory_limit / plan.bytes).max(1);
                match (0..count).map(|_| Lane::new(worker, batch, &plan)).collect() {
                    Ok(lanes) => return Ok((plan, lanes)),
                    Err(error) if !Error::is_out_of_memory(&error) || piece == 1 && !self.guess => {
                        return Err(error);
                    }
                    // A guess that is too large must not fail samples that would fit.
                    Err(_) if piece == 1 => {
                        (self.guess, self.seen, piece) = (false, HashMap::new(), 2 * left.min(MAX_PIECE));
                        needs = plan::needs(batch, &self.seen, false)?;
                    }
                    Err(_) => {}
                }
            }
            // Pieces of a power of two keep those of a resident column aligned.
            piece = piece.next_power_of_two() / 2;
        }
    }

    /// Runs pieces until all are done, or one has shown that a step needs more room.
    fn run(&mut self, collector: &mut Collector) -> Result<()> {
        let ((plan, mut idle), batch) = (self.load()?, self.batch);
        let (mut busy, mut next) = (VecDeque::new(), self.done);
        loop {
            while let Some(mut lane) = idle.pop_if(|_| next < batch.len()) {
                // After a piece of one, an even start brings the alignment back.
                let len = if next % 2 == 1 { 1 } else { (batch.len() - next).min(plan.piece as u64) };
                lane.submit(batch, &plan, next..next + len, collector.selection)?;
                busy.push_back(lane);
                next += len;
            }
            let Some(mut lane) = busy.pop_front() else { return Ok(()) };
            let learnt = lane.collect(batch, &plan, collector, self.guess)?;
            if !learnt.is_empty() {
                self.seen.extend(learnt);
                return Ok(());
            }
            self.done = lane.samples.end;
            collector.report(self.done);
            idle.push(lane);
        }
    }
}
