//! What counts as a probability distribution.

use super::exact_sum::sum_of;
use crate::memory::In;
use crate::outcome::{Outcome, require};
use crate::team::Team;

/// How far the rounded total of a distribution may lie from 1.
pub const TOTAL_TOLERANCE: f64 = 1e-10;

/// Makes the result invalid unless `p` has no negative entry and a total within the tolerance of 1.
#[inline(never)]
pub fn require_distribution(team: &impl Team, p: In) -> Outcome<()> {
    require(team.all(p, |p| p >= 0.0))?;
    require((sum_of(team, p) - 1.0).abs() <= TOTAL_TOLERANCE)
}
