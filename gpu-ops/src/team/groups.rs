//! Eight neighbours of a row, which one thread holds in registers.

use crate::arch::{fma, unroll, unrolled};
use crate::memory::{In, Mat, MatOut, Out, Source};
use crate::team::{GROUP, Lane};

/// The first elements of `row`, and zeros where it ends early. On the CPU a group is a few vectors.
#[inline(always)]
pub fn read_group(lane: &Lane, row: In) -> [f64; GROUP] {
    match row.first_group(lane) {
        Some(group) => group,
        None => read_short(lane, row),
    }
}

/// The group from `first` on, which lies within `row`. After one test of the length it has no branch, so a
/// GPU's loads of many groups overlap.
#[inline(always)]
pub fn whole_group(lane: &Lane, row: In, first: usize) -> [f64; GROUP] {
    unrolled(
        #[inline(always)]
        |j| row.at(lane, first + j),
    )
}

/// Sets the first elements of `row`, as far as it reaches.
#[inline(always)]
pub fn write_group(lane: &Lane, mut row: Out, group: [f64; GROUP]) {
    if row.len() < GROUP {
        return write_short(lane, row, unrolled(|j| group[j]));
    }
    unroll::<GROUP>(
        #[inline(always)]
        |j| row.set(lane, j, group[j]),
    );
}

/// Out of line, or the compiler merges it with the whole group's accesses and breaks up their vectors.
#[cold]
#[inline(never)]
fn read_short(lane: &Lane, row: In) -> [f64; GROUP] {
    unrolled(|j| if j < row.len() { row.at(lane, j) } else { 0.0 })
}

#[cold]
#[inline(never)]
fn write_short(lane: &Lane, mut row: Out, group: [f64; GROUP]) {
    for (j, value) in (0..row.len()).zip(group) {
        row.set(lane, j, value);
    }
}

/// The first elements of a matrix's first column, and zeros where it ends early.
#[inline(always)]
pub fn read_column(lane: &Lane, from: Mat) -> [f64; GROUP] {
    unrolled(
        #[inline(always)]
        |i| if i < from.rows() { from.at(lane, i, 0) } else { 0.0 },
    )
}

/// Sets the first elements of a matrix's first column, as far as it reaches.
#[inline(always)]
pub fn write_column(lane: &Lane, to: &mut MatOut, group: [f64; GROUP]) {
    unroll::<GROUP>(
        #[inline(always)]
        |i| {
            if i < to.rows() {
                to.set(lane, i, 0, group[i]);
            }
        },
    );
}

/// The elements `at(i, k)` with k <= i < `order`, and the identity around them.
#[inline(always)]
pub fn read_triangle(order: usize, at: impl Fn(usize, usize) -> f64) -> [[f64; GROUP]; GROUP] {
    unrolled(
        #[inline(always)]
        |i| {
            unrolled(
                #[inline(always)]
                |k| if k <= i && i < order { at(i, k) } else { f64::from(i == k) },
            )
        },
    )
}

/// Solves with a lower triangle, whose diagonal counts as ones unless `divide`.
#[inline(always)]
pub fn solve_group(lower: &[[f64; GROUP]; GROUP], mut group: [f64; GROUP], divide: bool) -> [f64; GROUP] {
    unroll::<GROUP>(
        #[inline(always)]
        |k| {
            if divide {
                group[k] /= lower[k][k];
            }
            group = unrolled(
                #[inline(always)]
                |i| if i > k { fma(-lower[i][k], group[k], group[i]) } else { group[i] },
            );
        },
    );
    group
}

/// `totals + weight * group`, with one `fma` for each element.
#[inline(always)]
pub fn add_multiple(totals: [f64; GROUP], weight: f64, group: [f64; GROUP]) -> [f64; GROUP] {
    unrolled(
        #[inline(always)]
        |j| fma(weight, group[j], totals[j]),
    )
}

/// The sum of a group, by halving.
#[inline(always)]
pub fn total_of_group([a, b, c, d, e, f, g, h]: [f64; GROUP]) -> f64 {
    ((a + e) + (c + g)) + ((b + f) + (d + h))
}
