//! A square matrix A seen as B = R A C, where R brings each row's largest magnitude into [1, 2) by a
//! power of two, and C then does the same for the columns. **What is decided here decides released bits.**
//!
//! B is the measure of both the condition of a system and the stability of its elimination. Both are
//! read from *probes*: a few fixed right-hand sides without any pattern, which ride along in the
//! elimination. Their residuals show whether it was stable, and their solutions estimate the norm of the
//! inverse (Kenney and Laub, 1994). Only where that estimate is large is the inverse itself formed.

use super::axes::{Axis, axis_scratch, reduce_axis};
use super::moments::largest_magnitude;
use super::unbounded::Unbounded;
use crate::declare::plan::Size;
use crate::math::bits::{power_of_two, scale};
use crate::memory::{In, Mat, MatOut, Out, REST, Scratch, Source, divide, element, from_fn, words};
use crate::outcome::{Outcome, Reason};
use crate::team::lu::solve_in_place;
use crate::team::{Lane, Product, Team};

/// The number of probes.
pub const PROBES: usize = 4;
/// The largest condition number of B in the 1-norm.
const SINGULAR: f64 = power_of_two(52);
/// An estimate below this settles that B is not singular. To be wrong, it would need every probe to be
/// orthogonal to the same vector within 2^-16.
const SURELY_REGULAR: f64 = power_of_two(36);
/// The exponent that stands for zero: below that of any quotient of two doubles.
const ZERO: i64 = -8192;
/// The exponent of a right-hand side's largest element, which leaves room for growth above it and most
/// of the range below.
const RIGHT_SIDE: i64 = 768;

element! {
    /// Some magnitudes, in units of the power of two below the largest.
    struct Magnitudes {
        exponent: i64,
        sum: f64,
    }
}

impl Magnitudes {
    #[inline(always)]
    fn join(self, other: Self) -> Self {
        let exponent = self.exponent.max(other.exponent);
        let aligned = |part: Self| part.sum * power_of_two((part.exponent - exponent).max(-128) as i32);
        Self { exponent, sum: aligned(self) + aligned(other) }
    }
}

/// A matrix and its scales.
#[derive(Clone, Copy)]
pub struct Equilibrated<'a> {
    a: Mat<'a>,
    /// The exponents of the inverse of R.
    rows: In<'a, i64>,
    /// The columns of R A.
    columns: In<'a, Magnitudes>,
    /// The 1-norm of B.
    norm: f64,
}

/// Element `i` of probe `k` for B. Its magnitude is in [1/2, 1).
#[inline(always)]
fn probe(i: usize, k: usize) -> f64 {
    let mix = |bits: u64| (bits ^ bits >> 31).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let bits = mix(mix(((i * PROBES + k + 1) as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15)));
    f64::from_bits(bits & 1 << 63 | 0.5_f64.to_bits() | bits << 1 >> 12)
}

#[inline(always)]
fn exponent_of(x: f64) -> i64 {
    Unbounded::from(x).exponent.max(ZERO)
}

impl<'a> Equilibrated<'a> {
    /// The scratch for at most `n` rows and `2 * n` columns, right-hand sides included, of a caller that
    /// takes `later` words between the calls.
    #[inline(always)]
    pub fn scratch(n: Size, later: Size) -> Size {
        let methods = words::<f64>(n * (2 * n + PROBES as i64)) + words::<i64>(n);
        words::<i64>(n) + words::<Magnitudes>(n) + axis_scratch::<Magnitudes>(n * n).max(methods).max(later)
    }

    /// Finds the scales of a row-major matrix.
    #[inline(never)]
    pub fn of(team: &impl Team, a: Mat<'a>, scratch: &mut Scratch<'a>) -> Outcome<Self> {
        let n = a.rows();
        let mut rows = scratch.take(n)?;
        let mut columns = scratch.take(n)?;
        team.fill(&mut rows, n, move |lane, i| exponent_of(largest_magnitude(lane, a.row(i))));
        let rows = rows.into_view();
        let magnitude = move |lane: &Lane, index, j| {
            let i = divide(index, n).0;
            let element = Unbounded::from(a.at(lane, i, j));
            Magnitudes {
                exponent: (element.exponent - rows.at(lane, i)).max(ZERO),
                sum: element.fraction.abs(),
            }
        };
        let down = Axis { outer: 1, len: n, inner: n };
        reduce_axis(team, &mut columns, down, magnitude, Magnitudes::join, scratch.lend())?;
        let columns = columns.into_view();
        Ok(Self { a, rows, columns, norm: largest_magnitude(team, columns.map(|column| column.sum)) })
    }

    /// Writes the probes as right-hand sides for A.
    #[inline(never)]
    pub fn write_probes(self, team: &impl Team, out: &mut MatOut) {
        team.fill_matrix(out, 8, move |lane, i, k| scale(probe(i, k), self.rows.at(lane, i) as i32));
    }

    /// The estimate of the condition number from the probes' `solutions` for A, unless their residuals show
    /// that the elimination was not stable for B.
    #[inline(never)]
    pub fn estimate_if_stable(
        self,
        team: &impl Team,
        solutions: Mat,
        mut scratch: Scratch,
    ) -> Outcome<Option<f64>> {
        let n = self.a.rows();
        let mut residuals = scratch.take(n * PROBES)?;
        let mut residuals = residuals.matrix(n, PROBES);
        self.write_probes(team, &mut residuals);
        team.product(&mut residuals, self.a, solutions, Product::Subtract);
        let residuals = residuals.view();
        let totals = from_fn(n * PROBES, move |lane, index| {
            let i = index / PROBES;
            let k = index % PROBES;
            let solution = scale(solutions.at(lane, i, k), self.columns.at(lane, i).exponent as i32);
            (solution.abs(), scale(residuals.at(lane, i, k), -self.rows.at(lane, i) as i32).abs())
        });
        let (size, residual) = team.reduce(totals.costing(8), (0.0, 0.0), |a, b| (a.0 + b.0, a.1 + b.1));
        // Well above what a stable elimination leaves, which grows about as the order does.
        let backward_error = (32.0 + n as f64 / 16.0) * f64::EPSILON;
        let estimate = self.norm * size;
        Ok((estimate.is_finite() && residual <= backward_error * estimate).then_some(estimate))
    }

    /// Writes the solution of A x = b, which may have overflowed, by elimination on B. Without a `b`, it is
    /// the identity. Returns the estimate of the condition number.
    #[inline(never)]
    pub fn solve(
        self,
        team: &impl Team,
        out: &mut Out,
        b: Option<Mat>,
        mut scratch: Scratch,
    ) -> Outcome<f64> {
        let n = self.a.rows();
        let k = b.unwrap_or(self.a).columns();
        let given = move |lane: &Lane, i, j| b.map_or(f64::from(i == j), |b| b.at(lane, i, j));
        let mut lifts = scratch.take(k)?;
        team.fill(&mut lifts, 4 * n, move |lane, j| {
            let exponents = (0..n).map(|i| exponent_of(given(lane, i, j)) - self.rows.at(lane, i));
            RIGHT_SIDE - exponents.fold(ZERO, i64::max)
        });
        let lifts = lifts.view();
        let mut system = scratch.take(n * (n + PROBES + k))?;
        let mut system = system.matrix(n, n + PROBES + k);
        team.fill_matrix(&mut system.block(0, n, n, REST), 8, move |lane, i, j| {
            match j.checked_sub(PROBES) {
                Some(j) => scale(given(lane, i, j), (lifts.at(lane, j) - self.rows.at(lane, i)) as i32),
                None => probe(i, j),
            }
        });
        self.eliminate(team, &mut system)?;
        let solutions = system.view().block(0, n, n, REST);
        team.fill_matrix(&mut out.matrix(n, k), 4, move |lane, i, j| {
            let lowering = self.columns.at(lane, i).exponent + lifts.at(lane, j);
            scale(solutions.at(lane, i, PROBES + j), -lowering as i32)
        });
        let sizes =
            from_fn(n * PROBES, move |lane, index| solutions.at(lane, index / PROBES, index % PROBES).abs());
        Ok(self.norm * team.reduce(sizes, 0.0, |a, b| a + b))
    }

    /// Makes the result invalid if the condition number of B is above 2^52.
    #[inline(never)]
    pub fn require_regular(self, team: &impl Team, estimate: f64, mut scratch: Scratch) -> Outcome<()> {
        if estimate < SURELY_REGULAR {
            return Ok(());
        }
        let n = self.a.rows();
        let mut system = scratch.take(2 * n * n)?;
        let mut system = system.matrix(n, 2 * n);
        team.fill_matrix(&mut system.block(0, n, n, n), 1, |_, i, j| f64::from(i == j));
        self.eliminate(team, &mut system)?;
        let inverse = system.view().block(0, n, n, n);
        let sums = from_fn(n, move |lane, j| (0..n).fold(0.0, |sum, i| sum + inverse.at(lane, i, j).abs()));
        let is_regular = team.all(sums.costing(n), move |sum| sum * self.norm <= SINGULAR);
        if is_regular { Ok(()) } else { Err(Reason::Singular.into()) }
    }

    /// Writes B before the right-hand sides of `system`, and solves for them.
    #[inline(never)]
    fn eliminate(self, team: &impl Team, system: &mut MatOut) -> Outcome<()> {
        team.fill_matrix(&mut system.block(0, 0, REST, self.a.rows()), 4, move |lane, i, j| {
            let lowering = self.rows.at(lane, i) + self.columns.at(lane, j).exponent;
            scale(self.a.at(lane, i, j), -lowering as i32)
        });
        solve_in_place(team, system)
    }
}
