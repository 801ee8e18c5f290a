//! Skipping the steps of an iteration that repeats itself, by Brent's method.
//!
//! In floating point, an iteration that converges ends at a fixed point or in a short cycle. Leaving
//! out whole rounds of that cycle changes no bit of the last iterate.

use crate::memory::{In, Out};
use crate::team::Team;

/// Only every so many iterates are looked at, which keeps the search cheap. The steps that are skipped
/// are a multiple of it, so two arrays that take turns end in the same roles.
const STRIDE: usize = 8;

/// Looks for an iterate that equals an earlier one.
pub struct CycleSearch<'a> {
    /// An earlier iterate.
    saved: Out<'a>,
    /// The steps that were left after it.
    saved_left: usize,
    /// How many iterates had come up to it; 0 while there is none.
    saved_count: usize,
    /// How many have come so far.
    count: usize,
}

impl<'a> CycleSearch<'a> {
    /// A search that keeps its earlier iterate in `room`.
    #[inline(always)]
    pub fn new(room: Out<'a>) -> Self {
        Self { saved: room, saved_left: 0, saved_count: 0, count: 0 }
    }

    /// How many of the `left` steps after `iterate` need to be taken. The iterate must decide all later ones.
    #[inline(always)]
    pub fn steps_needed(&mut self, team: &impl Team, iterate: In, left: usize) -> usize {
        self.count += 1;
        if !self.count.is_multiple_of(STRIDE) || left < STRIDE {
            return left;
        }
        if self.saved_count > 0 && have_equal_bits(team, iterate, self.saved.view()) {
            return left.checked_rem(self.saved_left - left).unwrap_or(left);
        }
        // The span that is searched grows with the count, so a cycle of any length is found.
        if 4 * (self.count - self.saved_count) >= self.count {
            save(team, &mut self.saved, iterate);
            (self.saved_left, self.saved_count) = (left, self.count);
        }
        left
    }
}

#[inline(never)]
fn have_equal_bits(team: &impl Team, x: In, y: In) -> bool {
    team.all((x, y), |(x, y)| x.to_bits() == y.to_bits())
}

#[inline(never)]
fn save(team: &impl Team, to: &mut Out, from: In) {
    team.map(to, from, |x| x);
}
