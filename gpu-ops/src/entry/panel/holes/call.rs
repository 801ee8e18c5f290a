//! One call of the operation: on a whole line, on its packed cells, or on one group of them.

use super::report::Gravity;
use super::{Line, Lines};
use crate::entry::panel::Part;
use crate::entry::repeat::Call;
use crate::entry::{Launch, MAX_OPERANDS};
use crate::memory::{In, Out, Source};
use crate::outcome::{Outcome, Reason, Stop};
use crate::team::{Lane, Team};
use crate::{Flag, Slot};

/// Which cells of its series the operation sees.
#[derive(Clone, Copy)]
pub enum Cells {
    /// All, where they lie.
    InPlace,
    /// `count` from `first` on, of each of the packed operands that start at `address`.
    Packed { address: usize, first: usize, count: usize },
}

impl Lines {
    /// What the operation sees as operand `k`.
    ///
    /// # Safety
    /// There is such an operand, and the cells have been written.
    #[inline(always)]
    unsafe fn slot(&self, lane: &Lane, k: usize, line: Line, cells: Cells) -> Slot {
        let pattern = self.panel.pattern;
        let part = pattern.operand(k);
        let valid = Slot { valid: 1, ..Slot::default() };
        let array = |address: usize, count: usize| Slot {
            data_pointer: address as u64,
            rows: count as i32,
            count: count as i32,
            ..valid
        };
        // SAFETY: the caller's duty.
        unsafe {
            let (whole, _) = self.panel.operand(k, 0);
            match (part, cells) {
                (Part::Shared, _) => whole,
                (Part::Scalar, _) => match lane.load((whole.data_pointer as *const f64).add(line.index)) {
                    cell if cell.is_nan() => Slot { boolean_value: Reason::Given as i32, valid: 0, ..valid },
                    cell => Slot { scalar_value: cell, boolean_value: (cell != 0.0).into(), ..valid },
                },
                (Part::Boolean, _) => {
                    let boolean_value = lane.load((whole.data_pointer as *const i32).add(line.index));
                    Slot { boolean_value, ..valid }
                }
                (_, Cells::InPlace) => {
                    let cells = self.cells(k, line);
                    array(cells.address() as usize, cells.len())
                }
                (_, Cells::Packed { address, first, count }) => {
                    let element = if part.is_flags() { size_of::<Flag>() } else { size_of::<f64>() };
                    array(address + 8 * self.series_before(k) * self.room + element * first, count)
                }
            }
        }
    }

    /// Calls the operation. An array that it gives goes to `out`, and a single value is returned.
    ///
    /// # Safety
    /// The panel's launch is as [`Launch`] describes, and the cells have been written.
    #[inline(always)]
    pub unsafe fn call<T: Team>(
        &self,
        team: &T,
        line: Line,
        cells: Cells,
        out: &mut Out,
        memory: Out<u64>,
        task: &impl Fn(&T, Launch),
    ) -> Outcome<f64> {
        let pattern = self.panel.pattern;
        let arity = (pattern.arity() - usize::from(pattern.has_groups())).min(MAX_OPERANDS);
        let part = pattern.result();
        let flag_words = if part == Part::Flags { out.len() } else { 0 };
        let scratch_words = memory.len().checked_sub(Call::WORDS + flag_words).ok_or(Stop::Outgrown(0))?;
        let call = memory.address() as usize;
        let flags = call + 8 * Call::WORDS;
        let result = Slot {
            data_pointer: if part == Part::Flags { flags as u64 } else { out.address() as u64 },
            scratch_pointer: (flags + 8 * flag_words) as u64,
            capacity: out.len() as i32,
            ..Slot::default()
        };
        // SAFETY: the caller's duty, and the memory holds a call. Each of its slots has one writer, and
        // barriers stand between setting it up, making it, and reading what its leader reported.
        unsafe {
            team.visit(
                arity,
                1,
                #[inline(always)]
                move |lane, k| {
                    let call = call as *mut Call;
                    let slot = (&raw mut (*call).operands).cast::<Slot>().add(k);
                    *slot = self.slot(lane, k, line, cells);
                    *(&raw mut (*call).table).cast::<u64>().add(k) = slot as u64;
                    if k == 0 {
                        (*call).result = result;
                    }
                },
            );
            task(team, Call::launch(call as *mut Call, arity, scratch_words, core::ptr::null_mut()));
            team.visit(0, 1, |_, _| {});
            let (gravity, value) = team.single(
                #[inline(always)]
                move |_| {
                    let slot = (*(call as *const Call)).result;
                    let value =
                        if part == Part::Boolean { slot.boolean_value.into() } else { slot.scalar_value };
                    (Gravity::of(Stop::of(&slot)).0, value)
                },
            );
            Gravity(gravity).outcome()?;
            if part == Part::Flags {
                let flags = In::from_raw(flags as *const Flag, out.len());
                team.fill(out, 1, move |lane, k| flags.at(lane, k).get().into());
            }
            Ok(value)
        }
    }
}
