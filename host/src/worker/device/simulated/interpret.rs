//! One simulated thread's run of [`ThreadCode`], statement by statement.

use mathblocks_ops::runtime::{Access, LaunchWith, RunningSum, Simulator, Thread, chain};

use super::grid::GridThread;
use crate::worker::device::thread_code::{
    Condition, Encoding, Entry, Integer, IntegerOperator, Location, Number, Position, Statement, ThreadCode,
};

/// Thread code, with the position of each label.
pub struct Runnable {
    code: ThreadCode,
    labels: Vec<usize>,
}

struct Machine<'a> {
    thread: &'a GridThread<'a>,
    words: Vec<u64>,
    reals: Vec<f64>,
    truths: Vec<bool>,
    sums: Vec<RunningSum>,
}

impl Runnable {
    pub fn new(code: ThreadCode) -> Self {
        let mut labels = vec![0; code.counts.labels];
        for (position, statement) in code.statements.iter().enumerate() {
            if let Statement::Label(label) = statement {
                labels[label.0] = position;
            }
        }
        Self { code, labels }
    }

    /// The results, from these values of the first registers.
    ///
    /// # Safety
    /// They are what the code's [caller](ThreadCode::caller) promises. Code that is a kernel needs its `launch`.
    pub unsafe fn run<const N: usize>(
        &self,
        thread: &GridThread,
        words: &[u64],
        reals: &[f64],
        launch: Option<LaunchWith>,
    ) -> [f64; N] {
        let counts = self.code.counts;
        let mut machine = Machine {
            thread,
            words: vec![super::POISON; counts.words],
            reals: vec![f64::from_bits(super::POISON); counts.reals],
            truths: vec![false; counts.truths],
            sums: (0..counts.sums).map(|_| RunningSum::EMPTY).collect(),
        };
        machine.words[..words.len()].copy_from_slice(words);
        machine.reals[..reals.len()].copy_from_slice(reals);
        let mut position = 0;
        while let Some(statement) = self.code.statements.get(position) {
            position += 1;
            match *statement {
                Statement::Branch { to, condition, .. } => {
                    if condition.is_none_or(|condition| machine.holds(condition)) {
                        position = self.labels[to.0];
                    }
                }
                // SAFETY: the caller's duty.
                _ => unsafe { machine.execute(statement, launch) },
            }
        }
        std::array::from_fn(|k| machine.reals[self.code.results[k].0])
    }
}

/// # Safety
/// The element is readable.
unsafe fn read(address: *const u8, encoding: Encoding) -> f64 {
    // SAFETY: the caller's duty.
    unsafe {
        match encoding {
            Encoding::Double => *address.cast(),
            Encoding::Flag => (*address.cast::<i32>() != 0).into(),
        }
    }
}

impl Machine<'_> {
    fn integer(&self, integer: Integer) -> u64 {
        match integer {
            Integer::Register(word) => self.words[word.0],
            Integer::Constant(constant) => constant,
        }
    }

    fn number(&self, number: Number) -> f64 {
        match number {
            Number::Register(real) => self.reals[real.0],
            Number::Constant(constant) => constant,
        }
    }

    fn holds(&self, condition: Condition) -> bool {
        self.truths[condition.truth.0] != condition.is_negated
    }

    fn address<T>(&self, location: Location) -> *mut T {
        (self.words[location.base.0] as usize + location.offset) as *mut T
    }

    /// The address of some elements, with the access checked.
    fn elements(&self, access: Access, location: Location, bytes: usize) -> *mut u8 {
        let address = self.address::<u8>(location);
        if !address.addr().is_multiple_of(bytes) {
            self.thread.report(format_args!("an access of {bytes} bytes that is not aligned"));
        }
        self.thread.touch(access, address.addr(), bytes);
        address
    }

    /// # Safety
    /// As for [`Runnable::run`].
    unsafe fn execute(&mut self, statement: &Statement, launch: Option<LaunchWith>) {
        // SAFETY: the caller's duty, and the code reaches only the slots and payloads of its launch.
        unsafe {
            match *statement {
                Statement::Position { target, position } => {
                    let (thread, block, blocks) = self.thread.position();
                    self.words[target.0] = match position {
                        Position::ThreadInBlock => thread,
                        Position::BlockInGrid => block,
                        Position::BlockCount => blocks,
                    } as u64;
                }
                Statement::Integer { target, operator, left, right } => {
                    let operator = match operator {
                        IntegerOperator::Add => u64::wrapping_add,
                        IntegerOperator::Multiply => u64::wrapping_mul,
                        IntegerOperator::Minimum => u64::min,
                        IntegerOperator::And => |left, right| left & right,
                    };
                    self.words[target.0] = operator(self.integer(left), self.integer(right));
                }
                Statement::IsLess { target, left, right } => {
                    self.truths[target.0] = self.integer(left) < self.integer(right);
                }
                Statement::IsFinite { target, number } => {
                    self.truths[target.0] = self.reals[number.0].is_finite()
                }
                Statement::IsPositive { target, number } => {
                    self.truths[target.0] = self.reals[number.0] > 0.0
                }
                Statement::And { target, left, right } => {
                    self.truths[target.0] = self.truths[left.0] && self.holds(right)
                }
                Statement::Convert { target, integer } => self.reals[target.0] = self.words[integer.0] as f64,
                Statement::Copy { target, source } => self.reals[target.0] = self.number(source),
                Statement::Select { target, condition, if_true, if_false } => {
                    self.reals[target.0] =
                        self.number(if self.truths[condition.0] { if_true } else { if_false });
                }
                Statement::LoadAddress { target, from } => self.words[target.0] = *self.address(from),
                Statement::LoadCount { target, from } => {
                    self.words[target.0] = *self.address::<i32>(from) as u64
                }
                Statement::Load { ref targets, from, encoding } => {
                    let first = self.elements(Access::Read, from, targets.len() * encoding.bytes());
                    for (k, target) in targets.iter().enumerate() {
                        self.reals[target.0] = read(first.add(k * encoding.bytes()), encoding);
                    }
                }
                Statement::LoadShared { target, from, encoding } => {
                    self.reals[target.0] = read(self.address(from), encoding);
                }
                Statement::Store { ref sources, to, encoding } => {
                    let first = self.elements(Access::Write, to, sources.len() * encoding.bytes());
                    for (k, number) in sources.iter().map(|source| self.reals[source.0]).enumerate() {
                        match encoding {
                            Encoding::Double => *first.cast::<f64>().add(k) = number,
                            Encoding::Flag => *first.cast::<i32>().add(k) = (number > 0.0).into(),
                        }
                    }
                }
                Statement::Prefetch { condition, at } => {
                    if self.truths[condition.0] {
                        self.elements(Access::Read, at, 8);
                    }
                }
                Statement::Call { target, operation, entry, operands } => {
                    let function = operation.element_function().expect("kernels call only element functions");
                    let words = operands.map(|operand| self.reals[operand.0]);
                    self.reals[target.0] = match entry {
                        Entry::Fast => function.fast(words),
                        Entry::Slow => function.slow.expect("it has a slow form")(words),
                        Entry::Step => (function.step)(words),
                    };
                }
                Statement::Lookup { target, table, count, index } => {
                    let index = self.reals[index.0];
                    let position = index as u64;
                    self.reals[target.0] = if position < self.words[count.0] && position as f64 == index {
                        let location = Location { base: table, offset: 8 * position as usize };
                        read(self.elements(Access::Read, location, 8), Encoding::Double)
                    } else {
                        f64::NAN
                    };
                }
                Statement::Accumulate { sum, term, factor: None } => self.sums[sum].add(self.reals[term.0]),
                Statement::Accumulate { sum, term, factor: Some(factor) } => {
                    self.sums[sum].add_product(self.reals[term.0], self.reals[factor.0]);
                }
                Statement::Total { target, sum, divisor } => {
                    self.reals[target.0] = self.sums[sum].take(self.reals[divisor.0])
                }
                Statement::Begin { count } => {
                    let LaunchWith(launch, arrays) = launch.expect("the code is a kernel");
                    self.words[count.0] = chain::begin(launch, arrays) as u64;
                }
                Statement::Vote { target, operand } => {
                    self.truths[target.0] = chain::vote(Thread::new(self.thread), self.truths[operand.0]);
                }
                Statement::End { all_finite } => {
                    let LaunchWith(launch, arrays) = launch.expect("the code is a kernel");
                    chain::end(Thread::new(self.thread), launch, arrays, self.truths[all_finite.0]);
                }
                Statement::Label(_) | Statement::Branch { .. } => {}
            }
        }
    }
}
