//! Matrix products of any shape. **The order of arithmetic decides released bits.**
//!
//! A product with few rows or columns and a long inner index has too few chains of `fma` to keep a
//! team busy. So that index is cut into slabs, whose products are added as [`column_sums`] adds.

use super::line_sums::column_sums;
use crate::arch::fma;
use crate::declare::plan::Size;
use crate::memory::{Mat, MatOut, Out, Scratch, divide};
use crate::outcome::Outcome;
use crate::team::{Product, Team};

/// An inner index up to this length is never cut.
const SHORT: usize = 1024;
/// A slab has at least this many inner indices,
const SLAB: usize = 256;
/// and this many for each row or column of the result, whichever are fewer.
const SLAB_PER_LINE: usize = 16;

/// The side of the part of a slab's product that one sub-team takes. It changes no bit.
const TILE: usize = 128;
/// A result of up to this many elements would leave most of a sub-team idle. Nor does this.
const FEW: usize = 16;

/// The scratch of [`long_product`] for `m` by `n` and `n` by `p` matrices.
#[inline(always)]
pub fn long_product_scratch(m: Size, n: Size, p: Size) -> Size {
    // A short last slab, padding and the partial sums together make less than 16 / 7 of the whole slabs.
    let words = (n * m.max(p)).div_ceil(7).min((n * m * p).div_ceil(7 * SLAB as u32 / 16));
    n.with(words, |n, words| Some(if n > SHORT as i64 { words } else { 0 }))
}

/// Writes `a * b`, row by row.
#[inline(never)]
pub fn long_product(team: &impl Team, out: &mut Out, a: Mat, b: Mat, mut scratch: Scratch) -> Outcome<()> {
    let m = a.rows();
    let n = a.columns();
    let p = b.columns();
    let depth = SLAB.max(SLAB_PER_LINE * m.min(p));
    if n <= SHORT.max(depth) {
        team.product(&mut out.matrix(m, p), a, b, Product::Assign);
        return Ok(());
    }
    // Each slab's product is padded to a whole number of equal bands of rows.
    let slabs = n.div_ceil(depth);
    let bands = m.div_ceil(TILE).max(1);
    let band = m.div_ceil(bands);
    let mut products = scratch.take(slabs * bands * band * p)?;
    let factors = move |slab: usize, top, left| {
        (a.block(top, slab * depth, band, depth), b.block(slab * depth, left, depth, TILE))
    };
    if m * p <= FEW {
        team.fill(
            &mut products,
            depth,
            #[inline(always)]
            move |lane, index| {
                let (line, j) = divide(index, p);
                let (slab, i) = divide(line, m);
                let (a, b) = factors(slab, 0, 0);
                let mut total = 0.0;
                for k in 0..a.columns() {
                    total = fma(a.at(lane, i, k), b.at(lane, k, j), total);
                }
                total
            },
        );
    } else {
        team.segments(
            products.matrix(slabs * bands * band, p).tiles(band, TILE),
            band * p.min(TILE) * depth / 8,
            move |team, index, mut tile: MatOut| {
                let (line, across) = divide(index, p.div_ceil(TILE));
                let (slab, down) = divide(line, bands);
                let (a, b) = factors(slab, down * band, across * TILE);
                team.product(&mut tile.block(0, 0, a.rows(), TILE), a, b, Product::Assign);
            },
        );
    }
    let products = products.view().matrix(slabs, bands * band * p).block(0, 0, slabs, m * p);
    column_sums(team, out, products, None, scratch)
}
