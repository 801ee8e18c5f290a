//! Populations on the CPU. Each thread takes one formula at a time and follows it depth first, so
//! that its intermediates stay in the cache. A value that other formulas need is kept until its last use.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, PoisonError};

use rayon::prelude::*;

use super::CpuWorker;
use crate::plan::Schedule;
use crate::plan::population::{Bound, results_too_large};
use crate::{ErrorKind, Outputs, Population, Program, Result, Value};

/// A step's result, and how many takers have yet to come.
#[derive(Default)]
struct Cell {
    value: Option<Result<Value>>,
    takers: u32,
}

/// Formulas that share their values, until these fill half the memory that the results have left.
struct Round<'a> {
    program: &'a Program,
    schedule: &'a Schedule,
    makers: &'a [Option<usize>],
    inputs: &'a [Value],
    /// By step. Whoever computes one holds it, and waits only for earlier ones, so nobody waits in a circle.
    cells: Vec<Mutex<Cell>>,
    held_bytes: AtomicUsize,
    /// By step: whether its value counts among the results already.
    is_result: Vec<AtomicBool>,
    /// The size of the results of this round and the earlier ones.
    result_bytes: AtomicUsize,
}

fn bytes(value: &Result<Value>) -> usize {
    value.as_ref().map_or(0, |value| value.payload().len())
}

impl Round<'_> {
    /// Counts the takers of each step that these nodes need.
    fn expect(&mut self, nodes: impl Iterator<Item = usize>) {
        let mut takers = vec![0; self.schedule.steps.len()];
        nodes.filter_map(|node| self.makers[node]).for_each(|step| takers[step] += 1);
        for (position, step) in self.schedule.steps.iter().enumerate().rev() {
            if takers[position] > 0 {
                step.operands.iter().filter_map(|&node| self.makers[node]).for_each(|step| takers[step] += 1);
            }
        }
        self.cells = takers.into_iter().map(|takers| Mutex::new(Cell { value: None, takers })).collect();
        self.held_bytes = AtomicUsize::new(0);
        self.is_result = self.cells.iter().map(|_| AtomicBool::new(false)).collect();
    }

    /// The values of a formula's outputs, unless one has failed. They count as results from now on.
    fn results(&self, worker: &CpuWorker, nodes: &[usize]) -> Option<Vec<Value>> {
        // Every output is taken, even after a failure, so that its cell is freed.
        let values: Vec<_> = nodes.iter().map(|&node| self.value(worker, node)).collect();
        let values = values.into_iter().collect::<Result<Vec<_>>>().ok()?;
        for (&node, value) in nodes.iter().zip(&values).filter(|(_, value)| value.held_bytes() > 0) {
            if self.makers[node].is_some_and(|step| !self.is_result[step].swap(true, Relaxed)) {
                self.result_bytes.fetch_add(value.held_bytes(), Relaxed);
            }
        }
        Some(values)
    }

    /// One taker's share of a cell that has its value.
    fn take(&self, mut cell: MutexGuard<Cell>) -> Result<Value> {
        cell.takers -= 1;
        let value = if cell.takers > 0 { cell.value.clone() } else { cell.value.take() };
        let value = value.expect("the caller has computed it");
        if cell.takers == 0 {
            self.held_bytes.fetch_sub(bytes(&value), Relaxed);
        }
        value
    }

    /// A node's value, computed now unless another formula has done so.
    fn value(&self, worker: &CpuWorker, root: usize) -> Result<Value> {
        // The steps that wait for operands, each with where its operands start in `ready`.
        let mut path = Vec::new();
        let mut ready = Vec::new();
        let mut wanted = root;
        loop {
            match self.makers[wanted] {
                None => {
                    ready.push(Ok(self.program.given(wanted, self.inputs).expect("no step makes it").clone()))
                }
                Some(step) => match self.cells[step].lock().unwrap_or_else(PoisonError::into_inner) {
                    cell if cell.value.is_some() => ready.push(self.take(cell)),
                    cell => path.push((&self.schedule.steps[step], cell, ready.len())),
                },
            }
            while let Some((step, mut cell, first)) =
                path.pop_if(|(step, _, first)| ready.len() - *first == step.operands.len())
            {
                let used = self.held_bytes.load(Relaxed) + self.result_bytes.load(Relaxed);
                let budget = worker.memory_limit.saturating_sub(used);
                let operands: Result<Vec<_>> = ready.drain(first..).collect();
                let value =
                    operands.and_then(|operands| worker.execute(self.program, step, operands.iter(), budget));
                self.held_bytes.fetch_add(bytes(&value), Relaxed);
                cell.value = Some(value);
                ready.push(self.take(cell));
            }
            match path.last() {
                Some((step, _, first)) => wanted = step.operands[ready.len() - first],
                None => return ready.pop().expect("the root's value"),
            }
        }
    }
}

impl CpuWorker {
    /// Runs each formula on those of the inputs that it has. One that is too large, or that the
    /// inputs do not fit, gets its own error and does not disturb the others.
    ///
    /// The results of all formulas count toward the [memory limit](crate::CpuOptions::memory_limit).
    /// Shared values are kept within half of the rest; past that they are dropped, and computed again
    /// for the remaining formulas.
    ///
    /// # Errors
    /// If an input is given twice, or the results together leave too little memory to go on.
    pub fn run_population(
        &self,
        population: &Population,
        inputs: &[(&str, Value)],
    ) -> Result<Vec<Result<Outputs>>> {
        super::check_arithmetic()?;
        let Bound { inputs: bound, refusals } = population.bind(inputs)?;
        let program = population.joined();
        let count = refusals.len();
        let schedule = program.schedule();
        let makers = &program.schedule().makers();
        let outputs = |formula: usize| &schedule.outputs[population.outputs(formula)];
        let mut round = Round {
            program,
            schedule,
            makers,
            inputs: &bound,
            cells: Vec::new(),
            held_bytes: 0.into(),
            is_result: Vec::new(),
            result_bytes: 0.into(),
        };
        let mut computed = vec![None; count];
        let next = AtomicUsize::new(0);
        while next.load(Relaxed) < count {
            let remaining = (next.load(Relaxed)..count).filter(|&formula| refusals[formula].is_none());
            round.expect(remaining.flat_map(outputs).copied());
            let work = |worker: &Self| {
                let has_room = || {
                    2 * round.held_bytes.load(Relaxed) + round.result_bytes.load(Relaxed) <= self.memory_limit
                };
                let mine = std::iter::from_fn(|| {
                    has_room().then(|| next.fetch_add(1, Relaxed)).filter(|&k| k < count)
                });
                mine.filter(|&formula| refusals[formula].is_none())
                    .map(|formula| (formula, round.results(worker, outputs(formula))))
                    .collect::<Vec<_>>()
            };
            let shares = match self.threads.as_ref().filter(|_| count >= 2 * self.threads()) {
                Some(threads) => threads
                    .enter(|| (0..threads.count()).into_par_iter().map(|_| work(&self.alone())).collect()),
                None => vec![work(self)],
            };
            for (formula, values) in shares.into_iter().flatten() {
                computed[formula] = values;
            }
            if round.result_bytes.load(Relaxed) > self.memory_limit {
                return Err(results_too_large(round.result_bytes.load(Relaxed), self.memory_limit));
            }
        }
        let mut result_bytes = round.result_bytes.load(Relaxed);
        drop(round);
        let result = |(formula, (values, refusal)): (usize, (Option<Vec<Value>>, Option<_>))| {
            let values = match (values, refusal) {
                (_, Some(refusal)) => Err(refusal),
                (Some(values), _) => Ok(values),
                (None, _) => self.retry(
                    &population.formulas()[formula],
                    &population.inputs_of(formula, inputs),
                    &mut result_bytes,
                )?,
            };
            Ok(values.map(|values| population.result(formula, values)))
        };
        let mut results =
            computed.into_iter().zip(refusals).enumerate().map(result).collect::<Result<Vec<_>>>()?;
        let looping = population.staged();
        let run = |worker: &Self, formula: usize| {
            population.run_alone(formula, inputs, |program, own| worker.run(program, own))
        };
        let outputs: Vec<_> = match self.threads.as_ref().filter(|_| looping.len() >= self.threads()) {
            Some(threads) => {
                threads.enter(|| looping.par_iter().map(|&formula| run(&self.alone(), formula)).collect())
            }
            None => looping.iter().map(|&formula| run(self, formula)).collect(),
        };
        looping.iter().zip(outputs).for_each(|(&formula, outputs)| results[formula] = outputs);
        Ok(results)
    }

    /// Runs a formula that has failed among the others, with all the memory that their results leave. It may
    /// yet fit, and if not, its own error names its own nodes. The outer error is the population's.
    fn retry(
        &self,
        formula: &Program,
        inputs: &[(&str, Value)],
        result_bytes: &mut usize,
    ) -> Result<Result<Vec<Value>>> {
        let left = self.memory_limit.saturating_sub(*result_bytes);
        let values = self.run_bound(formula, &formula.bind(inputs, &[])?, left);
        let total = match values.as_ref().map_err(|error| error.kind()) {
            Ok(values) => {
                let made = formula.outputs().map(|(_, id)| formula.node(id.index()).operation_id().is_some());
                let made = values.iter().zip(made).filter(|&(_, is_made)| is_made);
                *result_bytes += made.map(|(value, _)| value.held_bytes()).sum::<usize>();
                *result_bytes
            }
            // The step would have fitted but for the others' results.
            Err(&ErrorKind::OutOfMemory { needed, available })
                if (1..=*result_bytes as u64).contains(&needed.saturating_sub(available)) =>
            {
                self.memory_limit.saturating_add((needed - available) as usize)
            }
            Err(_) => *result_bytes,
        };
        if total > self.memory_limit {
            return Err(results_too_large(total, self.memory_limit));
        }
        Ok(values)
    }
}
