//! Determinants and minors: the product of the pivots, kept in a range of its own.
//!
//! Rows of extreme size are first scaled by powers of two, so that no multiplier underflows and no
//! update overflows. Before that, tiny columns are raised, lest they vanish from a row that is lowered.
//! Other matrices are eliminated as they are.

use super::combinatorics::{MAX_SET, binomial, nonempty_subsets};
use crate::algorithms::moments::largest_magnitude;
use crate::algorithms::unbounded::Unbounded;
use crate::declare::plan::Size;
use crate::declare::prelude::*;
use crate::math::bits::{exponent, power_of_two};
use crate::memory::{Mat, MatOut};
use crate::outcome::Stop;
use crate::team::lu::eliminate;

operations! {
    /// The determinant; 0 if elimination finds no pivot in some column.
    #[operation("matrix.determinant@1", family = 4, opcode = 26, Stable, "O(n^3)")]
    #[cases(
        "[[1, 2], [4, 3]] => -5",
        "[[1e300, 1e300], [1e-300, 3e-300]] => ~2",
        "[[1e300, 1e-300], [-1e300, 1e-300]] => ~2",
        "[[0.1, 0.7], [0.1, 0.7]] => 0",
        "[[1e200, 0], [0, 1e200]] => invalid",
    )]
    #[largest(70)]
    fn determinant(a: Matrix[n, n](U)) -> Scalar(U^n) {
        scratch words::<f64>(n * n) + 2 * words::<i32>(n);
        |team, _, scratch| determinant(team, a.matrix(n, n), scratch)
    }

    /// The determinants of all choices of m columns, in lexicographic order of the choices. It is an
    /// error if m exceeds n.
    #[operation("matrix.maximal-minors@1", family = 4, opcode = 34, Stable, "O(C(n, m) m^3)")]
    #[invalid("n > 20")]
    #[cases(
        "[[1, 0, 2, 4], [0, 1, 3, 8]] => ~[1, 3, 8, -2, -4, 4]",
        "[[1e300, 1e-300], [-1e300, 1e-300]] => ~[2]",
        "[[5, -6]] => [5, -6]",
        "[[1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1]] => invalid",
    )]
    #[largest(9)]
    fn maximal_minors(a: Matrix[m, n](U)) -> Vector[choices(n, m)](U^m) {
        requires n <= MAX_SET;
        scratch minors_scratch(m, n);
        work choices(n, m).min(WORKERS as i64) * 64;
        |team, out, scratch| minors(team, out, a.matrix(m, n), Minors::Maximal, scratch)
    }

    /// Element s - 1 is the determinant of the rows and columns whose bits are set in s.
    #[operation("matrix.principal-minors@1", family = 4, opcode = 37, Stable, "O(2^n n^3)")]
    #[invalid("n > 20")]
    #[cases(
        "[[2, 1], [4, 3]] => [2, 3, 2]",
        "[[0, 1, 0], [1, 0, 0], [0, 0, 5]] => [0, 0, -1, 5, 0, 0, -5]",
        "[[1e200, 0], [0, 1e200]] => invalid",
    )]
    #[largest(9)]
    fn principal_minors(a: Matrix[n, n]) -> Vector[nonempty_subsets(n)] {
        requires n <= MAX_SET;
        scratch minors_scratch(n, n);
        work nonempty_subsets(n).min(WORKERS as i64) * 64;
        |team, out, scratch| minors(team, out, a.matrix(n, n), Minors::Principal, scratch)
    }
}

/// The power of two by which to scale a row with this largest magnitude.
#[inline(always)]
fn row_shift(largest: f64) -> i32 {
    exponent(largest).clamp(-100, 900) - exponent(largest)
}

/// The same for a column, which is never lowered.
#[inline(always)]
fn column_shift(largest: f64) -> i32 {
    row_shift(largest).max(0)
}

/// The determinant of a matrix that was scaled by 2^`shift` in all, given how its elimination ended.
#[inline(always)]
fn conclude(swapped: Outcome<bool>, shift: i64, pivots: impl FnOnce() -> Unbounded) -> f64 {
    match swapped {
        Ok(odd) => pivots().shifted(-shift).value() * if odd { -1.0 } else { 1.0 },
        Err(Stop::Invalid(Reason::Singular)) => 0.0,
        Err(_) => f64::NAN,
    }
}

fn determinant(team: &impl Team, a: Mat, mut scratch: Scratch) -> Outcome<f64> {
    let n = a.rows();
    let mut factors = scratch.take(n * n)?;
    let mut shifts = scratch.take(n)?;
    let mut lifts = scratch.take(n)?;
    team.fill(&mut lifts, n, move |lane, j| column_shift(largest_magnitude(lane, a.column(j))));
    let lifts = lifts.view();
    let lifted = move |lane: &Lane, i, j| a.at(lane, i, j) * power_of_two(lifts.at(lane, j));
    team.fill(&mut shifts, n, move |lane, i| {
        row_shift(largest_magnitude(lane, from_fn(n, move |lane, j| lifted(lane, i, j))))
    });
    let shifts = shifts.view();
    let mut factors = factors.matrix(n, n);
    team.fill_matrix(&mut factors, 1, move |lane, i, j| {
        lifted(lane, i, j) * power_of_two(shifts.at(lane, i))
    });
    let swapped = team.factor_lu(&mut factors);
    let factors = factors.view();
    let pivots = from_fn(n, move |lane, i| {
        Unbounded::from(factors.at(lane, i, i)).shifted((-shifts.at(lane, i) - lifts.at(lane, i)).into())
    });
    Ok(conclude(swapped, 0, || team.reduce(pivots, Unbounded::ONE, |a, b| a * b)))
}

/// The most threads that work on minors, each in a square of scratch of its own.
const WORKERS: usize = 1 << 14;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Minors {
    Maximal,
    Principal,
}

/// C(n, m), for the sizes that have maximal minors.
#[inline(always)]
fn choices(n: Size, m: Size) -> Size {
    match (n, m) {
        (Size::Known(n), Size::Known(m)) if m > n => Size::Misfit,
        _ => n.with(m, |n, m| Some(if n <= MAX_SET { binomial(n, m) as i64 } else { 0 })),
    }
}

#[inline(always)]
fn minors_scratch(m: Size, n: Size) -> Size {
    words::<f64>(nonempty_subsets(n).min(WORKERS as i64) * m.min(MAX_SET) * m.min(MAX_SET))
}

#[inline(never)]
fn minors(team: &impl Team, mut out: Out, a: Mat, kind: Minors, mut scratch: Scratch) -> Outcome<Done> {
    let m = a.rows();
    let share = out.len().div_ceil(WORKERS).max(1);
    let mut squares = scratch.take(out.len().div_ceil(share) * m * m)?;
    team.each(
        (out.chunks(share), squares.chunks(m * m)),
        share * m * m * m,
        #[inline(always)]
        move |lane, worker, (mut results, mut square)| {
            for k in 0..results.len() {
                let index = (worker * share + k) as u32;
                let (rows, columns) = match kind {
                    Minors::Maximal => ((1 << m) - 1, choice(a.columns() as u32, m as u32, index)),
                    Minors::Principal => (index + 1, index + 1),
                };
                let order = rows.count_ones() as usize;
                results.set(lane, k, minor(lane, a, rows, columns, square.matrix(order, order)));
            }
        },
    );
    out.checked(team)
}

/// The bits of the choice of `m` among `n` that has `index` others before it.
fn choice(n: u32, mut m: u32, mut index: u32) -> u32 {
    let mut chosen = 0;
    let mut choices = binomial(n.into(), m.into()) as u32;
    for member in 0..n {
        let with_member = choices * m / (n - member).max(1);
        if index < with_member {
            (chosen, choices, m) = (chosen | 1 << member, with_member, m - 1);
        } else {
            (index, choices) = (index - with_member, choices - with_member);
        }
    }
    chosen
}

/// The positions of the set bits.
#[inline(always)]
fn members(mut set: u32) -> impl Iterator<Item = usize> {
    (0..set.count_ones()).map(move |_| {
        let lowest = set.trailing_zeros();
        set &= set - 1;
        lowest as usize
    })
}

#[inline(always)]
fn minor(lane: &Lane, a: Mat, rows: u32, columns: u32, mut square: MatOut) -> f64 {
    let order = square.rows();
    let mut total_shift = 0;
    for (j, column) in members(columns).enumerate() {
        for (i, row) in members(rows).enumerate() {
            square.set(lane, i, j, a.at(lane, row, column));
        }
        let shift = column_shift(largest_magnitude(lane, square.view().column(j)));
        lane.update_matrix(&mut square.block(0, j, order, 1), move |_, _, _, old| old * power_of_two(shift));
        total_shift += i64::from(shift);
    }
    for i in 0..order {
        let mut row = square.row(i);
        let shift = row_shift(largest_magnitude(lane, row.view()));
        lane.update(&mut row, 1, move |_, _, old| old * power_of_two(shift));
        total_shift += i64::from(shift);
    }
    let swapped = eliminate(lane, &mut square, 0..order);
    let pivots = || (0..order).fold(Unbounded::ONE, |product, i| product * square.at(lane, i, i).into());
    conclude(swapped, total_shift, pivots)
}
