//! A kernel's loads, instructions and stores, for a few elements that a thread carries side by side.

use std::mem::offset_of;
use std::ops::Range;

use foldhash::HashMap;
use mathblocks_ops::Slot;
use mathblocks_ops::runtime::InvalidOperand;

use super::emitter::Emitter;
use super::{Elements, Encoding, Entry, Location, Real, Statement, Truth, Word};
use crate::Operation;
use crate::plan::kernel::{Assignment, Instruction, Kernel, Port, Register, Validity};

/// The most elements that a thread carries.
pub const CARRIED: usize = 4;

/// How calls are made.
#[derive(Clone, Copy, PartialEq)]
pub enum Calls {
    /// Through their fast forms, with [`settled_call`]. Every result is right.
    Settled,
    /// Through whole functions, which makes the shortest code.
    Plain,
}

/// Where a thread holds a kernel's values.
pub struct Registers<'a> {
    pub kernel: &'a Kernel,
    /// By the kernel's register, and then by element. What all elements share is held once.
    reals: Vec<[Real; CARRIED]>,
    /// For each input that is an array, the address of its payload.
    payloads: Vec<Option<Word>>,
    /// For each input that is a table, its address and its length.
    tables: HashMap<Register, [Word; 2]>,
}

fn encoding(port: Port) -> Encoding {
    if matches!(port, Port::Boolean | Port::Flags) { Encoding::Flag } else { Encoding::Double }
}

fn element_at(code: &mut Emitter, payload: Word, index: Word, encoding: Encoding) -> Location {
    let offset = code.multiply(index, encoding.bytes());
    Location { base: code.add(payload, offset), offset: 0 }
}

impl<'a> Registers<'a> {
    /// Loads all that is the same for every element, from the table of slots at `inputs`.
    pub fn new(code: &mut Emitter, kernel: &'a Kernel, inputs: Word) -> Self {
        let mut reals = Vec::from_iter((0..kernel.registers).map(|_| [(); CARRIED].map(|()| code.real())));
        let mut tables = HashMap::default();
        let load = |(k, &port): (usize, &Port)| {
            if let Port::Constant(bits) = port {
                reals[k] = [reals[k][0]; CARRIED];
                code.copy(reals[k][0], f64::from_bits(bits));
                return None;
            }
            let slot = code.load_address(inputs, 8 * k);
            let offset = match port {
                Port::Scalar => offset_of!(Slot, scalar_value),
                Port::Boolean => offset_of!(Slot, boolean_value),
                Port::Table => {
                    let numbers = code.load_address(slot, offset_of!(Slot, data_pointer));
                    tables.insert(k, [numbers, code.load_count(slot, offset_of!(Slot, count))]);
                    return None;
                }
                _ => return Some(code.load_address(slot, offset_of!(Slot, data_pointer))),
            };
            reals[k] = [reals[k][0]; CARRIED];
            code.emit(Statement::LoadShared {
                target: reals[k][0],
                from: Location { base: slot, offset },
                encoding: encoding(port),
            });
            None
        };
        let payloads = kernel.loads.iter().enumerate().map(load).collect();
        Self { kernel, reals, payloads, tables }
    }

    pub fn get(&self, register: Register, element: usize) -> Real {
        self.reals[register][element]
    }

    fn arrays(&self) -> impl Iterator<Item = (Register, Port, Word)> {
        let all = self.kernel.loads.iter().zip(&self.payloads).enumerate();
        all.filter_map(|(register, (&port, &payload))| Some((register, port, payload?)))
    }

    /// Loads one element of each array at `index`, or two neighbours.
    pub fn load(&self, code: &mut Emitter, index: Word, elements: Range<usize>) {
        for (register, port, payload) in self.arrays() {
            let targets = Elements::from_slice(&self.reals[register][elements.clone()]);
            if port == Port::Index {
                let first = code.add(payload, index);
                for (offset, target) in targets.into_iter().enumerate() {
                    let integer = code.add(first, offset);
                    code.emit(Statement::Convert { target, integer });
                }
            } else {
                let from = element_at(code, payload, index, encoding(port));
                code.emit(Statement::Load { targets, from, encoding: encoding(port) });
            }
        }
    }

    /// Starts to fetch the numbers at `index` of each array into the cache.
    pub fn prefetch(&self, code: &mut Emitter, index: Word, condition: Truth) {
        for (_, _, payload) in self.arrays().filter(|&(_, port, _)| port == Port::Numbers) {
            let at = element_at(code, payload, index, Encoding::Double);
            code.emit(Statement::Prefetch { condition, at });
        }
    }

    /// Stores the outputs to these payloads, as [`load`](Self::load) loads. Unless they `are_valid`, the
    /// invalid ones become the one NaN.
    pub fn store(
        &self,
        code: &mut Emitter,
        payloads: &[Word],
        index: Word,
        elements: Range<usize>,
        are_valid: bool,
    ) {
        let encoding = encoding(self.kernel.output_port());
        for (&register, &payload) in self.kernel.stores.iter().zip(payloads) {
            let mut sources = Elements::from_slice(&self.reals[register][elements.clone()]);
            for source in sources.iter_mut().filter(|_| !are_valid) {
                let number = std::mem::replace(source, code.real());
                let is_valid = code.is_finite(number);
                code.keep_if(*source, number, is_valid);
            }
            let to = element_at(code, payload, index, encoding);
            code.emit(Statement::Store { sources, to, encoding });
        }
    }

    /// Makes `all` false unless these elements of all outputs are finite.
    pub fn require_finite_outputs(&self, code: &mut Emitter, all: Truth, elements: usize) {
        for &register in &self.kernel.stores {
            self.reals[register][..elements].iter().for_each(|&number| code.require_finite(all, number));
        }
    }

    /// Whether an input is sure to be valid.
    fn is_valid_input(&self, register: Register) -> bool {
        let port = self.kernel.loads.get(register);
        port.is_some_and(|&port| match port {
            Port::Index => true,
            Port::Constant(bits) => f64::from_bits(bits).is_finite(),
            _ => self.kernel.validity() == Validity::Whole,
        })
    }

    /// Runs a [straight](Kernel::is_straight) kernel through the fast forms alone, so that its code has no branch and no call. The
    /// answer is true if all values were finite, and only then are the results right.
    pub fn run_fast(&self, code: &mut Emitter, elements: usize) -> Truth {
        let all_finite = code.truth();
        // A value is tested only where a function might hide that it is not finite.
        let mut is_tested = Vec::from_iter((0..self.kernel.registers).map(|k| self.is_valid_input(k)));
        self.kernel.for_each_call(|call| {
            let may_hide = call.function().invalid_operand != InvalidOperand::Passed;
            for register in call.operands.into_iter().filter(|_| may_hide) {
                if !std::mem::replace(&mut is_tested[register], true) {
                    self.reals[register][..elements]
                        .iter()
                        .for_each(|&number| code.require_finite(all_finite, number));
                }
            }
            for element in 0..elements {
                code.emit(Statement::Call {
                    target: self.get(call.target, element),
                    operation: call.operation,
                    entry: Entry::Fast,
                    operands: call.operands.map(|register| self.get(register, element)),
                });
            }
            is_tested[call.target] = false;
        });
        self.require_finite_outputs(code, all_finite, elements);
        all_finite
    }

    /// Runs the kernel, whatever its values. Only a straight one takes several elements side by side.
    pub fn run(&self, code: &mut Emitter, elements: usize, calls: Calls) {
        assert!(elements == 1 || self.kernel.is_straight());
        self.instructions(code, &self.kernel.body, elements, calls);
    }

    fn instructions(&self, code: &mut Emitter, instructions: &[Instruction], elements: usize, calls: Calls) {
        let assign = |code: &mut Emitter, &Assignment { target, source }| {
            (0..elements).for_each(|element| code.copy(self.get(target, element), self.get(source, element)));
        };
        for instruction in instructions {
            match instruction {
                Instruction::Copy(copy) => assign(code, copy),
                Instruction::Call(call) => {
                    let uses = Vec::from_iter((0..elements).map(|element| Use {
                        target: self.get(call.target, element),
                        operands: call.operands.map(|register| self.get(register, element)),
                    }));
                    let tested = call.operands.map(|register| !self.is_valid_input(register));
                    match calls {
                        Calls::Settled => settled_call(code, call.operation, &uses, tested),
                        Calls::Plain => {
                            uses.iter().for_each(|one| one.call(code, call.operation, Entry::Step))
                        }
                    }
                }
                &Instruction::Lookup { target, table, index } => {
                    let [table, count] = self.tables[&table];
                    code.emit(Statement::Lookup {
                        target: self.get(target, 0),
                        table,
                        count,
                        index: self.get(index, 0),
                    });
                }
                &Instruction::Accumulate { sum, term, factor } => {
                    let factor = factor.map(|factor| self.get(factor, 0));
                    code.emit(Statement::Accumulate { sum, term: self.get(term, 0), factor });
                }
                &Instruction::Total { target, sum, divisor } => {
                    code.emit(Statement::Total {
                        target: self.get(target, 0),
                        sum,
                        divisor: self.get(divisor, 0),
                    });
                }
                Instruction::Block(block) => {
                    let start = code.label();
                    code.place(start);
                    self.instructions(code, &block.test, elements, calls);
                    let enters = code.is_positive(self.get(block.condition, 0));
                    code.unless(!enters, |code| {
                        self.instructions(code, &block.body, elements, calls);
                        block.updates.iter().for_each(|update| assign(code, update));
                        if block.repeats {
                            code.jump(start);
                        }
                    });
                }
            }
        }
    }
}

/// The registers of one element in a call.
pub struct Use {
    pub target: Real,
    pub operands: [Real; 4],
}

impl Use {
    fn call(&self, code: &mut Emitter, operation: Operation, entry: Entry) {
        code.emit(Statement::Call { target: self.target, operation, entry, operands: self.operands });
    }
}

/// A whole function with its fast form in place. An undecided result is settled at once, on a rare branch.
/// `tested` says which operands may be invalid.
pub fn settled_call(code: &mut Emitter, operation: Operation, uses: &[Use], tested: [bool; 4]) {
    let function = operation.element_function().expect("kernels call only element-wise operations");
    uses.iter().for_each(|one| one.call(code, operation, Entry::Fast));
    if function.invalid_operand != InvalidOperand::Tested {
        return;
    }
    let tested = Vec::from_iter((0..operation.arity()).filter(|&k| tested[k]));
    for one in uses {
        let are_valid = code.truth();
        tested.iter().for_each(|&k| code.require_finite(are_valid, one.operands[k]));
        if function.slow.is_some() {
            let is_decided = code.is_finite(one.target);
            let is_open = code.and(are_valid, !is_decided);
            code.unless(!is_open, |code| one.call(code, operation, Entry::Slow));
        }
        if !tested.is_empty() {
            code.keep_if(one.target, one.target, are_valid);
        }
    }
}
