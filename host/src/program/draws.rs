//! Finding a random draw that a program uses both as a uniform and as a normal number.

use foldhash::HashMap;

use super::graph::Code;
use super::loops::Loop;
use super::{Node, Program, Role, Sharing};
use crate::{Digest, Error, Value};

/// Draws that collide at all mostly do so in a loop's first steps. So many are followed, within so many nodes in all.
const MAX_STEPS: i64 = 64;
const MAX_NODES: usize = 100_000;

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

/// A value in the form `base + offset`, where `base` stands for an unknown or is absent. Equal symbols have equal values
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

/// Follows a program's values as symbols, through the first steps of its loops, and notes its draws.
#[derive(Default)]
struct Tracer {
    bases: HashMap<Definition, usize>,
    /// How many nodes it has seen, each of which may be a new base.
    nodes: usize,
    spans: Vec<Span>,
}

impl Tracer {
    fn unknown(&mut self) -> Symbol {
        self.nodes += 1;
        Symbol { base: Some(self.nodes), offset: 0 }
    }

    fn defined(&mut self, definition: Definition) -> Symbol {
        self.nodes += 1;
        Symbol { base: Some(*self.bases.entry(definition).or_insert(self.nodes)), offset: 0 }
    }

    /// `outermost` is the node of the outermost loop, if this is a body.
    fn trace(&mut self, program: &Program, inputs: &[Symbol], outermost: Option<usize>) {
        let sharing = Sharing::of(program);
        let mut symbols: Vec<Symbol> = Vec::with_capacity(program.nodes().len());
        for (index, node) in program.nodes().enumerate() {
            let mut operands: Vec<_> = node.operands().map(|id| symbols[id.index()]).collect();
            let owner = outermost.unwrap_or(index);
            if sharing.is_kept(index) {
                self.spans.extend(Span::of(node, &operands, owner));
            }
            let code = program.graph().code(index);
            symbols.push(match node.role() {
                Role::Input(position) => inputs[position],
                Role::Constant(value) => match whole_number(value) {
                    Some(offset) => Symbol { base: None, offset },
                    None => self.defined(Definition::Constant(value.digest())),
                },
                Role::Loop(definition) => {
                    if sharing.is_kept(index) {
                        self.trace_steps(definition, &operands, owner);
                    }
                    self.unknown()
                }
                // The number of a user's operation means something only in its own graph.
                _ if matches!(code, Code::Custom(_)) && outermost.is_some() => self.unknown(),
                Role::Apply(_) | Role::LoopResult(_) => {
                    let name = node.operation().map_or("", |operation| operation.name());
                    if matches!(name, "scalar.add" | "scalar.multiply") {
                        operands.sort_unstable();
                    }
                    folded(name, &operands).unwrap_or_else(|| self.defined(Definition::Apply(code, operands)))
                }
            });
        }
    }

    fn trace_steps(&mut self, definition: &Loop, operands: &[Symbol], outermost: usize) {
        let [start, end] = [operands[0], operands[1]];
        let steps = if start.base == end.base { end.offset - start.offset } else { 2 };
        let has_draws = [Law::Uniform, Law::Normal].into_iter().any(|law| draws(&definition.body, law));
        let mut inputs = operands[1..].to_vec();
        for step in (0..steps.min(MAX_STEPS)).filter(|_| has_draws) {
            if step > 0 && self.nodes > MAX_NODES {
                break;
            }
            inputs[0] = Symbol { offset: start.offset + step, ..start };
            self.trace(&definition.body, &inputs, Some(outermost));
            inputs[1..=definition.states].fill_with(|| self.unknown());
        }
    }
}

/// Whether a program or one of its loops has a draw of this law.
fn draws(program: &Program, wanted: Law) -> bool {
    program.nodes().any(|node| match node.role() {
        Role::Loop(definition) => draws(&definition.body, wanted),
        _ => law(node) == Some(wanted),
    })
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
    draw: Draw,
}

#[derive(Clone, Copy)]
struct Draw {
    /// Its node, or that of the outermost loop around it.
    node: usize,
    line: Option<usize>,
    operation: &'static str,
}

impl Span {
    fn of(node: Node, operands: &[Symbol], owner: usize) -> Option<Self> {
        let law = law(node)?;
        let Symbol { base, offset: start } = operands[2];
        // A vector whose length is computed draws its first index, if it draws at all.
        let count = operands.get(3).filter(|count| count.base.is_none()).map_or(1, |count| count.offset);
        let sequence = Sequence { seed: operands[0], stream: operands[1], base };
        let draw = Draw { node: owner, line: node.line(), operation: node.operation()?.name() };
        (count > 0).then_some(Self { sequence, start, end: start + count, law, draw })
    }
}

/// Two draws, of which one gives the normal quantile of a number that the other gives.
pub struct SharedDraw([Draw; 2]);

impl Program {
    /// A uniform and a normal draw that outputs need, and that provably share a seed, a stream and an index.
    pub(crate) fn shared_draw(&self) -> Option<SharedDraw> {
        if !draws(self, Law::Uniform) || !draws(self, Law::Normal) {
            return None;
        }
        let mut tracer = Tracer::default();
        let inputs = Vec::from_iter(self.inputs().map(|_| tracer.unknown()));
        tracer.trace(self, &inputs, None);
        let mut spans = tracer.spans;
        spans.sort_by_key(|span| (span.sequence, span.start));
        for sequence in spans.chunk_by(|a, b| a.sequence == b.sequence) {
            // No earlier spans of different laws overlap, so only the one that ends last can overlap this one.
            let mut furthest = &sequence[0];
            for span in sequence {
                if span.start < furthest.end && span.law != furthest.law {
                    let mut both = [furthest.draw, span.draw];
                    both.sort_by_key(|draw| (draw.node, draw.line));
                    return Some(SharedDraw(both));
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
    /// The node of the later draw, or of the outermost loop around it.
    pub fn later(&self) -> usize {
        self.0[1].node
    }

    pub fn error(&self) -> Error {
        let [earlier, later] = self.0;
        let [first, second] = [earlier.operation, later.operation];
        let place = earlier.line.filter(|&line| Some(line) != later.line);
        let place = place.map(|line| format!(" on line {line}")).unwrap_or_default();
        Error::malformed(format!(
            "`{second}` has the same seed, stream and index as `{first}`{place}, so they are one draw; \
             give it another stream, or write `normal-quantile(u)` of the uniform number u if that is meant"
        ))
    }
}
