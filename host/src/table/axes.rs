//! Which axes of its inputs a program combines by position, and which outputs run along one of them.
//!
//! An operation's signature says it: operands that share a size letter meet, and the result's sizes
//! name the letters that it runs along. Axes that meet form a class, whose labels must agree.

use crate::catalog::{Callee, Each, Prefix};
use crate::program::Role;
use crate::{Node, Operation, Program};

/// Results as long as an operand, whose elements belong to none of its rows.
const UNRELATED: [&str; 9] = [
    "vector.sort",
    "vector.unique",
    "boolean-vector.true-indices",
    "matrix.symmetric-eigenvalues",
    "capacity.mobius-transform",
    "transform.discrete-fourier",
    "transform.inverse-discrete-fourier",
    "transform.haar",
    "transform.walsh-hadamard",
];

/// How a value's elements stand to those of an input.
#[derive(Clone, Copy, PartialEq, PartialOrd, Eq, Ord)]
enum Extent {
    /// One for each.
    Whole,
    /// The last belong to the last, as after a rolling window.
    Newest,
    /// They come from them, in other places.
    Moved,
    /// They belong to none, and meet no other axis.
    Unrelated,
}

/// What an axis of an output runs along.
#[derive(Clone, Copy)]
pub enum Course {
    /// The newest elements of this axis of an input.
    Along(usize),
    /// Its elements are sorted or moved.
    Elsewhere,
    Unknown,
}

#[derive(Clone, Copy)]
struct Axis {
    class: usize,
    extent: Extent,
}

/// Classes of axes, as a union-find forest. Axis `a` of input `k` is number `2 k + a`.
pub struct Classes {
    parents: Vec<usize>,
    /// For a root, whether the program cuts or shortens series of its class before they meet.
    is_cut: Vec<bool>,
}

impl Classes {
    pub fn new(inputs: usize, is_cut: bool) -> Self {
        Self { parents: (0..2 * inputs).collect(), is_cut: vec![is_cut; 2 * inputs] }
    }

    pub fn root(&mut self, mut axis: usize) -> usize {
        while self.parents[axis] != axis {
            self.parents[axis] = self.parents[self.parents[axis]];
            axis = self.parents[axis];
        }
        axis
    }

    pub fn join(&mut self, one: usize, other: usize) {
        let one = self.root(one);
        let other = self.root(other);
        self.parents[other] = one;
        self.is_cut[one] |= self.is_cut[other];
    }

    pub fn is_cut(&mut self, axis: usize) -> bool {
        let root = self.root(axis);
        self.is_cut[root]
    }

    fn meet(&mut self, one: Option<Axis>, other: Option<Axis>) -> Option<Axis> {
        let (Some(one), Some(other)) = (one, other) else { return one.or(other) };
        let extent = one.extent.max(other.extent);
        if extent == Extent::Unrelated {
            return Some(if one.extent == extent { other } else { one });
        }
        let root = self.root(one.class);
        self.is_cut[root] |= extent != Extent::Whole && root != self.root(other.class);
        self.join(one.class, other.class);
        Some(Axis { class: root, extent })
    }

    /// The axes of an operation's result, from those of its operands.
    fn apply(&mut self, operation: Operation, operands: &[[Option<Axis>; 2]]) -> [Option<Axis>; 2] {
        let declaration = operation.0;
        let name = operation.name();
        let mut letters: Vec<(&str, Option<Axis>)> = Vec::new();
        for (parameter, axes) in declaration.operands.iter().zip(operands) {
            for (&letter, &axis) in parameter.sizes.iter().zip(axes) {
                match letters.iter_mut().find(|(known, _)| *known == letter) {
                    Some((_, known)) => *known = self.meet(*known, axis),
                    None => letters.push((letter, axis)),
                }
            }
        }
        let with = |axis: Option<Axis>, extent: Extent| {
            axis.map(|axis| Axis { extent: axis.extent.max(extent), ..axis })
        };
        let along = |size: &&str| {
            let words = || size.split(|c: char| !c.is_alphanumeric());
            let axis =
                letters.iter().find(|(letter, _)| words().find(|word| !word.is_empty()) == Some(letter))?.1;
            match name {
                _ if UNRELATED.contains(&name) => with(axis, Extent::Unrelated),
                "vector.reverse" | "vector.compress" | "vector.append" => with(axis, Extent::Moved),
                "vector.prepend" => with(axis, Extent::Newest),
                _ if words().count() == 1 => axis,
                _ if name.starts_with("sequence.") && size.starts_with("n - ") => with(axis, Extent::Newest),
                _ => None,
            }
        };
        let mut result = [0, 1].map(|k| declaration.result.sizes.get(k).and_then(along));
        if matches!(name, "sequence.align" | "matrix.align") {
            result[0] = self.meet(with(operands[0][0], Extent::Newest), with(operands[1][0], Extent::Newest));
        }
        result
    }

    fn of_node(&mut self, node: Node, known: &[[Option<Axis>; 2]]) -> [Option<Axis>; 2] {
        let mut operands: Vec<_> = node.operands().map(|operand| known[operand.index()]).collect();
        match node.role() {
            Role::Input(input) => [0, 1].map(|k| {
                (k < node.ty().kind().rank()).then_some(Axis { class: 2 * input + k, extent: Extent::Whole })
            }),
            Role::Apply(Callee::BuiltIn { prefix: Prefix::NONE, operation }) => {
                self.apply(operation, &operands)
            }
            Role::Apply(Callee::BuiltIn { prefix: Prefix::EACH_CELL, .. }) => {
                [0, 1].map(|k| operands.iter().fold(None, |axis, axes| self.meet(axis, axes[k])))
            }
            Role::Apply(Callee::BuiltIn { prefix, operation }) => {
                let across = prefix.each.map_or(0, Each::axis);
                let parameters = operation.0.operands;
                let mut lines = None;
                for (k, (axes, kind)) in operands.iter_mut().zip(node.operand_kinds()).enumerate() {
                    // The series of groups comes after the operation's own operands.
                    let rank = parameters.get(k).map_or(1, |parameter| parameter.kind.rank());
                    if prefix.each.is_some() && kind.rank() > rank {
                        lines = self.meet(lines, axes[if rank == 0 { 0 } else { across }]);
                        *axes = [axes[1 - across].filter(|_| rank > 0), None];
                    }
                }
                let [mut along, _] = self.apply(operation, &operands);
                if let Some(groups) = operands.get(parameters.len()) {
                    let cells = self.meet(operands[0][0], groups[0]);
                    along = along.or(cells);
                }
                match node.ty().kind().rank() {
                    0 => [None; 2],
                    _ if prefix.each.is_none() => [along, None],
                    1 => [lines, None],
                    _ if across == 0 => [lines, along],
                    _ => [along, lines],
                }
            }
            _ => [None; 2],
        }
    }

    /// The classes of a program's inputs, and what the rows and the columns of each output run along.
    pub fn of(program: &Program) -> (Self, Vec<[Course; 2]>) {
        let mut classes = Self::new(program.inputs().len(), false);
        let mut known = Vec::with_capacity(program.nodes().len());
        for node in program.nodes() {
            known.push(classes.of_node(node, &known));
        }
        let course = |axis: Option<Axis>| match axis {
            Some(Axis { class, extent: Extent::Whole | Extent::Newest }) => Course::Along(class),
            Some(_) => Course::Elsewhere,
            None => Course::Unknown,
        };
        let outputs = program.outputs().map(|(_, node)| known[node.index()].map(course)).collect();
        (classes, outputs)
    }
}
