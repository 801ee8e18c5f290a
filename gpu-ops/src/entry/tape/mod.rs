//! The candidates of a search as *tapes*: short lists of element-wise calls, over columns that all of them share.
//!
//! A tape has three sections. The first stores each row's residual and its derivatives, from which the parameters
//! are fitted. The second stores each row's term of the loss. The third turns the terms' total into the loss.
//! Only the running of a section differs between the CPU and a GPU.

mod device;
mod score;

use core::ops::Range;

pub use device::{Tapes, on_device};
#[cfg(not(target_arch = "nvptx64"))]
pub use score::{Machine, on_cpu};

use super::interpreter::TILE;
use crate::abi::plain_bytes;
use crate::declare::elementwise::MAX_ELEMENT_OPERANDS;
use crate::fitting::{state_len, sum_count};

/// The most results that a tape keeps for later instructions.
pub const REGISTERS: usize = 32;
/// Stands for no register, and for no stored column.
pub const NOWHERE: u16 = u16::MAX;
/// The loss of a tape whose terms are all missing. What that means is left to the operation itself.
pub const NO_TERMS: f64 = f64::INFINITY;

/// An operand is one of these tags, added to a position times [`COUNT`](tag::COUNT).
pub mod tag {
    /// The function has no such operand.
    pub const UNUSED: u16 = 0;
    /// The last instruction's result. In the third section that is at first the total.
    pub const PREVIOUS: u16 = 1;
    /// A kept result.
    pub const REGISTER: u16 = 2;
    /// A column of the data.
    pub const COLUMN: u16 = 3;
    /// One of the tape's own numbers.
    pub const CONSTANT: u16 = 4;
    /// A power of two above all tags.
    pub const COUNT: u16 = 8;
}

/// One call of an element function.
#[derive(Clone, Copy, Debug)]
#[repr(C, align(8))]
pub struct Instruction {
    /// Tagged positions.
    pub operands: [u16; MAX_ELEMENT_OPERANDS],
    /// The function's number.
    pub function: u16,
    /// The register that keeps the result, or [`NOWHERE`].
    pub keep: u16,
    /// The column of results that gets it, or [`NOWHERE`].
    pub store: u16,
    /// 1 if an invalid element spoils the whole section, as in a vector, and else 0.
    pub is_required: u16,
}

/// One candidate.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Tape {
    /// Where each section starts among all instructions, and where the last ends.
    pub sections: [u32; 4],
    /// Where its numbers start among all constants.
    pub constants: u32,
    /// How many of them, from the first, are fitted.
    pub parameters: u16,
    /// 1 if the total is a mean, and 0 if it is a sum.
    pub is_mean: u8,
    /// 1 if an invalid term is a missing cell, which the total leaves out.
    pub has_holes: u8,
}

plain_bytes!(Instruction: 16, Tape: 24);

impl Tape {
    #[inline(always)]
    fn section(self, k: usize) -> Range<usize> {
        self.sections[k] as usize..self.sections[k + 1] as usize
    }
}

/// The words from one column to the next. A column of data repeats its last number up to there.
#[inline(always)]
pub const fn pitch(rows: usize) -> usize {
    rows.div_ceil(TILE) * TILE
}

/// The words that a team needs for a tape with so many parameters: its columns of results, and the state of its fit.
#[inline(always)]
pub const fn memory_words(rows: usize, parameters: usize) -> usize {
    (1 + parameters) * pitch(rows) + sum_count(parameters) + state_len(parameters)
}
