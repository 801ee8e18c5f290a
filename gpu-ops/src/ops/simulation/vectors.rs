//! What the vector forms of all draws share.

use super::counter::Counter;
use crate::arch::draws::GREATEST_WHOLE;
use crate::declare::prelude::*;
use crate::team::Task;

/// The n indices from `first` on, if they, the seed and the stream are whole numbers from 0 to 2^53.
#[inline(always)]
pub fn consecutive(seed: f64, stream: f64, first: f64, n: usize) -> Outcome<impl Source<Item = f64>> {
    require(Counter::new(seed, stream, first).is_valid && n as f64 - 1.0 <= GREATEST_WHOLE - first)?;
    let indices = from_fn(
        n,
        #[inline(always)]
        move |_, i| first + f64::from(i as i32),
    );
    Ok(indices.costing(16))
}

/// Writes the draw at each index, for a costly method.
#[inline(always)]
pub fn draw_each(
    team: &impl Team,
    out: Out,
    indices: impl Source<Item = f64>,
    draw: impl Fn(f64) -> f64 + Task,
) -> Outcome<Done> {
    team.emit(out, indices.costing(128), draw)
}

/// Writes `fast` of each index, or `slow` where that is not finite.
#[inline(always)]
pub fn draw_or_mend(
    team: &impl Team,
    mut out: Out,
    indices: impl Source<Item = f64>,
    fast: impl Fn(f64) -> f64 + Task,
    slow: impl Fn(f64) -> f64 + Task,
) -> Outcome<Done> {
    finite(team.store::<_, _, true>(&mut out, indices, fast, slow))?;
    out.finite()
}

/// The value, or NaN unless it counts.
#[inline(always)]
pub fn or_invalid((value, counts): (f64, bool)) -> f64 {
    if counts { value } else { f64::NAN }
}
