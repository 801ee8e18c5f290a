//! A record of who last touched each part of the arena, which finds races and unwritten reads.

use std::cell::{Cell, RefCell};
use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError};

use mathblocks_ops::runtime::{Access, BLOCK_THREADS};

/// When a thread acts: after which grid barrier or launch, and after which barrier of its block.
#[derive(Clone, Copy)]
pub struct Moment {
    /// The thread's rank in the grid.
    pub thread: u32,
    pub grid_phase: u32,
    pub block_phase: u32,
}

/// A moment as it is stored. All zeros mean never, so that new records cost no time.
type Stamp = [u32; 3];

/// The access was atomic.
const ATOMIC: u32 = 1 << 31;
/// Other threads of the block read in the same phase of the block.
const MANY_THREADS: u32 = 1 << 30;
/// Other blocks read in the same phase of the grid.
const MANY_BLOCKS: u32 = 1 << 29;
const RANK: u32 = MANY_BLOCKS - 1;

impl Moment {
    /// How another thread's access at `stamp` can overlap this moment: 0 if a barrier lies between them.
    fn overlap(self, [who, grid_phase, block_phase]: Stamp) -> u32 {
        if grid_phase != self.grid_phase {
            0
        } else if who & MANY_BLOCKS != 0
            || (who & RANK) as usize / BLOCK_THREADS != self.thread as usize / BLOCK_THREADS
        {
            MANY_BLOCKS
        } else if block_phase == self.block_phase && (who & MANY_THREADS != 0 || who & RANK != self.thread) {
            MANY_THREADS
        } else {
            0
        }
    }

    fn stamp(self, flags: u32) -> Stamp {
        [self.thread | flags, self.grid_phase, self.block_phase]
    }
}

/// The addresses of a device's live arenas. A kernel may use a column in another one, unchecked.
pub type Arenas = Mutex<Vec<Range<usize>>>;

/// Memory that counts as a live arena until this is dropped.
pub struct Admission {
    addresses: Range<usize>,
    arenas: Arc<Arenas>,
}

impl Admission {
    pub fn new(addresses: Range<usize>, arenas: Arc<Arenas>) -> Self {
        arenas.lock().unwrap_or_else(PoisonError::into_inner).push(addresses.clone());
        Self { addresses, arenas }
    }
}

impl Drop for Admission {
    fn drop(&mut self) {
        let mut arenas = self.arenas.lock().unwrap_or_else(PoisonError::into_inner);
        // The same memory may have been admitted twice.
        if let Some(position) = arenas.iter().position(|arena| *arena == self.addresses) {
            arenas.swap_remove(position);
        }
    }
}

pub struct Shadow {
    admission: Admission,
    base: usize,
    /// The last write and the last read of each 4 bytes.
    cells: RefCell<Vec<[Stamp; 2]>>,
    /// The last phase of the grid that any thread has reached.
    pub phase: Cell<u32>,
}

impl Shadow {
    pub fn new(base: usize, bytes: usize, arenas: Arc<Arenas>) -> Self {
        let admission = Admission::new(base..base + bytes, arenas);
        Self { admission, base, cells: bytemuck::zeroed_vec(bytes.div_ceil(4)).into(), phase: Cell::new(1) }
    }

    pub fn base(&self) -> usize {
        self.base
    }

    pub fn mark_written(&mut self, bytes: Range<usize>) {
        self.cells.get_mut()[bytes.start / 4..bytes.end / 4].fill([[0, 1, 0], [0; 3]]);
    }

    pub fn mark_unwritten(&mut self, bytes: Range<usize>) {
        self.cells.get_mut()[bytes.start / 4..bytes.end / 4].fill([[0; 3]; 2]);
    }

    /// Records an access, or says what is wrong with it.
    pub fn touch(
        &self,
        now: Moment,
        access: Access,
        address: usize,
        bytes: usize,
    ) -> Result<(), &'static str> {
        let mut cells = self.cells.borrow_mut();
        let first = address.wrapping_sub(self.base) / 4;
        let Some(cells) = cells.get_mut(first..first + bytes / 4) else {
            let arenas = self.admission.arenas.lock().unwrap_or_else(PoisonError::into_inner);
            let is_live = arenas.iter().any(|arena| arena.start <= address && address + bytes <= arena.end);
            return if is_live { Ok(()) } else { Err("an access outside the arena") };
        };
        for [written, read] in cells {
            let both_atomic = access == Access::Atomic && written[0] & ATOMIC != 0;
            if now.overlap(*written) != 0 && !both_atomic {
                return Err("a race with another thread's write");
            }
            if access != Access::Write && written[1] == 0 {
                return Err("a read of memory that nothing has written");
            }
            match access {
                Access::Read => *read = now.stamp(now.overlap(*read)),
                _ if now.overlap(*read) != 0 => return Err("a race with another thread's read"),
                Access::Write => *written = now.stamp(0),
                Access::Atomic => *written = now.stamp(ATOMIC | now.overlap(*written)),
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use Access::{Atomic, Read, Write};

    use super::*;

    /// The verdict on the last of these accesses, each a thread, a grid phase and a block phase.
    fn verdict(accesses: &[(Access, u32, u32, u32)]) -> Result<(), &'static str> {
        let shadow = Shadow::new(64, 8, Arc::default());
        accesses.iter().try_for_each(|&(access, thread, grid_phase, block_phase)| {
            shadow.touch(Moment { thread, grid_phase, block_phase }, access, 64, 8)
        })
    }

    #[test]
    fn a_barrier_must_cover_both_threads() {
        assert!(verdict(&[(Write, 0, 2, 0), (Read, 1, 2, 0)]).is_err());
        assert!(verdict(&[(Write, 0, 2, 0), (Read, 1, 2, 1)]).is_ok());
        assert!(verdict(&[(Write, 0, 2, 0), (Read, 128, 2, 1)]).is_err());
        assert!(verdict(&[(Write, 0, 2, 0), (Read, 128, 3, 1)]).is_ok());
    }

    #[test]
    fn a_write_races_with_any_reader_of_its_phase() {
        assert!(verdict(&[(Write, 0, 2, 0), (Read, 1, 3, 0), (Read, 0, 3, 0), (Write, 0, 3, 0)]).is_err());
        assert!(verdict(&[(Write, 0, 2, 0), (Read, 0, 3, 0), (Write, 0, 3, 0)]).is_ok());
    }

    #[test]
    fn atomics_commute_only_with_each_other() {
        assert!(verdict(&[(Write, 0, 2, 0), (Atomic, 0, 3, 0), (Atomic, 200, 3, 0)]).is_ok());
        assert!(verdict(&[(Write, 0, 2, 0), (Atomic, 0, 3, 0), (Atomic, 1, 3, 0), (Read, 1, 3, 0)]).is_err());
    }

    #[test]
    fn unwritten_and_foreign_memory_is_refused() {
        assert_eq!(verdict(&[(Read, 0, 2, 0)]), Err("a read of memory that nothing has written"));
        let now = Moment { thread: 0, grid_phase: 2, block_phase: 0 };
        assert_eq!(
            Shadow::new(64, 8, Arc::default()).touch(now, Write, 72, 8),
            Err("an access outside the arena")
        );
    }
}
