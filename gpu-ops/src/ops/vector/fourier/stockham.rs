//! The fast Fourier transform of a length whose prime factors are at most 7, in Stockham's
//! self-sorting form. **The order of the passes decides released bits.**
//!
//! Before a pass of radix r, the data holds r * stride interleaved transforms; the pass joins them r
//! at a time into `stride` longer ones. Neighbouring butterflies write neighbouring elements.

use core::f64::consts::FRAC_1_SQRT_2;

use super::roots::{Roots, root};
use crate::Complex;
use crate::arch::{fma, unroll, unrolled};
use crate::declare::plan::Size;
use crate::declare::prelude::*;

/// The radix of the next pass, or 1 if `len` has no small factor.
fn radix(len: usize) -> usize {
    match len {
        _ if len.is_multiple_of(8) && len % 32 != 16 => 8,
        _ if len.is_multiple_of(4) => 4,
        _ if len.is_multiple_of(2) => 2,
        _ if len.is_multiple_of(3) => 3,
        _ if len.is_multiple_of(5) => 5,
        _ if len.is_multiple_of(7) => 7,
        _ => 1,
    }
}

/// Whether [`stockham`] takes this length.
pub fn is_smooth(mut len: usize) -> bool {
    while len > 1 && radix(len) > 1 {
        len /= radix(len).max(1);
    }
    len == 1
}

/// A smooth length from `len` to [`padded_bound`].
pub fn padded(len: usize) -> usize {
    let shift = len.max(8).ilog2() - 3;
    let leading = (len + (1 << shift) - 1) >> shift;
    (if matches!(leading, 11 | 13) { leading + 1 } else { leading }) << shift
}

#[inline(always)]
pub fn padded_bound(len: Size) -> Size {
    len + len.div_ceil(5)
}

/// Transforms `data`, whose length is the order of `roots`. The two views may trade places.
#[inline(never)]
pub fn stockham<'a>(
    team: &impl Team,
    data: &mut Out<'a, Complex>,
    spare: &mut Out<'a, Complex>,
    roots: Roots,
) {
    let mut stride = data.len();
    while stride > 1 && radix(stride) > 1 {
        let radix = radix(stride).max(1);
        stride /= radix;
        let step = (data.view(), stride, roots);
        match radix {
            8 => pass(team, spare, step, eight),
            4 => pass(team, spare, step, four),
            2 => pass(team, spare, step, |[a, b]| [a.plus(b), a.minus(b)]),
            3 => odd_pass::<3>(team, spare, step),
            5 => odd_pass::<5>(team, spare, step),
            _ => odd_pass::<7>(team, spare, step),
        }
        core::mem::swap(data, spare);
    }
}

#[inline(always)]
fn pass<const RADIX: usize>(
    team: &impl Team,
    to: &mut Out<Complex>,
    (from, stride, roots): (In<Complex>, usize, Roots),
    butterfly: impl Fn([Complex; RADIX]) -> [Complex; RADIX] + Copy + Sync,
) {
    team.each(
        to.matrix(RADIX, from.len() / RADIX).tiles(RADIX, 1),
        8 * RADIX,
        #[inline(always)]
        move |lane, j, mut column| {
            let within = (j as u32 % (stride as u32).max(1)) as usize;
            let power = j - within;
            let mut values: [Complex; RADIX] = unrolled(
                #[inline(always)]
                |r| from.at(lane, power * RADIX + r * stride + within),
            );
            if power > 0 {
                // Powers of two come from the tables, and the others are products of those.
                let mut twiddles = [Complex::new(1.0, 0.0); RADIX];
                unroll::<RADIX>(
                    #[inline(always)]
                    |r| {
                        if r > 0 {
                            let rest = r & (r - 1);
                            twiddles[r] = match rest {
                                0 => roots.at(lane, power * r),
                                _ => twiddles[rest].times(twiddles[r - rest]),
                            };
                            values[r] = values[r].times(twiddles[r]);
                        }
                    },
                );
            }
            let values = butterfly(values);
            unroll::<RADIX>(
                #[inline(always)]
                |k| column.set(lane, k, 0, values[k]),
            );
        },
    );
}

#[inline(always)]
fn four([a, b, c, d]: [Complex; 4]) -> [Complex; 4] {
    let (even, odd) = ([a.plus(c), a.minus(c)], [b.plus(d), b.minus(d).times_minus_i()]);
    [even[0].plus(odd[0]), even[1].plus(odd[1]), even[0].minus(odd[0]), even[1].minus(odd[1])]
}

#[inline(always)]
fn eight(z: [Complex; 8]) -> [Complex; 8] {
    let (even, [a, b, c, d]) = (four([z[0], z[2], z[4], z[6]]), four([z[1], z[3], z[5], z[7]]));
    let eighth_turn = |z: Complex| z.plus(z.times_minus_i()).scaled(FRAC_1_SQRT_2);
    let odd = [a, eighth_turn(b), c.times_minus_i(), eighth_turn(d).times_minus_i()];
    unrolled(
        #[inline(always)]
        |k| if k < 4 { even[k].plus(odd[k]) } else { even[k % 4].minus(odd[k % 4]) },
    )
}

/// Inputs r and `RADIX - r` meet conjugate roots, and so do those outputs, which saves three
/// quarters of the products.
#[inline(always)]
fn odd_pass<const RADIX: usize>(team: &impl Team, to: &mut Out<Complex>, step: (In<Complex>, usize, Roots)) {
    let roots: [Complex; RADIX] = unrolled(|k| root(k, RADIX, 0.0));
    pass(
        team,
        to,
        step,
        #[inline(always)]
        move |z: [Complex; RADIX]| {
            let add = |total: Complex, z: Complex, factor| {
                Complex::new(fma(z.re, factor, total.re), fma(z.im, factor, total.im))
            };
            unrolled(
                #[inline(always)]
                |k| {
                    let (mut cosines, mut sines) = (z[0], Complex::new(0.0, 0.0));
                    unroll::<RADIX>(
                        #[inline(always)]
                        |r| {
                            if r > RADIX / 2 {
                                let root = roots[r * k.min(RADIX - k) % RADIX];
                                cosines = add(cosines, z[r].plus(z[RADIX - r]), root.re);
                                sines = add(sines, z[r].minus(z[RADIX - r]), root.im);
                            }
                        },
                    );
                    match k {
                        0 => cosines,
                        _ if k <= RADIX / 2 => cosines.minus(sines.times_minus_i()),
                        _ => cosines.plus(sines.times_minus_i()),
                    }
                },
            )
        },
    );
}
