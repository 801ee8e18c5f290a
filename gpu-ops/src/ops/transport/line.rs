//! Transport along a line, where matching the masses in order is optimal.

use crate::algorithms::distribution::require_distributions;
use crate::algorithms::moments::{largest_magnitude, scale_exponent};
use crate::algorithms::order::{from_key, key};
use crate::algorithms::sorting::{sort_pairs, sorted_copy};
use crate::arch::sqrt;
use crate::bisection::partition_point;
use crate::declare::plan::Size;
use crate::declare::prelude::*;
use crate::math::bits::power_of_two;
use crate::math::{maximum, minimum, pow};
use crate::memory::{BitWord, RankedBits};

operations! {
    /// The square root of twice the integral of (F - G)^2, for the samples' empirical distribution
    /// functions. That equals sqrt(2 E|x - y| - E|x - x'| - E|y - y'|), but nothing cancels.
    #[operation("transport.energy-distance@1", family = 9, opcode = 2, Stable, "O((n + m) log (n + m))")]
    #[invalid("a sample is empty")]
    #[cases(
        "[0, 8], [4] => 2",
        "[1, 2], [2, 1, 1, 2] => 0",
        "[-1e308], [1e308] => ~2e154",
        "[], [1] => invalid",
    )]
    fn energy_distance(x: Vector[n](U), y: Vector[m](U)) -> Scalar(U^(1/2)) {
        requires n > 0 && m > 0;
        scratch sorted_scratch(n + m, words::<BitWord>((n + m).div_ceil(32)) + RankedBits::scratch(n + m));
        |team, _, scratch| energy_distance(team, x, y, scratch)
    }

    /// Element [i,j] is the length that the i-th interval of p's running total shares with the j-th of
    /// q's: the plan of the north-west corner rule.
    #[operation("transport.monotone-coupling@1", family = 9, opcode = 4, Stable, "O(n m)")]
    #[invalid("p or q is not a distribution")]
    #[cases(
        "[0.5, 0.5], [0.25, 0.5, 0.25] => [[0.25, 0.25, 0], [0, 0.25, 0.25]]",
        "[0, 1], [1] => [[0], [1]]",
        "[0.5], [1] => invalid",
    )]
    #[samples(p = Distribution, q = Distribution)]
    fn monotone_coupling(p: Vector[n], q: Vector[m]) -> Matrix[n, m] {
        scratch n + m + scan_scratch::<f64>(n.max(m));
        |team, mut out, mut scratch| {
            require_distributions(team, p, q)?;
            let rows = Intervals::of(team, p, &mut scratch)?;
            let columns = Intervals::of(team, q, &mut scratch)?;
            team.fill_matrix(&mut out.matrix(n, m), 4, move |lane, i, j| {
                overlap(rows.at(lane, i), columns.at(lane, j))
            });
            out.finite()
        }
    }

    /// The mass that must cross each boundary between neighbouring bins to turn p into q, added up.
    #[operation("transport.ordered-earth-mover@1", family = 9, opcode = 5, Stable, "O(n)")]
    #[invalid("p or q is not a distribution")]
    #[cases("[0.5, 0.5, 0], [0, 0.25, 0.75] => 1.25", "[1], [1] => 0", "[1.5, -0.5], [1, 0] => invalid")]
    #[samples(p = Distribution, q = Distribution)]
    fn ordered_earth_mover(p: Vector[n], q: Vector[n]) -> Scalar {
        scratch n + scan_scratch::<f64>(n);
        |team, _, mut scratch| {
            require_distributions(team, p, q)?;
            let mut crossing = scratch.take(n - 1)?;
            let surplus = (p, q).map(|(p, q)| p - q);
            team.scan(&mut crossing, Fill::Unchecked, surplus, |a, b| a + b, |_, _, sum| sum.abs(), scratch)?;
            Ok(team.reduce(crossing.view(), 0.0, |a, b| a + b))
        }
    }

    /// The power mean, of the given order, of the gaps between the two samples' values of equal rank.
    #[operation("transport.uniform-wasserstein@1", family = 9, opcode = 7, Stable, "O(n log n)")]
    #[invalid("n = 0, or order < 1")]
    #[cases(
        "[10, 0], [1, 17], 2 => ~5",
        "[0, 0], [1e-200, 1e-200], 1000 => 1e-200",
        "[-1e308, 1e308], [1e308, 1e308], 1 => 1e308",
        "[1], [2], 0.5 => invalid",
    )]
    #[samples(order = Between(1.0, 5.0))]
    fn uniform_wasserstein(x: Vector[n](U), y: Vector[n](U), order: Scalar) -> Scalar(U) {
        requires n > 0;
        scratch words::<u64>(2 * n) + sort_scratch::<u64>(n);
        |team, _, scratch| uniform_wasserstein(team, x, y, order, scratch)
    }

    /// The least total of mass times distance that moves the masses p at x onto the masses q at y.
    #[operation("transport.weighted-wasserstein-1@1", family = 9, opcode = 8, Stable, "O(n log n)")]
    #[invalid("p or q is not a distribution")]
    #[cases(
        "[4, 0], [0.25, 0.75], [1, 2], [0.5, 0.5] => 1.5",
        "[-1e308, 1], [0, 1], [1e308, 3], [0, 1] => 2",
        "[0], [2], [0], [1] => invalid",
    )]
    #[samples(p = Distribution, q = Distribution)]
    fn weighted_wasserstein_1(x: Vector[n](U), p: Vector[n], y: Vector[n](U), q: Vector[n]) -> Scalar(U) {
        scratch 2 * sorted_scratch(n, 2 * n + scan_scratch::<f64>(n));
        |team, _, mut scratch| {
            require_distributions(team, p, q)?;
            let sides = (Measure::of(team, x, p, &mut scratch)?, Measure::of(team, y, q, &mut scratch)?);
            let costs = from_fn(2 * n, move |lane, k| match k < n {
                true => sides.0.last_piece(lane, k, sides.1, true),
                false => sides.1.last_piece(lane, k - n, sides.0, false),
            });
            Ok(team.reduce(costs.costing(32), 0.0, |a, b| a + b))
        }
    }
}

/// The scratch of sorting `n` pairs, for a caller that takes `later` words afterwards.
#[inline(always)]
fn sorted_scratch(n: Size, later: Size) -> Size {
    words::<(u64, u64)>(n) + sort_scratch::<(u64, u64)>(n).max(later)
}

/// `|a - b| * factor` for a factor of at most 1 wherever the difference alone would overflow.
#[inline(always)]
fn scaled_gap(a: f64, b: f64, factor: f64) -> f64 {
    if (a - b).is_finite() { (a - b) * factor } else { a * factor - b * factor }.abs()
}

/// Masses laid end to end from 0. The running totals never decrease.
#[derive(Clone, Copy)]
struct Intervals<'a>(In<'a>);

impl<'a> Intervals<'a> {
    #[inline(never)]
    fn of(team: &impl Team, masses: In, scratch: &mut Scratch<'a>) -> Outcome<Self> {
        let mut ends = scratch.take(masses.len())?;
        team.scan(&mut ends, Fill::Unchecked, masses, |a, b| a + b, |_, _, end| end, scratch.lend())?;
        Ok(Self(ends.into_view()))
    }

    #[inline(always)]
    fn at(self, lane: &Lane, i: usize) -> (f64, f64) {
        (if i == 0 { 0.0 } else { self.0.at(lane, i - 1) }, self.0.at(lane, i))
    }

    /// How many end before `level`, or at it too if `inclusive`.
    #[inline(always)]
    fn ended(self, lane: &Lane, level: f64, inclusive: bool) -> usize {
        partition_point(0..self.0.len(), |k| {
            let end = self.0.at(lane, k);
            end < level || inclusive && end == level
        })
    }
}

#[inline(always)]
fn overlap(a: (f64, f64), b: (f64, f64)) -> f64 {
    maximum(minimum(a.1, b.1) - maximum(a.0, b.0), 0.0)
}

/// Masses in the order of their locations.
#[derive(Clone, Copy)]
struct Measure<'a> {
    /// Each location's key, and the bits of its mass.
    atoms: In<'a, (u64, u64)>,
    intervals: Intervals<'a>,
}

impl<'a> Measure<'a> {
    #[inline(never)]
    fn of(team: &impl Team, locations: In, masses: In, scratch: &mut Scratch<'a>) -> Outcome<Self> {
        let mut atoms = scratch.take(masses.len())?;
        team.map(&mut atoms, (locations, masses), |(location, mass)| (key(location), mass.to_bits()));
        sort_pairs(team, &mut atoms, scratch.lend())?;
        let atoms = atoms.into_view();
        let mut masses = scratch.take(masses.len())?;
        team.map(&mut masses, atoms, |atom| f64::from_bits(atom.1));
        Ok(Self { atoms, intervals: Intervals::of(team, masses.view(), scratch)? })
    }

    /// The cost of the piece of the coupling that ends where mass `i` does. A piece at which masses of
    /// both sides end belongs to the side that `owns_ties`.
    #[inline(never)]
    fn last_piece(self, lane: &Lane, i: usize, other: Self, owns_ties: bool) -> f64 {
        let own = self.intervals.at(lane, i);
        let j = other.intervals.ended(lane, own.1, !owns_ties);
        if j == other.atoms.len() {
            return 0.0;
        }
        let mass = overlap(own, other.intervals.at(lane, j));
        scaled_gap(from_key(self.atoms.at(lane, i).0), from_key(other.atoms.at(lane, j).0), mass)
    }
}

fn energy_distance(team: &impl Team, x: In, y: In, mut scratch: Scratch) -> Outcome<f64> {
    let (n, m) = (x.len(), y.len());
    let mut merged = scratch.take(n + m)?;
    team.fill(
        &mut merged,
        2,
        move |lane, k| if k < n { (key(x.at(lane, k)), 1) } else { (key(y.at(lane, k - n)), 0) },
    );
    sort_pairs(team, &mut merged, scratch.lend())?;
    let merged = merged.view();
    let mut table = scratch.take((n + m).div_ceil(32))?;
    RankedBits::build(team, &mut table, merged.map(|(_, is_x)| is_x == 1), scratch)?;
    let from_x = RankedBits(table.view());
    // The ends of each step of the two functions, and n m (F - G) along it.
    let steps = from_fn(n + m - 1, move |lane, k| {
        let below = from_x.ones_before(lane, k + 1);
        let excess = (below * m).abs_diff((k + 1 - below) * n) as f64;
        let end = |k| if excess == 0.0 { 0.0 } else { from_key(merged.at(lane, k).0) };
        (end(k), end(k + 1), excess)
    });
    let half_exponent = scale_exponent(largest_magnitude(team, steps.map(|(start, end, _)| end - start))) / 2;
    let factor = power_of_two(-2 * half_exponent);
    let areas = steps.map(move |(start, end, excess)| scaled_gap(start, end, factor) * (excess * excess));
    let integral = team.reduce(areas.costing(4), 0.0, |a, b| a + b);
    Ok(sqrt(2.0 * integral) / (n * m) as f64 * power_of_two(half_exponent))
}

fn uniform_wasserstein(team: &impl Team, x: In, y: In, order: f64, mut scratch: Scratch) -> Outcome<f64> {
    require(order >= 1.0)?;
    let n = x.len();
    let pairs = (sorted_copy(team, x, &mut scratch)?, sorted_copy(team, y, &mut scratch)?);
    let gaps = |factor| pairs.map(move |(x, y)| scaled_gap(x, y, factor));
    let mut factor = 1.0;
    let mut widest = largest_magnitude(team, gaps(1.0));
    if widest == 0.0 {
        return Ok(0.0);
    }
    if widest == f64::INFINITY {
        (factor, widest) = (0.5, largest_magnitude(team, gaps(0.5)));
    }
    // Beside the widest gap, whose power is 1, no power overflows and those that vanish do not matter.
    let powers = gaps(factor).map(move |gap| power(gap / widest, order));
    let mean = team.reduce(powers.costing(32), 0.0, |a, b| a + b) / n as f64;
    Ok(power(mean, 1.0 / order) * widest / factor)
}

/// `pow`, with the usual orders taken by the instructions that round the same way.
#[inline(never)]
fn power(base: f64, exponent: f64) -> f64 {
    match exponent {
        1.0 => base,
        2.0 => base * base,
        0.5 => sqrt(base),
        _ => pow(base, exponent),
    }
}
