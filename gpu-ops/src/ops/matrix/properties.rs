//! Symmetry, definiteness and rank.

use super::spectra::scaled_copy;
use super::symmetry::{Symmetry, is_symmetric};
use crate::algorithms::cholesky;
use crate::algorithms::norms::{Norm, scaled_norm};
use crate::algorithms::unbounded::Unbounded;
use crate::arch::fma;
use crate::declare::prelude::*;
use crate::math::bits::{power_of_two, scale};
use crate::memory::Mat;
use crate::team::lu::largest_at;

operations! {
    /// Whether a is square and equals its transpose, with no tolerance.
    #[operation("matrix.is-symmetric@1", family = 4, opcode = 31, Exact, "O(m n)")]
    #[cases("[[1, 0], [-0.0, 2]] => true", "[[1, 1], [1.0000000000000002, 1]] => false", "[[1, 1]] => false")]
    #[samples(a = Symmetric)]
    fn is_symmetric(a: Matrix[m, n](U)) -> Boolean {
        |team, _, _| Ok(is_symmetric(team, a.matrix(m, n)))
    }

    /// Whether a is symmetric, and Cholesky's method finds only positive pivots once its diagonal has
    /// shrunk by the fraction n (n + 1) 2^-52. With that margin, no singular matrix passes.
    #[operation("matrix.is-positive-definite@1", family = 4, opcode = 30, Exact, "O(n^3)")]
    #[cases(
        "[[2, -1], [-1, 2]] => true",
        "[[1e300, 0.5], [0.5, 1e-300]] => true",
        "[[2, 2], [2, 2]] => false",
        "[[2, 1], [0, 2]] => false",
    )]
    #[samples(a = Symmetric)]
    fn is_positive_definite(a: Matrix[m, n](U)) -> Boolean {
        scratch words::<f64>(m.min(n) * m.min(n)) + words::<i32>(m.min(n));
        |team, _, scratch| is_positive_definite(team, a.matrix(m, n), Symmetry::Exact, scratch)
    }

    /// Whether a is symmetric but for rounding, as `matrix.cholesky@2` defines it, and Cholesky's method
    /// finds only positive pivots in its lower triangle once the diagonal has shrunk by the fraction
    /// n (n + 1) 2^-52. With that margin, no singular matrix passes.
    #[operation("matrix.is-positive-definite@2", family = 4, opcode = 1030, Exact, "O(n^3)")]
    #[cases(
        "[[2, -1], [-1.0000000000000002, 2]] => true",
        "[[1e300, 0.5], [0.5, 1e-300]] => true",
        "[[1, 1.000000001], [0.999999999, 1]] => true",
        "[[1, 0.999999999], [1.000000001, 1]] => false",
        "[[2, 2], [2, 2]] => false",
        "[[2, 1], [0, 2]] => false",
        "[[1, 0]] => false",
    )]
    #[samples(a = NearlyPositiveDefinite)]
    fn is_positive_definite_2(a: Matrix[m, n](U)) -> Boolean {
        scratch words::<f64>(m.min(n) * m.min(n)) + words::<i32>(m.min(n));
        |team, _, scratch| is_positive_definite(team, a.matrix(m, n), Symmetry::Rounded, scratch)
    }

    /// How many pivots of elimination with complete pivoting exceed max(m, n) 2^-50 times the
    /// Frobenius norm. That is the number of singular values above this bound, unless one is near it.
    #[operation("matrix.rank@1", family = 4, opcode = 38, Exact, "O(m n min(m, n))")]
    #[cases(
        "[[0.1, 0.2, 0.3], [0.4, 0.5, 0.6], [0.7, 0.8, 0.9]] => 2",
        "[[0, 1e-300, 0], [0, 0, 1e-309]] => 2",
        "[[1, 0], [0, 1e-16]] => 1",
        "[[0, 0]] => 0",
    )]
    #[largest(60)]
    fn rank(a: Matrix[m, n](U)) -> Scalar {
        scratch words::<f64>(m * n + m + n);
        |team, _, scratch| rank(team, a, m, n, scratch)
    }
}

fn is_positive_definite(team: &impl Team, a: Mat, symmetry: Symmetry, mut scratch: Scratch) -> Outcome<bool> {
    let Some(a) = symmetry.upper(team, a) else { return Ok(false) };
    let n = a.rows();
    let diagonal = from_fn(n, move |lane, i| a.at(lane, i, i));
    if !team.all(diagonal, |x| x > 0.0) {
        return Ok(false);
    }
    // With the diagonal near 1, whatever overflows belongs to an indefinite matrix.
    let mut shifts = scratch.take(n)?;
    team.map(&mut shifts, diagonal, |x| -(Unbounded::from(x).exponent >> 1) as i32);
    let shifts = shifts.view();
    let shrunk = 1.0 - (n * (n + 1)) as f64 * f64::EPSILON;
    let mut factor = scratch.take(n * n)?;
    let mut factor = factor.matrix(n, n);
    team.fill_matrix(&mut factor, 4, move |lane, i, j| {
        scale(a.at(lane, i, j), shifts.at(lane, i) + shifts.at(lane, j)) * if i == j { shrunk } else { 1.0 }
    });
    Ok(cholesky::factor(team, &mut factor))
}

/// No columns move: a used one becomes zero. The last row takes the place of a used row.
fn rank(team: &impl Team, a: In, m: usize, n: usize, mut scratch: Scratch) -> Outcome<f64> {
    let (norm, exponent) = scaled_norm(team, a, Norm::Euclidean);
    let threshold = m.max(n) as f64 * power_of_two(-50) * norm;
    let mut rest = scaled_copy(team, a, power_of_two(-exponent), &mut scratch)?;
    let mut cross = scratch.take(n + m)?;
    for rank in 0..m.min(n) {
        let last = m - rank - 1;
        let (largest, index) = largest_at(team, rest.view().take((last + 1) * n));
        if largest <= threshold {
            return Ok(rank as f64);
        }
        let row = index / n.max(1);
        let column = index % n.max(1);
        let mut rest = rest.matrix(last + 1, n);
        let old = rest.view();
        team.fill(&mut cross.slice(0, n + last), 4, move |lane, k| match k.checked_sub(n) {
            None => old.at(lane, row, k),
            Some(i) => old.at(lane, if i == row { last } else { i }, column) / old.at(lane, row, column),
        });
        let head = cross.view();
        let multipliers = cross.view().skip(n);
        let (mut others, moved) = rest.split_rows(last);
        let moved = moved.view().row(0);
        team.update_matrix(
            &mut others,
            #[inline(always)]
            move |lane, i, j, old| {
                let old = if i == row { moved.at(lane, j) } else { old };
                let new = fma(-multipliers.at(lane, i), head.at(lane, j), old);
                if j == column { 0.0 } else { new }
            },
        );
    }
    Ok(m.min(n) as f64)
}
