//! Entry points: from slots to a body and back, the same for every worker and for consumers.

#![allow(unsafe_code)]

pub mod chain;
pub mod interpreter;
pub mod panel;
pub mod reduction;
pub mod repeat;
#[cfg(all(any(feature = "operations", mathblocks_entries), not(test)))]
pub mod screening;
#[cfg(mathblocks_entries)]
pub mod symbols;
#[cfg(all(any(feature = "operations", mathblocks_entries), not(test)))]
pub mod tape;

use crate::Slot;
use crate::arch::{Thread, unroll};
use crate::declare::Operation;
use crate::declare::kinds::{OperandKind, Operands, ResultKind};
use crate::declare::plan::Sketch;
use crate::kind::Shape;
use crate::memory::{Out, Scratch};
use crate::outcome::{Outcome, Stop};
use crate::team::Team;
use crate::team::device::DeviceTeam;

/// The most operands of an operation.
pub const MAX_OPERANDS: usize = 6;

/// The arguments of every kernel.
///
/// Whoever passes one promises this. The input slots are invalid or hold the declared kinds, with
/// readable payloads. The output slot's payload has room for its `capacity`, and its scratch for
/// `scratch_words`. Nobody else writes any of these, or reads the output, during the call.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Launch {
    /// The addresses of the input slots.
    pub inputs: *const *const Slot,
    /// How many there are.
    pub input_count: usize,
    /// The output slot.
    pub output: *mut Slot,
    /// The length of the output slot's scratch.
    pub scratch_words: usize,
    /// Null for one block. For a grid whose blocks are all resident, `workspace_words` words that
    /// were zeroed before their first launch.
    pub workspace: *mut u64,
}

/// The arguments of a kernel that needs one word more than a [`Launch`].
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct LaunchWith(pub Launch, pub u64);

/// The arguments of a kernel whose work is described in memory. Whoever passes one promises that
/// the descriptor and all that it addresses are as its type says, and that nobody else writes them.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Job<T> {
    /// What to do.
    pub descriptor: *mut T,
    /// As in a [`Launch`].
    pub workspace: *mut u64,
}

/// The first invalid operand's reason. A status that is not about the data comes before any.
///
/// # Safety
/// The slots are readable.
#[inline(always)]
unsafe fn check_operands(slots: &[*const Slot]) -> Outcome<()> {
    let mut outcome = Ok(());
    for &slot in slots {
        // SAFETY: the caller's duty.
        match Stop::of(unsafe { &*slot }) {
            None => {}
            Some(stop @ Stop::Invalid(_)) => outcome = outcome.and(Err(stop)),
            Some(Stop::Outgrown(_)) => return Err(Stop::Outgrown(0)),
            Some(stop) => return Err(stop),
        }
    }
    outcome
}

/// A valid slot with the same memory as `slot`, and no value yet.
#[inline(always)]
fn blank(slot: &Slot) -> Slot {
    let Slot { data_pointer, scratch_pointer, capacity, .. } = *slot;
    Slot { data_pointer, scratch_pointer, capacity, valid: 1, ..Slot::default() }
}

/// Runs the operation, and returns what its output slot should hold.
///
/// # Safety
/// See [`Launch`].
#[inline(always)]
unsafe fn run<O: Operation>(team: &impl Team, launch: Launch) -> Outcome<Slot> {
    const { assert!(O::OPERANDS.len() <= MAX_OPERANDS) };
    // SAFETY: the launch's promises, and the checks of capacity and scratch below.
    unsafe {
        let inputs = core::slice::from_raw_parts(launch.inputs, O::OPERANDS.len());
        match check_operands(inputs) {
            Err(Stop::Invalid(_)) if O::HAS_OPTIONAL_OPERANDS => {}
            outcome => outcome?,
        }
        let mut sketches = [Sketch::UNKNOWN; MAX_OPERANDS];
        unroll::<MAX_OPERANDS>(
            #[inline(always)]
            |k| {
                if let (Some(&kind), Some(&slot)) = (O::OPERANDS.get(k), inputs.get(k)) {
                    sketches[k] = Sketch::of(kind, &*slot);
                }
            },
        );
        let plan = O::plan(&sketches)?;
        let mut slot = blank(&*launch.output);
        let count = plan.capacity.get().unwrap_or(usize::MAX);
        let capacity = slot.capacity.max(0) as usize;
        let scratch = plan.scratch.get().filter(|&words| words <= launch.scratch_words);
        let Some(scratch) = scratch.filter(|_| count <= capacity) else { return Err(Stop::Outgrown(count)) };

        let out = O::Kind::out(&slot, if plan.bounded { capacity } else { count });
        let scratch = Scratch::new(Out::from_raw(slot.scratch_pointer as *mut u64, scratch));
        let value = O::body(team, Operands::new(inputs), out, scratch)?;
        O::Kind::deliver(team, value, &mut slot)?;
        if slot.count as usize > capacity || !plan.bounded && slot.count as usize != count {
            return Err(Stop::Fault);
        }
        let size = |k: usize| plan.result.sizes[k].get().unwrap_or(0) as i32;
        (slot.rows, slot.columns) = match O::Kind::KIND.shape() {
            Shape::Matrix => (size(0), size(1)),
            Shape::List if O::Kind::COLUMNS => (size(0), size(1)),
            Shape::Graph => (size(0), 0),
            Shape::InSlot | Shape::Single | Shape::List => (slot.count, 0),
        };
        Ok(slot)
    }
}

/// # Safety
/// No other thread touches `output` meanwhile.
#[inline(always)]
pub(crate) unsafe fn report(output: *mut Slot, outcome: Outcome<Slot>) {
    // SAFETY: the caller's duty.
    unsafe {
        *output = outcome.unwrap_or_else(|stop| {
            let scalar_value = if let Stop::Outgrown(count) = stop { count as f64 } else { 0.0 };
            Slot { scalar_value, boolean_value: stop.code(), valid: 0, ..blank(&*output) }
        });
    }
}

/// # Safety
/// See [`Launch`].
#[cfg(not(target_arch = "nvptx64"))]
pub unsafe fn on_cpu<O: Operation>(team: &crate::team::cpu::CpuTeam, launch: Launch) {
    // SAFETY: the caller's duty.
    unsafe { report(launch.output, run::<O>(team, launch)) }
}

/// # Safety
/// See [`Launch`]. All threads of the block or grid call this with the same launch.
#[inline(never)]
pub unsafe fn on_device<O: Operation>(thread: Thread, launch: Launch) {
    // SAFETY: the caller's duty. Other blocks may still read the output slot, but only its
    // addresses and capacity, which keep their values.
    unsafe {
        let team = DeviceTeam::new(thread, launch.workspace);
        conclude(thread, &team, launch.output, run::<O>(&team, launch));
    }
}

/// Writes the output slot once the block has stopped reading it.
///
/// # Safety
/// All threads of the team call this, and the slot is theirs.
#[inline(always)]
unsafe fn conclude(thread: Thread, team: &DeviceTeam, output: *mut Slot, outcome: Outcome<Slot>) {
    thread.block_barrier();
    if team.leads() {
        // SAFETY: the caller's duty.
        unsafe { report(output, outcome) }
    }
}
