//! Lowering a whole program to one kernel, in which a thread or a SIMD lane computes one sample.
//!
//! Scalars become registers, and so do the elements of short arrays. A longer vector is a *path*, which is never
//! stored: a loop makes its elements one by one for each reduction of it. The bits are those of the operations.

mod emitter;
mod laws;
mod loops;
mod path;
mod reduce;
mod short;

use std::rc::Rc;

use super::kernel::{End, Kernel, Port};
use crate::catalog::{Callee, Panel, Prefix};
use crate::program::{Role, Sharing};
use crate::{Node, Operation, Program, Value};
use emitter::{Emitter, Number};
use path::Path;
use short::Short;

/// Where the values of a program's input or constant come from.
pub enum Source {
    /// Each sample has its own scalar or boolean, through this port.
    Column(Port),
    /// All share one. A literal comes from the program alone, so it may become part of the code.
    Shared { value: Value, is_literal: bool },
}

/// What is behind one input of the kernel.
#[derive(Clone)]
pub enum Input {
    /// The column of this node.
    Column(usize),
    Shared(Value),
}

pub struct SampleKernel {
    pub kernel: Kernel,
    pub inputs: Vec<Input>,
    /// A bound on the work for one sample, in additions.
    pub work: f64,
    /// A bound on the steps of the innermost loop, times those of the loops around it.
    pub steps: f64,
}

/// Why a program is not one kernel.
pub enum Unfit {
    /// Only the data can bound the steps of the outermost loop with this node.
    Unbounded(usize),
    Other,
}

type Lowering<T> = Result<T, Unfit>;

/// What a lowering starts from.
pub struct Request<'a> {
    /// For each input and constant, unless it is of a kind that no kernel takes.
    pub source: &'a dyn Fn(usize) -> Option<Source>,
    /// Nodes of outermost loops, each with the most steps that it is known to take.
    pub measured: &'a [(usize, f64)],
    /// Whether literals become part of the code, which is then faster but serves no other program.
    pub inlines_literals: bool,
}

/// A node's value for one sample.
#[derive(Clone)]
enum Lowered {
    Number(Number),
    Short(Rc<Short>),
    Path(Path),
    /// A long array that all samples share.
    Table(Table),
    /// A loop, with its index and its states once it has run.
    Loop(Option<Rc<[Option<Lowered>]>>),
}

#[derive(Clone, Copy)]
struct Table {
    register: usize,
    sizes: [usize; 2],
}

/// A program or the body of a loop, with the values of the nodes that have been lowered.
struct Scope<'a> {
    program: &'a Program,
    sharing: Sharing,
    values: Vec<Option<Lowered>>,
    /// Empty in a body.
    measured: &'a [(usize, f64)],
    is_body: bool,
}

/// The kernel that stores these nodes, which are scalars or booleans.
pub fn lower(program: &Program, outputs: &[usize], request: &Request) -> Lowering<SampleKernel> {
    let code = &mut Emitter::new(request.inlines_literals);
    let mut scope = Scope { measured: request.measured, is_body: false, ..Scope::of_body(program) };
    for node in program.needed(outputs, |_| false) {
        if let Role::Input(_) | Role::Constant(_) = program.node(node).role() {
            let value = match (request.source)(node).ok_or(Unfit::Other)? {
                Source::Column(port) => Lowered::Number(code.column(node, port)),
                Source::Shared { value, is_literal } => code.shared(&value, is_literal)?,
            };
            scope.set(node, value);
        }
    }
    scope.lower(code, outputs)?;
    let stores = outputs.iter().map(|&node| scope.number(node)).collect::<Lowering<Vec<_>>>()?;
    Ok(code.finish(&stores, End::Samples))
}

impl<'a> Scope<'a> {
    fn of_body(program: &'a Program) -> Self {
        let values = vec![None; program.nodes().len()];
        Self { program, sharing: Sharing::of(program), values, measured: &[], is_body: true }
    }

    fn set(&mut self, node: usize, value: Lowered) {
        if let Some(node) = self.sharing.live_representative(node) {
            self.values[node] = Some(value);
        }
    }

    fn get(&self, node: usize) -> Option<&Lowered> {
        self.values[self.sharing.live_representative(node)?].as_ref()
    }

    fn value(&self, node: usize) -> &Lowered {
        self.get(node).expect("operands are lowered first")
    }

    fn number(&self, node: usize) -> Lowering<Number> {
        self.value(node).number()
    }

    fn operands(&self, node: Node) -> Vec<Lowered> {
        node.operands().map(|operand| self.value(operand.index()).clone()).collect()
    }

    /// Lowers these nodes, and all that they need.
    fn lower(&mut self, code: &mut Emitter, roots: &[usize]) -> Lowering<()> {
        for node in self.program.needed(roots, |node| self.get(node).is_some()) {
            // It may repeat an earlier node, or be a reduction that shared a loop with one.
            if self.get(node).is_none() {
                let value = self.lower_node(code, self.program.node(node))?;
                self.set(node, value);
                code.check_size()?;
            }
        }
        Ok(())
    }

    fn lower_node(&mut self, code: &mut Emitter, node: Node) -> Lowering<Lowered> {
        match node.role() {
            Role::Input(_) => unreachable!("inputs are set first"),
            Role::Constant(value) => return code.shared(value, true),
            Role::Loop(_) => return Ok(Lowered::Loop(None)),
            Role::LoopResult(result) => return self.loop_result(code, node, result),
            Role::Apply(_) => {}
        }
        let operation = operation_of(node).ok_or(Unfit::Other)?;
        let operands = self.operands(node);
        if node.kind().rank() == 0 && laws::is_on_numbers(operation) {
            let numbers = operands.iter().map(Lowered::number).collect::<Lowering<Vec<_>>>()?;
            return Ok(Lowered::Number(laws::apply(code, operation, &numbers)));
        }
        if let Some(number) = short::of_table(code, operation, &operands) {
            return Ok(Lowered::Number(number));
        }
        match path::length(node, operation, &operands)? {
            Some(length) if node.kind().rank() == 0 => self.reduce_paths(code, node, length),
            Some(length) => Ok(Lowered::Path(Path { length })),
            None => short::apply(code, operation, &operands),
        }
    }
}

/// The operation that a node applies to its whole operands. Kernels have no values with holes.
fn operation_of(node: Node) -> Option<Operation> {
    let Callee::BuiltIn { prefix, operation } = node.callee().filter(|_| !node.kind().has_holes())? else {
        return None;
    };
    let is_on_elements = || {
        prefix.holes.is_none()
            && operation.element_function().is_some()
            && Panel::new(prefix, operation, node.operand_kinds()).cuts_every_array()
    };
    (prefix == Prefix::NONE || is_on_elements()).then_some(operation)
}

impl Lowered {
    fn number(&self) -> Lowering<Number> {
        if let Self::Number(number) = self { Ok(*number) } else { Err(Unfit::Other) }
    }

    /// Its value, if it is a constant whole number that can be a size or a position.
    fn count(&self) -> Lowering<usize> {
        let value = self.number()?.constant().ok_or(Unfit::Other)?;
        if f64::from(value as i32) == value && value >= 0.0 { Ok(value as usize) } else { Err(Unfit::Other) }
    }
}
