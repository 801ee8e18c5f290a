//! One summary of a series, for exact joins that do not commute.

use crate::declare::plan::Size;
use crate::declare::prelude::*;
use crate::memory::Element;
use crate::team::Task;

/// The neighbours that one thread joins. The joins are exact, so this changes no bit.
const RUN: usize = 32;

/// The scratch of [`summarise`] over `n` items.
#[inline(always)]
pub fn summary_scratch<A: Element>(n: Size) -> Size {
    words::<A>(n.div_ceil(RUN as u32 / 2))
}

/// Joins all items in their own order. `nothing` changes no item that it is joined to.
#[inline(always)]
pub fn summarise<A: Element>(
    team: &impl Team,
    items: impl Source<Item = A>,
    nothing: A,
    join: impl Fn(A, A) -> A + Task,
    mut scratch: Scratch,
) -> Outcome<A> {
    let mut level = scratch.take(items.len().div_ceil(RUN))?;
    team.fill(
        &mut level,
        4 * RUN,
        #[inline(always)]
        move |lane, k| run(lane, items, k, nothing, join),
    );
    while level.len() > RUN {
        let below = level.into_view();
        level = scratch.take(below.len().div_ceil(RUN))?;
        team.fill(&mut level, 4 * RUN, move |lane, k| run(lane, below, k, nothing, join));
    }
    let top = level.view();
    Ok(team.single(|lane| run(lane, top, 0, nothing, join)))
}

#[inline(always)]
fn run<A: Copy>(
    lane: &Lane,
    items: impl Source<Item = A>,
    k: usize,
    nothing: A,
    join: impl Fn(A, A) -> A,
) -> A {
    let mut total = nothing;
    for index in k * RUN..items.len().min((k + 1) * RUN) {
        total = join(total, items.nearest(lane, index).unwrap_or(nothing));
    }
    total
}
