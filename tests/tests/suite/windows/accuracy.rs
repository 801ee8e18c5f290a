//! The results against oracles that take one window at a time.

use mathblocks_tests::operands::Data;
use mathblocks_tests::{TestWorker, Worker, scalar, vector};

use super::oracle::statistic;
use super::{Call, WIDTHS, WINDOWS, assert_same_bits, series, spoil};

const TOLERANCE: f64 = 3e-13;

/// Whole numbers: noise, ties, noise far from zero, neighbours far from zero, and noise with spikes.
fn whole_cells(rng: &mut fastrand::Rng, style: usize, len: usize) -> Vec<f64> {
    let mut draw = |_| match style % 5 {
        0 => rng.i64(-1 << 40..1 << 40),
        1 => rng.i64(-2..=2),
        2 => (1 << 52) + rng.i64(..).rem_euclid(1 << 27),
        3 => (1 << 52) + rng.i64(0..=1),
        _ if rng.usize(..150) == 0 => rng.i64(-1 << 52..1 << 52),
        _ => rng.i64(-999..=999),
    } as f64;
    let mut cells: Vec<_> = (0..len).map(&mut draw).collect();
    spoil(rng, &mut cells);
    cells
}

/// The power of the cells' unit in a result.
fn degree(name: &str) -> i32 {
    match name.trim_start_matches("rolling-") {
        "sample-variance" | "sample-covariance" => 2,
        "count" | "arg-minimum" | "arg-maximum" | "percent-rank" => 0,
        "sample-skewness" | "sample-excess-kurtosis" | "correlation" | "r-squared" => 0,
        _ => 1,
    }
}

/// Checks each statistic of whole cells, which the operation sees in a unit of 2^`exponent`.
fn check_statistics(width: usize, style: usize, exponent: i32) {
    let worker = Worker::reference();
    let mut rng = fastrand::Rng::with_seed((width * 10 + style) as u64);
    let len = width.min(400) + 150;
    let x = whole_cells(&mut rng, style, len);
    let y = whole_cells(&mut rng, style + 2, len);
    let unit = 2.0_f64.powi(exponent);
    let [scaled_x, scaled_y] =
        [&x, &y].map(|cells| series(&Vec::from_iter(cells.iter().map(|cell| cell * unit))));
    let has_oracle = |name: &&str| !matches!(*name, "rolling-sum" | "rolling-mean" | "rolling-product");
    for name in WINDOWS.into_iter().filter(has_oracle) {
        let call = Call { name, width, least: if style == 0 { width.min(len).div_ceil(2) } else { 1 } };
        let in_unit = |number: f64| (0..degree(name)).fold(number, |number, _| number * unit);
        for (row, actual) in call.run(&worker, &scaled_x, &scaled_y).into_iter().enumerate() {
            let rows = (row + 1).saturating_sub(width)..row + 1;
            let expected = statistic(name, &x[rows.clone()], &y[rows], width, call.least);
            let value = in_unit(expected.value);
            let holds = match value.is_finite() {
                true => (actual - value).abs() <= in_unit(TOLERANCE * expected.scale),
                false => actual.is_nan() || in_unit(TOLERANCE * expected.scale).is_infinite(),
            };
            assert!(holds, "{call:?}, style {style}, unit {unit:e}: {actual:e} for {value:e} in row {row}");
        }
    }
}

#[test]
fn statistics_are_accurate_relative_to_the_spread() {
    for width in WIDTHS.into_iter().chain([100_000]) {
        (0..5).for_each(|style| check_statistics(width, style, 0));
    }
}

/// With 170 and -200, a window's cells lie on both sides of the edge of the range that needs no scaling.
#[test]
fn powers_on_the_way_never_leave_the_range() {
    for width in [3, 20, 75, 263] {
        for exponent in [-990, -600, -450, -200, 170, 450, 970] {
            [0, 2, 4].into_iter().for_each(|style| check_statistics(width, style, exponent));
        }
    }
}

/// `vector.sum@1` and `vector.mean@1` are rounded once too, by another method.
#[test]
fn sums_and_means_are_rounded_once() {
    let worker = Worker::reference();
    let mut rng = fastrand::Rng::with_seed(1);
    for data in Data::ALL.into_iter().chain([Data::Edges]) {
        for width in WIDTHS {
            let mut cells = data.numbers(&mut rng, width.min(600) + 300);
            spoil(&mut rng, &mut cells);
            let window = |row: usize| &cells[(row + 1).saturating_sub(width)..=row];
            let present = |row| vector(window(row).iter().copied().filter(|cell| !cell.is_nan()));
            let windows: Vec<_> = (0..cells.len()).map(|row| vec![present(row)]).collect();
            for (name, alone) in [("rolling-sum", "vector.sum@1"), ("rolling-mean", "vector.mean@1")] {
                let results = worker.apply_to_each(alone, &windows);
                let is_empty = |row| window(row).iter().all(|cell| cell.is_nan());
                let cell =
                    |row: usize| results[row].as_scalar().filter(|_| !is_empty(row)).unwrap_or(f64::NAN);
                let expected: Vec<_> = (0..cells.len()).map(cell).collect();
                let actual = Call { name, width, least: 1 }.run(&worker, &series(&cells), &series(&cells));
                assert_same_bits(&actual, &expected, format_args!("{name} of {width}, {data:?}"));
            }
        }
    }
}

#[test]
fn a_far_smaller_cell_settles_a_tie() {
    let half = f64::EPSILON / 2.0;
    let x = series(&[1.0, half, 1e-300, 0.0, 1.0, half, -1e-300, 0.0, 1.0, half, 0.0, 0.0]);
    for (name, divisor) in [("rolling-sum", 1.0), ("rolling-mean", 4.0)] {
        let results = Call { name, width: 4, least: 4 }.run(&Worker::reference(), &x, &x);
        let expected = [1.0 + f64::EPSILON, 1.0, 1.0].map(|sum| sum / divisor);
        assert_eq!([results[3], results[7], results[11]], expected);
    }
}

/// The cells are small significands times powers of two whose running sums swing beyond the range.
#[test]
fn products_are_accurate_whatever_their_partial_products() {
    let mut rng = fastrand::Rng::with_seed(2);
    let mut significands: Vec<_> =
        (0..1500).map(|_| (0.8 + 0.45 * rng.f64()).copysign(rng.f64() - 0.5)).collect();
    spoil(&mut rng, &mut significands);
    let exponent = |row: usize| [700, 700, -700, -700][row % 4];
    let cells: Vec<_> =
        significands.iter().zip(0..).map(|(x, row)| x * 2.0_f64.powi(exponent(row))).collect();
    for width in WIDTHS {
        let call = Call { name: "rolling-product", width, least: 1 };
        for (row, actual) in
            call.run(&Worker::reference(), &series(&cells), &series(&cells)).into_iter().enumerate()
        {
            let rows: Vec<_> =
                ((row + 1).saturating_sub(width)..=row).filter(|&k| !cells[k].is_nan()).collect();
            let half = 2.0_f64.powi(rows.iter().map(|&k| exponent(k) / 2).sum());
            let expected = rows.iter().map(|&k| significands[k]).product::<f64>() * half * half;
            let holds = match expected.is_finite() && !rows.is_empty() {
                true => (actual - expected).abs() <= TOLERANCE * expected.abs() + 5e-324,
                false => actual.is_nan(),
            };
            assert!(holds, "{call:?}: {actual:e} for {expected:e} in row {row}");
        }
    }
}

#[test]
fn recurrences_skip_holes_and_overflows() {
    let mut rng = fastrand::Rng::with_seed(3);
    type Next = fn(f64, f64) -> f64;
    let recurrences: [(&str, Next); 4] = [
        ("exponential-moving-average", |s, x| 0.1_f64.mul_add(x - s, s)),
        ("running-sum", |s, x| s + x),
        ("running-minimum", |s, x| std::cmp::min_by(s, x, f64::total_cmp)),
        ("running-maximum", |s, x| std::cmp::max_by(s, x, f64::total_cmp)),
    ];
    for data in [Data::Random, Data::Ties, Data::Edges] {
        let mut cells = data.numbers(&mut rng, 300);
        spoil(&mut rng, &mut cells);
        for (name, next) in recurrences {
            let mut state = None;
            let step = |&cell: &f64| {
                let following = state.map_or(cell, |state| next(state, cell));
                let result = Some(following).filter(|following| following.is_finite() && !cell.is_nan());
                state = result.or(state);
                result.unwrap_or(f64::NAN)
            };
            let expected: Vec<_> = cells.iter().map(step).collect();
            let actual = Call { name, width: 10, least: 1 }.run(
                &Worker::reference(),
                &series(&cells),
                &series(&cells),
            );
            assert_same_bits(&actual, &expected, format_args!("{name}, {data:?}"));
        }
    }
}

#[test]
fn the_widest_window_holds_the_whole_past() {
    let x = series(&[2.0, f64::NAN, 4.0, 9.0]);
    let last = |name: &str| {
        let operands = [x.clone(), scalar(i32::MAX.into()), scalar(1.0)];
        Worker::reference().apply(&format!("series.rolling-{name}@1"), &operands).unwrap().as_cells().unwrap()
            [3]
    };
    assert_eq!(last("mean"), 5.0);
    assert_eq!(last("median"), 4.0);
    assert_eq!(last("product"), 72.0);
    assert_eq!(last("sample-variance"), 13.0);
    assert_eq!(last("arg-minimum"), f64::from(i32::MAX - 4));
}
