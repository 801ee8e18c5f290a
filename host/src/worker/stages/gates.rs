//! A program's gates, each for the samples that have passed the earlier ones, and then its outputs.

use super::{Column, Stages};
use crate::batch::Backend;
use crate::{Program, Reason, Result, Value};

/// What one sample gives.
pub struct Outcome {
    pub outputs: Vec<Value>,
    /// The position of the gate whose condition is false.
    pub failed_gate: Option<usize>,
}

pub(super) fn run(
    backend: &dyn Backend,
    program: &Program,
    inputs: &[Column],
    count: usize,
) -> Result<Vec<Outcome>> {
    let compute = |nodes: &[usize], active: &[usize]| {
        if active.is_empty() {
            return Ok(Vec::new());
        }
        let chosen =
            (active.len() < count).then(|| Vec::from_iter(inputs.iter().map(|column| column.select(active))));
        Stages::new(backend, program, nodes).run(chosen.as_deref().unwrap_or(inputs), active.len(), 1.0)
    };
    let nodes = Vec::from_iter(program.outputs().map(|(_, id)| id.index()));
    let mut outcomes = Vec::from_iter((0..count).map(|_| Outcome { outputs: Vec::new(), failed_gate: None }));
    let mut active = Vec::from_iter(0..count);
    for (gate, (_, condition)) in program.gates().enumerate() {
        let holds = compute(&[condition.index()], &active)?;
        for (row, sample) in std::mem::take(&mut active).into_iter().enumerate() {
            let holds = holds[0].at(row);
            if holds.as_boolean() == Some(true) {
                active.push(sample);
                continue;
            }
            let reason = holds.invalid_reason().unwrap_or(Reason::Gate);
            let outputs = nodes.iter().map(|&node| Value::invalid_like(&program.node(node).ty(), reason));
            outcomes[sample] =
                Outcome { outputs: outputs.collect(), failed_gate: holds.is_valid().then_some(gate) };
        }
    }
    let columns = compute(&nodes, &active)?;
    for (row, sample) in active.into_iter().enumerate() {
        outcomes[sample].outputs = columns.iter().map(|column| column.at(row).clone()).collect();
    }
    Ok(outcomes)
}
