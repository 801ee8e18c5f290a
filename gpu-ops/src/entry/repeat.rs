//! One operation on many sets of operands, a block for each: the samples of a batch, or the like
//! nodes of a population.

use super::{Job, Launch, LaunchWith, MAX_OPERANDS};
use crate::Slot;
use crate::abi::plain_bytes;
use crate::arch::{Thread, atomic};
use crate::outcome::{Reason, Stop};
use crate::team::device::DeviceTeam;

/// How a [`Repeated`] operand or result holds its values.
pub mod form {
    /// One slot for all.
    pub const SHARED: u64 = 0;
    /// A slot for each.
    pub const SLOTS: u64 = 1;
    /// The address of a slot for each.
    pub const ADDRESSES: u64 = 2;
    /// A number for each, which is invalid unless finite.
    pub const SCALARS: u64 = 3;
    /// The same, with 0 and 1 for booleans.
    pub const BOOLEANS: u64 = 4;
}

/// An operand or the result, for all repetitions.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct Repeated {
    /// Where it starts.
    pub address: u64,
    /// One of [`form`].
    pub form: u64,
}

/// The operands and the result of one call, which stand before its scratch.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct Call {
    /// The addresses of the operands' slots.
    pub table: [u64; MAX_OPERANDS],
    /// Those slots that exist nowhere else.
    pub operands: [Slot; MAX_OPERANDS],
    /// The output slot.
    pub result: Slot,
}

impl Call {
    /// Its size in 8-byte words.
    pub const WORDS: usize = size_of::<Self>() / 8;

    /// # Safety
    /// `call` is live.
    #[inline(always)]
    pub(super) unsafe fn launch(
        call: *mut Self,
        arity: usize,
        scratch_words: usize,
        workspace: *mut u64,
    ) -> Launch {
        // SAFETY: the caller's duty.
        let (inputs, output) = unsafe { ((&raw const (*call).table).cast(), &raw mut (*call).result) };
        Launch { inputs, input_count: arity, output, scratch_words, workspace }
    }
}

/// The descriptor of the kernel.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct Repetitions {
    /// How many there are.
    pub count: u64,
    /// How many operands there are.
    pub arity: u64,
    /// The operands.
    pub operands: [Repeated; MAX_OPERANDS],
    /// The results. Slots come with their payloads' addresses and capacities.
    pub result: Repeated,
    /// The address of a buffer for each block: a [`Call`], and then scratch.
    pub buffers: u64,
    /// A buffer's words.
    pub buffer_words: u64,
    /// Passed on with each launch.
    pub extra: u64,
    /// Counts the repetitions that had valid operands and too little room.
    pub failures: u64,
    /// One of them.
    pub failed: u64,
    /// Its operands' slots and its result's.
    pub failed_call: Call,
}

plain_bytes!(Repeated: 16, Call: 384, Repetitions: 552);

impl Repeated {
    /// The slot of repetition `index`, unless this holds bare numbers.
    ///
    /// # Safety
    /// There is such a repetition.
    #[inline(always)]
    unsafe fn slot(self, index: usize) -> Option<*mut Slot> {
        match self.form {
            form::SHARED => Some(self.address as *mut Slot),
            form::SLOTS => Some((self.address as *mut Slot).wrapping_add(index)),
            // SAFETY: the caller's duty.
            form::ADDRESSES => Some(unsafe { *(self.address as *const *mut Slot).add(index) }),
            _ => None,
        }
    }
}

/// The kernel. `task` runs the operation in the calling block.
///
/// # Safety
/// See [`Job`]. All threads of the grid call this.
#[inline(always)]
pub unsafe fn repeat(thread: Thread, job: Job<Repetitions>, task: impl Fn(LaunchWith)) {
    // SAFETY: the caller's duty. A buffer and a repetition's result belong to one block, in which
    // barriers stand between setting up a call, making it, and reading what its leader reported.
    // A test of the PTX shows that neither barrier is copied.
    unsafe {
        let descriptor = job.descriptor;
        let team = DeviceTeam::new(thread, core::ptr::null_mut());
        let lane = &team.lane();
        let me = thread.index();
        let arity = ((*descriptor).arity as usize).min(MAX_OPERANDS);
        let buffer =
            ((*descriptor).buffers as *mut u64).add(thread.block() * (*descriptor).buffer_words as usize);
        let call = buffer.cast::<Call>();
        let result = (*descriptor).result;
        let scratch_words = ((*descriptor).buffer_words as usize).saturating_sub(Call::WORDS);
        let mut index = thread.block();
        while index < (*descriptor).count as usize {
            if me < arity {
                let repeated = (*descriptor).operands[me];
                (*call).table[me] = repeated.slot(index).unwrap_or_else(|| {
                    let word = lane.load((repeated.address as *const f64).add(index));
                    let boolean_value =
                        if word.is_finite() { (word != 0.0).into() } else { Reason::NotFinite as i32 };
                    let valid = word.is_finite().into();
                    (*call).operands[me] =
                        Slot { scalar_value: word, boolean_value, valid, ..Slot::default() };
                    &raw mut (*call).operands[me]
                }) as u64;
            }
            if me == 0 {
                let planned = result.slot(index).map_or(Slot::default(), |slot| *slot);
                (*call).result = Slot { scratch_pointer: buffer.add(Call::WORDS) as u64, ..planned };
            }
            thread.aligned_block_barrier();
            task(LaunchWith(
                Call::launch(call, arity, scratch_words, core::ptr::null_mut()),
                (*descriptor).extra,
            ));
            team.visit_without_barrier(1, {
                let descriptor = descriptor as usize;
                let call = call as usize;
                move |lane, _| {
                    let descriptor = descriptor as *mut Repetitions;
                    let call = call as *const Call;
                    let slot = (*call).result;
                    match result.slot(index) {
                        Some(place) => *place = slot,
                        None => {
                            let is_boolean = result.form == form::BOOLEANS;
                            let word = if is_boolean { slot.boolean_value.into() } else { slot.scalar_value };
                            let place = (result.address as *mut f64).add(index);
                            lane.store(place, if slot.valid == 1 { word } else { f64::NAN });
                        }
                    }
                    if !matches!(Stop::of(&slot), None | Some(Stop::Invalid(_))) {
                        note_failure(descriptor, call, arity, index);
                    }
                }
            });
            // A warp splits in `note_failure`. If it entered the next call so, that could hang.
            thread.aligned_block_barrier();
            index += thread.blocks();
        }
    }
}

/// Keeps the first call that failed for a cause of its own, so that the worker can plan again.
///
/// # Safety
/// The descriptor and the call's operands are live.
#[inline(never)]
unsafe fn note_failure(descriptor: *mut Repetitions, call: *const Call, arity: usize, index: usize) {
    // SAFETY: the caller's duty; the counter lets one thread of the grid write.
    unsafe {
        let operands = || (*call).table.iter().take(arity).map(|&slot| *(slot as *const Slot));
        if operands().all(|slot| slot.valid == 1) && atomic::add(&raw mut (*descriptor).failures, 1) == 0 {
            (*descriptor).failed = index as u64;
            (*descriptor).failed_call.result = (*call).result;
            (*descriptor)
                .failed_call
                .operands
                .iter_mut()
                .zip(operands())
                .for_each(|(place, slot)| *place = slot);
        }
    }
}
