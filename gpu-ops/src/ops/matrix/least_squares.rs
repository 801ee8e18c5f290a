//! Linear least squares, by a complete orthogonal factorisation. **The order of arithmetic decides released bits.**
//!
//! Householder reflections make the matrix triangular, with the longest remaining column first (Businger and
//! Golub, 1965). If the rank is short, reflections from the other side then give the shortest solution. The
//! working matrices are transposes, so that each column is contiguous. Both operands are first scaled to
//! magnitude 1, so no square that matters can leave the range.

use crate::algorithms::line_sums::{row_scratch, row_sums};
use crate::algorithms::moments::{largest_of, scale_exponent};
use crate::arch::{fma, sqrt};
use crate::declare::prelude::*;
use crate::math::bits::{power_of_two, scale};
use crate::memory::{Mat, MatOut, REST, element};

operations! {
    /// The x that makes the length of a x - b least, and the shortest such x if there are several. The rank is
    /// the number of pivots in QR with column pivoting that exceed max(m, n) 2^-50 times the first.
    #[operation("matrix.least-squares@1", family = 21, opcode = 0, Stable, "O(m n min(m, n))")]
    #[derivative(
        "self(a, db - matrix.multiply-vector(da, result) \
            + self(matrix.transpose(a), matrix.multiply-vector(matrix.transpose(da), b - matrix.multiply-vector(a, result))) \
            - matrix.multiply-vector(a, matrix.multiply-vector(matrix.transpose(da), self(matrix.transpose(a), result)))) \
            + matrix.multiply-vector(matrix.transpose(da), self(matrix.transpose(a), result))"
    )]
    #[cases(
        "[[1, 0], [1, 1], [1, 2]], [1, 2, 4] => ~[0.8333333333333334, 1.5]",
        "[[1, 2], [2, 4], [3, 6]], [1, 2, 3] => ~[0.2, 0.4]",
        "[[3, 4]], [50] => ~[6, 8]",
        "[[0, 0], [0, 0]], [1, 2] => [0, 0]",
        "[[1e308, 1e308], [-1e308, 1e308]], [1e308, 0] => ~[0.5, 0.5]",
        "[[1e-300], [1e-300]], [1, 3] => ~[2e300]",
        "[[1e-300]], [1e300] => invalid",
    )]
    #[largest(40)]
    fn least_squares(a: Matrix[m, n](U), b: Vector[m](V)) -> Vector[n](V/U) {
        scratch (n + 1) * (m + 1) + m * n + words::<Reflection>(n) + 2 * n + 1 + row_scratch(n + 1, m.max(n));
        |team, out, scratch| least_squares(team, out, a, b, scratch)
    }
}

element! {
    /// I - weight v v', where v takes the place of the part of a column that it clears.
    struct Reflection {
        weight: f64,
        /// What it leaves on the diagonal.
        pivot: f64,
    }
}

fn least_squares(team: &impl Team, mut out: Out, a: In, b: In, mut scratch: Scratch) -> Outcome<Done> {
    let m = b.len();
    let n = out.len();
    let a_exponent = scale_exponent(largest_of(team, a));
    let b_exponent = scale_exponent(largest_of(team, b));
    let mut work = scratch.take((n + 1) * (m + 1))?;
    let mut spare = scratch.take(m * n)?;
    let mut reflections = scratch.take(n)?;
    let mut solution = scratch.take(n)?;
    // The last row is b. Each row ends in the number of its column, which so follows it through the exchanges.
    let mut work = work.matrix(n + 1, m + 1);
    team.fill_matrix(&mut work, 1, move |lane, j, i| match (i < m, j < n) {
        (true, true) => a.at(lane, i * n + j) * power_of_two(-a_exponent),
        (true, false) => b.at(lane, i) * power_of_two(-b_exponent),
        (false, _) => j as f64,
    });
    let rank = factor_with_pivoting(team, &mut work, &mut spare, &mut reflections, scratch.lend())?;
    let work = work.view();
    team.fill(&mut solution, 1, move |lane, k| if k < rank { work.at(lane, n, k) } else { 0.0 });
    if rank == n {
        substitute(team, &mut solution, work.transpose(), reflections.view(), true);
    } else {
        let pivots = reflections.view();
        let mut trapezoid = spare.matrix(rank, n);
        team.fill_matrix(&mut trapezoid, 1, move |lane, k, j| match j {
            _ if j > k => work.at(lane, j, k),
            _ if j == k => pivots.at(lane, k).pivot,
            _ => 0.0,
        });
        solve_shortest(team, &mut solution, &mut trapezoid, &mut reflections, scratch)?;
    }
    let solution = solution.view();
    let placed = from_fn(n, move |lane, k| {
        Some((work.at(lane, k, m) as usize, scale(solution.at(lane, k), b_exponent - a_exponent) + 0.0))
    });
    team.scatter(&mut out, placed);
    out.checked(team)
}

/// Reflects until the remaining columns are negligible, and gives the rank. `squares` is working memory.
#[inline(never)]
fn factor_with_pivoting(
    team: &impl Team,
    work: &mut MatOut,
    squares: &mut Out,
    reflections: &mut Out<Reflection>,
    mut scratch: Scratch,
) -> Outcome<usize> {
    let m = work.columns().saturating_sub(1);
    let n = reflections.len();
    let mut negligible = 0.0;
    for k in 0..m.min(n) {
        let rest = work.view().block(k, k, n - k, m - k);
        let mut squares = squares.matrix(n - k, m - k);
        team.fill_matrix(&mut squares, 1, move |lane, j, i| rest.at(lane, j, i) * rest.at(lane, j, i));
        let mut loan = scratch.lend();
        let mut totals = loan.take(n - k)?;
        row_sums(team, &mut totals, squares.view(), None, loan)?;
        let greatest = largest_of(team, totals.view());
        if k == 0 {
            let share = m.max(n) as f64 * power_of_two(-50);
            negligible = greatest * share * share;
        }
        if greatest <= negligible {
            return Ok(k);
        }
        let places =
            (totals.view(), indices(n - k)).map(move |(total, j)| if total == greatest { j } else { n });
        let longest = team.fold(places, n, usize::min, usize::min);
        if longest > 0 {
            let (mut above, mut below) = work.split_rows(k + 1);
            let (mut own, mut other) = (above.row(k), below.row(longest - 1));
            team.each((own.chunks(1), other.chunks(1)), 2, |lane, _, (mut own, mut other)| {
                let kept = own.at(lane, 0);
                own.set(lane, 0, other.at(lane, 0));
                other.set(lane, 0, kept);
            });
        }
        clear_first(team, &mut work.block(k, k, REST, m - k), &mut reflections.slice(k, 1), scratch.lend())?;
    }
    Ok(m.min(n))
}

/// Finds the reflection that clears the first of `rows` but for its first element, and applies it to the others.
#[inline(never)]
fn clear_first(
    team: &impl Team,
    rows: &mut MatOut,
    record: &mut Out<Reflection>,
    scratch: Scratch,
) -> Outcome<()> {
    let (mut first, mut others) = rows.split_rows(1);
    let mut v = first.row(0);
    let square = team.reduce(v.view().map(|x| x * x), 0.0, |a, b| a + b);
    let weight = team.single(|lane| {
        let leading = v.at(lane, 0);
        let length = if leading < 0.0 { -sqrt(square) } else { sqrt(square) };
        let weight = 1.0 / (square + length * leading);
        v.set(lane, 0, leading + length);
        record.set(lane, 0, Reflection { weight, pivot: -length });
        weight
    });
    reflect(team, &mut others, v.view(), weight, scratch)
}

#[inline(never)]
fn reflect(team: &impl Team, rows: &mut MatOut, v: In, weight: f64, mut scratch: Scratch) -> Outcome<()> {
    if rows.rows() > 0 {
        let mut along = scratch.take(rows.rows())?;
        row_sums(team, &mut along, rows.view(), Some(v), scratch)?;
        let along = along.view();
        team.update_matrix(
            rows,
            #[inline(always)]
            move |lane, j, i, old| fma(-weight * along.at(lane, j), v.at(lane, i), old),
        );
    }
    Ok(())
}

/// Solves a triangular system in place, whose diagonal is the pivots.
#[inline(never)]
fn substitute(team: &impl Team, x: &mut Out, triangle: Mat, reflections: In<Reflection>, is_upper: bool) {
    let n = x.len();
    for step in 0..n {
        let k = if is_upper { n - 1 - step } else { step };
        let solved = team.single(|lane| {
            x.set(lane, k, x.at(lane, k) / reflections.at(lane, k).pivot);
            x.at(lane, k)
        });
        let first = if is_upper { 0 } else { k + 1 };
        team.update(
            &mut x.slice(first, n - 1 - step),
            2,
            #[inline(always)]
            move |lane, i, old| fma(-solved, triangle.at(lane, first + i, k), old),
        );
    }
}

/// Replaces the right-hand side in `x`, which zeros follow, with the shortest solution for these independent rows.
#[inline(never)]
fn solve_shortest(
    team: &impl Team,
    x: &mut Out,
    rows: &mut MatOut,
    reflections: &mut Out<Reflection>,
    mut scratch: Scratch,
) -> Outcome<()> {
    let rank = rows.rows();
    let n = x.len();
    for k in 0..rank {
        clear_first(team, &mut rows.block(k, k, REST, REST), &mut reflections.slice(k, 1), scratch.lend())?;
    }
    substitute(team, &mut x.slice(0, rank), rows.view(), reflections.view(), false);
    for k in (0..rank).rev() {
        let weight = team.read(reflections.view(), k).weight;
        reflect(
            team,
            &mut x.matrix(1, n).block(0, k, 1, REST),
            rows.view().row(k).skip(k),
            weight,
            scratch.lend(),
        )?;
    }
    Ok(())
}
