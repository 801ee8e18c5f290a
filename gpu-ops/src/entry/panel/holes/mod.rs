//! Panels of series and frames: the prefixes `present:` and `by-group:`, and operations on series by lines.
//!
//! A sub-team packs a line's present cells into its buffer, calls the operation's own entry point, and puts
//! the result back in their places. A row is read and written where it lies; columns pass through the buffer.
//! A series on its own is a panel of one line, which gets the whole team.

mod buffer;
mod call;
mod groups;
mod line;
mod memory;
mod report;

pub use memory::LineMemory;

use super::buffer::{LineGroup, Panel};
use super::{LineBuffers, Part, Pattern};
use crate::Slot;
use crate::arch::Thread;
use crate::entry::{Launch, LaunchWith, blank, check_operands, conclude};
use crate::memory::{In, Out};
use crate::outcome::{Outcome, Reason, Stop, require};
#[cfg(not(target_arch = "nvptx64"))]
use crate::team::cpu::CpuTeam;
use crate::team::device::DeviceTeam;
use crate::team::packing::Packing;
use report::on_buffers;

/// What all buffers know.
#[derive(Clone, Copy)]
struct Lines {
    panel: Panel,
    /// The cells of each line.
    length: usize,
    /// The words for one operand of one line in a buffer.
    room: usize,
    /// A bit for each operand that is a series.
    series: u32,
    /// The most sub-teams that the team has.
    width: usize,
}

/// One line of the panel.
#[derive(Clone, Copy)]
struct Line {
    index: usize,
    /// If it is a column, the address of its first operand's copy.
    copy: usize,
}

impl Lines {
    /// Operand `k` of a line, which is a series.
    ///
    /// # Safety
    /// There is such an operand, and a column has been copied.
    #[inline(always)]
    unsafe fn cells<'a>(&self, k: usize, line: Line) -> In<'a> {
        let pattern = self.panel.pattern;
        // SAFETY: the caller's duty.
        unsafe {
            let (slot, LineGroup { part, matrix, length, .. }) = self.panel.operand(k, 0);
            if !part.is_line() {
                In::from_raw(matrix as _, slot.count as usize)
            } else if pattern.by_columns() {
                In::from_raw((line.copy + self.copies_offset(k)) as _, length)
            } else {
                In::from_raw((matrix as *const f64).add(line.index * length), length)
            }
        }
    }

    /// The positions of the operands that are series, from the last to the first.
    #[inline(always)]
    fn series(&self) -> impl Iterator<Item = usize> + use<> {
        let mut left = self.series;
        core::iter::from_fn(move || {
            let last = left.checked_ilog2()?;
            left ^= 1 << last;
            Some(last as usize)
        })
    }

    /// How many of them stand before position `k`.
    #[inline(always)]
    fn series_before(&self, k: usize) -> usize {
        (self.series & ((1 << k) - 1)).count_ones() as usize
    }

    /// The bytes from the copies of the first series among the operands to those of operand `k`.
    #[inline(always)]
    fn copies_offset(&self, k: usize) -> usize {
        8 * self.series_before(k) * self.panel.line_buffers.group * self.room
    }

    /// The lines of these operands, unless their sizes differ.
    ///
    /// # Safety
    /// See [`Launch`]; the operands are valid, and have the kinds that the pattern says.
    #[inline(always)]
    unsafe fn of(
        LaunchWith(launch, pattern): LaunchWith,
        buffers: LineBuffers,
        width: usize,
    ) -> Outcome<Self> {
        let pattern = Pattern(pattern);
        let mut lines = None;
        let mut length = None;
        let mut longest = 0;
        let mut series = 0;
        let mut fit = true;
        for k in 0..pattern.arity() {
            // SAFETY: the caller's duty.
            let Slot { rows, columns, count, .. } = unsafe { **launch.inputs.add(k) };
            let part = pattern.operand(k);
            let [across, along] = if part.is_line() { pattern.turned([rows, columns]) } else { [count; 2] };
            if part.varies() {
                fit &= *lines.get_or_insert(across) == across;
            }
            if part.is_series() {
                // An operation on series compares its operands' lengths itself.
                fit &= *length.get_or_insert(along) == along || !pattern.packs();
                series |= 1 << k;
                longest = longest.max(along as usize);
            }
        }
        if !fit {
            return Err(Reason::SizeMismatch.into());
        }
        let lines = lines.unwrap_or(1) as usize;
        let line_buffers = buffers.fitted(pattern, lines, longest);
        // SAFETY: the caller's duty.
        let output = unsafe { blank(&*launch.output) };
        let panel = Panel {
            pattern,
            inputs: launch.inputs as usize,
            lines,
            line_buffers,
            active: line_buffers.count.min(width),
            payload: output.data_pointer as usize,
            capacity: output.capacity.max(0) as usize,
            length: None,
        };
        let length = length.unwrap_or(0) as usize;
        Ok(Self { panel, length, room: longest + LineBuffers::GAP_WORDS, series, width })
    }
}

/// Runs a panel on at most `width` buffers at once, and returns what its output slot should hold.
///
/// # Safety
/// See [`Launch`]; the operands have the kinds that the pattern says, and it has groups if `GROUPED`.
#[inline(always)]
unsafe fn run<T: Packing, const GROUPED: bool>(
    team: &T,
    launch: LaunchWith,
    line_buffers: LineBuffers,
    width: usize,
    task: impl Fn(&T, Launch) + Sync,
) -> Outcome<Slot> {
    let Launch { inputs, output, scratch_words, .. } = launch.0;
    let pattern = Pattern(launch.1);
    // SAFETY: the caller's duty, and the checks that the payload and the buffers have room.
    unsafe {
        check_operands(core::slice::from_raw_parts(inputs, pattern.arity()))?;
        let all = Lines::of(launch, line_buffers, width)?;
        let Panel { lines, line_buffers, active, capacity, .. } = all.panel;
        let [rows, columns] = pattern.result_sizes(lines, all.length, 0);
        require(pattern.is_single() || all.length > 0)?;
        let count = rows * columns.max(1);
        let longest = (all.room - LineBuffers::GAP_WORDS) as i64;
        let own_words = LineMemory::new(pattern, longest.into(), line_buffers).own_words();
        let buffer_words = scratch_words / line_buffers.count.max(1);
        if count > capacity || own_words.get().is_none_or(|words| words > buffer_words) {
            return Err(Stop::Outgrown(count));
        }
        let slot = blank(&*output);
        let memory = Out::from_raw(slot.scratch_pointer as *mut u64, active * buffer_words);
        let task = &task;
        let cost = (all.room + 64).saturating_mul(4 * lines / active.max(1));
        let value = on_buffers(
            team,
            memory,
            active,
            cost,
            #[inline(always)]
            move |team, number, buffer| all.run_buffer::<T, GROUPED>(team, number, buffer, task),
        )?;
        Ok(match pattern.result() {
            _ if pattern.gives_lines() || !pattern.is_single() => {
                Slot { rows: rows as i32, columns: columns as i32, count: count as i32, ..slot }
            }
            Part::Boolean => Slot { boolean_value: (value != 0.0).into(), ..slot },
            _ => Slot { scalar_value: value, ..slot },
        })
    }
}

/// A panel with holes on the CPU, where `task` is the operation's entry point.
///
/// # Safety
/// See [`Launch`]; the operands have the kinds that the pattern in the launch's word says.
#[cfg(not(target_arch = "nvptx64"))]
pub unsafe fn on_cpu(
    team: &CpuTeam,
    launch: LaunchWith,
    line_buffers: LineBuffers,
    task: unsafe fn(&CpuTeam, Launch),
) {
    // SAFETY: the caller's duty.
    unsafe {
        let task = |team: &CpuTeam, line| task(team, line);
        let outcome = if Pattern(launch.1).has_groups() {
            run::<_, true>(team, launch, line_buffers, usize::MAX, task)
        } else {
            run::<_, false>(team, launch, line_buffers, usize::MAX, task)
        };
        crate::entry::report(launch.0.output, outcome);
    }
}

/// The kernel, where `task` is the operation's. Only that for groups holds a sort.
///
/// # Safety
/// As on the CPU, and the pattern has groups if `GROUPED`. All threads of the block or grid call this.
#[inline(always)]
pub unsafe fn on_device<const GROUPED: bool>(
    thread: Thread,
    launch: LaunchWith,
    task: impl Fn(Launch) + Copy + Sync,
) {
    // SAFETY: the caller's duty; a barrier stands on either side of each call's own exchanges.
    unsafe {
        let team = DeviceTeam::new(thread, launch.0.workspace);
        let task = move |team: &DeviceTeam, line| task(Launch { workspace: team.workspace(), ..line });
        let outcome = run::<_, GROUPED>(&team, launch, LineBuffers::DEVICE, team.position().1, task);
        conclude(thread, &team, launch.0.output, outcome);
    }
}
