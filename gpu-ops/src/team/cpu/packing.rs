//! [`Packing`] on the CPU, 32 cells at a time.

use core::ops::Range;
use core::slice;

use super::{CpuTeam, LANE};
use crate::memory::{In, Out, RankedBits, Source};
use crate::team::Address;
use crate::team::packing::{Marks, Packing};

/// The cells that some words of marks stand for, and the places of the marked ones among all such.
struct Stretch {
    cells: Range<usize>,
    packed: Range<usize>,
}

impl Stretch {
    fn of(words: &Range<usize>, marks: RankedBits, len: usize) -> Self {
        let cells = 32 * words.start..len.min(32 * words.end);
        Self { packed: marks.ones_before(LANE, cells.start)..marks.ones_before(LANE, cells.end), cells }
    }
}

#[inline(always)]
fn present_bits(cells: &[f64]) -> u32 {
    cells.iter().enumerate().fold(0, |bits, (k, cell)| bits | u32::from(!cell.is_nan()) << k)
}

impl Packing for CpuTeam<'_> {
    fn mark_present(&self, marks: &mut Marks, cells: In) {
        let is_first = core::mem::replace(&mut marks.is_blank, false);
        let isa = self.isa;
        // SAFETY: nobody writes an `In` while it lives.
        let cells = unsafe { slice::from_raw_parts(cells.address(), cells.len()) };
        self.parts(&mut marks.bits, 1, 32, &|first, part| {
            isa.run(
                part,
                #[inline(always)]
                move |part| {
                    for (word, cells) in part.iter_mut().zip(cells[32 * first..].chunks(32)) {
                        let present = match cells.first_chunk::<32>() {
                            Some(whole) => present_bits(whole),
                            None => present_bits(cells),
                        };
                        *word = if is_first { present } else { *word & present };
                    }
                    true
                },
            )
        });
    }

    unsafe fn pack(&self, packed: &mut Out, cells: In, marks: RankedBits) {
        let isa = self.isa;
        let start = Address(packed.address());
        self.forks.all(marks.0.len(), 32, &|words: Range<usize>| {
            let stretch = Stretch::of(&words, marks, cells.len());
            // SAFETY: the caller's duty; the stretches of different words are disjoint.
            unsafe {
                isa.compress(
                    slice::from_raw_parts_mut(start.at(stretch.packed.start), stretch.packed.len()),
                    slice::from_raw_parts(cells.address().add(stretch.cells.start), stretch.cells.len()),
                    words.map(|word| marks.0.get(LANE, word).bits),
                );
            }
            true
        });
    }

    unsafe fn unpack(&self, cells: &mut Out, packed: In, marks: RankedBits) {
        let isa = self.isa;
        let start = Address(cells.address());
        let len = cells.len();
        self.forks.all(marks.0.len(), 32, &|words: Range<usize>| {
            let stretch = Stretch::of(&words, marks, len);
            // SAFETY: as above.
            unsafe {
                isa.expand(
                    slice::from_raw_parts_mut(start.at(stretch.cells.start), stretch.cells.len()),
                    slice::from_raw_parts(packed.address().add(stretch.packed.start), stretch.packed.len()),
                    words.map(|word| marks.0.get(LANE, word).bits),
                );
            }
            true
        });
    }
}
