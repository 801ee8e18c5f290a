//! Windows that choose one of their cells: the least, the greatest or the latest.

use super::aligned::{self, Total, WITHOUT_PYRAMID, totals};
use super::{MISSING, Windows, is_present, missing_unless, presence};
use crate::algorithms::order::{from_key, key};
use crate::declare::prelude::*;
use crate::math::bits::times_sign;
use crate::memory::element;

operations! {
    /// Cell i is the least present cell among i - w + 1 to i, or missing if they are fewer than `least`.
    /// -0 is below +0.
    #[operation("series.rolling-minimum@1", family = 19, opcode = 4, Exact, "O(n log w)")]
    #[invalid("w and least are not whole numbers with 1 <= least <= w")]
    #[cases("[3, 1, null, 4, 5], 2, 1 => [3, 1, 1, 4, 4]", "[0, -0.0, 0], 2, 2 => [null, -0.0, -0.0]")]
    #[samples(w = Window, least = Least)]
    fn rolling_minimum(x: Columns[n, c](U), w: Count, least: Count) -> Columns[n, c](U) {
        requires 1 <= least && least <= w;
        scratch aligned::scratch::<Minimum>(n, c), if w <= WITHOUT_PYRAMID => 0;
        |team, out, scratch| minimum(team, out, x, Windows::new(n, c, w, least), 1.0, scratch)
    }

    /// Cell i is the greatest present cell among i - w + 1 to i, or missing if they are fewer than `least`.
    /// +0 is above -0.
    #[operation("series.rolling-maximum@1", family = 19, opcode = 5, Exact, "O(n log w)")]
    #[invalid("w and least are not whole numbers with 1 <= least <= w")]
    #[cases("[3, 1, null, 4, 5], 2, 1 => [3, 3, 1, 4, 5]", "[-0.0, 0, -0.0], 2, 2 => [null, 0, 0]")]
    #[samples(w = Window, least = Least)]
    fn rolling_maximum(x: Columns[n, c](U), w: Count, least: Count) -> Columns[n, c](U) {
        requires 1 <= least && least <= w;
        scratch aligned::scratch::<Minimum>(n, c), if w <= WITHOUT_PYRAMID => 0;
        |team, out, scratch| minimum(team, out, x, Windows::new(n, c, w, least), -1.0, scratch)
    }

    /// Cell i is the first place of the least present cell among i - w + 1 to i, from 0 at cell i - w + 1 and
    /// with holes counted, or missing if the present cells are fewer than `least`. -0 ties with +0.
    #[operation("series.rolling-arg-minimum@1", family = 19, opcode = 6, Exact, "O(n log w)")]
    #[invalid("w and least are not whole numbers with 1 <= least <= w")]
    #[cases("[3, 1, null, 1, 5], 3, 1 => [2, 2, 1, 0, 1]", "[0, -0.0], 2, 2 => [null, 0]")]
    #[samples(w = Window, least = Least)]
    fn rolling_arg_minimum(x: Columns[n, c](U), w: Count, least: Count) -> Columns[n, c] {
        requires 1 <= least && least <= w;
        scratch aligned::scratch::<FirstMinimum>(n, c), if w <= WITHOUT_PYRAMID => 0;
        |team, out, scratch| first_minimum(team, out, x, Windows::new(n, c, w, least), 1.0, scratch)
    }

    /// Cell i is the first place of the greatest present cell among i - w + 1 to i, from 0 at cell i - w + 1 and
    /// with holes counted, or missing if the present cells are fewer than `least`. -0 ties with +0.
    #[operation("series.rolling-arg-maximum@1", family = 19, opcode = 7, Exact, "O(n log w)")]
    #[invalid("w and least are not whole numbers with 1 <= least <= w")]
    #[cases("[3, 1, null, 1, 5], 3, 1 => [2, 1, 0, 0, 2]", "[-0.0, 0], 2, 2 => [null, 0]")]
    #[samples(w = Window, least = Least)]
    fn rolling_arg_maximum(x: Columns[n, c](U), w: Count, least: Count) -> Columns[n, c] {
        requires 1 <= least && least <= w;
        scratch aligned::scratch::<FirstMinimum>(n, c), if w <= WITHOUT_PYRAMID => 0;
        |team, out, scratch| first_minimum(team, out, x, Windows::new(n, c, w, least), -1.0, scratch)
    }

    /// Cell i is the latest present cell among i - limit to i, or missing if there is none.
    #[operation("series.forward-fill@1", family = 19, opcode = 23, Exact, "O(n log limit)")]
    #[invalid("limit is not a whole number from 0 up")]
    #[derivative("keep-if(self(dx, limit), self(lost, limit) == 0)")]
    #[cases(
        "[null, 1, null, null, null, 2], 2 => [null, 1, 1, 1, null, 2]",
        "[1, null], 0 => [1, null]",
        "[1], -1 => invalid",
    )]
    #[samples(limit = Window)]
    fn forward_fill(x: Columns[n, c](U), limit: Count) -> Columns[n, c](U) {
        scratch aligned::scratch::<Latest>(n, c), if limit < WITHOUT_PYRAMID => 0;
        |team, mut out, scratch| {
            let finish = |latest: Latest, _| missing_unless(latest.row >= 0.0, latest.cell);
            totals(team, &mut out, x, Windows::new(n, c, limit + 1, 1), finish, None, scratch)?;
            out.finite()
        }
    }
}

element! {
    struct Minimum {
        key: u64,
        count: f64,
    }
}

impl Total for Minimum {
    const EMPTY: Self = Self { key: u64::MAX, count: 0.0 };

    #[inline(always)]
    fn with_cell(self, cell: f64, _: f64) -> Self {
        self.merged(Self { key: if is_present(cell) { key(cell) } else { u64::MAX }, count: presence(cell) })
    }

    #[inline(always)]
    fn merged(self, other: Self) -> Self {
        Self { key: self.key.min(other.key), count: self.count + other.count }
    }
}

/// The least cell of each window, or with a negative `sign` the greatest.
#[inline(never)]
fn minimum(
    team: &impl Team,
    mut out: Out,
    x: In,
    windows: Windows,
    sign: f64,
    scratch: Scratch,
) -> Outcome<Done> {
    let finish = move |minimum: Minimum, _| {
        missing_unless(minimum.count >= windows.least, times_sign(from_key(minimum.key), sign))
    };
    totals(team, &mut out, x.map(move |cell| times_sign(cell, sign)), windows, finish, None, scratch)?;
    out.finite()
}

element! {
    struct FirstMinimum {
        cell: f64,
        row: f64,
        count: f64,
    }
}

impl Total for FirstMinimum {
    const EMPTY: Self = Self { cell: f64::INFINITY, row: 0.0, count: 0.0 };

    /// A hole loses every comparison.
    #[inline(always)]
    fn with_cell(self, cell: f64, row: f64) -> Self {
        self.merged(Self { cell, row, count: presence(cell) })
    }

    #[inline(always)]
    fn merged(self, other: Self) -> Self {
        let wins = (other.cell < self.cell) | ((other.cell == self.cell) & (other.row < self.row));
        Self {
            cell: if wins { other.cell } else { self.cell },
            row: if wins { other.row } else { self.row },
            count: self.count + other.count,
        }
    }
}

/// The first place of the least cell of each window, or with a negative `sign` of the greatest.
#[inline(never)]
fn first_minimum(
    team: &impl Team,
    mut out: Out,
    x: In,
    windows: Windows,
    sign: f64,
    scratch: Scratch,
) -> Outcome<Done> {
    let last_place = (windows.width - 1) as f64;
    let finish = move |first: FirstMinimum, row| {
        missing_unless(first.count >= windows.least, last_place - (row - first.row))
    };
    totals(team, &mut out, x.map(move |cell| times_sign(cell, sign)), windows, finish, None, scratch)?;
    out.finite()
}

element! {
    struct Latest {
        cell: f64,
        /// -1 if no cell is present.
        row: f64,
    }
}

impl Total for Latest {
    const EMPTY: Self = Self { cell: MISSING, row: -1.0 };

    #[inline(always)]
    fn with_cell(self, cell: f64, row: f64) -> Self {
        self.merged(Self { cell, row: if is_present(cell) { row } else { -1.0 } })
    }

    #[inline(always)]
    fn merged(self, other: Self) -> Self {
        let is_later = other.row > self.row;
        Self {
            cell: if is_later { other.cell } else { self.cell },
            row: if is_later { other.row } else { self.row },
        }
    }
}
