//! Linear systems, by elimination with partial pivoting.
//!
//! Columns of extreme size are scaled by powers of two, which changes no pivot and no rounding.
//! Tiny ones are always raised. Huge ones are lowered only if the elimination overflows without
//! that, because lowering could flush their small elements.

use crate::algorithms::lu::solve_in_place;
use crate::algorithms::moments::largest_magnitude;
use crate::declare::plan::Size;
use crate::declare::prelude::*;
use crate::math::bits::{exponent, power_of_two, scale};
use crate::memory::{Mat, MatOut};
use crate::outcome::Stop;
use crate::team::Product;

operations! {
    /// The x with a x = b.
    #[operation("matrix.solve@1", family = 4, opcode = 41, Stable, "O(n^3)")]
    #[invalid("elimination finds no pivot in some column")]
    #[cases(
        "[[2, 1], [1, 3]], [3, 5] => ~[0.8, 1.4]",
        "[[0, 1], [1, 0]], [2, 3] => [3, 2]",
        "[[1e308, 1e308], [-1e308, 1e308]], [1e308, 0] => [0.5, 0.5]",
        "[[1e300, 0], [0, 1e-300]], [1e300, 1e-300] => [1, 1]",
        "[[1, 2], [2, 4]], [1, 2] => invalid",
    )]
    #[largest(70)]
    fn solve(a: Matrix[n, n](U), b: Vector[n](V)) -> Vector[n](V/U) {
        scratch solve_scratch(n, n + 1);
        |team, mut out, scratch| {
            solve(team, &mut out, a.matrix(n, n), Some(b.matrix(n, 1)), scratch)?;
            out.finite()
        }
    }

    /// The matrix whose product with a is the identity.
    #[operation("matrix.inverse@1", family = 4, opcode = 29, Stable, "O(n^3)")]
    #[invalid("elimination finds no pivot in some column")]
    #[cases(
        "[[4, 7], [2, 6]] => ~[[0.6, -0.7], [-0.2, 0.4]]",
        "[[1e308, 1e308], [-1e308, 1e308]] => ~[[5e-309, -5e-309], [5e-309, 5e-309]]",
        "[[1, 2], [1, 2]] => invalid",
        "[[1e-310]] => invalid",
    )]
    #[largest(50)]
    fn inverse(a: Matrix[n, n](U)) -> Matrix[n, n](U^-1) {
        scratch solve_scratch(n, 2 * n);
        work 2 * n * n;
        |team, mut out, scratch| {
            solve(team, &mut out, a.matrix(n, n), None, scratch)?;
            out.finite()
        }
    }

    /// p - q s^-1 t, where a has the blocks p and q above t and s, and p has order r.
    #[operation("matrix.schur-complement@1", family = 4, opcode = 39, Stable, "O(n^3)")]
    #[invalid("r is not a whole number from 1 to n - 1, or elimination finds no pivot in some column of s")]
    #[cases(
        "[[5, 2], [6, 4]], 1 => [[2]]",
        "[[0, 1, 2], [3, 0, 1], [4, 1, 0]], 1 => [[-10]]",
        "[[1, 2], [3, 0]], 1 => invalid",
        "[[1, 2], [3, 4]], 2 => invalid",
    )]
    #[samples(r = Width)]
    #[largest(70)]
    fn schur_complement(a: Matrix[n, n](U), r: Count) -> Matrix[r, r](U) {
        requires r < n;
        scratch words::<f64>((n * n).div_ceil(4)) + solve_scratch(n, n);
        |team, out, scratch| schur_complement(team, out, a.matrix(n, n), r, scratch)
    }
}

/// The scratch of [`solve`] for a system of this shape, right-hand sides included.
#[inline(always)]
fn solve_scratch(rows: Size, columns: Size) -> Size {
    words::<f64>(rows * columns) + words::<i32>(columns)
}

/// Writes the finite solution of a x = b. Without a `b`, it is the identity.
#[inline(never)]
fn solve(team: &impl Team, out: &mut Out, a: Mat, b: Option<Mat>, mut scratch: Scratch) -> Outcome<()> {
    let (n, k) = (a.rows(), b.unwrap_or(a).columns());
    let (mut system, mut shifts) = (scratch.take(n * (n + k))?, scratch.take::<i32>(n + k)?);
    let mut system = system.matrix(n, n + k);
    for ceiling in [1023, 400] {
        let (mut left, mut right) = system.split_columns(n);
        copy(team, &mut left, Some(a));
        copy(team, &mut right, b);
        let view = system.view();
        team.fill(&mut shifts, n, move |lane, j| {
            let exponent = exponent(largest_magnitude(lane, view.column(j)));
            exponent.max(-400).min(ceiling) - exponent
        });
        let shifts = shifts.view();
        if !team.all(shifts, |shift| shift == 0) {
            team.update_matrix(&mut system, move |lane, _, j, old| old * power_of_two(shifts.at(lane, j)));
        }
        match solve_in_place(team, &mut system) {
            Err(Stop::Invalid(Reason::NotFinite)) => continue,
            outcome => outcome?,
        }
        let solutions = system.view().block(0, n, n, k);
        team.fill_matrix(&mut out.matrix(n, k), 4, move |lane, i, j| {
            scale(solutions.at(lane, i, j), shifts.at(lane, i) - shifts.at(lane, n + j))
        });
        if team.all(out.view(), f64::is_finite) {
            return Ok(());
        }
    }
    Err(Reason::NotFinite.into())
}

/// Copies a matrix, or else the identity.
#[inline(never)]
pub fn copy(team: &impl Team, out: &mut MatOut, from: Option<Mat>) {
    team.fill_matrix(out, 1, move |lane, i, j| from.map_or(f64::from(i == j), |from| from.at(lane, i, j)));
}

fn schur_complement(team: &impl Team, mut out: Out, a: Mat, r: usize, mut scratch: Scratch) -> Outcome<Done> {
    let rest = a.rows() - r;
    let mut solved = scratch.take(rest * r)?;
    solve(team, &mut solved, a.block(r, r, rest, rest), Some(a.block(r, 0, rest, r)), scratch)?;
    let mut kept = out.matrix(r, r);
    copy(team, &mut kept, Some(a));
    team.product(&mut kept, a.block(0, r, r, rest), solved.view().matrix(rest, r), Product::Subtract);
    out.checked(team)
}
