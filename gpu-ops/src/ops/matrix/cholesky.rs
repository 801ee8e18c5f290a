//! The Cholesky factor, which turns independent normal numbers into correlated ones.

use super::symmetry::Symmetry;
use crate::algorithms::cholesky::factor;
use crate::algorithms::unbounded::Unbounded;
use crate::declare::prelude::*;
use crate::math::bits::power_of_two;
use crate::memory::Mat;

operations! {
    /// The lower triangular L with a positive diagonal for which L L^T = a. A matrix that is singular
    /// to working precision may give either a backward-stable factor or an invalid value.
    #[operation("matrix.cholesky@1", family = 17, opcode = 0, Stable, "O(n^3)")]
    #[invalid("a is not symmetric, or a pivot is not positive")]
    #[cases(
        "[[4, 2, -2], [2, 10, 2], [-2, 2, 6]] => [[2, 0, 0], [1, 3, 0], [-1, 1, 2]]",
        "[[2, -1], [-1, 2]] => ~[[1.4142135623730951, 0], [-0.7071067811865476, 1.224744871391589]]",
        "[[1.5e-323, 5e-324], [5e-324, 1e-323]] => ~[[3.849931087076416e-162, 0], [1.2833103623588053e-162, 2.869569206464176e-162]]",
        "[[1.7e308, 1e308], [1e308, 1.7e308]] => ~[[1.3038404810405297e154, 0], [7.669649888473705e153, 1.0544025350322109e154]]",
        "[[1, 1], [1, 1]] => invalid",
        "[[2, 1], [0, 2]] => invalid",
        "[[-1]] => invalid",
    )]
    #[samples(a = PositiveDefinite)]
    fn cholesky(a: Matrix[n, n](U)) -> Matrix[n, n](U^(1/2)) {
        scratch words::<f64>(n * n + n);
        |team, out, scratch| cholesky(team, out, a.matrix(n, n), Symmetry::Exact, scratch)
    }

    /// The lower triangular L with a positive diagonal for which L L^T has the lower triangle of a. The
    /// matrix must be symmetric but for rounding: a[i,j] and a[j,i] may differ by 1e-8 of the largest of
    /// their magnitudes and sqrt(|a[i,i] a[j,j]|). One that is singular to working precision may give
    /// either a backward-stable factor or an invalid value.
    #[operation("matrix.cholesky@2", family = 17, opcode = 1000, Stable, "O(n^3)")]
    #[invalid("a is not symmetric but for rounding, or a pivot is not positive")]
    #[cases(
        "[[4, 2.000000001, -2], [2, 10, 2], [-2, 2, 6]] => [[2, 0, 0], [1, 3, 0], [-1, 1, 2]]",
        "[[4, 1e-17], [0, 9]] => [[2, 0], [0, 3]]",
        "[[1.7e308, 1.000000001e308], [1e308, 1.7e308]] => ~[[1.3038404810405297e154, 0], [7.669649888473705e153, 1.0544025350322109e154]]",
        "[[4, 2.0000001], [2, 10]] => invalid",
        "[[1, 1], [1, 1]] => invalid",
        "[[-1]] => invalid",
    )]
    #[samples(a = NearlyPositiveDefinite)]
    fn cholesky_2(a: Matrix[n, n](U)) -> Matrix[n, n](U^(1/2)) {
        scratch words::<f64>(n * n + n);
        |team, out, scratch| cholesky(team, out, a.matrix(n, n), Symmetry::Rounded, scratch)
    }
}

fn cholesky(
    team: &impl Team,
    mut out: Out,
    a: Mat,
    symmetry: Symmetry,
    mut scratch: Scratch,
) -> Outcome<Done> {
    let a = symmetry.upper(team, a).ok_or(Reason::Domain)?;
    let n = a.rows();
    let diagonal = from_fn(n, move |lane, i| a.at(lane, i, i));
    require(team.all(diagonal, |x| x > 0.0))?;
    // Small diagonal elements are lifted to about 1. Large ones can stay: in a definite matrix, nothing
    // on the way exceeds the diagonal.
    let mut lifts = scratch.take(n)?;
    team.map(&mut lifts, diagonal, |x| power_of_two(-(Unbounded::from(x).exponent.min(0) >> 1) as i32));
    let lifts = lifts.view();
    let mut upper = scratch.take(n * n)?;
    let mut upper = upper.matrix(n, n);
    team.fill_matrix(&mut upper, 1, move |lane, i, j| {
        a.at(lane, i, j) * lifts.at(lane, i) * lifts.at(lane, j)
    });
    // An element that overflows spoils a later pivot.
    require(factor(team, &mut upper))?;
    let upper = upper.view();
    team.fill_matrix(&mut out.matrix(n, n), 4, move |lane, i, j| {
        if j <= i { upper.at(lane, j, i) / lifts.at(lane, i) } else { 0.0 }
    });
    out.finite()
}
