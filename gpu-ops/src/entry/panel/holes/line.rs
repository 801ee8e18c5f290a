//! One line: finding the places where all its series are present, and putting a result back there.

use super::call::Cells;
use super::{Line, Lines};
use crate::Flag;
use crate::entry::Launch;
use crate::memory::{BitWord, In, Out, RankedBits, Scratch, Source};
use crate::outcome::{Outcome, Stop, require};
use crate::team::packing::Packing;
use crate::team::{Fill, Lane, Team};

/// The places of a line where all its series are present.
#[derive(Clone, Copy)]
pub struct Present<'a> {
    pub line: Line,
    pub marks: RankedBits<'a>,
    pub count: usize,
}

/// Sets all cells to one value. It is compiled once for all its callers.
#[inline(never)]
pub fn spread(team: &impl Team, cells: &mut Out, value: f64) {
    team.clear(cells, value);
}

/// Writes whether each cell is true to the start of `out`.
#[inline(never)]
pub fn write_flags(team: &impl Team, out: &mut Out, cells: In) {
    team.map(&mut out.cast::<Flag>(), cells, |cell| Flag::from(cell != 0.0));
}

impl Lines {
    /// Writes a line's cells to `out`, or returns its single value, if it has one.
    ///
    /// # Safety
    /// The panel's launch is as [`Launch`] describes, and a column has been copied.
    #[inline(never)]
    pub unsafe fn run_line<T: Packing, const GROUPED: bool>(
        &self,
        team: &T,
        line: Line,
        mut out: Out,
        mut scratch: Scratch,
        task: &(impl Fn(&T, Launch) + Sync),
    ) -> Outcome<f64> {
        let pattern = self.panel.pattern;
        // SAFETY: the caller's duty.
        let outcome = unsafe {
            if pattern.packs() {
                self.find_present(team, line, &mut scratch).and_then(|present| {
                    if GROUPED {
                        self.run_groups(team, present, &mut out, scratch, task).map(|()| f64::NAN)
                    } else {
                        self.run_present(team, present, &mut out, scratch, task)
                    }
                })
            } else {
                self.call(team, line, Cells::InPlace, &mut out, scratch.rest(), task)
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

    /// The marks stay in `scratch`. A line without a present place has no result.
    ///
    /// # Safety
    /// As for [`run_line`](Self::run_line).
    #[inline(always)]
    unsafe fn find_present<'a>(
        &self,
        team: &impl Packing,
        line: Line,
        scratch: &mut Scratch<'a>,
    ) -> Outcome<Present<'a>> {
        let pattern = self.panel.pattern;
        require(self.length > 0)?;
        let words = self.length.div_ceil(32);
        let mut table = scratch.take::<BitWord>(words)?;
        let mut bits = scratch.take::<u32>(words)?;
        for k in pattern.series() {
            // SAFETY: the caller's duty.
            team.mark_present(&mut bits, unsafe { self.cells(k, line) }, pattern.series_before(k) == 0);
        }
        let bits = bits.view();
        let word = move |lane: &Lane, index, ones| BitWord { bits: bits.at(lane, index), ones };
        let counts = bits.map(u32::count_ones);
        team.scan(&mut table, Fill::Unchecked, counts, u32::wrapping_add, word, scratch.lend())?;
        let table = table.into_view();
        let count = team.read(table, words - 1).ones as usize;
        require(count > 0)?;
        Ok(Present { line, marks: RankedBits(table), count })
    }

    /// # Safety
    /// As for [`run_line`](Self::run_line), and these are the line's present places.
    #[inline(always)]
    unsafe fn run_present<T: Packing>(
        &self,
        team: &T,
        Present { line, marks, count }: Present,
        out: &mut Out,
        mut scratch: Scratch,
        task: &impl Fn(&T, Launch),
    ) -> Outcome<f64> {
        let pattern = self.panel.pattern;
        // SAFETY: the caller's duty; all series have the line's length.
        unsafe {
            if count == self.length && !pattern.series().any(|k| pattern.operand(k).is_flags()) {
                return self.call(team, line, Cells::InPlace, out, scratch.rest(), task);
            }
            let mut packed = scratch.take::<f64>(pattern.series_before(pattern.arity()) * self.room)?;
            let mut results = scratch.take::<f64>(self.room)?.take(count);
            for k in pattern.series() {
                let mut place = packed.slice(pattern.series_before(k) * self.room, count);
                if pattern.operand(k).is_flags() {
                    team.pack(&mut results, self.cells(k, line), marks);
                    write_flags(team, &mut place, results.view());
                } else {
                    team.pack(&mut place, self.cells(k, line), marks);
                }
            }
            let cells = Cells::Packed { address: packed.address() as usize, first: 0, count };
            let value = self.call(team, line, cells, &mut results, scratch.rest(), task)?;
            if pattern.gives_lines() {
                team.unpack(out, results.view(), marks);
            }
            Ok(value)
        }
    }
}
