//! How closely a path follows another, or itself.

use crate::algorithms::sorting::sorted_copy;
use crate::arch::{unroll, unrolled};
use crate::declare::prelude::*;
use crate::memory::element;

operations! {
    /// The least sum of |x_i - y_j| over the pairs of an alignment that runs from the first elements to
    /// the last, and advances in x, in y or in both at each step.
    #[operation("path.dynamic-time-warping@1", family = 7, opcode = 14, Stable, "O(n m)")]
    #[invalid("n = 0 or m = 0")]
    #[cases("[1, 3, 4], [1, 2, 4, 6] => 3", "[1e308, -1e308], [1e308, 1e308, -1e308] => 0", "[5], [1, 2] => 7", "[], [1] => invalid")]
    #[largest(200)]
    fn dynamic_time_warping(x: Vector[n](U), y: Vector[m](U)) -> Scalar(U) {
        requires n > 0 && m > 0;
        scratch 2 * words::<Border>((n.min(m) + 1).div_ceil(SIDE as u32));
        |team, _, scratch| if n <= m { warp(team, x, y, scratch) } else { warp(team, y, x, scratch) }
    }

    /// The share of all n^2 ordered pairs of elements whose rounded difference is within `radius`.
    #[operation("path.recurrence-rate@1", family = 7, opcode = 23, Exact, "O(n log n)")]
    #[invalid("n = 0, or radius < 0")]
    #[cases("[0, 1, 5, 2], 1 => 0.5", "[0, -0.0], 0 => 1", "[1e308, -1e308], 1.7e308 => 0.5", "[1], -1 => invalid")]
    #[samples(radius = Positive)]
    fn recurrence_rate(x: Vector[n](U), radius: Scalar(U)) -> Scalar {
        requires n > 0;
        scratch words::<u64>(n) + sort_scratch::<u64>(n);
        |team, _, scratch| recurrence_rate(team, x, radius, scratch)
    }
}

/// The rows and columns in a tile of the table of costs. Every cell is one minimum and one sum
/// whatever the tiling, so this changes no bit.
const SIDE: usize = 8;

element! {
    /// What a tile leaves for its neighbours.
    struct Border {
        right: [f64; SIDE],
        bottom: [f64; SIDE],
        /// The cell above the top of `right`.
        corner: f64,
    }
}

/// The elements of tile `index`, where infinities in front fill the first tile. There is at least
/// one: they match each other for nothing and no number at all, which starts every alignment.
#[inline(always)]
fn padded(lane: &Lane, x: In, index: usize) -> [f64; SIDE] {
    let padding = SIDE - x.len() % SIDE;
    unrolled(
        #[inline(always)]
        |k| (index * SIDE + k).checked_sub(padding).map_or(f64::INFINITY, |i| x.at(lane, i)),
    )
}

/// A wavefront over the antidiagonals of the tiles, with one border for each row of tiles.
#[inline(never)]
fn warp(team: &impl Team, short: In, long: In, mut scratch: Scratch) -> Outcome<f64> {
    const WALL: [f64; SIDE] = [f64::INFINITY; SIDE];
    let (rows, columns) = (short.len() / SIDE + 1, long.len() / SIDE + 1);
    let mut borders = scratch.take::<Border>(rows)?;
    let mut next = scratch.take(rows)?;
    for front in 0..rows + columns - 1 {
        let first = front.saturating_sub(columns - 1);
        let before = borders.view();
        team.fill(
            &mut next.slice(first, front + 1 - first),
            2 * SIDE * SIDE,
            #[inline(always)]
            move |lane, k| {
                let (row, column) = (first + k, front - first - k);
                let top = if row == 0 { WALL } else { before.at(lane, row - 1).bottom };
                let outside =
                    Border { right: WALL, bottom: WALL, corner: if row == 0 { 0.0 } else { f64::INFINITY } };
                let left = if column == 0 { outside } else { before.at(lane, row) };
                tile(padded(lane, short, row), padded(lane, long, column), top, left)
            },
        );
        core::mem::swap(&mut borders, &mut next);
    }
    Ok(team.read(borders.view(), rows - 1).bottom[SIDE - 1])
}

#[inline(always)]
fn tile(x: [f64; SIDE], y: [f64; SIDE], top: [f64; SIDE], left: Border) -> Border {
    let least = |a: f64, b: f64| if b < a { b } else { a };
    let mut cells = top;
    let mut right = left.right;
    let mut corner = left.corner;
    unroll::<SIDE>(
        #[inline(always)]
        |i| {
            let mut diagonal = core::mem::replace(&mut corner, right[i]);
            unroll::<SIDE>(
                #[inline(always)]
                |j| {
                    // Two infinities leave NaN, which costs nothing.
                    let gap = (x[i] - y[j]).abs();
                    right[i] = least(least(diagonal, cells[j]), right[i]) + if gap > 0.0 { gap } else { 0.0 };
                    diagonal = core::mem::replace(&mut cells[j], right[i]);
                },
            );
        },
    );
    Border { right, bottom: cells, corner: top[SIDE - 1] }
}

/// In sorted order, the elements that are close enough above each one follow it directly.
fn recurrence_rate(team: &impl Team, x: In, radius: f64, mut scratch: Scratch) -> Outcome<f64> {
    require(radius >= 0.0)?;
    let n = x.len();
    let sorted = sorted_copy(team, x, &mut scratch)?;
    let counts = from_fn(n, move |lane, i| neighbours_above(lane, sorted.skip(i), radius));
    let pairs = team.fold(counts.costing(64), 0, |a, b| a + b, |a, b| a + b);
    Ok((2 * pairs + n) as f64 / (n * n) as f64)
}

/// How many of the sorted values after the first are within `radius` of it.
#[inline(never)]
fn neighbours_above(lane: &Lane, sorted: In, radius: f64) -> usize {
    let own = sorted.at(lane, 0);
    let mut last = 0;
    let mut open = sorted.len();
    while open > 1 {
        let half = open / 2;
        let close = sorted.at(lane, last + half) - own <= radius;
        (last, open) = (core::hint::select_unpredictable(close, last + half, last), open - half);
    }
    last
}
