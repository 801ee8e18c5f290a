//! Finding a random draw that a program uses both as a uniform and as a normal number.

use foldhash::HashMap;

use super::{Node, Program, Role};
use crate::plan::{Schedule, Work};
use crate::{Digest, Error, Value};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Law {
    Uniform,
    Normal,
}

fn law(node: &Node) -> Option<Law> {
    match node.operation()?.id().strip_prefix("random.")?.split('@').next()? {
        "uniform" | "uniform-vector" => Some(Law::Uniform),
        "normal" | "normal-vector" => Some(Law::Normal),
        _ => None,
    }
}

/// Whether a node draws random numbers. Its first operands are then a seed, a stream and an index.
pub fn is_draw(node: &Node) -> bool {
    law(node).is_some()
}

/// A value as that of a node, or else 0, plus a whole number. Equal ones are equal for all inputs.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
struct Symbol {
    base: Option<usize>,
    offset: i64,
}

/// What decides a node's value.
#[derive(PartialEq, Eq, Hash)]
enum Definition<'a> {
    Constant(Digest),
    Apply(&'a Work, Vec<Symbol>),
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
fn symbols(nodes: &[Node]) -> Vec<Symbol> {
    let mut symbols: Vec<Symbol> = Vec::with_capacity(nodes.len());
    let mut firsts = HashMap::default();
    for (index, node) in nodes.iter().enumerate() {
        let mut defined =
            |definition| Symbol { base: Some(*firsts.entry(definition).or_insert(index)), offset: 0 };
        let symbol = match &node.role {
            Role::Input(_) => Symbol { base: Some(index), offset: 0 },
            Role::Constant(value) => match whole_number(value) {
                Some(offset) => Symbol { base: None, offset },
                None => defined(Definition::Constant(value.digest())),
            },
            Role::Apply(work, operands) => {
                let name = node.operation().map_or("", |operation| operation.name());
                let mut operands: Vec<_> = operands.iter().map(|id| symbols[id.index()]).collect();
                if matches!(name, "scalar.add" | "scalar.multiply") {
                    operands.sort_unstable();
                }
                folded(name, &operands).unwrap_or_else(|| defined(Definition::Apply(work, operands)))
            }
        };
        symbols.push(symbol);
    }
    symbols
}

/// The indices that a node is sure to draw, as offsets.
struct Span {
    /// The seed, the stream, and the base of the indices.
    sequence: (Symbol, Symbol, Option<usize>),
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
        let nodes = self.nodes();
        if [Law::Uniform, Law::Normal]
            .iter()
            .any(|&wanted| nodes.iter().all(|node| law(node) != Some(wanted)))
        {
            return None;
        }
        let symbols = symbols(nodes);
        let span = |node: usize| {
            let law = law(&nodes[node])?;
            let operands: Vec<_> = nodes[node].operands().iter().map(|id| symbols[id.index()]).collect();
            let Symbol { base, offset: start } = operands[2];
            // A vector whose length is computed draws its first index, if it draws at all.
            let count = operands.get(3).filter(|count| count.base.is_none()).map_or(1, |count| count.offset);
            let sequence = (operands[0], operands[1], base);
            (count > 0).then_some(Span { sequence, start, end: start + count, law, node })
        };
        let mut spans: Vec<_> =
            Schedule::unfused(self).steps.iter().filter_map(|step| span(step.node)).collect();
        spans.sort_by_key(|span| (span.sequence, span.start));
        for sequence in spans.chunk_by(|a, b| a.sequence == b.sequence) {
            // Until two laws meet, a span that reaches the next one has the law of the one that reaches furthest.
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
        let [earlier, later] = [self.earlier, self.later].map(|node| &program.nodes()[node]);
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
