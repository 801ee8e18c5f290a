//! The exponential moving average. **The order of arithmetic decides released bits.**
//!
//! The recurrence y = decay * y + term runs from zero over each group of eight. The groups' totals
//! obey the same recurrence with the eighth power of the decay, and its solution starts each group.
//! The powers come from double-double arithmetic, so an output suffers some 32 roundings for each
//! factor of eight in the length, however small alpha is. No output depends on a later element.
//!
//! Those roundings are all that parts the average from a series that has long been flat. So where it is
//! that near a repeated element, version 2 takes the closed form: the gap at the start of the flat
//! stretch, times a power of the decay.

use core::f64::consts::LN_2;

use super::construction::copy;
use crate::algorithms::unbounded::Unbounded;
use crate::arch::{fma, unrolled};
use crate::declare::prelude::*;
use crate::math::bits::{exponent, power_of_two};
use crate::math::double::{Double, two_sum};
use crate::math::log1p;
use crate::memory::load_group;
use crate::ops::statistics::{exp, ln};
use crate::team::GROUP;

operations! {
    /// y_0 = x_0, and y_i = alpha x_i + (1 - alpha) y_(i-1). The error is small against the same
    /// average of the magnitudes.
    #[operation("sequence.exponential-moving-average@1", family = 7, opcode = 2, Stable, "O(n)")]
    #[invalid("n = 0, or alpha is outside (0, 1]")]
    #[derivative("self(dx, alpha)")]
    #[cases(
        "[8, 0, 4, 1], 0.25 => [8, 6, 5.5, 4.375]",
        "[1e308, -1e308], 0.5 => [1e308, 0]",
        "[5e-324, 5e-324, 5e-324], 0.5 => [5e-324, 5e-324, 5e-324]",
        "[1], 0 => invalid",
    )]
    #[samples(alpha = Between(0.0, 0.1))]
    fn exponential_moving_average(x: Vector[n](U), alpha: Scalar) -> Vector[n](U) {
        requires n > 0;
        scratch 2 * n.div_ceil(7);
        |team, out, scratch| average(team, out, x, alpha, scratch)
    }

    /// y_0 = x_0, and y_i = alpha x_i + (1 - alpha) y_(i-1). The error is small against the same
    /// average of the magnitudes. A flat series stays exactly flat, and where a series turns flat, y
    /// settles on exactly its value.
    #[operation("sequence.exponential-moving-average@2", family = 7, opcode = 1002, Stable, "O(n)")]
    #[invalid("n = 0, or alpha is outside (0, 1]")]
    #[derivative("self(dx, alpha)")]
    #[cases(
        "[8, 0, 4, 1], 0.25 => [8, 6, 5.5, 4.375]",
        "[102.49, 102.49, 102.49, 102.49], 0.15384615384615385 => [102.49, 102.49, 102.49, 102.49]",
        "[1e308, -1e308], 0.5 => [1e308, 0]",
        "[5e-324, 5e-324, 5e-324], 0.5 => [5e-324, 5e-324, 5e-324]",
        "[1], 0 => invalid",
    )]
    #[samples(alpha = Between(0.0, 0.1))]
    fn exponential_moving_average_2(x: Vector[n](U), alpha: Scalar) -> Vector[n](U) {
        requires n > 0;
        scratch n + 2 * n.div_ceil(7);
        |team, out, scratch| settling_average(team, out, x, alpha, scratch)
    }
}

/// A factor in two parts, since one far below the range still leaves something of a huge value.
#[derive(Clone, Copy)]
struct Decay {
    first: f64,
    second: f64,
}

impl Decay {
    /// (1 - alpha)^(8^level).
    fn new(alpha: f64, level: u32) -> Self {
        let mut power = Double::from(two_sum(1.0, -alpha));
        let mut shift = 0;
        for _ in 0..3 * level {
            power = power * power;
            let own = exponent(power.high).clamp(-1022, 1022);
            (power, shift) = (power * power_of_two(-own).into(), (2 * shift + own).max(-4096));
        }
        let first = shift.max(-1022);
        let second = if shift - first < -1022 { 0.0 } else { power_of_two(shift - first) };
        Self { first: power.high * power_of_two(first), second }
    }
}

/// The recurrence at one level, whose terms are the items times a gain.
#[derive(Clone, Copy)]
struct Recurrence<'a> {
    items: In<'a>,
    first_gain: f64,
    gain: f64,
    decay: Decay,
}

impl<'a> Recurrence<'a> {
    /// Over `x * 2^exponent` at level 0, and above it over the `totals` that end with that level.
    fn new((x, alpha): (In<'a>, f64), exponent: i32, level: u32, totals: In<'a>) -> Self {
        let scale = power_of_two(exponent);
        let decay = Decay::new(alpha, level);
        if level == 0 {
            return Self { items: x, first_gain: scale, gain: alpha * scale, decay };
        }
        let items = totals.skip(totals.len() - (x.len() >> (3 * level)));
        Self { items, first_gain: 1.0, gain: 1.0, decay }
    }

    /// The solution in group `g`, from the value `y` before it.
    #[inline(always)]
    fn run(self, lane: &Lane, g: usize, mut y: f64) -> [f64; GROUP] {
        let items = load_group(lane, self.items, g * GROUP);
        unrolled(
            #[inline(always)]
            |k| {
                let gain = if k == 0 && g == 0 { self.first_gain } else { self.gain };
                y = fma(y * self.decay.first, self.decay.second, items[k] * gain);
                y
            },
        )
    }
}

/// The exponents by which the terms are scaled. Enlarged terms lose nothing to underflow; where they
/// overflow, reduced ones take over.
const ENLARGED: i32 = 40;
const REDUCED: i32 = -2;

fn average(team: &impl Team, mut out: Out, x: In, alpha: f64, mut scratch: Scratch) -> Outcome<Done> {
    require(0.0 < alpha && alpha <= 1.0)?;
    if alpha == 1.0 {
        return copy(team, out, x);
    }
    for (mode, exponent) in [(Fill::Checked, ENLARGED), (Fill::Mend, REDUCED)] {
        if solve::<false>(team, &mut out, mode, (x, alpha), exponent, scratch.lend())? {
            break;
        }
    }
    out.finite()
}

/// Whether the average `y` differs from `x`, but by so little that rounding may be the cause. The bound is
/// above the error at any length. **It decides released bits.**
#[inline(always)]
fn is_near(y: f64, x: f64) -> bool {
    (y != x) & ((y - x).abs() <= x.abs() * power_of_two(-43))
}

/// As [`average`], with the closed form wherever that is near a repeated element.
fn settling_average(
    team: &impl Team,
    mut out: Out,
    x: In,
    alpha: f64,
    mut scratch: Scratch,
) -> Outcome<Done> {
    require(0.0 < alpha && alpha <= 1.0)?;
    if alpha == 1.0 {
        return copy(team, out, x);
    }
    if solve::<true>(team, &mut out, Fill::Checked, (x, alpha), ENLARGED, scratch.lend())? {
        return out.finite();
    }
    let mut plain = scratch.take(x.len())?;
    average(team, plain.reborrow(), x, alpha, scratch.lend())?;
    let plain = plain.view();
    let log_decay = log1p(-alpha);
    // The running maximum of these is the start of each element's flat stretch.
    let changes =
        from_fn(
            x.len(),
            move |lane, i| {
                if x.at(lane, i) == x.at(lane, i.saturating_sub(1)) { 0 } else { i as u64 }
            },
        );
    team.scan(
        &mut out,
        Fill::Unchecked,
        changes,
        u64::max,
        #[inline(always)]
        move |lane, i, start| {
            let y = plain.at(lane, i);
            let level = x.at(lane, i);
            let start = start as usize;
            if start == i || !is_near(y, level) {
                y
            } else if start == 0 {
                level
            } else {
                decayed(plain.at(lane, start - 1), level, (i + 1 - start) as f64 * log_decay)
            }
        },
        scratch,
    )?;
    out.finite()
}

/// `level + (y - level) e^log_weight`, though the gap may overflow and the weight underflow.
#[inline(always)]
fn decayed(y: f64, level: f64, log_weight: f64) -> f64 {
    let gap = Unbounded::difference(y, level);
    // In most of a long stretch, what is left of the gap is far below an ulp.
    if (gap.exponent - i64::from(exponent(level)) + 56) as f64 * LN_2 + log_weight < 0.0 {
        return level;
    }
    let log_gap = fma(gap.exponent as f64, LN_2, ln(gap.fraction.abs()));
    level + exp(log_gap + log_weight).copysign(gap.fraction)
}

/// Works on `x * 2^exponent`, and returns the answer of [`Team::fill_groups`]. If `WARY`, a result that
/// [`is_near`] its element is NaN.
#[inline(never)]
fn solve<const WARY: bool>(
    team: &impl Team,
    out: &mut Out,
    mode: Fill,
    (x, alpha): (In, f64),
    exponent: i32,
    mut scratch: Scratch,
) -> Outcome<bool> {
    let room = x.len().div_ceil(7);
    let mut totals = scratch.take::<f64>(room)?;
    let mut solutions = scratch.take::<f64>(room)?;
    // Level 0 is the data. Both arrays hold the later levels in turn, and level l + 1 begins at `start(l)`.
    let len = |level: u32| x.len() >> (3 * level);
    let start = |level: u32| (1..level + 1).map(len).sum::<usize>();
    let mut top = 0;
    while len(top) > GROUP {
        let (lower, upper) = totals.reborrow().split(start(top));
        let recurrence = Recurrence::new((x, alpha), exponent, top, lower.into_view());
        team.fill(
            &mut upper.take(len(top + 1)),
            GROUP,
            #[inline(always)]
            move |lane, g| recurrence.run(lane, g, 0.0)[GROUP - 1],
        );
        top += 1;
    }
    let mut finite = true;
    for level in (0..top + 1).rev() {
        let recurrence = Recurrence::new((x, alpha), exponent, level, totals.view().take(start(level)));
        let (lower, upper) = solutions.reborrow().split(start(level));
        let (mut target, mode, unscale) = match level {
            0 => (out.reborrow(), mode, power_of_two(-exponent)),
            _ => (lower.split(start(level - 1)).1, Fill::Unchecked, 1.0),
        };
        // Rounding may carry an average of the largest numbers past them.
        let carries = upper.into_view();
        let limit = if mode == Fill::Mend { f64::MAX } else { f64::INFINITY };
        finite = team.fill_groups(
            &mut target,
            mode,
            #[inline(always)]
            move |lane, g| {
                let y = recurrence.run(lane, g, if g == 0 { 0.0 } else { carries.at(lane, g - 1) });
                let items = load_group(lane, recurrence.items, g * GROUP);
                unrolled(
                    #[inline(always)]
                    |k| match y[k] * unscale {
                        y if WARY && (level == 0) & is_near(y, items[k]) => f64::NAN,
                        y if y.abs() > limit => limit.copysign(y),
                        y => y,
                    },
                )
            },
        );
    }
    Ok(finite)
}
