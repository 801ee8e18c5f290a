//! Sharing work among buffers, and learning how it ended.

use crate::memory::{Out, from_fn};
use crate::outcome::{Outcome, Reason, Stop};
use crate::team::packing::Packing;

/// The words at the start of a buffer that say how its work ended.
pub const REPORT_WORDS: usize = 2;

/// How some work ended, as a number that is greater for a graver stop.
#[derive(Clone, Copy)]
pub struct Gravity(pub u64);

impl Gravity {
    const OUTGROWN: u64 = 1 << 32;

    #[inline(always)]
    pub fn of(stop: Option<Stop>) -> Self {
        Self(match stop {
            None => 0,
            Some(Stop::Invalid(reason)) => reason as u64,
            Some(Stop::Outgrown(_)) => Self::OUTGROWN,
            Some(Stop::BadCall | Stop::Fault) => u64::MAX,
        })
    }

    #[inline(always)]
    pub fn outcome(self) -> Outcome<()> {
        match self.0 {
            0 => Ok(()),
            Self::OUTGROWN => Err(Stop::Outgrown(0)),
            code => Err(Reason::from_code(code as i32).map_or(Stop::Fault, Stop::Invalid)),
        }
    }
}

/// Cuts `memory` into `count` buffers, and gives each with its number to a sub-team. Returns the gravest stop,
/// or the value of the work if there is one buffer.
#[inline(always)]
pub fn on_buffers<T: Packing>(
    team: &T,
    mut memory: Out<u64>,
    count: usize,
    cost: usize,
    work: impl Fn(&T, usize, Out<u64>) -> Outcome<f64> + Copy + Sync,
) -> Outcome<f64> {
    let words = memory.len() / count.max(1);
    if words < REPORT_WORDS {
        return Err(Stop::Outgrown(0));
    }
    team.share(
        memory.slice(0, count * words).chunks(words),
        cost,
        #[inline(always)]
        move |team, number, buffer| {
            let (mut report, rest) = buffer.split(REPORT_WORDS);
            let outcome = work(team, number, rest);
            let gravity = Gravity::of(outcome.err());
            let value = outcome.map_or(0, f64::to_bits);
            team.fill(&mut report, 1, move |_, k| if k == 0 { gravity.0 } else { value });
        },
    );
    let memory = memory.view();
    let report =
        move |lane: &_, number| (memory.at(lane, number * words), memory.at(lane, number * words + 1));
    let greater = |a: (u64, u64), b: (u64, u64)| (a.0.max(b.0), a.1.max(b.1));
    let (gravity, value) = team.fold(from_fn(count, report), (0, 0), greater, greater);
    Gravity(gravity).outcome().map(|()| f64::from_bits(value))
}
