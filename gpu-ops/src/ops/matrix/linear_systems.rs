//! Linear systems, by elimination with partial pivoting.
//!
//! Columns of extreme size are scaled by powers of two, which changes no pivot and no rounding.
//! Tiny ones are always raised. Huge ones are lowered only if the elimination overflows without
//! that, because lowering could flush their small elements.
//!
//! Version 2 starts with the same elimination, and keeps its result if that was stable for the
//! equilibrated matrix. Otherwise rows of unlike sizes have misled the choice of pivots, and it
//! eliminates the equilibrated matrix instead.

use super::symmetry::is_symmetric;
use crate::algorithms::equilibration::{Equilibrated, PROBES};
use crate::algorithms::moments::largest_magnitude;
use crate::declare::plan::Size;
use crate::declare::prelude::*;
use crate::math::bits::{exponent, power_of_two, scale};
use crate::memory::{Mat, MatOut, REST};
use crate::outcome::Stop;
use crate::team::Product;
use crate::team::lu::solve_in_place;

operations! {
    /// The x with a x = b.
    #[operation("matrix.solve@1", family = 4, opcode = 41, Stable, "O(n^3)")]
    #[invalid("elimination finds no pivot in some column")]
    #[derivative("self(a, db - matrix.multiply-vector(da, result))")]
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
            solve(team, &mut out, a.matrix(n, n), Some(b.matrix(n, 1)), None, scratch)?;
            out.finite()
        }
    }

    /// The matrix whose product with a is the identity.
    #[operation("matrix.inverse@1", family = 4, opcode = 29, Stable, "O(n^3)")]
    #[invalid("elimination finds no pivot in some column")]
    #[derivative("-matrix.multiply(matrix.multiply(result, da), result)")]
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
            solve(team, &mut out, a.matrix(n, n), None, None, scratch)?;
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
        |team, out, scratch| {
            schur_complement(team, out, a.matrix(n, n), r, scratch, |out, s, t, scratch| {
                solve(team, out, s, Some(t), None, scratch)
            })
        }
    }

    /// The x with a x = b. The matrix counts as singular if its condition number in the 1-norm is above
    /// 2^52, once powers of two have scaled its rows, and then its columns, to a largest magnitude in [1, 2).
    #[operation("matrix.solve@2", family = 4, opcode = 1041, Stable, "O(n^3)")]
    #[invalid("a is singular")]
    #[derivative("self(a, db - matrix.multiply-vector(da, result))")]
    #[cases(
        "[[2, 1], [1, 3]], [3, 5] => ~[0.8, 1.4]",
        "[[2, 1e20], [1, 1]], [1e20, 2] => ~[1, 1]",
        "[[1e300, 1e300], [1e-300, 3e-300]], [2e300, 4e-300] => ~[1, 1]",
        "[[1e308, 1e308], [-1e308, 1e308]], [1e308, 0] => [0.5, 0.5]",
        "[[1e300, 1e-300], [-1e300, 1e-300]], [1, 1] => ~[0, 1e300]",
        "[[0.1, 0.2, 0.3], [0.4, 0.5, 0.6], [0.7, 0.8, 0.9]], [0, 0, 0] => invalid",
        "[[1, 2], [2, 4]], [1, 2] => invalid",
    )]
    #[largest(70)]
    fn solve_2(a: Matrix[n, n](U), b: Vector[n](V)) -> Vector[n](V/U) {
        scratch regular_scratch(n);
        |team, mut out, scratch| {
            solve_regular(team, &mut out, a.matrix(n, n), Some(b.matrix(n, 1)), scratch)?;
            out.finite()
        }
    }

    /// The matrix whose product with a is the identity. If a is exactly symmetric, so is the result.
    #[operation("matrix.inverse@2", family = 4, opcode = 1029, Stable, "O(n^3)")]
    #[invalid("a is singular, as `matrix.solve@2` defines it")]
    #[derivative("-matrix.multiply(matrix.multiply(result, da), result)")]
    #[cases(
        "[[4, 7], [2, 6]] => ~[[0.6, -0.7], [-0.2, 0.4]]",
        "[[2, 1e20], [1, 1]] => ~[[-1e-20, 1], [1e-20, -2e-20]]",
        "[[1e-308, 0], [0, 1e308]] => ~[[1e308, 0], [0, 1e-308]]",
        "[[0.1, 0.2, 0.3], [0.4, 0.5, 0.6], [0.7, 0.8, 0.9]] => invalid",
        "[[1e-310]] => invalid",
    )]
    #[largest(50)]
    fn inverse_2(a: Matrix[n, n](U)) -> Matrix[n, n](U^-1) {
        scratch regular_scratch(n);
        work 2 * n * n;
        |team, mut out, mut scratch| {
            solve_regular(team, &mut out, a.matrix(n, n), None, scratch.lend())?;
            if is_symmetric(team, a.matrix(n, n)) {
                symmetrise(team, &mut out.matrix(n, n), scratch)?;
            }
            out.finite()
        }
    }

    /// p - q s^-1 t, where a has the blocks p and q above t and s, and p has order r.
    #[operation("matrix.schur-complement@2", family = 4, opcode = 1039, Stable, "O(n^3)")]
    #[invalid("r is not a whole number from 1 to n - 1, or s is singular, as `matrix.solve@2` defines it")]
    #[cases(
        "[[5, 2], [6, 4]], 1 => [[2]]",
        "[[5, 1, 1], [1e20, 2, 1e20], [2, 1, 1]], 1 => ~[[3]]",
        "[[1, 1, 0, 0], [1, 0.1, 0.2, 0.3], [0, 0.4, 0.5, 0.6], [0, 0.7, 0.8, 0.9]], 1 => invalid",
        "[[1, 2], [3, 4]], 2 => invalid",
    )]
    #[samples(r = Width)]
    #[largest(70)]
    fn schur_complement_2(a: Matrix[n, n](U), r: Count) -> Matrix[r, r](U) {
        requires r < n;
        scratch words::<f64>((n * n).div_ceil(4)) + regular_scratch(n);
        |team, out, scratch| {
            schur_complement(team, out, a.matrix(n, n), r, scratch, |out, s, t, scratch| {
                solve_regular(team, out, s, Some(t), scratch)
            })
        }
    }
}

/// The scratch of [`solve`] for a system of this shape, right-hand sides included.
#[inline(always)]
fn solve_scratch(rows: Size, columns: Size) -> Size {
    words::<f64>(rows * columns) + words::<i32>(columns)
}

/// The scratch of [`solve_regular`] for a system of at most `n` rows and `2 * n` columns.
#[inline(always)]
fn regular_scratch(n: Size) -> Size {
    let probes = words::<f64>(n * PROBES as i64);
    Equilibrated::scratch(n, probes + solve_scratch(n, 2 * n + PROBES as i64))
}

/// As [`solve`], with an elimination that is stable whatever the sizes of the rows, and for a matrix
/// that is not singular to working precision.
#[inline(never)]
fn solve_regular<'a>(
    team: &impl Team,
    out: &mut Out,
    a: Mat<'a>,
    b: Option<Mat>,
    mut scratch: Scratch<'a>,
) -> Outcome<()> {
    let equilibrated = Equilibrated::of(team, a, &mut scratch)?;
    let mut unscaled = scratch.lend();
    let mut probes = unscaled.take(a.rows() * PROBES)?;
    let mut probes = probes.matrix(a.rows(), PROBES);
    equilibrated.write_probes(team, &mut probes);
    let estimate = match solve(team, out, a, b, Some(&mut probes), unscaled.lend()) {
        Ok(()) => equilibrated.estimate_if_stable(team, probes.view(), unscaled)?,
        Err(Stop::Invalid(_)) => None,
        Err(stop) => return Err(stop),
    };
    if let Some(estimate) = estimate {
        return equilibrated.require_regular(team, estimate, scratch);
    }
    let estimate = equilibrated.solve(team, out, b, scratch.lend())?;
    equilibrated.require_regular(team, estimate, scratch)?;
    finite(team.all(out.view(), f64::is_finite))
}

/// Writes the finite solution of a x = b. Without a `b`, it is the identity. Any `probes` are more
/// right-hand sides, which their solutions replace.
#[inline(never)]
fn solve(
    team: &impl Team,
    out: &mut Out,
    a: Mat,
    b: Option<Mat>,
    mut probes: Option<&mut MatOut>,
    mut scratch: Scratch,
) -> Outcome<()> {
    let n = a.rows();
    let k = b.unwrap_or(a).columns();
    let width = n + k + probes.as_ref().map_or(0, |probes| probes.columns());
    let mut system = scratch.take(n * width)?;
    let mut shifts = scratch.take::<i32>(width)?;
    let mut system = system.matrix(n, width);
    for ceiling in [1023, 400] {
        copy(team, &mut system.block(0, 0, n, n), Some(a));
        copy(team, &mut system.block(0, n, n, k), b);
        if let Some(probes) = &probes {
            copy(team, &mut system.block(0, n + k, n, REST), Some(probes.view()));
        }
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
        copy_solutions(team, &mut out.matrix(n, k), system.view(), n, shifts);
        if team.all(out.view(), f64::is_finite) {
            if let Some(probes) = &mut probes {
                copy_solutions(team, probes, system.view(), n + k, shifts);
            }
            return Ok(());
        }
    }
    Err(Reason::NotFinite.into())
}

/// Copies the columns of `system` from `first` on, and undoes the scaling.
#[inline(never)]
fn copy_solutions(team: &impl Team, out: &mut MatOut, system: Mat, first: usize, shifts: In<i32>) {
    team.fill_matrix(out, 4, move |lane, i, j| {
        scale(system.at(lane, i, first + j), shifts.at(lane, i) - shifts.at(lane, first + j))
    });
}

/// Replaces a matrix with the mean of it and its transpose. That keeps the residual of an inverse
/// small, which mirroring one triangle does not.
fn symmetrise(team: &impl Team, a: &mut MatOut, mut scratch: Scratch) -> Outcome<()> {
    let n = a.rows();
    let mut transpose = scratch.take(n * n)?;
    let mut transpose = transpose.matrix(n, n);
    copy(team, &mut transpose, Some(a.view().transpose()));
    let transpose = transpose.view();
    team.update_matrix(a, move |lane, i, j, own| {
        let other = transpose.at(lane, i, j);
        if (own + other).is_finite() { 0.5 * (own + other) } else { 0.5 * own + 0.5 * other }
    });
    Ok(())
}

/// Copies a matrix, or else the identity.
#[inline(never)]
pub fn copy(team: &impl Team, out: &mut MatOut, from: Option<Mat>) {
    team.fill_matrix(out, 1, move |lane, i, j| from.map_or(f64::from(i == j), |from| from.at(lane, i, j)));
}

/// `solve` writes the product of the inverse of its first matrix and its second.
fn schur_complement(
    team: &impl Team,
    mut out: Out,
    a: Mat,
    r: usize,
    mut scratch: Scratch,
    solve: impl FnOnce(&mut Out, Mat, Mat, Scratch) -> Outcome<()>,
) -> Outcome<Done> {
    let rest = a.rows() - r;
    let mut solved = scratch.take(rest * r)?;
    solve(&mut solved, a.block(r, r, rest, rest), a.block(r, 0, rest, r), scratch)?;
    let mut kept = out.matrix(r, r);
    copy(team, &mut kept, Some(a));
    team.product(&mut kept, a.block(0, r, r, rest), solved.view().matrix(rest, r), Product::Subtract);
    out.checked(team)
}
