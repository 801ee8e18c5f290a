//! Sorts of numbers and of their [keys](key), each compiled once for all its callers.

use super::order::{from_key, key, keyed_less};
use crate::memory::{In, Out, Scratch, Source};
use crate::outcome::Outcome;
use crate::team::Team;

/// Sorts integers in place. Takes `sort_scratch::<u64>`.
#[inline(never)]
pub fn sort_keys(team: &impl Team, keys: &mut Out<u64>, scratch: Scratch) -> Outcome<()> {
    team.sort_long(keys, |_, a, b| a < b, scratch)
}

/// Sorts pairs of integers in place. Takes `sort_scratch::<(u64, u64)>`.
#[inline(never)]
pub fn sort_pairs(team: &impl Team, pairs: &mut Out<(u64, u64)>, scratch: Scratch) -> Outcome<()> {
    team.sort_long(pairs, |_, a, b| keyed_less(a, b), scratch)
}

/// Writes the numbers in ascending order, with -0 before +0. Takes `sort_scratch::<u64>`.
#[inline(always)]
pub fn sort_numbers(
    team: &impl Team,
    out: &mut Out,
    numbers: impl Source<Item = f64>,
    scratch: Scratch,
) -> Outcome<()> {
    let mut keys = out.cast::<u64>();
    team.map(&mut keys, numbers, key);
    sort_keys(team, &mut keys, scratch)?;
    team.transform(&mut keys, |key| from_key(key).to_bits());
    Ok(())
}

/// Carves off an ascending copy of `x`, and borrows `sort_scratch::<u64>` beyond it.
#[inline(never)]
pub fn sorted_copy<'a>(team: &impl Team, x: In, scratch: &mut Scratch<'a>) -> Outcome<In<'a>> {
    let mut copy = scratch.take(x.len())?;
    sort_numbers(team, &mut copy, x, scratch.lend())?;
    Ok(copy.into_view())
}
