//! Programs: typed graphs of operations, checked when they are built.

mod builder;
mod derived;
mod draws;
mod json;
mod named;
mod outputs;

use std::num::NonZeroU32;
use std::sync::{Arc, OnceLock};

pub use builder::ProgramBuilder;
pub(crate) use draws::is_draw;
pub use named::NamedBuilder;
pub use outputs::Outputs;

use crate::plan::{Chains, Schedule, Work};
use crate::value::digest::Hasher;
use crate::{Digest, Error, ErrorKind, Operation, Result, Type, Value};

/// A node of the builder that made it, and of the program that the builder makes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct NodeId {
    index: u32,
    builder: u32,
}

impl NodeId {
    /// The node's position in [`Program::nodes`].
    pub fn index(self) -> usize {
        self.index as usize
    }
}

/// An input, a constant, or an operation on earlier nodes.
#[derive(Clone, Debug)]
pub struct Node {
    name: Option<Box<str>>,
    ty: Type,
    line: Option<NonZeroU32>,
    pub(crate) role: Role,
}

#[derive(Clone, Debug)]
pub(crate) enum Role {
    /// The input with this position among the inputs.
    Input(usize),
    Constant(Box<Value>),
    Apply(Work, Box<[NodeId]>),
}

impl Node {
    /// The name of an input, or of any node that was given one.
    pub fn name(&self) -> Option<&str> {
        self.name.as_deref()
    }

    /// The type of its value.
    pub fn ty(&self) -> Type {
        self.ty
    }

    /// The line of its operation, from 1, if it was read from text. Fingerprints and JSON leave it out.
    pub fn line(&self) -> Option<usize> {
        self.line.map(|line| line.get() as usize)
    }

    /// Whether it is an input.
    pub fn is_input(&self) -> bool {
        matches!(self.role, Role::Input(_))
    }

    /// Its value, if it is a constant.
    pub fn constant(&self) -> Option<&Value> {
        if let Role::Constant(value) = &self.role { Some(value) } else { None }
    }

    /// The identifier of its operation, built in or the user's own.
    pub fn operation_id(&self) -> Option<&str> {
        if let Role::Apply(work, _) = &self.role { Some(work.id()) } else { None }
    }

    /// Its operation, if it has a built-in one.
    pub fn operation(&self) -> Option<Operation> {
        if let Role::Apply(Work::Operation(operation), _) = self.role { Some(operation) } else { None }
    }

    /// Its operands, in order.
    pub fn operands(&self) -> &[NodeId] {
        if let Role::Apply(_, operands) = &self.role { operands } else { &[] }
    }
}

/// How messages refer to a node.
fn describe(index: usize, name: Option<&str>, operation: Option<&str>) -> String {
    let node = name.map_or_else(|| format!("node {index}"), |name| format!("node `{name}`"));
    operation.map_or_else(|| node.clone(), |id| format!("{node} ({id})"))
}

/// An immutable, well-typed program. A clone shares it.
#[derive(Clone, Debug)]
pub struct Program(Arc<Graph>);

#[derive(Debug, Default)]
struct Graph {
    nodes: Vec<Node>,
    inputs: Vec<NodeId>,
    outputs: Vec<(Box<str>, NodeId)>,
    /// It was written under `align`, which leaves no node where nothing needs cutting.
    is_aligned: bool,
    fingerprint: OnceLock<Digest>,
    schedule: OnceLock<Schedule>,
}

impl Program {
    /// A builder that takes each node after its operands.
    pub fn builder() -> ProgramBuilder {
        ProgramBuilder::new()
    }

    /// All nodes, each after its operands.
    pub fn nodes(&self) -> &[Node] {
        &self.0.nodes
    }

    /// The names and types of the inputs.
    pub fn inputs(&self) -> impl ExactSizeIterator<Item = (&str, Type)> {
        self.0
            .inputs
            .iter()
            .map(|id| &self.0.nodes[id.index()])
            .map(|node| (node.name().unwrap_or_default(), node.ty))
    }

    /// The names and nodes of the outputs.
    pub fn outputs(&self) -> impl ExactSizeIterator<Item = (&str, NodeId)> {
        self.0.outputs.iter().map(|(name, id)| (&**name, *id))
    }

    /// A hash of the inputs' names and types, and of each output's name and the operations, operand
    /// order and constants behind it. The order and names of other nodes have no part in it, nor do
    /// nodes that no output needs.
    pub fn fingerprint(&self) -> Digest {
        *self.0.fingerprint.get_or_init(|| {
            let mut digests: Vec<Digest> = Vec::with_capacity(self.nodes().len());
            let fresh = Hasher::new("mathblocks node 1");
            for node in self.nodes() {
                let mut hasher = fresh.clone();
                match &node.role {
                    Role::Input(_) => hasher.number(0).bytes(node.name().unwrap_or_default()),
                    Role::Constant(value) => hasher.number(1).value(value),
                    Role::Apply(operation, _) => hasher.number(2).bytes(operation.id()),
                };
                for operand in node.operands() {
                    hasher.bytes(digests[operand.index()].as_bytes());
                }
                digests.push(hasher.ty(&node.ty).finish());
            }
            let inputs = self.inputs().zip(&self.0.inputs).map(|((name, _), &id)| (0, name, id));
            let mut ends: Vec<_> = inputs.chain(self.outputs().map(|(name, id)| (1, name, id))).collect();
            ends.sort_unstable_by_key(|&(side, name, _)| (side, name));
            let mut hasher = Hasher::new("mathblocks program 1");
            for (side, name, id) in ends {
                hasher.number(side).bytes(name).bytes(digests[id.index()].as_bytes());
            }
            hasher.finish()
        })
    }

    pub(crate) fn schedule(&self) -> &Schedule {
        self.0.schedule.get_or_init(|| Schedule::new(self, Chains::Compiled))
    }

    /// Whether it treats series as ending together.
    #[cfg(feature = "table")]
    pub(crate) fn is_aligned(&self) -> bool {
        let cuts = |id: &str| id.contains("sequence.align@") || id.contains("matrix.align@");
        self.0.is_aligned || self.nodes().iter().filter_map(Node::operation_id).any(cuts)
    }

    pub(crate) fn describe(&self, index: usize) -> String {
        let node = &self.nodes()[index];
        describe(index, node.name(), node.operation_id())
    }

    /// The position of an output among the outputs, and its node.
    pub(crate) fn find_output(&self, name: &str) -> Result<(usize, NodeId)> {
        let found = self.outputs().enumerate().find(|(_, (output, _))| *output == name);
        let missing = || Error::from(ErrorKind::MissingName(name.into())).at("the program's outputs");
        found.map(|(position, (_, node))| (position, node)).ok_or_else(missing)
    }

    /// Puts what was given by name in the order of the inputs.
    pub(crate) fn match_inputs<'a, T>(&self, given: &'a [(&str, T)]) -> Result<Vec<Option<&'a T>>> {
        let mut matched = vec![None; self.0.inputs.len()];
        let name_at = |k: usize| self.0.inputs.get(k).and_then(|id| self.nodes()[id.index()].name());
        for (hint, (name, item)) in given.iter().enumerate() {
            let position = std::iter::once(hint).chain(0..matched.len()).find(|&k| name_at(k) == Some(name));
            let unknown = || Error::from(ErrorKind::MissingName((*name).into())).at("the program's inputs");
            if matched[position.ok_or_else(unknown)?].replace(item).is_some() {
                return Err(ErrorKind::DuplicateName((*name).into()).into());
            }
        }
        Ok(matched)
    }

    /// A fit value for each input, in order: the one given, or else the one in `current`.
    pub(crate) fn bind<'a>(
        &self,
        given: &'a [(&str, Value)],
        current: &'a [Value],
    ) -> Result<Vec<&'a Value>> {
        let mut matched = self.match_inputs(given)?;
        for (k, ((name, ty), value)) in self.inputs().zip(&mut matched).enumerate() {
            let found = value.or(current.get(k)).ok_or_else(|| ErrorKind::MissingInput(name.into()))?;
            if !ty.admits(&found.ty()) {
                return Err(Error::unfit(format_args!("input `{name}`"), ty, found.ty()));
            }
            *value = Some(found);
        }
        Ok(matched.into_iter().map(|value| value.expect("set above")).collect())
    }

    /// As [`bind`](Self::bind), for a caller that keeps the values.
    pub(crate) fn bind_owned(&self, given: &[(&str, Value)], current: &[Value]) -> Result<Vec<Value>> {
        Ok(self.bind(given, current)?.into_iter().cloned().collect())
    }
}
