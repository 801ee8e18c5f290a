//! Vectors made from scalars, or from parts of other vectors.

use crate::declare::prelude::*;

operations! {
    /// `count` copies of c.
    #[operation("vector.repeat@1", family = 10, opcode = 37, Exact, "O(count)")]
    #[invalid("count is not a whole number from 0 to 2^31 - 1")]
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
    #[cases("[1, 4, 9, 16], 1 => [3, 5, 7]", "[1, 4, 9], 2 => [8]", "[1, 4], 2 => invalid")]
    #[samples(lag = Width)]
    fn difference(x: Vector[n](U), lag: Count) -> Vector[n - lag](U) {
        requires 1 <= lag && lag < n;
        |team, out, _| team.emit(out, (x.skip(lag), x), |(later, earlier)| later - earlier)
    }
}
