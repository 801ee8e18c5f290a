//! Reading a matrix across its rows on the GPU, whose memory moves in sectors of 32 bytes.

use super::DeviceTeam;
use crate::arch::unrolled;
use crate::memory::{Mat, MatOut, divide};
use crate::team::groups::{read_column, read_group, write_column};
use crate::team::{GROUP, Team};

/// Neighbouring threads write neighbouring elements, and each reads whole sectors.
#[inline(always)]
pub fn transpose(team: &DeviceTeam, out: &mut MatOut, a: Mat) {
    team.each(
        out.tiles(GROUP, 1),
        GROUP,
        #[inline(always)]
        move |lane, index, mut column| {
            let (g, i) = divide(index, a.rows());
            write_column(lane, &mut column, read_group(lane, a.row(i).skip(g * GROUP)));
        },
    );
}

/// A thread takes eight rows at a time, so that it reads whole sectors of the transpose.
#[inline(always)]
pub fn subtract_symmetrised<const CLEARED: usize>(team: &DeviceTeam, work: &mut MatOut, half: Mat) {
    let m = work.rows();
    team.each(
        work.tiles(GROUP, 1),
        4 * GROUP,
        #[inline(always)]
        move |lane, index, mut column| {
            let (g, j) = divide(index, CLEARED + m);
            let mut new = [0.0; GROUP];
            if let Some(j) = j.checked_sub(CLEARED) {
                let old = read_column(lane, column.view());
                let own = read_column(lane, half.block(g * GROUP, j, GROUP, 1));
                let mirrored = read_group(lane, half.row(j).skip(g * GROUP));
                new = unrolled(|k| old[k] - (own[k] + mirrored[k]));
            }
            write_column(lane, &mut column, new);
        },
    );
}
