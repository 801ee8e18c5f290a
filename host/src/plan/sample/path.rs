//! Vectors whose elements can be made one by one, in order.

use mathblocks_ops::runtime::{SCAN_GROUP, SCAN_RADIX, SUM_PASSES};

use super::emitter::{Emitter, Number};
use super::short::Short;
use super::{Lowered, Lowering, Unfit, laws};
use crate::plan::kernel::Assignment;
use crate::program::loops::Loop;
use crate::{Node, Operation};

/// A vector that is not stored. Its node says how it is made.
#[derive(Clone, Copy)]
pub struct Path {
    pub length: Length,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Length {
    Fixed(usize),
    /// It has an element for each step of the loop with this node.
    OfLoop(usize),
}

/// The length of the paths that an operation makes or takes, unless all its arrays are short.
pub fn length(node: Node, operation: Operation, operands: &[Lowered]) -> Lowering<Option<Length>> {
    let made = match Draw::of(operation, operands)? {
        Some(draw) => Some(draw.length),
        None => (operation.name() == "vector.repeat").then(|| operands[1].count()).transpose()?,
    };
    if let Some(length) = made {
        return Ok((length > Short::MAX_ELEMENTS).then_some(Length::Fixed(length)));
    }
    let of_operand = |(position, operand): (usize, &Lowered)| match operand {
        Lowered::Path(path) => Some(Some(path.length)),
        Lowered::Table(table) => {
            let kind = node.operand(position).kind();
            Some((kind.rank() == 1 && !kind.has_holes()).then_some(Length::Fixed(table.sizes[0])))
        }
        Lowered::Short(_) => Some(None),
        Lowered::Number(_) | Lowered::Loop(_) => None,
    };
    let lengths = Vec::from_iter(operands.iter().enumerate().filter_map(of_operand));
    let Some(&length) = lengths.iter().flatten().next() else { return Ok(None) };
    let streams =
        node.kind().rank() == 0 || operation.element_function().is_some() || Scan::of(operation).is_some();
    if streams && lengths.iter().all(|&other| other == Some(length)) {
        Ok(Some(length))
    } else {
        Err(Unfit::Other)
    }
}

/// The vector form of a random law, as calls of its scalar form.
pub struct Draw {
    law: Operation,
    /// Those of the scalar form, with the first index.
    operands: Vec<Number>,
    pub length: usize,
}

impl Draw {
    const INDEX: usize = 2;

    pub fn of(operation: Operation, operands: &[Lowered]) -> Lowering<Option<Self>> {
        let parameters = operation.0.operands;
        let name = operation.name().strip_suffix("-vector").filter(|name| name.starts_with("random."));
        let law = name
            .and_then(|name| Operation::versions_of(name).find(|law| law.version() == operation.version()));
        let Some(law) = law.filter(|&law| laws::is_on_numbers(law)) else { return Ok(None) };
        let count = parameters.iter().position(|parameter| parameter.whole).ok_or(Unfit::Other)?;
        if parameters[Self::INDEX].name != "first" || law.arity() + 1 != parameters.len() {
            return Err(Unfit::Other);
        }
        let others =
            operands.iter().enumerate().filter(|&(k, _)| k != count).map(|(_, operand)| operand.number());
        Ok(Some(Self { law, operands: others.collect::<Lowering<_>>()?, length: operands[count].count()? }))
    }

    /// A number that is invalid if an index is beyond the last one. Adding would round it back into range.
    pub fn guard(&self, code: &mut Emitter) -> Number {
        code.whole_within(
            self.operands[Self::INDEX],
            0.0,
            Loop::MAX_INDEX - self.length.saturating_sub(1) as f64,
        )
    }

    pub fn at(&self, code: &mut Emitter, position: Number) -> Number {
        let mut operands = self.operands.clone();
        operands[Self::INDEX] = code.call("add", [operands[Self::INDEX], position]);
        laws::apply(code, self.law, &operands)
    }
}

/// An operation whose element i joins the elements up to i.
#[derive(Clone, Copy)]
pub enum Scan {
    Sum,
    /// With this exact operation, from this number.
    Extreme(&'static str, f64),
}

/// The variables that a scan carries from one element to the next.
#[derive(Clone)]
pub struct RunningScan {
    scan: Scan,
    /// For each pass of a sum, the prefix so far in the open group of each level.
    prefixes: Vec<Vec<Number>>,
    /// The members so far of the open group of each level but the top one.
    members: Vec<Number>,
}

/// No sum of 2^31 numbers below this in magnitude overflows.
const NEVER_OVERFLOWS: f64 = 1e290;

/// The members of a group at this level of a cumulative sum.
fn group_size(level: usize) -> usize {
    if level == 0 { SCAN_GROUP } else { SCAN_RADIX }
}

impl Scan {
    pub fn of(operation: Operation) -> Option<Self> {
        match operation.id() {
            "vector.cumulative-sum@1" => Some(Self::Sum),
            "sequence.cumulative-minimum@1" => Some(Self::Extreme("minimum", f64::MAX)),
            "sequence.cumulative-maximum@1" => Some(Self::Extreme("maximum", f64::MIN)),
            _ => None,
        }
    }

    /// The state before the first of at most so many elements. `hold` makes a variable of a number.
    pub fn start(self, length: f64, mut hold: impl FnMut(Number) -> Number) -> RunningScan {
        let Self::Extreme(_, first) = self else {
            let covered = |levels| (0..levels).map(|level| group_size(level) as f64).product::<f64>();
            let levels = (1..).find(|&levels| covered(levels) >= length).expect("the length is finite");
            // Adding -0 changes no number, so it stands for a prefix without members.
            let prefixes = SUM_PASSES.map(|_| (0..levels).map(|_| hold((-0.0).into())).collect()).into();
            return RunningScan {
                scan: self,
                prefixes,
                members: (1..levels).map(|_| hold(0.0.into())).collect(),
            };
        };
        RunningScan { scan: self, prefixes: vec![vec![hold(first.into())]], members: Vec::new() }
    }

    pub fn unrolled(self, code: &mut Emitter, elements: &[Number]) -> Vec<Number> {
        let mut state = self.start(elements.len() as f64, |number| number);
        elements.iter().map(|&element| state.advance(code, element)).collect()
    }
}

impl RunningScan {
    fn numbers(&self) -> impl Iterator<Item = Number> {
        self.prefixes.iter().flatten().chain(&self.members).copied()
    }

    /// The output for the next element of a loop, with the updates of its variables added to `updates`.
    pub fn step(&self, code: &mut Emitter, element: Number, updates: &mut Vec<Assignment>) -> Number {
        let mut current = self.clone();
        // One call stands for all elements here, so its range can show that the pass for overflows is not needed.
        if element.range.least.abs().max(element.range.most.abs()) < NEVER_OVERFLOWS {
            current.prefixes.truncate(1);
        }
        let mut next = current.clone();
        let output = next.advance(code, element);
        updates.extend(
            current.numbers().zip(next.numbers()).map(|(variable, next)| code.update(variable, next)),
        );
        output
    }

    /// Takes an element in the order of arithmetic of the scan operation, and gives its output.
    fn advance(&mut self, code: &mut Emitter, element: Number) -> Number {
        if let Scan::Extreme(pick, _) = self.scan {
            self.prefixes[0][0] = code.call(pick, [self.prefixes[0][0], element]);
            return self.prefixes[0][0];
        }
        // A later pass, on smaller terms, replaces the outputs whose partial sums overflowed.
        let mut output = None;
        for (prefixes, (_, down, up)) in self.prefixes.iter_mut().zip(SUM_PASSES) {
            let scaled = |code: &mut Emitter, x, factor: f64| {
                if factor == 1.0 { x } else { code.call("multiply", [x, factor.into()]) }
            };
            let term = scaled(code, element, down);
            prefixes[0] = code.call("add", [prefixes[0], term]);
            let sum =
                prefixes[1..].iter().fold(prefixes[0], |sum, &earlier| code.call("add", [earlier, sum]));
            let sum = scaled(code, sum, up);
            output = Some(output.map_or(sum, |earlier| code.call("coalesce", [earlier, sum])));
        }
        self.close_groups(code, 0);
        output.expect("there is a pass")
    }

    /// Counts a member at `level`. A group that is then full joins the level above, and starts again.
    fn close_groups(&mut self, code: &mut Emitter, level: usize) {
        let Some(members) = self.members.get_mut(level) else { return };
        *members = code.call("add", [*members, 1.0.into()]);
        let is_full = code.call("equal", [*members, (group_size(level) as f64).into()]);
        let close = |state: &mut Self, code: &mut Emitter| {
            for prefixes in &mut state.prefixes {
                prefixes[level + 1] = code.call("add", [prefixes[level + 1], prefixes[level]]);
                prefixes[level] = (-0.0).into();
            }
            state.members[level] = 0.0.into();
            state.close_groups(code, level + 1);
        };
        if let Some(is_full) = is_full.constant() {
            return if is_full > 0.0 {
                close(self, code)
            };
        }
        // The numbers that change are variables or results of this step, so the block may update them in place.
        let mut closed = self.clone();
        let condition = code.register(is_full);
        code.builder.open_block();
        let gate = code.builder.test(condition);
        close(&mut closed, code);
        let updates = self
            .numbers()
            .zip(closed.numbers())
            .map(|(variable, next)| code.update(variable, next))
            .collect();
        code.builder.close_block(gate, updates, false);
    }
}
