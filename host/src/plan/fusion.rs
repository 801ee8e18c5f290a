//! Finding the element-wise steps whose results need never reach memory.

use foldhash::{HashMap, HashMapExt};

use super::{Chain, End, Port, Step, Work};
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

/// How the chains will run.
#[derive(Clone, Copy, PartialEq)]
pub enum Chains {
    /// As code of their own, which a reduction may end. A lone operation keeps its own code.
    Compiled,
    /// In one interpreter, which takes lone element-wise operations too.
    Interpreted,
}

/// Joins each element-wise step on arrays to the chain that alone reads it.
pub fn fuse(program: &Program, steps: Vec<Step>, outputs: &[usize], how: Chains) -> Vec<Step> {
    let kind_of = |node: usize| program.nodes()[node].ty().kind();
    let mut readers = vec![Readers::Nobody; program.nodes().len()];
    outputs.iter().for_each(|&node| readers[node] = Readers::Others);
    // For each chain's last node: its other steps, newest first, and a bound on its inputs.
    let mut chains: HashMap<usize, (Vec<Step>, usize)> = HashMap::new();
    let mut kept = Vec::new();
    for step in steps.into_iter().rev() {
        let is_link = step.elementwise().is_some() && kind_of(step.node).rank() > 0;
        let reduces = matches!(step.work, Work::Operation(operation) if operation.chain_end().is_some());
        let fusable = is_link || reduces && how == Chains::Compiled;
        let has_room = |(links, inputs): &(Vec<Step>, usize)| {
            links.len() + 1 < MAX_LINKS && inputs + step.operands.len() - 1 <= MAX_INPUTS
        };
        let end = match readers[step.node] {
            Readers::Chain(end) if is_link && has_room(&chains[&end]) => end,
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
    let link = |last: Step| {
        let Some((mut links, _)) = chains.remove(&last.node) else { return last };
        if links.is_empty() && how == Chains::Compiled && matches!(last.work, Work::Operation(_)) {
            return last;
        }
        let (node, port_of) = (last.node, |node| Port::of(kind_of(node)));
        links.reverse();
        let (chain, inputs) = match last.work {
            Work::Operation(operation) if kind_of(node).rank() == 0 => {
                Chain::new(&links, &last.operands, port_of, End::Reduction(operation))
            }
            _ => {
                links.push(last);
                Chain::new(&links, &[node], port_of, End::Array(kind_of(node)))
            }
        };
        Step { node, work: Work::Chain(chain.into()), operands: inputs.into() }
    };
    kept.into_iter().rev().map(link).collect()
}
