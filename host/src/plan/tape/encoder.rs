//! Giving an expression its registers and constants.

use mathblocks_ops::runtime::tape::{Instruction, NOWHERE, REGISTERS, Tape, tag};

use super::expression::KNOWN;
use super::{Call, Expression, Fragment, Source, Total};
use crate::Operation;

/// A CPU thread spreads each constant of a tape over a tile.
const MAX_CONSTANTS: usize = 256;
/// The work of a fit grows with the square of this.
const MAX_PARAMETERS: usize = 32;

/// Tapes with their instructions and constants. Running them writes the losses, and the fitted constants.
#[derive(Default)]
pub struct TapeSet {
    pub tapes: Vec<Tape>,
    pub code: Vec<Instruction>,
    pub constants: Vec<f64>,
    pub losses: Vec<f64>,
    /// By the number of an operation: whether a tape may call it.
    is_called: Vec<bool>,
}

impl TapeSet {
    /// The functions that these sets call, sorted by their numbers.
    pub fn functions(sets: &[&mut Self]) -> Vec<Operation> {
        let is_called = |number: usize| sets.iter().any(|set| set.is_called.get(number) == Some(&true));
        Operation::all().filter(|operation| is_called(operation.number().into())).collect()
    }

    /// Makes room for so many tapes of a usual length.
    pub fn reserve(&mut self, tapes: usize) {
        self.tapes.reserve(tapes);
        self.code.reserve(32 * tapes);
    }

    /// Empties it, and keeps its memory.
    pub fn clear(&mut self) {
        self.tapes.clear();
        self.code.clear();
        self.constants.clear();
        self.losses.clear();
        self.is_called.fill(false);
    }

    pub fn most_parameters(&self) -> usize {
        self.tapes.iter().map(|tape| tape.parameters.into()).max().unwrap_or(0)
    }

    /// The constants of the tape at this position.
    pub fn constants_of(&self, position: usize) -> std::ops::Range<usize> {
        let end = self.tapes.get(position + 1).map_or(self.constants.len(), |next| next.constants as usize);
        self.tapes[position].constants as usize..end
    }
}

/// What fitting makes small.
#[derive(Clone, Debug)]
pub struct Residual {
    pub fragment: Fragment,
    pub has_holes: bool,
}

/// What a tape computes from a candidate, which is the operand of each fragment.
#[derive(Clone, Copy)]
pub struct Sections<'a> {
    /// Present if the candidate's literals are to be fitted.
    pub residual: Option<&'a Residual>,
    pub loss: &'a Total,
}

/// What the encoder knows about one call.
#[derive(Clone, Copy)]
struct Use {
    is_live: bool,
    /// The position of the last call that reads it.
    last_reader: u32,
    /// Its position among the instructions.
    instruction: u32,
    store: u16,
}

/// Adds tapes to a set. It keeps its working memory between them.
#[derive(Default)]
pub struct Encoder {
    pub set: TapeSet,
    /// The positions of the last tape's parameters among its literals.
    pub fitted: Vec<usize>,
    uses: Vec<Use>,
    other: Expression,
    first_constant: usize,
}

impl Encoder {
    /// Adds the tape for the `candidate` of an expression, and says whether it fits a tape's limits.
    pub fn add(&mut self, expression: &mut Expression, candidate: Source, sections: Sections) -> bool {
        let code = self.set.code.len();
        self.first_constant = self.set.constants.len();
        self.fitted.clear();
        let tape = self.tape(expression, candidate, sections);
        if tape.is_none() {
            self.set.code.truncate(code);
            self.set.constants.truncate(self.first_constant);
        }
        self.set.tapes.extend(tape);
        tape.is_some()
    }

    fn tape(&mut self, expression: &mut Expression, candidate: Source, sections: Sections) -> Option<Tape> {
        let Sections { residual, loss } = sections;
        let mut other = std::mem::take(&mut self.other);
        let start = self.set.code.len() as u32;
        if let Some(residual) = residual.filter(|_| !expression.literals.is_empty()) {
            let own_calls = expression.calls.len();
            let value = expression.append(&residual.fragment, &[candidate]);
            let (value, tangents) = expression.differentiate(value, &mut other);
            expression.calls.truncate(own_calls);
            self.fitted.extend(tangents.iter().map(|&(literal, _)| literal));
            self.set.constants.extend(self.fitted.iter().map(|&literal| expression.literals[literal]));
            if self.fitted.len() > MAX_PARAMETERS {
                return None;
            } else if !self.fitted.is_empty() {
                // Where a residual is missing, its derivatives count as 0. Elsewhere they must be valid.
                let is_missing = residual.has_holes.then(|| other.push(Call::new(KNOWN.is_missing, [value])));
                let mut stored = vec![(value, !residual.has_holes)];
                for (_, tangent) in tangents {
                    let masked = |is_missing| Call::new(KNOWN.choice, [is_missing, Source::ZERO, tangent]);
                    stored.push((
                        is_missing.map_or(tangent, |is_missing| other.push(masked(is_missing))),
                        true,
                    ));
                }
                self.section(&mut other, &stored)?;
            }
        }
        let terms_start = self.set.code.len() as u32;
        let terms = expression.append(&loss.terms, &[candidate]);
        self.section(expression, &[(terms, !loss.has_holes)])?;
        let tail_start = self.set.code.len() as u32;
        if !loss.tail.calls.is_empty() {
            other.clear();
            let total = other.push(copy_of(Source::Operand(0)));
            other.append(&loss.tail, &[total]);
            self.uses.clear();
            self.uses.resize(other.calls.len(), Use { is_live: true, ..UNUSED });
            self.write(&other)?;
        }
        self.other = other;
        Some(Tape {
            sections: [start, terms_start, tail_start, self.set.code.len() as u32],
            constants: self.first_constant as u32,
            parameters: self.fitted.len() as u16,
            is_mean: loss.is_mean.into(),
            has_holes: loss.has_holes.into(),
        })
    }

    /// Writes the calls that store these values, each in a column of its own, and each with whether it must be valid.
    fn section(&mut self, expression: &mut Expression, stored: &[(Source, bool)]) -> Option<()> {
        self.uses.clear();
        self.uses.resize(expression.calls.len(), UNUSED);
        for (column, &(source, is_required)) in (0..).zip(stored) {
            let position = match source {
                Source::Call(position) if self.uses[position].store == NOWHERE => position,
                _ => {
                    expression.push(copy_of(source));
                    self.uses.push(UNUSED);
                    self.uses.len() - 1
                }
            };
            self.uses[position] = Use { is_live: true, store: column, ..UNUSED };
            expression.calls[position].is_required |= is_required;
        }
        self.write(expression)
    }

    /// Writes the live calls and those that they need. A result gets a register only once a call reads it that is not the next.
    fn write(&mut self, expression: &Expression) -> Option<()> {
        for (position, call) in expression.calls.iter().enumerate().rev() {
            if !self.uses[position].is_live {
                continue;
            }
            for &operand in call.operands() {
                if let Source::Call(earlier) = operand {
                    let used = &mut self.uses[earlier];
                    used.is_live = true;
                    used.last_reader = used.last_reader.max(position as u32);
                }
            }
        }
        // By register: the last instruction that reads what it holds, or `u32::MAX` while that is still to come.
        let mut busy_until = [0; REGISTERS];
        for (position, call) in expression.calls.iter().enumerate() {
            if !self.uses[position].is_live {
                continue;
            }
            let own = self.set.code.len() as u32;
            let mut operands = [tag::UNUSED; 4];
            for (encoded, &operand) in operands.iter_mut().zip(call.operands()) {
                *encoded = match operand {
                    Source::Call(earlier) => self.result(earlier, position, &mut busy_until)?,
                    Source::Column(column) => tagged(tag::COLUMN, column),
                    Source::Operand(_) => tag::PREVIOUS,
                    Source::Literal(literal)
                        if let Some(parameter) = self.fitted.iter().position(|&other| other == literal) =>
                    {
                        tagged(tag::CONSTANT, parameter)
                    }
                    Source::Literal(_) | Source::Number(_) => self.constant(expression.number(operand)?)?,
                };
            }
            let function = call.operation.number();
            if self.set.is_called.len() <= usize::from(function) {
                self.set.is_called.resize(usize::from(function) + 1, false);
            }
            self.set.is_called[usize::from(function)] = true;
            self.uses[position].instruction = own;
            self.set.code.push(Instruction {
                operands,
                function,
                keep: NOWHERE,
                store: self.uses[position].store,
                is_required: call.is_required.into(),
            });
        }
        Some(())
    }

    /// The operand through which the call at position `reader` gets the result of an earlier one.
    fn result(&mut self, earlier: usize, reader: usize, busy_until: &mut [u32; REGISTERS]) -> Option<u16> {
        let Use { instruction, last_reader, .. } = self.uses[earlier];
        let own = self.set.code.len() as u32;
        if instruction + 1 == own {
            return Some(tag::PREVIOUS);
        }
        let keep = &mut self.set.code[instruction as usize].keep;
        if *keep == NOWHERE {
            // An instruction reads its operands before it keeps its result.
            *keep = busy_until.iter().position(|&last| last <= instruction)? as u16;
        }
        busy_until[usize::from(*keep)] = if last_reader as usize == reader { own } else { u32::MAX };
        Some(tagged(tag::REGISTER, (*keep).into()))
    }

    fn constant(&mut self, number: f64) -> Option<u16> {
        let first = self.first_constant + self.fitted.len();
        let found = self.set.constants[first..].iter().position(|other| other.to_bits() == number.to_bits());
        let position = found.map_or(self.set.constants.len(), |position| first + position);
        self.set.constants.extend(found.is_none().then_some(number));
        let position = position - self.first_constant;
        (position < MAX_CONSTANTS).then(|| tagged(tag::CONSTANT, position))
    }
}

const UNUSED: Use = Use { is_live: false, last_reader: 0, instruction: 0, store: NOWHERE };

fn tagged(tag: u16, position: usize) -> u16 {
    position as u16 * tag::COUNT + tag
}

/// A call whose result is its operand.
fn copy_of(source: Source) -> Call {
    Call::new(KNOWN.multiply, [source, Source::ONE])
}
