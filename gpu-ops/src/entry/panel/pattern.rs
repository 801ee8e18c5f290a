//! What the host and the kernel agree on about a panel: its parts, and how its lines are shared out.

use crate::entry::MAX_OPERANDS;
use crate::entry::repeat::Call;
use crate::team::tuning::MAX_BLOCKS;

/// What the operation takes or gives for one line.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Part {
    /// The same value for all lines.
    Shared = 1,
    /// A scalar, from a vector with one for each line.
    Scalar,
    /// A boolean, from a boolean vector.
    Boolean,
    /// A complex number, from a complex vector.
    Complex,
    /// A vector, from a matrix.
    Vector,
    /// A boolean vector, from a matrix in which all but zero is true.
    Flags,
    /// A complex vector, from a complex matrix.
    Complexes,
}

impl Part {
    /// Whether it is a line of a matrix.
    #[inline(always)]
    pub fn is_line(self) -> bool {
        matches!(self, Self::Vector | Self::Flags | Self::Complexes)
    }

    /// The words of one element in a buffer or a matrix.
    #[inline(always)]
    pub fn words(self) -> usize {
        1 + usize::from(matches!(self, Self::Complex | Self::Complexes))
    }
}

/// A panel's direction and parts, in one word: a byte for the direction, the result, and each operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Pattern(pub u64);

impl Pattern {
    /// For at most [`MAX_OPERANDS`] operands.
    pub fn new(by_columns: bool, result: Part, operands: &[Part]) -> Self {
        let parts = operands.iter().rev().chain([&result]);
        Self(parts.fold(0, |word, &part| word << 8 | part as u64) << 8 | u64::from(by_columns))
    }

    /// Whether the lines are columns.
    #[inline(always)]
    pub fn by_columns(self) -> bool {
        self.0 & 1 == 1
    }

    /// The result's part.
    #[inline(always)]
    pub fn result(self) -> Part {
        self.part(1)
    }

    /// The part of operand `k`.
    #[inline(always)]
    pub fn operand(self, k: usize) -> Part {
        self.part(2 + k % MAX_OPERANDS)
    }

    #[inline(always)]
    pub(super) fn arity(self) -> usize {
        (0..MAX_OPERANDS).take_while(|k| self.0 >> (16 + 8 * k) != 0).count()
    }

    #[inline(always)]
    fn part(self, byte: usize) -> Part {
        match (self.0 >> (8 * byte)) as u8 {
            2 => Part::Scalar,
            3 => Part::Boolean,
            4 => Part::Complex,
            5 => Part::Vector,
            6 => Part::Flags,
            7 => Part::Complexes,
            _ => Part::Shared,
        }
    }

    /// The number of lines and their length, from rows and columns, or the other way round.
    #[inline(always)]
    pub fn turned<T>(self, [rows, columns]: [T; 2]) -> [T; 2] {
        if self.by_columns() { [columns, rows] } else { [rows, columns] }
    }
}

/// How the lines are shared out. It changes no bit.
#[derive(Clone, Copy, Debug)]
pub struct LineBuffers {
    /// The most buffers.
    pub count: usize,
    /// The neighbouring columns that a buffer copies together, so that memory moves in whole units. A power of two.
    pub group: usize,
}

impl LineBuffers {
    /// A GPU moves 32 bytes at a time.
    pub const DEVICE: Self = Self { count: MAX_BLOCKS, group: 4 };
    /// The words after each operand and result of a line, so that long lines fall into different sets of a cache.
    pub const GAP_WORDS: usize = 8;
    /// The words of a buffer before its lines.
    pub const HEADER_WORDS: usize = Call::WORDS + 3;

    /// The buffers for so many lines, of which the longest has this length. One buffer gets the whole team.
    #[inline(always)]
    pub fn fitted(self, pattern: Pattern, lines: usize, longest: usize) -> Self {
        if longest > 1 << 19 {
            return Self { count: 1, group: 1 };
        }
        // Whole units of memory are worth more than the second half of the buffers.
        let share = if pattern.by_columns() { lines.div_ceil(self.count.div_ceil(2).max(1)) } else { 1 };
        let group = share.min(self.group).next_power_of_two().max(1);
        Self {
            count: self.count.min(lines.div_ceil(group)).min((1 << 25) / (group * longest).max(1)).max(1),
            group,
        }
    }
}
