//! The fast Fourier transform of a length whose prime factors are at most 7, in Stockham's
//! self-sorting form. **The order of the passes decides released bits.**
//!
//! Before a pass of radix r, the data holds r * stride interleaved transforms; the pass joins them r
//! at a time into `stride` longer ones. Neighbouring butterflies write neighbouring elements. Two
//! passes of radix 16 touch the data in closed sets of 256, so a GPU joins them without changing a bit.

use core::f64::consts::FRAC_1_SQRT_2;

use super::roots::{Roots, root};
use super::signal::Signal;
use crate::Complex;
use crate::arch::{fma, unroll, unrolled};
use crate::declare::plan::Size;
use crate::declare::prelude::*;

/// The radix of the next pass, or 1 if `len` has no small factor. Sixteens come last, which keeps
/// the strides before them whole cache lines.
fn radix(len: usize) -> usize {
    match len {
        _ if len.is_multiple_of(7) => 7,
        _ if len.is_multiple_of(5) => 5,
        _ if len.is_multiple_of(3) => 3,
        _ if len.is_multiple_of(2) => 2 << ((len.trailing_zeros() - 1) % 4),
        _ => 1,
    }
}

/// Whether the team joins the next pass over `len` with a sixteen. An eight joins only the odd one out.
#[inline(always)]
fn joins<T: Team>(len: usize) -> bool {
    let radix = radix(len);
    let bits = len.trailing_zeros();
    T::TUNING.joins_fourier_passes && ((radix == 16 && bits >= 8) || (radix == 8 && bits % 8 == 7))
}

/// How many passes over memory [`stockham`] makes, if it takes this length.
pub fn passes<T: Team>(_: &T, mut len: usize) -> Option<u32> {
    let mut passes = 0;
    while len > 1 && radix(len) > 1 {
        let joined = if joins::<T>(len) { 16 } else { 1 };
        (len, passes) = (len / radix(len).max(1) / joined, passes + 1);
    }
    (len == 1).then_some(passes)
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

/// Transforms `input`, or else `data` itself, into `data`, whose length is the order of `roots` and
/// above 1. The two views trade places in each pass.
#[inline(never)]
#[expect(
    clippy::redundant_closure,
    reason = "only a closure can be forced into the loop, where `fma` is one instruction"
)]
pub fn stockham<'a, T: Team>(
    team: &T,
    input: Option<Signal>,
    data: &mut Out<'a, Complex>,
    spare: &mut Out<'a, Complex>,
    roots: Roots,
) {
    let mut stride = data.len();
    while stride > 1 && radix(stride) > 1 {
        let radix = radix(stride).max(1);
        let from = input.filter(|_| stride == data.len()).unwrap_or(Signal::stored(data.view()));
        let joined = joins::<T>(stride);
        stride /= if joined { 16 * radix } else { radix }.max(1);
        let step = (from, stride, roots);
        match radix {
            // The constant spares other teams the compiling of joined passes.
            16 if const { T::TUNING.joins_fourier_passes } && joined => joined_pass(
                team,
                spare,
                step,
                #[inline(always)]
                |z| sixteen(z),
            ),
            _ if const { T::TUNING.joins_fourier_passes } && joined => joined_pass(
                team,
                spare,
                step,
                #[inline(always)]
                |z| eight(z),
            ),
            16 => pass(
                team,
                spare,
                step,
                #[inline(always)]
                |z| sixteen(z),
            ),
            8 => pass(
                team,
                spare,
                step,
                #[inline(always)]
                |z| eight(z),
            ),
            4 => pass(team, spare, step, four),
            2 => pass(team, spare, step, |[a, b]| [a.plus(b), a.minus(b)]),
            3 => odd_pass::<3>(team, spare, step),
            5 => odd_pass::<5>(team, spare, step),
            _ => odd_pass::<7>(team, spare, step),
        }
        core::mem::swap(data, spare);
    }
}

/// Replaces `data` with its length times the conjugate of its cyclic convolution with a filter, given
/// that filter's transform, or else with itself.
#[inline(never)]
pub fn convolve_cyclically<'a>(
    team: &impl Team,
    data: &mut Out<'a, Complex>,
    spare: &mut Out<'a, Complex>,
    filter: Option<In<Complex>>,
    roots: Roots,
) {
    stockham(team, None, data, spare, roots);
    team.update(
        data,
        4,
        #[inline(always)]
        move |lane, k, z| z.times(filter.map_or(z, |filter| filter.at(lane, k))).conjugate(),
    );
    stockham(team, None, data, spare, roots);
}

#[inline(always)]
fn pass<const RADIX: usize>(
    team: &impl Team,
    to: &mut Out<Complex>,
    (from, stride, roots): (Signal, usize, Roots),
    butterfly: impl Fn([Complex; RADIX]) -> [Complex; RADIX] + Copy + Sync,
) {
    let butterflies = to.len() / RADIX;
    team.each(
        to.matrix(RADIX, butterflies).strips(RADIX),
        8 * RADIX,
        #[inline(always)]
        move |lane, j, mut column| {
            let within = (j as u32 % (stride as u32).max(1)) as usize;
            let power = j - within;
            let values = from.unscaled(lane, power * RADIX + within, stride);
            let values = butterfly(twiddled(lane, values, power, from.factor, roots));
            column.set_spaced(lane, (0, 0), 1, values);
        },
    );
}

/// A pass, and the pass of radix 16 after it. The stride is that of the second, a power of two.
#[inline(never)]
fn joined_pass<const RADIX: usize>(
    team: &impl Team,
    to: &mut Out<Complex>,
    (from, stride, roots): (Signal, usize, Roots),
    butterfly: impl Fn([Complex; RADIX]) -> [Complex; RADIX] + Copy + Sync,
) {
    let sets = to.len() / (16 * RADIX);
    team.two_passes(
        &mut to.matrix(16 * RADIX, sets),
        #[inline(always)]
        move |lane, set, r| {
            let within = set & (stride - 1);
            let power = 16 * (set - within);
            let values = from.unscaled(lane, power * RADIX + r * stride + within, 16 * stride);
            butterfly(twiddled(lane, values, power, from.factor, roots))
        },
        #[inline(always)]
        move |lane, set, k, values| {
            sixteen(twiddled(lane, values, k * sets + (set & !(stride - 1)), 1.0, roots))
        },
    );
}

/// Value r times root r * `power`. Only the first pass has a factor, and all its powers are 0.
#[inline(always)]
fn twiddled<const RADIX: usize>(
    lane: &Lane,
    mut values: [Complex; RADIX],
    power: usize,
    factor: f64,
    roots: Roots,
) -> [Complex; RADIX] {
    if power == 0 {
        return unrolled(
            #[inline(always)]
            |r| values[r].scaled(factor),
        );
    }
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
    values
}

#[inline(always)]
fn four([a, b, c, d]: [Complex; 4]) -> [Complex; 4] {
    let even = [a.plus(c), a.minus(c)];
    let odd = [b.plus(d), b.minus(d).times_minus_i()];
    [even[0].plus(odd[0]), even[1].plus(odd[1]), even[0].minus(odd[0]), even[1].minus(odd[1])]
}

#[inline(always)]
fn eighth_turn(z: Complex) -> Complex {
    z.plus(z.times_minus_i()).scaled(FRAC_1_SQRT_2)
}

#[inline(always)]
fn eight(z: [Complex; 8]) -> [Complex; 8] {
    let (even, [a, b, c, d]) = (four([z[0], z[2], z[4], z[6]]), four([z[1], z[3], z[5], z[7]]));
    let odd = [a, eighth_turn(b), c.times_minus_i(), eighth_turn(d).times_minus_i()];
    unrolled(
        #[inline(always)]
        |k| if k < 4 { even[k].plus(odd[k]) } else { even[k % 4].minus(odd[k % 4]) },
    )
}

/// Four transforms of four, twiddles, and four more.
#[inline(always)]
fn sixteen(z: [Complex; 16]) -> [Complex; 16] {
    /// e^(-i pi / 8) and its cube.
    const ROOT: Complex = Complex::new(0.9238795325112867, -0.3826834323650898);
    const CUBE: Complex = Complex::new(-ROOT.im, -ROOT.re);
    let [a, b, c, d]: [_; 4] = unrolled(
        #[inline(always)]
        |r| four([z[r], z[r + 4], z[r + 8], z[r + 12]]),
    );
    let quarters = [
        four([a[0], b[0], c[0], d[0]]),
        four([a[1], b[1].times(ROOT), eighth_turn(c[1]), d[1].times(CUBE)]),
        four([a[2], eighth_turn(b[2]), c[2].times_minus_i(), eighth_turn(d[2]).times_minus_i()]),
        four([a[3], b[3].times(CUBE), eighth_turn(c[3]).times_minus_i(), d[3].times(ROOT.scaled(-1.0))]),
    ];
    unrolled(
        #[inline(always)]
        |k| quarters[k % 4][k / 4],
    )
}

/// Inputs r and `RADIX - r` meet conjugate roots, and so do those outputs, which saves three
/// quarters of the products.
#[inline(always)]
fn odd_pass<const RADIX: usize>(team: &impl Team, to: &mut Out<Complex>, step: (Signal, usize, Roots)) {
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
                    let mut cosines = z[0];
                    let mut sines = Complex::new(0.0, 0.0);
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
