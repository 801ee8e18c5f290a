//! Functions on the subsets of n players. The value of a set is at the index whose bits are its members.

use crate::algorithms::moments::linear_scale;
use crate::algorithms::unbounded::Unbounded;
use crate::arch::{unroll, unrolled};
use crate::declare::prelude::*;

operations! {
    /// The integral, over t from 0 up, of the capacity of the set of players with x_i >= t, as long
    /// as that set is not empty.
    #[operation("capacity.choquet-integral@1", family = 0, opcode = 0, Stable, "O(n^2), with n at most 30")]
    #[invalid("m is not 2^n, n > 30, or some x_i is negative")]
    #[cases("[3, 1], [9, 0.25, 0.5, 1] => 1.5", "[2, 2], [0, 7, 7, 1] => 2", "[], [5] => 0", "[1, 2], [0, 1] => invalid")]
    #[samples(x = Positive, capacity = Subsets)]
    #[largest(12)]
    fn choquet_integral(x: Vector[n](U), capacity: Vector[m]) -> Scalar(U) {
        requires n <= 30 && m == 1 << n;
        |team, _, _| choquet(team, x, capacity)
    }

    /// Whether f(A + i) + f(A + j) >= f(A + i + j) + f(A) for every set A and two players i and j
    /// outside it. Each side is rounded once, and cannot overflow.
    #[operation("capacity.is-submodular@1", family = 0, opcode = 1, Exact, "O(m log^2 m)")]
    #[invalid("m is not a power of two")]
    #[cases("[0, 2, 2, 3] => true", "[1e308, 1e308, 1e308, 1.5e308] => false", "[0, 9] => true", "[1, 2, 3] => invalid")]
    #[samples(f = PowerOfTwo)]
    #[largest(8192)]
    fn is_submodular(f: Vector[m](U)) -> Boolean {
        requires m.count_ones() == 1;
        work 16 * m;
        |team, _, _| Ok(team.all(from_fn(m, move |lane, set| has_diminishing_returns(lane, f, set)).costing(64), |holds| holds))
    }

    /// The set function g whose sum over the subsets of A is f(A), for every A.
    #[operation("capacity.mobius-transform@1", family = 0, opcode = 2, Stable, "O(m log m)")]
    #[invalid("m is not a power of two")]
    #[cases("[1, 3, 4, 10] => [1, 2, 3, 4]", "[0, -1e308, -1e308, -1e308] => [0, -1e308, -1e308, 1e308]", "[] => invalid")]
    #[samples(f = PowerOfTwo)]
    fn mobius_transform(f: Vector[m](U)) -> Vector[m](U) {
        requires m.count_ones() == 1;
        |team, out, _| mobius(team, out, f)
    }

    /// Element i is what player i adds to f on joining, averaged over all orders in which the
    /// log2 m players can join.
    #[operation("cooperative.shapley-values@1", family = 0, opcode = 3, Stable, "O(m log m)")]
    #[invalid("m is not a power of two")]
    #[cases("[0, 1, 2, 7] => [3, 4]", "[0, 0, 0, 6, 0, 6, 0, 6] => ~[4, 1, 1]", "[5] => []", "[1, 2, 3] => invalid")]
    #[samples(f = PowerOfTwo)]
    fn shapley_values(f: Vector[m](U)) -> Vector[m.map(|m| Some((m | 1).checked_ilog2()?.into()))](U) {
        requires m.count_ones() == 1;
        scratch words::<f64>(32);
        |team, out, scratch| shapley(team, out, f, scratch)
    }
}

fn choquet(team: &impl Team, x: In, capacity: In) -> Outcome<f64> {
    require(team.all(x, |x| x >= 0.0))?;
    // Each player takes the layer between its value and the one before it in ascending order.
    let layers = from_fn(x.len(), move |lane, player| {
        let top = x.at(lane, player);
        let mut bottom = 0.0;
        let mut set = 0;
        for other in 0..x.len().min(30) {
            let value = x.at(lane, other);
            set |= usize::from(value >= top) << other;
            if (value, other) < (top, player) && value > bottom {
                bottom = value;
            }
        }
        Unbounded::from(top - bottom) * Unbounded::from(capacity.at(lane, set))
    });
    Ok(team.single(move |lane| {
        (0..x.len())
            .filter_map(|player| layers.nearest(lane, player))
            .fold(Unbounded::NOUGHT, |a, b| a + b)
            .value()
    }))
}

/// The members of a set, each as a set of its own.
#[inline(always)]
fn members(mut set: usize) -> impl Iterator<Item = usize> {
    core::iter::from_fn(move || {
        let lowest = set & set.wrapping_neg();
        set ^= lowest;
        (lowest != 0).then_some(lowest)
    })
}

fn has_diminishing_returns(lane: &Lane, f: In, set: usize) -> bool {
    let outside = (f.len() - 1) & !set;
    let base = f.at(lane, set);
    members(outside).all(|i| {
        let with_i = f.at(lane, set | i);
        members(outside & (i - 1)).all(|j| {
            let (with_j, with_both) = (f.at(lane, set | j), f.at(lane, set | i | j));
            match (with_i + with_j, with_both + base) {
                // Both terms of a sum that overflows are large, so halving them is exact.
                (apart, together) if apart.is_infinite() && together.is_infinite() => {
                    0.5 * with_i + 0.5 * with_j >= 0.5 * with_both + 0.5 * base
                }
                (apart, together) => apart >= together,
            }
        })
    })
}

/// Takes differences along one player after the other, three players in each pass over memory.
fn mobius(team: &impl Team, mut out: Out, f: In) -> Outcome<Done> {
    let factor = linear_scale(team, f);
    let players = f.len().trailing_zeros().min(30);
    team.map(&mut out, f, move |f| f * factor);
    for pass in 0..players.div_ceil(3).max(1) {
        let last = if 3 * pass + 3 >= players { 1.0 / factor } else { 1.0 };
        let mut sets = out.matrix(f.len() >> (3 * pass), 1 << (3 * pass));
        team.each(sets.tiles(8, 1), 32, move |lane, _, mut cube| {
            let mut values: [f64; 8] = unrolled(|k| if k < cube.rows() { cube.at(lane, k, 0) } else { 0.0 });
            unroll::<3>(|bit| {
                unroll::<8>(|k| {
                    if k >> bit & 1 == 1 {
                        values[k] -= values[k ^ 1 << bit];
                    }
                });
            });
            unroll::<8>(|k| {
                if k < cube.rows() {
                    cube.set(lane, k, 0, values[k] * last);
                }
            });
        });
    }
    out.checked(team)
}

fn shapley(team: &impl Team, mut out: Out, f: In, mut scratch: Scratch) -> Outcome<Done> {
    let factor = linear_scale(team, f);
    let players = out.len().min(30);
    let mut weights = scratch.take(players)?;
    // Each partial product is a binomial coefficient, and exact.
    team.fill(&mut weights, players, move |_, size| {
        1.0 / (0..size).fold(1.0, |choices, k| choices * (players - 1 - k) as f64 / (k + 1) as f64)
    });
    let weights = weights.view();
    for player in 0..players {
        let member = 1 << player;
        let gains = from_fn(f.len() / 2, move |lane, others| {
            let set = others + (others & !(member - 1));
            let gain = factor * f.at(lane, set | member) - factor * f.at(lane, set);
            gain * weights.at(lane, others.count_ones() as usize)
        });
        let value = team.reduce(gains.costing(4), 0.0, |a, b| a + b) / players as f64 / factor;
        team.single(|lane| out.set(lane, player, value));
    }
    out.checked(team)
}
