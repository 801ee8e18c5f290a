//! The roots of a cubic.
//!
//! One real root is found bit by bit, where Horner's rule changes sign. So it is an exact root for
//! coefficients that differ by a few units in their last places. It is divided out from whichever
//! end cancels less, and the quadratic is solved without cancellation. All arithmetic is [`Unbounded`].

use crate::Complex;
use crate::algorithms::unbounded::Unbounded;
use crate::declare::prelude::*;
use crate::math::bits::power_of_two;
use crate::math::double::{Double, two_product};
use crate::math::{maximum, minimum};

operations! {
    /// The roots of c_0 + c_1 x + c_2 x^2 + c_3 x^3. Three real ones come as greatest, least, middle. A
    /// real root r and a pair a +- b i come as a - b i, r, a + b i if r < a and c_2^2 > 3 c_1 c_3, and
    /// else as r, a + b i, a - b i.
    #[operation("polynomial.cubic-roots@1", family = 5, opcode = 18, Stable, "O(1)")]
    #[invalid("c_3 = 0")]
    #[cases(
        "[8, -10, 1, 1] => [[2, 0], [-4, 0], [1, 0]]",
        "[-2, 1, -2, 1] => ~[[2, 0], [0, 1], [0, -1]]",
        "[5, 1, 5, 1] => ~[[0, -1], [-5, 0], [0, 1]]",
        "[0, 0, 0, 3] => [[0, 0], [0, 0], [0, 0]]",
        "[1, 2, 3, 0] => invalid",
    )]
    fn cubic_roots(c: Vector[4]) -> ComplexVector[3] {
        |team, mut out, _| {
            let c = team.single(|lane| [c.at(lane, 0), c.at(lane, 1), c.at(lane, 2), c.at(lane, 3)]);
            require(c[3] != 0.0)?;
            team.single(|lane| {
                for (k, (re, im)) in roots(c.map(Unbounded::from)).into_iter().enumerate() {
                    out.set(lane, k, Complex { re: re + 0.0, im });
                }
            });
            out.checked(team)
        }
    }
}

/// A real root; infinite if that one is out of range.
fn real_root([d, c, b, a]: [Unbounded; 4]) -> f64 {
    if d.fraction == 0.0 {
        return 0.0;
    }
    // On this side, the cubic ends with the sign that it does not have at zero.
    let side = if d.fraction * a.fraction < 0.0 { 1.0 } else { -1.0 };
    let mut bits = 0_u64;
    for bit in (0..63).rev() {
        let trial = side * f64::from_bits(bits | 1 << bit);
        if trial.is_finite() {
            let x = Unbounded::from(trial);
            let agreement = (((a * x + b) * x + c) * x + d).fraction * d.fraction;
            if agreement == 0.0 {
                return trial;
            }
            bits |= u64::from(agreement > 0.0) << bit;
        }
    }
    side * if bits == f64::MAX.to_bits() { f64::INFINITY } else { f64::from_bits(bits) }
}

#[inline(never)]
fn roots(coefficients: [Unbounded; 4]) -> [(f64, f64); 3] {
    let [d, c, b, a] = coefficients;
    let root = real_root(coefficients);
    if !root.is_finite() {
        return [(root, 0.0); 3];
    }
    // The quotient is a x^2 + linear x + constant. A root that underflowed is too coarse to divide by.
    let r = Unbounded::from(root);
    let mut linear = a * r + b;
    let mut constant = (a * r + b) * r + c;
    if root.abs() >= f64::MIN_POSITIVE {
        constant = -d / r;
        let from_top = (a * r).abs() + b.abs();
        let from_bottom = (constant.abs() + c.abs()) / r.abs();
        if (from_bottom - from_top).fraction < 0.0 {
            linear = (constant - c) / r;
        }
    }
    let half = -linear.shifted(-1);
    let discriminant = half * half - a * constant;
    let spread = discriminant.root();
    if discriminant.fraction < 0.0 {
        let (re, im) = ((half / a).value(), (spread / a).abs().value());
        return match root < re && has_turning_points(c, b, a) {
            true => [(re, -im), (root, 0.0), (re, im)],
            false => [(root, 0.0), (re, im), (re, -im)],
        };
    }
    let far = half + if half.fraction < 0.0 { -spread } else { spread };
    let (x, y) = if far.fraction == 0.0 { (0.0, 0.0) } else { ((far / a).value(), (constant / far).value()) };
    let (low, high) = (minimum(x, y), maximum(x, y));
    [(maximum(high, root), 0.0), (minimum(low, root), 0.0), (minimum(maximum(root, low), high), 0.0)]
}

/// Whether b^2 > 3 c a, in double-double: a pure cube lies exactly on the border.
fn has_turning_points(c: Unbounded, b: Unbounded, a: Unbounded) -> bool {
    let weight = -3.0 * power_of_two((c.exponent + a.exponent - 2 * b.exponent).clamp(-8, 8) as i32);
    let product = Double::from(two_product(c.fraction, a.fraction)) * Double::from(weight);
    (Double::from(two_product(b.fraction, b.fraction)) + product).high > 0.0
}
