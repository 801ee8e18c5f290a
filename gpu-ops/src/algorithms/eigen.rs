//! Eigenvalues of symmetric matrices. **The order of arithmetic decides released bits.**
//!
//! The matrix is scaled to magnitude 1, and Householder reflections make it tridiagonal from the
//! last row up. They reach the matrix a panel at a time, in one product, so that a step only reads
//! it (Dongarra, Hammarling and Sorensen, 1989), and it stays symmetric in its bits. Each eigenvalue
//! is then the least double at which the Sturm count passes its rank, found bit by bit: there is no
//! convergence to wait for, and a diagonal matrix gives its own elements. The error is a small
//! multiple of n 2^-53 times the largest eigenvalue magnitude.

use super::axes::divide;
use super::groups::{read_column, read_group, total_of_group, write_column};
use super::line_sums::{column_scratch, column_sums};
use super::moments::{largest_of, scale_exponent};
use super::order::from_key;
use crate::arch::{fma, sqrt, unroll, unrolled};
use crate::declare::kinds::finite;
use crate::declare::plan::Size;
use crate::math::bits::power_of_two;
use crate::memory::{In, MatOut, Out, Scratch, Source, words};
use crate::outcome::Outcome;
use crate::team::{GROUP, Lane, Product, Team};

/// The reflections in a panel. Each subtracts v w' + w v' from the matrix.
const PANEL: usize = 16;
/// A row of the working matrix starts with its elements of the panel's vectors: every v, then every w.
const OWED: usize = 2 * PANEL;
/// A sum of squares that is not worth a reflection, and too near underflow to make a good one.
const NEGLIGIBLE: f64 = power_of_two(-900);

/// A diagonal element, and the square of the element before it in its row.
type Row = (f64, f64);

/// The scratch of the functions here, for a matrix of order `n`.
#[inline(always)]
pub fn eigen_scratch(n: Size) -> Size {
    let width = n + OWED as i64;
    words::<Row>(n) + n * (width + 15) + 2 * n + width + (n * n).max(column_scratch(n, width))
}

/// The eigenvalue of a symmetric matrix of order `n` that has `rank` others below it; infinite if it overflows.
pub fn symmetric_eigenvalue(
    team: &impl Team,
    a: In,
    n: usize,
    rank: usize,
    mut scratch: Scratch,
) -> Outcome<f64> {
    let mut rows = scratch.take(n)?;
    let scale = tridiagonalise(team, a, &mut rows, scratch)?;
    let rows = rows.view();
    Ok(team.single(move |lane| bisect::<1>(lane, rows, rank)[0]) * scale)
}

/// All eigenvalues in ascending order, each with the bits of [`symmetric_eigenvalue`].
pub fn symmetric_eigenvalues(team: &impl Team, out: &mut Out, a: In, mut scratch: Scratch) -> Outcome<()> {
    let mut rows = scratch.take(out.len())?;
    let scale = tridiagonalise(team, a, &mut rows, scratch.lend())?;
    let rows = rows.view();
    if team.on_gpu().is_some() {
        return multisect(team, out, rows, scale, scratch);
    }
    /// So many independent divisions keep a CPU's divider busy.
    const ABREAST: usize = 16;
    team.each(
        out.chunks(ABREAST),
        2048 * rows.len(),
        #[inline(always)]
        move |lane, g, mut piece| {
            let values = bisect::<ABREAST>(lane, rows, g * ABREAST);
            (0..piece.len()).zip(values).for_each(|(k, value)| piece.set(lane, k, value * scale));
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
        let counts: [usize; N] = sturm_counts(lane, rows, unrolled(|k| from_key(keys[k] | 1 << bit)));
        keys = unrolled(|k| keys[k] | u64::from(counts[k] <= first + k) << bit);
    }
    unrolled(|k| from_key(keys[k].wrapping_add(1)) + 0.0)
}

/// As [`bisect`], with a thread for each shift that its next four steps may try.
#[inline(never)]
fn multisect(
    team: &impl Team,
    out: &mut Out,
    rows: In<Row>,
    scale: f64,
    mut scratch: Scratch,
) -> Outcome<()> {
    const BITS: usize = 4;
    const SHIFTS: usize = (1 << BITS) - 1;
    let (mut keys, mut counts) = (scratch.take::<u64>(out.len())?, scratch.take(SHIFTS * out.len())?);
    team.clear(&mut keys, 0);
    for bit in (0..64).step_by(BITS).rev() {
        let known = keys.view();
        team.fill(&mut counts, 2 * rows.len(), move |lane, index| {
            let key = known.at(lane, index / SHIFTS) | ((index % SHIFTS + 1) as u64) << bit;
            sturm_counts(lane, rows, [from_key(key)])[0] as u32
        });
        let counts = counts.view();
        team.update(&mut keys, BITS, move |lane, rank, key| {
            let digit = (0..BITS).rev().fold(0, |digit, place| {
                let trial = digit | 1 << place;
                if counts.at(lane, rank * SHIFTS + trial - 1) as usize <= rank { trial } else { digit }
            });
            key | (digit as u64) << bit
        });
    }
    team.map(out, keys.view(), move |key| (from_key(key.wrapping_add(1)) + 0.0) * scale);
    Ok(())
}

/// How many eigenvalues do not exceed each shift.
#[inline(always)]
fn sturm_counts<const N: usize>(lane: &Lane, rows: In<Row>, shifts: [f64; N]) -> [usize; N] {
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
    counts
}

/// Writes a tridiagonal matrix whose eigenvalues, times the returned scale, are those of `a`.
#[inline(never)]
fn tridiagonalise(team: &impl Team, a: In, rows: &mut Out<Row>, mut scratch: Scratch) -> Outcome<f64> {
    let (n, largest) = (rows.len(), largest_of(team, a));
    finite(largest.is_finite())?;
    // With an odd number of cache lines in a row, a column's elements do not compete for one set of the cache.
    let (exponent, pitch) = (scale_exponent(largest), (OWED + n).next_multiple_of(8) | 8);
    let mut work = scratch.take(n * pitch)?;
    let mut work = work.matrix(n, pitch);
    team.fill_matrix(&mut work.block(0, 0, n, OWED + n), 1, move |lane, i, j| {
        j.checked_sub(OWED).map_or(0.0, |j| a.at(lane, i * n + j) * power_of_two(-exponent))
    });
    let (mut v, mut image, mut sums) = (scratch.take(n)?, scratch.take(n)?, scratch.take(OWED + n)?);
    let mut owed = 0;
    for m in (0..n).rev() {
        if owed == PANEL {
            catch_up(team, &mut work.block(0, 0, m + 1, OWED + m + 1), scratch.lend())?;
            owed = 0;
        }
        less_owed(team, &mut v.slice(0, m + 1), &work, work.view().row(m), 1.0);
        let (far, mut near) = v.slice(0, m + 1).split(m.saturating_sub(1));
        // The reflection is I - weight v v'.
        let (far, weight) = team.narrowed(|team| {
            let far = dot(team, far.view(), far.view());
            team.single(|lane| {
                let (beside, diagonal) =
                    (if m > 0 { near.at(lane, 0) } else { 0.0 }, near.at(lane, m.min(1)));
                let square = far + beside * beside;
                rows.set(lane, m, (diagonal, square));
                let norm = if beside < 0.0 { -sqrt(square) } else { sqrt(square) };
                near.set(lane, 0, beside + norm);
                (far, 1.0 / (square + norm * beside))
            })
        });
        if far <= NEGLIGIBLE {
            continue;
        }
        let v = v.view().take(m);
        column_sums(team, &mut sums, work.view().block(0, 0, m, OWED + m), Some(v), scratch.lend())?;
        less_owed(team, &mut image.slice(0, m), &work, sums.view(), weight);
        let image = image.view();
        let along = 0.5 * weight * team.repeated(|team| dot(team, v, image));
        team.each(work.block(0, owed, m, PANEL + 1).tiles(1, OWED), 4, move |lane, i, mut row| {
            row.set(lane, 0, 0, v.at(lane, i));
            row.set(lane, 0, PANEL, image.at(lane, i) - along * v.at(lane, i));
        });
        owed += 1;
    }
    Ok(power_of_two(exponent))
}

#[inline(never)]
fn dot(team: &impl Team, x: In, y: In) -> f64 {
    team.reduce((x, y).map(|(x, y)| x * y), 0.0, |a, b| a + b)
}

/// Given a combination of the rows of `work`, writes `factor` times what it would be if no reflection were owed.
#[inline(never)]
fn less_owed(team: &impl Team, out: &mut Out, work: &MatOut, combination: In, factor: f64) {
    let work = work.view();
    team.fill(
        out,
        OWED,
        #[inline(always)]
        move |lane, j| {
            let mut chains = [0.0; GROUP];
            unroll::<{ OWED / GROUP }>(
                #[inline(always)]
                |g| {
                    let own = read_group(lane, work.row(j).skip(g * GROUP));
                    let partner = read_group(lane, combination.skip((g * GROUP + PANEL) % OWED));
                    chains = unrolled(
                        #[inline(always)]
                        |k| fma(own[k], partner[k], chains[k]),
                    );
                },
            );
            factor * (combination.at(lane, OWED + j) - total_of_group(chains))
        },
    );
}

/// Applies the panel's reflections, and clears it.
#[inline(always)]
fn catch_up(team: &impl Team, work: &mut MatOut, mut scratch: Scratch) -> Outcome<()> {
    let (m, panel) = (work.rows(), work.view());
    let mut half = scratch.take(m * m)?;
    let (v, w) = (panel.block(0, 0, m, PANEL), panel.block(0, PANEL, m, PANEL));
    team.product(&mut half.matrix(m, m), v, w.transpose(), Product::Assign);
    let half = half.view().matrix(m, m);
    if team.on_gpu().is_some() {
        // Eight rows at a time, so that a thread reads whole sectors of the transpose.
        team.each(
            work.tiles(GROUP, 1),
            4 * GROUP,
            #[inline(always)]
            move |lane, index, mut column| {
                let (g, j) = divide(index, OWED + m);
                let mut new = [0.0; GROUP];
                if let Some(j) = j.checked_sub(OWED) {
                    let (old, own) = (
                        read_column(lane, column.view()),
                        read_column(lane, half.block(g * GROUP, j, GROUP, 1)),
                    );
                    let mirrored = read_group(lane, half.row(j).skip(g * GROUP));
                    new = unrolled(|k| old[k] - (own[k] + mirrored[k]));
                }
                write_column(lane, &mut column, new);
            },
        );
        return Ok(());
    }
    team.update_matrix(work, move |lane, i, j, old| {
        j.checked_sub(OWED).map_or(0.0, |j| old - (half.at(lane, i, j) + half.at(lane, j, i)))
    });
    Ok(())
}
