//! Matrices made from vectors, and parts of matrices.

use super::linear_systems::copy;
use crate::declare::prelude::*;
use crate::memory::Mat;

operations! {
    /// The matrix of that order with ones on its diagonal and +0 elsewhere.
    #[operation("matrix.identity@1", family = 4, opcode = 12, Exact, "O(n^2)")]
    #[invalid("n is not a whole number from 1 to 2^31 - 1")]
    #[cases("2 => [[1, 0], [0, 1]]", "0 => invalid", "1.5 => invalid")]
    #[samples(n = Length)]
    fn identity(n: Count) -> Matrix[n, n] {
        |team, mut out, _| {
            copy(team, &mut out.matrix(n, n), None);
            out.finite()
        }
    }

    /// The matrix with x on its diagonal and +0 elsewhere.
    #[operation("matrix.diagonal-from-vector@1", family = 4, opcode = 5, Exact, "O(n^2)")]
    #[invalid("n = 0")]
    #[derivative("self(dx)")]
    #[cases("[-3, -0.0] => [[-3, 0], [0, -0.0]]", "[] => invalid")]
    fn diagonal_from_vector(x: Vector[n](U)) -> Matrix[n, n](U) {
        |team, mut out, _| {
            team.fill_matrix(&mut out.matrix(n, n), 1, move |lane, i, j| if i == j { x.at(lane, i) } else { 0.0 });
            out.finite()
        }
    }

    /// The matrix with these edges that is constant along each diagonal.
    #[operation("matrix.toeplitz@1", family = 4, opcode = 23, Exact, "O(m n)")]
    #[invalid("a vector is empty, or their first elements differ")]
    #[cases("[1, 2], [1, 3, 4] => [[1, 3, 4], [2, 1, 3]]", "[0], [-0.0] => [[-0.0]]", "[1, 2], [2, 1] => invalid")]
    #[samples(first_column = Whole(0, 1), first_row = Whole(0, 1))]
    fn toeplitz(first_column: Vector[m](U), first_row: Vector[n](U)) -> Matrix[m, n](U) {
        |team, mut out, _| {
            require(team.single(|lane| first_column.at(lane, 0) == first_row.at(lane, 0)))?;
            team.fill_matrix(&mut out.matrix(m, n), 1, move |lane, i, j| {
                if j >= i { first_row.at(lane, j - i) } else { first_column.at(lane, i - j) }
            });
            out.finite()
        }
    }

    /// The matrix with these edges that is constant along each antidiagonal.
    #[operation("matrix.hankel@1", family = 4, opcode = 11, Exact, "O(m n)")]
    #[invalid("a vector is empty, or the column does not end as the row begins")]
    #[cases("[1, 2], [2, 3, 4] => [[1, 2, 3], [2, 3, 4]]", "[-0.0], [0] => [[-0.0]]", "[1, 2], [1, 2] => invalid")]
    #[samples(first_column = Whole(0, 1), last_row = Whole(0, 1))]
    fn hankel(first_column: Vector[m](U), last_row: Vector[n](U)) -> Matrix[m, n](U) {
        |team, mut out, _| {
            require(team.single(|lane| first_column.at(lane, m - 1) == last_row.at(lane, 0)))?;
            team.fill_matrix(&mut out.matrix(m, n), 1, move |lane, i, j| {
                if i + j < m { first_column.at(lane, i + j) } else { last_row.at(lane, i + j + 1 - m) }
            });
            out.finite()
        }
    }

    /// The matrix whose rows are x and y.
    #[operation("matrix.stack-rows@1", family = 4, opcode = 21, Exact, "O(n)")]
    #[invalid("n = 0")]
    #[derivative("self(dx, dy)")]
    #[cases("[1, 2, 3], [4, 5, -0.0] => [[1, 2, 3], [4, 5, -0.0]]", "[], [] => invalid")]
    fn stack_rows(x: Vector[n](U), y: Vector[n](U)) -> Matrix[2, n](U) {
        |team, out, _| concatenate(team, out, x, y)
    }

    /// a, with x below it.
    #[operation("matrix.append-row@1", family = 4, opcode = 1, Exact, "O(m n)")]
    #[derivative("self(da, dx)")]
    #[cases("[[1, 2], [3, 4]], [5, 6] => [[1, 2], [3, 4], [5, 6]]", "[[1]], [-0.0] => [[1], [-0.0]]")]
    fn append_row(a: Matrix[m, n](U), x: Vector[n](U)) -> Matrix[m + 1, n](U) {
        |team, out, _| concatenate(team, out, a, x)
    }

    /// The matrix of that shape which holds x, row by row.
    #[operation("matrix.reshape@1", family = 4, opcode = 17, Exact, "O(k)")]
    #[invalid("rows and columns are not whole numbers above 0 whose product is k")]
    #[derivative("self(dx, rows, columns)")]
    #[cases("[1, 2, 3, 4, 5, 6], 3, 2 => [[1, 2], [3, 4], [5, 6]]", "[1, 2, 3], 2, 2 => invalid", "[], 0, 1 => invalid")]
    #[samples(rows = Length, columns = Whole(1, 1))]
    fn reshape(x: Vector[k](U), rows: Count, columns: Count) -> Matrix[rows, columns](U) {
        requires rows * columns == k;
        |team, out, _| duplicate(team, out, x)
    }

    /// The elements, row by row.
    #[operation("matrix.flatten@1", family = 4, opcode = 7, Exact, "O(m n)")]
    #[derivative("self(da)")]
    #[cases("[[1, 2], [3, 4]] => [1, 2, 3, 4]", "[[-0.0]] => [-0.0]")]
    fn flatten(a: Matrix[m, n](U)) -> Vector[m * n](U) {
        |team, out, _| duplicate(team, out, a)
    }

    /// Row i.
    #[operation("matrix.row@1", family = 4, opcode = 19, Exact, "O(n)")]
    #[invalid("i is not a whole number from 0 to m - 1")]
    #[derivative("self(da, i)")]
    #[cases("[[1, 2], [3, 4]], 1 => [3, 4]", "[[1, 2]], 1 => invalid", "[[1], [2]], 0.5 => invalid")]
    #[samples(i = Index)]
    fn row(a: Matrix[m, n](U), i: Count) -> Vector[n](U) {
        requires i < m;
        |team, out, _| duplicate(team, out, a.skip(i * n))
    }

    /// Column j.
    #[operation("matrix.column@1", family = 4, opcode = 3, Exact, "O(m)")]
    #[invalid("j is not a whole number from 0 to n - 1")]
    #[derivative("self(da, j)")]
    #[cases("[[1, 2], [3, 4]], 1 => [2, 4]", "[[1], [2]], 1 => invalid", "[[1, 2]], -1 => invalid")]
    #[samples(j = Whole(0, 2))]
    fn column(a: Matrix[m, n](U), j: Count) -> Vector[m](U) {
        requires j < n;
        |team, out, _| strided(team, out, a.skip(j), n)
    }

    /// The elements a[i,i], of a matrix of any shape.
    #[operation("matrix.diagonal@1", family = 4, opcode = 6, Exact, "O(min(m, n))")]
    #[derivative("self(da)")]
    #[cases("[[1, 2, 3], [4, 5, 6]] => [1, 5]", "[[1], [2]] => [1]")]
    fn diagonal(a: Matrix[m, n](U)) -> Vector[m.min(n)](U) {
        |team, out, _| strided(team, out, a, n + 1)
    }

    /// The matrix whose rows are the columns of a.
    #[operation("matrix.transpose@1", family = 4, opcode = 25, Exact, "O(m n)")]
    #[derivative("self(da)")]
    #[cases("[[1, 2, 3], [4, 5, 6]] => [[1, 4], [2, 5], [3, 6]]", "[[-0.0, 1]] => [[-0.0], [1]]")]
    fn transpose(a: Matrix[m, n](U)) -> Matrix[n, m](U) {
        |team, out, _| transpose(team, out, a.matrix(m, n))
    }
}

#[inline(never)]
fn duplicate(team: &impl Team, mut out: Out, x: In) -> Outcome<Done> {
    team.map(&mut out, x, |x| x);
    out.finite()
}

fn concatenate(team: &impl Team, mut out: Out, first: In, second: In) -> Outcome<Done> {
    duplicate(team, out.slice(0, first.len()), first)?;
    duplicate(team, out.slice(first.len(), second.len()), second)?;
    out.finite()
}

fn strided(team: &impl Team, mut out: Out, x: In, stride: usize) -> Outcome<Done> {
    team.fill(&mut out, 4, move |lane, i| x.at(lane, i * stride));
    out.finite()
}

fn transpose(team: &impl Team, mut out: Out, a: Mat) -> Outcome<Done> {
    team.transpose(&mut out.matrix(a.columns(), a.rows()), a);
    out.finite()
}
