//! How an operation is declared, and everything that is derived from a declaration.

pub mod contract;
#[cfg(not(target_arch = "nvptx64"))]
pub mod element_function;
pub mod elementwise;
pub mod kinds;
mod macros;
pub mod plan;

pub(crate) use macros::*;

/// What a module of operations needs.
pub mod prelude {
    pub(crate) use super::kinds::{Done, finite};
    pub(crate) use super::operations;
    pub(crate) use crate::memory::{In, Out, Scratch, Source, from_fn, indices, words};
    pub(crate) use crate::outcome::{Outcome, Reason, require};
    pub(crate) use crate::team::{Fill, Lane, Team, scan_scratch, sort_scratch};
}

use crate::Reason;
use crate::memory::Scratch;
use crate::outcome::Outcome;
use crate::team::Team;
use kinds::{Operands, ResultKind};
use plan::{Plan, Sketch};

/// What [`operations!`] implements for each declaration.
pub trait Operation {
    /// The kinds of the operands.
    const OPERANDS: &[crate::Kind];
    /// Whether the body runs even on invalid operands.
    const HAS_OPTIONAL_OPERANDS: bool;
    type Kind: ResultKind;

    /// The result's sizes and the resources that it needs, or why these operands have no result.
    fn plan(operands: &[Sketch]) -> Result<Plan, Reason>;

    /// Computes the result from valid operands that `plan` accepted.
    fn body<T: Team>(
        team: &T,
        operands: Operands,
        out: <Self::Kind as ResultKind>::Out<'_>,
        scratch: Scratch,
    ) -> Outcome<<Self::Kind as ResultKind>::Value>;
}
