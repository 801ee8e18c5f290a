//! Eigenvalues of symmetric matrices. **The order of arithmetic decides released bits.**
//!
//! The matrix is scaled to magnitude 1, and Householder reflections make it tridiagonal from the
//! last row up. One sweep over the matrix applies the previous reflection and multiplies by the
//! next one's vector. Each eigenvalue is then the least double at which the Sturm count passes its
//! rank, found bit by bit: there is no convergence to wait for, and a diagonal matrix gives its
//! own elements. The error is a small multiple of n 2^-53 times the largest eigenvalue magnitude.

use super::groups::{add_multiple, read_group, write_group};
use super::moments::{largest_magnitude, scale_exponent};
use super::order::from_key;
use crate::arch::{fma, sqrt, unroll, unrolled};
use crate::declare::kinds::finite;
use crate::declare::plan::Size;
use crate::math::bits::power_of_two;
use crate::memory::{In, MatOut, Out, Scratch, Source, from_fn, words};
use crate::outcome::Outcome;
use crate::team::{GROUP, Lane, Team};

/// The rows whose products with a vector make one chain. The chains are then added in order.
const BAND: usize = 16;
/// A sum of squares that is not worth a reflection, and too near underflow to make a good one.
const NEGLIGIBLE: f64 = power_of_two(-900);

/// A diagonal element, and the square of the element before it in its row.
type Row = (f64, f64);

/// The scratch of the functions here, for a matrix of order `n`.
#[inline(always)]
pub fn eigen_scratch(n: Size) -> Size {
    words::<Row>(n) + words::<f64>(n * (n.div_ceil(BAND as u32) + 3))
}

/// The eigenvalue of a symmetric matrix that has `rank` others below it; infinite if it overflows.
/// The matrix is used up.
pub fn symmetric_eigenvalue(
    team: &impl Team,
    a: &mut MatOut,
    rank: usize,
    mut scratch: Scratch,
) -> Outcome<f64> {
    let mut rows = scratch.take(a.rows())?;
    let scale = tridiagonalise(team, a, &mut rows, scratch)?;
    let rows = rows.view();
    Ok(team.single(move |lane| bisect::<1>(lane, rows, rank)[0]) * scale)
}

/// All eigenvalues in ascending order, each with the bits of [`symmetric_eigenvalue`].
pub fn symmetric_eigenvalues(
    team: &impl Team,
    out: &mut Out,
    a: &mut MatOut,
    mut scratch: Scratch,
) -> Outcome<()> {
    let mut rows = scratch.take(a.rows())?;
    let scale = tridiagonalise(team, a, &mut rows, scratch)?;
    let rows = rows.view();
    team.each(
        out.chunks(GROUP),
        1024 * rows.len(),
        #[inline(always)]
        move |lane, g, piece| {
            let values = bisect::<GROUP>(lane, rows, g * GROUP);
            write_group(lane, piece, unrolled(|k| values[k] * scale));
        },
    );
    Ok(())
}

/// The eigenvalues of ranks `first` onwards; anything for a rank that the matrix lacks.
#[inline(always)]
fn bisect<const N: usize>(lane: &Lane, rows: In<Row>, first: usize) -> [f64; N] {
    // The keys of the greatest doubles that lie below the eigenvalues.
    let mut keys = [0_u64; N];
    for bit in (0..64).rev() {
        let shifts: [f64; N] = unrolled(|k| from_key(keys[k] | 1 << bit));
        let (mut pivots, mut counts) = ([1.0; N], [0_usize; N]);
        for i in 0..rows.len() {
            let (diagonal, square) = rows.at(lane, i);
            unroll::<N>(
                #[inline(always)]
                |k| {
                    // An infinite pivot is harmless, and moving zero to the next double keeps the count monotone.
                    let pivot = (diagonal - shifts[k]) - square / pivots[k];
                    pivots[k] = if pivot == 0.0 { -f64::from_bits(1) } else { pivot };
                    counts[k] = counts[k].wrapping_add(usize::from(pivot <= 0.0));
                },
            );
        }
        keys = unrolled(|k| keys[k] | u64::from(counts[k] <= first + k) << bit);
    }
    unrolled(|k| from_key(keys[k].wrapping_add(1)) + 0.0)
}

/// An element of a - v w' - w v'. Without `fma`, its mirror image gets the same bits.
#[inline(always)]
fn reflected(old: f64, (v_i, w_i): (f64, f64), (v_j, w_j): (f64, f64)) -> f64 {
    old - (v_i * w_j + w_i * v_j)
}

/// Writes a tridiagonal matrix whose eigenvalues, times the returned scale, are those of `a`.
#[inline(never)]
fn tridiagonalise(
    team: &impl Team,
    a: &mut MatOut,
    rows: &mut Out<Row>,
    mut scratch: Scratch,
) -> Outcome<f64> {
    let n = a.rows();
    let scale = normalise(team, a)?;
    // The reflection by v is still owed to the matrix while u is being prepared.
    let (mut u, mut v, mut w) = (scratch.take(n)?, scratch.take(n)?, scratch.take(n)?);
    let mut chains = scratch.take(n * n.div_ceil(BAND))?;
    team.clear(&mut v, 0.0);
    team.clear(&mut w, 0.0);
    for m in (0..n).rev() {
        let (row, owed_v, owed_w) = (a.view().row(m), v.view(), w.view());
        let owed = move |lane: &Lane, j| (owed_v.at(lane, j), owed_w.at(lane, j));
        let element = move |lane: &Lane, j| reflected(row.at(lane, j), owed(lane, m), owed(lane, j));
        team.fill(&mut u.slice(0, m + 1), 4, element);
        let (far, mut near) = u.slice(0, m + 1).split(m.saturating_sub(1));
        let far = team.reduce(far.view().map(|x| x * x), 0.0, |a, b| a + b);
        // The reflection is I - weight u u'.
        let weight = team.single(|lane| {
            let (beside, diagonal) = (if m > 0 { near.at(lane, 0) } else { 0.0 }, near.at(lane, m.min(1)));
            let square = far + beside * beside;
            rows.set(lane, m, (diagonal, square));
            let norm = if beside < 0.0 { -sqrt(square) } else { sqrt(square) };
            near.set(lane, 0, beside + norm);
            if far > NEGLIGIBLE { 1.0 / (square + norm * beside) } else { 0.0 }
        });
        let (next, mut chains) = (u.view().take(m), chains.matrix(m.div_ceil(BAND), m));
        sweep(team, &mut a.block(0, 0, m, m), &mut chains, (owed_v, owed_w), next);
        let chains = chains.view();
        team.each(
            w.slice(0, m).chunks(GROUP),
            2 * chains.rows(),
            #[inline(always)]
            move |lane, g, piece| {
                let mut totals = [0.0; GROUP];
                for band in 0..chains.rows() {
                    totals = add_multiple(totals, weight, read_group(lane, chains.row(band).skip(g * GROUP)));
                }
                write_group(lane, piece, totals);
            },
        );
        let along = 0.5 * weight * team.reduce((next, w.view()).map(|(u, w)| u * w), 0.0, |a, b| a + b);
        team.update(&mut w.slice(0, m), 1, move |lane, j, old| old - along * next.at(lane, j));
        core::mem::swap(&mut u, &mut v);
    }
    Ok(scale)
}

/// Scales the matrix to magnitude 1, and returns the factor that undoes it.
#[inline(always)]
fn normalise(team: &impl Team, a: &mut MatOut) -> Outcome<f64> {
    let view = a.view();
    let of_rows = from_fn(view.rows(), move |lane, i| largest_magnitude(lane, view.row(i)));
    let largest = largest_magnitude(team, of_rows.costing(view.rows()));
    finite(largest.is_finite())?;
    let exponent = scale_exponent(largest);
    team.update_matrix(a, move |_, _, _, old| old * power_of_two(-exponent));
    Ok(power_of_two(exponent))
}

/// Subtracts v w' + w v' from `a`, and writes u' a for each band of its rows.
#[inline(always)]
fn sweep(team: &impl Team, a: &mut MatOut, chains: &mut MatOut, (v, w): (In, In), u: In) {
    let across = a.columns().div_ceil(GROUP).max(1);
    team.each(
        (a.tiles(BAND, GROUP), chains.tiles(1, GROUP)),
        BAND * GROUP / 2,
        #[inline(always)]
        move |lane, index, (mut tile, mut chain)| {
            let (top, left) = (index / across * BAND, index % across * GROUP);
            let (down, along) = ([v.skip(top), w.skip(top), u.skip(top)], [v.skip(left), w.skip(left)]);
            if tile.columns() == GROUP {
                sweep_columns::<GROUP>(lane, tile, chain.row(0), down, along);
            } else {
                for j in 0..tile.columns() {
                    let (column, along) = (tile.block(0, j, BAND, 1), [along[0].skip(j), along[1].skip(j)]);
                    sweep_columns::<1>(lane, column, chain.row(0).split(j).1, down, along);
                }
            }
        },
    );
}

/// For a tile of `N` columns, given v, w and u from its first row on, and v and w from its first column on.
#[inline(always)]
fn sweep_columns<const N: usize>(
    lane: &Lane,
    mut tile: MatOut,
    mut chain: Out,
    [v, w, u]: [In; 3],
    along: [In; 2],
) {
    // Testing the lengths once lets the compiler drop the tests of the indices.
    if tile.columns().min(chain.len()).min(along[0].len()).min(along[1].len()) < N {
        return;
    }
    let along: [_; N] = unrolled(
        #[inline(always)]
        |j| (along[0].at(lane, j), along[1].at(lane, j)),
    );
    let mut totals = [0.0; N];
    for i in 0..tile.rows().min(v.len()).min(w.len()).min(u.len()) {
        let (mut row, owed, weight) = (tile.row(i), (v.at(lane, i), w.at(lane, i)), u.at(lane, i));
        let new: [_; N] = unrolled(
            #[inline(always)]
            |j| reflected(row.at(lane, j), owed, along[j]),
        );
        unroll::<N>(
            #[inline(always)]
            |j| {
                row.set(lane, j, new[j]);
                totals[j] = fma(weight, new[j], totals[j]);
            },
        );
    }
    unroll::<N>(
        #[inline(always)]
        |j| chain.set(lane, j, totals[j]),
    );
}
