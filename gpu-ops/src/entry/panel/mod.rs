//! Panels: one operation on each row or each column of matrices, which here are their *lines*.
//!
//! A sub-team copies a line into its frame, calls the operation's own entry point, and copies the
//! result out. So a line gets the bits that it would get alone.

mod frame;
mod pattern;

pub use pattern::{Crew, Part, Pattern};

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
use frame::{MISPLACED, Panel, Verdict};

/// Runs a panel on at most `width` frames at once, and returns what its output slot should hold.
///
/// # Safety
/// See [`Launch`]; the operands have the kinds that the pattern says, and at least one is a matrix.
#[inline(always)]
unsafe fn run<T: Team>(
    team: &T,
    LaunchWith(launch, pattern): LaunchWith,
    (crew, width): (Crew, usize),
    task: impl Fn(&T, Launch) + Copy + Sync,
) -> Outcome<Slot> {
    let pattern = Pattern(pattern);
    // SAFETY: the caller's duty; each frame goes to one sub-team.
    unsafe {
        let inputs = core::slice::from_raw_parts(launch.inputs, pattern.arity());
        check_operands(inputs)?;
        let (mut lines, mut longest) = (None, 0);
        for (k, &slot) in inputs.iter().enumerate().filter(|&(k, _)| pattern.operand(k) != Part::Shared) {
            let Slot { rows, columns, count, .. } = *slot;
            let [count, length] =
                if pattern.operand(k).is_line() { pattern.turned([rows, columns]) } else { [count, 0] };
            if *lines.get_or_insert(count) != count {
                return Err(Reason::SizeMismatch.into());
            }
            longest = longest.max(length as usize);
        }
        let (slot, lines) = (blank(&*launch.output), lines.unwrap_or(0) as usize);
        let (crew, capacity) = (crew.fitted(pattern, lines, longest), slot.capacity.max(0) as usize);
        let (frame_words, active) = (launch.scratch_words / crew.frames.max(1), crew.frames.min(width));
        if frame_words < Crew::HEADER_WORDS || capacity < lines {
            return Err(Stop::Outgrown(lines));
        }
        let (inputs, payload) = (launch.inputs as usize, slot.data_pointer as usize);
        let mut panel = Panel { pattern, inputs, lines, crew, active, payload, capacity, length: None };
        let mut frames = Out::from_raw(slot.scratch_pointer as *mut u64, active * frame_words);
        let start = slot.scratch_pointer as usize;
        let place = move |number: usize| (start + 8 * (number * frame_words + Call::WORDS)) as *mut Verdict;
        let work = move |team: &T, panel: &Panel, number, frame: Out<u64>| {
            let verdict = panel.run_frame(team, number, &frame, &task);
            team.visit(1, 1, move |lane, _| lane.store(place(number), verdict));
        };
        loop {
            if crew.frames == 1 {
                work(team, &panel, 0, frames.reborrow());
            } else {
                let cost = (longest + 64).saturating_mul(4 * lines / active.max(1));
                team.segments(frames.chunks(frame_words), cost, move |team, number, frame| {
                    work(team, &panel, number, frame)
                });
            }
            let verdicts = from_fn(active, move |lane, number| lane.load(place(number)));
            let verdict = team.fold(verdicts, Verdict::NONE, Verdict::and, Verdict::and);
            let length = if pattern.result().is_line() { verdict.most as usize } else { 1 };
            match verdict.stop {
                _ if let Some(wanted) = verdict.wanted() => {
                    return Err(Stop::Outgrown(wanted.max(1).saturating_mul(lines)));
                }
                0 | MISPLACED if verdict.fewest != verdict.most => return Err(Reason::SizeMismatch.into()),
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
pub unsafe fn on_cpu(team: &CpuTeam, launch: LaunchWith, crew: Crew, task: unsafe fn(&CpuTeam, Launch)) {
    // SAFETY: the caller's duty.
    unsafe {
        super::report(launch.0.output, run(team, launch, (crew, usize::MAX), |team, line| task(team, line)))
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
        conclude(thread, &team, launch.0.output, run(&team, launch, (Crew::DEVICE, team.position().1), task));
    }
}
