//! [`Team::gather_marked`] on the GPU, where a thread takes eight bits.

use super::DeviceTeam;
use crate::arch::{unroll_on_device as unroll, unrolled_on_device as unrolled};
use crate::memory::{Element, Out, RankedBits};
use crate::team::{GROUP, Lane, Task, Team};

#[inline(always)]
pub fn gather_marked<T: Element>(
    team: &DeviceTeam,
    out: &mut Out<T>,
    marks: RankedBits,
    len: usize,
    value: impl Fn(&Lane, usize) -> T + Task,
) {
    let places = out.between(team, marks.places(len, GROUP));
    team.each(places, 2 * GROUP, move |lane, g, mut place| {
        let first = g * GROUP;
        let bits = marks.0.at(lane, first / 32).bits >> (first % 32);
        let mut next = 0;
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
}
