//! Batches on a device. Pieces take turns in a few arenas with queues of their own, so that one
//! piece's copies overlap another's work.

mod column;
mod kernels;
mod layout;
mod passes;
mod piece;

use std::collections::{HashMap, VecDeque};

use super::needs::{Estimate, Need, needs};
use super::{DeviceWorker, refuse_custom};
use crate::batch::{Backend, Batch, Collector, Column, Evaluation, is_word};
use crate::{BatchInput, BatchOptions, BatchOutput, CpuOptions, DeviceColumn, Error, Keep, Program, Result};
use column::Stored;
use layout::Layout;
use passes::Passes;
use piece::PieceArena;

/// One arena is being filled while another works and a third is being emptied.
const ARENAS: usize = 3;
/// A piece that writes more than this is no faster for each sample, and takes longer to set up.
const PIECE_BYTES: usize = 1 << 30;
/// The first piece's upload and the last one's download overlap nothing, so pieces that are copied stay small.
const COPIED_BYTES: usize = 32 << 20;
const MAX_PIECE: usize = 1 << 28;
/// The work of a piece, in additions, which keeps a kernel well below a second on a large GPU.
const PIECE_WORK: f64 = (1_u64 << 40) as f64;
/// However long a sample takes, a piece has enough to fill such a GPU.
const MIN_PIECE: usize = 1 << 17;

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
            if matches!(input, BatchInput::Resident(column) if !Stored::of(column).memory.belongs_to(self)) {
                return Err(Error::unfit(
                    format_args!("input `{name}`"),
                    "a column of this worker",
                    "another worker's",
                ));
            }
        }
        let inputs = crate::batch::with_defaults(program, inputs);
        let batch = &Batch::new(program, &inputs, options, self)?;
        refuse_custom(&batch.program, &batch.schedule.steps)?;
        if let Evaluation::Stages = batch.evaluation {
            return self.run_in_stages(batch);
        }
        let mut collector = Collector::new(batch, CpuOptions::DEFAULT_MEMORY_LIMIT)?;
        let staying = if options.kept() == Keep::OnDevice { self.output_columns(batch)? } else { Vec::new() };
        let passes = &Passes::new(batch);
        let mut stream = Stream {
            worker: self,
            batch,
            passes,
            staying: &staying,
            seen: HashMap::new(),
            guess: true,
            done: 0,
        };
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

    /// A batch whose loops the host drives. Its pieces come back to the host, which also chooses and sums them up.
    fn run_in_stages(&self, batch: &Batch) -> Result<BatchOutput> {
        let staying =
            (batch.options.kept() == Keep::OnDevice).then(|| self.output_columns(batch)).transpose()?;
        let host = CpuOptions::default().threads(1).memory_limit(self.host_memory()).build()?;
        let mut output = host.compute_batch(batch, self)?;
        if let Some(columns) = staying {
            output.leave_on_device(|position, words| {
                let description = columns[position].description.clone();
                Ok(DeviceColumn { description, ..self.upload(BatchInput::Scalars(words))? })
            })?;
        }
        Ok(output)
    }

    /// A column for each output. Outputs with the same node share theirs.
    fn output_columns(&self, batch: &Batch) -> Result<Vec<DeviceColumn>> {
        let mut columns: Vec<DeviceColumn> = Vec::new();
        for ((name, _), &node) in batch.program.outputs().zip(&batch.schedule.outputs) {
            let ty = batch.program.node(node).ty();
            if !is_word(ty.kind()) {
                return Err(Error::unfit(
                    format_args!("output `{name}`"),
                    "a scalar or a boolean, to stay on the device",
                    ty,
                ));
            }
            let earlier = batch.schedule.outputs.iter().zip(&columns).find(|(other, _)| **other == node);
            let len = usize::try_from(batch.len()).unwrap_or(usize::MAX);
            columns
                .push(earlier.map_or_else(|| self.blank_column(ty, len), |(_, column)| Ok(column.clone()))?);
        }
        Ok(columns)
    }
}

/// A batch on its way through the device.
struct Stream<'a> {
    worker: &'a DeviceWorker,
    batch: &'a Batch<'a>,
    passes: &'a Passes,
    /// The outputs' columns, if they stay on the device.
    staying: &'a [DeviceColumn],
    /// What steps were seen to need, by node.
    seen: HashMap<usize, Need>,
    /// Whether steps get more room than they were seen to need.
    guess: bool,
    done: u64,
}

impl<'a> Stream<'a> {
    /// The need of each step, for the largest sample that the columns hold.
    fn needs(&self) -> Result<Vec<Need>> {
        let Batch { program, schedule, inputs, .. } = self.batch;
        if let Evaluation::Kernel(_) = self.batch.evaluation {
            return Ok(Vec::new());
        }
        let estimate = |input: &&BatchInput| match input {
            BatchInput::Shared(value) => Estimate::of(value),
            column => Estimate { sketch: column.extent().sketch, is_certain: false },
        };
        let estimates = Vec::from_iter(inputs.iter().map(estimate));
        needs(program, &schedule.steps, &estimates, &self.seen, self.guess).collect()
    }

    /// The layout of the largest pieces that fit, and their arenas.
    fn load(&mut self) -> Result<(Layout<'a>, Vec<PieceArena>)> {
        let Self { worker, batch, passes, staying, .. } = *self;
        let left = usize::try_from(batch.len() - self.done).unwrap_or(usize::MAX);
        let budget = (worker.memory_limit / ARENAS).min(worker.info().memory as usize / 8);
        let mut needs = self.needs()?;
        worker.driver.prepare(&mut passes.codes(batch))?;
        let most = match &batch.evaluation {
            Evaluation::Kernel(kernel) => {
                ((PIECE_WORK / kernel.work) as usize).clamp(MIN_PIECE, MAX_PIECE).next_power_of_two()
            }
            Evaluation::Steps | Evaluation::Stages => MAX_PIECE,
        };
        let mut piece = left.min(most);
        loop {
            let layout = Layout::new(&*worker.driver, batch, passes, &needs, staying, piece)?;
            let is_small_enough = layout.bytes <= budget
                && layout.unshared_bytes <= PIECE_BYTES
                && layout.copied_bytes <= COPIED_BYTES;
            if piece == 1 || is_small_enough {
                let count = left.div_ceil(piece).min(ARENAS).min(worker.memory_limit / layout.bytes).max(1);
                match (0..count).map(|_| PieceArena::new(worker, &layout)).collect() {
                    Ok(arenas) => return Ok((layout, arenas)),
                    Err(error) if !Error::is_out_of_memory(&error) || piece == 1 && !self.guess => {
                        return Err(error);
                    }
                    // A guess that is too large must not fail samples that would fit.
                    Err(_) if piece == 1 => {
                        self.guess = false;
                        self.seen.clear();
                        needs = self.needs()?;
                        piece = 2 * left.min(most);
                    }
                    Err(_) => {}
                }
            }
            // With a power of two, every piece of a resident column starts on the 16-byte boundary that
            // a chain's paired loads and stores need.
            piece = piece.next_power_of_two() / 2;
        }
    }

    /// Runs pieces until all are done, or one has shown that a step needs more room.
    fn run(&mut self, collector: &mut Collector) -> Result<()> {
        let (layout, mut idle) = self.load()?;
        let total = self.batch.len();
        let mut busy = VecDeque::new();
        let mut next = self.done;
        loop {
            while let Some(mut arena) = idle.pop_if(|_| next < total) {
                // An earlier layout may have stopped at an odd sample, which is off that boundary. The sample
                // runs alone, since a piece of one has no pairs, and the next piece then starts at an even one.
                let len = if next % 2 == 1 { 1 } else { (total - next).min(layout.piece as u64) };
                arena.submit(&layout, next..next + len, collector.selection)?;
                busy.push_back(arena);
                next += len;
            }
            let Some(mut arena) = busy.pop_front() else { return Ok(()) };
            let learnt = arena.collect(&layout, collector, self.guess)?;
            if !learnt.is_empty() {
                self.seen.extend(learnt);
                return Ok(());
            }
            self.done = arena.samples.end;
            collector.report(self.done)?;
            idle.push(arena);
        }
    }
}
