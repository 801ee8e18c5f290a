//! The comparisons that a derivative's input reaches. The value jumps where one of them turns, and no slope shows that.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashSet;

use super::paths::{Influence, Paths, as_loop_result};
use super::rule::GUARD_ZERO;
use crate::catalog::Callee;
use crate::program::Role;
use crate::program::loops::Loop;
use crate::{Kind, Node, Program};

/// A comparison that the input of a derivative reaches.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Jump<'a> {
    pub input: &'a str,
    pub line: Option<usize>,
    pub operation: &'a str,
}

impl Program {
    /// The jumps that its derivatives leave out, by their values' own comparisons or by the gates.
    pub(crate) fn jumps(&self) -> BTreeSet<Jump<'_>> {
        let mut jumps = BTreeSet::new();
        let mut paths = Paths::new(Influence::SlopesAndJumps);
        for (y, x) in self.derivatives() {
            let gates = self.gates().map(|(_, condition)| self.node(condition.index()));
            let mut found = Vec::new();
            let reached = HashSet::from_iter([x.index()]);
            find(&mut paths, gates.chain([y]).collect(), None, reached, &mut found);
            let input = x.name().unwrap_or_default();
            let jump = |node| Jump {
                input,
                line: Node::line(node),
                operation: node.operation_id().unwrap_or_default(),
            };
            jumps.extend(found.into_iter().map(jump));
        }
        for node in self.nodes() {
            if let Role::Loop(definition) = node.role() {
                jumps.extend(definition.body.jumps());
            }
        }
        jumps
    }
}

/// Adds the comparisons behind `roots` that the `reached` inputs reach.
fn find<'a>(
    paths: &mut Paths,
    roots: Vec<Node<'a>>,
    within: Option<&'a Loop>,
    mut reached: HashSet<usize>,
    found: &mut Vec<Node<'a>>,
) {
    let mut loops = BTreeMap::new();
    for node in paths.ancestors(roots, within) {
        if paths.sources(node).iter().any(|source| reached.contains(&source.index())) {
            reached.insert(node.index());
            found.extend(is_comparison(node).then_some(node));
            if let Some((definition, looping, result)) = as_loop_result(node) {
                loops.entry(looping.index()).or_insert((definition, looping, Vec::new())).2.push(result);
            }
        }
    }
    for (definition, looping, results) in loops.into_values() {
        let is_given = |operand: usize| reached.contains(&looping.operand(operand).index());
        let is_reached = |&position: &usize| match position <= definition.states {
            true => paths.loop_operands(definition, position).iter().copied().any(is_given),
            false => is_given(position + 1),
        };
        let inputs = (1..definition.body.inputs().len()).filter(is_reached);
        let inputs = inputs.map(|position| definition.input(position).index()).collect();
        find(paths, paths.roots(definition, &results), Some(definition), inputs, found);
    }
}

fn is_comparison(node: Node) -> bool {
    let Some(Callee::BuiltIn { operation, .. }) = node.callee() else { return false };
    let is_truth = |kind| matches!(kind, Kind::Boolean | Kind::BooleanVector);
    let is_guard = operation.id() == "scalar.equal@1"
        && node.operand(1).as_argument().constant.is_some_and(|zero| zero.to_bits() == GUARD_ZERO.to_bits());
    is_truth(operation.0.result.kind) && !is_truth(operation.0.operands[0].kind) && !is_guard
}
