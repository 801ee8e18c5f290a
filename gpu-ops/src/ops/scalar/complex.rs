//! Complex numbers, and vectors and matrices of them.
//!
//! Where a square could leave the range, the operand is first brought near 1 by a power of two.

use core::f64::consts::LN_2;

use crate::Complex;
use crate::algorithms::moments::scale_exponent;
use crate::algorithms::unbounded::Unbounded;
use crate::arch::{fma, sqrt};
use crate::declare::kinds::whole;
use crate::declare::prelude::*;
use crate::math::bits::{power_of_two, scale};
use crate::math::double::{Double, two_product, two_sum};
use crate::math::{atan2, cos, exp, log, sin};

operations! {
    /// re + i im.
    #[operation("complex.create@1", family = 1, opcode = 2, Exact, "O(1)")]
    #[cases("1, 2 => [1, 2]", "-0.0, 0 => [-0.0, 0]")]
    fn create(re: Scalar(U), im: Scalar(U)) -> Complex(U) {
        |_, _, _| Ok(Complex::new(re, im))
    }

    /// z + w.
    #[operation("complex.add@1", family = 1, opcode = 0, Exact, "O(1)")]
    #[cases("[1, 2], [3, -2] => [4, 0]", "[0, 1e308], [0, 1e308] => invalid")]
    fn add(z: Complex(U), w: Complex(U)) -> Complex(U) {
        |_, _, _| Ok(z.plus(w))
    }

    /// z - w.
    #[operation("complex.subtract@1", family = 1, opcode = 13, Exact, "O(1)")]
    #[cases("[1, 2], [3, 2] => [-2, 0]", "[1e308, 0], [-1e308, 0] => invalid")]
    fn subtract(z: Complex(U), w: Complex(U)) -> Complex(U) {
        |_, _, _| Ok(z.minus(w))
    }

    /// -z, also in a part that is zero.
    #[operation("complex.negate@1", family = 1, opcode = 9, Exact, "O(1)")]
    #[cases("[1, -2] => [-1, 2]", "[0, -0.0] => [-0.0, 0]")]
    fn negate(z: Complex(U)) -> Complex(U) {
        |_, _, _| Ok(z.scaled(-1.0))
    }

    /// z with its imaginary part negated, also if that is zero.
    #[operation("complex.conjugate@1", family = 1, opcode = 1, Exact, "O(1)")]
    #[cases("[1, -2] => [1, 2]", "[0, 0] => [0, -0.0]")]
    fn conjugate(z: Complex(U)) -> Complex(U) {
        |_, _, _| Ok(z.conjugate())
    }

    /// z * w, to a few ulps of its modulus. The order of the factors never shows.
    #[operation("complex.multiply@1", family = 1, opcode = 7, Stable, "O(1)")]
    #[cases("[1, 2], [3, 4] => [-5, 10]", "[0, 1e200], [0, 1e200] => invalid")]
    fn multiply(z: Complex(U), w: Complex(V)) -> Complex(U*V) {
        |_, _, _| Ok(multiply(z, w))
    }

    /// z / w, to a few ulps of its modulus at every scale.
    #[operation("complex.divide@1", family = 1, opcode = 3, Stable, "O(1)")]
    #[invalid("w = 0")]
    #[cases(
        "[-5, 10], [3, 4] => [1, 2]",
        "[1e308, 1e308], [1e308, -1e308] => ~[0, 1]",
        "[1, 0], [0, 0] => invalid",
    )]
    fn divide(z: Complex(U), w: Complex(V)) -> Complex(U/V) {
        |_, _, _| Ok(divide(z, w))
    }

    /// |z|, to within an ulp at every scale.
    #[operation("complex.magnitude@1", family = 1, opcode = 6, Stable, "O(1)")]
    #[cases(
        "[5, -12] => 13",
        "[1.5e-323, 2e-323] => 2.5e-323",
        "[0, -1e308] => 1e308",
        "[1.5e308, 1.5e308] => invalid",
    )]
    fn magnitude(z: Complex(U)) -> Scalar(U) {
        |_, _, _| Ok(magnitude(z))
    }

    /// The angle of z in (-pi, pi], whatever the signs of its zeros; 0 for z = 0.
    #[operation("complex.phase@1", family = 1, opcode = 10, Stable, "O(1)")]
    #[cases("[1, 1] => 0.7853981633974483", "[-1, -0.0] => 3.141592653589793", "[-0.0, 0] => 0")]
    fn phase(z: Complex(U)) -> Scalar {
        |_, _, _| Ok(phase(z))
    }

    /// r cos(angle) + i r sin(angle), for any r and any angle.
    #[operation("complex.from-polar@1", family = 1, opcode = 5, Stable, "O(1)")]
    #[cases("2, 1 => ~[1.0806046117362795, 1.682941969615793]", "-3, 0 => ~[-3, 0]")]
    fn from_polar(r: Scalar(U), angle: Scalar) -> Complex(U) {
        |_, _, _| Ok(from_polar(r, angle))
    }

    /// e^z, to a few ulps in each part.
    #[operation("complex.exponential@1", family = 1, opcode = 4, Stable, "O(1)")]
    #[cases("[1, 1] => ~[1.4686939399158851, 2.2873552871788423]", "[0, 0] => [1, 0]", "[711, 0] => invalid")]
    fn exponential(z: Complex) -> Complex {
        |_, _, _| Ok(from_polar(exp(z.re), z.im))
    }

    /// ln |z| + i times the phase of z.
    #[operation("complex.natural-logarithm@1", family = 1, opcode = 8, Stable, "O(1)")]
    #[invalid("z = 0")]
    #[cases(
        "[3, 4] => ~[1.6094379124341003, 0.9272952180016122]",
        "[-1, -0.0] => [0, 3.141592653589793]",
        "[0, 0] => invalid",
    )]
    fn natural_logarithm(z: Complex) -> Complex {
        |_, _, _| Ok(logarithm(z))
    }

    /// The root whose real part is not negative and whose imaginary part has the sign of z's, even of a zero.
    #[operation("complex.square-root@1", family = 1, opcode = 12, Stable, "O(1)")]
    #[cases("[-5, 12] => [2, 3]", "[-9, -0.0] => [0, -3]", "[-0.0, -0.0] => [0, -0.0]")]
    fn square_root(z: Complex(U)) -> Complex(U^(1/2)) {
        |_, _, _| Ok(square_root(z))
    }

    /// e^(w ln z), with the principal logarithm. 0^0 is 1, and 0^w is 0 if the real part of w is positive.
    #[operation("complex.power@1", family = 1, opcode = 11, Stable, "O(1)")]
    #[invalid("z = 0 and w is any other number")]
    #[cases(
        "[0, 1], [0, 1] => ~[0.20787957635076193, 0]",
        "[0, 0], [0, 0] => [1, 0]",
        "[0, 0], [2, 1] => [0, 0]",
        "[0, 0], [0, 1] => invalid",
    )]
    fn power(z: Complex, w: Complex) -> Complex {
        |_, _, _| power(z, w)
    }

    /// e^(w ln z), with the principal logarithm. 0^0 is 1, and 0^w is 0 if the real part of w is positive.
    /// A whole real w from -100 to 100 goes by multiplication in twice the working precision, so the
    /// powers of a real number are real, and those of small whole numbers are exact.
    #[operation("complex.power@2", family = 1, opcode = 1011, Stable, "O(1)")]
    #[invalid("z = 0 and w is any other number")]
    #[cases(
        "[0, 1], [0, 1] => ~[0.20787957635076193, 0]",
        "[3, 0], [2, 0] => [9, 0]",
        "[0, 1], [2, 0] => [-1, 0]",
        "[3, 4], [-2, 0] => [-0.0112, -0.0384]",
        "[1, 1], [100, 0] => [-1125899906842624, 0]",
        "[1e200, 0], [-2, 0] => [0, 0]",
        "[0, 0], [0, 0] => [1, 0]",
        "[0, 0], [-1, 0] => invalid",
    )]
    fn power_2(z: Complex, w: Complex) -> Complex {
        |_, _, _| match whole(w.re) {
            Some(n @ -100..=100) if w.im == 0.0 && z.larger_part() > 0.0 => Ok(whole_power(z, n)),
            _ => power(z, w),
        }
    }

    /// Element k is re_k + i im_k.
    #[operation("complex-vector.create@1", family = 1, opcode = 14, Exact, "O(n)")]
    #[cases("[1, 2], [3, -0.0] => [[1, 3], [2, -0.0]]", "[], [] => []")]
    fn vector_create(re: Vector[n](U), im: Vector[n](U)) -> ComplexVector[n](U) {
        |team, out, _| team.emit(out, (re, im), |(re, im)| Complex::new(re, im))
    }

    /// The real parts.
    #[operation("complex-vector.real@1", family = 1, opcode = 17, Exact, "O(n)")]
    #[cases("[[1, 3], [-0.0, 4]] => [1, -0.0]", "[] => []")]
    fn vector_real(z: ComplexVector[n](U)) -> Vector[n](U) {
        |team, out, _| team.emit(out, z, |z| z.re)
    }

    /// The imaginary parts.
    #[operation("complex-vector.imaginary@1", family = 1, opcode = 15, Exact, "O(n)")]
    #[cases("[[1, 3], [2, -0.0]] => [3, -0.0]", "[] => []")]
    fn vector_imaginary(z: ComplexVector[n](U)) -> Vector[n](U) {
        |team, out, _| team.emit(out, z, |z| z.im)
    }

    /// The moduli, as `complex.magnitude` gives them.
    #[operation("complex-vector.magnitude@1", family = 1, opcode = 16, Stable, "O(n)")]
    #[cases("[[5, -12], [0, 1e-200]] => [13, 1e-200]", "[[1.5e308, 1.5e308]] => invalid")]
    fn vector_magnitude(z: ComplexVector[n](U)) -> Vector[n](U) {
        |team, out, _| magnitudes(team, out, z)
    }

    /// The Pick matrix of the nodes z and the values w: entry (j, k) is
    /// (1 - w_j conj w_k) / (1 - z_j conj z_k). It is exactly Hermitian.
    #[operation("complex-matrix.pick@1", family = 1, opcode = 18, Stable, "O(n^2)")]
    #[invalid("n = 0, some |z_j| >= 1, or some |w_j| > 1, as `complex.magnitude` gives them")]
    #[cases(
        "[[0, 0], [0.5, 0]], [[0.5, 0], [0, 1]] => ~[[[0.75, 0], [1, 0.5]], [[1, -0.5], [0, 0]]]",
        "[[0, 1]], [[0, 0]] => invalid",
        "[[0, 0]], [[1, 0.5]] => invalid",
    )]
    #[samples(z = Between(-0.7, 0.7), w = Between(-0.7, 0.7))]
    #[largest(96)]
    fn pick(z: ComplexVector[n], w: ComplexVector[n]) -> ComplexMatrix[n, n] {
        |team, out, _| pick(team, out, z, w)
    }
}

/// `z * 2^-e` near 1, and e.
#[inline(always)]
fn normalised(z: Complex) -> (Complex, i32) {
    let exponent = scale_exponent(z.larger_part());
    (z.scaled(power_of_two(-exponent)), exponent)
}

/// a b + c d, with nearly twice the working precision.
#[inline(always)]
fn products(a: f64, b: f64, c: f64, d: f64) -> Double {
    Double::from(two_product(a, b)) + two_product(c, d).into()
}

/// Without `fma`, so that a number times its conjugate is real.
#[inline(always)]
fn multiply(z: Complex, w: Complex) -> Complex {
    Complex::new(z.re * w.re - z.im * w.im, z.re * w.im + z.im * w.re)
}

#[inline(always)]
fn divide(z: Complex, w: Complex) -> Complex {
    let ((z, upper), (w, lower)) = (normalised(z), normalised(w));
    let product = multiply(z, w.conjugate());
    let square = w.re * w.re + w.im * w.im;
    Complex::new(scale(product.re / square, upper - lower), scale(product.im / square, upper - lower))
}

/// One step of Newton's method makes it almost always the nearest double.
#[inline(always)]
fn magnitude(z: Complex) -> f64 {
    let (z, exponent) = normalised(z);
    let square = products(z.re, z.re, z.im, z.im);
    let root = sqrt(square.high);
    let correction = (fma(-root, root, square.high) + square.low) / (2.0 * root);
    if root > 0.0 { (root + correction) * power_of_two(exponent) } else { 0.0 }
}

#[expect(clippy::redundant_closure, reason = "only a closure can be forced into the vectorised loop")]
fn magnitudes(team: &impl Team, out: Out, z: In<Complex>) -> Outcome<Done> {
    team.emit(
        out,
        z.costing(8),
        #[inline(always)]
        |z| magnitude(z),
    )
}

#[inline(never)]
fn phase(z: Complex) -> f64 {
    // Adding +0 turns -0 into +0.
    atan2(z.im + 0.0, z.re + 0.0)
}

#[inline(never)]
fn from_polar(r: f64, angle: f64) -> Complex {
    Complex::new(r * cos(angle), r * sin(angle))
}

#[inline(never)]
fn logarithm(z: Complex) -> Complex {
    // Scaling near the unit circle would only cancel again.
    let (scaled, exponent) = if (0.25..4.0).contains(&z.larger_part()) { (z, 0) } else { normalised(z) };
    let square = products(scaled.re, scaled.re, scaled.im, scaled.im);
    let rest = 0.5 * (log(square.high) + square.low / square.high);
    Complex::new(fma(exponent.into(), LN_2, rest), phase(z))
}

/// Kahan's method: the larger part comes from a sum without cancellation, the smaller by division.
fn square_root(z: Complex) -> Complex {
    if z.larger_part() == 0.0 {
        return Complex::new(0.0, z.im);
    }
    let half = scale_exponent(z.larger_part()) / 2;
    let scaled = z.scaled(power_of_two(-2 * half));
    let larger = sqrt(0.5 * (scaled.re.abs() + magnitude(scaled))) * power_of_two(half);
    let smaller = z.im.abs() / (2.0 * larger);
    let (re, im) = if z.re >= 0.0 { (larger, smaller) } else { (smaller, larger) };
    Complex::new(re, im.copysign(z.im))
}

fn power(z: Complex, w: Complex) -> Outcome<Complex> {
    if z.larger_part() == 0.0 {
        require(w.re > 0.0 || w.larger_part() == 0.0)?;
        return Ok(Complex::new(if w.re > 0.0 { 0.0 } else { 1.0 }, 0.0));
    }
    // A logarithm is below 2^10, so only the last factor can overflow. An angle that large has no digit left.
    let product = w.scaled(power_of_two(-12)).times(logarithm(z)).scaled(power_of_two(12));
    Ok(from_polar(exp(product.re), product.im.clamp(f64::MIN, f64::MAX)))
}

/// A complex number in twice the working precision.
#[derive(Clone, Copy)]
struct DoubleComplex {
    re: Double,
    im: Double,
}

impl DoubleComplex {
    #[inline(always)]
    fn times(self, other: Self) -> Self {
        Self { re: self.re * other.re - self.im * other.im, im: self.re * other.im + self.im * other.re }
    }

    /// The reciprocal times 2^e, and e.
    #[inline(always)]
    fn scaled_reciprocal(self) -> (Self, i32) {
        let exponent = scale_exponent(Complex::new(self.re.high, self.im.high).larger_part());
        let re = self.re.times_exactly(power_of_two(-exponent));
        let im = self.im.times_exactly(power_of_two(-exponent));
        let square = re * re + im * im;
        (Self { re: re.over(square), im: -im.over(square) }, exponent)
    }
}

/// z^n by repeated squaring, for a z that is not 0 and an n of at most 100 in magnitude.
#[inline(never)]
fn whole_power(z: Complex, n: i32) -> Complex {
    let count = n.abs();
    match n {
        0 => return Complex::new(1.0, 0.0),
        1 => return z,
        _ => {}
    }
    // Scaling no more than the power needs to stay in range spares a part that is far below the other.
    let own = Unbounded::from(z.larger_part()).exponent as i32;
    let shift = own - own.max(-900 / count).min(1020 / count - 2);
    let base = DoubleComplex { re: scale(z.re, -shift).into(), im: scale(z.im, -shift).into() };
    let mut power = base;
    for bit in (0..count.max(1).ilog2()).rev() {
        power = power.times(power);
        if count >> bit & 1 == 1 {
            power = power.times(base);
        }
    }
    let (power, exponent) = if n < 0 { power.scaled_reciprocal() } else { (power, 0) };
    let rounded = |part: Double| scale(part.high + part.low, n * shift - exponent) + 0.0;
    Complex::new(rounded(power.re), rounded(power.im))
}

/// 1 - z conj w, which cancels near the unit circle.
#[inline(always)]
fn disc_kernel(z: Complex, w: Complex) -> Complex {
    let inner = products(z.re, w.re, z.im, w.im);
    let (gap, error) = two_sum(1.0, -inner.high);
    Complex::new(gap + (error - inner.low), products(z.re, w.im, -z.im, w.re).high)
}

fn pick(team: &impl Team, mut out: Out<Complex>, z: In<Complex>, w: In<Complex>) -> Outcome<Done> {
    require(team.all((z, w), |(z, w)| magnitude(z) < 1.0 && magnitude(w) <= 1.0))?;
    team.fill_matrix(
        &mut out.matrix(z.len(), z.len()),
        32,
        #[inline(always)]
        move |lane, j, k| {
            let kernel = |x: In<Complex>| disc_kernel(x.at(lane, j), x.at(lane, k));
            // No modulus here is above 2, and the divisor's is at least 2^-53.
            let (upper, lower) = (kernel(w), kernel(z));
            let product = multiply(upper, lower.conjugate());
            let square = lower.re * lower.re + lower.im * lower.im;
            Complex::new(product.re / square, product.im / square)
        },
    );
    out.finite()
}
