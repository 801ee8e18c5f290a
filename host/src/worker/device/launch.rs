//! What a device is asked to run: kernels, and their typed parameters.

use std::marker::PhantomData;
use std::sync::Arc;

use mathblocks_ops::Slot;
use mathblocks_ops::runtime::interpreter::Formulas;
use mathblocks_ops::runtime::repeat::Repetitions;
use mathblocks_ops::runtime::screening::{Choice, ColumnSummary, Gathering};
use mathblocks_ops::runtime::tape::Tapes;
use mathblocks_ops::runtime::{Job, Launch, LaunchWith};

use crate::Operation;
use crate::plan::Work;
use crate::plan::kernel::{End, Kernel};

/// Where a `T` lies in a device's memory.
pub struct Address<T>(u64, PhantomData<fn() -> T>);

impl<T> Address<T> {
    /// Only the code that lays out an arena knows what lies where.
    pub fn in_arena(base: u64, offset: usize) -> Self {
        Self(base + offset as u64, PhantomData)
    }

    pub fn get(self) -> u64 {
        self.0
    }

    fn pointer(self) -> *mut T {
        self.0 as *mut T
    }
}

impl<T> Clone for Address<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Address<T> {}

/// The addresses of a step's operands' slots, one after another.
#[derive(Clone, Copy)]
pub struct OperandTable {
    pub first: Address<Address<Slot>>,
    pub len: usize,
}

/// Which kernel runs. Kernels are compiled and kept by this.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Code {
    Step(Work),
    /// An operation or a panel, for many sets of operands.
    Repeat(Work),
    /// Chains that use these element functions, which are sorted by their numbers.
    Interpreter(Arc<[Operation]>),
    /// Tapes that use such a list of functions.
    Tapes(Arc<[Operation]>),
    Choice,
    Gathering,
    ColumnSummary,
}

impl Code {
    /// Its chain, if it is a generated loop, whose blocks never wait for each other.
    pub fn streamed(&self) -> Option<&Kernel> {
        let Self::Step(Work::Chain(kernel)) = self else { return None };
        (!matches!(kernel.end, End::Reduction(_))).then_some(kernel)
    }
}

/// A kernel with the parameters that it takes.
#[derive(Clone)]
pub enum Task {
    Step(StepTask),
    Repeat(Work, Address<Repetitions>),
    Interpret(Arc<[Operation]>, Address<Formulas>),
    RunTapes(Arc<[Operation]>, Address<Tapes>),
    Choose(Address<Choice>),
    Gather(Address<Gathering>),
    Summarise(Address<ColumnSummary>),
}

#[derive(Clone)]
pub struct StepTask {
    pub work: Work,
    pub operands: OperandTable,
    /// A batch's chain has further output slots after it.
    pub output: Address<Slot>,
    pub scratch_words: usize,
}

impl Task {
    pub fn code(&self) -> Code {
        match self {
            Self::Step(step) => Code::Step(step.work.clone()),
            Self::Repeat(work, _) => Code::Repeat(work.clone()),
            Self::Interpret(functions, _) => Code::Interpreter(functions.clone()),
            Self::RunTapes(functions, _) => Code::Tapes(functions.clone()),
            Self::Choose(_) => Code::Choice,
            Self::Gather(_) => Code::Gathering,
            Self::Summarise(_) => Code::ColumnSummary,
        }
    }
}

impl Work {
    /// The word that follows its launch.
    pub(super) fn extra(&self) -> u64 {
        match self {
            Self::Chain(kernel) => kernel.arrays(),
            Self::Panel(panel) => panel.pattern.0,
            Self::Operation(_) | Self::Custom(_) | Self::Loop => 0,
        }
    }
}

/// One node of a graph.
pub struct KernelLaunch {
    pub task: Task,
    pub blocks: usize,
    /// Where its blocks exchange results, if several work as one team.
    workspace: Option<Address<u64>>,
    /// The earlier nodes that it waits for.
    pub after: Vec<usize>,
}

impl KernelLaunch {
    pub fn new(task: Task, blocks: usize, workspace: Option<Address<u64>>) -> Self {
        Self { task, blocks, workspace: workspace.filter(|_| blocks > 1), after: Vec::new() }
    }

    /// Whether its blocks meet at barriers, for which all must be resident at once.
    #[cfg(feature = "cuda")]
    pub fn is_cooperative(&self) -> bool {
        let code = self.task.code();
        self.workspace.is_some() && code.streamed().is_none() && !matches!(code, Code::Interpreter(_))
    }

    fn workspace(&self) -> *mut u64 {
        self.workspace.map_or(std::ptr::null_mut(), Address::pointer)
    }

    /// The parameter of a step's kernel.
    pub fn step_parameter(&self, step: &StepTask) -> LaunchWith {
        let launch = Launch {
            inputs: step.operands.first.pointer().cast(),
            input_count: step.operands.len,
            output: step.output.pointer(),
            scratch_words: step.scratch_words,
            workspace: self.workspace(),
        };
        LaunchWith(launch, step.work.extra())
    }

    /// The parameter of any other kernel.
    pub fn job_parameter<T>(&self, descriptor: Address<T>) -> Job<T> {
        Job { descriptor: descriptor.pointer(), workspace: self.workspace() }
    }
}
