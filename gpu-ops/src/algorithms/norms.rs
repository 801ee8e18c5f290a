//! Norms at any scale, in one pass unless the data is extreme.

use super::moments::{largest_magnitude, scale_exponent};
use crate::arch::sqrt;
use crate::math::bits::power_of_two;
use crate::memory::Source;
use crate::team::Team;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Norm {
    Taxicab,
    Euclidean,
    RootMeanSquare,
}

/// The norm of `x * 2^-e`, and an e that keeps it far from both ends of the range unless it is zero.
#[inline(never)]
pub fn scaled_norm(team: &impl Team, x: impl Source<Item = f64>, norm: Norm) -> (f64, i32) {
    let squared = norm != Norm::Taxicab;
    let mut rescaled = None;
    let divisor = if norm == Norm::RootMeanSquare { x.len() as f64 } else { 1.0 };
    loop {
        let exponent = rescaled.unwrap_or(0);
        let down = power_of_two(-exponent);
        let terms = x.map(move |x| if squared { (x * down) * (x * down) } else { (x * down).abs() });
        let total = team.reduce(terms, 0.0, |a, b| a + b);
        if rescaled.is_some() || (power_of_two(-900)..power_of_two(900)).contains(&total) {
            return (if squared { sqrt(total / divisor) } else { total }, exponent);
        }
        rescaled = Some(scale_exponent(largest_magnitude(team, x)));
    }
}

/// The norm itself; infinite if it overflows.
#[inline(always)]
pub fn norm(team: &impl Team, x: impl Source<Item = f64>, norm: Norm) -> f64 {
    let (norm, exponent) = scaled_norm(team, x, norm);
    norm * power_of_two(exponent)
}
