//! A merge sort that lets its caller watch each merge, to sum over the pairs that are out of order.
//!
//! Each level is one phase, in which a thread finds where its stretch of the output starts in the
//! two runs, and merges from there.

use core::ops::Add;

use crate::bisection::merge_split;
use crate::declare::plan::Size;
use crate::declare::prelude::*;
use crate::memory::Element;
use crate::team::Task;

/// The outputs of one thread in one level. **Where the sum is rounded, this decides released bits.**
const STRETCH: usize = 32;

/// Two sorted runs, and how many items of each come before the one that is being placed.
#[derive(Clone, Copy)]
pub struct Merge<'a, T> {
    pub left: In<'a, T>,
    pub right: In<'a, T>,
    pub left_taken: usize,
    pub right_taken: usize,
    pub from_right: bool,
}

/// The scratch of [`merge_sort`] for `n` items, with a sum of one word.
#[inline(always)]
pub fn merge_scratch<T: Element>(n: Size) -> Size {
    words::<T>(2 * n) + n.div_ceil(STRETCH as u32)
}

/// Sorts `items` stably into scratch. At each level, `place` gives what an item becomes and what it
/// adds to the sum that is returned. `overtakes(later, earlier)` must be a strict weak order.
#[inline(always)]
pub fn merge_sort<'a, T: Element, A: Element + Add<Output = A>>(
    team: &impl Team,
    items: In<'a, T>,
    overtakes: impl Fn(T, T) -> bool + Task,
    place: impl Fn(&Lane, T, Merge<T>) -> (T, A) + Task,
    mut scratch: Scratch<'a>,
) -> Outcome<(In<'a, T>, A)> {
    let n = items.len();
    if n < 2 {
        return Ok((items, A::ZERO));
    }
    let mut merged = scratch.take::<T>(n)?;
    let mut target = scratch.take::<T>(n)?;
    let mut sums = scratch.take::<A>(n.div_ceil(STRETCH))?;
    let mut width = 1;
    while width < n {
        let runs = if width == 1 { items } else { merged.view() };
        team.each(
            (target.chunks(STRETCH), sums.chunks(1)),
            8 * STRETCH,
            #[inline(always)]
            move |lane, stretch, (mut out, mut sum)| {
                let mut gained = A::ZERO;
                let mut done = 0;
                while done < out.len() {
                    let position = stretch * STRETCH + done;
                    let rank = position & (2 * width - 1);
                    let pair = runs.skip(position - rank).take(2 * width);
                    let (left, right) = (pair.take(width), pair.skip(width));
                    let overtaken = |j, i| overtakes(right.at(lane, j), left.at(lane, i));
                    let mut i = merge_split(left.len(), right.len(), rank, overtaken);
                    let mut j = rank - i;
                    for _ in 0..(pair.len() - rank).min(out.len() - done) {
                        let a = left.nearest(lane, i).unwrap_or(T::ZERO);
                        let b = right.nearest(lane, j).unwrap_or(T::ZERO);
                        let from_right = j < right.len() && (i == left.len() || overtakes(b, a));
                        let merge = Merge { left, right, left_taken: i, right_taken: j, from_right };
                        let (item, gain) = place(lane, if from_right { b } else { a }, merge);
                        out.set(lane, done, item);
                        (i, j) = (i + usize::from(!from_right), j + usize::from(from_right));
                        (gained, done) = (gained + gain, done + 1);
                    }
                }
                let earlier = if width == 1 { A::ZERO } else { sum.at(lane, 0) };
                sum.set(lane, 0, earlier + gained);
            },
        );
        core::mem::swap(&mut merged, &mut target);
        width *= 2;
    }
    Ok((merged.into_view(), team.reduce(sums.view(), A::ZERO, |a, b| a + b)))
}
