//! The hash that identifies a program. Users store it, so what goes into it must never change.

use super::{Program, Role};
use crate::Digest;
use crate::value::digest::Hasher;

pub fn fingerprint(program: &Program) -> Digest {
    let mut digests: Vec<Digest> = Vec::with_capacity(program.nodes().len());
    let fresh = Hasher::new("mathblocks node 1");
    for node in program.nodes() {
        let mut hasher = fresh.clone();
        match node.role() {
            Role::Input(_) => hasher.number(0).bytes(node.name().unwrap_or_default()),
            Role::Constant(value) => hasher.number(1).value(value),
            Role::Apply(callee) => hasher.number(2).bytes(callee.id()),
        };
        for operand in node.operands() {
            hasher.bytes(digests[operand.index()].as_bytes());
        }
        digests.push(hasher.ty(&node.ty()).finish());
    }
    let inputs = program.input_nodes().map(|node| (node.name().unwrap_or_default(), node.index()));
    let outputs = program.outputs().map(|(name, id)| (name, id.index()));
    let mut hasher = Hasher::new("mathblocks program 1");
    for (tag, mut ends) in (0..).zip([Vec::from_iter(inputs), Vec::from_iter(outputs)]) {
        ends.sort_unstable_by_key(|&(name, _)| name);
        for (name, node) in ends {
            hasher.number(tag).bytes(name).bytes(digests[node].as_bytes());
        }
    }
    hasher.finish()
}
