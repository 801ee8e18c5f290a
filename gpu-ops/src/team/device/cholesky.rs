//! Eight steps of Cholesky's method within their rows, with no barrier between them.

use super::{DeviceTeam, WARP};
use crate::arch::{fma, sqrt, unroll_on_device as unroll, unrolled_on_device as unrolled};
use crate::memory::{MatOut, from_fn};
use crate::team::cholesky::factor_corner;
use crate::team::{GROUP, Team};

/// A warp's first threads factor the corner, each warp for itself. These many are left for other columns.
const BESIDE: usize = WARP - GROUP;

impl DeviceTeam {
    /// Replaces eight `rows` with their part of the factor, but leaves their leading corner as it is.
    #[inline(never)]
    pub fn factor_beside_corner(&self, rows: &mut MatOut) {
        let width = if rows.rows() == GROUP { rows.columns() } else { 0 };
        let rows = rows.view();
        let lane = &self.lane();
        let me = self.thread.index() % WARP;
        let mut warp = self.thread.index() / WARP * self.blocks + self.block;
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

/// No step reads an earlier corner, so a GPU factors them last, side by side.
#[inline(never)]
pub fn factor_corners(team: &DeviceTeam, a: &mut MatOut) -> bool {
    let n = a.rows();
    team.each(
        a.tiles(GROUP, n),
        GROUP * GROUP,
        #[inline(always)]
        |lane, g, mut rows| _ = factor_corner(lane, &mut rows.block(0, g * GROUP, GROUP, GROUP)),
    );
    let a = a.view();
    team.all(from_fn(n, move |lane, i| a.at(lane, i, i)), |root| root > 0.0)
}
