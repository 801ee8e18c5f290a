//! Sums of edge weights by vertex or by pair of vertices, in linear time and in no particular order.
//!
//! One pass finds each target's largest exponent. A second cuts every term into two integer limbs
//! below that exponent and adds them, which is exact and so commutes. The limbs hold at least 62 bits,
//! so a lone term is kept whole, and k terms lose less than k 2^-61 of the largest before the one
//! rounding. With up to a million edges that is k 2^-83.
//!
//! If the limbs below the largest weight of all hold every weight whole, sums by vertex leave out the
//! first pass. Each sum is exact either way.

use crate::Edge;
use crate::algorithms::moments::widen;
use crate::arch::fma;
use crate::declare::plan::Size;
use crate::declare::prelude::*;
use crate::math::bits::{ROUNDER, power_of_two, round_bits, significand_and_exponent};
use crate::team::Tally;

/// What is added up.
#[derive(Clone, Copy, PartialEq)]
pub enum Totals {
    /// For each vertex, the edges that leave it.
    Leaving,
    /// For each vertex, the ends of edges at it.
    Ends,
    /// For each ordered pair, the edges from the first to the second.
    Directed,
    /// The same, with each edge counted in both directions.
    Undirected,
    /// Minus `Undirected` off the diagonal, and `Ends` on it, without loops.
    Laplacian,
}

impl Totals {
    /// The scratch of [`write`](Self::write) for this many sums.
    #[inline(always)]
    pub fn scratch(sums: Size) -> Size {
        words::<u64>(2 * sums)
    }

    /// Calls `term` with each target of an edge, and whether the weight is subtracted there.
    #[inline(always)]
    fn terms(self, n: usize, edge: Edge, term: impl Fn(usize, bool)) {
        let (u, v) = (edge.from as usize, edge.to as usize);
        if edge.weight == 0.0 || self == Self::Laplacian && u == v {
            return;
        }
        let row = if matches!(self, Self::Leaving | Self::Ends) { None } else { Some(n) };
        let target = |u, v| row.map_or(u, |n| u * n + v);
        term(target(u, v), self == Self::Laplacian);
        if !matches!(self, Self::Leaving | Self::Directed) {
            term(target(v, u), self == Self::Laplacian);
        }
        if self == Self::Laplacian {
            term(target(u, u), false);
            term(target(v, v), false);
        }
    }

    /// Writes the sums for a graph of `n` vertices; they are infinite where they overflow.
    #[inline(never)]
    pub fn write(
        self,
        team: &impl Team,
        out: &mut Out,
        n: usize,
        edges: In<Edge>,
        mut scratch: Scratch,
    ) -> Outcome<()> {
        const EDGE_COST: usize = 4;
        let mut limbs = scratch.take::<u64>(2 * out.len())?;
        // No target has more than two terms from an edge, so no limb overflows.
        let width = (edges.len() as u64).leading_zeros().min(52) as i32 - 2;
        // Until the last pass, `out` holds how far each target's terms stay below 2^1024, as an exponent.
        let mut headrooms = out.cast::<u64>();
        let headroom = |weight| (971 - significand_and_exponent(weight).1) as u64;
        let unit = move |headroom: u64| 1024 - headroom as i32 - 2 * width;
        let shared_headroom = matches!(self, Self::Leaving | Self::Ends).then(|| {
            let sizes = edges.map(|edge| {
                (if edge.weight == 0.0 { f64::MAX } else { edge.weight.abs() }, edge.weight.abs())
            });
            let (least, greatest) = team.fold(sizes, (f64::MAX, 0.0), widen, widen);
            let common = unit(headroom(greatest));
            (common >= -1000 && significand_and_exponent(least).1 >= common).then_some(headroom(greatest))
        });
        team.clear(&mut limbs, 0);
        if let Some(shared) = shared_headroom.flatten() {
            team.clear(&mut headrooms, shared);
            let to_high = power_of_two(-unit(shared) - width);
            let to_low = power_of_two(width);
            team.tally_each(
                &mut limbs,
                Tally::Add,
                edges.len(),
                EDGE_COST,
                #[inline(always)]
                move |lane, k, limbs| {
                    let Edge { from, to, weight } = edges.at(lane, k);
                    let high = fma(weight, to_high, ROUNDER);
                    let low = fma(fma(weight, to_high, ROUNDER - high), to_low, ROUNDER);
                    let add = |vertex: u32| {
                        limbs.join(2 * vertex as usize, low.to_bits().wrapping_sub(ROUNDER.to_bits()));
                        limbs.join(2 * vertex as usize + 1, high.to_bits().wrapping_sub(ROUNDER.to_bits()));
                    };
                    add(from);
                    if self == Self::Ends {
                        add(to);
                    }
                },
            );
        } else {
            team.clear(&mut headrooms, 4096);
            team.tally_each(&mut headrooms, Tally::Min, edges.len(), EDGE_COST, move |lane, k, headrooms| {
                let edge = edges.at(lane, k);
                self.terms(n, edge, |target, _| headrooms.join(target, headroom(edge.weight)));
            });
            let known = headrooms.view();
            team.tally_each(&mut limbs, Tally::Add, edges.len(), EDGE_COST, move |lane, k, limbs| {
                let edge = edges.at(lane, k);
                self.terms(n, edge, |target, subtract| {
                    let amount = if subtract { -edge.weight } else { edge.weight };
                    let (low, high) = cut(amount, unit(known.at(lane, target)), width);
                    limbs.join(2 * target, low as u64);
                    limbs.join(2 * target + 1, high as u64);
                });
            });
        }

        let limbs = limbs.view();
        team.update(&mut headrooms, 4, move |lane, target, headroom| {
            let limb = |k| i128::from(limbs.at(lane, 2 * target + k) as i64);
            let total = (limb(1) << width) + limb(0);
            let magnitude = if total == 0 { 0.0 } else { round_bits(total.unsigned_abs(), unit(headroom)) };
            if total < 0 { -magnitude } else { magnitude }.to_bits()
        });
        Ok(())
    }
}

/// The low and the high limb of `weight` in units of 2^`unit`, rounded towards zero. Both have its sign.
#[inline(always)]
fn cut(weight: f64, unit: i32, width: i32) -> (i64, i64) {
    let (significand, exponent) = significand_and_exponent(weight);
    let limb = |shift: i32| {
        let bits = significand << shift.clamp(0, 63) >> (-shift).clamp(0, 63);
        let size = (bits & ((1 << width) - 1)) as i64;
        if weight < 0.0 { -size } else { size }
    };
    (limb(exponent - unit), limb(exponent - unit - width))
}
