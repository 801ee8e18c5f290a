//! The hash that identifies a program. Users store it, so what goes into it must never change.

use super::loops::Loop;
use super::{Program, Role};
use crate::Digest;
use crate::value::digest::Hasher;

/// The digest of each node. In the body of a loop, `inputs` has those of the inputs, whose names mean nothing.
fn node_digests(program: &Program, inputs: Option<&[Digest]>, depth: u64) -> Vec<Digest> {
    let mut digests: Vec<Digest> = Vec::with_capacity(program.nodes().len());
    let fresh = Hasher::new("mathblocks node 1");
    for node in program.nodes() {
        let mut hasher = fresh.clone();
        let mut operands = node.operands().len();
        match (node.role(), inputs) {
            (Role::Input(position), Some(inputs)) => {
                digests.push(inputs[position]);
                continue;
            }
            (Role::Input(_), None) => {
                let declared = node.parameter().map(|own| [own.default, own.lower, own.upper]);
                let hasher = hasher
                    .number(if declared.is_some() { 6 } else { 0 })
                    .bytes(node.name().unwrap_or_default());
                declared.into_iter().flatten().fold(hasher, |hasher, number| hasher.number(number.to_bits()))
            }
            (Role::Constant(value), _) => hasher.number(1).value(value),
            (Role::Apply(callee), _) => hasher.number(2).bytes(callee.id()),
            (Role::LoopResult(result), _) => hasher.number(3).number(result as u64),
            (Role::Loop(definition), _) => {
                // A captured value counts where the body uses it, so their order has no part in this.
                operands = Loop::FIRST_STATE + definition.states;
                let own = (0..=definition.states as u64)
                    .map(|k| fresh.clone().number(5).number(depth).number(k).finish());
                let captured = node.operands().skip(operands).map(|operand| digests[operand.index()]);
                let body =
                    node_digests(&definition.body, Some(&Vec::from_iter(own.chain(captured))), depth + 1);
                hasher.number(4).number(definition.states as u64).number(definition.has_condition.into());
                hasher.number(definition.body.outputs().len() as u64);
                definition
                    .body
                    .outputs()
                    .fold(&mut hasher, |hasher, (_, id)| hasher.bytes(body[id.index()].as_bytes()))
            }
        };
        for operand in node.operands().take(operands) {
            hasher.bytes(digests[operand.index()].as_bytes());
        }
        digests.push(hasher.ty(&node.ty()).finish());
    }
    digests
}

pub fn fingerprint(program: &Program) -> Digest {
    let digests = node_digests(program, None, 0);
    let inputs = program.input_nodes().map(|node| (node.name().unwrap_or_default(), node.index()));
    let outputs = program.outputs().map(|(name, id)| (name, id.index()));
    let mut hasher = Hasher::new("mathblocks program 1");
    for (tag, mut ends) in (0..).zip([Vec::from_iter(inputs), Vec::from_iter(outputs)]) {
        ends.sort_unstable_by_key(|&(name, _)| name);
        for (name, node) in ends {
            hasher.number(tag).bytes(name).bytes(digests[node].as_bytes());
        }
    }
    for (_, condition) in program.gates() {
        hasher.number(2).bytes(digests[condition.index()].as_bytes());
    }
    hasher.finish()
}
