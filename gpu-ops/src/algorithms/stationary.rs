//! The stationary distribution of an irreducible Markov chain, by the elimination of Grassmann, Taksar
//! and Heyman (1985). **The order of arithmetic decides released bits.**
//!
//! States are taken out of the chain from the first on. A pivot is the sum of the probabilities of
//! moving to a later state, so the diagonal is never read and nothing cancels: each element of the result
//! has a small relative error, however slowly the chain mixes.
//!
//! The elimination runs on doubles, in the doubling blocks of [`lu`](super::lu). If some flow is so
//! small that underflow could matter, it runs again on numbers without a bound on their exponent.

use super::line_sums::{row_scratch, row_sums};
use super::unbounded::Unbounded;
use crate::arch::{fma, unroll, unrolled};
use crate::declare::plan::Size;
use crate::math::bits::power_of_two;
use crate::memory::{Element, In, Mat, MatOut, Out, REST, Scratch, Source, from_fn, indices, words};
use crate::outcome::Outcome;
use crate::team::groups::{
    add_multiple, read_column, read_group, read_triangle, solve_group, write_column, write_group,
};
use crate::team::{GROUP, Lane, Product, Team};

/// The exponent of a flow between states beside which all that underflow loses is nothing.
const SAFE_FLOW: i32 = -900;

/// The scratch of the functions here, for `n` states.
#[inline(always)]
pub fn stationary_scratch(n: Size) -> Size {
    let in_doubles = words::<f64>(n * n + GROUP as i64) + row_scratch(Size::Known(GROUP as i64), n);
    words::<Unbounded>(n) + in_doubles.max(words::<Unbounded>(n * n))
}

/// Whether steps of positive probability lead from every state to every other.
#[inline(never)]
pub fn is_irreducible(team: &impl Team, p: Mat, mut scratch: Scratch) -> Outcome<bool> {
    let mut marks = scratch.take(p.rows())?;
    let mut reaches_all = |team: &_, p| u32::from(first_reaches_all(team, p, &mut marks));
    Ok(team.narrowed(|team| reaches_all(team, p) & reaches_all(team, p.transpose())) == 1)
}

/// A search that reads each row at most once.
#[inline(never)]
fn first_reaches_all(team: &impl Team, p: Mat, marks: &mut Out<u32>) -> bool {
    const UNSEEN: u32 = 0;
    const SEEN: u32 = 1;
    const LEFT: u32 = 2;
    team.clear(marks, UNSEEN);
    let mut from = 0;
    while from < p.rows() {
        team.update(marks, 2, move |lane, to, mark| match mark {
            _ if to == from => LEFT,
            UNSEEN if p.at(lane, from, to) > 0.0 => SEEN,
            _ => mark,
        });
        let states = (marks.view(), indices(p.rows()));
        let summaries =
            states.map(|(mark, k)| (usize::from(mark == UNSEEN), if mark == SEEN { k } else { REST }));
        let join = |a: (usize, usize), b: (usize, usize)| (a.0 + b.0, a.1.min(b.1));
        let (unseen, next) = team.fold(summaries, (0, REST), join, join);
        if unseen == 0 {
            return true;
        }
        from = next;
    }
    false
}

/// Writes the stationary distribution of an irreducible chain.
#[inline(never)]
pub fn stationary(team: &impl Team, out: &mut Out, p: Mat, mut scratch: Scratch) -> Outcome<()> {
    let n = p.rows();
    let mut weights = scratch.take(n)?;
    if !solve_in_doubles(team, &mut weights, p, scratch.lend())? {
        let mut factors = scratch.take(n * n)?;
        let mut factors = factors.matrix(n, n);
        team.fill_matrix(&mut factors, 4, move |lane, i, j| Unbounded::from(p.at(lane, i, j)));
        eliminate_unbounded(team, &mut factors);
        substitute_back(team, &mut weights, factors.view());
    }
    team.map(out, weights.view(), Unbounded::value);
    Ok(())
}

/// Writes the distribution, and tells whether it can be trusted.
fn solve_in_doubles(
    team: &impl Team,
    weights: &mut Out<Unbounded>,
    p: Mat,
    mut scratch: Scratch,
) -> Outcome<bool> {
    let n = p.rows();
    let mut factors = scratch.take(n * n)?;
    let mut factors = factors.matrix(n, n);
    team.fill_matrix(&mut factors, 1, move |lane, i, j| -p.at(lane, i, j));
    eliminate(team, &mut factors, scratch)?;
    let factors = factors.view();
    let pivots = from_fn(n - 1, move |lane, k| factors.at(lane, k, k));
    if !team.all(pivots, |pivot| pivot >= power_of_two(SAFE_FLOW)) {
        return Ok(false);
    }
    substitute_back(team, weights, factors);
    // Any cut of the states is crossed by the flow from one of them to the later ones.
    let flows = (weights.view().take(n - 1), pivots).map(|(weight, pivot)| weight * pivot.into());
    Ok(team.all(flows, |flow| flow.exponent >= SAFE_FLOW.into()))
}

/// Replaces minus the transition matrix with the factors of I - p: L has the pivots, and U a diagonal of ones.
#[inline(never)]
fn eliminate(team: &impl Team, a: &mut MatOut, mut scratch: Scratch) -> Outcome<()> {
    let n = a.rows();
    let mut exits = scratch.take(GROUP)?;
    for first in (0..n).step_by(GROUP) {
        let mut rest = a.block(first, first, REST, REST);
        let (mut top, mut bottom) = rest.split_rows(GROUP);
        let (mut corner, mut beside) = top.split_columns(GROUP);
        row_sums(team, &mut exits, beside.view(), None, scratch.lend())?;
        let exits = exits.view().take(corner.rows());
        team.single(|lane| eliminate_corner(lane, &mut corner, exits));
        let end = first + GROUP;
        if end >= n {
            break;
        }
        solve_with_corner(team, corner.view(), &mut beside, &mut bottom.block(0, 0, REST, GROUP));
        // The last `span` states update the next `span` rows, and as many columns below those.
        let span = end & end.wrapping_neg();
        let mut rest = a.block(end - span, end - span, REST, REST);
        let (done, mut open) = rest.split_rows(span);
        let (lower, mut open) = open.split_columns(span);
        let lower = lower.view();
        let upper = done.view().block(0, span, span, REST);
        for (top, height, width) in [(0, span, REST), (span, REST, span)] {
            let mut target = open.block(top, 0, height, width);
            if target.rows() > 0 {
                let lower = lower.block(top, 0, height, span);
                let upper = upper.block(0, 0, span, width);
                team.product(&mut target, lower, upper, Product::Subtract);
            }
        }
    }
    Ok(())
}

/// The plain algorithm on up to eight states, in registers. `exits` holds the sums of their rows beyond
/// the corner, which take part as one more column.
#[inline(always)]
fn eliminate_corner(lane: &Lane, corner: &mut MatOut, exits: In) {
    let mut upper = [[0.0; GROUP]; GROUP];
    let mut exits = read_group(lane, exits);
    unroll::<GROUP>(
        #[inline(always)]
        |k| {
            if k < corner.rows() {
                let mut row = read_group(lane, corner.view().row(k));
                unroll::<GROUP>(
                    #[inline(always)]
                    |i| {
                        if i < k {
                            exits[k] = fma(-row[i], exits[i], exits[k]);
                            row = add_multiple(row, -row[i], upper[i]);
                        }
                    },
                );
                let mut pivot = -exits[k];
                unroll::<GROUP>(|j| pivot -= if j > k { row[j] } else { 0.0 });
                exits[k] /= pivot;
                upper[k] = unrolled(
                    #[inline(always)]
                    |j| if j > k { row[j] / pivot } else { 0.0 },
                );
                row[k] = pivot;
                write_group(lane, corner.row(k), unrolled(|j| if j > k { upper[k][j] } else { row[j] }));
            }
        },
    );
}

/// Finishes the rows of U beside a factored corner, and the columns of L below it.
#[inline(never)]
fn solve_with_corner(team: &impl Team, corner: Mat, beside: &mut MatOut, below: &mut MatOut) {
    team.each(
        (beside.tiles(GROUP, 1), below.tiles(1, GROUP)),
        2 * GROUP * GROUP,
        #[inline(always)]
        move |lane, _, (mut column, mut row)| {
            let lower = read_triangle(
                GROUP,
                #[inline(always)]
                |i, k| corner.at(lane, i, k),
            );
            let solved = solve_group(&lower, read_column(lane, column.view()), true);
            write_column(lane, &mut column, solved);
            let upper = read_triangle(
                GROUP,
                #[inline(always)]
                |i, k| corner.at(lane, k, i),
            );
            let solved = solve_group(&upper, read_group(lane, row.view().row(0)), false);
            write_group(lane, row.row(0), solved);
        },
    );
}

/// Replaces the lower triangle of the transition matrix with the magnitudes of L, a state at a time.
/// Such chains are mostly sparse, so rows that do not lead to the state are passed over.
#[inline(never)]
fn eliminate_unbounded(team: &impl Team, a: &mut MatOut<Unbounded>) {
    for k in 0..a.rows().saturating_sub(1) {
        let mut rest = a.block(k, k, REST, REST);
        let (mut head, mut below) = rest.split_rows(1);
        let (mut diagonal, onward) = head.row(0).split(1);
        let onward = onward.view();
        let pivot = total(team, onward);
        team.single(|lane| diagonal.set(lane, 0, pivot));
        team.segments(below.tiles(1, onward.len() + 1), 16 * onward.len(), move |team, _, mut row| {
            let (entry, mut row) = row.row(0).split(1);
            let share = team.read(entry.view(), 0) / pivot;
            if share.sign() != 0 {
                team.update(&mut row, 16, move |lane, j, old| old + share * onward.at(lane, j));
            }
        });
    }
}

/// Writes the x with x' L = 0 whose sum is 1. Each state gets its weight from the later ones, last first.
#[inline(never)]
fn substitute_back<T: Element + Into<Unbounded>>(
    team: &impl Team,
    weights: &mut Out<Unbounded>,
    lower: Mat<T>,
) {
    let n = weights.len();
    team.fill(weights, 1, move |_, k| if k + 1 == n { Unbounded::ONE } else { Unbounded::NOUGHT });
    for k in (1..n).rev() {
        let (mut open, known) = weights.reborrow().split(k);
        let known = known.view();
        team.update(&mut open, 16, move |lane, j, old| {
            let inflow = old + known.at(lane, 0) * lower.at(lane, k, j).into().abs();
            if j + 1 == k { inflow / lower.at(lane, j, j).into() } else { inflow }
        });
    }
    let sum = total(team, weights.view());
    team.transform(weights, move |weight| weight / sum);
}

#[inline(never)]
fn total(team: &impl Team, terms: In<Unbounded>) -> Unbounded {
    team.reduce(terms.costing(8), Unbounded::NOUGHT, |a, b| a + b)
}
