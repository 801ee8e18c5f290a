//! Finding the first node on which two workers disagree.

use std::fmt;

use serde_json::{Value as Json, json};

use super::Runner;
use crate::plan::Schedule;
use crate::{NodeId, Outputs, Program, Result, Value};

/// A node, and the two values that it got.
#[derive(Clone, Debug)]
pub struct Difference {
    /// Its position in [`Program::nodes`].
    pub node: usize,
    /// From the first worker and from the second.
    pub values: [Value; 2],
    description: String,
}

/// Where two workers, which gave these `outputs`, first disagree. `None` if the outputs are equal.
///
/// Making every node an output finds the first, but it also undoes fusion and needs more memory. If
/// that hides the fault, the ends of the fused steps are compared, and at last the outputs themselves.
pub fn first_difference(
    program: &Program,
    inputs: &[(&str, Value)],
    workers: [Runner; 2],
    outputs: [&Outputs; 2],
) -> Option<Difference> {
    let nodes: Vec<_> = program.outputs().map(|(_, id)| id.index()).collect();
    let of_outputs = earliest(program, &nodes, outputs)?;
    let search = |schedule: &Schedule| {
        let nodes: Vec<_> = schedule.steps.iter().map(|step| step.node).collect();
        let exposed = with_outputs(program, &nodes).ok()?;
        let [first, second] = workers.map(|run| run(&exposed, inputs).ok());
        earliest(program, &nodes, [&first?, &second?])
    };
    search(&Schedule::unfused(program)).or_else(|| search(program.schedule())).or(Some(of_outputs))
}

/// The earliest of `nodes` whose two outputs differ.
fn earliest(program: &Program, nodes: &[usize], [first, second]: [&Outputs; 2]) -> Option<Difference> {
    let pairs = nodes.iter().zip(first.iter().zip(second.iter()));
    let (&node, ((_, first), (_, second))) =
        pairs.filter(|(_, (first, second))| first != second).min_by_key(|(node, _)| **node)?;
    Some(Difference { node, values: [first.clone(), second.clone()], description: program.describe(node) })
}

/// The same nodes, with others as the outputs.
fn with_outputs(program: &Program, outputs: &[usize]) -> Result<Program> {
    let (mut builder, mut ids) = (Program::builder(), Vec::<NodeId>::new());
    for node in program.nodes() {
        let operands: Vec<_> = node.operands().iter().map(|operand| ids[operand.index()]).collect();
        ids.push(match (node.operation_id(), node.constant()) {
            (Some(operation), _) => builder.apply(operation, &operands),
            (_, Some(value)) => builder.constant(value.clone()),
            _ => builder.input(node.name().unwrap_or_default(), node.ty()),
        }?);
    }
    for &node in outputs {
        builder.output(&node.to_string(), ids[node])?;
    }
    builder.build()
}

impl fmt::Display for Difference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let ([first, second], node) = (&self.values, &self.description);
        if first.ty() != second.ty() || !first.is_valid() || !second.is_valid() {
            let brief = |value: &Value| match value.invalid_reason() {
                Some(reason) => format!("invalid ({reason})"),
                None => format!("a valid {}", value.ty()),
            };
            return write!(f, "{node}: {} against {}", brief(first), brief(second));
        }
        // JSON spells every bit, so its text differs where the bits do.
        let data = [first, second].map(|value| json!(value)["value"].take());
        let ([mut first, mut second], mut place) = (data.each_ref(), String::new());
        while let (Json::Array(left), Json::Array(right)) = (first, second) {
            let differs = |k: &usize| json!(left.get(*k)).to_string() != json!(right.get(*k)).to_string();
            let Some(k) = (0..left.len().max(right.len())).find(differs) else { break };
            (first, second) = (&first[k], &second[k]);
            place += &format!("[{k}]");
        }
        let place = if place.is_empty() { place } else { format!(", element {place}") };
        write!(f, "{node}{place}: {first} against {second}")
    }
}
