//! Weighted sums along rows and down columns. **The order of arithmetic decides released bits.**
//!
//! Both work in rounds, each of which shortens the sums by a fixed factor, so that a matrix of any
//! shape keeps all threads busy and the error grows with the logarithm of the length.

use crate::declare::plan::Size;
use crate::memory::{In, Mat, Out, Scratch, words};
use crate::outcome::Outcome;
use crate::team::Team;
use crate::team::line_sums::{ALONG, DOWN};

/// The scratch of [`row_sums`]. It leaves a word for each row unused, on which iterations rely.
#[inline(always)]
pub fn row_scratch(rows: Size, columns: Size) -> Size {
    words::<f64>(rows * columns.div_ceil(ALONG as u32 / 2))
}

/// The scratch of [`column_sums`]. It leaves a word for each column unused, on which iterations rely.
#[inline(always)]
pub fn column_scratch(rows: Size, columns: Size) -> Size {
    words::<f64>(rows.div_ceil(DOWN as u32 / 2) * columns)
}

/// Writes the product of a row-major matrix and `weights`, or else a column of ones.
#[inline(never)]
pub fn row_sums(
    team: &impl Team,
    out: &mut Out,
    a: Mat,
    weights: Option<In>,
    mut scratch: Scratch,
) -> Outcome<()> {
    let rows = a.rows();
    let mut terms = a;
    let mut weights = weights;
    while terms.columns() > ALONG {
        let parts = terms.columns().div_ceil(ALONG);
        let mut sums = scratch.take(rows * parts)?;
        team.shorten_rows(&mut sums, parts, terms, weights);
        (terms, weights) = (sums.into_view().matrix(rows, parts), None);
    }
    team.shorten_rows(&mut out.slice(0, rows), 1, terms, weights);
    Ok(())
}

/// Writes the product of `weights`, or else a row of ones, and a row-major matrix.
#[inline(never)]
pub fn column_sums(
    team: &impl Team,
    out: &mut Out,
    a: Mat,
    weights: Option<In>,
    mut scratch: Scratch,
) -> Outcome<()> {
    let columns = a.columns();
    let mut terms = a;
    let mut weights = weights;
    while terms.rows() > DOWN {
        if team.sum_columns_at_once(out, terms, weights) {
            return Ok(());
        }
        let parts = terms.rows().div_ceil(DOWN);
        let mut sums = scratch.take(parts * columns)?;
        team.shorten_columns(&mut sums.matrix(parts, columns), terms, weights);
        (terms, weights) = (sums.into_view().matrix(parts, columns), None);
    }
    team.shorten_columns(&mut out.matrix(1, columns), terms, weights);
    Ok(())
}
