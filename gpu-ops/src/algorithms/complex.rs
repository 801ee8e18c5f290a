//! The plain arithmetic of complex numbers. Nothing here guards against overflow on the way.

use crate::Complex;
use crate::arch::fma;

impl Complex {
    #[inline(always)]
    pub(crate) const fn new(re: f64, im: f64) -> Self {
        Self { re, im }
    }

    #[inline(always)]
    pub(crate) fn plus(self, other: Self) -> Self {
        Self::new(self.re + other.re, self.im + other.im)
    }

    #[inline(always)]
    pub(crate) fn minus(self, other: Self) -> Self {
        Self::new(self.re - other.re, self.im - other.im)
    }

    /// The product, with a normwise error of at most 2^-52. The order of the factors can show.
    #[inline(always)]
    pub(crate) fn times(self, other: Self) -> Self {
        Self::new(fma(self.re, other.re, -(self.im * other.im)), fma(self.im, other.re, self.re * other.im))
    }

    #[inline(always)]
    pub(crate) fn times_minus_i(self) -> Self {
        Self::new(self.im, -self.re)
    }

    #[inline(always)]
    pub(crate) fn scaled(self, factor: f64) -> Self {
        Self::new(self.re * factor, self.im * factor)
    }

    #[inline(always)]
    pub(crate) fn conjugate(self) -> Self {
        Self::new(self.re, -self.im)
    }

    /// The greater of the magnitudes of the two parts.
    #[inline(always)]
    pub(crate) fn larger_part(self) -> f64 {
        if self.re.abs() > self.im.abs() { self.re.abs() } else { self.im.abs() }
    }
}
