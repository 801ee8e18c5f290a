//! Panels: one operation on each row or each column of matrices, which here are their *lines*.
//!
//! A sub-team copies a line into its buffer, calls the operation's own entry point, and copies the
//! result out. So a line gets the bits that it would get alone.

mod buffer;
#[cfg(all(any(feature = "operations", mathblocks_entries), not(test)))]
pub mod holes;
mod pattern;

pub use pattern::{Direction, LineBuffers, Mode, Part, Pattern};

use super::repeat::Call;
use super::{Launch, LaunchWith, blank, check_operands, conclude};
use crate::Slot;
use crate::arch::Thread;
use crate::memory::{Out, from_fn};
use crate::outcome::{Outcome, Reason, Stop};
use crate::team::Team;
#[cfg(not(target_arch = "nvptx64"))]
use crate::team::cpu::CpuTeam;
use crate::team::device::DeviceTeam;
use buffer::{LineStatus, MISPLACED, Panel};

/// Runs a panel on at most `width` buffers at once, and returns what its output slot should hold.
///
/// # Safety
/// See [`Launch`]; the operands have the kinds that the pattern says, and at least one is a matrix.
#[inline(always)]
unsafe fn run<T: Team>(
    team: &T,
    LaunchWith(launch, pattern): LaunchWith,
    (line_buffers, width): (LineBuffers, usize),
    task: impl Fn(&T, Launch) + Copy + Sync,
) -> Outcome<Slot> {
    let pattern = Pattern(pattern);
    // SAFETY: the caller's duty; each buffer goes to one sub-team.
    unsafe {
        let inputs = core::slice::from_raw_parts(launch.inputs, pattern.arity());
        check_operands(inputs)?;
        let mut lines = None;
        let mut longest = 0;
        for (k, &slot) in inputs.iter().enumerate().filter(|&(k, _)| pattern.operand(k) != Part::Shared) {
            let Slot { rows, columns, count, .. } = *slot;
            let [count, length] =
                if pattern.operand(k).is_line() { pattern.turned([rows, columns]) } else { [count, 0] };
            if *lines.get_or_insert(count) != count {
                return Err(Reason::SizeMismatch.into());
            }
            longest = longest.max(length as usize);
        }
        let slot = blank(&*launch.output);
        let lines = lines.unwrap_or(0) as usize;
        let line_buffers = line_buffers.fitted(pattern, lines, longest);
        let capacity = slot.capacity.max(0) as usize;
        let buffer_words = launch.scratch_words / line_buffers.count.max(1);
        let active = line_buffers.count.min(width);
        if buffer_words < LineBuffers::HEADER_WORDS || capacity < lines {
            return Err(Stop::Outgrown(lines));
        }
        let inputs = launch.inputs as usize;
        let payload = slot.data_pointer as usize;
        let mut panel =
            Panel { pattern, inputs, lines, line_buffers, active, payload, capacity, length: None };
        let mut buffers = Out::from_raw(slot.scratch_pointer as *mut u64, active * buffer_words);
        let start = slot.scratch_pointer as usize;
        let place =
            move |number: usize| (start + 8 * (number * buffer_words + Call::WORDS)) as *mut LineStatus;
        let work = move |team: &T, panel: &Panel, number, buffer: Out<u64>| {
            let status = panel.run_buffer(team, number, &buffer, &task);
            team.visit(1, 1, move |lane, _| lane.store(place(number), status));
        };
        loop {
            if line_buffers.count == 1 {
                work(team, &panel, 0, buffers.reborrow());
            } else {
                let cost = (longest + 64).saturating_mul(4 * lines / active.max(1));
                team.segments(buffers.chunks(buffer_words), cost, move |team, number, buffer| {
                    work(team, &panel, number, buffer)
                });
            }
            let statuses = from_fn(active, move |lane, number| lane.load(place(number)));
            let status = team.fold(statuses, LineStatus::NONE, LineStatus::and, LineStatus::and);
            let length = if pattern.result().is_line() { status.most as usize } else { 1 };
            match status.stop {
                _ if let Some(wanted) = status.wanted() => {
                    return Err(Stop::Outgrown(wanted.max(1).saturating_mul(lines)));
                }
                0 | MISPLACED if status.fewest != status.most => return Err(Reason::SizeMismatch.into()),
                0 | MISPLACED if length == 0 => return Err(Reason::Domain.into()),
                0 => {
                    let is_matrix = pattern.result().is_line();
                    let [rows, columns] =
                        if is_matrix { pattern.turned([lines, length]) } else { [lines, 0] };
                    return Ok(Slot {
                        rows: rows as i32,
                        columns: columns as i32,
                        count: (lines * length) as i32,
                        ..slot
                    });
                }
                MISPLACED if panel.length.is_none() => panel.length = Some(length),
                stop => {
                    return Err(
                        Reason::from_code((stop - MISPLACED) as i32).map_or(Stop::Fault, Stop::Invalid)
                    );
                }
            }
        }
    }
}

/// A panel on the CPU, where `task` is the operation's entry point.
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
        super::report(
            launch.0.output,
            run(team, launch, (line_buffers, usize::MAX), |team, line| task(team, line)),
        )
    }
}

/// The kernel, where `task` is the operation's.
///
/// # Safety
/// As on the CPU. All threads of the block or grid call this.
#[inline(always)]
pub unsafe fn on_device(thread: Thread, launch: LaunchWith, task: impl Fn(Launch) + Copy + Sync) {
    // SAFETY: the caller's duty; a barrier stands on either side of each line's own exchanges.
    unsafe {
        let team = DeviceTeam::new(thread, launch.0.workspace);
        let task = move |team: &DeviceTeam, line| task(Launch { workspace: team.workspace(), ..line });
        conclude(
            thread,
            &team,
            launch.0.output,
            run(&team, launch, (LineBuffers::DEVICE, team.position().1), task),
        );
    }
}
