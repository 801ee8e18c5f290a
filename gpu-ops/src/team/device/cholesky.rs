//! Eight steps of Cholesky's method within their rows, with no barrier between them.

use super::{DeviceTeam, WARP};
use crate::arch::{fma, sqrt, unroll_on_device as unroll, unrolled};
use crate::memory::MatOut;
use crate::team::GROUP;

/// A warp's first threads factor the corner, each warp for itself. These many are left for other columns.
const BESIDE: usize = WARP - GROUP;

impl DeviceTeam {
    /// Replaces eight `rows` with their part of the factor, but leaves their leading corner as it is.
    #[inline(never)]
    pub fn factor_beside_corner(&self, rows: &mut MatOut) {
        let (width, rows) = (if rows.rows() == GROUP { rows.columns() } else { 0 }, rows.view());
        let (lane, me, mut warp) =
            (&self.lane(), self.thread.index() % WARP, self.thread.index() / WARP * self.blocks + self.block);
        while GROUP + warp * BESIDE < width {
            let j = me + warp * BESIDE;
            let mine = me >= GROUP && j < width;
            let j = if mine { j } else { me % GROUP };
            // SAFETY: within the view. Nobody writes the corner, and each other column has one thread.
            let mut column: [f64; GROUP] = unrolled(|k| unsafe { lane.load(rows.address(k, j)) });
            unroll::<GROUP>(
                #[inline(always)]
                |k| {
                    column[k] /= sqrt(self.shuffle(column[k], k));
                    column = unrolled(
                        #[inline(always)]
                        |i| {
                            if i > k {
                                fma(-self.shuffle(column[k], i), column[k], column[i])
                            } else {
                                column[i]
                            }
                        },
                    );
                },
            );
            if mine {
                // SAFETY: as above.
                unroll::<GROUP>(|k| unsafe { lane.store(rows.address(k, j).cast_mut(), column[k]) });
            }
            warp += self.threads() / WARP;
        }
        self.barrier();
    }
}
