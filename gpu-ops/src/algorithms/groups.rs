//! Eight neighbours of a row, which one thread holds in registers.

use crate::arch::{fma, unroll, unrolled};
use crate::memory::{In, Out, Source};
use crate::team::{GROUP, Lane};

/// The first elements of `row`, and zeros where it ends early. On the CPU a group is a few vectors.
#[inline(always)]
pub fn read_group(lane: &Lane, row: In) -> [f64; GROUP] {
    if row.len() < GROUP {
        return read_short(lane, row);
    }
    unrolled(
        #[inline(always)]
        |j| row.at(lane, j),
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
