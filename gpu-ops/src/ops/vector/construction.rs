//! Vectors made from scalars, or from parts of other vectors.

use crate::algorithms::moments::scale_exponent;
use crate::arch::fma;
use crate::declare::kinds::whole;
use crate::declare::prelude::*;
use crate::math::double::{Double, two_product};
use crate::math::{bits::power_of_two, maximum};
use crate::memory::Repeat;

operations! {
    /// `count` copies of c.
    #[operation("vector.repeat@1", family = 10, opcode = 37, Exact, "O(count)")]
    #[invalid("count is not a whole number from 0 to 2^31 - 1")]
    #[derivative("self(dc, count)")]
    #[cases("1.5, 3 => [1.5, 1.5, 1.5]", "1, 0 => []", "1, -1 => invalid", "1, 2.5 => invalid")]
    #[samples(count = Length)]
    fn repeat(c: Scalar(U), count: Count) -> Vector[count](U) {
        |team, mut out, _| {
            team.clear(&mut out, c);
            out.finite()
        }
    }

    /// Element i is x_(i+lag) - x_i.
    #[operation("sequence.difference@1", family = 7, opcode = 1, Exact, "O(n)")]
    #[invalid("lag is not a whole number from 1 to n - 1")]
    #[derivative("self(dx, lag)")]
    #[cases("[1, 4, 9, 16], 1 => [3, 5, 7]", "[1, 4, 9], 2 => [8]", "[1, 4], 2 => invalid")]
    #[samples(lag = Width)]
    fn difference(x: Vector[n](U), lag: Count) -> Vector[n - lag](U) {
        requires 1 <= lag && lag < n;
        |team, out, _| team.emit(out, (x.skip(lag), x), |(later, earlier)| later - earlier)
    }

    /// The vector [a, b].
    #[operation("vector.pair@1", family = 10, opcode = 30, Exact, "O(1)")]
    #[derivative("self(da, db)")]
    #[cases("1, 2 => [1, 2]", "-0.0, 0 => [-0.0, 0]")]
    fn pair(a: Scalar(U), b: Scalar(U)) -> Vector[2](U) {
        |team, mut out, _| {
            team.map(&mut out, indices(2), move |i| if i == 0 { a } else { b });
            out.finite()
        }
    }

    /// `count` evenly spaced numbers from exactly a to exactly b, or just a if `count` is 1.
    #[operation("vector.linspace@1", family = 10, opcode = 21, Stable, "O(count)")]
    #[invalid("count is not a whole number from 1 to 2^31 - 1")]
    #[derivative("self(da, db, count)")]
    #[cases(
        "1, -2, 4 => [1, 0, -1, -2]",
        "-1e308, 1e308, 3 => [-1e308, 0, 1e308]",
        "3, 9, 1 => [3]",
        "0, 1, 0 => invalid",
    )]
    #[samples(count = Length)]
    fn linspace(a: Scalar(U), b: Scalar(U), count: Count) -> Vector[count](U) {
        requires count > 0;
        |team, mut out, _| {
            Grid::new(a, b, count).fill(team, &mut out);
            out.finite()
        }
    }

    /// `count` evenly spaced numbers from exactly a to exactly b, or just a if `count` is 1. Each is
    /// within 2e-14 of its own exact value, unless it underflows, so one that should be 0 is.
    #[operation("vector.linspace@2", family = 10, opcode = 1021, Stable, "O(count)")]
    #[invalid("count is not a whole number from 1 to 2^31 - 1")]
    #[derivative("self(da, db, count)")]
    #[cases(
        "1, -2, 4 => [1, 0, -1, -2]",
        "-0.1, 0.2, 4 => ~[-0.1, 0, 0.1, 0.2]",
        "-1e308, 1e308, 3 => [-1e308, 0, 1e308]",
        "3, 9, 1 => [3]",
        "0, 1, 0 => invalid",
    )]
    #[samples(count = Length)]
    fn linspace_2(a: Scalar(U), b: Scalar(U), count: Count) -> Vector[count](U) {
        requires count > 0;
        |team, mut out, _| {
            let grid = Grid::new(a, b, count);
            grid.fill(team, &mut out);
            grid.refine_near_zero(team, &mut out);
            out.finite()
        }
    }

    /// x followed by c.
    #[operation("vector.append@1", family = 10, opcode = 3, Exact, "O(n)")]
    #[derivative("self(dx, dc)")]
    #[cases("[1, 2], 3 => [1, 2, 3]", "[], -0.0 => [-0.0]")]
    fn append(x: Vector[n](U), c: Scalar(U)) -> Vector[n + 1](U) {
        |team, out, _| join(team, out, x, n, Repeat(c))
    }

    /// c followed by x.
    #[operation("vector.prepend@1", family = 10, opcode = 33, Exact, "O(n)")]
    #[derivative("self(dx, dc)")]
    #[cases("[1, 2], 3 => [3, 1, 2]", "[], -0.0 => [-0.0]")]
    fn prepend(x: Vector[n](U), c: Scalar(U)) -> Vector[n + 1](U) {
        |team, out, _| join(team, out, Repeat(c), 1, x)
    }

    /// x followed by y.
    #[operation("vector.concatenate@1", family = 10, opcode = 6, Exact, "O(n + m)")]
    #[derivative("self(dx, dy)")]
    #[cases("[1, 2], [3] => [1, 2, 3]", "[], [-0.0] => [-0.0]", "[], [] => []")]
    fn concatenate(x: Vector[n](U), y: Vector[m](U)) -> Vector[n + m](U) {
        |team, out, _| join(team, out, x, n, y)
    }

    /// The elements from last to first.
    #[operation("vector.reverse@1", family = 10, opcode = 38, Exact, "O(n)")]
    #[derivative("self(dx)")]
    #[cases("[1, 2, -0.0] => [-0.0, 2, 1]", "[] => []")]
    fn reverse(x: Vector[n](U)) -> Vector[n](U) {
        |team, out, _| copy(team, out, from_fn(n, move |lane, i| x.at(lane, n - 1 - i)))
    }

    /// `length` elements of x, from index `start` on.
    #[operation("vector.slice@1", family = 10, opcode = 42, Exact, "O(length)")]
    #[invalid("start or length is negative or not whole, or start + length > n")]
    #[derivative("self(dx, start, length)")]
    #[cases("[5, 6, 7, 8], 1, 2 => [6, 7]", "[5], 1, 0 => []", "[5, 6], 1, 2 => invalid")]
    #[samples(start = Whole(0, 2), length = Index)]
    fn slice(x: Vector[n](U), start: Count, length: Count) -> Vector[length](U) {
        requires start + length <= n;
        |team, out, _| copy(team, out, x.skip(start))
    }

    /// Element j is the element of x at `indices_j`.
    #[operation("vector.gather@1", family = 10, opcode = 13, Exact, "O(m)")]
    #[invalid("some index is not a whole number from 0 to n - 1")]
    #[derivative("self(dx, indices)")]
    #[cases(
        "[5, 6, 7], [2, -0.0, 2] => [7, 5, 7]",
        "[], [] => []",
        "[5, 6], [2] => invalid",
        "[5, 6], [0.5] => invalid",
    )]
    #[samples(indices = Index)]
    fn gather(x: Vector[n](U), indices: Vector[m]) -> Vector[m](U) {
        |team, out, _| gather(team, out, x, indices)
    }

    /// The element at index i.
    #[operation("vector.index@1", family = 10, opcode = 16, Exact, "O(1)")]
    #[invalid("i is not a whole number from 0 to n - 1")]
    #[derivative("self(dx, i)")]
    #[cases("[5, 6, 7], 2 => 7", "[5], 1 => invalid", "[5], -1 => invalid")]
    #[samples(i = Index)]
    fn index(x: Vector[n](U), i: Count) -> Scalar(U) {
        requires i < n;
        |team, _, _| Ok(team.read(x, i))
    }

    /// The number of elements.
    #[operation("vector.length@1", family = 10, opcode = 19, Exact, "O(1)")]
    #[derivative("0")]
    #[cases("[5, 6, 7] => 3", "[] => 0")]
    fn length(x: Vector[n](U)) -> Scalar {
        |_, _, _| Ok(n as f64)
    }
}

/// Ends a body with a copy of finite elements.
#[inline(always)]
pub fn copy(team: &impl Team, mut out: Out, elements: impl Source<Item = f64>) -> Outcome<Done> {
    team.map(&mut out, elements, |x| x);
    out.finite()
}

/// `count` elements of `head`, then `tail`.
fn join(
    team: &impl Team,
    mut out: Out,
    head: impl Source<Item = f64>,
    count: usize,
    tail: impl Source<Item = f64>,
) -> Outcome<Done> {
    let (first, second) = out.reborrow().split(count);
    copy(team, first, head)?;
    copy(team, second, tail)?;
    out.finite()
}

fn gather(team: &impl Team, out: Out, x: In, places: In) -> Outcome<Done> {
    let element = move |lane: &Lane, j| match whole(places.at(lane, j)).map(usize::try_from) {
        Some(Ok(index)) if index < x.len() => x.at(lane, index),
        _ => f64::NAN,
    };
    team.emit(out, from_fn(places.len(), element), |x| x).map_err(|_| Reason::Domain.into())
}

/// Evenly spaced numbers from `a` to `b`, which has the index `last`.
#[derive(Clone, Copy)]
struct Grid {
    a: f64,
    b: f64,
    last: usize,
    /// This brings the ends near 1, where the span cannot overflow and the step cannot underflow.
    down: f64,
    /// Its reciprocal.
    up: f64,
    /// The step, times `down`.
    step: f64,
}

impl Grid {
    #[inline(always)]
    fn new(a: f64, b: f64, count: usize) -> Self {
        let exponent = scale_exponent(maximum(a.abs(), b.abs()));
        let down = power_of_two(-exponent);
        let last = count - 1;
        Self { a, b, last, down, up: power_of_two(exponent), step: (b * down - a * down) / last as f64 }
    }

    fn fill(self, team: &impl Team, out: &mut Out) {
        let Self { a, b, last, down, up, step } = self;
        team.map(out, indices(last + 1), move |i| match i {
            _ if i == 0 || a == b => a,
            _ if i == last => b,
            _ => fma(f64::from(i as i32), step, a * down) * up,
        });
    }

    /// Where the steps have cancelled nearly all of `a`, their rounding is much of what is left. There
    /// a point is the weighted mean of the ends, from exact products.
    fn refine_near_zero(self, team: &impl Team, out: &mut Out) {
        /// The share of `a` below which a point is refined. **This decides released bits.**
        const NEAR: f64 = 1.0 / 64.0;
        let Self { a, b, last, down, up, step } = self;
        let crossing = -a * down / step;
        let index_after = |place: f64| (place as u32 as usize + 1).min(last);
        let first = index_after(crossing * (1.0 - NEAR));
        let count = index_after(crossing * (1.0 + NEAR)) - first;
        if count > 0 {
            team.map(&mut out.slice(first, count), indices(count), move |k| {
                let i = (first + k) as f64;
                let last = last as f64;
                let total = Double::from(two_product(a * down, last - i)) + two_product(b * down, i).into();
                total.high / last * up
            });
        }
    }
}
