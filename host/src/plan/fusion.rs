//! Finding the element-wise steps whose results need never reach memory.

use std::collections::HashMap;

use super::{Chain, Step, Work};
use crate::Program;

/// A chain's kernel marks its arrays in one 64-bit word.
const MAX_INPUTS: usize = 64;
const MAX_LINKS: usize = 64;

/// Who needs a node's value.
#[derive(Clone, Copy, PartialEq)]
enum Readers {
    Nobody,
    /// Only the chain that ends in this node.
    Chain(usize),
    Others,
}

/// Joins each element-wise step on arrays to the chain that alone reads it.
pub fn fuse(program: &Program, steps: Vec<Step>, outputs: &[usize]) -> Vec<Step> {
    let kind_of = |node: usize| program.nodes()[node].ty().kind();
    let mut readers = vec![Readers::Nobody; program.nodes().len()];
    outputs.iter().for_each(|&node| readers[node] = Readers::Others);
    // For each chain's last node: its other steps, newest first, and a bound on its inputs.
    let mut chains: HashMap<usize, (Vec<Step>, usize)> = HashMap::new();
    let mut kept = Vec::new();
    for step in steps.into_iter().rev() {
        let fusable = step.elementwise().is_some() && kind_of(step.node).rank() > 0;
        let has_room = |(links, inputs): &(Vec<Step>, usize)| {
            links.len() + 1 < MAX_LINKS && inputs + step.operands.len() - 1 <= MAX_INPUTS
        };
        let end = match readers[step.node] {
            Readers::Chain(end) if fusable && has_room(&chains[&end]) => end,
            _ => step.node,
        };
        for &operand in &step.operands {
            let only_this = fusable && [Readers::Nobody, Readers::Chain(end)].contains(&readers[operand]);
            readers[operand] = if only_this { Readers::Chain(end) } else { Readers::Others };
        }
        if fusable {
            chains.entry(end).or_insert((Vec::new(), 1)).1 += step.operands.len() - 1;
        }
        match chains.get_mut(&end) {
            Some((links, _)) if end != step.node => links.push(step),
            _ => kept.push(step),
        }
    }
    let link = |last: Step| match chains.remove(&last.node) {
        Some((mut links, _)) if !links.is_empty() => {
            let node = last.node;
            links.reverse();
            links.push(last);
            let (chain, inputs) = Chain::new(&links, &[(node, kind_of(node))], kind_of, false);
            Step { node, work: Work::Chain(chain.into()), operands: inputs.into() }
        }
        _ => last,
    };
    kept.into_iter().rev().map(link).collect()
}
