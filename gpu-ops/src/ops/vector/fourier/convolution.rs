//! Linear convolution. **Which method takes which lengths decides released bits.**
//!
//! A short operand takes direct sums. One of moderate length meets a far longer one in blocks, whose
//! transforms stay in the cache. Otherwise two transforms take both whole.
//!
//! A transform's error is the same in every element, and drowns the small ones. So version 2 takes
//! direct sums as far as their time is bearable.

use super::roots::Roots;
use super::stockham::{convolve_cyclically, padded, padded_bound, stockham};
use crate::Complex;
use crate::algorithms::norms::{Norm, scaled_norm};
use crate::arch::{fma, unroll, unrolled};
use crate::declare::plan::Size;
use crate::declare::prelude::*;
use crate::math::bits::{exponent, power_of_two};
use crate::ops::vector::rolling_products::eight_dots;
use crate::team::GROUP;
use crate::team::groups::{read_group, write_group};

/// The longest operand that always takes direct sums.
const SHORT: usize = 128;
/// The most multiply-adds for which [`convolve_directly`] takes direct sums with a longer one.
const DIRECT_TERMS: usize = 1 << 32;
/// Direct sums are scaled only if the operands' Euclidean lengths have a product beyond 2^±900.
const SAFE_EXPONENT: i32 = 900;
/// The longest transform of a block.
const LARGEST_BLOCK: usize = 1 << 14;

#[inline(always)]
pub fn convolution_scratch(n: Size, m: Size) -> Size {
    let len = padded_bound(n + m);
    let transforms = 2 * words::<Complex>(len) + Roots::scratch(len);
    n.min(m).with(transforms, |shorter, words| Some(if shorter > SHORT as i64 { words } else { 0 }))
}

/// Long direct sums are worth a thread for each group of results.
#[inline(always)]
pub fn convolution_work(n: Size, m: Size) -> Size {
    n.min(m).with(2 * (n + m), |shorter, work| Some(if shorter > SHORT as i64 { work } else { 0 }))
}

/// A power of two that may lie beyond the range, as two factors.
#[derive(Clone, Copy)]
struct Scale {
    first: f64,
    second: f64,
}

impl Scale {
    fn new(exponent: i32) -> Self {
        let exponent = exponent.clamp(-2044, 2044);
        Self { first: power_of_two(exponent / 2), second: power_of_two(exponent - exponent / 2) }
    }

    #[inline(always)]
    fn of(self, x: f64) -> f64 {
        x * self.first * self.second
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
        let excess = total - total.clamp(-SAFE_EXPONENT, SAFE_EXPONENT);
        finite(direct(team, &mut out, Fill::Checked, long, short, excess))?;
        return out.finite();
    }
    let long = Scaled { values: long, scale: Scale::new(-long_exponent) };
    let short = Scaled { values: short, scale: Scale::new(-short_exponent) };
    let block = (4 * short.values.len()).next_power_of_two();
    let unscale = Scale::new(total);
    if block <= LARGEST_BLOCK && 4 * block <= out.len() {
        in_blocks(team, &mut out, (long, short), block, unscale, scratch)?;
        return out.checked(team);
    }
    // The imaginary part of (x + i y) * (x + i y) is 2 x * y. Equal lengths keep its error in proportion.
    let len = padded(out.len());
    let roots = Roots::new(team, len, &mut scratch)?;
    let mut data = scratch.take(len)?;
    let mut spare = scratch.take(len)?;
    pack(team, &mut data, (long, 0), (short, 0));
    convolve_cyclically(team, &mut data, &mut spare, None, roots);
    team.emit(out, data.view(), move |z| unscale.of(z.im / (-2.0 * len as f64)))
}

/// Direct sums up to [`DIRECT_TERMS`], and [`convolve`] beyond.
pub fn convolve_directly(
    team: &impl Team,
    mut out: Out,
    x: In,
    y: In,
    mut scratch: Scratch,
) -> Outcome<Done> {
    let (long, short) = if x.len() >= y.len() { (x, y) } else { (y, x) };
    if short.len() > SHORT && long.len() * short.len() > DIRECT_TERMS {
        return convolve(team, out, x, y, scratch);
    }
    let (Some(long_exponent), Some(short_exponent)) =
        (length_exponent(team, long), length_exponent(team, short))
    else {
        team.clear(&mut out, 0.0);
        return out.finite();
    };
    // Scaling down would lose the small elements, so only the sums that overflow are taken that way.
    let total = long_exponent + short_exponent;
    for (mode, excess) in
        [(Fill::Checked, (total + SAFE_EXPONENT).min(0)), (Fill::Mend, total - SAFE_EXPONENT)]
    {
        let is_finite = if short.len() <= SHORT {
            direct(team, &mut out, mode, long, short, excess)
        } else {
            long_direct(team, &mut out, mode, (long, short), excess, scratch.lend())?
        };
        if is_finite {
            return out.finite();
        }
    }
    Err(Reason::NotFinite.into())
}

/// An operand, and the scale that brings its Euclidean length near 1.
#[derive(Clone, Copy)]
struct Scaled<'a> {
    values: In<'a>,
    scale: Scale,
}

/// Fills the real and the imaginary parts, each with an operand from an index on, which may wrap below 0.
#[inline(never)]
fn pack(team: &impl Team, data: &mut Out<Complex>, re: (Scaled, usize), im: (Scaled, usize)) {
    team.fill(data, 2, move |lane, j| {
        let part = |(Scaled { values, scale }, first): (Scaled, usize)| {
            scale.of(or_zero(lane, values, first.wrapping_add(j)))
        };
        Complex::new(part(re), part(im))
    });
}

/// Overlap-save, with two neighbouring blocks as the parts of one transform of length `len`.
#[inline(always)]
fn in_blocks(
    team: &impl Team,
    out: &mut Out,
    (long, short): (Scaled, Scaled),
    len: usize,
    unscale: Scale,
    mut scratch: Scratch,
) -> Outcome<()> {
    let roots = Roots::new(team, len, &mut scratch)?;
    let overlap = short.values.len() - 1;
    let mut filter = scratch.take(len)?;
    let mut spare = scratch.take(len)?;
    pack(team, &mut filter, (short, 0), (short, len));
    stockham(team, None, &mut filter, &mut spare, roots);
    let filter = filter.view();
    let step = len - overlap;
    let share = 1.0 / len as f64;
    let mut buffers = scratch.take(out.len().div_ceil((2 * step).max(1)) * 2 * len)?;
    team.segments(
        (out.chunks(2 * step), buffers.chunks(2 * len)),
        64 * len,
        move |team, k, (mut out, buffers)| {
            let (mut data, mut spare) = buffers.split(len);
            let first = (2 * step * k).wrapping_sub(overlap);
            pack(team, &mut data, (long, first), (long, first.wrapping_add(step)));
            convolve_cyclically(team, &mut data, &mut spare, Some(filter), roots);
            let data = data.view().skip(overlap);
            team.fill(&mut out, 2, move |lane, i| {
                unscale.of(share * if i < step { data.at(lane, i).re } else { -data.at(lane, i - step).im })
            });
        },
    );
    Ok(())
}

#[inline(always)]
fn or_zero(lane: &Lane, x: In, index: usize) -> f64 {
    if index < x.len() { x.at(lane, index) } else { 0.0 }
}

/// Sums on a scale of 2^-`excess`, and tells whether all results are finite.
fn direct(team: &impl Team, out: &mut Out, mode: Fill, long: In, short: In, excess: i32) -> bool {
    let (down, up) = (Scale::new(-excess), Scale::new(excess));
    team.fill_groups(
        out,
        mode,
        #[inline(always)]
        move |lane, g| {
            let first = g * GROUP;
            let mut sums = [0.0; GROUP];
            let mut values: [f64; GROUP] = unrolled(
                #[inline(always)]
                |k| or_zero(lane, long, first + k),
            );
            for j in 0..short.len() {
                let weight = down.of(short.at(lane, j));
                let earlier = or_zero(lane, long, first.wrapping_sub(j + 1));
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

/// As [`direct`], as the rolling dot product of `long` between zeros with `short` in reverse.
#[inline(never)]
fn long_direct(
    team: &impl Team,
    out: &mut Out,
    mode: Fill,
    (long, short): (In, In),
    excess: i32,
    mut scratch: Scratch,
) -> Outcome<bool> {
    let down = Scale::new(-excess);
    let up = Scale::new(excess);
    let margin = short.len() - 1;
    let mut framed = scratch.take(long.len() + 2 * margin)?;
    let mut weights = scratch.take(short.len())?;
    team.fill(&mut framed, 1, move |lane, i| or_zero(lane, long, i.wrapping_sub(margin)));
    team.fill(&mut weights, 1, move |lane, j| down.of(short.at(lane, margin - j)));
    let (framed, weights) = (framed.view(), weights.view());
    team.each(
        out.chunks(GROUP),
        GROUP + short.len(),
        #[inline(always)]
        move |lane, g, piece| {
            // The weights before the first and from the end on meet only zeros.
            let first = margin.saturating_sub((g + 1) * GROUP) / GROUP * GROUP;
            let end = margin + long.len() - g * GROUP;
            let sums = eight_dots(lane, framed.skip(first), weights.take(end).skip(first), g);
            let earlier = if mode == Fill::Mend { read_group(lane, piece.view()) } else { [f64::NAN; GROUP] };
            let results = unrolled(
                #[inline(always)]
                |k| if earlier[k].is_finite() { earlier[k] } else { up.of(sums[k]) + 0.0 },
            );
            write_group(lane, piece, results);
        },
    );
    Ok(team.all(out.view(), f64::is_finite))
}
