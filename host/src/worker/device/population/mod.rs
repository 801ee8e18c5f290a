//! Populations on a device. As many formulas as fit form a *wave*, which is one graph.

mod grouping;
mod wave;

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

use super::memory::COPY_BYTES;
use super::needs::{Estimate, Need, needs, nothing_learnt};
use super::{Counters, DeviceWorker, refuse_custom};
use crate::batch::Backend;
use crate::plan::population::{Bound, results_too_large};
use crate::{Error, ErrorKind, Outputs, Population, Result, Value};
use wave::Wave;

/// The most waves that one which is too large is cut into, which also bounds what one huge formula costs the others.
const MAX_PARTS: u64 = 16;

/// A population with its current inputs. If all of it fits in the device's memory at once, it
/// stays planned and uploaded between executions. Threads may share it; each call is atomic.
pub struct ResidentPopulation(Mutex<State>);

struct State {
    worker: DeviceWorker,
    population: Population,
    given: Vec<(String, Value)>,
    bound: Bound,
    /// What steps were seen to need, by node.
    seen: HashMap<usize, Need>,
    /// The wave of all formulas that were not refused.
    whole: Option<Wave>,
    /// Whether a parameter was set since the inputs were bound.
    is_stale: bool,
    counters: Counters,
}

impl DeviceWorker {
    /// As [`CpuWorker::run_population`](crate::CpuWorker::run_population), with the same bits.
    ///
    /// Like steps of all formulas share a kernel, and element-wise chains an interpreter, so the
    /// number of launches does not grow with the number of formulas. They take at most a quarter of
    /// the device's memory, or the worker's limit; past that they run in several waves, each of
    /// which computes what it shares once.
    ///
    /// # Errors
    /// If an input is given twice, the device fails, or the results together exceed the worker's
    /// [limit](Self::with_memory_limit), or 8 GiB if it has none.
    pub fn run_population<'a>(
        &self,
        population: &Population,
        inputs: &[(&'a str, Value)],
    ) -> Result<Vec<Result<Outputs>>> {
        // A large input goes up once, in small copies, and serves every wave.
        let placed = |(name, value): &(&'a str, Value)| {
            let is_read = || population.joined().inputs().any(|(input, _)| input == *name);
            let is_large = (COPY_BYTES..self.memory_limit / 16).contains(&value.payload().len());
            let goes_up = is_large && is_read() && !population.reads_on_host(name);
            Ok((*name, if goes_up { self.upload_value(value)? } else { value.clone() }))
        };
        self.compile_population(population, &inputs.iter().map(placed).collect::<Result<Vec<_>>>()?)?
            .execute()
    }

    /// Makes a population resident, to run it many times.
    ///
    /// # Errors
    /// As for [`run_population`](Self::run_population).
    pub fn compile_population(
        &self,
        population: &Population,
        inputs: &[(&str, Value)],
    ) -> Result<ResidentPopulation> {
        let mut state = State {
            worker: self.clone(),
            population: population.clone(),
            given: inputs.iter().map(|(name, value)| ((*name).into(), value.clone())).collect(),
            bound: bind(population, inputs)?,
            seen: HashMap::new(),
            whole: None,
            is_stale: false,
            counters: Counters::default(),
        };
        let formulas = state.admitted(0..population.formulas().len());
        state.whole = match state.load(formulas, &state.needs(true)) {
            Err(error) if error.is_out_of_memory() => None,
            wave => Some(wave?),
        };
        Ok(ResidentPopulation(state.into()))
    }
}

/// The inputs, with the formulas that have an operation of the user's own refused too.
fn bind(population: &Population, inputs: &[(&str, Value)]) -> Result<Bound> {
    let mut bound = population.bind(inputs)?;
    if refuse_custom(population.joined(), &population.interpreted().steps).is_err() {
        for (refusal, formula) in bound.refusals.iter_mut().zip(population.formulas()) {
            *refusal = refuse_custom(formula, &formula.schedule().steps).err().or(refusal.take());
        }
    }
    Ok(bound)
}

impl ResidentPopulation {
    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Each formula's outputs, or its own error.
    ///
    /// # Errors
    /// If the device fails, or the results together are too large to hold.
    pub fn execute(&self) -> Result<Vec<Result<Outputs>>> {
        let mut state = self.state();
        if state.is_stale {
            state.update(&[])?;
        }
        state.execute()
    }

    /// Replaces some inputs, and executes. The others keep their values.
    ///
    /// # Errors
    /// If an input is given twice, or as for [`execute`](Self::execute).
    pub fn run(&self, inputs: &[(&str, Value)]) -> Result<Vec<Result<Outputs>>> {
        let mut state = self.state();
        state.update(inputs)?;
        state.execute()
    }

    /// As [`Population::set_parameters`]. The values reach the device with the next execution.
    ///
    /// # Errors
    /// As there.
    pub fn set_parameters(&self, formula: usize, values: &[(&str, Value)]) -> Result<()> {
        let mut state = self.state();
        state.population.set_parameters(formula, values)?;
        state.is_stale = true;
        Ok(())
    }

    /// What the population has asked of the device so far. The graph and the arena are the last wave's.
    pub fn counters(&self) -> Counters {
        self.state().counters
    }
}

impl std::fmt::Debug for ResidentPopulation {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("ResidentPopulation").field(&self.counters()).finish()
    }
}

impl State {
    fn admitted(&self, formulas: impl IntoIterator<Item = usize>) -> Vec<usize> {
        formulas.into_iter().filter(|&formula| self.bound.refusals[formula].is_none()).collect()
    }

    /// A step that looks too large gets no room. If it does run, that shows, and only its formulas are refused.
    fn needs(&self, guess: bool) -> Vec<Need> {
        let estimates = Vec::from_iter(self.bound.inputs.iter().map(Estimate::of));
        needs(self.population.joined(), &self.population.interpreted().steps, &estimates, &self.seen, guess)
            .map(|need| need.unwrap_or(Need::NOTHING))
            .collect()
    }

    fn load(&mut self, formulas: Vec<usize>, needs: &[Need]) -> Result<Wave> {
        let shared = if formulas.len() > 1 { self.worker.info().memory as usize / 4 } else { usize::MAX };
        let worker = self.worker.clone().with_memory_limit(self.worker.memory_limit.min(shared));
        Wave::load(&worker, &self.population, formulas, &self.bound.inputs, needs, &mut self.counters)
    }

    fn update(&mut self, changes: &[(&str, Value)]) -> Result<()> {
        let kept = self.given.iter().filter(|(name, _)| changes.iter().all(|(changed, _)| changed != name));
        let given: Vec<_> =
            kept.map(|(name, value)| (&**name, value.clone())).chain(changes.iter().cloned()).collect();
        self.bound = bind(&self.population, &given)?;
        self.is_stale = false;
        self.given = given.into_iter().map(|(name, value)| (name.into(), value)).collect();
        let formulas = self.admitted(0..self.bound.refusals.len());
        let program = self.population.joined();
        let inputs = &self.bound.inputs;
        match self.whole.take().filter(|wave| wave.formulas == formulas && wave.graph.fits(program, inputs)) {
            Some(mut wave) => {
                wave.graph.upload_inputs(program, inputs, |_| true, &mut self.counters)?;
                self.whole = Some(wave);
            }
            None => self.seen.clear(),
        }
        Ok(())
    }

    /// An error if results of this size are too large to hold on the host.
    fn check_results(&self, bytes: usize) -> Result<()> {
        let limit = self.worker.host_memory();
        if bytes > limit { Err(results_too_large(bytes, limit)) } else { Ok(()) }
    }

    /// The size of the results that is known before anything runs. A formula that cannot fit alone has none.
    fn planned_result_bytes(&self, needs: &[Need]) -> usize {
        let schedule = self.population.interpreted();
        let makers = schedule.makers();
        let bytes = |node: usize| {
            makers[node].map_or(0, |step| needs[step].certain_bytes(self.population.joined().kind(node)))
        };
        let total = |nodes: &[usize]| nodes.iter().map(|&node| bytes(node)).fold(0, usize::saturating_add);
        let formulas = self.admitted(0..self.bound.refusals.len()).into_iter();
        let outputs = formulas.map(|formula| &schedule.outputs[self.population.outputs(formula)]);
        let mut nodes: Vec<_> =
            outputs.filter(|nodes| self.check_results(total(nodes)).is_ok()).flatten().copied().collect();
        nodes.sort_unstable();
        nodes.dedup();
        total(&nodes)
    }

    fn execute(&mut self) -> Result<Vec<Result<Outputs>>> {
        let population = self.population.clone();
        let count = self.bound.refusals.len();
        let mut results = vec![None; count];
        // The formulas of each wave that has yet to run.
        let mut pending = vec![self.admitted(0..count)];
        let mut needs = None;
        if self.whole.is_none() {
            self.check_results(self.planned_result_bytes(needs.insert(self.needs(true))))?;
        }
        let mut result_bytes = 0;
        while let Some(formulas) = pending.pop() {
            let loaded = self.whole.take().map(Ok).unwrap_or_else(|| {
                let guessed = needs.get_or_insert_with(|| self.needs(true));
                match self.load(formulas.clone(), guessed) {
                    // A guess that is too large must not fail a formula whose data would fit.
                    Err(error) if error.is_out_of_memory() && formulas.len() == 1 => {
                        self.load(formulas.clone(), &self.needs(false))
                    }
                    loaded => loaded,
                }
            });
            let mut wave = match loaded {
                Ok(wave) => wave,
                Err(error) => match (error.kind(), &formulas[..]) {
                    (ErrorKind::OutOfMemory { .. }, &[formula]) => {
                        self.bound.refusals[formula] = Some(error);
                        continue;
                    }
                    (ErrorKind::OutOfMemory { needed, available }, [_, _, ..]) => {
                        let parts = needed.div_ceil(1.max(*available)).clamp(2, MAX_PARTS) as usize;
                        pending.extend(formulas.chunks(formulas.len().div_ceil(parts)).rev().map(Vec::from));
                        continue;
                    }
                    (ErrorKind::OutOfMemory { .. }, []) => continue,
                    _ => return Err(error),
                },
            };
            let mut outgrown = Vec::new();
            let executed = wave.execute(&population, &self.bound.inputs, &mut self.counters)?;
            result_bytes += executed.bytes;
            self.check_results(result_bytes)?;
            for (&formula, values) in wave.formulas.iter().zip(executed.outputs) {
                match values {
                    Some(values) => results[formula] = Some(population.result(formula, values)),
                    None => outgrown.push(formula),
                }
            }
            if !outgrown.is_empty() {
                self.learn(&mut wave, &outgrown)?;
                needs = None;
                pending.push(self.admitted(outgrown));
            } else if formulas.len() == self.admitted(0..count).len() {
                self.whole = Some(wave);
            }
        }
        let result = |(outputs, refusal): (Option<Outputs>, &Option<Error>)| {
            outputs.ok_or_else(|| refusal.clone().unwrap_or_else(nothing_learnt))
        };
        let mut results = Vec::from_iter(results.into_iter().zip(&self.bound.refusals).map(result));
        let given = Vec::from_iter(self.given.iter().map(|(name, value)| (&**name, value.clone())));
        for &formula in population.staged() {
            results[formula] =
                population.run_alone(formula, &given, |program, own| self.worker.run(program, own));
        }
        Ok(results)
    }

    /// Learns what the steps that ran out of room need, and refuses the formulas of those that can never have it.
    fn learn(&mut self, wave: &mut Wave, formulas: &[usize]) -> Result<()> {
        let program = self.population.joined();
        let schedule = self.population.interpreted();
        let slots = wave.graph.slots(program, &self.bound.inputs, &mut self.counters)?;
        let mut errors = HashMap::<usize, Error>::new();
        let mut has_learnt = false;
        for (&position, had) in wave.positions.iter().zip(&wave.needs) {
            let step = &schedule.steps[position];
            let operands = Vec::from_iter(step.operands.iter().map(|&node| slots[node]));
            let error = match had.learnt(program, step, &operands, &slots[step.node]) {
                Ok(None) => step.operands.iter().find_map(|node| errors.get(node)).cloned(),
                Ok(Some(need)) => {
                    self.seen.insert(step.node, need);
                    has_learnt = true;
                    None
                }
                Err(error) => Some(error.at(step.work.id())),
            };
            errors.extend(error.map(|error| (step.node, error)));
        }
        for &formula in formulas {
            let outputs = &schedule.outputs[self.population.outputs(formula)];
            self.bound.refusals[formula] = outputs.iter().find_map(|node| errors.get(node)).cloned();
        }
        if has_learnt || !errors.is_empty() { Ok(()) } else { Err(nothing_learnt()) }
    }
}
