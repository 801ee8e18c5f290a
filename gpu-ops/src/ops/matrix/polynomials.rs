//! Polynomials, with their coefficients in ascending order.
//!
//! Powers, weights and partial products are [`Unbounded`], so only the terms themselves need to be in
//! range. Each result errs by at most about n 2^-52 times the sum of its terms' magnitudes.

use crate::algorithms::moments::extremes;
use crate::algorithms::unbounded::Unbounded;
use crate::declare::prelude::*;
use crate::math::{maximum, minimum};

operations! {
    /// The sum of c_i x^i, where x^0 is 1 for every x.
    #[operation("polynomial.evaluate@1", family = 5, opcode = 21, Stable, "O(n)")]
    #[derivative("self(dc, x) + self(polynomial.derivative(c), x) * dx")]
    #[cases("[1, -2, 3], 2 => 9", "[], 5 => 0", "[1, 0, 1e-300, 0], 1e200 => ~1e100", "[0, 0, 1], 1e200 => invalid")]
    #[samples(x = Between(-1.01, 1.01))]
    fn evaluate(c: Vector[n], x: Scalar) -> Scalar {
        |team, _, _| {
            let stretches = from_fn(n.div_ceil(STRETCH), move |lane, k| stretch(lane, c, x, k * STRETCH));
            Ok(team.reduce(stretches.costing(4 * STRETCH), 0.0, |a, b| a + b))
        }
    }

    /// The coefficients of the derivative. A constant's is the single coefficient 0.
    #[operation("polynomial.derivative@1", family = 5, opcode = 19, Exact, "O(n)")]
    #[derivative("self(dc)")]
    #[cases("[5, 4, 3, 0] => [4, 6, 0]", "[7] => [0]", "[] => [0]", "[0, 0, 1e308] => invalid")]
    fn derivative(c: Vector[n]) -> Vector[(n - 1).max(1)] {
        |team, mut out, _| {
            if n <= 1 {
                team.clear(&mut out, 0.0);
                return out.finite();
            }
            team.emit(out, (c.skip(1), indices(n)), |(c, i)| f64::from(i as i32 + 1) * c)
        }
    }

    /// The sum of c_i C(d, i) t^i (1 - t)^(d - i), where d is n - 1. It lies between the least and the
    /// greatest coefficient.
    #[operation("polynomial.bernstein-evaluate@1", family = 5, opcode = 17, Stable, "O(n)")]
    #[invalid("n = 0, or t is outside [0, 1]")]
    #[cases(
        "[0, 8, 16], 0.25 => ~4",
        "[0.1, 1e300], 0 => 0.1",
        "[1.7976931348623157e308, 1.7976931348623157e308], 0.3 => 1.7976931348623157e308",
        "[1, 2], 1.5 => invalid",
    )]
    #[samples(t = Between(0.0, 1.0))]
    fn bernstein_evaluate(c: Vector[n](U), t: Scalar) -> Scalar(U) {
        requires n > 0;
        scratch words::<Unbounded>(n) + scan_scratch::<Unbounded>(n);
        |team, _, scratch| bernstein(team, c, t, scratch)
    }

    /// The sum of the products of all choices of k elements; 1 if k = 0.
    #[operation("polynomial.elementary-symmetric@1", family = 5, opcode = 20, Stable, "O(n min(k, n - k) + n)")]
    #[invalid("k is not a whole number from 0 to n")]
    #[cases(
        "[1, 2, 3, 4], 2 => 35",
        "[1, 2, 3, 4], 3 => 50",
        "[], 0 => 1",
        "[1e-200, 1e-200, 1e200, 1e200], 4 => ~1",
        "[1, 2], 3 => invalid",
    )]
    #[samples(k = Whole(0, 5))]
    #[largest(2100)]
    fn elementary_symmetric(x: Vector[n], k: Count) -> Scalar {
        requires k <= n;
        scratch 2 * words::<Unbounded>(n + 1) + scan_scratch::<(Unbounded, Unbounded)>(n + 1);
        |team, _, scratch| elementary_symmetric(team, x, k, scratch)
    }
}

/// The coefficients that one thread runs through with Horner's rule. **This decides released bits.**
const STRETCH: usize = 64;

/// The sum of the terms of degree `first` onwards, for one stretch.
#[inline(never)]
fn stretch(lane: &Lane, c: In, x: f64, first: usize) -> f64 {
    let c = c.skip(first).take(STRETCH);
    let descending = (0..c.len()).rev().map(|i| c.at(lane, i));
    let step = |(sum, safe): (f64, bool), c: f64| {
        let product = sum * x;
        (product + c, safe & ((product.abs() >= f64::MIN_POSITIVE) | (sum == 0.0)))
    };
    let sum = match descending.clone().fold((0.0, true), step) {
        (sum, true) if sum.is_finite() => sum.into(),
        _ => descending.fold(Unbounded::NOUGHT, |sum, c| sum * x.into() + c.into()),
    };
    (sum * Unbounded::from(x).power(first)).value()
}

/// Each weight comes from the one before it, and they are normalised afterwards. So the errors that
/// all the large ones share cancel.
fn bernstein(team: &impl Team, c: In, t: f64, mut scratch: Scratch) -> Outcome<f64> {
    require((0.0..=1.0).contains(&t))?;
    let n = c.len();
    if t == 0.0 || t == 1.0 {
        return Ok(team.read(c, if t == 0.0 { 0 } else { n - 1 }));
    }
    let odds = Unbounded::from(t) / Unbounded::from(1.0 - t);
    let ratios = indices(n)
        .map(move |i| if i == 0 { Unbounded::ONE } else { odds * ((n - i) as f64 / i as f64).into() });
    let mut weights = scratch.take(n)?;
    team.scan(
        &mut weights,
        Fill::Unchecked,
        ratios.costing(8),
        |a, b| a * b,
        |_, _, weight| weight,
        scratch,
    )?;
    let terms = (c, weights.view()).map(|(c, weight)| (weight * c.into(), weight));
    let nothing = (Unbounded::NOUGHT, Unbounded::NOUGHT);
    let (sum, total) = team.reduce(terms.costing(8), nothing, |a, b| (a.0 + b.0, a.1 + b.1));
    let mean = (sum / total).value();
    let (least, greatest) = extremes(team, c);
    Ok(minimum(maximum(mean, least), greatest))
}

/// Let e(t, s) be the sum of the products of t among the first t + s elements. Then
/// e(t, s) = x_(t+s-1) e(t - 1, s) + e(t, s - 1), and the result is e(k, n - k). Along either index
/// this is a chain of affine maps, so the table is built by scans along its longer side.
fn elementary_symmetric(team: &impl Team, x: In, k: usize, mut scratch: Scratch) -> Outcome<f64> {
    let left_out = x.len() - k;
    let len = k.max(left_out) + 1;
    let along_taken = k > left_out;
    let mut line = scratch.take::<Unbounded>(len)?;
    let mut next = scratch.take(len)?;
    for across in 0..k.min(left_out) + 1 {
        let before = line.view();
        let maps = from_fn(len, move |lane, along| {
            let Some(position) = (across + along).checked_sub(1) else {
                return (Unbounded::ONE, Unbounded::ONE);
            };
            let x = Unbounded::from(x.at(lane, position));
            let beside = if across == 0 { Unbounded::NOUGHT } else { before.at(lane, along) };
            if along_taken { (x, beside) } else { (Unbounded::ONE, x * beside) }
        });
        team.scan(&mut next, Fill::Unchecked, maps.costing(16), compose, |_, _, map| map.1, scratch.lend())?;
        core::mem::swap(&mut line, &mut next);
    }
    Ok(team.read(line.view(), len - 1).value())
}

/// One map y -> a y + b, and then another.
#[inline(always)]
fn compose(first: (Unbounded, Unbounded), second: (Unbounded, Unbounded)) -> (Unbounded, Unbounded) {
    (first.0 * second.0, first.1 * second.0 + second.1)
}
