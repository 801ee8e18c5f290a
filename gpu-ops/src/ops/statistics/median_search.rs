//! The median of a set that is too large to write down, but whose members below a value can be counted.
//!
//! Each count also names the members next to the value, which moves the bracket onto the set. The
//! search interpolates in the counts, by the Illinois rule, and every fourth step halves the range
//! of doubles that is left. So the number of steps has a bound that no data can raise.

use crate::algorithms::order::{from_key, key};
use crate::algorithms::unbounded::Unbounded;
use crate::outcome::{Outcome, Reason};

/// Two hints, then four steps for each bit of a double.
const STEPS: usize = 2 + 4 * 66;

/// Stands for the neighbour on a side that has none.
pub const BEYOND: Unbounded = Unbounded { fraction: 1.0, exponent: 1 << 20 };

/// How a value splits the set.
#[derive(Clone, Copy)]
pub struct Split {
    /// The number of members below the value.
    pub count: u64,
    /// The greatest of them, to within a few ulps.
    pub previous: Unbounded,
    /// The least of the others, likewise.
    pub next: Unbounded,
}

/// One end of a bracket.
#[derive(Clone, Copy)]
struct End {
    /// The outermost member inside the bracket.
    member: Unbounded,
    /// The outermost double that is worth trying.
    bound: f64,
    /// The number of members from this end to the one sought.
    distance: u64,
    /// The distance, as interpolation weighs it.
    weight: f64,
}

/// What is known about the member of one rank.
#[derive(Clone, Copy)]
struct Bracket {
    rank: u64,
    low: End,
    high: End,
    low_moved_last: bool,
}

impl Bracket {
    fn new(rank: u64) -> Self {
        let end = |member: Unbounded| End { member, bound: member.value(), distance: u64::MAX, weight: 1.0 };
        Self { rank, low: end(-BEYOND), high: end(BEYOND), low_moved_last: false }
    }

    fn member(&self) -> Option<Unbounded> {
        if self.high.distance == 0 {
            Some(self.high.member)
        } else {
            (self.low.distance == 0 || self.low.bound >= self.high.bound).then_some(self.low.member)
        }
    }

    /// A finite value inside the bracket: `hint` if it is one.
    fn trial(&self, hint: f64, bisect: bool) -> f64 {
        let (low, high) = (self.low, self.high);
        let inside = |value: f64| value.is_finite() && low.bound < value && value <= high.bound;
        let interpolated = low.bound + (high.bound - low.bound) * (low.weight / (low.weight + high.weight));
        let (first, last) = (key(low.bound), key(high.bound));
        let middle = from_key(first + last.saturating_sub(first).div_ceil(2));
        if inside(hint) {
            hint
        } else if !bisect && inside(interpolated) {
            interpolated
        } else if inside(middle) {
            middle
        } else {
            high.bound.clamp(-f64::MAX, f64::MAX)
        }
    }

    fn narrow(&mut self, trial: f64, split: Split) {
        let end =
            |member, bound, distance: u64| End { member, bound, distance, weight: distance as f64 + 0.5 };
        let low_moves = split.count <= self.rank;
        if low_moves {
            // Above the largest double, there is nothing left to try.
            let least = if trial == f64::MAX && trial == self.low.bound { f64::INFINITY } else { trial };
            let bound = if split.next.value() > least { split.next.value() } else { least };
            if bound >= self.low.bound {
                self.low = end(split.next, bound, self.rank - split.count);
            }
        } else {
            let most = trial.next_down();
            let bound = if split.previous.value() < most { split.previous.value() } else { most };
            if bound <= self.high.bound {
                self.high = end(split.previous, bound, split.count - 1 - self.rank);
            }
        }
        if low_moves == self.low_moved_last {
            if low_moves { self.high.weight *= 0.5 } else { self.low.weight *= 0.5 }
        }
        self.low_moved_last = low_moves;
    }
}

/// The median of `count` members, of which there is at least one. The `hints` should enclose it closely.
#[inline(always)]
pub fn median(count: u64, hints: [f64; 2], mut split_at: impl FnMut(f64) -> Outcome<Split>) -> Outcome<f64> {
    let (mut lower, mut upper) = (Bracket::new((count - 1) / 2), Bracket::new(count / 2));
    for step in 0..2 * STEPS {
        let open = match (lower.member(), upper.member()) {
            (Some(lower), Some(upper)) => return Ok(((lower + upper) * Unbounded::from(0.5)).value()),
            (None, _) => &lower,
            (_, None) => &upper,
        };
        let trial = open.trial(hints.get(step).copied().unwrap_or(f64::NAN), step % 4 == 1);
        let split = split_at(trial)?;
        lower.narrow(trial, split);
        upper.narrow(trial, split);
    }
    Err(Reason::NoConvergence.into())
}
