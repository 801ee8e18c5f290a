//! Sinkhorn's iteration, with scalings absorbed into logarithms whenever they grow (Schmitzer, 2019).
//!
//! The plan is `u_i K_ij v_j` with `K_ij = exp(f_i + g_j - cost_ij / epsilon)`. An ordinary half-step
//! is one product with K. If a scaling would leave the range in which the elements that K lost to
//! underflow cannot matter, the half-step is taken in logarithms instead, and K is formed anew.

use core::mem::swap;

use crate::algorithms::axes::{Axis, axis_scratch, reduce_axis};
use crate::algorithms::cycle::CycleSearch;
use crate::algorithms::distribution::require_distribution;
use crate::algorithms::line_sums::{column_scratch, column_sums, row_scratch, row_sums};
use crate::algorithms::moments::largest_magnitude;
use crate::declare::prelude::*;
use crate::math::bits::power_of_two;
use crate::math::{exp, log, maximum};
use crate::memory::{MatOut, divide};

operations! {
    /// The plan u_i K_ij v_j for K = exp(-cost / epsilon), after exactly `steps` rounds that each scale
    /// the rows to the sums p and then the columns to the sums q. K, u and v may be far out of the range
    /// of doubles. The error grows with max|cost| / epsilon.
    #[operation("transport.sinkhorn-coupling@1", family = 9, opcode = 6, Stable, "O(steps n m)")]
    #[invalid(
        "p or q is not a distribution, epsilon <= 0, steps is not a whole number from 1 to 10000, or a cost over epsilon overflows"
    )]
    #[cases(
        "[[0, 1.0986122886681098], [1.0986122886681098, 0]], [0.5, 0.5], [0.5, 0.5], 1, 3 => ~[[0.375, 0.125], [0.125, 0.375]]",
        "[[0, 1e300], [5, 5]], [1, 0], [0.25, 0.75], 1e-8, 2 => ~[[0.25, 0.75], [0, 0]]",
        "[[1e300]], [1], [1], 1e-10, 1 => invalid",
    )]
    #[samples(p = Distribution, q = Distribution, epsilon = Positive)]
    #[largest(70)]
    fn sinkhorn_coupling(
        cost: Matrix[n, m](U), p: Vector[n], q: Vector[m], epsilon: Scalar(U), steps: Count,
    ) -> Matrix[n, m] {
        requires (1..=10_000).contains(&steps);
        scratch 2 * (n + m) + row_scratch(n, m).max(column_scratch(n, m)).max(axis_scratch::<f64>(n * m));
        |team, out, scratch| sinkhorn(team, out, Costs { cost, epsilon }, [p, q], steps, scratch)
    }
}

/// Logarithms are kept in this unit, in which sums of a few of the largest do not overflow.
const LOG_UNIT: f64 = 16.0;
const SAFE_SCALINGS: core::ops::Range<f64> = power_of_two(-200)..power_of_two(200);
/// A sum beside which 2^31 lost elements, times the largest scaling, are nothing.
const SAFE_SUM: f64 = power_of_two(-700);

#[derive(Clone, Copy)]
struct Costs<'a> {
    cost: In<'a>,
    epsilon: f64,
}

/// The rows or the columns.
struct Side<'a> {
    masses: In<'a>,
    logarithms: Out<'a>,
    scalings: Out<'a>,
    is_rows: bool,
}

fn sinkhorn(
    team: &impl Team,
    mut out: Out,
    costs: Costs,
    masses: [In; 2],
    steps: usize,
    mut scratch: Scratch,
) -> Outcome<Done> {
    require(costs.epsilon > 0.0 && (largest_magnitude(team, costs.cost) / costs.epsilon).is_finite())?;
    let mut side = |masses, is_rows| -> Outcome<Side> {
        require_distribution(team, masses)?;
        let mut logarithms = scratch.take(masses.len())?;
        let mut scalings = scratch.take(masses.len())?;
        team.clear(&mut logarithms, 0.0);
        team.clear(&mut scalings, 1.0);
        Ok(Side { masses, logarithms, scalings, is_rows })
    };
    let mut own = side(masses[0], true)?;
    let mut other = side(masses[1], false)?;
    let mut kernel = out.matrix(masses[0].len(), masses[1].len());
    let rows_are_fewer = kernel.rows() <= kernel.columns();
    let mut half_steps = 2 * steps;
    while half_steps > 0 {
        rebuild(team, &mut kernel, costs, &mut own, &mut other, scratch.lend())?;
        swap(&mut own, &mut other);
        half_steps -= 1;
        // While the kernel stands, the scalings of either side decide all that follows. The scratch of
        // the line sums has room to spare for the shorter side.
        let mut scratch = scratch.lend();
        let mut search = CycleSearch::new(scratch.take(kernel.rows().min(kernel.columns()))?);
        while half_steps > 0 && rescale(team, &kernel, &mut own, &other, scratch.lend())? {
            half_steps -= 1;
            if own.is_rows == rows_are_fewer {
                half_steps = search.steps_needed(team, own.scalings.view(), half_steps);
            }
            swap(&mut own, &mut other);
        }
    }
    let (u, v) = (own.scalings.view(), other.scalings.view());
    team.update_matrix(&mut kernel, move |lane, i, j, k| k * (u.at(lane, i) * v.at(lane, j)));
    out.checked(team)
}

/// Sets the scalings of `own` to the kernel's sums along its lines, weighted by the other scalings.
#[inline(never)]
fn line_sums(
    team: &impl Team,
    kernel: &MatOut,
    own: &mut Side,
    other: &Side,
    scratch: Scratch,
) -> Outcome<()> {
    let kernel = kernel.view();
    let weights = Some(other.scalings.view());
    if own.is_rows {
        row_sums(team, &mut own.scalings, kernel, weights, scratch)
    } else {
        column_sums(team, &mut own.scalings, kernel, weights, scratch)
    }
}

/// An ordinary half-step. If it answers false, it has only spoilt the scalings of `own`.
fn rescale(
    team: &impl Team,
    kernel: &MatOut,
    own: &mut Side,
    other: &Side,
    scratch: Scratch,
) -> Outcome<bool> {
    line_sums(team, kernel, own, other, scratch)?;
    let masses = own.masses;
    team.update(&mut own.scalings, 8, move |lane, a, sum| match masses.at(lane, a) {
        0.0 => 0.0,
        mass if sum > SAFE_SUM && SAFE_SCALINGS.contains(&(mass / sum)) => mass / sum,
        _ => f64::INFINITY,
    });
    Ok(team.all(own.scalings.view(), f64::is_finite))
}

/// A half-step in logarithms, after which the kernel is the plan and all scalings are 1.
fn rebuild(
    team: &impl Team,
    kernel: &mut MatOut,
    Costs { cost, epsilon }: Costs,
    own: &mut Side,
    other: &mut Side,
    mut scratch: Scratch,
) -> Outcome<()> {
    let absorbed = (other.logarithms.chunks(1), other.scalings.chunks(1));
    team.each(absorbed, 32, |lane, _, (mut logarithm, mut scaling)| {
        logarithm.set(lane, 0, logarithm.at(lane, 0) + scaled_log(scaling.at(lane, 0)));
        scaling.set(lane, 0, 1.0);
    });
    let is_rows = own.is_rows;
    let masses = own.masses;
    let across = other.logarithms.view();
    let (rows, columns) = (kernel.rows(), kernel.columns());
    let exponent = move |lane: &Lane, i: usize, j| {
        across.at(lane, if is_rows { j } else { i })
            - cost.at(lane, i * columns + j) / epsilon * (1.0 / LOG_UNIT)
    };
    let axis = match is_rows {
        true => Axis { outer: rows, len: columns, inner: 1 },
        false => Axis { outer: 1, len: rows, inner: columns },
    };
    let exponent_at = move |lane: &Lane, index, _| {
        let (i, j) = divide(index, columns);
        exponent(lane, i, j)
    };
    reduce_axis(team, &mut own.logarithms, axis, exponent_at, maximum, scratch.lend())?;

    // Measured from its peak, a line adds up to at least 1, however the exponents were rounded.
    let peaks = own.logarithms.view();
    team.fill_matrix(
        kernel,
        32,
        #[inline(always)]
        move |lane, i, j| exp((exponent(lane, i, j) - peaks.at(lane, if is_rows { i } else { j })) * LOG_UNIT),
    );
    line_sums(team, kernel, own, other, scratch)?;
    let sums = own.scalings.view();
    team.update_matrix(kernel, move |lane, i, j, k| {
        let a = if is_rows { i } else { j };
        k / sums.at(lane, a) * masses.at(lane, a)
    });
    team.each((own.logarithms.chunks(1), own.scalings.chunks(1)), 64, move |lane, a, (mut peak, mut sum)| {
        peak.set(lane, 0, (scaled_log(masses.at(lane, a)) - scaled_log(sum.at(lane, 0))) - peak.at(lane, 0));
        sum.set(lane, 0, 1.0);
    });
    Ok(())
}

#[inline(never)]
fn scaled_log(x: f64) -> f64 {
    log(x) / LOG_UNIT
}
