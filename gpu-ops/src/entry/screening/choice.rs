//! Choosing samples, and gathering their records.

use super::{Descriptor, entry_points, first_marked};
use crate::abi::plain_bytes;
use crate::algorithms::compact::{compact, compact_scratch};
use crate::algorithms::order::{from_key, key, keyed_less};
use crate::arch::{Thread, atomic, unroll, unrolled};
use crate::declare::plan::Size;
use crate::entry::Job;
use crate::memory::{In, Out, Scratch, Source, divide, words};
use crate::outcome::Outcome;
use crate::team::device::DeviceTeam;
use crate::team::{GROUP, Lane, Team, sort_scratch};

/// A sample's rank, where less is better, and its position. An invalid one has the worst rank.
pub type Ranked = (u64, u64);

/// The rank of a number. The two zeros tie.
#[inline(always)]
pub fn rank(word: f64, largest_first: bool) -> u64 {
    if word.is_finite() { key(if largest_first { -word } else { word } + 0.0) } else { u64::MAX }
}

/// Chooses the samples that pass a gate and rank before a bound: all of them in order, or the best in any order.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Choice {
    /// The address of the numbers.
    pub column: u64,
    /// The address of as many booleans, or 0 to let every sample pass.
    pub gate: u64,
    /// How many there are.
    pub count: u64,
    /// 1 or 0.
    pub largest_first: u64,
    /// The first rank that is not good enough.
    pub bound: u64,
    /// The most to choose.
    pub limit: u64,
    /// How many samples a thread takes as a group: 1, or what [`group_for`](Self::group_for) gives.
    pub group: u64,
    /// The address of [`words`](Self::words) words, which then start with the [`Ranked`] samples.
    pub memory: u64,
    /// 1 to count the invalid samples, which takes a pass of its own, or else 0.
    pub counts_invalid: u64,
    /// Receives how many were chosen.
    pub chosen: u64,
    /// Receives how many samples have an invalid gate, or pass it and have an invalid number.
    pub invalid: u64,
    /// Receives the position of the first of those, if there is one.
    pub first_invalid: u64,
}

impl Choice {
    /// A GPU thread takes at most so many samples as a group.
    const LARGEST_GROUP: usize = 256;

    /// The [`group`](Self::group) for a GPU. The best groups then hold at most a quarter of the samples.
    pub fn group_for(count: usize, limit: usize) -> usize {
        ((count / 4 / limit.max(1)).min(Self::LARGEST_GROUP) / GROUP * GROUP).max(1)
    }

    /// The most samples or groups that are ranked at a time.
    #[inline(always)]
    fn room(count: usize, limit: usize, group: usize) -> usize {
        if group > 1 { count.div_ceil(group).max(limit * group) } else { count }
    }

    /// The memory for `count` samples, of which at most `limit` are chosen.
    #[inline(always)]
    pub fn words(count: usize, limit: usize, group: usize) -> usize {
        let room = Self::room(count, limit, group);
        let size = Size::Known(room as i64);
        let sorting = if room > limit { sort_scratch::<Ranked>(size) } else { Size::Known(0) };
        let arrays = if group > 1 { 2 } else { 1 };
        (arrays * words::<Ranked>(size) + compact_scratch(size).max(sorting)).get().unwrap_or(0)
    }
}

/// The samples of a [`Choice`].
#[derive(Clone, Copy)]
struct Samples<'a> {
    numbers: In<'a>,
    /// Without a gate the numbers stand in for it, so that one loop serves both cases.
    gates: In<'a>,
    has_gate: bool,
    largest_first: bool,
}

impl Samples<'_> {
    #[inline(always)]
    fn is_shut(self, flag: f64) -> bool {
        self.has_gate & (flag == 0.0)
    }

    /// Their ranks, with the worst for those that do not pass the gate.
    #[inline(always)]
    fn ranks(self) -> impl Source<Item = u64> {
        (self.numbers, self.gates).map(move |(word, flag)| {
            if flag.is_finite() & !self.is_shut(flag) { rank(word, self.largest_first) } else { u64::MAX }
        })
    }

    /// The sample at this position, or one with the worst rank if there is none.
    #[inline(always)]
    fn ranked(self, lane: &Lane, position: usize) -> Ranked {
        let rank = self.ranks().nearest(lane, position).unwrap_or(u64::MAX);
        (if position < self.numbers.len() { rank } else { u64::MAX }, position as u64)
    }
}

/// Moves the best `limit` to the front, and tells how many those are.
#[inline(never)]
fn keep_best(team: &impl Team, mut ranked: Out<Ranked>, limit: usize, scratch: Scratch) -> Outcome<usize> {
    if ranked.len() > limit {
        team.sort(&mut ranked, |_, a, b| keyed_less(a, b), scratch)?;
    }
    Ok(ranked.len().min(limit))
}

impl Choice {
    /// Writes the chosen samples to the start of `room`, and tells how many they are.
    #[inline(always)]
    fn one_by_one(
        self,
        team: &impl Team,
        samples: Samples,
        room: Out<Ranked>,
        mut scratch: Scratch,
    ) -> Outcome<usize> {
        let is_good = samples.ranks().map(move |rank| rank < self.bound);
        let ranked = move |lane: &_, position| samples.ranked(lane, position);
        let good = compact(team, room, is_good, ranked, scratch.lend())?;
        keep_best(team, good, self.limit as usize, scratch)
    }

    /// Writes the samples that rank before the bound to `room` as threads find them, unless they are too many for it.
    /// Once a few pieces have set the bound, this is the usual case, and it runs at the speed of the memory.
    #[inline(never)]
    fn collect_few(
        self,
        team: &impl Team,
        samples: Samples,
        room: Out<Ranked>,
        mut counter: Out<u64>,
    ) -> Option<usize> {
        team.clear(&mut counter, 0);
        let [places, found] = [room.address() as usize, counter.address() as usize];
        let [capacity, count] = [room.len() as u64, samples.numbers.len() as u64];
        let bound = self.bound;
        let threshold = from_key(bound);
        let sign = if samples.largest_first { -1.0 } else { 1.0 };
        let stride = samples.numbers.len().div_ceil(GROUP);
        // SAFETY: threads reach the counter by atomic accesses alone, and it gives each place within `room` to one.
        team.visit(stride, GROUP, move |lane, first| unsafe {
            let numbers: [f64; GROUP] = unrolled(
                #[inline(always)]
                |k| samples.numbers.get(lane, (first + k * stride).min(count as usize - 1)),
            );
            let mut may_be_good = false;
            unroll::<GROUP>(|k| may_be_good |= sign * numbers[k] < threshold);
            if !may_be_good {
                return;
            }
            lane.watch().atomic(found as *const u64);
            for k in 0..GROUP {
                let ranked = samples.ranked(lane, first + k * stride);
                if ranked.0 < bound && atomic::load(found as *mut u64) <= capacity {
                    let place = atomic::add(found as *mut u64, 1);
                    if place < capacity {
                        lane.store((places as *mut Ranked).add(place as usize), ranked);
                    }
                }
            }
        });
        let counter = counter.view();
        let found = team.single(move |lane| counter.at(lane, 0));
        (found <= capacity).then_some(found as usize)
    }

    /// As [`one_by_one`](Self::one_by_one), in one pass over the samples. The best lie in the groups whose own best are best, so only those
    /// are read again. A group's members lie far apart, so that neighbouring threads read neighbouring samples.
    #[inline(never)]
    fn by_groups(
        self,
        team: &impl Team,
        samples: Samples,
        mut room: Out<Ranked>,
        mut scratch: Scratch,
    ) -> Outcome<usize> {
        // The worst rank is no number's, so it gives no threshold.
        if self.bound != u64::MAX
            && let Some(found) = self.collect_few(team, samples, room.reborrow(), scratch.lend().take(1)?)
        {
            return keep_best(team, room.take(found), self.limit as usize, scratch);
        }
        let group = self.group as usize;
        let groups = samples.numbers.len().div_ceil(group.max(1));
        let mut entrants = scratch.take::<Ranked>(room.len())?;
        team.fill(&mut entrants.slice(0, groups), group, move |lane, first| {
            let mut best = (u64::MAX, 0);
            for turn in 0..group / GROUP {
                let members: [Ranked; GROUP] = unrolled(
                    #[inline(always)]
                    |k| samples.ranked(lane, first + (turn * GROUP + k) * groups),
                );
                unroll::<GROUP>(|k| best = if members[k].0 < best.0 { members[k] } else { best });
            }
            best
        });
        let leaders = self.among(team, entrants.view().take(groups), room.reborrow(), scratch.lend())?;
        let mut members = entrants.take(leaders * group);
        let leaders = room.view();
        team.fill(&mut members, 4, move |lane, place| {
            let (leader, member) = divide(place, group);
            let (_, first) = divide(leaders.at(lane, leader).1 as usize, groups);
            samples.ranked(lane, first + member * groups)
        });
        self.among(team, members.view(), room, scratch)
    }

    /// Chooses among samples that have been ranked.
    #[inline(never)]
    fn among(
        self,
        team: &impl Team,
        entrants: In<Ranked>,
        room: Out<Ranked>,
        mut scratch: Scratch,
    ) -> Outcome<usize> {
        let bound = self.bound;
        let is_good = entrants.map(move |(rank, _)| rank < bound);
        let good = compact(team, room, is_good, move |lane, k| entrants.at(lane, k), scratch.lend())?;
        keep_best(team, good, self.limit as usize, scratch)
    }
}

impl Descriptor for Choice {
    entry_points!();

    #[inline(always)]
    unsafe fn carry_out(descriptor: *mut Self, team: &impl Team) {
        // SAFETY: the caller's duty; a barrier stands between reading the descriptor and writing it.
        unsafe {
            let choice = *descriptor;
            let [count, limit, group] = [choice.count, choice.limit, choice.group].map(|word| word as usize);
            let address = descriptor as usize;
            let has_gate = choice.gate != 0;
            let samples = Samples {
                numbers: In::from_raw(choice.column as *const f64, count),
                gates: In::from_raw(if has_gate { choice.gate } else { choice.column } as *const f64, count),
                has_gate,
                largest_first: choice.largest_first == 1,
            };
            let memory = Out::from_raw(choice.memory as *mut u64, Self::words(count, limit, group));
            let mut scratch = Scratch::new(memory);
            let Ok(room) = scratch.take::<Ranked>(Self::room(count, limit, group)) else { return };
            let is_invalid = (samples.numbers, samples.gates)
                .map(move |(word, flag)| !flag.is_finite() | (!samples.is_shut(flag) & !word.is_finite()));
            let invalid = if choice.counts_invalid == 1 {
                team.fold(is_invalid.map(u64::from), 0, u64::wrapping_add, u64::wrapping_add)
            } else {
                0
            };
            let first_invalid = if invalid > 0 { first_marked(team, is_invalid) } else { 0 };
            let chosen = if group > 1 {
                choice.by_groups(team, samples, room, scratch)
            } else {
                choice.one_by_one(team, samples, room, scratch)
            };
            let Ok(chosen) = chosen else { return };
            team.visit(1, 1, move |_, _| {
                let descriptor = address as *mut Self;
                (*descriptor).chosen = chosen as u64;
                (*descriptor).invalid = invalid;
                (*descriptor).first_invalid = first_invalid;
            });
        }
    }
}

/// Copies the records of some samples, one after another.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Gathering {
    /// The address of a [`Choice`] that was carried out, or 0 for all samples.
    pub choice: u64,
    /// How many samples there are.
    pub count: u64,
    /// The address of the first sample's record.
    pub from: u64,
    /// The words from one sample's record to the next.
    pub stride: u64,
    /// The words of a record.
    pub words: u64,
    /// The address of the copies.
    pub to: u64,
}

impl Descriptor for Gathering {
    entry_points!();

    #[inline(always)]
    unsafe fn carry_out(descriptor: *mut Self, team: &impl Team) {
        // SAFETY: the caller's duty; each word of the copies goes to one thread.
        unsafe {
            let Self { choice, count, from, stride, words, to } = *descriptor;
            let choice = (choice as *const Choice).as_ref().map(|choice| (choice.memory, choice.chosen));
            team.visit((choice.map_or(count, |choice| choice.1) * words) as usize, 4, move |lane, word| {
                let record = word as u64 / words.max(1);
                let offset = word as u64 % words.max(1);
                let sample = choice
                    .map_or(record, |choice| lane.load((choice.0 as *const Ranked).add(record as usize)).1);
                lane.store(
                    (to as *mut u64).add(word),
                    lane.load((from as *const u64).add((sample * stride + offset) as usize)),
                );
            });
        }
    }
}

plain_bytes!(Choice: 96, Gathering: 48);
