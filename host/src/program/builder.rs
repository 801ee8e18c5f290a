//! Building a program from its inputs onwards.

use std::collections::HashSet;
use std::num::NonZeroU32;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use super::{Graph, Node, NodeId, Program, Role, describe};
use crate::{Catalog, Error, ErrorKind, Result, Type, Value};

const MAX_NODES: usize = 1 << 26;

/// Takes each node after its operands, and checks it at once. A refused node leaves it as it was.
#[derive(Debug)]
pub struct ProgramBuilder {
    graph: Graph,
    catalog: Catalog,
    /// Tells this builder's nodes from those of others.
    identity: u32,
    node_names: HashSet<Box<str>>,
    output_names: HashSet<Box<str>>,
    /// The line of text that the next nodes come from.
    pub(crate) line: Option<NonZeroU32>,
}

fn claim(names: &mut HashSet<Box<str>>, name: &str) -> Result<Box<str>> {
    if name.is_empty() {
        return Err(Error::malformed("a name cannot be empty"));
    }
    if names.insert(name.into()) {
        Ok(name.into())
    } else {
        Err(ErrorKind::DuplicateName(name.into()).into())
    }
}

impl ProgramBuilder {
    /// An empty builder.
    pub fn new() -> Self {
        Self::with_catalog(&Catalog::new())
    }

    /// An empty builder that also knows the user's own operations.
    pub fn with_catalog(catalog: &Catalog) -> Self {
        static BUILDERS: AtomicU32 = AtomicU32::new(0);
        let identity = BUILDERS.fetch_add(1, Ordering::Relaxed);
        Self {
            graph: Graph::default(),
            catalog: catalog.clone(),
            identity,
            node_names: HashSet::new(),
            output_names: HashSet::new(),
            line: None,
        }
    }

    /// Adds an input.
    ///
    /// # Errors
    /// If the name is empty or taken, or the program has 2^26 nodes already.
    pub fn input(&mut self, name: &str, ty: Type) -> Result<NodeId> {
        let id = self.push(Some(name), ty, Role::Input(self.graph.inputs.len()))?;
        self.graph.inputs.push(id);
        Ok(id)
    }

    /// Adds a constant.
    ///
    /// # Errors
    /// If the program has 2^26 nodes already.
    pub fn constant(&mut self, value: Value) -> Result<NodeId> {
        self.named_constant(None, value)
    }

    /// Adds the operation `name@version` on these operands.
    ///
    /// # Errors
    /// If there is no such operation, or the operands are unfit in number, kind, unit or shape.
    pub fn apply(&mut self, operation: &str, operands: &[NodeId]) -> Result<NodeId> {
        self.named_apply(None, operation, operands)
    }

    /// The type of a node.
    ///
    /// # Errors
    /// If another builder made the node.
    pub fn type_of(&self, node: NodeId) -> Result<Type> {
        self.node(node).map(Node::ty)
    }

    /// Makes a node an output.
    ///
    /// # Errors
    /// If the name is empty or another output has it, or another builder made the node.
    pub fn output(&mut self, name: &str, node: NodeId) -> Result<&mut Self> {
        self.node(node)?;
        self.graph.outputs.push((claim(&mut self.output_names, name)?, node));
        Ok(self)
    }

    /// Makes the program, and leaves the builder empty.
    ///
    /// # Errors
    /// If there is no output.
    pub fn build(&mut self) -> Result<Program> {
        if self.graph.outputs.is_empty() {
            return Err(Error::malformed("a program needs at least one output"));
        }
        Ok(Program(Arc::new(std::mem::replace(self, Self::with_catalog(&self.catalog)).graph)))
    }

    pub(super) fn named_constant(&mut self, name: Option<&str>, value: Value) -> Result<NodeId> {
        self.push(name, value.ty(), Role::Constant(value.into()))
    }

    pub(super) fn named_apply(
        &mut self,
        name: Option<&str>,
        id: &str,
        operands: &[NodeId],
    ) -> Result<NodeId> {
        let check = || {
            let known = |&operand| {
                self.node(operand).map(|node| (node.ty, node.constant().and_then(Value::as_scalar)))
            };
            self.catalog.resolve(id, &operands.iter().map(known).collect::<Result<Vec<_>>>()?)
        };
        let (work, ty) =
            check().map_err(|error: Error| error.at(describe(self.graph.nodes.len(), name, Some(id))))?;
        self.push(name, ty, Role::Apply(work, operands.into()))
    }

    /// Gives a node a name, unless it has one.
    pub(crate) fn label(&mut self, id: NodeId, name: &str) -> Result<()> {
        if self.node(id)?.name.is_none() {
            self.graph.nodes[id.index()].name = Some(claim(&mut self.node_names, name)?);
        }
        Ok(())
    }

    pub(crate) fn set_aligned(&mut self, is_aligned: bool) {
        self.graph.is_aligned = is_aligned;
    }

    pub(crate) fn node_count(&self) -> usize {
        self.graph.nodes.len()
    }

    pub(crate) fn input_count(&self) -> usize {
        self.graph.inputs.len()
    }

    pub(crate) fn catalog(&self) -> &Catalog {
        &self.catalog
    }

    pub(crate) fn node(&self, id: NodeId) -> Result<&Node> {
        let node = self.graph.nodes.get(id.index()).filter(|_| id.builder == self.identity);
        node.ok_or_else(|| Error::malformed(format!("node {} belongs to another builder", id.index)))
    }

    fn push(&mut self, name: Option<&str>, ty: Type, role: Role) -> Result<NodeId> {
        let index = self.graph.nodes.len();
        if index == MAX_NODES {
            return Err(ErrorKind::TooLarge(format!("a program has at most {MAX_NODES} nodes")).into());
        }
        let name = name.map(|name| claim(&mut self.node_names, name)).transpose()?;
        self.graph.nodes.push(Node { name, ty, line: self.line, role });
        Ok(NodeId { index: index as u32, builder: self.identity })
    }
}

impl Default for ProgramBuilder {
    fn default() -> Self {
        Self::new()
    }
}
