//! Panels of series and frames: the prefixes `present:` and `by-group:`, and operations on series by lines.
//!
//! A sub-team packs a line's present cells into its buffer, calls the operation's own entry point, and puts
//! the result back in their places. A row is read and written where it lies; columns pass through the buffer.
//! A series on its own is a panel of one line, which gets the whole team.

mod call;
mod groups;
mod line;
mod memory;

pub use memory::LineMemory;

use super::buffer::{LineGroup, Panel};
use super::{LineBuffers, Part, Pattern};
use crate::Slot;
use crate::arch::Thread;
use crate::entry::{Launch, LaunchWith, blank, check_operands, conclude};
use crate::memory::{In, Out, Scratch, from_fn};
use crate::outcome::{Outcome, Reason, Stop, require};
use crate::team::Team;
#[cfg(not(target_arch = "nvptx64"))]
use crate::team::cpu::CpuTeam;
use crate::team::device::DeviceTeam;
use crate::team::packing::Packing;

/// What all buffers know.
#[derive(Clone, Copy)]
struct Lines {
    panel: Panel,
    /// The cells of each line.
    length: usize,
    /// The words for one operand of one line in a buffer.
    room: usize,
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

/// How some work ended, as a number that is greater for a graver stop.
#[derive(Clone, Copy)]
struct Gravity(u64);

impl Gravity {
    const OUTGROWN: u64 = 1 << 32;

    #[inline(always)]
    fn of(stop: Option<Stop>) -> Self {
        Self(match stop {
            None => 0,
            Some(Stop::Invalid(reason)) => reason as u64,
            Some(Stop::Outgrown(_)) => Self::OUTGROWN,
            Some(Stop::BadCall | Stop::Fault) => u64::MAX,
        })
    }

    #[inline(always)]
    fn outcome(self) -> Outcome<()> {
        match self.0 {
            0 => Ok(()),
            Self::OUTGROWN => Err(Stop::Outgrown(0)),
            code => Err(Reason::from_code(code as i32).map_or(Stop::Fault, Stop::Invalid)),
        }
    }
}

/// Cuts `memory` into `count` buffers, gives each with its number to a sub-team, and returns the gravest stop.
/// The first word of each holds its outcome.
#[inline(always)]
fn on_buffers<T: Team>(
    team: &T,
    mut memory: Out<u64>,
    count: usize,
    cost: usize,
    work: impl Fn(&T, usize, Out<u64>) -> Outcome<()> + Copy + Sync,
) -> Outcome<()> {
    let words = memory.len() / count.max(1);
    if words == 0 {
        return Err(Stop::Outgrown(0));
    }
    team.segments(memory.slice(0, count * words).chunks(words), cost, move |team, number, buffer| {
        let (mut status, rest) = buffer.split(1);
        let gravity = Gravity::of(work(team, number, rest).err());
        team.fill(&mut status, 1, move |_, _| gravity.0);
    });
    let memory = memory.view();
    let statuses = from_fn(count, move |lane, number| memory.at(lane, number * words));
    Gravity(team.fold(statuses, 0, u64::max, u64::max)).outcome()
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

    /// The bytes from the copies of the first series among the operands to those of operand `k`.
    #[inline(always)]
    fn copies_offset(&self, k: usize) -> usize {
        8 * self.panel.pattern.series_before(k) * self.panel.line_buffers.group * self.room
    }

    /// Runs the lines of buffer `number`.
    ///
    /// # Safety
    /// The panel's launch is as [`Launch`] describes, and the buffer has the words of its [`LineMemory`].
    #[inline(never)]
    unsafe fn run_buffer<T: Packing, const GROUPED: bool>(
        &self,
        team: &T,
        number: usize,
        buffer: Out<u64>,
        task: &(impl Fn(&T, Launch) + Sync),
    ) -> Outcome<()> {
        let Panel { pattern, lines, line_buffers, active, payload, .. } = self.panel;
        let arity = pattern.arity();
        let group = line_buffers.group;
        let by_columns = pattern.by_columns();
        let (copies, mut rest) =
            buffer.split(if by_columns { self.copies_offset(arity) / 8 + group * self.room } else { 0 });
        let copies = copies.address() as usize;
        let results = LineGroup {
            part: Part::Vector,
            buffer: copies + self.copies_offset(arity),
            room: self.room - LineBuffers::GAP_WORDS,
            matrix: payload,
            length: if pattern.gives_lines() { self.length } else { 0 },
        };
        let mut first = number * group;
        // SAFETY: the caller's duty; each line's part of the payload belongs to one buffer.
        unsafe {
            while first < lines {
                let count = group.min(lines - first);
                for k in (0..arity).filter(|&k| by_columns && pattern.operand(k).is_line()) {
                    let (_, LineGroup { matrix, length, .. }) = self.panel.operand(k, 0);
                    let buffer = copies + self.copies_offset(k);
                    let columns = LineGroup { buffer, matrix, length, ..results };
                    self.panel.copy(team, columns, (first, count), true);
                }
                for member in 0..count {
                    let line = Line { index: first + member, copy: copies + 8 * member * self.room };
                    let in_place = payload + 8 * line.index * results.length;
                    let place = if by_columns { results.line(member) } else { in_place };
                    let out = Out::from_raw(place as *mut f64, results.length);
                    let scratch = Scratch::new(rest.reborrow());
                    let outcome = self.run_line::<T, GROUPED>(team, line, out, scratch, task);
                    let value = match outcome {
                        Err(Stop::Invalid(_)) if !pattern.gives_lines() => f64::NAN,
                        _ => outcome?,
                    };
                    if !pattern.gives_lines() {
                        team.visit(1, 1, move |lane, _| {
                            lane.store((payload as *mut f64).add(line.index), value);
                        });
                    }
                }
                if by_columns && pattern.gives_lines() {
                    self.panel.copy(team, results, (first, count), false);
                }
                first += active * group;
            }
        }
        Ok(())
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
        Ok(Self { panel, length, room: longest + LineBuffers::GAP_WORDS, width })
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
        if pattern.is_single() && !pattern.gives_lines() {
            let line = Line { index: 0, copy: 0 };
            let none = Out::from_raw(slot.scratch_pointer as *mut f64, 0);
            let value = all.run_line::<T, GROUPED>(team, line, none, Scratch::new(memory), task)?;
            return Ok(match pattern.result() {
                Part::Boolean => Slot { boolean_value: (value != 0.0).into(), ..slot },
                _ => Slot { scalar_value: value, ..slot },
            });
        }
        if line_buffers.count == 1 {
            all.run_buffer::<T, GROUPED>(team, 0, memory, task)?;
        } else {
            let cost = (all.room + 64).saturating_mul(4 * lines / active.max(1));
            on_buffers(team, memory, active, cost, move |team, number, buffer| {
                all.run_buffer::<T, GROUPED>(team, number, buffer, task)
            })?;
        }
        Ok(Slot { rows: rows as i32, columns: columns as i32, count: count as i32, ..slot })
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
