//! Eight steps of Cholesky's method within their rows: the portable form of [`Team::factor_cholesky_rows`].

use super::groups::{add_multiple, read_group, write_group};
use super::{GROUP, Lane, Team};
use crate::arch::{sqrt, unroll, unrolled};
use crate::memory::{Mat, MatOut};

#[inline(always)]
pub fn factor_rows(team: &impl Team, rows: &mut MatOut) -> bool {
    let (mut corner, mut beside) = rows.split_columns(GROUP);
    if !team.single(|lane| factor_corner(lane, &mut corner)) {
        return false;
    }
    substitute(team, corner.view(), &mut beside);
    true
}

/// The plain algorithm on up to eight rows, in registers.
#[inline(always)]
fn factor_corner(lane: &Lane, corner: &mut MatOut) -> bool {
    let mut rows = [[0.0; GROUP]; GROUP];
    let mut positive = true;
    unroll::<GROUP>(
        #[inline(always)]
        |k| {
            if k < corner.rows() {
                let mut chains = read_group(lane, corner.view().row(k));
                unroll::<GROUP>(
                    #[inline(always)]
                    |i| {
                        if i < k {
                            chains = add_multiple(chains, -rows[i][k], rows[i]);
                        }
                    },
                );
                positive &= chains[k] > 0.0;
                let root = sqrt(chains[k]);
                rows[k] = unrolled(
                    #[inline(always)]
                    |j| if j > k { chains[j] / root } else { root },
                );
                write_group(lane, corner.row(k), rows[k]);
            }
        },
    );
    positive
}

/// Solves with the transpose of a factored corner.
#[inline(always)]
fn substitute(team: &impl Team, corner: Mat, beside: &mut MatOut) {
    team.each(
        beside.tiles(GROUP, GROUP),
        GROUP * GROUP,
        #[inline(always)]
        move |lane, _, mut tile| {
            for k in 0..GROUP {
                let mut chains = read_group(lane, tile.view().row(k));
                for i in 0..k {
                    chains =
                        add_multiple(chains, -corner.at(lane, i, k), read_group(lane, tile.view().row(i)));
                }
                let root = corner.at(lane, k, k);
                write_group(lane, tile.row(k), unrolled(|j| chains[j] / root));
            }
        },
    );
}
