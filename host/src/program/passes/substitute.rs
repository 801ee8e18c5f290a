//! Putting a program in the place of an input, and parameters in the places of constants.

use super::live_nodes;
use crate::program::graph::Graph;
use crate::program::parameters::Declared;
use crate::program::source::NameList;
use crate::program::{Program, Role};
use crate::{Parameter, Result};

impl Program {
    /// The program that computes this one's first output, named `value`, with the first output of `inner` for the input
    /// that has no name among `input_names`. Inputs of one name become one, and the nodes of `inner` keep their positions.
    pub(crate) fn substituted(&self, input_names: &[Option<String>], inner: &Self) -> Result<Self> {
        let source = self.graph();
        let mut graph = inner.graph().clone();
        let first_output = |program: &Self| program.graph().outputs.iter().next().map_or(0, |(_, node)| node);
        let is_live = live_nodes(source, |_| true);
        let mut moved = vec![0; source.len()];
        for node in self.nodes().filter(|node| is_live[node.index()]) {
            let index = node.index();
            graph.check_room(node.operands().len())?;
            moved[index] = match node.role() {
                Role::Input(position) => match &input_names[position] {
                    None => first_output(inner),
                    Some(name) => match inner.input_nodes().find(|input| input.name() == Some(name)) {
                        Some(input) => input.index() as u32,
                        None => {
                            let input = graph.import(source, index, |operand| operand);
                            graph.names.push(name, input);
                            input
                        }
                    },
                },
                _ => graph.import(source, index, |operand| moved[operand as usize]),
            };
        }
        graph.outputs = NameList::default();
        graph.outputs.push("value", moved[first_output(self) as usize]);
        Ok(Self::new(graph))
    }

    /// This program with a parameter for each of these scalar constants, which come in order, and with this name for its
    /// first output. Only inputs keep their names.
    pub(crate) fn with_parameters(&self, constants: &[usize], output: &str) -> Self {
        let source = self.graph();
        let mut graph = Graph::default();
        for node in self.nodes() {
            let index = node.index();
            match node.constant().filter(|_| constants.binary_search(&index).is_ok()) {
                Some(value) => {
                    let ty = graph.import_type(source, index);
                    let input = graph.push_input(ty);
                    graph.names.push(&format!("literal at node {index}"), input);
                    let parameter = Parameter::new(value.word());
                    graph.parameters.push(Declared { node: input, parameter, value: value.clone() });
                }
                None => {
                    let copy = graph.import(source, index, |operand| operand);
                    node.name().filter(|_| node.is_input()).inspect(|name| graph.names.push(name, copy));
                }
            }
        }
        source.outputs.iter().take(1).for_each(|(_, node)| graph.outputs.push(output, node));
        Self::new(graph)
    }
}
