//! [`Team::shorten_columns`] on the GPU.

use super::DeviceTeam;
use crate::arch::{fma, unroll_on_device as unroll, unrolled_on_device as unrolled};
use crate::memory::{In, Mat, MatOut};
use crate::team::groups::read_group;
use crate::team::line_sums::DOWN;
use crate::team::{GROUP, Lane, Team};

/// Neighbouring threads read neighbouring columns, and each starts all its loads before its chain.
#[inline(always)]
pub fn shorten_columns(team: &DeviceTeam, sums: &mut MatOut, terms: Mat, weights: Option<In>) {
    team.fill_matrix(
        sums,
        DOWN,
        #[inline(always)]
        move |lane, part, j| {
            let top = part * DOWN;
            let mut chain = 0.0;
            let column = terms.block(top, j, DOWN, 1);
            if column.rows() < DOWN || column.columns() == 0 {
                return short_chain(lane, column, weights.map(|weights| weights.skip(top)));
            }
            let values: [_; DOWN] = unrolled(
                #[inline(always)]
                |i| column.at(lane, i, 0),
            );
            unroll::<{ DOWN / GROUP }>(
                #[inline(always)]
                |g| {
                    let weights = match weights {
                        Some(weights) => read_group(lane, weights.skip(top + g * GROUP)),
                        None => [1.0; GROUP],
                    };
                    unroll::<GROUP>(
                        #[inline(always)]
                        |i| chain = fma(weights[i], values[g * GROUP + i], chain),
                    );
                },
            );
            chain
        },
    );
}

/// The chain down a column of fewer than `DOWN` elements.
#[inline(always)]
fn short_chain(lane: &Lane, column: Mat, weights: Option<In>) -> f64 {
    let pairs: [_; DOWN] = unrolled(
        #[inline(always)]
        |i| match i < column.rows() {
            true => (weights.map_or(1.0, |weights| weights.at(lane, i)), column.at(lane, i, 0)),
            // This product leaves any sum as it is.
            false => (-0.0, 0.0),
        },
    );
    let mut chain = 0.0;
    unroll::<DOWN>(
        #[inline(always)]
        |i| chain = fma(pairs[i].0, pairs[i].1, chain),
    );
    chain
}
