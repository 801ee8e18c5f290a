//! Total nonnegativity, by the condensed Cauchon reduction of Adm and Garloff.
//!
//! From the last row up, each row's consecutive nonzero elements name pairs of columns, and a
//! multiple of the right column is taken from the left one in all rows above. The matrix is totally
//! nonnegative exactly if nothing negative remains, and each zero has only zeros on its left or
//! only zeros above it.

use super::spectra::scaled_copy;
use crate::algorithms::moments::{extremes, scale_exponent};
use crate::algorithms::unbounded::Unbounded;
use crate::declare::prelude::*;
use crate::math::bits::{power_of_two, scale};
use crate::memory::{Mat, element};

operations! {
    /// Whether no minor of any order is negative. A difference within 2^-40 of cancelling counts as
    /// zero, so a minor that cancels to within rounding error may be judged either way.
    #[operation("matrix.is-totally-nonnegative@1", family = 4, opcode = 32, Exact, "O(m^2 n)")]
    #[cases(
        "[[1, 1, 1], [1, 2, 3], [1, 3, 6]] => true",
        "[[0.1, 0.2, 0], [0.3, 0.6, 0]] => true",
        "[[1, 0, 2], [0, 0, 0], [2, 0, 1]] => false",
        "[[0, 1e-300], [1e-300, 1e300]] => false",
    )]
    #[samples(a = Positive)]
    #[largest(60)]
    fn is_totally_nonnegative(a: Matrix[m, n](U)) -> Boolean {
        scratch words::<f64>(2 * m * n) + words::<Link>(n) + words::<u32>(m + n);
        |team, _, scratch| is_totally_nonnegative(team, a, m, n, scratch)
    }
}

element! {
    /// Which column to subtract from another, and how many times: `fraction * 2^exponent`.
    struct Link {
        column: u32,
        exponent: i32,
        /// Below 1, and zero if there is nothing to subtract.
        fraction: f64,
    }
}

impl Link {
    /// For column `j`, from a row without negative elements. The searches of a row do not overlap.
    fn new(lane: &Lane, row: In, j: usize) -> Self {
        let own = row.at(lane, j);
        let next = if own > 0.0 { (j + 1..row.len()).find(|&u| row.at(lane, u) > 0.0) } else { None };
        next.map_or(Self { column: j as u32, exponent: 0, fraction: 0.0 }, |u| {
            let ratio = Unbounded::from(own) / Unbounded::from(row.at(lane, u));
            Self { column: u as u32, exponent: ratio.exponent as i32 + 1, fraction: 0.5 * ratio.fraction }
        })
    }

    /// What becomes of `old`, given the element in the linked column.
    #[inline(always)]
    fn reduce(self, old: f64, other: f64) -> f64 {
        if old == 0.0 && other > 0.0 && self.fraction > 0.0 {
            // Negative, even if the product underflows.
            return -1.0;
        }
        let difference = old - scale(other * self.fraction, self.exponent);
        if difference.abs() <= power_of_two(-40) * old.abs() { 0.0 } else { difference }
    }
}

fn is_totally_nonnegative(
    team: &impl Team,
    a: In,
    m: usize,
    n: usize,
    mut scratch: Scratch,
) -> Outcome<bool> {
    let (least, greatest) = extremes(team, a);
    if least < 0.0 {
        return Ok(false);
    }
    // Elements only shrink, so they start as high as they can.
    let factor = power_of_two((1000 - scale_exponent(greatest)).clamp(0, 1023));
    // Steps write to the two copies in turn, and a row stays where it was last written.
    let mut even = scaled_copy(team, a, factor, &mut scratch)?;
    let mut odd = scratch.take(m * n)?;
    let mut links = scratch.take(n)?;
    for k in (0..m).rev() {
        let (old, new) = if (m - 1 - k).is_multiple_of(2) { (&even, &mut odd) } else { (&odd, &mut even) };
        let old = old.view().matrix(m, n);
        if !team.all(old.row(k), |x| (0.0..f64::INFINITY).contains(&x)) {
            return Ok(false);
        }
        team.fill(&mut links, 16, move |lane, j| Link::new(lane, old.row(k), j));
        let links = links.view();
        team.fill_matrix(&mut new.matrix(k, n), 4, move |lane, i, j| {
            let link = links.at(lane, j);
            link.reduce(old.at(lane, i, j), old.at(lane, i, link.column as usize))
        });
    }
    zeros_reach_an_edge(team, even.view().matrix(m, n), odd.view().matrix(m, n), scratch)
}

fn zeros_reach_an_edge(team: &impl Team, even: Mat, odd: Mat, mut scratch: Scratch) -> Outcome<bool> {
    let (m, n) = (even.rows(), even.columns().max(1));
    let is_zero = move |lane: &Lane, i: usize, j| {
        (if (m - 1 - i).is_multiple_of(2) { even } else { odd }).at(lane, i, j) == 0.0
    };
    // The zeros with which each row begins, and then each column.
    let mut leading = scratch.take(m + n)?;
    team.fill(&mut leading, 16, move |lane, k| match k.checked_sub(m) {
        None => (0..n).take_while(|&j| is_zero(lane, k, j)).count() as u32,
        Some(j) => (0..m).take_while(|&i| is_zero(lane, i, j)).count() as u32,
    });
    let leading = leading.view();
    let fits = from_fn(m * n, move |lane, index| {
        let (i, j) = (index / n, index % n);
        !is_zero(lane, i, j) || j < leading.at(lane, i) as usize || i < leading.at(lane, m + j) as usize
    });
    Ok(team.all(fits.costing(8), |fits| fits))
}
