//! Cutting a part out of a program, to run it on values that are known already.

use foldhash::HashMap;

use crate::program::graph::Graph;
use crate::{Operation, Program};

impl Program {
    /// The nodes that these roots need, with them and in order, as far as `is_known` ones, which are left out.
    pub(crate) fn needed(&self, roots: &[usize], is_known: impl Fn(usize) -> bool) -> Vec<usize> {
        let mut seen = foldhash::HashSet::default();
        let mut pending = roots.to_vec();
        while let Some(node) = pending.pop() {
            if !is_known(node) && seen.insert(node) {
                pending.extend(self.node(node).operands().map(|operand| operand.index()));
            }
        }
        let mut nodes = Vec::from_iter(seen);
        nodes.sort_unstable();
        nodes
    }

    /// The program that computes `outputs` from the inputs and the `known` nodes, and the node behind each of its
    /// inputs. Its inputs and outputs are named by their positions.
    pub(crate) fn slice(&self, outputs: &[usize], is_known: impl Fn(usize) -> bool) -> (Self, Vec<usize>) {
        let source = self.graph();
        let is_given = |node| is_known(node) || self.node(node).is_input();
        let computed = self.needed(outputs, is_given);
        let read = computed.iter().flat_map(|&node| source.operands(node)).map(|&operand| operand as usize);
        let mut inputs = Vec::from_iter(read.chain(outputs.iter().copied()).filter(|&node| is_given(node)));
        inputs.sort_unstable();
        inputs.dedup();

        let mut graph = Graph::default();
        let mut moved = HashMap::default();
        for (position, &node) in inputs.iter().enumerate() {
            let ty = graph.import_type(source, node);
            let input = graph.push_input(ty);
            graph.names.push(&position.to_string(), input);
            moved.insert(node, input);
        }
        for node in computed {
            let place = graph.import(source, node, |operand| moved[&(operand as usize)]);
            // Messages name a node by its name, if it has one.
            source.node(node).name().inspect(|name| graph.names.push(name, place));
            moved.insert(node, place);
        }
        for (position, node) in outputs.iter().enumerate() {
            graph.outputs.push(&position.to_string(), moved[node]);
        }
        (Self::new(graph), inputs)
    }

    /// This program with one output, `steps`, which is the end of a loop less its start.
    pub(crate) fn steps_of(&self, loop_node: usize) -> Self {
        let mut graph = self.with_outputs(&[]).graph().clone();
        let bounds = [1, 0].map(|position| graph.operands(loop_node)[position]);
        let subtract = Operation::lookup("scalar.subtract@1").expect("a released operation");
        let ty = graph.intern_type(crate::Type::scalar());
        let steps = graph.push_call(subtract.into(), bounds.into_iter(), ty);
        graph.outputs.push("steps", steps);
        Self::new(graph)
    }
}
