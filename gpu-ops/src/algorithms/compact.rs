//! Counting and keeping the items that pass a test, in order.

use crate::arch::unroll;
use crate::declare::plan::Size;
use crate::memory::{BitWord, Element, Out, RankedBits, Scratch, Source, load_group, words};
use crate::outcome::{Outcome, Stop};
use crate::team::{Fill, GROUP, Lane, Task, Team, scan_scratch};

impl RankedBits<'_> {
    /// The scratch of [`build`](Self::build) for `n` bits.
    #[inline(always)]
    pub fn scratch(n: Size) -> Size {
        words::<u32>(n.div_ceil(32)) + scan_scratch::<u32>(n.div_ceil(32))
    }

    /// Fills `table`, which has a word for each 32 items of `source`.
    #[inline(always)]
    pub fn build(
        team: &impl Team,
        table: &mut Out<BitWord>,
        source: impl Source<Item = bool>,
        mut scratch: Scratch,
    ) -> Outcome<()> {
        let mut packed = scratch.take::<u32>(table.len())?;
        team.fill(
            &mut packed,
            32 * source.cost(),
            #[inline(always)]
            move |lane, word| {
                let count = 32.min(source.len() - 32 * word);
                let mut bits = 0;
                for first in (0..count).step_by(GROUP) {
                    let group = load_group(lane, source, 32 * word + first);
                    unroll::<GROUP>(|k| bits |= u32::from(group[k]) << (first + k));
                }
                bits & ((1_u64 << count) - 1) as u32
            },
        );
        let packed = packed.view();
        let word = move |lane: &Lane, index, ones| BitWord { bits: packed.at(lane, index), ones };
        team.scan(table, Fill::Unchecked, packed.map(u32::count_ones), u32::wrapping_add, word, scratch)
            .map(drop)
    }
}

/// The scratch of [`compact`] over `n` items.
#[inline(always)]
pub fn compact_scratch(n: Size) -> Size {
    words::<BitWord>(n.div_ceil(32)) + RankedBits::scratch(n)
}

/// Writes `value(lane, i)` for each `i` that `keep` marks, in order, and returns that start of `out`.
#[inline(always)]
pub fn compact<'a, T: Element>(
    team: &impl Team,
    out: Out<'a, T>,
    keep: impl Source<Item = bool>,
    value: impl Fn(&Lane, usize) -> T + Task,
    mut scratch: Scratch,
) -> Outcome<Out<'a, T>> {
    let len = keep.len();
    let mut table = scratch.take(len.div_ceil(32))?;
    RankedBits::build(team, &mut table, keep, scratch)?;
    let marks = RankedBits(table.view());
    let count = team.single(move |lane| marks.ones_before(lane, len));
    if count > out.len() {
        return Err(Stop::Outgrown(count));
    }
    let mut out = out.take(count);
    team.gather_marked(&mut out, marks, len, value);
    Ok(out)
}
