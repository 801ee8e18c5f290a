//! Distance correlation in O(n log n).
//!
//! Measured from the median, |x_i - x_j| = |x_i| + |x_j| - 2 K_ij, where K_ij is the lesser of |x_i|
//! and |x_j| if they are on one side, and else 0. Double centring removes the first two terms, so
//! with L likewise from y, the inner product is a multiple of
//!
//! ```text
//! sum K_ij L_ij  -  (2 / n) sum K_i. L_i.  +  K.. L.. / n^2.
//! ```
//!
//! No sum has a negative term, and since neither side holds more than half of the data, none is
//! large against the product of the two norms. A merge sort in each quadrant gives the first.

use super::merging::{Merge, merge_scratch, merge_sort};
use super::sorted::{Direction, running_sums};
use crate::algorithms::exact_sum::sum_of;
use crate::algorithms::moments::scale_exponent;
use crate::algorithms::sorting::{sort_pairs, sorted_copy};
use crate::arch::sqrt;
use crate::bisection::partition_point;
use crate::declare::prelude::*;
use crate::math::bits::power_of_two;
use crate::memory::element;

operations! {
    /// Szekely's distance correlation, in its biased form: the root of the cosine between the
    /// doubly centred matrices of the distances within x and within y. It lies in [0, 1], and its
    /// square is accurate.
    #[operation("statistics.distance-correlation@1", family = 8, opcode = 3, Stable, "O(n log n)")]
    #[invalid("x or y is constant, which includes n < 2")]
    #[cases(
        "[-1, 0, 1], [1, 0, 1] => ~0.5623413251903491",
        "[1e300, 2e300, 4e300], [-1e-300, -2e-300, -4e-300] => ~1",
        "[0, 0, 1, 1], [0, 1, 0, 1] => 0",
        "[1, 2], [3, 3] => invalid",
    )]
    fn distance_correlation(x: Vector[n](U), y: Vector[n](V)) -> Scalar {
        requires n >= 2;
        scratch 4 * n + words::<(u64, u64)>(n) + words::<Item>(n) + merge_scratch::<Item>(n).max(sort_scratch::<(u64, u64)>(n));
        |team, _, scratch| correlate(team, x, y, scratch)
    }
}

/// One variable, measured from its median on a scale where no distance reaches 1.
#[derive(Clone, Copy)]
struct Margin<'a> {
    median: f64,
    factor: f64,
    /// The distances of the lower half and then those of the upper half, each ascending.
    distances: In<'a>,
    /// Their running sums within each half.
    sums: In<'a>,
}

impl<'a> Margin<'a> {
    #[inline(never)]
    fn of(team: &impl Team, x: In, scratch: &mut Scratch<'a>) -> Outcome<Self> {
        let (n, half) = (x.len(), x.len() / 2);
        let mut distances = scratch.take(n)?;
        let mut sums = scratch.take(n)?;
        let mut scratch = scratch.lend();
        let sorted = sorted_copy(team, x, &mut scratch)?;
        let [least, median, greatest] =
            team.single(move |lane| [0, half, n - 1].map(|rank| sorted.at(lane, rank)));
        require(least < greatest)?;
        let factor = power_of_two(-scale_exponent(if -least > greatest { least } else { greatest }));
        team.fill(&mut distances, 2, move |lane, k| {
            distance(sorted.at(lane, if k < half { half - 1 - k } else { k }), median, factor)
        });
        let distances = distances.into_view();
        for (first, count) in [(0, half), (half, n - half)] {
            let side = distances.skip(first).take(count);
            running_sums(team, &mut sums.slice(first, count), side, 1.0, Direction::Forward, scratch.lend())?;
        }
        Ok(Self { median, factor, distances, sums: sums.into_view() })
    }

    /// The end of the half that holds index `k` of the distances.
    #[inline(always)]
    fn end_of_half(self, k: usize) -> usize {
        if k < self.distances.len() / 2 { self.distances.len() / 2 } else { self.distances.len() }
    }

    /// The sum of the row of K that belongs to the value `x`.
    #[inline(always)]
    fn row_sum(self, lane: &Lane, x: f64) -> f64 {
        let own = distance(x, self.median, self.factor);
        let first = if x < self.median { 0 } else { self.distances.len() / 2 };
        let end = self.end_of_half(first);
        let k = partition_point(first..end - 1, |k| self.distances.at(lane, k) < own);
        self.sums.at(lane, k) + own * (end - 1 - k) as f64
    }

    /// The mean of the rows of K, and the inner product of the centred K with itself.
    #[inline(never)]
    fn mean_and_norm(self, team: &impl Team) -> (f64, f64) {
        let n = self.distances.len();
        let terms = (self.distances, self.sums, indices(n)).map(move |(own, nearer, k)| {
            let farther = (self.end_of_half(k) - 1 - k) as f64;
            let row = nearer + own * farther;
            (row, row * row, own * own * (2.0 * farther + 1.0))
        });
        let (total, rows, entries) =
            team.reduce(terms, (0.0, 0.0, 0.0), |a, b| (a.0 + b.0, a.1 + b.1, a.2 + b.2));
        let mean = total / n as f64;
        (mean, entries - 2.0 * rows / n as f64 + mean * mean)
    }
}

#[inline(always)]
fn distance(x: f64, median: f64, factor: f64) -> f64 {
    (x * factor - median * factor).abs() * 0.125
}

element! {
    /// A point's distances from the two medians.
    struct Item {
        u: f64,
        v: f64,
        /// The sum of v over its sorted run, up to and with this point.
        running: f64,
    }
}

/// The bits of a distance below 2, which leave two for the quadrant.
const DISTANCE_MASK: u64 = (1 << 62) - 1;

/// The runs are stretches in descending u, so an item from the right has the lesser u of each pair
/// that it makes with the left run.
#[inline(always)]
fn place(lane: &Lane, item: Item, merge: Merge<Item>) -> (Item, f64) {
    let sum_of_first =
        |run: In<Item>, count: usize| if count == 0 { 0.0 } else { run.at(lane, count - 1).running };
    if merge.from_right {
        let lesser = sum_of_first(merge.left, merge.left_taken);
        let pairs = item.u * (lesser + item.v * (merge.left.len() - merge.left_taken) as f64);
        (Item { running: item.running + lesser, ..item }, pairs)
    } else {
        (Item { running: item.running + sum_of_first(merge.right, merge.right_taken), ..item }, 0.0)
    }
}

fn correlate(team: &impl Team, x: In, y: In, mut scratch: Scratch) -> Outcome<f64> {
    let n = x.len();
    let of_x = Margin::of(team, x, &mut scratch)?;
    let of_y = Margin::of(team, y, &mut scratch)?;
    let mut keys = scratch.take::<(u64, u64)>(n)?;
    let mut items = scratch.take(n)?;
    let mut products = keys.cast::<f64>().take(n);
    team.fill(&mut products, 64, move |lane, i| {
        of_x.row_sum(lane, x.at(lane, i)) * of_y.row_sum(lane, y.at(lane, i))
    });
    let rows = sum_of(team, products.view());

    team.map(&mut keys, (x, y), move |(x, y)| {
        let quadrant = u64::from(x < of_x.median) << 63 | u64::from(y < of_y.median) << 62;
        let (u, v) = (distance(x, of_x.median, of_x.factor), distance(y, of_y.median, of_y.factor));
        (quadrant | (u.to_bits() ^ DISTANCE_MASK), v.to_bits())
    });
    sort_pairs(team, &mut keys, scratch.lend())?;
    let keys = keys.view();
    team.map(&mut items, keys, |(key, v)| Item {
        u: f64::from_bits(!key & DISTANCE_MASK),
        v: f64::from_bits(v),
        running: f64::from_bits(v),
    });
    let items = items.view();
    let mut first = 0;
    let mut entries = team.reduce(items.map(|item| item.u * item.v), 0.0, |a, b| a + b);
    for quadrant in 0..4 {
        let end =
            team.single(move |lane| partition_point(first..n, |i| keys.at(lane, i).0 >> 62 <= quadrant));
        let members = items.take(end).skip(first);
        entries +=
            2.0 * merge_sort(team, members, |later, earlier| later.v < earlier.v, place, scratch.lend())?.1;
        first = end;
    }

    let ((mean_x, norm_x), (mean_y, norm_y)) = (of_x.mean_and_norm(team), of_y.mean_and_norm(team));
    let inner = entries - 2.0 * rows / n as f64 + mean_x * mean_y;
    Ok(sqrt((inner / sqrt(norm_x * norm_y)).clamp(0.0, 1.0)))
}
