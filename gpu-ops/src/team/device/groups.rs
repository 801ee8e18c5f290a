//! Stores of a group of neighbouring elements from each thread.

use super::{DeviceTeam, WARP};
use crate::arch::{unroll_on_device, write_group};
use crate::memory::{Element, Out, Shared};
use crate::team::tuning::{BLOCK_THREADS, TILE_BYTES};
use crate::team::{Fill, GROUP, put};

impl DeviceTeam {
    /// Writes `values` from element `mine` on, as `mode` says and as far as `out` reaches, and tells
    /// whether they are acceptable.
    ///
    /// # Safety
    /// The whole warp calls this, with neighbouring groups that are its own. The block uses its tile
    /// for nothing else meanwhile.
    #[inline(always)]
    pub(super) unsafe fn store_group<T: Element>(
        &self,
        out: &mut Out<T>,
        mode: Fill,
        mine: usize,
        values: [T; GROUP],
    ) -> bool {
        // A warp turns its groups in shared memory, so that neighbouring threads store neighbouring
        // elements. One element of padding keeps the groups on different banks.
        const PITCH: usize = GROUP + 1;
        let turned = const { BLOCK_THREADS * PITCH * size_of::<T>() <= TILE_BYTES };
        let lane = &self.lane();
        let thread = self.thread;
        let me = self.thread.index() % WARP;
        let tile = (thread.index() - me) * PITCH;
        let first = mine - me * GROUP;
        let mut finite = true;
        // SAFETY: the warp's part of the tile fits, and barriers stand between its writes and
        // reads. Each element of the view goes to one thread.
        unsafe {
            let whole = first + WARP * GROUP <= out.len() && mode != Fill::Mend;
            if whole && turned {
                unroll_on_device::<GROUP>(
                    #[inline(always)]
                    |k| thread.tile_write((tile + me * PITCH) as u32 + k as u32, values[k]),
                );
                thread.warp_barrier();
                let (from, to) = ((tile + me + me / GROUP) as u32, out.address().add(first + me));
                unroll_on_device::<GROUP>(
                    #[inline(always)]
                    |k| {
                        lane.store(
                            to.add(k * WARP),
                            thread.tile_read(from + (k * WARP / GROUP * PITCH) as u32),
                        )
                    },
                );
                thread.warp_barrier();
                finite &= values.is_finite();
            } else if whole {
                lane.watch().write(out.address().add(mine).cast::<[T; GROUP]>());
                write_group(out.address().add(mine), values);
                finite &= values.is_finite();
            } else {
                unroll_on_device::<GROUP>(
                    #[inline(always)]
                    |k| {
                        finite &=
                            mine + k >= out.len() || put(lane, out.address().add(mine + k), values[k], mode)
                    },
                );
            }
        }
        finite
    }
}
