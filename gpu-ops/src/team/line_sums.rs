//! One round of the sums along rows and down columns, in its portable form. **The order of arithmetic
//! decides released bits.**

use super::groups::{add_multiple, read_group, total_of_group, write_group};
use super::tuning::COLUMNS_PER_THREAD;
use super::{GROUP, Lane, Team};
use crate::arch::{fma, unrolled};
use crate::memory::{In, Mat, MatOut, Out, Source, divide};

/// The elements of a row that one round turns into one.
pub const ALONG: usize = GROUP * GROUP;
/// The same for a column.
pub const DOWN: usize = 16;
/// The parts whose chains a CPU thread keeps in its first cache.
const SWEPT_PARTS: usize = 64;

#[inline(always)]
pub fn shorten_rows(team: &impl Team, sums: &mut Out, parts: usize, terms: Mat, weights: Option<In>) {
    if parts >= SWEPT_PARTS / 8 {
        return sweep_rows(team, sums, parts, terms, weights);
    } else if parts != 1 {
        return deal_groups(team, sums, parts, terms, weights);
    }
    // Short rows spend more on finding their groups than on adding them, unless the stride is a constant.
    team.fill(
        sums,
        terms.columns().min(ALONG),
        #[inline(always)]
        move |lane, i| match weights {
            Some(weights) => {
                let row = terms.row(i).take(weights.len());
                sum_groups(lane, row, Some(weights.take(row.len())), GROUP)
            }
            None => sum_groups(lane, terms.row(i), None, GROUP),
        },
    );
}

/// [`Team::shorten_rows`] for any number of parts. Neighbouring threads read neighbouring memory.
#[inline(always)]
pub fn deal_groups(team: &impl Team, sums: &mut Out, parts: usize, terms: Mat, weights: Option<In>) {
    team.fill(
        sums,
        terms.columns().min(ALONG),
        #[inline(always)]
        move |lane, index| {
            let (i, part) = divide(index, parts);
            let weights = weights.map(|weights| weights.skip(part * GROUP));
            sum_groups(lane, terms.row(i).skip(part * GROUP), weights, parts * GROUP)
        },
    );
}

/// [`deal_groups`] for a CPU, whose thread reads a long row from front to back.
#[inline(always)]
fn sweep_rows(team: &impl Team, sums: &mut Out, parts: usize, terms: Mat, weights: Option<In>) {
    let across = parts.div_ceil(SWEPT_PARTS);
    team.each(
        sums.matrix(terms.rows(), parts).tiles(1, SWEPT_PARTS),
        parts.min(SWEPT_PARTS) * ALONG,
        #[inline(always)]
        move |lane, index, mut tile| {
            let (i, place) = divide(index, across);
            let mut sums = tile.row(0);
            let mut chains = [[0.0; GROUP]; SWEPT_PARTS];
            for turn in 0..GROUP {
                let first = (turn * parts + place * SWEPT_PARTS) * GROUP;
                let row = terms.row(i).skip(first).take(sums.len() * GROUP);
                for (k, chains) in chains.iter_mut().enumerate().take(row.len().div_ceil(GROUP)) {
                    let factors = |weights: In| read_group(lane, weights.skip(first + k * GROUP));
                    let group = read_group(lane, row.skip(k * GROUP));
                    *chains = extend(*chains, group, weights.map_or([1.0; GROUP], factors));
                }
            }
            for (k, &chains) in chains.iter().enumerate().take(sums.len()) {
                sums.set(lane, k, total_of_group(chains));
            }
        },
    );
}

#[inline(always)]
fn extend(chains: [f64; GROUP], group: [f64; GROUP], weights: [f64; GROUP]) -> [f64; GROUP] {
    unrolled(
        #[inline(always)]
        |j| fma(group[j], weights[j], chains[j]),
    )
}

/// The sum of the groups that start `stride` apart.
#[inline(always)]
fn sum_groups(lane: &Lane, mut row: In, mut weights: Option<In>, stride: usize) -> f64 {
    let mut chains = [0.0; GROUP];
    // The short group's call stays out of the loop, so that the chains keep their registers.
    while let Some(group) = row.first_group(lane) {
        let factors = weights.and_then(|weights| weights.first_group(lane));
        chains = extend(chains, group, factors.unwrap_or([1.0; GROUP]));
        (row, weights) = (row.skip(stride), weights.map(|weights| weights.skip(stride)));
    }
    if row.len() > 0 {
        let factors = weights.map_or([1.0; GROUP], |weights| read_group(lane, weights));
        chains = extend(chains, read_group(lane, row), factors);
    }
    total_of_group(chains)
}

#[inline(always)]
pub fn shorten_columns(team: &impl Team, sums: &mut MatOut, terms: Mat, weights: Option<In>) {
    const WIDTH: usize = COLUMNS_PER_THREAD;
    let across = sums.columns().div_ceil(WIDTH);
    team.each(
        sums.tiles(1, WIDTH),
        DOWN * WIDTH / 4,
        #[inline(always)]
        move |lane, index, mut tile| {
            let (part, place) = divide(index, across);
            let block = terms.block(part * DOWN, place * WIDTH, DOWN, WIDTH);
            let mut sums = tile.row(0);
            let weight = |i| weights.map_or(1.0, |weights| weights.at(lane, part * DOWN + i));
            if block.columns() < WIDTH {
                for first in (0..block.columns()).step_by(GROUP) {
                    let mut chains = [0.0; GROUP];
                    for i in 0..block.rows() {
                        chains = add_multiple(chains, weight(i), read_group(lane, block.row(i).skip(first)));
                    }
                    write_group(lane, sums.slice(first, GROUP), chains);
                }
                return;
            }
            let mut chains = [0.0; WIDTH];
            for i in 0..block.rows() {
                let row = block.row(i);
                let weight = weight(i);
                if row.len() >= WIDTH {
                    (0..WIDTH).for_each(
                        #[inline(always)]
                        |j| chains[j] = fma(weight, row.at(lane, j), chains[j]),
                    );
                }
            }
            if sums.len() >= WIDTH {
                (0..WIDTH).for_each(
                    #[inline(always)]
                    |j| sums.set(lane, j, chains[j]),
                );
            }
        },
    );
}
