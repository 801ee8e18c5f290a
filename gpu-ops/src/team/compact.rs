//! The portable form of [`Team::gather_marked`].

use super::{Lane, Task, Team};
use crate::memory::{Element, Out, RankedBits};

/// A CPU would mispredict a branch on each bit, so this jumps from one set bit to the next.
#[inline(always)]
pub fn gather_marked<T: Element>(
    team: &impl Team,
    out: &mut Out<T>,
    marks: RankedBits,
    len: usize,
    value: impl Fn(&Lane, usize) -> T + Task,
) {
    team.each(out.between(team, marks.places(len, 32)), 32, move |lane, word, mut place| {
        let mut bits = marks.0.at(lane, word).bits;
        for next in 0..place.len() {
            place.set(lane, next, value(lane, 32 * word + bits.trailing_zeros() as usize));
            bits &= bits.wrapping_sub(1);
        }
    });
}
