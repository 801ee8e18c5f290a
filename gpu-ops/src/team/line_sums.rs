//! One round of the sums along rows and down columns, in its portable form. **The order of arithmetic
//! decides released bits.**

use super::groups::{add_multiple, read_group, total_of_group, write_group};
use super::tuning::COLUMNS_PER_THREAD;
use super::{GROUP, Lane, Team};
use crate::arch::{fma, unroll, unrolled};
use crate::memory::{In, Mat, MatOut, Out, Source, divide};

/// The elements of a row that one round turns into one.
pub const ALONG: usize = GROUP * GROUP;
/// The same for a column.
pub const DOWN: usize = 16;
/// The parts that a CPU thread takes at a time.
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

/// [`deal_groups`] for a CPU, whose thread takes neighbouring parts of a long row.
#[inline(always)]
fn sweep_rows(team: &impl Team, sums: &mut Out, parts: usize, terms: Mat, weights: Option<In>) {
    let across = parts.div_ceil(SWEPT_PARTS);
    team.each(
        sums.matrix(terms.rows(), parts).tiles(1, SWEPT_PARTS),
        parts.min(SWEPT_PARTS) * ALONG,
        #[inline(always)]
        move |lane, index, mut tile| {
            let row_of = |index| {
                let (i, place) = divide(index, across);
                terms.row(i).skip(place * SWEPT_PARTS * GROUP)
            };
            let weights = weights.map(|weights| weights.skip(divide(index, across).1 * SWEPT_PARTS * GROUP));
            // LLVM would work out where these start for each load.
            let (row, next, weights) = core::hint::black_box((row_of(index), row_of(index + 1), weights));
            let stride = parts * GROUP;
            let len = weights.map_or(row.len(), |weights| weights.len().min(row.len()));
            let mut sums = tile.row(0);
            for k in 0..sums.len() {
                // The last few parts of a row may lack some of their last group.
                if (GROUP - 1) * stride + (k + 1) * GROUP > len {
                    let weights = weights.map(|weights| weights.skip(k * GROUP));
                    sums.set(lane, k, sum_groups(lane, row.skip(k * GROUP), weights, stride));
                    continue;
                }
                // SAFETY: the part is whole. A check for each group would take longer than its load.
                let group = |of: In, first: usize| unrolled(|j| unsafe { of.get(lane, first + j) });
                let (mut chains, first) = ([0.0; GROUP], |turn: usize| turn * stride + k * GROUP);
                // A processor's own prefetching does not follow eight short stretches.
                unroll::<GROUP>(|turn| next.read_ahead(first(turn)));
                match weights {
                    Some(weights) => unroll::<GROUP>(
                        #[inline(always)]
                        |turn| chains = extend(chains, group(row, first(turn)), group(weights, first(turn))),
                    ),
                    None => unroll::<GROUP>(
                        #[inline(always)]
                        |turn| chains = extend(chains, group(row, first(turn)), [1.0; GROUP]),
                    ),
                }
                // LLVM would else make the vectors as narrow as the total's last steps.
                sums.set(lane, k, total_of_group(core::hint::black_box(chains)));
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
