//! The orthonormal transforms of Haar, and of Walsh and Hadamard.
//!
//! Both take plain sums and differences and scale each result once, so the normwise error is about
//! 2^-53 for each level.

use core::f64::consts::FRAC_1_SQRT_2;

use super::construction::copy;
use crate::algorithms::moments::{extreme_exponent, largest_of};
use crate::arch::{unroll, unrolled};
use crate::declare::prelude::*;
use crate::math::bits::power_of_two;
use crate::team::GROUP;

operations! {
    /// The full Haar transform. Neighbours are paired into sums and differences, each over sqrt 2. The
    /// result is the transform of the sums, then the differences, then the unpaired last element if n is odd.
    #[operation("transform.haar@1", family = 7, opcode = 11, Stable, "O(n)")]
    #[invalid("n = 0")]
    #[cases(
        "[4, 2, 5, 5] => ~[8, -2, 1.4142135623730951, 0]",
        "[1, 1, 7] => ~[1.4142135623730951, 0, 7]",
        "[1e308, 1e308] => ~[1.4142135623730951e308, 0]",
        "[] => invalid",
    )]
    fn haar(x: Vector[n](U)) -> Vector[n](U) {
        requires n > 0;
        scratch n + 2;
        |team, out, scratch| haar(team, out, x, scratch)
    }

    /// Element k is the sum of the x_j over sqrt n, each negated if j and k share an odd number of set
    /// bits. The transform is its own inverse.
    #[operation("transform.walsh-hadamard@1", family = 7, opcode = 12, Stable, "O(n log n)")]
    #[invalid("n is not a power of two")]
    #[cases(
        "[1, 2, 3, 4] => [5, -1, -2, 0]",
        "[1e308, 1e308] => ~[1.4142135623730951e308, 0]",
        "[1, 2, 3] => invalid",
    )]
    #[samples(x = PowerOfTwo)]
    fn walsh_hadamard(x: Vector[n](U)) -> Vector[n](U) {
        requires n.count_ones() == 1;
        scratch n;
        |team, out, scratch| walsh_hadamard(team, out, x, scratch)
    }
}

/// A power of two that brings extreme data near 1, and its inverse.
fn scales(team: &impl Team, x: In) -> (f64, f64) {
    let exponent = extreme_exponent(largest_of(team, x));
    (power_of_two(-exponent), power_of_two(exponent))
}

/// 2^(-levels / 2).
fn normaliser(levels: u32) -> f64 {
    power_of_two(-(levels as i32 / 2)) * if levels % 2 == 1 { FRAC_1_SQRT_2 } else { 1.0 }
}

fn haar(team: &impl Team, mut out: Out, x: In, mut scratch: Scratch) -> Outcome<Done> {
    let (down, up) = scales(team, x);
    let mut sums = scratch.take(x.len().div_ceil(2))?;
    let mut held = scratch.take(x.len().div_ceil(4))?;
    let mut len = x.len();
    let mut level = 0;
    while len > 0 {
        let (values, down) = if level == 0 { (x, down) } else { (held.view(), 1.0) };
        let pairs = len / 2;
        let paired = normaliser(level + 1);
        let unpaired = normaliser(level);
        team.each(
            (sums.chunks(1), out.slice(pairs, len - pairs).chunks(1)),
            4,
            #[inline(always)]
            move |lane, j, (mut sum, mut detail)| {
                let first = values.at(lane, 2 * j);
                if j < pairs {
                    let first = first * down;
                    let second = values.at(lane, 2 * j + 1) * down;
                    sum.set(lane, 0, first + second);
                    detail.set(lane, 0, (first - second) * paired * up);
                } else {
                    detail.set(lane, 0, if level == 0 { first } else { first * unpaired * up });
                }
            },
        );
        (sums, held, len, level) = (held, sums, pairs, level + 1);
    }
    if up < power_of_two(1000) { out.finite() } else { out.checked(team) }
}

/// Each pass transforms up to three leading bits of the index and moves them to its end.
fn walsh_hadamard(team: &impl Team, mut out: Out, x: In, mut scratch: Scratch) -> Outcome<Done> {
    let bits = x.len().trailing_zeros();
    if bits == 0 {
        return copy(team, out, x);
    }
    let (down, up) = scales(team, x);
    let passes = bits.div_ceil(3);
    let mut spare = scratch.take::<f64>(x.len())?;
    for pass in 0..passes {
        let (mut to, from) = if (passes - pass) % 2 == 1 {
            (out.reborrow(), spare.view())
        } else {
            (spare.reborrow(), out.view())
        };
        let (from, down, levels) = if pass == 0 { (x, down, (bits - 1) % 3 + 1) } else { (from, 1.0, 3) };
        let (norm, up) = if pass + 1 == passes { (normaliser(bits), up) } else { (1.0, 1.0) };
        finite(team.fill_groups(
            &mut to,
            Fill::Checked,
            #[inline(always)]
            move |lane, g| {
                // A constant number of levels makes the indices cheap.
                let values = match levels {
                    3 => hadamard_group(lane, (from, down), g, 3),
                    _ => hadamard_group(lane, (from, down), g, levels),
                };
                unrolled(
                    #[inline(always)]
                    |k| values[k] * norm * up,
                )
            },
        ))?;
    }
    out.finite()
}

/// Group `g` of a pass over the leading `levels` bits of the index, from the values times `down`.
#[inline(always)]
fn hadamard_group(lane: &Lane, (from, down): (In, f64), g: usize, levels: u32) -> [f64; GROUP] {
    let mut values: [f64; GROUP] = unrolled(
        #[inline(always)]
        |k| {
            let index =
                (k & ((1 << levels) - 1)) * (from.len() >> levels) + (g << (3 - levels)) + (k >> levels);
            from.nearest(lane, index).unwrap_or(0.0) * down
        },
    );
    unroll::<3>(
        #[inline(always)]
        |level| {
            if level < levels as usize {
                values = butterflies(values, 1 << level);
            }
        },
    );
    values
}

/// The sums and differences of the values whose indices differ in `bit`.
#[inline(always)]
fn butterflies(values: [f64; GROUP], bit: usize) -> [f64; GROUP] {
    unrolled(
        #[inline(always)]
        |k| if k & bit == 0 { values[k] + values[k ^ bit] } else { values[k ^ bit] - values[k] },
    )
}
