//! Where values stand within rolling windows. The two zeros are equal here.

use core::hint::select_unpredictable;

use crate::algorithms::sliding_order::{sliding_quantile_scratch, sliding_rank};
use crate::algorithms::window::{fold_eight_windows, window_scratch, windows};
use crate::arch::unrolled;
use crate::declare::prelude::*;
use crate::memory::element;
use crate::memory::load_group;
use crate::team::GROUP;

operations! {
    /// The rank of the last element of each window of w elements, from 1 to w. Equal elements share the
    /// mean of their ranks, as in `vector.rank`.
    #[operation("sequence.rolling-rank@1", family = 15, opcode = 5, Exact, "O(n log w)")]
    #[invalid("w is not a whole number from 1 to n")]
    #[cases("[5, 1, 3, 3, 9, 0, -0.0], 3 => [2, 2.5, 3, 1, 1.5]", "[4, 7], 1 => [1, 1]", "[1], 2 => invalid")]
    #[samples(w = Width)]
    fn rolling_rank(x: Vector[n](U), w: Count) -> Vector[n - w + 1] {
        requires 1 <= w && w <= n;
        scratch sliding_quantile_scratch(n);
        |team, out, scratch| rank(team, out, x, w, scratch)
    }

    /// The first position of the greatest value in each window of w elements, from 0 at the window's
    /// start. The two zeros are equal.
    #[operation("sequence.rolling-arg-maximum@1", family = 15, opcode = 6, Exact, "O(n)")]
    #[invalid("w is not a whole number from 1 to n")]
    #[cases("[5, 1, 3, 3, 9, 0, -0.0], 3 => [0, 1, 2, 1, 0]", "[-0.0, 0], 2 => [0]", "[1], 0 => invalid")]
    #[samples(w = Width)]
    fn rolling_arg_maximum(x: Vector[n](U), w: Count) -> Vector[n - w + 1] {
        requires 1 <= w && w <= n;
        scratch window_scratch::<Candidate>(n);
        |team, out, scratch| first_least(team, out, x, w, -1.0, scratch)
    }

    /// The first position of the least value in each window of w elements, from 0 at the window's
    /// start. The two zeros are equal.
    #[operation("sequence.rolling-arg-minimum@1", family = 15, opcode = 7, Exact, "O(n)")]
    #[invalid("w is not a whole number from 1 to n")]
    #[cases("[5, 1, 3, 3, 9, 0, -0.0], 3 => [1, 0, 0, 2, 1]", "[0, -0.0], 2 => [0]", "[1], 2 => invalid")]
    #[samples(w = Width)]
    fn rolling_arg_minimum(x: Vector[n](U), w: Count) -> Vector[n - w + 1] {
        requires 1 <= w && w <= n;
        scratch window_scratch::<Candidate>(n);
        |team, out, scratch| first_least(team, out, x, w, 1.0, scratch)
    }
}

/// Up to this width, comparing with every element of a window is quicker than sorting.
const DIRECT_WIDTH: usize = 512;

fn rank(team: &impl Team, mut out: Out, x: In, w: usize, scratch: Scratch) -> Outcome<Done> {
    if w > DIRECT_WIDTH {
        sliding_rank(team, &mut out, (x, w), scratch)?;
        return out.finite();
    }
    team.fill_groups(
        &mut out,
        Fill::Unchecked,
        #[inline(always)]
        move |lane, g| {
            let last = load_group(lane, x, g * GROUP + w - 1);
            let halves = fold_eight_windows(
                lane,
                (x, w - 1),
                g,
                [2_u64; GROUP],
                #[inline(always)]
                |halves, _, other| {
                    unrolled(
                        #[inline(always)]
                        |j| {
                            halves[j]
                                .wrapping_add(u64::from(other[j] < last[j]) + u64::from(other[j] <= last[j]))
                        },
                    )
                },
            );
            unrolled(
                #[inline(always)]
                |j| 0.5 * f64::from(halves[j] as i32),
            )
        },
    );
    out.finite()
}

element! {
    /// A value and its index in the series.
    struct Candidate {
        value: f64,
        index: f64,
    }
}

/// Where `sign * x` is first least in each window.
#[inline(never)]
fn first_least(
    team: &impl Team,
    mut out: Out,
    x: In,
    w: usize,
    sign: f64,
    scratch: Scratch,
) -> Outcome<Done> {
    let candidates =
        (x, indices(x.len())).map(move |(x, i)| Candidate { value: sign * x, index: f64::from(i as i32) });
    windows(
        team,
        &mut out,
        Fill::Unchecked,
        (candidates, w),
        #[inline(always)]
        |a: Candidate, b: Candidate| {
            let second = (b.value < a.value) | (b.value == a.value) & (b.index < a.index);
            Candidate {
                value: select_unpredictable(second, b.value, a.value),
                index: select_unpredictable(second, b.index, a.index),
            }
        },
        |least| least.index,
        scratch,
    )?;
    team.update(&mut out, 1, |_, start, index| index - f64::from(start as i32));
    out.finite()
}
