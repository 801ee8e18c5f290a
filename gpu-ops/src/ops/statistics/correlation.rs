//! How two series move together.

use crate::algorithms::moments::Centre;
use crate::arch::sqrt;
use crate::declare::prelude::*;

operations! {
    /// The sum of the products of the deviations from the means, over the root of the product of the
    /// sums of their squares. It lies in [-1, 1].
    #[operation("statistics.pearson-correlation@1", family = 8, opcode = 11, Stable, "O(n)")]
    #[invalid("x or y is constant, which includes n < 2")]
    #[cases(
        "[1, 2, 3], [1, 3, 2] => ~0.5",
        "[1e300, 2e300, 3e300], [3e-300, 2e-300, 1e-300] => ~-1",
        "[1, 1.0000000000000002], [5, 7] => ~1",
        "[0.1, 0.1, 0.1], [1, 2, 3] => invalid",
    )]
    fn pearson_correlation(x: Vector[n](U), y: Vector[n](V)) -> Scalar {
        requires n >= 2;
        |team, _, _| pearson(team, x, y)
    }
}

fn pearson(team: &impl Team, x: In, y: In) -> Outcome<f64> {
    let (centre_x, centre_y) = (Centre::of(team, x), Centre::of(team, y));
    require(!centre_x.constant && !centre_y.constant)?;
    let products = (x, y).map(move |(x, y)| {
        let (dx, dy) = (centre_x.deviation(x), centre_y.deviation(y));
        (dx * dx, dy * dy, dx * dy)
    });
    let (xx, yy, xy) = team.reduce(products, (0.0, 0.0, 0.0), |a, b| (a.0 + b.0, a.1 + b.1, a.2 + b.2));
    Ok((xy / sqrt(xx * yy)).clamp(-1.0, 1.0))
}
