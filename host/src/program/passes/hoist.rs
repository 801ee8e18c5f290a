//! Hoisting: computing once what is the same for every sample of a batch.

use super::live_nodes;
use crate::program::graph::Graph;
use crate::program::{Outputs, Program, Role};
use crate::{Result, Value};

impl Program {
    /// Whether each node depends on an input whose position `is_source`.
    pub(crate) fn dependents(&self, is_source: impl Fn(usize) -> bool) -> Vec<bool> {
        let mut depends: Vec<bool> = Vec::with_capacity(self.nodes().len());
        for node in self.nodes() {
            depends.push(match node.role() {
                Role::Input(position) => is_source(position),
                _ => node.operands().any(|operand| depends[operand.index()]),
            });
        }
        depends
    }

    /// This program with a constant in place of each operation that does not vary, and that an output or a
    /// varying node reads. `evaluate` runs a program whose outputs are those. Nodes keep their positions.
    pub(crate) fn hoisted(
        &self,
        varies: &[bool],
        evaluate: impl FnOnce(&Self) -> Result<Outputs>,
    ) -> Result<Self> {
        let is_read = live_nodes(self.graph(), |node| varies[node]);
        let is_hoisted = |&node: &usize| {
            is_read[node]
                && !varies[node]
                && matches!(self.node(node).role(), Role::Apply(_) | Role::LoopResult(_))
        };
        let nodes: Vec<_> = (0..self.nodes().len()).filter(is_hoisted).collect();
        if nodes.is_empty() {
            return Ok(self.clone());
        }
        let results = evaluate(&self.with_outputs(&nodes))?;
        Ok(self.with_constants(nodes.into_iter().zip(results.iter().map(|(_, value)| value.clone()))))
    }

    /// This program with values for some nodes, which come in ascending order and keep their types.
    fn with_constants(&self, values: impl Iterator<Item = (usize, Value)>) -> Self {
        let source = self.graph();
        let mut graph = Graph::default();
        graph.reserve(source.len());
        let mut values = values.peekable();
        for node in 0..source.len() {
            let ty = graph.import_type(source, node);
            match values.next_if(|&(replaced, _)| replaced == node) {
                Some((_, value)) => graph.push_constant(value, ty),
                None => graph.import(source, node, |operand| operand),
            };
        }
        graph.outputs = source.outputs.clone();
        graph.gates = source.gates.clone();
        graph.names = source.names.clone();
        graph.lines = source.lines.clone();
        graph.identity = source.identity;
        Self::new(graph)
    }
}
