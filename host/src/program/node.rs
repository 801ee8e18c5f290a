//! Views of a program's nodes.

use std::fmt;

use super::graph::{Code, Graph};
use super::loops::Loop;
use super::parameters::Declared;
use crate::catalog::{Argument, Callee, Prefix};
use crate::{Kind, Operation, Type, Value};

/// A node of the builder that made it, and of the program that the builder makes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct NodeId {
    pub(super) index: u32,
    pub(super) graph: u32,
}

impl NodeId {
    /// The node's position in [`Program::nodes`](crate::Program::nodes).
    pub fn index(self) -> usize {
        self.index as usize
    }
}

/// An input, a constant, an operation on earlier nodes, a loop, or one result of a loop. It borrows its program.
#[derive(Clone, Copy)]
pub struct Node<'a> {
    graph: &'a Graph,
    index: usize,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Role<'a> {
    /// The input with this position among the inputs.
    Input(usize),
    Constant(&'a Value),
    Apply(Callee<'a>),
    Loop(&'a Loop),
    /// The result with this position, of the loop that is its operand.
    LoopResult(usize),
}

impl Graph {
    #[inline]
    pub fn node(&self, index: usize) -> Node<'_> {
        Node { graph: self, index }
    }

    #[inline]
    pub fn id(&self, index: u32) -> NodeId {
        NodeId { index, graph: self.identity }
    }
}

impl<'a> Node<'a> {
    /// Its position in [`Program::nodes`](crate::Program::nodes).
    pub fn index(self) -> usize {
        self.index
    }

    pub(crate) fn id(self) -> NodeId {
        self.graph.id(self.index as u32)
    }

    pub(super) fn graph(self) -> &'a Graph {
        self.graph
    }

    pub(super) fn declared(self) -> Option<&'a Declared> {
        let all = &self.graph.parameters;
        Some(&all[all.binary_search_by_key(&self.index, |declared| declared.node as usize).ok()?])
    }

    /// The name of an input, or of any node that was given one.
    pub fn name(self) -> Option<&'a str> {
        self.graph.names.find_sorted(self.index as u32)
    }

    /// The type of its value.
    #[inline]
    pub fn ty(self) -> Type {
        self.graph.ty(self.index)
    }

    #[inline]
    pub(crate) fn kind(self) -> Kind {
        self.graph.kind(self.index)
    }

    /// The line of its operation, from 1, if it was read from text. Fingerprints and JSON leave it out.
    pub fn line(self) -> Option<usize> {
        self.graph.lines.of(self.index as u32).map(|origin| origin.line.get() as usize)
    }

    /// If that line is in a function, the line of the call that led there from outside any function.
    pub fn call_line(self) -> Option<usize> {
        Some(self.graph.lines.of(self.index as u32)?.call?.get() as usize)
    }

    /// Whether it is an input, as a parameter is too.
    pub fn is_input(self) -> bool {
        matches!(self.graph.code(self.index), Code::Input(_))
    }

    /// Its value, if it is a constant.
    #[inline]
    pub fn constant(self) -> Option<&'a Value> {
        self.graph.constant(self.index)
    }

    /// The identifier of its operation, built in or the user's own.
    pub fn operation_id(self) -> Option<&'a str> {
        self.callee().map(Callee::id)
    }

    /// Its operation, if it has a built-in one without a prefix such as `each-row:`.
    #[inline]
    pub fn operation(self) -> Option<Operation> {
        let Callee::BuiltIn { prefix: Prefix::NONE, operation } = self.callee()? else { return None };
        Some(operation)
    }

    /// Its operands, in order.
    #[inline]
    pub fn operands(self) -> impl ExactSizeIterator<Item = NodeId> + Clone + 'a {
        self.graph.operands(self.index).iter().map(move |&operand| self.graph.id(operand))
    }

    #[inline]
    pub(crate) fn role(self) -> Role<'a> {
        match (self.graph.code(self.index), self.constant()) {
            (Code::Input(position), _) => Role::Input(position as usize),
            (Code::Loop(position), _) => Role::Loop(self.graph.loop_at(position)),
            (Code::LoopResult(result), _) => Role::LoopResult(result as usize),
            (_, Some(value)) => Role::Constant(value),
            _ => Role::Apply(self.callee().expect("every other node calls something")),
        }
    }

    #[inline]
    pub(crate) fn callee(self) -> Option<Callee<'a>> {
        self.graph.callee(self.index)
    }

    pub(crate) fn operand(self, position: usize) -> Self {
        self.graph.node(self.graph.operands(self.index)[position] as usize)
    }

    pub(crate) fn operand_kinds(self) -> impl Iterator<Item = Kind> + 'a {
        self.operands().map(move |operand| self.graph.kind(operand.index()))
    }

    /// What a type rule may know about it.
    #[inline]
    pub(crate) fn as_argument(self) -> Argument {
        Argument { ty: self.ty(), constant: self.constant().and_then(Value::as_scalar) }
    }
}

impl fmt::Debug for Node<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Node")
            .field("name", &self.name())
            .field("ty", &self.ty())
            .field("role", &self.role())
            .field("operands", &self.graph.operands(self.index))
            .finish()
    }
}

/// How messages refer to a node.
pub(super) fn describe(index: usize, name: Option<&str>, operation: Option<&str>) -> String {
    let node = name.map_or_else(|| format!("node {index}"), |name| format!("node `{name}`"));
    operation.map_or_else(|| node.clone(), |id| format!("{node} ({id})"))
}
