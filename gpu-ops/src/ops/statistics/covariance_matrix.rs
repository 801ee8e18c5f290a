//! The covariances of the columns of a matrix.
//!
//! Each column is centred on its own scale, and the result is the product of that matrix with itself.

use crate::algorithms::axes::{Axis, axis_scratch, reduce_axis};
use crate::algorithms::long_product::{long_product, long_product_scratch};
use crate::algorithms::moments::{Centre, widen};
use crate::declare::plan::Size;
use crate::declare::prelude::*;
use crate::math::bits::{exponent, power_of_two, scale};
use crate::math::double::two_sum;

operations! {
    /// Element [i,j] is the population covariance of columns i and j; each row is one observation.
    /// The result is symmetric in its bits.
    #[operation("statistics.covariance-matrix@1", family = 8, opcode = 2, Stable, "O(n m^2)")]
    #[cases(
        "[[1, 8], [3, 2]] => [[1, -3], [-3, 9]]",
        "[[0.1, 1e150], [0.1, 3e150], [0.1, 1e150], [0.1, 3e150]] => ~[[0, 0], [0, 1e300]]",
        "[[4, 5]] => [[0, 0], [0, 0]]",
        "[[1e200], [-1e200]] => invalid",
    )]
    fn covariance_matrix(x: Matrix[n, m](U)) -> Matrix[m, m](U^2) {
        scratch covariance_scratch(n, m);
        |team, out, scratch| covariances(team, out, x, n, m, scratch)
    }
}

#[inline(always)]
fn covariance_scratch(n: Size, m: Size) -> Size {
    3 * m + (n * m + long_product_scratch(m, n, m)).max(axis_scratch::<(f64, f64)>(n * m))
}

fn covariances(
    team: &impl Team,
    mut out: Out,
    x: In,
    n: usize,
    m: usize,
    mut scratch: Scratch,
) -> Outcome<Done> {
    let columns = Axis { outer: 1, len: n, inner: m };
    let mut ranges = scratch.take::<(f64, f64)>(m)?;
    let mut totals = scratch.take(m)?;
    let range = move |lane: &Lane, i, _| (x.at(lane, i), x.at(lane, i));
    reduce_axis(team, &mut ranges, columns, range, widen, scratch.lend())?;
    // From here on, a column's pair is its scale and its scaled centre.
    team.update(&mut ranges, 8, |_, _, range| {
        let guess = Centre::guess(range);
        (power_of_two(-guess.exponent), guess.mean().high)
    });
    let frames = ranges.into_view();
    let deviation = move |lane: &Lane, i, column| {
        let (factor, origin) = frames.at(lane, column);
        x.at(lane, i) * factor - origin
    };
    reduce_axis(team, &mut totals, columns, deviation, |a, b| a + b, scratch.lend())?;
    team.update(&mut totals, 4, move |_, _, total| 0.0 + total / n as f64);
    let means = totals.into_view();
    let mut centred = scratch.take(n * m)?;
    team.fill_matrix(
        &mut centred.matrix(n, m),
        4,
        #[inline(always)]
        move |lane, row, column| {
            let (factor, origin) = frames.at(lane, column);
            let (high, low) = two_sum(origin, means.at(lane, column));
            (x.at(lane, row * m + column) * factor - high) - low
        },
    );

    let centred = centred.view().matrix(n, m);
    long_product(team, &mut out, centred.transpose(), centred, scratch)?;
    team.update_matrix(&mut out.matrix(m, m), move |lane, i, j, total| {
        scale(total / n as f64, -exponent(frames.at(lane, i).0) - exponent(frames.at(lane, j).0))
    });
    out.checked(team)
}
