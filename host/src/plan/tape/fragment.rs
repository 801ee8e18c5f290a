//! The element-wise part of a program, as calls.

use mathblocks_ops::runtime::InvalidOperand;
use smallvec::SmallVec;

use super::{Call, Source};
use crate::catalog::{Callee, Prefix};
use crate::formula::FILL;
use crate::{Kind, Node, Operation, Program};

/// Calls that give one value for each row.
#[derive(Clone, Debug)]
pub struct Fragment {
    pub(super) calls: Vec<Call>,
    pub(super) result: Source,
    /// The values without holes that an operation on cells reads. It could hide an invalid element, which spoils all of them.
    pub(super) required: Vec<Source>,
}

/// The operation of a node that is computed row by row, and whether it is applied to cells.
pub(super) fn by_rows(node: Node) -> Option<(Operation, bool)> {
    let Callee::BuiltIn { prefix: prefix @ (Prefix::NONE | Prefix::EACH_CELL), operation } = node.callee()?
    else {
        return None;
    };
    operation.element_function().filter(|_| node.kind().rank() <= 1)?;
    Some((operation, prefix == Prefix::EACH_CELL))
}

/// A call's operands, with a scalar in place of its copies where the call reads their pattern anyway.
fn operands_of(node: Node<'_>, operation: Operation) -> SmallVec<[Node<'_>; 4]> {
    let sees_invalid =
        operation.element_function().is_some_and(|of| of.invalid_operand == InvalidOperand::Seen);
    let reads = |other: Node| node.operands().any(|operand| operand.index() == other.index());
    let operand = |position| match node.operand(position) {
        copies if copies.operation() == Some(*FILL) && !sees_invalid && reads(copies.operand(0)) => {
            copies.operand(1)
        }
        operand => operand,
    };
    (0..node.operands().len()).map(operand).collect()
}

impl Fragment {
    /// The calls from the leaves to `root`, unless one of them is not element-wise. A node is a leaf if `leaf` gives
    /// its source, or if it is a constant number or boolean.
    pub fn of(program: &Program, root: usize, mut leaf: impl FnMut(Node) -> Option<Source>) -> Option<Self> {
        let mut sources = vec![None; root + 1];
        let mut is_needed = vec![false; root + 1];
        is_needed[root] = true;
        let mut pending = Vec::new();
        for index in (0..=root).rev() {
            if !is_needed[index] {
                continue;
            }
            let node = program.node(index);
            let is_word = matches!(node.kind(), Kind::Scalar | Kind::Boolean);
            let number =
                node.constant().filter(|value| is_word && value.is_valid()).map(|value| value.word());
            sources[index] = leaf(node).or(number.map(Source::number));
            if sources[index].is_none() {
                let (operation, is_on_cells) = by_rows(node)?;
                let operands = operands_of(node, operation);
                operands.iter().for_each(|operand| is_needed[operand.index()] = true);
                pending.push((index, operation, is_on_cells, operands));
            }
        }
        let mut calls = Vec::with_capacity(pending.len());
        let mut required = Vec::new();
        for (index, operation, is_on_cells, operands) in pending.into_iter().rev() {
            let source = |operand: &Node| sources[operand.index()].expect("operands come first");
            let whole = operands.iter().filter(|operand| is_on_cells && !operand.kind().has_holes());
            required.extend(whole.map(source));
            calls.push(Call::new(operation.rule_owner(), operands.iter().map(source)));
            sources[index] = Some(Source::Call(calls.len() - 1));
        }
        Some(Self { calls, result: sources[root]?, required })
    }
}
