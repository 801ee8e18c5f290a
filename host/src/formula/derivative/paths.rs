//! Which values a value depends on, also through loops.

use std::collections::BTreeMap;
use std::rc::Rc;

use foldhash::HashMap;

use super::rule::Dependence;
use crate::catalog::Callee;
use crate::program::Role;
use crate::program::loops::Loop;
use crate::{Node, Operation};

/// Which dependences count.
#[derive(Clone, Copy, PartialEq)]
pub enum Influence {
    /// Those that a tangent follows, or would if there were a rule.
    Slopes,
    /// Those by jumps too. A shape, or whether a value is missing, does not count.
    SlopesAndJumps,
}

/// Answers for nodes of programs that outlive it, since it knows a loop by its address.
pub struct Paths {
    influence: Influence,
    /// For a loop and one of its results, the positions of the operands behind that.
    loops: HashMap<(*const Loop, usize), Rc<[usize]>>,
}

/// The loop behind a node, its node and the position of the result, if the node is a result of one.
pub fn as_loop_result(node: Node<'_>) -> Option<(&Loop, Node<'_>, usize)> {
    let Role::LoopResult(result) = node.role() else { return None };
    let Role::Loop(definition) = node.operand(0).role() else { return None };
    Some((definition, node.operand(0), result))
}

impl Paths {
    pub fn new(influence: Influence) -> Self {
        Self { influence, loops: HashMap::default() }
    }

    fn follows(&self, operation: Operation, operand: usize) -> bool {
        let jumps = || {
            let sees_values =
                operation.last_name() != "is-missing" && operation.0.operands[operand].name != "like";
            let is_constant = operation.derivative() == Some("0") && !operation.is_elementwise();
            sees_values && !is_constant
        };
        operation.dependence(operand) != Dependence::Flat
            || self.influence == Influence::SlopesAndJumps && jumps()
    }

    /// The nodes that this one depends on directly. For a result of a loop they are operands of the loop.
    pub fn sources<'a>(&mut self, node: Node<'a>) -> Vec<Node<'a>> {
        if let Some((definition, looping, result)) = as_loop_result(node) {
            return self.loop_operands(definition, result).iter().map(|&k| looping.operand(k)).collect();
        }
        let is_followed = |&k: &usize| match node.callee() {
            // The groups of `by-group:` come last, and only choose.
            Some(Callee::BuiltIn { operation, .. }) => k < operation.arity() && self.follows(operation, k),
            _ => true,
        };
        (0..node.operands().len()).filter(is_followed).map(|k| node.operand(k)).collect()
    }

    /// The roots and all that they depend on, in order. In the body of a loop, a state depends on its next value.
    pub fn ancestors<'a>(&mut self, mut roots: Vec<Node<'a>>, within: Option<&'a Loop>) -> Vec<Node<'a>> {
        let mut found = BTreeMap::new();
        while let Some(node) = roots.pop() {
            if found.insert(node.index(), node).is_some() {
                continue;
            }
            match (node.role(), within) {
                (Role::Input(position), Some(definition)) if (1..=definition.states).contains(&position) => {
                    roots.push(definition.body.node(definition.output(position - 1)));
                }
                _ => roots.extend(self.sources(node)),
            }
        }
        found.into_values().collect()
    }

    /// The nodes of a loop's body that these results start from.
    pub fn roots<'a>(&self, definition: &'a Loop, results: &[usize]) -> Vec<Node<'a>> {
        let root = |&result: &usize| match result <= definition.states {
            true => definition.input(result),
            false => definition.body.node(definition.output(result - 1)),
        };
        let condition = definition.condition().filter(|_| self.influence == Influence::SlopesAndJumps);
        results.iter().map(root).chain(condition.map(|node| definition.body.node(node))).collect()
    }

    /// The positions of the operands that a result of a loop depends on. The two bounds are always among them.
    pub fn loop_operands(&mut self, definition: &Loop, result: usize) -> Rc<[usize]> {
        let key = (std::ptr::from_ref(definition), result);
        if let Some(known) = self.loops.get(&key) {
            return known.clone();
        }
        let ancestors = self.ancestors(self.roots(definition, &[result]), Some(definition));
        let given = ancestors.into_iter().filter_map(|node| match node.role() {
            Role::Input(position) if position > 0 => Some(position + 1),
            _ => None,
        });
        self.loops.entry(key).or_insert((0..Loop::FIRST_STATE).chain(given).collect()).clone()
    }
}
