//! The portable forms of the primitives that read a matrix across its rows.

use super::groups::write_group;
use super::{GROUP, Team};
use crate::arch::unrolled;
use crate::memory::{Mat, MatOut};

/// Each thread turns a small square, so that it reads and writes whole cache lines.
#[inline(always)]
pub fn transpose(team: &impl Team, out: &mut MatOut, a: Mat) {
    let across = a.rows().div_ceil(GROUP).max(1);
    team.each(
        out.tiles(GROUP, GROUP),
        GROUP * GROUP,
        #[inline(always)]
        move |lane, index, mut tile| {
            let from = a.block(index % across * GROUP, index / across * GROUP, GROUP, GROUP);
            for i in 0..from.columns() {
                let column = unrolled(
                    #[inline(always)]
                    |j| if j < from.rows() { from.at(lane, j, i) } else { 0.0 },
                );
                write_group(lane, tile.row(i), column);
            }
        },
    );
}

#[inline(always)]
pub fn subtract_symmetrised<const CLEARED: usize>(team: &impl Team, work: &mut MatOut, half: Mat) {
    team.update_matrix(work, move |lane, i, j, old| {
        j.checked_sub(CLEARED).map_or(0.0, |j| old - (half.at(lane, i, j) + half.at(lane, j, i)))
    });
}
