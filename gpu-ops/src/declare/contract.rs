//! A declaration as data, for the host's catalog, the tests and the reference docs.

#[cfg(not(target_arch = "nvptx64"))]
use super::{
    element_function::ElementFunction,
    plan::{Plan, Sketch},
};
use crate::Kind;

/// How an operation's result relates to the mathematical one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Accuracy {
    /// There is no rounding freedom.
    Exact,
    /// The exact result, rounded once to nearest-even.
    Rounded,
    /// As accurate as SciPy or LAPACK, by an order of arithmetic that the operands alone decide.
    Stable,
}

/// How the body is written.
#[cfg(not(target_arch = "nvptx64"))]
#[derive(Clone, Copy, Debug)]
pub enum Form {
    /// A function of one element.
    Elementwise(ElementFunction),
    /// A term for each element, and a reduction over any source of terms.
    Reduction(crate::entry::reduction::ChainEnd),
    /// A body over a team.
    General,
}

/// How tests and benchmarks draw an operand so that the result is usually valid.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Sample {
    /// Any finite numbers; for a whole scalar, a small one.
    Any,
    /// Numbers above zero.
    Positive,
    /// Numbers between these two.
    Between(f64, f64),
    /// Whole numbers from the first to the second.
    Whole(i32, i32),
    /// Whole numbers below the first operand's first size.
    Index,
    /// A whole number from 1 to the first operand's first size.
    Width,
    /// The width of a window over a series: a whole number from 1 up, at times beyond the length.
    Window,
    /// A whole number from 1 to the [`Window`](Self::Window), or else the size, that was drawn last.
    Least,
    /// A whole number near the size that is being tested.
    Length,
    /// Non-negative numbers whose sum is 1.
    Distribution,
    /// A matrix whose rows are distributions.
    Stochastic,
    /// A symmetric matrix.
    Symmetric,
    /// A symmetric matrix whose diagonal is positive and outweighs the rest.
    PositiveDefinite,
    /// As [`Symmetric`](Self::Symmetric), but for rounding.
    NearlySymmetric,
    /// As [`PositiveDefinite`](Self::PositiveDefinite), but for rounding.
    NearlyPositiveDefinite,
    /// Numbers in strictly ascending order.
    Ascending,
    /// Any numbers, exactly this many.
    Elements(usize),
    /// Any numbers, a power of two of them.
    PowerOfTwo,
    /// Any numbers, one for each subset of the first operand's elements.
    Subsets,
    /// A divisor of what earlier factors have left of the first operand's first size.
    Factor,
    /// All that they have left.
    LastFactor,
}

/// An operand or the result, in the declaration's own notation.
#[derive(Clone, Copy, Debug)]
pub struct Parameter {
    /// The operand's name; empty for the result.
    pub name: &'static str,
    /// Its kind.
    pub kind: Kind,
    /// Whether it is a scalar that must be a whole number.
    pub whole: bool,
    /// An operand's letters or numbers; the result's expressions.
    pub sizes: &'static [&'static str],
    /// An expression in `U` and `V`; empty if dimensionless.
    pub unit: &'static str,
}

/// How the result changes with the operands. `docs/architecture.md` explains the notation.
#[derive(Clone, Copy, Debug)]
pub struct Derivative {
    /// The result's tangent, from the operands, `result`, and the tangent `dx` of each operand `x`.
    pub formula: &'static str,
    /// The operands whose tangents add nothing. Any other whose tangent the formula lacks has no rule.
    pub flat: &'static [&'static str],
}

/// Everything that one declaration says.
#[cfg(not(target_arch = "nvptx64"))]
#[derive(Debug)]
pub struct Declaration {
    /// `name@version`.
    pub id: &'static str,
    /// The first number that selects it in the dispatcher.
    pub family: i32,
    /// The second.
    pub opcode: i32,
    /// Its accuracy class.
    pub accuracy: Accuracy,
    /// How its time grows.
    pub cost: &'static str,
    /// Its definition.
    pub doc: &'static str,
    /// The data that has no result, beyond the common rules.
    pub invalid: &'static str,
    /// The part that runs on one thread, if a part that grows with the operands does.
    pub sequential: Option<&'static str>,
    /// Its rule for derivatives. One that shares an element function has the rule of that function's owner.
    pub derivative: Option<Derivative>,
    /// Its operands, in order.
    pub operands: &'static [Parameter],
    /// Its result.
    pub result: Parameter,
    /// Whether the body also takes frames for all its series, and then works down each column.
    pub takes_columns: bool,
    /// Its regression cases. The first is also its performance case.
    pub cases: &'static [&'static str],
    /// How to draw the operands that are not [`Sample::Any`], by name.
    pub samples: &'static [(&'static str, Sample)],
    /// The largest size that quick tests may give a letter.
    pub largest: usize,
    /// How the body is written.
    pub form: Form,
    /// Its plan.
    pub plan: fn(&[Sketch]) -> Result<Plan, crate::Reason>,
    /// Runs it on the CPU. The launch must be as [`Launch`](crate::entry::Launch) describes.
    pub cpu: unsafe fn(&crate::team::cpu::CpuTeam, crate::entry::Launch),
    /// Its kernel, which every simulated thread calls. The same holds.
    pub device: unsafe fn(crate::arch::Thread, crate::entry::Launch),
}
