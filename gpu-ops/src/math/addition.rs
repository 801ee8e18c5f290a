//! The addition formula that the circular and hyperbolic functions share.
//!
//! If f'' = -f, then f(a + r) = f(a) cos r + f'(a) sin r; if f'' = f, the same holds with cosh and
//! sinh. Here a is a multiple of a step and |r| < 2^-7.3 is at most about half of it, so the sum
//! is at least half of each term, and f(a) is either zero or the larger term.

use super::bits::power_of_two;
use super::double::Double;
use super::estimate::{Estimate, ROUNDING};
use super::table::polynomial;
use super::tables::exp::{EVEN, ODD};
use crate::arch::fma;

/// f and its derivative at a.
#[derive(Clone, Copy)]
pub struct Tangent {
    pub value: Double,
    pub slope: Double,
    /// f'' / f, which is 1 or -1.
    pub curvature: f64,
}

/// The relative error that does not shrink with r: that of the tangent, and of sums of low parts.
const FLOOR: f64 = power_of_two(-94);

impl Tangent {
    /// The tangent of f'.
    #[inline(always)]
    pub fn derivative(self) -> Self {
        Self { value: self.slope, slope: self.value.times_exactly(self.curvature), ..self }
    }

    /// f(a + r), where r need not be normalised. The bound leaves out 6 roundings of `slope * r.low`.
    #[inline(always)]
    pub fn expand(self, r: Double) -> Estimate {
        let Self { value, slope, curvature } = self;
        let rounded = r.high + r.low;
        let square = rounded * rounded;
        let even = polynomial(square, [curvature / 2.0, 1.0 / 24.0, curvature / 720.0]);
        let odd = polynomial(square, [curvature / 6.0, 1.0 / 120.0, curvature / 5040.0]);
        let high = fma(slope.high, r.high, value.high);
        let rounding = fma(slope.high, r.high, value.high - high);
        let linear = fma(slope.high, r.low, fma(slope.low, rounded, value.low)) + rounding;
        let low = fma(square, fma(value.high, even, slope.high * rounded * odd), linear);
        // Relative to the result, the even term is below r^2 and carries 8 roundings, the test's
        // included; the odd term is below r^2 / 6 and carries 12.
        Estimate::within(Double { high, low }, fma(square, 10.5 * ROUNDING, FLOOR))
    }

    /// f(a + r) in double-double.
    #[inline(never)]
    pub fn refine(self, r: Double) -> Estimate {
        let square = (r * r).times_exactly(self.curvature);
        Estimate::within(
            self.value * square.polynomial(&EVEN) + self.slope * r * square.polynomial(&ODD),
            FLOOR,
        )
    }
}
