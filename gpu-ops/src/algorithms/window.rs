//! Rolling windows in linear work at any width. **The order of arithmetic decides released bits.**
//!
//! Eight neighbouring windows share all but seven of their items. That shared core is one item,
//! some whole groups of eight, and a remainder; the whole groups are themselves a window over the
//! groups' totals, an eighth as long and as wide. So each output joins items of its own window
//! only, in an order that depends on nothing but its index and the width.

use crate::arch::{unroll, unrolled};
use crate::declare::plan::Size;
use crate::memory::{Element, In, Out, Scratch, Shared, Source, load_group, words};
use crate::outcome::Outcome;
use crate::team::{Fill, GROUP, Lane, Task, Team};

/// A core with no more whole groups than this joins them one by one, which saves two passes.
const DIRECT_GROUPS: usize = 3;

/// The scratch of windows over `n` items of type `A`.
#[inline(always)]
pub fn window_scratch<A: Element>(n: Size) -> Size {
    2 * words::<A>(n.div_ceil(7))
}

/// Steps through windows `8 g` to `8 g + 7` side by side, for work that no join can share.
/// `step(state, k, values)` gets element k of each window; a value is loaded once for eight steps.
#[inline(always)]
pub fn fold_eight_windows<S: Copy>(
    lane: &Lane,
    (x, width): (In, usize),
    g: usize,
    mut state: S,
    step: impl Fn(S, usize, [f64; GROUP]) -> S,
) -> S {
    let mut near = load_group(lane, x, g * GROUP);
    for block in 0..width.div_ceil(GROUP) {
        let far = load_group(lane, x, (g + block + 1) * GROUP);
        unroll::<GROUP>(
            #[inline(always)]
            |k| {
                if block * GROUP + k < width {
                    let values = unrolled(
                        #[inline(always)]
                        |j| if j + k < GROUP { near[j + k] } else { far[j + k - GROUP] },
                    );
                    state = step(state, block * GROUP + k, values);
                }
            },
        );
        near = far;
    }
    state
}

/// The join of group `g`.
#[inline(always)]
fn group_total<A: Shared>(
    lane: &Lane,
    source: impl Source<Item = A>,
    g: usize,
    join: impl Fn(A, A) -> A,
) -> A {
    let Some(items) = source.nearest_group(lane, g * GROUP) else { return A::ZERO };
    join_first(items, GROUP, join)
}

/// The join of the first `count` items, at least one.
#[inline(always)]
fn join_first<A: Copy>(items: [A; GROUP], count: usize, join: impl Fn(A, A) -> A) -> A {
    let (mut prefix, mut wanted) = (items[0], items[0]);
    unroll::<{ GROUP - 1 }>(
        #[inline(always)]
        |k| {
            if k + 1 < count {
                prefix = join(prefix, items[k + 1]);
                wanted = prefix;
            }
        },
    );
    wanted
}

/// The whole groups in the core of windows of this width.
#[inline(always)]
fn core_groups(width: usize) -> usize {
    width.saturating_sub(GROUP) / GROUP
}

/// Windows `8 g` to `8 g + 7`. `coarse` holds the windows over the groups' totals.
#[inline(always)]
fn eight_windows<A: Element, T: Element>(
    lane: &Lane,
    (source, width, coarse): (impl Source<Item = A>, usize, In<A>),
    g: usize,
    join: impl Fn(A, A) -> A + Copy,
    finish: impl Fn(A) -> T,
) -> [T; GROUP] {
    // Ruling this out first lets constants in the items, such as their counts, fold into the joins.
    if source.len() == 0 {
        return [T::ZERO; GROUP];
    }
    let first = g * GROUP;
    let mut left = load_group(lane, source, first);
    if width < GROUP {
        let mut windows = left;
        for offset in 1..width {
            let next = load_group(lane, source, first + offset);
            unroll::<GROUP>(
                #[inline(always)]
                |k| windows[k] = join(windows[k], next[k]),
            );
        }
        return unrolled(
            #[inline(always)]
            |k| finish(windows[k]),
        );
    }
    let mut core = left[GROUP - 1];
    if core_groups(width) > DIRECT_GROUPS {
        core = join(core, coarse.at(lane, g + 1));
    } else {
        for next in 1..=core_groups(width) {
            core = join(core, group_total(lane, source, g + next, join));
        }
    }
    if width % GROUP > 0 {
        let remainder = load_group(lane, source, first + width / GROUP * GROUP);
        core = join(core, join_first(remainder, width % GROUP, join));
    }
    // Window k has the last 7 - k of the seven items before the core, and the first k after it.
    let right = load_group(lane, source, first + width);
    unroll::<{ GROUP - 2 }>(
        #[inline(always)]
        |k| left[GROUP - 3 - k] = join(left[GROUP - 3 - k], left[GROUP - 2 - k]),
    );
    let mut after = right[0];
    unrolled(
        #[inline(always)]
        |k| {
            if k > 1 {
                after = join(after, right[k - 1]);
            }
            let edges = match k {
                0 => left[0],
                _ if k == GROUP - 1 => after,
                _ => join(left[k], after),
            };
            finish(join(core, edges))
        },
    )
}

/// Writes `finish` of the join of each window of `width` items to `out`, as `mode` says, and returns
/// the answer of [`Team::fill_groups`]. `join` must be associative and commutative up to rounding.
#[inline(always)]
pub fn windows<A: Element, T: Element>(
    team: &impl Team,
    out: &mut Out<T>,
    mode: Fill,
    (source, width): (impl Source<Item = A>, usize),
    join: impl Fn(A, A) -> A + Task,
    finish: impl Fn(A) -> T + Task,
    mut scratch: Scratch,
) -> Outcome<bool> {
    let room = source.len().div_ceil(7);
    let mut totals = scratch.take::<A>(room)?;
    let mut coarse = scratch.take::<A>(room)?;
    if core_groups(width) > DIRECT_GROUPS {
        team.fill(
            &mut totals.slice(0, source.len() / GROUP),
            GROUP * source.cost(),
            #[inline(always)]
            move |lane, g| group_total(lane, source, g, join),
        );
        coarse_windows(team, totals, &mut coarse, (source.len(), width), join);
    }
    let problem = (source, width, coarse.view());
    Ok(team.fill_groups(
        out,
        mode,
        #[inline(always)]
        move |lane, g| eight_windows(lane, problem, g, join, finish),
    ))
}

/// Writes the windows over the groups' totals, with which `totals` starts, to the start of `coarse`.
/// Out of line, so that its need for registers does not slow the passes over the source.
#[inline(never)]
fn coarse_windows<A: Element>(
    team: &impl Team,
    mut totals: Out<A>,
    coarse: &mut Out<A>,
    (items, width): (usize, usize),
    join: impl Fn(A, A) -> A + Task,
) {
    // Level l, from 0, has a total for each 8^(l + 1) items; both arrays hold the levels in turn.
    let len = |level: u32| items >> (3 * level + 3);
    let level_width = |level: u32| (0..=level).fold(width, |width, _| core_groups(width));
    let mut levels = 1;
    let mut start = len(0);
    while level_width(levels) > DIRECT_GROUPS {
        let (lower, level) = totals.reborrow().split(start);
        let lower = lower.into_view().skip(start - len(levels - 1));
        team.fill(
            &mut level.take(len(levels)),
            GROUP,
            #[inline(always)]
            move |lane, g| group_total(lane, lower, g, join),
        );
        (levels, start) = (levels + 1, start + len(levels));
    }
    for level in (0..levels).rev() {
        start -= len(level);
        let (this, above) = coarse.slice(start, usize::MAX).split(len(level));
        let problem = (totals.view().skip(start).take(len(level)), level_width(level), above.into_view());
        team.fill_groups(
            &mut this.take(len(level) + 1 - level_width(level)),
            Fill::Unchecked,
            #[inline(always)]
            move |lane, g| eight_windows(lane, problem, g, join, |window| window),
        );
    }
}
