//! Fourier transforms and convolution. Extreme data is first brought near 1 by a power of two, so nothing
//! on the way leaves the range.

mod bluestein;
mod convolution;
mod roots;
mod signal;
mod stockham;
mod symmetry;

use core::cmp::Ordering;

use self::bluestein::{transform, transform_scratch};
use self::convolution::{convolution_scratch, convolution_work, convolve, convolve_directly};
use self::roots::Roots;
use self::signal::{Elements, Signal};
use self::symmetry::Symmetry;
use crate::Complex;
use crate::algorithms::moments::{extreme_exponent, largest_magnitude, largest_of};
use crate::declare::prelude::*;
use crate::math::bits::power_of_two;

operations! {
    /// X_k is the sum of x_j e^(-2 pi i j k / n), for every k from 0 to n - 1. Any length will do. The
    /// error is of order 2^-53 log n against the Euclidean length of the result.
    #[operation("transform.discrete-fourier@1", family = 1, opcode = 19, Stable, "O(n log n)")]
    #[invalid("n = 0")]
    #[cases(
        "[1, 2, 3, 4] => ~[[10, 0], [-2, 2], [-2, 0], [-2, -2]]",
        "[0, 2, 0] => ~[[2, 0], [-1, -1.7320508075688772], [-1, 1.7320508075688772]]",
        "[1e308, 1e308] => invalid",
        "[] => invalid",
    )]
    fn discrete_fourier(x: Vector[n](U)) -> ComplexVector[n](U) {
        requires n > 0;
        scratch transform_scratch(n) + Roots::scratch(n);
        |team, out, scratch| forward(team, out, x, false, scratch)
    }

    /// X_k is the sum of x_j e^(-2 pi i j k / n), for every k from 0 to n - 1. Any length will do. X_0 is
    /// real, and X_(n-k) is exactly the conjugate of X_k. The error is of order 2^-53 log n against the
    /// Euclidean length of the result.
    #[operation("transform.discrete-fourier@2", family = 1, opcode = 1019, Stable, "O(n log n)")]
    #[invalid("n = 0")]
    #[cases(
        "[1, 2, 3, 4] => ~[[10, 0], [-2, 2], [-2, 0], [-2, -2]]",
        "[0, 2, 0] => ~[[2, 0], [-1, -1.7320508075688772], [-1, 1.7320508075688772]]",
        "[1e308, 1e308] => invalid",
        "[] => invalid",
    )]
    fn discrete_fourier_2(x: Vector[n](U)) -> ComplexVector[n](U) {
        requires n > 0;
        scratch transform_scratch(n) + Roots::scratch(n);
        |team, out, scratch| forward(team, out, x, true, scratch)
    }

    /// x_j is the mean of z_k e^(2 pi i j k / n) over k. Any length will do, and z needs no symmetry. The
    /// error is of order 2^-53 log n against the Euclidean length of the result.
    #[operation("transform.inverse-discrete-fourier@1", family = 1, opcode = 20, Stable, "O(n log n)")]
    #[invalid("n = 0")]
    #[cases(
        "[[0, 0], [4, 0], [0, 0], [0, 0]] => ~[[1, 0], [0, 1], [-1, 0], [0, -1]]",
        "[[1e308, -1e308], [1e308, -1e308]] => ~[[1e308, -1e308], [0, 0]]",
        "[] => invalid",
    )]
    fn inverse_discrete_fourier(z: ComplexVector[n](U)) -> ComplexVector[n](U) {
        requires n > 0;
        scratch transform_scratch(n);
        |team, out, scratch| inverse(team, out, z, Symmetry::NONE, scratch)
    }

    /// x_j is the mean of z_k e^(2 pi i j k / n) over k. Any length will do, and z needs no symmetry. If
    /// it is conjugate-symmetric, x is exactly real; if it is real, x is exactly conjugate-symmetric. The
    /// error is of order 2^-53 log n against the Euclidean length of the result.
    #[operation("transform.inverse-discrete-fourier@2", family = 1, opcode = 1020, Stable, "O(n log n)")]
    #[invalid("n = 0")]
    #[cases(
        "[[0, 0], [4, 0], [0, 0], [0, 0]] => ~[[1, 0], [0, 1], [-1, 0], [0, -1]]",
        "[[2, 0], [-1, -1.7320508075688772], [-1, 1.7320508075688772]] => ~[[0, 0], [2, 0], [0, 0]]",
        "[[1e308, -1e308], [1e308, -1e308]] => ~[[1e308, -1e308], [0, 0]]",
        "[] => invalid",
    )]
    fn inverse_discrete_fourier_2(z: ComplexVector[n](U)) -> ComplexVector[n](U) {
        requires n > 0;
        scratch transform_scratch(n);
        |team, out, scratch| inverse(team, out, z, Symmetry::of(team, z).transformed(), scratch)
    }

    /// Element k is the sum of x_i y_j over i + j = k. Its error is a small multiple of 2^-53 times the
    /// Euclidean lengths of x and y.
    #[operation("sequence.convolution@1", family = 7, opcode = 0, Stable, "O(min(n m, (n + m) log(n + m)))")]
    #[invalid("n = m = 0")]
    #[derivative("self(dx, y) + self(x, dy)")]
    #[cases(
        "[1, 2, 3], [1, -1] => [1, 1, 1, -3]",
        "[1e300], [1e-300, 2e-300] => ~[1, 2]",
        "[], [1, 2, 3] => [0, 0]",
        "[], [] => invalid",
    )]
    fn linear_convolution(x: Vector[n](U), y: Vector[m](V)) -> Vector[n + m - 1](U*V) {
        scratch convolution_scratch(n, m);
        |team, out, scratch| convolve(team, out, x, y, scratch)
    }

    /// Element k is the sum of x_i y_j over i + j = k. If n m <= 2^32, or an operand has at most 128
    /// elements, the sums are direct: each errs little against the magnitudes of its own terms, so the
    /// tails of a distribution keep their digits. Beyond that, Fourier transforms leave in every element
    /// an error of a small multiple of 2^-53 times the Euclidean lengths of x and y.
    #[operation(
        "sequence.convolution@2", family = 7, opcode = 1000, Stable,
        "O(n m) up to n m = 2^32, then O((n + m) log(n + m))"
    )]
    #[invalid("n = m = 0")]
    #[sequential("the chains of each direct sum")]
    #[derivative("self(dx, y) + self(x, dy)")]
    #[cases(
        "[1, 2, 3], [1, -1] => [1, 1, 1, -3]",
        "[1e300, 0, 1e-300], [1, 2] => [1e300, 2e300, 1e-300, 2e-300]",
        "[1e308, -1e308, 1e308], [1, 1] => [1e308, 0, 0, 1e308]",
        "[], [1, 2, 3] => [0, 0]",
        "[], [] => invalid",
    )]
    #[largest(4200)]
    fn linear_convolution_2(x: Vector[n](U), y: Vector[m](V)) -> Vector[n + m - 1](U*V) {
        scratch convolution_scratch(n, m);
        work convolution_work(n, m);
        |team, out, scratch| convolve_directly(team, out, x, y, scratch)
    }
}

/// An even length gives an exactly conjugate-symmetric result, and an odd one does if `mirrored`.
fn forward(
    team: &impl Team,
    mut out: Out<Complex>,
    x: In,
    mirrored: bool,
    mut scratch: Scratch,
) -> Outcome<Done> {
    let n = x.len();
    let exponent = extreme_exponent(largest_of(team, x));
    // The even and the odd elements ride as the two parts of one transform of half the length.
    let half = n / 2;
    let paired = n.is_multiple_of(2);
    let elements =
        if paired { Elements::Complex { z: x.paired(), reversed: false } } else { Elements::Real(x) };
    let input = Signal { elements, factor: power_of_two(-exponent) };
    if paired {
        let roots = Roots::new(team, n, &mut scratch)?;
        let mut packed = scratch.take(half)?;
        transform(team, &mut packed, input, scratch)?;
        let packed = packed.view();
        team.each(
            out.matrix(2, half).strips(2),
            16,
            #[inline(always)]
            move |lane, k, mut column| {
                let z = packed.at(lane, k);
                let mirror = packed.at(lane, if k == 0 { 0 } else { half - k });
                // Mirrored roots make X_(n-k) the conjugate of X_k in every bit.
                let Complex { re, im } = roots.at(lane, k.min(half - k));
                let root = match (2 * k).cmp(&half) {
                    Ordering::Less => Complex::new(re, im),
                    Ordering::Equal => Complex::new(0.0, -1.0),
                    Ordering::Greater => Complex::new(-re, im),
                };
                let even = z.plus(mirror.conjugate());
                let odd = z.minus(mirror.conjugate()).times_minus_i().times(root);
                column.set_spaced(lane, (0, 0), 1, [even.plus(odd).scaled(0.5), even.minus(odd).scaled(0.5)]);
            },
        );
    } else {
        transform(team, &mut out, input, scratch)?;
        Symmetry { real: false, mirrored }.impose(team, &mut out);
    }
    finish(team, out, 1.0, exponent)
}

/// The transform of the numbers in reverse, over n, with the `symmetry` that it is known to have.
fn inverse(
    team: &impl Team,
    mut out: Out<Complex>,
    z: In<Complex>,
    symmetry: Symmetry,
    scratch: Scratch,
) -> Outcome<Done> {
    let n = z.len() as f64;
    let exponent = extreme_exponent(largest_magnitude(team, z.map(Complex::larger_part)));
    // A power of two can divide beforehand, which saves a pass.
    let (factor, divisor) = if z.len().is_power_of_two() && exponent == 0 {
        (1.0 / n, 1.0)
    } else {
        (power_of_two(-exponent), n)
    };
    transform(team, &mut out, Signal { elements: Elements::Complex { z, reversed: true }, factor }, scratch)?;
    symmetry.impose(team, &mut out);
    finish(team, out, divisor, exponent)
}

/// Ends a body with `out` over `divisor`, times 2^`exponent`.
#[inline(never)]
fn finish(team: &impl Team, mut out: Out<Complex>, divisor: f64, exponent: i32) -> Outcome<Done> {
    if divisor != 1.0 || exponent != 0 {
        let up = power_of_two(exponent);
        team.update(&mut out, 2, move |_, _, z| Complex::new(z.re / divisor, z.im / divisor).scaled(up));
    }
    if exponent > 0 { out.checked(team) } else { out.finite() }
}
