//! Some formulas of a population, loaded as one graph whose kernels run in turn.

use foldhash::{HashMap, HashMapExt};

use super::grouping::groups;
use crate::plan::Schedule;
use crate::worker::device::allocator::Stages;
use crate::worker::device::graph::{Graph, Member, Output};
use crate::worker::device::needs::Need;
use crate::worker::device::{Counters, DeviceWorker};
use crate::{Population, Result, Value};

pub struct Wave {
    pub formulas: Vec<usize>,
    /// The positions of its steps in the schedule, in order.
    pub positions: Vec<usize>,
    /// What each of those steps was given.
    pub needs: Vec<Need>,
    pub graph: Graph,
}

/// What one execution of a wave gave.
pub struct Results {
    /// The outputs of each formula, or none if one of them has outgrown its room.
    pub outputs: Vec<Option<Vec<Value>>>,
    /// The host memory that those take.
    pub bytes: usize,
}

impl Wave {
    /// Plans the formulas for these inputs and these needs of all steps, and uploads them.
    pub fn load(
        worker: &DeviceWorker,
        population: &Population,
        formulas: Vec<usize>,
        inputs: &[Value],
        needs: &[Need],
        counters: &mut Counters,
    ) -> Result<Self> {
        let schedule = population.interpreted();
        let outputs = formulas.iter().flat_map(|&formula| &schedule.outputs[population.outputs(formula)]);
        let outputs = Vec::from_iter(outputs.copied());
        let positions = steps_behind(schedule, &outputs);
        let members = positions.iter().map(|&k| Member { step: &schedule.steps[k], need: needs[k] });
        let groups = groups(worker, schedule.uses.len(), members)?;
        let stages = Stages::in_turn(groups.len());
        let graph =
            Graph::load(worker, population.joined(), inputs, &groups, &stages, &outputs, false, counters)?;
        Ok(Self { formulas, needs: positions.iter().map(|&k| needs[k]).collect(), positions, graph })
    }

    /// Runs the wave, and downloads its outputs.
    pub fn execute(
        &mut self,
        population: &Population,
        inputs: &[Value],
        counters: &mut Counters,
    ) -> Result<Results> {
        self.graph.launch(counters)?;
        self.graph.download_results(counters)?;
        let mut results = None;
        self.graph.synchronize(counters, &mut |outputs, bytes| {
            results = Some(read_results(population, &self.formulas, inputs, outputs, bytes));
        })?;
        results.expect("there was a download")
    }
}

/// The positions of the steps that these nodes need, in order.
fn steps_behind(schedule: &Schedule, nodes: &[usize]) -> Vec<usize> {
    let mut is_needed = vec![false; schedule.uses.len()];
    nodes.iter().for_each(|&node| is_needed[node] = true);
    let mut positions = Vec::new();
    for (position, step) in schedule.steps.iter().enumerate().rev() {
        if is_needed[step.node] {
            step.operands.iter().for_each(|&node| is_needed[node] = true);
            positions.push(position);
        }
    }
    positions.reverse();
    positions
}

fn read_results(
    population: &Population,
    formulas: &[usize],
    inputs: &[Value],
    mut outputs: &[Output],
    bytes: &[u8],
) -> Result<Results> {
    // By node. Formulas that have one array as their output share one copy of it.
    let mut arrays = HashMap::<usize, Value>::new();
    let mut read = |output: &Output| {
        let &Output::Made { node, .. } = output else {
            return output.read(population.joined(), inputs, bytes);
        };
        if let Some(array) = arrays.get(&node) {
            return Ok(Some(array.clone()));
        }
        let value = output.read(population.joined(), inputs, bytes)?;
        arrays.extend(value.iter().filter(|value| value.held_bytes() > 0).map(|array| (node, array.clone())));
        Ok(value)
    };
    let read_formula = |&formula: &usize| {
        let own = outputs.split_off(..population.outputs(formula).len()).expect("each output was listed");
        own.iter().map(&mut read).collect::<Result<_>>()
    };
    let outputs = formulas.iter().map(read_formula).collect::<Result<_>>()?;
    Ok(Results { outputs, bytes: arrays.values().map(Value::held_bytes).sum() })
}
