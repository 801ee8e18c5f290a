//! A program that lives on the device: one arena and one graph.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::{Mutex, MutexGuard, PoisonError};

use super::DeviceWorker;
use super::arena::{read_slot, read_value};
use super::driver::{Counters, Queue};
use super::layout::{Layout, given};
use super::rooms::{Need, needs, nothing_learnt, sketches};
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
}

struct Loaded {
    layout: Layout,
    queue: Box<dyn Queue>,
}

impl Resident {
    pub(super) fn new(worker: &DeviceWorker, program: &Program, inputs: Vec<Value>) -> Result<Self> {
        let (worker, program, counters) = (worker.clone(), program.clone(), Counters::default());
        let mut state =
            State { worker, program, inputs, seen: HashMap::new(), loaded: None, launched: false, counters };
        state.loaded()?;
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

    /// Queues an execution and returns at once. Its outputs stay on the device.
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
        self.state().synchronize(&mut |_, _| {})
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
    fn loaded(&mut self) -> Result<&mut Loaded> {
        if self.loaded.is_none() {
            // A guess that is too large must not fail a program whose data would fit.
            let loaded = self
                .load(true)
                .or_else(|error| if error.is_out_of_memory() { self.load(false) } else { Err(error) });
            self.loaded = Some(loaded.inspect_err(|_| self.seen.clear())?);
            self.launched = false;
        }
        Ok(self.loaded.as_mut().expect("just loaded"))
    }

    fn load(&mut self, guess: bool) -> Result<Loaded> {
        let Self { worker, program, inputs, counters, .. } = self;
        let known = sketches(inputs);
        let needs =
            needs((program, &program.schedule().steps), &known, &self.seen, guess).collect::<Result<_>>()?;
        let layout = Layout::new(&*worker.driver, program, inputs, needs)?;
        let mut queue = worker.allocate(layout.bytes, layout.results.clone())?;
        let base = queue.base();
        queue.upload(0..layout.step_slots.end, &mut |image| {
            layout.write_given(program, inputs, base, image, 0);
            layout.write_steps(program, base, image);
        })?;
        let kernels = layout.kernels(program, base);
        let mut depths: Vec<u64> = Vec::with_capacity(kernels.len());
        for kernel in &kernels {
            depths.push(1 + kernel.after.iter().map(|&earlier| depths[earlier]).max().unwrap_or(0));
        }
        *counters = Counters {
            plans: counters.plans + 1,
            uploads: counters.uploads + 1,
            kernels: kernels.len() as u64,
            graph_depth: depths.into_iter().max().unwrap_or(0),
            widest_grid: kernels.iter().map(|kernel| kernel.blocks as u64).max().unwrap_or(0),
            arena_bytes: layout.bytes as u64,
            ..*counters
        };
        queue.record(kernels)?;
        Ok(Loaded { layout, queue })
    }

    /// Whether the arena has room for these inputs.
    fn fits(&self, inputs: &[Value]) -> bool {
        self.loaded.as_ref().is_some_and(|Loaded { layout, .. }| {
            given(&self.program, inputs)
                .all(|(node, value)| value.payload().len() <= layout.places[node].payload.len())
        })
    }

    fn update(&mut self, changes: &[(&str, Value)]) -> Result<()> {
        if changes.is_empty() {
            return Ok(());
        }
        let inputs = self.program.bind_owned(changes, &self.inputs)?;
        let fits = self.fits(&inputs);
        let old = std::mem::replace(&mut self.inputs, inputs);
        self.launched = false;
        let Some(Loaded { layout, queue }) = self.loaded.as_mut().filter(|_| fits) else {
            self.loaded = None;
            self.seen.clear();
            return self.loaded().map(drop).inspect_err(|_| self.inputs = old);
        };
        let (program, inputs, base) = (&self.program, &self.inputs, queue.base());
        let is_changed =
            |node: usize| changes.iter().any(|(name, _)| program.nodes()[node].name() == Some(name));
        let changed = given(program, inputs).filter(|&(node, _)| is_changed(node));
        let spans = changed.map(|(node, value)| {
            layout.places[node].slot..layout.places[node].payload.start + value.payload().len()
        });
        if let Some(range) = spans.reduce(|first, last| first.start..last.end) {
            self.counters.uploads += 1;
            queue.upload(range.clone(), &mut |image| {
                layout.write_given(program, inputs, base, image, range.start)
            })?;
        }
        Ok(())
    }

    fn launch(&mut self) -> Result<()> {
        self.loaded()?.queue.launch()?;
        self.counters.launches += 1;
        self.launched = true;
        Ok(())
    }

    fn download(&mut self, part: fn(&Layout) -> Range<usize>) -> Result<()> {
        let Loaded { layout, queue } = self.loaded()?;
        let range = part(layout);
        queue.download(range.clone())?;
        self.counters.downloads += 1;
        self.counters.downloaded_bytes += range.len() as u64;
        Ok(())
    }

    fn synchronize(&mut self, read: &mut dyn FnMut(&Layout, &[u8])) -> Result<()> {
        self.counters.synchronizations += 1;
        let Loaded { layout, queue } = self.loaded()?;
        queue.synchronize(&mut |bytes| read(layout, bytes))
    }

    /// Waits, and reads the results that were downloaded for each of these sets of inputs.
    fn collect(&mut self, inputs: &[Vec<Value>]) -> Result<Vec<Option<Outputs>>> {
        let (program, mut all) = (self.program.clone(), Vec::new());
        self.synchronize(&mut |layout, bytes| {
            all.push(read_outputs(&program, layout, &inputs[all.len()], bytes))
        })?;
        all.into_iter().collect()
    }

    fn outputs(&mut self) -> Result<Outputs> {
        loop {
            self.loaded()?;
            if !self.launched {
                self.launch()?;
            }
            self.download(|layout| layout.results.clone())?;
            let inputs = [self.inputs.clone()];
            if let Some(outputs) = self.collect(&inputs)?.pop().flatten() {
                return Ok(outputs);
            }
            self.grow()?;
        }
    }

    fn run_queued(&mut self, updates: &[&[(&str, Value)]]) -> Result<Vec<Outputs>> {
        let mut sets: Vec<Vec<Value>> = Vec::new();
        for changes in updates {
            sets.push(self.program.bind_owned(changes, sets.last().unwrap_or(&self.inputs))?);
        }
        self.loaded()?;
        let queued = sets.iter().take_while(|inputs| self.fits(inputs)).count();
        let queueing = updates[..queued].iter().try_for_each(|changes| {
            self.update(changes)?;
            self.launch()?;
            self.download(|layout| layout.results.clone())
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
        self.download(|layout| layout.step_slots.clone())?;
        let mut image = Vec::new();
        self.synchronize(&mut |_, bytes| image = bytes.to_vec())?;
        let Loaded { layout, .. } = self.loaded.take().expect("just used");
        let program = &self.program;
        let computed = |node: usize| read_slot(&image[layout.places[node].slot - layout.step_slots.start..]);
        let slot =
            |&node: &usize| program.given(node, &self.inputs).map_or_else(|| computed(node), Value::slot);
        let mut learnt = Vec::new();
        for (step, had) in program.schedule().steps.iter().zip(&layout.needs) {
            let operands: Vec<_> = step.operands.iter().map(slot).collect();
            learnt.extend(
                had.learnt(program, step, &operands, &slot(&step.node))?.map(|need| (step.node, need)),
            );
        }
        if learnt.is_empty() {
            return Err(nothing_learnt());
        }
        self.seen.extend(learnt);
        Ok(())
    }
}

/// The outputs in a download of the layout's results, or `None` if one has outgrown the plan.
fn read_outputs(
    program: &Program,
    layout: &Layout,
    inputs: &[Value],
    bytes: &[u8],
) -> Result<Option<Outputs>> {
    let read = |&node: &usize| {
        if let Some(value) = program.given(node, inputs) {
            return Ok(Some(value.clone()));
        }
        let (place, from) = (&layout.places[node], |offset: usize| &bytes[offset - layout.results.start..]);
        read_value(&program.nodes()[node].ty(), from(place.slot), from(place.payload.start))
            .map_err(|error| error.at(program.describe(node)))
    };
    let values: Option<Vec<_>> = program.schedule().outputs.iter().map(read).collect::<Result<_>>()?;
    Ok(values.map(|values| Outputs::new(program, values)))
}
