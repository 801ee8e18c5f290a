//! A path with unit steps, without the vertices that their neighbours already show to lie above its
//! lower hull. **The length of a stretch decides released bits.**

use crate::algorithms::compact::{compact, compact_scratch};
use crate::declare::plan::Size;
use crate::declare::prelude::*;
use crate::math::bits::power_of_two;
use crate::math::double::{Double, two_sum};
use crate::memory::element;

/// The steps that one thread pools. About five edges remain of random ones.
pub const STRETCH: usize = 64;

element! {
    /// Neighbouring steps, joined into one. It starts where the one before it ends.
    pub struct Edge {
        pub end: u32,
        run: u32,
        pub rise: Double,
    }
}

/// `factor` times the data, as the heights of a path's vertices or as its steps.
#[derive(Clone, Copy)]
pub struct Path<'a> {
    pub data: In<'a>,
    pub factor: f64,
    pub holds_steps: bool,
}

impl Path<'_> {
    /// The exact rise between two vertices of a path that is given by heights.
    #[inline(always)]
    pub fn difference(self, lane: &Lane, from: usize, to: usize) -> Double {
        two_sum(self.factor * self.data.at(lane, to), -self.factor * self.data.at(lane, from)).into()
    }

    /// Pools adjacent violators among the steps from `first` on, and tells how many edges it left in `stack`.
    #[inline(always)]
    fn pool(self, lane: &Lane, first: usize, mut stack: Out<Edge>) -> usize {
        let mut count = 0;
        for step in first..first + stack.len() {
            let rise = match self.holds_steps {
                true => (0.0 + self.factor * self.data.at(lane, step)).into(),
                false => self.difference(lane, step, step + 1),
            };
            let mut edge = Edge { end: step as u32 + 1, run: 1, rise };
            while count > 0 {
                let before = stack.at(lane, count - 1);
                let early = before.rise.high * f64::from(edge.run);
                let late = edge.rise.high * f64::from(before.run);
                // A turn that rounding could reverse is left to the hull.
                if early - late <= (early.abs() + late.abs()) * power_of_two(-48) {
                    break;
                }
                (edge.run, count) = (edge.run + before.run, count - 1);
                edge.rise = match self.holds_steps {
                    true => before.rise + edge.rise,
                    false => self.difference(lane, step + 1 - edge.run as usize, step + 1),
                };
            }
            stack.set(lane, count, edge);
            count += 1;
        }
        count
    }
}

/// What [`pooled`] borrows for `n` steps, beyond the edges that it carves off.
#[inline(always)]
pub fn pooling_scratch(n: Size) -> Size {
    words::<Edge>(n) + words::<u32>(n.div_ceil(STRETCH as u32)) + compact_scratch(n)
}

/// Edges with the path's lower hull, none of which crosses the end of a stretch. The data is not empty.
#[inline(always)]
pub fn pooled<'a>(team: &impl Team, path: Path, scratch: &mut Scratch<'a>) -> Outcome<In<'a, Edge>> {
    let steps = path.data.len() - usize::from(!path.holds_steps);
    let edges = scratch.take(steps)?;
    let mut scratch = scratch.lend();
    let mut stacks = scratch.take(steps)?;
    let mut counts = scratch.take::<u32>(steps.div_ceil(STRETCH))?;
    team.each(
        (stacks.chunks(STRETCH), counts.chunks(1)),
        32 * STRETCH,
        #[inline(always)]
        move |lane, k, (stack, mut count)| count.set(lane, 0, path.pool(lane, k * STRETCH, stack) as u32),
    );
    let (stacks, counts) = (stacks.view(), counts.view());
    let kept = from_fn(steps, move |lane, i| i % STRETCH < counts.at(lane, i / STRETCH) as usize);
    Ok(compact(team, edges, kept, move |lane, i| stacks.at(lane, i), scratch)?.into_view())
}
