//! The memory and the work of a panel: one operation on each row or each column of matrices.

use mathblocks_ops::runtime::panel::{LineBuffers, Part};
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
        self.operation.0.operands.iter().enumerate().all(fits)
    }

    /// What the panel needs for such operands with these buffers, unless their numbers of lines differ.
    pub fn plan(&self, operands: &[Sketch], line_buffers: LineBuffers) -> Result<Plan, Reason> {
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
}
