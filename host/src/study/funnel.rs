//! Taking a block through the gates.
//!
//! Gates run in *stages*. Within a stage, every sample is computed and the failed ones are masked. Between two
//! stages, the survivors are gathered, which costs a copy and saves all later work on the others. The share that
//! each gate has let through so far decides where the stages end. No result depends on that.

use std::ops::Range;

use super::source::{Block, Inputs};
use super::tally::{Fault, Stopped, Tally};
use crate::batch::{StudyPart, word_value, work_of};
use crate::{
    BatchInput, BatchOptions, BatchOutput, CpuWorker, Keep, Kind, NodeId, Program, ProgramBuilder, Result,
    Value, Worker,
};

/// The work that is assumed where no kernel bounds it, in additions.
const UNKNOWN_WORK: f64 = 1e5;
/// The outputs that a stage adds to its program.
const PASSES: &str = "passes";
const STATUS: &str = "status";

/// Runs programs that extend a study's own on blocks of its samples.
pub struct Runner<'a> {
    pub worker: &'a Worker,
    /// It explains invalid samples, and sums up rows that come back.
    pub host: &'a CpuWorker,
    pub inputs: &'a Inputs<'a>,
    pub part: StudyPart,
}

impl Runner<'_> {
    /// The batch counts its samples from the start of the block's range.
    pub fn run(&self, program: &Program, block: &Block, mut options: BatchOptions) -> Result<BatchOutput> {
        let varying = self.inputs.varying.iter().zip(&block.columns);
        let truths = Vec::from_iter(varying.clone().map(|((_, ty), column)| {
            let column = column.iter().filter(|_| ty.kind == Kind::Boolean);
            Vec::from_iter(column.map(|&number| {
                word_value(ty, if number.is_nan() { number } else { f64::from(number != 0.0) })
            }))
        }));
        let own = varying.zip(&truths).map(|((&(name, ty), column), truths)| match ty.kind {
            Kind::Boolean => (name, BatchInput::Values(truths)),
            _ => (name, BatchInput::Scalars(column)),
        });
        let index = block.columns.is_empty().then(|| (self.inputs.varying[0].0, BatchInput::Index));
        let shared =
            self.inputs.shared.iter().map(|(name, value)| (*name, BatchInput::Shared(value.clone())));
        let inputs = Vec::from_iter(own.chain(index).chain(shared));
        options.study = Some(self.part);
        let options = options.samples(block.range.start..block.range.start + block.len());
        self.worker.run_batch_with(program, &inputs, &options)
    }

    /// The position in the block of each of a batch's rows.
    pub fn positions(block: &Block, output: &BatchOutput) -> Vec<u64> {
        output.indices().map(|index| index - block.range.start).collect()
    }

    /// The inputs of the sample at this position that are its own.
    pub fn own_values(&self, block: &Block, position: u64) -> Vec<Value> {
        let numbers = self.inputs.varying.iter().zip(block.numbers(position));
        numbers.map(|((_, ty), number)| word_value(ty, number)).collect()
    }

    /// Why a node is invalid for the sample at this position.
    pub fn explain(&self, program: &Program, node: NodeId, block: &Block, position: u64) -> Fault {
        let own = self.inputs.varying.iter().map(|&(name, _)| name).zip(self.own_values(block, position));
        let inputs = Vec::from_iter(own.chain(self.inputs.shared.iter().cloned()));
        let found = program
            .bind(&inputs, &[])
            .and_then(|inputs| self.host.diagnose_node(program, &inputs, node.index()));
        let cause = match found {
            Ok(found) => found.map(|found| found.to_string()).unwrap_or_default(),
            // The study has its counts, and they should not be lost for want of an explanation.
            Err(error) => format!("its replay failed: {error}"),
        };
        Fault { index: block.index(position), cause }
    }
}

/// A program under construction, which tests some of the gates.
pub struct Stage {
    pub builder: ProgramBuilder,
    /// Whether a sample passes them all, unless there are none. It is invalid if a gate that is reached is.
    passes: Option<NodeId>,
    gates: Range<usize>,
}

pub fn number(builder: &mut ProgramBuilder, number: f64, like: Option<NodeId>) -> Result<NodeId> {
    let unit = like.map(|node| builder.type_of(node)).transpose()?.map(|ty| ty.unit).unwrap_or_default();
    builder.constant(Value::scalar(number)?.with_unit(unit)?)
}

/// Applies the version of an operation that is for the kind of `operand`.
fn on_word(builder: &mut ProgramBuilder, name: &str, operands: &[NodeId]) -> Result<NodeId> {
    let kind = builder.type_of(operands[0])?.kind;
    builder.apply(&format!("{kind}.{name}@1"), operands)
}

impl Stage {
    pub fn new(program: &Program, gates: Range<usize>) -> Result<Self> {
        let mut builder = program.extension();
        let no = builder.constant(Value::boolean(false))?;
        let mut passes = None;
        for (_, condition) in program.gates().take(gates.end).skip(gates.start) {
            passes =
                Some(passes.map_or(Ok(condition), |earlier| {
                    builder.apply("boolean.if@1", &[earlier, condition, no])
                })?);
        }
        Ok(Self { builder, passes, gates })
    }

    /// A scalar or a boolean that is invalid unless the sample passes.
    pub fn masked(&mut self, node: NodeId) -> Result<NodeId> {
        self.passes.map_or(Ok(node), |passes| on_word(&mut self.builder, "keep-if", &[node, passes]))
    }

    /// Adds an output that is 2k if a sample fails the k-th of the gates, 2k + 1 if that is invalid, and else beyond.
    fn add_status(&mut self, program: &Program) -> Result<()> {
        let builder = &mut self.builder;
        let conditions = Vec::from_iter(program.gates().take(self.gates.end).skip(self.gates.start));
        let mut status = number(builder, 2.0 * conditions.len() as f64, None)?;
        for (k, (_, condition)) in conditions.into_iter().enumerate().rev() {
            let [failed, invalid] = [0.0, 1.0].map(|offset| number(builder, 2.0 * k as f64 + offset, None));
            let decided = builder.apply("scalar.if@1", &[condition, status, failed?])?;
            status = builder.apply("scalar.coalesce@1", &[decided, invalid?])?;
        }
        builder.output(STATUS, status).map(drop)
    }

    /// Runs it with a count of the samples that each gate stops, which goes to the tally.
    pub fn run(
        mut self,
        runner: &Runner,
        program: &Program,
        block: &Block,
        options: BatchOptions,
        tally: &mut Tally,
    ) -> Result<BatchOutput> {
        if self.gates.is_empty() {
            return runner.run(&self.builder.finish()?, block, options);
        }
        self.add_status(program)?;
        let edges = Vec::from_iter((1..=2 * self.gates.len()).map(|edge| edge as f64));
        let output = runner.run(&self.builder.finish()?, block, options.histogram(STATUS, &edges))?;
        let (_, counts) = output.aggregate(STATUS).expect("it was asked for").histogram();
        for (gate, &[failed, invalid]) in tally.gates[self.gates].iter_mut().zip(counts.as_chunks().0) {
            *gate = Stopped { failed, invalid };
        }
        Ok(output)
    }

    /// The position of the first sample that passes and for which `node` is invalid, or without one, for which a gate is.
    pub fn first_invalid(
        mut self,
        runner: &Runner,
        block: &Block,
        node: Option<NodeId>,
    ) -> Result<Option<u64>> {
        let mut is_invalid =
            on_word(&mut self.builder, "is-missing", &[node.or(self.passes).expect("one is invalid")])?;
        if node.is_some() {
            is_invalid = self.masked(is_invalid)?;
        }
        let score = self.builder.apply("boolean.indicator@1", &[is_invalid])?;
        let program = self.builder.output(STATUS, score)?.build()?;
        let unbounded = Runner { part: StudyPart { bound: u64::MAX, ..runner.part }, ..*runner };
        let first = unbounded.run(&program, block, BatchOptions::new().keep(Keep::Largest(STATUS, 1)))?;
        Ok(Runner::positions(block, &first).pop())
    }
}

/// One worker's way through the gates.
pub struct Funnel<'a> {
    program: &'a Program,
    /// A bound on the work of each gate with the earlier ones, and last of the outputs with all.
    work: Vec<Option<f64>>,
    /// How many samples have reached each gate, and last the outputs.
    reached: Vec<u64>,
    has_undecided: bool,
}

impl<'a> Funnel<'a> {
    /// Outputs whose rows all come back to the host are never masked.
    pub fn new(program: &'a Program, inputs: &Inputs, masks_outputs: bool) -> Self {
        let input = |(name, _)| match inputs.shared.iter().find(|(shared, _)| *shared == name) {
            Some((_, value)) => BatchInput::Shared(value.clone()),
            None => match program.parameter(name) {
                Some(parameter) if inputs.varying.iter().all(|&(varying, _)| varying != name) => {
                    BatchInput::Shared(parameter.value(parameter.default))
                }
                _ => BatchInput::Scalars(&[]),
            },
        };
        let inputs = Vec::from_iter(program.inputs().map(input));
        let nodes = Vec::from_iter(program.gates().chain(program.outputs()).map(|(_, id)| id.index()));
        let work = |count| work_of(program, &Vec::from_iter(&inputs), &nodes[..count]);
        let of_outputs = masks_outputs.then(|| work(nodes.len())).flatten();
        let work = Vec::from_iter((1..=program.gates().len()).map(work).chain([of_outputs]));
        Self { program, reached: vec![0; work.len()], work, has_undecided: false }
    }

    /// A bound on the work for a sample that passes.
    pub fn work(&self) -> Option<f64> {
        self.work[self.work.len() - 1]
    }

    /// The first gate of each stage, for the least work. The outputs count as one more gate.
    fn stage_starts(&self, worker: &Worker) -> Vec<usize> {
        // In additions: what any stage costs for a sample, and what gathering one does.
        let (overhead, gathering) = if let Worker::Cpu(_) = worker { (5.0, 20.0) } else { (20.0, 5000.0) };
        let mut best = vec![(0.0, Vec::new())];
        for (end, work) in self.work.iter().enumerate() {
            // Work without a bound may fail or never end for a sample that a gate would have stopped.
            let starts = if work.is_some() { 0 } else { end }..=end;
            let with_stage = |start: usize| {
                let each = work.unwrap_or(UNKNOWN_WORK) + overhead + if start > 0 { gathering } else { 0.0 };
                let (cost, earlier): &(f64, Vec<usize>) = &best[start];
                (cost + self.share(start) * each, [earlier, &[start][..]].concat())
            };
            let cheapest = starts.map(with_stage).min_by(|a, b| a.0.total_cmp(&b.0));
            best.extend(cheapest);
        }
        best.pop().map(|(_, starts)| starts).unwrap_or_default()
    }

    /// How many samples leave about so many to be gathered. The rows of the outputs may be gathered too.
    pub fn samples_for(&self, gathered: u64, worker: &Worker, with_outputs: bool) -> u64 {
        let first = self.stage_starts(worker).get(1).copied().or(with_outputs.then_some(0));
        first.map_or(u64::MAX, |gate| (gathered as f64 / self.share(gate)) as u64)
    }

    /// The share of the samples that reach a gate. It is 1 until some have run.
    fn share(&self, gate: usize) -> f64 {
        (self.reached[gate] as f64 + 1.0) / (self.reached[0] as f64 + 1.0)
    }

    /// Runs all stages but the last. It gives their survivors, unless there are no such stages, and the gates that are left.
    pub fn filter(
        &self,
        runner: &Runner,
        block: &Block,
        tally: &mut Tally,
    ) -> Result<(Option<Block>, Range<usize>)> {
        let starts = self.stage_starts(runner.worker);
        let mut survivors = None;
        for &[start, end] in starts.array_windows() {
            let block: &Block = survivors.as_ref().unwrap_or(block);
            if block.len() == 0 {
                break;
            }
            let mut stage = Stage::new(self.program, start..end)?;
            stage.builder.output(PASSES, stage.passes.expect("a stage has a gate"))?;
            let options = BatchOptions::new().keep(Keep::Where(PASSES));
            let output = if end == start + 1 {
                // The batch's own counts are enough for one gate.
                let output = runner.run(&stage.builder.finish()?, block, options)?;
                let invalid = output.undecided_count();
                tally.gates[start] =
                    Stopped { failed: block.len() - output.samples() as u64 - invalid, invalid };
                output
            } else {
                stage.run(runner, self.program, block, options, tally)?
            };
            self.explain_undecided(runner, block, start..end, tally)?;
            survivors = Some(block.select(&Runner::positions(block, &output)));
        }
        Ok((survivors, starts[starts.len() - 1]..self.program.gates().len()))
    }

    /// Finds the first sample for which one of these gates is invalid. A worker's later blocks have later samples.
    pub fn explain_undecided(
        &self,
        runner: &Runner,
        block: &Block,
        gates: Range<usize>,
        tally: &mut Tally,
    ) -> Result<()> {
        if self.has_undecided || tally.gates[gates.clone()].iter().all(|gate| gate.invalid == 0) {
            return Ok(());
        }
        let (_, any_output) = self.program.outputs().next().expect("a program has an output");
        let position = Stage::new(self.program, gates)?.first_invalid(runner, block, None)?;
        let fault = position.map(|position| runner.explain(self.program, any_output, block, position));
        tally.first_undecided = super::tally::earlier(tally.first_undecided.take(), fault);
        Ok(())
    }

    /// Learns from a block that is complete.
    pub fn record(&mut self, tally: &Tally) {
        let mut left = tally.done.count();
        for (k, reached) in self.reached.iter_mut().enumerate() {
            *reached += left;
            left -= tally.gates.get(k).map_or(0, |gate| gate.failed + gate.invalid);
        }
        self.has_undecided |= tally.first_undecided.is_some();
    }
}
