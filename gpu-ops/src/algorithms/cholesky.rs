//! Cholesky's method, in the doubling blocks of [`lu`](crate::team::lu).
//!
//! Every element takes its updates as one chain of `fma` in pivot order, and then one division, so the
//! factor has the bits of the plain algorithm. Nothing here scales the data.

use crate::memory::{MatOut, REST};
use crate::team::{Product, Team};

/// Replaces the upper triangle of a symmetric matrix with the R for which it is R^T R, and tells
/// whether all pivots were positive. The lower triangle is spoiled.
#[inline(never)]
pub fn factor<T: Team>(team: &T, a: &mut MatOut) -> bool {
    let n = a.rows();
    let (step, height) = (T::TUNING.cholesky_rows, T::TUNING.cholesky_update_rows);
    for first in (0..n).step_by(step) {
        let end = n.min(first + step);
        let mut rows = a.block(first, first, step, REST);
        if !team.factor_cholesky_rows(&mut rows) {
            return false;
        }
        if end == n {
            break;
        }
        let span = end & end.wrapping_neg();
        let (done, mut open) = a.split_rows(end);
        for top in (0..span.min(n - end)).step_by(height) {
            let mut strip = open.block(top, end + top, height.min(span - top), REST);
            let above = done.view().block(end - span, end + top, span, REST);
            let weights = above.block(0, 0, span, strip.rows()).transpose();
            team.product(&mut strip, weights, above, Product::Subtract);
        }
    }
    team.finish_cholesky(a)
}
