//! Programs: typed graphs of operations, checked when they are built.
//!
//! Text, handles and JSON all go through one [`ProgramBuilder`], which fills one flat [`Graph`].
//! [`Node`] is a view into it, and [`passes`] analyse and rewrite it.

mod builder;
pub(crate) mod diagnosis;
mod draws;
mod fingerprint;
mod gates;
mod graph;
mod json;
mod limits;
pub(crate) mod loops;
mod named;
mod node;
mod outputs;
mod parameters;
mod passes;
mod source;

use std::any::Any;
use std::fmt;
use std::sync::{Arc, OnceLock};

pub use builder::ProgramBuilder;
pub(crate) use draws::is_draw;
pub(crate) use graph::MAX_NODES;
pub use limits::Limits;
pub use named::NamedBuilder;
pub(crate) use node::Role;
pub use node::{Node, NodeId};
pub use outputs::Outputs;
pub use parameters::Parameter;
pub(crate) use passes::Sharing;
pub(crate) use source::Origin;

use crate::{Digest, Error, ErrorKind, Kind, Result, Type, Value};
use graph::Graph;

/// An immutable, well-typed program. A clone shares it.
#[derive(Clone)]
pub struct Program(Arc<Shared>);

struct Shared {
    graph: Graph,
    fingerprint: OnceLock<Digest>,
    /// The planner's result. Plans are made from programs, so its type is not known here.
    plan: OnceLock<Box<dyn Any + Send + Sync>>,
}

impl Program {
    /// A builder that takes each node after its operands.
    pub fn builder() -> ProgramBuilder {
        ProgramBuilder::new()
    }

    fn new(graph: Graph) -> Self {
        Self(Arc::new(Shared { graph, fingerprint: OnceLock::new(), plan: OnceLock::new() }))
    }

    fn graph(&self) -> &Graph {
        &self.0.graph
    }

    /// All nodes, each after its operands.
    pub fn nodes(&self) -> impl ExactSizeIterator<Item = Node<'_>> + DoubleEndedIterator + Clone {
        (0..self.graph().len()).map(|index| self.graph().node(index))
    }

    /// The node at this position in [`nodes`](Self::nodes).
    ///
    /// # Panics
    /// If there is none.
    #[inline]
    pub fn node(&self, index: usize) -> Node<'_> {
        assert!(index < self.graph().len(), "the program has no node {index}");
        self.graph().node(index)
    }

    /// The names and types of the inputs, with the [parameters](Self::parameters).
    pub fn inputs(&self) -> impl ExactSizeIterator<Item = (&str, Type)> {
        self.input_nodes().map(|node| (node.name().unwrap_or_default(), node.ty()))
    }

    pub(crate) fn input_nodes(&self) -> impl ExactSizeIterator<Item = Node<'_>> {
        self.graph().inputs().iter().map(|&node| self.graph().node(node as usize))
    }

    /// The names and nodes of the outputs.
    pub fn outputs(&self) -> impl ExactSizeIterator<Item = (&str, NodeId)> {
        self.graph().outputs.iter().map(|(name, node)| (name, self.graph().id(node)))
    }

    /// A hash of the inputs' names and types, the parameters' defaults and bounds, and of each output's name and the operations, operand
    /// order and constants behind it. The order and names of other nodes have no part in it, nor do
    /// nodes that no output needs.
    pub fn fingerprint(&self) -> Digest {
        *self.0.fingerprint.get_or_init(|| fingerprint::fingerprint(self))
    }

    /// The result of `make` from the first call. A program keeps one plan, so every call must ask for one type.
    pub(crate) fn cached_plan<T: Any + Send + Sync>(&self, make: impl FnOnce() -> T) -> &T {
        self.0.plan.get_or_init(|| Box::new(make())).downcast_ref().expect("all plans have one type")
    }

    /// Whether it treats series as ending together.
    #[cfg(feature = "table")]
    pub(crate) fn is_aligned(&self) -> bool {
        use crate::catalog::Callee;

        let aligns = |callee| matches!(callee, Callee::BuiltIn { operation, .. } if operation.aligns());
        self.graph().is_aligned || self.nodes().filter_map(Node::callee).any(aligns)
    }

    /// The y and the x of each `derivative(y, x)` that it was written with.
    pub(crate) fn derivatives(&self) -> impl Iterator<Item = (Node<'_>, Node<'_>)> {
        self.graph().derivatives.iter().map(|&[y, x]| (self.node(y as usize), self.node(x as usize)))
    }

    /// How messages refer to a node.
    pub(crate) fn describe(&self, index: usize) -> String {
        let node = self.node(index);
        if let Role::Loop(definition) = node.role() {
            let line = node.line().map(|line| format!(" on line {line}")).unwrap_or_default();
            return format!("the loop over `{}`{line}", definition.result_name(0));
        }
        node::describe(index, node.name(), node.operation_id())
    }

    #[inline]
    pub(crate) fn kind(&self, node: usize) -> Kind {
        self.graph().kind(node)
    }

    /// The value of an input or a constant.
    pub(crate) fn given<'a>(&'a self, node: usize, inputs: &'a [Value]) -> Option<&'a Value> {
        match self.node(node).role() {
            Role::Input(position) => Some(&inputs[position]),
            Role::Constant(value) => Some(value),
            Role::Apply(_) | Role::Loop(_) | Role::LoopResult(_) => None,
        }
    }

    /// Gives the values of the outputs their declared kinds. An input that is a series may have been given as a vector.
    pub(crate) fn declare_outputs(&self, values: &mut [Value]) {
        for ((_, node), value) in self.graph().outputs.iter().zip(values) {
            let kind = self.kind(node as usize);
            if value.kind() != kind {
                *value = value.as_kind(kind);
            }
        }
    }

    /// The position of an output among the outputs, and its node.
    pub(crate) fn find_output(&self, name: &str) -> Result<(usize, NodeId)> {
        let found = self.outputs().enumerate().find(|(_, (output, _))| *output == name);
        let missing = || Error::from(ErrorKind::MissingName(name.into())).at("the program's outputs");
        found.map(|(position, (_, node))| (position, node)).ok_or_else(missing)
    }

    /// Puts what was given by name in the order of the inputs.
    pub(crate) fn match_inputs<'a, T>(&self, given: &'a [(&str, T)]) -> Result<Vec<Option<&'a T>>> {
        let mut matched = vec![None; self.inputs().len()];
        let name_at = |k: usize| self.graph().names.find_sorted(*self.graph().inputs().get(k)?);
        for (hint, (name, item)) in given.iter().enumerate() {
            let position = std::iter::once(hint).chain(0..matched.len()).find(|&k| name_at(k) == Some(name));
            let unknown = || Error::from(ErrorKind::MissingName((*name).into())).at("the program's inputs");
            if matched[position.ok_or_else(unknown)?].replace(item).is_some() {
                return Err(ErrorKind::DuplicateName((*name).into()).into());
            }
        }
        Ok(matched)
    }

    /// A fit value for each input, in order: the one given, or else the one in `current`, or else its default.
    pub(crate) fn bind<'a>(
        &'a self,
        given: &'a [(&str, Value)],
        current: &'a [Value],
    ) -> Result<Vec<&'a Value>> {
        let mut matched = self.match_inputs(given)?;
        for (k, (node, value)) in self.input_nodes().zip(&mut matched).enumerate() {
            let missing = || ErrorKind::MissingInput(node.name().unwrap_or_default().into());
            let found = value.or(current.get(k)).or_else(|| node.default_value()).ok_or_else(missing)?;
            node.check_input(found)?;
            *value = Some(found);
        }
        Ok(matched.into_iter().map(|value| value.expect("set above")).collect())
    }

    /// As [`bind`](Self::bind), for a caller that keeps the values.
    pub(crate) fn bind_owned(&self, given: &[(&str, Value)], current: &[Value]) -> Result<Vec<Value>> {
        Ok(self.bind(given, current)?.into_iter().cloned().collect())
    }
}

impl fmt::Debug for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let outputs = self.outputs().map(|(name, id)| (name, id.index()));
        f.debug_struct("Program")
            .field("nodes", &Vec::from_iter(self.nodes()))
            .field("outputs", &Vec::from_iter(outputs))
            .finish()
    }
}
