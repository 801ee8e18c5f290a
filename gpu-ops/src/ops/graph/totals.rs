//! Sums of edge weights by vertex or by pair of vertices, in linear time and in no particular order.
//!
//! One pass finds each target's largest exponent. A second cuts every term into two integer limbs
//! below that exponent and adds them, which is exact and so commutes. The limbs hold at least 62 bits,
//! so a lone term is kept whole, and k terms lose less than k 2^-61 of the largest before the one
//! rounding. With up to a million edges that is k 2^-83.

use crate::Edge;
use crate::declare::plan::Size;
use crate::declare::prelude::*;
use crate::math::bits::{round_bits, significand_and_exponent};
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

    /// The base-2 logarithm of the number of terms that one edge makes.
    fn fan(self) -> u32 {
        match self {
            Self::Leaving | Self::Directed => 0,
            Self::Ends | Self::Undirected => 1,
            Self::Laplacian => 2,
        }
    }

    /// Term `k` of all the edges: its target and its amount, unless that is zero.
    #[inline(always)]
    fn term(self, lane: &Lane, n: usize, edges: In<Edge>, k: usize) -> Option<(usize, f64)> {
        let (Edge { from, to, weight }, part) =
            (edges.at(lane, k >> self.fan()), k & ((1 << self.fan()) - 1));
        let (u, v) = if part % 2 == 0 { (from as usize, to as usize) } else { (to as usize, from as usize) };
        let term = match self {
            Self::Leaving | Self::Ends => (u, weight),
            Self::Directed | Self::Undirected => (u * n + v, weight),
            Self::Laplacian if u == v => return None,
            Self::Laplacian if part < 2 => (u * n + v, -weight),
            Self::Laplacian => (u * n + u, weight),
        };
        (weight != 0.0).then_some(term)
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
        let (count, mut limbs) = (edges.len() << self.fan(), scratch.take::<u64>(2 * out.len())?);
        // No target has more than two terms from an edge, so no limb overflows.
        let width = (edges.len() as u64).leading_zeros().min(52) as i32 - 2;
        // Until the last pass, `out` holds how far each target's terms stay below 2^1024, as an exponent.
        let mut headrooms = out.cast::<u64>();
        team.clear(&mut headrooms, 4096);
        team.clear(&mut limbs, 0);
        let headroom = |(target, amount)| (target, (971 - significand_and_exponent(amount).1) as u64);
        team.tally(
            &mut headrooms,
            Tally::Min,
            from_fn(count, move |lane, k| self.term(lane, n, edges, k).map(headroom)),
        );

        let unit = move |headroom: u64| 1024 - headroom as i32 - 2 * width;
        let known = headrooms.view();
        let parts = from_fn(2 * count, move |lane, k| {
            let (target, amount) = self.term(lane, n, edges, k / 2)?;
            let (significand, exponent) = significand_and_exponent(amount);
            let shift = exponent - unit(known.at(lane, target));
            let fixed = u128::from(significand) << shift.clamp(0, 127) >> (-shift).clamp(0, 127);
            let limb = (if k % 2 == 0 { fixed } else { fixed >> width } & ((1 << width) - 1)) as u64;
            (limb != 0).then_some((2 * target + k % 2, if amount < 0.0 { limb.wrapping_neg() } else { limb }))
        });
        team.tally(&mut limbs, Tally::Add, parts);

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
