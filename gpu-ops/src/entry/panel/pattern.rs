//! What the host and the kernel agree on about a panel: its parts, and how its lines are shared out.

use crate::entry::MAX_OPERANDS;
use crate::entry::repeat::Call;
use crate::outcome::Reason;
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
    /// A series that the operation declares as one, from a frame.
    Cells,
    /// The same series for all lines.
    SharedCells,
    /// The same, as a boolean vector.
    SharedFlags,
}

impl Part {
    /// Whether it is a line of a matrix.
    #[inline(always)]
    pub fn is_line(self) -> bool {
        matches!(self, Self::Vector | Self::Flags | Self::Complexes | Self::Cells)
    }

    /// Whether each line has its own.
    #[inline(always)]
    pub fn varies(self) -> bool {
        !matches!(self, Self::Shared | Self::SharedCells | Self::SharedFlags)
    }

    /// In a panel with holes, whether it has cells.
    #[inline(always)]
    pub fn is_series(self) -> bool {
        self.is_line() || matches!(self, Self::SharedCells | Self::SharedFlags)
    }

    /// Whether the operation sees a boolean vector in place of cells.
    #[inline(always)]
    pub fn is_flags(self) -> bool {
        matches!(self, Self::Flags | Self::SharedFlags)
    }

    /// For an operation on series, whether it is another kind of operand, of which each line has its own.
    #[inline(always)]
    fn is_parameter(self) -> bool {
        self.varies() && self != Self::Cells
    }

    /// The words of one element in a buffer or a matrix.
    #[inline(always)]
    pub fn words(self) -> usize {
        1 + usize::from(matches!(self, Self::Complex | Self::Complexes))
    }
}

/// Which lines a panel has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    /// The rows of matrices or frames.
    Rows,
    /// Their columns.
    Columns,
    /// One, since the operands are series.
    Single,
}

/// What a panel does about holes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    /// There are none.
    Plain,
    /// The operation takes or gives series itself.
    Series,
    /// It sees the places where all series are present.
    Present,
    /// It sees those of each group. The groups' numbers are one more operand.
    Groups,
}

/// A panel in one word: a byte for the direction and the mode, one for the result, and one for each operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Pattern(pub u64);

impl Pattern {
    /// For at most [`MAX_OPERANDS`] operands.
    pub fn new(direction: Direction, mode: Mode, result: Part, operands: &[Part]) -> Self {
        let parts = operands.iter().rev().chain([&result]);
        Self(
            parts.fold(0, |word, &part| word << 8 | part as u64) << 8 | (mode as u64) << 2 | direction as u64,
        )
    }

    /// Whether the lines are columns.
    #[inline(always)]
    pub fn by_columns(self) -> bool {
        self.0 & 3 == Direction::Columns as u64
    }

    /// Whether the operands are series, and not frames.
    #[inline(always)]
    pub fn is_single(self) -> bool {
        self.0 & 3 == Direction::Single as u64
    }

    /// What it does about holes.
    #[inline(always)]
    pub fn mode(self) -> Mode {
        match self.0 >> 2 & 3 {
            0 => Mode::Plain,
            1 => Mode::Series,
            2 => Mode::Present,
            _ => Mode::Groups,
        }
    }

    /// Whether the operation sees only present cells.
    #[inline(always)]
    pub fn packs(self) -> bool {
        matches!(self.mode(), Mode::Present | Mode::Groups)
    }

    /// Whether the last operand holds the numbers of groups.
    #[inline(always)]
    pub fn has_groups(self) -> bool {
        self.mode() == Mode::Groups
    }

    /// Whether each line gives a line, and not a single value.
    #[inline(always)]
    pub fn gives_lines(self) -> bool {
        self.result().is_line() || self.has_groups()
    }

    /// The sizes of a result with holes, for so many lines of this length. `none` stands for a size that it lacks.
    #[inline(always)]
    pub fn result_sizes<T: Copy>(self, lines: T, length: T, none: T) -> [T; 2] {
        match (self.is_single(), self.gives_lines()) {
            (true, false) => [none, none],
            (true, true) => [length, none],
            (false, false) => [lines, none],
            (false, true) => self.turned([lines, length]),
        }
    }

    /// Whether a line of a frame that is invalid for this reason is only missing. No cell makes an operation
    /// from series to series invalid, so there the cause is a width or the like, and spoils all lines that share it.
    #[inline(always)]
    pub fn spares_other_lines(self, reason: Reason) -> bool {
        let has_own_parameter = (0..self.arity()).any(|k| self.operand(k).is_parameter());
        self.packs() || reason != Reason::SizeMismatch && (has_own_parameter || self.result() != Part::Cells)
    }

    /// The positions of the operands that are series for each line.
    #[inline(always)]
    pub fn series(self) -> impl Iterator<Item = usize> {
        (0..self.arity()).filter(move |&k| self.operand(k).is_series())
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
        (u64::BITS - (self.0 >> 16).leading_zeros()).div_ceil(8) as usize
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
            8 => Part::Cells,
            9 => Part::SharedCells,
            10 => Part::SharedFlags,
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
