//! One loop, driven by the host: in segments of many steps where those fit a kernel, and else step by step.

use super::collected::Collected;
use super::{Column, Stages, run_batch};
use crate::batch::{Backend, MAX_KERNEL_WORK, is_word, kernel_of_one_step};
use crate::program::loops::{Loop, MAX_LOOP_STEPS, stacked, step_count};
use crate::{BatchOptions, Error, Program, Reason, Result, Type, Value};

/// With fewer steps than this in all, making a kernel would take longer than running them one by one.
const STEPS_FOR_A_KERNEL: f64 = 64.0;

pub struct LoopStage<'a> {
    backend: &'a dyn Backend,
    definition: Loop,
    /// The nodes of the results that are in use, each with its position.
    wanted: Vec<(usize, usize)>,
    /// The positions of those that are collected.
    collected: Vec<usize>,
    condition: Option<Stages<'a>>,
    /// Gives the next states, and then the values to collect.
    step: Stages<'a>,
    /// How messages refer to it.
    place: String,
}

/// One sample's way through a loop.
struct Progress {
    index: f64,
    /// Where it stops, which a condition may bring forward.
    end: f64,
    states: Vec<Value>,
    /// The type of each first state, whose sizes the later ones must have.
    shapes: Vec<Type>,
    collected: Vec<Collected>,
    /// Why all its results are invalid.
    failure: Option<Reason>,
}

impl Progress {
    fn goes_on(&self) -> bool {
        self.failure.is_none() && self.index < self.end
    }
}

fn index_value(index: f64) -> Value {
    Value::scalar(index).expect("an index is finite")
}

impl<'a> LoopStage<'a> {
    pub fn new(
        backend: &'a dyn Backend,
        definition: &Loop,
        wanted: Vec<(usize, usize)>,
        place: String,
    ) -> Self {
        let mut collected = Vec::from_iter(
            wanted.iter().map(|&(_, result)| result).filter(|&result| result > definition.states),
        );
        collected.sort_unstable();
        collected.dedup();
        let outputs = (1..=definition.states)
            .chain(collected.iter().copied())
            .map(|result| definition.output(result - 1));
        let step = Stages::new(backend, &definition.body, &Vec::from_iter(outputs));
        let condition = definition.condition().map(|node| Stages::new(backend, &definition.body, &[node]));
        Self { backend, definition: definition.clone(), wanted, collected, condition, step, place }
    }

    /// The column of each result in use, by its node.
    pub fn run(
        &mut self,
        operands: &[Column],
        count: usize,
        outer_steps: f64,
    ) -> Result<Vec<(usize, Column)>> {
        let count = if operands.iter().all(|column| matches!(column, Column::Shared(_))) { 1 } else { count };
        let mut samples =
            (0..count).map(|sample| self.start(operands, sample, outer_steps)).collect::<Result<Vec<_>>>()?;
        let captured = &operands[Loop::FIRST_STATE + self.definition.states..];
        let steps =
            || samples.iter().filter(|sample| sample.goes_on()).map(|sample| sample.end - sample.index);
        let total_steps = outer_steps * steps().fold(0.0, f64::max);
        let segment = (steps().sum::<f64>() >= STEPS_FOR_A_KERNEL)
            .then(|| self.segment(captured, total_steps))
            .flatten();
        let mut active = Vec::from_iter(0..count);
        let mut bytes = 0;
        loop {
            crate::interrupt::check()?;
            active.retain(|&sample| samples[sample].goes_on());
            match &segment {
                _ if active.is_empty() => break,
                Some(segment) => self.run_segment(segment, &mut samples, &active, captured)?,
                None => bytes += self.run_step(&mut samples, &mut active, captured, total_steps)?,
            }
            if bytes > self.backend.host_memory() {
                return Err(Error::out_of_memory(bytes, self.backend.host_memory()).at(&self.place));
            }
        }
        self.results(samples)
    }

    fn start(&self, operands: &[Column], sample: usize, outer_steps: f64) -> Result<Progress> {
        let [start, end] = [0, 1].map(|k| operands[k].at(sample));
        let steps =
            step_count(start.word(), end.word(), outer_steps).map_err(|error| error.at(&self.place))?;
        let states =
            operands[Loop::FIRST_STATE..][..self.definition.states].iter().map(|column| column.at(sample));
        Ok(Progress {
            index: start.word(),
            end: end.word(),
            states: states.clone().cloned().collect(),
            shapes: states.map(Value::ty).collect(),
            collected: self.collected.iter().map(|_| Collected::default()).collect(),
            failure: start
                .invalid_reason()
                .or(end.invalid_reason())
                .or(steps.is_none().then_some(Reason::NotWhole)),
        })
    }

    /// The body's inputs for these samples.
    fn inputs(&self, samples: &[Progress], active: &[usize], captured: &[Column]) -> Vec<Column> {
        let column = |value: &dyn Fn(&Progress) -> Value| {
            Column::of(active.iter().map(|&sample| value(&samples[sample])).collect())
        };
        let states = (0..self.definition.states).map(|state| column(&|sample| sample.states[state].clone()));
        let index = column(&|sample| index_value(sample.index));
        [index].into_iter().chain(states).chain(captured.iter().map(|column| column.select(active))).collect()
    }

    /// Takes one step for the samples whose condition holds, and tells how many bytes they have collected.
    fn run_step(
        &mut self,
        samples: &mut [Progress],
        active: &mut Vec<usize>,
        captured: &[Column],
        total_steps: f64,
    ) -> Result<usize> {
        let mut inputs = self.inputs(samples, active, captured);
        if let Some(condition) = &mut self.condition {
            let holds = condition.run(&inputs, active.len(), total_steps)?.remove(0);
            for (row, &sample) in active.iter().enumerate() {
                let sample = &mut samples[sample];
                sample.failure = holds.at(row).invalid_reason();
                if holds.at(row).as_boolean() == Some(false) {
                    sample.end = sample.index;
                }
            }
            if active.extract_if(.., |&mut sample| !samples[sample].goes_on()).count() > 0 {
                inputs = self.inputs(samples, active, captured);
            }
        }
        if active.is_empty() {
            return Ok(0);
        }
        let outputs = self.step.run(&inputs, active.len(), total_steps)?;
        let (next, collected) = outputs.split_at(self.definition.states);
        let mut bytes = 0;
        for (row, &sample) in active.iter().enumerate() {
            let Progress { index, states, shapes, collected: so_far, .. } = &mut samples[sample];
            *index += 1.0;
            for ((state, shape), column) in states.iter_mut().zip(shapes).zip(next) {
                let next = column.at(row);
                let keeps_shape = Type { kind: next.kind(), ..*shape }.admits(&next.ty());
                *state =
                    if keeps_shape { next.clone() } else { Value::invalid_like(shape, Reason::SizeMismatch) };
            }
            bytes += so_far
                .iter_mut()
                .zip(collected)
                .map(|(so_far, column)| so_far.push(column.at(row)))
                .sum::<usize>();
        }
        Ok(bytes)
    }

    /// The loop alone as a program, if one kernel can take many of its steps.
    fn segment(&self, captured: &[Column], total_steps: f64) -> Option<Segment> {
        let definition = &self.definition;
        if !self.collected.is_empty()
            || !(1..=definition.states).all(|state| is_word(definition.input(state).kind()))
        {
            return None;
        }
        let program = definition.alone().ok()?;
        let varying = Column::Each(Vec::new());
        let own = std::iter::repeat_n(&varying, Loop::FIRST_STATE + definition.states);
        let inputs = Vec::from_iter(own.chain(captured).map(Column::as_input));
        let step = kernel_of_one_step(&program, &Vec::from_iter(&inputs))?;
        let fits = step.work <= MAX_KERNEL_WORK && step.steps * total_steps <= MAX_LOOP_STEPS;
        fits.then(|| Segment { program, steps: (MAX_KERNEL_WORK / step.work).floor() })
    }

    fn run_segment(
        &self,
        segment: &Segment,
        samples: &mut [Progress],
        active: &[usize],
        captured: &[Column],
    ) -> Result<()> {
        let stop = |sample: &Progress| sample.end.min(sample.index + segment.steps);
        // The bounds are a column even for a lone sample, or the batch would hand the loop back as a shared part.
        let bounds = |bound: &dyn Fn(&Progress) -> f64| {
            Column::Each(active.iter().map(|&sample| index_value(bound(&samples[sample]))).collect())
        };
        let mut inputs = self.inputs(samples, active, captured);
        inputs.splice(..1, [bounds(&|sample| sample.index), bounds(&stop)]);
        let mut options = BatchOptions::new();
        options.most_steps = Some(
            active.iter().map(|&sample| stop(&samples[sample]) - samples[sample].index).fold(0.0, f64::max),
        );
        let results = run_batch(self.backend, &segment.program, &Vec::from_iter(&inputs), &options)?;
        for (row, &sample) in active.iter().enumerate() {
            let sample = &mut samples[sample];
            let index = &results[0][row];
            if index.word() < stop(sample) {
                sample.end = index.word();
            }
            sample.index = index.word();
            sample.failure = index.invalid_reason();
            sample.states = results[1..].iter().map(|column| column[row].clone()).collect();
        }
        Ok(())
    }

    fn results(&self, mut samples: Vec<Progress>) -> Result<Vec<(usize, Column)>> {
        let definition = &self.definition;
        let mut columns = foldhash::HashMap::default();
        for &(_, result) in &self.wanted {
            let collected = self.collected.iter().position(|&collected| collected == result);
            let ty = match collected {
                Some(_) => stacked(definition.body.node(definition.output(result - 1)).ty(), None)?,
                None => definition.input(result).ty(),
            };
            let value = |sample: &mut Progress| match (sample.failure, collected) {
                (Some(reason), _) => Ok(Value::invalid_like(&ty, reason)),
                (None, Some(position)) => std::mem::take(&mut sample.collected[position]).finish(&ty),
                (None, None) if result == 0 => Ok(index_value(sample.index)),
                (None, None) => Ok(sample.states[result - 1].as_kind(ty.kind)),
            };
            if let std::collections::hash_map::Entry::Vacant(place) = columns.entry(result) {
                place.insert(Column::of(samples.iter_mut().map(value).collect::<Result<_>>()?));
            }
        }
        Ok(self.wanted.iter().map(|(node, result)| (*node, columns[result].clone())).collect())
    }
}

/// A loop as a program whose inputs are its operands, and how many steps one run of it may take.
struct Segment {
    program: Program,
    steps: f64,
}
