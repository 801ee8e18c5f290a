//! One line: finding the places where all its series are present, and putting a result back there.

use super::call::Cells;
use super::{Line, Lines};
use crate::Flag;
use crate::entry::Launch;
use crate::memory::{BitWord, In, Out, RankedBits, Scratch, Source};
use crate::outcome::{Outcome, Stop, require};
use crate::team::Team;
use crate::team::packing::{Marks, Packing};

/// A line whose series have been packed: only the places are left where all are present.
pub struct Packed<'a> {
    pub marks: RankedBits<'a>,
    /// Each series at the start of its own room.
    pub operands: Out<'a>,
    /// Room for one more, with an element for each of the places.
    pub spare: Out<'a>,
}

/// Sets all cells to one value.
#[inline(always)]
pub fn spread(team: &impl Team, cells: &mut Out, value: f64) {
    team.fill(cells, 1, move |_, _| value);
}

/// Writes whether each cell is true to the start of `out`.
#[inline(always)]
pub fn write_flags(team: &impl Team, out: &mut Out, cells: In) {
    team.fill(&mut out.cast::<Flag>().take(cells.len()), 1, move |lane, k| {
        Flag::from(cells.at(lane, k) != 0.0)
    });
}

impl Lines {
    /// Writes a line's cells to `out`, or returns its single value, if it has one.
    ///
    /// # Safety
    /// The panel's launch is as [`Launch`] describes, and a column has been copied.
    #[inline(always)]
    pub unsafe fn run_line<T: Packing, const GROUPED: bool>(
        &self,
        team: &T,
        line: Line,
        mut out: Out,
        scratch: Scratch,
        task: &(impl Fn(&T, Launch) + Sync),
    ) -> Outcome<f64> {
        let pattern = self.panel.pattern;
        // SAFETY: the caller's duty.
        let outcome = unsafe {
            if GROUPED {
                self.run_groups(team, line, &mut out, scratch, task).map(|()| f64::NAN)
            } else {
                self.run_whole(team, line, &mut out, scratch, task)
            }
        };
        match outcome {
            Err(Stop::Invalid(reason)) if pattern.gives_lines() && pattern.spares_other_lines(reason) => {
                spread(team, &mut out, f64::NAN);
                Ok(f64::NAN)
            }
            _ => outcome,
        }
    }

    /// Packs a line's series into `scratch`, as the operation takes them if `as_declared`, and else as numbers.
    /// A line without a present place has no result.
    ///
    /// # Safety
    /// As for [`run_line`](Self::run_line).
    #[inline(always)]
    pub unsafe fn pack<'a>(
        &self,
        team: &impl Packing,
        line: Line,
        as_declared: bool,
        scratch: &mut Scratch<'a>,
    ) -> Outcome<Packed<'a>> {
        require(self.length > 0)?;
        let words = self.length.div_ceil(32);
        let mut table = scratch.take::<BitWord>(words)?;
        let mut marks = Marks { bits: scratch.take(words)?, is_blank: true };
        let mut operands = scratch.take(self.series.count_ones() as usize * self.room)?;
        let mut spare = scratch.take(self.room)?;
        let mut count = 0;
        // SAFETY: the caller's duty; all series have the line's length.
        unsafe {
            for k in self.series().skip(1) {
                team.mark_present(&mut marks, self.cells(k, line));
            }
            for k in self.series() {
                let cells = self.cells(k, line);
                let is_flags = as_declared && self.panel.pattern.operand(k).is_flags();
                let mut room = operands.slice(self.series_before(k) * self.room, self.room);
                let mut packed = if is_flags { spare.reborrow() } else { room.reborrow() };
                if count == 0 {
                    count = team.mark_and_pack(&mut marks, &mut table, &mut packed, cells, scratch.lend())?;
                    require(count > 0)?;
                } else {
                    team.pack(&mut packed, cells, RankedBits(table.view()));
                }
                if is_flags {
                    write_flags(team, &mut room, spare.view().take(count));
                }
            }
        }
        Ok(Packed { marks: RankedBits(table.into_view()), operands, spare: spare.take(count) })
    }

    /// Calls the operation once: on the present cells, or on all if it takes series.
    ///
    /// # Safety
    /// As for [`run_line`](Self::run_line).
    #[inline(always)]
    unsafe fn run_whole<T: Packing>(
        &self,
        team: &T,
        line: Line,
        out: &mut Out,
        mut scratch: Scratch,
        task: &impl Fn(&T, Launch),
    ) -> Outcome<f64> {
        let pattern = self.panel.pattern;
        // SAFETY: the caller's duty; the result has an element for each mark.
        unsafe {
            let mut packed =
                if pattern.packs() { Some(self.pack(team, line, true, &mut scratch)?) } else { None };
            let (cells, mut results) = match &mut packed {
                Some(Packed { operands, spare, .. }) => {
                    let address = operands.address() as usize;
                    (Cells::Packed { address, first: 0, count: spare.len() }, spare.reborrow())
                }
                None => (Cells::InPlace, out.reborrow()),
            };
            let value = self.call(team, line, cells, &mut results, scratch.rest(), task)?;
            if let Some(packed) = packed.filter(|_| pattern.gives_lines()) {
                team.unpack(out, packed.spare.view(), packed.marks);
            }
            Ok(value)
        }
    }
}
