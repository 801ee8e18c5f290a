//! What a panel with holes asks of its team: moving present cells together, and back to their places.

use super::{Fill, Lane, Task, Team};
use crate::memory::{BitWord, In, Out, Pieces, RankedBits, Scratch, Source};
use crate::outcome::Outcome;

/// Which cells of some series are all present. Bit k of word w stands for cell 32 w + k.
pub struct Marks<'a> {
    /// A word for every 32 cells. The bits beyond the last cell are clear.
    pub bits: Out<'a, u32>,
    /// Whether no series has been marked yet, so that the bits mean nothing.
    pub is_blank: bool,
}

/// A team that can take the holes out of series.
pub trait Packing: Team {
    /// Clears the mark of each missing cell.
    fn mark_present(&self, marks: &mut Marks, cells: In);

    /// Takes the last series: writes the marks that it leaves to `table`, copies its marked cells to the
    /// start of `packed`, and counts them. Takes the scratch of a scan over the words.
    ///
    /// # Safety
    /// There is a cell, `packed` has room for all, and the marks and the table have a word for every 32.
    #[inline(always)]
    unsafe fn mark_and_pack(
        &self,
        marks: &mut Marks,
        table: &mut Out<BitWord>,
        packed: &mut Out,
        cells: In,
        scratch: Scratch,
    ) -> Outcome<usize> {
        // SAFETY: the caller's duty.
        unsafe { mark_then_pack(self, marks, table, packed, cells, scratch) }
    }

    /// Copies the marked cells to the start of `packed`.
    ///
    /// # Safety
    /// The marks count their bits truly, and have none beyond `cells`. `packed` has an element for each.
    unsafe fn pack(&self, packed: &mut Out, cells: In, marks: RankedBits);

    /// Copies `packed` to the marked cells, and makes the others missing.
    ///
    /// # Safety
    /// As for [`pack`](Self::pack).
    unsafe fn unpack(&self, cells: &mut Out, packed: In, marks: RankedBits);

    /// As [`segments`](Team::segments), but a lone piece gets the whole team.
    #[inline(always)]
    fn share<P: Pieces>(&self, pieces: P, cost: usize, f: impl Fn(&Self, usize, P::Piece) + Task) {
        self.segments(pieces, cost, f);
    }

    /// Runs work that is not inlined. A GPU lends it a copy of the team, so that the team itself can stay
    /// in registers: a thread's stack soon drops out of the caches beside long lines.
    #[inline(always)]
    fn aside<R>(&self, work: impl FnOnce(&Self) -> R) -> R {
        work(self)
    }
}

/// [`Packing::mark_and_pack`] in three passes.
///
/// # Safety
/// As for that.
#[inline(never)]
pub(super) unsafe fn mark_then_pack(
    team: &impl Packing,
    marks: &mut Marks,
    table: &mut Out<BitWord>,
    packed: &mut Out,
    cells: In,
    scratch: Scratch,
) -> Outcome<usize> {
    team.mark_present(marks, cells);
    let bits = marks.bits.view();
    let word = move |lane: &Lane, index, ones| BitWord { bits: bits.at(lane, index), ones };
    team.scan(table, Fill::Unchecked, bits.map(u32::count_ones), u32::wrapping_add, word, scratch)?;
    let count = team.read(table.view(), table.len().saturating_sub(1)).ones as usize;
    // SAFETY: the caller's duty, and the table has just been counted.
    unsafe { team.pack(packed, cells, RankedBits(table.view())) };
    Ok(count)
}
