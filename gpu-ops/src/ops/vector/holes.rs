//! Conversions between the kinds with holes and those without, and parts of series and frames.

use crate::algorithms::compact::{compact, compact_scratch};
use crate::declare::prelude::*;
use crate::team::Task;

operations! {
    /// The same cells as a series. The operand may be a vector.
    #[operation("series.from-vector@1", family = 18, opcode = 20, Exact, "O(n)")]
    #[derivative("self(dx)")]
    #[cases("[1, -0.0] => [1, -0.0]", "[] => []")]
    fn series_from_vector(x: Series[n](U)) -> Series[n](U) { |team, out, _| copy(team, out, x) }

    /// The same cells as a frame. The operand may be a matrix.
    #[operation("frame.from-matrix@1", family = 18, opcode = 21, Exact, "O(m n)")]
    #[derivative("self(da)")]
    #[cases("[[1, 2], [3, 4]] => [[1, 2], [3, 4]]")]
    fn frame_from_matrix(a: Frame[m, n](U)) -> Frame[m, n](U) { |team, out, _| copy(team, out, a) }

    /// The same cells as a vector.
    #[operation("series.to-vector@1", family = 18, opcode = 22, Exact, "O(n)")]
    #[invalid("a cell is missing")]
    #[derivative("self(dx)")]
    #[cases("[1, 2] => [1, 2]", "[1, null] => invalid")]
    fn series_to_vector(x: Series[n](U)) -> Vector[n](U) { |team, out, _| copy_complete(team, out, x) }

    /// The same cells as a matrix.
    #[operation("frame.to-matrix@1", family = 18, opcode = 23, Exact, "O(m n)")]
    #[invalid("a cell is missing")]
    #[derivative("self(da)")]
    #[cases("[[1, 2], [3, 4]] => [[1, 2], [3, 4]]", "[[1, null]] => invalid")]
    fn frame_to_matrix(a: Frame[m, n](U)) -> Matrix[m, n](U) { |team, out, _| copy_complete(team, out, a) }

    /// The cells that are not missing, in their order.
    #[operation("series.present@1", family = 18, opcode = 24, Exact, "O(n)")]
    #[derivative("self(dx) * keep-if(1, vector.sum(self(lost)) == 0)")]
    #[cases("[5, null, -0.0] => [5, -0.0]", "[null] => []")]
    fn present(x: Series[n](U)) -> Vector[..=n](U) {
        scratch compact_scratch(n);
        |team, out, scratch| compact(team, out, x.map(f64::is_finite), move |lane, i| x.at(lane, i), scratch)?.finite()
    }

    /// A frame of the shape of `like`, each of whose rows is x.
    #[operation("frame.repeat-row@1", family = 18, opcode = 25, Exact, "O(m n)")]
    #[derivative("self(like, dx)", flat(like))]
    #[cases("[[0, 0], [0, null]], [1, null] => [[1, null], [1, null]]")]
    fn repeat_row(like: Frame[m, n](U), x: Series[n](V)) -> Frame[m, n](V) {
        |team, out, _| spread(team, out, [m, n], move |lane, _, column| x.at(lane, column))
    }

    /// A frame of the shape of `like`, each of whose columns is x.
    #[operation("frame.repeat-column@1", family = 18, opcode = 26, Exact, "O(m n)")]
    #[derivative("self(like, dx)", flat(like))]
    #[cases("[[0, 0], [0, null]], [1, null] => [[1, 1], [null, null]]")]
    fn repeat_column(like: Frame[m, n](U), x: Series[m](V)) -> Frame[m, n](V) {
        |team, out, _| spread(team, out, [m, n], move |lane, row, _| x.at(lane, row))
    }

    /// The number of cells, with the missing ones.
    #[operation("series.cell-count@1", family = 18, opcode = 27, Exact, "O(1)")]
    #[derivative("0")]
    #[cases("[5, null, 7] => 3", "[] => 0")]
    fn cell_count(x: Series[n](U)) -> Scalar { |_, _, _| Ok(n as f64) }

    /// The number of rows of a frame or a matrix.
    #[operation("frame.row-count@1", family = 18, opcode = 28, Exact, "O(1)")]
    #[derivative("0")]
    #[cases("[[5, null, 7]] => 1")]
    fn row_count(a: Frame[m, n](U)) -> Scalar { |_, _, _| Ok(m as f64) }

    /// The number of columns of a frame or a matrix.
    #[operation("frame.column-count@1", family = 18, opcode = 29, Exact, "O(1)")]
    #[derivative("0")]
    #[cases("[[5, null, 7]] => 3")]
    fn column_count(a: Frame[m, n](U)) -> Scalar { |_, _, _| Ok(n as f64) }

    /// Cell k of a series or a vector, counted from 0.
    #[operation("series.element@1", family = 18, opcode = 30, Exact, "O(1)")]
    #[invalid("k is not a whole number from 0 to n - 1, or that cell is missing")]
    #[derivative("self(dx, k)")]
    #[cases("[5, null, 7], 2 => 7", "[5, null], 1 => invalid", "[5], 1 => invalid")]
    #[samples(k = Whole(0, 2))]
    fn element(x: Series[n](U), k: Count) -> Scalar(U) {
        requires k < n;
        |team, _, _| Ok(team.single(|lane| x.at(lane, k)))
    }

    /// The cell in row i and column j of a frame or a matrix, counted from 0.
    #[operation("frame.cell@1", family = 18, opcode = 31, Exact, "O(1)")]
    #[invalid("there is no such row or column, or that cell is missing")]
    #[derivative("self(da, i, j)")]
    #[cases("[[1, 2], [3, 4]], 1, 0 => 3", "[[1, 2]], 0, 2 => invalid")]
    #[samples(i = Whole(0, 1), j = Whole(0, 1))]
    fn cell(a: Frame[m, n](U), i: Count, j: Count) -> Scalar(U) {
        requires i < m && j < n;
        |team, _, _| Ok(team.single(|lane| a.at(lane, i * n + j)))
    }

    /// Row i of a frame, counted from 0.
    #[operation("frame.row@1", family = 18, opcode = 32, Exact, "O(n)")]
    #[invalid("i is not a whole number from 0 to m - 1")]
    #[derivative("self(da, i)")]
    #[cases("[[1, 2], [3, null]], 1 => [3, null]", "[[1, 2]], 1 => invalid")]
    #[samples(i = Whole(0, 1))]
    fn frame_row(a: Frame[m, n](U), i: Count) -> Series[n](U) {
        requires i < m;
        |team, out, _| copy(team, out, a.skip(i * n))
    }
}

#[inline(never)]
fn copy(team: &impl Team, mut out: Out, cells: In) -> Outcome<Done> {
    team.map(&mut out, cells, |cell| cell);
    out.finite()
}

fn copy_complete(team: &impl Team, out: Out, cells: In) -> Outcome<Done> {
    require(team.all(cells, f64::is_finite))?;
    copy(team, out, cells)
}

#[inline(always)]
fn spread(
    team: &impl Team,
    mut out: Out,
    [rows, columns]: [usize; 2],
    cell: impl Fn(&Lane, usize, usize) -> f64 + Task,
) -> Outcome<Done> {
    team.fill_matrix(&mut out.matrix(rows, columns), 1, cell);
    out.finite()
}
