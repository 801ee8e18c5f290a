//! Gaussian elimination with partial pivoting, and triangular solves.
//!
//! Columns are eliminated in groups of 8. After each group, the last 2^k columns update the next
//! 2^k in one product, where 2^k is the largest power of two that divides the number done: Toledo's
//! recursion, as a loop. Every element of the factors takes its updates as one chain of `fma` in
//! pivot order, so they have the bits of the plain algorithm, and its backward error. Equal rows
//! cancel exactly. Nothing here scales the data.
//!
//! **The blocks of the solve with U decide released bits**: they go up, but each is read downwards.

use core::ops::Range;

use super::groups::{add_multiple, read_group, write_group};
use super::{GROUP, Product, Team};
use crate::arch::{fma, unroll, unrolled};
use crate::declare::kinds::finite;
use crate::memory::{Mat, MatOut, REST, Source, indices};
use crate::outcome::{Outcome, Reason};

/// Turns the last k columns of an n by n + k matrix into the solutions that belong to them. They may
/// have overflowed. The first n columns are spoiled.
pub fn solve_in_place(team: &impl Team, system: &mut MatOut) -> Outcome<()> {
    team.factor_lu(system)?;
    let n = system.rows();
    let (factors, mut right) = system.split_columns(n);
    substitute(team, factors.view(), &mut right, Triangle::Upper);
    Ok(())
}

/// The portable form of [`Team::factor_lu`].
#[inline(always)]
pub(super) fn factor_in_doubling_blocks(team: &impl Team, system: &mut MatOut) -> Outcome<bool> {
    let n = system.rows();
    let mut odd = false;
    for first in (0..n).step_by(GROUP) {
        let end = n.min(first + GROUP);
        odd ^= eliminate(team, system, first..end)?;
        if end < n {
            let span = end & end.wrapping_neg();
            let mut rest = system.block(end - span, end - span, REST, span + span.min(n - end));
            let (lower, mut right) = rest.split_columns(span);
            let lower = lower.view();
            let (mut beside, mut below) = right.split_rows(span);
            substitute(team, lower, &mut beside, Triangle::UnitLower);
            team.product(&mut below, lower.block(span, 0, REST, span), beside.view(), Product::Subtract);
        }
    }
    let (factors, mut right) = system.split_columns(n);
    if right.columns() > 0 {
        substitute(team, factors.view(), &mut right, Triangle::UnitLower);
    }
    Ok(odd)
}

/// The plain algorithm within some columns. Over all columns it gives the U of [`Team::factor_lu`].
#[inline(always)]
pub fn eliminate(team: &impl Team, system: &mut MatOut, columns: Range<usize>) -> Outcome<bool> {
    let end = columns.end;
    let mut odd = false;
    for k in columns {
        odd ^= pivot(team, system, k)?;
        let mut panel = system.block(k, k, REST, end - k);
        let (head, mut below) = panel.split_rows(1);
        let head = head.view().row(0);
        team.each(
            below.tiles(1, end - k),
            16,
            #[inline(always)]
            move |lane, _, mut row| {
                let mut row = row.row(0);
                let multiplier = row.at(lane, 0) / head.at(lane, 0);
                row.set(lane, 0, multiplier);
                let len = row.len().min(head.len());
                // Mostly there is no more than a group, for which a loop's preparations would cost most.
                unroll::<GROUP>(
                    #[inline(always)]
                    |j| {
                        if (1..len).contains(&j) {
                            row.set(lane, j, fma(-multiplier, head.at(lane, j), row.at(lane, j)));
                        }
                    },
                );
                for j in GROUP..len {
                    row.set(lane, j, fma(-multiplier, head.at(lane, j), row.at(lane, j)));
                }
            },
        );
    }
    Ok(odd)
}

/// The first of the largest magnitudes among at least one value, and its index. An overflow counts
/// as infinite, whatever its NaN.
#[inline(always)]
pub fn largest_at(team: &impl Team, values: impl Source<Item = f64>) -> (f64, usize) {
    let magnitude = |x: f64| (x.abs().to_bits() as i64).min(f64::INFINITY.to_bits() as i64);
    let better =
        |a: (i64, usize), b: (i64, usize)| if (b.0 > a.0) | ((b.0 == a.0) & (b.1 < a.1)) { b } else { a };
    let (largest, index) =
        team.fold((values.map(magnitude), indices(values.len())), (0, REST), better, better);
    (f64::from_bits(largest as u64), index)
}

/// Brings the pivot of column `k` to row `k`, and tells whether that took a swap.
#[inline(always)]
fn pivot(team: &impl Team, system: &mut MatOut, k: usize) -> Outcome<bool> {
    let (largest, offset) = largest_at(team, system.view().block(k, k, REST, 1).column(0));
    finite(largest.is_finite())?;
    if largest == 0.0 {
        return Err(Reason::Singular.into());
    }
    if offset > 0 {
        let (mut above, mut below) = system.split_rows(k + 1);
        let mut top = above.row(k);
        let mut bottom = below.row(offset - 1);
        team.each(
            (top.chunks(GROUP), bottom.chunks(GROUP)),
            GROUP,
            #[inline(always)]
            |lane, _, (top, bottom)| {
                let (from_top, from_bottom) = (read_group(lane, top.view()), read_group(lane, bottom.view()));
                write_group(lane, top, from_bottom);
                write_group(lane, bottom, from_top);
            },
        );
    }
    Ok(offset > 0)
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Triangle {
    UnitLower,
    Upper,
}

/// Solves with one triangle of `factors`, in blocks that double as those of [`Team::factor_lu`] do. An upper
/// triangle is a lower one counted from the end.
#[inline(never)]
fn substitute(team: &impl Team, factors: Mat, right: &mut MatOut, triangle: Triangle) {
    let n = right.rows();
    let upper = triangle == Triangle::Upper;
    let top = |rows: Range<usize>| if upper { n - rows.end } else { rows.start };
    for first in (0..n).step_by(GROUP) {
        let end = n.min(first + GROUP);
        let corner = top(first..end);
        let height = end - first;
        let diagonal = factors.block(corner, corner, height, height);
        let mut rows = right.block(corner, 0, height, REST);
        team.solve_triangle(diagonal, &mut rows, upper);
        if end < n {
            let span = end & end.wrapping_neg();
            let count = span.min(n - end);
            let (from, to) = (top(end - span..end), top(end..end + count));
            let mut both = right.block(from.min(to), 0, span + count, REST);
            let (above, below) = both.split_rows(if upper { count } else { span });
            let (solved, mut open) = if upper { (below, above) } else { (above, below) };
            team.product(&mut open, factors.block(to, from, count, span), solved.view(), Product::Subtract);
        }
    }
}

/// Solves with a triangle of up to eight rows, in tiles that fill a CPU's vectors.
#[inline(always)]
pub(super) fn substitute_tiles(team: &impl Team, diagonal: Mat, rows: &mut MatOut, upper: bool) {
    let height = rows.rows();
    team.each(
        rows.tiles(GROUP, GROUP),
        GROUP * GROUP,
        #[inline(always)]
        move |lane, _, mut tile| {
            let place = |step: usize| if upper { height - 1 - step } else { step };
            for step in 0..height {
                let i = place(step);
                let mut chains = read_group(lane, tile.view().row(i));
                for k in (0..step).map(place) {
                    let weight = -diagonal.at(lane, i, k);
                    let solved = read_group(lane, tile.view().row(k));
                    chains = add_multiple(chains, weight, solved);
                }
                if upper {
                    let pivot = diagonal.at(lane, i, i);
                    chains = unrolled(|j| chains[j] / pivot);
                }
                write_group(lane, tile.row(i), chains);
            }
        },
    );
}
