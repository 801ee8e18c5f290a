//! Point sets as matrices, and back.

use crate::Point;
use crate::declare::prelude::*;

operations! {
    /// The points whose coordinates are the rows.
    #[operation("point-set.from-matrix@1", family = 2, opcode = 19, Exact, "O(n)")]
    #[cases("[[1, 2], [3, 4], [5, 6]] => [[1, 2], [3, 4], [5, 6]]", "[[-0.0, 5e-324]] => [[-0.0, 5e-324]]")]
    fn from_matrix(m: Matrix[n, 2](U)) -> PointSet[n](U) {
        |team, mut out, _| {
            team.map(&mut out.cast::<f64>(), m, |coordinate| coordinate);
            out.finite()
        }
    }

    /// A row (x, y) for each point.
    #[operation("point-set.to-matrix@1", family = 2, opcode = 20, Exact, "O(n)")]
    #[invalid("n = 0")]
    #[cases("[[1, 2], [3, -0.0]] => [[1, 2], [3, -0.0]]", "[] => invalid")]
    fn to_matrix(points: PointSet[n](U)) -> Matrix[n, 2](U) {
        |team, mut out, _| {
            team.map(&mut out.cast::<Point>(), points, |point| point);
            out.finite()
        }
    }
}
