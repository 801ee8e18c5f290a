//! What vectors, windows and transforms promise at sizes beyond their regression cases.

use std::f64::consts::TAU;

use mathblocks::{Complex, DeviceWorker, Value};
use mathblocks_tests::{TestWorker, Worker, scalar, vector};

/// Seeded whole numbers from `-bound` to `bound`, whose sums and products are exact.
fn integers(n: usize, bound: u64, seed: u64) -> Vec<f64> {
    let step = |state: &u64| Some(state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407));
    let states = std::iter::successors(Some(seed), step).skip(2).take(n);
    states.map(|state| ((state >> 20) % (2 * bound + 1)) as f64 - bound as f64).collect()
}

/// Distinct values, heavy ties, neighbouring doubles, a ramp, two clusters in turn, and near ties in threes.
fn orderings(n: usize) -> [Vec<f64>; 6] {
    let noise = integers(n, 1 << 30, 1);
    let clusters = noise.iter().enumerate().map(|(i, x)| x + [0.0, 1e12][i % 2]).collect();
    let neighbours = integers(n, 500, 3).iter().map(|k| 1.5 + k * f64::EPSILON).collect();
    let threes = (0..n).map(|i| (noise[i / 3] + 6e9) * (1.0 - (i % 3) as f64 * f64::EPSILON)).collect();
    [noise, integers(n, 2, 2), neighbours, (0..n).map(|i| -(i as f64)).collect(), clusters, threes]
}

fn apply(id: &str, x: &[f64], scalars: &[f64]) -> Value {
    let operands = [vector(x.to_vec())].into_iter().chain(scalars.iter().map(|&value| scalar(value)));
    Worker::reference().apply(id, &operands.collect::<Vec<_>>()).unwrap()
}

fn reals(id: &str, x: &[f64], scalars: &[f64]) -> Vec<f64> {
    apply(id, x, scalars).as_reals().unwrap().to_vec()
}

/// Rounded once, as long as the gap between neighbours is exact.
fn quantile_by_sorting(values: &[f64], p: f64) -> f64 {
    let mut sorted = values.to_vec();
    sorted.sort_by(f64::total_cmp);
    let position = p * (values.len() - 1) as f64;
    let low = sorted[position as usize];
    let high = sorted[position.ceil() as usize];
    position.fract().mul_add(high - low, low)
}

#[test]
fn selection_agrees_with_sorting() {
    for x in [1025, 5000, 70_002].into_iter().flat_map(orderings) {
        for p in [0.0, 0.001, 0.25, 0.5, 0.75, 1.0] {
            let actual = apply("vector.quantile@1", &x, &[p]).as_scalar();
            assert_eq!(actual, Some(quantile_by_sorting(&x, p)), "n = {}, p = {p}", x.len());
        }
    }
}

/// Noise with an outlier at each place that a sample of `size` takes.
fn misleading(n: u64, size: u64) -> Vec<f64> {
    let mut x = integers(n as usize, 1 << 30, 9);
    for k in 0..size {
        let scrambled = k.wrapping_mul(0x9e37_79b9_7f4a_7c15);
        let jitter = (scrambled ^ scrambled >> 29).wrapping_mul(0xbf58_476d_1ce4_e5b9) >> 32;
        x[((k * n + ((jitter * n) >> 32)) / size) as usize] += 1e12;
    }
    x
}

#[test]
fn a_grid_sorts_long_vectors_whatever_its_sample_shows() {
    let worker = Worker::Device(DeviceWorker::simulated_with_blocks(5));
    let n = 21_001;
    for mut x in orderings(n).into_iter().chain([vec![1.0; n], misleading(n as u64, 14 * 32)]) {
        let operands = [vector(x.clone())];
        x.sort_by(f64::total_cmp);
        assert!(worker.apply("vector.sort@1", &operands).unwrap() == vector(x));
        let ranks = |worker: &Worker| worker.apply("vector.rank@1", &operands).unwrap();
        assert!(ranks(&worker) == ranks(&Worker::reference()));
    }
}

#[test]
fn a_device_scans_across_two_levels_of_tiles_in_the_same_order() {
    let operands = [vector(integers(257 * 2048 + 9, 1 << 30, 4).iter().map(|x| x / 7.0))];
    let sums = |worker: Worker| worker.apply("vector.cumulative-sum@1", &operands).unwrap();
    assert!(sums(Worker::device()) == sums(Worker::reference()));
}

#[test]
fn selection_survives_a_sample_of_nothing_but_outliers() {
    let x = misleading(4096, 512);
    for worker in [Worker::reference(), Worker::device()] {
        let median = worker.apply("vector.median@1", &[vector(x.clone())]).unwrap();
        assert_eq!(median, scalar(quantile_by_sorting(&x, 0.5)));
    }
}

#[test]
fn ranks_count_the_lesser_and_the_equal() {
    for x in orderings(1500) {
        let count = |test: &dyn Fn(f64) -> bool| x.iter().filter(|&&other| test(other)).count() as f64;
        let expected = x.iter().map(|&a| count(&|b| b < a) + (1.0 + count(&|b| b == a)) / 2.0);
        assert_eq!(reals("vector.rank@1", &x, &[]), expected.collect::<Vec<_>>());
    }
}

#[test]
fn rolling_quantiles_agree_with_sorting_each_window() {
    for (n, w) in
        [(700, 2), (700, 17), (2000, 128), (9000, 1001), (17_000, 4096), (21_000, 4100), (5000, 4990)]
    {
        for (x, p) in orderings(n).into_iter().zip([0.5, 0.25, 0.75, 0.001, 0.5, 0.5]) {
            let actual = reals("sequence.rolling-quantile@1", &x, &[w as f64, p]);
            if n <= 2000 {
                let operands = [vector(x.clone()), scalar(w as f64), scalar(p)];
                let simulated = Worker::device().apply("sequence.rolling-quantile@1", &operands).unwrap();
                assert_eq!(simulated.as_reals(), Some(&actual[..]));
            }
            for i in (0..=n - w).rev().step_by(w / 8 + 1) {
                assert_eq!(actual[i], quantile_by_sorting(&x[i..i + w], p), "n = {n}, w = {w}, window {i}");
            }
        }
    }
}

#[test]
fn a_spike_decays_at_its_exact_rate_through_the_whole_range() {
    let mut x = vec![0.0; 2000];
    x[0] = 2.0_f64.powi(1000);
    let halves = std::iter::successors(Some(x[0]), |y| Some(y / 2.0)).take(x.len());
    assert_eq!(reals("sequence.exponential-moving-average@1", &x, &[0.5]), halves.collect::<Vec<_>>());
}

#[test]
fn a_slow_average_does_not_drift() {
    let mut x = vec![0.0; 300_000];
    x[0] = 1.0;
    for (i, y) in reals("sequence.exponential-moving-average@1", &x, &[1e-6]).into_iter().enumerate() {
        assert!((y / (i as f64 * (-1e-6_f64).ln_1p()).exp() - 1.0).abs() < 1e-14, "element {i}");
    }
}

#[test]
fn appending_data_changes_no_earlier_output() {
    let x: Vec<_> = integers(5000, 1000, 4).iter().map(|k| 1.0 + k / 7001.0).collect();
    for (id, scalars) in [
        ("sequence.exponential-moving-average@1", &[0.01][..]),
        ("vector.cumulative-product@1", &[]),
        ("sequence.rolling-sum@1", &[100.0]),
        ("sequence.rolling-variance@1", &[100.0]),
    ] {
        let whole = reals(id, &x, scalars);
        for n in [100, 511, 512, 513, 4096, 4097] {
            assert!(whole.starts_with(&reals(id, &x[..n], scalars)), "{id} at n = {n}");
        }
    }
}

#[test]
fn fourier_transforms_match_their_sums_and_invert() {
    for n in (1..=70).chain([343, 1000, 1009, 2018, 4096, 5040, 30_011, 1 << 15]) {
        let x = integers(n, 1000, n as u64);
        let length = x.iter().map(|x| x * x).sum::<f64>().sqrt();
        let spectrum = apply("transform.discrete-fourier@1", &x, &[]);
        for (k, actual) in spectrum.as_complexes().unwrap().iter().enumerate().step_by(n / 40 + 1) {
            let part = |f: fn(f64) -> f64| {
                let terms = x.iter().enumerate().map(|(j, x)| x * f(-TAU * (j * k % n) as f64 / n as f64));
                apply("vector.sum@1", &terms.collect::<Vec<_>>(), &[]).as_scalar().unwrap()
            };
            let error = (actual.re - part(f64::cos)).hypot(actual.im - part(f64::sin));
            assert!(error <= 4e-15 * length, "n = {n}, k = {k}: {error:e}");
        }
        let back = Worker::reference().apply("transform.inverse-discrete-fourier@1", &[spectrum]).unwrap();
        let square = |(z, x): (&Complex, &f64)| (z.re - x).powi(2) + z.im.powi(2);
        let error = back.as_complexes().unwrap().iter().zip(&x).map(square).sum::<f64>().sqrt();
        assert!(error <= 2e-15 * length, "n = {n}: {error:e}");
    }
}

#[test]
fn convolutions_match_exact_sums_at_unequal_scales() {
    let small = 2.0_f64.powi(-1000);
    let large = 2.0_f64.powi(1000);
    for (n, m) in [(1000, 7), (128, 900), (129, 129), (3000, 500)] {
        let x = integers(n, 1000, 5);
        let y = integers(m, 1000, 6);
        let mut exact = vec![0.0; n + m - 1];
        for (i, j) in (0..n).flat_map(|i| (0..m).map(move |j| (i, j))) {
            exact[i + j] += x[i] * y[j];
        }
        let operands = [vector(x.iter().map(|x| x * small)), vector(y.iter().map(|y| y * large))];
        let actual = Worker::reference().apply("sequence.convolution@1", &operands).unwrap();
        let length = |x: &[f64]| x.iter().map(|x| x * x).sum::<f64>().sqrt();
        let bound = 1e-15 * length(&x) * length(&y);
        assert!(
            actual.as_reals().unwrap().iter().zip(exact).all(|(a, b)| (a - b).abs() <= bound),
            "{n} by {m}"
        );
    }
}

#[test]
fn the_walsh_hadamard_transform_matches_its_sums() {
    for n in (0..12).map(|bits| 1_usize << bits) {
        let x = integers(n, 1000, 7);
        for (k, actual) in reals("transform.walsh-hadamard@1", &x, &[]).into_iter().enumerate() {
            let sum: f64 = (0..n).map(|j| if (j & k).count_ones() % 2 == 0 { x[j] } else { -x[j] }).sum();
            assert!((actual * (n as f64).sqrt() - sum).abs() <= 1e-15 * sum.abs(), "n = {n}, k = {k}");
        }
    }
}

#[test]
fn the_haar_transform_keeps_the_length() {
    for n in [4095, 4096, 10_001] {
        let x = integers(n, 1000, 8);
        let length = |x: &[f64]| apply("vector.l2-norm@1", x, &[]).as_scalar().unwrap();
        assert!((length(&reals("transform.haar@1", &x, &[])) / length(&x) - 1.0).abs() < 1e-15, "n = {n}");
    }
}
