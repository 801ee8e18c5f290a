//! Building a program from its inputs onwards.

use std::sync::atomic::{AtomicU32, Ordering};

use foldhash::HashSet;
use smallvec::SmallVec;

use super::graph::{Code, Graph};
use super::loops::Loop;
use super::node::describe;
use super::source::{NameList, Origin};
use super::{Node, NodeId, Program, Role};
use crate::catalog::{Callee, Each, Holes, Prefix};
use crate::{Catalog, Error, ErrorKind, Operation, Result, Type, Value};

/// Takes each node after its operands, and checks it at once. A refused node leaves it as it was.
#[derive(Debug)]
pub struct ProgramBuilder {
    pub(super) graph: Graph,
    catalog: Catalog,
    node_names: TakenNames,
    output_names: TakenNames,
}

/// Finds repeated names in a list. A short list is searched, so that a small program needs no set.
#[derive(Debug, Default)]
struct TakenNames(HashSet<Box<str>>);

impl TakenNames {
    const MAX_SEARCHED: usize = 16;

    /// Accepts a name that is new. The caller then adds it to `list`.
    fn claim(&mut self, list: &NameList, name: &str) -> Result<()> {
        if name.is_empty() {
            return Err(Error::malformed("a name cannot be empty"));
        }
        let is_new = if list.len() <= Self::MAX_SEARCHED {
            list.iter().all(|(taken, _)| taken != name)
        } else {
            if self.0.is_empty() {
                self.0.extend(list.iter().map(|(taken, _)| taken.into()));
            }
            self.0.insert(name.into())
        };
        if is_new { Ok(()) } else { Err(ErrorKind::DuplicateName(name.into()).into()) }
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
        let mut graph = Graph::default();
        graph.identity = BUILDERS.fetch_add(1, Ordering::Relaxed);
        Self {
            graph,
            catalog: catalog.clone(),
            node_names: TakenNames::default(),
            output_names: TakenNames::default(),
        }
    }

    /// Adds an input.
    ///
    /// # Errors
    /// If the name is empty or taken, or the program has 2^26 nodes already.
    pub fn input(&mut self, name: &str, ty: Type) -> Result<NodeId> {
        self.admit(Some(name), 0)?;
        let ty = self.graph.intern_type(ty);
        let node = self.graph.push_input(ty);
        Ok(self.graph.id(node))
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
        self.value(node)?;
        self.output_names.claim(&self.graph.outputs, name)?;
        self.graph.outputs.push(name, node.index);
        Ok(self)
    }

    /// Makes the program, and leaves the builder empty.
    ///
    /// # Errors
    /// If there is no output.
    pub fn build(&mut self) -> Result<Program> {
        self.check_outputs()?;
        std::mem::replace(self, Self::with_catalog(&self.catalog)).finish()
    }

    /// As [`build`](Self::build), for a builder that is not used again.
    pub(crate) fn finish(mut self) -> Result<Program> {
        self.check_outputs()?;
        self.graph.shrink_to_fit();
        Ok(Program::new(self.graph))
    }

    fn check_outputs(&self) -> Result<()> {
        match self.graph.outputs.len() {
            0 => Err(Error::malformed("a program needs at least one output")),
            _ => Ok(()),
        }
    }

    pub(super) fn named_constant(&mut self, name: Option<&str>, value: Value) -> Result<NodeId> {
        self.admit(name, 0)?;
        let ty = self.graph.intern_type(value.ty());
        let node = self.graph.push_constant(value, ty);
        Ok(self.graph.id(node))
    }

    pub(super) fn named_apply(
        &mut self,
        name: Option<&str>,
        id: &str,
        operands: &[NodeId],
    ) -> Result<NodeId> {
        let catalog = self.catalog.clone();
        let added = catalog.find(id).and_then(|callee| self.call(name, callee, operands));
        added.map_err(|error| error.at(describe(self.graph.len(), name, Some(id))))
    }

    /// Adds an operation that has been looked up already. An error does not say where it arose.
    pub(crate) fn call(&mut self, name: Option<&str>, callee: Callee, operands: &[NodeId]) -> Result<NodeId> {
        let mut arguments = SmallVec::<[_; 4]>::new();
        for &operand in operands {
            arguments.push(self.value(operand)?.as_argument());
        }
        if let Callee::BuiltIn {
            prefix: Prefix { each: Some(each), holes: Some(Holes::EachCell) },
            operation,
        } = callee
        {
            return self.call_on_lines(name, each, operation, operands);
        }
        let ty = callee.resolve(&arguments)?;
        self.admit(name, operands.len())?;
        let ty = self.graph.intern_type(ty);
        let node = self.graph.push_call(callee, operands.iter().map(|operand| operand.index), ty);
        Ok(self.graph.id(node))
    }

    /// `each-row:each-cell:` is `each-cell:`, once each series has been repeated for every row of the frames.
    #[cold]
    fn call_on_lines(
        &mut self,
        name: Option<&str>,
        each: Each,
        operation: Operation,
        operands: &[NodeId],
    ) -> Result<NodeId> {
        let rank = |builder: &Self, operand: &NodeId| builder.graph.kind(operand.index()).rank();
        let Some(&frame) = operands.iter().find(|operand| rank(self, operand) == 2) else {
            let types = operands.iter().map(|operand| self.graph.ty(operand.index())).collect();
            return Err(Error::unfit_operands("a frame in place of a series", types));
        };
        let repeat =
            Operation::find(if each == Each::Row { "frame.repeat-row@1" } else { "frame.repeat-column@1" })?;
        let mut frames = operands.to_vec();
        for operand in &mut frames {
            if rank(self, operand) == 1 {
                *operand = self.call(None, repeat.into(), &[frame, *operand])?;
            }
        }
        self.call(name, Callee::BuiltIn { prefix: Prefix::EACH_CELL, operation }, &frames)
    }

    /// Adds a loop, whose results [`loop_result`](Self::loop_result) then picks.
    pub(crate) fn add_loop(
        &mut self,
        name: Option<&str>,
        definition: Loop,
        operands: &[NodeId],
    ) -> Result<NodeId> {
        let arguments = operands.iter().map(|&operand| Ok(self.value(operand)?.as_argument()));
        definition.check(&arguments.collect::<Result<Vec<_>>>()?)?;
        self.admit(name, operands.len())?;
        let node = self.graph.push_loop(definition.into(), operands.iter().map(|operand| operand.index));
        Ok(self.graph.id(node))
    }

    pub(crate) fn loop_result(&mut self, name: Option<&str>, of: NodeId, result: usize) -> Result<NodeId> {
        let node = self.node(of)?;
        let Role::Loop(definition) = node.role() else {
            return Err(Error::malformed("the operand of a \"result\" must be a loop"));
        };
        let ty = definition.result_type(result, node.loop_bounds())?;
        self.admit(name, 1)?;
        let ty = self.graph.intern_type(ty);
        let node = self.graph.push_loop_result(of.index, result as u32, ty);
        Ok(self.graph.id(node))
    }

    /// Copies a node of another program, with its line. `moved` gives what stands for each of its operands here.
    pub(crate) fn import(&mut self, node: Node, moved: impl Fn(usize) -> NodeId) -> Result<NodeId> {
        self.admit(None, node.operands().len())?;
        if let Some(line) = node.graph().lines.of(node.index() as u32) {
            self.set_line(line);
        }
        let copy = self.graph.import(node.graph(), node.index(), |operand| moved(operand as usize).index);
        Ok(self.graph.id(copy))
    }

    /// Records that the program holds the derivative of `y` by `x`.
    pub(crate) fn note_derivative(&mut self, y: NodeId, x: NodeId) {
        self.graph.derivatives.push([y.index, x.index]);
    }

    /// Whether this builder made the node.
    pub(crate) fn owns(&self, id: NodeId) -> bool {
        id.graph == self.graph.identity
    }

    /// A node that has a value, as all but loops do.
    #[inline]
    fn value(&self, id: NodeId) -> Result<Node<'_>> {
        let node = self.node(id)?;
        match self.graph.code(id.index()) {
            Code::Loop(_) => Err(Error::malformed("a loop has no value of its own; use one of its results")),
            _ => Ok(node),
        }
    }

    /// Checks that the next node fits, and gives it its name. Nothing may fail between this and adding it.
    #[inline]
    fn admit(&mut self, name: Option<&str>, operands: usize) -> Result<()> {
        self.graph.check_room(operands)?;
        if let Some(name) = name {
            self.node_names.claim(&self.graph.names, name)?;
            self.graph.names.push(name, self.graph.len() as u32);
        }
        Ok(())
    }

    /// Gives a node a name, unless it has one or another node has this one.
    pub(crate) fn label(&mut self, id: NodeId, name: &str) {
        let is_nameless = self.node(id).is_ok_and(|node| node.name().is_none());
        if is_nameless && self.node_names.claim(&self.graph.names, name).is_ok() {
            self.graph.names.insert_sorted(name, id.index);
        }
    }

    /// Sets the line of text that the next nodes come from.
    #[inline]
    pub(crate) fn set_line(&mut self, line: Origin) {
        self.graph.lines.start(self.graph.len() as u32, line);
    }

    pub(crate) fn set_aligned(&mut self, is_aligned: bool) {
        self.graph.is_aligned = is_aligned;
    }

    /// Makes room for about so many more nodes.
    pub(crate) fn reserve(&mut self, nodes: usize) {
        self.graph.reserve(nodes);
    }

    pub(crate) fn node_count(&self) -> usize {
        self.graph.len()
    }

    pub(crate) fn input_count(&self) -> usize {
        self.graph.inputs().len()
    }

    pub(crate) fn catalog(&self) -> &Catalog {
        &self.catalog
    }

    #[inline]
    pub(crate) fn node(&self, id: NodeId) -> Result<Node<'_>> {
        if id.graph != self.graph.identity || id.index() >= self.graph.len() {
            return Err(foreign_node(id));
        }
        Ok(self.graph.node(id.index()))
    }
}

#[cold]
fn foreign_node(id: NodeId) -> Error {
    Error::malformed(format!("node {} belongs to another builder", id.index))
}

impl Default for ProgramBuilder {
    fn default() -> Self {
        Self::new()
    }
}
