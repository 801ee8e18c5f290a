//! Prefix scans, in the order of arithmetic that `team/scan.rs` defines.

use crate::declare::plan::Size;
use crate::memory::{Element, Out, Scratch, Source, words};
use crate::outcome::Outcome;
use crate::team::{Fill, Lane, Task, Team};

/// The scratch of a scan over `n` items of type `A`.
#[inline(always)]
pub fn scan_scratch<A: Element>(n: Size) -> Size {
    words::<A>(n.div_ceil(7))
}

/// See [`Team::scan`].
#[inline(always)]
pub fn scan<A: Element, T: Element>(
    team: &impl Team,
    out: &mut Out<T>,
    mode: Fill,
    source: impl Source<Item = A>,
    join: impl Fn(A, A) -> A + Task,
    finish: impl Fn(&Lane, usize, A) -> T + Task,
    scratch: Scratch,
) -> Outcome<bool> {
    team.scan(out, mode, source, join, finish, scratch)
}
