//! One sub-team's buffer: lines are copied into it, run, and copied out.

use super::{LineBuffers, Part, Pattern};
use crate::Slot;
use crate::arch::{unroll, unrolled};
use crate::entry::repeat::Call;
use crate::entry::{Launch, MAX_OPERANDS};
use crate::memory::{Out, element};
use crate::outcome::Stop;
use crate::team::Team;

/// The mildest stop: results were shorter than planned. A [`Reason`] is counted from here.
pub const MISPLACED: u64 = 1;

element! {
    /// How some lines ended: the gravest stop, and the extremes of their results' counts.
    pub struct LineStatus {
        pub stop: u64,
        pub fewest: u64,
        pub most: u64,
    }
}

impl LineStatus {
    pub const NONE: Self = Self { stop: 0, fewest: u64::MAX, most: 0 };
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
    pub fn and(self, other: Self) -> Self {
        Self {
            stop: self.stop.max(other.stop),
            fewest: self.fewest.min(other.fewest),
            most: self.most.max(other.most),
        }
    }

    /// The count that a line's result wanted room for.
    #[inline(always)]
    pub fn wanted(self) -> Option<usize> {
        (Self::OUTGROWN..u64::MAX).contains(&self.stop).then(|| (self.stop - Self::OUTGROWN) as usize)
    }
}

/// What all buffers know. Addresses are numbers, so that closures may hold them.
#[derive(Clone, Copy)]
pub struct Panel {
    pub pattern: Pattern,
    pub inputs: usize,
    pub lines: usize,
    pub line_buffers: LineBuffers,
    /// The buffers that are in use.
    pub active: usize,
    pub payload: usize,
    pub capacity: usize,
    /// The length of a line of the result, once a pass has shown it to be below the planned one.
    pub length: Option<usize>,
}

/// Neighbouring lines, which lie one after another in a buffer.
#[derive(Clone, Copy)]
pub struct LineGroup {
    pub part: Part,
    pub buffer: usize,
    /// The elements that each line has room for in the buffer.
    pub room: usize,
    pub matrix: usize,
    pub length: usize,
}

impl LineGroup {
    #[inline(always)]
    pub fn line(self, member: usize) -> usize {
        self.buffer + 8 * member * (self.room * self.part.words() + LineBuffers::GAP_WORDS)
    }
}

impl Panel {
    /// Copies `count` lines from `first` on into the buffer or out of it.
    ///
    /// # Safety
    /// Both places hold them, and nobody else writes them or reads the copy.
    #[inline(never)]
    pub unsafe fn copy(
        &self,
        team: &impl Team,
        neighbours: LineGroup,
        (first, count): (usize, usize),
        inwards: bool,
    ) {
        let LineGroup { part, matrix, length, .. } = neighbours;
        let (along, across) = if self.pattern.by_columns() { (self.lines, 1) } else { (1, length) };
        // Neighbouring threads take neighbouring lines, and load a few numbers before they store any.
        let eighth = if part == Part::Vector { length / 8 } else { 0 };
        let shift = self.line_buffers.group.trailing_zeros() % 8;
        // The first line, and the words from one line and from one element to the next.
        let inner = (neighbours.buffer, neighbours.room + LineBuffers::GAP_WORDS, 1);
        let outer = (matrix + 8 * first * across, across, along);
        let (from, to) = if inwards { (outer, inner) } else { (inner, outer) };
        team.visit(eighth << shift, 8, move |lane, k| {
            let i = k >> shift;
            let member = k & ((1 << shift) - 1);
            let place = |(start, line, step): (usize, usize, usize), k: usize| {
                (start as *mut f64).wrapping_add(member * line + i * step).wrapping_add(k * (eighth * step))
            };
            if member < count {
                // SAFETY: the caller's duty; each element goes to one thread.
                unsafe {
                    let numbers: [f64; 8] = unrolled(|k| lane.load(place(from, k)));
                    unroll::<8>(|k| lane.store(place(to, k), numbers[k]));
                }
            }
        });
        team.visit(length - 8 * eighth, count, move |lane, i| {
            let i = 8 * eighth + i;
            for member in 0..count {
                let line = neighbours.line(member);
                let cell = (first + member) * across + i * along;
                // SAFETY: the caller's duty; each element goes to one thread.
                unsafe {
                    let inner = (line as *mut f64).wrapping_add(i);
                    let outer = (matrix as *mut f64).add(cell);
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

    /// Operand `k`'s slot, and its lines in a buffer if they start at the address `buffer`.
    ///
    /// # Safety
    /// There is such an operand.
    #[inline(always)]
    pub unsafe fn operand(&self, k: usize, buffer: usize) -> (Slot, LineGroup) {
        // SAFETY: the caller's duty.
        let slot = unsafe { **(self.inputs as *const *const Slot).add(k) };
        let part = self.pattern.operand(k);
        let length =
            if part.is_line() { self.pattern.turned([slot.rows, slot.columns])[1] as usize } else { 0 };
        (slot, LineGroup { part, buffer, room: length, matrix: slot.data_pointer as usize, length })
    }

    /// Sets up the call for one line, whose result has `result.room` elements of room.
    ///
    /// # Safety
    /// The buffer at `call` is this team's, and holds the operands' groups of lines.
    #[inline(always)]
    unsafe fn prepare(
        &self,
        team: &impl Team,
        call: usize,
        (line, member): (usize, usize),
        result: LineGroup,
    ) {
        let panel = *self;
        // SAFETY: the caller's duty; one thread writes.
        team.visit(1, 1, move |lane, _| unsafe {
            let (call, mut next) = (call as *mut Call, call + 8 * LineBuffers::HEADER_WORDS);
            for k in 0..panel.pattern.arity().min(MAX_OPERANDS) {
                let (whole, neighbours) = panel.operand(k, next);
                let mut slot = Slot { valid: 1, ..Slot::default() };
                let count = neighbours.length as i32;
                match neighbours.part {
                    Part::Shared => slot = whole,
                    Part::Scalar => {
                        slot.scalar_value = lane.load((neighbours.matrix as *const f64).add(line))
                    }
                    Part::Boolean => {
                        slot.boolean_value = lane.load((neighbours.matrix as *const i32).add(line))
                    }
                    Part::Complex => {
                        (slot.data_pointer, slot.count) = ((neighbours.matrix + 16 * line) as u64, 1)
                    }
                    _ => {
                        (slot.data_pointer, slot.rows, slot.count) =
                            (neighbours.line(member) as u64, count, count)
                    }
                }
                ((*call).operands[k], (*call).table[k]) = (slot, &raw const (*call).operands[k] as u64);
                next = neighbours.line(panel.line_buffers.group);
            }
            let own_place = if result.part == Part::Complex { Some(panel.payload + 16 * line) } else { None };
            (*call).result = Slot {
                data_pointer: own_place.unwrap_or(result.line(member)) as u64,
                scratch_pointer: result.line(panel.line_buffers.group) as u64,
                capacity: result.room.max(own_place.is_some().into()) as i32,
                ..Slot::default()
            };
        });
    }

    /// Runs the lines of buffer `number`.
    ///
    /// # Safety
    /// The panel's launch is as [`Launch`] describes, and the buffer is this team's.
    #[inline(never)]
    pub unsafe fn run_buffer<T: Team>(
        &self,
        team: &T,
        number: usize,
        buffer: &Out<u64>,
        task: &impl Fn(&T, Launch),
    ) -> LineStatus {
        let panel = *self;
        let call = buffer.address() as usize;
        let arity = self.pattern.arity();
        let group = self.line_buffers.group;
        let mut first = number * group;
        let mut status = LineStatus::NONE;
        let end = call + 8 * buffer.len();
        // The first call has no room, and so tells how much its plan asks for.
        let mut result =
            LineGroup { part: self.pattern.result(), buffer: 0, room: 0, matrix: self.payload, length: 0 };
        // SAFETY: the caller's duty, and the checks that the buffer and the payload have room.
        unsafe {
            while first < self.lines {
                let count = group.min(self.lines - first);
                result.buffer = call + 8 * LineBuffers::HEADER_WORDS;
                for k in 0..arity {
                    let (_, neighbours) = self.operand(k, result.buffer);
                    result.buffer = neighbours.line(group);
                    if result.buffer > end {
                        return LineStatus::outgrown(0);
                    } else if neighbours.length > 0 {
                        self.copy(team, neighbours, (first, count), true);
                    }
                }
                let mut member = 0;
                let mut these = LineStatus::NONE;
                while member < count {
                    let line = first + member;
                    let needed = result.room.saturating_mul(self.lines);
                    if needed > self.capacity || result.line(group) > end {
                        return LineStatus::outgrown(result.room);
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
                        LineStatus::of(&slot)
                    });
                    match this.wanted() {
                        Some(wanted) if wanted > result.room && result.part.is_line() => {
                            (result.room, member, these) = (wanted, 0, LineStatus::NONE);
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
                (status, first) = (status.and(these), first + self.active * group);
            }
        }
        status
    }
}
