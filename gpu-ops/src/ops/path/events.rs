//! Crossings, turns and runs.

use super::summary::{summarise, summary_scratch};
use crate::algorithms::compact::{compact, compact_scratch};
use crate::declare::prelude::*;
use crate::memory::element;
use crate::{Flag, Run};

operations! {
    /// The first index at which x is at or above `level` if `upward`, or else at or below it; -1 if there is none.
    #[operation("path.first-passage-index@1", family = 7, opcode = 15, Exact, "O(n)")]
    #[cases("[1, 3, 5, 3], 3, true => 1", "[4, 2, 0], -0.0, false => 2", "[1, 2], 3, true => -1", "[], 0, true => -1")]
    fn first_passage_index(x: Vector[n](U), level: Scalar(U), upward: Boolean) -> Scalar {
        |team, _, _| {
            let sign = if upward { 1.0 } else { -1.0 };
            let passages = (x, indices(n)).map(move |(x, i)| if sign * x >= sign * level { i as i64 } else { i64::MAX });
            let first = team.fold(passages, i64::MAX, i64::min, i64::min);
            Ok(if first == i64::MAX { -1.0 } else { first as f64 })
        }
    }

    /// A switch that starts at 0, turns to 1 where x reaches `upper` and to -1 where it reaches `lower`,
    /// and holds in between.
    #[operation("path.hysteresis@1", family = 7, opcode = 16, Exact, "O(n)")]
    #[invalid("lower >= upper")]
    #[cases("[0, 2, 0, -1, 1, 3], -1, 2 => [0, 1, 1, -1, -1, 1]", "[], 0, 1 => []", "[], 1, 1 => invalid")]
    #[samples(lower = Between(-10.0, 0.0), upper = Between(0.0, 10.0))]
    fn hysteresis(x: Vector[n](U), lower: Scalar(U), upper: Scalar(U)) -> Vector[n] {
        scratch scan_scratch::<f64>(n);
        |team, mut out, scratch| {
            require(lower < upper)?;
            let signals = x.map(move |x| f64::from(x >= upper) - f64::from(x <= lower));
            let latest = |earlier, later| if later == 0.0 { earlier } else { later };
            team.scan(&mut out, Fill::Unchecked, signals, latest, |_, _, state| state, scratch)?;
            out.finite()
        }
    }

    /// How often the sign changes, with zeros left out.
    #[operation("path.zero-crossing-count@1", family = 7, opcode = 31, Exact, "O(n)")]
    #[invalid("n = 0")]
    #[cases("[1, -1, 0, 2, 0, 3] => 2", "[0, -0.0] => 0", "[1e-200, -1e-200] => 1", "[] => invalid")]
    fn zero_crossing_count(x: Vector[n](U)) -> Scalar {
        requires n > 0;
        scratch summary_scratch::<Signs>(n);
        |team, _, scratch| sign_changes(team, x, scratch)
    }

    /// How often the direction changes, with level steps left out.
    #[operation("path.turning-point-count@1", family = 7, opcode = 30, Exact, "O(n)")]
    #[invalid("n = 0")]
    #[cases("[1, 3, 3, 2, 2, 1, 4] => 2", "[-1e308, 1e308, -1e308] => 1", "[5] => 0", "[] => invalid")]
    fn turning_point_count(x: Vector[n](U)) -> Scalar {
        requires n > 0;
        scratch summary_scratch::<Signs>(n);
        |team, _, scratch| sign_changes(team, (x.skip(1), x).map(|(later, earlier)| later - earlier), scratch)
    }

    /// The most true values in a row.
    #[operation("path.longest-true-run@1", family = 7, opcode = 18, Exact, "O(n)")]
    #[cases("[true, false, true, true, false] => 2", "[true, true, true] => 3", "[] => 0")]
    fn longest_true_run(flags: BooleanVector[n]) -> Scalar {
        scratch summary_scratch::<Streaks>(n);
        |team, _, scratch| {
            let all = summarise(team, flags.map(Streaks::of), Streaks::NOTHING, Streaks::join, scratch)?;
            Ok(all.longest.into())
        }
    }

    /// The start, the length and the first element of each stretch of equal values. The two zeros are equal.
    #[operation("path.run-length-encode@1", family = 7, opcode = 25, Exact, "O(n)")]
    #[cases("[7, 7, 2, 7] => [[0, 2, 7], [2, 1, 2], [3, 1, 7]]", "[-0.0, 0] => [[0, 2, -0.0]]", "[] => []")]
    fn run_length_encode(x: Vector[n](U)) -> RunSet[..=n](U) {
        scratch words::<u32>(n) + compact_scratch(n);
        |team, out, scratch| run_length_encode(team, out, x, scratch)
    }
}

element! {
    /// The first and the last sign in a stretch that are not zero, if any, and the changes between them.
    struct Signs {
        first: i32,
        last: i32,
        changes: u32,
    }
}

#[inline(always)]
fn sign_changes(team: &impl Team, values: impl Source<Item = f64>, scratch: Scratch) -> Outcome<f64> {
    let of_sign = |sign| Signs { first: sign, last: sign, changes: 0 };
    let join = |a: Signs, b: Signs| Signs {
        first: if a.first == 0 { b.first } else { a.first },
        last: if b.last == 0 { a.last } else { b.last },
        changes: a.changes + b.changes + u32::from(a.last * b.first < 0),
    };
    let signs = values.map(move |x| of_sign(i32::from(x > 0.0) - i32::from(x < 0.0)));
    Ok(summarise(team, signs, of_sign(0), join, scratch)?.changes.into())
}

element! {
    /// The length of a stretch, and of its runs of true values.
    struct Streaks {
        length: u32,
        opening: u32,
        closing: u32,
        longest: u32,
    }
}

impl Streaks {
    const NOTHING: Self = Self { length: 0, opening: 0, closing: 0, longest: 0 };

    #[inline(always)]
    fn of(flag: Flag) -> Self {
        let run = flag.get().into();
        Self { length: 1, opening: run, closing: run, longest: run }
    }

    #[inline(always)]
    fn join(self, next: Self) -> Self {
        Self {
            length: self.length + next.length,
            opening: self.opening + next.opening * u32::from(self.opening == self.length),
            closing: next.closing + self.closing * u32::from(next.closing == next.length),
            longest: self.longest.max(next.longest).max(self.closing + next.opening),
        }
    }
}

fn run_length_encode(team: &impl Team, out: Out<Run>, x: In, mut scratch: Scratch) -> Outcome<Done> {
    let n = x.len();
    let opens_run = from_fn(n, move |lane, i| i == 0 || x.at(lane, i) != x.at(lane, i - 1));
    // With no more room than `out` has, this reports runs that outgrow it.
    let starts = scratch.take(out.len().min(n))?;
    let starts = compact(team, starts, opens_run, |_, i| i as u32, scratch)?.into_view();
    let mut out = out.take(starts.len());
    team.fill(&mut out, 4, move |lane, k| {
        let (start, end) =
            (starts.at(lane, k), if k + 1 < starts.len() { starts.at(lane, k + 1) } else { n as u32 });
        Run { start, length: end - start, value: x.at(lane, start as usize) }
    });
    out.finite()
}
