//! The input of a transform, which its first pass reads where it lies.

use crate::Complex;
use crate::arch::unrolled;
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
    Complex { z: In<'a, Complex>, reversed: bool },
    /// If `paired`, two neighbours are the parts of one number.
    Real { x: In<'a>, paired: bool },
}

impl<'a> Signal<'a> {
    #[inline(always)]
    pub fn stored(z: In<'a, Complex>) -> Self {
        Self { elements: Elements::Complex { z, reversed: false }, factor: 1.0 }
    }

    #[inline(always)]
    pub fn at(self, lane: &Lane, j: usize) -> Complex {
        self.unscaled::<1>(lane, j, 0)[0].scaled(self.factor)
    }

    /// `N` numbers that lie `stride` apart, without the factor.
    #[inline(always)]
    pub fn unscaled<const N: usize>(self, lane: &Lane, first: usize, stride: usize) -> [Complex; N] {
        match self.elements {
            Elements::Complex { z, reversed } => {
                let (start, step) =
                    if reversed { (z.len() - first, stride.wrapping_neg()) } else { (first, stride) };
                unrolled(
                    #[inline(always)]
                    |r| {
                        z.at(
                            lane,
                            if r == 0 && first == 0 { 0 } else { start.wrapping_add(step.wrapping_mul(r)) },
                        )
                    },
                )
            }
            Elements::Real { x, paired } => unrolled(
                #[inline(always)]
                |r| {
                    let index = (first + r * stride) << u32::from(paired);
                    Complex::new(x.at(lane, index), if paired { x.at(lane, index + 1) } else { 0.0 })
                },
            ),
        }
    }
}
