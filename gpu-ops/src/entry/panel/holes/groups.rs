//! The groups of one line. One stable sort by their numbers makes each group a stretch of the packed cells.

use super::call::Cells;
use super::line::{Packed, spread, write_flags};
use super::memory::{SMALL_GROUP, group_teams};
use super::report::on_buffers;
use super::{Line, Lines};
use crate::algorithms::compact::compact;
use crate::algorithms::select::sorted_with_positions;
use crate::entry::Launch;
use crate::memory::{In, Out, Scratch, Source, from_fn};
use crate::outcome::{Outcome, Stop};
use crate::team::packing::Packing;
use crate::team::{Lane, Team};

/// A line's cells in the order of their groups.
#[derive(Clone, Copy)]
struct Groups<'a> {
    line: Line,
    /// Where each group ends.
    ends: In<'a, u32>,
    /// The address of the packed operands.
    operands: usize,
    /// The address of a result for each cell.
    results: usize,
}

impl Groups<'_> {
    /// Where a group starts, and how many cells it has.
    #[inline(always)]
    fn stretch(self, lane: &Lane, group: usize) -> [usize; 2] {
        let first = if group == 0 { 0 } else { self.ends.at(lane, group - 1) };
        [first as usize, (self.ends.at(lane, group) - first) as usize]
    }
}

impl Lines {
    /// Writes a result to each cell of the line.
    ///
    /// # Safety
    /// As for [`run_line`](Self::run_line).
    #[inline(never)]
    pub unsafe fn run_groups<T: Packing>(
        &self,
        team: &T,
        line: Line,
        out: &mut Out,
        mut scratch: Scratch,
        task: &(impl Fn(&T, Launch) + Sync),
    ) -> Outcome<()> {
        let pattern = self.panel.pattern;
        // SAFETY: the caller's duty.
        let Packed { marks, operands, mut spare } = unsafe { self.pack(team, line, false, &mut scratch)? };
        let count = spare.len();
        let last = pattern.arity() - 1;
        let (mut operands, numbers) = operands.split(self.series_before(last) * self.room);
        let ends = scratch.take::<u32>(count)?;
        let large = scratch.take::<u32>(count)?;
        let mut numbers = numbers.take(count);
        let sorted = sorted_with_positions(team, numbers.view(), &mut scratch)?;
        for k in self.series().skip(1) {
            let mut room = operands.slice(self.series_before(k) * self.room, count);
            let cells = room.view();
            let ordered = from_fn(count, move |lane, i| cells.at(lane, sorted.at(lane, i).1 as usize));
            team.map(&mut spare, ordered, |cell| cell);
            if pattern.operand(k).is_flags() {
                write_flags(team, &mut room, spare.view());
            } else {
                team.map(&mut room, spare.view(), |cell| cell);
            }
        }
        let is_last =
            move |lane: &Lane, i| i + 1 == count || sorted.at(lane, i).0 != sorted.at(lane, i + 1).0;
        let ends = compact(team, ends, from_fn(count, is_last), |_, i| i as u32 + 1, scratch.lend())?;
        let groups = Groups {
            line,
            ends: ends.view(),
            operands: operands.address() as usize,
            results: spare.address() as usize,
        };
        // SAFETY: the caller's duty, and the operands have been written.
        unsafe { self.share_groups(team, groups, large, scratch, task)? };

        let results = spare.view();
        let result = move |lane: &Lane, i| Some((sorted.at(lane, i).1 as usize, results.at(lane, i)));
        // The groups' numbers have served, so their room takes the results in the cells' order.
        team.scatter(&mut numbers, from_fn(count, result));
        // SAFETY: the caller's duty.
        unsafe { team.unpack(out, numbers.view(), marks) };
        Ok(())
    }

    /// Gives the small groups to sub-teams, and then each large one to the whole team.
    ///
    /// # Safety
    /// The groups' operands have been written, and nobody else touches their results.
    #[inline(always)]
    unsafe fn share_groups<T: Packing>(
        &self,
        team: &T,
        groups: Groups,
        large: Out<u32>,
        mut scratch: Scratch,
        task: &(impl Fn(&T, Launch) + Sync),
    ) -> Outcome<()> {
        let all = *self;
        let count = groups.ends.len();
        let teams = group_teams(self.panel.line_buffers, self.length).min(self.width);
        // SAFETY: the caller's duty; each group runs once.
        unsafe {
            if teams == 1 {
                let mut memory = scratch.rest();
                return (0..count).try_for_each(|group| {
                    self.run_group(team, groups, group, usize::MAX, memory.reborrow(), task)
                });
            }
            let is_large = from_fn(count, move |lane, group| groups.stretch(lane, group)[1] > SMALL_GROUP);
            let large = compact(team, large, is_large, |_, group| group as u32, scratch.lend())?;
            let mut memory = scratch.rest();
            on_buffers(team, memory.reborrow(), teams, 32 * SMALL_GROUP, move |team, number, mut memory| {
                let first = |number: usize| count * number / teams.max(1);
                (first(number)..first(number + 1))
                    .try_for_each(|group| {
                        all.run_group(team, groups, group, SMALL_GROUP, memory.reborrow(), task)
                    })
                    .map(|()| 0.0)
            })?;
            (0..large.len()).try_for_each(|k| {
                let group = team.read(large.view(), k) as usize;
                self.run_group(team, groups, group, usize::MAX, memory.reborrow(), task)
            })
        }
    }

    /// Writes the results of a group, unless it has more than `most` cells.
    ///
    /// # Safety
    /// Its operands have been written, and nobody else touches its results.
    #[inline(never)]
    unsafe fn run_group<T: Team>(
        &self,
        team: &T,
        groups: Groups,
        group: usize,
        most: usize,
        memory: Out<u64>,
        task: &impl Fn(&T, Launch),
    ) -> Outcome<()> {
        let [first, count] = team.single(move |lane| groups.stretch(lane, group));
        if count > most {
            return Ok(());
        }
        let cells = Cells::Packed { address: groups.operands, first, count };
        // SAFETY: the caller's duty.
        let mut results = unsafe { Out::from_raw((groups.results as *mut f64).add(first), count) };
        // SAFETY: the caller's duty.
        match unsafe { self.call(team, groups.line, cells, &mut results, memory, task) } {
            Ok(_) if self.panel.pattern.result().is_line() => {}
            Ok(value) => spread(team, &mut results, value),
            Err(Stop::Invalid(_)) => spread(team, &mut results, f64::NAN),
            Err(stop) => return Err(stop),
        }
        Ok(())
    }
}
