//! The Fourier transform of any length.
//!
//! A length with a large prime factor takes Bluestein's method: since 2 j k = j^2 + k^2 - (k - j)^2,
//! the transform is a convolution with the chirp e^(pi i j^2 / n), done at a smooth length.

use super::roots::Roots;
use super::stockham::{is_smooth, padded, padded_bound, stockham};
use crate::Complex;
use crate::declare::plan::Size;
use crate::declare::prelude::*;

/// The scratch of [`transform`] for `n` elements, or for half as many beside an array of them.
#[inline(always)]
pub fn transform_scratch(n: Size) -> Size {
    let len = padded_bound(2 * n);
    3 * words::<Complex>(len) + 2 * Roots::scratch(len)
}

/// Replaces `data` with its transform, unscaled and with negative exponents.
#[inline(never)]
pub fn transform(team: &impl Team, data: &mut Out<Complex>, mut scratch: Scratch) -> Outcome<()> {
    let n = data.len();
    if is_smooth(n) {
        let (roots, home) = (Roots::new(team, n, &mut scratch)?, data.address());
        let (mut result, mut spare) = (data.reborrow(), scratch.take(n)?);
        stockham(team, &mut result, &mut spare, roots);
        if result.address() != home {
            team.map(&mut spare, result.view(), |z| z);
        }
        return Ok(());
    }
    let len = padded(2 * n - 1);
    let (roots, chirps) = (Roots::new(team, len, &mut scratch)?, Roots::new(team, 2 * n, &mut scratch)?);
    let (mut signal, mut filter, mut spare) = (scratch.take(len)?, scratch.take(len)?, scratch.take(len)?);
    let input = data.view();
    team.each(
        (signal.chunks(1), filter.chunks(1)),
        32,
        #[inline(always)]
        move |lane, j, (mut signal, mut filter)| {
            let (distance, zero) = (j.min(len - j), Complex::new(0.0, 0.0));
            let chirp = if distance < n { chirp(lane, chirps, distance, n) } else { zero };
            signal.set(lane, 0, if j < n { input.at(lane, j).times(chirp) } else { zero });
            filter.set(lane, 0, chirp.conjugate());
        },
    );
    stockham(team, &mut signal, &mut spare, roots);
    stockham(team, &mut filter, &mut spare, roots);
    let (filter, count) = (filter.view(), len as f64);
    team.update(
        &mut signal,
        4,
        #[inline(always)]
        move |lane, k, z| z.times(filter.at(lane, k)).conjugate(),
    );
    stockham(team, &mut signal, &mut spare, roots);
    let signal = signal.view();
    team.fill(
        data,
        32,
        #[inline(always)]
        move |lane, k| {
            let z = signal.at(lane, k).conjugate().times(chirp(lane, chirps, k, n));
            Complex::new(z.re / count, z.im / count)
        },
    );
    Ok(())
}

/// e^(-pi i j^2 / n), from roots of order 2 n.
#[inline(always)]
fn chirp(lane: &Lane, roots: Roots, j: usize, n: usize) -> Complex {
    roots.at(lane, j * j % (2 * n).max(1))
}
