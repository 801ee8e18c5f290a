//! The basic operations of IEEE 754, with the choices that it leaves to a target made once.

use super::bits::{round_bits, significand_and_exponent};
use crate::arch;

/// Targets differ in the sign and payload of a NaN.
#[inline(always)]
fn canonical(x: f64) -> f64 {
    let bits = x.to_bits();
    // In floating point, the compiler could treat one NaN as being as good as another.
    f64::from_bits(if bits << 1 > f64::INFINITY.to_bits() << 1 { f64::NAN.to_bits() } else { bits })
}

/// The greatest integer that is not above x.
#[inline(always)]
pub fn floor(x: f64) -> f64 {
    canonical(arch::floor(x))
}

/// The least integer that is not below x.
#[inline(always)]
pub fn ceil(x: f64) -> f64 {
    canonical(arch::ceil(x))
}

/// x without its fraction.
#[inline(always)]
pub fn trunc(x: f64) -> f64 {
    canonical(arch::trunc(x))
}

/// The integer nearest x; of two, the even one.
#[inline(always)]
pub fn round_ties_even(x: f64) -> f64 {
    canonical(arch::round_ties_even(x))
}

/// The square root, correctly rounded by the hardware.
#[inline(always)]
pub fn sqrt(x: f64) -> f64 {
    canonical(arch::sqrt(x))
}

/// The square root of a float, correctly rounded.
///
/// Rounding twice is provably harmless here, as a double has more than 2 * 24 + 2 bits.
#[inline(always)]
pub fn sqrtf(x: f32) -> f32 {
    let bits = (arch::sqrt(x.into()) as f32).to_bits();
    f32::from_bits(if bits << 1 > f32::INFINITY.to_bits() << 1 { f32::NAN.to_bits() } else { bits })
}

/// The lesser number, with -0 below +0, or NaN if either is NaN.
#[inline(always)]
pub fn minimum(x: f64, y: f64) -> f64 {
    // The two differ only for opposite zeros and for NaN.
    let first = if x < y { x } else { y };
    let second = if y < x { y } else { x };
    canonical(f64::from_bits(first.to_bits() | second.to_bits()))
}

/// The greater number, with +0 above -0, or NaN if either is NaN.
#[inline(always)]
pub fn maximum(x: f64, y: f64) -> f64 {
    canonical(-minimum(-x, -y))
}

/// x - y * trunc(x / y) without any rounding, as C's `fmod`: it has the sign of x.
///
/// This is long division in integers, 11 bits at a step, so it takes at most 186 steps.
#[inline(never)]
pub fn remainder(x: f64, y: f64) -> f64 {
    if !x.is_finite() || y.is_nan() || y == 0.0 {
        return f64::NAN;
    }
    if x.abs() < y.abs() {
        return x;
    }
    let ((mut rest, from), (divisor, to)) = (significand_and_exponent(x), significand_and_exponent(y));
    let mut gap = from - to;
    loop {
        let step = gap.min(11);
        rest = (rest << step) % divisor.max(1);
        gap -= step;
        if gap == 0 {
            return round_bits(rest.into(), to).copysign(x);
        }
    }
}
