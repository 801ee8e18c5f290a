//! Finding dead nodes, and nodes that repeat an earlier one.

use std::hash::{BuildHasher, Hash, Hasher};

use foldhash::HashMap;
use foldhash::fast::RandomState;
use hashbrown::HashTable;

use super::live_nodes;
use crate::program::graph::Code;
use crate::{Node, Program, Value};

/// The representative of a node that no output needs.
const DEAD: u32 = u32::MAX;

/// A constant as a key. Unlike values, two invalid constants are equal only if their reasons are.
#[derive(Clone, Copy)]
pub struct ConstantKey<'a>(pub &'a Value);

impl PartialEq for ConstantKey<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.0 == other.0 && self.0.invalid_reason() == other.0.invalid_reason()
    }
}

impl Eq for ConstantKey<'_> {}

impl Hash for ConstantKey<'_> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_u64(self.0.lone_bits());
        state.write(self.0.payload());
    }
}

/// For each node that an output needs, its representative: the first such node that has the same value.
///
/// The graph stays as it is, so that messages give the node numbers that the user knows.
pub struct Sharing {
    representatives: Vec<u32>,
}

impl Sharing {
    pub fn of(program: &Program) -> Self {
        let graph = program.graph();
        let is_live = live_nodes(graph, |_| true);
        let mut representatives = vec![DEAD; graph.len()];
        let mut constants = HashMap::default();
        // The table holds only positions. A key is read from the graph, so that none is copied.
        let mut calls = HashTable::<u32>::with_capacity(is_live.iter().filter(|&&is_live| is_live).count());
        let random = RandomState::default();
        for node in (0..graph.len()).filter(|&node| is_live[node]) {
            let operands = |node: u32| {
                graph.operands(node as usize).iter().map(|&operand| representatives[operand as usize])
            };
            let hash = |&node: &u32| {
                let mut hasher = random.build_hasher();
                graph.code(node as usize).hash(&mut hasher);
                operands(node).for_each(|operand| hasher.write_u32(operand));
                hasher.finish()
            };
            let own = node as u32;
            let is_same = |&other: &u32| {
                graph.code(other as usize) == graph.code(node) && operands(other).eq(operands(own))
            };
            representatives[node] = match (graph.code(node), graph.constant(node)) {
                (Code::Input(_), _) => own,
                (_, Some(value)) => *constants.entry(ConstantKey(value)).or_insert(own),
                _ => *calls.entry(hash(&own), is_same, hash).or_insert(own).get(),
            };
        }
        Self { representatives }
    }

    /// The node that gives this one its value. An output must need `node`.
    pub fn representative(&self, node: usize) -> usize {
        debug_assert_ne!(self.representatives[node], DEAD);
        self.representatives[node] as usize
    }

    /// As [`representative`](Self::representative), for any node.
    pub fn live_representative(&self, node: usize) -> Option<usize> {
        (self.representatives[node] != DEAD).then(|| self.representative(node))
    }

    /// Whether an output needs the node, and no earlier one has its value.
    pub fn is_kept(&self, node: usize) -> bool {
        self.representatives[node] == node as u32
    }

    /// The representatives of a kept node's operands.
    #[inline]
    pub fn operands(&self, node: Node) -> impl Iterator<Item = usize> {
        node.operands().map(|operand| self.representative(operand.index()))
    }
}
