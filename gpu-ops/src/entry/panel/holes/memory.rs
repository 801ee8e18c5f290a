//! The words of one buffer of a panel with holes, on which the host and the kernel agree.

use super::report::REPORT_WORDS;
use crate::algorithms::compact::compact_scratch;
use crate::algorithms::select::ranks_scratch;
use crate::declare::plan::Size;
use crate::entry::panel::{LineBuffers, Part, Pattern};
use crate::entry::repeat::Call;
use crate::team::tuning::MAX_BLOCKS;

/// The most cells of a group that one of several sub-teams takes. A larger group gets them all.
pub(super) const SMALL_GROUP: usize = 1024;

/// The sub-teams that share the small groups of a line. Where there are several buffers, they share lines.
#[inline(always)]
pub(super) fn group_teams(line_buffers: LineBuffers, length: usize) -> usize {
    if line_buffers.count == 1 { (length / SMALL_GROUP).clamp(1, MAX_BLOCKS) } else { 1 }
}

/// What decides the size of a buffer.
pub struct LineMemory {
    pattern: Pattern,
    longest: Size,
    line_buffers: LineBuffers,
}

impl LineMemory {
    /// For [fitted](LineBuffers::fitted) buffers, and lines of at most this length.
    #[inline(always)]
    pub fn new(pattern: Pattern, longest: Size, line_buffers: LineBuffers) -> Self {
        Self { pattern, longest, line_buffers }
    }

    /// The words for all but the calls of the operation.
    #[inline(always)]
    pub(super) fn own_words(&self) -> Size {
        let Self { pattern, longest, line_buffers } = *self;
        let room = longest + LineBuffers::GAP_WORDS as i64;
        let series = pattern.series().count() as i64;
        let mut words = Size::Known(REPORT_WORDS as i64);
        if pattern.by_columns() {
            words = words + room * ((series + 1) * line_buffers.group as i64);
        }
        if pattern.packs() {
            words = words + compact_scratch(longest) + room * (series + 1);
        }
        if pattern.has_groups() {
            words = words + ranks_scratch(longest) + compact_scratch(longest) + room;
        }
        words
    }

    /// All its words, where `scratch` gives the operation's for series of at most so many cells.
    pub fn words(&self, scratch: impl Fn(Size) -> Size) -> Size {
        let flags = i64::from(self.pattern.result() == Part::Flags);
        let call = |cells: Size| (REPORT_WORDS + Call::WORDS) as i64 + cells * flags + scratch(cells);
        let mut calls = call(self.longest);
        if self.pattern.has_groups() {
            let teams = group_teams(self.line_buffers, self.longest.get().unwrap_or(0));
            calls = calls.max(call(self.longest.min(SMALL_GROUP as i64)) * teams as i64);
        }
        self.own_words() + calls
    }
}
