//! Eigenvalues of symmetric matrices, and norms.

use super::symmetry::{is_symmetric, mirrored};
use crate::algorithms::eigen::{eigen_scratch, symmetric_eigenvalue, symmetric_eigenvalues};
use crate::algorithms::long_product::{long_product, long_product_scratch};
use crate::algorithms::moments::{largest_magnitude, scale_exponent};
use crate::algorithms::norms::{Norm, norm};
use crate::arch::sqrt;
use crate::declare::prelude::*;
use crate::math::bits::power_of_two;

operations! {
    /// All eigenvalues in ascending order, each as often as it occurs. Their errors are small against
    /// the largest magnitude among them.
    #[operation("matrix.symmetric-eigenvalues@1", family = 4, opcode = 43, Stable, "O(n^3)")]
    #[invalid("a is not exactly symmetric")]
    #[cases(
        "[[2, 1, 1], [1, 2, 1], [1, 1, 2]] => ~[1, 1, 4]",
        "[[3, 0, 0], [0, -0.1, 0], [0, 0, 0]] => [-0.1, 0, 3]",
        "[[0, 3e-300, 4e-300], [3e-300, 0, 0], [4e-300, 0, 0]] => ~[-5e-300, 0, 5e-300]",
        "[[1, 2], [3, 4]] => invalid",
    )]
    #[samples(a = Symmetric)]
    #[largest(50)]
    fn eigenvalues(a: Matrix[n, n](U)) -> Vector[n](U) {
        scratch eigen_scratch(n);
        |team, mut out, scratch| {
            require(is_symmetric(team, a.matrix(n, n)))?;
            symmetric_eigenvalues(team, &mut out, a, scratch)?;
            out.checked(team)
        }
    }

    /// The first of `matrix.symmetric-eigenvalues`.
    #[operation("matrix.smallest-symmetric-eigenvalue@1", family = 4, opcode = 40, Stable, "O(n^3)")]
    #[invalid("a is not exactly symmetric")]
    #[cases("[[1, 2], [2, 1]] => ~-1", "[[1e308, 1.5e308], [1.5e308, 1e308]] => ~-5e307", "[[1, 2], [3, 4]] => invalid")]
    #[samples(a = Symmetric)]
    #[largest(34)]
    fn smallest_eigenvalue(a: Matrix[n, n](U)) -> Scalar(U) {
        scratch eigen_scratch(n);
        |team, _, scratch| eigenvalue(team, a, n, 0, scratch)
    }

    /// The last of `matrix.symmetric-eigenvalues`, which need not be the largest in magnitude.
    #[operation("matrix.largest-symmetric-eigenvalue@1", family = 4, opcode = 33, Stable, "O(n^3)")]
    #[invalid("a is not exactly symmetric")]
    #[cases("[[-4, 2], [2, -4]] => ~-2", "[[1e308, 1e308], [1e308, 1e308]] => invalid", "[[1, 2], [3, 4]] => invalid")]
    #[samples(a = Symmetric)]
    #[largest(34)]
    fn largest_eigenvalue(a: Matrix[n, n](U)) -> Scalar(U) {
        scratch eigen_scratch(n);
        |team, _, scratch| eigenvalue(team, a, n, n - 1, scratch)
    }

    /// All eigenvalues in ascending order, each as often as it occurs, of the symmetric matrix that has
    /// the lower triangle of a. Their errors are small against the largest magnitude among them.
    #[operation("matrix.symmetric-eigenvalues@2", family = 4, opcode = 1043, Stable, "O(n^3)")]
    #[invalid("a is not symmetric but for rounding, as `matrix.cholesky@2` defines it")]
    #[cases(
        "[[2, 1.000000001, 1], [1, 2, 1], [1, 1, 2]] => ~[1, 1, 4]",
        "[[3, 1e-9, 0], [0, -0.1, 0], [0, 0, 0]] => [-0.1, 0, 3]",
        "[[0, 3.00000001e-300, 4e-300], [3e-300, 0, 0], [4e-300, 0, 0]] => ~[-5e-300, 0, 5e-300]",
        "[[0, 1e-300], [0, 1]] => invalid",
        "[[1, 2], [3, 4]] => invalid",
    )]
    #[samples(a = NearlySymmetric)]
    #[largest(50)]
    fn eigenvalues_2(a: Matrix[n, n](U)) -> Vector[n](U) {
        scratch words::<f64>(n * n) + eigen_scratch(n);
        |team, mut out, mut scratch| {
            let a = mirrored(team, a, n, &mut scratch)?;
            symmetric_eigenvalues(team, &mut out, a, scratch)?;
            out.checked(team)
        }
    }

    /// The first of `matrix.symmetric-eigenvalues@2`.
    #[operation("matrix.smallest-symmetric-eigenvalue@2", family = 4, opcode = 1040, Stable, "O(n^3)")]
    #[invalid("a is not symmetric but for rounding, as `matrix.cholesky@2` defines it")]
    #[cases("[[1, 2.00000001], [2, 1]] => ~-1", "[[0, 1e308], [-1e308, 0]] => invalid", "[[1, 2], [3, 4]] => invalid")]
    #[samples(a = NearlySymmetric)]
    #[largest(34)]
    fn smallest_eigenvalue_2(a: Matrix[n, n](U)) -> Scalar(U) {
        scratch words::<f64>(n * n) + eigen_scratch(n);
        |team, _, mut scratch| symmetric_eigenvalue(team, mirrored(team, a, n, &mut scratch)?, n, 0, scratch)
    }

    /// The last of `matrix.symmetric-eigenvalues@2`, which need not be the largest in magnitude.
    #[operation("matrix.largest-symmetric-eigenvalue@2", family = 4, opcode = 1033, Stable, "O(n^3)")]
    #[invalid("a is not symmetric but for rounding, as `matrix.cholesky@2` defines it")]
    #[cases("[[-4, 2.00000003], [2, -4]] => ~-2", "[[1e308, 1e308], [1e308, 1e308]] => invalid", "[[1, 2], [3, 4]] => invalid")]
    #[samples(a = NearlySymmetric)]
    #[largest(34)]
    fn largest_eigenvalue_2(a: Matrix[n, n](U)) -> Scalar(U) {
        scratch words::<f64>(n * n) + eigen_scratch(n);
        |team, _, mut scratch| symmetric_eigenvalue(team, mirrored(team, a, n, &mut scratch)?, n, n - 1, scratch)
    }

    /// The largest singular value, to full accuracy whatever `iterations` is.
    #[operation("matrix.spectral-norm@1", family = 4, opcode = 42, Stable, "O(m n min(m, n))")]
    #[invalid("iterations is not a whole number from 1 to 2^31 - 1")]
    #[cases("[[3, 0], [4, 5]], 1 => ~6.708203932499369", "[[3e300, 4e300]], 9 => ~5e300", "[[0], [0]], 1 => 0", "[[1]], 0 => invalid")]
    #[largest(50)]
    fn spectral_norm(a: Matrix[m, n](U), iterations: Count) -> Scalar(U) {
        requires iterations >= 1;
        scratch words::<f64>(m * n + m.min(n) * m.min(n))
            + long_product_scratch(m.min(n), m.max(n), m.min(n)).max(eigen_scratch(m.min(n)));
        |team, _, scratch| spectral_norm(team, a, m, n, scratch)
    }

    /// The root of the sum of the squares of all elements, at any scale.
    #[operation("matrix.frobenius-norm@1", family = 4, opcode = 8, Stable, "O(m n)")]
    #[derivative("vector.dot(divide-or(matrix.flatten(a), result, 0, 0), matrix.flatten(da))")]
    #[cases("[[1, 2], [2, 4]] => 5", "[[3e-300, -4e-300]] => ~5e-300", "[[1.5e308, 1.5e308]] => invalid")]
    fn frobenius_norm(a: Matrix[m, n](U)) -> Scalar(U) {
        |team, _, _| Ok(norm(team, a, Norm::Euclidean))
    }
}

/// A copy of `a` in scratch, times `factor`.
#[inline(never)]
pub fn scaled_copy<'a>(team: &impl Team, a: In, factor: f64, scratch: &mut Scratch<'a>) -> Outcome<Out<'a>> {
    let mut copy = scratch.take(a.len())?;
    team.map(&mut copy, a, move |x| x * factor);
    Ok(copy)
}

fn eigenvalue(team: &impl Team, a: In, n: usize, rank: usize, scratch: Scratch) -> Outcome<f64> {
    require(is_symmetric(team, a.matrix(n, n)))?;
    symmetric_eigenvalue(team, a, n, rank, scratch)
}

/// Squaring costs the small singular values their accuracy, but not the largest.
fn spectral_norm(team: &impl Team, a: In, m: usize, n: usize, mut scratch: Scratch) -> Outcome<f64> {
    let exponent = scale_exponent(largest_magnitude(team, a));
    let order = m.min(n);
    let scaled = scaled_copy(team, a, power_of_two(-exponent), &mut scratch)?.into_view().matrix(m, n);
    let mut square = scratch.take(order * order)?;
    let wide = if m < n { scaled } else { scaled.transpose() };
    long_product(team, &mut square, wide, wide.transpose(), scratch.lend())?;
    let greatest = symmetric_eigenvalue(team, square.view(), order, order - 1, scratch)?;
    Ok(sqrt(greatest) * power_of_two(exponent))
}
