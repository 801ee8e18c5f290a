//! Weighted sums along rows and down columns. **The order of arithmetic decides released bits.**
//!
//! Both work in rounds, each of which shortens the sums by a fixed factor, so that a matrix of any
//! shape keeps all threads busy and the error grows with the logarithm of the length.

use super::axes::divide;
use super::groups::{add_multiple, read_group, total_of_group, write_group};
use crate::arch::{fma, unroll, unrolled};
use crate::declare::plan::Size;
use crate::memory::{In, Mat, MatOut, Out, Scratch, Source, words};
use crate::outcome::Outcome;
use crate::team::{GROUP, Lane, Team};

/// The elements of a row that one round turns into one.
const ALONG: usize = GROUP * GROUP;
/// The same for a column.
const DOWN: usize = 16;

/// The scratch of [`row_sums`]. It leaves a word for each row unused, on which iterations rely.
#[inline(always)]
pub fn row_scratch(rows: Size, columns: Size) -> Size {
    words::<f64>(rows * columns.div_ceil(ALONG as u32 / 2))
}

/// The scratch of [`column_sums`]. It leaves a word for each column unused, on which iterations rely.
#[inline(always)]
pub fn column_scratch(rows: Size, columns: Size) -> Size {
    words::<f64>(rows.div_ceil(DOWN as u32 / 2) * columns)
}

/// Writes the product of a row-major matrix and `weights`, or else a column of ones.
#[inline(never)]
pub fn row_sums(
    team: &impl Team,
    out: &mut Out,
    a: Mat,
    weights: Option<In>,
    mut scratch: Scratch,
) -> Outcome<()> {
    let (rows, mut terms, mut weights) = (a.rows(), a, weights);
    while terms.columns() > ALONG {
        let parts = terms.columns().div_ceil(ALONG);
        let mut sums = scratch.take(rows * parts)?;
        shorten_rows(team, &mut sums, parts, terms, weights);
        (terms, weights) = (sums.into_view().matrix(rows, parts), None);
    }
    shorten_rows(team, &mut out.slice(0, rows), 1, terms, weights);
    Ok(())
}

/// A row's groups are dealt to its sums in turn, so neighbouring threads read neighbouring memory.
/// Each sum has a chain for each place in a group, and the chains join in a tree.
#[inline(never)]
fn shorten_rows(team: &impl Team, sums: &mut Out, parts: usize, terms: Mat, weights: Option<In>) {
    let cost = terms.columns().min(ALONG);
    // Short rows spend more on finding their groups than on adding them, unless the stride is a constant.
    if parts == 1 && team.on_gpu().is_none() {
        return team.fill(
            sums,
            cost,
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
    team.fill(
        sums,
        cost,
        #[inline(always)]
        move |lane, index| {
            let (i, part) = divide(index, parts);
            let weights = weights.map(|weights| weights.skip(part * GROUP));
            sum_groups(lane, terms.row(i).skip(part * GROUP), weights, parts * GROUP)
        },
    );
}

/// The sum of the groups that start `stride` apart.
#[inline(always)]
fn sum_groups(lane: &Lane, mut row: In, mut weights: Option<In>, stride: usize) -> f64 {
    let extend = |chains: [f64; GROUP], group: [f64; GROUP], weights: [f64; GROUP]| {
        unrolled(
            #[inline(always)]
            |j| fma(group[j], weights[j], chains[j]),
        )
    };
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

/// Writes the product of `weights`, or else a row of ones, and a row-major matrix.
#[inline(never)]
pub fn column_sums(
    team: &impl Team,
    out: &mut Out,
    a: Mat,
    weights: Option<In>,
    mut scratch: Scratch,
) -> Outcome<()> {
    let (columns, mut terms, mut weights) = (a.columns(), a, weights);
    while terms.rows() > DOWN {
        let parts = terms.rows().div_ceil(DOWN);
        let mut sums = scratch.take(parts * columns)?;
        shorten_columns(team, &mut sums.matrix(parts, columns), terms, weights);
        (terms, weights) = (sums.into_view().matrix(parts, columns), None);
    }
    shorten_columns(team, &mut out.matrix(1, columns), terms, weights);
    Ok(())
}

/// Each sum is a chain down consecutive rows.
#[inline(never)]
fn shorten_columns(team: &impl Team, sums: &mut MatOut, terms: Mat, weights: Option<In>) {
    if team.on_gpu().is_some() {
        // Neighbouring threads read neighbouring columns, and each starts all its loads before its chain.
        return team.fill_matrix(
            sums,
            DOWN,
            #[inline(always)]
            move |lane, part, j| {
                let (top, mut chain) = (part * DOWN, 0.0);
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
    /// So many groups side by side hide the latency of each chain.
    const ABREAST: usize = 4;
    const WIDTH: usize = ABREAST * GROUP;
    let across = sums.columns().div_ceil(WIDTH);
    team.each(
        sums.tiles(1, WIDTH),
        DOWN * WIDTH / 4,
        #[inline(always)]
        move |lane, index, mut tile| {
            let (part, place) = divide(index, across);
            let (block, mut sums) = (terms.block(part * DOWN, place * WIDTH, DOWN, WIDTH), tile.row(0));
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
                let (row, weight) = (block.row(i), weight(i));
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
