//! Programs that workers make from others. Nodes keep their order and their names.

use std::sync::Arc;

use foldhash::{HashMap, HashMapExt};

use super::{Graph, Node, NodeId, Program, Role};
use crate::Value;

impl Program {
    /// This program with some nodes as constants, and with other outputs if any are given.
    pub(crate) fn altered(&self, constants: impl Iterator<Item = (usize, Value)>, outputs: &[usize]) -> Self {
        let mut nodes = self.0.nodes.clone();
        constants.for_each(|(node, value)| nodes[node].role = Role::Constant(value.into()));
        let outputs = match outputs {
            [] => self.0.outputs.clone(),
            _ => outputs
                .iter()
                .map(|&node| (Box::default(), NodeId { index: node as u32, ..self.0.outputs[0].1 }))
                .collect(),
        };
        Self(Arc::new(Graph { nodes, inputs: self.0.inputs.clone(), outputs, ..Graph::default() }))
    }

    /// All nodes and outputs of the programs, one after another. Inputs of one name and type are one input.
    pub(crate) fn joined(programs: &[Self]) -> Self {
        let nodes = Vec::with_capacity(programs.iter().map(|program| program.nodes().len()).sum());
        let (mut graph, mut positions) = (Graph { nodes, ..Graph::default() }, HashMap::new());
        for program in programs {
            let first = graph.nodes.len() as u32;
            let moved = |id: &NodeId| NodeId { index: first + id.index, ..*id };
            for node in program.nodes() {
                let (mut name, id) = (None, NodeId { index: graph.nodes.len() as u32, builder: 0 });
                let role = match &node.role {
                    Role::Input(_) => {
                        Role::Input(*positions.entry((node.name(), node.ty)).or_insert_with(|| {
                            name.clone_from(&node.name);
                            graph.inputs.push(id);
                            graph.inputs.len() - 1
                        }))
                    }
                    Role::Apply(work, operands) => {
                        Role::Apply(work.clone(), operands.iter().map(moved).collect())
                    }
                    constant => constant.clone(),
                };
                graph.nodes.push(Node { name, role, ..*node });
            }
            graph.outputs.extend(program.0.outputs.iter().map(|(_, id)| (Box::default(), moved(id))));
        }
        Self(Arc::new(graph))
    }

    /// The value of an input or a constant.
    pub(crate) fn given<'a>(&'a self, node: usize, inputs: &'a [Value]) -> Option<&'a Value> {
        match &self.nodes()[node].role {
            &Role::Input(position) => Some(&inputs[position]),
            Role::Constant(value) => Some(value),
            Role::Apply(..) => None,
        }
    }

    pub(crate) fn kind(&self, node: usize) -> crate::Kind {
        self.nodes()[node].ty.kind()
    }
}
