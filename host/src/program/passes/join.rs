//! Joining the formulas of a population into one program.

use foldhash::HashMap;

use super::share::ConstantKey;
use crate::Result;
use crate::program::graph::Graph;
use crate::program::parameters::Declared;
use crate::program::{Program, Role};

impl Program {
    /// The nodes and the outputs of all programs without loops or gates, in order. Inputs of one name and type become one node,
    /// and so do equal constants. Each parameter stays a node of its own. Only inputs keep their names.
    pub(crate) fn joined(programs: &[Self]) -> Result<Self> {
        let mut graph = Graph::default();
        graph.reserve(programs.iter().map(|program| program.nodes().len()).sum());
        let mut inputs = HashMap::default();
        let mut constants = HashMap::default();
        // Where each node of the current program has gone.
        let mut moved: Vec<u32> = Vec::new();
        for program in programs.iter().filter(|program| !program.runs_in_stages()) {
            let source = program.graph();
            moved.clear();
            for node in program.nodes() {
                let index = node.index();
                graph.check_room(node.operands().len())?;
                let place = match node.role() {
                    Role::Input(_) if let Some(declared) = node.declared() => {
                        let input = graph.import(source, index, |operand| operand);
                        graph.names.push(node.name().unwrap_or_default(), input);
                        graph.parameters.push(Declared { node: input, ..declared.clone() });
                        input
                    }
                    Role::Input(_) => {
                        let name = node.name().unwrap_or_default();
                        let ty = graph.import_type(source, index);
                        *inputs.entry((name, ty)).or_insert_with(|| {
                            let input = graph.push_input(ty);
                            graph.names.push(name, input);
                            input
                        })
                    }
                    Role::Constant(value) => *constants
                        .entry(ConstantKey(value))
                        .or_insert_with(|| graph.import(source, index, |operand| operand)),
                    Role::Apply(_) | Role::Loop(_) | Role::LoopResult(_) => {
                        graph.import(source, index, |operand| moved[operand as usize])
                    }
                };
                moved.push(place);
            }
            for (_, node) in source.outputs.iter() {
                graph.outputs.push("", moved[node as usize]);
            }
        }
        graph.shrink_to_fit();
        Ok(Self::new(graph))
    }
}
