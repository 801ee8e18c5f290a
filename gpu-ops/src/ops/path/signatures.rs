//! Signatures: the iterated integrals of the piecewise linear path through the rows of a matrix.
//!
//! Let a segment have the step D, and let its midpoint lie at P from the start of the path and at R
//! from its end. Level two is the sum of P_i D_j over the segments. Integrating the outer two
//! variables first makes level three the sum of D_j (P_i R_k - D_i D_k / 12). Both are matrix
//! products over the segments, need no running sums, and see only differences of rows.

use crate::algorithms::long_product::{long_product, long_product_scratch};
use crate::declare::plan::Size;
use crate::declare::prelude::*;
use crate::memory::Mat;

operations! {
    /// The last row minus the first.
    #[operation("path.signature-level-one@1", family = 7, opcode = 26, Exact, "O(d)")]
    #[cases("[[1, 2], [9, 9], [4, 0]] => [3, -2]", "[[5, -5]] => [0, 0]", "[[-1e308], [1e308]] => invalid")]
    fn level_one(path: Matrix[n, d](U)) -> Vector[d](U) {
        |team, out, _| team.emit(out, (path.skip((n - 1) * d), path), |(last, first)| last - first)
    }

    /// Element [i,j] is the integral of dX_i(s) dX_j(t) over s < t, along straight lines from row to row.
    #[operation("path.signature-level-two@1", family = 7, opcode = 28, Stable, "O(n d^2)")]
    #[cases("[[0, 0], [2, 0], [2, 3]] => [[2, 6], [0, 4.5]]", "[[5]] => [[0]]", "[[0], [1e200]] => invalid")]
    #[largest(140)]
    fn level_two(path: Matrix[n, d](U)) -> Matrix[d, d](U^2) {
        scratch signature_scratch(n, d);
        |team, out, scratch| signature(team, out, path.matrix(n, d), Level::Two, scratch)
    }

    /// Element (i d + j) d + k is the integral of dX_i(r) dX_j(s) dX_k(t) over r < s < t, along straight
    /// lines from row to row.
    #[operation("path.signature-level-three@1", family = 7, opcode = 27, Stable, "O(n d^3)")]
    #[cases("[[0, 0], [6, 0], [6, 3]] => ~[36, 54, 0, 27, 0, 0, 0, 4.5]", "[[5]] => [0]", "[[0], [1e120]] => invalid")]
    #[largest(24)]
    fn level_three(path: Matrix[n, d](U)) -> Vector[d * d * d](U^3) {
        scratch signature_scratch(n, d);
        |team, out, scratch| signature(team, out, path.matrix(n, d), Level::Three, scratch)
    }

    /// The staircase of the pairs (leading, lagging), in which the first steps to each next element
    /// before the second does.
    #[operation("path.lead-lag-transform@1", family = 7, opcode = 17, Exact, "O(n)")]
    #[invalid("n = 0")]
    #[cases("[1, 2, 3] => [[1, 1], [2, 1], [2, 2], [3, 2], [3, 3]]", "[-0.0] => [[-0.0, -0.0]]", "[] => invalid")]
    #[largest(100_000)]
    fn lead_lag_transform(x: Vector[n](U)) -> Matrix[2 * n - 1, 2](U) {
        |team, mut out, _| {
            team.fill(&mut out, 1, move |lane, k| x.at(lane, (k / 2 + 1 - k % 2) / 2));
            out.finite()
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Level {
    Two,
    Three,
}

#[inline(always)]
fn signature_scratch(n: Size, d: Size) -> Size {
    words::<f64>(2 * n * d) + long_product_scratch(d, n, d)
}

#[inline(never)]
fn signature(team: &impl Team, mut out: Out, path: Mat, level: Level, mut scratch: Scratch) -> Outcome<Done> {
    let segments = path.rows() - 1;
    let d = path.columns();
    let mut steps = scratch.take(segments * d)?;
    let mut weights = scratch.take(segments * d)?;
    team.fill_matrix(&mut steps.matrix(segments, d), 1, move |lane, t, i| {
        path.at(lane, t + 1, i) - path.at(lane, t, i)
    });
    let steps = steps.view().matrix(segments, d);
    for i in 0..if level == Level::Two { 1 } else { d } {
        team.fill_matrix(&mut weights.matrix(segments, d), 4, move |lane, t, k| {
            let step = |axis| steps.at(lane, t, axis);
            let passed = |axis| (path.at(lane, t, axis) - path.at(lane, 0, axis)) + 0.5 * step(axis);
            if level == Level::Two {
                return passed(k);
            }
            let remaining = (path.at(lane, segments, k) - path.at(lane, t + 1, k)) + 0.5 * step(k);
            passed(i) * remaining - step(i) * step(k) / 12.0
        });
        let weights = weights.view().matrix(segments, d);
        let (a, b) = if level == Level::Two { (weights, steps) } else { (steps, weights) };
        long_product(team, &mut out.slice(i * d * d, d * d), a.transpose(), b, scratch.lend())?;
    }
    out.checked(team)
}
