//! Perron's eigenvalue and eigenvector of a matrix without negative elements, by shifted power iteration.

use crate::algorithms::cycle::CycleSearch;
use crate::algorithms::line_sums::{row_scratch, row_sums};
use crate::algorithms::moments::extremes;
use crate::algorithms::unbounded::Unbounded;
use crate::declare::prelude::*;
use crate::math::bits::{exponent, power_of_two, scale};

operations! {
    /// (a + I)^iterations times a vector of ones, scaled so that its elements add up to 1. The steps
    /// are taken whether or not they converge.
    #[operation("matrix.perron-vector@1", family = 4, opcode = 36, Stable, "O(iterations n^2)")]
    #[invalid("an element of a is negative, or iterations is not a whole number from 1 to 2^31 - 1")]
    #[cases(
        "[[1, 1], [0, 0]], 2 => [0.875, 0.125]",
        "[[1e308, 1e308], [1e308, 1e308]], 50 => [0.5, 0.5]",
        "[[1, -1], [1, 1]], 1 => invalid",
    )]
    #[samples(a = Positive)]
    #[largest(140)]
    fn perron_vector(a: Matrix[n, n](U), iterations: Count) -> Vector[n] {
        requires iterations >= 1;
        scratch words::<f64>(n) + row_scratch(n, n);
        |team, out, scratch| perron_vector(team, out, a, iterations, Shift::One, scratch)
    }

    /// x' a x / x' x, where x is `matrix.perron-vector`. It tends to the spectral radius of a.
    #[operation("matrix.perron-value@1", family = 4, opcode = 35, Stable, "O(iterations n^2)")]
    #[invalid("an element of a is negative, or iterations is not a whole number from 1 to 2^31 - 1")]
    #[cases("[[1, 1], [0, 0]], 1 => ~1.2", "[[0, 4], [1, 0]], 60 => ~2", "[[0]], 3 => 0", "[[1]], 0 => invalid")]
    #[samples(a = Positive)]
    #[largest(140)]
    fn perron_value(a: Matrix[n, n](U), iterations: Count) -> Scalar(U) {
        requires iterations >= 1;
        scratch words::<f64>(2 * n) + row_scratch(n, n);
        |team, _, scratch| perron_value(team, a, n, iterations, Shift::One, scratch)
    }

    /// The eigenvector of the spectral radius, scaled so that its elements add up to 1. From equal
    /// elements, x takes `iterations` steps to a x + s x, where s is sum(a x) / sum(x), or 1 if that is 0.
    /// The scale of a does not matter.
    #[operation("matrix.perron-vector@2", family = 4, opcode = 1036, Stable, "O(iterations n^2)")]
    #[invalid(
        "an element of a is negative, iterations is not a whole number from 1 to 2^31 - 1, or the steps leave the 1-norm of a x - v x above 1e-10 v, where v is x' a x / x' x"
    )]
    #[cases(
        "[[0, 9e6], [1e6, 0]], 60 => ~[0.75, 0.25]",
        "[[2e-300, 3e-300], [1e-300, 0]], 2147483647 => ~[0.75, 0.25]",
        "[[1e308, 1e308], [1e308, 1e308]], 50 => [0.5, 0.5]",
        "[[0, 0], [0, 0]], 1 => [0.5, 0.5]",
        "[[1, 1], [0, 0]], 2 => invalid",
        "[[1, -1], [1, 1]], 100 => invalid",
    )]
    #[samples(a = Positive, iterations = Whole(30, 60))]
    #[largest(70)]
    fn perron_vector_2(a: Matrix[n, n](U), iterations: Count) -> Vector[n] {
        requires iterations >= 1;
        scratch words::<f64>(n) + row_scratch(n, n);
        |team, out, scratch| perron_vector(team, out, a, iterations, Shift::Estimate, scratch)
    }

    /// The spectral radius of a, as x' a x / x' x, where x is `matrix.perron-vector@2`. Scaling a by a
    /// power of two scales it exactly.
    #[operation("matrix.perron-value@2", family = 4, opcode = 1035, Stable, "O(iterations n^2)")]
    #[invalid(
        "an element of a is negative, iterations is not a whole number from 1 to 2^31 - 1, or the steps leave the 1-norm of a x - v x above 1e-10 v, where v is the result"
    )]
    #[cases(
        "[[0, 4e-4], [1e-4, 0]], 60 => ~2e-4",
        "[[0, 1e6], [1e-6, 0]], 100 => ~1",
        "[[0, 1e300], [1e-300, 0]], 2000 => ~1",
        "[[0]], 2147483647 => 0",
        "[[1, 0], [0, 0.999]], 100 => invalid",
        "[[1]], 0 => invalid",
    )]
    #[samples(a = Positive, iterations = Whole(30, 60))]
    #[largest(70)]
    fn perron_value_2(a: Matrix[n, n](U), iterations: Count) -> Scalar(U) {
        requires iterations >= 1;
        scratch words::<f64>(2 * n) + row_scratch(n, n);
        |team, _, scratch| perron_value(team, a, n, iterations, Shift::Estimate, scratch)
    }
}

/// The largest residual of a converged iterate, as a fraction of the eigenvalue.
const TOLERANCE: f64 = 1e-10;

/// The multiple of the identity that a step adds to the matrix, so that a periodic one converges.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Shift {
    /// 1. The last iterate is the result, converged or not.
    One,
    /// The current estimate of the eigenvalue. The last iterate must have converged.
    Estimate,
}

fn perron_vector(
    team: &impl Team,
    mut out: Out,
    a: In,
    iterations: usize,
    shift: Shift,
    mut scratch: Scratch,
) -> Outcome<Done> {
    let down = iterate(team, &mut out, a, iterations, shift, scratch.lend())?;
    if shift == Shift::Estimate {
        rayleigh_quotient(team, out.view(), down, a, shift, scratch)?;
    }
    team.update(&mut out, 1, move |_, _, x| x * down);
    out.finite()
}

fn perron_value(
    team: &impl Team,
    a: In,
    n: usize,
    iterations: usize,
    shift: Shift,
    mut scratch: Scratch,
) -> Outcome<f64> {
    let mut x = scratch.take(n)?;
    let down = iterate(team, &mut x, a, iterations, shift, scratch.lend())?;
    rayleigh_quotient(team, x.view(), down, a, shift, scratch)
}

/// Writes the last iterate, and returns the power of two that brings its sum down to 1. It is as large
/// as the next step allows, which leaves small elements the most room above underflow.
#[inline(never)]
fn iterate(
    team: &impl Team,
    x: &mut Out,
    a: In,
    mut left: usize,
    shift: Shift,
    mut scratch: Scratch,
) -> Outcome<f64> {
    let n = x.len();
    let (least, greatest) = extremes(team, a);
    require(least >= 0.0)?;
    let lift = 980 - exponent(greatest).max(0);
    let mut image = scratch.take(n)?;
    let mut search = CycleSearch::new(scratch.take(n)?);
    team.clear(x, power_of_two(lift) / n as f64);
    // With the estimate s as the shift, the next iterate is the mean of x and a x / s.
    let (before, after, share) = if shift == Shift::One { (1.0, 0.0, lift) } else { (0.0, 0.5, lift - 1) };
    while left > 0 {
        row_sums(team, &mut image, a.matrix(n, n), Some(x.view()), scratch.lend())?;
        let image = image.view();
        let total = team.reduce((image, x.view()).map(move |(y, x)| y + before * x), 0.0, |a, b| a + b);
        if total == 0.0 {
            break;
        }
        let total = Unbounded::from(total);
        team.update(x, 8, move |lane, i, old| {
            let moved = (image.at(lane, i) + before * old) / total.fraction;
            scale(moved, share - total.exponent as i32) + after * old
        });
        left = search.steps_needed(team, x.view(), left - 1);
    }
    Ok(power_of_two(-lift))
}

/// x' a x / x' x, for an x whose sum times `down` is 1.
#[inline(never)]
fn rayleigh_quotient(
    team: &impl Team,
    x: In,
    down: f64,
    a: In,
    shift: Shift,
    mut scratch: Scratch,
) -> Outcome<f64> {
    let mut image = scratch.take(x.len())?;
    row_sums(team, &mut image, a.matrix(x.len(), x.len()), Some(x), scratch)?;
    let pairs = (x.map(move |x| x * down), image.view());
    let (above, below) =
        team.reduce(pairs.map(|(x, y)| (x * y, x * x)), (0.0, 0.0), |a, b| (a.0 + b.0, a.1 + b.1));
    let quotient = above / below;
    let misfits = pairs.map(move |(x, y)| (y - quotient * x).abs());
    if shift == Shift::Estimate && team.reduce(misfits, 0.0, |a, b| a + b) > TOLERANCE * quotient {
        return Err(Reason::NoConvergence.into());
    }
    Ok(quotient * down)
}
