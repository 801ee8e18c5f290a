//! Series that end at the same moment, and what a series remembers. The last element is the newest.

use super::construction::copy;
use crate::Flag;
use crate::algorithms::order::{from_key, key};
use crate::declare::prelude::*;

operations! {
    /// x without its last k elements: the series as it was k steps ago.
    #[operation("sequence.lag@1", family = 15, opcode = 0, Exact, "O(n)")]
    #[invalid("k is not a whole number from 0 to n")]
    #[derivative("self(dx, k)")]
    #[cases("[5, 6, 7, 8], 1 => [5, 6, 7]", "[5, -0.0], 0 => [5, -0.0]", "[5, 6], 2 => []", "[5, 6], 3 => invalid", "[5], -1 => invalid")]
    #[samples(k = Width)]
    fn lag(x: Vector[n](U), k: Count) -> Vector[n - k](U) {
        requires k <= n;
        |team, out, _| copy(team, out, x)
    }

    /// The last elements of x, as many as the shorter of x and `like` has.
    #[operation("sequence.align@1", family = 15, opcode = 1, Exact, "O(min(n, m))")]
    #[derivative("self(dx, like)", flat(like))]
    #[cases("[5, 6, 7, 8], [0, 0] => [7, 8]", "[5, -0.0], [1, 2, 3] => [5, -0.0]", "[5], [] => []")]
    fn align(x: Vector[n](U), like: Vector[m](V)) -> Vector[n.min(m)](U) {
        |team, out, _| copy(team, out, x.skip(n.saturating_sub(m)))
    }

    /// The last rows of a, as many as the shorter of a and `like` has.
    #[operation("matrix.align@1", family = 17, opcode = 1, Exact, "O(min(m, k) n)")]
    #[derivative("self(da, like)", flat(like))]
    #[cases("[[1, 2], [3, 4], [5, 6]], [[0], [0]] => [[3, 4], [5, 6]]", "[[5, -0.0]], [[1], [2]] => [[5, -0.0]]")]
    fn align_rows(a: Matrix[m, n](U), like: Matrix[k, j](V)) -> Matrix[m.min(k), n](U) {
        |team, out, _| copy(team, out, a.skip(m.saturating_sub(k) * n))
    }

    /// Element i is the last x_j with j <= i for which present_j holds, or `initial` if there is none.
    #[operation("sequence.forward-fill@1", family = 15, opcode = 2, Exact, "O(n)")]
    #[derivative("self(dx, present, dinitial)")]
    #[cases(
        "[5, 6, 7, -0.0, 9], [false, true, false, true, false], 1 => [1, 6, 6, -0.0, -0.0]",
        "[5, 6], [true, false], 1 => [5, 5]",
        "[], [], 1 => []",
    )]
    fn forward_fill(x: Vector[n](U), present: BooleanVector[n], initial: Scalar(U)) -> Vector[n](U) {
        scratch scan_scratch::<u32>(n);
        |team, out, scratch| forward_fill(team, out, x, present, initial, scratch)
    }

    /// Element i is the greatest of x_0 ... x_i, where +0 is above -0.
    #[operation("sequence.cumulative-maximum@1", family = 15, opcode = 3, Exact, "O(n)")]
    #[derivative("sequence.forward-fill(dx, x == result, 0)")]
    #[cases("[2, 1, 5, 3] => [2, 2, 5, 5]", "[-1, -0.0, 0, -0.0] => [-1, -0.0, 0, 0]", "[] => []")]
    fn cumulative_maximum(x: Vector[n](U)) -> Vector[n](U) {
        scratch scan_scratch::<u64>(n);
        |team, out, scratch| records(team, out, x, true, scratch)
    }

    /// Element i is the least of x_0 ... x_i, where -0 is below +0.
    #[operation("sequence.cumulative-minimum@1", family = 15, opcode = 4, Exact, "O(n)")]
    #[derivative("sequence.forward-fill(dx, x == result, 0)")]
    #[cases("[2, 3, -5, 1] => [2, 2, -5, -5]", "[1, 0, -0.0, 0] => [1, 0, -0.0, -0.0]", "[] => []")]
    fn cumulative_minimum(x: Vector[n](U)) -> Vector[n](U) {
        scratch scan_scratch::<u64>(n);
        |team, out, scratch| records(team, out, x, false, scratch)
    }
}

fn forward_fill(
    team: &impl Team,
    mut out: Out,
    x: In,
    present: In<Flag>,
    initial: f64,
    scratch: Scratch,
) -> Outcome<Done> {
    // Places count from 1, so that 0 stands for none.
    let places = (present, indices(x.len())).map(|(present, i)| if present.get() { i as u32 + 1 } else { 0 });
    let element =
        move |lane: &Lane, _, place: u32| if place == 0 { initial } else { x.at(lane, place as usize - 1) };
    team.scan(&mut out, Fill::Unchecked, places, u32::max, element, scratch)?;
    out.finite()
}

/// The least or `greatest` element so far.
#[inline(never)]
fn records(team: &impl Team, mut out: Out, x: In, greatest: bool, scratch: Scratch) -> Outcome<Done> {
    let flip = if greatest { u64::MAX } else { 0 };
    let keys = x.map(move |x| key(x) ^ flip);
    team.scan(&mut out, Fill::Unchecked, keys, u64::min, move |_, _, least| from_key(least ^ flip), scratch)?;
    out.finite()
}
