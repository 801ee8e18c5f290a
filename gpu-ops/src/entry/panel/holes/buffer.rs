//! The lines of one buffer, one after another. Neighbouring columns are copied in and out together.

use super::{Line, Lines};
use crate::entry::Launch;
use crate::entry::panel::buffer::{LineGroup, Panel};
use crate::entry::panel::{LineBuffers, Part};
use crate::memory::{Out, Scratch};
use crate::outcome::{Outcome, Stop};
use crate::team::packing::Packing;

impl Lines {
    /// Runs the lines of buffer `number`, and returns the last one's value.
    ///
    /// # Safety
    /// The panel's launch is as [`Launch`] describes, and the buffer has the words of its
    /// [`LineMemory`](super::LineMemory).
    #[inline(always)]
    pub unsafe fn run_buffer<T: Packing, const GROUPED: bool>(
        &self,
        team: &T,
        number: usize,
        buffer: Out<u64>,
        task: &(impl Fn(&T, Launch) + Sync),
    ) -> Outcome<f64> {
        let own = (*self, buffer);
        let mut index = number * self.panel.line_buffers.group;
        let mut value = 0.0;
        loop {
            // Each line reads these anew. A GPU's compiler would else work out all that follows from them
            // beforehand, and move it to and from the stack.
            let (all, buffer) = core::hint::black_box(&own);
            let Panel { lines, line_buffers: LineBuffers { group, .. }, active, .. } = all.panel;
            if index >= lines {
                break;
            }
            let ends_group = (index + 1) & (group - 1) == 0;
            let next = index + 1 + if ends_group { (active - 1) * group } else { 0 };
            // SAFETY: the caller's duty; the lines of a group come in order, and belong to this buffer alone.
            value = unsafe {
                all.run_member::<T, GROUPED>(
                    team,
                    index,
                    Out::from_raw(buffer.address(), buffer.len()),
                    task,
                )?
            };
            index = next;
        }
        Ok(value)
    }

    /// Runs line `index`, and puts its result in the payload.
    ///
    /// # Safety
    /// As for [`run_buffer`](Self::run_buffer), and the earlier lines of its group have run in this buffer.
    #[inline(always)]
    unsafe fn run_member<T: Packing, const GROUPED: bool>(
        &self,
        team: &T,
        index: usize,
        buffer: Out<u64>,
        task: &(impl Fn(&T, Launch) + Sync),
    ) -> Outcome<f64> {
        let Panel { pattern, line_buffers: LineBuffers { group, .. }, payload, .. } = self.panel;
        let by_columns = pattern.by_columns();
        let member = index & (group - 1);
        let line = Line { index, copy: buffer.address() as usize + 8 * member * self.room };
        let results = self.copies_offset(pattern.arity());
        let (_, rest) = buffer.split(if by_columns { results / 8 + group * self.room } else { 0 });
        let length = if pattern.gives_lines() { self.length } else { 0 };
        let place = if by_columns { line.copy + results } else { payload + 8 * index * length };
        // SAFETY: the caller's duty.
        unsafe {
            if by_columns && member == 0 {
                team.aside(|team| self.copy_operands(team, line));
            }
            let out = Out::from_raw(place as *mut f64, length);
            let outcome = self.run_line::<T, GROUPED>(team, line, out, Scratch::new(rest), task);
            if pattern.gives_lines() {
                if by_columns && (member + 1 == group || index + 1 == self.panel.lines) {
                    outcome?;
                    team.aside(|team| self.copy_results(team, line));
                }
            } else if !pattern.is_single() {
                let cell = if let Err(Stop::Invalid(_)) = outcome { f64::NAN } else { outcome? };
                team.visit(1, 1, move |lane, _| lane.store((payload as *mut f64).add(index), cell));
                return Ok(cell);
            }
            outcome
        }
    }

    /// The copies in a buffer, from the address `buffer` on, of some columns of a frame.
    #[inline(always)]
    fn columns(&self, buffer: usize, matrix: usize, length: usize) -> LineGroup {
        LineGroup { part: Part::Vector, buffer, room: self.room - LineBuffers::GAP_WORDS, matrix, length }
    }

    /// Copies the group of columns that begins with `first` into the buffer.
    ///
    /// # Safety
    /// As for [`run_buffer`](Self::run_buffer).
    #[inline(never)]
    unsafe fn copy_operands(&self, team: &impl Packing, first: Line) {
        let count = self.panel.line_buffers.group.min(self.panel.lines - first.index);
        for k in self.series().filter(|&k| self.panel.pattern.operand(k).is_line()) {
            // SAFETY: the caller's duty.
            unsafe {
                let (_, LineGroup { matrix, length, .. }) = self.panel.operand(k, 0);
                let columns = self.columns(first.copy + self.copies_offset(k), matrix, length);
                self.panel.copy(team, columns, (first.index, count), true);
            }
        }
    }

    /// Copies the results of the group of columns that ends with `last` to the payload.
    ///
    /// # Safety
    /// As for [`run_buffer`](Self::run_buffer), and they have been written.
    #[inline(never)]
    unsafe fn copy_results(&self, team: &impl Packing, last: Line) {
        let earlier = last.index & (self.panel.line_buffers.group - 1);
        let buffer = last.copy - 8 * earlier * self.room + self.copies_offset(self.panel.pattern.arity());
        let columns = self.columns(buffer, self.panel.payload, self.length);
        // SAFETY: the caller's duty.
        unsafe { self.panel.copy(team, columns, (last.index - earlier, earlier + 1), false) };
    }
}
