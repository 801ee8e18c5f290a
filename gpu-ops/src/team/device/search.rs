//! [`Team::search_ranks`] on the GPU: multisection, with a thread for each key that the next few steps
//! of a bisection may try.

use super::DeviceTeam;
use crate::memory::{Out, Scratch};
use crate::outcome::Outcome;
use crate::team::search::CountUpTo;
use crate::team::{Task, Team};

/// The bits that one round decides. The scratch of the primitive depends on it.
const BITS: usize = 4;
const TRIALS: usize = (1 << BITS) - 1;

#[inline(never)]
pub fn multisect(
    team: &DeviceTeam,
    out: &mut Out,
    count: impl CountUpTo,
    value: impl Fn(u64) -> f64 + Task,
    mut scratch: Scratch,
) -> Outcome<()> {
    let mut keys = scratch.take::<u64>(out.len())?;
    let mut counts = scratch.take(TRIALS * out.len())?;
    team.clear(&mut keys, 0);
    for bit in (0..64).step_by(BITS).rev() {
        let known = keys.view();
        team.fill(&mut counts, count.cost(), move |lane, index| {
            let key = known.at(lane, index / TRIALS) | ((index % TRIALS + 1) as u64) << bit;
            count.counts(lane, [key])[0] as u32
        });
        let counts = counts.view();
        team.update(&mut keys, BITS, move |lane, rank, key| {
            let digit = (0..BITS).rev().fold(0, |digit, place| {
                let trial = digit | 1 << place;
                if counts.at(lane, rank * TRIALS + trial - 1) as usize <= rank { trial } else { digit }
            });
            key | (digit as u64) << bit
        });
    }
    team.map(out, keys.view(), value);
    Ok(())
}
