//! Linear systems, by elimination with partial pivoting.

use crate::algorithms::moments::{largest_magnitude, scale_exponent};
use crate::arch::fma;
use crate::declare::prelude::*;
use crate::math::bits::{power_of_two, scale};
use crate::memory::MatOut;
use crate::team::Product;

operations! {
    /// The x with a x = b.
    #[operation("matrix.solve@1", family = 4, opcode = 41, Stable, "O(n^3)")]
    #[invalid("elimination finds no pivot in some column")]
    #[cases(
        "[[2, 1], [1, 3]], [3, 5] => ~[0.8, 1.4]",
        "[[0, 1], [1, 0]], [2, 3] => [3, 2]",
        "[[1e308, 1e308], [-1e308, 1e308]], [1e308, 0] => [0.5, 0.5]",
        "[[1, 2], [2, 4]], [1, 2] => invalid",
    )]
    #[largest(70)]
    fn solve(a: Matrix[n, n](U), b: Vector[n](V)) -> Vector[n](V/U) {
        scratch words::<f64>(n * (n + 1));
        |team, out, scratch| solve(team, out, a, b, scratch)
    }
}

/// Columns that are eliminated before the rest of the matrix catches up in one product. Every
/// element takes its updates as one chain of `fma` in pivot order, so this changes no bit.
const PANEL: usize = 32;

/// The exponent by which to scale data down. Only extreme data is scaled, and no further than it
/// needs, so that a matrix whose rows differ greatly in size loses nothing.
fn safe_exponent(team: &impl Team, data: In) -> i32 {
    let exponent = scale_exponent(largest_magnitude(team, data));
    exponent - exponent.clamp(0, 900)
}

fn solve(team: &impl Team, mut out: Out, a: In, b: In, mut scratch: Scratch) -> Outcome<Done> {
    let n = b.len();
    let (a_exponent, b_exponent) = (safe_exponent(team, a), safe_exponent(team, b));
    let mut system = scratch.take(n * (n + 1))?;
    let mut system = system.matrix(n, n + 1);
    team.fill_matrix(&mut system, 1, move |lane, i, j| match j < n {
        true => a.at(lane, i * n + j) * power_of_two(-a_exponent),
        false => b.at(lane, i) * power_of_two(-b_exponent),
    });
    eliminate(team, &mut system)?;

    let (upper, mut right) = system.split_columns(n);
    let upper = upper.view();
    for k in (1..n).rev() {
        let (mut above, solved) = right.split_rows(k);
        let solved = solved.view();
        team.update_matrix(&mut above, move |lane, i, _, old| {
            fma(-upper.at(lane, i, k), solved.at(lane, 0, 0) / upper.at(lane, k, k), old)
        });
    }
    let right = right.view();
    team.fill(&mut out, 8, move |lane, i| {
        scale(right.at(lane, i, 0) / upper.at(lane, i, i), b_exponent - a_exponent)
    });
    out.checked(team)
}

/// Makes the leading square of `system` upper triangular, and carries the other columns along.
fn eliminate(team: &impl Team, system: &mut MatOut) -> Outcome<()> {
    let (n, all) = (system.rows(), usize::MAX);
    for first in (0..n).step_by(PANEL) {
        let width = PANEL.min(n - first);
        let mut rest = system.block(first, first, all, all);
        for k in 0..width {
            pivot(team, &mut rest, k)?;
            let mut panel = rest.block(k, k, all, width - k);
            let (head, mut below) = panel.split_rows(1);
            let (head, (mut factors, mut others)) = (head.view(), below.split_columns(1));
            team.update_matrix(&mut factors, move |lane, _, _, old| old / head.at(lane, 0, 0));
            team.product(&mut others, factors.view(), head.block(0, 1, 1, all), Product::Subtract);
        }
        let (panel, mut right) = rest.split_columns(width);
        let (panel, (mut beside, mut trailing)) = (panel.view(), right.split_rows(width));
        team.each(beside.tiles(width, 1), width * width, move |lane, _, mut column| {
            for i in 1..width {
                let chain = |total, k| fma(-panel.at(lane, i, k), column.at(lane, k, 0), total);
                let total = (0..i).fold(column.at(lane, i, 0), chain);
                column.set(lane, i, 0, total);
            }
        });
        team.product(&mut trailing, panel.block(width, 0, all, width), beside.view(), Product::Subtract);
    }
    Ok(())
}

/// Swaps row `k` with the first row at or below it whose element in column `k` is largest.
fn pivot(team: &impl Team, matrix: &mut MatOut, k: usize) -> Outcome<()> {
    let candidates = matrix.view().block(k, k, usize::MAX, 1);
    // As integers, magnitudes keep their order, and an overflow comes last whatever its NaN.
    let magnitude = |x: f64| x.abs().to_bits().min(f64::INFINITY.to_bits());
    let better = |a: (u64, usize), b: (u64, usize)| if b.0 > a.0 || b.0 == a.0 && b.1 < a.1 { b } else { a };
    let rows = (candidates.column(0).map(magnitude), indices(candidates.rows()));
    let (largest, offset) = team.fold(rows, (0, usize::MAX), better, better);
    finite(largest < f64::INFINITY.to_bits())?;
    if largest == 0 {
        return Err(Reason::Singular.into());
    }
    if offset > 0 {
        team.each(
            matrix.block(k, 0, offset + 1, usize::MAX).tiles(offset + 1, 1),
            2,
            move |lane, _, mut column| {
                let (top, bottom) = (column.at(lane, 0, 0), column.at(lane, offset, 0));
                column.set(lane, 0, 0, bottom);
                column.set(lane, offset, 0, top);
            },
        );
    }
    Ok(())
}
