//! What a batch keeps of a column of samples: the chosen ones, and exact aggregates.

mod choice;
mod summary;

pub use choice::{Choice, Gathering, Ranked, rank};
pub use summary::ColumnSummary;

use super::Job;
use crate::arch::Thread;
use crate::memory::{Source, from_fn};
use crate::team::Team;

/// Work that a team does as a descriptor in memory says.
pub trait Descriptor: Sized {
    /// # Safety
    /// See [`Job`].
    unsafe fn carry_out(descriptor: *mut Self, team: &impl Team);

    /// # Safety
    /// See [`Job`].
    #[cfg(not(target_arch = "nvptx64"))]
    unsafe fn on_cpu(&mut self, team: &crate::team::cpu::CpuTeam);

    /// # Safety
    /// See [`Job`]. All threads of the block or grid call this.
    unsafe fn on_device(thread: Thread, job: Job<Self>);
}

/// The entry points are not generic, so that they are compiled here, with the primitives.
macro_rules! entry_points {
    () => {
        #[cfg(not(target_arch = "nvptx64"))]
        unsafe fn on_cpu(&mut self, team: &crate::team::cpu::CpuTeam) {
            // SAFETY: the caller's duty.
            unsafe { Self::carry_out(self, team) }
        }

        unsafe fn on_device(thread: Thread, job: Job<Self>) {
            // SAFETY: the caller's duty.
            unsafe { Self::carry_out(job.descriptor, &DeviceTeam::new(thread, job.workspace)) }
        }
    };
}

use entry_points;

/// The position of the first item that is true.
#[inline(always)]
fn first_marked(team: &impl Team, marks: impl Source<Item = bool>) -> u64 {
    let positions =
        from_fn(
            marks.len(),
            move |lane, index| if marks.nearest(lane, index) == Some(true) { index as u64 } else { u64::MAX },
        );
    team.fold(positions, u64::MAX, u64::min, u64::min)
}
