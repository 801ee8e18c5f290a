//! Panels: one operation on each row or each column of matrices, which here are their *lines*.
//!
//! A sub-team copies a line into its frame, calls the operation's own entry point, and copies the
//! result out. So a line gets the bits that it would get alone.

use super::repeat::Call;
use super::{Launch, LaunchWith, MAX_OPERANDS, blank, check_operands, conclude};
use crate::Slot;
use crate::arch::{Thread, unroll, unrolled};
use crate::memory::{Out, element, from_fn};
use crate::outcome::{Outcome, Reason, Stop};
use crate::team::Team;
#[cfg(not(target_arch = "nvptx64"))]
use crate::team::cpu::CpuTeam;
use crate::team::device::DeviceTeam;
use crate::team::tuning::MAX_BLOCKS;

/// What the operation takes or gives for one line.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Part {
    /// The same value for all lines.
    Shared = 1,
    /// A scalar, from a vector with one for each line.
    Scalar,
    /// A boolean, from a boolean vector.
    Boolean,
    /// A complex number, from a complex vector.
    Complex,
    /// A vector, from a matrix.
    Vector,
    /// A boolean vector, from a matrix in which all but zero is true.
    Flags,
    /// A complex vector, from a complex matrix.
    Complexes,
}

impl Part {
    /// Whether it is a line of a matrix.
    #[inline(always)]
    pub fn is_line(self) -> bool {
        matches!(self, Self::Vector | Self::Flags | Self::Complexes)
    }

    /// The words of one element in a frame or a matrix.
    #[inline(always)]
    pub fn words(self) -> usize {
        1 + usize::from(matches!(self, Self::Complex | Self::Complexes))
    }
}

/// A panel's direction and parts, in one word: a byte for the direction, the result, and each operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Pattern(pub u64);

impl Pattern {
    /// For at most [`MAX_OPERANDS`] operands.
    pub fn new(by_columns: bool, result: Part, operands: &[Part]) -> Self {
        let parts = operands.iter().rev().chain([&result]);
        Self(parts.fold(0, |word, &part| word << 8 | part as u64) << 8 | u64::from(by_columns))
    }

    /// Whether the lines are columns.
    #[inline(always)]
    pub fn by_columns(self) -> bool {
        self.0 & 1 == 1
    }

    /// The result's part.
    #[inline(always)]
    pub fn result(self) -> Part {
        self.part(1)
    }

    /// The part of operand `k`.
    #[inline(always)]
    pub fn operand(self, k: usize) -> Part {
        self.part(2 + k % MAX_OPERANDS)
    }

    #[inline(always)]
    fn arity(self) -> usize {
        (0..MAX_OPERANDS).take_while(|k| self.0 >> (16 + 8 * k) != 0).count()
    }

    #[inline(always)]
    fn part(self, byte: usize) -> Part {
        match (self.0 >> (8 * byte)) as u8 {
            2 => Part::Scalar,
            3 => Part::Boolean,
            4 => Part::Complex,
            5 => Part::Vector,
            6 => Part::Flags,
            7 => Part::Complexes,
            _ => Part::Shared,
        }
    }

    /// The number of lines and their length, from rows and columns, or the other way round.
    #[inline(always)]
    pub fn turned<T>(self, [rows, columns]: [T; 2]) -> [T; 2] {
        if self.by_columns() { [columns, rows] } else { [rows, columns] }
    }
}

/// How the lines are shared out. It changes no bit.
#[derive(Clone, Copy, Debug)]
pub struct Crew {
    /// The most frames.
    pub frames: usize,
    /// The neighbouring columns that a frame copies together, so that memory moves in whole units. A power of two.
    pub group: usize,
}

impl Crew {
    /// A GPU moves 32 bytes at a time.
    pub const DEVICE: Self = Self { frames: MAX_BLOCKS, group: 4 };
    /// The words after each operand and result of a line, so that long lines fall into different sets of a cache.
    pub const GAP_WORDS: usize = 8;
    /// The words of a frame before its lines.
    pub const HEADER_WORDS: usize = Call::WORDS + 3;

    /// The crew for so many lines, of which the longest has this length. One frame gets the whole team.
    #[inline(always)]
    pub fn fitted(self, pattern: Pattern, lines: usize, longest: usize) -> Self {
        if longest > 1 << 19 {
            return Self { frames: 1, group: 1 };
        }
        let share = if pattern.by_columns() { lines.div_ceil(self.frames.max(1)) } else { 1 };
        let group = share.min(self.group).next_power_of_two().max(1);
        Self {
            frames: self.frames.min(lines.div_ceil(group)).min((1 << 25) / (group * longest).max(1)).max(1),
            group,
        }
    }
}

/// The mildest stop: results were shorter than planned. A [`Reason`] is counted from here.
const MISPLACED: u64 = 1;

element! {
    /// How some lines ended: the gravest stop, and the extremes of their results' counts.
    struct Verdict {
        stop: u64,
        fewest: u64,
        most: u64,
    }
}

impl Verdict {
    const NONE: Self = Self { stop: 0, fewest: u64::MAX, most: 0 };
    const OUTGROWN: u64 = 1 << 62;

    #[inline(always)]
    fn of(slot: &Slot) -> Self {
        match Stop::of(slot) {
            None => Self { stop: 0, fewest: slot.count as u64, most: slot.count as u64 },
            Some(Stop::Invalid(reason)) => Self { stop: MISPLACED + reason as u64, ..Self::NONE },
            Some(Stop::Outgrown(count)) => Self::outgrown(count),
            Some(_) => Self { stop: u64::MAX, ..Self::NONE },
        }
    }

    #[inline(always)]
    fn outgrown(count: usize) -> Self {
        Self { stop: Self::OUTGROWN + (count as u64).min(1 << 32), ..Self::NONE }
    }

    #[inline(always)]
    fn and(self, other: Self) -> Self {
        Self {
            stop: self.stop.max(other.stop),
            fewest: self.fewest.min(other.fewest),
            most: self.most.max(other.most),
        }
    }

    /// The count that a line's result wanted room for.
    #[inline(always)]
    fn wanted(self) -> Option<usize> {
        (Self::OUTGROWN..u64::MAX).contains(&self.stop).then(|| (self.stop - Self::OUTGROWN) as usize)
    }
}

/// What all frames know. Addresses are numbers, so that closures may hold them.
#[derive(Clone, Copy)]
struct Panel {
    pattern: Pattern,
    inputs: usize,
    lines: usize,
    crew: Crew,
    /// The frames that are in use.
    active: usize,
    payload: usize,
    capacity: usize,
    /// The length of a line of the result, once a pass has shown it to be below the planned one.
    length: Option<usize>,
}

/// Neighbouring lines, which lie one after another in a frame.
#[derive(Clone, Copy)]
struct Bundle {
    part: Part,
    frame: usize,
    /// The elements that each line has room for in the frame.
    room: usize,
    matrix: usize,
    length: usize,
}

impl Bundle {
    #[inline(always)]
    fn line(self, member: usize) -> usize {
        self.frame + 8 * member * (self.room * self.part.words() + Crew::GAP_WORDS)
    }
}

impl Panel {
    /// Copies `count` lines from `first` on into the frame or out of it.
    ///
    /// # Safety
    /// Both places hold them, and nobody else writes them or reads the copy.
    #[inline(never)]
    unsafe fn copy(&self, team: &impl Team, bundle: Bundle, (first, count): (usize, usize), inwards: bool) {
        let Bundle { part, matrix, length, .. } = bundle;
        let (along, across) = if self.pattern.by_columns() { (self.lines, 1) } else { (1, length) };
        // Neighbouring threads take neighbouring lines, and load a few numbers before they store any.
        let (quarter, shift) =
            (if part == Part::Vector { length / 4 } else { 0 }, self.crew.group.trailing_zeros() % 8);
        team.visit(quarter << shift, 4, move |lane, k| {
            let (i, member) = (k >> shift, k & ((1 << shift) - 1));
            if member < count {
                let inner = (bundle.line(member) as *mut f64, 1);
                let outer = ((matrix as *mut f64).wrapping_add((first + member) * across), along);
                let (from, to) = if inwards { (outer, inner) } else { (inner, outer) };
                // SAFETY: the caller's duty; each element goes to one thread.
                unsafe {
                    let numbers: [f64; 4] = unrolled(|k| lane.load(from.0.add((i + k * quarter) * from.1)));
                    unroll::<4>(|k| lane.store(to.0.add((i + k * quarter) * to.1), numbers[k]));
                }
            }
        });
        team.visit(length - 4 * quarter, count, move |lane, i| {
            let i = 4 * quarter + i;
            for member in 0..count {
                let (line, cell) = (bundle.line(member), (first + member) * across + i * along);
                // SAFETY: the caller's duty; each element goes to one thread.
                unsafe {
                    let (inner, outer) = ((line as *mut f64).wrapping_add(i), (matrix as *mut f64).add(cell));
                    let flag = (line as *mut i32).add(i);
                    let pair = (
                        (line as *mut [f64; 2]).wrapping_add(i),
                        (matrix as *mut [f64; 2]).wrapping_add(cell),
                    );
                    match (part, inwards) {
                        (Part::Flags, true) => lane.store(flag, (lane.load(outer) != 0.0).into()),
                        (Part::Flags, false) => lane.store(outer, (lane.load(flag) != 0).into()),
                        (Part::Complexes, true) => lane.store(pair.0, lane.load(pair.1)),
                        (Part::Complexes, false) => lane.store(pair.1, lane.load(pair.0)),
                        (_, true) => lane.store(inner, lane.load(outer)),
                        (_, false) => lane.store(outer, lane.load(inner)),
                    }
                }
            }
        });
    }

    /// Operand `k`'s slot, and its lines in a frame if they start at the address `frame`.
    ///
    /// # Safety
    /// There is such an operand.
    #[inline(always)]
    unsafe fn operand(&self, k: usize, frame: usize) -> (Slot, Bundle) {
        // SAFETY: the caller's duty.
        let (slot, part) = (unsafe { **(self.inputs as *const *const Slot).add(k) }, self.pattern.operand(k));
        let length =
            if part.is_line() { self.pattern.turned([slot.rows, slot.columns])[1] as usize } else { 0 };
        (slot, Bundle { part, frame, room: length, matrix: slot.data_pointer as usize, length })
    }

    /// Sets up the call for one line, whose result has `result.room` elements of room.
    ///
    /// # Safety
    /// The frame at `call` is this team's, and holds the operands' bundles.
    #[inline(always)]
    unsafe fn prepare(&self, team: &impl Team, call: usize, (line, member): (usize, usize), result: Bundle) {
        let panel = *self;
        // SAFETY: the caller's duty; one thread writes.
        team.visit(1, 1, move |lane, _| unsafe {
            let (call, mut next) = (call as *mut Call, call + 8 * Crew::HEADER_WORDS);
            for k in 0..panel.pattern.arity().min(MAX_OPERANDS) {
                let (whole, bundle) = panel.operand(k, next);
                let (mut slot, count) = (Slot { valid: 1, ..Slot::default() }, bundle.length as i32);
                match bundle.part {
                    Part::Shared => slot = whole,
                    Part::Scalar => slot.scalar_value = lane.load((bundle.matrix as *const f64).add(line)),
                    Part::Boolean => slot.boolean_value = lane.load((bundle.matrix as *const i32).add(line)),
                    Part::Complex => {
                        (slot.data_pointer, slot.count) = ((bundle.matrix + 16 * line) as u64, 1)
                    }
                    _ => {
                        (slot.data_pointer, slot.rows, slot.count) =
                            (bundle.line(member) as u64, count, count)
                    }
                }
                ((*call).operands[k], (*call).table[k]) = (slot, &raw const (*call).operands[k] as u64);
                next = bundle.line(panel.crew.group);
            }
            let own_place = if result.part == Part::Complex { Some(panel.payload + 16 * line) } else { None };
            (*call).result = Slot {
                data_pointer: own_place.unwrap_or(result.line(member)) as u64,
                scratch_pointer: result.line(panel.crew.group) as u64,
                capacity: result.room.max(own_place.is_some().into()) as i32,
                ..Slot::default()
            };
        });
    }

    /// Runs the lines of frame `number`.
    ///
    /// # Safety
    /// The panel's launch is as [`Launch`] describes, and the frame is this team's.
    #[inline(never)]
    unsafe fn run_frame<T: Team>(
        &self,
        team: &T,
        number: usize,
        frame: &Out<u64>,
        task: &impl Fn(&T, Launch),
    ) -> Verdict {
        let (panel, call, arity, group) =
            (*self, frame.address() as usize, self.pattern.arity(), self.crew.group);
        let (mut first, mut verdict, end) = (number * group, Verdict::NONE, call + 8 * frame.len());
        // The first call has no room, and so tells how much its plan asks for.
        let mut result =
            Bundle { part: self.pattern.result(), frame: 0, room: 0, matrix: self.payload, length: 0 };
        // SAFETY: the caller's duty, and the checks that the frame and the payload have room.
        unsafe {
            while first < self.lines {
                let count = group.min(self.lines - first);
                result.frame = call + 8 * Crew::HEADER_WORDS;
                for k in 0..arity {
                    let (_, bundle) = self.operand(k, result.frame);
                    result.frame = bundle.line(group);
                    if result.frame > end {
                        return Verdict::outgrown(0);
                    } else if bundle.length > 0 {
                        self.copy(team, bundle, (first, count), true);
                    }
                }
                let (mut member, mut these) = (0, Verdict::NONE);
                while member < count {
                    let (line, needed) = (first + member, result.room.saturating_mul(self.lines));
                    if needed > self.capacity || result.line(group) > end {
                        return Verdict::outgrown(result.room);
                    }
                    self.prepare(team, call, (line, member), result);
                    task(
                        team,
                        Call::launch(
                            call as *mut Call,
                            arity,
                            (end - result.line(group)) / 8,
                            core::ptr::null_mut(),
                        ),
                    );
                    team.visit(0, 1, |_, _| {});
                    let this = team.single(move |lane| {
                        let slot = (*(call as *const Call)).result;
                        match result.part {
                            Part::Scalar => {
                                lane.store((panel.payload as *mut f64).add(line), slot.scalar_value)
                            }
                            Part::Boolean => {
                                lane.store((panel.payload as *mut i32).add(line), slot.boolean_value)
                            }
                            _ => {}
                        }
                        Verdict::of(&slot)
                    });
                    match this.wanted() {
                        Some(wanted) if wanted > result.room && result.part.is_line() => {
                            (result.room, member, these) = (wanted, 0, Verdict::NONE);
                        }
                        Some(_) => return this,
                        None => (member, these) = (member + 1, these.and(this)),
                    }
                }
                result.length = self.length.unwrap_or(result.room);
                if these.stop == 0
                    && result.part.is_line()
                    && [these.fewest, these.most] == [result.length as u64; 2]
                {
                    self.copy(team, result, (first, count), false);
                } else if these.stop == 0 && result.part.is_line() {
                    // Where the data decides the length, a second pass knows where the lines go.
                    these.stop = MISPLACED;
                }
                (verdict, first) = (verdict.and(these), first + self.active * group);
            }
        }
        verdict
    }
}

/// Runs a panel on at most `width` frames at once, and returns what its output slot should hold.
///
/// # Safety
/// See [`Launch`]; the operands have the kinds that the pattern says, and at least one is a matrix.
#[inline(always)]
unsafe fn run<T: Team>(
    team: &T,
    LaunchWith(launch, pattern): LaunchWith,
    (crew, width): (Crew, usize),
    task: impl Fn(&T, Launch) + Copy + Sync,
) -> Outcome<Slot> {
    let pattern = Pattern(pattern);
    // SAFETY: the caller's duty; each frame goes to one sub-team.
    unsafe {
        let inputs = core::slice::from_raw_parts(launch.inputs, pattern.arity());
        check_operands(inputs)?;
        let (mut lines, mut longest) = (None, 0);
        for (k, &slot) in inputs.iter().enumerate().filter(|&(k, _)| pattern.operand(k) != Part::Shared) {
            let Slot { rows, columns, count, .. } = *slot;
            let [count, length] =
                if pattern.operand(k).is_line() { pattern.turned([rows, columns]) } else { [count, 0] };
            if *lines.get_or_insert(count) != count {
                return Err(Reason::SizeMismatch.into());
            }
            longest = longest.max(length as usize);
        }
        let (slot, lines) = (blank(&*launch.output), lines.unwrap_or(0) as usize);
        let (crew, capacity) = (crew.fitted(pattern, lines, longest), slot.capacity.max(0) as usize);
        let (frame_words, active) = (launch.scratch_words / crew.frames.max(1), crew.frames.min(width));
        if frame_words < Crew::HEADER_WORDS || capacity < lines {
            return Err(Stop::Outgrown(lines));
        }
        let (inputs, payload) = (launch.inputs as usize, slot.data_pointer as usize);
        let mut panel = Panel { pattern, inputs, lines, crew, active, payload, capacity, length: None };
        let mut frames = Out::from_raw(slot.scratch_pointer as *mut u64, active * frame_words);
        let start = slot.scratch_pointer as usize;
        let place = move |number: usize| (start + 8 * (number * frame_words + Call::WORDS)) as *mut Verdict;
        let work = move |team: &T, panel: &Panel, number, frame: Out<u64>| {
            let verdict = panel.run_frame(team, number, &frame, &task);
            team.visit(1, 1, move |lane, _| lane.store(place(number), verdict));
        };
        loop {
            if crew.frames == 1 {
                work(team, &panel, 0, frames.reborrow());
            } else {
                let cost = (longest + 64).saturating_mul(4 * lines / active.max(1));
                team.segments(frames.chunks(frame_words), cost, move |team, number, frame| {
                    work(team, &panel, number, frame)
                });
            }
            let verdicts = from_fn(active, move |lane, number| lane.load(place(number)));
            let verdict = team.fold(verdicts, Verdict::NONE, Verdict::and, Verdict::and);
            let length = if pattern.result().is_line() { verdict.most as usize } else { 1 };
            match verdict.stop {
                _ if let Some(wanted) = verdict.wanted() => {
                    return Err(Stop::Outgrown(wanted.max(1).saturating_mul(lines)));
                }
                0 | MISPLACED if verdict.fewest != verdict.most => return Err(Reason::SizeMismatch.into()),
                0 | MISPLACED if length == 0 => return Err(Reason::Domain.into()),
                0 => {
                    let is_matrix = pattern.result().is_line();
                    let [rows, columns] =
                        if is_matrix { pattern.turned([lines, length]) } else { [lines, 0] };
                    return Ok(Slot {
                        rows: rows as i32,
                        columns: columns as i32,
                        count: (lines * length) as i32,
                        ..slot
                    });
                }
                MISPLACED if panel.length.is_none() => panel.length = Some(length),
                stop => {
                    return Err(
                        Reason::from_code((stop - MISPLACED) as i32).map_or(Stop::Fault, Stop::Invalid)
                    );
                }
            }
        }
    }
}

/// A panel on the CPU, where `task` is the operation's entry point.
///
/// # Safety
/// See [`Launch`]; the operands have the kinds that the pattern in the launch's word says.
#[cfg(not(target_arch = "nvptx64"))]
pub unsafe fn on_cpu(team: &CpuTeam, launch: LaunchWith, crew: Crew, task: unsafe fn(&CpuTeam, Launch)) {
    // SAFETY: the caller's duty.
    unsafe {
        super::report(launch.0.output, run(team, launch, (crew, usize::MAX), |team, line| task(team, line)))
    }
}

/// The kernel, where `task` is the operation's.
///
/// # Safety
/// As on the CPU. All threads of the block or grid call this.
#[inline(always)]
pub unsafe fn on_device(thread: Thread, launch: LaunchWith, task: impl Fn(Launch) + Copy + Sync) {
    // SAFETY: the caller's duty; a barrier stands on either side of each line's own exchanges.
    unsafe {
        let team = DeviceTeam::new(thread, launch.0.workspace);
        let task = move |team: &DeviceTeam, line| task(Launch { workspace: team.workspace(), ..line });
        conclude(thread, &team, launch.0.output, run(&team, launch, (Crew::DEVICE, team.position().1), task));
    }
}
