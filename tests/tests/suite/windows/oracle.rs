//! Each statistic of one window, from its definition.
//!
//! The cells are whole numbers below 2^53, so their distances from the mean are exact in integers. Only the
//! powers of those distances are rounded, and they are added with compensation.

use super::PROBABILITY;

/// A result, and the magnitude to which its error is relative.
pub struct Expected {
    pub value: f64,
    pub scale: f64,
}

const MISSING: Expected = Expected { value: f64::NAN, scale: 0.0 };

fn exactly(value: f64) -> Expected {
    Expected { value, scale: 0.0 }
}

fn relative(value: f64) -> Expected {
    Expected { value, scale: value.abs() }
}

/// Neumaier's compensated sum.
fn total(terms: impl Iterator<Item = f64>) -> f64 {
    let mut sum = 0.0_f64;
    let mut lost = 0.0;
    for term in terms {
        let next = sum + term;
        lost += if sum.abs() >= term.abs() { sum - next + term } else { term - next + sum };
        sum = next;
    }
    sum + lost
}

fn distances(cells: &[f64]) -> Vec<f64> {
    let count = cells.len() as i128;
    let sum: i128 = cells.iter().map(|&cell| cell as i128).sum();
    cells.iter().map(|&cell| (count * cell as i128 - sum) as f64 / count as f64).collect()
}

fn dot(a: &[f64], b: &[f64]) -> f64 {
    total(a.iter().zip(b).map(|(a, b)| a * b))
}

/// The statistic of a window of `width` cells, of which `x` and `y` are those from the series' start on.
pub fn statistic(name: &str, x: &[f64], y: &[f64], width: usize, least: usize) -> Expected {
    let paired = matches!(name, "rolling-sample-covariance" | "rolling-correlation");
    let present: Vec<_> = (0..x.len()).filter(|&k| !(x[k].is_nan() || paired && y[k].is_nan())).collect();
    let cells: Vec<_> = present.iter().map(|&k| x[k]).collect();
    let places: Vec<_> = present.iter().map(|&k| (k + width - x.len()) as f64).collect();
    match name {
        "rolling-count" => exactly(cells.len() as f64),
        "forward-fill" => cells.last().copied().map_or(MISSING, exactly),
        _ if cells.len() < least => MISSING,
        _ if paired => association(name, &cells, &Vec::from_iter(present.iter().map(|&k| y[k]))),
        "rolling-slope" | "rolling-r-squared" | "rolling-residual" => {
            line(name, &cells, &places, x[x.len() - 1])
        }
        "rolling-weighted-mean" => {
            let weights: Vec<_> = places.iter().map(|place| place + 1.0).collect();
            let mean = dot(&weights, &cells) / total(weights.iter().copied());
            let largest = cells.iter().fold(0.0, |largest, cell| cell.abs().max(largest));
            if cells.iter().all(|&cell| cell == cells[0]) {
                exactly(cells[0])
            } else {
                Expected { value: mean, scale: largest }
            }
        }
        _ => order(name, &cells, &places, x[x.len() - 1]).unwrap_or_else(|| moment(name, &cells)),
    }
}

fn order(name: &str, cells: &[f64], places: &[f64], newest: f64) -> Option<Expected> {
    let mut sorted = cells.to_vec();
    sorted.sort_by(f64::total_cmp);
    let last = sorted.len() - 1;
    let place_of = |value| exactly(places[cells.iter().position(|&cell| cell == value).unwrap()]);
    let quantile = |p: f64| {
        let position = p * last as f64;
        let low = sorted[position as usize];
        let high = sorted[position.ceil() as usize];
        let scale = if low == high { 0.0 } else { low.abs().max(high.abs()) };
        Expected { value: low + position.fract() * (high - low), scale }
    };
    Some(match name {
        "rolling-minimum" => exactly(sorted[0]),
        "rolling-maximum" => exactly(sorted[last]),
        "rolling-arg-minimum" => place_of(sorted[0]),
        "rolling-arg-maximum" => place_of(sorted[last]),
        "rolling-median" => quantile(0.5),
        "rolling-quantile" => quantile(PROBABILITY),
        "rolling-percent-rank" if newest.is_nan() => MISSING,
        "rolling-percent-rank" => {
            let lowest = 1 + sorted.partition_point(|&cell| cell < newest);
            let highest = sorted.partition_point(|&cell| cell <= newest);
            exactly((lowest + highest) as f64 / (2 * sorted.len()) as f64)
        }
        _ => return None,
    })
}

fn moment(name: &str, cells: &[f64]) -> Expected {
    let m = cells.len() as f64;
    let distances = distances(cells);
    let mean_power = |power| total(distances.iter().map(|distance| distance.powi(power))) / m;
    let variance = mean_power(2) * m / (m - 1.0);
    let of_shape = |value: f64| Expected { value, scale: 10.0 + value.abs() };
    match name {
        "rolling-sample-variance" => relative(variance),
        "rolling-sample-standard-deviation" => relative(variance.sqrt()),
        "rolling-mean-deviation" => relative(total(distances.iter().map(|distance| distance.abs())) / m),
        "rolling-sample-skewness" if m >= 3.0 => {
            of_shape(mean_power(3) / mean_power(2).powf(1.5) * (m * (m - 1.0)).sqrt() / (m - 2.0))
        }
        "rolling-sample-excess-kurtosis" if m >= 4.0 => {
            let excess = mean_power(4) / mean_power(2).powi(2) - 3.0;
            of_shape(((m + 1.0) * excess + 6.0) * (m - 1.0) / ((m - 2.0) * (m - 3.0)))
        }
        "rolling-sample-skewness" | "rolling-sample-excess-kurtosis" => MISSING,
        _ => unreachable!("{name} has no oracle"),
    }
}

fn association(name: &str, x: &[f64], y: &[f64]) -> Expected {
    let x = distances(x);
    let y = distances(y);
    let spreads = (dot(&x, &x) * dot(&y, &y)).sqrt();
    let freedom = x.len() as f64 - 1.0;
    match name {
        "rolling-sample-covariance" => Expected { value: dot(&x, &y) / freedom, scale: spreads / freedom },
        _ if x.len() == 2 => exactly((dot(&x, &y) / spreads).round()),
        _ => Expected { value: dot(&x, &y) / spreads, scale: 1.0 },
    }
}

fn line(name: &str, cells: &[f64], places: &[f64], newest: f64) -> Expected {
    let x = distances(cells);
    let t = distances(places);
    let slope = dot(&x, &t) / dot(&t, &t);
    let spread = dot(&x, &x).sqrt();
    match name {
        "rolling-slope" => Expected { value: slope, scale: spread / dot(&t, &t).sqrt() },
        "rolling-r-squared" => Expected { value: slope * dot(&x, &t) / dot(&x, &x), scale: 1.0 },
        _ if newest.is_nan() => MISSING,
        _ => Expected { value: x[x.len() - 1] - slope * t[t.len() - 1], scale: spread },
    }
}
