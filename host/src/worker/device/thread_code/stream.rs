//! A kernel that stores its outputs: each thread loops over its share of the elements.
//!
//! A block takes a *tile* at a time, in which each thread has one or two pairs of neighbours. The first loop
//! takes whole tiles through the fast forms. The second goes back to a thread's tiles from the first where
//! that was not enough to the last, and takes their elements one by one. The first loop then needs no call,
//! so its values never leave their registers.

use std::mem::offset_of;

use mathblocks_ops::Slot;
use mathblocks_ops::runtime::BLOCK_THREADS;

use super::elements::{CARRIED, Calls, Registers};
use super::emitter::Emitter;
use super::{Caller, Integer, IntegerOperator, Position, Statement, ThreadCode, Truth, Word};
use crate::plan::kernel::{End, Kernel, Validity};

/// The elements from one of a thread's pairs to its next in a tile.
const ROW: usize = 2 * BLOCK_THREADS;
/// A second copy of a longer kernel would cost more to compile than it saves.
const MAX_FAST_CALLS: usize = 256;

/// Whether a thread computes so long between its loads that the memory would idle, yet not long enough to hide them.
pub fn reads_ahead(kernel: &Kernel) -> bool {
    kernel.is_short() && kernel.has_slow()
}

struct Stream<'a> {
    registers: Registers<'a>,
    /// The payload of each output.
    outputs: Vec<Word>,
    count: Word,
    /// Whether this thread has stored nothing that makes a whole output invalid.
    all_finite: Truth,
}

pub fn stream(kernel: &Kernel, caller: Caller) -> ThreadCode {
    let mut emitter = Emitter::default();
    let code = &mut emitter;
    let [inputs, output_slots] = [code.word(), code.word()];
    let registers = Registers::new(code, kernel, inputs);
    let payload = |k| code.load_address(output_slots, k * size_of::<Slot>() + offset_of!(Slot, data_pointer));
    let outputs = (0..kernel.stores.len()).map(payload).collect();
    let count = if kernel.end == End::Samples {
        code.load_count(output_slots, offset_of!(Slot, count))
    } else {
        let count = code.word();
        code.emit(Statement::Begin { count });
        count
    };
    let stream = Stream { registers, outputs, count, all_finite: code.truth() };
    if caller == Caller::Repetition {
        // A sample's payload need not be aligned for pairs.
        let first = code.position(Position::ThreadInBlock);
        stream.singly(code, first, BLOCK_THREADS.into())
    } else if !kernel.is_straight() {
        let [first, stride] = grid_stride(code, 1, BLOCK_THREADS);
        stream.singly(code, first, stride.into())
    } else {
        stream.in_tiles(code)
    }
    if kernel.end != End::Samples {
        // The vote must come before the call. `ptxas` has let threads that left the loop early run on into a
        // callee, which then overwrote the registers that a warp shares under those still in the loop.
        let all_finite = code.vote(stream.all_finite);
        let thread = code.position(Position::ThreadInBlock);
        let follows = code.is_less(0, thread);
        code.unless(follows, |code| code.emit(Statement::End { all_finite }));
    }
    emitter.finish(caller, Vec::new())
}

/// A thread's first element and the step to its next, if a thread takes `width` and a block takes `tile` at a time.
fn grid_stride(code: &mut Emitter, width: usize, tile: usize) -> [Word; 2] {
    let [thread, block, blocks] =
        [Position::ThreadInBlock, Position::BlockInGrid, Position::BlockCount].map(|of| code.position(of));
    let within = code.multiply(thread, width);
    let start = code.multiply(block, tile);
    [code.add(start, within), code.multiply(blocks, tile)]
}

impl Stream<'_> {
    fn is_whole(&self) -> bool {
        self.registers.kernel.validity() == Validity::Whole
    }

    fn one_element(&self, code: &mut Emitter, index: Word, calls: Calls) {
        self.registers.load(code, index, 0..1);
        self.registers.run(code, 1, calls);
        self.registers.store(code, &self.outputs, index, 0..1, self.is_whole());
        if self.is_whole() {
            self.registers.require_finite_outputs(code, self.all_finite, 1);
        }
    }

    /// One element at a time, from `index` on.
    fn singly(&self, code: &mut Emitter, index: Word, stride: Integer) {
        code.repeat_while(
            |code| code.is_less(index, self.count),
            |code| {
                self.one_element(code, index, Calls::Settled);
                code.update(index, IntegerOperator::Add, stride);
            },
        );
    }

    fn in_tiles(&self, code: &mut Emitter) {
        let kernel = self.registers.kernel;
        // A short kernel waits for memory, so each thread loads more before it computes.
        let pairs = if kernel.is_short() { CARRIED / 2 } else { 1 };
        let [first, stride] = grid_stride(code, 2, pairs * ROW);
        // The tiles that are left for the second loop start here, and end before there.
        let deferred_start = code.add(usize::MAX, 0);
        let deferred_end = code.add(0, 0);
        code.repeat_while(
            |code| code.is_less(first, self.count),
            |code| {
                let done = code.label();
                if kernel.body.len() <= MAX_FAST_CALLS {
                    self.read_ahead(code, first, stride, pairs);
                    let last = code.add(first, (pairs - 1) * ROW + 1);
                    let is_complete = code.is_less(last, self.count);
                    code.unless(!is_complete, |code| {
                        let is_right = self.complete_tile(code, first, pairs);
                        code.jump_if(is_right, done);
                    });
                }
                code.update(deferred_start, IntegerOperator::Minimum, first);
                let next = code.add(first, 1);
                code.assign(deferred_end, next);
                code.place(done);
                code.update(first, IntegerOperator::Add, stride);
            },
        );
        code.repeat_while(
            |code| {
                let has_more = code.is_less(deferred_start, deferred_end);
                code.and(has_more, self.all_finite)
            },
            |code| {
                self.careful_tile(code, deferred_start, pairs);
                code.update(deferred_start, IntegerOperator::Add, stride);
            },
        );
    }

    /// Starts to fetch the thread's pairs of its next tile into the cache.
    fn read_ahead(&self, code: &mut Emitter, first: Word, stride: Word, pairs: usize) {
        if reads_ahead(self.registers.kernel) {
            let next = code.add(first, stride);
            let end = code.add(next, pairs * ROW);
            let exists = code.is_less(end, self.count);
            for pair in 0..pairs {
                let index = code.add(next, pair * ROW);
                self.registers.prefetch(code, index, exists);
            }
        }
    }

    /// Computes and stores all of a thread's pairs in a tile, and tells whether the results are sure to be right.
    fn complete_tile(&self, code: &mut Emitter, first: Word, pairs: usize) -> Truth {
        let registers = &self.registers;
        let indices = Vec::from_iter((0..pairs).map(|pair| code.add(first, pair * ROW)));
        for (pair, &index) in indices.iter().enumerate() {
            registers.load(code, index, 2 * pair..2 * pair + 2);
        }
        let is_settled = registers.kernel.expects_invalid() && !self.is_whole();
        let is_right = if is_settled {
            registers.run(code, 2 * pairs, Calls::Settled);
            code.truth()
        } else {
            registers.run_fast(code, 2 * pairs)
        };
        for (pair, &index) in indices.iter().enumerate() {
            registers.store(code, &self.outputs, index, 2 * pair..2 * pair + 2, !is_settled);
        }
        is_right
    }

    /// Takes a thread's elements of a tile one by one.
    fn careful_tile(&self, code: &mut Emitter, first: Word, pairs: usize) {
        let index = code.add(first, 0);
        let end = code.add(first, pairs * ROW);
        code.update(end, IntegerOperator::Minimum, self.count);
        code.repeat_while(
            |code| code.is_less(index, end),
            |code| {
                self.one_element(code, index, Calls::Plain);
                // After an even element comes its neighbour, and after an odd one the thread's next pair.
                let is_odd = code.integer(IntegerOperator::And, index, 1);
                let gap = code.multiply(is_odd, ROW - 2);
                code.update(index, IntegerOperator::Add, gap);
                code.update(index, IntegerOperator::Add, 1);
            },
        );
    }
}
