//! Reductions along the middle axis of a three-way array. **The order of arithmetic decides released bits.**
//!
//! Neighbours join in groups of 16, level by level, so any shape keeps the whole team busy and a
//! sum's error grows with the logarithm of the axis.

use crate::declare::plan::Size;
use crate::memory::{Element, In, Out, Scratch, divide, words};
use crate::outcome::Outcome;
use crate::team::{Lane, Task, Team};

const RADIX: usize = 16;

/// The extents of an array whose element (o, j, k) has the index `(o * len + j) * inner + k`.
#[derive(Clone, Copy)]
pub struct Axis {
    pub outer: usize,
    pub len: usize,
    pub inner: usize,
}

/// The scratch of a reduction over `n` elements in all. Each level keeps at most 2 in 17.
#[inline(always)]
pub fn axis_scratch<A: Element>(n: Size) -> Size {
    words::<A>(n.div_ceil(7))
}

#[inline(always)]
fn join_groups<A: Element>(
    team: &impl Team,
    out: &mut Out<A>,
    axis: Axis,
    item: impl Fn(&Lane, usize, usize) -> A + Task,
    join: impl Fn(A, A) -> A + Task,
) {
    team.fill(out, RADIX.min(axis.len), move |lane, index| {
        let (line, k) = divide(index, axis.inner);
        let (o, group) = divide(line, axis.len.div_ceil(RADIX));
        let member = |j| item(lane, (o * axis.len + j) * axis.inner + k, k);
        let first = group * RADIX;
        (first + 1..axis.len.min(first + RADIX)).fold(member(first), |total, j| join(total, member(j)))
    });
}

/// Sets `out[o * inner + k]` to the join over j of `item(lane, index of (o, j, k), k)`. No extent is zero.
#[inline(always)]
pub fn reduce_axis<A: Element>(
    team: &impl Team,
    out: &mut Out<A>,
    mut axis: Axis,
    item: impl Fn(&Lane, usize, usize) -> A + Task,
    join: impl Fn(A, A) -> A + Task,
    mut scratch: Scratch,
) -> Outcome<()> {
    let mut below: Option<In<A>> = None;
    loop {
        let len = axis.len.div_ceil(RADIX);
        let mut level = scratch.take(if len > 1 { axis.outer * len * axis.inner } else { 0 })?;
        let mut target = if len > 1 { level.reborrow() } else { out.reborrow() };
        match below {
            None => join_groups(team, &mut target, axis, item, join),
            Some(below) => join_groups(team, &mut target, axis, move |lane, i, _| below.at(lane, i), join),
        }
        if len <= 1 {
            return Ok(());
        }
        (below, axis.len) = (Some(level.into_view()), len);
    }
}

/// The sums of `x` along an axis.
#[inline(never)]
pub fn sum_axis(team: &impl Team, out: &mut Out, axis: Axis, x: In, scratch: Scratch) -> Outcome<()> {
    reduce_axis(team, out, axis, move |lane, i, _| x.at(lane, i), |a, b| a + b, scratch)
}
