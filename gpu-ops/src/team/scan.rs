//! Prefix scans. **The order of arithmetic decides released bits.**
//!
//! Items form groups of 8, groups form groups of 16, and so on upwards. Within a group, prefixes
//! run from left to right. An output is its prefix within its own group, joined on the left with
//! the prefix of the earlier members at each level, from the lowest up. So:
//!
//! - an output depends on no later item, and on nothing but its index and the items up to it;
//! - the last output of a group is exactly the total that later outputs start from, so a monotone
//!   `join` gives monotone bits: a cumulative sum of non-negative values never decreases;
//! - an item passes through at most `8 + 16 * levels` joins, where a plain loop has `n`.

use super::{Fill, GROUP, Lane, Task, Team};
use crate::arch::{unroll, unrolled};
use crate::memory::{Element, Out, Scratch, Source, from_fn, load_group};
use crate::outcome::Outcome;

/// The members of a group above the lowest level.
pub const RADIX: usize = 1 << 4;
/// Enough for 2^31 items.
pub const LEVELS: usize = 7;

/// The prefixes of a group of items. Past the end they repeat the last item, and are never stored.
#[inline(always)]
pub fn prefixes<A: Element>(mut group: [A; GROUP], join: impl Fn(A, A) -> A) -> [A; GROUP] {
    unroll::<{ GROUP - 1 }>(
        #[inline(always)]
        |k| group[k + 1] = join(group[k], group[k + 1]),
    );
    group
}

/// Turns the `prefixes` of group `g` into outputs. `earlier(level, member)` is called once for each
/// level from the lowest up, and gives the prefix that ends before that member, unless it is a first one.
#[inline(always)]
pub fn carry<A: Element>(
    mut prefixes: [A; GROUP],
    g: usize,
    mut earlier: impl FnMut(usize, usize) -> A,
    join: impl Fn(A, A) -> A,
) -> [A; GROUP] {
    let mut level = 0;
    let mut member = g;
    while member > 0 {
        let earlier = earlier(level, member);
        if !member.is_multiple_of(RADIX) {
            unroll::<GROUP>(
                #[inline(always)]
                |k| prefixes[k] = join(earlier, prefixes[k]),
            );
        }
        (level, member) = (level + 1, member / RADIX);
    }
    prefixes
}

/// [`Team::scan`] with a pass for each level. It reads the items twice.
#[inline(always)]
pub fn by_levels<A: Element, T: Element>(
    team: &impl Team,
    out: &mut Out<T>,
    mode: Fill,
    source: impl Source<Item = A>,
    join: impl Fn(A, A) -> A + Task,
    finish: impl Fn(&Lane, usize, A) -> T + Task,
    mut scratch: Scratch,
) -> Outcome<bool> {
    let len = out.len().min(source.len());
    // Only groups that have a successor are ever needed.
    let groups = len.saturating_sub(1) / GROUP;
    let mut levels = scratch.take::<A>(len.div_ceil(7))?;
    if groups > 0 {
        team.fill(
            &mut levels.slice(0, groups),
            GROUP * source.cost(),
            #[inline(always)]
            move |lane, g| prefixes(load_group(lane, source, g * GROUP), join)[GROUP - 1],
        );
    }
    let mut below = 0;
    let mut start = 0;
    let mut count = groups;
    while count > 0 {
        let (lower, level) = levels.reborrow().split(start);
        let lower = lower.into_view().skip(below);
        let mut level = level.take(count);
        team.each(level.chunks(RADIX), RADIX, move |lane, h, mut piece| {
            // Loading eight totals before storing any lets the loads overlap.
            let mut prefix = A::ZERO;
            for first in (0..piece.len()).step_by(GROUP) {
                let (own, len) = (piece.view(), piece.len());
                let below = from_fn(len, move |lane, j| lower.at(lane, (h * RADIX + j + 1) * RADIX - 1));
                let totals =
                    if start == 0 { load_group(lane, own, first) } else { load_group(lane, below, first) };
                unroll::<GROUP>(
                    #[inline(always)]
                    |k| {
                        if first + k < len {
                            prefix = if first + k == 0 { totals[k] } else { join(prefix, totals[k]) };
                            piece.set(lane, first + k, prefix);
                        }
                    },
                );
            }
        });
        (below, start, count) = (start, start + count, count / RADIX);
    }
    let levels = levels.view();
    Ok(team.fill_groups(
        &mut out.slice(0, len),
        mode,
        #[inline(always)]
        move |lane, g| {
            // All loads come first, so that they overlap.
            let mut start = 0;
            let mut earlier: [A; LEVELS] = unrolled(
                #[inline(always)]
                |level| {
                    let member = g >> (4 * level);
                    let first = start;
                    start += groups >> (4 * level);
                    if member % RADIX == 0 { A::ZERO } else { levels.at(lane, first + member - 1) }
                },
            );
            let group = carry(
                prefixes(load_group(lane, source, g * GROUP), join),
                g,
                #[inline(always)]
                |_, _| {
                    let lowest = earlier[0];
                    earlier = unrolled(|level| earlier[(level + 1) % LEVELS]);
                    lowest
                },
                join,
            );
            unrolled(
                #[inline(always)]
                |k| finish(lane, (g * GROUP + k).min(len - 1), group[k]),
            )
        },
    ))
}
