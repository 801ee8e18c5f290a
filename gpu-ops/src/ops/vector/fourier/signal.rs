//! The input of a transform, which its first pass reads where it lies.

use crate::Complex;
use crate::arch::{afresh, unrolled};
use crate::declare::prelude::*;

/// Complex numbers, each times `factor`.
#[derive(Clone, Copy)]
pub struct Signal<'a> {
    pub elements: Elements<'a>,
    pub factor: f64,
}

#[derive(Clone, Copy)]
pub enum Elements<'a> {
    /// If `reversed`, number j is element -j modulo the length.
    Complex {
        z: In<'a, Complex>,
        reversed: bool,
    },
    Real(In<'a>),
}

impl<'a> Signal<'a> {
    #[inline(always)]
    pub fn stored(z: In<'a, Complex>) -> Self {
        Self { elements: Elements::Complex { z, reversed: false }, factor: 1.0 }
    }

    #[inline(always)]
    pub fn at(self, lane: &Lane, j: usize) -> Complex {
        self.unscaled::<1>(lane, j, 1)[0].scaled(self.factor)
    }

    /// `N` numbers that lie `stride` apart, without the factor.
    #[inline(always)]
    pub fn unscaled<const N: usize>(self, lane: &Lane, first: usize, stride: usize) -> [Complex; N] {
        match self.elements {
            Elements::Complex { z, reversed } => z.spaced(lane, first, stride, reversed),
            Elements::Real(x) => {
                let stride = afresh(stride);
                unrolled(
                    #[inline(always)]
                    |r| Complex::new(x.at(lane, first + r * stride), 0.0),
                )
            }
        }
    }
}
