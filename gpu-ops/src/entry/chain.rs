//! The start and the end of a chain of element-wise steps, whose loop is generated or interpreted.

use super::{Launch, blank, check_operands, report};
use crate::Slot;
use crate::arch::{Thread, atomic};
use crate::declare::kinds::finite;
use crate::outcome::{Outcome, Reason, Stop};
use crate::team::device::DeviceTeam;

/// The slot of a chain's first array. Input k is an array if bit k of `arrays` is set, and all
/// arrays must have one shape.
///
/// # Safety
/// See [`Launch`].
#[inline(always)]
pub(super) unsafe fn shape(launch: Launch, arrays: u64) -> Outcome<Slot> {
    // SAFETY: the caller's duty.
    unsafe {
        let inputs = core::slice::from_raw_parts(launch.inputs, launch.input_count.min(64));
        check_operands(inputs)?;
        let mut arrays =
            inputs.iter().enumerate().filter(|(k, _)| arrays >> k & 1 == 1).map(|(_, &slot)| &*slot);
        let first = *arrays.next().ok_or(Stop::Fault)?;
        if arrays.any(|slot| (slot.rows, slot.columns) != (first.rows, first.columns)) {
            return Err(Reason::SizeMismatch.into());
        }
        Ok(first)
    }
}

/// The output slot, as far as the operands decide it.
///
/// # Safety
/// See [`Launch`].
#[inline(always)]
unsafe fn result_slot(launch: Launch, arrays: u64) -> Outcome<Slot> {
    // SAFETY: the caller's duty.
    unsafe {
        let Slot { rows, columns, count, .. } = shape(launch, arrays)?;
        let slot = Slot { rows, columns, count, ..blank(&*launch.output) };
        if count > slot.capacity { Err(Stop::Outgrown(count as usize)) } else { Ok(slot) }
    }
}

/// How many elements the loop must compute: none if the result is invalid already.
///
/// # Safety
/// See [`Launch`]; there are at most 64 inputs, of which `arrays` marks the arrays.
#[inline(always)]
pub unsafe fn begin(launch: Launch, arrays: u64) -> usize {
    // SAFETY: the caller's duty.
    unsafe { result_slot(launch, arrays) }.map_or(0, |slot| slot.count as usize)
}

/// Waits for the block's threads, and tells whether all say true.
///
/// # Safety
/// All threads of the block call this.
#[inline(always)]
pub unsafe fn vote(thread: Thread, truth: bool) -> bool {
    // SAFETY: the caller's duty.
    unsafe { DeviceTeam::new(thread, core::ptr::null_mut()) }.everyone(truth)
}

/// Says that a block is done, and whether all its results were finite. The last block to come writes the output
/// slot, so that blocks never wait for each other and need not all be resident.
///
/// # Safety
/// As for [`begin`]. One thread of each block calls this, after the [`vote`].
#[inline(always)]
pub unsafe fn end(thread: Thread, launch: Launch, arrays: u64, mut all_finite: bool) {
    // SAFETY: the caller's duty. Only atomic accesses reach the tally, and it is zero between launches.
    unsafe {
        if !launch.workspace.is_null() {
            // It counts finished blocks in its low half, and those that failed in its high half.
            let tally = launch.workspace.add(1);
            let own = if all_finite { 1 } else { 1 << 32 | 1 };
            let total = atomic::add(tally, own) + own;
            if total as u32 as usize != thread.blocks() {
                return;
            }
            atomic::store(tally, 0);
            all_finite = total >> 32 == 0;
        }
        report(launch.output, result_slot(launch, arrays).and_then(|slot| finite(all_finite).map(|()| slot)));
    }
}
