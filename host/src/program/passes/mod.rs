//! Passes over the graph. Each either says something about every node, or copies the nodes into a new graph.
//!
//! A node comes after its operands, so every pass is a loop, and no graph is too deep for the stack.

mod hoist;
mod join;
mod share;
mod slice;
mod substitute;

pub use share::Sharing;

use super::Program;
use super::graph::Graph;
use super::source::NameList;

/// Whether an output or a gate needs each node. It needs the operands of only those nodes that are `followed`.
fn live_nodes(graph: &Graph, followed: impl Fn(usize) -> bool) -> Vec<bool> {
    let mut is_live = vec![false; graph.len()];
    for (_, node) in graph.outputs.iter().chain(graph.gates.iter()) {
        is_live[node as usize] = true;
    }
    for node in (0..graph.len()).rev() {
        if is_live[node] && followed(node) {
            for &operand in graph.operands(node) {
                is_live[operand as usize] = true;
            }
        }
    }
    is_live
}

impl Program {
    /// This program with these nodes as its outputs, which have no names, and without gates. Nodes keep their positions.
    pub(crate) fn with_outputs(&self, nodes: &[usize]) -> Self {
        let mut graph = self.graph().clone();
        graph.outputs = NameList::default();
        graph.gates = NameList::default();
        for &node in nodes {
            graph.outputs.push("", node as u32);
        }
        Self::new(graph)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Outputs, ProgramBuilder, Type, Value};

    /// `x + addend`, computed twice and multiplied, after a node that nothing needs.
    fn squared_sum(x: Type, addend: f64) -> Program {
        let mut builder = ProgramBuilder::new();
        let x = builder.input("x", x).unwrap();
        builder.apply("vector.sum@1", &[x]).unwrap();
        let sums = [(); 2].map(|()| {
            let addend = builder.constant(Value::scalar(addend).unwrap()).unwrap();
            builder.apply("vector.add-scalar@1", &[x, addend]).unwrap()
        });
        let product = builder.apply("vector.multiply@1", &sums).unwrap();
        builder.output("y", product).unwrap().build().unwrap()
    }

    fn kept(program: &Program) -> Vec<usize> {
        let sharing = Sharing::of(program);
        (0..program.nodes().len()).filter(|&node| sharing.is_kept(node)).collect()
    }

    #[test]
    fn dead_and_repeated_nodes_are_not_kept() {
        let program = squared_sum(Type::vector(), 1.0);
        assert_eq!(kept(&program), [0, 2, 3, 6]);
        assert_eq!([4, 5].map(|node| Sharing::of(&program).representative(node)), [2, 3]);
        assert_eq!(kept(&program.with_outputs(&[1, 5])), [0, 1, 4, 5]);
    }

    #[test]
    fn joining_shares_only_equal_inputs_and_equal_bits() {
        let three = Type::vector().with_sizes(&[Some(3)]).unwrap();
        let formulas = [(Type::vector(), 0.0), (three, 0.0), (Type::vector(), -0.0), (Type::vector(), 0.0)];
        let joined = Program::joined(&formulas.map(|(x, addend)| squared_sum(x, addend))).unwrap();
        assert_eq!(Vec::from_iter(joined.inputs()), [("x", Type::vector()), ("x", three)]);
        assert_eq!(joined.nodes().filter_map(|node| node.constant()).count(), 2);
        let sharing = Sharing::of(&joined);
        let outputs = Vec::from_iter(joined.outputs().map(|(_, id)| sharing.representative(id.index())));
        assert!(outputs[0] == outputs[3] && outputs[0] < outputs[1] && outputs[1] < outputs[2]);
        assert_eq!(joined.node(outputs[1]).ty(), three);
    }

    #[test]
    fn hoisting_replaces_the_last_nodes_that_do_not_vary() {
        let mut builder = ProgramBuilder::new();
        let [fixed, varying] = ["a", "x"].map(|name| builder.input(name, Type::scalar()).unwrap());
        let inner = builder.apply("scalar.negate@1", &[fixed]).unwrap();
        let outer = builder.named_apply(Some("outer"), "scalar.square@1", &[inner]).unwrap();
        let sum = builder.apply("scalar.add@1", &[outer, varying]).unwrap();
        let program = builder.output("y", sum).unwrap().build().unwrap();

        let varies = program.dependents(|input| input == 1);
        assert_eq!(varies, [false, true, false, false, true]);
        let nine = Value::scalar(9.0).unwrap();
        let evaluate = |invariant: &Program| {
            assert_eq!(Vec::from_iter(invariant.outputs().map(|(_, id)| id)), [outer]);
            Ok(Outputs::new(invariant, vec![nine.clone()]))
        };
        let hoisted = program.hoisted(&varies, evaluate).unwrap();
        let node = hoisted.node(outer.index());
        assert_eq!((node.name(), node.constant(), node.operands().len()), (Some("outer"), Some(&nine), 0));
        assert_eq!(kept(&hoisted), [1, 3, 4]);
    }
}
