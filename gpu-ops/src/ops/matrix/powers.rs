//! Powers of a matrix, and its exponential.

use core::mem::swap;

use super::linear_systems::copy;
use super::products::multiply;
use crate::algorithms::line_sums::{column_scratch, column_sums};
use crate::algorithms::moments::largest_magnitude;
use crate::declare::prelude::*;
use crate::math::bits::{exponent, power_of_two, scale};

operations! {
    /// The product of k factors a; the identity if k = 0.
    #[operation("matrix.integer-power@1", family = 4, opcode = 28, Stable, "O(n^3 log k)")]
    #[invalid("k is not a whole number from 0 to 2^31 - 1")]
    #[cases(
        "[[1, 1], [1, 0]], 11 => [[144, 89], [89, 55]]",
        "[[0]], 0 => [[1]]",
        "[[1e100]], 3 => ~[[1e300]]",
        "[[2]], -1 => invalid",
    )]
    #[samples(k = Whole(0, 11))]
    #[largest(70)]
    fn integer_power(a: Matrix[n, n], k: Count) -> Matrix[n, n] {
        scratch words::<f64>(n * n);
        |team, out, scratch| integer_power(team, out, a, n, k, scratch)
    }

    /// The sum of a^k / k! over all k, by scaling and squaring with the terms up to degree 19.
    #[operation("matrix.exponential@1", family = 4, opcode = 27, Stable, "O(n^3 (1 + log(1 + |a|)))")]
    #[cases(
        "[[0, 1], [-1, 0]] => ~[[0.5403023058681398, 0.8414709848078965], [-0.8414709848078965, 0.5403023058681398]]",
        "[[0, 1e300], [0, 0]] => ~[[1, 1e300], [0, 1]]",
        "[[-1e300, 0], [0, -1]] => ~[[0, 0], [0, 0.36787944117144233]]",
        "[[0]] => [[1]]",
        "[[710]] => invalid",
    )]
    #[samples(a = Between(-3.0, 3.0))]
    #[largest(50)]
    fn exponential(a: Matrix[n, n]) -> Matrix[n, n] {
        scratch words::<f64>(5 * n * n + n) + column_scratch(n, n);
        work 2 * n * n;
        |team, out, scratch| exponential(team, out, a, n, scratch)
    }
}

/// Replaces `matrix` with its product with `factor`, or else with itself, by trading places with `spare`.
pub fn multiply_by<'a>(
    team: &impl Team,
    matrix: &mut Out<'a>,
    spare: &mut Out<'a>,
    factor: Option<In>,
    n: usize,
) {
    multiply(team, spare, matrix.view(), factor.unwrap_or(matrix.view()), n);
    swap(matrix, spare);
}

/// The two arrays of [`multiply_by`], in the order that leaves the result in `out` after `products`.
fn ending_in<'a>(out: Out<'a>, spare: Out<'a>, products: u32) -> (Out<'a>, Out<'a>) {
    if products.is_multiple_of(2) { (out, spare) } else { (spare, out) }
}

/// From the highest bit of k down, so that no higher power is ever formed.
fn integer_power(
    team: &impl Team,
    out: Out,
    a: In,
    n: usize,
    k: usize,
    mut scratch: Scratch,
) -> Outcome<Done> {
    let squarings = k.max(1).ilog2();
    let (mut power, mut spare) = ending_in(out, scratch.take(n * n)?, squarings + k.max(1).count_ones() - 1);
    copy(team, &mut power.matrix(n, n), (k > 0).then_some(a.matrix(n, n)));
    for bit in (0..squarings).rev() {
        multiply_by(team, &mut power, &mut spare, None, n);
        if k >> bit & 1 == 1 {
            multiply_by(team, &mut power, &mut spare, Some(a), n);
        }
    }
    power.checked(team)
}

/// The coefficients of exp(x) - 1, four at a time. Each factorial is a double.
const SERIES: [[f64; 4]; 5] = {
    let mut series = [[0.0; 4]; 5];
    let mut factorial = 1.0;
    let mut k = 1;
    while k < 20 {
        factorial *= k as f64;
        series[k / 4][k % 4] = 1.0 / factorial;
        k += 1;
    }
    series
};

/// The matrix is halved until its 1-norm is below 1, where the terms left out are below 2^-61 of it.
/// Horner's rule in a^4 then takes seven products and, unlike a rational function, no elimination.
/// The identity is kept apart from the sum and its squares, or rounding would wipe out the slow parts
/// of a stiff matrix.
fn exponential(team: &impl Team, out: Out, a: In, n: usize, mut scratch: Scratch) -> Outcome<Done> {
    /// Keeps the norm in range.
    const MARGIN: i32 = 32;
    let mut square = || scratch.take::<f64>(n * n);
    let mut first = square()?;
    let mut second = square()?;
    let mut third = square()?;
    let mut fourth = square()?;
    let spare = square()?;
    let mut norms = scratch.take(n)?;

    team.map(&mut first, a, |x| x.abs() * power_of_two(-MARGIN));
    column_sums(team, &mut norms, first.view().matrix(n, n), None, scratch)?;
    let halvings = (exponent(largest_magnitude(team, norms.view())) + MARGIN + 1).max(0);
    team.map(&mut first, a, move |x| scale(x, -halvings));
    multiply(team, &mut second, first.view(), first.view(), n);
    multiply(team, &mut third, second.view(), first.view(), n);
    multiply(team, &mut fourth, second.view(), second.view(), n);

    let (mut result, mut spare) = ending_in(out, spare, SERIES.len() as u32 - 1 + halvings as u32);
    team.clear(&mut result, 0.0);
    for (step, &weights) in SERIES.iter().rev().enumerate() {
        if step > 0 {
            multiply_by(team, &mut result, &mut spare, Some(fourth.view()), n);
        }
        add_cubic(team, &mut result, n, [first.view(), second.view(), third.view()], weights);
    }
    // The power is `result` plus `ones` on its diagonal. An element gives up its 1 once it has decayed.
    let mut ones = norms;
    team.clear(&mut ones, 1.0);
    for left in (0..halvings + 1).rev() {
        team.each((result.chunks(n + 1), ones.chunks(1)), 4, move |lane, _, (mut diagonal, mut one)| {
            if left == 0 || diagonal.at(lane, 0) < -0.5 {
                diagonal.set(lane, 0, diagonal.at(lane, 0) + one.at(lane, 0));
                one.set(lane, 0, 0.0);
            }
        });
        if left > 0 {
            multiply_by(team, &mut result, &mut spare, None, n);
            let root = spare.view().matrix(n, n);
            let ones = ones.view();
            team.update_matrix(&mut result.matrix(n, n), move |lane, i, j, square| {
                square + (ones.at(lane, i) + ones.at(lane, j)) * root.at(lane, i, j)
            });
        }
    }
    result.checked(team)
}

/// Adds a combination of the identity and three matrices.
#[inline(never)]
fn add_cubic(team: &impl Team, out: &mut Out, n: usize, [a, b, c]: [In; 3], weights: [f64; 4]) {
    team.update_matrix(&mut out.matrix(n, n), move |lane, i, j, old| {
        let term = |matrix: In, weight: f64| weight * matrix.at(lane, i * n + j);
        old + term(c, weights[3]) + term(b, weights[2]) + term(a, weights[1]) + weights[0] * f64::from(i == j)
    });
}
