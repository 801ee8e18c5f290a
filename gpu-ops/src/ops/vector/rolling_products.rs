//! Products within rolling windows.

use crate::algorithms::unbounded::Unbounded;
use crate::algorithms::window::{fold_eight_windows, window_scratch, windows};
use crate::declare::prelude::*;
use crate::team::GROUP;
use crate::team::groups::{add_multiple, write_group};

operations! {
    /// The product of each window of w elements. No partial product overflows or underflows.
    #[operation("sequence.rolling-product@1", family = 15, opcode = 8, Stable, "O(n)")]
    #[invalid("w is not a whole number from 1 to n")]
    #[cases(
        "[2, -3, 0.5, 4, 0, 7], 2 => [-6, -1.5, 2, 0, 0]",
        "[1e300, 1e300, 1e-300, 1e-300, 1e300], 4 => ~[1.0000000000000002, 1.0000000000000002]",
        "[1e-200, 1e-200, 1e300], 3 => ~[1e-100]",
        "[1e200, 1e200], 2 => invalid",
    )]
    #[samples(x = Between(-2.5, 2.5), w = Width)]
    fn rolling_product(x: Vector[n], w: Count) -> Vector[n - w + 1] {
        requires 1 <= w && w <= n;
        scratch window_scratch::<Unbounded>(n);
        |team, out, scratch| product(team, out, x, w, scratch)
    }

    /// Element i is the sum of x_(i+k) weights_k, so the last weight goes with a window's newest
    /// element. Each 1024 weights make one chain of `fma` in ascending k, and the chains are added in
    /// order. It is in range even where a partial sum is not.
    #[operation("sequence.rolling-dot@1", family = 15, opcode = 9, Stable, "O(n w)")]
    #[invalid("w = 0, or w > n")]
    #[sequential("the chains of each element")]
    #[derivative("self(dx, weights) + self(x, dweights)")]
    #[cases(
        "[1, 2, 4, 8], [0.5, -3] => [-5.5, -11, -22]",
        "[1e300, 1, 3, 5], [1, 1] => [1e300, 4, 8]",
        "[1e308, 1e308, -1e308], [1, 1, 1] => [1e308]",
        "[1e200], [1e200] => invalid",
        "[1], [1, 2] => invalid",
        "[1], [] => invalid",
    )]
    #[samples(weights = Between(-1.0, 1.0))]
    #[largest(1100)]
    fn rolling_dot(x: Vector[n](U), weights: Vector[w](V)) -> Vector[n - w + 1](U*V) {
        requires 1 <= w && w <= n;
        work (n - w + 1) * w.div_ceil(8).min(2);
        |team, out, _| dot(team, out, x, weights)
    }
}

fn product(team: &impl Team, mut out: Out, x: In, w: usize, scratch: Scratch) -> Outcome<Done> {
    finite(windows(
        team,
        &mut out,
        Fill::Checked,
        (
            x.map(
                #[inline(always)]
                |x| Unbounded::scaled(x, 0),
            ),
            w,
        ),
        #[inline(always)]
        |a, b| a * b,
        #[inline(always)]
        |product| product.value(),
        scratch,
    )?)?;
    out.finite()
}

/// The weights in one chain, so that a long window can be shared out. **This decides released bits.**
const CHAIN: usize = 1024;

/// The sums of windows `8 g` to `8 g + 7` of `x` with these weights.
#[inline(always)]
pub fn eight_dots(lane: &Lane, x: In, weights: In, g: usize) -> [f64; GROUP] {
    let mut sums = [-0.0; GROUP];
    for first in (0..weights.len()).step_by(CHAIN) {
        let weights = weights.skip(first).take(CHAIN);
        let chains = fold_eight_windows(
            lane,
            (x.skip(first), weights.len()),
            g,
            [-0.0; GROUP],
            #[inline(always)]
            |chains, k, values| add_multiple(chains, weights.at(lane, k), values),
        );
        sums = add_multiple(sums, 1.0, chains);
    }
    sums
}

fn dot(team: &impl Team, mut out: Out, x: In, weights: In) -> Outcome<Done> {
    let w = weights.len();
    team.each(
        out.chunks(GROUP),
        GROUP + w,
        #[inline(always)]
        move |lane, g, piece| write_group(lane, piece, eight_dots(lane, x, weights, g)),
    );
    if team.all(out.view(), f64::is_finite) {
        return out.finite();
    }
    team.update(&mut out, 16 * w, move |lane, i, sum| {
        let term = |k| Unbounded::from(x.at(lane, i + k)) * Unbounded::from(weights.at(lane, k));
        if sum.is_finite() { sum } else { (0..w).fold(Unbounded::NOUGHT, |sum, k| sum + term(k)).value() }
    });
    out.checked(team)
}
