//! Correlations that depend on the order of the data alone.

use super::correlation::pearson;
use super::merging::merge_scratch;
use super::slopes::{Tie, count_below, untied_pairs};
use super::sorted::{points_scratch, sorted_points};
use crate::Point;
use crate::algorithms::select::{ranks, ranks_scratch};
use crate::arch::sqrt;
use crate::declare::prelude::*;

operations! {
    /// The Pearson correlation of the ranks. Equal values share the mean of their ranks.
    #[operation("statistics.spearman-correlation@1", family = 8, opcode = 23, Stable, "O(n log n)")]
    #[invalid("x or y is constant, which includes n < 2")]
    #[cases("[1, 10, 100], [5, 900, 7] => ~0.5", "[0, -0.0, 1], [3, 2, 1] => ~-0.8660254037844386", "[1, 2], [4, 4] => invalid")]
    fn spearman_correlation(x: Vector[n](U), y: Vector[n](V)) -> Scalar {
        requires n >= 2;
        scratch 2 * n + ranks_scratch(n);
        |team, _, mut scratch| {
            let mut of_x = scratch.take(n)?;
            let mut of_y = scratch.take(n)?;
            ranks(team, &mut of_x, x, scratch.lend())?;
            ranks(team, &mut of_y, y, scratch)?;
            pearson(team, of_x.view(), of_y.view())
        }
    }

    /// The concordant pairs less the discordant ones, over the geometric mean of the numbers of
    /// pairs that differ in x and that differ in y.
    #[operation("statistics.kendall-tau-b@1", family = 8, opcode = 6, Stable, "O(n log n)")]
    #[invalid("x or y is constant, which includes n < 2")]
    #[cases("[1, 2, 3, 4, 5], [2, 1, 4, 3, 5] => 0.6", "[0, -0.0, 1], [1, 2, 2] => 0.5", "[3, 3], [1, 2] => invalid")]
    fn kendall_tau_b(x: Vector[n](U), y: Vector[n](V)) -> Scalar {
        requires n >= 2;
        scratch points_scratch(n, merge_scratch::<Point>(n));
        |team, _, scratch| kendall(team, x, y, scratch)
    }
}

/// Knight's method. The counts are exact.
fn kendall(team: &impl Team, x: In, y: In, mut scratch: Scratch) -> Outcome<f64> {
    let by_x = sorted_points(team, x, y, &mut scratch)?;
    let (by_y, discordant) = count_below(team, by_x, 0.0, scratch)?;
    let (in_x, in_y) = (untied_pairs(team, by_x, Tie::X), untied_pairs(team, by_y, Tie::Y));
    require(in_x > 0 && in_y > 0)?;
    let in_both = in_x + in_y - untied_pairs(team, by_x, Tie::Both);
    let score = in_both as i64 - 2 * discordant as i64;
    Ok((score as f64 / sqrt(in_x as f64 * in_y as f64)).clamp(-1.0, 1.0))
}
