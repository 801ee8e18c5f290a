//! What one GPU thread does for a [`Kernel`](crate::plan::kernel::Kernel): its loops over memory, its tests of
//! validity, and its calls. CUDA prints each statement as PTX, and the simulated device runs the same list.
//!
//! It holds no arithmetic on values and none of the user's text.

mod dispatch;
mod elements;
mod emitter;
mod stream;
mod terms;

use smallvec::SmallVec;

use super::launch::Code;
use crate::Operation;
use crate::plan::Work;
use crate::plan::kernel::End;

#[cfg(feature = "cuda")]
pub use stream::reads_ahead;

/// A register for a 64-bit integer or an address.
#[derive(Clone, Copy, Debug)]
pub struct Word(pub usize);

/// A register for a double.
#[derive(Clone, Copy, Debug)]
pub struct Real(pub usize);

/// A register for true or false.
#[derive(Clone, Copy, Debug)]
pub struct Truth(pub usize);

#[derive(Clone, Copy, Debug)]
pub struct Label(pub usize);

#[derive(Clone, Copy, Debug)]
pub enum Integer {
    Register(Word),
    Constant(u64),
}

#[derive(Clone, Copy, Debug)]
pub enum Number {
    Register(Real),
    Constant(f64),
}

#[derive(Clone, Copy, Debug)]
pub struct Condition {
    pub truth: Truth,
    pub is_negated: bool,
}

#[derive(Clone, Copy, Debug)]
pub enum IntegerOperator {
    Add,
    Multiply,
    Minimum,
    And,
}

#[derive(Clone, Copy, Debug)]
pub enum Position {
    ThreadInBlock,
    BlockInGrid,
    BlockCount,
}

#[derive(Clone, Copy, Debug)]
pub struct Location {
    pub base: Word,
    pub offset: usize,
}

/// How an element lies in memory.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Encoding {
    Double,
    /// A 32-bit integer, which is 0 or 1 in a register.
    Flag,
}

/// An entry point of an element function.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Entry {
    /// Has no branches, and gives something not finite where it cannot decide.
    Fast,
    /// Decides those, for valid operands.
    Slow,
    /// Both, for any operands.
    Step,
}

/// One element, or two neighbours, which move in one aligned access.
pub type Elements = SmallVec<[Real; 2]>;

#[derive(Clone, Debug)]
pub enum Statement {
    Position {
        target: Word,
        position: Position,
    },
    Integer {
        target: Word,
        operator: IntegerOperator,
        left: Integer,
        right: Integer,
    },
    IsLess {
        target: Truth,
        left: Integer,
        right: Integer,
    },
    IsFinite {
        target: Truth,
        number: Real,
    },
    IsPositive {
        target: Truth,
        number: Real,
    },
    And {
        target: Truth,
        left: Truth,
        right: Condition,
    },
    Convert {
        target: Real,
        integer: Word,
    },
    Copy {
        target: Real,
        source: Number,
    },
    Select {
        target: Real,
        condition: Truth,
        if_true: Number,
        if_false: Number,
    },
    /// Loads an address from a slot or from a table of slots.
    LoadAddress {
        target: Word,
        from: Location,
    },
    /// Loads a slot's count.
    LoadCount {
        target: Word,
        from: Location,
    },
    /// Loads the value of a slot that holds a scalar or a boolean.
    LoadShared {
        target: Real,
        from: Location,
        encoding: Encoding,
    },
    /// Loads elements that earlier launches wrote, so it may use the read-only cache.
    Load {
        targets: Elements,
        from: Location,
        encoding: Encoding,
    },
    Store {
        sources: Elements,
        to: Location,
        encoding: Encoding,
    },
    Prefetch {
        condition: Truth,
        at: Location,
    },
    Call {
        target: Real,
        operation: Operation,
        entry: Entry,
        operands: [Real; 4],
    },
    /// Loads the number at `index` of the `count` that start at `table`, or gives NaN if there is none.
    Lookup {
        target: Real,
        table: Word,
        count: Word,
        index: Real,
    },
    /// Adds to one of the thread's running sums, which start empty.
    Accumulate {
        sum: usize,
        term: Real,
        factor: Option<Real>,
    },
    /// Divides and rounds a running sum, and empties it.
    Total {
        target: Real,
        sum: usize,
        divisor: Real,
    },
    /// Checks the launch's operands, and gives the number of elements to compute.
    Begin {
        count: Word,
    },
    /// Waits for the block, and tells whether the operand is true in all its threads.
    Vote {
        target: Truth,
        operand: Truth,
    },
    /// Says that the block is done. One of its threads reaches this, after a vote.
    End {
        all_finite: Truth,
    },
    Label(Label),
    /// It `is_uniform` if all threads of a warp go the same way.
    Branch {
        to: Label,
        condition: Option<Condition>,
        #[cfg_attr(not(feature = "cuda"), expect(dead_code))]
        is_uniform: bool,
    },
}

/// Who runs the statements, and what the first registers hold at the start.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Caller {
    /// They are a kernel of their own. Words 0 and 1 address its launch's table of inputs and its output slots.
    Launch,
    /// One block calls them for each sample of a batch, with a launch as above that it has just written.
    Repetition,
    /// A reduction asks for one element of each operand. Words 0 and 1 are the table of inputs and the index.
    Reduction,
    /// The interpreter asks for one function. Word 0 is its number, and the first reals are the operands' elements.
    Interpreter,
}

#[derive(Debug)]
pub struct ThreadCode {
    #[cfg_attr(not(feature = "cuda"), expect(dead_code))]
    pub caller: Caller,
    pub statements: Vec<Statement>,
    pub counts: Counts,
    /// What the caller gets.
    pub results: Vec<Real>,
}

/// How many registers of each type, and how many labels and running sums, there are.
#[derive(Clone, Copy, Debug, Default)]
pub struct Counts {
    pub words: usize,
    pub reals: usize,
    pub truths: usize,
    pub labels: usize,
    pub sums: usize,
}

impl ThreadCode {
    /// The generated part of a kernel, if it has one.
    pub fn of(code: &Code) -> Option<Self> {
        match code {
            Code::Step(Work::Chain(kernel)) => Some(match kernel.end {
                End::Reduction(_) => terms::terms(kernel),
                End::Array(_) | End::Samples => stream::stream(kernel, Caller::Launch),
            }),
            Code::Repeat(Work::Chain(kernel)) => Some(stream::stream(kernel, Caller::Repetition)),
            Code::Interpreter(functions) | Code::Tapes(functions) => Some(dispatch::dispatch(functions)),
            _ => None,
        }
    }
}

impl Encoding {
    pub fn bytes(self) -> usize {
        match self {
            Self::Double => 8,
            Self::Flag => 4,
        }
    }
}

impl From<Word> for Integer {
    fn from(register: Word) -> Self {
        Self::Register(register)
    }
}

impl From<usize> for Integer {
    fn from(constant: usize) -> Self {
        Self::Constant(constant as u64)
    }
}

impl From<Real> for Number {
    fn from(register: Real) -> Self {
        Self::Register(register)
    }
}

impl From<f64> for Number {
    fn from(constant: f64) -> Self {
        Self::Constant(constant)
    }
}

impl From<Truth> for Condition {
    fn from(truth: Truth) -> Self {
        Self { truth, is_negated: false }
    }
}

impl std::ops::Not for Truth {
    type Output = Condition;

    fn not(self) -> Condition {
        Condition { truth: self, is_negated: true }
    }
}
