//! What any worker does for the generations of a search.

use std::sync::{Arc, OnceLock};

use super::Worker;
use super::device::{Memory, TapeLaunches};
use crate::plan::tape::TapeSet;
use crate::{Result, Value};

/// The data that tapes read: vectors and series of one length.
#[derive(Default)]
pub struct Columns {
    pub rows: usize,
    pub values: Vec<Value>,
    /// Their copy on a device, from the first run there on.
    pub(super) on_device: OnceLock<Arc<Memory>>,
}

impl Columns {
    pub(super) fn cells(&self, column: usize) -> &[f64] {
        self.values[column].as_cells().expect("a column is a valid vector or series")
    }
}

impl Worker {
    /// How many host threads [`for_each`](Self::for_each) has.
    pub(crate) fn host_threads(&self) -> usize {
        match self {
            Self::Cpu(worker) => worker.threads(),
            Self::Device(_) => crate::threads::shared_count(),
        }
    }

    /// Calls `work` with each item, on the host threads that this worker may use.
    pub(crate) fn for_each<T: Send>(&self, items: impl Iterator<Item = T>, work: impl Fn(T) + Sync) {
        match self {
            Self::Cpu(worker) => worker.for_each(items, work),
            Self::Device(_) => crate::threads::for_each(items, work),
        }
    }

    /// How many tapes to run at a time, so that this takes well below a second where it can. Each makes about so many calls.
    pub(crate) fn tapes_at_a_time(&self, calls: f64) -> usize {
        const MOST: usize = 1 << 15;
        let (budget, least) = match self {
            Self::Cpu(worker) => ((worker.threads() as u64) << 28, worker.threads()),
            Self::Device(_) => (1 << 37, 512),
        };
        ((budget as f64 / calls) as usize).max(least).min(MOST)
    }

    /// Lowers each share to tapes on the host's threads, fits their parameters in at most so many steps, and writes
    /// their losses.
    pub(crate) fn run_tapes<T: Send>(
        &self,
        columns: &Columns,
        shares: &mut [T],
        lower: impl Fn(&mut T) -> &mut TapeSet + Sync,
        max_steps: u32,
    ) -> Result<()> {
        match self {
            Self::Cpu(worker) => {
                let mut sets = Vec::from_iter(shares.iter().map(|_| None));
                worker.for_each(shares.iter_mut().zip(&mut sets), |(share, set)| *set = Some(lower(share)));
                let sets =
                    &mut Vec::from_iter(sets.into_iter().flatten().filter(|set| !set.tapes.is_empty()));
                if sets.is_empty() { Ok(()) } else { worker.run_tapes(columns, sets, max_steps) }
            }
            Self::Device(worker) => {
                let launches = TapeLaunches::new(worker, columns, shares.len(), max_steps);
                self.for_each(shares.iter_mut(), |share| launches.add(lower(share)));
                launches.finish()
            }
        }
    }
}
