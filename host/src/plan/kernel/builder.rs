//! Building a kernel with a new register for each value, and then packing those into few.

use super::{Assignment, Block, Call, End, Instruction, Kernel, Port, Register};
use crate::Operation;

/// Takes instructions in order. It can be used again after [`finish`](Self::finish), and keeps its memory.
#[derive(Default)]
pub struct KernelBuilder {
    loads: Vec<Port>,
    /// For each value, its final register if it has one. Only inputs have one from the start.
    places: Vec<Option<Register>>,
    /// The instructions of the innermost block so far.
    instructions: Vec<Instruction>,
    /// The instructions of the blocks around it, from the outermost.
    outer: Vec<Vec<Instruction>>,
    free: Vec<Register>,
    sums: usize,
}

/// A block's test, while its body is being added.
pub struct Test {
    instructions: Vec<Instruction>,
    condition: Register,
}

impl KernelBuilder {
    fn new_value(&mut self, place: Option<Register>) -> Register {
        self.places.push(place);
        self.places.len() - 1
    }

    /// Adds an input. It is loaded first, wherever this is called.
    pub fn load(&mut self, port: Port) -> Register {
        self.loads.push(port);
        self.new_value(Some(self.loads.len() - 1))
    }

    pub fn call(&mut self, operation: Operation, operands: &[Register]) -> Register {
        let operands = std::array::from_fn(|k| operands[k.min(operands.len() - 1)]);
        let target = self.new_value(None);
        self.instructions.push(Instruction::Call(Call { operation, operands, target }));
        target
    }

    /// A copy of `source` that a later block may update.
    pub fn variable(&mut self, source: Register) -> Register {
        let target = self.new_value(None);
        self.instructions.push(Instruction::Copy(Assignment { target, source }));
        target
    }

    pub fn lookup(&mut self, table: Register, index: Register) -> Register {
        let target = self.new_value(None);
        self.instructions.push(Instruction::Lookup { target, table, index });
        target
    }

    pub fn accumulate(&mut self, sum: usize, term: Register, factor: Option<Register>) {
        self.instructions.push(Instruction::Accumulate { sum, term, factor });
    }

    pub fn total(&mut self, sum: usize, divisor: Register) -> Register {
        let target = self.new_value(None);
        self.sums = self.sums.max(sum + 1);
        self.instructions.push(Instruction::Total { target, sum, divisor });
        target
    }

    /// Starts a [`Block`]. The instructions that follow are its test.
    pub fn open_block(&mut self) {
        self.outer.push(std::mem::take(&mut self.instructions));
    }

    /// Ends the test. The instructions that follow are the body.
    pub fn test(&mut self, condition: Register) -> Test {
        Test { instructions: std::mem::take(&mut self.instructions), condition }
    }

    /// Ends the block with its updates of [variables](Self::variable), which all happen together.
    pub fn close_block(&mut self, test: Test, mut updates: Vec<Assignment>, repeats: bool) {
        updates.retain(|update| update.source != update.target);
        for k in 0..updates.len() {
            if updates.iter().any(|other| other.target == updates[k].source) {
                updates[k].source = self.variable(updates[k].source);
            }
        }
        let body = std::mem::replace(&mut self.instructions, self.outer.pop().expect("the block was opened"));
        let block = Block { repeats, test: test.instructions, condition: test.condition, body, updates };
        self.instructions.push(Instruction::Block(block.into()));
    }

    /// The kernel that stores these values, without the instructions that they do not need.
    pub fn finish(&mut self, stores: &[Register], end: End) -> Kernel {
        let mut packer =
            Packer { places: &mut self.places, free: &mut self.free, registers: self.loads.len() };
        let stores = stores.iter().map(|&value| packer.read(value)).collect();
        packer.pack(&mut self.instructions);
        let registers = packer.registers;
        self.places.clear();
        self.free.clear();
        // Draining copies them into lists of the exact size.
        let body = self.instructions.drain(..).collect();
        Kernel {
            loads: self.loads.drain(..).collect(),
            body,
            stores,
            registers,
            sums: std::mem::take(&mut self.sums),
            end,
        }
    }
}

/// Walks backwards, so that a value gets its register at its last use and frees it where it is made.
struct Packer<'a> {
    places: &'a mut [Option<Register>],
    free: &'a mut Vec<Register>,
    registers: usize,
}

impl Packer<'_> {
    fn read(&mut self, value: Register) -> Register {
        *self.places[value].get_or_insert_with(|| {
            self.free.pop().unwrap_or_else(|| {
                self.registers += 1;
                self.registers - 1
            })
        })
    }

    /// Renames the registers of an instruction that makes a value, and tells whether anything reads that.
    fn define(&mut self, target: &mut Register, operands: &mut [Register]) -> bool {
        let Some(place) = self.places[*target].take() else { return false };
        operands.iter_mut().for_each(|operand| *operand = self.read(*operand));
        self.free.push(place);
        *target = place;
        true
    }

    fn pack(&mut self, instructions: &mut Vec<Instruction>) {
        instructions.reverse();
        instructions.retain_mut(|instruction| match instruction {
            Instruction::Call(call) => self.define(&mut call.target, &mut call.operands),
            Instruction::Copy(copy) => self.define(&mut copy.target, std::slice::from_mut(&mut copy.source)),
            Instruction::Lookup { target, table, index } => {
                *table = self.read(*table);
                self.define(target, std::slice::from_mut(index))
            }
            Instruction::Accumulate { term, factor, .. } => {
                *term = self.read(*term);
                *factor = factor.map(|factor| self.read(factor));
                true
            }
            Instruction::Total { target, divisor, .. } => {
                // It empties its sum, so it stays even if nothing reads it.
                self.read(*target);
                self.define(target, std::slice::from_mut(divisor))
            }
            Instruction::Block(block) => {
                self.pack_block(block);
                true
            }
        });
        instructions.reverse();
    }

    fn pack_block(&mut self, block: &mut Block) {
        // What comes from outside is read again in the next round, so it lives through the whole block.
        let mut made = foldhash::HashSet::default();
        visit_block(block, &mut |target, operands| {
            for &operand in operands.iter().filter(|operand| !made.contains(*operand)) {
                self.read(operand);
            }
            made.extend(target);
        });
        for update in &mut block.updates {
            *update = Assignment { target: self.read(update.target), source: self.read(update.source) };
        }
        self.pack(&mut block.body);
        block.condition = self.read(block.condition);
        self.pack(&mut block.test);
    }
}

/// Takes the value that an instruction makes, and those that it uses.
type Visitor<'a> = dyn FnMut(Option<Register>, &[Register]) + 'a;

fn visit_block(block: &Block, visit: &mut Visitor) {
    visit_instructions(&block.test, visit);
    visit(None, &[block.condition]);
    visit_instructions(&block.body, visit);
    block.updates.iter().for_each(|update| visit(None, &[update.target, update.source]));
}

fn visit_instructions(instructions: &[Instruction], visit: &mut Visitor) {
    for instruction in instructions {
        match instruction {
            Instruction::Call(call) => visit(Some(call.target), &call.operands),
            Instruction::Copy(copy) => visit(Some(copy.target), &[copy.source]),
            &Instruction::Lookup { target, index, .. } => visit(Some(target), &[index]),
            &Instruction::Accumulate { term, factor, .. } => visit(None, &[term, factor.unwrap_or(term)]),
            &Instruction::Total { target, divisor, .. } => visit(Some(target), &[divisor]),
            Instruction::Block(block) => visit_block(block, visit),
        }
    }
}
