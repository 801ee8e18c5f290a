//! Lowering the candidates of a search to tapes, which are straight kernels in a form that needs no compiling.
//!
//! Whatever does not change between candidates, such as a token or the loss, is lowered once to a [`Fragment`].
//! A candidate is then only copied together from fragments, and given its registers.

mod encoder;
mod expression;
mod fragment;
mod total;

pub use encoder::{Encoder, Residual, Sections, TapeSet};
pub use expression::{Expression, stays_fixed};
pub use fragment::Fragment;
pub use total::Total;

use mathblocks_ops::runtime::MAX_ELEMENT_OPERANDS;

use crate::Operation;

/// Where a call finds an operand. Each variant holds one integer word, so that a source stays in registers.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Source {
    /// The bits of a number.
    Number(u64),
    /// The candidate's literal with this position, which may be fitted.
    Literal(usize),
    Column(usize),
    /// The result of this earlier call.
    Call(usize),
    /// What a fragment is given at this position. In an expression, it is the total of the terms.
    Operand(usize),
}

impl Source {
    const ZERO: Self = Self::number(0.0);
    const ONE: Self = Self::number(1.0);

    pub const fn number(number: f64) -> Self {
        Self::Number(number.to_bits())
    }
}

/// One call of an element function.
#[derive(Clone, Copy, Debug)]
pub struct Call {
    /// The operation that declares the function.
    operation: Operation,
    operands: [Source; MAX_ELEMENT_OPERANDS],
    arity: u8,
    /// Whether one invalid element makes the total invalid.
    is_required: bool,
}

impl Call {
    /// Its operands may be those of any form of the operation.
    fn new(operation: Operation, given: impl IntoIterator<Item = Source>) -> Self {
        let mut operands = [Source::ZERO; MAX_ELEMENT_OPERANDS];
        operands.iter_mut().zip(given).for_each(|(operand, source)| *operand = source);
        Self { operation, operands, arity: operation.arity() as u8, is_required: false }
    }

    fn operands(&self) -> &[Source] {
        &self.operands[..self.arity.into()]
    }
}
