//! The flat graph behind a program: 16 bytes for each node, and tables for all that varies in size.

use std::sync::Arc;

use foldhash::fast::RandomState;
use indexmap::IndexSet;

use super::loops::Loop;
use super::parameters::Declared;
use super::source::{Lines, NameList};
use crate::catalog::{Callee, Custom, Prefix};
use crate::{ErrorKind, Kind, Operation, Result, Type, Value};

pub const MAX_NODES: usize = 1 << 26;

/// What a node is. Each number is a position in one of the graph's tables, or in the catalog.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Code {
    Input(u32),
    Constant(u32),
    BuiltIn {
        prefix: Prefix,
        operation: u16,
    },
    Custom(u32),
    Loop(u32),
    /// One result of the loop that is its operand.
    LoopResult(u32),
}

/// A type of one graph. Equal types have equal numbers.
///
/// Most types have no unit and open sizes. They are numbered by their kinds, and need no place in the table.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct TypeNumber(u32);

#[derive(Clone, Copy, Debug)]
struct Record {
    code: Code,
    ty: TypeNumber,
    /// Its operands end here in their table, and start where those of the node before it end.
    operands_end: u32,
}

const _: () = {
    assert!(size_of::<Record>() == 16);
    let mut number = 0;
    while number < Kind::ALL.len() {
        assert!(Kind::ALL[number] as usize == number);
        number += 1;
    }
};

/// Nodes by position, each after its operands. It checks no types: builders and passes do.
#[derive(Clone, Debug, Default)]
pub struct Graph {
    records: Vec<Record>,
    operands: Vec<u32>,
    types: IndexSet<Type, RandomState>,
    constants: Vec<Value>,
    customs: IndexSet<Custom, RandomState>,
    loops: Vec<Arc<Loop>>,
    /// The node of each input.
    inputs: Vec<u32>,
    /// The inputs that are parameters, in order.
    pub(super) parameters: Vec<Declared>,
    /// The y and the x of each `derivative(y, x)`, for warnings. Like lines, they are not stored.
    pub derivatives: Vec<[u32; 2]>,
    pub outputs: NameList,
    pub gates: NameList,
    /// The names of nodes, in the order of the nodes.
    pub names: NameList,
    pub lines: Lines,
    /// Tells its [`NodeId`](super::NodeId)s from those of other graphs.
    pub identity: u32,
    /// It was written under `align`, which leaves no node where nothing needs cutting.
    pub is_aligned: bool,
}

impl Graph {
    /// Makes room for so many more nodes, with a usual share of operands, constants and inputs.
    pub fn reserve(&mut self, nodes: usize) {
        self.records.reserve(nodes);
        self.operands.reserve(2 * nodes);
        self.constants.reserve((nodes / 4).min(16));
        self.inputs.reserve(nodes.min(16));
    }

    /// Frees the room that is left, since a search holds many thousands of programs at once.
    pub fn shrink_to_fit(&mut self) {
        self.records.shrink_to_fit();
        self.operands.shrink_to_fit();
        self.constants.shrink_to_fit();
    }

    pub fn len(&self) -> usize {
        self.records.len()
    }

    pub fn inputs(&self) -> &[u32] {
        &self.inputs
    }

    #[inline]
    pub fn code(&self, node: usize) -> Code {
        self.records[node].code
    }

    #[inline]
    pub fn operands(&self, node: usize) -> &[u32] {
        let start = node.checked_sub(1).map_or(0, |before| self.records[before].operands_end);
        &self.operands[start as usize..self.records[node].operands_end as usize]
    }

    #[inline]
    pub fn ty(&self, node: usize) -> Type {
        let number = self.records[node].ty.0 as usize;
        Kind::ALL.get(number).map_or_else(|| self.types[number - Kind::ALL.len()], |&kind| Type::new(kind))
    }

    #[inline]
    pub fn kind(&self, node: usize) -> Kind {
        Kind::ALL.get(self.records[node].ty.0 as usize).copied().unwrap_or_else(|| self.ty(node).kind)
    }

    #[inline]
    pub fn constant(&self, node: usize) -> Option<&Value> {
        let Code::Constant(position) = self.code(node) else { return None };
        Some(&self.constants[position as usize])
    }

    #[inline]
    pub fn callee(&self, node: usize) -> Option<Callee<'_>> {
        match self.code(node) {
            Code::Input(_) | Code::Constant(_) | Code::Loop(_) | Code::LoopResult(_) => None,
            Code::BuiltIn { prefix, operation } => {
                Some(Callee::BuiltIn { prefix, operation: Operation::from_number(operation) })
            }
            Code::Custom(position) => Some(Callee::Custom(&self.customs[position as usize])),
        }
    }

    #[inline]
    pub fn intern_type(&mut self, ty: Type) -> TypeNumber {
        if ty == Type::new(ty.kind) {
            return TypeNumber(ty.kind as u32);
        }
        TypeNumber((Kind::ALL.len() + self.types.insert_full(ty).0) as u32)
    }

    /// The number in this graph of the type of another graph's node.
    #[inline]
    pub fn import_type(&mut self, source: &Self, node: usize) -> TypeNumber {
        match source.records[node].ty {
            plain if (plain.0 as usize) < Kind::ALL.len() => plain,
            _ => self.intern_type(source.ty(node)),
        }
    }

    /// An error unless one more node with so many operands fits.
    #[inline]
    pub fn check_room(&self, operands: usize) -> Result<()> {
        if self.len() >= MAX_NODES {
            return Err(ErrorKind::TooLarge(format!("a program has at most {MAX_NODES} nodes")).into());
        }
        if self.operands.len() + operands > u32::MAX as usize {
            return Err(ErrorKind::TooLarge(format!("a program has at most {} operands", u32::MAX)).into());
        }
        Ok(())
    }

    pub fn push_input(&mut self, ty: TypeNumber) -> u32 {
        let node = self.push(Code::Input(self.inputs.len() as u32), ty);
        self.inputs.push(node);
        node
    }

    pub fn push_constant(&mut self, value: Value, ty: TypeNumber) -> u32 {
        self.constants.push(value);
        self.push(Code::Constant(self.constants.len() as u32 - 1), ty)
    }

    #[inline]
    pub fn push_call(&mut self, callee: Callee, operands: impl Iterator<Item = u32>, ty: TypeNumber) -> u32 {
        let code = match callee {
            Callee::BuiltIn { prefix, operation } => Code::BuiltIn { prefix, operation: operation.number() },
            Callee::Custom(custom) => Code::Custom(self.customs.insert_full(custom.clone()).0 as u32),
        };
        self.operands.extend(operands);
        self.push(code, ty)
    }

    pub fn has_loops(&self) -> bool {
        !self.loops.is_empty()
    }

    pub fn loop_at(&self, position: u32) -> &Arc<Loop> {
        &self.loops[position as usize]
    }

    /// Adds a loop's node. It has no value of its own, and is typed as a scalar.
    pub fn push_loop(&mut self, definition: Arc<Loop>, operands: impl Iterator<Item = u32>) -> u32 {
        self.loops.push(definition);
        self.operands.extend(operands);
        self.push(Code::Loop(self.loops.len() as u32 - 1), TypeNumber(Kind::Scalar as u32))
    }

    pub fn push_loop_result(&mut self, node: u32, result: u32, ty: TypeNumber) -> u32 {
        self.operands.push(node);
        self.push(Code::LoopResult(result), ty)
    }

    /// Copies a node of another graph, without its name and line. `moved` gives the place of each operand here.
    #[inline]
    pub fn import(&mut self, source: &Self, node: usize, moved: impl Fn(u32) -> u32) -> u32 {
        let ty = self.import_type(source, node);
        let operands = source.operands(node).iter().copied().map(moved);
        match source.code(node) {
            Code::Input(_) => self.push_input(ty),
            Code::Constant(position) => self.push_constant(source.constants[position as usize].clone(), ty),
            Code::Custom(position) => {
                self.push_call(Callee::Custom(&source.customs[position as usize]), operands, ty)
            }
            Code::Loop(position) => self.push_loop(source.loop_at(position).clone(), operands),
            code @ (Code::BuiltIn { .. } | Code::LoopResult(_)) => {
                self.operands.extend(operands);
                self.push(code, ty)
            }
        }
    }

    #[inline]
    fn push(&mut self, code: Code, ty: TypeNumber) -> u32 {
        self.records.push(Record { code, ty, operands_end: self.operands.len() as u32 });
        self.records.len() as u32 - 1
    }
}
