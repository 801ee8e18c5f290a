//! Finding the first node on which two workers disagree.

use std::fmt;

use serde_json::{Value as Json, json};

use super::Runner;
use crate::plan::Schedule;
use crate::{Outputs, Program, Value};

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
        let exposed = program.with_outputs(&nodes);
        let [first, second] = workers.map(|run| run(&exposed, inputs).ok());
        earliest(program, &nodes, [&first?, &second?])
    };
    search(&Schedule::unfused(program)).or_else(|| search(program.schedule())).or(Some(of_outputs))
}

/// The earliest of `nodes` whose two outputs differ.
fn earliest(program: &Program, nodes: &[usize], [first, second]: [&Outputs; 2]) -> Option<Difference> {
    let pairs = nodes.iter().zip(first.iter().zip(second.iter()));
    let (&node, ((_, first), (_, second))) =
        pairs.filter(|(_, (first, second))| first.1 != second.1).min_by_key(|(node, _)| **node)?;
    Some(Difference { node, values: [first.clone(), second.clone()], description: program.describe(node) })
}

impl fmt::Display for Difference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [first, second] = &self.values;
        let node = &self.description;
        if first.ty() != second.ty() || !first.is_valid() || !second.is_valid() {
            let brief = |value: &Value| match value.invalid_reason() {
                Some(reason) => format!("invalid ({reason})"),
                None => format!("a valid {}", value.ty()),
            };
            return write!(f, "{node}: {} against {}", brief(first), brief(second));
        }
        // JSON spells every bit, so its text differs where the bits do.
        let data = [first, second].map(|value| json!(value)["value"].take());
        let [mut first, mut second] = data.each_ref();
        let mut place = String::new();
        while let (Json::Array(left), Json::Array(right)) = (first, second) {
            let text = |items: &[Json], k: usize| items.get(k).map(Json::to_string);
            let differs = |&k: &usize| text(left, k) != text(right, k);
            let Some(k) = (0..left.len().max(right.len())).find(differs) else { break };
            (first, second) = (&first[k], &second[k]);
            place += &format!("[{k}]");
        }
        let place = if place.is_empty() { place } else { format!(", element {place}") };
        write!(f, "{node}{place}: {first} against {second}")
    }
}
