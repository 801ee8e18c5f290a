//! Moving the present cells of series together, and back to their places.

use super::Team;
use crate::memory::{In, Out, RankedBits};

/// A team that can take the holes out of series. Bit k of word w stands for cell 32 w + k.
pub trait Packing: Team {
    /// Sets each bit to whether its cell is present. Unless `is_first`, a bit that is clear stays so.
    /// There is a word for every 32 cells, and the bits beyond the last cell become clear.
    fn mark_present(&self, bits: &mut Out<u32>, cells: In, is_first: bool);

    /// Copies the marked cells, which fill `packed`.
    ///
    /// # Safety
    /// The marks count their bits truly, and have none beyond `cells` and one for each element of `packed`.
    unsafe fn pack(&self, packed: &mut Out, cells: In, marks: RankedBits);

    /// Copies `packed`, which is not empty, to the marked cells, and makes the others missing.
    ///
    /// # Safety
    /// As for [`pack`](Self::pack).
    unsafe fn unpack(&self, cells: &mut Out, packed: In, marks: RankedBits);
}
