//! What one variable tells about another, from their joint distribution.
//!
//! Each logarithm is of a ratio of two conditional probabilities, so no product of small numbers is formed.

use super::quick::ln_ratio;
use crate::algorithms::axes::{Axis, axis_scratch, sum_axis};
use crate::algorithms::distribution::{confined, require_distribution};
use crate::declare::prelude::*;
use crate::math::log;
use crate::memory::divide;

operations! {
    /// The sum of p[i,j] ln(p[i,j] / (r_i c_j)) where p[i,j] > 0, in nats; r and c are the sums of
    /// the rows and of the columns.
    #[operation("information.mutual-information@1", family = 5, opcode = 12, Stable, "O(n m)")]
    #[invalid("the elements of p are not a distribution")]
    #[cases(
        "[[0.5, 0], [0, 0.5]] => ~0.6931471805599453",
        "[[0.125, 0.375], [0.125, 0.375]] => 0",
        "[[1, 0], [0, 1e-200]] => ~4.605170185988091e-198",
        "[[0.5, 0.5], [0.5, 0.5]] => invalid",
    )]
    #[samples(p = Distribution)]
    fn mutual_information(p: Matrix[n, m]) -> Scalar {
        scratch n + m + axis_scratch::<f64>(n * m);
        |team, _, scratch| information(team, p, Axis { outer: n, len: m, inner: 1 }, false, scratch)
    }

    /// The sum of p[i,j] ln(p[i,j] / (r_i c_j)) where p[i,j] > 0, in nats; r and c are the sums of the rows
    /// and of the columns. It lies in [0, ln min(n, m)].
    #[operation("information.mutual-information@2", family = 5, opcode = 1012, Stable, "O(n m)")]
    #[invalid("the elements of p are not a distribution")]
    #[cases(
        "[[0.5, 0], [0, 0.5]] => ~0.6931471805599453",
        "[[0.25, 0.25], [0.25, 0.25000000001]] => 0",
        "[[0.1, 0.2, 0.7]] => 0",
        "[[0.5, 0.5], [0.5, 0.5]] => invalid",
    )]
    #[samples(p = Distribution)]
    fn mutual_information_2(p: Matrix[n, m]) -> Scalar {
        scratch n + m + axis_scratch::<f64>(n * m);
        |team, _, scratch| confined_information(team, p, Axis { outer: n, len: m, inner: 1 }, false, scratch)
    }

    /// The mutual information of X and Y given Z, in nats. They have a, b and c outcomes, and the
    /// chance of (i, j, k) is p at index (i b + j) c + k.
    #[operation("information.conditional-mutual-information@1", family = 5, opcode = 6, Stable, "O(n)")]
    #[invalid("a, b and c are not whole numbers from 1 up whose product is n, or p is not a distribution")]
    #[cases(
        "[0.25, 0, 0, 0.25, 0, 0.25, 0.25, 0], 2, 2, 2 => ~0.6931471805599453",
        "[0.5, 0, 0, 0, 0, 0, 0, 0.5], 2, 2, 2 => 0",
        "[0.5, 0.5], 2, 2, 1 => invalid",
    )]
    #[samples(p = Distribution, a = Factor, b = Factor, c = LastFactor)]
    fn conditional_mutual_information(p: Vector[n], a: Count, b: Count, c: Count) -> Scalar {
        requires n >= 1 && (a * b).checked_mul(c) == Some(n);
        scratch 3 * n + axis_scratch::<f64>(n);
        |team, _, scratch| information(team, p, Axis { outer: a, len: b, inner: c }, true, scratch)
    }

    /// The mutual information of X and Y given Z, in nats. They have a, b and c outcomes, and the chance of
    /// (i, j, k) is p at index (i b + j) c + k. It lies in [0, ln min(a, b)].
    #[operation("information.conditional-mutual-information@2", family = 5, opcode = 1006, Stable, "O(n)")]
    #[invalid("a, b and c are not whole numbers from 1 up whose product is n, or p is not a distribution")]
    #[cases(
        "[0.25, 0, 0, 0.25, 0, 0.25, 0.25, 0], 2, 2, 2 => ~0.6931471805599453",
        "[0.5, 0, 0, 0.50000000001], 2, 2, 1 => 0.6931471805599453",
        "[0.5, 0.5], 2, 2, 1 => invalid",
    )]
    #[samples(p = Distribution, a = Factor, b = Factor, c = LastFactor)]
    fn conditional_mutual_information_2(p: Vector[n], a: Count, b: Count, c: Count) -> Scalar {
        requires n >= 1 && (a * b).checked_mul(c) == Some(n);
        scratch 3 * n + axis_scratch::<f64>(n);
        |team, _, scratch| confined_information(team, p, Axis { outer: a, len: b, inner: c }, true, scratch)
    }
}

/// The axes of `shape` are X, Y and Z. Unless `conditional`, Z's one outcome has the chance 1
/// exactly, whatever the total of `p`.
#[inline(never)]
fn information(
    team: &impl Team,
    p: In,
    shape: Axis,
    conditional: bool,
    mut scratch: Scratch,
) -> Outcome<f64> {
    require_distribution(team, p)?;
    let Axis { outer: a, len: b, inner: c } = shape;
    let mut of_xz = scratch.take(a * c)?;
    let mut y_given_z = scratch.take(b * c)?;
    sum_axis(team, &mut of_xz, shape, p, scratch.lend())?;
    sum_axis(team, &mut y_given_z, Axis { outer: 1, len: a, inner: b * c }, p, scratch.lend())?;
    if conditional {
        let mut of_z = scratch.take(c)?;
        sum_axis(team, &mut of_z, Axis { outer: 1, ..shape }, y_given_z.view(), scratch)?;
        let of_z = of_z.view();
        team.update(&mut y_given_z, 4, move |lane, index, of_yz| {
            if of_yz > 0.0 { of_yz / of_z.at(lane, divide(index, c).1) } else { 0.0 }
        });
    }
    let (of_xz, y_given_z) = (of_xz.view(), y_given_z.view());
    let terms = from_fn(
        p.len(),
        #[inline(always)]
        move |lane, index| {
            let (i, jk) = divide(index, b * c);
            let p = p.at(lane, index);
            let y_given_xz = p / of_xz.at(lane, i * c + divide(jk, c).1);
            if p > 0.0 { p * ln_ratio(y_given_xz, y_given_z.at(lane, jk)) } else { 0.0 }
        },
    );
    Ok(team.reduce(terms.costing(32), 0.0, |a, b| a + b))
}

/// Neither variable can tell more than its own entropy.
fn confined_information(
    team: &impl Team,
    p: In,
    shape: Axis,
    conditional: bool,
    scratch: Scratch,
) -> Outcome<f64> {
    let outcomes = shape.outer.min(shape.len);
    Ok(confined(information(team, p, shape, conditional, scratch)?, log(outcomes as f64)))
}
