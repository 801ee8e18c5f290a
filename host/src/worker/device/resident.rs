//! A program that lives on the device: one arena and one graph.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

use mathblocks_ops::runtime::WORK_PER_BLOCK;

use super::DeviceWorker;
use super::allocator::Stages;
use super::driver::{Counters, Driver};
use super::graph::{Graph, Group, Member};
use super::launch::Code;
use super::needs::{Estimate, Need, needs, nothing_learnt};
use crate::plan::kernel::Kernel;
use crate::plan::{Schedule, Step, Work};
use crate::worker::stages;
use crate::{Outputs, Program, Result, Value};

/// A compiled program with its current inputs. Threads may share it; each call is atomic.
///
/// Where the data decides a size, it can outgrow the plan. The program is then planned and executed
/// again without the caller's help, which [`Counters::plans`] shows. After an error it stays usable.
pub struct Resident(Mutex<State>);

struct State {
    worker: DeviceWorker,
    program: Program,
    inputs: Vec<Value>,
    /// What steps were seen to need, by node.
    seen: HashMap<usize, Need>,
    /// `None` after a plan has failed, until the next call makes another.
    loaded: Option<Loaded>,
    /// Whether the last launch had the current inputs.
    launched: bool,
    counters: Counters,
    /// The outputs of the last launch of a program with loops. It has no graph of its own, since it runs in stages.
    staged: Vec<Value>,
    /// Whether arrays among the outputs stay on the device.
    leaves_arrays: bool,
}

struct Loaded {
    graph: Graph,
    /// What each step was given.
    needs: Vec<Need>,
}

impl Resident {
    pub(super) fn new(worker: &DeviceWorker, program: &Program, inputs: Vec<Value>) -> Result<Self> {
        Self::start(worker, program, inputs, false)
    }

    /// One whose outputs have their payloads on the device, if they can. Each launch must be waited for before the next.
    pub(super) fn leaving_arrays(
        worker: &DeviceWorker,
        program: &Program,
        inputs: Vec<Value>,
    ) -> Result<Self> {
        Self::start(worker, program, inputs, true)
    }

    fn start(
        worker: &DeviceWorker,
        program: &Program,
        inputs: Vec<Value>,
        leaves_arrays: bool,
    ) -> Result<Self> {
        let mut state = State {
            worker: worker.clone(),
            program: program.clone(),
            inputs,
            seen: HashMap::new(),
            loaded: None,
            launched: false,
            counters: Counters::default(),
            staged: Vec::new(),
            leaves_arrays,
        };
        if !program.runs_in_stages() {
            state.graph()?;
        }
        Ok(Self(Mutex::new(state)))
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Replaces some inputs, in one upload. The others keep their values.
    ///
    /// # Errors
    /// If an input is unknown or unfit, or the program becomes too large. The old inputs then stay.
    pub fn update(&self, inputs: &[(&str, Value)]) -> Result<()> {
        self.state().update(inputs)
    }

    /// Queues an execution and returns at once. Its outputs stay on the device. A program with loops
    /// is run to its end.
    ///
    /// # Errors
    /// If the device fails.
    pub fn launch(&self) -> Result<()> {
        self.state().launch()
    }

    /// Waits for all that is queued.
    ///
    /// # Errors
    /// If the device fails.
    pub fn synchronize(&self) -> Result<()> {
        let mut state = self.state();
        if state.program.runs_in_stages() {
            return Ok(());
        }
        let (graph, counters) = state.graph()?;
        graph.synchronize(counters, &mut |_, _| {})
    }

    /// The outputs for the current inputs, after a launch if there has been none for them.
    ///
    /// # Errors
    /// If the device fails, or a result is too large to represent or to hold.
    pub fn outputs(&self) -> Result<Outputs> {
        self.state().outputs()
    }

    /// One launch, one download of the outputs, and one synchronisation.
    ///
    /// # Errors
    /// As for [`outputs`](Self::outputs).
    pub fn execute(&self) -> Result<Outputs> {
        self.run(&[])
    }

    /// [`update`](Self::update) and [`execute`](Self::execute), with no other thread's call between them.
    ///
    /// # Errors
    /// As for those two.
    pub fn run(&self, inputs: &[(&str, Value)]) -> Result<Outputs> {
        let mut state = self.state();
        state.update(inputs)?;
        state.launch()?;
        state.outputs()
    }

    /// [`run`](Self::run) for each set of inputs in turn, all queued before one synchronisation.
    ///
    /// # Errors
    /// As for [`run`](Self::run).
    pub fn run_queued(&self, updates: &[&[(&str, Value)]]) -> Result<Vec<Outputs>> {
        self.state().run_queued(updates)
    }

    /// What the program has asked of the device so far.
    pub fn counters(&self) -> Counters {
        self.state().counters
    }
}

impl std::fmt::Debug for Resident {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Resident").field(&self.counters()).finish()
    }
}

impl State {
    /// The graph, which is loaded first if need be, and the counters that its methods take.
    fn graph(&mut self) -> Result<(&mut Graph, &mut Counters)> {
        if self.loaded.is_none() {
            // A guess that is too large must not fail a program whose data would fit.
            let loaded = self
                .load(true)
                .or_else(|error| if error.is_out_of_memory() { self.load(false) } else { Err(error) });
            self.loaded = Some(loaded.inspect_err(|_| self.seen.clear())?);
            self.launched = false;
        }
        Ok((&mut self.loaded.as_mut().expect("just loaded").graph, &mut self.counters))
    }

    fn load(&mut self, guess: bool) -> Result<Loaded> {
        let Self { worker, program, inputs, seen, counters, leaves_arrays, .. } = self;
        let schedule = program.schedule();
        let estimates = Vec::from_iter(inputs.iter().map(Estimate::of));
        let needs = needs(program, &schedule.steps, &estimates, seen, guess).collect::<Result<Vec<_>>>()?;
        let groups = groups(&*worker.driver, program, &needs)?;
        let stages = dependencies(schedule);
        let graph = Graph::load(
            worker,
            program,
            inputs,
            &groups,
            &stages,
            &schedule.outputs,
            *leaves_arrays,
            counters,
        )?;
        Ok(Loaded { graph, needs })
    }

    /// Whether the arena has room for these inputs.
    fn fits(&self, inputs: &[Value]) -> bool {
        self.loaded.as_ref().is_some_and(|loaded| loaded.graph.fits(&self.program, inputs))
    }

    fn update(&mut self, changes: &[(&str, Value)]) -> Result<()> {
        if changes.is_empty() {
            return Ok(());
        }
        let inputs = self.program.bind_owned(changes, &self.inputs)?;
        let fits = self.fits(&inputs);
        let old = std::mem::replace(&mut self.inputs, inputs);
        self.launched = false;
        if self.program.runs_in_stages() {
            return Ok(());
        }
        let Some(Loaded { graph, .. }) = self.loaded.as_mut().filter(|_| fits) else {
            self.loaded = None;
            self.seen.clear();
            return self.graph().map(drop).inspect_err(|_| self.inputs = old);
        };
        let program = &self.program;
        let is_changed =
            |node: usize| changes.iter().any(|(name, _)| program.node(node).name() == Some(name));
        graph.upload_inputs(program, &self.inputs, is_changed, &mut self.counters)
    }

    fn launch(&mut self) -> Result<()> {
        if self.program.runs_in_stages() {
            self.staged = stages::run(&self.worker, &self.program, &Vec::from_iter(&self.inputs))?;
        } else {
            let worker = self.worker.clone();
            let (graph, counters) = self.graph()?;
            graph.renew_room(&worker, counters)?;
            graph.launch(counters)?;
        }
        self.launched = true;
        Ok(())
    }

    fn download_results(&mut self) -> Result<()> {
        let (graph, counters) = self.graph()?;
        graph.download_results(counters)
    }

    /// Waits, and reads the results that were downloaded for each of these sets of inputs. A set whose
    /// data has outgrown the plan has none.
    fn collect(&mut self, inputs: &[Vec<Value>]) -> Result<Vec<Option<Outputs>>> {
        let program = self.program.clone();
        let (graph, counters) = self.graph()?;
        let mut all = Vec::new();
        graph.synchronize(counters, &mut |outputs, bytes| {
            let values: Result<Option<Vec<_>>> =
                outputs.iter().map(|output| output.read(&program, &inputs[all.len()], bytes)).collect();
            all.push(values.map(|values| Some(Outputs::new(&program, values?))));
        })?;
        all.into_iter().collect()
    }

    fn outputs(&mut self) -> Result<Outputs> {
        if self.program.runs_in_stages() {
            if !self.launched {
                self.launch()?;
            }
            return Ok(Outputs::new(&self.program, self.staged.clone()));
        }
        loop {
            self.graph()?;
            if !self.launched {
                self.launch()?;
            }
            self.download_results()?;
            let inputs = [self.inputs.clone()];
            if let Some(outputs) = self.collect(&inputs)?.pop().flatten() {
                return Ok(outputs);
            }
            self.grow()?;
        }
    }

    fn run_queued(&mut self, updates: &[&[(&str, Value)]]) -> Result<Vec<Outputs>> {
        if self.program.runs_in_stages() {
            return updates
                .iter()
                .map(|changes| self.update(changes).and_then(|()| self.outputs()))
                .collect();
        }
        let mut sets: Vec<Vec<Value>> = Vec::new();
        for changes in updates {
            sets.push(self.program.bind_owned(changes, sets.last().unwrap_or(&self.inputs))?);
        }
        self.graph()?;
        let queued = sets.iter().take_while(|inputs| self.fits(inputs)).count();
        let queueing = updates[..queued].iter().try_for_each(|changes| {
            self.update(changes)?;
            self.launch()?;
            self.download_results()
        });
        let mut results = self.collect(&sets)?;
        queueing?;
        // From the first set that outgrew the plan, each runs alone.
        results.truncate(results.iter().take_while(|outputs| outputs.is_some()).count());
        let program = self.program.clone();
        for inputs in &sets[results.len()..] {
            self.update(
                &program.inputs().map(|(name, _)| name).zip(inputs.iter().cloned()).collect::<Vec<_>>(),
            )?;
            results.push(Some(self.outputs()?));
        }
        Ok(results.into_iter().flatten().collect())
    }

    /// Learns from the slots what the steps that ran out of room need, and drops the plan.
    fn grow(&mut self) -> Result<()> {
        let Loaded { mut graph, needs } = self.loaded.take().expect("it has just run");
        let program = &self.program;
        let slots = graph.slots(program, &self.inputs, &mut self.counters)?;
        let mut learnt = Vec::new();
        for (step, had) in program.schedule().steps.iter().zip(needs) {
            let operands = Vec::from_iter(step.operands.iter().map(|&node| slots[node]));
            let need = had.learnt(program, step, &operands, &slots[step.node])?;
            learnt.extend(need.map(|need| (step.node, need)));
        }
        if learnt.is_empty() {
            return Err(nothing_learnt());
        }
        self.seen.extend(learnt);
        Ok(())
    }
}

/// A kernel for each step, which all its blocks run together.
fn groups<'a>(driver: &dyn Driver, program: &'a Program, needs: &[Need]) -> Result<Vec<Group<'a>>> {
    let members = program.schedule().steps.iter().zip(needs).map(|(step, &need)| Member { step, need });
    let codes = Vec::from_iter(members.clone().map(|member| Code::Step(work_of(program, member))));
    driver.prepare(&mut codes.iter().cloned())?;
    let group = |(member, code): (Member<'a>, Code)| {
        let blocks = driver.blocks(&code, member.need.elements)?;
        Ok(Group { members: vec![member], code, blocks, is_one_team: true })
    };
    members.zip(codes).map(group).collect()
}

/// A step's work. A large element-wise operation becomes a chain of its own, whose generated loop streams best.
fn work_of(program: &Program, Member { step, need }: Member) -> Work {
    let Some(operation) = step.work.elementwise().filter(|_| need.elements > 8 * WORK_PER_BLOCK) else {
        return step.work.clone();
    };
    let kinds = step.operands.iter().map(|&node| program.kind(node));
    Work::Chain(Kernel::of_call(operation, kinds, program.kind(step.node)).into())
}

/// Each step waits for those that make its operands.
fn dependencies(schedule: &Schedule) -> Stages {
    let makers = schedule.makers();
    let predecessors = |step: &Step| {
        let mut earlier = Vec::from_iter(step.operands.iter().filter_map(|&node| makers[node]));
        earlier.sort_unstable();
        earlier.dedup();
        earlier
    };
    Stages::graph(schedule.steps.iter().map(predecessors).collect())
}
