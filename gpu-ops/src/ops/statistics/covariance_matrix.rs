//! The covariances of the columns of a matrix.
//!
//! Each column is centred on its own scale. Slabs of rows are then multiplied apart and the
//! products added in a tree, so a tall matrix keeps the team busy and its chains of `fma` stay short.

use super::axes::{Axis, axis_scratch, divide, reduce_axis, sum_axis};
use crate::algorithms::moments::Centre;
use crate::arch::fma;
use crate::declare::plan::Size;
use crate::declare::prelude::*;
use crate::math::bits::scale;
use crate::team::Product;

operations! {
    /// Element [i,j] is the population covariance of columns i and j; each row is one observation.
    /// The result is symmetric in its bits.
    #[operation("statistics.covariance-matrix@1", family = 8, opcode = 2, Stable, "O(n m^2)")]
    #[cases(
        "[[1, 8], [3, 2]] => [[1, -3], [-3, 9]]",
        "[[0.1, 1e150], [0.1, 3e150], [0.1, 1e150], [0.1, 3e150]] => ~[[0, 0], [0, 1e300]]",
        "[[4, 5]] => [[0, 0], [0, 0]]",
        "[[1e200], [-1e200]] => invalid",
    )]
    fn covariance_matrix(x: Matrix[n, m](U)) -> Matrix[m, m](U^2) {
        scratch covariance_scratch(n, m);
        |team, out, scratch| covariances(team, out, x, n, m, scratch)
    }
}

/// A slab has at least this many rows, and at least 4 for each column.
const SLAB: usize = 256;
/// Below this many columns, a tile of the matrix product would be mostly padding.
const NARROW: usize = 16;
/// Below this many slabs, wide ones are too few to give each its own sub-team.
const FEW_SLABS: usize = 64;

#[inline(always)]
fn covariance_scratch(n: Size, m: Size) -> Size {
    let products = (n * m).div_ceil(4) + m * m;
    3 * m + n * m + (products + axis_scratch::<f64>(products)).max(axis_scratch::<(f64, f64)>(n * m))
}

fn covariances(
    team: &impl Team,
    mut out: Out,
    x: In,
    n: usize,
    m: usize,
    mut scratch: Scratch,
) -> Outcome<Done> {
    let columns = Axis { outer: 1, len: n, inner: m };
    let (mut ranges, mut totals) = (scratch.take::<(f64, f64)>(m)?, scratch.take(m)?);
    let widen =
        |a: (f64, f64), b: (f64, f64)| (if b.0 < a.0 { b.0 } else { a.0 }, if b.1 > a.1 { b.1 } else { a.1 });
    let range = move |lane: &Lane, i, _| (x.at(lane, i), x.at(lane, i));
    reduce_axis(team, &mut ranges, columns, range, widen, scratch.lend())?;
    let ranges = ranges.into_view();
    let guess = move |lane: &Lane, column| Centre::guess(ranges.at(lane, column));
    let deviation = move |lane: &Lane, i, column| guess(lane, column).deviation(x.at(lane, i));
    reduce_axis(team, &mut totals, columns, deviation, |a, b| a + b, scratch.lend())?;
    let (totals, mut centred) = (totals.into_view(), scratch.take(n * m)?);
    team.fill(&mut centred, 8, move |lane, i| {
        let column = divide(i, m).1;
        guess(lane, column).moved(totals.at(lane, column) / n as f64).deviation(x.at(lane, i))
    });

    let rows = SLAB.max(4 * m);
    let slabs = n.div_ceil(rows);
    let mut products = scratch.take(slabs * m * m)?;
    multiply_slabs(team, &mut products, centred.view(), rows, m);
    sum_axis(team, &mut out, Axis { outer: 1, len: slabs, inner: m * m }, products.view(), scratch)?;
    team.update_matrix(&mut out.matrix(m, m), move |lane, i, j, total| {
        scale(total / n as f64, guess(lane, i).exponent + guess(lane, j).exponent)
    });
    out.checked(team)
}

/// Writes the m by m product of each slab's transpose with the slab. All three ways give the same bits.
fn multiply_slabs<T: Team>(team: &T, products: &mut Out, centred: In, rows: usize, m: usize) {
    let n = divide(centred.len(), m).0;
    let slab = move |index: usize| centred.matrix(n, m).block(index * rows, 0, rows, m);
    let multiply = move |team: &T, index, mut product: Out| {
        team.product(&mut product.matrix(m, m), slab(index).transpose(), slab(index), Product::Assign);
    };
    if m < NARROW {
        team.fill(
            products,
            rows,
            #[inline(always)]
            move |lane, index| {
                let (line, j) = divide(index, m);
                let (index, i) = divide(line, m);
                let (slab, mut total) = (slab(index), 0.0);
                for k in 0..slab.rows() {
                    total = fma(slab.at(lane, k, i), slab.at(lane, k, j), total);
                }
                total
            },
        );
    } else if n < FEW_SLABS * rows && m > 4 * NARROW {
        for index in 0..n.div_ceil(rows.max(1)) {
            multiply(team, index, products.slice(index * m * m, m * m));
        }
    } else {
        team.segments(products.chunks(m * m), rows.saturating_mul(m * m), multiply);
    }
}
