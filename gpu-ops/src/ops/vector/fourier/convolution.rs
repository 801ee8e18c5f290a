//! Linear convolution: direct sums for a short operand, and two Fourier transforms otherwise.

use super::super::norms::{Norm, scaled_norm};
use super::roots::Roots;
use super::stockham::{padded, padded_bound, stockham};
use crate::Complex;
use crate::arch::{fma, unroll, unrolled};
use crate::declare::plan::Size;
use crate::declare::prelude::*;
use crate::math::bits::{exponent, power_of_two};
use crate::team::GROUP;

/// The longest operand that takes direct sums. **Changing it changes released bits.**
const SHORT: usize = 128;

#[inline(always)]
pub fn convolution_scratch(n: Size, m: Size) -> Size {
    let len = padded_bound(n + m);
    let transforms = 2 * words::<Complex>(len) + Roots::scratch(len);
    n.min(m).with(transforms, |shorter, words| Some(if shorter > SHORT as i64 { words } else { 0 }))
}

/// A power of two that may lie beyond the range, as two factors.
#[derive(Clone, Copy)]
struct Scale(f64, f64);

impl Scale {
    fn new(exponent: i32) -> Self {
        let exponent = exponent.clamp(-2044, 2044);
        Self(power_of_two(exponent / 2), power_of_two(exponent - exponent / 2))
    }

    #[inline(always)]
    fn of(self, x: f64) -> f64 {
        x * self.0 * self.1
    }
}

/// The exponent of the Euclidean length of `x`, unless that is zero.
fn length_exponent(team: &impl Team, x: In) -> Option<i32> {
    let (norm, shift) = scaled_norm(team, x, Norm::Euclidean);
    (norm > 0.0).then(|| exponent(norm) + shift)
}

pub fn convolve(team: &impl Team, mut out: Out, x: In, y: In, mut scratch: Scratch) -> Outcome<Done> {
    let (long, short) = if x.len() >= y.len() { (x, y) } else { (y, x) };
    let (Some(long_exponent), Some(short_exponent)) =
        (length_exponent(team, long), length_exponent(team, short))
    else {
        team.clear(&mut out, 0.0);
        return out.finite();
    };
    let total = long_exponent + short_exponent;
    if short.len() <= SHORT {
        // Scaling the short operand alone keeps every product that matters clear of both ends of the range.
        let excess = total - total.clamp(-900, 900);
        finite(direct(team, &mut out, long, short, excess))?;
        return out.finite();
    }
    // The imaginary part of (x + i y) * (x + i y) is 2 x * y. Equal lengths keep its error in proportion.
    let len = padded(out.len());
    let (long_scale, short_scale) = (Scale::new(-long_exponent), Scale::new(-short_exponent));
    let roots = Roots::new(team, len, &mut scratch)?;
    let (mut data, mut spare) = (scratch.take(len)?, scratch.take(len)?);
    team.fill(&mut data, 2, move |lane, j| {
        Complex::new(long_scale.of(or_zero(lane, long, j)), short_scale.of(or_zero(lane, short, j)))
    });
    stockham(team, &mut data, &mut spare, roots);
    team.update(
        &mut data,
        2,
        #[inline(always)]
        |_, _, z| z.times(z).conjugate(),
    );
    stockham(team, &mut data, &mut spare, roots);
    let (unscale, divisor) = (Scale::new(total), -2.0 * len as f64);
    team.emit(out, data.view(), move |z| unscale.of(z.im / divisor))
}

#[inline(always)]
fn or_zero(lane: &Lane, x: In, index: usize) -> f64 {
    if index < x.len() { x.at(lane, index) } else { 0.0 }
}

/// Sums on a scale of 2^-`excess`, and tells whether all results are finite.
fn direct(team: &impl Team, out: &mut Out, long: In, short: In, excess: i32) -> bool {
    let (down, up) = (Scale::new(-excess), Scale::new(excess));
    team.fill_groups(
        out,
        Fill::Checked,
        #[inline(always)]
        move |lane, g| {
            let (first, mut sums) = (g * GROUP, [0.0; GROUP]);
            let mut values: [f64; GROUP] = unrolled(
                #[inline(always)]
                |k| or_zero(lane, long, first + k),
            );
            for j in 0..short.len() {
                let (weight, earlier) =
                    (down.of(short.at(lane, j)), or_zero(lane, long, first.wrapping_sub(j + 1)));
                unroll::<GROUP>(
                    #[inline(always)]
                    |k| sums[k] = fma(values[k], weight, sums[k]),
                );
                values = unrolled(
                    #[inline(always)]
                    |k| if k == 0 { earlier } else { values[k - 1] },
                );
            }
            sums.map(|sum| up.of(sum))
        },
    )
}
