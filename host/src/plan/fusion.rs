//! Finding the element-wise nodes whose results need never reach memory.

use super::kernel::{End, Port};
use super::{Chain, ChainBuilder, Panel, Step, Work};
use crate::catalog::{Callee, Prefix};
use crate::program::Sharing;
use crate::{Node, Operation, Program};

/// A chain's kernel marks its arrays in one 64-bit word.
const MAX_INPUTS: usize = 64;
const MAX_CALLS: u8 = 64;

/// How the chains will run.
#[derive(Clone, Copy, PartialEq)]
pub enum Chains {
    /// As code of their own, which a reduction may end. A lone operation keeps its own code.
    Compiled,
    /// In one interpreter, which takes lone element-wise operations too.
    Interpreted,
}

/// Who needs a node's value.
#[derive(Clone, Copy, Default, PartialEq)]
enum Readers {
    #[default]
    Nobody,
    /// Only the chain that ends in this node.
    Chain(u32),
    Others,
}

/// What fusion knows about one node.
#[derive(Clone, Copy, Default)]
struct Mark {
    readers: Readers,
    /// The members of a chain form a ring: each names the next one, and the last names the first.
    next: u32,
    /// Whether it is a member of a chain that ends later.
    is_fused: bool,
    /// For the last node of a chain: how many members it has, and a bound on its inputs.
    calls: u8,
    inputs: u8,
}

/// The operation whose element function computes this array, if there is one.
fn on_elements(node: Node) -> Option<Operation> {
    let Callee::BuiltIn { prefix, operation } = node.callee()? else { return None };
    operation.element_function()?;
    match prefix {
        Prefix::NONE => operation.0.result.kind.rank() > 0,
        Prefix::EACH_CELL => true,
        _ if node.kind().has_holes() => false,
        _ => Panel::new(prefix, operation, node.operand_kinds()).cuts_every_array(),
    }
    .then_some(operation)
}

/// The steps of a program, in which each element-wise node on arrays has joined the chain that alone reads it.
pub fn fused_steps(program: &Program, sharing: &Sharing, outputs: &[usize], how: Chains) -> Vec<Step> {
    let marks = find_chains(program, sharing, outputs, how);
    let mut builder = ChainBuilder::new(|node| Port::of(program.kind(node)));
    let step = |last: Node| {
        let node = last.index();
        let is_alone = marks[node].calls == 1 && how == Chains::Compiled && last.operation().is_some();
        if marks[node].calls == 0 || is_alone {
            return Step::of(last, sharing);
        }
        let mut member = node;
        for _ in 0..marks[node].calls {
            member = marks[member].next as usize;
            if let Some(operation) = on_elements(program.node(member)) {
                builder.add(member, operation, sharing.operands(program.node(member)));
            }
        }
        let Chain { kernel, inputs } = match last.operation().filter(|_| on_elements(last).is_none()) {
            Some(reduction) => builder.finish(sharing.operands(last), End::Reduction(reduction)),
            None => builder.finish([node], End::Array(program.kind(node))),
        };
        Some(Step { node, work: Work::Chain(kernel.into()), operands: inputs })
    };
    let is_step = |node: &Node| sharing.is_kept(node.index()) && !marks[node.index()].is_fused;
    program.nodes().filter(is_step).filter_map(step).collect()
}

/// The mark of each node. The walk is backwards, so a node's readers are known when it is reached.
fn find_chains(program: &Program, sharing: &Sharing, outputs: &[usize], how: Chains) -> Vec<Mark> {
    let mut marks = vec![Mark::default(); program.nodes().len()];
    outputs.iter().for_each(|&node| marks[node].readers = Readers::Others);
    for node in program.nodes().rev().filter(|node| sharing.is_kept(node.index())) {
        let own = node.index();
        let is_elementwise = on_elements(node).is_some();
        let reduces = || how == Chains::Compiled && node.operation().and_then(Operation::chain_end).is_some();
        if !is_elementwise && !reduces() {
            sharing.operands(node).for_each(|operand| marks[operand].readers = Readers::Others);
            continue;
        }
        let more_inputs = node.operands().len() - 1;
        let has_room =
            |last: &Mark| last.calls < MAX_CALLS && usize::from(last.inputs) + more_inputs <= MAX_INPUTS;
        // An invalid element spoils a whole vector but only one cell of a series, so the two share no chain.
        let is_alike = |last: u32| program.kind(last as usize).has_holes() == node.kind().has_holes();
        let last = match marks[own].readers {
            Readers::Chain(last) if is_elementwise && has_room(&marks[last as usize]) && is_alike(last) => {
                last as usize
            }
            _ => own,
        };
        marks[own] = Mark { is_fused: last != own, next: marks[last].next, inputs: 1, ..marks[own] };
        marks[last].next = own as u32;
        marks[last].calls += 1;
        marks[last].inputs += more_inputs as u8;
        let chain = Readers::Chain(last as u32);
        for operand in sharing.operands(node) {
            let readers = &mut marks[operand].readers;
            *readers = if [Readers::Nobody, chain].contains(readers) { chain } else { Readers::Others };
        }
    }
    marks
}
