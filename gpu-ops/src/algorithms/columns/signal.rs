//! A flag by which any thread asks for a second, more careful pass.

#![allow(unsafe_code)]

use crate::arch::atomic;
use crate::memory::{Out, Scratch};
use crate::outcome::Outcome;
use crate::team::{Lane, Team};

/// One word of scratch.
pub struct Signal<'a>(Out<'a, u64>);

impl<'a> Signal<'a> {
    #[inline(always)]
    pub fn lowered(team: &impl Team, scratch: &mut Scratch<'a>) -> Outcome<Self> {
        let mut word = scratch.take(1)?;
        team.single(|lane| word.set(lane, 0, 0));
        Ok(Self(word))
    }

    #[inline(always)]
    pub fn raise_if(&self, _: &Lane, condition: bool) {
        if condition {
            // SAFETY: the word is ours, every write is atomic, and reading it takes the signal by value.
            unsafe { atomic::store(self.0.address(), 1_u64) }
        }
    }

    #[inline(always)]
    pub fn was_raised(self, team: &impl Team) -> bool {
        team.read(self.0.view(), 0) != 0
    }
}
