//! The Fourier transform of any length.
//!
//! A length with a large prime factor takes Bluestein's method: since 2 j k = j^2 + k^2 - (k - j)^2,
//! the transform is a convolution with the chirp e^(pi i j^2 / n), done at twice a smooth length.
//! Its even and its odd frequencies are taken in turn, which halves the scratch.

use super::roots::Roots;
use super::signal::Signal;
use super::stockham::{convolve_cyclically, padded, padded_bound, passes, stockham};
use crate::Complex;
use crate::declare::plan::Size;
use crate::declare::prelude::*;

/// The scratch of [`transform`] for `n` elements, or for half as many beside an array of them. A smooth
/// length uses 2 n words of it, but a plan must also serve every shorter operand, primes among them.
#[inline(always)]
pub fn transform_scratch(n: Size) -> Size {
    let len = padded_bound(n);
    3 * (words::<Complex>(len) + Roots::scratch(2 * len))
}

/// Writes the transform of `input`, with negative exponents and no divisor.
#[inline(never)]
pub fn transform(
    team: &impl Team,
    out: &mut Out<Complex>,
    input: Signal,
    mut scratch: Scratch,
) -> Outcome<()> {
    let n = out.len();
    match passes(team, n) {
        None => return bluestein(team, out, input, scratch),
        Some(0) => team.single(|lane| out.set(lane, 0, input.at(lane, 0))),
        Some(passes) => {
            let roots = Roots::new(team, n, &mut scratch)?;
            let home = out.reborrow();
            let spare = scratch.take(n)?;
            let (mut data, mut spare) = if passes % 2 == 0 { (home, spare) } else { (spare, home) };
            stockham(team, Some(input), &mut data, &mut spare, roots);
        }
    }
    Ok(())
}

#[inline(never)]
fn bluestein(team: &impl Team, out: &mut Out<Complex>, input: Signal, mut scratch: Scratch) -> Outcome<()> {
    const ZERO: Complex = Complex::new(0.0, 0.0);
    let (n, len) = (out.len(), padded(out.len()));
    let roots = Roots::new(team, len, &mut scratch)?;
    let shifts = Roots::new(team, 2 * len, &mut scratch)?;
    let chirps = Roots::new(team, 2 * n, &mut scratch)?;
    let mut signal = scratch.take(len)?;
    let mut filter = scratch.take(len)?;
    let mut spare = scratch.take(len)?;
    for odd in [false, true] {
        team.each(
            (signal.chunks(1), filter.chunks(1)),
            48,
            #[inline(always)]
            move |lane, j, (mut signal, mut filter)| {
                let ahead = if j < n { chirp(lane, chirps, j, n) } else { ZERO };
                let behind = if len - j < n { chirp(lane, chirps, len - j, n) } else { ZERO };
                let term = if j < n { input.at(lane, j).times(ahead) } else { ZERO };
                if odd {
                    let shift = shifts.at(lane, j);
                    signal.set(lane, 0, term.times(shift));
                    filter.set(lane, 0, ahead.minus(behind).conjugate().times(shift));
                } else {
                    signal.set(lane, 0, term);
                    filter.set(lane, 0, ahead.plus(behind).conjugate());
                }
            },
        );
        stockham(team, None, &mut filter, &mut spare, roots);
        convolve_cyclically(team, &mut signal, &mut spare, Some(filter.view()), roots);
        let signal = signal.view();
        let count = 2.0 * len as f64;
        team.each(
            out.chunks(1),
            32,
            #[inline(always)]
            move |lane, k, mut cell| {
                let mut z = signal.at(lane, k);
                if odd {
                    z = cell.at(lane, 0).plus(z.times(shifts.at(lane, k)));
                    z = z.conjugate().times(chirp(lane, chirps, k, n));
                    z = Complex::new(z.re / count, z.im / count);
                }
                cell.set(lane, 0, z);
            },
        );
    }
    Ok(())
}

/// e^(-pi i j^2 / n), from roots of order 2 n.
#[inline(always)]
fn chirp(lane: &Lane, roots: Roots, j: usize, n: usize) -> Complex {
    roots.at(lane, j * j % (2 * n).max(1))
}
