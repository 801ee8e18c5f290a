//! The CPU worker.

mod batch;
mod diagnose;
mod diagnose_loop;
mod diagnose_panel;
mod kernel;
mod population;
mod shared_calls;
mod step;
mod tapes;
pub(super) mod tile;
mod tile_sums;

use std::sync::Arc;

use mathblocks_ops::runtime::{CPU_GRAIN, CpuTeam, Isa, Pool};
use rayon::prelude::*;

use crate::batch::{Backend, Repeatable};
use crate::plan::{Schedule, Step};
use crate::program::Role;
use crate::threads::{self, Threads, check_arithmetic};
use crate::value::buffer::BufferPool;
use crate::{BatchInput, BatchOptions, BatchOutput, Error, ErrorKind, Outputs, Program, Result, Value};

/// Operand elements from which a step is worth running beside others.
const HEAVY: usize = CPU_GRAIN / 8;
/// How many later steps are searched for such others.
const LOOKAHEAD: usize = 256;

/// How a [`CpuWorker`] runs. No option changes a bit of any result.
#[derive(Clone, Debug, Default)]
pub struct CpuOptions {
    threads: Option<usize>,
    instruction_set: Option<String>,
    pub(crate) memory_limit: Option<usize>,
}

impl CpuOptions {
    /// The default [`memory_limit`](Self::memory_limit): 8 GiB.
    pub const DEFAULT_MEMORY_LIMIT: usize = (1_usize << 30).saturating_mul(8);

    /// From 1 to 4,096 threads. The default is one for each core.
    #[must_use]
    pub fn threads(self, threads: usize) -> Self {
        Self { threads: Some(threads), ..self }
    }

    /// `baseline`, `avx2` or `avx512`. The default is `MATHBLOCKS_ISA`, or else the widest there is.
    #[must_use]
    pub fn instruction_set(self, name: &str) -> Self {
        Self { instruction_set: Some(name.into()), ..self }
    }

    /// The most bytes of results and scratch that one run may hold at once.
    #[must_use]
    pub fn memory_limit(self, bytes: usize) -> Self {
        Self { memory_limit: Some(bytes), ..self }
    }

    /// Starts a worker.
    ///
    /// # Errors
    /// If an option is out of range, the processor lacks the instruction set, or threads cannot start.
    pub fn build(self) -> Result<CpuWorker> {
        let from_environment = || std::env::var("MATHBLOCKS_ISA").ok().filter(|name| !name.is_empty());
        let isa = match self.instruction_set.or_else(from_environment).map(|name| name.trim().to_lowercase())
        {
            None => Isa::best(),
            Some(name) if Isa::NAMES.contains(&&*name) => Isa::named(&name).ok_or_else(|| {
                ErrorKind::Unsupported(format!("this processor lacks the instruction set {name}"))
            })?,
            Some(name) => {
                let names = Isa::NAMES.join(", ");
                return Err(Error::malformed(format!(
                    "there is no instruction set {name:?}; choose from {names}"
                )));
            }
        };
        let count = threads::checked_count(self.threads)?;
        let threads = (count > 1).then(|| Threads::start(count).map(Arc::new)).transpose()?;
        check_arithmetic()?;
        let memory_limit = self.memory_limit.unwrap_or(Self::DEFAULT_MEMORY_LIMIT);
        Ok(CpuWorker { threads, isa, memory_limit, buffers: Arc::default() })
    }
}

/// Runs programs on the CPU. Any number of threads may share one, and a clone shares its threads.
///
/// It keeps up to 1 GiB of dead buffers for reuse until it is dropped.
#[derive(Clone, Debug)]
pub struct CpuWorker {
    /// With one thread, everything runs on the caller's.
    threads: Option<Arc<Threads>>,
    isa: Isa,
    memory_limit: usize,
    buffers: Arc<BufferPool>,
}

impl CpuWorker {
    /// A worker with the default [`CpuOptions`].
    ///
    /// # Errors
    /// As for [`CpuOptions::build`].
    pub fn new() -> Result<Self> {
        CpuOptions::default().build()
    }

    /// How many threads it uses.
    pub fn threads(&self) -> usize {
        self.threads.as_deref().map_or(1, Threads::count)
    }

    /// The instruction set that it uses.
    pub fn instruction_set(&self) -> &'static str {
        self.isa.name()
    }

    /// Runs a program on a value for each of its inputs.
    ///
    /// # Errors
    /// If an input is missing, unknown or unfit, or a result is too large to represent or to hold.
    pub fn run(&self, program: &Program, inputs: &[(&str, Value)]) -> Result<Outputs> {
        check_arithmetic()?;
        Ok(Outputs::new(program, self.run_bound(program, &program.bind(inputs, &[])?, self.memory_limit)?))
    }

    fn team(&self) -> CpuTeam<'_> {
        CpuTeam::new(self.threads.as_deref().map(|threads| threads as &dyn Pool), self.isa)
    }

    /// This worker, for one of its threads that has work of its own.
    fn alone(&self) -> Self {
        Self { threads: None, buffers: self.buffers.clone(), ..*self }
    }

    /// The outputs for a fit value of each input, in order, within `limit` bytes.
    fn run_bound(&self, program: &Program, inputs: &[&Value], limit: usize) -> Result<Vec<Value>> {
        if program.runs_in_stages() {
            return super::stages::run(&Self { memory_limit: limit, ..self.clone() }, program, inputs);
        }
        let schedule = program.schedule();
        let mut run = Run::new(program, schedule, inputs);
        for (position, step) in schedule.steps.iter().enumerate() {
            if run.is_done(step) {
                continue;
            }
            crate::interrupt::check()?;
            let budget = limit.saturating_sub(run.bytes);
            if let Some(threads) = self.threads.as_ref().filter(|_| run.is_ready_and_heavy(step)) {
                // Taking few steps at a time, in program order, keeps few intermediates alive.
                let later = (position..schedule.steps.len()).take(LOOKAHEAD);
                let ready = later.filter(|&k| {
                    !run.is_done(&schedule.steps[k]) && run.is_ready_and_heavy(&schedule.steps[k])
                });
                let group: Vec<_> = ready.take(self.threads()).collect();
                let execute = |&k: &usize| run.execute(self, &schedule.steps[k], budget / group.len());
                let results: Vec<_> = threads.enter(|| group.par_iter().map(execute).collect());
                // A step that failed on its share of the memory runs again, alone.
                for (&k, value) in group.iter().zip(results).filter_map(|(k, result)| Some((k, result.ok()?)))
                {
                    run.finish(&schedule.steps[k], value);
                }
            }
            if !run.is_done(step) {
                let value = run.execute(self, step, limit.saturating_sub(run.bytes))?;
                run.finish(step, value);
            }
        }
        let mut outputs = Vec::from_iter(schedule.outputs.iter().map(|&node| run.output(node)));
        program.declare_outputs(&mut outputs);
        Ok(outputs)
    }
}

impl Backend for CpuWorker {
    fn run(&self, program: &Program, inputs: &[(&str, Value)]) -> Result<Outputs> {
        self.run(program, inputs)
    }

    fn run_batch_with(
        &self,
        program: &Program,
        inputs: &[(&str, BatchInput)],
        options: &BatchOptions,
    ) -> Result<BatchOutput> {
        self.run_batch_with(program, inputs, options)
    }

    fn repeatable(&self, program: Program) -> Repeatable<'_> {
        Box::new(move |inputs| self.run_bound(&program, inputs, self.memory_limit))
    }

    fn host_memory(&self) -> usize {
        self.memory_limit
    }
}

/// The values that are alive during one run.
struct Run<'a> {
    program: &'a Program,
    inputs: &'a [&'a Value],
    /// By node, with the uses that it has left.
    computed: Vec<(Option<Value>, u32)>,
    /// The size of the computed ones.
    bytes: usize,
}

impl<'a> Run<'a> {
    fn new(program: &'a Program, schedule: &Schedule, inputs: &'a [&'a Value]) -> Self {
        Self { program, inputs, computed: schedule.uses.iter().map(|&uses| (None, uses)).collect(), bytes: 0 }
    }

    fn value(&self, node: usize) -> Option<&Value> {
        match self.program.node(node).role() {
            Role::Input(position) => Some(self.inputs[position]),
            Role::Constant(value) => Some(value),
            Role::Apply(_) | Role::Loop(_) | Role::LoopResult(_) => self.computed[node].0.as_ref(),
        }
    }

    fn operand(&self, node: usize) -> &Value {
        self.value(node).expect("a value lives from its step to its last use")
    }

    /// One use of a value as an output. The last use takes it over.
    fn output(&mut self, node: usize) -> Value {
        let (value, uses) = &mut self.computed[node];
        *uses -= 1;
        value.take_if(|_| *uses == 0).unwrap_or_else(|| self.operand(node).clone())
    }

    fn execute(&self, worker: &CpuWorker, step: &Step, budget: usize) -> Result<Value> {
        worker.execute(self.program, step, step.operands.iter().map(|&node| self.operand(node)), budget)
    }

    fn is_done(&self, step: &Step) -> bool {
        !matches!(self.computed[step.node], (None, 1..))
    }

    fn is_ready_and_heavy(&self, step: &Step) -> bool {
        step.operands.iter().map(|&node| self.value(node).map(Value::count)).sum::<Option<usize>>()
            >= Some(HEAVY)
    }

    /// Keeps a step's result, and frees the operands that nothing else needs.
    fn finish(&mut self, step: &Step, value: Value) {
        self.bytes += value.payload().len();
        self.computed[step.node].0 = Some(value);
        for &node in &step.operands {
            let (value, uses) = &mut self.computed[node];
            *uses -= 1;
            if *uses == 0 {
                self.bytes -= value.take().map_or(0, |dead| dead.payload().len());
            }
        }
    }
}
