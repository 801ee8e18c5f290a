//! Whether a matrix is symmetric: exactly, or but for rounding.

use crate::arch::sqrt;
use crate::declare::prelude::*;
use crate::memory::Mat;
use crate::team::Task;

/// The inverse of the fraction of their scale by which mirror images may differ. A product with it
/// loses nothing to underflow.
const AGREEMENT: f64 = 1e8;

/// What an operation accepts as a symmetric matrix.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Symmetry {
    /// One that equals its transpose.
    Exact,
    /// One in which a[i,j] and a[j,i] differ by at most 1e-8 of the largest of their magnitudes and
    /// sqrt(|a[i,i] a[j,j]|). Its lower triangle counts.
    Rounded,
}

impl Symmetry {
    /// If `a` is accepted, a matrix whose upper triangle holds the elements that count.
    #[inline(always)]
    pub fn upper<'a>(self, team: &impl Team, a: Mat<'a>) -> Option<Mat<'a>> {
        if is_symmetric(team, a) {
            return Some(a);
        }
        (self == Self::Rounded && is_nearly_symmetric(team, a)).then(|| a.transpose())
    }
}

/// A matrix of order `n` that is symmetric but for rounding, with its lower triangle on both sides.
/// Takes `n * n` words.
#[inline(never)]
pub fn mirrored<'a, 's: 'a>(
    team: &impl Team,
    a: In<'a>,
    n: usize,
    scratch: &mut Scratch<'s>,
) -> Outcome<In<'a>> {
    let given = a.matrix(n, n);
    if is_symmetric(team, given) {
        return Ok(a);
    }
    require(is_nearly_symmetric(team, given))?;
    let mut both = scratch.take(n * n)?;
    team.fill_matrix(&mut both.matrix(n, n), 2, move |lane, i, j| given.at(lane, i.max(j), i.min(j)));
    Ok(both.into_view())
}

#[inline(never)]
pub fn is_symmetric(team: &impl Team, a: Mat) -> bool {
    all_pairs(team, a, move |lane, i, j| a.at(lane, i, j) == a.at(lane, j, i))
}

#[inline(never)]
fn is_nearly_symmetric(team: &impl Team, a: Mat) -> bool {
    all_pairs(team, a, move |lane, i, j| {
        let (above, below) = (a.at(lane, i, j), a.at(lane, j, i));
        let gap = (above - below).abs() * AGREEMENT;
        let root = |k| sqrt(a.at(lane, k, k).abs());
        gap <= above.abs() || gap <= below.abs() || gap <= root(i) * root(j)
    })
}

/// Whether `a` is square, and `agree` holds for every row i and column j with i < j.
#[inline(always)]
fn all_pairs(team: &impl Team, a: Mat, agree: impl Fn(&Lane, usize, usize) -> bool + Task) -> bool {
    /// A thread compares this many neighbours in a column with their mirror images in a row.
    const RUN: usize = 8;
    let n = a.rows().max(1);
    let runs = from_fn(n * n.div_ceil(RUN), move |lane, index| {
        let first = index / n * RUN;
        let j = index % n;
        (first..j.min(first + RUN)).fold(true, |all, i| all & agree(lane, i, j))
    });
    n == a.columns() && team.all(runs.costing(2 * RUN), |all| all)
}
