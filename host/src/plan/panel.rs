//! The memory and the work of a panel: one operation on each row or each column of matrices.

use mathblocks_ops::runtime::panel::holes::LineMemory;
use mathblocks_ops::runtime::panel::{LineBuffers, Mode, Part};
use mathblocks_ops::runtime::{MAX_OPERANDS, Parameter, Plan, Size, Sketch, WORK_PER_BLOCK};

use crate::catalog::Panel;
use crate::{Reason, Result};

impl Panel {
    /// Whether every array operand is a line of a matrix, and every other is shared. An element-wise
    /// operation can then run on the whole matrices as if they were vectors.
    pub fn cuts_every_array(&self) -> bool {
        let fits = |(k, parameter): (usize, &Parameter)| match self.pattern.operand(k) {
            Part::Shared => parameter.kind.rank() == 0,
            part => part.is_line(),
        };
        self.pattern.mode() == Mode::Plain && self.operation.0.operands.iter().enumerate().all(fits)
    }

    /// What the panel needs for such operands with these buffers, unless their numbers of lines differ.
    pub fn plan(&self, operands: &[Sketch], line_buffers: LineBuffers) -> Result<Plan, Reason> {
        if self.pattern.mode() != Mode::Plain {
            return self.plan_with_holes(operands, line_buffers);
        }
        let none = Size::Known(0);
        let pattern = self.pattern;
        // The operands as the operation sees them, for one line.
        let mut seen = [Sketch::UNKNOWN; MAX_OPERANDS];
        let mut lines = Size::Unknown;
        let mut longest = none;
        let mut copied = none;
        for (k, operand) in operands.iter().enumerate() {
            let part = pattern.operand(k);
            if part == Part::Shared {
                seen[k] = *operand;
                continue;
            }
            let [count, length] =
                if part.is_line() { pattern.turned(operand.sizes) } else { [operand.sizes[0], none] };
            lines = lines.meet(count)?;
            longest = longest.max(length);
            copied = copied + length * part.words() as i64;
            seen[k].sizes = [length, none];
        }
        // Only the operation itself can tell the kernel that a line has no result, so it gets room to run even then.
        let nothing =
            Plan { result: Sketch::UNKNOWN, capacity: none, bounded: true, scratch: none, work: none };
        let line = (self.operation.0.plan)(&seen).unwrap_or(nothing);
        let part = pattern.result();
        let length = if part.is_line() { line.capacity.max(1) } else { Size::Known(1) };
        let line_buffers = line_buffers.fitted(pattern, lines.get().unwrap_or(0), longest.get().unwrap_or(0));
        let words =
            copied + length * part.words() as i64 + (LineBuffers::GAP_WORDS * (operands.len() + 1)) as i64;
        let buffer = LineBuffers::HEADER_WORDS as i64 + words * line_buffers.group as i64 + line.scratch;
        let sizes = if part.is_line() { pattern.turned([lines, length]) } else { [lines, none] };
        Ok(Plan {
            result: Sketch { sizes, value: None },
            capacity: lines * length,
            bounded: line.bounded,
            scratch: buffer * line_buffers.count as i64,
            work: line.work.max((line_buffers.count * WORK_PER_BLOCK) as i64),
        })
    }

    fn plan_with_holes(&self, operands: &[Sketch], line_buffers: LineBuffers) -> Result<Plan, Reason> {
        let none = Size::Known(0);
        let pattern = self.pattern;
        let mut seen = [Sketch::UNKNOWN; MAX_OPERANDS];
        let mut lines = if pattern.is_single() { Size::Known(1) } else { Size::Unknown };
        let mut length = None;
        let mut longest = none;
        for (k, operand) in operands.iter().enumerate() {
            let part = pattern.operand(k);
            let [across, along] =
                if part.is_line() { pattern.turned(operand.sizes) } else { [operand.sizes[0]; 2] };
            if part.varies() {
                lines = lines.meet(across)?;
            }
            if part.is_series() {
                // Sizes may be mere bounds here, so only the kernel compares the lengths.
                length.get_or_insert(along);
                longest = longest.max(along);
                seen[k].sizes = [along, none];
            } else if part == Part::Shared {
                seen[k] = *operand;
            }
        }
        let line_buffers = line_buffers.fitted(pattern, lines.get().unwrap_or(0), longest.get().unwrap_or(0));
        let scratch = |cells| self.line_plan(seen, cells).map_or(none, |plan| plan.scratch);
        let buffer = LineMemory::new(pattern, longest, line_buffers).words(scratch);
        let length = length.unwrap_or(none);
        let sizes = pattern.result_sizes(lines, length, none);
        let work = self.line_plan(seen, longest).map_or(none, |plan| plan.work);
        Ok(Plan {
            result: Sketch { sizes, value: None },
            capacity: sizes[0] * sizes[1].max(1),
            bounded: false,
            scratch: buffer * line_buffers.count as i64,
            work: work.max((line_buffers.count * WORK_PER_BLOCK) as i64),
        })
    }

    /// The operation's plan for the operands of one line. Where it sees only the present cells, this is
    /// the plan for the greatest count up to `most` that it accepts, whose scratch serves all the others.
    fn line_plan(&self, mut seen: [Sketch; MAX_OPERANDS], most: Size) -> Option<Plan> {
        let plan = self.operation.0.plan;
        if !self.pattern.packs() {
            return plan(&seen).ok();
        }
        let mut plan_for = |count: Size| {
            self.pattern.series().for_each(|k| seen[k].sizes[0] = count);
            plan(&seen).ok()
        };
        let open = plan_for(Size::Unknown)?;
        let Size::Known(most) = most else { return Some(open) };
        (1..=most).rev().find_map(|count| plan_for(count.into()))
    }
}
