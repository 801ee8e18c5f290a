//! Sums down columns on the GPU.

use super::DeviceTeam;
use crate::arch::{fma, unroll_on_device as unroll, unrolled_on_device as unrolled};
use crate::memory::{In, Mat, MatOut, Out, Source};
use crate::team::groups::whole_group;
use crate::team::line_sums::DOWN;
use crate::team::tuning::{BLOCK_THREADS, TILE_BYTES};
use crate::team::{GROUP, Lane, Team};

/// [`Team::shorten_columns`]. Neighbouring threads read neighbouring columns.
#[inline(always)]
pub fn shorten_columns(team: &DeviceTeam, sums: &mut MatOut, terms: Mat, weights: Option<In>) {
    team.fill_matrix(
        sums,
        DOWN,
        #[inline(always)]
        move |lane, part, j| chain(lane, terms, weights, part, j),
    );
}

/// The last three rounds with one barrier of the grid. A block takes eight columns at a time, and keeps the sums of
/// the first two rounds in its tile.
#[inline(never)]
pub fn three_rounds(team: &DeviceTeam, sums: &mut Out, terms: Mat, weights: Option<In>) {
    /// Where the second round's sums start, counted in rows of the tile.
    const SECOND: usize = DOWN * DOWN;
    const { assert!(BLOCK_THREADS == DOWN * GROUP && (SECOND + DOWN) * GROUP * 8 <= TILE_BYTES) };
    let (thread, lane) = (team.thread, &team.lane());
    let (member, offset) = (thread.index() / GROUP, thread.index() % GROUP);
    let parts = terms.rows().div_ceil(DOWN).min(SECOND);
    let place = |row: usize| (row * GROUP + offset) as u32;
    let total = |first: usize, count: usize| {
        // Adding -0 leaves any sum as it is.
        let terms: [f64; DOWN] =
            // SAFETY: these places were written before the last block barrier.
            unrolled(|k| if k < count { unsafe { thread.tile_read(place(first + k)) } } else { -0.0 });
        let mut total = 0.0;
        unroll::<DOWN>(|k| total += terms[k]);
        total
    };
    for tile in team.my_tiles(terms.columns().div_ceil(GROUP)) {
        let j = tile * GROUP + offset;
        let exists = j < terms.columns();
        let mut part = member;
        while exists && part < parts {
            // SAFETY: each place has one writer, and a block barrier has passed since it was read.
            unsafe { thread.tile_write(place(part), chain(lane, terms, weights, part, j)) };
            part += DOWN;
        }
        thread.block_barrier();
        if exists && member * DOWN < parts {
            // SAFETY: as above.
            unsafe { thread.tile_write(place(SECOND + member), total(member * DOWN, parts - member * DOWN)) };
        }
        thread.block_barrier();
        if exists && member == 0 {
            sums.set(lane, j, total(SECOND, parts.div_ceil(DOWN)));
        }
    }
    team.barrier();
}

/// The chain down one part of column `j`. All its loads start before it.
#[inline(always)]
fn chain(lane: &Lane, terms: Mat, weights: Option<In>, part: usize, j: usize) -> f64 {
    let top = part * DOWN;
    let column = terms.block(top, j, DOWN, 1);
    let weights = weights.map(|weights| weights.skip(top));
    if column.rows() < DOWN || column.columns() == 0 || weights.is_some_and(|weights| weights.len() < DOWN) {
        return short_chain(lane, column, weights);
    }
    let values: [_; DOWN] = unrolled(
        #[inline(always)]
        |i| column.at(lane, i, 0),
    );
    let mut chain = 0.0;
    unroll::<{ DOWN / GROUP }>(
        #[inline(always)]
        |g| {
            let weights = match weights {
                Some(weights) => whole_group(lane, weights, g * GROUP),
                None => [1.0; GROUP],
            };
            unroll::<GROUP>(
                #[inline(always)]
                |i| chain = fma(weights[i], values[g * GROUP + i], chain),
            );
        },
    );
    chain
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
