//! Finding a random draw that a program uses both as a uniform and as a normal number.

use foldhash::HashMap;

use super::graph::Code;
use super::{Node, Program, Role, Sharing};
use crate::{Digest, Error, Value};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Law {
    Uniform,
    Normal,
}

fn law(node: Node) -> Option<Law> {
    match node.operation()?.name() {
        "random.uniform" | "random.uniform-vector" => Some(Law::Uniform),
        "random.normal" | "random.normal-vector" => Some(Law::Normal),
        _ => None,
    }
}

/// Whether a node draws random numbers. Its first operands are then a seed, a stream and an index, or the like.
pub fn is_draw(node: Node) -> bool {
    node.operation().is_some_and(|operation| operation.0.operands[0].name == "seed")
}

/// A value in the form `base + offset`, where `base` is a node or absent. Equal symbols have equal values
/// for all inputs.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
struct Symbol {
    base: Option<usize>,
    offset: i64,
}

/// What decides a node's value.
#[derive(PartialEq, Eq, Hash)]
enum Definition {
    Constant(Digest),
    Apply(Code, Vec<Symbol>),
}

/// The symbol of a sum, difference or product that only moves an offset.
fn folded(operation: &str, operands: &[Symbol]) -> Option<Symbol> {
    let &[left, right] = operands else { return None };
    let (base, offset) = match (operation, left.base, right.base) {
        ("scalar.add", base, None) | ("scalar.add", None, base) => {
            (base, left.offset.checked_add(right.offset))
        }
        ("scalar.subtract", base, None) => (base, left.offset.checked_sub(right.offset)),
        ("scalar.multiply", None, None) => (None, left.offset.checked_mul(right.offset)),
        _ => return None,
    };
    Some(Symbol { base, offset: offset.filter(|offset| offset.unsigned_abs() <= 1 << 53)? })
}

fn whole_number(value: &Value) -> Option<i64> {
    let number =
        value.as_scalar().filter(|number| number.fract() == 0.0 && number.abs() <= (1_u64 << 53) as f64)?;
    Some(number as i64)
}

/// The symbol of each node.
fn symbols(program: &Program) -> Vec<Symbol> {
    let mut symbols: Vec<Symbol> = Vec::with_capacity(program.nodes().len());
    let mut firsts = HashMap::default();
    for (index, node) in program.nodes().enumerate() {
        let mut defined =
            |definition| Symbol { base: Some(*firsts.entry(definition).or_insert(index)), offset: 0 };
        let symbol = match node.role() {
            Role::Input(_) => Symbol { base: Some(index), offset: 0 },
            Role::Constant(value) => match whole_number(value) {
                Some(offset) => Symbol { base: None, offset },
                None => defined(Definition::Constant(value.digest())),
            },
            Role::Apply(_) | Role::Loop(_) | Role::LoopResult(_) => {
                let name = node.operation().map_or("", |operation| operation.name());
                let mut operands: Vec<_> = node.operands().map(|id| symbols[id.index()]).collect();
                if matches!(name, "scalar.add" | "scalar.multiply") {
                    operands.sort_unstable();
                }
                let code = program.graph().code(index);
                folded(name, &operands).unwrap_or_else(|| defined(Definition::Apply(code, operands)))
            }
        };
        symbols.push(symbol);
    }
    symbols
}

/// Draws that differ only in the offset of their index.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Sequence {
    seed: Symbol,
    stream: Symbol,
    /// The base of the indices.
    base: Option<usize>,
}

/// The indices that a node is sure to draw, as offsets.
struct Span {
    sequence: Sequence,
    start: i64,
    end: i64,
    law: Law,
    node: usize,
}

/// Two nodes, of which one gives the normal quantile of a number that the other gives.
pub struct SharedDraw {
    pub earlier: usize,
    pub later: usize,
}

impl Program {
    /// A uniform and a normal draw that outputs need, and that provably share a seed, a stream and an index.
    pub(crate) fn shared_draw(&self) -> Option<SharedDraw> {
        let has = |wanted| self.nodes().any(|node| law(node) == Some(wanted));
        if !has(Law::Uniform) || !has(Law::Normal) {
            return None;
        }
        let symbols = symbols(self);
        let span = |node: usize| {
            let law = law(self.node(node))?;
            let operands: Vec<_> = self.node(node).operands().map(|id| symbols[id.index()]).collect();
            let Symbol { base, offset: start } = operands[2];
            // A vector whose length is computed draws its first index, if it draws at all.
            let count = operands.get(3).filter(|count| count.base.is_none()).map_or(1, |count| count.offset);
            let sequence = Sequence { seed: operands[0], stream: operands[1], base };
            (count > 0).then_some(Span { sequence, start, end: start + count, law, node })
        };
        let sharing = Sharing::of(self);
        let kept = (0..self.nodes().len()).filter(|&node| sharing.is_kept(node));
        let mut spans: Vec<_> = kept.filter_map(span).collect();
        spans.sort_by_key(|span| (span.sequence, span.start));
        for sequence in spans.chunk_by(|a, b| a.sequence == b.sequence) {
            // No earlier spans of different laws overlap, so only the one that ends last can overlap this one.
            let mut furthest = &sequence[0];
            for span in sequence {
                if span.start < furthest.end && span.law != furthest.law {
                    let [earlier, later] = [span.node.min(furthest.node), span.node.max(furthest.node)];
                    return Some(SharedDraw { earlier, later });
                }
                if span.end > furthest.end {
                    furthest = span;
                }
            }
        }
        None
    }
}

impl SharedDraw {
    pub fn error(&self, program: &Program) -> Error {
        let [earlier, later] = [self.earlier, self.later].map(|node| program.node(node));
        let [first, second] =
            [earlier, later].map(|node| node.operation().map_or("", |operation| operation.name()));
        let place = earlier.line().filter(|&line| Some(line) != later.line());
        let place = place.map(|line| format!(" on line {line}")).unwrap_or_default();
        Error::malformed(format!(
            "`{second}` has the same seed, stream and index as `{first}`{place}, so they are one draw; \
             give it another stream, or write `normal-quantile(u)` of the uniform number u if that is meant"
        ))
    }
}
