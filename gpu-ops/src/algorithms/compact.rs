//! Counting and keeping the items that pass a test, in order.

use crate::arch::{unroll, unrolled};
use crate::declare::plan::Size;
use crate::memory::{Element, In, Out, Scratch, Source, element, from_fn, load_group, words};
use crate::outcome::{Outcome, Stop};
use crate::team::{Fill, GROUP, Lane, Task, Team, scan_scratch};

element! {
    /// 32 bits of a sequence, and how many are set up to the last of them.
    pub struct BitWord {
        bits: u32,
        ones: u32,
    }
}

/// A sequence of bits that counts its set bits in constant time.
#[derive(Clone, Copy)]
pub struct RankedBits<'a>(pub In<'a, BitWord>);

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

    /// Whether bit `index` is set.
    #[inline(always)]
    pub fn get(self, lane: &Lane, index: usize) -> bool {
        self.0.at(lane, index / 32).bits >> (index % 32) & 1 == 1
    }

    /// How many bits before `index` are set. The index may be the length.
    #[inline(always)]
    pub fn ones_before(self, lane: &Lane, index: usize) -> usize {
        let Some(last) = index.checked_sub(1) else { return 0 };
        let word = self.0.at(lane, last / 32);
        (word.ones - (word.bits >> (last % 32) >> 1).count_ones()) as usize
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
    let bounds =
        |step| from_fn(len.div_ceil(step) + 1, move |lane, k| marks.ones_before(lane, len.min(k * step)));
    if team.on_gpu().is_none() {
        // A CPU would mispredict a branch on each bit, so it jumps from one set bit to the next.
        team.each(out.between(team, bounds(32)), 32, move |lane, word, mut place| {
            let mut bits = marks.0.at(lane, word).bits;
            for next in 0..place.len() {
                place.set(lane, next, value(lane, 32 * word + bits.trailing_zeros() as usize));
                bits &= bits.wrapping_sub(1);
            }
        });
        return Ok(out);
    }
    let places = out.between(team, bounds(GROUP));
    team.each(places, 2 * GROUP, move |lane, g, mut place| {
        let first = g * GROUP;
        let (bits, mut next) = (marks.0.at(lane, first / 32).bits >> (first % 32), 0);
        // All loads come first, so that they overlap.
        let values: [T; GROUP] =
            unrolled(|k| if bits >> k & 1 == 1 { value(lane, first + k) } else { T::ZERO });
        unroll::<GROUP>(|k| {
            if bits >> k & 1 == 1 {
                place.set(lane, next, values[k]);
                next += 1;
            }
        });
    });
    Ok(out)
}
