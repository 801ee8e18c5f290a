//! The symmetries that a transform has in mathematics, and loses to rounding.

use crate::Complex;
use crate::declare::prelude::*;

/// What holds exactly of a sequence of n complex numbers.
#[derive(Clone, Copy)]
pub struct Symmetry {
    /// No element has an imaginary part.
    pub real: bool,
    /// Element -k modulo n is the conjugate of element k.
    pub mirrored: bool,
}

impl Symmetry {
    pub const NONE: Self = Self { real: false, mirrored: false };

    /// For at least one number.
    #[inline(never)]
    pub fn of(team: &impl Team, z: In<Complex>) -> Self {
        if team.read(z, 0).im != 0.0 {
            return Self::NONE;
        }
        let pairs = from_fn(z.len() / 2, move |lane, k| (z.at(lane, k + 1), z.at(lane, z.len() - 1 - k)));
        Self {
            real: team.all(z, |z| z.im == 0.0),
            mirrored: team.all(pairs, |(z, mirror)| (z.re == mirror.re) & (z.im == -mirror.im)),
        }
    }

    /// A transform in either direction exchanges the two.
    #[inline(always)]
    pub fn transformed(self) -> Self {
        Self { real: self.mirrored, mirrored: self.real }
    }

    /// Removes the rounding errors that break it. The lower half decides the upper.
    #[inline(never)]
    pub fn impose(self, team: &impl Team, z: &mut Out<Complex>) {
        let n = z.len();
        if self.real {
            team.transform(z, |z| Complex::new(z.re, 0.0));
        }
        if self.mirrored {
            team.single(|lane| {
                z.set(lane, 0, Complex::new(z.at(lane, 0).re, 0.0));
                if n.is_multiple_of(2) {
                    z.set(lane, n / 2, Complex::new(z.at(lane, n / 2).re, 0.0));
                }
            });
            let (lower, mut upper) = z.reborrow().split(n / 2 + 1);
            let lower = lower.into_view();
            let count = upper.len();
            let mirrors = from_fn(count, move |lane, k| lower.at(lane, count - k));
            team.map(&mut upper, mirrors, |z| Complex::new(z.re, 0.0 - z.im));
        }
    }
}
