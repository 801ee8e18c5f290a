//! Eigenvalues of symmetric matrices. **The order of arithmetic decides released bits.**
//!
//! The matrix is scaled to magnitude 1, and Householder reflections make it tridiagonal from the
//! last row up. They reach the matrix a panel at a time, in one product, so that a step only reads
//! it (Dongarra, Hammarling and Sorensen, 1989), and it stays symmetric in its bits. Each eigenvalue
//! is then the least double at which the Sturm count passes its rank, found bit by bit: there is no
//! convergence to wait for, and a diagonal matrix gives its own elements. The error is a small
//! multiple of n 2^-53 times the largest eigenvalue magnitude.

use super::line_sums::{column_scratch, column_sums};
use super::moments::{largest_of, scale_exponent};
use super::order::from_key;
use crate::arch::{fma, sqrt, unroll, unrolled};
use crate::declare::kinds::finite;
use crate::declare::plan::Size;
use crate::math::bits::power_of_two;
use crate::memory::{In, MatOut, Out, Scratch, Source, element, words};
use crate::outcome::Outcome;
use crate::team::groups::{total_of_group, whole_group};
use crate::team::search::{CountUpTo, bisect};
use crate::team::{GROUP, Lane, Product, Team};

/// The reflections in a panel. Each subtracts v w' + w v' from the matrix.
const PANEL: usize = 16;
/// A row of the working matrix starts with its elements of the panel's vectors: every v, then every w.
const PANEL_COLUMNS: usize = 2 * PANEL;
/// A sum of squares that is not worth a reflection, and too near underflow to make a good one.
const NEGLIGIBLE: f64 = power_of_two(-900);

element! {
    /// A row of a symmetric tridiagonal matrix.
    struct Row {
        diagonal: f64,
        /// The square of the element before the diagonal.
        square: f64,
    }
}

/// The scratch of the functions here, for a matrix of order `n`.
#[inline(always)]
pub fn eigen_scratch(n: Size) -> Size {
    let width = n + PANEL_COLUMNS as i64;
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
    Ok(team.single(move |lane| next_above(bisect::<1>(lane, Sturm(rows), rank)[0])) * scale)
}

/// All eigenvalues in ascending order, each with the bits of [`symmetric_eigenvalue`].
pub fn symmetric_eigenvalues(team: &impl Team, out: &mut Out, a: In, mut scratch: Scratch) -> Outcome<()> {
    let mut rows = scratch.take(out.len())?;
    let scale = tridiagonalise(team, a, &mut rows, scratch.lend())?;
    team.search_ranks(out, Sturm(rows.view()), move |key| next_above(key) * scale, scratch)
}

/// The double after the one with this key, with both zeros as +0.
#[inline(always)]
fn next_above(key: u64) -> f64 {
    from_key(key.wrapping_add(1)) + 0.0
}

/// Counts the eigenvalues of a tridiagonal matrix that do not exceed the double with a given key.
#[derive(Clone, Copy)]
struct Sturm<'a>(In<'a, Row>);

impl CountUpTo for Sturm<'_> {
    #[inline(always)]
    fn cost(self) -> usize {
        2 * self.0.len()
    }

    #[inline(always)]
    fn counts<const N: usize>(self, lane: &Lane, keys: [u64; N]) -> [usize; N] {
        sturm_counts(lane, self.0, unrolled(|k| from_key(keys[k])))
    }
}

/// How many eigenvalues do not exceed each shift.
#[inline(always)]
fn sturm_counts<const N: usize>(lane: &Lane, rows: In<Row>, shifts: [f64; N]) -> [usize; N] {
    let (mut pivots, mut counts) = ([1.0; N], [0_usize; N]);
    for i in 0..rows.len() {
        let Row { diagonal, square } = rows.at(lane, i);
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
fn tridiagonalise<T: Team>(team: &T, a: In, rows: &mut Out<Row>, mut scratch: Scratch) -> Outcome<f64> {
    let n = rows.len();
    let largest = largest_of(team, a);
    finite(largest.is_finite())?;
    // With an odd number of cache lines in a row, a column's elements do not compete for one set of the cache.
    let exponent = scale_exponent(largest);
    let pitch = (PANEL_COLUMNS + n).next_multiple_of(8) | 8;
    let mut work = scratch.take(n * pitch)?;
    let mut work = work.matrix(n, pitch);
    team.fill_matrix(&mut work.block(0, 0, n, PANEL_COLUMNS + n), 1, move |lane, i, j| {
        j.checked_sub(PANEL_COLUMNS).map_or(0.0, |j| a.at(lane, i * n + j) * power_of_two(-exponent))
    });
    // From the first order that has a reflection on, the plan leaves room for two more rows of the panel.
    let extra = if n > 2 { PANEL_COLUMNS } else { 0 };
    let mut v = scratch.take(extra + n)?;
    let mut image = scratch.take(n)?;
    let mut sums = scratch.take(PANEL_COLUMNS + n)?;
    let mut next_row = scratch.take(extra)?;
    let mut pending = 0;
    let mut has_row = false;
    for m in (0..n).rev() {
        if pending == PANEL {
            apply_panel(team, &mut work.block(0, 0, m + 1, PANEL_COLUMNS + m + 1), scratch.lend())?;
            (pending, has_row) = (0, false);
        }
        if !core::mem::take(&mut has_row) {
            with_pending_reflections(team, &mut v.slice(0, m + 1), &work, work.view().row(m), 1.0);
        }
        let (far, mut near) = v.slice(0, m + 1).split(m.saturating_sub(1));
        // The reflection is I - weight v v'.
        let (far, weight) = team.narrowed(|team| {
            if T::TUNING.joins_reflections {
                team.map(&mut next_row, work.view().row(m.saturating_sub(1)), |x| x);
            }
            let far = dot(team, far.view(), far.view());
            team.single(|lane| {
                let beside = if m > 0 { near.at(lane, 0) } else { 0.0 };
                let diagonal = near.at(lane, m.min(1));
                let square = far + beside * beside;
                rows.set(lane, m, Row { diagonal, square });
                let norm = if beside < 0.0 { -sqrt(square) } else { sqrt(square) };
                near.set(lane, 0, beside + norm);
                (far, 1.0 / (square + norm * beside))
            })
        });
        if far <= NEGLIGIBLE {
            continue;
        }
        let own = v.view().take(m);
        column_sums(
            team,
            &mut sums,
            work.view().block(0, 0, m, PANEL_COLUMNS + m),
            Some(own),
            scratch.lend(),
        )?;
        with_pending_reflections(team, &mut image.slice(0, m), &work, sums.view(), weight);
        let image = image.view();
        let along = 0.5 * weight * team.repeated(|team| dot(team, own, image));
        let reflection = Reflection { place: pending, v: own, image, along };
        if T::TUNING.joins_reflections {
            add_reflection(team, &mut sums.slice(0, m), &mut work, reflection, next_row.view());
            core::mem::swap(&mut v, &mut sums);
        } else {
            let mut panel = work.block(0, pending, m, PANEL + 1);
            team.each(panel.tiles(1, PANEL_COLUMNS), 4, move |lane, i, mut row| {
                let [v, w] = reflection.at(lane, i);
                row.set(lane, 0, 0, v);
                row.set(lane, 0, PANEL, w);
            });
        }
        (pending, has_row) = (pending + 1, T::TUNING.joins_reflections);
    }
    Ok(power_of_two(exponent))
}

#[inline(never)]
fn dot(team: &impl Team, x: In, y: In) -> f64 {
    team.reduce((x, y).map(|(x, y)| x * y), 0.0, |a, b| a + b)
}

/// Given a combination of the rows of `work`, writes `factor` times what it would be if no reflection were pending.
#[inline(never)]
fn with_pending_reflections(team: &impl Team, out: &mut Out, work: &MatOut, combination: In, factor: f64) {
    let work = work.view();
    team.fill(
        out,
        PANEL_COLUMNS,
        #[inline(always)]
        move |lane, j| {
            if combination.len() < PANEL_COLUMNS {
                return 0.0;
            }
            let pending = pending_part(
                lane,
                work.row(j),
                #[inline(always)]
                |first| whole_group(lane, combination, first),
            );
            factor * (combination.at(lane, PANEL_COLUMNS + j) - pending)
        },
    );
}

/// What the pending reflections take from an element, given the panel's part of its `own` row and the groups of the other.
#[inline(always)]
fn pending_part(lane: &Lane, own: In, partner: impl Fn(usize) -> [f64; GROUP]) -> f64 {
    if own.len() < PANEL_COLUMNS {
        return 0.0;
    }
    let mut chains = [0.0; GROUP];
    unroll::<{ PANEL_COLUMNS / GROUP }>(
        #[inline(always)]
        |g| {
            let own = whole_group(lane, own, g * GROUP);
            let partner = partner((g * GROUP + PANEL) % PANEL_COLUMNS);
            chains = unrolled(
                #[inline(always)]
                |k| fma(own[k], partner[k], chains[k]),
            );
        },
    );
    total_of_group(chains)
}

/// A reflection with its place in the panel. Its w is `image - along * v`.
#[derive(Clone, Copy)]
struct Reflection<'a> {
    place: usize,
    v: In<'a>,
    image: In<'a>,
    along: f64,
}

impl Reflection<'_> {
    /// Element `i` of v and of w.
    #[inline(always)]
    fn at(self, lane: &Lane, i: usize) -> [f64; 2] {
        let v = self.v.at(lane, i);
        [v, self.image.at(lane, i) - self.along * v]
    }
}

/// Puts a reflection into the panel, and writes what its last row would be if none were pending. Doing both at once
/// spares a barrier, but needs a copy of the panel's part of that row from before.
#[inline(never)]
fn add_reflection(team: &impl Team, out: &mut Out, work: &mut MatOut, reflection: Reflection, before: In) {
    let (last, place) = (out.len().saturating_sub(1), reflection.place);
    let (mut panel, square) = work.split_columns(PANEL_COLUMNS);
    let last_row = square.view().row(last);
    team.each(
        (out.chunks(1), panel.tiles(1, PANEL_COLUMNS)),
        2 * PANEL_COLUMNS,
        #[inline(always)]
        move |lane, j, (mut element, mut own)| {
            if before.len() < PANEL_COLUMNS {
                return;
            }
            let ([v, w], newest) = (reflection.at(lane, j), reflection.at(lane, last));
            own.set(lane, 0, place, v);
            own.set(lane, 0, PANEL + place, w);
            let partner = |first: usize| {
                let old = whole_group(lane, before, first);
                unrolled(|k| if first % PANEL + k == place { newest[first / PANEL] } else { old[k] })
            };
            element.set(lane, 0, last_row.at(lane, j) - pending_part(lane, own.view().row(0), partner));
        },
    );
}

/// Applies the panel's reflections, and clears it.
#[inline(always)]
fn apply_panel(team: &impl Team, work: &mut MatOut, mut scratch: Scratch) -> Outcome<()> {
    let (m, panel) = (work.rows(), work.view());
    let mut half = scratch.take(m * m)?;
    let (v, w) = (panel.block(0, 0, m, PANEL), panel.block(0, PANEL, m, PANEL));
    team.product(&mut half.matrix(m, m), v, w.transpose(), Product::Assign);
    let half = half.view().matrix(m, m);
    team.subtract_symmetrised::<PANEL_COLUMNS>(work, half);
    Ok(())
}
