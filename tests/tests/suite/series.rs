//! Windows, scans and masks against brute force, at sizes beyond their regression cases.

use fastrand::Rng;
use mathblocks::Value;
use mathblocks_tests::operands::Data;
use mathblocks_tests::{TestWorker, Worker, scalar, vector};

/// Each way that windows are put together, and both sides of where ranks change their method.
const WIDTHS: [usize; 13] = [1, 2, 7, 8, 9, 20, 39, 40, 250, 512, 513, 1000, 2500];
const LENGTH: usize = 2500;

fn numbers(data: Data, n: usize, seed: u64) -> Vec<f64> {
    data.numbers(&mut Rng::with_seed(seed), n)
}

/// Whole numbers below 1,000 in magnitude, with flat stretches.
fn integers(seed: u64) -> Vec<f64> {
    let whole = |(i, x): (usize, f64)| {
        if (i + 70 * seed as usize) % 700 < 60 { (i / 700) as f64 } else { (99.0 * x).round() }
    };
    numbers(Data::Random, LENGTH, seed).into_iter().enumerate().map(whole).collect()
}

fn reals(name: &str, operands: &[Value]) -> Vec<f64> {
    let result = Worker::reference().apply(&format!("{name}@1"), operands).unwrap();
    result.as_reals().unwrap_or_else(|| panic!("{name} gave {result:?}")).to_vec()
}

fn rolling(name: &str, series: &[&[f64]], w: usize) -> Vec<f64> {
    let operands = series.iter().map(|x| vector(x.to_vec())).chain([scalar(w as f64)]);
    reals(&format!("sequence.rolling-{name}"), &Vec::from_iter(operands))
}

fn bits(x: &[f64]) -> Vec<u64> {
    x.iter().map(|x| x.to_bits()).collect()
}

fn rank_of_last(window: &[f64]) -> f64 {
    let last = window[window.len() - 1];
    let below = window.iter().filter(|&&x| x < last).count();
    below as f64 + (window.iter().filter(|&&x| x == last).count() + 1) as f64 / 2.0
}

#[test]
fn rolling_ranks_count_the_lesser_and_the_equal() {
    let neighbours = integers(1).iter().map(|k| 1.5 + k * f64::EPSILON).collect();
    let kinds = [Data::Ties, Data::Wide, Data::Sorted, Data::Constant].map(|data| numbers(data, LENGTH, 1));
    let cases = kinds.into_iter().chain([neighbours]).flat_map(|x| WIDTHS.map(|w| (x.clone(), w)));
    let several_segments = [(Data::Ties, 600), (Data::Sorted, 1024), (Data::Wide, 4097)];
    for (x, w) in cases.chain(several_segments.map(|(data, w)| (numbers(data, 17_000, 2), w))) {
        assert!(rolling("rank", &[&x], w) == Vec::from_iter(x.windows(w).map(rank_of_last)), "w = {w}");
    }
}

#[test]
fn rolling_positions_are_the_first_of_the_extreme() {
    for x in [Data::Random, Data::Ties, Data::Sorted].map(|data| numbers(data, LENGTH, 3)) {
        for w in WIDTHS {
            for (name, sign) in [("arg-minimum", 1.0), ("arg-maximum", -1.0)] {
                let first =
                    |x: &[f64]| (0..w).fold(0, |best, k| if sign * x[k] < sign * x[best] { k } else { best });
                let expected = Vec::from_iter(x.windows(w).map(|window| first(window) as f64));
                assert!(rolling(name, &[&x], w) == expected, "{name}, w = {w}");
            }
        }
    }
}

/// The count squared times the covariance, in exact integers.
fn scatter(x: &[f64], y: &[f64]) -> f64 {
    let sum = |x: &[f64]| x.iter().map(|&x| x as i64).sum::<i64>();
    let products: i64 = x.iter().zip(y).map(|(x, y)| (x * y) as i64).sum();
    (x.len() as i64 * products - sum(x) * sum(y)) as f64
}

#[test]
fn rolling_covariances_and_correlations_hold_at_any_offset_and_scale() {
    let x = integers(1);
    let y = integers(2);
    let huge = 2_f64.powi(1013);
    let least = 5e-324;
    for w in WIDTHS {
        let exact = x
            .windows(w)
            .zip(y.windows(w))
            .map(|(x, y)| (scatter(x, y), (scatter(x, x) * scatter(y, y)).sqrt()));
        let exact: Vec<_> = exact.collect();
        for (offset, a, b) in [
            (0.0, 1.0, 1.0),
            (4e15, 1.0, 1.0),
            (0.0, huge, least),
            (0.0, least, least),
            (0.0, huge, huge),
            (1e15, 2_f64.powi(-480), 2_f64.powi(495)),
        ] {
            let moved = |x: &[f64], scale: f64| Vec::from_iter(x.iter().map(|x| (x + offset) * scale));
            let series: [&[f64]; 2] = [&moved(&x, a), &moved(&y, b)];
            for (actual, &(cross, norm)) in rolling("correlation", &series, w).into_iter().zip(&exact) {
                let close = if norm == 0.0 { actual == 0.0 } else { (actual - cross / norm).abs() < 2e-15 };
                assert!(close && actual.abs() <= 1.0, "{actual} for w = {w}, scales {a:e} and {b:e}");
            }
            if (a * b).is_normal() {
                for (actual, &(cross, norm)) in rolling("covariance", &series, w).into_iter().zip(&exact) {
                    assert!((actual / (a * b) * (w * w) as f64 - cross).abs() <= 2e-15 * norm, "w = {w}");
                }
            }
        }
    }
}

#[test]
fn a_series_correlates_exactly_with_itself_and_its_negative() {
    let x = numbers(Data::Offset, LENGTH, 4);
    for w in &WIDTHS[1..] {
        for sign in [1.0, -1.0] {
            let y = Vec::from_iter(x.iter().map(|x| sign * x));
            assert!(rolling("correlation", &[&x, &y], *w).iter().all(|&r| r == sign), "w = {w}");
        }
    }
}

#[test]
fn rolling_products_survive_partial_products_out_of_range() {
    let x = Vec::from_iter(numbers(Data::Random, LENGTH, 5).iter().map(|x| (1.0 + x / 100.0).copysign(*x)));
    for w in WIDTHS.into_iter().filter(|w| w % 2 == 0) {
        // The powers of two cancel in every window.
        let wild =
            Vec::from_iter((0..LENGTH).map(|i| x[i] * 2_f64.powi(if i % w < w / 2 { 900 } else { -900 })));
        for (actual, window) in rolling("product", &[&wild], w).into_iter().zip(x.windows(w)) {
            assert!(
                (actual / window.iter().product::<f64>() - 1.0).abs() <= w as f64 * f64::EPSILON,
                "w = {w}"
            );
        }
    }
}

#[test]
fn a_rolling_dot_adds_chains_of_fused_steps() {
    let x = numbers(Data::Wide, LENGTH, 6);
    for w in WIDTHS {
        let weights = numbers(Data::Random, w, 7);
        let chain = |(x, weights): (&[f64], &[f64])| {
            x.iter().zip(weights).fold(-0.0, |sum, (x, weight)| x.mul_add(*weight, sum))
        };
        let dot = |x: &[f64]| x.chunks(1024).zip(weights.chunks(1024)).map(chain).sum::<f64>();
        let actual = reals("sequence.rolling-dot", &[vector(x.clone()), vector(weights.clone())]);
        assert!(bits(&actual) == bits(&Vec::from_iter(x.windows(w).map(dot))), "w = {w}");
    }
}

#[test]
fn later_data_leaves_earlier_windows_alone() {
    let mut x = numbers(Data::Random, LENGTH, 8);
    let mut y = numbers(Data::Offset, LENGTH, 9);
    x.iter_mut().for_each(|x| *x = 1.0 + *x / 100.0);
    // These call for other scales.
    y[LENGTH - 100..LENGTH - 30].fill(1e-310);
    y[LENGTH - 20] = 1e300;
    for w in [2, 9, 40, 250, 600] {
        let results = |n: usize| {
            let x = &x[..n];
            let y = &y[..n];
            let dot = reals("sequence.rolling-dot", &[vector(y.to_vec()), vector(x[..w].to_vec())]);
            let of_one = ["rank", "arg-maximum", "arg-minimum", "product"].map(|name| rolling(name, &[x], w));
            let of_two = ["covariance", "correlation"].map(|name| rolling(name, &[x, y], w));
            of_one.into_iter().chain(of_two).chain([dot])
        };
        for n in [w, w + 5, 1027] {
            for (k, (early, whole)) in results(n).zip(results(LENGTH)).enumerate() {
                assert!(bits(&whole).starts_with(&bits(&early)), "operation {k}, w = {w}, n = {n}");
            }
        }
    }
}

#[test]
fn scans_and_masks_agree_with_plain_loops() {
    let x = numbers(Data::Wide, 70_001, 10);
    let mut rng = Rng::with_seed(11);
    for (name, order) in [("maximum", std::cmp::Ordering::Greater), ("minimum", std::cmp::Ordering::Less)] {
        let records = x.iter().scan(x[0], |record, x| {
            *record = if x.total_cmp(record) == order { *x } else { *record };
            Some(*record)
        });
        let actual = reals(&format!("sequence.cumulative-{name}"), &[vector(x.clone())]);
        assert!(bits(&actual) == bits(&Vec::from_iter(records)), "{name}");
    }
    for rarity in [1, 2, 9000] {
        let marks: Vec<_> = x.iter().map(|_| rng.u32(..rarity) == 0).collect();
        let operands = [vector(x.clone()), Value::boolean_vector(marks.clone()).unwrap(), scalar(0.5)];
        let kept = x.iter().zip(&marks).filter(|(_, mark)| **mark).map(|(x, _)| *x);
        assert!(bits(&reals("vector.compress", &operands[..2])) == bits(&Vec::from_iter(kept)));
        let filled = x.iter().zip(&marks).scan(0.5, |last, (&x, &mark)| {
            *last = if mark { x } else { *last };
            Some(*last)
        });
        assert!(bits(&reals("sequence.forward-fill", &operands)) == bits(&Vec::from_iter(filled)));
    }
}
