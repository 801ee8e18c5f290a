//! Sums of powers and products of deviations. **The order of arithmetic decides released bits.**
//!
//! A long series is read once: its deviations are taken from the mean of a sample, and the sums are
//! corrected for that mean's error. A short one, or one whose sample misleads, first finds its [`Centre`].

use super::moments::Centre;
use crate::math::bits::power_of_two;
use crate::memory::{In, Source, from_fn};
use crate::team::Team;

/// The shortest series that is sampled.
const LONG: usize = 1 << 14;
const SAMPLE: usize = 1 << 10;

/// The centre of an array that is not empty, compiled once for all its callers.
#[inline(never)]
pub fn centre_of(team: &impl Team, x: In) -> Centre {
    Centre::of(team, x)
}

/// The centre of a sample, if the series is long and the sample is not constant.
#[inline(never)]
fn sampled_centre(team: &impl Team, x: In) -> Option<Centre> {
    /// Its multiples spread evenly, and line up with no period.
    const GOLDEN_RATIO: u32 = 0x9e37_79b9;
    if x.len() < LONG {
        return None;
    }
    let place = move |k: usize| ((k as u32).wrapping_mul(GOLDEN_RATIO) as usize * x.len()) >> 32;
    // For so few numbers, a grid's barriers would take longer than each block's own passes.
    let centre = team.repeated(|team| Centre::of(team, from_fn(SAMPLE, move |lane, k| x.at(lane, place(k)))));
    (!centre.constant).then_some(centre)
}

/// Whether `n` deviations with this sum and this sum of squares have a mean within an eighth of their
/// size, so that correcting for it cancels nothing, and powers that are far from overflow.
#[inline(always)]
fn is_near(total: f64, squares: f64, n: f64) -> bool {
    64.0 * total * total <= n * squares && squares < power_of_two(400)
}

/// The sums of the powers of the scaled deviations from the mean.
pub struct PowerSums {
    pub centre: Centre,
    pub squares: f64,
    pub cubes: f64,
    pub fourths: f64,
}

impl PowerSums {
    /// For at least one value.
    #[inline(never)]
    pub fn of(team: &impl Team, x: In) -> Self {
        let n = x.len() as f64;
        let mut sampled = sampled_centre(team, x);
        loop {
            let centre = sampled.unwrap_or_else(|| centre_of(team, x));
            let powers = x.map(move |x| {
                let deviation = centre.deviation(x);
                let square = deviation * deviation;
                (deviation, square, square * deviation, square * square)
            });
            let (total, squares, cubes, fourths) = team
                .reduce(powers, (0.0, 0.0, 0.0, 0.0), |a, b| (a.0 + b.0, a.1 + b.1, a.2 + b.2, a.3 + b.3));
            if sampled.take().is_none() {
                return Self { centre, squares, cubes, fourths };
            }
            if is_near(total, squares, n) {
                let offset = total / n;
                return Self {
                    centre: centre.moved(offset),
                    squares: squares - offset * total,
                    cubes: cubes - offset * (3.0 * squares - 2.0 * offset * total),
                    fourths: fourths
                        - offset * (4.0 * cubes - offset * (6.0 * squares - 3.0 * offset * total)),
                };
            }
        }
    }
}

/// The centres of two series, and the sums of the products of their scaled deviations.
pub struct Scatter {
    pub x: Centre,
    pub y: Centre,
    pub xx: f64,
    pub yy: f64,
    pub xy: f64,
}

impl Scatter {
    /// For at least one pair.
    #[inline(never)]
    pub fn of(team: &impl Team, x: In, y: In) -> Self {
        let n = x.len() as f64;
        let mut sampled = sampled_centre(team, x).zip(sampled_centre(team, y));
        loop {
            let (of_x, of_y) = sampled.unwrap_or_else(|| (centre_of(team, x), centre_of(team, y)));
            let products = (x, y).map(move |(x, y)| {
                let dx = of_x.deviation(x);
                let dy = of_y.deviation(y);
                ((dx, dy), dx * dx, dy * dy, dx * dy)
            });
            let ((total_x, total_y), xx, yy, xy) =
                team.reduce(products, ((0.0, 0.0), 0.0, 0.0, 0.0), |a, b| {
                    ((a.0.0 + b.0.0, a.0.1 + b.0.1), a.1 + b.1, a.2 + b.2, a.3 + b.3)
                });
            if sampled.take().is_none() {
                return Self { x: of_x, y: of_y, xx, yy, xy };
            }
            if is_near(total_x, xx, n) && is_near(total_y, yy, n) {
                return Self {
                    x: of_x.moved(total_x / n),
                    y: of_y.moved(total_y / n),
                    xx: xx - total_x * total_x / n,
                    yy: yy - total_y * total_y / n,
                    xy: xy - total_x * total_y / n,
                };
            }
        }
    }
}
