//! Markov chains.

use core::mem::swap;

use super::linear_systems::copy;
use super::powers::multiply_by;
use crate::Flag;
use crate::algorithms::distribution::require_distribution;
use crate::algorithms::line_sums::{column_scratch, column_sums};
use crate::algorithms::stationary::{is_irreducible, stationary, stationary_scratch};
use crate::declare::kinds::whole;
use crate::declare::plan::Size;
use crate::declare::prelude::*;
use crate::math::double::two_product;
use crate::math::{log, log1p};
use crate::memory::Mat;
use crate::team::Tally;

operations! {
    /// The distribution after exactly `iterations` steps from the uniform one, where p[i,j] is the
    /// probability of a step from i to j. Nothing is damped or renormalised.
    #[operation(
        "markov.stationary-distribution@1", family = 0, opcode = 9, Stable,
        "O(min(iterations n^2, n^3 log iterations))"
    )]
    #[invalid("a row of p is not a distribution, or iterations is not a whole number from 1 to 2^31 - 1")]
    #[cases(
        "[[0.5, 0.5], [0, 1]], 3 => [0.0625, 0.9375]",
        "[[0, 1, 0, 0], [1, 0, 0, 0], [1, 0, 0, 0], [1, 0, 0, 0]], 2147483647 => [0.75, 0.25, 0, 0]",
        "[[0.5, 0.6], [0, 1]], 1 => invalid",
    )]
    #[samples(p = Stochastic, iterations = Whole(1, 24))]
    #[largest(40)]
    fn stationary_distribution(p: Matrix[n, n], iterations: Count) -> Vector[n] {
        requires iterations >= 1;
        scratch evolve_scratch(n);
        |team, out, mut scratch| {
            require_stochastic(team, p.matrix(n, n), scratch.lend())?;
            evolve(team, out, p.matrix(n, n), iterations, scratch)
        }
    }

    /// The distribution that a step leaves as it is, where p[i,j] is the probability of a step from i
    /// to j. If every state leads to every other, it is solved for whatever `iterations` is, and each
    /// element has a small relative error. Any other chain gives its distribution after exactly
    /// `iterations` steps from the uniform one.
    #[operation(
        "markov.stationary-distribution@2", family = 0, opcode = 1009, Stable,
        "O(n^3); for a reducible chain, O(min(iterations n^2, n^3 log iterations))"
    )]
    #[invalid("a row of p is not a distribution, or iterations is not a whole number from 1 to 2^31 - 1")]
    #[cases(
        "[[0, 1, 0], [0.5, 0, 0.5], [0, 1, 0]], 3 => [0.25, 0.5, 0.25]",
        "[[0.999999999999, 1e-12], [3e-12, 0.999999999997]], 1000 => ~[0.75, 0.25]",
        "[[1, 1e-300, 0, 0], [1, 0, 3e-300, 0], [0, 1e-300, 0, 1], [0, 0, 1e-300, 1]], 1 => ~[0.25, 2.5e-301, 7.5e-301, 0.75]",
        "[[0.5, 0.5], [0, 1]], 3 => [0.0625, 0.9375]",
        "[[1]], 1 => [1]",
        "[[0.5, 0.6], [1, 0]], 1 => invalid",
    )]
    #[samples(p = Stochastic, iterations = Whole(1, 24))]
    #[largest(70)]
    fn stationary_distribution_2(p: Matrix[n, n], iterations: Count) -> Vector[n] {
        requires iterations >= 1;
        scratch evolve_scratch(n).max(stationary_scratch(n));
        |team, mut out, mut scratch| {
            let p = p.matrix(n, n);
            require_stochastic(team, p, scratch.lend())?;
            if !is_irreducible(team, p, scratch.lend())? {
                return evolve(team, out, p, iterations, scratch);
            }
            stationary(team, &mut out, p, scratch)?;
            out.finite()
        }
    }

    /// The sum over all pairs of states of (f - g) ln(f / g), where f and g are the flows pi_i p[i,j]
    /// and pi_j p[j,i] between them. It is never negative.
    #[operation("markov.entropy-production@1", family = 0, opcode = 8, Stable, "O(n^2)")]
    #[invalid("pi or a row of p is not a distribution, or some flow has none against it")]
    #[cases(
        "[[0.5, 0.5], [0.25, 0.75]], [0.5, 0.5] => ~0.08664339756999316",
        "[[0.25, 0.75], [0.25, 0.75]], [0.25, 0.75] => 0",
        "[[0.5, 0.5], [0, 1]], [0.5, 0.5] => invalid",
    )]
    #[samples(p = Stochastic, pi = Distribution)]
    #[largest(70)]
    fn entropy_production(p: Matrix[n, n], pi: Vector[n]) -> Scalar {
        scratch words::<Flag>(n);
        |team, _, scratch| entropy_production(team, p.matrix(n, n), pi, scratch)
    }

    /// Element [a,b] counts how often state b directly follows state a.
    #[operation("state.transition-counts@1", family = 7, opcode = 32, Exact, "O(n + count^2)")]
    #[invalid("count is not a whole number from 1 to 2^31 - 1, or a state is not one from 0 to count - 1")]
    #[cases("[0, 1, 1, 0, 1], 2 => [[0, 2], [1, 1]]", "[], 1 => [[0]]", "[2], 2 => invalid", "[0.5], 2 => invalid")]
    #[samples(states = Whole(0, 5), count = Whole(6, 9))]
    #[largest(100_000)]
    fn transition_counts(states: Vector[n], count: Count) -> Matrix[count, count] {
        |team, out, _| transition_counts(team, out, states, count)
    }
}

#[inline(never)]
fn require_stochastic(team: &impl Team, p: Mat, mut scratch: Scratch) -> Outcome<()> {
    let mut verdicts = scratch.take(p.rows())?;
    team.segments(verdicts.chunks(1), 4 * p.columns(), move |team, i, mut verdict| {
        let holds = require_distribution(team, p.row(i)).is_ok();
        team.single(|lane| verdict.set(lane, 0, Flag::from(holds)));
    });
    if team.all(verdicts.view(), Flag::get) { Ok(()) } else { Err(Reason::NotDistribution.into()) }
}

#[inline(always)]
fn evolve_scratch(n: Size) -> Size {
    words::<f64>(2 * n * n + n) + column_scratch(n, n)
}

/// Squares the matrix, which halves the steps left, for as long as that saves work.
fn evolve(team: &impl Team, mut out: Out, p: Mat, mut steps: usize, mut scratch: Scratch) -> Outcome<Done> {
    let n = p.rows();
    let mut power = scratch.take(n * n)?;
    let mut spare = scratch.take(n * n)?;
    let mut squared = false;
    let mut state = scratch.take(n)?;
    let mut next = out.reborrow();
    let mut state = state.reborrow();
    let mut ends_in_out = false;
    team.clear(&mut state, 1.0 / n as f64);
    while steps > 0 {
        if steps.is_multiple_of(2) && steps > n.max(8) / 2 {
            if !squared {
                copy(team, &mut power.matrix(n, n), Some(p));
            }
            multiply_by(team, &mut power, &mut spare, None, n);
            (steps, squared) = (steps / 2, true);
        } else {
            let step = if squared { power.view().matrix(n, n) } else { p };
            column_sums(team, &mut next, step, Some(state.view()), scratch.lend())?;
            swap(&mut state, &mut next);
            (steps, ends_in_out) = (steps - 1, !ends_in_out);
        }
    }
    if !ends_in_out {
        team.map(&mut next, state.view(), |x| x);
    }
    out.checked(team)
}

fn entropy_production(team: &impl Team, p: Mat, pi: In, scratch: Scratch) -> Outcome<f64> {
    require_distribution(team, pi)?;
    require_stochastic(team, p, scratch)?;
    let n = pi.len().max(1);
    // Pairs at each distance up to n / 2 around a circle. At exactly n / 2, each pair comes twice.
    let terms = from_fn(n * (n / 2), move |lane, index| {
        let i = index % n;
        let distance = index / n + 1;
        let j = if i + distance < n { i + distance } else { i + distance - n };
        if 2 * distance == n && j < i {
            return 0.0;
        }
        dissipation(pi.at(lane, i), p.at(lane, i, j), pi.at(lane, j), p.at(lane, j, i))
    });
    let total = team.reduce(terms.costing(64), 0.0, |a, b| a + b);
    require(total.is_finite())?;
    Ok(total)
}

/// (f - g) ln(f / g) for the flows f = a b and g = c d. Their difference is that of the exact products.
#[inline(never)]
fn dissipation(a: f64, b: f64, c: f64, d: f64) -> f64 {
    let (f, f_error) = two_product(a, b);
    let (g, g_error) = two_product(c, d);
    if f == 0.0 || g == 0.0 {
        return if f == g { 0.0 } else { f64::INFINITY };
    }
    let gap = ((f - g) + (f_error - g_error)).abs();
    let smaller = if f < g { f } else { g };
    // The factors of a subnormal flow hold digits that it has lost, and a ratio to it may overflow.
    let distant = smaller < f64::MIN_POSITIVE && gap > smaller;
    gap * if distant { ((log(a) - log(c)) + (log(b) - log(d))).abs() } else { log1p(gap / smaller) }
}

fn transition_counts(team: &impl Team, mut out: Out, states: In, count: usize) -> Outcome<Done> {
    require(team.all(states, move |state| whole(state).is_some() & (state >= 0.0) & (state < count as f64)))?;
    let mut counters = out.cast::<u64>();
    team.clear(&mut counters, 0);
    let steps =
        (states, states.skip(1)).map(move |(from, to)| Some((from as usize * count + to as usize, 1)));
    team.tally(&mut counters, Tally::Add, steps);
    team.update(&mut counters, 1, |_, _, counter| (counter as f64).to_bits());
    out.finite()
}
